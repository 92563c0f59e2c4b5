//! Streams a request's body to disk and decodes its `Content-Encoding`.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Write};

use http::StatusCode;
use http::header::{ACCEPT_ENCODING, CONTENT_ENCODING};
use valise_drive::{DriveError, DrivePath, NewBlob};
use valise_extractors::Limits;
use valise_ingest::sink::{self, Compression};

use super::{HttpError, RequestBody, RequestContext, Result, blocking};

const WRITE_BYTES: usize = 256 << 10;

pub struct Upload<'a> {
    ctx: &'a RequestContext,
    is_gzipped: bool,
    /// The destination path, and the largest size that its quota allows.
    pub destination: Option<(&'a DrivePath, Option<u64>)>,
}

impl<'a> Upload<'a> {
    pub fn of(ctx: &'a RequestContext) -> Result<Self> {
        let encoding = ctx.header(CONTENT_ENCODING).unwrap_or_default();
        let is_gzipped = match encoding.to_ascii_lowercase().as_str() {
            "" | "identity" => false,
            "gzip" | "x-gzip" => true,
            _ => {
                let message = format!(
                    "Content-Encoding: {encoding} is not supported; use gzip, or send the file as it is"
                );
                let error = HttpError::new(StatusCode::UNSUPPORTED_MEDIA_TYPE, message);
                return Err(error.with(ACCEPT_ENCODING, "gzip"));
            }
        };
        Ok(Self {
            ctx,
            is_gzipped,
            destination: None,
        })
    }

    /// Stores the body as a blob. `inspect` sees the bytes as they were sent, before decoding.
    pub async fn receive(
        &self,
        body: &mut RequestBody,
        mut inspect: impl FnMut(&[u8]),
    ) -> Result<NewBlob> {
        let drive = &self.ctx.state.drive;
        self.check_quota(body.min_remaining())?;
        if body.min_remaining() > drive.free_space()? {
            return Err(DriveError::DiskFull.into());
        }
        let mut upload = drive.begin_upload()?;
        let (mut buffer, mut size) = (Vec::new(), 0);
        while let Some(chunk) = body.chunk().await? {
            size += chunk.len() as u64;
            self.check_quota(size)?;
            inspect(&chunk);
            buffer.extend_from_slice(&chunk);
            if buffer.len() >= WRITE_BYTES {
                blocking(|| upload.write_all(&buffer))?;
                buffer.clear();
            }
        }
        // Finder ends a chunked upload cleanly even when it has aborted it.
        if let Some(expected) = self.ctx.header("x-expected-entity-length")
            && expected.parse() != Ok(size)
        {
            let message = format!("expected {expected} bytes, but received {size}");
            return Err(HttpError::bad_request(message));
        }
        blocking(|| {
            upload.write_all(&buffer)?;
            match upload.finish()? {
                sent if self.is_gzipped => self.decode(sent),
                sent => Ok(sent),
            }
        })
    }

    fn decode(&self, sent: NewBlob) -> Result<NewBlob> {
        let undecodable = |error: io::Error| match error.raw_os_error() {
            Some(_) => HttpError::from(error),
            None => HttpError::bad_request(format!(
                "the body is declared as gzip, but cannot be decompressed: {error}"
            )),
        };
        let decoder = Compression::Gzip.decompress(BufReader::new(File::open(sent.path())?))?;
        let (limit, past_limit) = sink::decompression_limit(sent.size, &Limits::default());
        let mut decoded = BufReader::with_capacity(WRITE_BYTES, decoder.take(limit + 1));
        // People also declare gzip encoding for a `.gz` file, and expect it to stay compressed.
        let named = self
            .destination
            .and_then(|destination| Compression::in_name(destination.0.name()));
        let start = decoded.fill_buf().map_err(undecodable)?;
        if matches!(named, Some((Compression::Gzip, _))) && Compression::of_content(start).is_none()
        {
            return Ok(sent);
        }
        let (mut upload, mut size) = (self.ctx.state.drive.begin_upload()?, 0);
        while let bytes @ [_, ..] = decoded.fill_buf().map_err(undecodable)? {
            let length = bytes.len();
            size += length as u64;
            if size > limit {
                return Err(HttpError::new(StatusCode::PAYLOAD_TOO_LARGE, past_limit));
            }
            self.check_quota(size)?;
            upload.write_all(bytes)?;
            decoded.consume(length);
        }
        Ok(upload.finish()?)
    }

    fn check_quota(&self, size: u64) -> Result<(), DriveError> {
        match self.destination {
            Some((path, Some(room))) if size > room => Err(DriveError::OverQuota(
                path.owner().unwrap_or_default().to_owned(),
            )),
            _ => Ok(()),
        }
    }
}
