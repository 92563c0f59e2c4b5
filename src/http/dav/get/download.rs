//! Sends a stored file and verifies its hash during the transfer.

use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::unix::fs::FileExt;

use bytes::Bytes;
use futures_util::stream::{self, BoxStream};
use futures_util::{StreamExt, TryStreamExt};
use http_body_util::BodyExt;
use tokio::runtime::Handle;
use tokio::task::spawn_blocking;
use valise_drive::{Content, Drive, DriveError, DrivePath, HashCheck, OpenBlob, Result};
use valise_system::disk;

use crate::exchange::{self, Body, blocking};

/// A file up to this size is verified before the response starts, even for a range request.
const SMALL_BYTES: u64 = 1 << 20;
/// A range request on a larger file verifies the whole file only if the file is at most this many
/// times the size of the range.
const MAX_FILE_TO_RANGE_RATIO: u64 = 8;
/// The largest file that a range request verifies. The range's last bytes wait for the check.
const MAX_VERIFIED_BYTES_FOR_RANGE: u64 = 1 << 30;

/// Returns the body for `range`. Corruption that is detected after this returns aborts the transfer
/// before its last byte.
pub fn body(drive: &Drive, path: &DrivePath, content: &Content, range: Range<u64>) -> Result<Body> {
    let body = if content.size <= SMALL_BYTES {
        let part = range.start as usize..range.end as usize;
        read_small(drive, content, true).map(|bytes| exchange::whole(bytes.slice(part)))
    } else {
        Download::open(drive, content, range).map(|download| download.into_body(path.clone()))
    };
    body.map_err(|error| error.in_file(path))
}

fn read_small(drive: &Drive, content: &Content, may_retry: bool) -> Result<Bytes> {
    let (bytes, check) = match drive.open_blob(content, 0..content.size)? {
        OpenBlob::File(file, check) => {
            let mut bytes = vec![0; content.size as usize];
            let count = disk::read_cached(&file, &mut bytes, 0);
            if count < bytes.len() {
                blocking(|| file.read_exact_at(&mut bytes[count..], count as u64))
                    .map_err(DriveError::unreadable)?;
            }
            (bytes, check)
        }
        OpenBlob::Chunks(chunks, check) => {
            let chunks = blocking(|| Handle::current().block_on(chunks.try_collect()));
            let chunks: Vec<Bytes> =
                chunks.map_err(|error| DriveError::Unavailable("bucket", error.to_string()))?;
            (chunks.concat(), check)
        }
    };
    match check.verify(blake3::hash(&bytes)) {
        Err(_) if may_retry && check.is_cached_copy() => read_small(drive, content, false),
        verified => verified.map(|()| bytes.into()),
    }
}

struct Download {
    chunks: BoxStream<'static, io::Result<Bytes>>,
    bytes_left: u64,
    verification: Verification,
}

/// The check that must pass before the last chunk is sent.
enum Verification {
    SentBytes(Box<blake3::Hasher>, HashCheck),
    WholeFile(File, HashCheck),
    None,
}

impl Download {
    fn open(drive: &Drive, content: &Content, range: Range<u64>) -> Result<Self> {
        let bytes_left = range.end - range.start;
        let affordable = MAX_VERIFIED_BYTES_FOR_RANGE.min(MAX_FILE_TO_RANGE_RATIO * bytes_left);
        let (chunks, check, file) = match drive.open_blob(content, range.clone())? {
            OpenBlob::File(file, check) => {
                let chunks = exchange::from_file(file.try_clone()?, range).into_data_stream();
                (StreamExt::boxed(chunks), check, Some(file))
            }
            OpenBlob::Chunks(chunks, check) => (chunks, check, None),
        };
        let verification = match file {
            _ if bytes_left == content.size => Verification::SentBytes(Box::default(), check),
            Some(file) if content.size <= affordable => Verification::WholeFile(file, check),
            _ => Verification::None,
        };
        Ok(Self {
            chunks,
            bytes_left,
            verification,
        })
    }

    fn into_body(self, path: DrivePath) -> Body {
        let chunks = stream::try_unfold(Some(self), |download| async {
            match download {
                Some(download) => download.next_chunk().await.map(Some),
                None => Ok(None),
            }
        });
        exchange::streamed(chunks.map_err(move |error| {
            tracing::error!(%path, "a download was aborted: {error}");
            io::Error::other(error)
        }))
    }

    /// Returns the next chunk, and the download itself unless that chunk is the last.
    async fn next_chunk(mut self) -> Result<(Bytes, Option<Self>)> {
        let chunk = self
            .chunks
            .try_next()
            .await?
            .ok_or_else(DriveError::damaged)?;
        self.bytes_left = self.bytes_left.saturating_sub(chunk.len() as u64);
        if let Verification::SentBytes(hasher, _) = &mut self.verification {
            hasher.update(&chunk);
        }
        if self.bytes_left > 0 {
            return Ok((chunk, Some(self)));
        }
        match self.verification {
            Verification::SentBytes(hasher, check) => check.verify(hasher.finalize())?,
            Verification::WholeFile(file, check) => {
                let verified = spawn_blocking(move || check.verify_file(&file)).await;
                verified.map_err(io::Error::from)??;
            }
            Verification::None => {}
        }
        Ok((chunk, None))
    }
}
