//! Queries that fetch: the `get:` pragmas with HTTP's caching, link following, and `LOAD`.

use crate::sponger::fetch_metadata;
use crate::support::*;

const FOAF: &str = "@prefix : <http://xmlns.com/foaf/0.1/> . @prefix rdfs: <http://www.w3.org/2000/01/rdf-schema#> .";
const LONG_AGO: &str = "Wed, 01 Jan 2020 00:00:00 GMT";

fn objects(client: &Client, url: &str, options: &str) -> Response {
    client.query(&format!(
        "SELECT ?o FROM <{url}> OPTION ({options}) {{ ?s ?p ?o }};\n"
    ))
}

#[track_caller]
fn objects_with_soft_get(client: &Client, url: &str) -> Vec<String> {
    objects(client, url, "get:soft 'soft'")
        .assert_status(200)
        .rows()
}

fn cacheable(title: &str) -> MockResponse {
    MockResponse::turtle(title_triple(title)).with("Cache-Control", "max-age=3600")
}

#[test]
fn a_copy_is_used_while_it_is_fresh() {
    let site = MockSite::start();
    let server = site.server(&[]);
    let demo = server.user("demo");

    for (path, header, value, requests) in [
        ("/a", "Cache-Control", "private, max-age=3600", 1),
        ("/b", "Expires", "Fri, 01 Jan 2100 00:00:00 GMT", 1),
        ("/c", "Last-Modified", LONG_AGO, 1),
        ("/d", "Expires", LONG_AGO, 2),
        ("/e", "Cache-Control", "no-cache, max-age=3600", 2),
        ("/f", "Cache-Control", "no-store", 2),
    ] {
        let url = site.put(
            path,
            MockResponse::turtle(title_triple("A")).with(header, value),
        );
        assert_eq!(
            [
                objects_with_soft_get(&demo, &url),
                objects_with_soft_get(&demo, &url)
            ],
            [["A"], ["A"]]
        );
        assert_eq!(site.take_targets().len(), requests, "{value}");
    }
    let url = site.put(
        "/g",
        MockResponse::turtle(title_triple("Old")).with("Cache-Control", "max-age=1"),
    );
    assert_eq!(objects_with_soft_get(&demo, &url), ["Old"]);
    site.put("/g", cacheable("New"));
    eventually("it expires", || {
        (objects_with_soft_get(&demo, &url) == ["New"]).then_some(())
    });
}

#[test]
fn replace_and_refresh_shorten_a_copys_life_and_nothing_lengthens_it() {
    let site = MockSite::start();
    let url = site.put("/a", cacheable("First"));
    let server = site.server(&[]);
    let demo = server.user("demo");
    objects_with_soft_get(&demo, &url);

    for (options, title, found) in [
        ("get:soft 'soft', get:refresh 9999", "Second", "First"),
        ("get:soft 'replace'", "Third", "Third"),
        ("get:soft \"replacing\"", "Fourth", "Fourth"),
        ("get:soft 'soft', get:refresh '0'", "Fifth", "Fifth"),
    ] {
        site.put("/a", cacheable(title));
        assert_eq!(objects(&demo, &url, options).rows(), [found], "{options}");
    }
    let url = site.put(
        "/b",
        MockResponse::turtle(title_triple("B")).with("Cache-Control", "max-age=0"),
    );
    site.take_requests();
    (0..2).for_each(|_| drop(objects(&demo, &url, "get:refresh 9999")));
    assert_eq!(site.take_targets(), ["/b", "/b"]);
}

#[test]
fn an_expired_copy_is_revalidated_and_unchanged_content_is_not_read_again() {
    let site = MockSite::start();
    let page = MockResponse::html("<title>Page</title>").with("Cache-Control", "no-cache");
    let validated = |validator: &'static str, condition: &'static str, value: &'static str| {
        let page = page.clone().with(validator, value);
        site.handle(&format!("/{validator}"), move |request| {
            match request.header(condition) == Some(value) {
                true => MockResponse::status(304).with("Cache-Control", "max-age=3600"),
                false => page.clone(),
            }
        })
    };
    let by_tag = validated("ETag", "if-none-match", "\"1\"");
    let urls = [
        site.put("/moved", MockResponse::redirect(&by_tag)),
        validated("Last-Modified", "if-modified-since", LONG_AGO),
        site.put("/plain", page.clone()),
        site.put("/data", MockResponse::turtle(title_triple("Page"))),
    ];
    let server = site.server(&[]);
    let demo = server.user("demo");
    let query_all = || {
        urls.iter()
            .for_each(|url| assert_eq!(objects_with_soft_get(&demo, url), ["Page"]))
    };

    query_all();
    server.await_index();
    let readings = server.metric("readings_total");
    query_all();
    site.take_requests();
    query_all();
    server.await_index();
    assert_eq!(site.take_targets(), ["/data", "/plain"]);
    assert_eq!(server.metric("readings_total"), readings);
}

#[test]
fn a_failed_refresh_keeps_the_old_copy_and_says_so() {
    let site = MockSite::start();
    let url = site.put("/a", MockResponse::turtle(title_triple("Old")));
    let server = site.server(&[]);
    let demo = server.user("demo");
    objects_with_soft_get(&demo, &url);

    for (mock, cause) in [
        (MockResponse::status(500), "500"),
        (MockResponse::turtle("<a> <b> ."), "line 1"),
    ] {
        site.put("/a", mock);
        let response = objects(&demo, &url, "get:soft 'replace'").assert_status(200);
        assert_eq!(response.rows(), ["Old"]);
        assert!(response.header("valise-warning").unwrap().contains(cause));
        assert!(fetch_metadata(&demo, &url, "valise:fetchError")[0].contains(cause));
        demo.update(&format!("LOAD <{url}>")).assert_status(502);
    }
    let query = format!("DEFINE get:soft 'soft' ASK FROM <{url}> {{}}");
    let by_command = [
        "query",
        &query,
        "--server",
        &server.address,
        "--user=demo:demo",
    ];
    assert!(
        code_and_output(run(valise().args(by_command), ""))
            .1
            .contains("valise: the copy of")
    );

    site.put("/a", MockResponse::turtle(title_triple("New")));
    assert_eq!(objects_with_soft_get(&demo, &url), ["New"]);
    assert_eq!(fetch_metadata(&demo, &url, "valise:fetchError"), NONE);
}

#[test]
fn pragmas_and_parameters_fetch_the_graphs_that_are_named() {
    let site = MockSite::start();
    let [a, b, c, d] =
        ["A", "B", "C", "D"].map(|title| site.put(&format!("/{title}"), cacheable(title)));
    let server = site.server(&[]);
    let demo = server.user("demo");
    let prefix = format!("PREFIX site: <{}>", site.url("/"));

    assert_eq!(demo.objects(&a), NONE);
    let query = format!(
        "define get:soft \"soft\" {prefix} SELECT ?o FROM site:A FROM NAMED <{b}> {{ {{ ?s ?p ?o }} UNION {{ GRAPH ?g {{ ?s ?p ?o }} }} }}"
    );
    assert_eq!(demo.select(&query), ["A", "B"]);
    let parameters = [
        ("query", "SELECT ?o { ?s ?p ?o } ;\n"),
        ("default-graph-uri", &c),
        ("should-sponge", "soft"),
        ("debug", "on"),
    ];
    assert_eq!(
        demo.get(&format!("/sparql/?{}", form(&parameters))).rows(),
        ["C"]
    );

    assert_eq!(
        objects(
            &demo,
            "urn:x:name",
            &format!("get:soft 'soft', get:uri <{d}>")
        )
        .rows(),
        ["D"]
    );
    let query =
        format!("DEFINE get:uri site:A {prefix} SELECT ?o FROM <urn:x:name> {{ ?s ?p ?o }}");
    assert_eq!(demo.select(&query), ["A"]);
    assert_eq!(demo.objects(&d), NONE);

    // A soft get does not fetch a graph that already has data.
    let loaded = site.url("/loaded");
    demo.update(&format!(
        "INSERT DATA {{ GRAPH <{loaded}> {{ {} }} }}",
        title_triple("Loaded")
    ))
    .assert_status(200);
    site.take_requests();
    assert_eq!(objects_with_soft_get(&demo, &loaded), ["Loaded"]);
    assert_eq!(site.take_targets(), NONE);

    objects(&demo, &demo.iri("a.ttl"), &format!("get:uri <{a}>")).assert_status(403);
    for (pragma, named) in [
        ("input:grab-loader 'DB.DBA.X'", "input:grab-loader"),
        ("input:grab-resolver 'DB.DBA.X'", "input:grab-resolver"),
        ("get:login 'a'", "get:login"),
        ("get:soft 'hard'", "get:soft"),
        ("input:grab-seealso undeclared:a", "prefix"),
        ("input:grab-var '?unused'", "?unused"),
    ] {
        demo.query(&format!("DEFINE {pragma} ASK {{}}"))
            .assert_status(400)
            .assert_contains(named);
    }
}

#[test]
fn mget_is_sent_when_asked_for_and_tried_for_a_slash() {
    let site = MockSite::start();
    let by_method = |request: &RecordedRequest| MockResponse::turtle(title_triple(&request.method));
    let (file, folder) = (site.handle("/a", by_method), site.handle("/b/", by_method));
    let plain = site.handle("/c/", move |request| match request.method.as_str() {
        "GET" => by_method(request),
        _ => MockResponse::status(501),
    });
    let other = TestServer::start();
    other
        .user("ann")
        .put("Public/a.txt", "a")
        .assert_status(201);
    let server = site.server(&[&other.allow_fetch_flag()]);
    let demo = server.user("demo");

    assert_eq!(objects_with_soft_get(&demo, &file), ["GET"]);
    assert_eq!(objects(&demo, &file, "get:method 'MGET'").rows(), ["MGET"]);
    assert_eq!(fetch_metadata(&demo, &file, "valise:fetchMethod"), ["MGET"]);
    assert_eq!(objects_with_soft_get(&demo, &folder), ["MGET"]);
    assert_eq!(objects(&demo, &folder, "get:method 'GET'").rows(), ["GET"]);
    assert_eq!(objects_with_soft_get(&demo, &plain), ["GET"]);
    let described =
        objects_with_soft_get(&demo, &format!("{}/DAV/home/ann/Public/", other.address));
    assert!(described.contains(&"Public".to_owned()), "{described:?}");
}

/// Serves FOAF profiles in which each person knows the next. The last link is broken.
fn site_with_foaf_chain() -> (MockSite, TestServer, Client) {
    let site = MockSite::start();
    for (name, next) in [("a", "b"), ("b", "c"), ("c", "d"), ("d", "gone")] {
        let text = format!(
            "{FOAF} <#me> :name '{name}' ; :knows <{next}#me> . [] rdfs:seeAlso <{name}-more> ."
        );
        site.put(&format!("/{name}"), MockResponse::turtle(text));
        site.put(
            &format!("/{name}-more"),
            MockResponse::turtle(format!("{FOAF} <{name}#me> :nick '{name}!' .")),
        );
    }
    let server = site.server(&[]);
    let demo = server.user("demo");
    (site, server, demo)
}

#[test]
fn links_are_followed_until_nothing_is_new_or_a_limit_is_reached() {
    let (site, server, _) = site_with_foaf_chain();
    let names = "SELECT ?name FROM site:a { [] foaf:knows ?next . ?next foaf:name ?name }";
    let three_away =
        "SELECT ?name { <a#me> foaf:knows/foaf:knows ?c . ?d foaf:name ?name . ?c foaf:knows ?d }";
    let filtered = names.replace('}', "FILTER (?next != <c#me>) }");
    let nicks = "SELECT ?nick FROM site:a { ?who foaf:nick ?nick }";
    let base = format!("input:grab-base-iri '{}'", site.url("/"));
    let cases = [
        (
            "input:grab-var '?next'",
            names,
            "b c d",
            "a b c d gone",
            "404",
        ),
        (
            "input:grab-var '?next' DEFINE input:grab-depth 2",
            names,
            "b c",
            "a b c",
            "grab-depth",
        ),
        (
            "input:grab-var '?next' DEFINE input:grab-limit 1",
            names,
            "b",
            "a b",
            "grab-limit",
        ),
        ("input:grab-var '?next'", &filtered, "b", "a b", ""),
        ("input:grab-all 'yes'", three_away, "d", "a b c d", ""),
        ("input:grab-iri site:b, <c>", names, "b c", "a b c", ""),
        (
            &format!("input:grab-iri 'b' DEFINE {base}"),
            names,
            "b",
            "a b",
            "",
        ),
        (
            "input:grab-seealso rdfs:seeAlso",
            nicks,
            "a!",
            "a a-more",
            "",
        ),
        (
            "input:grab-seealso rdfs:seeAlso DEFINE input:grab-iri <b>",
            nicks,
            "a! b!",
            "a a-more b b-more",
            "",
        ),
    ];
    for (number, (pragmas, query, found, fetched, warning)) in cases.into_iter().enumerate() {
        let (user, top) = (server.user(&format!("user{number}")), site.url("/"));
        let response = user.query_when_indexed(&format!(
            "DEFINE {pragmas} BASE <{top}> PREFIX site: <> {query} ORDER BY ?name ?nick"
        ));
        assert_eq!(response.rows().join(" "), found, "{pragmas}");
        assert_eq!(
            site.take_targets().join(" ").replace('/', ""),
            fetched,
            "{pragmas}"
        );
        let header = response.header("valise-warning").unwrap_or_default();
        assert!(
            header.contains(warning) && header.is_empty() == warning.is_empty(),
            "{pragmas}: {header}"
        );
    }
}

#[test]
fn grabbed_documents_can_share_one_graph() {
    let (site, _server, demo) = site_with_foaf_chain();
    let query = format!(
        "DEFINE input:grab-iri <{}> DEFINE input:grab-var '?next' DEFINE input:grab-depth 1
         DEFINE input:grab-destination <urn:x:people>
         SELECT ?g ?name {{ GRAPH ?g {{ [] foaf:knows ?next ; foaf:name ?name }} }}",
        site.url("/a")
    );
    assert_eq!(demo.select(&query), ["urn:x:people a", "urn:x:people b"]);
    demo.query(&query.replace("urn:x:people", &demo.iri("a")))
        .assert_status(403);
}

#[test]
fn should_sponge_has_virtuosos_choices() {
    let (site, server, _) = site_with_foaf_chain();
    let query = format!(
        "SELECT ?value FROM <{0}> {{ <{0}#me> foaf:knows ?b . ?b foaf:name|foaf:nick ?value }} ORDER BY ?value",
        site.url("/a")
    );
    for (choice, found) in [
        ("soft", ""),
        ("grab-all", "b"),
        ("grab-seealso", "b b!"),
        ("grab-everything", "b b!"),
    ] {
        let parameters = form(&[("query", &query), ("should-sponge", choice)]);
        let response = server.user(choice).get(&format!("/sparql?{parameters}"));
        assert_eq!(
            response.assert_status(200).rows().join(" "),
            found,
            "{choice}"
        );
    }
    server
        .admin()
        .get("/sparql?query=ASK%7B%7D&should-sponge=maybe")
        .assert_status(400);
}

#[test]
fn load_copies_what_it_fetches_in_the_order_of_the_update() {
    let site = MockSite::start();
    let (url, missing) = (site.put("/a", cacheable("A")), site.url("/missing"));
    let server = site.server(&[]);
    let demo = server.user("demo");

    demo.update(&format!("LOAD <{url}>"))
        .assert_status(200)
        .assert_contains("with 1 triple");
    assert_eq!(demo.objects(&url), ["A"]);
    site.put("/a", cacheable("B"));
    let update = format!(
        "INSERT DATA {{ GRAPH <urn:g> {{ {} }} }} ; LOAD SILENT <{missing}> INTO GRAPH <urn:g> ;
         LOAD <{url}> INTO GRAPH <urn:g> ; COPY <urn:g> TO <urn:h>",
        title_triple("Own")
    );
    let response = demo.update(&update).assert_status(200);
    assert!(response.header("valise-warning").unwrap().contains("404"));
    assert_eq!(demo.objects("urn:h"), ["B", "Own"]);

    demo.update(&format!(
        "DROP GRAPH <urn:g> ; LOAD <{missing}> INTO GRAPH <urn:g>"
    ))
    .assert_status(502);
    assert_eq!(demo.objects("urn:g"), ["B", "Own"]);
    demo.put("rdf_sink/own.ttl", title_triple("Here"))
        .assert_status(201);
    let load_own = format!("LOAD <{}> INTO GRAPH <urn:i>", demo.iri("rdf_sink/own.ttl"));
    demo.update(&load_own).assert_status(200);
    assert_eq!(demo.objects("urn:i"), ["Here"]);
    server.user("other").update(&load_own).assert_status(403);
}
