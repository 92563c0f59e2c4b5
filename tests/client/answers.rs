//! Answers are exact, whatever the spelling of the data or of the query.

use crate::support::*;

fn value(client: &Client, expression: &str) -> String {
    client
        .select(&format!("SELECT ({expression} AS ?v) {{}}"))
        .concat()
}

/// Returns a server, its user, and a prologue and `FROM` for the Turtle.
fn loaded(turtle: &str) -> (TestServer, Client, impl Fn(&str, &str) -> String) {
    let server = TestServer::start();
    let demo = server.user("demo");
    let prefixes = "PREFIX : <urn:x:> PREFIX xsd: <http://www.w3.org/2001/XMLSchema#>";
    demo.put("rdf_sink/data.ttl", format!("{prefixes} {turtle}"))
        .assert_status(201);
    let graph = demo.iri("rdf_sink/data.ttl");
    (server, demo, move |head: &str, body: &str| {
        format!("{prefixes} {head} FROM <{graph}> {body}")
    })
}

#[test]
fn expressions_have_exact_values() {
    let server = TestServer::start();
    let demo = server.user("demo");
    let cases = [
        ("0 / 2.5", "0"),
        ("(10/3) * 1.19", "3.96666666666666666627"),
        ("2/3", "0.666666666666666667"),
        (
            "1/30000000000000000000000",
            "0.0000000000000000000000333333333333333333",
        ),
        ("52.5200065897 * 13.4049539876", "704.02827176337729208772"),
        (
            "99999999999999999999999999999999999999999 + 1",
            "100000000000000000000000000000000000000000",
        ),
        ("0.00123456789012345678901 > 0", "true"),
        ("COALESCE(1/0, 'none')", "none"),
        ("STR('01234'^^xsd:integer)", "01234"),
        ("STRAFTER(STR(DATATYPE('7'^^xsd:int)), '#')", "int"),
        ("IF(true, 1.50, 0)", "1.50"),
        ("COALESCE(?none, +07)", "+07"),
        (r"REPLACE('2020-01', '(\\d+)-(\\d+)', '$2_$1')", "01_2020"),
        (
            r"REGEX('aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa', '^\\w{32}$')",
            "true",
        ),
        (r"REGEX('foo', '(o)\\1')", "true"),
        ("REGEX('e', '[a-z-[aeiou]]')", "false"),
        (r"REGEX('é', '\\p{IsLatin-1Supplement}')", "true"),
        ("REGEX('a.c', 'A.C', 'qi')", "true"),
        (
            "'2024-06-01'^^xsd:date < '2024-06-01T00:00:01Z'^^xsd:dateTime",
            "true",
        ),
        (
            "'2024'^^xsd:gYear <= '2024-01-01T00:00:00'^^xsd:dateTime",
            "true",
        ),
        (
            "'2024-06-01T12:00:00'^^xsd:dateTime > '2024-06-01T13:00:00+02:00'^^xsd:dateTime",
            "true",
        ),
        (r"REGEX('A Cat', '(?i)\\bcat\\b')", "true"),
        ("-1.50", "-1.50"),
        ("xsd:int('42')", "42"),
        ("COALESCE(xsd:byte(300), 'too large')", "too large"),
        ("xsd:gYear('2024-06-01'^^xsd:date)", "2024"),
        ("fn:upper-case(fn:substring('valise', 1, 3))", "VAL"),
        ("fn:round-half-to-even(2.345, 2)", "2.34"),
        ("math:pow(2, 10) + math:sqrt(16)", "1028"),
        ("LANGDIR(STRLANGDIR('a', 'ar', 'rtl'))", "rtl"),
    ];
    for (expression, expected) in cases {
        assert_eq!(value(&demo, expression), expected, "{expression}");
    }
}

#[test]
fn a_wrong_regular_expression_is_refused_even_if_no_row_reaches_it() {
    let server = TestServer::start();
    let demo = server.user("demo");
    for call in [
        "REGEX(?o, '(open')",
        "REGEX(?o, 'a', 'z')",
        "REPLACE(?o, 'a*', 'b')",
        "REGEX(?o, '((a{999}){999}){999}')",
    ] {
        let response = demo.query(&format!("SELECT * {{ ?s <urn:x:none> ?o FILTER({call}) }}"));
        response
            .assert_status(400)
            .assert_contains("the regular expression");
    }
}

#[test]
fn aggregates_return_stored_terms_that_can_be_joined() {
    let (_server, demo, query) =
        loaded(":a :price 19.90 . :b :price 5.25, '007'^^xsd:int . :c :price 1e1 .");
    let joined = |aggregate| {
        query(
            "SELECT ?s ?best",
            &format!(
                "{{ {{ SELECT ({aggregate} AS ?best) {{ ?x :price ?p FILTER(?p > 6) }} }} ?s :price ?best }}"
            ),
        )
    };
    assert_eq!(demo.select(&joined("MAX(?p)")), ["urn:x:a 19.90"]);
    assert_eq!(demo.select(&joined("MIN(?p)")), ["urn:x:b 007"]);
}

#[test]
fn a_star_keeps_the_order_of_the_query() {
    let (_server, demo, query) = loaded(":a :p 1 .");
    let head = demo
        .query(&query(
            "SELECT DISTINCT *",
            "{ ?s ?p ?o BIND('?z' AS ?m) OPTIONAL { ?o :q $a } } LIMIT 1",
        ))
        .json();
    assert_eq!(
        head["head"]["vars"],
        serde_json::json!(["s", "p", "o", "m", "a"])
    );
}

#[test]
fn rdf_xml_is_refused_where_it_would_be_malformed() {
    let (_server, demo, query) = loaded(":a :2020 1 . :b a :7 . :c :name 'a\\u0001' .");
    let xml = demo.with("accept", "application/rdf+xml");
    let about = |subject| {
        xml.query(&query(
            &format!("CONSTRUCT {{ {subject} ?p ?o }}"),
            &format!("{{ {subject} ?p ?o }}"),
        ))
    };
    about(":a")
        .assert_status(406)
        .assert_contains("<urn:x:2020>");
    about(":b").assert_status(406).assert_contains("<urn:x:7>");
    let replaced = about(":c").assert_contains("a\u{FFFD}");
    assert!(
        replaced
            .header("valise-warning")
            .unwrap()
            .contains("U+FFFD")
    );

    let insert = |triple| {
        demo.update(&format!(
            "INSERT DATA {{ GRAPH <{}> {{ {triple} }} }}",
            demo.iri("rdf_sink/a.rdf")
        ))
    };
    insert("<urn:x:a> <urn:x:p> 1").assert_success();
    insert("<urn:x:a> <urn:x:2020> 2")
        .assert_status(422)
        .assert_contains("<urn:x:2020>");
    assert_eq!(demo.objects(&demo.iri("rdf_sink/a.rdf")), ["1"]);
}

#[test]
fn the_habits_of_virtuoso_are_understood() {
    let (_server, demo, query) =
        loaded(":a :p 1, 2 ; :name 'Anna' . :b :p 3 ; :name '50% of Bo' .");
    let cases: [(&str, &str, &[&str]); 12] = [
        ("SELECT count(*)", "{ ?s :p ?o }", &["3"]),
        (
            "SELECT ?s (COUNT(*) AS ?n)",
            "{ ?s :p ?o } GROUP BY ?s HAVING(?n > 1)",
            &["urn:x:a 2"],
        ),
        (
            "SELECT COUNT(DISTINCT ?s) AS ?n, MAX(?o)",
            "{ ?s :p ?o }",
            &["2 3"],
        ),
        (
            "SELECT (COUNT(*) AS ?n) (?n*2+1 AS ?m) (TRUE AS ?t)",
            "{ ?s :p ?o }",
            &["3 7 true"],
        ),
        (
            "SELECT ('none' AS ?k) COUNT(*)",
            "{ ?s :none ?o }",
            &["none 0"],
        ),
        (
            "SELECT ?s, ?o",
            "{ ?s :p ?o FILTER(?o > 2) }",
            &["urn:x:b 3"],
        ),
        (
            "SELECT ?s (SUM(?o) AS ?n)",
            "WHERE { ?s :p ?o } ORDER BY ?s",
            &["urn:x:a 3", "urn:x:b 3"],
        ),
        (
            "SELECT (?o > 1 AS ?big) COUNT(*)",
            "{ ?s :p ?o } ORDER BY ?big",
            &["false 1", "true 2"],
        ),
        (
            "SELECT ?n",
            "{ { SELECT ?s, COUNT(*) AS ?n { ?s :p ?o } } ?s :name 'Anna' }",
            &["2"],
        ),
        (
            "SELECT ?s",
            "{ ?s :name ?n FILTER(?n LIKE 'A_n%') }",
            &["urn:x:a"],
        ),
        (
            "SELECT ?s",
            "{ ?s :name ?n FILTER(true&&LCASE(?n) NOT LIKE 'a%') }",
            &["urn:x:b"],
        ),
        (
            "SELECT ?n",
            "{ ?s :name ?n FILTER(?s like '%:b') }",
            &["50% of Bo"],
        ),
    ];
    for (head, body, expected) in cases {
        assert_eq!(demo.select(&query(head, body)), expected, "{head} {body}");
    }
    let unnamed = demo
        .query(&query("SELECT ?s COUNT(*)", "{ ?s :p ?o }"))
        .json();
    assert_eq!(
        unnamed["head"]["vars"],
        serde_json::json!(["s", "callret_1"])
    );
    demo.query("SELECT ?s, ?o\n{ ?s ?p ?o\nFILTR(?o) }")
        .assert_status(400)
        .assert_contains("line 3");

    let graph = "urn:x:graph";
    for (update, expected) in [
        (
            "INSERT INTO GRAPH <urn:x:graph> { <urn:x:s> <urn:x:p> 1, 2 }",
            &["1", "2"][..],
        ),
        (
            "DELETE DATA FROM <urn:x:graph> { <urn:x:s> <urn:x:p> 1 }",
            &["2"],
        ),
        (
            "INSERT IN GRAPH <urn:x:graph> { ?s ?p 3 } FROM <urn:x:graph> WHERE { ?s ?p 2 }",
            &["2", "3"],
        ),
        (
            "DELETE FROM GRAPH <urn:x:graph> { ?s ?p 2 } WHERE { ?s ?p 3 }",
            &["3"],
        ),
    ] {
        demo.update(update).assert_success();
        assert_eq!(demo.objects(graph), expected, "{update}");
    }
}

#[test]
fn each_operation_of_an_update_may_declare_prefixes() {
    let server = TestServer::start();
    let demo = server.user("demo");
    let insert = "INSERT DATA { GRAPH g:1 { a:s dc:relation a:o } }";
    let update = format!(
        "PREFIX g: <urn:g:> PREFIX a: <urn:a:> {insert} ;\nPREFIX a: <urn:b:> {insert} ;\nBASE <http://c.example/> PREFIX a: <x/> {insert}"
    );
    demo.update(&update).assert_success();
    assert_eq!(
        demo.objects("urn:g:1"),
        ["http://c.example/x/o", "urn:a:o", "urn:b:o"]
    );
    demo.update(&format!("{update} ;\nPREFIX b: <urn:b:> INSERT DAT {{}}"))
        .assert_status(400)
        .assert_contains("line 4");
}

#[test]
fn triple_terms_and_directions_survive_loading_updates_and_results() {
    let (_server, demo, query) = loaded(
        ":a :knows _:b {| :since 2020 |} . _:b :name 'نور'@ar--rtl . :c :says <<( <#me> :p <<( :s :p 'x'@EN )>> )>> .",
    );
    let annotated = query(
        "SELECT ?year ?name (LANGDIR(?name) AS ?direction)",
        "{ :a :knows ?b {| :since ?year |} . ?b :name ?name }",
    );
    let said = query(
        "SELECT (SUBJECT(?t) AS ?s) (LANG(?o) AS ?l)",
        "{ :c :says ?t . :c :says <<( ?x :p <<( :s :p ?o )>> )>> }",
    );
    let graph = demo.iri("rdf_sink/data.ttl");
    for _ in 0..2 {
        assert_eq!(demo.select(&annotated), ["2020 نور rtl"]);
        assert_eq!(demo.select(&said), [format!("{graph}#me en")]);
        demo.update(&format!(
            "INSERT {{ GRAPH <{graph}> {{ [] <urn:x:p> 1 }} }} WHERE {{}}"
        ))
        .assert_success();
    }
    assert!(demo.get("rdf_sink/data.ttl").text().contains("<<( <#me>"));
    let json = demo
        .query(&query(
            "SELECT ?t ?name",
            "{ :c :says ?t . ?b :name ?name }",
        ))
        .json();
    let row = &json["results"]["bindings"][0];
    assert_eq!(
        [&row["t"]["type"], &row["name"]["its:dir"]],
        ["triple", "rtl"]
    );

    let deep = format!(
        "<urn:x:s> <urn:x:p> {}1{}",
        "<<( <urn:x:s> <urn:x:p> ".repeat(33),
        " )>>".repeat(33)
    );
    demo.update(&format!("INSERT DATA {{ GRAPH <{graph}> {{ {deep} }} }}"))
        .assert_status(400)
        .assert_contains("32 levels");
    demo.with("prefer", "handling=strict")
        .put("rdf_sink/deep.ttl", deep + " .")
        .assert_contains("32 levels");
    let endless = format!("ASK {{ ?s ?p {} }}", "<<".repeat(100_000));
    demo.query(&endless)
        .assert_status(400)
        .assert_contains("nesting");
}

#[test]
fn a_plan_counts_only_what_the_caller_may_read() {
    let (server, demo, _) = loaded(":a :p :b, :c . :b :q 1 .");
    let text = "SELECT ?o { ?s <urn:x:p> ?o . ?o <urn:x:q> ?n FILTER(?n > 0) }";
    let plan = || {
        let response = demo.get(&format!(
            "/sparql?{}",
            form(&[("query", text), ("explain", "true")])
        ));
        Vec::from_iter(
            response
                .rows()
                .iter()
                .map(|row| row.rsplit_once(' ').unwrap().0.to_owned()),
        )
    };
    let before = plan();
    assert_eq!(before.last().unwrap(), "look up ?s <urn:x:p> ?o 0 1");
    let hidden = String::from_iter(
        (0..5_000).map(|n| format!("<urn:x:{n}> <urn:x:q> {n} ; <urn:x:p> <urn:x:b> .\n")),
    );
    server
        .user("eve")
        .put("rdf_sink/hidden.ttl", hidden)
        .assert_status(201);
    server.await_index();
    assert_eq!(plan(), before);

    let update = form(&[
        (
            "update",
            "INSERT DATA { GRAPH <urn:x:g> { <urn:x:s> <urn:x:p> 1 } }",
        ),
        ("explain", "true"),
    ]);
    demo.send("POST", "/sparql", update)
        .assert_status(400)
        .assert_contains("nothing was changed");
}

#[test]
fn numbers_and_dates_come_back_as_they_were_written() {
    let server = TestServer::start();
    let demo = server.user("demo");
    let edge = 1_i128 << 61;
    let integers = [0, -1, edge - 1, edge, -edge, -edge - 1, 1 << 63, 1 << 70]
        .map(|number| number.to_string());
    let integers = integers
        .iter()
        .map(String::as_str)
        .chain(["-0", "+1", "01"]);
    let dates = [
        "0000-01-01",
        "9999-12-31",
        "-001-01-01",
        "2023-02-29",
        "20240229  ",
    ];
    let moments = [
        "0001-01-01T00:00:00Z",
        "9999-12-31T23:59:59Z",
        "2016-12-31T23:59:60Z",
        "2024-02-29T24:00:00Z",
        "2024-02-29t00:00:00z",
    ];
    let typed = |datatype: &'static str| {
        move |text| format!("\"{text}\"^^<http://www.w3.org/2001/XMLSchema#{datatype}>")
    };
    let literals = (integers.map(typed("integer")))
        .chain(dates.map(typed("date")))
        .chain(moments.map(typed("dateTime")));
    let mut triples: Vec<_> = literals
        .map(|literal| format!("<urn:x:s> <urn:x:p> {literal}"))
        .collect();
    triples.sort();
    demo.put("rdf_sink/a.nt", triples.join(" .\n") + " .")
        .assert_status(201);

    assert_eq!(
        demo.query_when_indexed("CONSTRUCT WHERE { ?s <urn:x:p> ?o }")
            .triples(),
        triples
    );
    for triple in triples {
        assert_eq!(demo.select(&format!("ASK {{ {triple} }}")), ["true"]);
    }
}
