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

/// An error from it breaks the transfer, which the client sees.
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
    /// The client sends nothing until the body is first read.
    awaits_continue: bool,
}

impl RequestBody {
    pub fn new(incoming: Incoming, awaits_continue: bool) -> Self {
        Self {
            incoming,
            awaits_continue,
        }
    }

    /// How much is still to come, at the least.
    pub fn min_remaining(&self) -> u64 {
        self.incoming.size_hint().lower()
    }

    /// `None` only at the end of a body that came whole.
    pub async fn chunk(&mut self) -> Result<Option<Bytes>> {
        self.awaits_continue = false;
        loop {
            let frame = timeout(READ_TIMEOUT, self.incoming.frame())
                .await
                .map_err(|_| {
                    let seconds = READ_TIMEOUT.as_secs();
                    HttpError::new(
                        StatusCode::REQUEST_TIMEOUT,
                        format!("nothing came for {seconds} s"),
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

    /// All of it, unless it is past the limit on `what`.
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

    /// Reads what is left in the background. Closing on a client that is still sending would
    /// reset the connection, and it would never read why it was refused.
    pub fn drain(mut self) {
        if !self.incoming.is_end_stream() && !self.awaits_continue {
            let rest = async move { while let Ok(Some(_)) = self.chunk().await {} };
            tokio::spawn(timeout(DRAIN_TIMEOUT, rest));
        }
    }
}
