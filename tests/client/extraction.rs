//! Metadata extraction in worker processes, and how its failures are reported.

use rustix::process::{Pid, Signal, kill_process};

use crate::support::*;

#[test]
fn the_server_and_the_extract_command_give_the_same_triples() {
    let server = TestServer::start();
    let demo = server.user("demo");
    for name in [
        "odf/report.odt",
        "pdf/titled.pdf",
        "image/photo.jpg",
        "ical/meeting.ics",
        "vcard/contacts.vcf",
    ] {
        let path = name.replace('/', "-");
        demo.put(&path, fixture(name)).assert_status(201);
        let file = server.temp_path(&path);
        std::fs::write(&file, fixture(name)).unwrap();

        let printed = run(
            valise().args(["extract", "--format=ntriples"]).arg(&file),
            "",
        );
        assert!(printed.status.success());
        let printed = String::from_utf8(printed.stdout).unwrap();
        let printed = printed.replace(&format!("file://{}", file.display()), &demo.iri(&path));
        let mut printed: Vec<_> = printed
            .lines()
            .map(|line| line.trim_end_matches(" ."))
            .collect();
        printed.sort_unstable();

        let iri = demo.iri(&path);
        let extracted = format!(
            "CONSTRUCT {{ ?s ?p ?o }} FROM <{iri}> {{ ?s ?p ?o
               FILTER (!STRSTARTS(STR(?p), STR(sioc:)) && ?o != sioc:UserAccount)
               FILTER (?s != <{iri}> || !(?p IN (rdfs:label, dcterms:created, dcterms:modified, dcterms:extent, schema:sha256)
                                          || ?o IN (sioc:Item, foaf:Document))) }}"
        );
        assert_eq!(
            demo.query_when_indexed(&extracted).triples(),
            printed,
            "{name}"
        );
        assert_eq!(demo.metadata_values(&path, "valise:status"), ["extracted"]);
    }
}

#[test]
fn a_file_that_cannot_be_read_is_stored_and_described() {
    let server = TestServer::start();
    let demo = server.user("demo");
    demo.put("a.pdf", fixture("pdf/damaged.pdf"))
        .assert_status(201);

    assert_eq!(demo.get("a.pdf").body, fixture("pdf/damaged.pdf"));
    assert_eq!(demo.metadata_values("a.pdf", "valise:status"), ["failed"]);
    assert_eq!(demo.metadata_values("a.pdf", "valise:message").len(), 1);
    assert_eq!(demo.metadata_values("a.pdf", "rdfs:label"), ["a.pdf"]);

    let printed = run(
        valise()
            .arg("extract")
            .arg(project_path("fixtures/pdf/damaged.pdf")),
        "",
    );
    assert!(!printed.status.success());
    assert!(String::from_utf8_lossy(&printed.stderr).contains("damaged.pdf: "));
}

#[test]
fn an_empty_file_is_extracted_once_its_content_comes() {
    let server = TestServer::start();
    let demo = server.user("demo");
    demo.put("scan.pdf", "").assert_status(201);
    assert_eq!(
        demo.metadata_values("scan.pdf", "valise:status|valise:message"),
        ["empty"]
    );
    demo.put("scan.pdf", fixture("pdf/titled.pdf"))
        .assert_status(204);
    assert_eq!(
        demo.metadata_values("scan.pdf", "valise:status"),
        ["extracted"]
    );
}

/// Freezes the one worker that the server has, so that its next task hangs.
#[cfg(target_os = "linux")]
fn freeze_worker(server: &TestServer, demo: &Client) -> Pid {
    demo.put("first.bin", "first").assert_status(201);
    server.await_index();
    let [worker] = server.child_pids()[..] else {
        panic!("one task needs one worker")
    };
    let worker = Pid::from_raw(worker).unwrap();
    kill_process(worker, Signal::STOP).unwrap();
    worker
}

#[test]
#[cfg(target_os = "linux")]
fn a_hung_worker_fails_only_its_file_until_the_next_start() {
    let mut server = TestServer::start_with(&["--extraction-timeout=3"]);
    let demo = server.user("demo");
    freeze_worker(&server, &demo);

    demo.put("hangs.pdf", fixture("pdf/titled.pdf"))
        .assert_status(201);
    assert_eq!(
        demo.metadata_values("hangs.pdf", "valise:status"),
        ["failed"]
    );
    assert!(demo.metadata_values("hangs.pdf", "valise:message")[0].contains("time limit of 3 s"));
    demo.put("next.pdf", fixture("pdf/titled.pdf"))
        .assert_status(201);
    assert_eq!(
        demo.metadata_values("next.pdf", "valise:status"),
        ["extracted"]
    );

    server.restart();
    let demo = server.signed_in("demo");
    eventually("it is read again", || {
        (demo.metadata_values("hangs.pdf", "valise:status") == ["extracted"]).then_some(())
    });
}

#[test]
#[cfg(target_os = "linux")]
fn a_crashed_worker_fails_only_its_file() {
    let server = TestServer::start();
    let demo = server.user("demo");
    let worker = freeze_worker(&server, &demo);
    demo.put("crashes.pdf", fixture("pdf/titled.pdf"))
        .assert_status(201);
    let waited = demo
        .with("Prefer", "wait=2, handling=lenient")
        .query("ASK { ?s dc:title ?t }");
    assert_eq!(waited.header("valise-pending"), Some("1"));
    assert_eq!(
        server
            .anonymous()
            .query("ASK { ?s dc:title ?t }")
            .header("valise-pending"),
        None
    );

    kill_process(worker, Signal::KILL).unwrap();
    assert!(demo.metadata_values("crashes.pdf", "valise:message")[0].contains("crashed"));
    assert_eq!(demo.get("crashes.pdf").body, fixture("pdf/titled.pdf"));
}

#[test]
#[cfg(target_os = "linux")]
fn moving_or_copying_extracts_nothing_again() {
    let server = TestServer::start();
    let demo = server.user("demo");
    demo.put("a.pdf", fixture("pdf/titled.pdf"))
        .assert_status(201);
    let titles = demo.metadata_values("a.pdf", "dc:title");
    freeze_worker(&server, &demo);

    demo.move_to("a.pdf", "b.pdf").assert_status(201);
    demo.copy("b.pdf", "c.pdf").assert_status(201);
    assert_eq!(demo.metadata_values("b.pdf", "dc:title"), titles);
    assert_eq!(demo.metadata_values("c.pdf", "dc:title"), titles);
    assert_eq!(titles.len(), 1);
}

#[test]
fn an_extraction_with_too_many_triples_names_the_limit() {
    let server = TestServer::start_with(&["--extraction-triples=3"]);
    let demo = server.user("demo");
    demo.put("a.vcf", fixture("vcard/contacts.vcf"))
        .assert_status(201);
    assert!(demo.metadata_values("a.vcf", "valise:message")[0].contains("3 triples"));
}

#[test]
#[cfg(target_os = "linux")]
fn the_servers_workers_are_confined() {
    let server = TestServer::start();
    let demo = server.user("demo");
    let workers = eventually("a worker is there", || {
        demo.put("rdf_sink/a.ttl", title_triple("A"))
            .assert_contains("Loaded");
        Some(server.child_pids()).filter(|workers| !workers.is_empty())
    });
    // A container may have set a filter on the tests already.
    let filters = |process: &str| {
        let status = std::fs::read_to_string(format!("/proc/{process}/status")).unwrap();
        let count = status
            .lines()
            .find_map(|line| line.strip_prefix("Seccomp_filters:"));
        count.unwrap().trim().parse::<u32>().unwrap()
    };
    assert_eq!(filters(&workers[0].to_string()), filters("thread-self") + 1);
}

#[test]
fn a_video_far_larger_than_the_memory_allowed_is_read() {
    use std::os::unix::fs::FileExt;

    const PICTURES: u64 = 6 << 30;
    let video = fixture("video/ferry.mp4");
    let first_box = u32::from_be_bytes(video[..4].try_into().unwrap());
    let (start, rest) = video.split_at(first_box as usize);
    let huge_box = [&1_u32.to_be_bytes()[..], b"mdat", &PICTURES.to_be_bytes()].concat();
    // The video data is a hole in a sparse file, and takes no disk space.
    let file = tempfile::NamedTempFile::with_suffix(".mp4").unwrap();
    let write = |bytes: &[u8], offset| file.as_file().write_all_at(bytes, offset).unwrap();
    write(&[start, &huge_box].concat(), 0);
    write(rest, u64::from(first_box) + PICTURES);

    let mut extract = valise();
    extract
        .args(["extract", "--extraction-memory", "64"])
        .arg(file.path());
    let printed = String::from_utf8(run(&mut extract, "").stdout).unwrap();
    assert!(printed.contains("schema:duration \"PT0.4S\""), "{printed}");
}
