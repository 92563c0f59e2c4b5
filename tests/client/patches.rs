//! Small updates are stored as patches, and every way of reading a file sees them.

use std::collections::BTreeSet;
use std::fs;

use serde_json::json;

use crate::support::*;

const PATH: &str = "rdf_sink/big.nt";

fn change(client: &Client, verb: &str, path: &str, triples: &str) -> Response {
    client
        .update(&format!(
            "{verb} DATA {{ GRAPH <{}> {{ {triples} }} }}",
            client.iri(path)
        ))
        .assert_status(200)
}

/// Returns a file that is too large to be written out on its own during a test.
fn large_file() -> String {
    format!("{}# {}\n", title_triple("Old"), "x".repeat(8 << 20))
}

fn retitle(client: &Client, path: &str, title: &str) {
    let update = format!(
        "WITH <{}> DELETE {{ ?s dc:title ?t }} INSERT {{ ?s dc:title '{title}' }} WHERE {{ ?s dc:title ?t }}",
        client.iri(path)
    );
    client.update(&update).assert_contains("now holds 1 triple");
}

#[test]
fn an_update_neither_reads_nor_writes_its_file() {
    let server = TestServer::start();
    let demo = server.user("demo");
    demo.put(PATH, large_file()).assert_status(201);
    let blobs = || {
        walkdir::WalkDir::new(server.data().join("blobs"))
            .into_iter()
            .count()
    };
    let before = (blobs(), server.metric("readings_total"));
    for number in 0..20 {
        retitle(&demo, PATH, &number.to_string());
        assert_eq!(demo.titles(), [number.to_string()]);
    }
    assert_eq!((blobs(), server.metric("readings_total")), before);
}

#[test]
fn every_way_of_reading_sees_the_patches() {
    let mut server = TestServer::start();
    let (demo, mut numbers) = (server.user("demo"), 0..);
    let mut patched = || {
        let title = format!("New {}", numbers.next().unwrap());
        demo.put(PATH, large_file()).assert_success();
        retitle(&demo, PATH, &title);
        title_triple(&title)
    };
    let text = patched();
    assert_eq!(demo.get(PATH).text(), text);
    let size = patched().len().to_string();
    assert_eq!(
        demo.send("HEAD", PATH, "").header("content-length"),
        Some(&*size)
    );
    patched();
    assert_eq!(
        demo.propfind(PATH, "0", "<getcontentlength xmlns='DAV:'/>")
            .property("getcontentlength"),
        (200, size.clone())
    );
    patched();
    assert_eq!(
        demo.select(&format!(
            "SELECT ?size {{ <{}> dcterms:extent ?size ; schema:sha256 [] }}",
            demo.iri(PATH)
        )),
        [size]
    );

    let (text, exported) = (patched(), server.temp_path("export"));
    server.command(
        &["export", &demo.path(PATH), exported.to_str().unwrap()],
        "",
    );
    assert_eq!(fs::read_to_string(exported.join("big.nt")).unwrap(), text);
    let text = patched();
    assert_eq!(
        server
            .start_from_backup()
            .signed_in("demo")
            .get(PATH)
            .text(),
        text
    );
    let text = patched();
    demo.copy(PATH, "copy.txt").assert_status(201);
    assert_eq!(demo.get("copy.txt").text(), text);
    let text = patched();
    demo.delete(PATH).assert_status(204);
    demo.restore(PATH).assert_status(201);
    assert_eq!(demo.get(PATH).text(), text);
    let text = patched();
    demo.put(PATH, large_file()).assert_status(200);
    assert_eq!(demo.get(&format!("{PATH}?version")).text(), text);

    retitle(&demo, PATH, "Last");
    server.kill();
    fs::remove_dir_all(server.data().join("index")).unwrap();
    server.restart();
    assert_eq!(server.signed_in("demo").objects(&demo.iri(PATH)), ["Last"]);
    server.assert_undamaged();
}

#[test]
fn the_etag_of_an_update_outlasts_writing_the_file_out() {
    let server = TestServer::start();
    let demo = server.user("demo");
    let stale = demo
        .put(PATH, large_file())
        .header("etag")
        .unwrap()
        .to_owned();
    let address = format!("/sparql-graph-crud?{}", form(&[("graph", &demo.iri(PATH))]));
    let posted = demo
        .send("POST", &address, title_triple("More"))
        .assert_contains("now holds 2");
    let tag = posted.header("etag").unwrap();
    demo.with("If-Match", &stale)
        .put(PATH, "")
        .assert_status(412);
    assert_eq!(
        demo.get(PATH).assert_contains("More").header("etag"),
        Some(tag)
    );
    demo.with("If-Match", tag).put(PATH, "").assert_success();
}

#[test]
fn the_feed_lists_each_patch_and_gives_a_new_reader_nothing_that_was_removed() {
    let server = TestServer::start();
    let (demo, ann) = (server.user("demo"), server.user("ann"));
    demo.put(PATH, large_file());
    let since = demo.get("/changes?since=now").json()["next"].clone();
    retitle(&demo, PATH, "Second");
    retitle(&demo, PATH, "Third");
    server.share(&demo.path("rdf_sink/"), "--write ann");
    server.await_index();
    let feed = |client: &Client| {
        client
            .get(&format!("/changes?since={since}&triples=true"))
            .json()
    };
    let line = |title| json!([title_triple(title).trim()]);
    let changes = &feed(&demo)["changes"];
    assert_eq!(
        [
            &changes[0]["removed"],
            &changes[0]["added"],
            &changes[1]["added"]
        ],
        [&line("Old"), &line("Second"), &line("Third")]
    );
    let seen = feed(&ann).to_string();
    assert!(
        seen.contains("Third") && !seen.contains("Old") && !seen.contains("Second"),
        "{seen}"
    );
}

#[test]
fn a_files_heading_stays() {
    let server = TestServer::start();
    let demo = server.user("demo");
    let turtle = "# Licence: CC0\n@prefix wine: <http://example.org/wine#> .\n# Ours\n@prefix : <#> .\n:a wine:b [ wine:c 1 ] .\n";
    let xml = "<?xml version='1.0'?>\n<!-- Licence: CC0 -->\n<rdf:RDF xmlns:rdf='http://www.w3.org/1999/02/22-rdf-syntax-ns#' \
        xmlns:wine='http://example.org/wine#'><rdf:Description rdf:about='#a'><wine:b wine:c='1'/></rdf:Description></rdf:RDF>";
    for (path, content, kept) in [
        (
            "rdf_sink/a.ttl",
            turtle,
            "# Licence: CC0\n# Ours\n@prefix : <#> .\n@prefix wine:",
        ),
        ("rdf_sink/a.rdf", xml, "?>\n<!-- Licence: CC0 -->\n"),
    ] {
        demo.put(path, content).assert_status(201);
        for title in ["A", "B"] {
            change(&demo, "INSERT", path, &title_triple(title));
            demo.get(path)
                .assert_contains(kept)
                .assert_contains("wine:c");
        }
        // This changes a node that has no label in the file.
        demo.update(&format!(
            "WITH <{}> DELETE {{ ?b ?c ?n }} INSERT {{ ?b ?c 2 }} WHERE {{ ?a ?p ?b . ?b ?c ?n }}",
            demo.iri(path)
        ))
        .assert_contains("now holds 4");
        demo.get(path).assert_contains(kept);
        demo.copy(path, &path.replace("a.", "b."));
        assert_eq!(
            demo.select(&format!(
                "SELECT ?n FROM <{}> {{ ?a ?p [ ?c ?n ] }}",
                demo.iri(&path.replace("a.", "b."))
            )),
            ["2"]
        );
    }
}

#[test]
fn removals_free_the_quota() {
    let server = TestServer::start();
    let demo = server.user("demo");
    server.command(&["user", "quota", "demo", "4000"], "");
    let triple = title_triple(&"x".repeat(1_000));
    for _ in 0..10 {
        change(
            &demo,
            "INSERT",
            "rdf_sink/a.nt",
            &format!("{triple} <urn:x:a> <urn:x:b> 1"),
        );
        change(&demo, "DELETE", "rdf_sink/a.nt", &triple);
    }
    demo.update(&format!(
        "INSERT DATA {{ {} }}",
        title_triple(&"x".repeat(5_000))
    ))
    .assert_status(507);
}

#[test]
fn random_updates_agree_with_a_model_and_with_a_rebuild() {
    let server = TestServer::start();
    let (demo, mut random) = (server.user("demo"), fastrand::Rng::with_seed(16));
    let (mut path, mut model) = ("rdf_sink/0.trig".to_owned(), BTreeSet::new());
    demo.put(&path, "# Notes\n").assert_status(201);
    for step in 1..=400 {
        let (file, quad) = (
            demo.iri(&path),
            (
                random.choice(["", "#a", "#b"]).unwrap(),
                random.u8(..3),
                random.choice(["1", "01", "'x'@en", "<urn:x:o>"]).unwrap(),
            ),
        );
        let data = format!(
            "DATA {{ GRAPH <{file}{}> {{ <{file}#s{}> <urn:x:p> {} }} }}",
            quad.0, quad.1, quad.2
        );
        match random.u8(..20) {
            0 => {
                let new = format!("rdf_sink/{step}.trig");
                demo.move_to(&path, &new).assert_status(201);
                path = new;
            }
            1 => drop(demo.get(&path).assert_contains("# Notes")),
            2..11 => {
                demo.update(&format!("INSERT {data}")).assert_status(200);
                model.insert(quad);
            }
            _ => {
                demo.update(&format!("DELETE {data}")).assert_status(200);
                model.retain(|other| {
                    (other.1, other.2) != (quad.1, quad.2)
                        || !(quad.0.is_empty() || other.0 == quad.0)
                });
            }
        }
        // Without a query between them, updates run ahead of the index.
        if step % 4 != 0 {
            continue;
        }
        let file = demo.iri(&path);
        let rows = model.iter().map(|(graph, subject, object)| {
            format!(
                "{file}{graph} {file}#s{subject} {}",
                object.trim_matches(['<', '>']).replace("'x'@en", "x")
            )
        });
        let mut expected = Vec::from_iter(rows);
        expected.sort();
        assert_eq!(
            demo.select("SELECT ?g ?s (STR(?o) AS ?text) { GRAPH ?g { ?s <urn:x:p> ?o } }"),
            expected,
            "step {step}"
        );
    }
    assert_eq!(
        demo.metadata_values(&path, "valise:triples"),
        [model.len().to_string()]
    );
    assert!(demo.all_quads() == server.start_from_backup().signed_in("demo").all_quads());
    server.assert_undamaged();
}
