//! `/changes`, the feed of changes to the files that the caller may read.

mod page;

use std::io;
use std::time::Duration;

use bytes::Bytes;
use futures_util::{StreamExt, stream};
use http::StatusCode;
use http::header::{ACCEPT, CONTENT_TYPE};
use tokio::time::{Instant, timeout_at};
use valise_drive::{Caller, Counter};
use valise_indexer::DEFAULT_WAIT;

use crate::exchange::{self, HttpError, RequestContext, Result, WithHeader, blocking};
use page::Page;

const DEFAULT_LIMIT: usize = 100;
const MAX_LIMIT: usize = 1_000;
const MAX_POLL: Duration = Duration::from_secs(300);
/// The longest silence on an event stream, because proxies close idle connections.
const KEEP_ALIVE: Duration = Duration::from_secs(15);

struct Subscriber {
    ctx: RequestContext,
    /// The id of the last event that the subscriber has been sent or has skipped.
    since: u64,
    limit: usize,
    with_triples: bool,
}

pub async fn handle(ctx: RequestContext) -> Result {
    let wait = match ctx.parameter("wait") {
        Some(seconds) => Some(
            valise_system::seconds::seconds(&seconds)
                .map_err(|cause| HttpError::bad_request(format!("wait: {cause}")))?,
        ),
        None => ctx.preferences().wait,
    };
    let offers = [("application/json", false), ("text/event-stream", true)];
    let is_stream = exchange::choose(ctx.header(ACCEPT), &offers).is_some_and(|offer| offer.1);
    let mut subscriber = Subscriber::of(ctx)?;
    if is_stream {
        return stream_to(subscriber).await;
    }
    let now = Instant::now();
    let change_deadline = now + wait.unwrap_or_default().min(MAX_POLL);
    let index_deadline = now + wait.unwrap_or(DEFAULT_WAIT).min(MAX_POLL);
    let page = subscriber
        .next_page(change_deadline, Some(index_deadline))
        .await?;
    let json = serde_json::to_vec(&page).map_err(HttpError::internal)?;
    Ok(exchange::content(StatusCode::OK, "application/json", json))
}

impl Subscriber {
    fn of(ctx: RequestContext) -> Result<Self> {
        let counter = |counter| ctx.state.drive.read(|reader| reader.counter(counter));
        // A reconnecting browser reuses its URL and sends its position in this header.
        let since = ctx.header("last-event-id").map(str::to_owned);
        let since = match since.or_else(|| ctx.parameter("since")).as_deref() {
            None => counter(Counter::EventsTrimmed)?,
            Some("now") => counter(Counter::Event)?,
            Some(number) => number.parse().map_err(|_| {
                HttpError::bad_request("since must be 0, now, or the `next` of an earlier response")
            })?,
        };
        let limit = match ctx.parameter("limit").map(|limit| limit.parse()) {
            None => DEFAULT_LIMIT,
            Some(Ok(limit @ 1..)) => MAX_LIMIT.min(limit),
            Some(_) => {
                return Err(HttpError::bad_request(
                    "limit must be a whole number above 0",
                ));
            }
        };
        let with_triples = match ctx.parameter("triples").as_deref() {
            None | Some("false" | "0") => false,
            Some("" | "true" | "1") => true,
            Some(_) => return Err(HttpError::bad_request("triples must be true or false")),
        };
        Ok(Self {
            ctx,
            since,
            limit,
            with_triples,
        })
    }

    /// Returns the next page. Waits until `change_deadline` for a new change, and until
    /// `index_deadline` for earlier changes to be indexed.
    async fn next_page(
        &mut self,
        change_deadline: Instant,
        index_deadline: Option<Instant>,
    ) -> Result<Page> {
        let state = self.ctx.state.clone();
        let (mut page, known) = (Page::after(self.since), self.read(Counter::Event)?);
        loop {
            let next_change = state.indexer.next_change();
            self.check_access()?;
            let awaits_index = blocking(|| page.fill(&self.ctx, self.limit, self.with_triples))?;
            self.since = page.next;
            let deadline = match index_deadline.filter(|_| awaits_index && page.next < known) {
                Some(index_deadline) => index_deadline,
                None if page.changes.is_empty() => change_deadline,
                None => return Ok(page),
            };
            if timeout_at(deadline, next_change).await.is_err() {
                return Ok(page);
            }
        }
    }

    fn read(&self, counter: Counter) -> Result<u64> {
        Ok(self
            .ctx
            .state
            .drive
            .read(|reader| reader.counter(counter))?)
    }

    /// Revalidates the user, because access may be revoked while a request stays open.
    fn check_access(&mut self) -> Result<()> {
        if let Caller::User(user) = &mut self.ctx.caller {
            let now = self
                .ctx
                .state
                .drive
                .read(|reader| reader.revalidate(user))?;
            *user = now.ok_or_else(HttpError::sign_in)?;
        }
        Ok(())
    }
}

async fn stream_to(mut subscriber: Subscriber) -> Result {
    // The first page is read before the headers are sent, so that a bad cursor gets an error
    // status.
    let first = subscriber.next_page(Instant::now(), None).await?;
    let rest = stream::try_unfold(subscriber, |mut subscriber| async move {
        let deadline = Instant::now() + KEEP_ALIVE;
        let page = subscriber.next_page(deadline, None).await;
        let page = page.map_err(|error| io::Error::other(error.message))?;
        Ok(Some((as_events(&page)?, subscriber)))
    });
    let body = exchange::streamed(stream::iter([as_events(&first)]).chain(rest));
    let response = exchange::empty(StatusCode::OK).map(|_| body);
    Ok(response
        .with(CONTENT_TYPE, "text/event-stream")
        .with("x-accel-buffering", "no"))
}

/// Formats a page as server-sent events. An id without data advances the client's cursor without
/// firing an event.
fn as_events(page: &Page) -> io::Result<Bytes> {
    let mut text = String::new();
    for change in &page.changes {
        text += &format!(
            "id: {}\ndata: {}\n\n",
            change.id,
            serde_json::to_string(change)?
        );
    }
    if page.changes.last().is_none_or(|last| last.id < page.next) {
        text += &format!("id: {}\n\n", page.next);
    }
    Ok(text.into())
}
