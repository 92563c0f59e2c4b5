//! `<file.rq>?results`, and the values of its parameters.

use crate::support::*;

fn server_with_books() -> (TestServer, Client) {
    let server = TestServer::start();
    let demo = server.user("demo");
    let books = "@prefix : <urn:x:> . :a :year 1900 ; :name \"Ash\" . :b :year 2000 ; :name \"Birch \\\" }\" ; :lost true .";
    demo.put("rdf_sink/books.ttl", books).assert_status(201);
    (server, demo)
}

fn run(client: &Client, query: &str, values: &[(&str, &str)]) -> Response {
    client
        .put("q.rq", format!("PREFIX : <urn:x:>\n{query}"))
        .assert_success();
    let fields = form_urlencoded::Serializer::new(String::new())
        .extend_pairs(values)
        .finish();
    client.get(&format!("q.rq?results&format=csv&{fields}"))
}

#[test]
fn a_value_stands_for_its_variable_wherever_that_is() {
    let (_server, demo) = server_with_books();
    for (query, name, value, rows) in [
        (
            "SELECT ?book $year { ?book :year $year }",
            "$year",
            "1900",
            "urn:x:a,1900",
        ),
        (
            "SELECT ?book { ?book :name ?name }",
            "$name",
            r#""Birch \" }""#,
            "urn:x:b",
        ),
        (
            "SELECT ?book ?least { ?book :year ?year FILTER (?year > ?least) }",
            "$least",
            "1950",
            "urn:x:b,1950",
        ),
        (
            "SELECT ?value { :a ?property ?value }",
            "$property",
            ":name",
            "Ash",
        ),
        (
            "SELECT ?year { ?book :year ?year MINUS { ?book :lost true } }",
            "$book",
            "<urn:x:b>",
            "",
        ),
        (
            "SELECT ?year { ?book :year ?year MINUS { ?book :lost true } }",
            "$book",
            ":a",
            "1900",
        ),
        (
            "SELECT ?n { { SELECT (COUNT(*) AS ?n) { ?book :year ?year } } }",
            "$year",
            "2000",
            "1",
        ),
        (
            "SELECT ?book (COUNT(*) AS ?n) { ?book ?p ?o } GROUP BY ?book",
            "$book",
            ":b",
            "urn:x:b,3",
        ),
        (
            "SELECT ?book { ?book :year [] FILTER EXISTS { ?book :name ?name } }",
            "$name",
            "'Ash'",
            "urn:x:a",
        ),
        (
            "SELECT ?book { VALUES ?year { 1900 } ?book :year ?year }",
            "$year",
            "2000",
            "",
        ),
        (
            "SELECT ?book { ?book :name ?name . ?name bif:contains ?words }",
            "$words",
            "'birch'",
            "urn:x:b",
        ),
        (
            "CONSTRUCT { ?book :is ?kind } { ?book :lost true }",
            "$kind",
            ":gone",
            "urn:x:b,urn:x:is,urn:x:gone",
        ),
    ] {
        let answer = run(&demo, query, &[(name, value)])
            .assert_status(200)
            .text();
        assert_eq!(String::from_iter(answer.lines().skip(1)), rows, "{query}");
    }
}

#[test]
fn a_wrong_value_or_query_is_refused_and_nothing_is_fetched_or_written() {
    let (_server, demo) = server_with_books();
    let by_year = "SELECT ?book { ?book :year ?year }";
    for (query, name, value, message) in [
        (by_year, "$year", "Ash", "must be one term"),
        (
            by_year,
            "$year",
            "1900 } } UNION { ?book ?p ?o { VALUES ?v { 1",
            "must be one term",
        ),
        (by_year, "$year", "1900 2000", "must be one term"),
        (by_year, "$yaer", "1900", "$yaer is not in the query"),
        (by_year, "year", "1900", "starts with $"),
        (by_year, "query", "ASK {}", "another query"),
        ("SELECT * { ?s ?p ?o }", "$p", "1", "must be an IRI"),
        (
            "SELECT * { BIND (1 AS ?n) }",
            "$n",
            "2",
            "assigned by the query",
        ),
        (
            "INSERT DATA { :a :b :c }",
            "timeout",
            "0",
            "cannot be an update",
        ),
        (
            "SELECT * { SERVICE <urn:x:far> { ?s ?p ?o } }",
            "timeout",
            "0",
            "cannot fetch",
        ),
        (
            "DEFINE get:soft 'soft' SELECT * FROM <urn:x:far> { ?s ?p ?o }",
            "timeout",
            "0",
            "cannot fetch",
        ),
    ] {
        run(&demo, query, &[(name, value)])
            .assert_status(400)
            .assert_contains(message);
    }
    demo.get("rdf_sink/books.ttl?results").assert_status(400);
}

#[test]
fn it_runs_as_the_caller() {
    let (server, demo) = server_with_books();
    let ann = server.user("ann").in_home_of("demo");
    run(&demo, "SELECT ?name { [] :name ?name }", &[]).assert_contains("Ash");
    ann.get("q.rq?results").assert_status(403);
    server.share("q.rq", "--read ann");
    assert_eq!(ann.get("q.rq?results&format=csv").text().trim(), "name");
    server.share("rdf_sink", "--read ann");
    ann.with("Accept", "text/csv")
        .get("q.rq?results")
        .assert_contains("\nAsh");
}
