//! Writes to the default graph and to external names, which several files can share.

use crate::support::*;

const WINE: &str = "http://example.org/wine";

fn in_wine(verb: &str, title: &str) -> String {
    format!(
        "{verb} DATA {{ GRAPH <{WINE}> {{ {} }} }}",
        title_triple(title)
    )
}

fn wine_file(titles: &[&str]) -> String {
    format!(
        "<{WINE}> {{ {} }}",
        String::from_iter(titles.iter().map(|title| title_triple(title)))
    )
}

#[test]
fn the_default_graph_is_written_to_a_private_file() {
    let server = TestServer::start();
    let (demo, ann) = (server.user("demo"), server.user("ann"));
    let data = |verb: &str, title| format!("{verb} DATA {{ {} }}", title_triple(title));
    demo.update(&data("INSERT", "Mine"))
        .assert_contains("Graphs/default.ttl")
        .assert_contains("readable by demo");
    assert_eq!(
        (demo.titles(), ann.titles()),
        (vec!["Mine".to_owned()], vec![])
    );

    demo.put("rdf_sink/other.nt", title_triple("Mine"));
    for removal in [
        &data("DELETE", "Mine"),
        "DELETE WHERE { ?s dc:title ?t }",
        "CLEAR DEFAULT",
    ] {
        demo.update(removal)
            .assert_status(409)
            .assert_contains("rdf_sink/other.nt");
    }
    demo.delete("rdf_sink/other.nt");
    ann.mkcol("Public/rdf_sink/");
    ann.put("Public/rdf_sink/hers.nt", title_triple("Mine"));
    demo.update(&data("DELETE", "Mine"))
        .assert_contains("now holds 0")
        .assert_contains("hers.nt");
    ann.get("Public/rdf_sink/hers.nt").assert_contains("Mine");

    demo.send("PUT", "/sparql-graph-crud?default", title_triple("Put"))
        .assert_status(200);
    demo.get("Graphs/default.ttl").assert_contains("Put");
    demo.update("DROP DEFAULT").assert_contains("Deleted");
}

#[test]
fn default_graph_uri_names_the_target_and_using_graph_uri_does_not() {
    let server = TestServer::start();
    let demo = server
        .user("demo")
        .with("Content-Type", "application/sparql-update");
    let insert = |parameters: &[(&str, &str)], title| {
        demo.send(
            "POST",
            &format!("/sparql?{}", form(parameters)),
            format!("INSERT DATA {{ {} }}", title_triple(title)),
        )
    };
    insert(&[("default-graph-uri", WINE)], "A").assert_status(200);
    insert(&[("using-graph-uri", WINE)], "B").assert_contains("default.ttl");
    insert(
        &[
            ("default-graph-uri", WINE),
            ("default-graph-uri", "urn:x:other"),
        ],
        "C",
    )
    .assert_status(400);
    assert_eq!(server.signed_in("demo").objects(WINE), ["A"]);
}

#[test]
fn an_external_name_changes_the_callers_files_that_have_it() {
    let server = TestServer::start();
    let demo = server.user("demo");
    demo.put(
        "rdf_sink/a.nt",
        title_triple("Red") + &title_triple("White"),
    );
    demo.set_load_property("rdf_sink/a.nt", "rdf_graph", WINE);
    demo.put(
        "rdf_sink/b.trig",
        wine_file(&["Red"]) + &title_triple("Elsewhere"),
    );

    demo.update(&in_wine("INSERT", "Rose"))
        .assert_contains("rdf_sink/a.nt> now holds 3")
        .assert_contains("readable by demo");
    demo.update(&in_wine("DELETE", "Red"))
        .assert_contains("a.nt")
        .assert_contains("b.trig");
    let address = format!("/sparql-graph-crud?graph={WINE}");
    let tag = demo
        .send("POST", &address, title_triple("Port"))
        .assert_status(200)
        .header("etag")
        .unwrap()
        .to_owned();
    assert_eq!(demo.get(&address).header("etag"), Some(&*tag));
    assert_eq!(demo.objects(WINE), ["Port", "Rose", "White"]);

    demo.put(
        "rdf_sink/b.trig",
        wine_file(&["Red"]) + &title_triple("Elsewhere"),
    );
    demo.send("PUT", &address, title_triple("Only"))
        .assert_status(200);
    assert_eq!(demo.get("rdf_sink/a.nt").text(), title_triple("Only"));
    demo.update(&format!("DROP GRAPH <{WINE}>"))
        .assert_contains("Deleted");
    assert_eq!(demo.titles(), ["Elsewhere"]);
}

#[test]
fn an_insertion_goes_to_a_private_file_where_its_readers_would_be_in_doubt() {
    let server = TestServer::start();
    let (demo, ann) = (server.user("demo"), server.user("ann"));
    demo.mkcol("rdf_sink/team/");
    server.share(&demo.path("rdf_sink/team/"), "--write ann");
    ann.in_home_of("demo")
        .put("rdf_sink/team/planted.trig", wine_file(&["Bait"]))
        .assert_status(201);
    demo.update(&in_wine("INSERT", "Secret"))
        .assert_contains("/Graphs/");
    demo.delete("Graphs/");

    demo.put("rdf_sink/team/planted.trig", wine_file(&["Shared"]));
    demo.put("rdf_sink/own.trig", wine_file(&["Own"]));
    demo.update(&in_wine("INSERT", "Secret"))
        .assert_contains("/Graphs/");
    assert_eq!(ann.titles(), ["Shared"]);
}

#[test]
fn other_peoples_files_are_neither_changed_nor_in_the_way() {
    let server = TestServer::start();
    let (demo, ann) = (server.user("demo"), server.user("ann"));
    ann.put("rdf_sink/hers.trig", wine_file(&["Red"]));
    server.share(&ann.path("rdf_sink/"), "--write demo");
    demo.update(&in_wine("INSERT", "Red"))
        .assert_contains("/Graphs/");
    demo.update(&in_wine("DELETE", "Red"))
        .assert_status(200)
        .assert_contains("hers.trig");
    demo.update(&format!("DROP GRAPH <{WINE}>"))
        .assert_status(200)
        .assert_contains("hers.trig");
    assert_eq!(ann.objects(WINE), ["Red"]);
}

#[test]
fn a_removal_is_refused_if_the_callers_table_would_keep_the_triples() {
    let server = TestServer::start();
    let demo = server.user("demo");
    demo.put("rdf_sink/a.csv", "name\nRed\n");
    demo.set_load_property("rdf_sink/a.csv", "rdf_graph", WINE);
    demo.update(&in_wine("INSERT", "Rose"))
        .assert_contains("/Graphs/");
    for removal in [
        format!("DELETE WHERE {{ GRAPH <{WINE}> {{ ?s ?p ?o }} }}"),
        format!("CLEAR GRAPH <{WINE}>"),
    ] {
        demo.update(&removal)
            .assert_status(409)
            .assert_contains("a.csv");
    }
    assert_eq!(demo.objects(WINE), ["Red", "Rose"]);
}
