//! Crawls, by command and from the pages.

use std::fs;
use std::sync::mpsc;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use crate::support::*;

const NO_DELAY: &str = "--crawl-delay=0";

/// Serves a page with these space-separated links, whose title is its path.
fn add_page(site: &MockSite, path: &str, links: &str) -> String {
    let anchors = links
        .split_whitespace()
        .map(|href| format!("<a href='{href}'>link</a>"));
    site.put(
        path,
        MockResponse::html(format!(
            "<title>{path}</title>{}",
            String::from_iter(anchors)
        )),
    )
}

/// Runs a crawl to its end, into a folder in demo's home. `flags` are separated by spaces.
fn crawl(server: &TestServer, url: &str, folder: &str, flags: &str) -> (i32, String) {
    let folder = format!("/DAV/home/demo/{folder}");
    let mut arguments = vec!["crawl", "add", url, &folder, "--wait"];
    arguments.extend(flags.split_whitespace());
    code_and_output(server.try_command(&arguments, ""))
}

#[test]
fn a_crawl_keeps_to_its_site_its_depth_and_robots_txt() {
    let (site, other) = (MockSite::start(), MockSite::start());
    let rules = "User-agent: *\nDisallow: /\n\nUser-agent: valise\nDisallow: /private\n";
    site.put("/robots.txt", MockResponse::content("text/plain", rules));
    let links = format!(
        "a a#part b/ private/x to-private away gone mailto:a@example.org {}",
        other.url("/")
    );
    let start = add_page(&site, "/", &links);
    add_page(&site, "/a", "/ b/");
    add_page(&site, "/b/", "c ../data.ttl");
    add_page(&site, "/b/c", "too-deep");
    site.put("/data.ttl", MockResponse::turtle(title_triple("data")));
    site.put("/to-private", MockResponse::redirect("/private/y"));
    site.put("/away", MockResponse::redirect(&other.url("/")));
    let server = site.server(&[NO_DELAY, &other.allow_fetch_flag()]);
    let demo = server.user("demo");

    let (code, report) = crawl(&server, &start, "site", "--depth 2");
    assert!(
        report.ends_with("Crawl 1 is done: 5 fetched, 1 failed, 3 skipped\n"),
        "{report}"
    );
    assert!(
        code == 1
            && report.contains("/gone>: it answered 404")
            && report.contains("robots.txt disallows it")
    );
    assert_eq!(
        site.take_targets().join(" "),
        "/ /a /away /b/ /b/c /data.ttl /gone /robots.txt /to-private"
    );
    assert_eq!(other.take_targets(), NONE);
    assert_eq!(demo.objects(&site.url("/b/c")), ["/b/c"]);
    assert_eq!(demo.titles(), ["/", "/a", "/b/", "/b/c", "data"]);
    assert_eq!(server.anonymous().titles(), NONE);

    site.put("/robots.txt", MockResponse::status(500));
    assert!(
        crawl(&server, &start, "again", "")
            .1
            .contains("robots.txt>: it answered 500")
    );
    assert_eq!(site.take_targets(), ["/robots.txt"]);
}

#[test]
fn patterns_a_limit_and_the_switch_for_extraction_narrow_a_crawl() {
    let site = MockSite::start();
    let start = add_page(&site, "/", "doc/1 doc/2 doc/3.zip blog");
    ["/doc/1", "/doc/2", "/blog"]
        .iter()
        .for_each(|path| drop(add_page(&site, path, "")));
    let server = site.server(&[NO_DELAY]);
    let demo = server.user("demo");

    assert_eq!(
        crawl(
            &server,
            &start,
            "a",
            "--include */doc/* --exclude *.zip --no-extraction"
        )
        .0,
        0
    );
    assert_eq!(
        site.take_targets(),
        ["/", "/doc/1", "/doc/2", "/robots.txt"]
    );
    assert_eq!((demo.list("a/").len(), demo.titles().len()), (3, 0));

    let (_, report) = crawl(&server, &start, "a", "--limit 2");
    assert!(
        report.contains("2 fetched; pages were left out at its limit of 2"),
        "{report}"
    );
    assert_eq!(demo.titles(), ["/", "/doc/1"]);
}

#[test]
fn links_are_chosen_by_see_also_or_a_query_and_a_mapping_scrapes_each_page() {
    let (site, other) = (MockSite::start(), MockSite::start());
    let far = other.put("/far", MockResponse::turtle(title_triple("Far")));
    let data = site.put(
        "/data",
        MockResponse::turtle(format!(
            "<> <http://www.w3.org/2000/01/rdf-schema#seeAlso> <{far}> ; <urn:x:p> <no> ."
        )),
    );
    let listing = |price, next| {
        MockResponse::html(format!(
            "<b>{price}</b><a href=no>No</a><a rel=next href={next}>Next</a>"
        ))
    };
    let start = site.put("/1", listing(10, 2));
    site.put("/2", listing(20, 1));
    let server = site.server(&[NO_DELAY, &other.allow_fetch_flag()]);
    let demo = server.user("demo");

    assert_eq!(crawl(&server, &data, "a", "--follow see-also").0, 0);
    assert_eq!(demo.titles(), ["Far"]);

    let [links, mapping] = ["links.rq", "mapping.rq"].map(|name| server.temp_path(name));
    fs::write(
        &links,
        "SELECT ?link { [] attribute:rel 'next' ; attribute:href ?link }",
    )
    .unwrap();
    fs::write(
        &mapping,
        "CONSTRUCT { <> schema:price ?price } { [] element:b/rdf:value ?price }",
    )
    .unwrap();
    let flags = format!(
        "--follow {} --mapping {}",
        links.display(),
        mapping.display()
    );
    assert_eq!(crawl(&server, &start, "b", &flags).0, 0);
    assert_eq!(
        demo.select("SELECT * { ?page schema:price ?price }"),
        [site.url("/1 10"), site.url("/2 20")]
    );
    assert!(!site.take_targets().contains(&"/no".to_owned()));

    assert!(
        crawl(&server, &start, "b", &flags)
            .1
            .contains("is not empty")
    );
    assert!(
        crawl(
            &server,
            &start,
            "c",
            &format!("--follow {}", mapping.display())
        )
        .1
        .contains("must be a SELECT")
    );
}

#[test]
fn a_crawl_pauses_between_requests_and_obeys_a_longer_crawl_delay() {
    let (site, times) = (MockSite::start(), Arc::new(Mutex::new(Vec::new())));
    let start = add_page(&site, "/", "a b c");
    for path in ["/a", "/b", "/c"] {
        let times = Arc::clone(&times);
        site.handle(path, move |_| {
            times.lock().unwrap().push(Instant::now());
            MockResponse::html("")
        });
    }
    let server = site.server(&["--crawl-delay=0.2"]);
    server.user("demo");

    // These are lower bounds, so a busy machine cannot break them. Four requests precede that for
    // the last page.
    for (rules, min_millis) in [("", 800), ("User-agent: *\nCrawl-delay: 0.6", 2_000)] {
        site.put("/robots.txt", MockResponse::content("text/plain", rules));
        let began = Instant::now();
        assert_eq!(crawl(&server, &start, "a", "").0, 0);
        assert!(
            *times.lock().unwrap().last().unwrap() - began >= Duration::from_millis(min_millis)
        );
    }
}

#[test]
fn a_crawl_resumes_after_a_kill_and_runs_again_on_schedule() {
    let (site, (reached, arrival)) = (MockSite::start(), mpsc::channel());
    let start = add_page(&site, "/", "a");
    add_page(&site, "/a", "b");
    site.handle_raw("/b", move |_, stream| {
        reached.send(()).unwrap();
        std::io::copy(stream, &mut std::io::sink()).map(drop)
    });
    let mut server = site.server(&[NO_DELAY]);
    server.user("demo");

    assert_eq!(
        server.command(&["crawl", "add", &start, "/DAV/home/demo/a"], ""),
        "1\n"
    );
    arrival.recv().unwrap();
    server.kill();
    assert!(
        code_and_output(server.try_command(&["crawl", "show", "1", "--wait"], ""))
            .1
            .contains("no server is running")
    );
    add_page(&site, "/b", "");
    site.take_requests();
    server.restart();
    assert!(
        server
            .command(&["crawl", "show", "1", "--wait"], "")
            .contains("done: 3 fetched")
    );
    assert_eq!(site.take_targets(), ["/b", "/robots.txt"]);

    let (demo, news) = (
        server.signed_in("demo"),
        site.put("/news", MockResponse::turtle(title_triple("Old"))),
    );
    crawl(&server, &news, "b", "--every 1s");
    site.put("/news", MockResponse::turtle(title_triple("New")));
    eventually("it runs again", || {
        (demo.objects(&news) == ["New"]).then_some(())
    });
    server.command(&["crawl", "stop", "2"], "");
    server.command(&["crawl", "remove", "1"], "");
    assert!(
        server
            .command(&["crawl", "list"], "")
            .starts_with("2\tstopped\t")
    );
    assert_eq!(demo.list("a/").len(), 3);
}

#[test]
fn a_crawl_stops_with_the_reason_when_no_page_can_be_kept() {
    let site = MockSite::start();
    let start = add_page(&site, "/", "a b");
    let server = site.server(&[NO_DELAY]);
    server.user("demo");
    server.command(&["user", "quota", "demo", "10"], "");

    let (code, report) = crawl(&server, &start, "a", "");
    assert!(
        code == 1 && report.contains("stopped: 0 fetched, 1 waiting; ") && report.contains("quota"),
        "{report}"
    );
}

#[test]
fn crawls_are_run_and_watched_from_the_pages_by_their_owners() {
    let site = MockSite::start();
    let start = add_page(&site, "/", "<b>gone");
    let server = site.server(&[NO_DELAY]);
    let demo = server.user("demo");
    server.user("other");
    let (browser, stranger) = (server.browser("demo"), server.browser("other"));
    let add = |client: &Client, folder| {
        let defaults = [
            ("action", "add"),
            ("depth", "1"),
            ("limit", "9"),
            ("extracts", "on"),
        ];
        client.submit(
            "/crawls",
            &[&defaults[..], &[("url", &start), ("folder", folder)]].concat(),
        )
    };

    let rejected = add(&stranger, "/DAV/home/demo/site").assert_status(403);
    assert_eq!(
        rejected.attributes("input[name=url]", "value"),
        [start.as_str()]
    );
    add(&browser, "site").assert_status(303);
    let page = eventually("it ends", || {
        Some(browser.page("/crawls")).filter(|page| page.select_text("form .badge") == ["done"])
    });
    assert_eq!(page.select_text("section strong"), ["1 fetched, 1 failed"]);
    assert!(page.select_text(".remarks li")[0].contains("404"));
    assert_eq!(demo.titles(), ["/"]);

    assert_eq!(stranger.page("/crawls").select_text("section"), NONE);
    let remove = [("action", "remove"), ("number", "1")];
    stranger.submit("/crawls", &remove).assert_status(404);
    browser.submit("/crawls", &remove).assert_status(303);
    assert_eq!(browser.page("/crawls").select_text("section"), NONE);
}

#[test]
fn robots_txt_is_read_as_rfc_9309_says() {
    let site = MockSite::start();
    let start = add_page(&site, "/", "~joe %7Eann caf%C3%A9 a.pdf a.pdf?x a/b");
    let server = site.server(&[NO_DELAY]);
    server.user("demo");
    for (rules, expected) in [
        (
            "User-agent: *\nDisallow: /%7ejoe\nDisallow: /~ann\nDisallow: /café\nDisallow: /*.pdf$",
            "/ /a.pdf?x /a/b",
        ),
        (
            "User-agent: Valise\nCrawl-delay: 0\nUser-agent: other\nDisallow: /",
            "",
        ),
        ("User-agent: *\nDisallow:\nDisallow: /", ""),
        (
            "\u{feff}User-agent: valise/1\rDisallow: /\rUser-agent: *\rAllow: /~\r\
             USER-AGENT: VALISE\rAllow: /$ # the front page\rDisallow: /a/\rAllow: /a/",
            "/ /a/b",
        ),
    ] {
        site.put("/robots.txt", MockResponse::content("text/plain", rules));
        crawl(&server, &start, "site", "");
        let mut targets = site.take_targets();
        targets.retain(|target| target != "/robots.txt");
        assert_eq!(targets.join(" "), expected, "{rules}");
    }
}

#[test]
fn the_user_agent_names_a_contact() {
    let site = MockSite::start();
    let start = add_page(&site, "/", "");
    for (flag, contact) in [
        (
            "--base-url=https://drive.example",
            " (+https://drive.example)",
        ),
        ("--fetch-contact=ann@example.org", " (+ann@example.org)"),
        ("--fetch-contact=", ""),
    ] {
        let server = site.server(&[NO_DELAY, flag]);
        server.user("demo");
        assert_eq!(crawl(&server, &start, "site", "").0, 0);
        let expected = format!("Valise/{}{contact}", env!("CARGO_PKG_VERSION"));
        let requests = site.take_requests();
        let agents = Vec::from_iter(requests.iter().map(|request| request.header("user-agent")));
        assert_eq!(agents, [Some(expected.as_str()); 2]);
    }
}
