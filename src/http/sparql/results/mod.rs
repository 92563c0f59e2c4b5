//! Writes a result in the format that the request asks for.

mod backlog;
pub mod html;
pub mod output;
pub mod spreadsheet;
pub mod xml_safe;

use std::io::{self, BufWriter, Write};

use http::StatusCode;
use oxrdf::vocab::rdf;
use oxrdf::{BlankNode, GraphName, Literal, NamedNode, Quad, Term, Triple, Variable};
use oxrdfio::RdfFormat;
use sparesults::{QueryResultsFormat, QueryResultsSerializer};
use valise_query::{Results, Row, Solutions};
use valise_rdf::{vocab, xml};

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

/// Runs a query or the like, and passes each item of its result to a visitor.
pub type Source<'a, T> = Box<dyn FnOnce(Visit<'_, T>) -> Result<()> + 'a>;
type Visit<'a, T> = &'a mut dyn FnMut(T) -> Result<()>;

pub fn write(results: Results<'_>, request: &Request, output: &mut Output) -> Result<()> {
    let as_graph = requests_other_format(TABLE_FORMATS, request);
    match results {
        Results::Graph(triples) => {
            write_triples(Box::new(|visit| triples.for_each(visit)), request, output)
        }
        Results::Boolean(value) if as_graph => {
            let answer = result_set_triple(&BlankNode::default(), "boolean", Literal::from(value));
            write_triples(Box::new(|visit| visit(answer)), request, output)
        }
        Results::Boolean(value) => match negotiate(request, TABLE_FORMATS, output)? {
            Some(format) => QueryResultsSerializer::from_format(format)
                .serialize_boolean_to_writer(output, value)
                .map(drop)
                .map_err(write_error),
            None => html::write_boolean(value, output).map_err(write_error),
        },
        Results::Solutions(rows) if as_graph => write_triples(
            Box::new(|visit| as_result_set(rows, visit)),
            request,
            output,
        ),
        Results::Solutions(rows) => {
            let variables = rows.variables().to_vec();
            write_table(
                &variables,
                Box::new(|visit| rows.for_each(visit)),
                request,
                output,
            )
        }
    }
}

pub fn write_triples(
    triples: Source<'_, Triple>,
    request: &Request,
    output: &mut Output,
) -> Result<()> {
    let mut if_empty = output.if_empty.take();
    let triples = |visit: Visit<'_, Triple>| {
        triples(&mut |triple| {
            if_empty = None;
            visit(triple)
        })?;
        if_empty.map_or(Ok(()), Err)
    };
    if requests_other_format(RDF_FORMATS, request) {
        let variables = ["s", "p", "o"].map(Variable::new_unchecked);
        return write_table(
            &variables,
            Box::new(|visit| triples(&mut |triple| visit(as_row(triple)))),
            request,
            output,
        );
    }
    let format = negotiate(request, RDF_FORMATS, output)?;
    write_quads(
        Box::new(|visit| triples(&mut |triple| visit(triple.in_graph(GraphName::DefaultGraph)))),
        format,
        output,
    )
}

pub fn write_quads(quads: Source<'_, Quad>, format: RdfFormat, output: &mut Output) -> Result<()> {
    let is_xml = format == RdfFormat::RdfXml;
    let mut serializer =
        vocab::serializer(format).for_writer(BufWriter::new(XmlSafe { output, is_xml }));
    quads(&mut |quad| {
        xml::check_writable(&quad, format)
            .and_then(|()| serializer.serialize_quad(&quad))
            .map_err(write_error)
    })?;
    serializer
        .finish()
        .and_then(|mut buffer| buffer.flush())
        .map_err(write_error)
}

pub fn as_row(
    Triple {
        subject,
        predicate,
        object,
    }: Triple,
) -> Row {
    vec![Some(subject.into()), Some(predicate.into()), Some(object)]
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
    variables: &[Variable],
    rows: Source<'_, Row>,
    request: &Request,
    output: &mut Output,
) -> Result<()> {
    if request.is_spreadsheet {
        spreadsheet::open(variables, output).map_err(write_error)?;
        return rows(&mut |row| {
            output
                .write_all(spreadsheet::line(&row).as_bytes())
                .map_err(write_error)
        });
    }
    let Some(format) = negotiate(request, TABLE_FORMATS, output)? else {
        html::open_table(variables, output).map_err(write_error)?;
        rows(&mut |row| html::write_row(&row, output).map_err(write_error))?;
        return html::close_table(output).map_err(write_error);
    };
    let is_xml = format == QueryResultsFormat::Xml;
    let mut serializer = QueryResultsSerializer::from_format(format)
        .serialize_solutions_to_writer(
            BufWriter::new(XmlSafe { output, is_xml }),
            variables.to_vec(),
        )
        .map_err(write_error)?;
    rows(&mut |row| {
        serializer
            .serialize(bindings(variables, &row))
            .map_err(write_error)
    })?;
    serializer
        .finish()
        .and_then(|mut buffer| buffer.flush())
        .map_err(write_error)
}

fn bindings<'a>(
    variables: &'a [Variable],
    row: &'a Row,
) -> impl Iterator<Item = (&'a Variable, &'a Term)> {
    variables
        .iter()
        .zip(row)
        .filter_map(|(variable, term)| Some((variable, term.as_ref()?)))
}

fn as_result_set(rows: Solutions<'_>, visit: Visit<'_, Triple>) -> Result<()> {
    let (set, variables) = (BlankNode::default(), rows.variables().to_vec());
    let name = |variable: &Variable| Literal::from(variable.as_str());
    visit(Triple::new(
        set.clone(),
        rdf::TYPE,
        NamedNode::new_unchecked(format!("{RESULT_SET}ResultSet")),
    ))?;
    for variable in &variables {
        visit(result_set_triple(&set, "resultVariable", name(variable)))?;
    }
    rows.for_each(|row| {
        let solution = BlankNode::default();
        visit(result_set_triple(&set, "solution", solution.clone()))?;
        bindings(&variables, &row).try_for_each(|(variable, value)| {
            let binding = BlankNode::default();
            visit(result_set_triple(&solution, "binding", binding.clone()))?;
            visit(result_set_triple(&binding, "variable", name(variable)))?;
            visit(result_set_triple(&binding, "value", value.clone()))
        })
    })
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
