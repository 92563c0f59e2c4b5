//! `/changes`: what has happened to the files that the caller may read.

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

const USUAL_LIMIT: usize = 100;
const HIGHEST_LIMIT: usize = 1_000;
const LONGEST_POLL: Duration = Duration::from_secs(300);
/// A proxy closes a connection that is silent for long.
const KEEP_ALIVE: Duration = Duration::from_secs(15);

struct Follower {
    call: RequestContext,
    /// The last event that it has passed.
    since: u64,
    limit: usize,
    with_triples: bool,
}

pub async fn handle(call: RequestContext) -> Result {
    let wait = match call.parameter("wait") {
        Some(seconds) => Some(
            valise_system::seconds::seconds(&seconds)
                .map_err(|it| HttpError::bad(format!("wait: {it}")))?,
        ),
        None => call.preferences().wait,
    };
    let offers = [("application/json", false), ("text/event-stream", true)];
    let is_stream = exchange::choose(call.header(ACCEPT), &offers).is_some_and(|it| it.1);
    let mut follower = Follower::of(call)?;
    if is_stream {
        return stream_to(follower).await;
    }
    let now = Instant::now();
    let for_news = now + wait.unwrap_or_default().min(LONGEST_POLL);
    let for_index = now + wait.unwrap_or(DEFAULT_WAIT).min(LONGEST_POLL);
    let page = follower.next_page(for_news, Some(for_index)).await?;
    let json = serde_json::to_vec(&page).map_err(HttpError::internal)?;
    Ok(exchange::content(StatusCode::OK, "application/json", json))
}

impl Follower {
    fn of(call: RequestContext) -> Result<Self> {
        let counter = |counter| call.site.drive.read(|reader| reader.counter(counter));
        // A browser that reconnects keeps its URL, and says in a header how far it got.
        let since = call.header("last-event-id").map(str::to_owned);
        let since = match since.or_else(|| call.parameter("since")).as_deref() {
            None => counter(Counter::EventsTrimmed)?,
            Some("now") => counter(Counter::Event)?,
            Some(number) => number.parse().map_err(|_| {
                HttpError::bad("since is 0, now, or the `next` of an earlier answer")
            })?,
        };
        let limit = match call.parameter("limit").map(|it| it.parse()) {
            None => USUAL_LIMIT,
            Some(Ok(limit @ 1..)) => HIGHEST_LIMIT.min(limit),
            Some(_) => return Err(HttpError::bad("limit is a whole number above 0")),
        };
        let with_triples = match call.parameter("triples").as_deref() {
            None | Some("false" | "0") => false,
            Some("" | "true" | "1") => true,
            Some(_) => return Err(HttpError::bad("triples is true or false")),
        };
        Ok(Self {
            call,
            since,
            limit,
            with_triples,
        })
    }

    /// Waits until `for_news` for a change to happen, and until `for_index` to learn what became
    /// of those that had happened before.
    async fn next_page(&mut self, for_news: Instant, for_index: Option<Instant>) -> Result<Page> {
        let site = self.call.site.clone();
        let (mut page, known) = (Page::after(self.since), self.read(Counter::Event)?);
        loop {
            let news = site.indexer.news();
            self.check_access()?;
            let is_held_up = blocking(|| page.fill(&self.call, self.limit, self.with_triples))?;
            self.since = page.next;
            let deadline = match for_index.filter(|_| is_held_up && page.next < known) {
                Some(for_index) => for_index,
                None if page.changes.is_empty() => for_news,
                None => return Ok(page),
            };
            if timeout_at(deadline, news).await.is_err() {
                return Ok(page);
            }
        }
    }

    fn read(&self, counter: Counter) -> Result<u64> {
        Ok(self
            .call
            .site
            .drive
            .read(|reader| reader.counter(counter))?)
    }

    /// A request may stay open for long, and what is taken from its user holds for it too.
    fn check_access(&mut self) -> Result<()> {
        if let Caller::User(user) = &mut self.call.caller {
            let now = self
                .call
                .site
                .drive
                .read(|reader| reader.revalidate(user))?;
            *user = now.ok_or_else(HttpError::sign_in)?;
        }
        Ok(())
    }
}

async fn stream_to(mut follower: Follower) -> Result {
    // The first page comes before the headers, so that a bad cursor gets its status.
    let first = follower.next_page(Instant::now(), None).await?;
    let rest = stream::try_unfold(follower, |mut follower| async move {
        let deadline = Instant::now() + KEEP_ALIVE;
        let page = follower.next_page(deadline, None).await;
        let page = page.map_err(|refusal| io::Error::other(refusal.message))?;
        Ok(Some((as_events(&page)?, follower)))
    });
    let body = exchange::streamed(stream::iter([as_events(&first)]).chain(rest));
    let reply = exchange::empty(StatusCode::OK).map(|_| body);
    Ok(reply
        .with(CONTENT_TYPE, "text/event-stream")
        .with("x-accel-buffering", "no"))
}

/// An id with no data moves a client's cursor and fires no event.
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
