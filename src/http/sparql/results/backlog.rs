//! Keeps on disk the part of a result that its client has not read yet. The query can then finish
//! and release its snapshot, which would otherwise keep the index from reusing its pages.

use std::collections::VecDeque;
use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering};

use bytes::Bytes;
use valise_system::disk;

const MAX_BYTES: u64 = 1 << 30;
/// The limit on all backlogs together.
const MAX_TOTAL_BYTES: u64 = 4 << 30;

static TOTAL_BYTES: AtomicU64 = AtomicU64::new(0);

/// A queue of chunks in a temporary file.
pub struct Backlog {
    folder: PathBuf,
    file: Option<File>,
    /// The offset and length of each unread chunk.
    chunks: VecDeque<(u64, usize)>,
    /// The size of the file, which is part of [`TOTAL_BYTES`].
    size: u64,
}

impl Backlog {
    pub fn in_folder(folder: PathBuf) -> Self {
        Self {
            folder,
            file: None,
            chunks: VecDeque::new(),
            size: 0,
        }
    }

    /// Fails if there is no room. Backlogs leave at least half of the free disk space to uploads.
    pub fn push(&mut self, chunk: &[u8]) -> io::Result<()> {
        let length = chunk.len() as u64;
        let total = TOTAL_BYTES.load(Ordering::Relaxed) + length;
        if self.size + length > MAX_BYTES
            || total > MAX_TOTAL_BYTES.min(disk::available_bytes(&self.folder)?)
        {
            return Err(io::ErrorKind::StorageFull.into());
        }
        let file = match &mut self.file {
            Some(file) => file,
            none => none.insert(tempfile::tempfile_in(&self.folder)?),
        };
        file.write_all_at(chunk, self.size)?;
        self.chunks.push_back((self.size, chunk.len()));
        self.size += length;
        TOTAL_BYTES.fetch_add(length, Ordering::Relaxed);
        Ok(())
    }

    pub fn pop(&mut self) -> io::Result<Option<Bytes>> {
        let (Some(file), Some((offset, length))) = (&self.file, self.chunks.pop_front()) else {
            return Ok(None);
        };
        let mut chunk = vec![0; length];
        file.read_exact_at(&mut chunk, offset)?;
        if self.chunks.is_empty() {
            self.remove_file();
        }
        Ok(Some(chunk.into()))
    }

    fn remove_file(&mut self) {
        self.file = None;
        TOTAL_BYTES.fetch_sub(std::mem::take(&mut self.size), Ordering::Relaxed);
    }
}

impl Drop for Backlog {
    fn drop(&mut self) {
        self.remove_file();
    }
}
