//! Files that are too large for one transaction.

use std::{fs, thread};

use crate::docs::code_blocks;
use crate::support::*;

#[test]
fn a_large_file_is_pending_then_swapped_in_whole_while_small_ones_overtake_it() {
    let server = TestServer::start();
    let demo = server.user("demo");
    let (old, new) = ("old".repeat(40), "new".repeat(40));
    let large = numbered_triples(80_000, &new);
    assert!(large.len() > 10 << 20);
    demo.put("rdf_sink/large.nt", numbered_triples(1_000, &old))
        .assert_status(201);
    let since = demo.get("/changes?since=now").json()["next"].clone();

    let accepted = demo
        .with("Prefer", "respond-async")
        .put("rdf_sink/large.nt", large)
        .assert_status(202);
    assert_eq!(
        accepted.header("location"),
        Some(&*demo.iri("rdf_sink/large.nt?meta"))
    );
    demo.put("rdf_sink/small.ttl", title_triple("Small"))
        .assert_status(201);
    let state = "SELECT ?o ?n ?status ?has_progress {
        { SELECT ?o (COUNT(*) AS ?n) { ?s <urn:x:p> ?o } GROUP BY ?o }
        ?file rdfs:label 'large.nt' ; valise:status ?status
        BIND (EXISTS { ?file valise:progress ?percent } AS ?has_progress) }";
    let mut seen = Vec::new();
    eventually("the large file is loaded", || {
        let response = demo.with("Prefer", "wait=0").query(state);
        seen.extend(response.rows());
        response.header("valise-pending").is_none().then_some(())
    });
    seen.dedup();
    seen.retain(|row| *row != format!("{old} 1000 loaded false"));
    assert_eq!(
        seen,
        [
            format!("{old} 1000 pending true"),
            format!("{new} 80000 loaded false")
        ]
    );
    assert_eq!(
        demo.query_when_indexed("SELECT ?s { ?s <urn:x:p> ?o }")
            .rows()
            .len(),
        80_000
    );

    let page = demo.get(&format!("/changes?since={since}")).json();
    let last = &page["changes"][2];
    assert_eq!(
        [&last["kind"], &last["status"]],
        ["indexed", "loaded"],
        "{page}"
    );
}

#[test]
fn concurrent_loads_share_their_terms_while_old_graphs_are_deleted() {
    let server = TestServer::start();
    let demo = server.user("demo");
    let quads = |file: usize| -> String {
        let quad = |n| {
            format!(
                "<urn:x:{n}> <urn:x:from:{file}> _:b{} <urn:g:{}> .\n",
                n % 7,
                n % 1_000
            )
        };
        (0..30_000).chain(0..100).map(quad).collect()
    };
    demo.put("rdf_sink/old.nt", numbered_triples(9_000, "old"))
        .assert_status(201);
    thread::scope(|scope| {
        for file in 0..3 {
            let (demo, text) = (demo.with("Prefer", "respond-async"), gzip(quads(file)));
            scope.spawn(move || {
                demo.put(&format!("rdf_sink/{file}.nq.gz"), text)
                    .assert_status(202)
            });
        }
    });
    demo.delete("rdf_sink/old.nt").assert_status(204);

    let joined = "SELECT (COUNT(STR(?s)) AS ?n) (COUNT(DISTINCT ?g) AS ?graphs) (COUNT(DISTINCT ?a) AS ?nodes)
                  { GRAPH ?g { ?s <urn:x:from:0> ?a ; <urn:x:from:1> ?b ; <urn:x:from:2> ?c } FILTER (?a != ?b) }";
    assert_eq!(demo.select(joined), ["30000 1000 7"]);
    assert_eq!(
        demo.metadata_values("rdf_sink/1.nq.gz", "valise:triples"),
        ["30000"]
    );
}

#[test]
fn a_load_that_is_killed_or_replaced_midway_leaves_nothing_behind() {
    let mut server = TestServer::start();
    // Progress is reported once a second, so a fast machine needs a larger file to be seen midway.
    let start_load = |demo: &Client, mark: &str| {
        let lenient = demo.with("Prefer", "handling=lenient, wait=0");
        let midway =
            "ASK { ?file valise:progress ?percent FILTER (?percent > 0 && ?percent < 75) }";
        let is_seen_midway = |count: &usize| {
            lenient
                .put("rdf_sink/a.nt", numbered_triples(*count, mark))
                .assert_success();
            eventually("the load is under way or done", || {
                let response = lenient.query(midway);
                let is_midway = response.rows() == ["true"];
                (is_midway || response.header("valise-pending").is_none()).then_some(is_midway)
            })
        };
        let mut counts = (0..6).map(|doublings| 100_000 << doublings);
        counts.find(is_seen_midway).expect("a load is seen midway")
    };
    let counts = "SELECT ?o (COUNT(STR(?s)) AS ?n) { ?s <urn:x:p> ?o } GROUP BY ?o";
    let count = start_load(&server.user("demo"), "killed");
    server.restart();
    let demo = server.signed_in("demo");
    assert_eq!(demo.select(counts), [format!("killed {count}")]);

    start_load(&demo, "replaced");
    demo.put("rdf_sink/a.nt", numbered_triples(10, "small"))
        .assert_status(200);
    assert_eq!(demo.select(counts), ["small 10"]);
    assert_eq!(
        demo.metadata_values("rdf_sink/a.nt", "valise:status"),
        ["loaded"]
    );
}

#[test]
fn respond_async_still_rejects_a_bad_file_unless_it_is_lenient_too() {
    let server = TestServer::start();
    let demo = server.user("demo");
    demo.with("Prefer", "respond-async")
        .put("rdf_sink/bad.ttl", "bad")
        .assert_status(422);
    demo.with("Prefer", "respond-async, handling=lenient")
        .put("rdf_sink/bad.ttl", "bad")
        .assert_status(202);
    demo.put("rdf_sink/good.ttl", title_triple("Good"));
    demo.put("a.pdf", fixture("pdf/titled.pdf"));

    let [query] = &code_blocks("docs/sink.md", "sparql")[..] else {
        panic!("the page has one query");
    };
    let rows = demo.select(query);
    assert!(
        rows[0].starts_with(&demo.iri("rdf_sink/bad.ttl failed 0 read as Turtle")),
        "{rows:?}"
    );
    assert_eq!(rows[1..], [demo.iri("rdf_sink/good.ttl loaded 1")]);
}

#[test]
fn the_disk_space_of_replaced_files_is_reused() {
    let server = TestServer::start_with(&["--history-days=0", "--blob-grace=0"]);
    let demo = server.user("demo");
    let index_size = || {
        fs::metadata(server.data().join("index/data.mdb"))
            .unwrap()
            .len()
    };
    let upload = |round: usize| {
        demo.put(
            "rdf_sink/a.nt",
            numbered_triples(20, &round.to_string().repeat(400)),
        )
    };
    let churn = |rounds: std::ops::Range<usize>| {
        for round in rounds {
            upload(round).assert_status(201);
            demo.delete("rdf_sink/a.nt").assert_status(204);
        }
    };
    (100..110).for_each(|round| drop(upload(round).assert_success()));
    let blobs = || {
        walkdir::WalkDir::new(server.data().join("blobs"))
            .min_depth(2)
            .into_iter()
    };
    eventually("old content is collected", || {
        (blobs().count() == 1).then_some(())
    });
    demo.delete("rdf_sink/a.nt");

    churn(200..400);
    let baseline = index_size();
    churn(400..800);
    assert!(
        index_size() < 2 * baseline,
        "{baseline} bytes became {}",
        index_size()
    );
}
