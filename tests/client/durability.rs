//! Detecting damage, backing up a running server, and rebuilding the index.

use std::fs;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::thread;

use crate::registry::{config_folder, script_extractor};
use crate::support::*;

fn add_sample_files(demo: &Client) {
    demo.put("Public/a.pdf", fixture("pdf/titled.pdf"))
        .assert_status(201);
    demo.put("b.ics", fixture("ical/meeting.ics"))
        .assert_status(201);
    demo.put("rdf_sink/c.ttl", title_triple("C"))
        .assert_status(201);
    demo.set_virt_property("b.ics", "virtpublictags", Some("work"));
}

fn visible_quads(server: &TestServer) -> [Vec<String>; 2] {
    [server.signed_in("demo"), server.anonymous()].map(|client| client.all_quads())
}

#[test]
fn a_deleted_or_unreadable_index_is_rebuilt() {
    let mut server = TestServer::start();
    add_sample_files(&server.user("demo"));
    let before = visible_quads(&server);

    server.kill();
    fs::remove_dir_all(server.data().join("index")).unwrap();
    server.restart();
    assert_eq!(visible_quads(&server), before);

    server.kill();
    fs::write(server.data().join("index/data.mdb"), [7; 20_000]).unwrap();
    server.restart();
    assert_eq!(visible_quads(&server), before);
}

#[test]
fn a_query_during_a_rebuild_gets_503_rather_than_partial_results() {
    let mut server = TestServer::start();
    let demo = server.user("demo");
    demo.put("rdf_sink/large.nt", numbered_triples(40_000, "x"))
        .assert_status(201);
    demo.put("slow", "content").assert_status(201);
    server.kill();
    fs::remove_dir_all(server.data().join("index")).unwrap();
    // This extractor blocks the rebuild for as long as its file exists.
    let config = config_folder(&script_extractor("slow", "exec sleep 600", ""));
    server.restart_with(&format!(
        "--allow-unconfined-programs --config={}",
        config.path().join("valise.toml").display()
    ));

    let count = "SELECT (COUNT(*) AS ?n) { ?s <urn:x:p> ?o }";
    let demo = server.signed_in("demo");
    let no_wait = demo.with("Prefer", "wait=0");
    let rejected = no_wait
        .submit("/sparql?timeout=300", &[("query", count)])
        .assert_status(503);
    assert!(rejected.header("retry-after").is_some());
    let lenient = demo.with("Prefer", "wait=0, handling=lenient");
    let early = lenient.query(count).assert_status(200);
    assert!(early.header("valise-pending").is_some());

    demo.delete("slow").assert_status(204);
    let response = eventually("the index is rebuilt", || {
        Some(no_wait.query(count)).filter(|response| response.status != 503)
    });
    assert_eq!(response.rows(), ["40000"]);
}

#[test]
fn reindex_reads_every_file_again_with_or_without_the_server() {
    let mut server = TestServer::start();
    let demo = server.user("demo");
    add_sample_files(&demo);
    demo.put("rdf_sink/d.ttl", title_triple("Whole"))
        .assert_status(201);
    let (before, blob) = (
        visible_quads(&server),
        server.blob_path(title_triple("Whole")),
    );

    // Only reading the content again can detect these changes to the blob.
    fs::write(&blob, title_triple("Other")).unwrap();
    server.command(&["reindex"], "");
    assert_eq!(
        demo.metadata_values("rdf_sink/d.ttl", "valise:status"),
        ["failed"]
    );
    fs::write(&blob, title_triple("Whole")).unwrap();
    server.command(&["reindex"], "");
    assert_eq!(visible_quads(&server), before);

    server.kill();
    fs::write(&blob, title_triple("Other")).unwrap();
    let (code, output) = code_and_output(server.try_command(&["reindex"], ""));
    assert!(
        code == 0 && output.contains("d.ttl: its stored content is damaged"),
        "{output}"
    );
    fs::write(&blob, title_triple("Whole")).unwrap();
    server.command(&["reindex"], "");
    server.restart();
    assert_eq!(visible_quads(&server), before);
}

#[test]
fn a_second_server_on_one_data_directory_is_rejected() {
    let server = TestServer::start();
    let second = server.try_command(&["serve", "--listen=127.0.0.1:0"], "");
    assert!(!second.status.success());
    assert!(String::from_utf8_lossy(&second.stderr).contains("another Valise is using"));
}

#[test]
fn an_index_with_any_damage_answers_as_before() {
    let mut server = TestServer::start();
    let demo = server.user("demo");
    add_sample_files(&demo);
    // This is enough data that most pages of the index file are in use.
    demo.put("rdf_sink/d.nt", numbered_triples(8_000, "x"))
        .assert_status(201);
    let (before, file) = (visible_quads(&server), server.data().join("index/data.mdb"));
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
        let (code, report) = code_and_output(server.try_command(&["check"], ""));
        assert_eq!(
            code == 1,
            report.contains("the server rebuilds it"),
            "{report}"
        );
        found += code;
        server.restart();
        assert_eq!(visible_quads(&server), before, "round {round}: {report}");
    }
    // Some pages are unused, so damage to them goes undetected.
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
    fs::write(server.blob_path("old"), "olé").unwrap();
    fs::write(server.blob_path("new"), "nev").unwrap();
    fs::remove_file(server.blob_path("lost")).unwrap();

    let findings = "\
        /DAV/home/demo/a (in its history): its stored content is damaged\n\
        /DAV/home/demo/a: its stored content is damaged\n\
        /DAV/home/demo/b: its stored content is damaged\n\
        /DAV/home/demo/c: its stored content is missing\n";
    let backup = server.temp_path("backup").display().to_string();
    for command in [&["check"][..], &["backup", &backup]] {
        let (code, output) = code_and_output(server.try_command(command, ""));
        assert_eq!((code, output.split_once('\n').unwrap().1), (1, findings));
    }

    for content in ["old", "new", "lost"] {
        demo.put("again", content);
    }
    server.command(&["check"], "");
    server.command(&["backup", &backup], "");
    let report = run(valise().args(["check", "--data", &backup]), "");
    assert_eq!(code_and_output(report).0, 0);
}

#[test]
fn a_backup_of_a_busy_server_is_consistent() {
    let server = TestServer::start_with(&["--history-days=0", "--blob-grace=0"]);
    let demo = server.user("demo");
    add_sample_files(&demo);
    let (acknowledged, done) = (AtomicUsize::new(0), AtomicBool::new(false));
    let write = |number: usize| {
        let path = format!("rdf_sink/{}.nt", number % 50);
        demo.with("Prefer", "handling=lenient")
            .put(&path, numbered_triples(3, &number.to_string()))
    };
    let (copy, min_acknowledged) = thread::scope(|scope| {
        scope.spawn(|| {
            while !done.load(Ordering::SeqCst) {
                assert!(write(acknowledged.load(Ordering::SeqCst)).status < 300);
                acknowledged.fetch_add(1, Ordering::SeqCst);
            }
        });
        eventually("content is collected", || {
            let is_full = acknowledged.load(Ordering::SeqCst) > 50;
            (is_full && !server.blob_path(numbered_triples(3, "0")).exists()).then_some(())
        });
        let min_acknowledged = acknowledged.load(Ordering::SeqCst);
        let copy =
            std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| server.start_from_backup()));
        done.store(true, Ordering::SeqCst);
        (copy.unwrap(), min_acknowledged)
    });

    copy.assert_undamaged();
    let marks = copy
        .signed_in("demo")
        .select("SELECT DISTINCT ?o { ?s <urn:x:p> ?o }");
    let mut marks: Vec<usize> = marks.iter().map(|mark| mark.parse().unwrap()).collect();
    marks.sort_unstable();
    assert_eq!(
        marks,
        Vec::from_iter(marks[0]..marks[0] + 50),
        "it is of one moment"
    );
    assert!(marks[49] + 1 >= min_acknowledged);
    assert_eq!(copy.anonymous().titles(), server.anonymous().titles());
    assert_eq!(
        copy.signed_in("demo")
            .virt_property("b.ics", "virtpublictags"),
        "work"
    );
}

#[test]
fn a_backup_is_brought_up_to_date_and_overwrites_nothing_else() {
    let server = TestServer::start_with(&["--history-days=0"]);
    let demo = server.user("demo");
    let back_up = |to: &std::path::Path| {
        code_and_output(server.try_command(&["backup", to.to_str().unwrap()], ""))
    };
    let copy = TestServer::start_prepared(&[], |data| {
        for content in ["first", "second"] {
            demo.put("a", content);
            assert_eq!(back_up(data).0, 0);
            let blob = server.blob_path(content);
            assert!(
                data.join(blob.strip_prefix(server.data()).unwrap())
                    .exists()
            );
        }
        valise()
    });
    assert_eq!(copy.signed_in("demo").get("a").text(), "second");
    assert!(!copy.blob_path("first").exists());

    assert!(back_up(&copy.data()).1.contains("has been served since"));
    assert!(
        back_up(&server.data())
            .1
            .contains("neither empty nor an earlier backup")
    );
}
