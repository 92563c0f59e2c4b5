//! Locks, and the `If` header.

use crate::support::*;

fn shared_folder() -> (TestServer, Client, Client) {
    let server = TestServer::start();
    let (demo, other) = (server.user("demo"), server.user("other").in_home_of("demo"));
    demo.mkcol("team").assert_status(201);
    demo.put("team/a", "a").assert_status(201);
    demo.set_mode("team", "110110110");
    (server, demo, other)
}

#[test]
fn a_lock_holds_against_every_write_and_outlives_a_restart() {
    let (mut server, demo, _) = shared_folder();
    demo.put("b", "b").assert_status(201);
    let token = demo.lock("team/a");
    server.restart();
    let demo = server.signed_in("demo");

    let responses = [
        demo.put("team/a", "new"),
        demo.delete("team/a"),
        demo.delete("team"),
        demo.move_to("team/a", "c"),
        demo.move_to("team", "c"),
        demo.move_to("b", "team/a"),
        demo.copy("b", "team/a"),
        demo.proppatch("team/a", "set", "<V:note/>"),
        demo.try_lock("team/a", "shared"),
        demo.try_lock("team", "exclusive"),
    ];
    assert_eq!(responses.map(|response| response.status), [423; 10]);
    demo.copy("team/a", "c").assert_status(201);
    demo.with_lock_token(&token)
        .put("team/a", "new")
        .assert_status(204);
    demo.unlock("team/a", &token).assert_status(204);
    demo.put("team/a", "newer").assert_status(204);
    demo.unlock("team/a", &token).assert_status(409);
}

#[test]
fn a_lock_token_works_only_for_its_holder_and_a_made_up_one_for_no_one() {
    let (server, demo, other) = shared_folder();
    let token = other.lock("team/a");
    let third = server.user("third").in_home_of("demo");

    third
        .with_lock_token(&token)
        .put("team/a", "x")
        .assert_status(423);
    third.unlock("team/a", &token).assert_status(403);
    other
        .with_lock_token("<opaquelocktoken:made-up>")
        .put("team/a", "x")
        .assert_status(412);
    other
        .with_lock_token("<opaquelocktoken:made-up>")
        .put("team/b", "x")
        .assert_status(412);
    let lock_owners = |client: &Client| {
        client
            .propfind("team/a", "0", "<D:lockdiscovery/>")
            .dav_texts("owner")
    };
    assert_eq!(
        (lock_owners(&demo), lock_owners(&server.anonymous())),
        (vec!["an editor".to_owned()], vec![])
    );

    demo.set_mode("team/a", PRIVATE);
    demo.unlock("team/a", &token).assert_status(204);
}

#[test]
fn a_long_listing_gives_each_file_its_own_locks_and_properties() {
    let (_server, demo, _) = shared_folder();
    for number in 100..240 {
        demo.put(&format!("team/{number}"), "x").assert_status(201);
    }
    let mut expected = vec![String::new(); 142];
    for number in [100, 162, 163, 239] {
        let path = format!("team/{number}");
        let name = format!("<D:comment>{number}</D:comment>");
        demo.proppatch(&path, "set", &name).assert_status(207);
        demo.try_lock(&path, "shared").assert_status(200);
        expected[number - 99] = number.to_string();
    }
    demo.try_lock("team", "shared").assert_status(200);

    let listing = demo.propfind("team", "1", "<D:lockdiscovery/><D:comment/>");
    assert_eq!(listing.dav_texts("comment"), expected);
    let discovered = listing.dav_texts("lockdiscovery");
    assert_eq!(discovered.len(), expected.len());
    for (locks, number) in discovered.iter().zip(&expected) {
        let count = locks.matches("an editor").count();
        assert_eq!(count, if number.is_empty() { 1 } else { 2 }, "{locks}");
        assert!(locks.contains(&format!("team/{number}")), "{locks}");
    }
}

#[test]
fn any_holder_of_a_shared_lock_may_write() {
    let (_server, demo, other) = shared_folder();
    let share = |client: &Client| {
        client
            .try_lock("team/a", "shared")
            .header("lock-token")
            .unwrap()
            .to_owned()
    };
    let tokens = [share(&demo), share(&other)];

    demo.try_lock("team/a", "exclusive").assert_status(423);
    demo.put("team/a", "x").assert_status(423);
    demo.with_lock_token(&tokens[0])
        .put("team/a", "x")
        .assert_status(204);
    other
        .with_lock_token(&tokens[1])
        .delete("team/a")
        .assert_status(204);
}

#[test]
fn a_folders_lock_follows_its_depth_header() {
    let (_server, demo, other) = shared_folder();
    let shallow = demo.with("Depth", "0").lock("team");
    other.put("team/a", "x").assert_status(204);
    assert_eq!(
        [
            other.put("team/b", "x"),
            other.mkcol("team/b"),
            other.delete("team/a")
        ]
        .map(|response| response.status),
        [423; 3]
    );
    demo.with("If", &format!("<{}> ({shallow})", demo.url("team/")))
        .mkcol("team/b")
        .assert_status(201);
    demo.unlock("team", &shallow).assert_status(204);

    let deep = demo.lock("team");
    assert_eq!(
        [other.put("team/a", "y"), other.put("team/b/c", "y")].map(|response| response.status),
        [423; 2]
    );
    demo.with_lock_token(&deep)
        .put("team/b/c", "y")
        .assert_status(201);
    demo.with_lock_token(&deep)
        .move_to("team/a", "out")
        .assert_status(201);
    demo.put("out", "free").assert_status(204);
}

#[test]
fn a_lock_expires_unless_it_is_refreshed() {
    let (_server, demo, other) = shared_folder();
    // Without the refresh, this lock would expire before the second one.
    let response = eventually("a lock is refreshed before it expires", || {
        let token = demo.with("Timeout", "Second-2").lock("team/a");
        let refreshing = demo.with_lock_token(&token).with("Timeout", "Infinite");
        Some(refreshing.send("LOCK", "team/a", "")).filter(|response| response.status != 412)
    });
    assert_eq!(response.dav_texts("timeout"), ["Second-86400"]);
    let expiring = demo.with("Timeout", "Second-2").lock("team/b");

    eventually("the lock expires", || {
        (other.put("team/b", "x").status == 204).then_some(())
    });
    demo.with_lock_token(&expiring)
        .send("LOCK", "team/b", "")
        .assert_status(412);
    other.put("team/a", "x").assert_status(423);
}

#[test]
fn the_if_header_is_lists_of_conditions() {
    let (_server, demo, _) = shared_folder();
    let tag = demo.get("team/a").header("etag").unwrap().to_owned();
    let (url, token) = (demo.url("team/a"), demo.lock("team/a"));

    for (header, status) in [
        (format!("({token} [{tag}])"), 204),
        (format!("({token} [\"other\"])"), 412),
        (format!("([\"other\"]) ({token} Not [\"other\"])"), 204),
        (format!("<{url}> ({token})"), 204),
        (format!("<{}> ({token})", demo.url("Public/")), 412),
        (format!("(Not {token})"), 412),
        (format!("([{tag}])"), 423),
        ("(Not <DAV:no-lock>)".to_owned(), 423),
        (format!("({token}"), 400),
        ("()".to_owned(), 400),
    ] {
        assert_eq!(
            demo.with("If", &header).put("team/a", "a").status,
            status,
            "{header}"
        );
    }
    demo.with("If", "([\"other\"])")
        .get("team/a")
        .assert_status(412);
}

#[test]
fn an_upload_with_a_lock_token_is_lenient() {
    let server = TestServer::start();
    let demo = server.user("demo");
    let token = demo.lock("rdf_sink/a.ttl");
    demo.with_lock_token(&token)
        .put("rdf_sink/a.ttl", "half typed")
        .assert_status(204);
    assert_eq!(
        demo.metadata_values("rdf_sink/a.ttl", "valise:status"),
        ["failed"]
    );
}
