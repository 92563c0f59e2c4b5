//! Searching for words in SPARQL.

use std::fs;

use crate::support::*;

fn matching(client: &Client, words: &str) -> Vec<String> {
    client.select(&format!(
        "SELECT ?name {{ ?file valise:matches {words:?} ; rdfs:label ?name }}"
    ))
}

fn containing(client: &Client, words: &str) -> Vec<String> {
    client.select(&format!("SELECT ?text {{ ?text bif:contains {words:?} }}"))
}

/// Returns enough literals to be added to the word index. A smaller number would only be scanned.
fn filler(mark: &str) -> String {
    (0..700)
        .map(|n| title_triple(&format!("filling {mark}{n}")))
        .collect()
}

#[test]
fn literals_are_found_alike_before_and_after_they_are_indexed() {
    let mut server = TestServer::start();
    let demo = server.user("demo");
    let titles = [
        "Château de l'Été",
        "High water at the harbour",
        "The harbour master",
        "Low WATER",
    ];
    demo.put("rdf_sink/a.ttl", titles.map(title_triple).concat());
    let check = |demo: &Client| {
        assert_eq!(containing(demo, "chateau AND ETE"), [titles[0]]);
        assert_eq!(containing(demo, "'high water'"), [titles[1]]);
        assert_eq!(containing(demo, "'the harb*'"), [titles[1], titles[2]]);
        assert_eq!(containing(demo, "water and not harbour"), [titles[3]]);
        assert_eq!(containing(demo, "master or low"), [titles[3], titles[2]]);
        assert_eq!(containing(demo, "harb"), NONE);
    };
    check(&demo);

    demo.put("rdf_sink/b.ttl", filler("item"));
    let meta = server.data().join("index/words/meta.json");
    eventually("the literals are indexed", || {
        fs::read_to_string(&meta)
            .ok()
            .filter(|json| json.contains("payload"))
    });
    server.restart();
    let demo = server.signed_in("demo");
    check(&demo);
    assert_eq!(containing(&demo, "item*").len(), 700);
    assert_eq!(containing(&demo, "'filling item*'").len(), 700);
    demo.delete("rdf_sink/b.ttl");
    assert_eq!(containing(&demo, "filling"), NONE);
}

#[test]
fn a_search_joins_like_any_pattern() {
    let server = TestServer::start();
    let demo = server.user("demo");
    demo.put(
        "rdf_sink/a.ttl",
        title_triple("Red wine") + "<urn:x:other> <urn:x:note> \"red\"@en .",
    );
    demo.put(
        "rdf_sink/b.ttl",
        title_triple("Red wine") + &title_triple("White wine"),
    );
    let (a, b) = (demo.iri("rdf_sink/a.ttl"), demo.iri("rdf_sink/b.ttl"));

    for (query, expected) in [
        (
            "SELECT ?s { ?s ?p ?o . ?o bif:contains 'red' }".to_owned(),
            vec!["urn:x:other", "urn:x:thing"],
        ),
        (
            "SELECT ?s { ?s dc:title/bif:contains 'white' }".to_owned(),
            vec!["urn:x:thing"],
        ),
        (
            "SELECT ?o { ?s dc:title ?o . ?o bif:contains 'red', 'wine' }".to_owned(),
            vec!["Red wine"],
        ),
        (
            "SELECT ?o { ?s dc:title ?o FILTER bif:contains(?o, 'whi*') }".to_owned(),
            vec!["White wine"],
        ),
        (
            "SELECT ?o { ?s dc:title ?o FILTER NOT EXISTS { ?o bif:contains 'red' } }".to_owned(),
            vec!["White wine"],
        ),
        (
            "SELECT ?g { GRAPH ?g { ?o bif:contains '\"red wine\"' } }".to_owned(),
            vec![&a, &b],
        ),
        (
            format!("SELECT ?o FROM <{a}> {{ ?o bif:contains 'wine' }}"),
            vec!["Red wine"],
        ),
        (
            format!("ASK {{ <{a}> valise:matches 'white' }}"),
            vec!["false"],
        ),
        (
            format!("ASK {{ <{b}> valise:matches 'white red' }}"),
            vec!["true"],
        ),
    ] {
        assert_eq!(demo.select(&query), expected, "{query}");
    }
    let update = format!(
        "DELETE {{ GRAPH <{b}> {{ ?s ?p ?o }} }} WHERE {{ ?s ?p ?o . ?o bif:contains 'white' }}"
    );
    demo.update(&update).assert_status(200);
    assert_eq!(demo.titles(), ["Red wine"]);

    for (pattern, cause) in [
        ("?o bif:contains ?words", "as a string"),
        ("?o bif:contains 'NOT red'", "add a word to search for"),
        ("?f valise:matches 'r*'", "at least 2 letters"),
        ("?s ?p ?o FILTER bif:contains(?o, '')", "is missing"),
    ] {
        demo.query(&format!("ASK {{ {pattern} }}"))
            .assert_status(400)
            .assert_contains(cause);
    }
}

#[test]
fn a_file_is_found_by_anything_in_it() {
    let server = TestServer::start();
    let demo = server.user("demo");
    demo.put(
        "Tide%20tables.md",
        "---\nauthor: Harbour Desk\n---\nThe ferry leaves at dawn.",
    );
    demo.put(
        "page.html",
        "<title>Notice</title><p>The <b>fer</b>ry waits<script>secret()</script>",
    );
    demo.put("readings.csv", b"station,depth\nCaf\xe9 Pier,12\n");
    demo.put(
        "rdf_sink/named.trig",
        format!("<urn:x:g> {{ {} }}", title_triple("A ferry in a graph")),
    );
    demo.set_virt_property("page.html", "virtpublictags", Some("urgent"));

    assert_eq!(
        matching(&demo, "ferry"),
        ["Tide tables.md", "named.trig", "page.html"]
    );
    assert_eq!(matching(&demo, "tide desk dawn"), ["Tide tables.md"]);
    assert_eq!(matching(&demo, "ferry -dawn -graph"), ["page.html"]);
    assert_eq!(matching(&demo, "urgent"), ["page.html"]);
    assert_eq!(matching(&demo, "\"cafe pier\""), ["readings.csv"]);
    for words in ["secret", "extracted", "demo", "\"dawn ferry\""] {
        assert_eq!(matching(&demo, words), NONE, "{words}");
    }

    let readings = server.metric("readings_total");
    demo.move_to("Tide%20tables.md", "moved.md");
    assert_eq!(matching(&demo, "dawn"), ["moved.md"]);
    assert_eq!(server.metric("readings_total"), readings);
    demo.put("moved.md", "It leaves at dusk.");
    assert_eq!(matching(&demo, "dawn OR desk"), NONE);
    assert_eq!(matching(&demo, "dusk"), ["moved.md"]);
}

#[test]
#[cfg(target_os = "linux")]
fn words_are_found_by_exactly_those_who_may_read_them() {
    let server = TestServer::start();
    let (demo, eve, anonymous) = (server.user("demo"), server.user("eve"), server.anonymous());
    demo.put("diary.txt", "The combination is hidden.");
    demo.put(
        "rdf_sink/plans.ttl",
        title_triple("Hidden plans") + &filler("private"),
    );
    eve.put("copy.txt", "The combination is hidden.");
    assert_eq!(matching(&demo, "hidden"), ["diary.txt", "plans.ttl"]);

    assert_eq!(matching(&eve, "hidden"), ["copy.txt"]);
    for stranger in [&eve, &anonymous] {
        assert_eq!(containing(stranger, "hidden OR private* OR diary"), NONE);
        assert_eq!(
            stranger.select("ASK { VALUES ?o { 'Hidden plans' } ?o bif:contains 'plans' }"),
            ["false"]
        );
        assert_eq!(
            stranger.select("SELECT ?g { GRAPH ?g { ?o bif:contains 'plans' } }"),
            NONE
        );
    }
    demo.set_mode("diary.txt", PUBLIC);
    assert_eq!(matching(&anonymous, "combination"), ["diary.txt"]);
    demo.set_mode("diary.txt", PRIVATE);
    assert_eq!(
        anonymous.select("SELECT * { ?file valise:matches 'combination' }"),
        NONE
    );

    // The frozen workers keep the old words in the index.
    server.freeze_workers();
    demo.put("diary.txt", "Redacted.").assert_success();
    demo.set_mode("diary.txt", PUBLIC);
    let no_wait = anonymous.with("Prefer", "wait=0");
    let early = no_wait.query("SELECT * { ?file valise:matches 'combination' }");
    assert_eq!(early.header("valise-pending"), Some("1"));
    assert_eq!(early.rows(), NONE);
    server.resume_workers();
}

#[test]
fn a_damaged_word_index_is_rebuilt() {
    let mut server = TestServer::start_on(Storage::default(), &[]);
    server
        .user("demo")
        .put("notes.txt", "A lantern on the quay");
    assert_eq!(
        matching(&server.signed_in("demo"), "lantern"),
        ["notes.txt"]
    );
    server.kill();
    let mut damaged = 0;
    for file in fs::read_dir(server.data().join("index/words")).unwrap() {
        let path = file.unwrap().path();
        if path
            .extension()
            .is_some_and(|extension| extension == "term")
        {
            let mut bytes = fs::read(&path).unwrap();
            bytes[10] ^= 0xff;
            fs::write(path, bytes).unwrap();
            damaged += 1;
        }
    }
    assert!(damaged > 0);
    server.restart();
    assert_eq!(
        matching(&server.signed_in("demo"), "lantern"),
        ["notes.txt"]
    );
    assert_eq!(server.metric("readings_total"), 1);
}

#[test]
fn unused_words_are_removed_from_the_index() {
    let server = TestServer::start_with(&["--blob-grace=0", "--history-days=0"]);
    let demo = server.user("demo");
    demo.put("notes.txt", "A lantern on the quay");
    demo.put("rdf_sink/a.ttl", filler("item"));
    let documents = || {
        let meta = fs::read(server.data().join("index/words/meta.json")).unwrap();
        let meta: serde_json::Value = serde_json::from_slice(&meta).unwrap();
        let count = |value: &serde_json::Value| value.as_u64().unwrap_or(0);
        let segments = meta["segments"].as_array().unwrap().iter();
        segments
            .map(|segment| {
                count(&segment["max_doc"]) - count(&segment["deletes"]["num_deleted_docs"])
            })
            .sum::<u64>()
    };
    eventually("all is indexed", || (documents() > 700).then_some(()));
    demo.delete("notes.txt");
    demo.delete("rdf_sink/a.ttl");
    eventually("they are gone", || (documents() < 20).then_some(()));
    demo.put("again.txt", "A lantern on the quay");
    assert_eq!(matching(&demo, "lantern"), ["again.txt"]);
}
