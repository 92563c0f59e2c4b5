//! `valise user`, and the first run.

use crate::support::*;

#[test]
fn changes_to_users_apply_from_the_next_request() {
    let server = TestServer::start();
    let demo = server.user("demo");
    demo.put("a", "a").assert_status(201);

    server.command(
        &["user", "passwd", "demo", "--password-stdin"],
        "né: new \r\n",
    );
    demo.get("a").assert_status(401);
    let demo = demo.with_password("demo", "né: new ");
    demo.get("a").assert_status(200);
    assert_eq!(
        server.command(&["user", "list"], ""),
        "admin\tadmin\ndemo\n"
    );

    server.command(&["user", "remove", "demo"], "");
    demo.get("a").assert_status(401);
    server.admin().get("/DAV/home/demo/a").assert_status(200);
    assert_eq!(server.command(&["user", "list"], ""), "admin\tadmin\n");
}

#[test]
fn adding_an_invalid_user_fails_with_the_cause() {
    let server = TestServer::start();
    server.user("gone");
    server.command(&["user", "remove", "gone"], "");

    for (name, password, cause) in [
        ("admin", "x", "already exists"),
        ("gone", "x", "removed user"),
        ("a/b", "x", "cannot be a name"),
        ("new", "\n", "password is empty"),
    ] {
        let output = server.try_command(&["user", "add", name, "--password-stdin"], password);
        assert!(!output.status.success());
        assert!(
            String::from_utf8_lossy(&output.stderr).contains(cause),
            "{name}"
        );
    }
}
