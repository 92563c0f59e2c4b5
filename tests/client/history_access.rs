//! Who may see earlier revisions and deleted files, how they are restored, and how many are kept.

use crate::support::*;

fn server_with_shared_folder() -> (TestServer, Client, Client) {
    let server = TestServer::start();
    let (demo, eve) = (server.user("demo"), server.user("eve").in_home_of("demo"));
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
fn sharing_exposes_no_earlier_revision() {
    let (_server, demo, eve) = server_with_shared_folder();
    demo.put("letter", "unredacted");
    demo.put("letter", "redacted");
    demo.move_to("letter", "desk/letter").assert_status(201);
    demo.put("desk/letter", "final");
    assert_eq!(eve.earlier_contents("desk/letter"), ["redacted"]);
    assert_eq!(
        demo.earlier_contents("desk/letter"),
        ["redacted", "unredacted"]
    );
    let first = &demo.history("desk/letter")[1]["version"];
    eve.get(&format!("desk/letter?version={first}"))
        .assert_status(404);
    eve.send("POST", &format!("desk/letter?restore={first}"), "")
        .assert_status(404);
}

#[test]
fn moving_a_file_to_another_home_leaves_its_history_behind() {
    let (server, demo, eve) = server_with_shared_folder();
    server.command(&["share", "/DAV/home/eve", "--write=demo"], "");
    demo.put("letter", "unredacted");
    demo.put("letter", "redacted");
    demo.move_to("letter", "/DAV/home/eve/letter")
        .assert_status(201);
    assert_eq!(eve.earlier_contents("/DAV/home/eve/letter"), NONE);
    demo.restore("letter").assert_status(201);
    assert_eq!(demo.earlier_contents("letter"), ["unredacted"]);
}

#[test]
fn a_new_group_member_sees_no_earlier_content_or_name() {
    let (server, demo, eve) = server_with_shared_folder();
    server.command(&["group", "add", "staff"], "");
    server.share("rdf_sink", "--write=@staff");
    demo.put("rdf_sink/dismissal.ttl", title_triple("unredacted"))
        .assert_success();
    demo.move_to("rdf_sink/dismissal.ttl", "rdf_sink/a.ttl");
    demo.put("rdf_sink/a.ttl", title_triple("clean"));
    demo.put("rdf_sink/gone.ttl", title_triple("unredacted"))
        .assert_success();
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
    let page = eve.get(&format!("/changes?since={cursor}")).json();
    assert_eq!(page["changes"][0]["regrouped"], true);
    assert!(!feed_of(&server.admin()).contains("regrouped"));

    demo.put("rdf_sink/a.ttl", title_triple("third"));
    assert_eq!(
        eve.earlier_contents("rdf_sink/a.ttl"),
        [title_triple("clean")]
    );
    assert!(feed_of(&demo).contains("unredacted"));
}

#[test]
fn the_feed_does_not_reveal_where_a_shared_folders_files_came_from() {
    let (server, demo, eve) = server_with_shared_folder();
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
fn a_read_only_user_gets_no_earlier_triples_from_the_feed() {
    let (server, demo, _) = server_with_shared_folder();
    demo.mkcol("Public/rdf_sink");
    demo.put("Public/rdf_sink/a.ttl", title_triple("retracted"));
    assert!(feed_of(&server.anonymous()).contains("retracted"));
    demo.put("Public/rdf_sink/a.ttl", title_triple("corrected"));
    assert!(!feed_of(&server.anonymous()).contains("retracted"));
}

#[test]
fn reusing_a_moved_files_name_does_not_expose_the_owners_later_edits() {
    let (_server, demo, eve) = server_with_shared_folder();
    demo.put("desk/a.txt", "shared");
    eve.move_to("desk/a.txt", "desk/b.txt").assert_status(201);
    demo.move_to("desk/b.txt", "mine.txt").assert_status(201);
    demo.put("mine.txt", "private").assert_success();
    demo.move_to("mine.txt", "desk/mine.txt~")
        .assert_status(201);
    eve.put("desk/a.txt", "new").assert_status(201);
    assert_eq!(
        [
            eve.earlier_contents("desk/a.txt"),
            demo.earlier_contents("desk/a.txt")
        ],
        [NONE; 2]
    );
}

#[test]
fn files_that_a_writer_removes_stay_among_the_owners_deleted_files() {
    let (server, demo, eve) = server_with_shared_folder();
    demo.put("desk/taken", "one");
    demo.put("desk/deleted", "two");
    eve.move_to("desk/taken", "/DAV/home/eve/taken")
        .assert_status(201);
    eve.delete("desk/deleted").assert_status(204);
    let versions = demo.history("desk/").into_iter().map(|version| {
        format!(
            "{} {} {}",
            version["state"], version["by"], version["moved"]
        )
    });
    assert_eq!(
        Vec::from_iter(versions),
        [r#""deleted" "eve" false"#, r#""deleted" "eve" true"#]
    );
    server
        .browser("demo")
        .page("desk/?deleted")
        .assert_contains("moved to another home by eve");
    demo.restore("desk/taken").assert_status(201);
    assert_eq!(demo.get("desk/taken").text(), "one");
}

#[test]
fn restoring_overwrites_nothing_and_widens_no_access() {
    let (server, demo, eve) = server_with_shared_folder();
    demo.put("desk/a.tar.gz", "old");
    demo.delete("desk/a.tar.gz");
    eve.put("desk/a.tar.gz", "new");
    let response = demo
        .restore("desk/a.tar.gz")
        .assert_status(201)
        .assert_contains("the name is taken");
    let beside = "desk/a%20%28restored%29.tar.gz";
    assert_eq!(response.header("location").unwrap(), demo.iri(beside));
    assert_eq!(
        [eve.get("desk/a.tar.gz").text(), eve.get(beside).text()],
        ["new", "old"]
    );

    demo.delete(beside);
    server.share("desk", "--public");
    demo.restore(beside).assert_contains("It is private");
    assert!(!server.anonymous().can_read(beside));
    demo.put("desk/a.tar.gz", "newer");
    server
        .browser("demo")
        .page("desk/a.tar.gz?info")
        .assert_contains("restore will be readable by anyone");
}

#[test]
fn a_deleted_folder_keeps_its_files_when_a_later_one_of_its_name_moves() {
    let (_server, demo, _) = server_with_shared_folder();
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
    let (server, demo, _) = server_with_shared_folder();
    server.command(&["user", "quota", "demo", "1000"], "");
    for (name, letter) in [("quiet", "a"), ("quiet", "b"), ("deleted", "c")] {
        demo.put(name, letter.repeat(200));
    }
    demo.delete("deleted");
    for round in 0..10 {
        demo.put("busy", round.to_string().repeat(200));
    }
    assert_eq!(
        demo.earlier_contents("busy"),
        ["8", "7", "6", "5"].map(|digit| digit.repeat(200))
    );
    assert_eq!(demo.earlier_contents("quiet"), ["a".repeat(200)]);

    // Each of an editor's saves leaves a deleted backup file.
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
    assert_eq!(demo.earlier_contents("deleted"), ["c".repeat(200)]);
}

#[test]
fn deleted_files_are_not_purged_early_and_count_beyond_twice_the_quota() {
    let (server, demo, _) = server_with_shared_folder();
    server.command(&["user", "quota", "demo", "1000"], "");
    for round in 0..3 {
        demo.put("a", round.to_string().repeat(900))
            .assert_status(201);
        demo.delete("a").assert_status(204);
    }
    demo.put("a", [0; 301])
        .assert_status(507)
        .assert_contains("erase deleted ones");
    assert_eq!(demo.history("a").len(), 3);
    demo.restore("a").assert_status(201);
}
