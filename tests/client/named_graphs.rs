//! Named graphs, from dataset files and from a folder's `rdf_graph` property.

use crate::support::*;

fn in_graph(name: &str, title: &str) -> String {
    format!("<{name}> {{ {} }}\n", title_triple(title))
}

#[test]
fn each_dataset_syntax_loads_under_its_names() {
    let server = TestServer::start();
    let demo = server.user("demo");
    let title = "http://purl.org/dc/elements/1.1/title";
    let quad = |graph: &str, text: &str| format!("<urn:x:thing> <{title}> \"{text}\" {graph} .\n");
    let node = |text: &str| format!(r#"{{"@id": "urn:x:thing", "{title}": "{text}"}}"#);
    let files = [
        (
            "a.trig",
            in_graph("urn:g:1", "One") + &title_triple("Plain") + &in_graph("urn:g:2", "Two"),
        ),
        (
            "a.nq",
            quad("<urn:g:1>", "One") + &quad("", "Plain") + &quad("<urn:g:2>", "Two"),
        ),
        (
            "a.jsonld",
            format!(
                r#"[{{"@id": "urn:g:1", "@graph": [{}]}}, {}, {{"@id": "urn:g:2", "@graph": [{}]}}]"#,
                node("One"),
                node("Plain"),
                node("Two")
            ),
        ),
    ];
    for (name, text) in files {
        let (path, file) = (
            format!("rdf_sink/{name}"),
            demo.iri(&format!("rdf_sink/{name}")),
        );
        demo.put(&path, text).assert_contains("Loaded 3 triples");
        assert_eq!(
            demo.titles_by_graph(),
            [&format!("{file} Plain"), "urn:g:1 One", "urn:g:2 Two"]
        );
        assert_eq!(demo.objects("urn:g:1"), ["One"]);
        assert_eq!(
            demo.select("SELECT ?o { GRAPH <urn:g:2> { ?s ?p ?o } }"),
            ["Two"]
        );
        assert_eq!(demo.objects(&file), ["One", "Plain", "Two"]);
        demo.delete(&path).assert_status(204);
    }
    assert_eq!(demo.titles_by_graph(), NONE);
}

#[test]
fn a_name_is_the_union_of_what_readable_files_put_there() {
    let mut server = TestServer::start();
    let demo = server.user("demo");
    demo.mkcol("Public/rdf_sink").assert_status(201);
    demo.put(
        "Public/rdf_sink/a.trig",
        in_graph("urn:g", "Open") + &in_graph("urn:g", "Both"),
    );
    demo.put(
        "rdf_sink/b.trig",
        in_graph("urn:g", "Secret")
            + &in_graph("urn:g", "Both")
            + &in_graph("urn:hidden", "Secret"),
    );
    server.restart();
    let (demo, anonymous) = (server.signed_in("demo"), server.anonymous());

    let names = "SELECT ?g { GRAPH ?g {} FILTER STRSTARTS(STR(?g), 'urn:') }";
    assert_eq!(demo.select(names), ["urn:g", "urn:hidden"]);
    assert_eq!(anonymous.select(names), ["urn:g"]);
    assert_eq!(
        demo.titles_by_graph(),
        [
            "urn:g Both",
            "urn:g Open",
            "urn:g Secret",
            "urn:hidden Secret"
        ]
    );
    assert_eq!(anonymous.objects("urn:g"), ["Both", "Open"]);
    assert_eq!(anonymous.select("ASK { GRAPH <urn:hidden> {} }"), ["false"]);
    let narrowed = "SELECT ?o FROM NAMED </DAV/home/demo/rdf_sink/> { GRAPH <urn:g> { ?s ?p ?o } }";
    assert_eq!(demo.select(narrowed), ["Both", "Secret"]);

    demo.delete("rdf_sink/b.trig").assert_status(204);
    assert_eq!(demo.objects("urn:g"), ["Both", "Open"]);
}

#[test]
fn a_file_may_use_no_graph_name_under_the_base_url_but_its_own() {
    let server = TestServer::start();
    let demo = server.user("demo");
    let https = demo.iri("rdf_sink/b.ttl").replace("http:", "HTTPS:");
    for name in [
        "b.ttl",
        "./",
        "a.trig?meta",
        "/other",
        &https,
        "urn:dav:home:admin:rdf_sink",
    ] {
        demo.put("rdf_sink/a.trig", in_graph(name, "Forged"))
            .assert_status(422)
            .assert_contains("the server's own");
    }
    let blank = format!(
        "_:g {{ {} }} [] {{ {} }}",
        title_triple("Labelled"),
        title_triple("Bare")
    );
    demo.put(
        "rdf_sink/a.trig",
        in_graph("", "Self") + &in_graph("#part", "Part") + &blank,
    )
    .assert_status(201);
    demo.move_to("rdf_sink/a.trig", "rdf_sink/c.trig")
        .assert_status(201);

    let expected = [
        " Self",
        "#graph-g Labelled",
        "#part Part",
        "#unnamed-1 Bare",
    ];
    assert_eq!(
        demo.titles_by_graph(),
        expected.map(|suffix| demo.iri("rdf_sink/c.trig") + suffix)
    );
    assert_eq!(demo.objects(&demo.url("rdf_sink/%63.trig#part")), ["Part"]);
}

#[test]
fn graph_names_on_the_same_host_outside_the_path_prefix_are_allowed() {
    let server = TestServer::start_with(&["--base-url=https://example.org/drive"]);
    let demo = server.user("demo");
    demo.put(
        "rdf_sink/a.trig",
        in_graph("https://example.org/drive/x", "A"),
    )
    .assert_status(422);
    demo.put("rdf_sink/a.trig", in_graph("https://example.org/data", "A"))
        .assert_status(201);
    assert_eq!(demo.objects("https://example.org/data"), ["A"]);
}

#[test]
fn rdf_graph_applies_to_existing_files_and_the_nearest_folder_wins() {
    let server = TestServer::start();
    let demo = server.user("demo");
    demo.mkcol("rdf_sink/inner");
    demo.put(
        "rdf_sink/a.trig",
        title_triple("A") + &in_graph("urn:own", "Own"),
    );
    demo.put("rdf_sink/inner/b.ttl", title_triple("B"));
    let unnamed = demo.titles_by_graph();

    demo.set_load_property("", "rdf_graph", "urn:not-a-sink");
    assert_eq!(demo.titles_by_graph(), unnamed);
    demo.set_load_property("rdf_sink", "rdf_graph", "urn:outer");
    assert_eq!(
        demo.titles_by_graph(),
        ["urn:outer A", "urn:outer B", "urn:own Own"]
    );
    assert_eq!(demo.objects("urn:outer"), ["A", "B"]);
    assert_eq!(demo.objects(&demo.iri("rdf_sink/a.trig")), ["A", "Own"]);
    demo.set_load_property("rdf_sink/inner", "rdf_graph", "urn:inner");
    assert_eq!(demo.objects("urn:inner"), ["B"]);
    demo.move_to("rdf_sink/inner/b.ttl", "rdf_sink/b.ttl");
    assert_eq!(demo.objects("urn:outer"), ["A", "B"]);
    demo.move_to("rdf_sink/b.ttl", "rdf_sink/inner/b.ttl");

    for folder in ["rdf_sink", "rdf_sink/inner"] {
        assert_eq!(demo.try_set_load_property(folder, "rdf_graph", None), 200);
    }
    assert_eq!(demo.titles_by_graph(), unnamed);
    for bad in [
        "no IRI",
        &demo.iri("Public/"),
        "urn:dav:home:admin:rdf_sink",
    ] {
        assert_eq!(
            demo.try_set_load_property("rdf_sink", "rdf_graph", Some(bad)),
            409
        );
    }
}

#[test]
fn rdf_sponger_off_leaves_other_files_unread() {
    let server = TestServer::start();
    let demo = server.user("demo");
    demo.put("rdf_sink/a.pdf", fixture("pdf/titled.pdf"));
    let extracted = demo.titles();
    assert_eq!(extracted.len(), 1);
    demo.put("rdf_sink/a.csv", "name\nwine\n");

    demo.set_load_property("rdf_sink", "rdf_sponger", "off");
    assert_eq!(demo.titles(), NONE);
    assert!(
        demo.metadata_values("rdf_sink/a.pdf", "valise:message")[0].contains("rdf_sponger is off")
    );
    assert_eq!(
        demo.metadata_values("rdf_sink/a.csv", "valise:status"),
        ["loaded"]
    );

    assert_eq!(
        demo.try_set_load_property("rdf_sink", "rdf_sponger", Some("maybe")),
        409
    );
    demo.set_load_property("rdf_sink", "rdf_sponger", "on");
    demo.set_load_property("rdf_sink", "rdf_graph", "urn:g");
    assert_eq!(demo.titles_by_graph(), [format!("urn:g {}", extracted[0])]);
}

#[test]
fn a_subquery_in_a_graph_variable_runs_for_each_graph() {
    let server = TestServer::start();
    let demo = server.user("demo");
    demo.put(
        "rdf_sink/a.trig",
        in_graph("urn:g:1", "A") + &in_graph("urn:g:1", "B") + &in_graph("urn:g:2", "C"),
    );
    let counts = "SELECT ?g ?n FROM NAMED <urn:dav:home:demo:rdf_sink>
                  { GRAPH ?g { SELECT (COUNT(*) AS ?n) { ?s ?p ?o } } }";
    assert_eq!(demo.select(counts), ["urn:g:1 2", "urn:g:2 1"]);
}
