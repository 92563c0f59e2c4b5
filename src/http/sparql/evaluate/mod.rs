//! A query from its text to its last row, on a thread of its own.

pub mod dataset;
pub mod snapshot;

use http::Method;
use spareval::{QueryDatasetSpecification, QueryEvaluationError, QueryEvaluator, QueryResults};
use spargebra::Query;
use spargebra::algebra::GraphPattern;

use super::federation::{self, Answers};
use super::fetch::{documents, grab};
use super::parse::{self, pragmas, walk};
use super::protocol::Request;
use super::results::output::Output;
use super::rewrite::{full_text, order, pushdown, replace_limit};
use super::{results, update};
use crate::exchange::{HttpError, RequestContext, Result};
use dataset::{Graphs, Names};
use snapshot::{QuerySnapshot, patience_of};

pub fn run(call: &RequestContext, mut request: Request, output: &mut Output) -> Result<()> {
    let base = format!("{}/", call.site.base);
    // Virtuoso takes an update for `query` too, and its users' scripts send it so.
    if pragmas::take(&mut request, &base)? || request.is_update {
        if call.head.method != Method::POST {
            return Err(HttpError::bad("an update is sent by POST"));
        }
        call.require_writer()?;
        let update = parse::update(&request.text, &base)?;
        return update::run(call, update, &request, output);
    }
    output.patience = patience_of(call, request.timeout);
    let (query, names) = prepare(call, &request, output)?;
    let sight = QuerySnapshot::take(call, names.all(), names.reach(), output)?;
    output.within_limits(call, request.timeout, |output| {
        let graphs = sight.unchanged();
        results::write(
            federated(call, query, &names, &graphs, output)?,
            &request,
            output,
        )
    })
}

/// Parses the query, and fetches what it asks for. That has a time limit as long as the query's.
pub fn prepare(
    call: &RequestContext,
    request: &Request,
    output: &mut Output,
) -> Result<(Query, Names)> {
    let mut query = parse::query(&request.text, &format!("{}/", call.site.base))?;
    let fetching = &request.fetching;
    let for_links = fetching.grabbing.is_asked_for().then(|| query.clone());
    let names = names_in(&mut query, request);
    if !fetching.is_asked_for() {
        return Ok((query, names));
    }
    let grabbed = output.within_limits(call, request.timeout, |output| {
        documents::fetch_graphs(call, names.all(), fetching, output)?;
        for_links.map_or(Ok(Vec::new()), |it| {
            grab::follow_links(call, it, request, output)
        })
    })?;
    Ok((query, names.with(&grabbed)))
}

pub fn select(pattern: GraphPattern) -> Query {
    Query::Select {
        dataset: None,
        pattern,
        base_iri: None,
    }
}

pub fn names_in(query: &mut Query, request: &Request) -> Names {
    let (from, describes) = (
        query.dataset().cloned(),
        matches!(query, Query::Describe { .. }),
    );
    let mut names = Names::take_from(walk::pattern_of(query), from.as_ref(), request);
    names.reads_default |= describes;
    names
}

/// It knows the functions that [`parse`] puts into a query.
pub fn evaluator(answers: Answers) -> QueryEvaluator {
    let functions = [
        order::add_function,
        replace_limit::add_function,
        full_text::add_function,
    ];
    let evaluator = QueryEvaluator::new().with_default_service_handler(answers);
    functions
        .iter()
        .fold(evaluator, |evaluator, add| add(evaluator))
}

/// Like [`execute`], once the query's services have answered.
pub fn federated<'a>(
    call: &RequestContext,
    mut query: Query,
    names: &Names,
    graphs: &'a impl Graphs,
    output: &mut Output,
) -> Result<QueryResults<'a>> {
    let answers = federation::consult(call, walk::pattern_of(&mut query), names, graphs, output)?;
    execute(query, names, graphs, answers)
}

pub fn execute<'a>(
    mut query: Query,
    names: &Names,
    graphs: &'a impl Graphs,
    answers: Answers,
) -> Result<QueryResults<'a>> {
    let joins = pushdown::take_joins(walk::pattern_of(&mut query));
    let evaluator = evaluator(answers);
    let mut prepared = evaluator.prepare(&query);
    // Our dataset has resolved `FROM`, as a set; the evaluator would count copies.
    *prepared.dataset_mut() = QueryDatasetSpecification::new();
    Ok(prepared.execute(names.dataset(graphs)?.with_joins(joins))?)
}

impl From<QueryEvaluationError> for HttpError {
    fn from(error: QueryEvaluationError) -> Self {
        match error {
            QueryEvaluationError::Dataset(_) | QueryEvaluationError::Unexpected(_) => {
                Self::internal(error)
            }
            _ => Self::bad(error.to_string()),
        }
    }
}
