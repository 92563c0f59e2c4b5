//! Writes a result in the format that the request asks for.

pub mod html;
pub mod output;
pub mod spreadsheet;
pub mod xml_safe;

use std::{io, iter};

use http::StatusCode;
use oxrdf::vocab::rdf;
use oxrdf::{BlankNode, GraphName, Literal, NamedNode, Quad, Term, Triple, Variable};
use oxrdfio::RdfFormat;
use sparesults::{QueryResultsFormat, QueryResultsSerializer, QuerySolution};
use spareval::QueryResults;
use valise_rdf::vocab;
use valise_system::budget;

use super::protocol::Request;
use crate::exchange::{self, HttpError, RDF_FORMATS, Result};
use output::Output;
use xml_safe::XmlSafe;

/// The formats for a table, where `None` means HTML. The first is the default.
const TABLE_FORMATS: &[(&str, Option<QueryResultsFormat>)] = &[
    (
        "application/sparql-results+json",
        Some(QueryResultsFormat::Json),
    ),
    (
        "application/sparql-results+xml",
        Some(QueryResultsFormat::Xml),
    ),
    ("text/csv", Some(QueryResultsFormat::Csv)),
    ("text/tab-separated-values", Some(QueryResultsFormat::Tsv)),
    ("application/json", Some(QueryResultsFormat::Json)),
    ("application/xml", Some(QueryResultsFormat::Xml)),
    ("text/xml", Some(QueryResultsFormat::Xml)),
    ("text/plain", Some(QueryResultsFormat::Tsv)),
    ("text/html", None),
];
/// The namespace in which Virtuoso writes a table as RDF.
const RESULT_SET: &str = "http://www.w3.org/2005/sparql-results#";

pub fn write(results: QueryResults<'_>, request: &Request, output: &mut Output) -> Result<()> {
    let as_graph = requests_other_format(TABLE_FORMATS, request);
    let (variables, rows) = match results {
        QueryResults::Graph(triples) => {
            return write_triples(triples.map(|triple| Ok(triple?)), request, output);
        }
        QueryResults::Boolean(value) if as_graph => {
            let answer = result_set_triple(&BlankNode::default(), "boolean", Literal::from(value));
            return write_triples(iter::once(Ok(answer)), request, output);
        }
        QueryResults::Boolean(value) => {
            return match negotiate(request, TABLE_FORMATS, output)? {
                Some(format) => QueryResultsSerializer::from_format(format)
                    .serialize_boolean_to_writer(output, value)
                    .map(drop)
                    .map_err(write_error),
                None => html::write_boolean(value, output).map_err(write_error),
            };
        }
        QueryResults::Solutions(rows) => (rows.variables().to_vec(), rows.map(|row| Ok(row?))),
    };
    match as_graph {
        true => write_triples(as_result_set(&variables, rows), request, output),
        false => write_table(variables, rows, request, output),
    }
}

pub fn write_triples(
    triples: impl Iterator<Item = Result<Triple>>,
    request: &Request,
    output: &mut Output,
) -> Result<()> {
    let mut triples = triples.peekable();
    if let Some(error) = output.if_empty.take().filter(|_| triples.peek().is_none()) {
        return Err(error);
    }
    if requests_other_format(RDF_FORMATS, request) {
        let variables = ["s", "p", "o"].map(Variable::new_unchecked);
        let row = |triple: Triple| {
            let terms = [
                triple.subject.into(),
                triple.predicate.into(),
                triple.object,
            ]
            .map(Some);
            QuerySolution::from((variables.to_vec(), terms.to_vec()))
        };
        return write_table(
            variables.to_vec(),
            triples.map(|triple| triple.map(row)),
            request,
            output,
        );
    }
    let format = negotiate(request, RDF_FORMATS, output)?;
    let quads = triples.map(|triple| Ok(triple?.in_graph(GraphName::DefaultGraph)));
    write_quads(quads, format, output)
}

pub fn write_quads(
    quads: impl Iterator<Item = Result<Quad>>,
    format: RdfFormat,
    output: &mut Output,
) -> Result<()> {
    let is_xml = format == RdfFormat::RdfXml;
    let mut serializer = vocab::serializer(format).for_writer(XmlSafe { output, is_xml });
    for quad in quads {
        budget::tick();
        serializer.serialize_quad(&quad?).map_err(write_error)?;
    }
    serializer.finish().map(drop).map_err(write_error)
}

pub fn negotiate<T: Copy>(
    request: &Request,
    offers: &[(&'static str, T)],
    output: &mut Output,
) -> Result<T> {
    let Some((media_type, format)) = exchange::choose(request.accept.as_deref(), offers) else {
        let offered: Vec<_> = offers.iter().map(|(media_type, _)| *media_type).collect();
        let message = format!("this result is available as {}", offered.join(", "));
        return Err(HttpError::new(StatusCode::NOT_ACCEPTABLE, message));
    };
    output.set_media_type(media_type);
    Ok(format)
}

fn requests_other_format<T: Copy>(offers: &[(&'static str, T)], request: &Request) -> bool {
    request.has_explicit_format && exchange::choose(request.accept.as_deref(), offers).is_none()
}

fn write_table(
    variables: Vec<Variable>,
    rows: impl Iterator<Item = Result<QuerySolution>>,
    request: &Request,
    output: &mut Output,
) -> Result<()> {
    let rows = rows.inspect(|_| budget::tick());
    if request.is_spreadsheet {
        spreadsheet::open(&variables, output).map_err(write_error)?;
        for row in rows {
            spreadsheet::write_row(row?.values(), output).map_err(write_error)?;
        }
        return Ok(());
    }
    let Some(format) = negotiate(request, TABLE_FORMATS, output)? else {
        html::open_table(&variables, output).map_err(write_error)?;
        for row in rows {
            html::write_row(row?.values(), output).map_err(write_error)?;
        }
        return html::close_table(output).map_err(write_error);
    };
    let is_xml = format == QueryResultsFormat::Xml;
    let mut serializer = QueryResultsSerializer::from_format(format)
        .serialize_solutions_to_writer(XmlSafe { output, is_xml }, variables)
        .map_err(write_error)?;
    for row in rows {
        serializer.serialize(&row?).map_err(write_error)?;
    }
    serializer.finish().map(drop).map_err(write_error)
}

fn as_result_set(
    variables: &[Variable],
    rows: impl Iterator<Item = Result<QuerySolution>>,
) -> impl Iterator<Item = Result<Triple>> {
    let (set, name) = (BlankNode::default(), |variable: &Variable| {
        Literal::from(variable.as_str())
    });
    let class = NamedNode::new_unchecked(format!("{RESULT_SET}ResultSet"));
    let mut head = vec![Ok(Triple::new(set.clone(), rdf::TYPE, class))];
    head.extend(
        variables
            .iter()
            .map(|variable| Ok(result_set_triple(&set, "resultVariable", name(variable)))),
    );
    head.into_iter().chain(rows.flat_map(move |row| {
        let row = match row {
            Ok(row) => row,
            Err(error) => return vec![Err(error)],
        };
        let solution = BlankNode::default();
        let bindings = row.iter().flat_map(|(variable, value)| {
            let binding = BlankNode::default();
            [
                result_set_triple(&solution, "binding", binding.clone()),
                result_set_triple(&binding, "variable", name(variable)),
                result_set_triple(&binding, "value", value.clone()),
            ]
        });
        let link = result_set_triple(&set, "solution", solution.clone());
        iter::once(link).chain(bindings).map(Ok).collect()
    }))
}

fn result_set_triple(subject: &BlankNode, property: &str, object: impl Into<Term>) -> Triple {
    let property = NamedNode::new_unchecked(format!("{RESULT_SET}{property}"));
    Triple::new(subject.clone(), property, object)
}

fn write_error(error: io::Error) -> HttpError {
    HttpError::new(
        StatusCode::NOT_ACCEPTABLE,
        format!("the result could not be written: {error}"),
    )
}
