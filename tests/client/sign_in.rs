//! Tokens, Digest, and wrong passwords.

use std::thread;

use md5::{Digest, Md5};

use crate::support::*;

#[test]
fn a_token_stands_in_for_the_password_until_it_is_revoked() {
    let server = TestServer::start();
    let demo = server.user("demo");
    let token = server
        .command(&["token", "add", "demo", "laptop"], "")
        .trim()
        .to_owned();
    let kept = server
        .command(&["token", "add", "demo", "backup"], "")
        .trim()
        .to_owned();
    let clients = [
        demo.with_password("demo", &token),
        demo.with("Authorization", &format!("Bearer {token}")),
    ];

    assert_eq!(
        clients.each_ref().map(|client| client.get("").status),
        [200; 2]
    );
    demo.with_password("admin", &token)
        .get("")
        .assert_status(401);
    let listed = server.command(&["token", "list"], "");
    assert!(listed.contains("demo\tlaptop\t") && !listed.contains(&token));

    server.command(&["token", "revoke", "demo", "laptop"], "");
    assert_eq!(clients.map(|client| client.get("").status), [401; 2]);
    demo.with_password("demo", &kept).get("").assert_status(200);
    server.command(&["user", "remove", "demo"], "");
    demo.with_password("demo", &kept).get("").assert_status(401);
}

fn schemes(server: &TestServer) -> Vec<String> {
    let response = server.anonymous().get("").assert_status(401);
    let challenges = response.headers.get_all("www-authenticate").iter();
    challenges
        .map(|challenge| {
            challenge
                .to_str()
                .unwrap()
                .split(' ')
                .next()
                .unwrap()
                .to_owned()
        })
        .collect()
}

/// Returns a client with a Digest header that is valid for one GET of demo's home.
fn digest_client(server: &TestServer, password: &str) -> Client {
    let client = server.anonymous();
    let challenge = client
        .get("")
        .header("www-authenticate")
        .unwrap()
        .to_owned();
    let nonce = challenge
        .split("nonce=\"")
        .nth(1)
        .unwrap()
        .split('"')
        .next()
        .unwrap();
    let md5 = |text: String| hex::encode(Md5::digest(text));
    let uri = client.path("");
    let (secret, request) = (
        md5(format!("demo:Valise:{password}")),
        md5(format!("GET:{uri}")),
    );
    let response = md5(format!("{secret}:{nonce}:00000001:abc:auth:{request}"));
    let header = format!(
        "Digest username=\"demo\",realm=\"Valise\",nonce=\"{nonce}\",uri=\"{uri}\",cnonce=\"abc\",\
         nc=00000001,qop=auth,response=\"{response}\""
    );
    client.with("Authorization", &header)
}

#[test]
fn digest_is_off_unless_asked_for_and_cannot_be_replayed() {
    let mut server = TestServer::start();
    server.user("demo");
    assert_eq!(schemes(&server), ["Basic"]);

    server.restart_with("--digest");
    assert_eq!(schemes(&server), ["Digest", "Basic"]);
    digest_client(&server, "demo").get("").assert_status(401);
    server.signed_in("demo").get("").assert_status(200);

    let client = digest_client(&server, "demo");
    client.get("Public/").assert_status(401);
    client.get("").assert_status(200);
    assert!(
        client
            .get("")
            .assert_status(401)
            .header("www-authenticate")
            .unwrap()
            .contains("stale=true")
    );
    server.command(&["user", "passwd", "demo", "--password-stdin"], "new");
    digest_client(&server, "demo").get("").assert_status(401);
    digest_client(&server, "new").get("").assert_status(200);
}

#[test]
fn password_guesses_are_throttled_and_lock_no_one_else_out() {
    let server = TestServer::start_with(&["--behind-proxy"]);
    let demo = server.user("demo");
    let guesser = demo
        .with("X-Forwarded-For", "192.0.2.1, 192.0.2.7")
        .with_password("demo", "guess");
    for _ in 0..9 {
        guesser.get("").assert_status(401);
    }

    // Further attempts are spaced four seconds apart, and one that would wait over ten seconds gets
    // 429.
    let statuses = thread::scope(|scope| {
        [(); 6]
            .map(|()| scope.spawn(|| guesser.get("").status))
            .map(|guess| guess.join().unwrap())
    });
    assert!(statuses.contains(&429), "{statuses:?}");
    demo.with("X-Forwarded-For", "192.0.2.1")
        .get("")
        .assert_status(200);
}
