//! Converts any query result to a graph, so that results can be compared up to blank node labels.

use anyhow::{Context, Result};
use oxrdf::vocab::xsd;
use oxrdf::{BlankNode, Dataset, GraphName, Literal, NamedNode, Quad, Term, TermRef};
use oxsdatatypes::{DayTimeDuration, Decimal, Double};
use sparesults::{
    QueryResultsFormat, QueryResultsParser, QuerySolution, SliceQueryResultsParserOutput as Parsed,
};
use spareval::QueryResults;

use super::suite::{as_node, file, turtle};

const RESULT_SET: &str = "http://www.w3.org/2001/sw/DataAccess/tests/result-set#";

type Row = Vec<(String, Term)>;

pub fn of_results(results: QueryResults<'_>, in_order: bool) -> Result<Dataset> {
    match results {
        QueryResults::Boolean(value) => Ok(of_boolean(value)),
        QueryResults::Solutions(rows) => {
            of_rows(rows.map(|solution| Ok(row(&solution?))), in_order)
        }
        QueryResults::Graph(triples) => triples
            .map(|triple| Ok(triple?.in_graph(GraphName::DefaultGraph)))
            .collect(),
    }
}

pub fn of_file(iri: &NamedNode, in_order: bool) -> Result<Dataset> {
    let extension = iri.as_str().rsplit('.').next().unwrap_or_default();
    if let Some(format) = QueryResultsFormat::from_extension(extension) {
        return match QueryResultsParser::from_format(format).for_slice(file(iri))? {
            Parsed::Boolean(value) => Ok(of_boolean(value)),
            Parsed::Solutions(rows) => of_rows(rows.map(|solution| Ok(row(&solution?))), in_order),
        };
    }
    let graph = turtle(iri.as_str(), file(iri))?;
    let term = |name| NamedNode::new_unchecked(format!("{RESULT_SET}{name}"));
    if graph
        .triples_for_object(&term("ResultSet"))
        .next()
        .is_none()
    {
        return Ok(graph
            .iter()
            .map(|triple| triple.in_graph(&GraphName::DefaultGraph))
            .collect());
    }
    let solutions = graph.triples_for_predicate(&term("solution"));
    let rows = solutions
        .filter_map(|triple| as_node(triple.object))
        .map(|solution| {
            let bindings = graph.objects_for_subject_predicate(solution, &term("binding"));
            let pairs = bindings.filter_map(as_node).map(|binding| {
                let part = |name| graph.object_for_subject_predicate(binding, &term(name));
                let TermRef::Literal(variable) = part("variable")? else {
                    return None;
                };
                Some((variable.value().to_owned(), part("value")?.into_owned()))
            });
            pairs
                .collect::<Option<_>>()
                .context("a binding is malformed")
        });
    of_rows(rows, in_order)
}

fn row(solution: &QuerySolution) -> Row {
    let pairs = solution
        .iter()
        .map(|(variable, term)| (variable.as_str().to_owned(), term.clone()));
    pairs.collect()
}

fn of_boolean(value: bool) -> Dataset {
    Dataset::from_iter([statement(
        &BlankNode::default(),
        "",
        Literal::from(value).into(),
    )])
}

fn of_rows(rows: impl Iterator<Item = Result<Row>>, in_order: bool) -> Result<Dataset> {
    let mut dataset = Dataset::new();
    for (number, row) in (1_u64..).zip(rows) {
        let (node, place) = (BlankNode::default(), if in_order { number } else { 0 });
        dataset.insert(&statement(&node, "", Literal::from(place).into()));
        dataset.extend(
            row?.into_iter()
                .map(|(variable, term)| statement(&node, &variable, by_value(term))),
        );
    }
    Ok(dataset)
}

fn statement(subject: &BlankNode, name: &str, value: Term) -> Quad {
    let property = NamedNode::new_unchecked(format!("urn:x:{name}"));
    Quad::new(subject.clone(), property, value, GraphName::DefaultGraph)
}

/// Canonicalizes numbers and durations, because SPARQL does not specify a computed value's lexical
/// form.
fn by_value(term: Term) -> Term {
    let Term::Literal(literal) = &term else {
        return term;
    };
    let (text, datatype) = (literal.value(), literal.datatype());
    let canonical = match datatype {
        xsd::DECIMAL | xsd::INTEGER => text.parse::<Decimal>().ok().map(|value| value.to_string()),
        xsd::DOUBLE | xsd::FLOAT => text.parse::<Double>().ok().map(|value| value.to_string()),
        xsd::DAY_TIME_DURATION => text
            .parse::<DayTimeDuration>()
            .ok()
            .map(|value| value.to_string()),
        _ => None,
    };
    canonical.map_or(term.clone(), |value| {
        Literal::new_typed_literal(value, datatype).into()
    })
}
