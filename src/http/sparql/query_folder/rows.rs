//! Runs a query folder's query, for its rows as CSV and the paths in them.

use std::collections::HashSet;

use oxrdf::Term;
use spargebra::Query;
use spargebra::algebra::{GraphPattern, OrderExpression};
use valise_drive::DrivePath;
use valise_ingest::address::GraphName;
use valise_query::Results;
use valise_query::parse::walk;

use crate::dav::MAX_DESCENDANTS;
use crate::exchange::{HttpError, RequestContext, Result};
use crate::sparql::protocol::Request;
use crate::sparql::results::output::Output;
use crate::sparql::results::spreadsheet;
use crate::sparql::{QuerySnapshot, evaluate};

const MAX_CSV_MIB: usize = 128;

pub struct Found {
    pub csv: Vec<u8>,
    pub paths: Vec<DrivePath>,
    pub pending: usize,
}

pub fn require_select(query: &Query) -> Result<()> {
    match query {
        Query::Select { .. } => Ok(()),
        _ => Err(not_select()),
    }
}

fn not_select() -> HttpError {
    HttpError::bad_request("a folder needs a SELECT query")
}

/// The same data gives the same bytes, since a mount reads a file in several ranges.
pub fn run(ctx: &RequestContext, request: &Request, output: &mut Output) -> Result<Found> {
    let (mut query, names) = evaluate::prepare(ctx, request, output)?;
    let is_ordered = break_ties(walk::pattern_of(&mut query));
    let snapshot = QuerySnapshot::take(ctx, names.all(), names.extent(), output)?;
    output.within_limits(ctx, request.timeout, |output| {
        let graphs = snapshot.read_only();
        let Results::Solutions(solutions) = evaluate::execute_federated(ctx, query, &names, &graphs, false, output)? else {
            return Err(not_select());
        };
        let (heading, mut lines, mut paths, mut bytes) = (spreadsheet::heading(solutions.variables()), Vec::new(), HashSet::new(), 0);
        solutions.for_each(|row| {
            for term in row.iter().flatten() {
                if let Term::NamedNode(iri) = term
                    && !iri.as_str().ends_with('/')
                    && let GraphName::Resource(path) = ctx.state.base.graph_name(iri.as_str(), None)
                {
                    paths.insert(path);
                }
            }
            let line = spreadsheet::line(&row);
            bytes += line.len();
            lines.push(line);
            match paths.len() as u64 > MAX_DESCENDANTS || bytes > MAX_CSV_MIB << 20 {
                true => Err(HttpError::conflict(format!("a query folder is limited to {MAX_DESCENDANTS} files and {MAX_CSV_MIB} MiB of rows; narrow its query"))),
                false => Ok(()),
            }
        })?;
        if !is_ordered {
            lines.sort_unstable();
        }
        let csv = String::from_iter([heading].into_iter().chain(lines)).into_bytes();
        Ok(Found { csv, paths: Vec::from_iter(paths), pending: snapshot.view.lag.pending })
    })
}

/// Adds the columns to the query's `ORDER BY`, and returns whether it has one.
fn break_ties(pattern: &mut GraphPattern) -> bool {
    match pattern {
        GraphPattern::Slice { inner, .. }
        | GraphPattern::Distinct { inner }
        | GraphPattern::Reduced { inner } => break_ties(inner),
        GraphPattern::Project { inner, variables } => match &mut **inner {
            GraphPattern::OrderBy { expression, .. } => {
                expression.extend(
                    variables
                        .iter()
                        .map(|column| OrderExpression::Asc(column.clone().into())),
                );
                true
            }
            _ => false,
        },
        _ => false,
    }
}
