//! Streams a stored file in chunks.

use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::unix::fs::FileExt;

use bytes::Bytes;
use futures_util::stream;

use super::{Body, streamed};

const CHUNK_BYTES: u64 = 256 << 10;

/// Streams `range` of a file. The transfer is aborted if the file is too short.
pub fn from_file(file: File, range: Range<u64>) -> Body {
    streamed(stream::try_unfold(
        (file, range),
        |(file, range)| async move {
            if range.is_empty() {
                return Ok(None);
            }
            let chunk = read(
                file,
                range.start,
                (range.end - range.start).min(CHUNK_BYTES),
            )
            .await;
            let (file, bytes) = chunk
                .inspect_err(|error| tracing::error!("a stored file could not be read: {error}"))?;
            let rest = range.start + bytes.len() as u64..range.end;
            Ok(Some((Bytes::from(bytes), (file, rest))))
        },
    ))
}

/// Reads from the page cache if possible, since that is cheaper than handing over to a blocking
/// thread.
async fn read(file: File, offset: u64, length: u64) -> io::Result<(File, Vec<u8>)> {
    let mut bytes = vec![0; length as usize];
    if let count @ 1.. = valise_system::disk::read_cached(&file, &mut bytes, offset) {
        bytes.truncate(count);
        return Ok((file, bytes));
    }
    let read = move || {
        file.read_exact_at(&mut bytes, offset)
            .map(|()| (file, bytes))
    };
    tokio::task::spawn_blocking(read).await?
}
