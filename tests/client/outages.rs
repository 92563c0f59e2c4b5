//! PostgreSQL and S3 when they are late, frozen, slow or overloaded.

use std::io::Read;
use std::time::Duration;
use std::{fs, thread};

use crate::support::*;

/// This is longer than the 30 s for which the bucket may be silent.
const LONG_PAUSE: Duration = Duration::from_secs(35);

#[test]
#[ignore = "needs PostgreSQL"]
fn a_frozen_database_gives_503_until_it_wakes() {
    let postgresql = Service::postgresql();
    let server = TestServer::start_on(Storage::in_postgresql(postgresql.port), &[]);
    let demo = server.user("demo");
    demo.put("a", "before").assert_status(201);

    let frozen = postgresql.freeze();
    server.anonymous().get("/health").assert_status(503);
    demo.put("a", "during").assert_status(503);
    demo.query("ASK {}")
        .assert_status(503)
        .assert_contains("the database is unavailable");
    server.anonymous().get("/health/live").assert_status(200);

    drop(frozen);
    eventually("it is healthy", || demo.can_read("/health").then_some(()));
    assert_eq!(demo.get("a").text(), "before");
    demo.put("rdf_sink/b.ttl", title_triple("after"))
        .assert_status(201);
    assert_eq!(demo.titles(), ["after"]);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_long_wait_for_a_lock_in_a_live_database_is_not_cut() {
    let postgresql = Service::postgresql();
    let storage = Storage::in_postgresql(postgresql.port);
    let mut other =
        postgres::Client::connect(&storage.0["VALISE_CATALOG"], postgres::NoTls).unwrap();
    let server = TestServer::start_on(storage, &[]);
    let demo = server.user("demo");
    other
        .batch_execute("BEGIN; SELECT * FROM counters FOR UPDATE")
        .unwrap();
    thread::scope(|scope| {
        scope.spawn(|| other.batch_execute("SELECT pg_sleep(15); COMMIT").unwrap());
        demo.put("a", "patient").assert_status(201);
    });
}

#[test]
#[ignore = "needs PostgreSQL"]
fn the_server_waits_for_a_database_that_starts_late() {
    let (mut postgresql, log) = (
        Service::postgresql(),
        tempfile::NamedTempFile::new().unwrap(),
    );
    let (storage, mut command) = (Storage::in_postgresql(postgresql.port), valise());
    command.envs(&storage.0).stderr(log.reopen().unwrap());
    postgresql.stop();
    let starting = thread::spawn(|| TestServer::start_prepared(&[], |_| command));
    eventually("the cause is logged", || {
        let log = fs::read_to_string(&log).unwrap();
        (log.contains("Connection refused") && log.contains("trying again")).then_some(())
    });
    postgresql.start();
    let server = starting.join().unwrap();
    server.admin().put("a", "late").assert_status(201);
}

fn server_behind_relay(s3: &Service) -> (TestServer, TcpRelay) {
    let relay = TcpRelay::to(s3.port);
    let server = TestServer::start_on(Storage::default().and_s3(relay.port), &[]);
    (server, relay)
}

#[test]
#[ignore = "needs SeaweedFS"]
fn an_upload_outlasts_slow_down_and_a_slow_line_to_the_bucket() {
    let s3 = Service::s3();
    let (server, relay) = server_behind_relay(&s3);
    let demo = server.user("demo");

    let overloaded = MockSite::start();
    overloaded.put("*", MockResponse::status(503));
    relay.redirect(
        overloaded
            .address
            .rsplit(':')
            .next()
            .unwrap()
            .parse()
            .unwrap(),
    );
    thread::scope(|scope| {
        scope.spawn(|| demo.put("a", "throttled").assert_status(201));
        // Seven tries take at least 1.8 s, and the eighth is at least 0.3 s later.
        let mut tries = 0;
        eventually("it has tried for two seconds", || {
            tries += overloaded.take_requests().len();
            (tries >= 7).then_some(())
        });
        relay.redirect(s3.port);
    });

    let size = 4 << 20;
    relay.limit_rate(size as u64 / LONG_PAUSE.as_secs());
    demo.put("slow.bin", vec![1; size]).assert_status(201);
}

#[test]
#[ignore = "needs SeaweedFS"]
fn a_download_from_the_bucket_survives_a_pause_and_is_logged_if_cut() {
    let s3 = Service::s3();
    let (mut server, relay) = server_behind_relay(&s3);
    let log = server.temp_path("log");
    server.restart_logging_to(&log);
    let (demo, mut content) = (server.user("demo"), vec![0; 48 << 20]);
    fastrand::Rng::with_seed(1).fill(&mut content);
    demo.put("large.bin", &content).assert_status(201);
    server.await_index();
    for copy in fs::read_dir(server.data().join("copies")).unwrap() {
        fs::remove_file(copy.unwrap().path()).unwrap();
    }
    let begin = || {
        let mut download = demo.begin("GET", "large.bin");
        download.read_exact(&mut [0]).unwrap();
        download
    };

    let paused = begin();
    thread::sleep(LONG_PAUSE);
    // A store closes a connection that stays idle.
    relay.redirect(s3.port);
    assert!(read_all(paused).ends_with(&content));

    let (mut cut, mut received) = (begin(), Vec::new());
    relay.cut();
    let _ = cut.read_to_end(&mut received);
    assert!(received.len() < content.len());
    let log = fs::read_to_string(log).unwrap();
    assert!(log.contains("a download was aborted"), "{log}");
}
