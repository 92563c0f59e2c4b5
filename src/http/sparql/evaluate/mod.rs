//! Runs a query from parsing to its last row, on the query's own thread.

pub mod dataset;
pub mod snapshot;

use http::Method;
use spareval::{QueryDatasetSpecification, QueryEvaluationError, QueryEvaluator, QueryResults};
use spargebra::Query;
use spargebra::algebra::GraphPattern;

use super::federation::{self, ServiceResults};
use super::fetch::{documents, grab};
use super::parse::{self, pragmas, walk};
use super::protocol::Request;
use super::results::output::Output;
use super::rewrite::{full_text, order, pushdown, replace_limit};
use super::{results, update};
use crate::exchange::{HttpError, RequestContext, Result};
use dataset::{DatasetNames, GraphResolver};
use snapshot::{QuerySnapshot, query_wait_policy};

pub fn run(ctx: &RequestContext, mut request: Request, output: &mut Output) -> Result<()> {
    let base = format!("{}/", ctx.state.base);
    // Virtuoso also accepts an update in the `query` parameter, and existing scripts rely on that.
    if pragmas::take(&mut request, &base)? || request.is_update {
        if ctx.head.method != Method::POST {
            return Err(HttpError::bad_request("an update must be sent by POST"));
        }
        ctx.require_writer()?;
        let update = parse::update(&request.text, &base)?;
        return update::run(ctx, update, &request, output);
    }
    output.wait_policy = query_wait_policy(ctx, request.timeout);
    let (query, names) = prepare(ctx, &request, output)?;
    let snapshot = QuerySnapshot::take(ctx, names.all(), names.extent(), output)?;
    output.within_limits(ctx, request.timeout, |output| {
        let graphs = snapshot.read_only();
        results::write(
            execute_federated(ctx, query, &names, &graphs, output)?,
            &request,
            output,
        )
    })
}

/// Parses the query and fetches the documents that it requests. Fetching has its own timeout, as
/// long as the query's.
pub fn prepare(
    ctx: &RequestContext,
    request: &Request,
    output: &mut Output,
) -> Result<(Query, DatasetNames)> {
    let mut query = parse::query(&request.text, &format!("{}/", ctx.state.base))?;
    let fetch_options = &request.fetch_options;
    let for_links = fetch_options
        .grab_options
        .is_requested()
        .then(|| query.clone());
    let names = names_in(&mut query, request);
    if !fetch_options.is_requested() {
        return Ok((query, names));
    }
    let grabbed = output.within_limits(ctx, request.timeout, |output| {
        documents::fetch_graphs(ctx, names.all(), fetch_options, output)?;
        for_links.map_or(Ok(Vec::new()), |query| {
            grab::follow_links(ctx, query, request, output)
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

pub fn names_in(query: &mut Query, request: &Request) -> DatasetNames {
    let (from, describes) = (
        query.dataset().cloned(),
        matches!(query, Query::Describe { .. }),
    );
    let mut names = DatasetNames::take_from(walk::pattern_of(query), from.as_ref(), request);
    names.reads_default |= describes;
    names
}

/// Returns an evaluator with the custom functions that [`parse`] inserts into a query.
pub fn evaluator(service_results: ServiceResults) -> QueryEvaluator {
    let functions = [
        order::add_function,
        replace_limit::add_function,
        full_text::add_function,
    ];
    let evaluator = QueryEvaluator::new().with_default_service_handler(service_results);
    functions
        .iter()
        .fold(evaluator, |evaluator, add| add(evaluator))
}

/// Runs the query's `SERVICE` patterns, and then calls [`execute`].
pub fn execute_federated<'a>(
    ctx: &RequestContext,
    mut query: Query,
    names: &DatasetNames,
    graphs: &'a impl GraphResolver,
    output: &mut Output,
) -> Result<QueryResults<'a>> {
    let service_results =
        federation::run_services(ctx, walk::pattern_of(&mut query), names, graphs, output)?;
    execute(query, names, graphs, service_results)
}

pub fn execute<'a>(
    mut query: Query,
    names: &DatasetNames,
    graphs: &'a impl GraphResolver,
    service_results: ServiceResults,
) -> Result<QueryResults<'a>> {
    let joins = pushdown::take_joins(walk::pattern_of(&mut query));
    let evaluator = evaluator(service_results);
    let mut prepared = evaluator.prepare(&query);
    // The dataset has already resolved `FROM` as a set. The evaluator would count duplicates.
    *prepared.dataset_mut() = QueryDatasetSpecification::new();
    Ok(prepared.execute(names.dataset(graphs)?.with_joins(joins))?)
}

impl From<QueryEvaluationError> for HttpError {
    fn from(error: QueryEvaluationError) -> Self {
        match error {
            QueryEvaluationError::Dataset(_) | QueryEvaluationError::Unexpected(_) => {
                Self::internal(error)
            }
            _ => Self::bad_request(error.to_string()),
        }
    }
}
