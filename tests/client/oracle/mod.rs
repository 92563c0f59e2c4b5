//! Random queries under random permissions agree with Oxigraph's evaluator on the readable files.
//! `VALISE_TEST_SEED` gives other data and queries.

mod literals;
mod operators;

use fastrand::Rng;
use oxrdf::{Dataset, GraphNameRef, NamedNode, Triple};
use oxrdfio::{RdfFormat, RdfParser};
use sparesults::{
    QueryResultsFormat, QueryResultsParser, QuerySolution, SliceQueryResultsParserOutput,
};
use spareval::{QueryEvaluator, QueryResults};
use spargebra::SparqlParser;

use crate::support::*;
use operators::Generator;

const PREFIXES: &str = "PREFIX : <urn:x:> PREFIX xsd: <http://www.w3.org/2001/XMLSchema#>";
/// A query with more rows is skipped, as the oracle is slow.
const MAX_ROWS: usize = 20_000;

/// Files of one user, of which another may read some.
struct Comparison {
    owner: Client,
    reader: Client,
    files: Vec<(String, String)>,
    readable: Dataset,
    /// The number of queries that had several rows.
    with_rows: usize,
    _server: TestServer,
}

fn pick<'a>(random: &mut Rng, choices: &'a str) -> &'a str {
    random.choice(Vec::from_iter(choices.split(' '))).unwrap()
}

fn seeded() -> Rng {
    Rng::with_seed(std::env::var("VALISE_TEST_SEED").map_or(7, |seed| seed.parse().unwrap()))
}

fn lines<E: std::fmt::Debug>(
    rows: impl Iterator<Item = Result<QuerySolution, E>>,
    is_ordered: bool,
) -> Vec<String> {
    let line = |row: QuerySolution| {
        let mut cells = Vec::from_iter(row.iter().map(|(name, term)| format!("{name}={term}")));
        cells.sort();
        cells.join(" ")
    };
    let mut lines = Vec::from_iter(rows.take(MAX_ROWS).map(|row| line(row.unwrap())));
    if !is_ordered {
        lines.sort();
    }
    lines
}

impl Comparison {
    fn new(sizes: &[usize], mut triple: impl FnMut() -> String) -> Self {
        let server = TestServer::start();
        let (owner, reader) = (server.user("demo"), server.user("eve"));
        let files = sizes.iter().enumerate().map(|(number, size)| {
            let turtle = PREFIXES.to_owned() + &String::from_iter((0..*size).map(|_| triple()));
            let path = format!("rdf_sink/{number}.ttl");
            owner.put(&path, &turtle).assert_status(201);
            (path, turtle)
        });
        let files = files.collect();
        server.await_index();
        Self {
            owner,
            reader,
            files,
            readable: Dataset::new(),
            with_rows: 0,
            _server: server,
        }
    }

    fn graphs(&self) -> Vec<String> {
        self.files
            .iter()
            .map(|(path, _)| self.owner.iri(path))
            .collect()
    }

    fn share_some(&mut self, random: &mut Rng) {
        self.readable.clear();
        let always = random.usize(..self.files.len());
        for (number, (path, turtle)) in self.files.iter().enumerate() {
            let is_shared = number == always || random.bool();
            self.owner
                .set_load_property(path, "readers", if is_shared { "eve" } else { "" });
            for quad in RdfParser::from_format(RdfFormat::Turtle)
                .for_slice(turtle)
                .filter(|_| is_shared)
            {
                let triple = Triple::from(quad.unwrap());
                self.readable
                    .insert(triple.as_ref().in_graph(GraphNameRef::DefaultGraph));
                self.readable
                    .insert(&triple.in_graph(NamedNode::new(self.owner.iri(path)).unwrap()));
            }
        }
    }

    fn check(&mut self, (projection, rest): (String, String), evaluator: QueryEvaluator) {
        // A random `BIND` or grouping may break the rules of scope.
        let Ok(query) = SparqlParser::new().parse_query(&format!("{PREFIXES} {projection} {rest}"))
        else {
            return;
        };
        let Ok(QueryResults::Solutions(expected)) =
            evaluator.prepare(&query).execute(&self.readable)
        else {
            panic!("{query}");
        };
        let is_ordered = rest.rsplit('}').next().unwrap().contains("ORDER BY");
        let expected = lines(expected, is_ordered);
        if expected.len() == MAX_ROWS {
            return;
        }
        let sink = self.owner.iri("rdf_sink/");
        let response = self.reader.query_when_indexed(&format!(
            "{PREFIXES} {projection} FROM <{sink}> FROM NAMED <{sink}> {rest}"
        ));
        let Ok(SliceQueryResultsParserOutput::Solutions(found)) =
            QueryResultsParser::from_format(QueryResultsFormat::Json).for_slice(&response.body)
        else {
            panic!("{projection} {rest}");
        };
        let found = lines(found, is_ordered);
        let same = found
            .iter()
            .zip(&expected)
            .take_while(|(a, b)| a == b)
            .count();
        assert!(
            found == expected,
            "{projection} {rest}\nhas {} rows instead of {}, with {:?} for {:?}",
            found.len(),
            expected.len(),
            found.get(same),
            expected.get(same)
        );
        self.with_rows += usize::from(expected.len() > 1);
    }
}

#[test]
fn every_operator_agrees_with_the_oracle() {
    let mut generator = Generator {
        random: seeded(),
        nodes: 9,
        graphs: Vec::new(),
    };
    let mut comparison = Comparison::new(&[25, 25, 12, 12, 3], || generator.triple());
    generator.graphs = comparison.graphs();
    for round in 0..1_500 {
        if round % 150 == 0 {
            comparison.share_some(&mut generator.random);
        }
        comparison.check(
            generator.query(1 + (round % 2) as u8),
            QueryEvaluator::new().without_optimizations(),
        );
    }
    assert!(
        comparison.with_rows > 200,
        "only {} queries found something",
        comparison.with_rows
    );
}

#[test]
fn joins_of_many_batches_agree_with_the_oracle() {
    let mut generator = Generator {
        random: seeded(),
        nodes: 12_000,
        graphs: Vec::new(),
    };
    let mut comparison = Comparison::new(&[12_000, 12_000, 6_000, 100], || generator.triple());
    for round in 0..40 {
        if round % 10 == 0 {
            comparison.share_some(&mut generator.random);
        }
        comparison.check(generator.connected_query(), QueryEvaluator::new());
    }
    assert!(
        comparison.with_rows > 15,
        "only {} queries found something",
        comparison.with_rows
    );
}

#[test]
fn filters_on_every_kind_of_literal_agree_with_the_oracle() {
    let mut random = seeded();
    let mut comparison = Comparison::new(&[300, 300, 300, 30], || literals::triple(&mut random));
    for round in 0..400 {
        if round % 100 == 0 {
            comparison.share_some(&mut random);
        }
        let graph = random.choice(comparison.graphs()).unwrap();
        comparison.check(
            literals::query(&mut random, &graph),
            QueryEvaluator::new().without_optimizations(),
        );
    }
    assert!(
        comparison.with_rows > 100,
        "only {} queries found something",
        comparison.with_rows
    );
}
