//! Tokens with bounds, and the origins whose pages may use tokens.

use crate::support::*;

fn server_with_files() -> (TestServer, Client) {
    let server = TestServer::start();
    let demo = server.user("demo");
    demo.mkcol("rdf_sink/in");
    demo.put("rdf_sink/in/a.ttl", title_triple("inside"));
    demo.put("rdf_sink/out.ttl", title_triple("beyond"));
    demo.put("Public/out.txt", "beyond");
    (server, demo)
}

#[test]
fn a_token_reaches_nothing_beyond_its_path() {
    let (server, demo) = server_with_files();
    demo.put(
        "context.jsonld",
        r#"{"@context": {"title": "urn:x:beyond"}}"#,
    );
    demo.put("rdf_sink/moved.ttl", title_triple("moved"));
    demo.move_to("rdf_sink/moved.ttl", "rdf_sink/in/b.ttl");
    let token = server.token("demo", "--path /DAV/home/demo/rdf_sink/in");
    assert_eq!(token.titles(), ["inside", "moved"]);
    assert_eq!(token.list(""), ["rdf_sink/"]);
    token.put("rdf_sink/in/new.txt", "new").assert_status(201);

    let data = format!(
        r#"{{"@context": "{}", "@id": "urn:x:a", "title": "t"}}"#,
        demo.iri("context.jsonld")
    );
    token.put("rdf_sink/in/c.jsonld", &data).assert_status(422);
    token
        .with("Prefer", "handling=lenient")
        .put("rdf_sink/in/c.jsonld", &data)
        .assert_status(201);
    assert!(!token.all_quads().concat().contains("beyond"));

    let search = "/search?q=beyond+OR+out";
    for path in [
        "/changes?triples=true",
        search,
        "/",
        "?zip",
        "?space",
        "?metadata=csv",
        "rdf_sink/in/?audit",
        "rdf_sink/in/?history",
        "/.well-known/void",
    ] {
        let text = token
            .get(path)
            .assert_status(200)
            .text()
            .replace("beyond OR out", "")
            .replace("beyond+OR+out", "")
            .replace("beyond%20OR%20out", "");
        assert!(
            !["beyond", "out.t", "moved.ttl"]
                .iter()
                .any(|word| text.contains(word)),
            "{path}: {text}"
        );
    }
    let refused = [
        token.get("rdf_sink/out.ttl"),
        token.get("Public/out.txt"),
        token.get("?history"),
        token.get("?audit"),
        token.get("?links"),
        token.get("/shared"),
        token.get("/crawls"),
        token.get("/account"),
        token.put("new.txt", "x"),
        token.delete("rdf_sink/in"),
        token.delete("rdf_sink/out.ttl?erase"),
        token.copy("rdf_sink/out.ttl", "rdf_sink/in/copy.ttl"),
        token.move_to("rdf_sink/in/a.ttl", "Public/a.ttl"),
        token.submit("?link", &[]),
        token.update("INSERT DATA { <urn:x:a> <urn:x:b> 1 }"),
    ];
    for (number, answer) in refused.iter().enumerate() {
        assert!(
            [403, 404].contains(&answer.status),
            "{number}: {} {}",
            answer.status,
            answer.text()
        );
    }
    server
        .token("admin", "--path /DAV/home/demo/Public")
        .get("/metrics")
        .assert_status(403);
}

#[test]
fn a_read_only_token_changes_nothing_and_still_reads_the_history() {
    let (server, demo) = server_with_files();
    demo.put("Public/out.txt", "second");
    let (token, lock) = (server.token("demo", "--read-only"), demo.lock("locked.txt"));
    assert_eq!(token.earlier_contents("Public/out.txt"), ["beyond"]);
    assert_eq!(token.titles(), ["beyond", "inside"]);
    let refused = [
        token.put("a.txt", "a"),
        token.mkcol("new"),
        token.delete("Public/out.txt"),
        token.delete("Public/out.txt?erase"),
        token.restore("Public/out.txt"),
        token.unlock("locked.txt", &lock),
        token.proppatch(
            "rdf_sink",
            "set",
            &format!("<V:virtpermissions>{PUBLIC}</V:virtpermissions>"),
        ),
        token.submit("?link", &[]),
        token.submit("?do", &[("action", "public")]),
        token.update("INSERT DATA { <urn:x:a> <urn:x:b> 1 }"),
        token.get("/crawls"),
    ];
    assert_eq!(refused.map(|answer| answer.status), [403; 11]);
    server
        .token("admin", "--read-only")
        .get("/metrics")
        .assert_status(200);
}

#[test]
fn a_token_expires_and_its_last_use_is_listed() {
    let (server, _) = server_with_files();
    server.command(&["token", "add", "demo", "old laptop"], "");
    let token = server.token("demo", "--expires 3s");
    token.get("").assert_status(200);
    eventually("it expires", || (token.get("").status == 401).then_some(()));
    let list = server.run("token list");
    let [unused, used] = Vec::from_iter(list.lines())[..] else {
        panic!("{list}")
    };
    assert!(
        unused.contains("old laptop") && unused.ends_with("no expiry\tno recorded use"),
        "{list}"
    );
    assert!(
        used.contains("\texpired 20") && used.contains("\tused 20"),
        "{list}"
    );
}

#[test]
fn pages_of_an_allowed_origin_may_use_a_token_and_nothing_else() {
    let app = "https://app.example.org";
    let server = TestServer::start_with(&["--allow-origin=https://App.example.org:443/"]);
    let from = |client: &Client, origin| {
        client
            .with("Origin", origin)
            .with("Sec-Fetch-Site", "cross-site")
    };
    let (demo, token) = (server.user("demo"), server.token("demo", ""));
    let asks = server
        .anonymous()
        .with("Access-Control-Request-Method", "PUT")
        .with("Access-Control-Request-Headers", "authorization");
    let allows = |origin| {
        from(&asks, origin)
            .send("OPTIONS", "a.txt", "")
            .header("access-control-allow-headers")
            .unwrap()
            .contains("authorization")
    };
    assert_eq!(
        [app, "https://app.example.org.example.com"].map(allows),
        [true, false]
    );

    let stored = from(&token, app).put("a.txt", "a").assert_status(201);
    assert_eq!(stored.header("access-control-allow-origin"), Some(app));
    assert_eq!(stored.header("access-control-allow-credentials"), None);
    for client in [
        from(&token, "https://example.com"),
        from(&demo, app),
        from(&server.browser("demo"), app),
    ] {
        client.put("a.txt", "b").assert_status(403);
        assert_eq!(
            client.get("a.txt").header("access-control-allow-origin"),
            None
        );
    }
}

#[test]
fn a_limited_token_gives_no_access_that_would_outlast_it() {
    let server = TestServer::start();
    server.user("demo").put("a.txt", "a");
    for flags in ["--expires 1h", "--path /DAV/home/demo/a.txt"] {
        let token = server.token("demo", flags);
        token.submit("a.txt?link", &[]).assert_status(403);
        token
            .submit("a.txt?do", &[("action", "public")])
            .assert_status(403);
        token.proppatch(
            "a.txt",
            "set",
            &format!("<V:virtpermissions>{PUBLIC}</V:virtpermissions>"),
        );
        assert!(!server.anonymous().can_read("/DAV/home/demo/a.txt"));
    }
    server
        .token("demo", "")
        .submit("a.txt?link", &[])
        .assert_status(201);
}
