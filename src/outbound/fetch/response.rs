//! An HTTP response whose body has not been read yet.

use std::io::{self, BufRead, BufReader, Read, Write};

use http::header::{AsHeaderName, CONTENT_ENCODING, CONTENT_TYPE};
use http::{HeaderMap, Response, StatusCode};
use url::Url;
use valise_ingest::sink::Compression;

use super::{FetchError, Limits, Result, failure};

const MAX_REASON_BYTES: u64 = 300;

pub struct FetchResponse {
    pub status: StatusCode,
    pub headers: HeaderMap,
    /// The final URL after redirects, without credentials.
    pub url: Url,
    body: ureq::Body,
    limits: Limits,
}

impl FetchResponse {
    pub(super) fn new(response: Response<ureq::Body>, url: Url, limits: Limits) -> Self {
        let (head, body) = response.into_parts();
        Self {
            status: head.status,
            headers: head.headers,
            url,
            body,
            limits,
        }
    }

    pub fn header(&self, name: impl AsHeaderName) -> Option<&str> {
        str::from_utf8(self.headers.get(name)?.as_bytes()).ok()
    }

    /// Turns a status other than 2xx into an error, quoting the body's first line if it is plain
    /// text.
    pub fn error_for_status(mut self) -> Result<Self> {
        if self.status.is_success() {
            return Ok(self);
        }
        let is_plain =
            (self.header(CONTENT_TYPE)).is_some_and(|value| value.starts_with("text/plain"));
        let mut start = Vec::new();
        if is_plain && !self.headers.contains_key(CONTENT_ENCODING) {
            // If the body cannot be read, the status alone is reported.
            let _ = self
                .body
                .as_reader()
                .take(MAX_REASON_BYTES)
                .read_to_end(&mut start);
        }
        let cause = match String::from_utf8_lossy(&start).trim().lines().next() {
            Some(reason) => format!("it answered {}: {reason}", self.status),
            None => format!("it answered {}", self.status),
        };
        Err(failure(&self.limits.subject, cause))
    }

    /// Copies the body to `destination`, decoding its `Content-Encoding` and enforcing the limits.
    pub fn copy_to(self, destination: &mut impl Write) -> Result<()> {
        let encoding = self.header(CONTENT_ENCODING).map(str::to_ascii_lowercase);
        let Self { body, limits, .. } = self;
        if body
            .content_length()
            .is_some_and(|length| length > limits.bytes())
        {
            return Err(limits.too_large());
        }
        let broken = |error: io::Error| limits.to_fetch_error(error.into());
        let sent = BufReader::new(body.into_reader());
        let decoded: Box<dyn Read> = match encoding.as_deref() {
            None | Some("" | "identity") => Box::new(sent),
            Some("gzip" | "x-gzip") => Compression::Gzip.decompress(sent).map_err(broken)?,
            Some(other) => {
                let cause = format!("it came in the encoding {other}, which was not asked for");
                return Err(failure(&limits.subject, cause));
            }
        };
        let (mut decoded, mut size) = (BufReader::with_capacity(256 << 10, decoded), 0);
        while let bytes @ [_, ..] = decoded.fill_buf().map_err(broken)? {
            let length = bytes.len();
            size += length as u64;
            if size > limits.bytes() {
                return Err(limits.too_large());
            }
            destination.write_all(bytes).map_err(FetchError::from)?;
            decoded.consume(length);
        }
        Ok(())
    }
}
