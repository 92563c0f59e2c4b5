//! Sends one query to one SPARQL endpoint.

use std::sync::Arc;
use std::time::Instant;

use http::Method;
use http::header::CONTENT_TYPE;
use oxrdf::{BlankNode, NamedNode, Variable};
use sparesults::{QueryResultsFormat, QuerySolution};
use valise_outbound::fetch::{self, FetchRequest};
use valise_query::{Results, Row, parse};
use valise_rdf::terms;
use valise_system::budget;

use super::response::{self, RawRow, ReadError};
use crate::exchange::{HttpError, RequestContext, Result};
use crate::sparql::evaluate;
use crate::sparql::evaluate::snapshot::QuerySnapshot;
use crate::sparql::protocol::Request;
use crate::sparql::results::output::Output;

const ACCEPT: &str = "application/sparql-results+json, application/sparql-results+xml;q=0.9";
/// A longer query is sent by POST. GET is preferred, because some sites' redirects drop a POST's
/// body.
const MAX_GET_LENGTH: usize = 2_000;
/// The headers by which Virtuoso signals a truncated result.
const TRUNCATION_HEADERS: [&str; 2] = ["x-sparql-maxrows", "x-sql-state"];

/// Runs a SELECT query. Each row has an optional value for each of `columns`.
pub fn select(
    ctx: &RequestContext,
    endpoint: &NamedNode,
    query: &str,
    columns: &[Variable],
    output: &mut Output,
) -> Result<Vec<Row>> {
    // Blank nodes are scoped to one response.
    let (scope, mut rows) = (BlankNode::default(), Vec::new());
    let mut keep = |solution: QuerySolution| {
        budget::tick()?;
        let value = |column| {
            let mut term = solution.get(column)?.clone();
            terms::relabel_term(&mut term, &mut |label| {
                format!("{}_{}", scope.as_str(), hashed(label))
            });
            Some(term)
        };
        rows.push(columns.iter().map(value).collect());
        Ok(())
    };
    match own_parameters(ctx, endpoint) {
        Some(parameters) => select_local(ctx, parameters, query, &mut keep, output)?,
        None => select_remote(ctx, endpoint, query, &mut keep, output)?,
    }
    Ok(rows)
}

/// Hashes a blank node's label, because other stores use labels that are invalid in RDF syntaxes.
fn hashed(label: &str) -> String {
    blake3::hash(label.as_bytes()).to_hex()[..32].to_owned()
}

/// Returns the endpoint's query string if it is this server's own endpoint, and otherwise `None`.
pub fn own_parameters<'a>(ctx: &RequestContext, endpoint: &'a NamedNode) -> Option<&'a str> {
    let local = ctx.state.base.local_part(endpoint.as_str(), ctx.host())?;
    let (path, parameters) = local.split_once('?').unwrap_or((local, ""));
    matches!(path.trim_end_matches('/'), "/sparql" | "/sparql-auth").then_some(parameters)
}

fn select_local(
    ctx: &RequestContext,
    parameters: &str,
    text: &str,
    keep: &mut dyn FnMut(QuerySolution) -> Result<()>,
    output: &mut Output,
) -> Result<()> {
    let mut request = Request::default();
    request.take_parameters(parameters.as_bytes())?;
    let mut query = parse::query(text, &format!("{}/", ctx.state.base))?;
    let names = evaluate::names_in(&mut query, &request)?;
    let snapshot = QuerySnapshot::take(ctx, names.all(), names.extent(), output)?;
    let graphs = snapshot.read_only();
    if let Results::Solutions(rows) =
        evaluate::execute_federated(ctx, query, &names, &graphs, false, output)?
    {
        let variables = Arc::<[Variable]>::from(rows.variables());
        rows.for_each(|row| keep((Arc::clone(&variables), row).into()))?;
    }
    Ok(())
}

fn select_remote(
    ctx: &RequestContext,
    endpoint: &NamedNode,
    query: &str,
    keep: &mut dyn FnMut(QuerySolution) -> Result<()>,
    output: &mut Output,
) -> Result<()> {
    let mut request = FetchRequest::get(fetch::web_url(endpoint.as_str())?, ACCEPT);
    request.deadline = budget::time_left().map(|left| Instant::now() + left);
    let form = form_urlencoded::Serializer::new(String::new())
        .append_pair("query", query)
        .finish();
    if request.url.as_str().len() + form.len() < MAX_GET_LENGTH {
        request.url.query_pairs_mut().append_pair("query", query);
    } else {
        (request.method, request.form) = (Method::POST, Some(form));
    }
    let subject = request.subject.clone();
    let failure =
        |cause: &dyn std::fmt::Display| -> HttpError { fetch::failure(&subject, cause).into() };
    let response = ctx
        .state
        .sponger
        .fetcher
        .fetch(request)?
        .error_for_status()?;
    if let Some(header) = TRUNCATION_HEADERS
        .iter()
        .find(|header| response.headers.contains_key(**header))
    {
        return Err(failure(&format!(
            "its result was cut short, according to its {header} header"
        )));
    }
    let media_type = response.header(CONTENT_TYPE).unwrap_or_default().to_owned();
    let format = QueryResultsFormat::from_media_type(&media_type);
    let format = format
        .filter(|format| matches!(format, QueryResultsFormat::Json | QueryResultsFormat::Xml));
    let format = format.ok_or_else(|| {
        failure(&format!(
            "it returned {media_type:?} instead of SPARQL results"
        ))
    })?;
    let mut bytes = Vec::new();
    response.copy_to(&mut bytes)?;
    let (mut skipped, mut first_cause) = (0, None);
    let visit = &mut |row: RawRow| {
        let terms = row.iter().map(|(_, term)| term.to_term().map(Some));
        match terms.collect::<Result<Vec<_>, _>>() {
            Ok(terms) => {
                let names = row
                    .into_iter()
                    .map(|(name, _)| Variable::new_unchecked(name));
                keep((Arc::<[Variable]>::from_iter(names), terms).into())
            }
            Err(cause) => {
                skipped += 1;
                first_cause.get_or_insert(cause);
                Ok(())
            }
        }
    };
    let read = match format {
        QueryResultsFormat::Json => response::json::read(&bytes, visit),
        _ => response::xml::read(&bytes, visit),
    };
    read.map_err(|error| match error {
        ReadError::Malformed(cause) => failure(&format!("its results are malformed: {cause}")),
        ReadError::Boolean => failure(&"it returned a boolean instead of rows"),
        ReadError::Stopped(error) => error,
    })?;
    output.warnings.extend(
        first_cause
            .map(|cause| format!("{skipped} of the rows from <{subject}> were left out: {cause}")),
    );
    Ok(())
}
