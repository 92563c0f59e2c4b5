//! Graphs follow their files, and can be queried by every name that the manual lists.

use crate::support::*;

const WHERE_TITLES_ARE: &str = "SELECT ?graph { GRAPH ?graph { ?thing dc:title ?title } }";

#[test]
fn a_graph_follows_its_file_through_put_copy_move_and_delete() {
    let server = TestServer::start();
    let demo = server.user("demo");
    let files = "SELECT ?file { GRAPH ?file { ?file dc:title ?title ; a sioc:Item } }";

    demo.put("draft.pdf", fixture("pdf/titled.pdf"))
        .assert_status(201);
    assert_eq!(demo.select(files), [demo.iri("draft.pdf")]);
    demo.copy("draft.pdf", "copy.pdf").assert_status(201);
    assert_eq!(
        demo.select(files),
        [demo.iri("copy.pdf"), demo.iri("draft.pdf")]
    );
    demo.move_to("draft.pdf", "%c3%a9t%c3%a9%201.pdf")
        .assert_status(201);
    assert_eq!(
        demo.select(files),
        [demo.iri("%C3%A9t%C3%A9%201.pdf"), demo.iri("copy.pdf")]
    );
    demo.put("copy.pdf", fixture("pdf/damaged.pdf"))
        .assert_status(204);
    assert_eq!(demo.select(files), [demo.iri("%C3%A9t%C3%A9%201.pdf")]);
    demo.delete("%C3%A9t%C3%A9%201.pdf").assert_status(204);
    assert_eq!(demo.select(files), NONE);
    assert_eq!(
        demo.select("SELECT ?name { ?file a sioc:Item ; rdfs:label ?name }"),
        ["copy.pdf"]
    );
}

#[test]
fn graphs_follow_a_whole_folder() {
    let server = TestServer::start();
    let demo = server.user("demo");
    demo.mkcol("a").assert_status(201);
    demo.mkcol("a/b").assert_status(201);
    demo.put("a/b/data.ttl", title_triple("Data"))
        .assert_status(201);
    assert_eq!(demo.titles(), NONE);

    demo.move_to("a", "rdf_sink/a").assert_status(201);
    assert_eq!(
        demo.select(WHERE_TITLES_ARE),
        [demo.iri("rdf_sink/a/b/data.ttl")]
    );
    demo.copy("rdf_sink/a", "rdf_sink/c").assert_status(201);
    demo.move_to("rdf_sink/a", "a").assert_status(201);
    assert_eq!(
        demo.select(WHERE_TITLES_ARE),
        [demo.iri("rdf_sink/c/b/data.ttl")]
    );
    demo.delete("rdf_sink/c").assert_status(204);
    assert_eq!(demo.titles(), NONE);
}

#[test]
fn relative_iris_follow_a_moved_file() {
    let server = TestServer::start();
    let demo = server.user("demo");
    demo.put("rdf_sink/a.ttl", "<> <urn:x:p> <#x>, <../b> .")
        .assert_status(201);
    demo.move_to("rdf_sink/a.ttl", "rdf_sink/c.ttl")
        .assert_status(201);

    let file = demo.iri("rdf_sink/c.ttl");
    let expected = [
        format!("{file} {}", demo.iri("b")),
        format!("{file} {file}#x"),
    ];
    assert_eq!(demo.select("SELECT ?s ?o { ?s <urn:x:p> ?o }"), expected);
}

#[test]
fn a_file_is_described_in_sioc() {
    let server = TestServer::start();
    let demo = server.user("demo");
    demo.put("a.bin", [0, 1, 2]).assert_status(201);
    demo.set_virt_property("a.bin", "virtpublictags", Some("cat, big dog,cat"));

    let (file, home, base) = (demo.iri("a.bin"), demo.iri(""), &server.base);
    let expected = format!(
        "CONSTRUCT {{
           <{file}> a sioc:Item, foaf:Document ; rdfs:label 'a.bin' ; sioc:link <{file}> ;
             sioc:has_container <{home}> ; sioc:has_owner ?user ; sioc:has_creator ?user ;
             dcterms:created ?created ; dcterms:modified ?modified ; dcterms:extent 3 ;
             schema:sha256 'ae4b3280e56e2faf83f414a6e3dabe9d5fbe18976544c05fed121accb85b53fc' ;
             dc:format 'application/octet-stream' ; valise:status 'unsupported' ; valise:triples 0 ;
             sioc:topic <{base}/tag/cat>, <{base}/tag/big%20dog> .
           <{home}> sioc:container_of <{file}> .
           ?user a sioc:UserAccount ; sioc:name 'demo' .
           <{base}/tag/cat> a skos:Concept ; skos:prefLabel 'cat' .
           <{base}/tag/big%20dog> a skos:Concept ; skos:prefLabel 'big dog' .
         }} WHERE {{
           <{file}> dcterms:created ?created ; dcterms:modified ?modified .
           FILTER (?created > '2020-01-01T00:00:00Z'^^xsd:dateTime && ?modified >= ?created)
           BIND (<{base}/dataspace/demo#this> AS ?user)
         }}"
    );
    let expected = demo.query_when_indexed(&expected).triples();
    assert_eq!(expected.len(), 23);
    for accept in [
        "*/*",
        "application/n-triples",
        "application/rdf+xml",
        "application/ld+json",
    ] {
        assert_eq!(
            demo.with("Accept", accept).get("a.bin?meta").triples(),
            expected,
            "{accept}"
        );
    }
    let response = demo.send("HEAD", "a.bin", "");
    let links: Vec<_> = response
        .headers
        .get_all("link")
        .iter()
        .map(|value| value.to_str().unwrap())
        .collect();
    assert_eq!(
        links,
        ["describedby", "meta"].map(|rel| format!("<{file}?meta>; rel=\"{rel}\""))
    );
}

#[test]
fn folders_and_homes_are_described() {
    let server = TestServer::start();
    let demo = server.user("demo");
    demo.mkcol("photos").assert_status(201);

    assert_eq!(
        demo.metadata_values("photos/", "a"),
        ["http://rdfs.org/sioc/ns#Container"]
    );
    assert_eq!(
        demo.metadata_values("photos/", "sioc:has_parent"),
        [demo.iri("")]
    );
    assert_eq!(
        demo.metadata_values("photos/", "sioc:has_owner/sioc:name"),
        ["demo"]
    );
    assert_eq!(
        demo.select("SELECT ?home { ?home a sioct:Briefcase }"),
        [demo.iri("")]
    );
    assert_eq!(
        demo.get("photos?meta").triples(),
        demo.get("photos/?meta").triples()
    );
}

#[test]
fn every_spelling_of_a_name_finds_the_graph() {
    let server = TestServer::start();
    let demo = server.user("demo");
    demo.put("rdf_sink/caf%C3%A9.ttl", title_triple("Found"))
        .assert_status(201);

    let names = [
        demo.iri("rdf_sink/caf%C3%A9.ttl"),
        demo.iri("rdf_sink/%63af%c3%a9.ttl"),
        demo.iri("rdf_sink/café.ttl"),
        demo.iri("rdf_sink/cafe%CC%81.ttl"),
        demo.url("rdf_sink/caf%C3%A9.ttl"),
        demo.path("rdf_sink/caf%C3%A9.ttl"),
        demo.iri("rdf_sink/"),
        demo.iri("rdf_sink"),
        demo.iri(""),
        "urn:dav:home:demo:rdf_sink".to_owned(),
    ];
    for name in names {
        for query in [
            format!("SELECT ?t FROM <{name}> {{ ?s dc:title ?t }}"),
            format!("SELECT ?t {{ GRAPH <{name}> {{ ?s dc:title ?t }} }}"),
            format!("SELECT ?t FROM NAMED <{name}> {{ GRAPH ?g {{ ?s dc:title ?t }} }}"),
        ] {
            assert_eq!(demo.select(&query), ["Found"], "{query}");
        }
    }
    let elsewhere = "http://example.org/DAV/home/demo/";
    assert_eq!(
        demo.select(&format!(
            "SELECT ?t FROM <{elsewhere}> {{ ?s dc:title ?t }}"
        )),
        NONE
    );
}

#[test]
fn a_sinks_graph_holds_only_its_data() {
    let server = TestServer::start();
    let demo = server.user("demo");
    demo.mkcol("rdf_sink/more").assert_status(201);
    demo.put("rdf_sink/a.ttl", title_triple("A"))
        .assert_status(201);
    demo.put("rdf_sink/more/b.ttl", title_triple("B"))
        .assert_status(201);

    let objects = |name: &str| {
        demo.select(&format!(
            "SELECT ?o FROM <{}> {{ ?s ?p ?o }}",
            demo.iri(name)
        ))
    };
    assert_eq!(objects("rdf_sink/"), ["A", "B"]);
    assert_eq!(objects("rdf_sink/more/"), ["B"]);
    assert_eq!(objects("rdf_sink/a.ttl"), ["A"]);
    assert_eq!(
        demo.metadata_values("rdf_sink/a.ttl", "valise:status"),
        ["loaded"]
    );
    assert!(objects("").contains(&"loaded".to_owned()));
}

#[test]
fn every_union_is_a_set() {
    let server = TestServer::start();
    let demo = server.user("demo");
    for name in ["a", "b", "c", "d"] {
        demo.put(&format!("rdf_sink/{name}.ttl"), "<urn:x:s> <urn:x:p> 10 .")
            .assert_status(201);
    }
    let (a, b) = (demo.iri("rdf_sink/a.ttl"), demo.iri("rdf_sink/b.ttl"));

    assert_eq!(demo.select("SELECT ?o { ?s <urn:x:p> ?o }"), ["10"]);
    assert_eq!(
        demo.select("SELECT ?o { GRAPH ?g { ?s <urn:x:p> ?o } }"),
        ["10"; 4]
    );
    let totals =
        format!("SELECT (COUNT(*) AS ?n) (SUM(?o) AS ?sum) FROM <{a}> FROM <{b}> {{ ?s ?p ?o }}");
    assert_eq!(demo.select(&totals), ["1 10"]);
}

#[test]
fn a_graph_variable_matches_only_listed_names() {
    let server = TestServer::start();
    let demo = server.user("demo");
    demo.put("rdf_sink/a.ttl", title_triple("A"))
        .assert_status(201);

    let bound_to = |name: &str| {
        demo.select(&format!(
            "SELECT ?t {{ VALUES ?g {{ <{}> }} GRAPH ?g {{ ?s dc:title ?t }} }}",
            demo.iri(name)
        ))
    };
    assert_eq!(bound_to("rdf_sink/a.ttl"), ["A"]);
    assert_eq!(bound_to("rdf_sink/"), NONE);
    let listed = demo.select(&format!(
        "SELECT ?g FROM NAMED <{}> {{ GRAPH ?g {{}} }}",
        demo.iri("")
    ));
    let expected = [
        "?meta",
        "Public/?meta",
        "rdf_sink/?meta",
        "rdf_sink/a.ttl",
        "rdf_sink/a.ttl?meta",
    ];
    assert_eq!(listed, expected.map(|name| demo.iri(name)));
}

#[test]
fn graph_names_follow_a_new_base_url() {
    let mut server = TestServer::start();
    let demo = server.user("demo");
    demo.put(
        "rdf_sink/a.ttl",
        "<#it> <http://purl.org/dc/elements/1.1/title> 'A' .",
    )
    .assert_status(201);
    demo.put("b.pdf", fixture("pdf/titled.pdf"))
        .assert_status(201);
    assert_eq!(demo.titles().len(), 2);

    server.restart_under("https://example.org/drive");
    let found = server
        .signed_in("demo")
        .select("SELECT ?g ?s { GRAPH ?g { ?s dc:title ?t } }");
    let home = "https://example.org/drive/DAV/home/demo";
    let expected = [
        format!("{home}/b.pdf {home}/b.pdf"),
        format!("{home}/rdf_sink/a.ttl {home}/rdf_sink/a.ttl#it"),
    ];
    assert_eq!(found, expected);
}
