//! Who gets earlier revisions and deleted files, how they come back, and how many are kept.

use crate::support::*;

fn shared_desk() -> (TestServer, Client, Client) {
    let server = TestServer::start();
    let (demo, eve) = (server.user("demo"), server.user("eve").visiting("demo"));
    demo.mkcol("desk").assert_status(201);
    server.share("desk", "--write=eve");
    (server, demo, eve)
}

fn feed_of(client: &Client) -> String {
    client
        .get("/changes?since=0&limit=1000&triples=true")
        .assert_status(200)
        .text()
}

#[test]
fn sharing_hands_over_no_earlier_revision() {
    let (_server, demo, eve) = shared_desk();
    demo.put("letter", "unredacted");
    demo.put("letter", "redacted");
    demo.move_to("letter", "desk/letter").assert_status(201);
    demo.put("desk/letter", "final");
    assert_eq!(eve.earlier("desk/letter"), ["redacted"]);
    assert_eq!(demo.earlier("desk/letter"), ["redacted", "unredacted"]);
    let first = &demo.history("desk/letter")[1]["version"];
    eve.get(&format!("desk/letter?version={first}"))
        .assert_status(404);
    eve.send("POST", &format!("desk/letter?restore={first}"), "")
        .assert_status(404);
}

#[test]
fn giving_a_file_away_keeps_its_history_at_home() {
    let (server, demo, eve) = shared_desk();
    server.command(&["share", "/DAV/home/eve", "--write=demo"], "");
    demo.put("letter", "unredacted");
    demo.put("letter", "redacted");
    demo.move_to("letter", "/DAV/home/eve/letter")
        .assert_status(201);
    assert_eq!(eve.earlier("/DAV/home/eve/letter"), NONE);
    demo.restore("letter").assert_status(201);
    assert_eq!(demo.earlier("letter"), ["unredacted"]);
}

#[test]
fn a_new_member_gets_the_present_and_no_earlier_content_or_name() {
    let (server, demo, eve) = shared_desk();
    server.command(&["group", "add", "staff"], "");
    server.share("rdf_sink", "--write=@staff");
    demo.put("rdf_sink/dismissal.ttl", titled("unredacted"));
    demo.move_to("rdf_sink/dismissal.ttl", "rdf_sink/a.ttl");
    demo.put("rdf_sink/a.ttl", titled("clean"));
    demo.put("rdf_sink/gone.ttl", titled("unredacted"));
    demo.delete("rdf_sink/gone.ttl");
    let cursor = eve.get("/changes?since=now").json()["next"].clone();
    server.command(&["group", "add", "staff", "eve"], "");

    let feed = feed_of(&eve);
    assert!(feed.contains("a.ttl") && feed.contains("omitted"), "{feed}");
    assert!(
        !["unredacted", "dismissal", "gone"]
            .iter()
            .any(|word| feed.contains(word)),
        "{feed}"
    );
    assert_eq!(
        [
            eve.history("rdf_sink/a.ttl").len(),
            eve.history("rdf_sink/").len()
        ],
        [0, 0]
    );
    let told = eve.get(&format!("/changes?since={cursor}")).json();
    assert_eq!(told["changes"][0]["regrouped"], true);
    assert!(!feed_of(&server.admin()).contains("regrouped"));

    demo.put("rdf_sink/a.ttl", titled("third"));
    assert_eq!(eve.earlier("rdf_sink/a.ttl"), [titled("clean")]);
    assert!(feed_of(&demo).contains("unredacted"));
}

#[test]
fn the_feed_does_not_tell_where_a_shared_folders_files_came_from() {
    let (server, demo, eve) = shared_desk();
    demo.mkcol("secret");
    demo.put("secret/a", "x");
    server.share("secret", "--read=admin");
    demo.move_to("secret", "desk/open").assert_status(201);
    let feed = feed_of(&eve);
    assert!(
        feed.contains("desk/open/a") && !feed.contains("secret"),
        "{feed}"
    );
}

#[test]
fn one_who_only_reads_gets_no_earlier_triples_from_the_feed() {
    let (server, demo, _) = shared_desk();
    demo.mkcol("Public/rdf_sink");
    demo.put("Public/rdf_sink/a.ttl", titled("retracted"));
    assert!(feed_of(&server.anonymous()).contains("retracted"));
    demo.put("Public/rdf_sink/a.ttl", titled("corrected"));
    assert!(!feed_of(&server.anonymous()).contains("retracted"));
}

#[test]
fn a_name_that_a_writer_left_does_not_lead_to_the_owners_later_edits() {
    let (_server, demo, eve) = shared_desk();
    demo.put("desk/a.txt", "shared");
    eve.move_to("desk/a.txt", "desk/b.txt").assert_status(201);
    demo.move_to("desk/b.txt", "mine.txt").assert_status(201);
    demo.put("mine.txt", "private");
    demo.move_to("mine.txt", "desk/mine.txt~")
        .assert_status(201);
    eve.put("desk/a.txt", "new").assert_status(201);
    assert_eq!(
        [eve.earlier("desk/a.txt"), demo.earlier("desk/a.txt")],
        [NONE; 2]
    );
}

#[test]
fn what_a_writer_takes_away_stays_among_the_owners_deleted_files() {
    let (server, demo, eve) = shared_desk();
    demo.put("desk/taken", "one");
    demo.put("desk/deleted", "two");
    eve.move_to("desk/taken", "/DAV/home/eve/taken")
        .assert_status(201);
    eve.delete("desk/deleted").assert_status(204);
    let told = demo
        .history("desk/")
        .into_iter()
        .map(|it| format!("{} {} {}", it["state"], it["by"], it["moved"]));
    assert_eq!(
        Vec::from_iter(told),
        [r#""deleted" "eve" false"#, r#""deleted" "eve" true"#]
    );
    server
        .browser("demo")
        .page("desk/?deleted")
        .assert_says("moved to another home by eve");
    demo.restore("desk/taken").assert_status(201);
    assert_eq!(demo.get("desk/taken").text(), "one");
}

#[test]
fn restoring_overwrites_nothing_and_opens_nothing() {
    let (server, demo, eve) = shared_desk();
    demo.put("desk/a.tar.gz", "old");
    demo.delete("desk/a.tar.gz");
    eve.put("desk/a.tar.gz", "new");
    let answer = demo
        .restore("desk/a.tar.gz")
        .assert_status(201)
        .assert_says("the name is taken");
    let beside = "desk/a%20%28restored%29.tar.gz";
    assert_eq!(answer.header("location").unwrap(), demo.iri(beside));
    assert_eq!(
        [eve.get("desk/a.tar.gz").text(), eve.get(beside).text()],
        ["new", "old"]
    );

    demo.delete(beside);
    server.share("desk", "--public");
    demo.restore(beside).assert_says("It is private");
    assert!(!server.anonymous().reads(beside));
    demo.put("desk/a.tar.gz", "newer");
    server
        .browser("demo")
        .page("desk/a.tar.gz?info")
        .assert_says("restore will be readable by anyone");
}

#[test]
fn a_deleted_folder_keeps_its_files_when_a_later_one_of_its_name_moves() {
    let (_server, demo, _) = shared_desk();
    demo.mkcol("Summer");
    demo.put("Summer/beach", "x");
    demo.delete("Summer");
    demo.mkcol("Summer");
    demo.move_to("Summer", "Autumn").assert_status(201);
    assert_eq!(demo.history("Autumn/").len(), 0);
    demo.restore("Summer").assert_status(201);
    assert_eq!(demo.list("Summer/"), ["beach"]);
}

#[test]
fn revisions_take_no_more_than_the_quota_and_those_of_the_busiest_file_go_first() {
    let (server, demo, _) = shared_desk();
    server.command(&["user", "quota", "demo", "1000"], "");
    for (name, letter) in [("quiet", "a"), ("quiet", "b"), ("deleted", "c")] {
        demo.put(name, letter.repeat(200));
    }
    demo.delete("deleted");
    for round in 0..10 {
        demo.put("busy", round.to_string().repeat(200));
    }
    assert_eq!(
        demo.earlier("busy"),
        ["8", "7", "6", "5"].map(|digit| digit.repeat(200))
    );
    assert_eq!(demo.earlier("quiet"), ["a".repeat(200)]);

    // An editor's saves leave a deleted backup each.
    for round in 0..10 {
        demo.move_to("busy", "busy~").assert_status(201);
        demo.put("busy", round.to_string().repeat(199))
            .assert_status(201);
        demo.delete("busy~").assert_status(204);
    }
    let kept = ["busy?history", "quiet?history", "?history=all"].map(|path| demo.get(path).json());
    let sizes = kept
        .iter()
        .flat_map(|list| list["versions"].as_array().unwrap());
    assert!(
        sizes
            .map(|version| version["size"].as_u64().unwrap())
            .sum::<u64>()
            <= 1000 + 200
    );
    assert_eq!(demo.earlier("deleted"), ["c".repeat(200)]);
}

#[test]
fn deleted_files_keep_their_term_and_beyond_twice_the_quota_they_count() {
    let (server, demo, _) = shared_desk();
    server.command(&["user", "quota", "demo", "1000"], "");
    for round in 0..3 {
        demo.put("a", round.to_string().repeat(900))
            .assert_status(201);
        demo.delete("a").assert_status(204);
    }
    demo.put("a", [0; 301])
        .assert_status(507)
        .assert_says("deleted files count too");
    assert_eq!(demo.history("a").len(), 3);
    demo.restore("a").assert_status(201);
}
