//! `valise mirror`, which keeps another SPARQL store in sync with the drive.

use std::process::{Child, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::support::*;

/// Selects every quad with its blank nodes masked, because each store chooses its own labels.
const QUADS: &str = "SELECT ?g (IF(isBlank(?s), '_', ?s) AS ?a) ?p (IF(isBlank(?o), '_', ?o) AS ?b)
    { GRAPH ?g { ?s ?p ?o } }";
const BLANK_NODES: &str =
    "SELECT ?g (COUNT(DISTINCT ?s) AS ?n) { GRAPH ?g { ?s ?p ?o } FILTER isBlank(?s) } GROUP BY ?g";

struct KillOnDrop(Child);

impl Drop for KillOnDrop {
    fn drop(&mut self) {
        self.0.kill().unwrap();
        self.0.wait().unwrap();
    }
}

fn contents(client: &Client) -> Vec<String> {
    [QUADS, BLANK_NODES]
        .map(|query| client.select(query))
        .concat()
}

#[test]
#[ignore = "needs Oxigraph's server"]
fn the_mirror_equals_the_public_view_through_moves_deletions_and_outages() {
    let (server, mut oxigraph) = (TestServer::start(), Service::oxigraph());
    let (demo, store) = (server.user("demo"), Client::at(&oxigraph.url()));
    let target = format!("{}/store", oxigraph.url());
    let start = || {
        KillOnDrop(
            server
                .cli()
                .args(["mirror", &target])
                .stdout(Stdio::null())
                .spawn()
                .unwrap(),
        )
    };
    let await_equal = |after: &str| {
        let expected = contents(&server.anonymous());
        eventually(&format!("they are equal after {after}"), || {
            (contents(&store) == expected).then_some(())
        });
        expected.concat()
    };
    let shared = |title: &str| {
        format!("<urn:x:shared> {{ _:a <urn:x:p> \"{title}\" }} <#own> <urn:x:p> _:a .")
    };
    demo.mkcol("rdf_sink/open/");
    demo.set_mode("rdf_sink/open/", PUBLIC);
    demo.put("rdf_sink/open/one.trig", shared("one"));
    demo.put("rdf_sink/open/two.trig", shared("two"));
    demo.put("rdf_sink/secret.trig", shared("secret"));
    demo.with("Prefer", "handling=lenient")
        .put("rdf_sink/open/bad.ttl", title_triple("half") + "bad");
    demo.put("rdf_sink/open/table.csv", "name,size\nkeel,12\n");
    demo.mkcol("Public/trip/");
    demo.put("Public/trip/photo.jpg", fixture("image/photo.jpg"));
    demo.set_virt_property("Public/trip/photo.jpg", "virtpublictags", Some("sea"));
    let mirror = start();
    let all = await_equal("the start");
    assert!(all.contains("keel") && all.contains("/trip"));
    assert!(
        all.contains("Field Camera 2") && all.contains("urn:x:shared 2") && !all.contains("secret")
    );

    demo.move_to("Public/trip/", "Public/voyage/")
        .assert_status(201);
    demo.delete("rdf_sink/open/one.trig").assert_status(204);
    assert!(!await_equal("a move and a deletion").contains("/trip"));

    oxigraph.stop();
    demo.move_to("Public/voyage/photo.jpg", "photo.jpg")
        .assert_status(201);
    demo.set_mode("rdf_sink/secret.trig", PUBLIC);
    // This graph is too large for a single request.
    let long = "x".repeat(3000);
    demo.put(
        "rdf_sink/open/large.nt",
        numbered_triples(3000, &long) + "_:a <urn:x:p> _:a .",
    )
    .assert_status(201);
    oxigraph.start();
    assert!(!await_equal("an outage").contains("Field Camera 2"));

    drop(mirror);
    demo.delete("rdf_sink/open/large.nt").assert_status(204);
    let mirror = start();
    await_equal("its own end");
    demo.set_mode("rdf_sink/open/", PRIVATE);
    assert!(!await_equal("a withdrawal").contains("keel"));

    drop(mirror);
    assert_eq!(
        server.command(&["mirror", &target, "--once"], ""),
        "The store is up to date; 0 graphs changed\n"
    );
    server.command(&["mirror", &target, "--once", "--as=demo"], "");
    assert_eq!(contents(&store), contents(&demo));
    server.command(&["mirror", &target, "--once"], "");
    assert_eq!(contents(&store), contents(&server.anonymous()));
}

#[test]
fn a_graph_that_the_store_rejects_is_reported_and_blocks_no_other() {
    let (server, store) = (TestServer::start(), MockSite::start());
    let (demo, is_rejecting) = (server.user("demo"), Arc::new(AtomicBool::new(true)));
    for name in ["a", "b", "c"] {
        demo.put(&format!("rdf_sink/{name}.ttl"), title_triple(name));
    }
    let rejects = Arc::clone(&is_rejecting);
    store.handle("/store", move |request| {
        match request.header("authorization") {
            None => MockResponse::status(401).with("WWW-Authenticate", "Basic realm=\"store\""),
            Some(_) if request.body == title_triple("b") && rejects.load(Ordering::SeqCst) => {
                MockResponse::status(400)
            }
            Some(_) => MockResponse::status(204),
        }
    });
    let mirror = |flags: &[&str]| {
        let start = ["mirror", &store.url("/store"), "--once", "--as=demo"];
        code_and_output(server.try_command(&[&start, flags].concat(), ""))
    };
    let (code, output) = mirror(&[]);
    assert!(code == 1 && output.contains("401"), "{output}");

    let (code, output) = mirror(&["--target-user=ada:hush"]);
    assert!(
        code == 1 && output.contains("rdf_sink/b.ttl") && output.contains("has rejected 1 graph"),
        "{output}"
    );
    assert!(
        store
            .take_requests()
            .iter()
            .any(|request| request.method == "PUT" && request.body == title_triple("c"))
    );

    is_rejecting.store(false, Ordering::SeqCst);
    assert_eq!(
        mirror(&["--target-user=ada:hush"]),
        (0, "The store is up to date; 1 graph changed\n".to_owned())
    );
}
