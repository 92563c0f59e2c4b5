//! Blobs whose content no longer matches their hash.

use std::fs;
use std::path::Path;

use crate::support::*;

const SIZE: usize = 3 << 20;

/// Changes one byte near the start, and keeps the size.
fn damage(file: &Path) {
    let mut bytes = fs::read(file).unwrap();
    bytes[1] ^= 1;
    fs::write(file, bytes).unwrap();
}

fn with_range(client: &Client, range: &str) -> Client {
    client.with("Range", &format!("bytes={range}"))
}

#[track_caller]
fn assert_damaged(response: Response, name: &str) {
    response
        .assert_status(500)
        .assert_contains(&format!("/DAV/home/demo/{name}: its stored content is"));
}

#[test]
fn a_download_of_damaged_content_fails_and_names_the_file() {
    let server = TestServer::start();
    let demo = server.user("demo");
    let short = vec![1; SIZE];
    demo.put("small", "earlier");
    demo.put("small", "present");
    demo.put("lost", "lost");
    demo.put("short", &short);
    damage(&server.blob_path("earlier"));
    damage(&server.blob_path("present"));
    fs::remove_file(server.blob_path("lost")).unwrap();
    fs::write(server.blob_path(&short), &short[1..]).unwrap();

    for name in ["small", "lost", "short"] {
        assert_damaged(demo.get(name), name);
        assert_damaged(with_range(&demo, "2-3").get(name), name);
    }
    let version = &demo.history("small")[0]["version"];
    assert_damaged(demo.get(&format!("small?version={version}")), "small");
    demo.put("small", "present");
    assert_eq!(demo.get("small").text(), "present");
}

#[test]
fn a_large_download_of_damaged_content_breaks_and_cannot_be_resumed() {
    let server = TestServer::start();
    let demo = server.user("demo");
    for (fill, client) in (1..).zip([
        demo.clone(),
        with_range(&demo, "0-"),
        with_range(&demo, "2000000-"),
    ]) {
        let content = vec![fill; SIZE];
        demo.put("large", &content);
        server.await_index();
        damage(&server.blob_path(&content));
        assert!(client.try_send("GET", "large", &[]).is_err());
        assert_damaged(with_range(&demo, "-10").get("large"), "large");

        demo.put("large", &content);
        let part = client.get("large").assert_success().body;
        assert!(!part.is_empty() && content.ends_with(&part));
        assert!(demo.get("large").body == content);
    }
}

#[test]
fn nothing_is_derived_from_damaged_content_and_uploading_it_again_repairs_it() {
    let server = TestServer::start();
    let demo = server.user("demo");
    let files = [
        ("rdf_sink/a.nt", numbered_triples(100, "x").into_bytes()),
        ("rdf_sink/b.xml", b"<list><item>one</item></list>".to_vec()),
        ("notes.txt", b"the boiler was serviced".to_vec()),
        ("chart.png", fixture("image/chart.png")),
    ];
    for (name, content) in &files {
        demo.put(name, content).assert_status(201);
    }
    let state = || {
        let graphs = files
            .each_ref()
            .map(|(name, _)| demo.metadata_values(name, "valise:status"));
        let count = demo.select("SELECT (COUNT(*) AS ?n) { ?s <urn:x:p> ?o }");
        let found = demo.select("SELECT ?file { ?file valise:matches 'boiler' }");
        (graphs, count, found.len())
    };
    let before = state();
    assert_eq!((&before.1[0][..], before.2), ("100", 1));

    // The truncated file is still valid N-Triples.
    fs::write(server.blob_path(&files[0].1), numbered_triples(50, "x")).unwrap();
    files[1..]
        .iter()
        .for_each(|(_, content)| damage(&server.blob_path(content)));
    demo.get("chart.png?thumbnail")
        .assert_status(500)
        .assert_contains("chart.png: its stored content is damaged");
    // The index still has the whole graph.
    let graph = demo.iri("rdf_sink/a.nt");
    demo.update(&format!(
        "DELETE WHERE {{ GRAPH <{graph}> {{ <urn:x:0> ?p ?o }} }}"
    ))
    .assert_status(409)
    .assert_contains("a.nt: its stored content is damaged");
    server.command(&["reindex"], "");
    for (name, _) in &files {
        let expected = format!("/DAV/home/demo/{name}: its stored content is damaged");
        assert_eq!(demo.metadata_values(name, "valise:message"), [expected]);
    }
    let (_, count, found) = state();
    assert_eq!((&count[0][..], found), ("0", 0));
    let feed = demo.get("/changes?since=0&triples=true").assert_status(200);
    assert!(!feed.text().contains("urn:x:p"));
    let update = demo.update(&format!(
        "INSERT DATA {{ GRAPH <{graph}> {{ <urn:x:s> <urn:x:q> 1 }} }}"
    ));
    let post = demo.with("Content-Type", "text/turtle").send(
        "POST",
        &format!("/sparql-graph-crud?{}", form(&[("graph", &graph)])),
        title_triple("More"),
    );
    for response in [update, post] {
        response
            .assert_status(409)
            .assert_contains("a.nt: its stored content is damaged");
    }

    for (name, content) in &files {
        assert!(demo.put(name, content).status < 300);
    }
    assert_eq!(state(), before);
    demo.get("chart.png?thumbnail").assert_status(200);
}

#[test]
fn a_damaged_mapping_maps_nothing() {
    let mut server = TestServer::start();
    let demo = server.user("demo");
    let mapping = "CONSTRUCT { <> dc:title ?it } { [] :name ?it }";
    demo.put("rdf_sink/map.rq", mapping);
    demo.proppatch(
        "rdf_sink",
        "set",
        "<mapping xmlns='urn:valise:'>map.rq</mapping>",
    );
    server.await_index();
    fs::write(server.blob_path(mapping), mapping.replace("name", "town")).unwrap();
    demo.put("rdf_sink/a.csv", "name,town\nLab,Bath\n");
    assert_eq!(
        demo.metadata_values("rdf_sink/a.csv", "valise:message"),
        ["the mapping map.rq: its stored content is damaged"]
    );

    demo.put("rdf_sink/map.rq", mapping);
    server.restart();
    let demo = server.signed_in("demo");
    eventually("it is mapped", || (demo.titles() == ["Lab"]).then_some(()));
}

#[test]
fn export_and_the_mirror_name_a_damaged_file() {
    let (server, store) = (TestServer::start(), MockSite::start());
    server
        .user("demo")
        .put("rdf_sink/a.nt", title_triple("Right"));
    fs::write(
        server.blob_path(title_triple("Right")),
        title_triple("Wrong"),
    )
    .unwrap();
    let out = server.temp_path("out");
    store.handle("/store", |_| MockResponse::status(204));
    for command in [
        &["export", "/DAV/home/demo", out.to_str().unwrap()][..],
        &["mirror", &store.url("/store"), "--once", "--as=demo"],
    ] {
        let (code, output) = code_and_output(server.try_command(command, ""));
        let expected = "/DAV/home/demo/rdf_sink/a.nt: its stored content is damaged";
        assert!(code == 1 && output.contains(expected), "{output}");
    }
    assert!(!out.join("rdf_sink/a.nt").exists());
}

#[test]
#[ignore = "needs SeaweedFS"]
fn a_damaged_object_in_the_bucket_fails_and_a_damaged_copy_is_fetched_again() {
    let s3 = Service::s3();
    let storage = Storage::default().and_s3(s3.port);
    let server = TestServer::start_on(storage.clone(), &[]);
    let (demo, content) = (server.user("demo"), title_triple("Right"));
    let hash = |content: &[u8]| blake3::hash(content).to_string();
    let cached_copy = |content: &[u8]| server.data().join("copies").join(hash(content));
    demo.put("rdf_sink/a.nt", &content).assert_status(201);
    fs::write(cached_copy(content.as_bytes()), title_triple("Wrong")).unwrap();
    server.command(&["reindex"], "");
    assert_eq!(demo.titles(), ["Right"]);
    fs::write(cached_copy(content.as_bytes()), title_triple("Wrong")).unwrap();
    assert_eq!(demo.get("rdf_sink/a.nt").text(), content);

    let large = vec![1; SIZE];
    demo.put("large", &large).assert_status(201);
    server.await_index();
    for content in [content.as_bytes(), &large] {
        let (hash, place) = (hash(content), &storage.0["VALISE_BLOBS"]);
        s3.overwrite(
            &format!("{place}/{}/{hash}", &hash[..2]),
            vec![b' '; content.len()],
        );
        let _ = fs::remove_file(cached_copy(content));
    }
    assert_damaged(demo.get("rdf_sink/a.nt"), "rdf_sink/a.nt");
    assert!(demo.try_send("GET", "large", &[]).is_err());
    assert_damaged(with_range(&demo, "-10").get("large"), "large");
    server.command(&["reindex"], "");
    assert_eq!(
        demo.metadata_values("rdf_sink/a.nt", "valise:status"),
        ["failed"]
    );
    demo.put("large", &large);
    assert!(demo.get("large").body == large);
}

#[test]
fn damaged_content_does_not_replace_an_intact_file() {
    let server = TestServer::start();
    let demo = server.user("demo");
    for (path, content) in [("a", "first"), ("a", "second"), ("b", "first")] {
        demo.put(path, content);
    }
    fs::write(server.blob_path("first"), "fir5t").unwrap();
    for response in [demo.restore("a"), demo.copy("b", "a")] {
        response.assert_status(500).assert_contains("is damaged");
    }
    assert_eq!(demo.get("a").text(), "second");
}
