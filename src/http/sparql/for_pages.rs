//! How pages read and write graphs: under the same limits and permissions as any query.

use oxrdf::{Literal, Term};
use spareval::QueryResults;
use valise_indexer::ReadExtent;

use super::evaluate::snapshot::QuerySnapshot;
use super::parse::{self, pragmas};
use super::protocol::Request;
use super::results::output::Output;
use super::{evaluate, on_own_thread};
use crate::exchange::{HttpError, RequestContext, Result};

/// The start of a result of any kind.
pub struct Table {
    pub columns: Vec<String>,
    pub rows: Vec<Vec<Option<Term>>>,
    pub has_more: bool,
    pub is_graph: bool,
    pub warnings: Vec<String>,
}

pub async fn look(
    call: RequestContext,
    names: Vec<String>,
    reach: ReadExtent,
    page: impl FnOnce(&QuerySnapshot<'_>) -> Result + Send + 'static,
) -> Result {
    on_own_thread(call, move |call, output| {
        let sight = QuerySnapshot::take_as_it_is(call, names.iter().map(String::as_str), reach)?;
        let reply = output.within_limits(call, None, |_| page(&sight))?;
        output.reply_with(reply);
        Ok(())
    })
    .await
}

/// Runs the query in the URL. The page is also told how many writes the answer does not reflect.
pub async fn preview(
    call: RequestContext,
    most_rows: usize,
    page: impl FnOnce(&RequestContext, Result<(Table, usize)>) -> Result + Send + 'static,
) -> Result {
    let run = move |call: &RequestContext, output: &mut Output| {
        let mut request = Request::from_url(call)?;
        if pragmas::take(&mut request, &format!("{}/", call.site.base))? || request.is_update {
            return Err(HttpError::bad(
                "this page only reads; send an update to /sparql by POST",
            ));
        }
        let (query, names) = evaluate::prepare(call, &request, output)?;
        let sight = QuerySnapshot::take_as_it_is(call, names.all(), names.reach())?.warning(output);
        let mut table = output.within_limits(call, request.timeout, |output| {
            let graphs = sight.unchanged();
            Table::of(
                evaluate::federated(call, query, &names, &graphs, output)?,
                0,
                most_rows,
            )
        })?;
        table.warnings = output.told_warnings();
        Ok((table, sight.view.lag.pending))
    };
    on_own_thread(call, move |call, output| {
        let reply = page(call, run(call, output))?;
        output.reply_with(reply);
        Ok(())
    })
    .await
}

pub async fn update_for_page(call: RequestContext, text: String) -> Result<()> {
    let request = Request {
        text,
        is_update: true,
        ..Request::default()
    };
    on_own_thread(call, |call, output| evaluate::run(call, request, output))
        .await
        .map(drop)
}

impl QuerySnapshot<'_> {
    /// The query may read only as far as the sight was taken for.
    pub fn select(&self, text: &str, skipped: usize, most_rows: usize) -> Result<Table> {
        let mut query = parse::query(text, &format!("{}/", self.call.site.base))?;
        let names = evaluate::names_in(&mut query, &Request::default());
        Table::of(
            evaluate::execute(query, &names, &self.unchanged(), <_>::default())?,
            skipped,
            most_rows,
        )
    }
}

impl Table {
    fn of(results: QueryResults<'_>, skipped: usize, most_rows: usize) -> Result<Self> {
        let is_graph = matches!(results, QueryResults::Graph(_));
        let (columns, rows): (Vec<&str>, Box<dyn Iterator<Item = Result<_>>>);
        let variables;
        match results {
            QueryResults::Solutions(solutions) => {
                variables = solutions.variables().to_vec();
                columns = variables.iter().map(|it| it.as_str()).collect();
                rows = Box::new(solutions.map(|it| Ok(it?.values().to_vec())));
            }
            QueryResults::Boolean(answer) => {
                columns = vec!["answer"];
                rows = Box::new([Ok(vec![Some(Literal::from(answer).into())])].into_iter());
            }
            QueryResults::Graph(triples) => {
                columns = vec!["subject", "property", "value"];
                rows = Box::new(triples.map(|triple| {
                    let it = triple?;
                    Ok([it.subject.into(), it.predicate.into(), it.object]
                        .map(Some)
                        .to_vec())
                }));
            }
        }
        let mut rows = rows
            .enumerate()
            .filter(|(number, it)| *number >= skipped || it.is_err());
        Ok(Self {
            columns: columns.into_iter().map(Into::into).collect(),
            rows: rows
                .by_ref()
                .take(most_rows)
                .map(|it| it.1)
                .collect::<Result<_>>()?,
            has_more: rows.next().is_some(),
            is_graph,
            warnings: Vec::new(),
        })
    }
}
