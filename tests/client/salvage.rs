//! A slip in a lenient save costs only part of the graph, and queries are told.

use crate::support::*;

#[test]
fn what_can_be_read_of_a_broken_file_is_loaded() {
    let server = TestServer::start();
    let demo = server.user("demo");
    let rdf = "<rdf:RDF xmlns:rdf='http://www.w3.org/1999/02/22-rdf-syntax-ns#' xmlns='urn:x:'>\n<rdf:Description rdf:about='urn:x:a'><p>above</p>";
    let cases: [(&str, String, &[&str]); 7] = [
        ("a.nt", title_triple("above") + "<broken\n" + &title_triple("below"), &["above", "below"]),
        ("a.ttl", title_triple("above") + "<a> <b> .\n" + &title_triple("below"), &["above", "below"]),
        ("a.rdf", format!("{rdf}<p>below</q></rdf:Description></rdf:RDF>"), &["above"]),
        ("cut.rdf", format!("{rdf}<p>bel"), &["above"]),
        ("a.jsonld", "{\"@context\": {\"p\": \"urn:x:p\"}, \"@graph\": [{\"p\": \"above\"},\n{\"p\": below}]}".to_owned(), &["above"]),
        ("a.json", "{\"p\": \"above\",\n\"q\": below}".to_owned(), &["above"]),
        ("a.csv", "p\nabove\n\"below\n".to_owned(), &["above"]),
    ];
    for (name, content, kept) in cases {
        let path = format!("rdf_sink/{name}");
        demo.put(&path, &content).assert_status(422);
        demo.with("Prefer", "handling=lenient")
            .put(&path, content)
            .assert_status(201);
        assert_eq!(demo.objects(&demo.iri(&path)), kept, "{name}");
        // A table has its header on the first line.
        let line = if name == "a.csv" { "3" } else { "2" };
        assert_eq!(
            [
                demo.metadata_values(&path, "valise:status"),
                demo.metadata_values(&path, "valise:line")
            ],
            [["failed"], [line]],
            "{name}"
        );
    }
}

#[test]
fn only_a_query_that_reads_an_incomplete_file_is_warned() {
    let server = TestServer::start();
    let (demo, ann) = (server.user("demo"), server.user("ann"));
    demo.put("rdf_sink/good.nt", title_triple("Good"));
    demo.with("Prefer", "handling=lenient")
        .put("rdf_sink/bad.nt", "<broken\n");
    let warning = |client: &Client, from: &str| {
        client
            .query_when_indexed(&format!("ASK {from} {{ ?s ?p ?o }}"))
            .header("valise-warning")
            .map(str::to_owned)
    };
    let from = |path| format!("FROM <{}>", demo.iri(path));
    for from in [from("rdf_sink/bad.nt"), from("rdf_sink/"), String::new()] {
        assert!(warning(&demo, &from).unwrap().contains("rdf_sink/bad.nt"));
        assert_eq!(warning(&ann, &from), None);
    }
    assert_eq!(warning(&demo, &from("rdf_sink/good.nt")), None);
    server
        .browser("demo")
        .page(&format!(
            "/sparql?{}",
            form(&[("query", "ASK { ?s ?p ?o }")])
        ))
        .assert_contains("did not load completely");
    demo.put("rdf_sink/bad.nt", title_triple("Mended"));
    assert_eq!(warning(&demo, ""), None);
}
