//! The outbound client's address guard and limits. Every address here is a mock that the test
//! starts.

use std::io::Write;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread::sleep;
use std::time::Duration;

use crate::sponger::sponge;
use crate::support::*;

#[test]
fn every_way_to_fetch_needs_a_user_and_a_listed_address() {
    let (site, unlisted) = (MockSite::start(), MockSite::start());
    let try_all = |client: &Client, url: &str| {
        [
            sponge(client, url),
            client.get(&format!("/proxy/rdf?{}", form(&[("url", url)]))),
            client.query(&format!("DEFINE get:soft 'soft' ASK FROM <{url}> {{}}")),
            client.query(&format!("DEFINE input:grab-iri <{url}> ASK {{}}")),
            client.query(&format!("ASK {{ SERVICE <{url}> {{ ?s ?p ?o }} }}")),
            client.update(&format!("LOAD <{url}>")),
        ]
    };
    let mut server = site.server(&[]);
    let demo = server.user("demo");

    for response in try_all(&server.anonymous(), &site.url("/a")) {
        response.assert_status(401);
    }
    for response in try_all(&demo.with("Origin", "https://example.org"), &site.url("/a")) {
        response.assert_status(403);
    }
    assert_eq!(site.take_targets(), NONE);
    let by_name = unlisted.url("/a").replace("127.0.0.1", "localhost");
    let as_a_number = unlisted.url("/a").replace("127.0.0.1", "2130706433");
    let by_redirect = site.put("/away", MockResponse::redirect(&unlisted.url("/a")));
    for url in [unlisted.url("/a"), by_name, as_a_number, by_redirect] {
        for response in try_all(&demo, &url) {
            response.assert_status(403).assert_contains("--allow-fetch");
        }
    }
    assert_eq!(unlisted.take_targets(), NONE);
    let to_a_file = site.put("/file", MockResponse::redirect("file:///nothing"));
    for url in ["file:///nothing", &to_a_file] {
        sponge(&demo, url)
            .assert_status(403)
            .assert_contains("only http and https");
    }

    site.take_requests();
    server.restart_with("--no-fetch");
    for response in try_all(&server.signed_in("demo"), &site.url("/a")) {
        response.assert_status(403).assert_contains("--no-fetch");
    }
    assert_eq!(site.take_targets(), NONE);
}

#[test]
fn credentials_reach_only_the_origin_that_they_were_given_for() {
    let (site, other) = (MockSite::start(), MockSite::start());
    site.put("/a", MockResponse::redirect("/b"));
    site.put(
        "/b",
        MockResponse::redirect(&other.put("/c", MockResponse::turtle(title_triple("C")))),
    );
    let server = site.server(&[&other.allow_fetch_flag()]);
    let demo = server.user("demo");

    let url = format!("http://ann:p%40ss@{}/a", site.address);
    let parameters = form(&[("url", &url), ("force", "rdf"), ("header", "Cookie: a=b")]);
    demo.get(&format!("/proxy/rdf?{parameters}"))
        .assert_status(200);

    let sent = |request: &RecordedRequest| {
        ["authorization", "cookie"].map(|name| request.header(name).map(str::to_owned))
    };
    let both = [
        Some("Basic YW5uOnBAc3M=".to_owned()),
        Some("a=b".to_owned()),
    ];
    assert_eq!(
        Vec::from_iter(site.take_requests().iter().map(sent)),
        [both.clone(), both]
    );
    assert_eq!(sent(&other.take_requests()[0]), [None, None]);
    assert!(!demo.all_quads().concat().contains("p%40ss"));
}

#[test]
fn a_proxy_is_used_only_if_it_and_the_target_pass_the_guard() {
    let (site, proxy, unlisted) = (MockSite::start(), MockSite::start(), MockSite::start());
    proxy.put(
        &site.url("/a"),
        MockResponse::turtle(title_triple("By proxy")),
    );
    let server = site.server(&[&proxy.allow_fetch_flag()]);
    let demo = server.user("demo");
    let through = |proxy: &MockSite, url: &str| {
        let address = &proxy.address;
        demo.query(&format!(
            "SELECT ?o FROM <{url}> OPTION (get:proxy '{address}') {{ ?s ?p ?o }}"
        ))
    };

    assert_eq!(
        through(&proxy, &site.url("/a")).assert_status(200).rows(),
        ["By proxy"]
    );
    assert_eq!(
        proxy.take_requests()[0].header("host"),
        Some(site.address.as_str())
    );
    let secure = site.url("/b").replace("http:", "https:");
    through(&proxy, &secure).assert_status(502);
    let tunnel = &proxy.take_requests()[0];
    assert_eq!(
        (&*tunnel.method, &tunnel.target),
        ("CONNECT", &site.address)
    );

    for (proxy, url) in [
        (&unlisted, site.url("/c")),
        (&unlisted, secure),
        (&proxy, unlisted.url("/c")),
    ] {
        through(proxy, &url)
            .assert_status(403)
            .assert_contains("--allow-fetch");
    }
    assert_eq!(
        [
            site.take_targets(),
            proxy.take_targets(),
            unlisted.take_targets()
        ]
        .concat(),
        NONE
    );
}

#[test]
fn an_endless_response_is_aborted_and_the_error_names_the_limit() {
    let site = MockSite::start();
    const HEAD: &[u8] = b"HTTP/1.1 200 OK\r\nContent-Type: text/turtle\r\n\r\n";
    let repeating = |bytes: &'static [u8], pause| {
        move |_: &RecordedRequest, stream: &mut std::net::TcpStream| {
            stream.write_all(HEAD)?;
            loop {
                stream.write_all(bytes)?;
                sleep(Duration::from_millis(pause));
            }
        }
    };
    let silent = site.handle_raw("/silent", |_, stream| {
        std::io::copy(stream, &mut std::io::sink()).map(drop)
    });
    let dripping = site.handle_raw("/dripping", repeating(b" ", 50));
    let endless = site.handle_raw("/endless", repeating(&[b' '; 65_536], 0));
    let cut = site.handle_raw("/cut", |_, stream| {
        stream.write_all(b"HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\n#")
    });
    let compressed =
        MockResponse::turtle(gzip(vec![b' '; 2 << 20])).with("Content-Encoding", "gzip");
    let (compressed, looping) = (
        site.put("/packed", compressed),
        site.put("/loop", MockResponse::redirect("/loop")),
    );
    let server = site.server(&["--fetch-timeout=2", "--fetch-size=1"]);
    let demo = server.user("demo");

    for (url, status, limit) in [
        (&silent, 504, "2 s (--fetch-timeout)"),
        (&dripping, 504, "2 s (--fetch-timeout)"),
        (&endless, 502, "1 MiB (--fetch-size)"),
        (&compressed, 502, "1 MiB (--fetch-size)"),
        (&looping, 502, "10 redirects"),
        (&cut, 502, "cannot fetch"),
    ] {
        sponge(&demo, url)
            .assert_status(status)
            .assert_contains(limit);
    }
    demo.get("Sponged/").assert_status(404);
}

#[test]
fn retry_after_is_waited_out_or_passed_on() {
    let (site, tries) = (MockSite::start(), AtomicUsize::new(0));
    let soon = site.handle("/soon", move |_| {
        match tries.fetch_add(1, Ordering::Relaxed) {
            0 => MockResponse::status(429).with("Retry-After", "1"),
            _ => MockResponse::turtle(title_triple("A")),
        }
    });
    let later = site.put(
        "/later",
        MockResponse::status(429).with("Retry-After", "600"),
    );
    let server = site.server(&[]);
    let demo = server.user("demo");

    sponge(&demo, &soon).assert_status(200);
    assert_eq!(site.take_targets(), ["/soon", "/soon"]);
    for url in [later, site.url("/any")] {
        let response = sponge(&demo, &url).assert_status(503);
        let seconds: u32 = response.header("retry-after").unwrap().parse().unwrap();
        assert!((300..=600).contains(&seconds));
    }
    assert_eq!(site.take_targets(), ["/later"]);
}

#[test]
fn a_link_alone_cannot_make_a_browser_run_a_query_that_fetches() {
    let site = MockSite::start();
    let url = site.put("/a", MockResponse::turtle(title_triple("Fetched")));
    let server = site.server(&[]);
    server.user("demo");
    let browser = server.browser("demo");
    let query = format!("SELECT ?o FROM <{url}> {{ ?s ?p ?o }}");
    let link = format!(
        "/sparql?{}",
        form(&[("query", &query), ("should-sponge", "soft")])
    );

    browser
        .get(&format!("{link}&format=json"))
        .assert_status(403);
    let page = browser
        .get(&link)
        .assert_status(403)
        .assert_contains("press Run");
    assert_eq!(page.attributes("option[selected]", "value"), ["soft"]);
    assert_eq!(site.take_targets(), NONE);

    let consent = &page.attributes("input[name=consent]", "value")[0];
    let page = browser.page(&format!("{link}&consent={consent}"));
    assert_eq!(page.select_text("td"), ["Fetched"]);
    assert!(!page.attributes(".share input", "value")[0].contains(consent));
}
