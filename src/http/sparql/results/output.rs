//! Sends a result from the query's thread to the client. A small result is buffered until it is
//! complete, so that a failure gets an error status. A large one streams, and a failure aborts the
//! transfer.

use std::io::{self, Write};
use std::mem;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use bytes::Bytes;
use flate2::Compression;
use flate2::write::GzEncoder;
use futures_util::stream;
use http::StatusCode;
use http::header::{ACCEPT_ENCODING, VARY};
use parking_lot::Mutex;
use tokio::runtime::Handle;
use tokio::sync::{mpsc, oneshot};
use valise_indexer::WaitPolicy;
use valise_system::budget::Budget;

use super::backlog::Backlog;
use crate::exchange::{self, HttpError, HttpResponse, RequestContext, Result, WithHeader};
use crate::sparql::evaluate::snapshot::{Gaps, query_wait_policy};

const CHUNK_BYTES: usize = 256 << 10;
/// Anything smaller fits in one packet without compression.
const MIN_COMPRESSED_BYTES: usize = 1_400;
/// The number of warnings is limited because proxies reject more than 4 KB of headers.
const MAX_WARNINGS: usize = 8;

/// The channel for a streamed body. `None` marks the end of a complete result.
type Chunks = mpsc::Sender<Option<Bytes>>;

enum ResponseStart {
    Whole(HttpResponse),
    Streamed(HttpResponse, mpsc::Receiver<Option<Bytes>>),
}

/// Cancels the query when it is dropped. It is held for as long as the client may want the result.
struct CancelOnDrop(Arc<AtomicBool>);

impl Drop for CancelOnDrop {
    fn drop(&mut self) {
        self.0.store(true, Ordering::Relaxed);
    }
}

pub struct Output {
    pub status: StatusCode,
    /// The error to return instead of an empty graph.
    pub if_empty: Option<HttpError>,
    /// Warnings about data that the result lacks, or has only from a stale copy.
    pub warnings: Vec<String>,
    pub gaps: Arc<Mutex<Gaps>>,
    /// The wait policy for every view of the index that the request takes.
    pub wait_policy: WaitPolicy,
    headers: Vec<(&'static str, String)>,
    /// When to give up on a client that reads slowly.
    deadline: Instant,
    cancelled: Arc<AtomicBool>,
    buffer: Vec<u8>,
    accepts_gzip: bool,
    encoder: Option<GzEncoder<Vec<u8>>>,
    start: Option<oneshot::Sender<Result<ResponseStart>>>,
    chunks: Option<Chunks>,
    backlog: Backlog,
    runtime: Handle,
}

impl Output {
    pub(crate) fn new(ctx: &RequestContext) -> (Self, impl Future<Output = Result> + use<>) {
        let (start, started) = oneshot::channel();
        let encodings = ctx
            .header(ACCEPT_ENCODING)
            .filter(|header| !header.is_empty());
        let output = Self {
            status: StatusCode::OK,
            if_empty: None,
            warnings: Vec::new(),
            gaps: Arc::default(),
            wait_policy: query_wait_policy(ctx, None),
            headers: Vec::new(),
            deadline: Instant::now(),
            cancelled: Arc::default(),
            buffer: Vec::new(),
            accepts_gzip: encodings.is_some()
                && exchange::choose(encodings, &[("gzip", ())]).is_some(),
            encoder: None,
            start: Some(start),
            chunks: None,
            backlog: Backlog::in_folder(ctx.state.drive.spool_folder().to_owned()),
            runtime: Handle::current(),
        };
        let cancel_guard = CancelOnDrop(Arc::clone(&output.cancelled));
        let response = async move {
            match started
                .await
                .map_err(|_| HttpError::internal("the query's evaluation crashed"))??
            {
                ResponseStart::Whole(response) => Ok(response),
                ResponseStart::Streamed(response, chunks) => {
                    Ok(response.map(|_| body(chunks, cancel_guard)))
                }
            }
        };
        (output, response)
    }

    pub fn add_header(&mut self, name: &'static str, value: impl Into<String>) {
        self.headers.push((name, value.into()));
    }

    /// Returns the warnings to send. The last ones are kept, because they report the limits that
    /// were reached.
    pub fn reported_warnings(&self) -> Vec<String> {
        let (omitted, reported) =
            (self.warnings).split_at(self.warnings.len().saturating_sub(MAX_WARNINGS));
        let more = (!omitted.is_empty()).then(|| format!("and {} more", omitted.len()));
        reported
            .iter()
            .cloned()
            .chain(more)
            .chain(self.gaps.lock().warnings())
            .collect()
    }

    pub fn set_media_type(&mut self, media_type: &str) {
        let charset = match media_type.starts_with("text/") {
            true => "; charset=utf-8",
            false => "",
        };
        self.add_header("content-type", format!("{media_type}{charset}"));
    }

    /// Sets the whole response to a line of text.
    pub fn set_text(&mut self, status: StatusCode, line: &str) {
        (self.status, self.buffer) = (status, format!("{line}\n").into());
        self.set_media_type("text/plain");
    }

    /// Sends `response` as the whole response.
    pub fn respond_with(&mut self, response: HttpResponse) {
        drop(
            self.start
                .take()
                .map(|sender| sender.send(Ok(ResponseStart::Whole(response)))),
        );
    }

    /// Runs `work` under a query's limits. `timeout` can only shorten the server's.
    pub fn within_limits<T>(
        &mut self,
        ctx: &RequestContext,
        timeout: Option<Duration>,
        work: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        let limits = &ctx.state.query;
        let time = timeout.map_or(limits.query_timeout, |timeout| {
            timeout.min(limits.query_timeout)
        });
        self.deadline = Instant::now() + time;
        let budget = Budget {
            time,
            memory_mib: limits.query_memory,
            cancelled: Arc::clone(&self.cancelled),
        };
        budget.run(|| work(self))
    }

    /// Runs work that may take as long as its input needs, under a query's limit on memory.
    pub fn within_memory_limit<T>(
        &self,
        ctx: &RequestContext,
        work: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        let (memory_mib, cancelled) = (ctx.state.query.query_memory, Arc::clone(&self.cancelled));
        Budget {
            time: Duration::from_secs(u32::MAX.into()),
            memory_mib,
            cancelled,
        }
        .run(work)
    }

    /// Waits for the client to read the rest, so the query's snapshot must be gone by now.
    pub fn finish(mut self, outcome: Result<()>) {
        let last = outcome.and_then(|()| Ok(self.take_chunk(true)?));
        match (self.start.take(), last) {
            (Some(start), last) => {
                drop(start.send(last.map(|bytes| ResponseStart::Whole(self.response(bytes)))))
            }
            (None, Ok(last)) => drop(
                self.send_after_backlog(last.into())
                    .and_then(|()| self.send(None)),
            ),
            (None, Err(error)) => tracing::info!("a query result was aborted: {}", error.message),
        }
    }

    fn response(&self, bytes: Vec<u8>) -> HttpResponse {
        let response = exchange::empty(self.status).map(|_| exchange::whole(bytes));
        let response = (self.headers.iter()).fold(response, |response, header| {
            response.with(header.0, &header.1)
        });
        let response = response.warning(self.reported_warnings());
        response.with(VARY, "Accept, Accept-Encoding")
    }

    /// Takes the bytes written since the last chunk, compressed if the response is.
    fn take_chunk(&mut self, is_last: bool) -> io::Result<Vec<u8>> {
        let bytes = mem::take(&mut self.buffer);
        if mem::take(&mut self.accepts_gzip) && bytes.len() >= MIN_COMPRESSED_BYTES {
            self.encoder = Some(GzEncoder::new(Vec::new(), Compression::fast()));
            self.add_header("content-encoding", "gzip");
        }
        let Some(encoder) = &mut self.encoder else {
            return Ok(bytes);
        };
        encoder.write_all(&bytes)?;
        if is_last {
            encoder.try_finish()?;
        }
        Ok(mem::take(encoder.get_mut()))
    }

    /// Sends what the client is ready for. It waits for the client only if the backlog is full.
    fn send_or_keep(&mut self, chunk: Bytes) -> io::Result<()> {
        // Sending to a client that has gone fails at once.
        let is_ready = |chunks: &Chunks| chunks.capacity() > 0 || chunks.is_closed();
        while self.chunks.as_ref().is_some_and(is_ready) {
            match self.backlog.pop()? {
                Some(earlier) => self.send(Some(earlier))?,
                None => return self.send(Some(chunk)),
            }
        }
        (self.backlog.push(&chunk)).or_else(|_| self.send_after_backlog(chunk))
    }

    fn send_after_backlog(&mut self, chunk: Bytes) -> io::Result<()> {
        while let Some(earlier) = self.backlog.pop()? {
            self.send(Some(earlier))?;
        }
        self.send(Some(chunk))
    }

    fn send(&self, chunk: Option<Bytes>) -> io::Result<()> {
        let chunks = self.chunks.as_ref().ok_or(io::ErrorKind::NotConnected)?;
        let time_left = self.deadline.saturating_duration_since(Instant::now());
        let sent = self.runtime.block_on(chunks.send_timeout(chunk, time_left));
        sent.map_err(|_| io::Error::new(io::ErrorKind::BrokenPipe, "the client stopped reading"))
    }
}

impl Write for Output {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.buffer.extend_from_slice(bytes);
        if self.buffer.len() >= CHUNK_BYTES {
            let chunk = self.take_chunk(false)?;
            if let Some(start) = self.start.take() {
                let (chunks, receiver) = mpsc::channel(2);
                self.chunks = Some(chunks);
                drop(start.send(Ok(ResponseStart::Streamed(
                    self.response(Vec::new()),
                    receiver,
                ))));
            }
            self.send_or_keep(chunk.into())?;
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn body(chunks: mpsc::Receiver<Option<Bytes>>, cancel_guard: CancelOnDrop) -> exchange::Body {
    let chunks = stream::unfold(
        (chunks, cancel_guard),
        |(mut chunks, cancel_guard)| async move {
            let chunk = match chunks.recv().await {
                Some(chunk) => Ok(chunk?),
                None => Err(io::Error::other("the query failed")),
            };
            Some((chunk, (chunks, cancel_guard)))
        },
    );
    exchange::streamed(chunks)
}
