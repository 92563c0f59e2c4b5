//! Storing the drive in PostgreSQL and S3, and migrating it there and back.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;

use crate::support::*;

/// The test modules to run again on PostgreSQL and S3: those that do not touch the data directory.
const MODULES: &str = "audit cataloguing changes conversion crashes crawler dumps editor_saves \
    erasing::the_owner fixity::with forms getting_out grants graph_store links people resumable spaces tokens \
    graphs history history_access importing locks model moving_in named_graphs pages privacy \
    query_folders quota search sessions sharing sign_in sink skip_errors sponger status sync_clients \
    sync_collection transfer trust update webdav";

#[test]
#[ignore = "needs PostgreSQL and SeaweedFS"]
fn the_other_tests_pass_on_postgresql_and_s3() {
    let (postgresql, s3) = (Service::postgresql(), Service::s3());
    let mut tests = Command::new(std::env::current_exe().unwrap());
    tests.args(MODULES.split_whitespace().map(|module| {
        if module.contains("::") {
            module.to_owned()
        } else {
            format!("{module}::")
        }
    }));
    tests.env(
        SERVICES_VARIABLE,
        format!("{},{}", postgresql.port, s3.port),
    );
    let (code, output) = code_and_output(run(&mut tests, ""));
    assert_eq!(code, 0, "{output}");

    let url = format!("postgres://postgres@127.0.0.1:{}", postgresql.port);
    let mut server = postgres::Client::connect(&url, postgres::NoTls).unwrap();
    let databases = server.query("SELECT 1 FROM pg_database", &[]).unwrap();
    assert!(databases.len() > 100, "the tests did not use it");
}

/// Fills the drive with some of every kind of data, and returns a token for demo.
fn add_sample_data(server: &TestServer) -> String {
    let demo = server.user("demo");
    server.user("guest");
    server.command(&["group", "add", "team", "guest"], "");
    demo.mkcol("Caf%C3%A9%20%22B%22/");
    demo.put("Caf%C3%A9%20%22B%22/photo.jpg", fixture("image/photo.jpg"));
    demo.put("Public/empty.txt", "");
    demo.put("large.bin", vec![7; 9 << 20]);
    for title in ["first", "second", "third"] {
        demo.put("rdf_sink/a.ttl", title_triple(title));
    }
    demo.put("gone.txt", "deleted");
    demo.delete("gone.txt");
    demo.set_virt_property("Public/empty.txt", "virtpublictags", Some("red, green"));
    server.command(&["share", "/DAV/home/demo/rdf_sink", "--read", "@team"], "");
    demo.lock("large.bin");
    server
        .command(&["token", "add", "demo", "script"], "")
        .trim()
        .to_owned()
}

/// Returns everything that users can observe of the drive, for comparison.
fn snapshot(server: &TestServer, token: &str) -> Vec<String> {
    let demo = server
        .anonymous()
        .with("Authorization", &format!("Bearer {token}"));
    let mut all = Vec::new();
    for client in [&demo, &server.signed_in("guest"), &server.anonymous()] {
        all.extend(client.all_quads());
        all.push(client.get("/changes?since=0").assert_status(200).text());
    }
    for path in [
        "Caf%C3%A9%20%22B%22/photo.jpg",
        "Public/empty.txt",
        "large.bin",
        "rdf_sink/a.ttl",
    ] {
        all.push(blake3::hash(&demo.get(path).assert_status(200).body).to_string());
        all.push(demo.virt_property(path, "virtpermissions"));
    }
    all.push(format!("{:?}", demo.history("")));
    assert_eq!(
        demo.earlier_contents("rdf_sink/a.ttl"),
        [title_triple("second"), title_triple("first")]
    );
    assert_eq!(demo.earlier_contents("gone.txt"), ["deleted"]);
    demo.delete("large.bin").assert_status(423);
    all
}

fn migrate(server: &TestServer, keys: &Storage, flags: &[&str]) -> (i32, String) {
    let mut command = server.cli();
    command.envs(
        keys.0
            .iter()
            .filter(|variable| variable.0.starts_with("AWS_")),
    );
    code_and_output(run(command.arg("migrate").args(flags), ""))
}

#[test]
#[ignore = "needs PostgreSQL and SeaweedFS"]
fn a_migration_there_and_back_changes_nothing() {
    let (postgresql, s3) = (Service::postgresql(), Service::s3());
    let external = Storage::in_postgresql(postgresql.port).and_s3(s3.port);
    let to_external = [
        "--to-catalog",
        &external.0["VALISE_CATALOG"],
        "--to-blobs",
        &external.0["VALISE_BLOBS"],
    ];
    let mut embedded = TestServer::start();
    let (token, base) = (
        add_sample_data(&embedded),
        format!("--base-url={}", embedded.base),
    );
    let before = snapshot(&embedded, &token);
    assert!(
        migrate(&embedded, &external, &to_external)
            .1
            .contains("stop it first")
    );
    embedded.kill();
    assert_eq!(migrate(&embedded, &external, &to_external).0, 0);
    let (code, output) = code_and_output(embedded.try_command(&["user", "list"], ""));
    assert!(code == 1 && output.contains("give --catalog"), "{output}");

    let mut node = TestServer::start_on(external.clone(), &[&base]);
    assert_eq!(snapshot(&node, &token), before);
    node.signed_in("demo")
        .put("Public/new.txt", "new")
        .assert_status(201);
    let before = snapshot(&node, &token);
    assert_eq!(snapshot(&node.start_from_backup(), &token), before);

    node.kill();
    let back = TestServer::start_prepared(&[&base], |data| {
        assert_eq!(
            migrate(&node, &external, &["--to-data", data.to_str().unwrap()]).0,
            0
        );
        valise()
    });
    assert_eq!(snapshot(&back, &token), before);
    back.assert_undamaged();
}

#[test]
fn a_migration_names_damaged_content_and_overwrites_no_drive() {
    let mut server = TestServer::start();
    let demo = server.user("demo");
    demo.put("whole.txt", "whole");
    demo.put("rotten.txt", "rotten");
    server.kill();
    fs::write(server.blob_path("rotten"), "ROTTEN").unwrap();
    let [data, blobs] = ["new", "blobs"].map(|name| server.temp_path(name).display().to_string());
    let flags = ["migrate", "--to-data", &data, "--to-blobs", &blobs];
    let (code, output) = code_and_output(server.try_command(&flags, ""));
    assert!(
        code == 1 && output.contains("demo/rotten.txt: its stored content is damaged"),
        "{output}"
    );
    assert!(!output.contains("whole.txt"));
    assert!(
        code_and_output(server.try_command(&flags, ""))
            .1
            .contains("the destination's catalog is in use")
    );

    // Paired with the wrong blob store, a catalog would treat every blob as unused.
    let users =
        |flags: &[&str]| code_and_output(run(valise().args(["user", "list"]).args(flags), ""));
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
    let (code, output) =
        code_and_output(server.try_command(&["user", "list", "--blobs", &blobs], ""));
    assert!(
        code == 1 && output.contains("holds the content of another catalog"),
        "{output}"
    );
}

#[test]
#[ignore = "needs PostgreSQL and openssl"]
fn postgresql_is_reached_over_tls_and_no_message_shows_its_password() {
    let certify = |folder: &Path, name: &str| {
        let arguments = format!(
            "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout {name}.key -out {name}.crt \
             -subj /CN={name} -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE"
        );
        let mut openssl = Command::new("openssl");
        assert!(
            run(
                openssl
                    .args(arguments.split_whitespace())
                    .current_dir(folder),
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
    let postgresql = Service::postgresql_prepared(|folder| {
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
            .args(["extractors", "--catalog", &url, "--data"])
            .arg(data.path());
        let (code, output) = code_and_output(run(command.current_dir(&postgresql.folder), ""));
        assert!(!output.contains("hush"), "{output}");
        (code, output)
    };
    for parameters in [
        "",
        "sslmode=require",
        "sslmode=verify-full&sslrootcert=server.crt",
    ] {
        let (code, output) = attempt("hush%40hush", parameters);
        assert_eq!(code, 0, "{output}");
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
        let (code, output) = attempt(password, parameters);
        assert!(
            code == 1 && output.contains(cause),
            "{parameters}: {output}"
        );
    }
}

/// Connects to the catalog with these URL parameters and space-separated environment variables.
fn connect(postgresql: &Service, parameters: &str, variables: &str) -> (i32, String) {
    let url = format!(
        "postgres://postgres:a?b@127.0.0.1:{}/postgres?{parameters}",
        postgresql.port
    );
    let mut command = valise();
    command
        .args(["extractors", "--catalog", &url])
        .current_dir(&postgresql.folder);
    let variables = variables.split(' ').filter_map(|pair| pair.split_once('='));
    code_and_output(run(command.envs(variables), ""))
}

/// Creates NAME.crt and NAME.key as PostgreSQL's manual does: a self-signed authority with only a
/// common name.
fn self_sign(folder: &Path, name: &str, host: &str) {
    openssl(
        folder,
        &format!("req -new -x509 -nodes -out {name}.crt -keyout {name}.key -subj /CN={host}"),
    );
    let key = folder.join(format!("{name}.key"));
    fs::set_permissions(key, fs::Permissions::from_mode(0o600)).unwrap();
}

fn openssl(folder: &Path, arguments: &str) {
    let mut command = Command::new("openssl");
    let (code, output) = code_and_output(run(
        command.args(arguments.split(' ')).current_dir(folder),
        "",
    ));
    assert_eq!(code, 0, "{output}");
}

#[test]
#[ignore = "needs PostgreSQL and openssl"]
fn a_root_certificate_or_a_variable_forbids_clear_text_to_postgresql() {
    let postgresql = Service::postgresql_prepared(|folder| self_sign(folder, "root", "root"));
    for (parameters, variables) in [
        ("", ""),
        ("sslmode=allow", ""),
        ("sslmode=disable&sslrootcert=root.crt", ""),
        ("sslmode=prefer", "PGSSLMODE=require"),
    ] {
        let (code, output) = connect(&postgresql, parameters, variables);
        assert_eq!(code, 0, "{parameters} {variables}: {output}");
    }
    let no_tls = "server does not support TLS";
    for (parameters, variables, cause) in [
        ("sslrootcert=system", "", no_tls),
        ("sslrootcert=root.crt", "", no_tls),
        ("sslrootcert=root.crt&sslmode=prefer", "", no_tls),
        ("sslmode=verify%2Dfull", "", no_tls),
        ("sslmode=require", "PGSSLMODE=disable", no_tls),
        ("", "PGSSLMODE=verify-full", no_tls),
        ("", "PGSSLMODE=require", no_tls),
        ("", "PGREQUIRESSL=1", no_tls),
        ("", "PGSSLROOTCERT=system", no_tls),
        ("", "PGSSLROOTCERT=root.crt PGSSLMODE=allow", no_tls),
        ("", "PGSSLMODE=verify", "sslmode is disable,"),
        ("sslrootcert=system&sslmode=prefer", "", "too weak"),
        ("sslrootcert=absent.crt", "", "cannot read sslrootcert"),
    ] {
        let (code, output) = connect(&postgresql, parameters, variables);
        assert!(
            code == 1 && output.contains(cause),
            "{parameters} {variables}: {output}"
        );
    }
}

#[test]
#[ignore = "needs PostgreSQL and openssl"]
fn postgresql_may_have_a_self_signed_certificate_or_one_of_version_1() {
    for (host, is_version_1, protocol) in [
        ("127.0.0.1", false, "TLSv1.3"),
        ("elsewhere", true, "TLSv1.3"),
        ("127.0.0.1", true, "TLSv1.2"),
    ] {
        let postgresql = Service::postgresql_prepared(|folder| {
            self_sign(folder, "other", host);
            self_sign(folder, "server", host);
            if is_version_1 {
                openssl(
                    folder,
                    &format!("req -new -key server.key -out server.csr -subj /CN={host}"),
                );
                openssl(
                    folder,
                    "x509 -req -in server.csr -signkey server.key -out server.crt",
                );
            }
            let settings = format!("ssl = on\nssl_max_protocol_version = '{protocol}'\n");
            fs::write(folder.join("postgresql.auto.conf"), settings).unwrap();
        });
        for (parameters, connects) in [
            ("", true),
            ("sslmode=require", true),
            ("sslmode=verify-ca&sslrootcert=server.crt", true),
            (
                "sslmode=verify-full&sslrootcert=server.crt",
                host == "127.0.0.1",
            ),
            ("sslrootcert=other.crt", false),
            ("sslrootcert=system", false),
        ] {
            let (code, output) = connect(&postgresql, parameters, "");
            let is_right = if connects {
                code == 0
            } else {
                code == 1 && output.contains("certificate")
            };
            assert!(is_right, "{host} {protocol} {parameters}: {output}");
        }
    }
}

#[test]
#[ignore = "needs PostgreSQL"]
fn an_empty_database_does_not_take_over_the_content_of_a_drive() {
    let (postgresql, mut server) = (Service::postgresql(), TestServer::start());
    server.user("demo").put("a", "kept");
    server.kill();
    let empty = Storage::in_postgresql(postgresql.port);
    let attempt = |data: &Path, arguments: &str| {
        code_and_output(run(
            valise()
                .envs(&empty.0)
                .args(arguments.split(' '))
                .arg("--data")
                .arg(data),
            "x",
        ))
    };
    let (code, output) = attempt(&server.data(), "user add ann --password-stdin");
    assert!(
        code == 1 && output.contains("the catalog is missing or empty"),
        "{output}"
    );
    let (code, output) = attempt(&server.temp_path("new"), "check");
    assert!(
        code == 1 && output.contains("there is no drive"),
        "{output}"
    );
}
