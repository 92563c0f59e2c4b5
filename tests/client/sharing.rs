//! Groups, and grants to named users and groups.

use crate::support::*;

fn grant(client: &Client, name: &str, who: &str) -> Response {
    client.proppatch(
        "rdf_sink",
        "set",
        &format!("<{name} xmlns='urn:valise:'>{who}</{name}>"),
    )
}

/// Returns whether a client can query, download and replace demo's file.
fn rights(client: &Client) -> [bool; 3] {
    let client = client.in_home_of("demo");
    let replaced = client.put("rdf_sink/a.ttl", title_triple("A")).status == 200;
    [
        client.titles() == ["A"],
        client.get("rdf_sink/a.ttl").status == 200,
        replaced,
    ]
}

const NOTHING: [bool; 3] = [false; 3];
const READ: [bool; 3] = [true, true, false];
const WRITE: [bool; 3] = [true; 3];

fn three_users() -> (TestServer, [Client; 3]) {
    let server = TestServer::start();
    let users = ["demo", "ann", "bob"].map(|name| server.user(name));
    users[0]
        .put("rdf_sink/a.ttl", title_triple("A"))
        .assert_status(201);
    server.command(&["group", "add", "staff", "bob"], "");
    (server, users)
}

#[test]
fn rights_are_granted_by_property() {
    let (server, [demo, ann, bob]) = three_users();
    grant(&demo, "readers", "ann").assert_status(207);
    assert_eq!(
        [&ann, &bob, &server.anonymous()].map(rights),
        [READ, NOTHING, NOTHING]
    );
    grant(&demo, "writers", "@staff").assert_status(207);
    assert_eq!([&ann, &bob].map(rights), [READ, WRITE]);
    demo.put("rdf_sink/b.ttl", "")
        .assert_contains("readable by demo, @staff, ann, administrators");

    let requested = "<readers xmlns='urn:valise:'/>";
    assert_eq!(
        demo.propfind("rdf_sink/a.ttl", "0", requested)
            .property("readers"),
        (200, "ann".to_owned())
    );
    assert_eq!(
        bob.in_home_of("demo")
            .propfind("rdf_sink/a.ttl", "0", requested)
            .property("readers")
            .0,
        404
    );
    grant(&bob.in_home_of("demo"), "readers", "bob").assert_status(403);
    grant(&demo, "readers", "anne")
        .assert_status(400)
        .assert_contains("no user \"anne\"");

    demo.set_virt_property("rdf_sink", "virtpermissions", None);
    assert_eq!([&ann, &bob].map(rights), [NOTHING, NOTHING]);
}

#[test]
fn rights_are_granted_by_command_and_follow_a_groups_members() {
    let (server, [demo, ann, bob]) = three_users();
    let share =
        |flags: &[&str]| server.command(&[&["share", &demo.path("rdf_sink")], flags].concat(), "");

    let printed = share(&["--read=@staff"]);
    assert_eq!(
        printed,
        "permissions: its own\nread: demo, @staff, administrators\nwrite: demo, administrators\n\
         grant on /DAV/home/demo/rdf_sink/: @staff may read\n"
    );
    assert_eq!([&ann, &bob].map(rights), [NOTHING, READ]);
    server.command(&["group", "add", "staff", "ann"], "");
    server.command(&["group", "remove", "staff", "bob"], "");
    assert_eq!([&ann, &bob].map(rights), [READ, NOTHING]);
    assert_eq!(server.command(&["group", "list"], ""), "staff\tann\n");

    server.command(&["group", "remove", "staff"], "");
    server.command(&["group", "add", "staff", "ann"], "");
    assert_eq!(rights(&ann), NOTHING);
    share(&["--public", "--write=bob"]);
    assert_eq!([&ann, &bob].map(rights), [READ, WRITE]);
    assert!(share(&["--inherit"]).starts_with("permissions: inherited\nread: demo, admin"));
}

#[test]
fn virtuosos_owner_and_group_properties_work() {
    let (_server, [demo, ann, bob]) = three_users();
    demo.set_virt_property("rdf_sink", "virtownergid", Some("staff"));
    assert_eq!(rights(&bob), NOTHING);
    demo.set_mode("rdf_sink", "110100000");
    assert_eq!([&ann, &bob].map(rights), [NOTHING, READ]);

    assert_eq!(
        ["virtowneruid", "virtownergid"].map(|name| demo.virt_property("rdf_sink/a.ttl", name)),
        ["demo", "staff"]
    );
    demo.set_virt_property("rdf_sink", "virtowneruid", Some("demo"));
    let given_away = demo.proppatch("rdf_sink", "set", "<V:virtowneruid>ann</V:virtowneruid>");
    assert_eq!(given_away.property("virtowneruid").0, 403);
}
