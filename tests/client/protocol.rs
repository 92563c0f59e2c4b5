//! The SPARQL protocol: request forms, result formats, errors and limits.

use crate::support::*;

const TITLES: &str = "SELECT ?t { ?s dc:title ?t }";
fn server_with_a_title(flags: &[&str]) -> (TestServer, Client) {
    let server = TestServer::start_with(flags);
    let demo = server.user("demo");
    demo.put("rdf_sink/a.ttl", title_triple("Été, <b>"))
        .assert_status(201);
    (server, demo)
}

#[test]
fn a_query_comes_by_get_or_either_post() {
    let (_server, demo) = server_with_a_title(&[]);
    let parameters = form(&[("query", TITLES), ("default-graph-uri", "")]);
    let posting = demo.with("Content-Type", "application/x-www-form-urlencoded");

    for endpoint in ["/sparql", "/sparql-auth"] {
        assert_eq!(
            demo.get(&format!("{endpoint}?{parameters}")).rows(),
            ["Été, <b>"]
        );
        assert_eq!(
            posting.send("POST", endpoint, &parameters).rows(),
            ["Été, <b>"]
        );
    }
    assert_eq!(demo.query(TITLES).rows(), ["Été, <b>"]);
    demo.get("/sparql?query=")
        .assert_status(400)
        .assert_contains("no query");
    demo.put("/sparql", TITLES).assert_status(405);
    demo.with("Content-Type", "text/html")
        .send("POST", "/sparql", TITLES)
        .assert_status(415);
}

#[test]
fn the_protocols_dataset_overrides_the_querys() {
    let (_server, demo) = server_with_a_title(&[]);
    demo.put("rdf_sink/b.ttl", title_triple("B"))
        .assert_status(201);
    let (a, b) = (demo.iri("rdf_sink/a.ttl"), demo.iri("rdf_sink/b.ttl"));
    let ask = |query: &str, name| {
        demo.get(&format!(
            "/sparql?{}",
            form(&[("query", query), (name, &b)])
        ))
        .rows()
    };

    assert_eq!(
        ask(
            &format!("SELECT ?t FROM <{a}> {{ ?s dc:title ?t }}"),
            "default-graph-uri"
        ),
        ["B"]
    );
    assert_eq!(
        ask(
            "SELECT ?t { GRAPH ?g { ?s dc:title ?t } }",
            "named-graph-uri"
        ),
        ["B"]
    );
    assert_eq!(
        ask(
            &format!("SELECT ?t {{ GRAPH <{a}> {{ ?s dc:title ?t }} }}"),
            "named-graph-uri"
        ),
        NONE
    );
    assert_eq!(ask(TITLES, "named-graph-uri"), NONE);
}

#[test]
fn wrong_credentials_get_401_and_sparql_auth_always_challenges() {
    let (server, _) = server_with_a_title(&[]);
    let anyone = server.anonymous();
    let query = form(&[("query", TITLES)]);

    assert_eq!(anyone.get(&format!("/sparql?{query}")).rows(), NONE);
    anyone
        .get(&format!("/sparql-auth?{query}"))
        .assert_status(401);
    anyone
        .with_password("demo", "wrong")
        .query(TITLES)
        .assert_status(401);
    anyone
        .with_password("nobody", "demo")
        .query(TITLES)
        .assert_status(401);
}

#[test]
fn results_come_in_the_format_asked_for() {
    let (_server, demo) = server_with_a_title(&[]);
    let accepting = |accept: &str, query: &str| demo.with("Accept", accept).query(query);

    for (accept, given) in [
        ("*/*", "application/sparql-results+json"),
        (
            "application/sparql-results+xml, */*",
            "application/sparql-results+xml",
        ),
        (
            "text/csv;q=0.5, text/tab-separated-values",
            "text/tab-separated-values; charset=utf-8",
        ),
    ] {
        let response = accepting(accept, TITLES);
        assert_eq!(response.header("content-type"), Some(given));
        assert_eq!(response.rows(), ["Été, <b>"]);
        assert_eq!(accepting(accept, "ASK { ?s dc:title ?t }").rows(), ["true"]);
    }
    assert_eq!(
        accepting("text/csv", TITLES).text(),
        "t\r\n\"Été, <b>\"\r\n"
    );
    let by_parameter = demo.get(&format!(
        "/sparql?{}",
        form(&[("query", TITLES), ("format", "csv")])
    ));
    assert_eq!(by_parameter.text(), "t\r\n\"Été, <b>\"\r\n");

    for (accept, given) in [
        ("*/*", "text/turtle; charset=utf-8"),
        ("application/n-triples", "application/n-triples"),
        ("application/rdf+xml", "application/rdf+xml"),
        ("application/ld+json", "application/ld+json"),
    ] {
        for query in [
            "CONSTRUCT WHERE { ?s dc:title ?t }",
            "DESCRIBE <urn:x:thing>",
        ] {
            let response = accepting(accept, query);
            assert_eq!(response.header("content-type"), Some(given));
            assert_eq!(
                response.triples(),
                [title_triple("Été, <b>").trim_end_matches(" .\n")]
            );
        }
    }
    accepting("image/png", TITLES)
        .assert_status(406)
        .assert_contains("text/csv");
}

#[test]
fn a_bad_query_is_rejected_with_its_position() {
    let server = TestServer::start();
    let rejection = |query| server.anonymous().query(query).assert_status(400);

    rejection("SELECT *\n{ ?s nope:p ?o }")
        .assert_contains("line 2, column 12")
        .assert_contains("PREFIX");
    rejection("SELECT * {\n  ?s ?p ?o .\n  ?s ?p ?o\n")
        .assert_contains("line 4, column 1: it ends too soon");
    for (query, place, cause) in [
        (
            "SELECT * { ?s ?p ?é . FILTR(?é > 1) }",
            "column 23",
            "`FILTR(?é` is not",
        ),
        ("SELEC * { ?s ?p ?o }", "column 1:", "`SELEC` is not"),
        (
            "SELECT * { ?s ?p 'a b'  ?a\n?b ?c }",
            "line 1, column 25",
            "`?a` is not",
        ),
        ("SELECT * { ?s ?p ?o } }", "column 23", "`}` is not"),
        (
            "SELECT * { ?s ?p \"a b }\nLIMIT 1",
            "line 1, column 24",
            "a string is not closed",
        ),
    ] {
        rejection(query)
            .assert_contains(place)
            .assert_contains(cause);
    }
}

#[test]
fn a_query_past_a_limit_is_rejected_with_the_limits_name() {
    let server = TestServer::start();
    let anyone = server.anonymous();
    let nested = |open: &str, core: &str, close: &str, n| {
        format!("{}{core}{}", open.repeat(n), close.repeat(n))
    };
    let filter = |expression: String| format!("ASK {{ FILTER ({expression}) }}");

    for (query, limit) in [
        (
            format!("ASK {}", nested("{", "", "}", 100_000)),
            "200 levels",
        ),
        (filter(nested("(", "1", ")", 201)), "200 levels"),
        (
            format!("ASK {{ {} {{}} }}", "{} UNION ".repeat(50_000)),
            "in a chain",
        ),
        (filter("1+".repeat(300_000) + "1"), "in a chain"),
        (
            format!("ASK {{ {} }}", "?s ?p ?o . ".repeat(3_000)),
            "in a chain",
        ),
        (
            filter(nested("SUBSTR(", "'a'", ",1)", 40)),
            "nesting SUBSTR",
        ),
        (filter(nested("!(", "true", ")", 40)), "nesting SUBSTR"),
        (filter(format!("1<{}1>1", "(".repeat(100_000))), "line 1"),
    ] {
        anyone
            .query(&query)
            .assert_status(400)
            .assert_contains(limit);
    }
    anyone
        .query(&format!("ASK {{}} #{}", "x".repeat(1 << 20)))
        .assert_status(413)
        .assert_contains("1 MiB");

    for within_limits in [
        format!("ASK {}", nested("{", "", "}", 200)),
        format!("ASK {{ {} {{}} }}", "{} UNION ".repeat(1_500)),
        format!(
            "ASK {{ VALUES (?a ?b) {{ {} }} }}",
            "(-1 <#it(1)>) ".repeat(5_000)
        ),
        filter(format!("'{}' != ''", "({".repeat(1_000))),
    ] {
        assert_eq!(
            anyone.query(&within_limits).assert_status(200).rows(),
            ["true"]
        );
    }
}

#[test]
fn a_query_stops_at_its_time_or_memory_limit() {
    let (_server, demo) = server_with_a_title(&["--query-memory=8"]);
    let counting = format!("SELECT (COUNT(*) AS ?n) {ENDLESS_PATTERN}");

    let timed = demo.get(&format!(
        "/sparql?{}",
        form(&[("query", &counting), ("timeout", "200")])
    ));
    timed
        .assert_status(503)
        .assert_contains("time limit of 0.2 s");
    demo.query(&format!("SELECT * {ENDLESS_PATTERN} ORDER BY ?a"))
        .assert_status(503)
        .assert_contains("8 MiB");
    let long = format!("'{}'", "a".repeat(200_000));
    let copies = ["?long"; 100].join(", ");
    for huge in [
        format!("REPLACE(?long, 'a', {long})"),
        "REPLACE(?long, 'a', ?long)".to_owned(),
        format!("CONCAT({copies})"),
    ] {
        demo.query(&format!(
            "SELECT (STRLEN({huge}) AS ?n) {{ BIND({long} AS ?long) }}"
        ))
        .assert_status(503)
        .assert_contains("8 MiB");
    }
    assert_eq!(demo.titles(), ["Été, <b>"]);
}

#[test]
fn a_result_that_cannot_be_finished_does_not_look_complete() {
    let (_server, demo) = server_with_a_title(&["--query-timeout=1"]);
    let path = format!(
        "/sparql?{}",
        form(&[("query", &format!("SELECT * {ENDLESS_PATTERN}"))])
    );
    // On a busy machine the time may run out before the first row is sent, which gives 503.
    eventually("a transfer breaks", || {
        let result = demo.try_send("GET", &path, &[]);
        result.map(|response| response.assert_status(503)).err()
    });
    assert_eq!(demo.titles(), ["Été, <b>"]);
}

#[test]
#[cfg(target_os = "linux")]
fn a_query_stops_when_its_client_has_gone() {
    let (server, demo) = server_with_a_title(&["--query-timeout=3600"]);
    let connection = demo.begin_query(&format!("SELECT (COUNT(*) AS ?n) {ENDLESS_PATTERN}"));

    eventually("the query runs", || {
        (server.threads_named("query") == 1).then_some(())
    });
    drop(connection);
    eventually("the query stops", || {
        (server.threads_named("query") == 0).then_some(())
    });
}

#[test]
fn order_by_is_total_over_mixed_datatypes() {
    let server = TestServer::start();
    let sorted = [
        "<urn:x:a>",
        "-2.5e0",
        "2",
        "9.5",
        "10",
        "9007199254740992",
        "9007199254740993",
        "'2024-01-01T12:00:00+05:00'^^xsd:dateTime",
        "'2024-01-01T08:00:00Z'^^xsd:dateTime",
        "'2024-01-02'^^xsd:date",
        "'10'",
        "'9'",
        "'a'@en",
    ];
    let mut rows: Vec<_> = sorted
        .iter()
        .enumerate()
        .cycle()
        .take(10 * sorted.len())
        .collect();
    fastrand::Rng::with_seed(1).shuffle(&mut rows);
    let values: String = rows
        .iter()
        .map(|(rank, value)| format!("({rank} {value}) "))
        .collect();

    let query = format!("SELECT DISTINCT ?rank {{ VALUES (?rank ?v) {{ {values} }} }} ORDER BY ?v");
    let ranks: Vec<_> = (0..sorted.len()).map(|rank| rank.to_string()).collect();
    assert_eq!(server.anonymous().query(&query).rows(), ranks);
    assert_eq!(
        server
            .anonymous()
            .query(&query.replace("BY ?v", "BY RAND()"))
            .rows()
            .len(),
        ranks.len()
    );
}

#[test]
fn a_control_character_does_not_spoil_a_result_in_xml() {
    let server = TestServer::start();
    let demo = server.user("demo");
    let data = "<urn:x:s> <http://example.org/note> 'a\\u001Bb\\uFFFFc' .";
    demo.put("rdf_sink/a.ttl", data).assert_status(201);
    let pattern = "WHERE { ?s <http://example.org/note> ?o }";
    for (form, xml) in [("SELECT ?o", "sparql-results"), ("CONSTRUCT", "rdf")] {
        let client = demo.with("Accept", &format!("application/{xml}+xml"));
        let text = client.query(&format!("{form} {pattern}")).text();
        roxmltree::Document::parse(&text).unwrap();
        assert!(text.contains("a\u{FFFD}b\u{FFFD}c"), "{text}");
    }
    assert_eq!(
        demo.select(&format!("SELECT ?o {pattern}")),
        ["a\u{1B}b\u{FFFF}c"]
    );
}

#[test]
fn accept_may_come_on_two_lines() {
    let server = TestServer::start();
    let client = server.anonymous().with("accept", "image/png");
    let response = client
        .with("Accept", "text/csv")
        .query("ASK {}")
        .assert_status(200);
    assert_eq!(
        response.header("content-type"),
        Some("text/csv; charset=utf-8")
    );
}
