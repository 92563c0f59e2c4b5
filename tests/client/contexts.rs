//! JSON-LD contexts on the drive and on the web.

use std::fs;

use crate::support::*;

fn context(property: &str) -> String {
    format!(r#"{{"@context": {{"p": "urn:x:{property}"}}}}"#)
}

fn document(context: &str, id: &str) -> String {
    format!(r#"{{"@context": "{context}", "@id": "urn:x:{id}", "p": "value"}}"#)
}

fn properties(client: &Client) -> Vec<String> {
    client.select("SELECT ?p { ?s ?p 'value' }")
}

#[test]
fn a_file_follows_its_context_on_the_drive() {
    let server = TestServer::start();
    let demo = server.user("demo");
    demo.put("rdf_sink/a.jsonld", document("terms.jsonld", "a"))
        .assert_status(422)
        .assert_contains("no file");
    // A sync client may send the context last.
    demo.with("Prefer", "handling=lenient")
        .put("rdf_sink/a.jsonld", document("terms.jsonld", "a"));
    assert_eq!(
        demo.metadata_values("rdf_sink/a.jsonld", "valise:status"),
        ["failed"]
    );
    for property in ["first", "second"] {
        demo.put("rdf_sink/terms.jsonld", context(property));
        assert_eq!(properties(&demo), [format!("urn:x:{property}")]);
    }
}

#[test]
fn a_context_is_read_with_the_uploaders_rights() {
    let server = TestServer::start();
    let (demo, ann) = (server.user("demo"), server.user("ann"));
    demo.put("private.jsonld", context("secret"));
    server.share(&demo.path("rdf_sink/"), "--write ann");
    let (ann, content) = (ann.in_home_of("demo"), document("../private.jsonld", "a"));
    ann.put("rdf_sink/a.jsonld", &content).assert_status(422);
    ann.with("Prefer", "handling=lenient")
        .put("rdf_sink/a.jsonld", &content)
        .assert_status(201);
    assert_eq!(properties(&ann), NONE);
    assert!(!ann.get("/changes?triples=true").text().contains("secret"));
    demo.put("rdf_sink/a.jsonld", &content).assert_status(200);
    assert_eq!(properties(&demo), ["urn:x:secret"]);
}

#[test]
fn a_context_on_the_web_is_fetched_once_and_kept() {
    let site = MockSite::start();
    let mut server = site.server(&[]);
    let demo = server.user("demo");
    let link = "</v1/outer.jsonld>; rel=\"alternate\"; type=\"application/ld+json\"";
    let url = site.put("/", MockResponse::html("<p>Terms").with("Link", link));
    site.put(
        "/v1/outer.jsonld",
        MockResponse::content("application/ld+json", r#"{"@context": ["inner.jsonld"]}"#),
    );
    site.put(
        "/v1/inner.jsonld",
        MockResponse::content("application/json", context("web")),
    );
    demo.put("rdf_sink/a.jsonld", document(&url, "a"))
        .assert_contains("Loaded 1 triple");
    demo.put("rdf_sink/ro-crate-metadata.json", document(&url, "b"))
        .assert_contains("Loaded 1 triple");
    let sender = demo.with("Content-Type", "application/ld+json");
    sender
        .send(
            "POST",
            "/sparql-graph-crud?graph=urn:x:g",
            document(&url, "c"),
        )
        .assert_status(201);
    assert_eq!(
        site.take_targets(),
        ["/", "/v1/inner.jsonld", "/v1/outer.jsonld"]
    );

    server.kill();
    fs::remove_dir_all(server.data().join("index")).unwrap();
    server.restart_with("--no-fetch");
    assert_eq!(properties(&server.signed_in("demo")), ["urn:x:web"; 3]);
}

#[test]
fn a_context_that_cannot_be_fetched_can_be_supplied() {
    let server = TestServer::start_with(&["--no-fetch"]);
    let (demo, url) = (server.user("demo"), "https://example.org/context");
    demo.put("rdf_sink/a.jsonld", document(url, "a"))
        .assert_status(422)
        .assert_contains("--no-fetch")
        .assert_contains("property contexts");
    demo.put("copy.jsonld", context("supplied"));
    demo.set_load_property(
        "rdf_sink/",
        "contexts",
        &format!("{url} {}", demo.path("copy.jsonld")),
    );
    demo.put("rdf_sink/a.jsonld", document(url, "a"))
        .assert_status(201);
    assert_eq!(properties(&demo), ["urn:x:supplied"]);
    assert_ne!(
        demo.try_set_load_property("rdf_sink/", "contexts", Some(url)),
        200
    );
}

#[test]
fn a_context_is_not_fetched_from_a_private_address() {
    let (site, server) = (MockSite::start(), TestServer::start());
    let url = site.put(
        "/context",
        MockResponse::content("application/json", context("web")),
    );
    server
        .user("demo")
        .put("rdf_sink/a.jsonld", document(&url, "a"))
        .assert_status(422);
    assert_eq!(site.take_targets(), NONE);
}

#[test]
fn schema_orgs_https_terms_are_no_near_miss() {
    let server = TestServer::start();
    let demo = server.user("demo");
    demo.put(
        "rdf_sink/a.ttl",
        "<a> <https://schema.org/name> 'A' ; <https://schema.org/nmae> 'A' .",
    );
    let [warning] = &demo.metadata_values("rdf_sink/a.ttl", "valise:warning")[..] else {
        panic!()
    };
    assert!(warning.contains("the nearest term is <https://schema.org/name>"));
}

#[test]
fn a_writer_cannot_name_the_owners_file_as_a_context() {
    let server = TestServer::start();
    let (ann, bob) = (server.user("ann"), server.user("bob"));
    server.share(&ann.path("rdf_sink"), "--write bob");
    let value = format!("urn:x:context {}", ann.path("private.jsonld"));
    let property = format!("<contexts xmlns='urn:valise:'>{value}</contexts>");
    bob.in_home_of("ann")
        .send("PROPPATCH", "rdf_sink/", property_update("set", &property))
        .assert_status(400)
        .assert_contains("your own home");
    ann.set_load_property("rdf_sink/", "contexts", &value);
}
