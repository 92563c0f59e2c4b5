//! Request and response bodies, with their timeouts and size limits.

use std::io;
use std::time::Duration;

use bytes::Bytes;
use futures_util::{Stream, TryStreamExt};
use http::StatusCode;
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, Full, StreamBody};
use hyper::body::{Body as _, Frame, Incoming};
use tokio::time::timeout;

use super::{HttpError, Result};

const READ_TIMEOUT: Duration = Duration::from_secs(300);
const DRAIN_TIMEOUT: Duration = Duration::from_secs(30);

/// A response body. An error in the stream aborts the transfer, which the client can detect.
pub type Body = UnsyncBoxBody<Bytes, io::Error>;

pub fn whole(bytes: impl Into<Bytes>) -> Body {
    Full::new(bytes.into())
        .map_err(|never| match never {})
        .boxed_unsync()
}

pub fn streamed(chunks: impl Stream<Item = io::Result<Bytes>> + Send + 'static) -> Body {
    StreamBody::new(chunks.map_ok(Frame::data)).boxed_unsync()
}

pub struct RequestBody {
    incoming: Incoming,
    /// Whether the client is waiting for `100 Continue`, which is sent when the body is first read.
    awaits_continue: bool,
}

impl RequestBody {
    pub fn new(incoming: Incoming, awaits_continue: bool) -> Self {
        Self {
            incoming,
            awaits_continue,
        }
    }

    /// Returns a lower bound on the number of bytes still to come.
    pub fn min_remaining(&self) -> u64 {
        self.incoming.size_hint().lower()
    }

    /// Returns the next chunk, or `None` at the end of a complete body. A truncated body is an
    /// error.
    pub async fn chunk(&mut self) -> Result<Option<Bytes>> {
        self.awaits_continue = false;
        loop {
            let frame = timeout(READ_TIMEOUT, self.incoming.frame())
                .await
                .map_err(|_| {
                    let seconds = READ_TIMEOUT.as_secs();
                    HttpError::new(
                        StatusCode::REQUEST_TIMEOUT,
                        format!("no data was received for {seconds} s"),
                    )
                })?;
            let Some(frame) = frame else { return Ok(None) };
            let frame =
                frame.map_err(|_| HttpError::bad_request("the request's body was cut off"))?;
            if let Ok(data) = frame.into_data() {
                return Ok(Some(data));
            }
        }
    }

    /// Reads the whole body, up to `limit_mib`. `what` names the body in the error message.
    pub async fn read(&mut self, limit_mib: usize, what: &str) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        while bytes.len() as u64 + self.min_remaining() <= (limit_mib << 20) as u64 {
            match self.chunk().await? {
                Some(chunk) => bytes.extend_from_slice(&chunk),
                None => return Ok(bytes),
            }
        }
        let message = format!("{what} is limited to {limit_mib} MiB");
        Err(HttpError::new(StatusCode::PAYLOAD_TOO_LARGE, message))
    }

    /// Discards the rest of the body in the background. Closing while the client is still sending
    /// would reset the connection, and the client would never read the error response.
    pub fn drain(mut self) {
        if !self.incoming.is_end_stream() && !self.awaits_continue {
            let rest = async move { while let Ok(Some(_)) = self.chunk().await {} };
            tokio::spawn(timeout(DRAIN_TIMEOUT, rest));
        }
    }
}
