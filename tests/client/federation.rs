//! `SERVICE`, against a second Valise and against endpoints that misbehave.

use std::collections::HashMap;
use std::fs::File;

use crate::support::*;

const RESULTS: &str = "application/sparql-results+json";

/// Publishes Turtle, and returns the URL of an endpoint whose default graph is that file.
fn publish(server: &TestServer, name: &str, turtle: impl AsRef<[u8]>) -> String {
    let (admin, path) = (server.admin(), format!("Public/rdf_sink/{name}"));
    admin.mkcol("Public/rdf_sink");
    admin.put(&path, turtle).assert_status(201);
    format!(
        "{}/sparql?default-graph-uri={}",
        server.address,
        admin.path(&path)
    )
}

fn ports(count: usize, property: &str) -> String {
    (0..count)
        .map(|n| format!("<urn:port:{n}> <urn:x:{property}> {n} .\n"))
        .collect()
}

#[test]
fn results_of_a_second_valise_are_joined_with_local_data() {
    let other = TestServer::start();
    let endpoint = publish(
        &other,
        "depths.ttl",
        ports(500, "depth") + "_:a <urn:x:self> _:a .",
    );
    let server = TestServer::start_with(&[&other.allow_fetch_flag()]);
    let demo = server.user("demo");
    demo.put(
        "rdf_sink/a.ttl",
        ports(450, "berths") + "<urn:port:dry> <urn:x:berths> 7 . [] <urn:x:berths> 7 .",
    );
    let select = |what: &str, pattern: &str| {
        let pattern = pattern.replace("THERE", &format!("SERVICE <{endpoint}>"));
        demo.select(&format!("PREFIX x: <urn:x:> SELECT {what} {{ {pattern} }}"))
    };
    let counts = "(COUNT(*) AS ?all) (COUNT(?d) AS ?known)";

    assert_eq!(select(counts, "THERE { ?port x:depth ?d }"), ["500 500"]);
    assert_eq!(
        select(
            counts,
            "?port x:berths ?b THERE { ?port x:depth ?d } FILTER (?b = ?d)"
        ),
        ["450 450"]
    );
    assert_eq!(
        select(
            counts,
            "?port x:berths 7 OPTIONAL { THERE { ?port x:depth ?d } }"
        ),
        ["3 1"]
    );
    assert_eq!(
        select(
            counts,
            "?port x:berths 7 MINUS { THERE { ?port x:depth [] } }"
        ),
        ["2 0"]
    );
    assert_eq!(
        select(
            counts,
            "?port x:berths 7 FILTER EXISTS { THERE { ?port x:depth [] } }"
        ),
        ["1 0"]
    );
    assert_eq!(
        select(
            "?n",
            "THERE { SELECT (SUM(?d) AS ?n) { [] x:depth ?d FILTER (?d < 4) } }"
        ),
        ["6"]
    );
    assert_eq!(
        select("?same", "THERE { ?a x:self ?b } BIND (?a = ?b AS ?same)"),
        ["true"]
    );
    let by_variable =
        format!("VALUES ?at {{ <{endpoint}> }} SERVICE ?at {{ <urn:port:3> x:depth ?d }}");
    assert_eq!(select("?d", &by_variable), ["3"]);

    let update = format!(
        "INSERT {{ GRAPH <urn:g> {{ ?p <urn:x:d> ?d }} }} WHERE {{ ?p <urn:x:berths> 9 SERVICE <{endpoint}> {{ ?p ?any ?d }} }}"
    );
    demo.update(&update).assert_status(200);
    assert_eq!(demo.objects("urn:g"), ["9"]);
    demo.query("ASK { SERVICE ?at { ?s ?p ?o } }")
        .assert_status(400)
        .assert_contains("?at");
}

#[test]
fn an_endpoint_gets_the_pattern_as_written_with_the_values_before_it() {
    let site = MockSite::start();
    let rows = r#"{"head": {"vars": ["s", "o"]}, "results": {"bindings": [
        {"s": {"type": "uri", "value": "urn:x:a"}, "o": {"type": "bnode", "value": "b1"}}]}}"#;
    let endpoint = site.put("/sparql", MockResponse::content(RESULTS, rows));
    let server = site.server(&[]);
    let demo = server.user("demo");
    let group = "{ ?s ^x:p/dc:title ?o . # }\n ?o bif:contains '}' }";

    let query = format!(
        "PREFIX x: <urn:x:> PREFIX unused: <urn:u:> SELECT ?s {{ VALUES ?s {{ x:a x:b }} SERVICE <{endpoint}> {group} }}"
    );
    assert_eq!(demo.select(&query), ["urn:x:a"]);
    let request = &site.take_requests()[0];
    let sent = form_urlencoded::parse(request.target.split_once('?').unwrap().1.as_bytes())
        .next()
        .unwrap()
        .1;
    for part in [
        group,
        "PREFIX x: <urn:x:>",
        "PREFIX dc:",
        "VALUES (?s) { (<urn:x:a>) (<urn:x:b>) }",
    ] {
        assert!(sent.contains(part), "{sent}");
    }
    assert!(!sent.contains("unused") && request.header("authorization").is_none());
}

#[test]
fn a_bad_response_fails_the_query_or_with_silent_gives_a_warning() {
    let site = MockSite::start();
    let server = site.server(&[]);
    let demo = server.user("demo");
    let empty = r#"{"head": {"vars": []}, "results": {"bindings": []}}"#;

    for (mock, cause) in [
        (MockResponse::status(500), "500"),
        (
            MockResponse::html("<p>Welcome"),
            "instead of SPARQL results",
        ),
        (MockResponse::content(RESULTS, &empty[..48]), "malformed"),
        (
            MockResponse::content(RESULTS, empty).with("X-SPARQL-MaxRows", "10000"),
            "cut short",
        ),
    ] {
        let query = format!(
            "SELECT ?a {{ BIND (1 AS ?a) SERVICE <{}> {{ ?s ?p ?o }} }}",
            site.put("/sparql", mock)
        );
        demo.query(&query).assert_status(502).assert_contains(cause);
        let response = demo.query_when_indexed(&query.replace("SERVICE", "SERVICE SILENT"));
        assert_eq!(response.rows(), ["1"]);
        assert!(response.header("valise-warning").unwrap().contains(cause));
    }
}

#[test]
fn the_servers_own_endpoint_is_queried_with_the_callers_permissions() {
    let server = TestServer::start_with(&["--no-fetch"]);
    let demo = server.user("demo");
    demo.put("rdf_sink/a.ttl", title_triple("Private"))
        .assert_status(201);

    let query = "SELECT ?title FROM <urn:x:nothing> { SERVICE </sparql> { [] dc:title ?title } }";
    assert_eq!(demo.select(query), ["Private"]);
    assert_eq!(server.anonymous().select(query), NONE);
}

#[test]
#[ignore = "needs the W3C suites beside the project"]
fn the_w3c_service_tests_pass() {
    let file = File::open(project_path("../shared/w3c/rdf-tests.tar.gz")).unwrap();
    let mut archive = tar::Archive::new(flate2::read::GzDecoder::new(file));
    let files = archive
        .entries()
        .unwrap()
        .map(Result::unwrap)
        .filter_map(|entry| {
            let path = entry.path().unwrap().into_owned();
            let name = path
                .strip_prefix("rdf-tests/sparql/sparql11/service")
                .ok()?
                .display()
                .to_string();
            Some((name, String::from_utf8(read_all(entry)).unwrap()))
        });
    let files: HashMap<_, _> = files.collect();
    let (third, invalid) = (TestServer::start(), MockSite::start());
    let second = TestServer::start_with(&[&third.allow_fetch_flag(), &invalid.allow_fetch_flag()]);
    let first = TestServer::start_with(&[
        &second.allow_fetch_flag(),
        &third.allow_fetch_flag(),
        &invalid.allow_fetch_flag(),
    ]);
    let (admin, mut passed) = (first.admin(), 0);
    publish(&first, "manifest.ttl", &files["manifest.ttl"]);
    let manifest = |pattern: &str| {
        let prefixes = "PREFIX mf: <http://www.w3.org/2001/sw/DataAccess/tests/test-manifest#>
            PREFIX qt: <http://www.w3.org/2001/sw/DataAccess/tests/test-query#>";
        let rows = admin.select(&format!("{prefixes} SELECT ?a ?b {{ {pattern} }}"));
        let pair = |row: &String| {
            row.split_once(' ')
                .map(|(a, b)| (a.to_owned(), b.to_owned()))
        };
        Vec::from_iter(rows.iter().filter_map(pair))
    };
    let name = |iri: &str| iri.rsplit('/').next().unwrap().to_owned();

    for (query, result) in manifest("[] mf:action/qt:query ?a ; mf:result ?b") {
        let action = format!("?action qt:query <{query}>");
        let mut replacements = vec![(
            "http://invalid.endpoint.org/sparql".to_owned(),
            invalid.url("/sparql"),
        )];
        for (endpoint, data) in manifest(&format!(
            "{action} ; qt:serviceData [ qt:endpoint ?a ; qt:data ?b ]"
        )) {
            let server = if endpoint.contains("example2") {
                &third
            } else {
                &second
            };
            // A service that calls another one needs credentials.
            let url = publish(server, &name(&data), &files[&name(&data)])
                .replace("http://", "http://admin:admin@");
            replacements.push((endpoint, url));
        }
        let localize = |iri: &str| {
            replacements
                .iter()
                .fold(files[&name(iri)].clone(), |text, (old, new)| {
                    text.replace(old, new)
                })
        };
        let data = manifest(&format!("{action} ; qt:data ?a, ?b")).pop();
        let data = data.map_or(String::new(), |pair| localize(&pair.0));
        let endpoint = publish(&first, &format!("{passed}.ttl"), data);
        let client = admin.with("Content-Type", "application/sparql-query");
        let found = client
            .send("POST", &endpoint[first.address.len()..], localize(&query))
            .assert_status(200);

        let solutions = |format, bytes: &[u8]| {
            let parsed = sparesults::QueryResultsParser::from_format(format)
                .for_slice(bytes)
                .unwrap();
            let sparesults::SliceQueryResultsParserOutput::Solutions(rows) = parsed else {
                panic!("{query}")
            };
            let row = |solution: sparesults::QuerySolution| {
                Vec::from_iter(std::collections::BTreeSet::from_iter(
                    solution.iter().map(|(a, b)| format!("{a}={b}")),
                ))
            };
            let mut rows = Vec::from_iter(rows.map(Result::unwrap).map(row));
            rows.sort();
            rows
        };
        let expected = solutions(
            sparesults::QueryResultsFormat::Xml,
            localize(&result).as_bytes(),
        );
        assert_eq!(
            solutions(sparesults::QueryResultsFormat::Json, &found.body),
            expected,
            "{query}"
        );
        passed += 1;
    }
    assert_eq!(passed, 7);
}

#[test]
fn virtuosos_blank_nodes_and_booleans_are_kept_and_a_bad_term_costs_its_row() {
    let integer = "http://www.w3.org/2001/XMLSchema#integer";
    // Each term is given as its kind, its value and its language.
    let terms = [
        ("bnode", "nodeID://b1", ""),
        ("uri", "http://example.org/a b", ""),
        ("literal", "bad", "en_GB"),
        ("literal", "fish & chips", "en"),
    ];
    let rows = terms.map(|(kind, value, language)| {
        serde_json::json!({
            "open": { "type": "typed-literal", "datatype": integer, "value": "1" },
            "o": { "type": kind, "value": value, "xml:lang": language },
        })
    });
    let json = serde_json::json!({
        "head": { "link": [], "vars": ["open", "o"] },
        "results": { "distinct": false, "ordered": true, "bindings": rows },
    });
    let rows = terms.map(|(kind, value, language)| {
        format!(
            "<result><binding name='open'><literal datatype='{integer}'>1</literal></binding>\n\
             <binding name='o'><{kind} xml:lang='{language}'>{}</{kind}></binding></result>",
            value.replace('&', "&amp;")
        )
    });
    let xml = format!(
        "<sparql xmlns='http://www.w3.org/2005/sparql-results#'>\
         <head><variable name='open'/><variable name='o'/></head><results>{}</results></sparql>",
        rows.concat()
    );
    let site = MockSite::start();
    let server = site.server(&[]);
    let demo = server.user("demo");
    for (media_type, body) in [
        (RESULTS, json.to_string()),
        ("application/sparql-results+xml", xml),
    ] {
        let endpoint = site.put("/sparql", MockResponse::content(media_type, body.clone()));
        let query = format!(
            "SELECT ?open (IF(isBlank(?o), 'blank', ?o) AS ?shown) \
             {{ VALUES ?open {{ true }} SERVICE <{endpoint}> {{ ?o <urn:x:open> ?open }} }} \
             ORDER BY STR(?shown)"
        );
        let response = demo.query_when_indexed(&query);
        assert_eq!(response.rows(), ["true blank", "true fish & chips"]);
        let warning = response.header("valise-warning").unwrap();
        assert!(
            warning.starts_with("2 of the rows") && warning.contains("a b"),
            "{warning}"
        );

        site.put(
            "/sparql",
            MockResponse::content(media_type, &body[..body.len() - 9]),
        );
        demo.query(&query)
            .assert_status(502)
            .assert_contains("malformed");
    }
}

#[test]
fn triple_terms_and_base_directions_arrive_from_an_endpoint_in_both_formats() {
    let other = TestServer::start();
    let term = "<<( <urn:x:s> <urn:x:p> \" a<b \"@ar--rtl )>>";
    let endpoint = publish(&other, "a.ttl", format!("<urn:x:a> <urn:x:b> {term} ."));
    let server = TestServer::start_with(&[&other.allow_fetch_flag()]);
    let demo = server.user("demo");
    other.await_index();
    for format in ["json", "xml"] {
        let service = format!("SERVICE <{endpoint}&format=application/sparql-results%2B{format}>");
        let query = format!("ASK {{ {service} {{ ?s ?p ?o }} FILTER sameTerm(?o, {term}) }}");
        assert_eq!(demo.select(&query), ["true"]);
    }
}
