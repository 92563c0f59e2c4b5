//! Sign-in at an OpenID provider.

use serde_json::json;

use crate::support::*;

fn cookie(response: &Response) -> &str {
    response
        .header("set-cookie")
        .unwrap()
        .split(';')
        .next()
        .unwrap()
}

/// Begins at `start`, and signs in at the provider. Returns the browser and the address that it is sent
/// back to.
fn visit(
    server: &TestServer,
    provider: &Service,
    session: &str,
    start: &str,
    subject: &str,
) -> (Client, String) {
    let begun = server
        .anonymous_browser()
        .with("Cookie", session)
        .get(start)
        .assert_status(303);
    let address = begun
        .header("location")
        .unwrap()
        .strip_prefix(&provider.url())
        .unwrap();
    let at_provider =
        Client::at(&provider.url()).with("Content-Type", "application/x-www-form-urlencoded");
    let answer = at_provider
        .submit(address, &[("sub", subject)])
        .assert_status(302);
    let callback = answer
        .header("location")
        .unwrap()
        .strip_prefix(&server.base)
        .unwrap();
    (
        server
            .anonymous_browser()
            .with("Cookie", &format!("{session}; {}", cookie(&begun))),
        callback.to_owned(),
    )
}

#[test]
#[ignore = "needs oidc-provider-mock"]
fn a_provider_signs_people_in_with_their_groups_and_opens_no_account_by_its_name() {
    let provider = Service::openid_provider();
    let issuer = format!("--oidc-issuer={}", provider.url());
    let server = TestServer::start_with(&[
        &issuer,
        "--oidc-client-id=valise",
        "--oidc-client-secret=secret",
        "--oidc-admit=staff",
    ]);
    let claim = |subject: &str, name: &str, groups: &[&str]| {
        let claims = json!({ "preferred_username": name, "groups": groups }).to_string();
        Client::at(&provider.url())
            .with("Content-Type", "application/json")
            .put(&format!("/users/{subject}"), claims)
            .assert_success();
    };
    let sign_in = |subject: &str| {
        let (browser, callback) = visit(
            &server,
            &provider,
            "a=b",
            "/sign-in/oidc?next=/account",
            subject,
        );
        browser.get(&callback)
    };
    let account = |signed_in: Response| {
        assert_eq!(
            signed_in.header("location"),
            Some("/account"),
            "{}",
            signed_in.text()
        );
        server
            .anonymous_browser()
            .with("Cookie", cookie(&signed_in))
            .page("/account")
            .select_text("main")
            .concat()
    };

    claim("1", "ann@example.org", &["/staff", "lab", "Not A Name"]);
    let page = account(sign_in("1"));
    assert!(
        page.starts_with("ann ")
            && page.contains("Your groups: lab, staff.")
            && !page.contains("Current password"),
        "{page}"
    );
    server
        .anonymous()
        .with_password("ann", "!")
        .get("/DAV/home/ann/")
        .assert_status(401);
    server.run("group add local ann");
    claim("1", "renamed", &["staff"]);
    let page = account(sign_in("1"));
    assert!(
        page.starts_with("ann ") && page.contains("Your groups: local, staff."),
        "{page}"
    );

    claim("2", "eve", &["guests"]);
    sign_in("2")
        .assert_status(403)
        .assert_contains("no group that may sign in");
    server.user("demo");
    claim("3", "Demo", &["staff"]);
    sign_in("3")
        .assert_status(403)
        .assert_contains("is taken here");

    let session = server
        .anonymous_browser()
        .submit("/sign-in", &[("name", "demo"), ("password", "demo")]);
    let (browser, callback) = visit(
        &server,
        &provider,
        cookie(&session),
        "/sign-in/oidc?connect=forged",
        "3",
    );
    browser.get(&callback).assert_status(403);
    let connect = browser
        .page("/account")
        .attributes("a[href*=connect]", "href")
        .remove(0);
    let (browser, callback) = visit(&server, &provider, cookie(&session), &connect, "3");
    browser.get(&callback).assert_status(303);
    assert!(account(sign_in("3")).starts_with("demo "));

    let (browser, callback) = visit(&server, &provider, "a=b", "/sign-in/oidc", "1");
    server.anonymous_browser().get(&callback).assert_status(400);
    browser.get(&callback).assert_status(303);
    browser.get(&callback).assert_status(502);
    server.run("user suspend ann");
    sign_in("1").assert_status(403);
    assert_eq!(
        server.run("user list"),
        "admin\tadmin\nann\tsuspended\ndemo\n"
    );
}
