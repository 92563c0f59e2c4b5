//! What a server finds when it starts again, after a clean stop or a power cut.

use std::fs;

use crate::support::*;

const SEARCH: &str = "SELECT ?name { ?file valise:matches 'heron' ; rdfs:label ?name }";

#[test]
fn a_clean_stop_resumes_and_sees_what_changed_meanwhile() {
    let mut server = TestServer::start();
    let (demo, _) = (server.user("demo"), server.user("ann"));
    demo.put("rdf_sink/a.ttl", title_triple("A"))
        .assert_status(201);
    demo.put("notes.md", "A grey heron").assert_status(201);
    server.await_index();
    let before = demo.all_quads();
    server.stop();
    server.restart();
    assert_eq!(server.signed_in("demo").all_quads(), before);
    assert_eq!(server.signed_in("demo").select(SEARCH), ["notes.md"]);
    assert_eq!(server.signed_in("ann").select(SEARCH), NONE);
    assert_eq!(server.metric("readings_total"), 0);

    server.stop();
    server.command(&["share", "/DAV/home/demo/notes.md", "--read", "ann"], "");
    server.restart();
    assert_eq!(server.signed_in("ann").select(SEARCH), ["notes.md"]);
}

#[test]
fn switching_an_extractor_reads_only_its_files_again() {
    let server = TestServer::start();
    let (admin, browser) = (server.admin(), server.browser("admin"));
    admin
        .put("photo.jpg", fixture("image/photo.jpg"))
        .assert_status(201);
    admin
        .put("a.pdf", fixture("pdf/titled.pdf"))
        .assert_status(201);
    admin
        .put("rdf_sink/a.ttl", title_triple("A"))
        .assert_status(201);
    server.await_index();
    let before = server.metric("readings_total");

    browser
        .submit("/admin", &[("action", "stop-extractor"), ("name", "image")])
        .assert_status(303);
    server.await_index();
    assert_eq!(
        admin.metadata_values("photo.jpg", "valise:status"),
        ["unsupported"]
    );
    assert_eq!(server.metric("readings_total") - before, 1);
}

#[test]
fn small_files_that_a_power_cut_kept_from_the_disk_come_back() {
    let mut server = TestServer::start();
    let demo = server.user("demo");
    let content = |number: usize| format!("content {number}");
    for number in 0..40 {
        demo.put(&number.to_string(), content(number))
            .assert_status(201);
    }
    server.kill();

    let catalog = rusqlite::Connection::open(server.data().join("catalog.sqlite")).unwrap();
    let mut statement = catalog.prepare("SELECT blob FROM blob_journal").unwrap();
    let unsynced = Vec::from_iter(
        statement
            .query_map([], |row| row.get::<_, String>(0))
            .unwrap()
            .flatten(),
    );
    assert!(!unsynced.is_empty());
    for (number, blob) in unsynced.iter().enumerate() {
        let path = server.data().join("blobs").join(&blob[..2]).join(blob);
        match number % 2 {
            0 => fs::remove_file(path).unwrap(),
            _ => fs::write(path, "").unwrap(),
        }
    }
    server.restart();
    for number in 0..40 {
        assert_eq!(
            server.signed_in("demo").get(&number.to_string()).text(),
            content(number)
        );
    }
    server.assert_undamaged();
}
