//! Which writes a query or an update waits for. A frozen worker keeps one write out of the index.
#![cfg(target_os = "linux")]

use std::thread;

use rustix::process::{Pid, Signal, kill_process};

use crate::support::*;

const FILE: &str = "rdf_sink/a.ttl";
const TITLES: &str = "SELECT ?title { ?thing dc:title ?title }";

/// Freezes the workers, then replaces the title `Old` by `New`. Returns the response and the
/// workers.
fn write_unindexed(server: &TestServer, writer: &Client) -> (Response, Vec<Pid>) {
    server
        .signed_in("demo")
        .put(FILE, title_triple("Old"))
        .assert_status(201);
    server.await_index();
    let workers = Vec::from_iter(server.child_pids().into_iter().filter_map(Pid::from_raw));
    workers
        .iter()
        .for_each(|worker| kill_process(*worker, Signal::STOP).unwrap());
    (writer.put(FILE, title_triple("New")), workers)
}

fn resume(workers: Vec<Pid>) {
    workers
        .into_iter()
        .for_each(|worker| kill_process(worker, Signal::CONT).unwrap());
}

fn submit_with_short_timeout(client: &Client, field: &str, text: &str) -> Response {
    client.submit("/sparql?timeout=300", &[(field, text)])
}

#[test]
fn a_query_sees_its_callers_writes_or_fails() {
    let server = TestServer::start();
    let (demo, eve) = (server.user("demo"), server.user("eve"));
    server.share("rdf_sink", "--read=eve");
    let (response, workers) = write_unindexed(&server, &demo.with("User-Agent", "rclone/v1"));
    response.assert_status(204);

    for no_wait in [&demo, &demo.with("Prefer", "wait=0")] {
        let rejected = submit_with_short_timeout(no_wait, "query", TITLES)
            .assert_status(503)
            .assert_contains("your writes to 1 file");
        assert!(rejected.header("retry-after").is_some());
    }
    for client in [
        demo.with("Prefer", "wait=0, handling=lenient"),
        eve.with("Prefer", "wait=0"),
    ] {
        let early = submit_with_short_timeout(&client, "query", TITLES).assert_status(200);
        assert_eq!(
            (early.rows(), early.header("valise-pending")),
            (vec!["Old".into()], Some("1"))
        );
    }
    submit_with_short_timeout(
        &demo,
        "query",
        "ASK FROM </DAV/home/demo/Public/> { ?s ?p ?o }",
    )
    .assert_status(200);

    eventually("the earlier queries have ended", || {
        (server.threads_named("query") == 0).then_some(())
    });
    let rows = thread::scope(|scope| {
        let query = scope.spawn(|| demo.with("Prefer", "wait=0").query(TITLES));
        eventually("the query waits", || {
            (server.threads_named("query") > 0).then_some(())
        });
        resume(workers);
        query.join().unwrap().rows()
    });
    assert_eq!(rows, ["New"]);
}

#[test]
fn a_query_need_not_wait_for_a_write_that_got_202() {
    let server = TestServer::start();
    let demo = server.user("demo");
    let (response, workers) = write_unindexed(
        &server,
        &demo.with("Prefer", "respond-async, handling=lenient"),
    );
    response.assert_status(202);
    let early = submit_with_short_timeout(&demo.with("Prefer", "wait=0"), "query", TITLES)
        .assert_status(200);
    assert_eq!(early.header("valise-pending"), Some("1"));
    resume(workers);
}

#[test]
fn an_update_never_stores_what_it_read_from_an_old_graph() {
    let server = TestServer::start();
    let (demo, eve) = (server.user("demo"), server.user("eve"));
    server.share("rdf_sink", "--read=eve");
    let (_, workers) = write_unindexed(
        &server,
        &demo.with("Prefer", "respond-async, handling=lenient"),
    );
    let eve = eve.with("Prefer", "wait=0, handling=lenient");
    let copy = |pattern: &str| {
        format!("INSERT {{ GRAPH <urn:x:copy> {{ ?s ?p ?o }} }} WHERE {{ {pattern} }}")
    };
    let pattern = format!("GRAPH <{}> {{ ?s ?p ?o }}", demo.iri(FILE));

    for pattern in [&pattern, &format!("SERVICE </sparql> {{ {pattern} }}")] {
        submit_with_short_timeout(&eve, "update", &copy(pattern))
            .assert_status(503)
            .assert_contains("nothing was changed");
    }
    resume(workers);
    assert!(eve.update(&copy(&pattern)).status < 300);
    assert_eq!(eve.objects("urn:x:copy"), ["New"]);
}
