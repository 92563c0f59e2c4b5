//! Several servers on one catalog in PostgreSQL.

use std::sync::{Mutex, mpsc};
use std::time::Duration;
use std::{fs, thread};

use fastrand::Rng;

use crate::crashes::{self, FolderState};
use crate::support::*;

struct SharedServices {
    storage: Storage,
    postgresql: Service,
    s3: Service,
}

impl SharedServices {
    fn start() -> Self {
        let (postgresql, s3) = (Service::postgresql(), Service::s3());
        Self {
            storage: Storage::in_postgresql(postgresql.port).and_s3(s3.port),
            postgresql,
            s3,
        }
    }
}

/// Returns storage with the catalog in PostgreSQL and the blobs in a shared folder.
fn postgresql_with_blob_folder() -> (Storage, Service, tempfile::TempDir) {
    let (postgresql, folder) = (Service::postgresql(), tempfile::tempdir().unwrap());
    let storage = Storage::in_postgresql(postgresql.port)
        .with("VALISE_BLOBS", folder.path().to_str().unwrap());
    (storage, postgresql, folder)
}

fn start_node(storage: &Storage, flags: &[&str]) -> TestServer {
    TestServer::start_on(
        storage.clone(),
        &[&["--base-url=http://drive.example"], flags].concat(),
    )
}

fn await_ready(node: &TestServer) {
    eventually("the node is ready", || {
        (node.anonymous().get("/health").status == 200).then_some(())
    });
}

#[test]
#[ignore = "needs PostgreSQL and SeaweedFS"]
fn two_nodes_lose_nothing_when_one_is_killed_and_the_database_restarts() {
    let (mut shared, mut random) = (SharedServices::start(), Rng::with_seed(9));
    let flags = ["--history-days=0", "--blob-grace=1"];
    // The nodes also race to initialize the drive.
    let mut nodes = thread::scope(|scope| {
        [(); 2]
            .map(|()| scope.spawn(|| start_node(&shared.storage, &flags)))
            .map(|starter| starter.join().unwrap())
    });
    let mut folders = crashes::create_folders(&nodes[0].user("demo"));
    for round in 0..4 {
        let clients = nodes.each_ref().map(|node| node.signed_in("demo"));
        clients
            .iter()
            .for_each(|client| drop(client.get("").assert_status(200)));
        let (victim, survivor) = (round % 2, 1 - round % 2);
        let possible: Vec<[FolderState; 2]> = thread::scope(|scope| {
            let choices = [&clients[..], &clients[..1], &clients[1..]];
            let writers = Vec::from_iter(folders.iter().zip(choices).map(
                |((path, folder), clients)| {
                    let random = random.fork();
                    scope.spawn(move || {
                        crashes::write_until_failure(clients, path, folder.clone(), random)
                    })
                },
            ));
            thread::sleep(Duration::from_millis(random.u64(1_000..2_500)));
            nodes[victim].kill();
            thread::sleep(Duration::from_millis(random.u64(100..1_000)));
            shared.postgresql.stop();
            writers
                .into_iter()
                .map(|writer| writer.join().unwrap())
                .collect()
        });
        let visitor = nodes[survivor].anonymous();
        for path in ["/health", "Public/", "/sparql?query=ASK%7B%7D"] {
            let response = visitor.get(path).assert_status(503);
            assert_eq!(
                response.text().trim(),
                "the database is unavailable; try again soon"
            );
            assert!(response.header("retry-after").is_some());
        }
        visitor.get("/health/live").assert_status(200);
        shared.postgresql.start();
        nodes[victim].restart();

        for node in &nodes {
            await_ready(node);
            crashes::verify_folders(node, &mut folders, &possible, round);
        }
        let [first, second] = nodes
            .each_ref()
            .map(|node| node.signed_in("demo").all_quads());
        assert!(first == second, "round {round}");
    }
    assert!(folders.iter().all(|(_, folder)| !folder.is_empty()));
}

#[test]
#[ignore = "needs PostgreSQL"]
fn what_one_node_acknowledges_holds_on_the_other() {
    let (storage, _postgresql, _folder) = postgresql_with_blob_folder();
    let [one, other] = [(); 2].map(|()| start_node(&storage, &["--digest"]));
    let (here, there) = (one.user("demo"), other.signed_in("demo"));
    for n in 0..20 {
        here.put("rdf_sink/a.ttl", title_triple(&n.to_string()));
        here.set_mode("rdf_sink/a.ttl", PUBLIC);
        assert_eq!(other.anonymous().titles(), [n.to_string()]);
        here.set_mode("rdf_sink/a.ttl", PRIVATE);
        let no_wait = other.anonymous().with("Prefer", "wait=0");
        assert_eq!(no_wait.query("ASK { ?s dc:title ?o }").rows(), ["false"]);
    }

    let token = here.lock("rdf_sink/a.ttl");
    there.delete("rdf_sink/a.ttl").assert_status(423);
    there
        .with_lock_token(&token)
        .delete("rdf_sink/a.ttl")
        .assert_status(204);

    let browser = one.browser("demo").via_node(&other);
    browser.page("/account");
    browser
        .via_node(&one)
        .submit("/sign-out", &[])
        .assert_status(303);
    browser.get("/account").assert_status(401);

    let challenge = one.anonymous().get("").assert_status(401);
    let mut signer =
        http_auth::PasswordClient::try_from(challenge.header("www-authenticate").unwrap()).unwrap();
    for node in [&other, &one] {
        let response = signer.respond(&http_auth::PasswordParams {
            username: "demo",
            password: "demo",
            uri: &here.path(""),
            method: "GET",
            body: None,
        });
        let response = response.unwrap();
        assert!(response.starts_with("Digest "));
        node.anonymous()
            .with("Authorization", &response)
            .get("")
            .assert_status(200);
    }

    // Each node parses a sink's files itself.
    here.put("rdf_sink/b.ttl", title_triple("b"));
    other.await_index();
    let before = other.metric("readings_total");
    one.command(&["reindex"], "");
    eventually("both rebuild", || {
        (other.metric("readings_total") > before).then_some(())
    });
}

#[test]
#[ignore = "needs PostgreSQL and SeaweedFS"]
fn a_new_node_reuses_extractions_and_is_ready_only_with_its_index() {
    let shared = SharedServices::start();
    let first = start_node(&shared.storage, &[]);
    let demo = first.user("demo");
    demo.put("photo.jpg", fixture("image/photo.jpg"));
    demo.put("notes.txt", "the harbour at dusk");
    demo.put("unknown.bin", [1, 2, 3]);
    first.await_index();
    let second = start_node(&shared.storage, &[]);
    await_ready(&second);
    assert_eq!(
        [
            second.metric("pending_resources"),
            second.metric("readings_total")
        ],
        [0, 0]
    );
    assert_eq!(second.signed_in("demo").all_quads(), demo.all_quads());
    let found = second.browser("demo").page("/search?q=harbour");
    assert_eq!(found.select_text("mark"), ["harbour"]);

    // With its only route to the bucket cut, the third node has the file's row but cannot read its
    // content.
    demo.put("rdf_sink/large.nt", numbered_triples(100_000, "large"));
    let relay = TcpRelay::to(shared.s3.port);
    let third = start_node(&shared.storage.rerouted(shared.s3.port, relay.port), &[]);
    relay.cut();
    third
        .anonymous()
        .get("/health")
        .assert_status(503)
        .assert_contains("building its index");
    relay.reconnect();
    await_ready(&third);
    let count = "SELECT (COUNT(*) AS ?n) { ?s <urn:x:p> ?o }";
    assert_eq!(
        third
            .signed_in("demo")
            .with("Prefer", "wait=0")
            .query(count)
            .rows(),
        ["100000"]
    );
}

#[test]
#[ignore = "needs PostgreSQL and SeaweedFS"]
fn large_content_passes_through_the_bucket_and_an_outage_of_it_loses_nothing() {
    let shared = SharedServices::start();
    let relay = TcpRelay::to(shared.s3.port);
    let server = start_node(&shared.storage.rerouted(shared.s3.port, relay.port), &[]);
    let (demo, mut large) = (server.user("demo"), vec![0; 20 << 20]);
    Rng::with_seed(1).fill(&mut large);
    demo.put("large.bin", &large).assert_status(201);
    server.await_index();
    for copy in fs::read_dir(server.data().join("copies")).unwrap() {
        fs::remove_file(copy.unwrap().path()).unwrap();
    }

    relay.cut();
    demo.get("large.bin")
        .assert_status(503)
        .assert_contains("the bucket is unavailable");
    demo.put("large.bin", "other").assert_status(503);
    demo.update("INSERT DATA { GRAPH <urn:x:g> { <urn:x:s> <urn:x:p> 1 } }")
        .assert_status(503);
    demo.copy("large.bin", "copy.mp3").assert_status(201);
    relay.reconnect();

    let part = demo.with("Range", "bytes=8388600-8388699").get("large.bin");
    assert_eq!(part.assert_status(206).body, large[8_388_600..8_388_700]);
    assert!(demo.get("large.bin").body == large);
    server.await_index();
    assert_eq!(
        demo.list(""),
        ["Public/", "copy.mp3", "large.bin", "rdf_sink/"]
    );
    server.assert_undamaged();
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_node_that_was_disconnected_drops_files_that_were_purged_meanwhile() {
    let (storage, postgresql, folder) = postgresql_with_blob_folder();
    let relay = TcpRelay::to(postgresql.port);
    let flags = ["--history-days=0", "--blob-grace=1"];
    let (one, other) = (
        start_node(&storage, &flags),
        start_node(&storage.rerouted(postgresql.port, relay.port), &flags),
    );
    let demo = one.user("demo");
    demo.put("rdf_sink/kept.ttl", title_triple("kept"));
    demo.put("rdf_sink/gone.ttl", title_triple("gone"));
    assert_eq!(other.signed_in("demo").titles(), ["gone", "kept"]);
    let hash = blake3::hash(title_triple("gone").as_bytes()).to_string();
    let blob = folder.path().join(&hash[..2]).join(hash);
    assert!(blob.exists());

    relay.cut();
    demo.delete("rdf_sink/gone.ttl").assert_status(204);
    let mut catalog =
        postgres::Client::connect(&storage.0["VALISE_CATALOG"], postgres::NoTls).unwrap();
    catalog
        .batch_execute("UPDATE resources SET deleted = deleted - 1000")
        .unwrap();

    eventually("its content is removed", || (!blob.exists()).then_some(()));
    relay.reconnect();
    assert_eq!(other.signed_in("demo").titles(), ["kept"]);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn one_node_crawls_and_another_takes_over() {
    let ((storage, _postgresql, _folder), site) =
        (postgresql_with_blob_folder(), MockSite::start());
    let start = site.put("/", MockResponse::html("<a href=slow>on</a>"));
    let (release, gate) = mpsc::channel::<()>();
    let gate = Mutex::new(gate);
    site.handle("/slow", move |_| {
        let _ = gate.lock().unwrap().recv();
        MockResponse::html("<title>the end</title>")
    });
    let flags = ["--crawl-delay=0", &site.allow_fetch_flag()];
    let mut first = start_node(&storage, &flags);
    first.user("demo");
    first.command(&["crawl", "add", &start, "/DAV/home/demo/site"], "");
    let was_requested = |path: &str| {
        site.take_requests()
            .iter()
            .any(|request| request.target == path)
    };
    eventually("the crawl is held up", || {
        was_requested("/slow").then_some(())
    });

    let log = first.temp_path("second.log");
    let mut second = start_node(&storage, &flags);
    second.restart_logging_to(&log);
    eventually("the second node has seen the crawl", || {
        let log = fs::read_to_string(&log).unwrap();
        log.contains("another node runs the crawls").then_some(())
    });
    assert!(site.take_requests().is_empty());
    first.kill();
    drop(release);
    let report = second.command(&["crawl", "show", "1", "--wait"], "");
    assert!(report.contains("is done: 2 fetched"), "{report}");
    assert!(!was_requested("/"));
}

#[test]
#[ignore = "needs PostgreSQL"]
fn updates_on_two_nodes_lose_no_increment() {
    let (storage, _postgresql, _folder) = postgresql_with_blob_folder();
    let [one, other] = [(); 2].map(|()| start_node(&storage, &[]));
    let (here, there) = (one.user("demo"), other.signed_in("demo"));
    crate::transactions::count_concurrently(&[here.clone(), there.clone(), here, there], 20);
}
