//! The pages of folders, files and queries.

use crate::external::shell;
use crate::support::*;

fn listed_names(page: &Response) -> Vec<String> {
    page.select_text(".listing .name")
}

fn sparql_url(query: &str) -> String {
    format!("/sparql?{}", form(&[("query", query)]))
}

#[test]
fn a_folder_lists_what_may_be_read_sorted_and_in_pages() {
    let server = TestServer::start();
    let demo = server.user("demo");
    for number in 1..=101 {
        demo.put(&format!("Public/n{number}.bin"), vec![1; 200 - number]);
    }
    demo.put("Public/%C3%89t%C3%A9.odt", fixture("odf/report.odt"));
    demo.put("Public/hidden.txt", "");
    demo.set_mode("Public/hidden.txt", PRIVATE);
    demo.mkcol("Public/zoo/");
    let visitor = server.anonymous_browser().in_home_of("demo");

    let first = visitor.page("Public/");
    assert_eq!(
        listed_names(&first)[..4],
        ["zoo", "Été.odt", "n1.bin", "n2.bin"]
    );
    assert_eq!(
        first.select_text(".listing .title"),
        demo.metadata_values("Public/%C3%89t%C3%A9.odt", "dc:title")
    );
    assert_eq!(first.select_text("td.state")[1], "extracted public");
    assert_eq!(first.select_text("[data-upload], [name=chosen]"), NONE);
    let next = first.attributes("[rel=next]", "href").remove(0);
    assert_eq!(
        listed_names(&visitor.page(&format!("Public/{next}"))),
        ["n99.bin", "n100.bin", "n101.bin"]
    );
    assert_eq!(
        listed_names(&visitor.page("Public/?sort=size"))[1],
        "n101.bin"
    );
    assert_eq!(visitor.page("/").select_text(".cards a"), ["demo/Public"]);
    for path in [
        "Public/hidden.txt?info",
        "Public/hidden.txt?thumbnail",
        "missing?info",
        "Public/?deleted",
    ] {
        visitor.get(path).assert_status(401);
    }
    assert!(demo.get("Public/").text().starts_with("http://"));
}

#[test]
fn forms_make_rename_move_delete_and_restore() {
    let server = TestServer::start();
    let (demo, browser) = (server.user("demo"), server.browser("demo"));
    let act = |path: &str, fields: &[(&str, &str)]| browser.submit(&format!("{path}?do"), fields);
    for name in ["a.txt", "b%0A%25.txt"] {
        demo.put(name, "first");
    }
    act("", &[("action", "folder"), ("name", "New & old")]).assert_status(303);
    act("a.txt", &[("action", "rename"), ("name", "Public")])
        .assert_status(409)
        .assert_contains("already something called Public");
    let renamed = act("a.txt", &[("action", "rename"), ("name", "c.txt")]);
    let next = browser.page(renamed.header("location").unwrap());
    assert_eq!(
        next.select_text(".toast, h1"),
        ["Renamed to c.txt.", "c.txt"]
    );
    let chosen = browser.page("").attributes("[name=chosen]", "value");
    act(
        "",
        &[
            ("action", "move-chosen"),
            ("to", "demo/New & old"),
            ("chosen", &chosen[3]),
            ("chosen", &chosen[4]),
        ],
    )
    .assert_status(303);
    assert_eq!(demo.list("New%20%26%20old/"), ["b%0A%25.txt", "c.txt"]);

    act("", &[("action", "delete-chosen"), ("chosen", &chosen[0])]).assert_status(303);
    let deleted = browser.page("?deleted");
    assert_eq!(listed_names(&deleted), ["New & old"]);
    let version = deleted.attributes("[name=version]", "value").remove(0);
    act(
        "New%20%26%20old/",
        &[("action", "restore"), ("version", &version)],
    )
    .assert_status(303);
    act(
        "New%20%26%20old/c.txt",
        &[("action", "move"), ("to", "/demo/")],
    )
    .assert_status(303);

    demo.put("c.txt", "second");
    let version = browser
        .page("c.txt?info")
        .attributes("[name=version]", "value")
        .remove(0);
    act("c.txt", &[("action", "restore"), ("version", &version)]).assert_status(303);
    assert_eq!(browser.page("c.txt?info").select_text(".body"), ["first"]);
}

#[test]
fn only_the_owner_shares_and_only_writers_change() {
    let server = TestServer::start();
    let (demo, _) = (server.user("demo"), server.user("eve"));
    let (owner, eve) = (
        server.browser("demo"),
        server.browser("eve").in_home_of("demo"),
    );
    demo.put("a.txt", "a");
    eve.get("a.txt?info").assert_status(403);

    owner
        .submit("a.txt?do", &[("action", "grant"), ("who", "nobody")])
        .assert_status(400);
    owner
        .submit("a.txt?do", &[("action", "grant"), ("who", "eve")])
        .assert_status(303);
    owner
        .submit("a.txt?do", &[("action", "describe"), ("tags", "x, y")])
        .assert_status(303);
    let page = eve.page("a.txt?info");
    assert_eq!(page.select_text("main form"), NONE);
    assert_eq!(page.select_text("[href^='/tag/']"), ["x", "y"]);
    assert!(
        eve.page("/")
            .select_text(".cards a")
            .iter()
            .any(|link| link.contains("demo/a.txt"))
    );
    for action in ["grant", "revoke", "public", "private", "describe", "delete"] {
        eve.submit(
            "a.txt?do",
            &[("action", action), ("who", "eve"), ("tags", "z")],
        )
        .assert_status(403);
    }
    owner.submit("a.txt?do", &[("action", "public")]);
    server
        .anonymous()
        .get("/DAV/home/demo/a.txt")
        .assert_status(200);
    owner.submit("a.txt?do", &[("action", "private")]);
    eve.get("a.txt").assert_status(403);
}

#[test]
fn a_failed_load_shows_its_line_and_a_loaded_file_its_rdf() {
    let server = TestServer::start();
    let (demo, browser) = (server.user("demo"), server.browser("demo"));
    let bad = format!(
        "{}<urn:x:é> <urn:x:p> \"é\" oops .\r\n{}",
        title_triple("First").replace('\n', "\r\n"),
        title_triple("Last")
    );
    let lenient = demo.with("Prefer", "handling=lenient");
    for (path, content) in [
        ("rdf_sink/bad.ttl", bad.clone().into()),
        ("rdf_sink/bad.ttl.gz", gzip(&bad)),
    ] {
        lenient.put(path, content);
        let page = browser.page(&format!("{path}?info"));
        assert_eq!(
            page.select_text(".excerpt"),
            ["2<urn:x:é> <urn:x:p> \"é\" oops ."]
        );
        assert_eq!(page.select_text(".excerpt mark"), ["o"]);
    }
    demo.put(
        "rdf_sink/good.ttl",
        "<urn:x:s> <http://purl.org/dc/elements/1.1/titel> 'Slip' .",
    );
    let sink = browser
        .page("rdf_sink/")
        .assert_contains("line 2, column 25");
    assert_eq!(
        sink.select_text("[data-live] td.state"),
        ["failed", "failed", "loaded · 1 triple"]
    );
    assert!(sink.select_text(".remarks li")[0].contains("title"));

    let page = browser.page("rdf_sink/good.ttl?info");
    let downloads = page.attributes("aside [download]", "href");
    let counts = downloads
        .iter()
        .map(|href| browser.page(href).triples().len());
    assert_eq!(
        Vec::from_iter(counts.map(|count| count == 1)),
        [[true; 6].as_slice(), &[false; 4]].concat()
    );
    let query = page
        .attributes(".heading [href^='/sparql']", "href")
        .remove(0);
    assert_eq!(
        browser.page(&query).select_text("td"),
        ["urn:x:s", "dc:titel", "Slip"]
    );
}

#[test]
fn a_thumbnail_is_small_upright_and_made_once() {
    let server = TestServer::start();
    let demo = server.user("demo");
    let mut png = std::io::Cursor::new(Vec::new());
    image::RgbaImage::new(1200, 600)
        .write_to(&mut png, image::ImageFormat::Png)
        .unwrap();
    demo.put("clear.png", png.into_inner());
    demo.put("photo.jpg", fixture("image/photo.jpg"));
    demo.put("broken.png", &fixture("image/chart.png")[..40]);
    let thumbnail = |path: &str| {
        image::load_from_memory(&demo.page(&format!("{path}?thumbnail")).body)
            .unwrap()
            .into_rgb8()
    };

    server.await_index();
    let readings = server.metric("readings_total");
    let clear = thumbnail("clear.png");
    assert_eq!(server.metric("readings_total"), readings + 1);
    assert_eq!(
        (clear.dimensions(), clear[(0, 0)].0),
        ((480, 240), [255; 3])
    );
    assert_eq!(demo.metadata_values("photo.jpg", "exif:orientation"), ["6"]);
    assert_eq!(
        [thumbnail("photo.jpg").height().to_string()],
        *demo.metadata_values("photo.jpg", "exif:width")
    );
    demo.get("broken.png?thumbnail")
        .assert_status(404)
        .assert_contains("no thumbnail");
    demo.all_quads();
    let readings = server.metric("readings_total");
    thumbnail("clear.png");
    assert_eq!(server.metric("readings_total"), readings);
}

#[test]
fn the_query_page_runs_its_examples_and_marks_an_error() {
    let server = TestServer::start();
    let (demo, browser) = (server.user("demo"), server.browser("demo"));
    for name in [
        "image/photo.jpg",
        "odf/report.odt",
        "ical/meeting.ics",
        "pdf/needs-password.pdf",
    ] {
        demo.put(name.split_once('/').unwrap().1, fixture(name));
    }
    let examples = browser.page("/sparql").attributes(".chips a", "href");
    assert!(examples.len() > 5);
    for example in examples {
        let page = browser.page(&example);
        assert_ne!(page.select_text("td"), NONE, "{example}");
        assert_eq!(
            server.anonymous_browser().page(&example).select_text("td"),
            NONE
        );
        let downloads = page.attributes("[download]", "href");
        assert_ne!(downloads, NONE, "{example}");
        for download in downloads {
            assert!(
                !browser
                    .page(&format!("/sparql{download}"))
                    .text()
                    .contains("<html")
            );
        }
    }
    let error_page = browser
        .get(&sparql_url("SELECT *\r\n{ ?s ?p ?o ] }"))
        .assert_status(400);
    assert_eq!(error_page.select_text(".excerpt"), ["2{ ?s ?p ?o ] }"]);
    assert_eq!(error_page.select_text(".excerpt mark"), ["]"]);
    browser
        .get(&sparql_url("CLEAR GRAPH <urn:x:g>"))
        .assert_status(400)
        .assert_contains("only reads");
    assert_eq!(
        browser.page(&sparql_url("ASK {}")).select_text("td"),
        ["true"]
    );
    let large = browser.page(&sparql_url(
        "CONSTRUCT { [] ?p ?o } { ?s ?p ?o . ?a ?b ?c }",
    ));
    assert_eq!(large.select_text("strong"), ["The first 500 rows"]);
}

#[test]
fn a_spreadsheet_carries_no_formula() {
    let server = TestServer::start();
    let values = r#"'=1+1' ' @SUM(A1)' '-2+3' 'a;=b' '\t+x' 'say "é"' -5 '-1+cmd'^^xsd:integer"#;
    let query = sparql_url(&format!("SELECT ?v {{ VALUES ?v {{ {values} }} }}"));
    let response = server
        .anonymous()
        .get(&format!("{query}&format=spreadsheet"));
    let expected = [
        "\u{feff}v",
        "\"'=1+1\"",
        "\" '@SUM(A1)\"",
        "\"'-2+3\"",
        "\"a;'=b\"",
        "\"\t'+x\"",
        "\"say \"\"é\"\"\"",
        "-5",
        "\"'-1+cmd\"",
    ];
    assert_eq!(Vec::from_iter(response.text().lines()), expected);
}

#[test]
fn user_supplied_text_is_escaped_on_every_page() {
    let server = TestServer::start();
    let (demo, browser) = (server.user("demo"), server.browser("demo"));
    let text = "\"'><img id=planted src=x>";
    let name =
        percent_encoding::utf8_percent_encode(text, percent_encoding::NON_ALPHANUMERIC).to_string();
    demo.mkcol(&name);
    let file = format!("{name}/{name}.md");
    demo.put(
        &file,
        format!("---\ntitle: |\n  {text}\nauthor: |\n  {text}\n---\n</div>{text}"),
    );
    demo.copy(&file, &format!("{name}/gone{name}"));
    demo.delete(&format!("{name}/gone{name}"));
    browser
        .submit(
            &format!("{file}?do"),
            &[("action", "describe"), ("tags", text)],
        )
        .assert_status(303);
    demo.put(
        "rdf_sink/a.ttl",
        format!("<javascript:alert(1)> <javascript:p> <javascript:alert(2)>, {text:?} ."),
    );
    demo.with("Prefer", "handling=lenient")
        .put(&format!("rdf_sink/{name}.ttl"), text);
    demo.put(
        "a.vcf",
        format!("BEGIN:VCARD\nVERSION:4.0\nFN:{text}\nORG:{text}\nEND:VCARD\n"),
    );

    let paths = [
        String::new(),
        format!("{name}/"),
        format!("{name}/?deleted"),
        format!("{file}?info"),
        "rdf_sink/".into(),
        "rdf_sink/a.ttl?info".into(),
        format!("rdf_sink/{name}.ttl?info"),
        format!("/search?q=planted+{name}&author={name}&tag={name}"),
        "/search".into(),
        "/search?view=contacts".into(),
        format!("/tag/{name}"),
        "/dataspace/demo".into(),
        "/about?iri=javascript:alert(1)".into(),
        sparql_url(&format!("SELECT * {{ ?s ?p ?o }} # </textarea>{text}")),
        format!("/sign-in?next={name}"),
        format!("missing{name}?info"),
    ];
    for path in paths {
        let page = browser
            .with("Prefer", "wait=60")
            .get(&path)
            .assert_contains("planted");
        assert_eq!(
            page.select_text("#planted, [href^=javascript], [style], script:not([nonce])"),
            NONE,
            "{path}"
        );
        let nonce = page.attributes("script", "nonce").remove(0);
        let policy = page.header("content-security-policy").unwrap();
        assert!(policy.starts_with(&format!("default-src 'none'; script-src 'nonce-{nonce}';")));
    }
}

#[test]
#[ignore = "needs Chromium and Playwright"]
fn a_browser_uploads_finds_and_publishes_a_photo() {
    let server = TestServer::start();
    let demo = server.user("demo");
    let script = project_path("tests/browser.py");
    shell(
        &server,
        &format!("python3 '{}' {}", script.display(), server.address),
    );
    assert_eq!(
        demo.metadata_values("rdf_sink/bad.ttl", "valise:status"),
        ["failed"]
    );
    assert_eq!(
        server
            .anonymous()
            .get("/DAV/home/demo/trips/photo.jpg")
            .body,
        fixture("image/photo.jpg")
    );
}

#[test]
fn the_front_page_is_html_for_any_client_that_prefers_it() {
    let server = TestServer::start();
    for (accept, expected) in [("text/html", "text/html"), ("*/*", "text/plain")] {
        let response = server
            .anonymous()
            .with("Accept", accept)
            .get("/")
            .assert_status(200);
        assert!(
            response
                .header("content-type")
                .unwrap()
                .starts_with(expected)
        );
    }
}
