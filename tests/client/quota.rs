//! Quotas.

use crate::support::*;

fn used_and_available(client: &Client, path: &str) -> [String; 2] {
    let response = client.propfind(path, "0", "<D:quota-used-bytes/><D:quota-available-bytes/>");
    ["quota-used-bytes", "quota-available-bytes"].map(|name| response.property(name).1)
}

#[test]
fn nothing_takes_a_home_past_its_quota() {
    let server = TestServer::start();
    let (demo, admin) = (server.user("demo"), server.admin());
    assert_eq!(
        server.command(&["user", "quota", "demo", "1kB"], ""),
        "demo uses 0 B, with a quota of 1000 B\n"
    );
    demo.mkcol("a").assert_status(201);
    demo.put("a/small", [1; 100]).assert_status(201);
    demo.put("a/large", [2; 500]).assert_status(201);
    admin.put("gift", [3; 401]).assert_status(201);
    assert_eq!(used_and_available(&demo, "Public/"), ["600", "400"]);

    let responses = [
        demo.put("b", [0; 401]),
        demo.with("Transfer-Encoding", "chunked").put("b", [0; 401]),
        demo.put("a/small", [0; 501]),
        demo.copy("a", "b"),
        admin.move_to("gift", &demo.path("b")),
    ];
    assert_eq!(
        responses.map(|response| response.assert_contains("quota").status),
        [507; 5]
    );
    assert_eq!(demo.list(""), ["Public/", "a/", "rdf_sink/"]);

    demo.put("a/large", [0; 900]).assert_status(204);
    demo.move_to("a", "b").assert_status(201);
    demo.delete("b/large").assert_status(204);
    admin.move_to("gift", &demo.path("gift")).assert_status(201);
    demo.send("POST", "b/large?restore", "").assert_status(507);
    assert_eq!(used_and_available(&demo, "/"), ["501", "499"]);
    assert_eq!(used_and_available(&admin, "")[0], "0");
    demo.put("Public/empty", "").assert_status(201);
    assert_eq!(used_and_available(&server.anonymous(), "Public/"), ["", ""]);

    server.command(&["user", "quota", "demo", "none"], "");
    demo.send("POST", "b/large?restore", "").assert_status(201);
}

#[test]
fn an_upload_larger_than_the_disk_is_rejected_before_it_is_sent() {
    let server = TestServer::start();
    let vast = server
        .user("demo")
        .with("Content-Length", &(1_u64 << 60).to_string());
    let response =
        std::io::read_to_string(vast.with("Expect", "100-continue").begin("PUT", "a")).unwrap();
    assert!(
        response.starts_with("HTTP/1.1 507") && response.contains("the disk is full"),
        "{response}"
    );
}
