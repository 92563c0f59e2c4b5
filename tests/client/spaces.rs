//! Spaces, and the ways from `/DAV/` to what is shared.

use crate::support::*;

const LAB: &str = "/DAV/spaces/lab/";

fn server_with_space() -> (TestServer, [Client; 3]) {
    let server = TestServer::start();
    let users = ["ann", "bob", "eve"].map(|name| server.user(name).in_folder(LAB));
    server.run("group add staff bob");
    server.run("space add lab --write @staff --manager ann --quota 1KB");
    (server, users)
}

#[test]
fn a_space_is_a_home_for_its_members_with_a_sink_and_a_quota() {
    let (server, [ann, bob, eve]) = server_with_space();
    bob.put("rdf_sink/a.ttl", title_triple("ours"))
        .assert_contains("readable by the managers of lab");
    assert_eq!(
        [&ann, &bob, &eve].map(Client::titles),
        [vec!["ours"], vec!["ours"], vec![]]
    );
    assert_eq!(
        ann.objects(&ann.iri("rdf_sink/"))
            .iter()
            .filter(|object| *object == "ours")
            .count(),
        1
    );
    bob.put("big", [0; 2000]).assert_status(507);
    eve.put("x", "x").assert_status(403);
    bob.delete("").assert_status(403);
    assert!(
        server
            .run("space list")
            .contains("ann\t@staff may read and write")
    );

    bob.proppatch(
        "rdf_sink/a.ttl",
        "set",
        "<readers xmlns='urn:valise:'>eve</readers>",
    )
    .assert_status(403);
    ann.proppatch(
        "rdf_sink/a.ttl",
        "set",
        "<readers xmlns='urn:valise:'>eve</readers>",
    )
    .assert_status(207);
    assert_eq!(eve.titles(), ["ours"]);
    server.run("space managers lab bob");
    assert_eq!(ann.titles(), NONE);
    bob.get("?audit").assert_status(200);

    server.run("space remove lab");
    assert_eq!(
        [&bob, &eve, &server.admin()].map(Client::titles),
        [vec![], vec![], vec!["ours"]]
    );
    assert!(
        code_and_output(server.try_command(&["space", "add", "Lab"], ""))
            .1
            .contains("its files are kept")
    );
    server.assert_undamaged();
}

#[test]
fn a_user_named_like_a_space_has_no_rights_in_it() {
    let (server, [_, bob, _]) = server_with_space();
    bob.put("a.txt", "a");
    assert!(!server.user("lab").in_folder(LAB).can_read("a.txt"));
}

#[test]
fn private_in_a_space_means_the_managers_and_whoever_brought_it() {
    let (server, [ann, bob, eve]) = server_with_space();
    server.run("group add staff eve");
    let own = bob.in_home_of("bob");
    own.mkcol("work");
    for name in ["open.txt", "closed.txt"] {
        own.put(&format!("work/{name}"), name);
    }
    own.set_mode("work/closed.txt", PRIVATE);
    own.move_to("work", &format!("{LAB}work"))
        .assert_status(201);
    assert_eq!(
        [&ann, &bob, &eve].map(|user| user.can_read("work/closed.txt")),
        [true, true, false]
    );
    assert!(eve.can_read("work/open.txt"));
}

#[test]
fn a_mount_of_the_top_leads_to_all_that_is_shared_and_shows_only_the_way() {
    let (server, [ann, bob, eve]) = server_with_space();
    let own = ann.in_home_of("ann");
    for folder in ["a", "a/b", "a/b/shared", "a/other"] {
        own.mkcol(folder);
    }
    own.put("a/b/shared/x.txt", "x");
    own.put("a/secret.txt", "x");
    own.set_virt_property("a", "virtpublictags", Some("hushed"));
    own.proppatch("a", "set", "<note xmlns='urn:x:'>hushed</note>");
    server.share("/DAV/home/ann/a/b/shared", "--read bob");

    let all = |user: &Client| {
        Vec::from_iter(
            user.propfind("/DAV/", "infinity", "<D:resourcetype/>")
                .hrefs()
                .into_iter()
                .filter(|href| !href.contains("/bob/") && !href.contains("/eve/")),
        )
    };
    let ways = [
        "",
        "home/",
        "home/ann/",
        "home/ann/a/",
        "home/ann/a/b/",
        "home/ann/a/b/shared/",
        "home/ann/a/b/shared/x.txt",
        "spaces/",
        "spaces/lab/",
        "spaces/lab/rdf_sink/",
    ];
    assert_eq!(all(&bob), ways.map(|path| format!("/DAV/{path}")));
    assert_eq!(all(&eve), ["/DAV/", "/DAV/home/", "/DAV/spaces/"]);
    assert_eq!(bob.list("/DAV/home/"), ["ann/", "bob/"]);
    assert_eq!(bob.list("/DAV/home/ann/a/"), ["b/"]);
    let browser = server.browser("bob");
    assert_eq!(
        browser
            .page("/DAV/home/ann/a/")
            .select_text(".listing .name"),
        ["b"]
    );
    for answer in [
        bob.send("PROPFIND", "/DAV/home/ann/", ""),
        bob.propfind(
            "/DAV/home/ann/a/",
            "0",
            "<V:virtpublictags/><note xmlns='urn:x:'/>",
        ),
        browser.page("/DAV/home/ann/"),
    ] {
        assert!(!answer.text().contains("hushed"));
    }
    assert_eq!(
        browser.page("/").select_text(".cards a"),
        [
            "ann/a/b/sharedYou may read",
            "spaces/labYou may read and write"
        ]
    );
    bob.put("/DAV/home/ann/a/new.txt", "x").assert_status(403);
    eve.propfind("/DAV/home/ann/a/", "1", "").assert_status(403);
    server
        .anonymous()
        .propfind("/DAV/spaces/", "1", "")
        .assert_status(401);
}

#[test]
fn a_former_managers_links_end() {
    let (server, [ann, bob, _]) = server_with_space();
    bob.put("a.txt", "a");
    let (hers, kept) = (ann.submit("?link", &[]).text(), server.link(LAB, ""));
    let hers = server
        .anonymous()
        .in_folder(hers.trim().strip_prefix(&server.base).unwrap());
    hers.get("a.txt").assert_status(200);
    assert!(
        server
            .run("space managers lab bob")
            .contains("revoked: /DAV/spaces/lab/: link 1")
    );
    hers.get("a.txt").assert_status(404);
    kept.get("a.txt").assert_status(200);
}
