//! SPARQL Update, which writes back to files.

use crate::support::*;

fn insert(graph: &str, title: &str) -> String {
    format!(
        "INSERT DATA {{ GRAPH <{graph}> {{ {} }} }}",
        title_triple(title)
    )
}

fn delete(graph: &str, title: &str) -> String {
    insert(graph, title).replace("INSERT", "DELETE")
}

#[test]
fn an_update_rewrites_the_file_in_its_own_syntax() {
    let server = TestServer::start();
    let demo = server.user("demo");
    for (name, syntax_marker) in [
        ("a.ttl", "@prefix"),
        ("a.nt", "> \""),
        ("a.rdf", "<rdf:RDF"),
        ("a.jsonld", "\"@id\""),
        ("a.nq", "> \""),
        ("bare", "@prefix"),
    ] {
        let (path, file) = (
            format!("rdf_sink/{name}"),
            demo.iri(&format!("rdf_sink/{name}")),
        );
        demo.update(&format!("INSERT DATA {{ GRAPH <{file}> {{ <{file}#it> dc:title 'Été <&>' ; <urn:x:n> '+1'^^xsd:int ; <urn:x:b> [ <urn:x:n> 2 ] }} }}"))
            .assert_contains("now holds 4 triples");
        demo.update(&format!("WITH <{file}> DELETE {{ ?s dc:title ?t }} INSERT {{ ?s dc:title ?new }} WHERE {{ ?s dc:title ?t BIND (CONCAT(?t, '!') AS ?new) }}"))
            .assert_status(200);
        demo.get(&path).assert_contains(syntax_marker);
        let all = format!(
            "SELECT ?t ?n ?m FROM <{file}> {{ <{file}#it> dc:title ?t ; <urn:x:n> ?n ; <urn:x:b>/<urn:x:n> ?m }}"
        );
        assert_eq!(demo.select(&all), ["Été <&>! +1 2"], "{name}");
    }
    demo.move_to("rdf_sink/a.ttl", "rdf_sink/b.ttl");
    let subjects = format!(
        "SELECT ?s FROM <{}> {{ ?s dc:title ?t }}",
        demo.iri("rdf_sink/b.ttl")
    );
    assert_eq!(demo.select(&subjects), [demo.iri("rdf_sink/b.ttl#it")]);
}

#[test]
fn an_external_graph_name_gets_one_private_file_in_graphs() {
    let server = TestServer::start();
    let demo = server.user("demo");
    let graph = "http://example.org/wine?year=2020";
    demo.update(&insert(graph, "A")).assert_status(200);
    demo.update(&insert(graph, "B")).assert_status(200);
    demo.update(&delete(graph, "A")).assert_status(200);

    // Later versions must find the file under exactly this name.
    assert_eq!(
        demo.list("Graphs/"),
        ["example-org-wine-year-2020-627a50024c75a455.trig"]
    );
    assert_eq!(demo.titles_by_graph(), [format!("{graph} B")]);
    assert_eq!(server.anonymous().titles(), NONE);

    demo.update(&format!("CLEAR GRAPH <{graph}> ; CREATE GRAPH <{graph}>"))
        .assert_contains("now holds 0");
    demo.update(&format!("DROP GRAPH <{graph}>"))
        .assert_contains("Deleted");
    assert_eq!(demo.list("Graphs/"), NONE);
    demo.update(&format!("DROP GRAPH <{graph}>"))
        .assert_status(404);
    demo.update(&format!("DROP SILENT GRAPH <{graph}>"))
        .assert_contains("Nothing was changed");
}

#[test]
fn only_rdf_files_in_a_sink_can_be_written_and_the_error_says_why() {
    let server = TestServer::start();
    let (demo, other) = (server.user("demo"), server.user("other"));
    demo.mkcol("rdf_sink/folder.ttl");
    demo.put("rdf_sink/a.ttl", title_triple("A"));
    demo.put("rdf_sink/a.csv", "name\nwine\n");
    demo.put("outside.ttl", title_triple("B"));
    let insert_into = |path: &str| insert(&demo.iri(path), "New");
    let cases = [
        (insert_into("rdf_sink/"), "a folder's graph"),
        (insert_into("rdf_sink/folder.ttl"), "a folder's graph"),
        (
            insert("urn:dav:home:demo:rdf_sink", "New"),
            "not a file in a sink",
        ),
        (
            insert_into("rdf_sink/a.ttl?meta"),
            "only the server writes descriptions",
        ),
        (insert_into("outside.ttl"), "not a file in a sink"),
        (insert_into("rdf_sink/a.csv"), "it is not RDF"),
        (insert_into("rdf_sink/new.pdf"), "it is not RDF"),
        (insert_into("rdf_sink/a.ttl#part"), "has no named graphs"),
        (insert_into("/tag/cat"), "the server's own"),
        ("DROP SILENT ALL".to_owned(), "ALL includes"),
        ("CLEAR NAMED".to_owned(), "NAMED includes"),
        (
            "DELETE WHERE { GRAPH ?g { ?s ?p ?o } }".to_owned(),
            "cannot be written",
        ),
    ];
    for (update, cause) in cases {
        demo.update(&format!("{} ; {update}", insert("urn:g", "First")))
            .assert_status(403)
            .assert_contains(cause);
    }
    for path in ["rdf_sink/a.ttl", "rdf_sink/missing.ttl"] {
        other
            .update(&insert_into(path))
            .assert_status(403)
            .assert_contains("may not write");
    }
    server
        .anonymous()
        .update(&insert("urn:g", "New"))
        .assert_status(401);
    demo.with("Origin", "https://example.org")
        .update(&insert("urn:g", "New"))
        .assert_status(403);
    demo.get(&format!(
        "/sparql?{}",
        form(&[("query", &insert("urn:g", "New"))])
    ))
    .assert_status(400);
    demo.update(&insert_into("rdf_sink/missing/a.ttl"))
        .assert_status(409);
    demo.update("LOAD <urn:x:elsewhere> INTO GRAPH <urn:g>")
        .assert_status(403);
    demo.lock("rdf_sink/a.ttl");
    demo.update(&insert_into("rdf_sink/a.ttl"))
        .assert_status(423);
    assert_eq!(demo.titles(), ["A"]);
}

#[test]
fn an_update_reads_only_what_its_caller_may() {
    let server = TestServer::start();
    let (demo, other) = (server.user("demo"), server.user("other"));
    demo.update(&insert("urn:g", "Secret")).assert_status(200);
    other.update("INSERT { GRAPH <urn:mine> { ?s dc:title ?t } } WHERE { ?s dc:title ?t } ; ADD <urn:g> TO <urn:mine>")
        .assert_contains("Nothing was changed");
    other
        .update(&delete("urn:g", "Secret"))
        .assert_contains("Nothing was changed");
    assert_eq!(demo.titles(), ["Secret"]);
}

#[test]
fn each_operation_sees_those_before_it() {
    let server = TestServer::start();
    let demo = server.user("demo");
    let (a, b) = (demo.iri("rdf_sink/a.ttl"), demo.iri("rdf_sink/b.ttl"));
    demo.put(
        "rdf_sink/a.ttl",
        title_triple("Old") + &title_triple("Kept"),
    );
    let steps = [
        delete(&a, "Old"),
        insert(&b, "New"),
        "ADD <urn:dav:home:demo:rdf_sink> TO <urn:all>".to_owned(),
        "COPY <urn:all> TO <urn:copy>".to_owned(),
        format!("MOVE <{b}> TO <{a}>"),
    ];
    demo.update(&steps.join(" ;\n")).assert_status(200);

    assert_eq!(demo.list("rdf_sink/"), ["a.ttl"]);
    let expected = [
        &format!("{a} New"),
        "urn:all Kept",
        "urn:all New",
        "urn:copy Kept",
        "urn:copy New",
    ];
    assert_eq!(demo.titles_by_graph(), expected);
}

#[test]
fn a_file_that_did_not_load_whole_is_not_written_from_its_graph() {
    let server = TestServer::start();
    let demo = server.user("demo");
    let (file, text) = (demo.iri("rdf_sink/a.ttl"), title_triple("Good") + "bad .");
    demo.with("Prefer", "handling=lenient")
        .put("rdf_sink/a.ttl", &text);
    demo.update(&insert(&file, "New"))
        .assert_status(409)
        .assert_contains("did not load completely");
    demo.set_load_property("rdf_sink", "skipErrors", "on");
    demo.update(&insert(&file, "New")).assert_status(409);
    assert_eq!(demo.get("rdf_sink/a.ttl").text(), text);

    demo.update(&format!("CLEAR GRAPH <{file}> ; {}", insert(&file, "New")))
        .assert_status(200);
    assert_eq!(demo.titles(), ["New"]);
    let xml = demo.iri("rdf_sink/a.rdf");
    demo.update(&format!(
        "INSERT DATA {{ GRAPH <{xml}> {{ <urn:x:s> rdf:about 1 }} }}"
    ))
    .assert_status(422);
}

#[test]
fn one_users_writes_within_a_minute_are_one_version() {
    let server = TestServer::start();
    let demo = server.user("demo");
    let (file, original) = (demo.iri("rdf_sink/a.ttl"), "# By hand\n_:b <urn:x:p> 1 .");
    demo.put("rdf_sink/a.ttl", original);
    for title in ["A", "B", "C"] {
        demo.update(&insert(&file, title)).assert_status(200);
    }
    assert_eq!(demo.earlier_contents("rdf_sink/a.ttl"), [original]);
    let demo_version = demo
        .get("rdf_sink/a.ttl")
        .assert_contains("\n_:b <urn:x:p> 1")
        .text();

    server
        .admin()
        .update(&insert(&file, "D"))
        .assert_status(200);
    assert_eq!(
        demo.earlier_contents("rdf_sink/a.ttl"),
        [&demo_version, original]
    );
}

#[test]
fn an_update_comes_as_a_form_or_as_virtuosos_query_and_may_be_long() {
    let server = TestServer::start();
    let demo = server.user("demo");
    for parameter in ["update", "query"] {
        let update = format!("DEFINE sql:log-enable 3 {}", insert("urn:g", parameter));
        demo.send("POST", "/sparql-auth", form(&[(parameter, &update)]))
            .assert_status(200);
    }
    let copy = "INSERT { GRAPH <urn:copy> { ?s ?p ?o } } WHERE { ?s ?p ?o }";
    demo.send(
        "POST",
        "/sparql",
        form(&[("update", copy), ("using-graph-uri", "urn:g")]),
    )
    .assert_status(200);
    assert_eq!(demo.objects("urn:copy"), ["query", "update"]);

    let operations = Vec::from_iter((0..2_500).map(|n| insert("urn:long", &n.to_string())));
    demo.update(&operations.join(";"))
        .assert_contains("2500 triples");
    demo.update(&" ".repeat(17 << 20)).assert_status(413);
}

#[test]
fn renamed_graphs_keep_their_own_names_in_the_file() {
    let server = TestServer::start();
    let (demo, path) = (server.user("demo"), "rdf_sink/a.trig");
    demo.put(path, "<urn:z:g> { [] <urn:p> 1 }");
    demo.set_load_property(path, "renameGraphs", "urn:z: urn:z:v2:");
    // The first is a patch, and the second rewrites the file.
    for update in [
        "INSERT DATA { GRAPH <urn:z:v2:g> { <urn:a> <urn:p> 2 } }",
        "DELETE WHERE { GRAPH <urn:z:v2:g> { ?s ?p 1 } }",
    ] {
        demo.update(update).assert_status(200);
        assert!(
            !demo
                .get(path)
                .assert_contains("<urn:z:g>")
                .text()
                .contains("v2")
        );
    }
    assert_eq!(demo.objects("urn:z:v2:g"), ["2"]);
}

#[test]
fn an_update_loses_nothing_that_did_not_load() {
    let server = TestServer::start();
    let demo = server.user("demo");
    let (broken, dropped) = (demo.iri("rdf_sink/a.ttl"), demo.iri("rdf_sink/b.jsonld"));
    demo.with("Prefer", "handling=lenient")
        .put(
            "rdf_sink/a.ttl",
            "<urn:a> <urn:p> 1 . <urn:b> <urn:p> oops .",
        )
        .assert_success();
    demo.update(&format!("MOVE <{broken}> TO <urn:g>"))
        .assert_status(409);
    demo.put(
        "rdf_sink/b.jsonld",
        r#"{"@id": "urn:a", "urn:p": 1, "note": "keep"}"#,
    )
    .assert_status(201);
    demo.update(&insert(&dropped, "New"))
        .assert_status(409)
        .assert_contains("not in the context");
    demo.update(&format!("DROP GRAPH <{broken}>"))
        .assert_status(200);
}

#[test]
fn a_triple_that_is_deleted_and_inserted_again_stays_in_its_graph() {
    let server = TestServer::start();
    let demo = server.user("demo");
    demo.put("rdf_sink/a.trig", "<urn:g> { <urn:a> <urn:p> 1 }");
    let file = demo.iri("rdf_sink/a.trig");
    demo.update(&format!(
        "WITH <{file}> DELETE {{ ?s ?p ?o }} INSERT {{ ?s ?p ?o }} WHERE {{ ?s ?p ?o }}"
    ))
    .assert_status(200);
    assert_eq!(demo.objects("urn:g"), ["1"]);
}
