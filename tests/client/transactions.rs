//! Concurrent updates take effect as if one after another.

use std::thread;

use crate::support::*;

const INCREMENT: &str = "WITH <urn:x:counter> DELETE { ?c <urn:x:n> ?n } INSERT { ?c <urn:x:n> ?next } WHERE { ?c <urn:x:n> ?n BIND (?n + 1 AS ?next) }";

/// Has each client increment a counter, and checks that every increment counts.
pub fn count_concurrently(clients: &[Client], increments: usize) {
    clients[0]
        .update("INSERT DATA { GRAPH <urn:x:counter> { <urn:x:c> <urn:x:n> 0 } }")
        .assert_status(200);
    thread::scope(|scope| {
        for client in clients {
            scope.spawn(move || {
                (0..increments).for_each(|_| drop(client.update(INCREMENT).assert_status(200)))
            });
        }
    });
    for client in clients {
        assert_eq!(
            client.objects("urn:x:counter"),
            [(clients.len() * increments).to_string()]
        );
    }
}

#[test]
fn writers_to_one_graph_take_turns() {
    let server = TestServer::start();
    count_concurrently(&vec![server.user("demo"); 4], 25);
}

#[test]
fn updates_that_read_each_others_files_do_not_both_see_the_old_state() {
    let server = TestServer::start();
    let demo = server.user("demo");
    for seat in 0..15 {
        thread::scope(|scope| {
            for name in ["a", "b", "c"] {
                let (demo, file) = (&demo, demo.iri(&format!("rdf_sink/{name}.ttl")));
                let claim = format!(
                    "INSERT {{ GRAPH <{file}> {{ <urn:x:{name}> <urn:x:seat> {seat} }} }} WHERE {{ FILTER NOT EXISTS {{ ?other <urn:x:seat> {seat} }} }}"
                );
                scope.spawn(move || demo.update(&claim).assert_status(200));
            }
        });
    }
    assert_eq!(
        demo.select(
            "SELECT (COUNT(*) AS ?n) (COUNT(DISTINCT ?seat) AS ?seats) { ?who <urn:x:seat> ?seat }"
        ),
        ["15 15"]
    );
}

#[test]
fn an_update_may_touch_more_than_a_thousand_files() {
    let server = TestServer::start();
    let demo = server.user("demo").with("Prefer", "wait=120");
    let graphs: String = (0..1_010)
        .map(|n| format!("GRAPH <urn:x:{n}> {{ <urn:x:s> <urn:x:p> {n} }} "))
        .collect();
    demo.update(&format!("INSERT DATA {{ {graphs} }}"))
        .assert_success();
    assert_eq!(
        demo.select("SELECT (COUNT(DISTINCT ?g) AS ?n) { GRAPH ?g { <urn:x:s> ?p ?o } }"),
        ["1010"]
    );
}
