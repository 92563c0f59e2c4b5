//! No client can monopolize the server, and no request can crash it.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::os::unix::process::CommandExt;
use std::{fs, thread};

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use crate::support::*;

#[test]
fn idle_and_slow_connections_make_room_for_others() {
    let server = TestServer::start_with(&["--max-connections=16"]);
    let demo = server.user("demo");
    let mut upload = demo
        .with("Content-Length", "4")
        .with("Expect", "100-continue")
        .begin("PUT", "slow");
    upload
        .read_exact(&mut [0; "HTTP/1.1 100 Continue\r\n\r\n".len()])
        .unwrap();

    let connect = |number: usize| {
        let mut stream =
            TcpStream::connect(server.address.strip_prefix("http://").unwrap()).unwrap();
        stream
            .write_all(&b"GET /health HTTP/1.1\r\nX: "[..number % 25])
            .unwrap();
        stream
    };
    let mut idle: Vec<_> = (0..100).map(connect).collect();
    server
        .signed_in("demo")
        .put("quick", "a")
        .assert_status(201);
    // The connection of the upload may not have closed yet when the next one opens.
    assert!((15..=16).contains(&server.metric("connections")));
    assert!(!matches!(idle[0].read(&mut [0]), Ok(1)));

    let mut response = String::new();
    upload.write_all(b"slow").unwrap();
    upload.read_to_string(&mut response).unwrap();
    assert!(response.starts_with("HTTP/1.1 201"), "{response}");
}

#[test]
#[cfg(target_os = "linux")]
fn one_callers_heavy_queries_do_not_starve_others() {
    let server = TestServer::start_with(&["--query-timeout=3600"]);
    let (demo, eve) = (server.user("demo"), server.user("eve"));
    let endless = format!("SELECT (COUNT(*) AS ?n) {ENDLESS_PATTERN}");
    let _heavy: Vec<_> = (0..200).map(|_| eve.begin_query(&endless)).collect();
    eventually("they run", || {
        (server.threads_named("query") == 8).then_some(())
    });

    demo.put("rdf_sink/a.ttl", title_triple("A"))
        .assert_status(201);
    assert_eq!(demo.titles(), ["A"]);
    assert_eq!(server.anonymous().titles(), NONE);
}

#[test]
fn concurrent_queries_share_a_memory_limit() {
    let server = TestServer::start_with(&["--query-memory=32"]);
    let demo = server.user("demo");
    let sorting = format!("SELECT * {ENDLESS_PATTERN} ORDER BY ?a");
    eventually("one is stopped for what all hold", || {
        let errors = thread::scope(|scope| {
            let queries = [(); 6].map(|()| scope.spawn(|| demo.query(&sorting).assert_status(503)));
            queries.map(|query| query.join().unwrap().text())
        });
        errors
            .into_iter()
            .find(|message| message.contains("all queries together are limited to 64 MiB"))
    });
    assert_eq!(demo.titles(), NONE);
}

#[test]
fn mangled_requests_cause_no_internal_error() {
    let server = TestServer::start();
    let demo = server.user("demo");
    let patch = property_update("set", "<V:virtpublictags>a,b</V:virtpublictags>");
    let query = "SELECT ?s (SUM(?n / 2) AS ?x) { ?s dcterms:extent ?n ; (rdfs:label|^a)* [] \
                 FILTER(?n > 1 && SUBSTR(STR(?s), 2, 9) != '') } GROUP BY ?s ORDER BY ?x LIMIT 3";
    let update = "INSERT { GRAPH <urn:x:g> { ?s a 1.5 } } WHERE { ?s a sioc:Item }";
    let requests = [
        ("GET", "a", "Range", "bytes=2-18446744073709551615", ""),
        (
            "GET",
            "a?version=7",
            "If-Modified-Since",
            "Mon, 01 Jan 2001 00:00:00 GMT",
            "",
        ),
        (
            "GET",
            "a?meta",
            "Accept",
            "text/turtle;q=0.5, */*;q=1e9",
            "",
        ),
        (
            "GET",
            "/changes?since=1&limit=18446744073709551615",
            "Prefer",
            "wait=0",
            "",
        ),
        ("PUT", "a", "X-OC-Mtime", "253402207200.5", "content"),
        (
            "PUT",
            "rdf_sink/a.ttl",
            "If",
            "(Not <urn:a> [\"b\"])",
            "@base <a> . <b> a [ <c> (1) ] .",
        ),
        (
            "LOCK",
            "b",
            "Timeout",
            "Second-18446744073709551615",
            "<lockinfo xmlns='DAV:'><lockscope><shared/></lockscope><locktype><write/></locktype></lockinfo>",
        ),
        ("COPY", "a", "Destination", "/DAV/home/demo/%C3%A9/../c", ""),
        ("PROPPATCH", "a", "Depth", "0", &patch),
        (
            "POST",
            "/sparql?timeout=9000",
            "Content-Type",
            "application/sparql-query",
            query,
        ),
        (
            "POST",
            "/sparql?timeout=9000",
            "Content-Type",
            "application/sparql-update",
            update,
        ),
    ];
    demo.put("a", "content").assert_status(201);
    let mut random = fastrand::Rng::with_seed(10);
    let mut successes = 0;
    for _ in 0..600 {
        let (method, path, name, value, body) = requests[random.usize(..requests.len())];
        let mut parts = [path, value, body].map(str::to_owned);
        let part = &mut parts[random.usize(..3)];
        let start = random.usize(..=part.len());
        let end = random.usize(start..=part.len().min(start + 3));
        let new = random.choice([
            "",
            "-",
            "0",
            "9999999999",
            "%",
            "%00",
            "(",
            "/",
            "=",
            "'",
            ",",
        ]);
        part.replace_range(start..end, new.unwrap());
        let [path, value, body] = &parts;
        let response = demo.with(name, value).send(method, path, body);
        assert!(
            response.status != 500,
            "{method} {parts:?}: {}",
            response.text()
        );
        successes += usize::from(response.status < 300);
    }
    assert!(successes > 50, "only {successes} requests succeeded");
    assert_eq!(server.metric("errors_total"), 0);
}

fn start_under_limit(resource: Resource, limit: u64) -> TestServer {
    let (mut command, current, maximum) = (valise(), Some(limit), Some(limit));
    // SAFETY: the closure only makes a system call.
    unsafe { command.pre_exec(move || Ok(setrlimit(resource, Rlimit { current, maximum })?)) };
    TestServer::start_prepared(&[], |_| command)
}

#[test]
fn the_server_works_in_a_limited_address_space() {
    let server = start_under_limit(Resource::As, 8_000_000 << 10);
    let admin = server.admin();
    admin
        .put("rdf_sink/a.ttl", title_triple("A"))
        .assert_status(201);
    assert_eq!(admin.titles(), ["A"]);
}

#[test]
fn idle_connections_cannot_use_up_the_file_descriptors() {
    let mut own = getrlimit(Resource::Nofile);
    own.current = own.maximum;
    let _ = setrlimit(Resource::Nofile, own);
    let server = start_under_limit(Resource::Nofile, 1024);
    let address = server.address.strip_prefix("http://").unwrap();
    let _idle = Vec::from_iter((0..1000).map(|_| TcpStream::connect(address).unwrap()));

    server.anonymous().get("/health").assert_status(200);
    assert!(server.metric("connections") <= 256);
    let admin = server.admin();
    admin
        .put("rdf_sink/a.ttl", title_triple("A"))
        .assert_status(201);
    assert_eq!(admin.titles(), ["A"]);
}

#[test]
fn a_stalled_reader_of_a_result_does_not_make_the_index_grow() {
    let server = TestServer::start_with(&["--query-timeout=3600"]);
    let demo = server.user("demo");
    demo.put("rdf_sink/a.nt", numbered_triples(160, &"x".repeat(1000)));
    server.await_index();
    let query = "SELECT ?a ?b ?text { ?a <urn:x:p> ?text . ?b <urn:x:p> ?text } ORDER BY ?a ?b";
    let request = ureq::get(demo.url(&format!("/sparql?{}", form(&[("query", query)]))));
    let request = request
        .header("Authorization", "Basic ZGVtbzpkZW1v")
        .header("Accept", "text/csv");
    let stalled = request.config().proxy(None).build().call().unwrap();

    let size = || {
        fs::metadata(server.data().join("index/data.mdb"))
            .unwrap()
            .len()
    };
    let mut writes = 0;
    eventually("writes reuse the index's pages", || {
        let before = size();
        for _ in 0..10 {
            writes += 1;
            demo.put("rdf_sink/b.ttl", title_triple(&writes.to_string()));
            demo.titles();
        }
        (size() == before).then_some(())
    });
    let whole = demo.with("Accept", "text/csv").query(query).body;
    assert!(whole.len() > 25_000_000);
    assert!(read_all(stalled.into_body().into_reader()) == whole);
}
