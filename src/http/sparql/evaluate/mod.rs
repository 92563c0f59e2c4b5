//! Runs a query from parsing to its last row, on the query's own thread.

pub mod dataset;
pub mod occurrences;
pub mod snapshot;

use std::collections::BTreeSet;

use http::Method;
use oxrdf::Variable;
use spargebra::Query;
use spargebra::algebra::GraphPattern;
use valise_ingest::address::GraphName;
use valise_query::parse::{self, walk};
use valise_query::{Results, ServiceResults};

use super::fetch::{documents, grab};
use super::protocol::Request;
use super::results::output::Output;
use super::{federation, pragmas, results, update};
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
        if request.is_explained {
            return Err(HttpError::bad_request(
                "only a query can be explained; nothing was changed",
            ));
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
            execute_federated(ctx, query, &names, &graphs, request.is_explained, output)?,
            &request,
            output,
        )
    })
}

pub fn parse(ctx: &RequestContext, request: &Request) -> Result<Query> {
    let mut query = parse::query_with_values(
        &request.text,
        &format!("{}/", ctx.state.base),
        &request.values,
    )?;
    if request.is_stored {
        super::stored::check_local(&mut query, request)?;
    }
    Ok(query)
}

/// Parses the query and fetches the documents that it requests. Fetching has its own timeout, as
/// long as the query's.
pub fn prepare(
    ctx: &RequestContext,
    request: &Request,
    output: &mut Output,
) -> Result<(Query, DatasetNames)> {
    let (mut query, fetch_options) = (parse(ctx, request)?, &request.fetch_options);
    let for_links = fetch_options
        .grab_options
        .is_requested()
        .then(|| query.clone());
    let names = names_in(&mut query, request)?;
    let described =
        names
            .all()
            .filter_map(|name| match ctx.state.base.graph_name(name, ctx.host()) {
                GraphName::Description(path) => Some(path),
                _ => None,
            });
    // A file's description has its size and checksum only once its patches are written out.
    let described = BTreeSet::from_iter(described);
    if names.reads_sizes || !described.is_empty() {
        ctx.state.indexer.settle_all(|file| {
            file.readable_by(&ctx.caller) && (names.reads_sizes || described.contains(&file.path))
        })?;
    }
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

pub fn select_distinct(variables: &[Variable], pattern: GraphPattern) -> Query {
    let inner = Box::new(GraphPattern::Project {
        inner: Box::new(pattern),
        variables: variables.to_vec(),
    });
    Query::Select {
        dataset: None,
        pattern: GraphPattern::Distinct { inner },
        base_iri: None,
    }
}

pub fn names_in(query: &mut Query, request: &Request) -> Result<DatasetNames> {
    let (from, describes) = (
        query.dataset().cloned(),
        matches!(query, Query::Describe { .. }),
    );
    let mut names = DatasetNames::of(walk::pattern_of(query), from.as_ref(), request)?;
    names.reads_default |= describes;
    Ok(names)
}

/// Runs the query's `SERVICE` patterns, and then plans the query. With `is_explained`, the result is
/// the plan.
pub fn execute_federated<'a>(
    ctx: &RequestContext,
    mut query: Query,
    names: &DatasetNames,
    graphs: &'a impl GraphResolver,
    is_explained: bool,
    output: &mut Output,
) -> Result<Results<'a>> {
    output.warnings.extend(occurrences::expand(
        walk::pattern_of(&mut query),
        graphs.view(),
    )?);
    let services =
        federation::run_services(ctx, walk::pattern_of(&mut query), names, graphs, output)?;
    match is_explained {
        true => Ok(Results::Solutions(valise_query::explain(
            &query,
            names.dataset(graphs)?.with_services(services),
        )?)),
        false => execute(&query, names, graphs, services),
    }
}

pub fn execute<'a>(
    query: &Query,
    names: &DatasetNames,
    graphs: &'a impl GraphResolver,
    services: ServiceResults,
) -> Result<Results<'a>> {
    Ok(valise_query::execute(
        query,
        names.dataset(graphs)?.with_services(services),
    )?)
}
