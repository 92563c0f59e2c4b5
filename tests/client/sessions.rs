//! Browser sessions, and the account and administration pages.

use crate::support::*;

#[test]
fn a_browser_gets_a_form_and_a_program_a_challenge() {
    let server = TestServer::start();
    server.user("demo");
    let page = server
        .anonymous_browser()
        .get("/DAV/home/demo/?sort=size")
        .assert_status(401);
    assert_eq!(page.header("www-authenticate"), Some("Cookie"));
    assert_eq!(
        page.attributes("[name=next]", "value"),
        ["/DAV/home/demo/?sort=size"]
    );
    let program = server
        .anonymous()
        .with("Accept", "text/html, image/gif, */*");
    assert!(
        program
            .get("/DAV/home/demo/")
            .header("www-authenticate")
            .unwrap()
            .starts_with("Basic")
    );

    let sign_in = |password: &str, next: &str| {
        server.anonymous_browser().submit(
            "/sign-in",
            &[("name", "demo"), ("password", password), ("next", next)],
        )
    };
    assert_eq!(
        sign_in("wrong", "").assert_status(401).header("set-cookie"),
        None
    );
    let response = sign_in("demo", "/search?q=x");
    assert_eq!(response.header("location"), Some("/search?q=x"));
    assert!(
        response
            .header("set-cookie")
            .unwrap()
            .ends_with("HttpOnly; SameSite=Lax")
    );
    for next in [
        "https://example.org/",
        "//example.org",
        "/\\example.org",
        "/\t/example.org",
    ] {
        assert_eq!(
            sign_in("demo", next).header("location"),
            Some("/DAV/home/demo/")
        );
    }
}

#[test]
fn a_session_outlives_a_restart_and_ends_with_signing_out_or_a_new_password() {
    let mut server = TestServer::start();
    server.user("demo");
    let response = server
        .anonymous_browser()
        .submit("/sign-in", &[("name", "demo"), ("password", "demo")]);
    server.restart();
    let cookie = response
        .header("set-cookie")
        .unwrap()
        .split(';')
        .next()
        .unwrap();
    let first = server
        .anonymous_browser()
        .with("Cookie", &format!("other=1; {cookie}"));
    let (second, third) = (server.browser("demo"), server.browser("demo"));
    assert_eq!(
        first.page("/account").header("access-control-allow-origin"),
        None
    );

    first.submit("/sign-out", &[]).assert_status(303);
    first.get("/account").assert_status(401);
    first.page("/search");
    let change = |old| {
        second.submit(
            "/account",
            &[("action", "password"), ("old", old), ("password", "new")],
        )
    };
    change("wrong").assert_status(403);
    change("demo").assert_status(303);
    third.get("/account").assert_status(401);
    server
        .anonymous()
        .with_password("demo", "new")
        .get("/account")
        .assert_status(200);
}

#[test]
fn no_form_takes_a_post_from_another_origin() {
    let server = TestServer::start();
    let admin = server.browser("admin");
    admin.put("a.txt", "a").assert_status(201);
    for foreign in [
        ("Origin", "https://example.org"),
        ("Origin", "null"),
        ("Sec-Fetch-Site", "same-site"),
    ] {
        let forger = admin.with(foreign.0, foreign.1);
        for path in [
            "/sign-in",
            "/sign-out",
            "/admin",
            "/account",
            "/tag/cat",
            "a.txt?do",
        ] {
            forger
                .submit(path, &[("action", "delete")])
                .assert_status(403)
                .assert_contains("another site");
        }
        forger.put("a.txt", "b").assert_status(403);
        forger
            .update("INSERT DATA { GRAPH <urn:x:g> { <urn:x:s> <urn:x:p> 1 } }")
            .assert_status(403);
    }
    admin.get("a.txt?do&action=delete").assert_status(200);
    assert_eq!(admin.get("a.txt").text(), "a");
}

#[test]
fn an_administrator_manages_users_groups_quotas_and_tokens() {
    let server = TestServer::start();
    let admin = server.browser("admin");
    let act = |action, name, field: (&str, &str)| {
        admin.submit("/admin", &[("action", action), ("name", name), field])
    };
    act("add-user", "demo", ("password", "demo")).assert_status(303);
    act("add-user", "de mo", ("password", "x"))
        .assert_status(400)
        .assert_contains("cannot be a name");
    act("quota-of-user", "demo", ("quota", "1 kB")).assert_status(303);
    act("add-to-group", "lab", ("members", "demo, admin")).assert_status(303);
    act("remove-from-group", "lab", ("members", "admin")).assert_status(303);
    let secret = act("add-token", "admin", ("label", "script"))
        .attributes(".copy", "value")
        .remove(0);

    let demo = server.browser("demo");
    demo.put("large.bin", [0; 1001]).assert_status(507);
    demo.page("/account").assert_contains("Your groups: lab.");
    demo.get("/admin").assert_status(403);
    demo.submit(
        "/admin",
        &[
            ("action", "remove-group"),
            ("name", "lab"),
            ("confirmed", ""),
        ],
    )
    .assert_status(403);
    assert_eq!(
        admin.page("/admin").select_text("#groups .chosen"),
        ["demo"]
    );

    let script = server
        .anonymous()
        .with("Authorization", &format!("Bearer {secret}"));
    script.get("/metrics").assert_status(200);
    script
        .submit("/account", &[("action", "add-token"), ("label", "more")])
        .assert_status(403);
    act("revoke-token", "admin", ("label", "script")).assert_status(303);
    script.get("/metrics").assert_status(401);
    act("remove-user", "admin", ("confirmed", "")).assert_status(409);
    act("remove-user", "demo", ("confirmed", "")).assert_status(303);
    demo.get("/account").assert_status(401);
}

#[test]
fn an_administrator_switches_extractors_and_sees_failures() {
    let mut server = TestServer::start();
    let (admin, browser) = (server.admin(), server.browser("admin"));
    admin.put("photo.jpg", fixture("image/photo.jpg"));
    admin.put("locked.pdf", fixture("pdf/needs-password.pdf"));
    server.await_index();
    assert_eq!(
        admin.metadata_values("locked.pdf", "valise:status"),
        ["failed"]
    );
    let failure = "admin/locked.pdf the document is encrypted and needs a password";
    assert_eq!(
        browser.page("/admin").select_text(".remarks li:has(a)"),
        [failure]
    );

    let switch = |browser: &Client, action| {
        browser.submit("/admin", &[("action", action), ("name", "image")])
    };
    let becomes = |admin: &Client, status| {
        eventually("it is read again", || {
            (admin.metadata_values("photo.jpg", "valise:status") == [status]).then_some(())
        });
    };
    switch(&browser, "stop-extractor").assert_status(303);
    becomes(&admin, "unsupported");
    server.restart();
    assert!(
        server
            .command(&["extractors"], "")
            .contains("image          built-in  off")
    );
    assert_eq!(
        server.admin().metadata_values("photo.jpg", "valise:status"),
        ["unsupported"]
    );
    switch(&server.browser("admin"), "start-extractor");
    becomes(&server.admin(), "extracted");
}

#[test]
fn an_administrator_orders_the_configured_extractors() {
    let folder = tempfile::tempdir().unwrap();
    let mut config = String::new();
    for name in ["first", "second"] {
        let mapping = format!("CONSTRUCT {{ <> dc:title '{name}' }} WHERE {{}}");
        std::fs::write(folder.path().join(name), mapping).unwrap();
        config += &format!(
            "[[extractor]]\nname = '{name}'\nmedia-types = ['text/csv']\nmapping = '{name}'\n"
        );
    }
    std::fs::write(folder.path().join("valise.toml"), config).unwrap();
    let server = TestServer::start_with(&[
        "--config",
        folder.path().join("valise.toml").to_str().unwrap(),
    ]);
    let (admin, browser) = (server.admin(), server.browser("admin"));
    admin.put("table.csv", "a\n1\n");
    assert_eq!(admin.titles(), ["first"]);

    browser.submit(
        "/admin",
        &[("action", "raise-extractor"), ("name", "second")],
    );
    assert_eq!(
        browser.page("/admin").select_text("#extractors .name")[..3],
        ["second", "first", "odf"]
    );
    eventually("it is read again", || {
        (admin.titles() == ["second"]).then_some(())
    });
}
