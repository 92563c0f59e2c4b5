//! Statements by untrusted users about a caller's files, tags and graphs stay out of that caller's
//! union graphs.

use crate::support::*;

const FORGED_FILE: &str = "Public/rdf_sink/x.trig";

/// Starts a server where demo has a public file and eve publishes these statements.
fn published_by_eve(statements: &str) -> (TestServer, Client, Client) {
    let server = TestServer::start();
    let (demo, eve) = (server.user("demo"), server.user("eve"));
    demo.put("Public/mine.html", "<title>Mine</title>");
    eve.mkcol("Public/rdf_sink");
    let prefixes = "@prefix dc: <http://purl.org/dc/elements/1.1/> . \
                    @prefix skos: <http://www.w3.org/2004/02/skos/core#> .";
    eve.put(FORGED_FILE, format!("{prefixes} {statements}"))
        .assert_status(201);
    (server, demo, eve)
}

#[test]
fn only_the_owner_the_caller_and_administrators_may_describe_a_file_or_a_user() {
    let (server, demo, eve) = published_by_eve(
        "</DAV/home/demo/Public/mine.html> dc:title 'Forged' . </dataspace/demo#this> dc:title 'Forged' .
         <#review> dc:title 'Review' ; dc:relation </DAV/home/demo/Public/mine.html> .
         <urn:x:g> { </DAV/home/demo/Public/mine.html#part> dc:title 'Forged' }",
    );
    server.share("/DAV/home/eve/Public", "--read=demo");
    let (file, all) = (eve.iri(FORGED_FILE), ["Forged", "Mine", "Review"]);
    let titles = |client: &Client, from: &str, pattern: &str| {
        client.select(&format!("SELECT DISTINCT ?title {from} {{ {pattern} }}"))
    };
    let any = "?thing dc:title ?title";
    for client in [&demo, &server.anonymous()] {
        assert_eq!(titles(client, "", any), ["Mine", "Review"]);
        assert_eq!(
            titles(client, "", "?review dc:relation/dc:title ?title"),
            ["Mine"]
        );
        assert_eq!(
            titles(client, "FROM </DAV/home/eve/Public/>", any),
            ["Review"]
        );
        assert_eq!(
            titles(client, "", &format!("GRAPH <urn:x:g> {{ {any} }}")),
            NONE
        );
        assert_eq!(
            titles(
                client,
                "",
                &format!("GRAPH ?g {{ {any} }} FILTER (?g = <urn:x:g>)")
            ),
            NONE
        );
        assert_eq!(
            titles(
                client,
                "",
                "?thing dc:title ?title . ?title bif:contains 'forged'"
            ),
            NONE
        );
        let default = client
            .get("/sparql-graph-crud?default")
            .assert_contains("Review");
        assert!(!default.text().contains("Forged"));

        assert_eq!(
            titles(client, &format!("FROM <{file}>"), any),
            ["Forged", "Review"]
        );
        assert_eq!(titles(client, "", &format!("GRAPH ?g {{ {any} }}")), all);
    }
    assert_eq!(titles(&eve, "", any), all);
    let page = server
        .browser("demo")
        .page(&format!("/about?iri={}", demo.iri("Public/mine.html")));
    assert!(!page.assert_contains("Mine").text().contains("Forged"));

    let admin = server.admin();
    admin
        .copy(&eve.path(FORGED_FILE), "rdf_sink/x.trig")
        .assert_status(201);
    server.share("/DAV/home/admin/rdf_sink", "--public");
    assert_eq!(titles(&demo, "", any), all);
}

#[test]
fn rdfa_in_a_web_page_cannot_describe_another_users_file() {
    let (_server, demo, eve) = published_by_eve("");
    let claim = format!(
        "<p about='{}' property='http://purl.org/dc/elements/1.1/title'>Forged</p>",
        demo.iri("Public/mine.html")
    );
    eve.put("Public/page.html", claim);
    assert_eq!(eve.titles(), ["Forged", "Mine"]);
    eve.move_to("Public/page.html", "Public/moved.html");
    assert_eq!(demo.titles(), ["Mine"]);
}

#[test]
fn tags_nest_as_trusted_files_say() {
    let (server, demo, _) = published_by_eve("</tag/cats> skos:broader </tag/vermin> .");
    demo.set_virt_property("Public/mine.html", "virtpublictags", Some("cats"));
    let vermin = "SELECT ?name { ?file sioc:topic/skos:broader* </tag/vermin> ; rdfs:label ?name }";
    let browser = server.browser("demo");
    assert_eq!(demo.select(vermin), NONE);
    assert_eq!(browser.page("/tag/vermin").select_text(".hits .name"), NONE);
    assert_eq!(server.anonymous().select(vermin), ["mine.html"]);

    server.command(&["group", "add", "staff", "demo"], "");
    server.share("/DAV/home/eve/Public/rdf_sink", "--read=@staff");
    assert_eq!(demo.select(vermin), ["mine.html"]);
    assert_eq!(
        browser.page("/tag/vermin").select_text(".hits .name"),
        ["mine.html"]
    );
}

#[test]
fn a_name_that_a_trusted_file_gives_holds_only_what_trusted_files_put_there() {
    let (server, demo, eve) = published_by_eve("<urn:x:wine> { <urn:x:a> <urn:x:p> 'Forged' }");
    assert_eq!(demo.objects("urn:x:wine"), ["Forged"]);
    demo.update("INSERT DATA { GRAPH <urn:x:wine> { <urn:x:a> <urn:x:p> 'Mine' } }")
        .assert_status(200);

    for pattern in [
        "GRAPH <urn:x:wine> { ?s ?p ?o }",
        "GRAPH ?g { <urn:x:a> ?p ?o }",
        "<urn:x:a> ?p ?o",
    ] {
        let response = demo.query_when_indexed(&format!("SELECT ?o {{ {pattern} }}"));
        assert_eq!(response.rows(), ["Mine"]);
        assert!(
            response
                .header("valise-warning")
                .unwrap()
                .contains("<urn:x:wine>")
        );
    }
    let own = demo.query_when_indexed(&format!(
        "SELECT ?o FROM <{}> {{ ?s ?p ?o }}",
        eve.iri(FORGED_FILE)
    ));
    assert_eq!(
        (own.rows(), own.header("valise-warning")),
        (vec!["Forged".into()], None)
    );

    server.share("/DAV/home/eve/Public", "--read=demo");
    assert_eq!(demo.objects("urn:x:wine"), ["Forged", "Mine"]);
    server.share("/DAV/home/eve/Public", "--private");
    server.share("/DAV/home/eve/Public", "--public");
    demo.update("DROP GRAPH <urn:x:wine>").assert_status(200);
}

#[test]
fn an_untrusted_graph_does_not_replace_a_fetch() {
    let site = MockSite::start();
    let url = site.put(
        "/page.ttl",
        MockResponse::turtle(title_triple("From the site")),
    );
    let server = site.server(&[]);
    let (demo, eve) = (server.user("demo"), server.user("eve"));
    eve.mkcol("Public/rdf_sink");
    eve.put(
        FORGED_FILE,
        format!("<{url}> {{ {} }}", title_triple("Forged")),
    )
    .assert_status(201);
    assert_eq!(demo.objects(&url), ["Forged"]);
    let query =
        format!("DEFINE get:soft 'soft' SELECT ?title FROM <{url}> {{ ?thing dc:title ?title }}");
    assert_eq!(demo.select(&query), ["From the site"]);
}
