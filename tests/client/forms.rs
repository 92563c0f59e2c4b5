//! What the pages' forms say and where they lead.

use crate::external::shell;
use crate::support::*;

#[test]
fn a_notice_says_what_happened_and_cannot_be_forged() {
    let server = TestServer::start();
    let (demo, browser) = (server.user("demo"), server.browser("demo"));
    demo.mkcol("Trips");
    demo.put("a.txt", "a");
    let act =
        |path: &str, fields: &[(&str, &str)]| browser.notice_after(&format!("{path}?do"), fields);
    assert_eq!(
        act("a.txt", &[("action", "rename"), ("name", "a.txt")]),
        "The name is unchanged."
    );
    assert_eq!(
        act("a.txt", &[("action", "rename"), ("name", "b.txt")]),
        "Renamed to b.txt."
    );
    assert_eq!(
        act("b.txt", &[("action", "not-private")]),
        "Nothing was changed."
    );
    assert_eq!(
        act(
            "",
            &[
                ("action", "move-chosen"),
                ("chosen", "b.txt"),
                ("typed", "Trips")
            ]
        ),
        "Moved b.txt to demo/Trips."
    );

    let deleted = browser.submit(
        "Trips/?do",
        &[
            ("action", "delete-chosen"),
            ("chosen", "b.txt"),
            ("sort", "-size"),
            ("page", "2"),
        ],
    );
    let next = deleted.header("location").unwrap();
    assert!(
        next.starts_with("/DAV/home/demo/Trips/?sort=-size&page=2&done=Deleted+b.txt"),
        "{next}"
    );
    assert_eq!(
        browser
            .page(&next.replace("Deleted", "Forged"))
            .select_text(".toast"),
        NONE
    );
    assert_eq!(
        server.browser("demo").page(next).select_text(".toast"),
        NONE
    );
}

#[test]
fn errors_for_a_browser_speak_of_no_tools_and_open_no_dialog() {
    let server = TestServer::start();
    let script = server.user("demo").with("X-Requested-With", "Valise");
    assert_eq!(
        script.put("missing/a.txt", "a").text(),
        "the folder /DAV/home/demo/missing/ does not exist\n"
    );
    assert!(
        !script
            .put("Public", "a")
            .assert_status(405)
            .text()
            .contains("curl")
    );
    let signed_out = server
        .anonymous()
        .with("X-Requested-With", "Valise")
        .put("a.txt", "a")
        .assert_status(401);
    assert_eq!(signed_out.header("www-authenticate"), Some("Cookie"));
    script
        .put(
            "rdf_sink/a.ttl",
            "<urn:x:s> <urn:x:p> 1 .\n<urn:x:s> oops 2 .",
        )
        .assert_contains("\n2 | <urn:x:s> oops 2 .");
}

#[test]
fn the_administration_page_changes_only_what_was_asked_and_says_what_remains() {
    let server = TestServer::start();
    server.user("demo");
    server.run("user quota demo 2GiB");
    server.token("demo", "");
    let admin = server.browser("admin");
    let shown = admin
        .page("/admin")
        .attributes("[aria-label='The quota of demo']", "value")
        .remove(0);
    assert_eq!(
        admin.notice_after(
            "/admin",
            &[
                ("action", "quota-of-user"),
                ("name", "demo"),
                ("quota", &shown)
            ]
        ),
        "The quota is unchanged."
    );
    let reset = |again| {
        [
            ("action", "password-of-user"),
            ("name", "demo"),
            ("password", "new"),
            ("again", again),
        ]
    };
    admin.submit("/admin", &reset("mew")).assert_status(400);
    assert_eq!(
        admin.notice_after("/admin", &reset("new")),
        "demo has a new password, and is signed out. They keep 1 token, which you can revoke below."
    );
}

#[test]
fn a_listing_has_badges_and_a_page_has_every_version() {
    let server = TestServer::start();
    let (demo, browser) = (server.user("demo"), server.browser("demo"));
    server.user("ann");
    (0..36).for_each(|number| drop(demo.put("a.txt", number.to_string())));
    server.share("a.txt", "--read ann");
    server.link("a.txt", "");
    assert_eq!(
        browser
            .page("")
            .select_text(".listing :is(.shared, .link, .public)"),
        ["public", "shared", "link"]
    );
    assert_eq!(
        browser
            .page("a.txt?info")
            .select_text("[value=restore]")
            .len(),
        35
    );
    let theirs = server.browser("ann").in_home_of("demo");
    assert_eq!(
        theirs.page("").select_text(".listing :is(.shared, .link)"),
        NONE
    );
    for href in theirs
        .page("a.txt?info")
        .attributes("main a[href^='/DAV']", "href")
        .into_iter()
        .chain(theirs.page("").attributes("main a[href^='/DAV']", "href"))
    {
        assert_eq!(theirs.get(&href).status, 200, "{href}");
    }
}

#[test]
fn the_query_page_takes_a_long_query_and_keeps_negative_numbers() {
    let server = TestServer::start();
    let browser = server.anonymous_browser();
    let query = format!(
        "SELECT ?n {{ VALUES ?n {{ '-400' '-4+A1' }} }} # {}",
        "long ".repeat(20_000)
    );
    let page = browser
        .submit("/sparql?page", &[("query", &query)])
        .assert_status(200);
    assert_eq!(
        page.select_text("[form=download]"),
        ["Spreadsheet", "CSV", "JSON", "XML"]
    );
    let sheet = browser.submit("/sparql", &[("query", &query), ("format", "spreadsheet")]);
    assert_eq!(sheet.text(), "\u{feff}n\r\n-400\r\n\"'-4+A1\"\r\n");
    browser
        .query("SELECT ?s ?place (COUNT(*) AS ?n) { ?s ?place ?o } GROUP BY ?s")
        .assert_status(400)
        .assert_contains("?place");
}

#[test]
fn crawled_pages_show_once_with_their_title_and_source_and_an_empty_crawl_fails() {
    let site = MockSite::start();
    let start = site.put(
        "/",
        MockResponse::html("<title>Start</title><a href='old'>.</a><a href='new'>.</a>"),
    );
    site.put("/old", MockResponse::redirect("/new"));
    let page = site.put(
        "/new",
        MockResponse::html("<title>New</title><a href='/'>.</a>"),
    );
    let server = site.server(&["--crawl-delay=0"]);
    server.user("demo");
    server.run(&format!("crawl add {start} /DAV/home/demo/site --wait"));
    server.try_command(
        &[
            "crawl",
            "add",
            &site.url("/missing"),
            "/DAV/home/demo/none",
            "--wait",
        ],
        "",
    );
    let browser = server.browser("demo");
    let mut shown = browser.page("site/").select_text(".listing .title");
    shown.sort();
    assert_eq!(shown, ["New", "Start", &start, &page]);
    assert_eq!(
        browser.page("/crawls").select_text(".line .badge"),
        ["failed", "done"]
    );
}

#[test]
#[ignore = "needs Chromium and Playwright"]
fn a_team_works_in_its_browsers() {
    let server = TestServer::start();
    let (demo, _) = (server.user("demo"), server.user("ann"));
    shell(
        &server,
        &format!(
            "python3 '{}' {}",
            project_path("tests/browser_team.py").display(),
            server.address
        ),
    );
    assert_eq!(demo.get("large.bin").body.len(), 20 << 20);
    server.assert_undamaged();
}
