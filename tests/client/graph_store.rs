//! The Graph Store Protocol.

use crate::support::*;

fn graph_url(graph: &str) -> String {
    format!("/sparql-graph-crud?{}", form(&[("graph", graph)]))
}

fn with_media_type(client: &Client, media_type: &str) -> Client {
    client
        .with("Content-Type", media_type)
        .with("Accept", media_type)
}

fn statement(title: &str, graph: &str) -> String {
    format!("{}{graph}", title_triple(title).trim_end_matches(" .\n"))
}

#[test]
fn a_graph_is_put_added_to_read_and_deleted() {
    let server = TestServer::start();
    let demo = with_media_type(&server.user("demo"), "text/turtle");
    for graph in ["http://example.org/g", &demo.iri("rdf_sink/a.rdf")] {
        let url = graph_url(graph);
        demo.get(&url).assert_status(404);
        demo.put(&url, title_triple("Old")).assert_status(201);
        demo.put(&url, title_triple("A")).assert_status(200);
        demo.send("POST", &url, title_triple("B") + &title_triple("A"))
            .assert_contains("now holds 2 triples");
        assert_eq!(
            demo.get(&url).triples(),
            [statement("A", ""), statement("B", "")]
        );
        let head = demo.send(
            "HEAD",
            &url.replace("crud?graph", "crud-auth?graph-uri"),
            "",
        );
        assert_eq!((head.status, head.body.len()), (200, 0));
        server.anonymous().get(&url).assert_status(404);
        server
            .anonymous()
            .put(&url, title_triple("C"))
            .assert_status(401);

        for _ in 0..2 {
            demo.send("POST", &url, "_:b <urn:x:p> <#it> .")
                .assert_status(200);
        }
        let nodes =
            format!("SELECT (COUNT(?s) AS ?n) FROM <{graph}> {{ ?s <urn:x:p> <{graph}#it> }}");
        assert_eq!(server.signed_in("demo").select(&nodes), ["2"]);
        demo.put(&url, "").assert_status(200);
        assert_eq!(demo.get(&url).assert_status(200).triples(), NONE);
        demo.delete(&url).assert_status(200);
        demo.delete(&url).assert_status(404);
    }
    assert_eq!(
        [demo.list("rdf_sink/"), demo.list("Graphs/")].concat(),
        NONE
    );
}

#[test]
fn a_bad_body_is_rejected_with_the_errors_position_and_the_graph_stays() {
    let server = TestServer::start();
    let demo = server.user("demo");
    demo.put(&graph_url("urn:g"), title_triple("A"))
        .assert_status(201);
    with_media_type(&demo, "text/turtle")
        .put(&graph_url("urn:g"), "<a> <b> 1 .\n<a> <b>")
        .assert_status(400)
        .assert_contains("line 2, column 8");
    with_media_type(&demo, "text/csv")
        .put(&graph_url("urn:g"), "a\nb")
        .assert_status(415);
    demo.put(&graph_url("no IRI"), title_triple("B"))
        .assert_status(400);
    assert_eq!(demo.titles(), ["A"]);
}

#[test]
fn what_cannot_be_written_can_still_be_read() {
    let server = TestServer::start();
    let demo = server.user("demo");
    demo.put("rdf_sink/a.ttl", title_triple("A"));
    demo.put("rdf_sink/b.ttl", title_triple("A") + &title_triple("B"));
    assert_eq!(
        demo.get(&graph_url("urn:dav:home:demo:rdf_sink")).triples(),
        [statement("A", ""), statement("B", "")]
    );
    let (default, dataset) = (
        "/sparql-graph-crud?default".to_owned(),
        "/sparql-graph-crud".to_owned(),
    );
    for url in [
        graph_url(&demo.iri("rdf_sink/")),
        graph_url(&demo.iri("rdf_sink/a.ttl?meta")),
        default,
        dataset,
    ] {
        assert_ne!(demo.get(&url).assert_status(200).triples(), NONE);
        let public = server.anonymous().get(&url).text();
        assert!(
            !public.contains("a.ttl") && !public.contains("urn:x:thing"),
            "{public}"
        );
        // The default graph would keep the triples of the two files.
        let status = if url.ends_with("?default") { 409 } else { 403 };
        for method in ["PUT", "DELETE"] {
            demo.send(method, &url, title_triple("C"))
                .assert_status(status);
        }
    }
    server
        .anonymous()
        .get("/sparql-graph-crud-auth?default")
        .assert_status(401);
}

#[test]
fn entity_tags_guard_reads_and_writes() {
    let server = TestServer::start();
    let demo = server.user("demo");
    let tag = |response: Response| response.header("etag").unwrap().to_owned();
    for url in [graph_url("urn:g"), graph_url(&demo.iri("rdf_sink/a.ttl"))] {
        demo.with("If-Match", "*")
            .put(&url, title_triple("A"))
            .assert_status(412);
        let first = tag(demo.with("If-None-Match", "*").put(&url, title_triple("A")));
        demo.with("If-None-Match", "*")
            .put(&url, title_triple("B"))
            .assert_status(412);
        assert_eq!(tag(demo.get(&url)), first);
        demo.with("If-None-Match", &first)
            .get(&url)
            .assert_status(304);

        demo.with("If-Match", &first)
            .put(&url, title_triple("B"))
            .assert_status(200);
        demo.with("If-Match", &first)
            .delete(&url)
            .assert_status(412);
        demo.with("If-None-Match", &first)
            .get(&url)
            .assert_status(200);
    }
    let (union, name) = (graph_url(&demo.iri("rdf_sink/")), graph_url("urn:g"));
    let before = [tag(demo.get(&union)), tag(demo.get(&name))];
    demo.put(
        "rdf_sink/b.trig",
        format!("<urn:g> {{ {} }}", title_triple("C")),
    );
    assert!(!before.contains(&tag(demo.get(&union))) && !before.contains(&tag(demo.get(&name))));
    demo.put(&name, title_triple("D"))
        .assert_contains("b.trig> now holds 0");
    // A patch changes a graph in place.
    let before = tag(demo.get(&union));
    demo.send(
        "POST",
        &graph_url(&demo.iri("rdf_sink/a.ttl")),
        title_triple("E"),
    )
    .assert_status(200);
    assert_ne!(tag(demo.get(&union)), before);
}

#[test]
fn quads_go_to_their_graphs_and_come_back_with_their_names() {
    let server = TestServer::start();
    let demo = server.user("demo");
    let (quads, two) = (
        with_media_type(&demo, "application/n-quads"),
        [statement("A", " <urn:g:1>"), statement("B", " <urn:g:2>")],
    );
    let body = two.join(" .\n") + " .";
    let file = graph_url(&demo.iri("rdf_sink/a.trig"));
    quads.put(&file, &body).assert_status(201);
    assert_eq!(quads.get(&file).triples(), two);
    assert_eq!(
        with_media_type(&demo, "application/trig")
            .get(&graph_url("urn:g:2"))
            .triples(),
        two[1..]
    );
    quads
        .put(
            &file,
            statement("C", &format!(" <{}> .", demo.iri("Public/"))),
        )
        .assert_status(422);
    quads.delete(&file).assert_status(200);

    demo.put(&graph_url("urn:g:1"), title_triple("Old"))
        .assert_status(201);
    quads
        .send("POST", "/sparql-graph-crud", &body)
        .assert_status(200);
    assert_eq!(
        demo.titles_by_graph(),
        ["urn:g:1 A", "urn:g:1 Old", "urn:g:2 B"]
    );
    quads
        .with("Content-Encoding", "gzip")
        .put(
            &graph_url("urn:g:3"),
            gzip(body + "\n" + &title_triple("C")),
        )
        .assert_status(201);
    assert_eq!(
        demo.titles_by_graph(),
        ["urn:g:1 A", "urn:g:2 B", "urn:g:3 C"]
    );
    assert_eq!(demo.list("Graphs/").len(), 3);
}

#[test]
fn a_large_graph_is_uploaded_and_downloaded() {
    let server = TestServer::start();
    let demo = server.user("demo");
    demo.put(&graph_url("urn:g"), numbered_triples(30_000, "first"))
        .assert_status(201);
    demo.send(
        "POST",
        &graph_url("urn:g"),
        numbered_triples(10_000, "second"),
    )
    .assert_status(200);
    assert_eq!(demo.get(&graph_url("urn:g")).triples().len(), 40_000);
}

#[test]
fn a_multipart_post_adds_all_of_its_parts_or_none() {
    let server = TestServer::start();
    let demo = server.user("demo");
    let post = |parts: &[(&str, &str)], end: &str| {
        let parts = parts.iter().map(|(headers, content)| {
            format!(
                "--cut\r\nContent-Disposition: form-data; name=\"f\"{headers}\r\n\r\n{content}\r\n"
            )
        });
        demo.with("Content-Type", "multipart/form-data; boundary=cut")
            .send(
                "POST",
                "/sparql-graph-crud?graph=urn:x:g",
                String::from_iter(parts) + end,
            )
    };
    let long = format!("{}_:a <urn:x:p> 'one' .", "# a comment\n".repeat(300_000));
    let turtle = ("\r\nContent-Type: text/turtle", long.as_str());
    let json = (
        "; filename=\"b.jsonld\"",
        r#"{"@id": "_:a", "urn:x:p": "two"}"#,
    );

    post(&[turtle, ("", "not RDF")], "--cut--\r\n").assert_status(400);
    post(&[turtle], "").assert_status(400);
    post(&[("\r\nContent-Type: image/png", "")], "--cut--\r\n").assert_status(415);
    assert_eq!(demo.objects("urn:x:g"), NONE);

    post(&[turtle, json], "--cut--\r\n").assert_status(201);
    assert_eq!(demo.objects("urn:x:g"), ["one", "two"]);
    assert_eq!(
        demo.select("SELECT DISTINCT ?s FROM <urn:x:g> { ?s ?p ?o }")
            .len(),
        2
    );
}
