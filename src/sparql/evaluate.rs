//! A query from its text to its last row, on a thread of its own.

use std::io;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Instant;

use http::StatusCode;
use http::header::RETRY_AFTER;
use sparesults::{QueryResultsFormat, QueryResultsSerializer};
use spareval::{QueryDatasetSpecification, QueryEvaluationError, QueryResults};
use spargebra::Query;
use spargebra::algebra::GraphPattern;

use super::dataset::Names;
use super::output::Output;
use super::protocol::Request;
use super::xml_safe::XmlSafe;
use super::{guard, order, syntax_error, walk};
use crate::budget::{self, Budget};
use crate::exchange::{self, Call, Handling, RDF_FORMATS, Refusal, Result};
use crate::indexer::{DEFAULT_WAIT, Scope, View};
use crate::vocab;

/// The first is the default.
const RESULT_FORMATS: &[(&str, QueryResultsFormat)] = &[
    ("application/sparql-results+json", QueryResultsFormat::Json),
    ("application/sparql-results+xml", QueryResultsFormat::Xml),
    ("text/csv", QueryResultsFormat::Csv),
    ("text/tab-separated-values", QueryResultsFormat::Tsv),
    ("application/json", QueryResultsFormat::Json),
    ("application/xml", QueryResultsFormat::Xml),
    ("text/xml", QueryResultsFormat::Xml),
    ("text/plain", QueryResultsFormat::Tsv),
];

pub fn run(call: &Call, request: &Request, abandoned: Arc<AtomicBool>, mut output: Output) {
    let outcome = attempt(call, request, abandoned, &mut output);
    output.finish(outcome);
}

fn attempt(
    call: &Call,
    request: &Request,
    abandoned: Arc<AtomicBool>,
    output: &mut Output,
) -> Result<()> {
    let mut query = parse(call, &request.query)?;
    let names = Names::take_from(&mut query, request, call);
    order::make_total(&mut query);
    let scope = Scope::new(&call.caller, &names.ours, names.reads_everything());
    let view = fresh_view(call, &scope)?;

    let limits = &call.site.query;
    let time = request
        .timeout
        .map_or(limits.query_timeout, |it| it.min(limits.query_timeout));
    (output.pending, output.deadline) = (view.pending, Instant::now() + time);
    let outcome = Budget {
        time,
        memory_mib: limits.query_memory,
        abandoned,
    }
    .run(|| {
        let evaluator = order::evaluator();
        let mut prepared = evaluator.prepare(&query);
        // Our dataset has resolved `FROM`, as a set; the evaluator would count copies.
        *prepared.dataset_mut() = QueryDatasetSpecification::new();
        let results = prepared.execute(names.dataset(&view))?;
        write(results, request.accept.as_deref(), output)
    });
    outcome.map_err(|overrun| Refusal::new(StatusCode::SERVICE_UNAVAILABLE, overrun.to_string()))?
}

/// A view that reflects earlier writes, as far as the request is willing to wait for them.
pub fn fresh_view(call: &Call, scope: &Scope<'_>) -> Result<View> {
    let preferences = call.preferences();
    let wait = preferences.wait.map_or(DEFAULT_WAIT, |it| {
        it.min(call.site.query.query_timeout.max(DEFAULT_WAIT))
    });
    let view = call.site.indexer.view(scope, wait)?;
    if view.missing > 0 && preferences.handling != Some(Handling::Lenient) {
        let message = format!(
            "the graphs of {} resources are being rebuilt or moved; try again, or send \
             \"Prefer: handling=lenient\" for an answer without them",
            view.missing
        );
        return Err(Refusal::new(StatusCode::SERVICE_UNAVAILABLE, message).with(RETRY_AFTER, "5"));
    }
    Ok(view)
}

fn parse(call: &Call, text: &str) -> Result<Query> {
    let text = guard::guard(text).map_err(Refusal::bad)?;
    let parser = vocab::query_parser(&format!("{}/", call.site.base));
    let parsed = parser.map_err(Refusal::internal)?.parse_query(&text);
    let mut query = parsed.map_err(|error| Refusal::bad(syntax_error::explain(&error, &text)))?;
    let mut longest = 0;
    walk::each_pattern(&mut query, &mut |pattern, _| {
        if let GraphPattern::Bgp { patterns } = pattern {
            longest = patterns.len().max(longest);
        }
    });
    if longest > guard::MAX_CHAIN {
        Err(Refusal::bad(guard::too_long_a_chain()))
    } else {
        Ok(query)
    }
}

fn write(results: QueryResults<'_>, accept: Option<&str>, output: &mut Output) -> Result<()> {
    match results {
        QueryResults::Boolean(value) => {
            let serializer =
                QueryResultsSerializer::from_format(negotiate(accept, RESULT_FORMATS, output)?);
            serializer
                .serialize_boolean_to_writer(output, value)
                .map_err(unwritten)?;
        }
        QueryResults::Solutions(solutions) => {
            let format = negotiate(accept, RESULT_FORMATS, output)?;
            let is_xml = format == QueryResultsFormat::Xml;
            let variables = solutions.variables().to_vec();
            let mut rows = QueryResultsSerializer::from_format(format)
                .serialize_solutions_to_writer(XmlSafe { output, is_xml }, variables)
                .map_err(unwritten)?;
            for solution in solutions {
                budget::tick();
                rows.serialize(&solution?).map_err(unwritten)?;
            }
            rows.finish().map_err(unwritten)?;
        }
        QueryResults::Graph(triples) => {
            let format = negotiate(accept, RDF_FORMATS, output)?;
            let is_xml = format == oxrdfio::RdfFormat::RdfXml;
            let mut graph = vocab::serializer(format).for_writer(XmlSafe { output, is_xml });
            for triple in triples {
                budget::tick();
                graph.serialize_triple(&triple?).map_err(unwritten)?;
            }
            graph.finish().map_err(unwritten)?;
        }
    }
    Ok(())
}

fn negotiate<T: Copy>(
    accept: Option<&str>,
    offers: &[(&'static str, T)],
    output: &mut Output,
) -> Result<T> {
    let Some((media_type, format)) = exchange::choose(accept, offers) else {
        let offered: Vec<_> = offers
            .iter()
            .take(4)
            .map(|(media_type, _)| *media_type)
            .collect();
        let message = format!("this result can be had as {}", offered.join(", "));
        return Err(Refusal::new(StatusCode::NOT_ACCEPTABLE, message));
    };
    let charset = if media_type.starts_with("text/") {
        "; charset=utf-8"
    } else {
        ""
    };
    output.media_type = format!("{media_type}{charset}");
    Ok(format)
}

fn unwritten(error: io::Error) -> Refusal {
    Refusal::new(
        StatusCode::NOT_ACCEPTABLE,
        format!("the result could not be written: {error}"),
    )
}

impl From<QueryEvaluationError> for Refusal {
    fn from(error: QueryEvaluationError) -> Self {
        match error {
            QueryEvaluationError::Dataset(_) | QueryEvaluationError::Unexpected(_) => {
                Self::internal(error)
            }
            _ => Self::bad(error.to_string()),
        }
    }
}
