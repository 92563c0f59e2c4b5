//! Erasing leaves no trace in the data directory.

use std::fs;

use crate::support::*;

/// Returns the files of the data directory that hold any of these words.
pub fn files_with(server: &TestServer, words: &[&str]) -> Vec<String> {
    let files = walkdir::WalkDir::new(server.data()).into_iter().flatten();
    let has_word = |path: &std::path::Path| {
        let bytes = fs::read(path).unwrap_or_default();
        words
            .iter()
            .any(|word| memchr::memmem::find(&bytes, word.as_bytes()).is_some())
    };
    files
        .filter(|file| has_word(file.path()))
        .map(|file| file.path().display().to_string())
        .collect()
}

const WORDS: [&str; 9] = [
    "quokkadraft",
    "jabirutext",
    "numbattitle",
    "wombatedit",
    "dingotag",
    "echidnatriple",
    "galahpatch",
    "bilbybackup",
    "Field Camera 2",
];

fn store_secrets(server: &TestServer) -> Client {
    let demo = server.user("demo");
    demo.mkcol("rdf_sink/case");
    let note = "rdf_sink/case/a.md";
    demo.put(note, "bilbybackup");
    demo.move_to(note, "a.md~");
    demo.delete("a.md~");
    demo.put(note, "bilbybackup");
    demo.put(note, "quokkadraft");
    demo.put(note, "# numbattitle\n\nzzjabirutext and jabirutext");
    for edit in ["description=wombatedit", "description=", "tags=dingotag"] {
        server.run(&format!("metadata set {} {edit}", demo.path(note)));
    }
    // This many literals get into the full-text index.
    let many =
        String::from_iter((0..600).map(|number| title_triple(&format!("echidnatriple {number}"))));
    demo.put("rdf_sink/case/b.ttl", many);
    demo.update(&format!(
        "INSERT DATA {{ GRAPH <{}> {{ <urn:x:a> <urn:x:b> 'galahpatch' }} }}",
        demo.iri("rdf_sink/case/b.ttl")
    ))
    .assert_success();
    demo.put("rdf_sink/case/c.jpg", fixture("image/photo.jpg"));
    demo.get("rdf_sink/case/c.jpg?thumbnail").assert_status(200);
    demo.put("rdf_sink/kept.ttl", title_triple("kept"));
    demo.put("kept.txt", "an ordinary text");
    server.await_index();
    for word in WORDS {
        assert_ne!(files_with(server, &[word]), NONE, "{word}");
    }
    demo
}

fn assert_no_trace(server: &TestServer) {
    // The last is how a JPEG file begins, and so a thumbnail.
    for word in WORDS.into_iter().chain(["JFIF"]) {
        assert_eq!(files_with(server, &[word]), NONE, "{word}");
    }
}

#[test]
fn nothing_of_an_erased_folder_is_left_and_all_else_is_whole() {
    let mut server = TestServer::start_on(Storage::default(), &[]);
    let demo = store_secrets(&server);
    let report = server.run("erase /DAV/home/demo/rdf_sink/case");
    assert!(
        report.starts_with("Erased 3 files and 3 earlier versions.\nValise has made no backup"),
        "{report}"
    );
    assert_no_trace(&server);
    let index = tantivy_words(&server);
    assert!(
        index.contains(&"ordinary".to_owned())
            && !index
                .iter()
                .any(|word| WORDS.iter().any(|secret| word.contains(secret))),
        "{index:?}"
    );

    let feed = demo
        .get("/changes?triples=true&limit=1000")
        .assert_contains("was erased")
        .text();
    assert!(
        !WORDS.iter().any(|word| feed.contains(word))
            && feed.contains(r#""kind":"deleted","path":"/DAV/home/demo/rdf_sink/case/a.md""#),
        "{feed}"
    );
    assert_eq!(demo.history("rdf_sink/").len(), 0);
    demo.put("rdf_sink/later.ttl", title_triple("later"));
    for _ in 0..2 {
        let demo = server.signed_in("demo");
        assert_eq!(demo.titles(), ["kept", "later"]);
        assert_eq!(
            demo.select("SELECT ?file { ?file valise:matches 'ordinary' }"),
            [demo.iri("kept.txt")]
        );
        server.assert_undamaged();
        server.restart();
    }
    assert_eq!(server.metric("readings_total"), 0);
}

/// The full-text index compresses its words, so a search of its bytes proves nothing.
fn tantivy_words(server: &TestServer) -> Vec<String> {
    let folder = server.data().join("index/words");
    let (index, mut words) = (tantivy::Index::open_in_dir(&folder).unwrap(), Vec::new());
    let searcher = index.reader().unwrap().searcher();
    for segment in searcher.segment_readers() {
        assert_eq!(segment.num_deleted_docs(), 0);
        for (field, _) in index
            .schema()
            .fields()
            .filter(|(_, entry)| entry.is_indexed())
        {
            let inverted = segment.inverted_index(field).unwrap();
            let mut terms = inverted.terms().stream().unwrap();
            while terms.advance() {
                words.push(String::from_utf8_lossy(terms.key()).into_owned());
            }
        }
    }
    let stores = fs::read_dir(folder).unwrap().filter(|file| {
        file.as_ref()
            .unwrap()
            .path()
            .extension()
            .is_some_and(|extension| extension == "store")
    });
    assert_eq!(stores.count(), searcher.segment_readers().len());
    words
}

#[test]
fn erasing_needs_no_server_and_is_finished_after_a_crash() {
    let mut server = TestServer::start_on(Storage::default(), &[]);
    store_secrets(&server);
    server.kill();
    server.run("erase /DAV/home/demo/rdf_sink/case");
    assert_no_trace(&server);

    server.restart();
    let demo = server.signed_in("demo");
    demo.put("rdf_sink/a.ttl", title_triple("quokkadraft"));
    demo.with("Prefer", "respond-async")
        .delete("rdf_sink/a.ttl?erase")
        .assert_success();
    server.restart();
    eventually("it is gone", || {
        files_with(&server, &WORDS).is_empty().then_some(())
    });
    assert_eq!(server.signed_in("demo").titles(), ["kept"]);
}

#[test]
fn the_owner_erases_one_version_and_is_told_where_else_it_lies() {
    let server = TestServer::start();
    let (demo, ann) = (server.user("demo"), server.user("ann"));
    for content in ["quokkadraft", "copied", "now"] {
        demo.put("a.txt", content);
    }
    demo.put("copy.txt", "copied");
    ann.put("theirs.txt", "copied");
    server.share("", "--write ann");
    server.run(&format!("backup {}", server.temp_path("backup").display()));
    let [copied, draft] =
        [0, 1].map(|number| format!("a.txt?version={}", demo.history("a.txt")[number]["version"]));
    ann.in_home_of("demo").delete(&draft).assert_status(403);
    ann.in_home_of("demo")
        .delete("a.txt?erase")
        .assert_status(403);
    demo.delete("a.txt?version=").assert_status(400);
    demo.delete("a.txt?erase=false").assert_status(400);

    let report = demo.delete(&copied).assert_status(200).text();
    assert!(
        report.contains("still in /DAV/home/demo/copy.txt") && !report.contains("theirs"),
        "{report}"
    );
    assert!(
        report.contains("The backup of 20") && !report.contains("/backup"),
        "{report}"
    );
    server
        .admin()
        .in_home_of("demo")
        .delete(&draft)
        .assert_status(200)
        .assert_contains("/backup still holds");
    assert_eq!(files_with(&server, &WORDS), NONE);
    assert_eq!(
        (
            demo.history("a.txt").len(),
            demo.get("a.txt").text(),
            ann.get("theirs.txt").text()
        ),
        (0, "now".to_owned(), "copied".to_owned())
    );

    demo.delete("a.txt");
    demo.delete("a.txt?erase").assert_status(200);
    demo.restore("a.txt").assert_status(404);
    server.assert_undamaged();
}
