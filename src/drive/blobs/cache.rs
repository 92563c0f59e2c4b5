//! A local cache of recent blobs from the bucket, since workers need files to read.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, SystemTime};

use tempfile::TempPath;

use super::BlobId;

const MAX_BYTES: u64 = 1 << 30;
/// Each entry counts as at least this large, which also limits the number of files.
const MIN_ENTRY_BYTES: u64 = 32 << 10;
const MAX_AGE: Duration = Duration::from_secs(3600);

pub struct BlobCache {
    pub folder: PathBuf,
    /// The bytes added since the last trim.
    added: AtomicU64,
}

impl BlobCache {
    pub fn new(folder: PathBuf) -> Self {
        Self {
            folder,
            added: AtomicU64::new(0),
        }
    }

    pub fn path(&self, id: &BlobId) -> PathBuf {
        self.folder.join(id.as_str())
    }

    /// Returns a temporary hard link to a cached blob, so that trimming cannot remove it.
    pub fn pin(&self, id: &BlobId, scratch: &Path) -> Option<TempPath> {
        let link = |name: &Path| fs::hard_link(self.path(id), name);
        Some(
            tempfile::Builder::new()
                .make_in(scratch, link)
                .ok()?
                .into_temp_path(),
        )
    }

    /// Caches a blob. Errors are ignored, since an uncached blob is simply fetched again.
    pub fn add(&self, id: &BlobId, file: &Path, size: u64) {
        if self
            .added
            .fetch_add(size.max(MIN_ENTRY_BYTES), Ordering::Relaxed)
            > MAX_BYTES / 4
        {
            let _ = self.trim();
        }
        // An existing entry may be damaged.
        let _ = fs::remove_file(self.path(id));
        let _ = fs::hard_link(file, self.path(id));
    }

    pub fn trim(&self) -> io::Result<()> {
        self.added.store(0, Ordering::Relaxed);
        let files = fs::read_dir(&self.folder)?.flatten().filter_map(|entry| {
            let metadata = entry.metadata().ok()?;
            Some((
                metadata.modified().ok()?,
                metadata.len().max(MIN_ENTRY_BYTES),
                entry.path(),
            ))
        });
        let (mut files, mut total) = (Vec::from_iter(files), 0);
        files.sort_unstable_by(|a, b| b.cmp(a));
        for (modified, size, path) in files {
            total += size;
            if total > MAX_BYTES || modified + MAX_AGE < SystemTime::now() {
                // Another process may have removed it already.
                let _ = fs::remove_file(path);
            }
        }
        Ok(())
    }
}
