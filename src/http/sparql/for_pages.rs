//! Lets the web pages read and write graphs, under the same limits and permissions as any query.

use std::ops::ControlFlow;

use oxrdf::Literal;
use valise_indexer::ReadExtent;
use valise_query::{Results, Row, parse};

use super::evaluate::snapshot::QuerySnapshot;
use super::hints::{self, Hint};
use super::protocol::Request;
use super::results::output::Output;
use super::{evaluate, on_query_thread, pragmas, results};
use crate::exchange::{Form, HttpError, RequestContext, Result};

/// The first rows of a result of any kind.
pub struct Table {
    pub columns: Vec<String>,
    pub rows: Vec<Row>,
    pub has_more: bool,
    pub is_graph: bool,
    pub warnings: Vec<String>,
    /// What may explain an empty result.
    pub hints: Vec<Hint>,
}

pub async fn with_snapshot(
    ctx: RequestContext,
    names: Vec<String>,
    extent: ReadExtent,
    page: impl FnOnce(&QuerySnapshot<'_>) -> Result + Send + 'static,
) -> Result {
    on_query_thread(ctx, move |ctx, output| {
        let snapshot =
            QuerySnapshot::take_allowing_lag(ctx, names.iter().map(String::as_str), extent)?;
        let response = output.within_limits(ctx, None, |_| page(&snapshot))?;
        output.respond_with(response);
        Ok(())
    })
    .await
}

/// Runs the query in a form and renders `page`, which also gets the number of writes that the
/// result does not reflect.
pub async fn preview(
    ctx: RequestContext,
    fields: Form,
    max_rows: usize,
    page: impl FnOnce(&RequestContext, Result<(Table, usize)>) -> Result + Send + 'static,
) -> Result {
    let run = move |ctx: &RequestContext, output: &mut Output| {
        let mut request = Request::default();
        request.take_parameters(&fields.query().as_bytes()[1..])?;
        if pragmas::take(&mut request, &format!("{}/", ctx.state.base))? || request.is_update {
            return Err(HttpError::bad_request(
                "this page only reads; send an update to /sparql by POST",
            ));
        }
        let (query, names) = evaluate::prepare(ctx, &request, output)?;
        let snapshot = QuerySnapshot::take_allowing_lag(ctx, names.all(), names.extent())?
            .report_gaps_to(output);
        let mut table = output.within_limits(ctx, request.timeout, |output| {
            let graphs = snapshot.read_only();
            Table::of(
                evaluate::execute_federated(
                    ctx,
                    query.clone(),
                    &names,
                    &graphs,
                    request.is_explained,
                    output,
                )?,
                0,
                max_rows,
            )
        })?;
        table.warnings = output.reported_warnings();
        if table.rows.is_empty() {
            table.hints = hints::absent_terms(&snapshot, query, &names, output)?;
        }
        Ok((table, snapshot.view.lag.pending))
    };
    on_query_thread(ctx, move |ctx, output| {
        let response = page(ctx, run(ctx, output))?;
        output.respond_with(response);
        Ok(())
    })
    .await
}

pub async fn update_for_page(ctx: RequestContext, text: String) -> Result<()> {
    let request = Request {
        text,
        is_update: true,
        ..Request::default()
    };
    on_query_thread(ctx, |ctx, output| evaluate::run(ctx, request, output))
        .await
        .map(drop)
}

impl QuerySnapshot<'_> {
    /// Runs a query, which may read only what the snapshot was taken for.
    pub fn select(&self, text: &str, skipped: usize, max_rows: usize) -> Result<Table> {
        let mut query = parse::query(text, &format!("{}/", self.ctx.state.base))?;
        let names = evaluate::names_in(&mut query, &Request::default())?;
        Table::of(
            evaluate::execute(&query, &names, &self.read_only(), <_>::default())?,
            skipped,
            max_rows,
        )
    }
}

impl Table {
    fn of(results: Results<'_>, mut skipped: usize, max_rows: usize) -> Result<Self> {
        let is_graph = matches!(results, Results::Graph(_));
        let columns = match &results {
            Results::Solutions(rows) => rows
                .variables()
                .iter()
                .map(|variable| variable.as_str())
                .collect(),
            Results::Boolean(_) => vec!["answer"],
            Results::Graph(_) => vec!["subject", "property", "value"],
        };
        let (columns, mut rows, mut has_more) = (
            columns.into_iter().map(Into::into).collect(),
            Vec::new(),
            false,
        );
        let mut keep = |row: Row| -> Result<_> {
            match skipped.checked_sub(1) {
                Some(left) => skipped = left,
                None if rows.len() < max_rows => rows.push(row),
                None => has_more = true,
            }
            Ok(if has_more {
                ControlFlow::Break(())
            } else {
                ControlFlow::Continue(())
            })
        };
        match results {
            Results::Solutions(solutions) => solutions.until_break(keep)?,
            Results::Boolean(answer) => keep(vec![Some(Literal::from(answer).into())]).map(drop)?,
            Results::Graph(triples) => {
                triples.until_break(|triple| keep(results::as_row(triple)))?
            }
        }
        Ok(Self {
            columns,
            rows,
            has_more,
            is_graph,
            warnings: Vec::new(),
            hints: Vec::new(),
        })
    }
}
