//! The drive in PostgreSQL and S3, and the way there and back.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;

use crate::support::*;

/// Those that do not reach into the data directory.
const MODULES: &str = "changes conversion crashes crawler dumps graph_store graphs history locks model \
    moving_in named_graphs pages privacy quota saves search sessions sharing sign_in sink skipping \
    sponger status sync transfer update webdav";

#[test]
#[ignore = "needs PostgreSQL and SeaweedFS"]
fn the_other_tests_pass_on_postgresql_and_s3() {
    let (postgresql, s3) = (Service::postgresql(), Service::s3());
    let mut tests = Command::new(std::env::current_exe().unwrap());
    tests.args(MODULES.split_whitespace().map(|it| format!("{it}::")));
    tests.env(SERVICES, format!("{},{}", postgresql.port, s3.port));
    let (code, words) = said(run(&mut tests, ""));
    assert_eq!(code, 0, "{words}");

    let url = format!("postgres://postgres@127.0.0.1:{}", postgresql.port);
    let mut server = postgres::Client::connect(&url, postgres::NoTls).unwrap();
    let databases = server.query("SELECT 1 FROM pg_database", &[]).unwrap();
    assert!(databases.len() > 100, "the tests did not use it");
}

/// A drive with some of everything, and a token of demo's.
fn filled(server: &TestServer) -> String {
    let demo = server.user("demo");
    server.user("guest");
    server.command(&["group", "add", "team", "guest"], "");
    demo.mkcol("Caf%C3%A9%20%22B%22/");
    demo.put("Caf%C3%A9%20%22B%22/photo.jpg", fixture("image/photo.jpg"));
    demo.put("Public/empty.txt", "");
    demo.put("large.bin", vec![7; 9 << 20]);
    for title in ["first", "second", "third"] {
        demo.put("rdf_sink/a.ttl", titled(title));
    }
    demo.put("gone.txt", "deleted");
    demo.delete("gone.txt");
    demo.set("Public/empty.txt", "virtpublictags", Some("red, green"));
    server.command(&["share", "/DAV/home/demo/rdf_sink", "--read", "@team"], "");
    demo.lock("large.bin");
    server
        .command(&["token", "add", "demo", "script"], "")
        .trim()
        .to_owned()
}

/// All that its users can learn of it.
fn portrait(server: &TestServer, token: &str) -> Vec<String> {
    let demo = server
        .anonymous()
        .with("Authorization", &format!("Bearer {token}"));
    let mut all = Vec::new();
    for client in [&demo, &server.signed_in("guest"), &server.anonymous()] {
        all.extend(client.everything());
        all.push(client.get("/changes?since=0").assert_status(200).text());
    }
    for path in [
        "Caf%C3%A9%20%22B%22/photo.jpg",
        "Public/empty.txt",
        "large.bin",
        "rdf_sink/a.ttl",
    ] {
        all.push(blake3::hash(&demo.get(path).assert_status(200).body).to_string());
        all.push(demo.virt(path, "virtpermissions"));
    }
    all.push(format!("{:?}", demo.history("")));
    assert_eq!(
        demo.earlier("rdf_sink/a.ttl"),
        [titled("second"), titled("first")]
    );
    assert_eq!(demo.earlier("gone.txt"), ["deleted"]);
    demo.delete("large.bin").assert_status(423);
    all
}

fn migrate(server: &TestServer, keys: &Storage, flags: &[&str]) -> (i32, String) {
    let mut command = server.tool();
    command.envs(keys.0.iter().filter(|it| it.0.starts_with("AWS_")));
    said(run(command.arg("migrate").args(flags), ""))
}

#[test]
#[ignore = "needs PostgreSQL and SeaweedFS"]
fn a_migration_there_and_back_changes_nothing() {
    let (postgresql, s3) = (Service::postgresql(), Service::s3());
    let outside = Storage::in_postgresql(postgresql.port).and_s3(s3.port);
    let there = [
        "--to-catalog",
        &outside.0["VALISE_CATALOG"],
        "--to-blobs",
        &outside.0["VALISE_BLOBS"],
    ];
    let mut embedded = TestServer::start();
    let (token, base) = (filled(&embedded), format!("--base-url={}", embedded.base));
    let before = portrait(&embedded, &token);
    assert!(
        migrate(&embedded, &outside, &there)
            .1
            .contains("stop it first")
    );
    embedded.kill();
    assert_eq!(migrate(&embedded, &outside, &there).0, 0);
    let (code, words) = said(embedded.try_command(&["user", "list"], ""));
    assert!(code == 1 && words.contains("give --catalog"), "{words}");

    let mut node = TestServer::start_on(outside.clone(), &[&base]);
    assert_eq!(portrait(&node, &token), before);
    node.signed_in("demo")
        .put("Public/new.txt", "new")
        .assert_status(201);
    let before = portrait(&node, &token);
    assert_eq!(portrait(&node.restored(), &token), before);

    node.kill();
    let back = TestServer::start_after(&[&base], |data| {
        assert_eq!(
            migrate(&node, &outside, &["--to-data", data.to_str().unwrap()]).0,
            0
        );
        valise()
    });
    assert_eq!(portrait(&back, &token), before);
    assert_eq!(back.command(&["check"], ""), "No damage found\n");
}

#[test]
fn a_migration_names_damaged_content_and_overwrites_no_drive() {
    let mut server = TestServer::start();
    let demo = server.user("demo");
    demo.put("whole.txt", "whole");
    demo.put("rotten.txt", "rotten");
    server.kill();
    fs::write(server.blob("rotten"), "ROTTEN").unwrap();
    let [data, blobs] = ["new", "blobs"].map(|it| server.scratch(it).display().to_string());
    let flags = ["migrate", "--to-data", &data, "--to-blobs", &blobs];
    let (code, words) = said(server.try_command(&flags, ""));
    assert!(
        code == 1 && words.contains("demo/rotten.txt: its content is not what was stored"),
        "{words}"
    );
    assert!(!words.contains("whole.txt"));
    assert!(
        said(server.try_command(&flags, ""))
            .1
            .contains("the destination's catalog is in use")
    );

    // With the wrong content, a catalog would take all of it for unused.
    let users = |flags: &[&str]| said(run(valise().args(["user", "list"]).args(flags), ""));
    assert!(
        users(&["--data", &data, "--blobs", &blobs])
            .1
            .contains("demo")
    );
    assert!(
        users(&["--data", &data])
            .1
            .contains("is not where this catalog's content is")
    );
    let (code, words) = said(server.try_command(&["user", "list", "--blobs", &blobs], ""));
    assert!(
        code == 1 && words.contains("holds the content of another catalog"),
        "{words}"
    );
}

#[test]
#[ignore = "needs PostgreSQL and openssl"]
fn postgresql_is_reached_over_tls_and_no_message_shows_its_password() {
    let certify = |folder: &Path, name: &str| {
        let words = format!(
            "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout {name}.key -out {name}.crt \
             -subj /CN={name} -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE"
        );
        let mut openssl = Command::new("openssl");
        assert!(
            run(
                openssl.args(words.split_whitespace()).current_dir(folder),
                ""
            )
            .status
            .success()
        );
        fs::set_permissions(
            folder.join(format!("{name}.key")),
            fs::Permissions::from_mode(0o600),
        )
        .unwrap();
    };
    let postgresql = Service::postgresql_after(|folder| {
        certify(folder, "server");
        certify(folder, "other");
        fs::write(folder.join("postgresql.auto.conf"), "ssl = on\n").unwrap();
        let rules =
            "host all postgres 127.0.0.1/32 trust\nhostssl all drive 127.0.0.1/32 scram-sha-256\n";
        fs::write(folder.join("pg_hba.conf"), rules).unwrap();
    });
    let place = format!("127.0.0.1:{}", postgresql.port);
    let mut owner =
        postgres::Client::connect(&format!("postgres://postgres@{place}"), postgres::NoTls)
            .unwrap();
    for statement in [
        "CREATE USER drive PASSWORD 'hush@hush'",
        "CREATE DATABASE drive OWNER drive",
    ] {
        owner.batch_execute(statement).unwrap();
    }
    let data = tempfile::tempdir().unwrap();
    let attempt = |password: &str, parameters: &str| {
        let url = format!("postgres://drive:{password}@{place}/drive?{parameters}");
        let mut command = valise();
        command
            .args(["user", "list", "--catalog", &url, "--data"])
            .arg(data.path());
        let (code, words) = said(run(command.current_dir(&postgresql.folder), ""));
        assert!(!words.contains("hush"), "{words}");
        (code, words)
    };
    for parameters in [
        "",
        "sslmode=require",
        "sslmode=verify-full&sslrootcert=server.crt",
    ] {
        let (code, words) = attempt("hush%40hush", parameters);
        assert_eq!(code, 0, "{words}");
    }
    for (password, parameters, cause) in [
        ("hush%40hush", "sslmode=disable", "no encryption"),
        (
            "hush%40hush",
            "sslmode=verify-full&sslrootcert=other.crt",
            "certificate",
        ),
        ("hush%40hush", "sslmode=verify-full", "certificate"),
        ("hush%40hush", "colour=red", "colour"),
        ("hush", "", "password authentication failed"),
    ] {
        let (code, words) = attempt(password, parameters);
        assert!(code == 1 && words.contains(cause), "{parameters}: {words}");
    }
}
