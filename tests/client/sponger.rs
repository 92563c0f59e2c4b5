//! `/proxy/rdf`, `valise sponge`, and how fetched content is stored.

use std::fs;

use crate::registry::{config_folder, serve_with_config};
use crate::support::*;

const TITLE: &str = "<http://purl.org/dc/elements/1.1/title>";

fn proxy(client: &Client, parameters: &[(&str, &str)]) -> Response {
    client.get(&format!("/proxy/rdf?{}", form(parameters)))
}

pub fn sponge(client: &Client, url: &str) -> Response {
    proxy(client, &[("url", url), ("force", "rdf")])
}

/// Returns a property's values from the description of each fetched copy of a URL.
pub fn fetch_metadata(client: &Client, url: &str, property: &str) -> Vec<String> {
    client.select(&format!(
        "SELECT ?value {{ ?file valise:requested <{url}> ; {property} ?value }}"
    ))
}

fn titles_in(client: &Client, graph: &str) -> Vec<String> {
    client.select(&format!(
        "SELECT ?title FROM <{graph}> {{ [] dc:title ?title }}"
    ))
}

#[test]
fn what_is_fetched_is_a_private_file_whose_graph_and_base_are_the_url() {
    let site = MockSite::start();
    let url = site.put(
        "/wine/red.ttl",
        MockResponse::turtle(format!("<#it> {TITLE} 'Merlot' .")),
    );
    let server = site.server(&[]);
    let demo = server.user("demo");

    let response = sponge(&demo, &url).assert_status(200);
    assert_eq!(response.header("content-type"), Some("application/rdf+xml"));
    assert_eq!(
        response.triples(),
        [format!("<{url}#it> {TITLE} \"Merlot\"")]
    );
    assert_eq!(demo.titles_by_graph(), [format!("{url} Merlot")]);
    assert_eq!(fetch_metadata(&demo, &url, "valise:source"), [url.as_str()]);
    assert_eq!(fetch_metadata(&demo, &url, "valise:fetchMethod"), ["GET"]);
    assert_eq!(fetch_metadata(&demo, &url, "valise:fetched").len(), 1);
    assert_eq!(server.user("other").objects(&url), NONE);

    let name = &fetch_metadata(&demo, &url, "rdfs:label")[0];
    assert!(
        name.starts_with("127-0-0-1-") && name.ends_with(".ttl"),
        "{name}"
    );
    let file = format!("Sponged/{name}");
    assert_eq!(demo.try_set_load_property(&file, "fetch", Some("{}")), 403);
    demo.move_to(&file, "Public/red.ttl").assert_status(201);
    assert_eq!(server.anonymous().objects(&url), ["Merlot"]);
}

#[test]
fn the_proxy_takes_virtuosos_parameters() {
    let site = MockSite::start();
    let url = site.put("/a", MockResponse::turtle(title_triple("A")));
    let server = site.server(&[]);
    let demo = server.user("demo");
    let forced = [("url", url.as_str()), ("force", "rdf")];

    for (format, media_type) in [
        ("rdf+xml", "application/rdf+xml"),
        ("n3", "text/n3"),
        ("turtle", "text/turtle"),
        ("ttl", "text/turtle"),
    ] {
        let parameters = [&forced[..], &[("output-format", format)]].concat();
        let response = proxy(&demo.with("Accept", "application/ld+json"), &parameters);
        assert!(
            response
                .header("content-type")
                .unwrap()
                .starts_with(media_type)
        );
        assert_eq!(response.triples().len(), 1);
    }
    let by_accept = demo
        .with("Accept", "application/n-triples")
        .get(&format!("/proxy/rdf/?{}", form(&forced)));
    assert_eq!(by_accept.text(), title_triple("A"));

    site.take_requests();
    proxy(
        &demo,
        &[
            &forced[..],
            &[("header", "X-Key: 1"), ("header", "Accept: text/n3")],
        ]
        .concat(),
    );
    let request = &site.take_requests()[0];
    assert_eq!(
        (request.header("x-key"), request.header("accept")),
        (Some("1"), Some("text/n3"))
    );
    for bad in [
        ("header", "Host: a"),
        ("header", "no colon"),
        ("output-format", "pdf"),
    ] {
        proxy(&demo, &[&forced[..], &[bad]].concat()).assert_status(400);
    }
    proxy(&demo, &[("force", "rdf")])
        .assert_status(400)
        .assert_contains("url");
}

#[test]
fn without_force_the_content_passes_through_sandboxed() {
    let site = MockSite::start();
    let page =
        MockResponse::html("<script>alert(1)</script>").with("Set-Cookie", "valise-session=x");
    let url = site.put("/page", page);
    let server = site.server(&[]);
    let demo = server.user("demo");

    let response = proxy(&demo, &[("url", &url)]).assert_status(200);
    assert_eq!(response.text(), "<script>alert(1)</script>");
    assert_eq!(response.header("content-type"), Some("text/html"));
    assert_eq!(response.header("content-security-policy"), Some("sandbox"));
    assert_eq!(response.header("set-cookie"), None);
    assert_eq!(site.take_requests()[0].header("authorization"), None);
    proxy(&demo, &[("url", &site.url("/missing"))]).assert_status(404);
}

#[test]
fn the_format_of_fetched_content_is_detected_however_it_is_served() {
    let site = MockSite::start();
    let server = site.server(&[]);
    let demo = server.user("demo");
    let cyrillic = b"<title>\xcf\xee\xf0\xf2</title>".to_vec();
    let feed = "<rss version='2.0'><channel><title>Feed</title></channel></rss>";
    let gzipped =
        MockResponse::turtle(gzip(title_triple("Coded"))).with("Content-Encoding", "gzip");

    for (path, mock, title) in [
        (
            "/raw/a.ttl",
            MockResponse::content("text/plain; charset=utf-8", title_triple("Plain")),
            "Plain",
        ),
        (
            "/b.php",
            MockResponse::turtle(title_triple("Script")),
            "Script",
        ),
        (
            "/c.nt.gz",
            MockResponse::content("application/gzip", gzip(title_triple("Packed"))),
            "Packed",
        ),
        ("/d", gzipped, "Coded"),
        ("/e.xml", MockResponse::content("text/xml", feed), "Feed"),
        (
            "/f.ttl",
            MockResponse::content("text/html; charset=windows-1251", cyrillic),
            "Порт",
        ),
    ] {
        let url = site.put(path, mock);
        sponge(&demo, &url).assert_status(200);
        assert_eq!(titles_in(&demo, &url), [title], "{path}");
    }
    let photo = site.put(
        "/g",
        MockResponse::content("application/octet-stream", fixture("image/photo.jpg")),
    );
    sponge(&demo, &photo).assert_contains("Field Camera 2");
    let table = site.put("/h", MockResponse::content("text/csv", "port\nBrest\n"));
    sponge(&demo, &table).assert_contains("Brest");

    let unread = sponge(
        &demo,
        &site.put("/i", MockResponse::content("font/woff2", "\0\0")),
    );
    assert!(
        unread
            .header("valise-warning")
            .unwrap()
            .contains("no extractor")
    );
    sponge(&demo, &site.put("/j", MockResponse::turtle("<a> <b> .")))
        .assert_status(502)
        .assert_contains("line 1");
    sponge(&demo, &site.url("/k"))
        .assert_status(502)
        .assert_contains("404");
}

#[test]
fn redirects_negotiation_and_links_to_rdf_are_followed() {
    let site = MockSite::start();
    let thing = site.put(
        "/thing",
        MockResponse::status(303).with("Location", "data/thing"),
    );
    let data = site.handle("/data/thing", |request| match request.header("accept") {
        Some(accept) if accept.starts_with("text/turtle") => {
            MockResponse::turtle(format!("<other> {TITLE} 'Thing' ."))
        }
        _ => MockResponse::status(406),
    });
    let links = "<title>Page</title><link rel=alternate type=text/turtle href=a.ttl>
        <link rel=meta href=gone.rdf><link rel=alternate type=application/rss+xml href=feed>";
    let page = site.put(
        "/page",
        MockResponse::html(links).with("Link", "</b.ttl>; rel=\"describedby\""),
    );
    site.put("/a.ttl", MockResponse::turtle(title_triple("In the page")));
    site.put(
        "/b.ttl",
        MockResponse::turtle(title_triple("In the header")),
    );
    let server = site.server(&[]);
    let demo = server.user("demo");

    sponge(&demo, &thing).assert_status(200);
    assert_eq!(
        demo.select(&format!("SELECT ?s FROM <{thing}> {{ ?s ?p ?o }}")),
        [site.url("/data/other")]
    );
    assert_eq!(fetch_metadata(&demo, &thing, "valise:source"), [data]);

    site.take_requests();
    let response = sponge(&demo, &page).assert_status(200);
    assert!(
        response
            .header("valise-warning")
            .unwrap()
            .contains("gone.rdf")
    );
    assert_eq!(
        site.take_targets(),
        ["/a.ttl", "/b.ttl", "/gone.rdf", "/page"]
    );
    assert_eq!(
        titles_in(&demo, &page),
        ["In the header", "In the page", "Page"]
    );

    site.put("/page", MockResponse::turtle(title_triple("Only RDF")));
    sponge(&demo, &page).assert_status(200);
    assert_eq!(titles_in(&demo, &page), ["Only RDF"]);
}

#[test]
fn a_url_on_this_server_is_read_under_the_callers_permissions() {
    let server = TestServer::start();
    let (demo, other) = (server.user("demo"), server.user("other"));
    demo.put("rdf_sink/a.ttl", title_triple("A"))
        .assert_status(201);
    let url = demo.iri("rdf_sink/a.ttl");

    assert_eq!(sponge(&demo, &url).triples().len(), 1);
    assert_eq!(proxy(&demo, &[("url", &url)]).text(), title_triple("A"));
    sponge(&other, &url).assert_status(403);
    sponge(&server.anonymous(), &url).assert_status(401);
    let query = format!("DEFINE get:soft 'replace' SELECT ?o FROM <{url}> {{ ?s ?p ?o }}");
    assert_eq!(demo.select(&query), ["A"]);
    assert_eq!(other.select(&query), NONE);

    let described = demo.send("MGET", "rdf_sink/a.ttl", "").assert_status(200);
    assert_eq!(
        described.triples(),
        demo.get("rdf_sink/a.ttl?meta").triples()
    );
    other
        .send("MGET", &demo.path("rdf_sink/a.ttl"), "")
        .assert_status(403);
}

#[test]
fn the_command_sponges_with_no_server() {
    let site = MockSite::start();
    let url = site.put("/page", MockResponse::html("<title>Page</title>"));
    let sponge =
        |arguments: &[&str]| code_and_output(run(valise().arg("sponge").args(arguments), ""));

    let printed = sponge(&[
        &url,
        &site.allow_fetch_flag(),
        "--format=ntriples",
        "-H",
        "X-Key: 1",
    ]);
    assert_eq!(printed, (0, format!("<{url}> {TITLE} \"Page\" .\n")));
    assert_eq!(site.take_requests()[0].header("x-key"), Some("1"));
    let (code, error) = sponge(&[&url]);
    assert!(code == 1 && error.contains("--allow-fetch"), "{error}");
}

#[test]
fn resolvers_turn_other_schemes_into_urls() {
    let site = MockSite::start();
    site.put(
        "/doi/10.1000/182",
        MockResponse::turtle(title_triple("Handbook")),
    );
    site.put("/lsid", MockResponse::turtle(title_triple("Taxon")));
    let (doi, lsid) = (site.url("/doi/{id}"), site.url("/lsid?q={iri}"));
    let folder = config_folder(&format!(
        "[resolvers]\ndoi = '{doi}'\n'urn:lsid:' = '{lsid}'"
    ));
    let server = serve_with_config(folder.path(), &[&site.allow_fetch_flag()]);
    let demo = server.user("demo");

    let from = "FROM <doi:10.1000/182> FROM <urn:lsid:a.org:b&c> FROM <urn:x:no-resolver>";
    let query = format!("DEFINE get:soft 'soft' SELECT ?title {from} {{ [] dc:title ?title }}");
    assert_eq!(demo.select(&query), ["Handbook", "Taxon"]);
    assert_eq!(
        site.take_targets(),
        ["/doi/10.1000/182", "/lsid?q=urn:lsid:a.org:b%26c"]
    );
    sponge(&demo, "hdl:1/2")
        .assert_status(403)
        .assert_contains("[resolvers]");
}

#[test]
fn the_web_api_example_maps_its_json_and_does_not_leak_its_key() {
    let (site, elsewhere) = (MockSite::start(), MockSite::start());
    let json = r#"{"full_name": "harbour/tides", "description": "Tide tables", "topics": ["sea"],
        "created_at": "2020-01-02T03:04:05Z", "license": {"spdx_id": "MIT"}}"#;
    site.put(
        "/repos/harbour/tides",
        MockResponse::content("application/json", json),
    );
    site.put(
        "/repos/harbour/moved",
        MockResponse::redirect(&elsewhere.url("/a")),
    );
    let written = fs::read_to_string(project_path("examples/sponger/valise.toml")).unwrap();
    let written = written.replace("https://api.github.com", &site.url(""));
    let folder = config_folder(&written.replace("https://github.com", &site.url("/web")));
    fs::copy(
        project_path("examples/sponger/repository.rq"),
        folder.path().join("repository.rq"),
    )
    .unwrap();
    let server = serve_with_config(
        folder.path(),
        &[&site.allow_fetch_flag(), &elsewhere.allow_fetch_flag()],
    );
    let demo = server.user("demo");

    let url = site.url("/web/harbour/tides");
    sponge(&demo, &url).assert_status(200);
    let query = format!(
        "SELECT * FROM <{url}> {{ <{url}> dc:title ?a ; dc:subject ?b ; schema:license ?c }}"
    );
    assert_eq!(demo.select(&query), ["harbour/tides sea MIT"]);
    assert_eq!(
        site.take_requests()[0].header("authorization"),
        Some("Bearer your-token")
    );
    assert!(!demo.all_quads().concat().contains("your-token"));

    sponge(&demo, &site.url("/web/harbour/moved")).assert_status(502);
    assert_eq!(elsewhere.take_requests()[0].header("authorization"), None);
    site.take_requests();
    sponge(&demo, &site.url("/web/harbour/tides/keys")).assert_status(502);
    assert_eq!(site.take_targets(), ["/repos/harbour/tides%2Fkeys"]);
}

#[test]
fn an_api_key_in_a_url_is_hidden_and_never_sent_to_a_host_that_users_choose() {
    let site = MockSite::start();
    site.handle("/api", |request| {
        MockResponse::redirect(&request.target.replace("/api", "/v2"))
    });
    site.put(
        "/v2",
        MockResponse::content("application/json", r#"{"a": 1}"#),
    );
    let entry = |urls: &str, more: &str| {
        config_folder(&format!(
            "[[extractor]]\nname = 'api'\nurls = ['{urls}']\nkeys.KEY = 's3/cret'\n{more}"
        ))
    };
    let folder = entry(
        &site.url("/item/*"),
        &format!("fetch = '{}'", site.url("/api?id={1}&key={KEY}")),
    );
    let server = serve_with_config(folder.path(), &[&site.allow_fetch_flag()]);
    let demo = server.user("demo");

    sponge(&demo, &site.url("/item/7")).assert_status(200);
    assert_eq!(site.take_targets()[0], "/api?id=7&key=s3%2Fcret");
    let properties = demo
        .with("Depth", "1")
        .send("PROPFIND", "Sponged/", "")
        .assert_contains("key=$KEY");
    assert!(!properties.text().contains("cret"));

    for (urls, more) in [
        ("*", "fetch = 'http://{1}/a'"),
        ("http://a.example*", "headers.X-Key = '{KEY}'"),
    ] {
        let file = entry(urls, more);
        let listed = run(
            valise()
                .args(["extractors", "--config"])
                .arg(file.path().join("valise.toml")),
            "",
        );
        assert!(code_and_output(listed).1.contains("its host"));
    }
}

#[test]
#[ignore = "needs xsltproc"]
fn a_grddl_transformation_runs_only_if_it_is_registered() {
    let site = MockSite::start();
    let document = |transformation: &str| {
        let grddl = "xmlns:g='http://www.w3.org/2003/g/data-view#'";
        MockResponse::content(
            "text/xml",
            format!("<log {grddl} g:transformation='{transformation}'>Noon</log>"),
        )
    };
    let (known, unknown) = (
        site.put("/a", document("log.xsl")),
        site.put("/b", document("other.xsl")),
    );
    let page = site.put(
        "/c",
        MockResponse::html("<html><link rel='transformation' href='log.xsl'/>Dusk</html>"),
    );
    let folder = config_folder(&format!(
        "[[extractor]]\nname = 'log'\ntransformations = ['{}']\noutput = 'rdf+xml'
         command = ['xsltproc', '--nonet', 'log.xsl', '{{file}}']",
        site.url("/log.xsl")
    ));
    let stylesheet = r#"<rdf:RDF xsl:version="1.0" xmlns:xsl="http://www.w3.org/1999/XSL/Transform"
        xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#" xmlns:dc="http://purl.org/dc/elements/1.1/">
        <rdf:Description rdf:about="" dc:title="{/*}"/></rdf:RDF>"#;
    fs::write(folder.path().join("log.xsl"), stylesheet).unwrap();
    let server = serve_with_config(folder.path(), &[&site.allow_fetch_flag()]);
    let demo = server.user("demo");

    assert_eq!(
        sponge(&demo, &known).triples(),
        [format!("<{known}> {TITLE} \"Noon\"")]
    );
    sponge(&demo, &page).assert_contains("Dusk");
    sponge(&demo, &unknown).assert_status(200);
    assert_eq!(titles_in(&demo, &unknown), NONE);
    assert!(
        fetch_metadata(&demo, &unknown, "valise:warning")[0]
            .contains("other.xsl> is not registered")
    );
    assert_eq!(site.take_targets(), ["/a", "/b", "/c"]);
}
