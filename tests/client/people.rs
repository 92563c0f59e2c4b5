//! Suspending a user, and handing a leaver's files over.

use crate::support::*;

#[test]
fn nothing_of_a_suspended_user_works_but_what_they_shared_with_others() {
    let server = TestServer::start();
    let (demo, ann) = (server.user("demo"), server.user("ann").in_home_of("demo"));
    demo.put("a.txt", "a");
    server.share("a.txt", "--read ann");
    let (token, browser, link) = (
        server.token("demo", ""),
        server.browser("demo"),
        server.link("a.txt", ""),
    );

    server.run("user suspend demo");
    demo.get("a.txt")
        .assert_status(403)
        .assert_contains("suspended");
    server
        .anonymous()
        .with_password("demo", "wrong")
        .get("a.txt")
        .assert_status(401);
    server
        .anonymous_browser()
        .submit("/sign-in", &[("name", "demo"), ("password", "demo")])
        .assert_status(403);
    assert_eq!(
        [
            token.get("a.txt"),
            browser.get("a.txt"),
            link.get(""),
            ann.get("a.txt")
        ]
        .map(|answer| answer.status),
        [403, 401, 404, 200]
    );
    assert!(server.run("user list").contains("demo\tsuspended"));

    server.run("user resume demo");
    assert_eq!(
        [
            demo.get("a.txt"),
            token.get("a.txt"),
            link.get(""),
            browser.get("a.txt")
        ]
        .map(|answer| answer.status),
        [200, 200, 200, 401]
    );
}

#[test]
fn a_leavers_files_move_whole_and_what_was_private_stays_so() {
    let server = TestServer::start();
    let (demo, [ann, bob, eve]) = (
        server.user("demo"),
        ["ann", "bob", "eve"].map(|name| server.user(name).in_folder("/DAV/spaces/lab/demo/")),
    );
    server.run("space add lab --write bob --manager ann");
    demo.put("rdf_sink/a.ttl", title_triple("kept"));
    demo.set_virt_property("rdf_sink/a.ttl", "virtpublictags", Some("tag"));
    demo.put("diary.txt", "dear");
    demo.put("Public/open.txt", "open");
    server.share("diary.txt", "--private --read eve");
    let link = server.link("rdf_sink", "");

    let report = server.run("user hand-over demo --to /DAV/spaces/lab");
    assert!(
        report.contains("not carried over: /DAV/home/demo/diary.txt: eve may read"),
        "{report}"
    );
    assert_eq!(
        bob.titles_by_graph(),
        [format!("{} kept", bob.iri("rdf_sink/a.ttl"))]
    );
    assert_eq!(bob.virt_property("rdf_sink/a.ttl", "virtpublictags"), "tag");
    assert_eq!(
        [&ann, &bob, &eve].map(|user| user.can_read("diary.txt")),
        [true, false, false]
    );
    assert!(!eve.can_read("Public/open.txt"));
    assert_eq!(
        [demo.list(""), demo.list("Public/"), link.list("")],
        [vec!["Public/", "rdf_sink/"], vec![], vec![]]
    );

    eve.in_home_of("eve").put("late.txt", "late");
    server.run("user remove eve");
    let hand_over = |to, last| {
        server.browser("admin").submit(
            "/admin",
            &[
                ("action", "hand-over-user"),
                ("name", "eve"),
                ("to", to),
                (last, ""),
            ],
        )
    };
    hand_over("anne", "confirmed").assert_contains("there is no user");
    hand_over("ann", "other").assert_contains("Move all files of eve to ann?");
    hand_over("ann", "confirmed")
        .assert_contains("The files of eve are in ann/eve, readable by ann, administrators.");
    assert_eq!(ann.get("/DAV/home/ann/eve/late.txt").text(), "late");
    ann.delete("/DAV/home/ann/eve/late.txt?erase")
        .assert_contains("another home, which still has the same content");
    server.assert_undamaged();
}

#[test]
fn two_names_cannot_differ_only_in_case() {
    let server = TestServer::start();
    server.user("ann");
    let (code, output) =
        code_and_output(server.try_command(&["user", "add", "Ann", "--password-stdin"], "x"));
    assert!(
        code == 1 && output.contains("differs from ann only in case"),
        "{output}"
    );
}
