//! What was acknowledged survives, and the index can always be made again.

use std::fs;

use crate::support::*;

const EVERYTHING: &str = "SELECT * { GRAPH ?g { ?s ?p ?o } }";

fn fill(demo: &Client) {
    demo.put("Public/a.pdf", fixture("pdf/titled.pdf"))
        .assert_status(201);
    demo.put("b.ics", fixture("ical/meeting.ics"))
        .assert_status(201);
    demo.put("rdf_sink/c.ttl", titled("C")).assert_status(201);
    demo.set("b.ics", "virtpublictags", Some("work"));
}

fn answers(server: &TestServer) -> [Vec<String>; 2] {
    [server.signed_in("demo"), server.anonymous()].map(|client| client.select(EVERYTHING))
}

#[test]
fn every_acknowledged_write_is_there_after_kill_9() {
    let mut server = TestServer::start();
    server.user("demo");
    let mut expected = Vec::new();
    for round in 0..4 {
        let hasty = server.signed_in("demo").with("Prefer", "handling=lenient");
        hasty.put("rdf_sink/large.nt", numbered(20_000, &round.to_string()));
        for n in 0..10 {
            let title = format!("{round}-{n}");
            hasty
                .put("rdf_sink/new.ttl", titled(&title))
                .assert_status(201);
            hasty
                .move_to("rdf_sink/new.ttl", &format!("rdf_sink/{title}.ttl"))
                .assert_status(201);
            expected.push(title);
        }
        hasty
            .delete(&format!("rdf_sink/{}.ttl", expected.remove(0)))
            .assert_status(204);
        server.restart();

        let demo = server.signed_in("demo");
        assert_eq!(demo.titles(), expected);
        let counts = demo.select("SELECT ?o (COUNT(*) AS ?n) { ?s <urn:x:p> ?o } GROUP BY ?o");
        assert_eq!(counts, [format!("{round} 20000")]);
    }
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
    server
        .user("demo")
        .put("rdf_sink/large.nt", numbered(40_000, "x"))
        .assert_status(201);
    server.kill();
    fs::remove_dir_all(server.data().join("index")).unwrap();
    server.restart();

    let count = "SELECT (COUNT(*) AS ?n) { ?s <urn:x:p> ?o }";
    let demo = server.signed_in("demo");
    eventually("the index is rebuilt", || {
        let lenient = demo
            .with("Prefer", "wait=0, handling=lenient")
            .query(count)
            .assert_status(200);
        assert!(lenient.header("valise-pending").is_some() || lenient.rows() == ["40000"]);
        let answer = demo.with("Prefer", "wait=0").query(count);
        if answer.status == 503 {
            assert!(answer.header("retry-after").is_some());
            return None;
        }
        assert_eq!(answer.rows(), ["40000"]);
        Some(())
    });
}

#[test]
fn reindex_reads_every_file_again_with_or_without_the_server() {
    let mut server = TestServer::start();
    let demo = server.user("demo");
    fill(&demo);
    demo.put("rdf_sink/d.ttl", titled("Before"))
        .assert_status(201);
    // Only reading the content again can notice this.
    let rewrite = |server: &TestServer, from: &str, to: &str| {
        let hash = blake3::hash(titled("Before").as_bytes()).to_string();
        let blob = server.data().join("blobs").join(&hash[..2]).join(hash);
        fs::write(blob, titled(to)).unwrap();
        let replaced = |rows: Vec<String>| {
            let mut rows: Vec<_> = rows.iter().map(|row| row.replace(from, to)).collect();
            rows.sort();
            rows
        };
        answers(server).map(replaced)
    };

    let expected = rewrite(&server, "Before", "Online");
    server.command(&["reindex"], "");
    assert_eq!(answers(&server), expected);

    let expected = rewrite(&server, "Online", "Halted");
    server.kill();
    server.command(&["reindex"], "");
    server.restart();
    assert_eq!(answers(&server), expected);
}

#[test]
fn a_second_server_on_one_data_directory_is_refused() {
    let server = TestServer::start();
    let second = server.try_command(&["serve", "--listen=127.0.0.1:0"], "");
    assert!(!second.status.success());
    assert!(String::from_utf8_lossy(&second.stderr).contains("another Valise is using"));
}
