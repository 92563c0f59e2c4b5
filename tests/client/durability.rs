//! Damage is found, a backup restores, and the index can always be made again.

use std::fs;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::thread;

use crate::registry::{config, script};
use crate::support::*;

fn fill(demo: &Client) {
    demo.put("Public/a.pdf", fixture("pdf/titled.pdf"))
        .assert_status(201);
    demo.put("b.ics", fixture("ical/meeting.ics"))
        .assert_status(201);
    demo.put("rdf_sink/c.ttl", titled("C")).assert_status(201);
    demo.set("b.ics", "virtpublictags", Some("work"));
}

fn answers(server: &TestServer) -> [Vec<String>; 2] {
    [server.signed_in("demo"), server.anonymous()].map(|client| client.everything())
}

#[test]
fn a_deleted_or_unreadable_index_is_rebuilt() {
    let mut server = TestServer::start();
    fill(&server.user("demo"));
    let before = answers(&server);

    server.kill();
    fs::remove_dir_all(server.data().join("index")).unwrap();
    server.restart();
    assert_eq!(answers(&server), before);

    server.kill();
    fs::write(server.data().join("index/data.mdb"), [7; 20_000]).unwrap();
    server.restart();
    assert_eq!(answers(&server), before);
}

#[test]
fn a_query_during_a_rebuild_is_refused_rather_than_cut_short() {
    let mut server = TestServer::start();
    let demo = server.user("demo");
    demo.put("rdf_sink/large.nt", numbered(40_000, "x"))
        .assert_status(201);
    demo.put("slow", "content").assert_status(201);
    server.kill();
    fs::remove_dir_all(server.data().join("index")).unwrap();
    // This extractor holds the rebuild up for as long as its file is there.
    let config = config(&script("slow", "exec sleep 600", ""));
    server.restart_with(&format!(
        "--allow-unconfined-programs --config={}",
        config.path().join("valise.toml").display()
    ));

    let count = "SELECT (COUNT(*) AS ?n) { ?s <urn:x:p> ?o }";
    let demo = server.signed_in("demo");
    let hasty = demo.with("Prefer", "wait=0");
    let refusal = hasty
        .submit("/sparql?timeout=300", &[("query", count)])
        .assert_status(503);
    assert!(refusal.header("retry-after").is_some());
    let lenient = demo.with("Prefer", "wait=0, handling=lenient");
    let early = lenient.query(count).assert_status(200);
    assert!(early.header("valise-pending").is_some());

    demo.delete("slow").assert_status(204);
    let answer = eventually("the index is rebuilt", || {
        Some(hasty.query(count)).filter(|answer| answer.status != 503)
    });
    assert_eq!(answer.rows(), ["40000"]);
}

#[test]
fn reindex_reads_every_file_again_with_or_without_the_server() {
    let mut server = TestServer::start();
    let demo = server.user("demo");
    fill(&demo);
    demo.put("rdf_sink/d.ttl", titled("Whole"))
        .assert_status(201);
    let (before, blob) = (answers(&server), server.blob(titled("Whole")));

    // Only reading the content again can notice these.
    fs::write(&blob, titled("Other")).unwrap();
    server.command(&["reindex"], "");
    assert_eq!(demo.about("rdf_sink/d.ttl", "valise:status"), ["failed"]);
    fs::write(&blob, titled("Whole")).unwrap();
    server.command(&["reindex"], "");
    assert_eq!(answers(&server), before);

    server.kill();
    fs::write(&blob, titled("Other")).unwrap();
    let (code, words) = said(server.try_command(&["reindex"], ""));
    assert!(
        code == 0 && words.contains("d.ttl: its stored content is damaged"),
        "{words}"
    );
    fs::write(&blob, titled("Whole")).unwrap();
    server.command(&["reindex"], "");
    server.restart();
    assert_eq!(answers(&server), before);
}

#[test]
fn a_second_server_on_one_data_directory_is_refused() {
    let server = TestServer::start();
    let second = server.try_command(&["serve", "--listen=127.0.0.1:0"], "");
    assert!(!second.status.success());
    assert!(String::from_utf8_lossy(&second.stderr).contains("another Valise is using"));
}

#[test]
fn an_index_with_any_damage_answers_as_before() {
    let mut server = TestServer::start();
    let demo = server.user("demo");
    fill(&demo);
    // Enough that most pages of the file are in use.
    demo.put("rdf_sink/d.nt", numbered(8_000, "x"))
        .assert_status(201);
    let (before, file) = (answers(&server), server.data().join("index/data.mdb"));
    let (mut random, mut found) = (fastrand::Rng::with_seed(8), 0);
    server.kill();
    let whole = fs::read(&file).unwrap();
    for round in 0..12 {
        let mut bytes = whole.clone();
        let start = random.usize(2..bytes.len() / 4096 - 8) * 4096;
        match round % 4 {
            0 => bytes.truncate(start),
            1 => bytes[start..][..8 * 4096].fill(0),
            2 => bytes[start..][..8 * 4096].fill_with(|| random.u8(..)),
            _ => (0..20)
                .for_each(|_| bytes[random.usize(2 * 4096..whole.len())] ^= 1 << random.u8(..8)),
        }
        server.kill();
        fs::write(&file, bytes).unwrap();
        let (code, verdict) = said(server.try_command(&["check"], ""));
        assert_eq!(
            code == 1,
            verdict.contains("the server rebuilds it"),
            "{verdict}"
        );
        found += code;
        server.restart();
        assert_eq!(answers(&server), before, "round {round}: {verdict}");
    }
    // Some pages hold nothing.
    assert!(found >= 9, "damage was found {found} times");
}

#[test]
fn check_and_backup_name_the_files_whose_content_is_damaged() {
    let server = TestServer::start();
    let demo = server.user("demo");
    for (path, content) in [
        ("a", "old"),
        ("a", "new"),
        ("b", "new"),
        ("c", "lost"),
        ("d", "whole"),
    ] {
        demo.put(path, content);
    }
    server.assert_undamaged();
    fs::write(server.blob("old"), "olé").unwrap();
    fs::write(server.blob("new"), "nev").unwrap();
    fs::remove_file(server.blob("lost")).unwrap();

    let findings = "\
        /DAV/home/demo/a (in its history): its stored content is damaged\n\
        /DAV/home/demo/a: its stored content is damaged\n\
        /DAV/home/demo/b: its stored content is damaged\n\
        /DAV/home/demo/c: its stored content is missing\n";
    let backup = server.scratch("backup").display().to_string();
    for command in [&["check"][..], &["backup", &backup]] {
        let (code, words) = said(server.try_command(command, ""));
        assert_eq!((code, words.split_once('\n').unwrap().1), (1, findings));
    }

    for content in ["old", "new", "lost"] {
        demo.put("again", content);
    }
    server.command(&["check"], "");
    server.command(&["backup", &backup], "");
    let verdict = run(valise().args(["check", "--data", &backup]), "");
    assert_eq!(said(verdict).0, 0);
}

#[test]
fn a_backup_of_a_busy_server_restores_whole() {
    let server = TestServer::start_with(&["--history-days=0", "--blob-grace=0"]);
    let demo = server.user("demo");
    fill(&demo);
    let (acknowledged, done) = (AtomicUsize::new(0), AtomicBool::new(false));
    let write = |number: usize| {
        let path = format!("rdf_sink/{}.nt", number % 50);
        demo.with("Prefer", "handling=lenient")
            .put(&path, numbered(3, &number.to_string()))
    };
    let (copy, least) = thread::scope(|scope| {
        scope.spawn(|| {
            while !done.load(Ordering::SeqCst) {
                assert!(write(acknowledged.load(Ordering::SeqCst)).status < 300);
                acknowledged.fetch_add(1, Ordering::SeqCst);
            }
        });
        eventually("content is collected", || {
            let is_full = acknowledged.load(Ordering::SeqCst) > 50;
            (is_full && !server.blob(numbered(3, "0")).exists()).then_some(())
        });
        let least = acknowledged.load(Ordering::SeqCst);
        let copy = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| server.restored()));
        done.store(true, Ordering::SeqCst);
        (copy.unwrap(), least)
    });

    copy.assert_undamaged();
    let marks = copy
        .signed_in("demo")
        .select("SELECT DISTINCT ?o { ?s <urn:x:p> ?o }");
    let mut marks: Vec<usize> = marks.iter().map(|it| it.parse().unwrap()).collect();
    marks.sort_unstable();
    assert_eq!(
        marks,
        Vec::from_iter(marks[0]..marks[0] + 50),
        "it is of one moment"
    );
    assert!(marks[49] + 1 >= least);
    assert_eq!(copy.anonymous().titles(), server.anonymous().titles());
    assert_eq!(
        copy.signed_in("demo").virt("b.ics", "virtpublictags"),
        "work"
    );
}

#[test]
fn a_backup_is_brought_up_to_date_and_overwrites_nothing_else() {
    let server = TestServer::start_with(&["--history-days=0"]);
    let demo = server.user("demo");
    let back_up =
        |to: &std::path::Path| said(server.try_command(&["backup", to.to_str().unwrap()], ""));
    let copy = TestServer::start_after(&[], |data| {
        for content in ["first", "second"] {
            demo.put("a", content);
            assert_eq!(back_up(data).0, 0);
        }
        valise()
    });
    assert_eq!(copy.signed_in("demo").get("a").text(), "second");
    assert!(!copy.blob("first").exists());

    assert!(back_up(&copy.data()).1.contains("has been served since"));
    assert!(
        back_up(&server.data())
            .1
            .contains("neither empty nor an earlier backup")
    );
}
