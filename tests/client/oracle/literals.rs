//! Makes random data with literals of every kind and spelling, and random filters on them.

use fastrand::Rng;

use super::pick;

/// Sums of these numbers are exact in any order.
const NUMBERS: &str = "0 1 2 -3 7 +1 007 1.5 2.0 4e0 '0.5'^^xsd:float '2'^^xsd:int";
/// There is no valid date, because Oxigraph does not compare dates with times.
const OTHER_LITERALS: &str = "'2023-02-29'^^xsd:date \
    '2024-02-29T00:00:00Z'^^xsd:dateTime '1969-07-20T20:17:40Z'^^xsd:dateTime \
    '2024-02-29T01:00:00+01:00'^^xsd:dateTime 'ab' 'abc'@en 'cab' '' 'x'^^xsd:integer 'ab'^^:kind true";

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

pub fn triple(random: &mut Rng) -> String {
    let property = pick(random, ":link :link :number :number :any :any :any :rare");
    format!(
        "{} {property} {} .\n",
        node(random),
        value(random, property)
    )
}

fn condition(random: &mut Rng) -> String {
    let (variable, constant) = (pick(random, "?a ?b ?b ?b ?c"), value(random, ":any"));
    // For Oxigraph, `<=` and `>=` also hold between any term and itself.
    let operator = pick(random, "= != < >");
    let function = pick(random, "CONTAINS STRSTARTS STRENDS REGEX");
    let text = pick(random, "'ab' 'b' '' '2' 'ab'@en");
    match random.u8(..10) {
        0 | 1 => format!("{variable} {operator} {constant}"),
        2 => format!(
            "{variable} {} {}",
            pick(random, "<= >="),
            pick(random, NUMBERS)
        ),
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

pub fn query(random: &mut Rng, graph: &str) -> (String, String) {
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
        "COUNT(*) COUNT(?c) COUNT(DISTINCT?b) SUM(?b) SUM(?c)",
    );
    let keys = ["?a", "?b", "?c ?a"][random.usize(..3)];
    match random.u8(..4) {
        0 => (
            format!("SELECT ({aggregate} AS ?n)"),
            format!("{{ {body} }}"),
        ),
        1 => (
            format!("SELECT {keys} ({aggregate} AS ?n)"),
            format!("{{ {body} }} GROUP BY {keys}"),
        ),
        _ => ("SELECT ?a ?b ?c".to_owned(), format!("{{ {body} }}")),
    }
}
