//! A caller sees a triple exactly when they may read the file that it came from.

use crate::support::*;

#[test]
fn no_query_form_reaches_a_private_file() {
    let server = TestServer::start();
    let (demo, other) = (server.user("demo"), server.user("other"));
    let (file, folder) = (demo.iri("rdf_sink/secret.ttl"), demo.iri(""));
    demo.put("Public/open.pdf", fixture("pdf/titled.pdf"))
        .assert_status(201);
    let queries = [
        "SELECT * { ?s ?p ?o }".to_owned(),
        "SELECT * { GRAPH ?g { ?s ?p ?o } }".to_owned(),
        "SELECT ?g { GRAPH ?g {} }".to_owned(),
        "SELECT (COUNT(*) AS ?n) { ?s ?p ?o }".to_owned(),
        "SELECT ?o { <urn:x:thing> (dc:title|!dc:title)+ ?o }".to_owned(),
        "SELECT DISTINCT ?o { ?o <urn:x:none>* ?o }".to_owned(),
        "SELECT ?name { ?folder sioc:container_of/rdfs:label ?name }".to_owned(),
        "SELECT ?tag { ?tag a skos:Concept }".to_owned(),
        "ASK { ?s ?p 'Secret' }".to_owned(),
        "ASK { FILTER EXISTS { GRAPH ?g { ?s ?p 'Secret' } } }".to_owned(),
        format!("ASK {{ GRAPH <{file}> {{}} }}"),
        format!("SELECT * FROM <{file}> {{ ?s ?p ?o }}"),
        format!("SELECT * FROM <{file}?meta> {{ ?s ?p ?o }}"),
        format!("SELECT * FROM <{folder}> {{ ?s ?p ?o }}"),
        "SELECT * FROM <urn:dav:home:demo:rdf_sink> { ?s ?p ?o }".to_owned(),
        format!("SELECT * FROM NAMED <{file}> {{ GRAPH ?g {{ ?s ?p ?o }} }}"),
        format!("SELECT * {{ GRAPH <{file}> {{ ?s ?p ?o }} }}"),
        format!("SELECT * {{ BIND (<{file}> AS ?g) GRAPH ?g {{ ?s ?p ?o }} }}"),
        "CONSTRUCT WHERE { ?s ?p ?o }".to_owned(),
        format!("DESCRIBE <{file}> <urn:x:thing>"),
    ];
    let results = |client: &Client| {
        queries.each_ref().map(|query| {
            let response = client.query_when_indexed(query);
            let is_graph = response
                .header("content-type")
                .unwrap()
                .starts_with("text/turtle");
            let mut lines = if is_graph {
                response.triples()
            } else {
                response.rows()
            };
            lines.sort();
            lines
        })
    };
    let clients = [demo.clone(), other, server.anonymous()];
    let before = clients.each_ref().map(results);

    demo.put("rdf_sink/secret.ttl", title_triple("Secret"))
        .assert_status(201);
    demo.set_virt_property("rdf_sink/secret.ttl", "virtpublictags", Some("hidden"));

    let after = clients.each_ref().map(results);
    for (index, query) in queries.iter().enumerate() {
        assert_ne!(
            after[0][index], before[0][index],
            "the owner sees it by {query}"
        );
        assert_eq!(after[1][index], before[1][index], "another user: {query}");
        assert_eq!(after[2][index], before[2][index], "anonymous: {query}");
    }
    let by_parameter = format!("/sparql?default-graph-uri={file}&query=ASK%7B?s?p?o%7D");
    assert_eq!(
        clients.map(|client| client.get(&by_parameter).rows().concat()),
        ["true", "false", "false"]
    );
}

#[test]
fn webdav_denies_access_alike_whether_a_file_exists_or_not() {
    let server = TestServer::start();
    let (demo, other) = (server.user("demo"), server.user("other").in_home_of("demo"));
    demo.put("there", "text").assert_status(201);

    for (client, status) in [(other, 403), (server.anonymous(), 401)] {
        for path in ["there", "absent", "absent/below", "there/below"] {
            let responses = [
                client.get(path),
                client.get(&format!("{path}?meta")),
                client.put(path, "new"),
                client.with("If-None-Match", "*").put(path, "new"),
                client.delete(path),
                client.mkcol(path),
                client.propfind(path, "0", "<D:getetag/>"),
                client.proppatch(
                    path,
                    "set",
                    "<V:virtpermissions>111111111</V:virtpermissions>",
                ),
                client.copy(path, "/DAV/home/other/taken"),
                client.move_to(path, "/DAV/home/other/taken"),
            ];
            assert_eq!(
                responses.map(|response| response.status),
                [status; 10],
                "{path}"
            );
        }
    }
    assert_eq!(demo.get("there").text(), "text");
}

#[test]
fn publishing_and_unpublishing_apply_immediately() {
    let server = TestServer::start();
    let (demo, anyone) = (server.user("demo"), server.anonymous());
    demo.mkcol("Public/rdf_sink").assert_status(201);
    demo.put("rdf_sink/a.ttl", title_triple("A"))
        .assert_status(201);
    // The query does not wait, because revoking access must not depend on the indexer.
    let assert_hidden = || {
        let no_wait = anyone.with("Prefer", "wait=0, handling=lenient");
        assert_eq!(no_wait.query("SELECT ?t { ?s dc:title ?t }").rows(), NONE);
    };

    for _ in 0..10 {
        demo.move_to("rdf_sink/a.ttl", "Public/rdf_sink/a.ttl")
            .assert_status(201);
        assert_eq!(anyone.titles(), ["A"]);
        demo.set_mode("Public", PRIVATE);
        assert_hidden();
        demo.set_mode("Public", "110100100RM");
        assert_eq!(anyone.titles(), ["A"]);
        demo.move_to("Public/rdf_sink/a.ttl", "rdf_sink/a.ttl")
            .assert_status(201);
        assert_hidden();
        demo.set_mode("rdf_sink/a.ttl", PUBLIC);
        assert_eq!(anyone.titles(), ["A"]);
        anyone.get("rdf_sink/a.ttl").assert_status(200);
        demo.set_virt_property("rdf_sink/a.ttl", "virtpermissions", None);
        assert_hidden();
        anyone.get("rdf_sink/a.ttl").assert_status(401);
    }
}

#[test]
#[cfg(target_os = "linux")]
fn a_redacted_file_never_shows_its_old_triples_once_published() {
    let server = TestServer::start();
    let demo = server.user("demo");
    let lenient = demo.with("Prefer", "handling=lenient");
    demo.put("rdf_sink/a.nt", title_triple("Secret"))
        .assert_status(201);

    server.freeze_workers();
    lenient
        .put(
            "rdf_sink/a.nt",
            numbered_triples(60_000, "x") + &title_triple("Redacted"),
        )
        .assert_status(204);
    demo.set_mode("rdf_sink", PUBLIC);

    let no_wait = server.anonymous().with("Prefer", "wait=0");
    let early = no_wait.query("SELECT ?t { ?s dc:title ?t }");
    assert_eq!(early.header("valise-pending"), Some("1"));
    assert_eq!(early.rows(), NONE);

    server.resume_workers();
    eventually("the new content is loaded", || {
        let response = no_wait.query("SELECT ?t { ?s dc:title ?t }");
        let pending = response.header("valise-pending").is_some();
        assert_eq!(
            response.rows(),
            if pending { &[][..] } else { &["Redacted"] }
        );
        (!pending).then_some(())
    });
}

#[test]
fn own_permissions_win_and_travel_with_the_resource() {
    let server = TestServer::start();
    let (demo, anyone) = (server.user("demo"), server.anonymous());
    demo.mkcol("trip").assert_status(201);
    demo.put("trip/open.txt", "open").assert_status(201);
    demo.put("trip/closed.txt", "closed").assert_status(201);
    demo.set_mode("trip/closed.txt", PRIVATE);

    demo.copy("trip", "Public/copied").assert_status(201);
    demo.move_to("trip", "Public/moved").assert_status(201);
    assert_eq!(anyone.list("Public/copied/"), ["open.txt"]);
    assert_eq!(anyone.list("Public/moved/"), ["open.txt"]);
    assert_eq!(
        anyone.get("Public/moved/").text(),
        demo.iri("Public/moved/open.txt") + "\n"
    );

    let other = server.user("other");
    other
        .copy("/DAV/home/demo/Public/moved", "mine")
        .assert_status(201);
    assert_eq!(other.list("mine/"), ["open.txt"]);
    assert_eq!(
        server
            .admin()
            .get("/DAV/home/demo/Public/moved/closed.txt")
            .text(),
        "closed"
    );
}

#[test]
fn only_the_owner_sets_permissions() {
    let server = TestServer::start();
    let (demo, other) = (server.user("demo"), server.user("other").in_home_of("demo"));
    demo.set_mode("Public", "110110110");
    other.put("Public/gift.txt", "gift").assert_status(201);

    let private = "<V:virtpermissions>110000000</V:virtpermissions>";
    other
        .proppatch("Public/gift.txt", "set", private)
        .assert_status(403);
    assert_eq!(
        demo.metadata_values("Public/gift.txt", "sioc:has_owner/sioc:name"),
        ["demo"]
    );
    assert_eq!(
        demo.metadata_values("Public/gift.txt", "sioc:has_creator/sioc:name"),
        ["other"]
    );
    server
        .anonymous()
        .put("Public/junk.txt", "junk")
        .assert_status(401);

    demo.set_mode("Public/gift.txt", PRIVATE);
    demo.set_mode("Public/gift.txt", PUBLIC);
    other.delete("Public/gift.txt").assert_status(403);
    let nonsense = demo.proppatch(
        "Public",
        "set",
        "<V:virtpermissions>rwx</V:virtpermissions>",
    );
    assert_eq!(
        nonsense
            .assert_contains("nine digits")
            .property("virtpermissions")
            .0,
        409
    );
}

#[test]
fn the_folders_above_the_homes_list_only_what_is_readable() {
    let server = TestServer::start();
    let demo = server.user("demo");

    for (folder, listed) in [("/", "DAV/"), ("/DAV/", "home/"), ("/DAV/home/", "demo/")] {
        let rejected = server
            .anonymous()
            .propfind(folder, "1", "")
            .assert_status(401);
        assert!(
            rejected
                .header("www-authenticate")
                .unwrap()
                .starts_with("Basic ")
        );
        assert_eq!(demo.list(folder), [listed]);
    }
    assert_eq!(server.admin().list("/DAV/home/"), ["admin/", "demo/"]);
    server.admin().mkcol("/DAV/home/stray").assert_status(403);
    demo.delete("").assert_status(403);
}

#[test]
fn other_sites_may_read_what_is_public_and_nothing_more() {
    let server = TestServer::start();
    let demo = server.user("demo");
    demo.put("Public/page.html", "<script>alert(1)</script>")
        .assert_status(201);
    let (stranger, cross_origin) = (
        server.anonymous(),
        demo.with("Origin", "https://example.org"),
    );

    let page = stranger.get("Public/page.html");
    assert_eq!(page.header("content-security-policy"), Some("sandbox"));
    let as_xml = "/sparql?format=application/rdf%2Bxml&query=CONSTRUCT%20WHERE%7B?s%20?p%20?o%7D";
    let triples = server.anonymous().get(as_xml).assert_status(200);
    assert_eq!(triples.header("content-security-policy"), Some("sandbox"));
    assert_eq!(page.header("x-content-type-options"), Some("nosniff"));
    assert_eq!(page.header("access-control-allow-origin"), Some("*"));
    assert_eq!(
        cross_origin
            .get("Public/page.html")
            .header("access-control-allow-origin"),
        None
    );
    cross_origin.put("a.txt", "a").assert_status(403);
    demo.with("Origin", "null")
        .delete("Public/page.html")
        .assert_status(403);
    demo.with("Origin", &server.address)
        .put("a.txt", "a")
        .assert_status(201);
}
