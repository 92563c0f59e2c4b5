//! A drive of storage format 5, with nested permissions, opens with everyone's access unchanged.
//! `scripts/record-sharing.sh` made the archives, and recorded what that release allowed.

use std::fs;
use std::path::Path;

use crate::support::*;

const FLAGS: [&str; 2] = ["--history-days=36500", "--base-url=http://localhost:8890"];

#[test]
fn nested_permissions_keep_their_meaning_in_sqlite() {
    assert_access_is_unchanged(&TestServer::start_prepared(&FLAGS, |data| {
        unpack("tests/releases/sharing-5.tar.gz", data);
        valise()
    }));
}

#[test]
#[ignore = "needs PostgreSQL"]
fn nested_permissions_keep_their_meaning_in_postgresql() {
    let postgresql = Service::postgresql();
    let storage = Storage::in_postgresql(postgresql.port);
    let prepare = |data: &Path| {
        unpack("tests/releases/sharing-5-postgresql.tar.gz", data);
        let mut database =
            postgres::Client::connect(&storage.0["VALISE_CATALOG"], postgres::NoTls).unwrap();
        database
            .batch_execute(&fs::read_to_string(data.join("catalog.sql")).unwrap())
            .unwrap();
    };
    assert_access_is_unchanged(&TestServer::start_prepared_on(
        storage.clone(),
        &FLAGS,
        prepare,
    ));
}

fn assert_access_is_unchanged(server: &TestServer) {
    let recorded = fs::read_to_string(server.data().join("access")).unwrap();
    assert!(recorded.lines().count() > 100);
    assert_eq!(access(server, &recorded), recorded);
    // Sharing and revoking recomputes each resource's access from the converted permissions.
    server.user("newcomer");
    server.share("", "--read=newcomer");
    server.share("", "--revoke=newcomer");
    assert_eq!(access(server, &recorded), recorded);

    let (demo, ann) = (
        server.signed_in("demo"),
        server.signed_in("ann").in_home_of("demo"),
    );
    assert_eq!(demo.earlier_contents("team/f"), ["first"]);
    assert_eq!(ann.earlier_contents("team/f"), NONE);
    assert!(
        !ann.get("/changes?triples=true&limit=1000")
            .assert_status(200)
            .text()
            .contains("First")
    );
    let sum = "16367aacb67a4a017c8da8ab95682ccb390863780f7114dda0a0e0c55644c7c4";
    assert_eq!(demo.metadata_values("team/f", "schema:sha256"), [sum]);
    demo.restore("team/deleted").assert_status(201);
    assert_eq!(
        [&ann, &server.signed_in("eve").in_home_of("demo")]
            .map(|user| user.can_read("team/deleted/f")),
        [false, true]
    );

    // A resource whose permissions only added to its folder's now inherits from that folder.
    demo.proppatch("team", "set", "<writers xmlns='urn:valise:'/>")
        .assert_status(207);
    assert!(!ann.can_read("team/more/f"));
    demo.move_to("Public/draft", "draft").assert_status(201);
    assert!(demo.can_read("draft/f"));
    assert!(!server.anonymous().can_read("draft/f"));
}

/// Probes the user and path of each recorded line, and returns lines in the same format: user,
/// path, may read, may write.
fn access(server: &TestServer, recorded: &str) -> String {
    let line = |line: &str| {
        let [user, path, ..] = Vec::from_iter(line.split(' '))[..] else {
            panic!("{line}")
        };
        let client = match user {
            "visitor" => server.anonymous(),
            user => server.signed_in(user).in_home_of("demo"),
        };
        let token = client
            .try_lock(path, "exclusive")
            .header("lock-token")
            .map(str::to_owned);
        token
            .iter()
            .for_each(|token| drop(client.unlock(path, token)));
        let is_queried = client.metadata_values(path, "valise:status").len() == 1;
        assert_eq!(is_queried, client.can_read(path), "{line}");
        format!("{user} {path} {} {}\n", is_queried, token.is_some())
    };
    recorded.lines().map(line).collect()
}
