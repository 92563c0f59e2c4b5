//! Grants accumulate, revoking is recursive, and no copy, move or reused name widens access.

use std::io::{Read, Write};

use crate::support::*;

fn three_users_and_nested_folders() -> (TestServer, [Client; 3]) {
    let server = TestServer::start();
    let users = ["demo", "ann", "eve"].map(|name| server.user(name).in_home_of("demo"));
    for folder in ["outer", "outer/inner"] {
        users[0].mkcol(folder).assert_status(201);
    }
    users[0].put("outer/inner/f", "x").assert_status(201);
    (server, users)
}

#[test]
fn revoking_on_a_folder_is_recursive_and_lists_what_it_changed() {
    let (server, [demo, ann, eve]) = three_users_and_nested_folders();
    server.share("outer", "--read=eve");
    server.share("outer/inner", "--read=ann --write=eve");
    demo.put("outer/gone", "x");
    server.share("outer/gone", "--read=eve");
    demo.delete("outer/gone").assert_status(204);
    assert_eq!(
        server.share("outer/inner/f", ""),
        "permissions: inherited\nread: demo, ann, eve, administrators\n\
         write: demo, eve, administrators\n\
         grant on /DAV/home/demo/outer/inner/: ann may read\n\
         grant on /DAV/home/demo/outer/inner/: eve may read and write\n\
         grant on /DAV/home/demo/outer/: eve may read\n"
    );

    assert_eq!(
        server.share("outer", "--revoke=eve"),
        "permissions: inherited\nread: demo, administrators\nwrite: demo, administrators\n\
         shared further: /DAV/home/demo/outer/inner/: ann may read\n\
         revoked: /DAV/home/demo/outer/: eve may read\n\
         revoked: /DAV/home/demo/outer/inner/: eve may read and write\n"
    );
    demo.restore("outer/gone").assert_status(201);
    assert_eq!(
        [
            ann.can_read("outer/inner/f"),
            eve.can_read("outer/inner/f"),
            eve.can_read("outer/gone")
        ],
        [true, false, false]
    );
    assert!(
        server
            .share("outer", "--private")
            .ends_with("revoked: /DAV/home/demo/outer/inner/: ann may read\n")
    );
    assert!(!ann.can_read("outer/inner/f"));
}

#[test]
fn a_withdrawal_fails_and_names_the_grant_by_which_access_remains() {
    let (server, [_, _, eve]) = three_users_and_nested_folders();
    server.command(&["group", "add", "staff", "eve"], "");
    for (holder, grant, revoked, named) in [
        (
            "outer",
            "--read=eve",
            "--revoke=eve",
            "outer/: eve may read",
        ),
        (
            "outer",
            "--read=@staff",
            "--revoke=eve",
            "outer/: @staff may read",
        ),
        (
            "outer/inner/f",
            "--write=@staff",
            "--revoke=eve",
            "inner/f: @staff may read and write",
        ),
        (
            "outer",
            "--public",
            "--revoke=eve",
            "outer/: anyone may read",
        ),
        (
            "outer",
            "--public",
            "--no-public",
            "outer/: anyone may read",
        ),
    ] {
        server.share(holder, grant);
        let (code, output) =
            code_and_output(server.try_command(&["share", &eve.path("outer/inner"), revoked], ""));
        assert!(
            code == 1 && output.contains("still has access") && output.contains(named),
            "{output}"
        );
        server.share(holder, "--inherit");
    }
}

#[test]
fn a_nested_grant_keeps_inheritance_and_revoking_it_leaves_no_trace() {
    let (server, [demo, ann, eve]) = three_users_and_nested_folders();
    let before = server.share("outer/inner", "");
    server.share("outer/inner", "--read=ann --public");
    server.share("outer", "--write=eve");
    eve.put("outer/inner/f", "y").assert_status(204);
    demo.proppatch("outer", "set", "<writers xmlns='urn:valise:'/>")
        .assert_status(207);
    eve.put("outer/inner/f", "z").assert_status(403);
    assert!(ann.can_read("outer/inner/f"));
    server.share("outer/inner", "--revoke=ann --no-public");
    assert_eq!(server.share("outer/inner", ""), before);

    demo.put("Public/draft", "x");
    server.share("Public/draft", "--write=eve");
    demo.move_to("Public/draft", "draft").assert_status(201);
    assert_eq!(
        [eve.can_read("draft"), server.anonymous().can_read("draft")],
        [true, false]
    );
}

#[test]
fn a_proppatch_says_which_other_grants_hold_and_its_group_stays_with_the_file() {
    let (server, [demo, ann, eve]) = three_users_and_nested_folders();
    server.command(&["group", "add", "staff", "ann"], "");
    server.command(&["group", "add", "guests", "eve"], "");
    demo.set_virt_property("outer", "virtownergid", Some("staff"));
    demo.set_mode("outer/inner/f", "110100000");
    demo.mkcol("other");
    demo.set_virt_property("other", "virtownergid", Some("guests"));
    demo.move_to("outer/inner/f", "other/f").assert_status(201);
    assert_eq!(
        [ann.can_read("other/f"), eve.can_read("other/f")],
        [true, false]
    );

    demo.put("Public/a", "x");
    let response = demo.proppatch(
        "Public/a",
        "set",
        "<readers xmlns='urn:valise:'>ann</readers>",
    );
    assert_eq!(
        response.header("valise-warning"),
        Some("another grant also applies, on /DAV/home/demo/Public/: anyone may read")
    );
}

#[test]
fn a_copy_has_its_destinations_grants_and_private_resources_stay_private() {
    let (server, [demo, ann, eve]) = three_users_and_nested_folders();
    let visitor = server.anonymous();
    server.share("outer", "--public");
    server.share("outer/inner", "--private --read=eve");
    demo.put("outer/open", "x");

    demo.copy("outer", "copy").assert_status(201);
    assert!(demo.can_read("copy/open") && demo.can_read("copy/inner/f"));
    assert_eq!(
        [visitor.can_read("copy/open"), eve.can_read("copy/inner/f")],
        [false; 2]
    );
    demo.copy("outer/inner", "Public/inner").assert_status(201);
    assert!(demo.can_read("Public/inner/f"));
    assert!(!visitor.can_read("Public/inner/f"));
    eve.copy("outer", "/DAV/home/eve/Public/outer")
        .assert_status(201);
    assert!(eve.can_read("/DAV/home/eve/Public/outer/inner/f"));
    let copied =
        ["open", "inner/f"].map(|name| ann.can_read(&format!("/DAV/home/eve/Public/outer/{name}")));
    assert_eq!(copied, [true, false]);
}

#[test]
fn a_writer_brings_no_permissions_into_a_home() {
    let (server, [demo, ann, eve]) = three_users_and_nested_folders();
    server.share("outer", "--write=eve");
    server.share("outer/inner/f", "--read=ann");
    for (method, to) in [
        ("COPY", "outer/new"),
        ("MOVE", "outer/other"),
        ("MOVE", "outer/inner/f"),
    ] {
        eve.put("/DAV/home/eve/mine", "eve's");
        eve.set_mode("/DAV/home/eve/mine", PRIVATE);
        eve.set_mode("/DAV/home/eve/mine", PUBLIC);
        let response = eve
            .with("Destination", &eve.url(to))
            .send(method, "/DAV/home/eve/mine", "");
        assert!(response.status < 300);
        assert_eq!(
            [eve.can_read(to), server.anonymous().can_read(to)],
            [true, false]
        );
    }
    assert_eq!(ann.get("outer/inner/f").text(), "eve's");
    assert_eq!(demo.earlier_contents("outer/inner/f"), ["x"]);
}

#[test]
fn a_reused_name_inherits_private_but_not_public() {
    let (server, [demo, ..]) = three_users_and_nested_folders();
    let visitor = server.anonymous();
    demo.put("scan", "leaflet");
    demo.set_mode("scan", PUBLIC);
    demo.set_virt_property("scan", "virtpublictags", Some("advert"));
    demo.delete("scan");
    let token = demo.lock("scan");
    demo.with_lock_token(&token)
        .put("scan", "diagnosis")
        .assert_status(204);
    assert!(!visitor.can_read("scan"));
    assert_eq!(demo.virt_property("scan", "virtpublictags"), "");
    assert_eq!(demo.history("scan")[0]["state"], "deleted");

    demo.mkcol("Public/folder");
    for path in [
        "Public/file",
        "Public/edited.txt",
        "Public/folder/within",
        "Public/cover",
    ] {
        demo.put(path, "secret");
        demo.set_mode(path, PRIVATE);
    }
    demo.delete("Public/file");
    server
        .admin()
        .put(&demo.path("Public/file"), "again")
        .assert_contains("is private, as the last one");
    demo.move_to("Public/edited.txt", "Public/edited.txt.bak");
    demo.put("Public/edited.txt", "again");
    demo.put("outer/within", "again");
    demo.move_to("outer", "Public/folder").assert_status(204);
    demo.delete("Public/cover");
    demo.mkcol("Public/cover");
    demo.put("Public/cover/page", "again");
    for path in ["file", "edited.txt", "folder/within", "cover/page"] {
        assert_eq!(demo.get(&format!("Public/{path}")).text(), "again");
        assert!(!visitor.can_read(&format!("Public/{path}")), "{path}");
    }
    assert!(visitor.can_read("Public/folder/inner/f"));
}

#[test]
fn only_its_creator_and_the_owner_see_a_scratch_file() {
    let (server, [demo, ann, eve]) = three_users_and_nested_folders();
    server.share("outer", "--write=ann,eve");
    ann.put("outer/station7.tmp", "ann's")
        .assert_contains("has the name of a scratch file");
    ann.put("outer/.~lock.a.odt%23", "ann");
    assert_eq!(eve.list("outer/"), [".~lock.a.odt%23", "inner/"]);
    assert_eq!(
        [&demo, &ann, &eve].map(|user| user.can_read("outer/station7.tmp")),
        [true, true, false]
    );
    assert_eq!(
        [
            eve.delete("outer/station7.tmp").status,
            eve.move_to("outer/station7.tmp", "outer/mine").status
        ],
        [404; 2]
    );
    assert_eq!(
        server
            .browser("demo")
            .page("outer/")
            .select_text("td.state")
            .last()
            .unwrap(),
        "scratch file"
    );

    eve.put("outer/station7.tmp", "eve's").assert_status(201);
    eve.restore("outer/station7.tmp").assert_status(404);
    ann.restore("outer/station7.tmp").assert_status(201);
    assert_eq!(
        ann.get("outer/station7%20%28restored%29.tmp").text(),
        "ann's"
    );

    ann.put("outer/inner/draft~", "ann's");
    eve.move_to("outer/inner", "/DAV/home/eve/inner")
        .assert_status(201);
    assert_eq!(eve.list("/DAV/home/eve/inner/"), ["f"]);
}

#[test]
fn a_request_that_is_held_open_does_not_outlast_a_membership() {
    let (server, [demo, _, eve]) = three_users_and_nested_folders();
    server.command(&["group", "add", "staff", "eve"], "");
    server.share("outer", "--write=@staff");
    let query = "SELECT * { ?folder rdfs:label 'inner' }";
    assert_eq!(eve.select(query), [demo.iri("outer/inner/")]);
    let held = [
        ("PUT", "outer/late", "late"),
        (
            "PROPFIND",
            "outer/",
            "<propfind xmlns='DAV:'><allprop/></propfind>",
        ),
        ("POST", "/sparql", query),
    ]
    .map(|(method, path, body)| {
        let client = eve
            .with("Content-Type", "application/sparql-query")
            .with("Expect", "100-continue");
        let mut stream = client
            .with("Content-Length", &body.len().to_string())
            .begin(method, path);
        let mut interim = [0; 25];
        stream.read_exact(&mut interim).unwrap();
        assert_eq!(&interim, b"HTTP/1.1 100 Continue\r\n\r\n");
        (stream, body)
    });
    server.command(&["group", "remove", "staff", "eve"], "");

    let responses = held.map(|(mut stream, body)| {
        stream.write_all(body.as_bytes()).unwrap();
        String::from_utf8(read_all(stream)).unwrap()
    });
    assert_eq!(
        responses.each_ref().map(|response| &response[9..12]),
        ["403", "403", "200"]
    );
    assert!(!responses[2].contains("inner"), "{}", responses[2]);
    assert_eq!(demo.list("outer/"), ["inner/"]);
}

#[test]
fn a_visitor_learns_only_of_users_who_have_put_something_in_public() {
    let (server, [demo, _, eve]) = three_users_and_nested_folders();
    server.share("outer", "--write=eve");
    eve.put("outer/gift", "x").assert_status(201);
    demo.move_to("outer/gift", "Public/gift").assert_status(201);
    eve.put("/DAV/home/eve/Public/.DS_Store", "x")
        .assert_success();
    let (visitor, browser) = (server.anonymous(), server.anonymous_browser());

    let visible_texts = [
        visitor.all_quads().join(" "),
        visitor.get("/changes").text(),
        browser.page("/").text(),
        browser.page("Public/gift?info").text(),
    ];
    for text in visible_texts {
        assert!(
            text.contains("demo")
                && !["/eve", "/ann", "/admin"]
                    .iter()
                    .any(|name| text.contains(name)),
            "{text}"
        );
    }
    for name in ["eve", "nobody"] {
        visitor
            .get(&format!("/DAV/home/{name}/Public/"))
            .assert_status(401);
        visitor
            .get(&format!("/dataspace/{name}"))
            .assert_status(404);
    }
    assert_eq!(
        demo.metadata_values("Public/gift", "sioc:has_creator/sioc:name"),
        ["eve"]
    );
}

#[test]
fn removing_a_user_withdraws_what_they_shared() {
    let (server, [demo, ann, _]) = three_users_and_nested_folders();
    demo.put("Public/a", "x");
    server.share("outer/inner", "--read=ann");
    assert!(ann.can_read("Public/a") && ann.can_read("outer/inner/f"));
    let printed = server.command(&["user", "remove", "demo"], "");
    assert!(
        printed.contains("revoked: /DAV/home/demo/outer/inner/: ann may read"),
        "{printed}"
    );
    assert_eq!(
        [ann.can_read("Public/a"), ann.can_read("outer/inner/f")],
        [false; 2]
    );
    assert_eq!(server.anonymous().all_quads(), NONE);
    assert!(server.admin().can_read(&demo.path("Public/a")));
}

#[test]
fn a_write_only_user_cannot_probe_the_content() {
    let (_server, [demo, _, eve]) = three_users_and_nested_folders();
    demo.set_mode("outer", "110000010");
    let tag = demo.get("outer/inner/f").header("etag").unwrap().to_owned();
    eve.with("If-Match", &tag)
        .put("outer/inner/f", "y")
        .assert_status(412);
    eve.put("outer/inner/f", "y").assert_status(204);
    eve.get("outer/inner/f?history").assert_status(403);
}

#[test]
fn the_panel_shows_where_each_grant_comes_from_and_what_a_withdrawal_changed() {
    let (server, [demo, _, eve]) = three_users_and_nested_folders();
    server.share("outer", "--read=eve");
    server.share("outer/inner/f", "--write=eve");
    demo.put("outer/photo.jpg", fixture("image/photo.jpg"));
    let browser = server.browser("demo");
    let inner = browser.page("outer/inner/?info");
    assert_eq!(
        inner.select_text("#sharing .apart"),
        ["eve may readfrom demo/outer"]
    );
    assert_eq!(
        inner.select_text("#sharing h3 + p"),
        ["demo/outer/inner/feve may read and write"]
    );
    assert_eq!(inner.select_text("#sharing .note"), NONE);
    browser
        .page("outer/?info")
        .assert_contains("Files in this folder tell where they were taken");
    browser
        .page("outer/photo.jpg?info")
        .assert_contains("This file tells where it was taken");

    let withdrawal = [("action", "revoke"), ("who", "eve")];
    browser
        .submit("outer/inner/?do", &withdrawal)
        .assert_status(409)
        .assert_contains("/DAV/home/demo/outer/: eve may read");
    server.share("outer/inner/f", "--write=eve");
    let changed = browser.submit("outer/?do", &withdrawal).assert_status(200);
    assert_eq!(
        changed.select_text(".panel p"),
        [
            "eve may read on outer",
            "eve may read and write on demo/outer/inner/f"
        ]
    );
    assert!(!eve.can_read("outer/inner/f"));
}
