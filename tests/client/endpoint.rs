//! Endpoint features beyond queries: service description, compression, pragmas and CORS.

use std::io::{BufRead, BufReader};

use crate::external::shell;
use crate::support::*;

/// Runs a query over an RDF response, by uploading it to the administrator's sink.
fn select_from_document(document: Response, server: &TestServer, select: &str) -> Vec<String> {
    let admin = server.admin();
    admin
        .put("rdf_sink/document.ttl", document.assert_status(200).body)
        .assert_status(201);
    let rows = admin.select(&select.replacen('{', "FROM </DAV/home/admin/rdf_sink/> {", 1));
    admin.delete("rdf_sink/document.ttl");
    rows
}

fn get_sparql(client: &Client, parameters: &[(&str, &str)]) -> Response {
    client.get(&format!("/sparql?{}", form(parameters)))
}

#[test]
fn the_service_describes_itself_and_counts_what_the_caller_may_read() {
    let server = TestServer::start();
    let demo = server.user("demo");
    let data = "<urn:x:a> a <urn:x:Secret> ; <urn:x:p> 1, 2 . <urn:x:b> a <urn:x:Secret> .";
    demo.put("rdf_sink/a.ttl", data);
    demo.put("rdf_sink/b.ttl", data);

    let languages = "SELECT ?at ?language { [] sd:endpoint ?at ; sd:supportedLanguage ?language }";
    assert_eq!(
        select_from_document(demo.get("/sparql"), &server, languages).len(),
        2
    );
    let triples = "SELECT ?n { [] sd:defaultGraph/void:triples ?n }";
    for client in [&demo, &server.anonymous()] {
        let counted = client.select("SELECT (COUNT(*) AS ?n) { ?s ?p ?o }");
        assert_eq!(
            select_from_document(client.get("/.well-known/void"), &server, triples),
            counted
        );
    }
    let description = server.anonymous().get("/sparql").assert_status(200);
    assert!(!description.text().contains("Secret"));

    let of_sink = || demo.get("/.well-known/void?default-graph-uri=urn:dav:home:demo:rdf_sink");
    let all = "SELECT ?t ?s ?o ?p ?c { [] void:triples ?t ; void:distinctSubjects ?s ;
               void:distinctObjects ?o ; void:properties ?p ; void:classes ?c }";
    assert_eq!(select_from_document(of_sink(), &server, all), ["4 2 3 2 1"]);
    let classes = "SELECT ?class ?n { [] void:class ?class ; void:entities ?n }";
    assert_eq!(
        select_from_document(of_sink(), &server, classes),
        ["urn:x:Secret 2"]
    );
}

#[test]
fn a_result_is_compressed_on_request_and_has_every_row() {
    let server = TestServer::start();
    let digits = |name| {
        format!(
            "VALUES ?{name} {{ {} }}",
            Vec::from_iter((0..102).map(|n| n.to_string())).join(" ")
        )
    };
    let query = format!(
        "SELECT ?a {{ {} {} {} }}",
        digits('a'),
        digits('b'),
        digits('c')
    );
    let csv = server.anonymous().with("Accept", "text/csv");

    let compressed = csv.with("Accept-Encoding", "br, gzip;q=0.5").query(&query);
    assert_eq!(compressed.header("content-encoding"), Some("gzip"));
    assert_eq!(compressed.header("content-length"), None);
    let rows = BufReader::new(flate2::read::GzDecoder::new(&compressed.body[..]))
        .lines()
        .map(Result::unwrap)
        .count()
        - 1;
    assert!(rows == 102 * 102 * 102 && rows > 1 << 20);

    let few = format!("{query} LIMIT 1000");
    let whole = csv.with("Accept-Encoding", "gzip").query(&few);
    let plain = csv.with("Accept-Encoding", "gzip;q=0").query(&few);
    assert_eq!(
        read_all(flate2::read::GzDecoder::new(&whole.body[..])),
        plain.body
    );
}

#[test]
fn virtuosos_formats_serve_for_any_kind_of_result() {
    let server = TestServer::start();
    let anyone = server.anonymous();
    let select =
        "SELECT * { VALUES ?v { '<script>' <javascript:alert> <http://example.org/?a&b> } }";
    let page = get_sparql(&anyone, &[("query", select), ("format", "html")]);
    assert_eq!(
        page.header("content-type"),
        Some("text/html; charset=utf-8")
    );
    page.assert_contains("<td>&lt;script&gt;</td>")
        .assert_contains("<td>javascript:alert</td>")
        .assert_contains("<a href=\"http://example.org/?a&amp;b\">");

    let values = "SELECT ?v { [] <http://www.w3.org/2005/sparql-results#value> ?v }";
    let as_turtle = get_sparql(&anyone, &[("query", select), ("output", "turtle")]);
    assert_eq!(
        select_from_document(as_turtle, &server, values),
        anyone.select(select)
    );
    let construct = "CONSTRUCT { <urn:x:s> <urn:x:p> 1 } {}";
    assert_eq!(
        get_sparql(&anyone, &[("query", construct), ("format", "csv")]).text(),
        "s,p,o\r\nurn:x:s,urn:x:p,1\r\n"
    );
}

#[test]
fn a_pragma_is_applied_or_named_in_an_error() {
    let server = TestServer::start();
    let demo = server.user("demo");
    demo.put(
        "rdf_sink/a.nq",
        "<urn:x:s> <urn:x:p> \"A\" <urn:g:a> .\n<urn:x:s> <urn:x:p> \"B\" <urn:g:b> .",
    );
    let query = "# é\ndefine input:default-graph-uri <urn:g:a> PREFIX x: <urn:x:>\nDEFINE output:format \"CSV\"
                 DEFINE sql:big-data-const 0 SELECT ?o { ?s x:p ?o FILTER (?o != 'DEFINE a:b 1') }";
    assert_eq!(demo.query(query).text(), "o\r\nA\r\n");
    demo.query("DEFINE sql:log-enable 3\nSELECT ?s { ?s ?p }")
        .assert_contains("line 2");

    demo.query("DEFINE input:inference 'rules' ASK {}")
        .assert_status(400)
        .assert_contains("inference needs an ontology");
    demo.query("ASK { ?o bif:xcontains 'wine' }")
        .assert_status(501)
        .assert_contains("bif:xcontains");
    get_sparql(
        &demo,
        &[("query", "ASK {}"), ("should-sponge", ""), ("debug", "on")],
    )
    .assert_status(200);
}

#[test]
fn users_and_tags_dereference_as_far_as_the_caller_may_read() {
    let server = TestServer::start();
    let (demo, anonymous) = (server.user("demo"), server.anonymous());
    for (path, tags) in [("Public/a.txt", "été \"1\""), ("b.txt", "été \"1\",secret")] {
        demo.put(path, "a");
        demo.set_virt_property(path, "virtpublictags", Some(tags));
    }
    let tagged = |client: &Client| {
        select_from_document(
            client.get("/tag/%C3%A9t%C3%A9%20%221%22"),
            &server,
            "SELECT ?file { ?file sioc:topic/skos:prefLabel 'été \"1\"' }",
        )
    };
    assert_eq!(tagged(&anonymous), [demo.iri("Public/a.txt")]);
    assert_eq!(tagged(&demo).len(), 2);
    demo.get("/tag/secret").assert_status(200);
    for path in ["/tag/secret", "/tag/none", "/tag/", "/dataspace/nobody"] {
        anonymous.get(path).assert_status(404);
    }
    let name = "SELECT ?user { ?user a sioc:UserAccount ; sioc:name 'demo' }";
    assert_eq!(
        select_from_document(anonymous.get("/dataspace/demo"), &server, name),
        [demo.iri("/dataspace/demo#this")]
    );
    assert_eq!(demo.get("/dataspace/demo").triples().len(), 3);
}

#[test]
fn pages_on_other_sites_may_read_each_endpoint() {
    let server = TestServer::start();
    let page = server.anonymous().with("Origin", "https://example.org");
    for path in [
        "/sparql?query=ASK%7B%7D",
        "/sparql-graph-crud?default",
        "/changes",
        "/.well-known/void",
    ] {
        assert_eq!(
            page.get(path)
                .assert_status(200)
                .header("access-control-allow-origin"),
            Some("*")
        );
    }
    let signed_in = server.admin().with("Origin", "https://example.org");
    signed_in
        .put("/sparql-graph-crud?graph=urn:g", title_triple("A"))
        .assert_status(403);
}

#[test]
#[ignore = "needs Python with rdflib and SPARQLWrapper"]
fn pythons_clients_read_and_write() {
    let server = TestServer::start();
    let demo = server.user("demo");
    let script = project_path("tests/python_clients.py");
    shell(
        &server,
        &format!("python3 '{}' {}", script.display(), server.address),
    );
    assert_eq!(
        demo.titles_by_graph(),
        ["urn:x:rdflib Merlot", "urn:x:wrapper Syrah"]
    );
}
