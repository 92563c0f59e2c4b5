//! Recent content from the bucket, kept on this machine, since workers read files.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, SystemTime};

use tempfile::TempPath;

use super::BlobId;

const MAX_BYTES: u64 = 1 << 30;
/// So that there are not too many files either.
const MIN_ENTRY_BYTES: u64 = 32 << 10;
const MAX_AGE: Duration = Duration::from_secs(3600);

pub struct BlobCache {
    pub folder: PathBuf,
    /// Since it was last trimmed.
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

    /// A second name for the copy, which no trimming takes away.
    pub fn pin(&self, id: &BlobId, scratch: &Path) -> Option<TempPath> {
        let link = |name: &Path| fs::hard_link(self.path(id), name);
        Some(
            tempfile::Builder::new()
                .make_in(scratch, link)
                .ok()?
                .into_temp_path(),
        )
    }

    /// What cannot be kept is fetched again.
    pub fn add(&self, id: &BlobId, file: &Path, size: u64) {
        if self
            .added
            .fetch_add(size.max(MIN_ENTRY_BYTES), Ordering::Relaxed)
            > MAX_BYTES / 4
        {
            let _ = self.trim();
        }
        // An earlier copy may be damaged.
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
                // Another process may have been first.
                let _ = fs::remove_file(path);
            }
        }
        Ok(())
    }
}
