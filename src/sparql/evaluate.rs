//! A query from its text to its last row, on a thread of its own.

use http::Method;
use spareval::{QueryDatasetSpecification, QueryEvaluationError, QueryEvaluator, QueryResults};
use spargebra::Query;

use super::dataset::{Graphs, Names};
use super::output::Output;
use super::protocol::Request;
use super::sight::Sight;
use super::{growth, matching, order, parse, pragmas, pushdown, results, update, walk};
use crate::exchange::{Call, Refusal, Result};

pub fn run(call: &Call, mut request: Request, output: &mut Output) -> Result<()> {
    let base = format!("{}/", call.site.base);
    // Virtuoso takes an update for `query` too, and its users' scripts send it so.
    if pragmas::take(&mut request)? || request.is_update {
        if call.head.method != Method::POST {
            return Err(Refusal::bad("an update is sent by POST"));
        }
        call.require_writer()?;
        let update = parse::update(&request.text, &base)?;
        return update::run(call, update, &request, output);
    }
    let mut query = parse::query(&request.text, &base)?;
    let names = names_in(&mut query, &request);
    let sight = Sight::take(call, names.all(), names.reach(), output)?;
    output.within_limits(call, request.timeout, |output| {
        let graphs = sight.unchanged();
        results::write(execute(query, &names, &graphs)?, &request, output)
    })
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
pub fn evaluator() -> QueryEvaluator {
    let functions = [
        order::add_function,
        growth::add_function,
        matching::add_function,
    ];
    functions
        .iter()
        .fold(QueryEvaluator::new(), |evaluator, add| add(evaluator))
}

pub fn execute<'a>(
    mut query: Query,
    names: &Names,
    graphs: &'a impl Graphs,
) -> Result<QueryResults<'a>> {
    let joins = pushdown::take_joins(walk::pattern_of(&mut query));
    let evaluator = evaluator();
    let mut prepared = evaluator.prepare(&query);
    // Our dataset has resolved `FROM`, as a set; the evaluator would count copies.
    *prepared.dataset_mut() = QueryDatasetSpecification::new();
    Ok(prepared.execute(names.dataset(graphs)?.with_joins(joins))?)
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
