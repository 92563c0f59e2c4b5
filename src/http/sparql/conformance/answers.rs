//! Converts any query result to a graph, so that results can be compared up to blank node labels.

use std::collections::HashSet;

use anyhow::{Context, Result};
use oxrdf::vocab::xsd;
use oxrdf::{BlankNode, Dataset, GraphName, Literal, NamedNode, Quad, Term, TermRef};
use oxsdatatypes::{DayTimeDuration, Decimal, Double};
use sparesults::{
    QueryResultsFormat, QueryResultsParser, QuerySolution, SliceQueryResultsParserOutput as Parsed,
};
use valise_query::Results;

use super::suite::{as_node, file, graph};

const RESULT_SET: &str = "http://www.w3.org/2001/sw/DataAccess/tests/result-set#";

type Row = Vec<(String, Term)>;

/// How the rows of a result are compared.
#[derive(Clone, Copy, PartialEq)]
pub enum Rows {
    InOrder,
    Bag,
    Set,
}

pub fn of_results(results: Results<'_>, compared: Rows) -> Result<Dataset> {
    match results {
        Results::Boolean(value) => Ok(of_boolean(value)),
        Results::Solutions(solutions) => {
            let (variables, mut rows) = (solutions.variables().to_vec(), Vec::new());
            solutions.for_each(|terms| {
                rows.push(Ok(row(&(variables.clone(), terms).into())));
                anyhow::Ok(())
            })?;
            of_rows(rows.into_iter(), compared)
        }
        Results::Graph(triples) => {
            let mut graph = Dataset::new();
            triples.for_each(|triple| {
                graph.insert(&triple.in_graph(GraphName::DefaultGraph));
                anyhow::Ok(())
            })?;
            Ok(graph)
        }
    }
}

pub fn of_file(iri: &NamedNode, compared: Rows) -> Result<Dataset> {
    let extension = iri.as_str().rsplit('.').next().unwrap_or_default();
    if let Some(format) = QueryResultsFormat::from_extension(extension) {
        return match QueryResultsParser::from_format(format).for_slice(file(iri))? {
            Parsed::Boolean(value) => Ok(of_boolean(value)),
            Parsed::Solutions(rows) => of_rows(rows.map(|solution| Ok(row(&solution?))), compared),
        };
    }
    let graph = graph(iri.as_str())?;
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
    if let Some(answer) = graph.triples_for_predicate(&term("boolean")).next() {
        return Ok(of_boolean(
            answer.object == Literal::from(true).as_ref().into(),
        ));
    }
    let solutions = graph.triples_for_predicate(&term("solution"));
    let mut solutions = Vec::from_iter(solutions.filter_map(|triple| as_node(triple.object)));
    solutions.sort_by_key(|solution| {
        match graph.object_for_subject_predicate(*solution, &term("index"))? {
            TermRef::Literal(index) => index.value().parse::<u32>().ok(),
            _ => None,
        }
    });
    let rows = solutions.into_iter().map(|solution| {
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
    of_rows(rows, compared)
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

fn of_rows(rows: impl Iterator<Item = Result<Row>>, compared: Rows) -> Result<Dataset> {
    let mut dataset = Dataset::new();
    let mut rows = rows.collect::<Result<Vec<_>>>()?;
    if compared == Rows::Set {
        let mut seen = HashSet::new();
        rows.retain(|row| seen.insert(row.clone()));
    }
    for (number, row) in (1_u64..).zip(rows) {
        let (node, place) = (
            BlankNode::default(),
            if compared == Rows::InOrder { number } else { 0 },
        );
        dataset.insert(&statement(&node, "", Literal::from(place).into()));
        dataset.extend(
            row.into_iter()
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
