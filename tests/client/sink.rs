//! RDF in a sink is loaded unchanged, or rejected with the cause.

use std::thread;

use crate::support::*;

const BROKEN: &str = "<urn:x:s> <urn:x:p> 'fine' .\n<urn:x:s> <urn:x:p> oops .\n";
const RDF_XML: &str = "<?xml version='1.0'?>
<!DOCTYPE rdf:RDF [ <!ENTITY x 'urn:x:'> ]>
<rdf:RDF xmlns:rdf='http://www.w3.org/1999/02/22-rdf-syntax-ns#' xmlns:dc='http://purl.org/dc/elements/1.1/'>
  <rdf:Description rdf:about='&x;thing'><dc:title>Café</dc:title></rdf:Description>
</rdf:RDF>";
const JSON_LD: &str = r#"{"@id": "urn:x:thing", "http://purl.org/dc/elements/1.1/title": "Café"}"#;

fn triples_in(client: &Client, path: &str) -> Vec<String> {
    client
        .query_when_indexed(&format!(
            "CONSTRUCT FROM <{}> WHERE {{ ?s ?p ?o }}",
            client.iri(path)
        ))
        .triples()
}

#[test]
fn each_syntax_loads_by_its_extension_or_its_content_type() {
    let server = TestServer::start();
    let demo = server.user("demo");
    let turtle = title_triple("Café");
    let syntaxes = [
        ("ttl", "text/turtle; charset=utf-8", turtle.as_str()),
        ("NT", "application/n-triples", &turtle),
        ("rdf", "application/rdf+xml", RDF_XML),
        ("xml", "application/rdf+xml", RDF_XML),
        ("jsonld", "application/ld+json", JSON_LD),
    ];
    for (extension, media_type, text) in syntaxes {
        let (by_name, by_type) = (
            format!("rdf_sink/a.{extension}"),
            format!("rdf_sink/{extension}"),
        );
        let as_saved_on_windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
        let message = demo
            .put(&by_name, &as_saved_on_windows)
            .assert_status(201)
            .text();
        demo.with("Content-Type", media_type)
            .put(&by_type, text)
            .assert_status(201);

        let graph = demo.iri(&by_name);
        assert_eq!(
            message,
            format!(
                "Loaded 1 triple into the graph <{graph}>, readable by demo, administrators.\n"
            )
        );
        assert_eq!(demo.get(&by_name).text(), as_saved_on_windows);
        for path in [by_name, by_type] {
            assert_eq!(
                triples_in(&demo, &path),
                [turtle.trim_end_matches(" .\n")],
                "{path}"
            );
        }
    }
}

#[test]
fn rdf_xml_is_read_in_its_declared_encoding() {
    let server = TestServer::start();
    let demo = server.user("demo");
    let declaring = |name| RDF_XML.replace("?>", &format!(" encoding='{name}'?>"));
    let latin_1: Vec<_> = declaring("ISO-8859-1").chars().map(|c| c as u8).collect();
    let marked = format!("\u{feff}{}", declaring("UTF-16"));
    let utf_16: Vec<_> = marked.encode_utf16().flat_map(u16::to_le_bytes).collect();

    for (path, bytes) in [("rdf_sink/a.rdf", latin_1), ("rdf_sink/b.xml", utf_16)] {
        demo.put(path, bytes).assert_status(201);
        assert_eq!(
            triples_in(&demo, path),
            [title_triple("Café").trim_end_matches(" .\n")]
        );
    }
}

#[test]
fn a_strict_upload_that_does_not_parse_changes_nothing() {
    let server = TestServer::start();
    let demo = server.user("demo");
    demo.put("rdf_sink/a.ttl", title_triple("Old"))
        .assert_status(201);

    demo.put("rdf_sink/a.ttl", BROKEN)
        .assert_status(422)
        .assert_contains("Turtle, line 2, column 21");
    assert_eq!(demo.get("rdf_sink/a.ttl").text(), title_triple("Old"));
    assert_eq!(demo.titles(), ["Old"]);
    demo.put("rdf_sink/a.ttl", title_triple("New"))
        .assert_status(200);
    assert_eq!(demo.titles(), ["New"]);
}

#[test]
fn each_kind_of_bad_rdf_is_rejected_with_its_cause() {
    let server = TestServer::start_with(&["--no-fetch"]);
    let demo = server.user("demo");
    let doubling = (1..40).map(|n| format!("<!ENTITY e{n} '&e{0};&e{0};'>", n - 1));
    let bomb = format!(
        "<!DOCTYPE r [<!ENTITY e0 'xx'>{}]><r>&e39;</r>",
        doubling.collect::<String>()
    );
    let cases = [
        (
            "cut.rdf",
            RDF_XML.strip_suffix("</rdf:RDF>").unwrap(),
            "cut short",
        ),
        (
            "tags.rdf",
            &RDF_XML.replace("</dc:title>", "</dc:name>"),
            "RDF/XML, line 4",
        ),
        ("bomb.rdf", &bomb, "entities expand past the limit"),
        ("cut.jsonld", &JSON_LD[..30], "JSON-LD, line 1"),
        (
            "remote.jsonld",
            r#"{"@context": "https://example.org/c", "@id": "urn:x:a"}"#,
            "cannot be used",
        ),
    ];
    for (name, text, cause) in cases {
        demo.put(&format!("rdf_sink/{name}"), text)
            .assert_status(422)
            .assert_contains(cause);
    }
    assert_eq!(demo.list("rdf_sink/"), NONE);
}

#[test]
fn a_lenient_upload_is_stored_and_says_why_it_failed() {
    let server = TestServer::start();
    let demo = server.user("demo");
    let rclone = demo.with("User-Agent", "rclone/v1.60");
    demo.put("moved.ttl", BROKEN).assert_status(201);
    demo.put("rdf_sink/by-agent.ttl", title_triple("Old"))
        .assert_status(201);

    rclone
        .put("rdf_sink/by-agent.ttl", BROKEN)
        .assert_status(204);
    demo.with("Prefer", "handling=lenient")
        .put("rdf_sink/by-header.ttl", BROKEN)
        .assert_status(201);
    demo.move_to("moved.ttl", "rdf_sink/moved.ttl")
        .assert_status(201);
    rclone
        .with("Prefer", "handling=strict")
        .put("rdf_sink/strict.ttl", BROKEN)
        .assert_status(422);

    assert_eq!(demo.objects(&demo.iri("rdf_sink/")), ["fine"]);
    let failures =
        "SELECT ?name ?line ?column ?count { ?file valise:status 'failed' ; rdfs:label ?name ;
        valise:line ?line ; valise:column ?column ; valise:triples ?count ; valise:message ?why
        FILTER CONTAINS(?why, 'Turtle') }";
    assert_eq!(
        demo.select(failures),
        [
            "by-agent.ttl 2 21 1",
            "by-header.ttl 2 21 1",
            "moved.ttl 2 21 1"
        ]
    );
}

#[test]
fn an_empty_file_is_a_placeholder() {
    let server = TestServer::start();
    let demo = server.user("demo");
    demo.put("rdf_sink/a.rdf", "").assert_status(201);
    assert_eq!(
        demo.metadata_values("rdf_sink/a.rdf", "valise:status"),
        ["empty"]
    );
}

#[test]
fn other_files_in_a_sink_are_extracted_and_the_response_says_so() {
    let server = TestServer::start();
    let demo = server.user("demo");
    demo.put("rdf_sink/a.pdf", fixture("pdf/titled.pdf"))
        .assert_status(201)
        .assert_contains("not loaded as RDF");
    assert_eq!(
        demo.metadata_values("rdf_sink/a.pdf", "valise:status"),
        ["extracted"]
    );
}

#[test]
fn terms_keep_their_form_and_blank_nodes_stay_in_their_file() {
    let server = TestServer::start();
    let demo = server.user("demo");
    let literal = "\"+1\"^^<http://www.w3.org/2001/XMLSchema#int>";
    demo.put("rdf_sink/a.nt", format!("<urn:x:s> <urn:x:p> {literal} ."))
        .assert_status(201);
    demo.put("rdf_sink/b.ttl", "_:b <urn:x:q> 1 .")
        .assert_status(201);
    demo.copy("rdf_sink/b.ttl", "rdf_sink/c.ttl")
        .assert_status(201);

    assert_eq!(
        triples_in(&demo, "rdf_sink/a.nt"),
        [format!("<urn:x:s> <urn:x:p> {literal}")]
    );
    assert_eq!(
        demo.select("SELECT (COUNT(DISTINCT ?s) AS ?n) { ?s <urn:x:q> 1 }"),
        ["2"]
    );
}

#[test]
fn files_with_the_same_new_terms_load_concurrently() {
    let server = TestServer::start();
    let demo = server.user("demo");
    thread::scope(|scope| {
        for n in 0..24 {
            let demo = &demo;
            let text = format!("<urn:x:{n}> <urn:x:p> 'same'@x-new .");
            scope.spawn(move || {
                demo.put(&format!("rdf_sink/{n}.ttl"), text)
                    .assert_status(201)
            });
        }
    });
    assert_eq!(
        demo.select("SELECT (COUNT(*) AS ?n) { ?s ?p 'same'@x-new }"),
        ["24"]
    );
}
