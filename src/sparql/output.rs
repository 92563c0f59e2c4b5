//! Carries a result from the query's thread to the client. A small result is held back until it
//! is whole, so that a failure gets its status; a large one streams, and a failure breaks it.

use std::io::{self, Write};
use std::mem;
use std::time::Instant;

use bytes::Bytes;
use futures_util::stream;
use http::StatusCode;
use http_body_util::{BodyExt, StreamBody};
use hyper::body::Frame;
use tokio::runtime::Handle;
use tokio::sync::{mpsc, oneshot};

use super::Interest;
use crate::exchange::{self, Refusal, Reply, Result, WithHeader};

const CHUNK_BYTES: usize = 256 << 10;

/// `None` marks the end of a whole result.
type Chunks = mpsc::Sender<Option<Bytes>>;

enum Start {
    Whole(Reply),
    Streamed(Reply, mpsc::Receiver<Option<Bytes>>),
}

pub struct Output {
    pub media_type: String,
    /// How many writes the result does not reflect.
    pub pending: usize,
    /// For a client that reads slowly.
    pub deadline: Instant,
    buffer: Vec<u8>,
    start: Option<oneshot::Sender<Result<Start>>>,
    chunks: Option<Chunks>,
    runtime: Handle,
}

impl Output {
    pub(super) fn new(interest: Interest) -> (Self, impl Future<Output = Result>) {
        let (start, started) = oneshot::channel();
        let output = Self {
            media_type: String::new(),
            pending: 0,
            deadline: Instant::now(),
            buffer: Vec::new(),
            start: Some(start),
            chunks: None,
            runtime: Handle::current(),
        };
        let reply = async move {
            match started
                .await
                .map_err(|_| Refusal::internal("the query's evaluation crashed"))??
            {
                Start::Whole(reply) => Ok(reply),
                Start::Streamed(reply, chunks) => Ok(reply.map(|_| body(chunks, interest))),
            }
        };
        (output, reply)
    }

    pub fn finish(mut self, outcome: Result<()>) {
        match (self.start.take(), outcome) {
            (Some(start), outcome) => {
                let bytes = mem::take(&mut self.buffer);
                drop(start.send(outcome.map(|()| Start::Whole(self.reply(bytes)))));
            }
            (None, Ok(())) => drop(self.send_buffer().and_then(|()| self.send(None))),
            (None, Err(refusal)) => tracing::info!("a result was broken off: {}", refusal.message),
        }
    }

    fn reply(&self, bytes: Vec<u8>) -> Reply {
        let reply =
            exchange::content(StatusCode::OK, &self.media_type, bytes).with("vary", "Accept");
        match self.pending {
            0 => reply,
            pending => reply.with("valise-pending", pending.to_string()),
        }
    }

    fn send_buffer(&mut self) -> io::Result<()> {
        if let Some(start) = self.start.take() {
            let (chunks, receiver) = mpsc::channel(2);
            self.chunks = Some(chunks);
            drop(start.send(Ok(Start::Streamed(self.reply(Vec::new()), receiver))));
        }
        let chunk = mem::take(&mut self.buffer);
        self.send(Some(chunk.into()))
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
            self.send_buffer()?;
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn body(chunks: mpsc::Receiver<Option<Bytes>>, interest: Interest) -> exchange::Body {
    let frames = stream::unfold((chunks, interest), |(mut chunks, interest)| async move {
        let frame = match chunks.recv().await {
            Some(chunk) => Ok(Frame::data(chunk?)),
            None => Err(io::Error::other("the query failed")),
        };
        Some((frame, (chunks, interest)))
    });
    StreamBody::new(frames).boxed_unsync()
}
