//! The index's native joins, filters and aggregates agree with `spareval` on an in-memory dataset.

use fastrand::Rng;
use oxrdf::{Dataset, GraphNameRef, NamedNode};
use oxrdfio::{RdfFormat, RdfParser};
use sparesults::{
    QueryResultsFormat, QueryResultsParser, QuerySolution, SliceQueryResultsParserOutput,
};
use spareval::{QueryEvaluator, QueryResults};
use spargebra::SparqlParser;

use crate::support::*;

const PREFIXES: &str = "PREFIX : <urn:x:> PREFIX xsd: <http://www.w3.org/2001/XMLSchema#>";
/// Sums of these numbers are exact in any order.
const NUMBERS: &str = "0 1 2 -3 7 +1 007 1.5 2.0 4e0 '0.5'^^xsd:float '2'^^xsd:int";
const OTHER_LITERALS: &str = "'2024-02-29'^^xsd:date '2023-02-29'^^xsd:date '0987-12-01'^^xsd:date \
    '2024-02-29Z'^^xsd:date '2024-02-29T00:00:00Z'^^xsd:dateTime '1969-07-20T20:17:40Z'^^xsd:dateTime \
    '2024-02-29T01:00:00+01:00'^^xsd:dateTime 'ab' 'abc'@en 'cab' '' 'x'^^xsd:integer 'ab'^^:kind true";

fn pick<'a>(random: &mut Rng, choices: &'a str) -> &'a str {
    random.choice(Vec::from_iter(choices.split(' '))).unwrap()
}

fn node(random: &mut Rng) -> String {
    format!(":n{}", random.u8(..40))
}

fn value(random: &mut Rng, property: &str) -> String {
    match property {
        ":link" => node(random),
        ":number" => pick(random, NUMBERS).to_owned(),
        ":rare" => pick(random, OTHER_LITERALS).to_owned(),
        _ => {
            let like = pick(random, ":link :number :rare");
            value(random, like)
        }
    }
}

fn triple(random: &mut Rng) -> String {
    let property = pick(random, ":link :link :number :number :any :any :any :rare");
    format!(
        "{} {property} {} .\n",
        node(random),
        value(random, property)
    )
}

fn condition(random: &mut Rng) -> String {
    let (variable, constant) = (pick(random, "?a ?b ?b ?b ?c"), value(random, ":any"));
    let operator = pick(random, "= != < <= > >=");
    let function = pick(random, "CONTAINS STRSTARTS STRENDS REGEX");
    let text = pick(random, "'ab' 'b' '' '1' 'ab'@en");
    match random.u8(..10) {
        0..3 => format!("{variable} {operator} {constant}"),
        3 => format!("{constant} {operator} {variable}"),
        4 => format!("{function}({variable}, {text})"),
        5 => format!("{function}(STR({variable}), {text})"),
        6 => format!("{variable} NOT IN ({constant}, {})", value(random, ":any")),
        7 => format!("?b {operator} ?c"),
        8 => format!("!({})", condition(random)),
        _ => {
            let operator = pick(random, "&& ||");
            format!("({} {operator} {})", condition(random), condition(random))
        }
    }
}

fn query(random: &mut Rng, graph: &str) -> String {
    let property = |random: &mut Rng| pick(random, ":link :number :any :rare");
    let mut body = format!("?a {} ?b . ", pick(random, ":link :number :any :rare ?p"));
    for _ in 0..random.u8(..3) {
        let (property, node) = (property(random), node(random));
        body += &match random.u8(..8) {
            0 | 1 => format!("?a {property} ?c . "),
            2 => format!("?b {property} ?c . "),
            3 => format!("?a :link [ {property} {} ] . ", value(random, property)),
            4 => format!("{node} ?q ?b . "),
            5 => "?c :link ?c . ".to_owned(),
            6 => format!("GRAPH <{graph}> {{ ?c {property} ?a }} "),
            _ => "OPTIONAL { ?a :rare ?c } ".to_owned(),
        };
    }
    for _ in 0..random.u8(..3) {
        body += &format!("FILTER({}) ", condition(random));
    }
    let aggregate = pick(
        random,
        "COUNT(*) COUNT(?c) COUNT(DISTINCT?b) SUM(?b) AVG(?b) SUM(?c)",
    );
    match random.u8(..4) {
        0 => format!("SELECT ({aggregate} AS ?n) {{ {body} }}"),
        1 => {
            let keys = ["?a", "?b", "?c ?a"][random.usize(..3)];
            format!("SELECT {keys} ({aggregate} AS ?n) {{ {body} }} GROUP BY {keys}")
        }
        _ => format!("SELECT ?a ?b ?c {{ {body} }}"),
    }
}

fn sorted<E: std::fmt::Debug>(rows: impl Iterator<Item = Result<QuerySolution, E>>) -> Vec<String> {
    let line = |row: QuerySolution| {
        row.iter()
            .map(|(name, term)| format!("{name}={term} "))
            .collect()
    };
    let mut rows: Vec<_> = rows.map(|row| line(row.unwrap())).collect();
    rows.sort();
    rows
}

#[test]
fn random_queries_agree_with_the_general_evaluator() {
    let server = TestServer::start();
    let (demo, eve) = (server.user("demo"), server.user("eve"));
    let (mut random, mut oracle) = (Rng::with_seed(7), Dataset::new());
    for (name, count) in [("a", 300), ("b", 300), ("c", 30)] {
        let mut turtle =
            || PREFIXES.to_owned() + &String::from_iter((0..count).map(|_| triple(&mut random)));
        let (path, hidden, turtle) = (format!("rdf_sink/{name}.ttl"), turtle(), turtle());
        eve.put(&path, hidden).assert_status(201);
        demo.put(&path, &turtle).assert_status(201);
        for quad in RdfParser::from_format(RdfFormat::Turtle).for_slice(&turtle) {
            let (triple, graph) = (oxrdf::Triple::from(quad.unwrap()), demo.iri(&path));
            oracle.insert(triple.as_ref().in_graph(GraphNameRef::DefaultGraph));
            oracle.insert(&triple.in_graph(NamedNode::new(graph).unwrap()));
        }
    }

    let mut with_rows = 0;
    for _ in 0..400 {
        let graph = demo.iri(pick(&mut random, "rdf_sink/a.ttl rdf_sink/c.ttl"));
        let text = format!("{PREFIXES} {}", query(&mut random, &graph));
        let parsed = SparqlParser::new().parse_query(&text).unwrap();
        let evaluator = QueryEvaluator::new().without_optimizations();
        let Ok(QueryResults::Solutions(expected)) = evaluator.prepare(&parsed).execute(&oracle)
        else {
            panic!("{text}");
        };
        let from = format!(" FROM <{}> FROM NAMED <{graph}> {{", demo.iri("rdf_sink/"));
        let response = demo.query_when_indexed(&text.replacen(" {", &from, 1));
        let Ok(SliceQueryResultsParserOutput::Solutions(found)) =
            QueryResultsParser::from_format(QueryResultsFormat::Json).for_slice(&response.body)
        else {
            panic!("{text}");
        };
        let expected = sorted(expected);
        assert!(sorted(found) == expected, "{text}");
        with_rows += usize::from(expected.len() > 1);
    }
    assert!(with_rows > 100, "only {with_rows} queries found something");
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
