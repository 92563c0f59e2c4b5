//! What an operator relies on: signals, logs, metrics, completions and upgrades.

use std::fs::{self, File};
use std::io::{Read, Write};
use std::net::TcpStream;
use std::process::Command;

use rustix::process::Signal;
use serde_json::Value;

use crate::support::*;

#[test]
fn sigterm_lets_an_upload_finish_and_exits_cleanly() {
    let mut server = TestServer::start();
    let demo = server.user("demo").with("Expect", "100-continue");
    let mut upload = demo.with("Content-Length", "4").begin("PUT", "a");
    upload
        .read_exact(&mut [0; "HTTP/1.1 100 Continue\r\n\r\n".len()])
        .unwrap();

    server.signal(Signal::TERM);
    let address = server.address.strip_prefix("http://").unwrap();
    eventually("it stops listening", || TcpStream::connect(address).err());
    let mut response = String::new();
    upload.write_all(b"last").unwrap();
    upload.read_to_string(&mut response).unwrap();
    assert!(response.starts_with("HTTP/1.1 201"), "{response}");
    assert_eq!(server.wait().code(), Some(0));

    server.restart();
    assert_eq!(server.signed_in("demo").get("a").text(), "last");
}

#[test]
fn the_log_records_requests_in_json_and_holds_no_secret() {
    let server = TestServer::start_prepared(&["--log-format=json", "--log-level=debug"], |data| {
        let mut command = valise();
        command.stderr(File::create(data.with_file_name("log")).unwrap());
        command
    });
    server.user("demo");
    let token = server.command(&["token", "add", "demo", "script"], "");
    let token = token
        .split_whitespace()
        .find(|word| word.starts_with("valise_"))
        .unwrap();
    let anyone = server.anonymous();
    anyone
        .with("Authorization", &format!("Bearer {token}"))
        .put("a%0Ab?key=secret", "secret");
    anyone
        .with_password("secret", "secret")
        .get("")
        .assert_status(401);

    let log = fs::read_to_string(server.temp_path("log")).unwrap();
    let line = |line| {
        let event: Value = serde_json::from_str(line).unwrap();
        let fields = ["level", "message", "client", "user", "method", "path"];
        Vec::from_iter(fields.into_iter().filter_map(|field| event[field].as_str())).join(" ")
    };
    assert_eq!(
        Vec::from_iter(log.lines().map(line)),
        [
            "DEBUG request 127.0.0.1 demo PUT /DAV/home/demo/a%0Ab",
            "WARN a wrong name or password was given 127.0.0.1",
            "DEBUG request 127.0.0.1 GET /DAV/home/demo/",
        ]
    );
    assert!(!log.contains("secret") && !log.contains(token), "{log}");
}

#[test]
fn metrics_are_for_administrators() {
    let server = TestServer::start();
    let demo = server.user("demo");
    demo.put("rdf_sink/a.nt", numbered_triples(3, "x"))
        .assert_status(201);
    demo.put("b.pdf", fixture("pdf/damaged.pdf"))
        .assert_status(201);
    server.admin().titles();

    server.anonymous().get("/metrics").assert_status(401);
    demo.get("/metrics").assert_status(403);
    let stored = numbered_triples(3, "x").len() + fixture("pdf/damaged.pdf").len();
    for (name, value) in [
        (r#"requests_total{route="dav_write",status="201"}"#, 2),
        (r#"request_seconds_count{route="sparql"}"#, 1),
        ("triples", 3),
        ("failed_files", 1),
        ("pending_resources", 0),
        ("stored_bytes", stored as u64),
    ] {
        assert_eq!(server.metric(name), value, "{name}");
    }
}

#[test]
fn a_strict_upload_is_read_once_and_a_move_reads_nothing() {
    let server = TestServer::start();
    let demo = server.user("demo");
    demo.mkcol("rdf_sink/here").assert_status(201);
    demo.put("rdf_sink/here/a.nt", numbered_triples(30_000, "x"))
        .assert_status(201);
    for name in ["titled.pdf", "damaged.pdf"] {
        demo.put(
            &format!("rdf_sink/here/{name}"),
            fixture(&format!("pdf/{name}")),
        );
    }
    let titles = demo.titles();
    server.await_index();
    // Each file is read once, and the undamaged PDF once more for its text.
    assert_eq!(server.metric("readings_total"), 4);

    demo.move_to("rdf_sink/here/", "rdf_sink/there/")
        .assert_status(201);
    assert_eq!(demo.titles(), titles);
    assert_eq!(
        demo.metadata_values("rdf_sink/there/damaged.pdf", "valise:status"),
        ["failed"]
    );
    server.await_index();
    assert_eq!(server.metric("readings_total"), 4);
}

#[test]
#[ignore = "needs bash"]
fn bash_completes_commands_and_flags() {
    let script = run(valise().args(["completions", "bash"]), "").stdout;
    let complete = |words: &str, last: &str| {
        let call = format!(
            "COMP_WORDS=({words} {last}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1)); \
             _valise valise {last} valise; echo ${{COMPREPLY[*]}}"
        );
        let input = format!("{}\n{call}\n", String::from_utf8_lossy(&script));
        code_and_output(run(&mut Command::new("bash"), &input)).1
    };
    assert_eq!(complete("valise", "c"), "codegen crawl check completions\n");
    assert_eq!(
        complete("valise serve", "--log"),
        "--log-format --log-level\n"
    );
}

#[test]
#[ignore = "needs systemd-analyze"]
fn the_systemd_unit_is_valid() {
    let folder = tempfile::tempdir().unwrap();
    let unit = fs::read_to_string(project_path("examples/valise.service")).unwrap();
    let path = folder.path().join("valise.service");
    fs::write(
        &path,
        unit.replace("/usr/local/bin/valise", env!("CARGO_BIN_EXE_valise")),
    )
    .unwrap();
    let report = run(Command::new("systemd-analyze").arg("verify").arg(path), "");
    assert_eq!(code_and_output(report), (0, String::new()));
}

#[test]
fn a_data_directory_of_the_first_release_opens_intact() {
    assert_opens_intact("tests/releases/catalog-2.tar.gz");
}

#[test]
fn a_data_directory_of_format_5_opens_intact() {
    assert_opens_intact("tests/releases/catalog-5.tar.gz");
}

/// Checks a data directory that `scripts/record-release.sh` recorded. The script shows what it
/// holds.
fn assert_opens_intact(archive: &str) {
    let flags = ["--history-days=36500", "--base-url=http://localhost:8890"];
    let server = TestServer::start_prepared(&flags, |data| {
        unpack(archive, data);
        valise()
    });
    let (demo, eve) = (
        server.signed_in("demo"),
        server.signed_in("eve").in_home_of("demo"),
    );
    server.assert_undamaged();
    assert_eq!(demo.titles(), ["Named", "Public", "Second"]);
    assert_eq!(eve.titles(), ["Public", "Second"]);
    assert_eq!(server.anonymous().titles(), ["Public"]);
    assert_eq!(demo.objects("urn:x:named"), ["Named"]);

    let file = "rdf_sink/%C3%A9t%C3%A9.ttl";
    assert_eq!(eve.get(file).text(), title_triple("Second"));
    assert_eq!(demo.earlier_contents(file), [title_triple("First")]);
    assert_eq!(demo.earlier_contents("deleted.txt"), ["deleted"]);
    assert_eq!(demo.virt_property(file, "virtpublictags"), "cat,dog");
    assert_eq!(demo.virt_property(file, "note"), "kept");
    let token = fs::read_to_string(server.data().join("token")).unwrap();
    let script = server
        .anonymous()
        .with("Authorization", &format!("Bearer {}", token.trim()));
    script.put("new", "a").assert_status(201);
    demo.put("large", vec![0; 2 << 20]).assert_status(507);
    let feed = demo.get("/changes?since=0").assert_status(200).text();
    assert!(feed.contains("deleted.txt"), "{feed}");
}
