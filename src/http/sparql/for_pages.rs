//! Lets the web pages read and write graphs, under the same limits and permissions as any query.

use oxrdf::{Literal, Term};
use spareval::QueryResults;
use valise_indexer::ReadExtent;

use super::evaluate::snapshot::QuerySnapshot;
use super::parse::{self, pragmas};
use super::protocol::Request;
use super::results::output::Output;
use super::{evaluate, on_query_thread};
use crate::exchange::{HttpError, RequestContext, Result};

/// The first rows of a result of any kind.
pub struct Table {
    pub columns: Vec<String>,
    pub rows: Vec<Vec<Option<Term>>>,
    pub has_more: bool,
    pub is_graph: bool,
    pub warnings: Vec<String>,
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

/// Runs the query in the URL and renders `page`, which also gets the number of writes that the
/// result does not reflect.
pub async fn preview(
    ctx: RequestContext,
    max_rows: usize,
    page: impl FnOnce(&RequestContext, Result<(Table, usize)>) -> Result + Send + 'static,
) -> Result {
    let run = move |ctx: &RequestContext, output: &mut Output| {
        let mut request = Request::from_url(ctx)?;
        if pragmas::take(&mut request, &format!("{}/", ctx.state.base))? || request.is_update {
            return Err(HttpError::bad_request(
                "this page only reads; send an update to /sparql by POST",
            ));
        }
        let (query, names) = evaluate::prepare(ctx, &request, output)?;
        let snapshot = QuerySnapshot::take_allowing_lag(ctx, names.all(), names.extent())?
            .report_exclusions_to(output);
        let mut table = output.within_limits(ctx, request.timeout, |output| {
            let graphs = snapshot.read_only();
            Table::of(
                evaluate::execute_federated(ctx, query, &names, &graphs, output)?,
                0,
                max_rows,
            )
        })?;
        table.warnings = output.reported_warnings();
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
        let names = evaluate::names_in(&mut query, &Request::default());
        Table::of(
            evaluate::execute(query, &names, &self.read_only(), <_>::default())?,
            skipped,
            max_rows,
        )
    }
}

impl Table {
    fn of(results: QueryResults<'_>, skipped: usize, max_rows: usize) -> Result<Self> {
        let is_graph = matches!(results, QueryResults::Graph(_));
        let (columns, rows): (Vec<&str>, Box<dyn Iterator<Item = Result<_>>>);
        let variables;
        match results {
            QueryResults::Solutions(solutions) => {
                variables = solutions.variables().to_vec();
                columns = variables.iter().map(|variable| variable.as_str()).collect();
                rows = Box::new(solutions.map(|solution| Ok(solution?.values().to_vec())));
            }
            QueryResults::Boolean(answer) => {
                columns = vec!["answer"];
                rows = Box::new([Ok(vec![Some(Literal::from(answer).into())])].into_iter());
            }
            QueryResults::Graph(triples) => {
                columns = vec!["subject", "property", "value"];
                rows = Box::new(triples.map(|triple| {
                    let triple = triple?;
                    Ok([
                        triple.subject.into(),
                        triple.predicate.into(),
                        triple.object,
                    ]
                    .map(Some)
                    .to_vec())
                }));
            }
        }
        let mut rows = rows
            .enumerate()
            .filter(|(number, row)| *number >= skipped || row.is_err());
        Ok(Self {
            columns: columns.into_iter().map(Into::into).collect(),
            rows: rows
                .by_ref()
                .take(max_rows)
                .map(|row| row.1)
                .collect::<Result<_>>()?,
            has_more: rows.next().is_some(),
            is_graph,
            warnings: Vec::new(),
        })
    }
}
