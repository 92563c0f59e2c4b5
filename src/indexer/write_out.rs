//! Writes patched files out once no one has changed them for a while.

use std::thread;
use std::time::Duration;

use rustc_hash::FxHashSet;
use valise_drive::{Content, DriveError, Resource};

use crate::Indexer;

const INTERVAL: Duration = Duration::from_secs(1);
/// A file counts as quiet after this many seconds, and one more for each `BYTES_PER_QUIET_SECOND`. So
/// occasional updates of a large file do not each cost a copy of it.
const MIN_QUIET_SECONDS: u64 = 2;
const MAX_QUIET_SECONDS: u64 = 3600;
const BYTES_PER_QUIET_SECOND: u64 = 100_000;

impl Indexer {
    /// Returns content whose blob has all its bytes.
    pub fn write_out(&self, content: &Content) -> valise_drive::Result<Content> {
        self.pipeline.write_out(content)
    }

    /// Writes a file out for a listing. If that fails, its size stays unknown, and a download says why.
    pub fn settle(&self, file: &mut Resource) {
        if let Some(content) = file.content.as_mut().filter(|content| content.patches > 0)
            && let Ok(written) = self.write_out(content)
        {
            *content = written;
        }
    }

    /// Like [`Self::settle`], for all the patched files that are wanted.
    pub fn settle_all(&self, is_wanted: impl Fn(&Resource) -> bool) -> valise_drive::Result<()> {
        let files = self.drive.read(|reader| reader.patched_files())?;
        files
            .into_iter()
            .filter(is_wanted)
            .for_each(|mut file| self.settle(&mut file));
        Ok(())
    }

    pub(crate) fn write_out_quiet_files(&self) {
        let mut damaged = FxHashSet::default();
        loop {
            thread::sleep(INTERVAL);
            // The follower reports an outage.
            let files = self
                .drive
                .read(|reader| reader.patched_files())
                .unwrap_or_default();
            let now = jiff::Timestamp::now().as_second();
            for file in files {
                let quiet = (MIN_QUIET_SECONDS + file.size() / BYTES_PER_QUIET_SECOND)
                    .min(MAX_QUIET_SECONDS);
                let Some(content) = file.content.filter(|content| {
                    now - file.saved > quiet.cast_signed() && !damaged.contains(content.version())
                }) else {
                    continue;
                };
                if let Err(error) = self.write_out(&content) {
                    tracing::warn!(path = %file.path, "a file's updates could not be written out: {error}");
                    match error {
                        DriveError::Damaged { .. } => {
                            _ = damaged.insert(content.version().to_owned())
                        }
                        _ => thread::sleep(60 * INTERVAL),
                    }
                }
            }
        }
    }
}
