//! Garbage collection of unreferenced blobs, expired history and old log entries.

use std::time::Duration;

use crate::catalog::Writer;
use crate::history::name_reuse::SAVE_WINDOW_SECONDS;
use crate::sql::params;
use crate::{BlobId, Counter, Drive, NodeTask, Reader, Result};

/// The log is kept as long as the change feed, but has at least this many entries, for sync
/// clients.
const MIN_LOG_ENTRIES: u64 = 1_000;
/// The age at which an upload counts as abandoned, far longer than a connection may stay idle.
const ABANDONED_UPLOAD_AGE: Duration = Duration::from_secs(24 * 3600);
/// Blob removal blocks writes, and in a bucket each removal takes a request.
const BUCKET_REMOVALS_PER_TRANSACTION: usize = 8;
const REMOVALS_PER_TRANSACTION: usize = 500;

impl Drive {
    /// Removes expired rows, abandoned uploads and unreferenced blobs. A blob is removed after
    /// being unreferenced for `blob_grace`, so that readers who found it earlier can finish.
    /// `recipe` identifies the extractions that are still current.
    pub fn clean_up(&self, blob_grace: Duration, recipe: &str) -> Result<()> {
        let Some(_cleanup_lock) = self.try_lock_task(NodeTask::Cleanup)? else {
            return self.blobs.remove_abandoned(ABANDONED_UPLOAD_AGE);
        };
        self.catalog.write(|writer| writer.drop_expired_rows())?;
        self.blobs.remove_abandoned(ABANDONED_UPLOAD_AGE)?;
        self.blobs.for_each_batch(|blobs| {
            let candidates = self.read(|reader| reader.unreferenced(blobs))?;
            self.collect_blobs(&candidates, self.blobs.grace(blob_grace))
        })?;
        match self.shares_extractions() {
            true => self.prune_extractions(Some(recipe)),
            false => Ok(()),
        }
    }

    /// Removes what erased files have left in the blob store and in the catalog's files.
    /// Any unreferenced blob may be a draft of such a file, so all go.
    pub fn finish_erasing(&self) -> Result<()> {
        let counters = || {
            self.read(|reader| {
                Ok((
                    reader.counter(Counter::Erased)?,
                    reader.counter(Counter::ErasedFromStorage)?,
                ))
            })
        };
        let (erased, done) = counters()?;
        if done < erased {
            let _gc_lock = self.lock_task(NodeTask::GarbageCollection)?;
            if counters()?.1 < erased {
                self.remove_unreferenced_now()?;
                if self.shares_extractions() {
                    self.prune_extractions(None)?;
                }
                self.catalog.database.for_writing()?.wipe_free_space()?;
                self.set_counter(Counter::ErasedFromStorage, erased)?;
            }
        }
        self.blobs.retain_cached(|blob| self.is_in_use(blob))
    }

    fn remove_unreferenced_now(&self) -> Result<()> {
        self.keep_orphans_if_older()?;
        let grace = self.blobs.grace(Duration::ZERO);
        let mut candidates = Vec::new();
        self.blobs.for_each_batch(|blobs| {
            self.read(|reader| reader.unreferenced(blobs))
                .map(|found| candidates.extend(found))
        })?;
        self.collect_locked(&candidates, grace)?;
        if !grace.is_zero() {
            std::thread::sleep(grace + Duration::from_secs(1));
            self.collect_locked(&candidates, grace)?;
        }
        Ok(())
    }

    pub(crate) fn collect_blobs(&self, candidates: &[BlobId], grace: Duration) -> Result<()> {
        let gc_lock =
            (!candidates.is_empty()).then(|| self.try_lock_task(NodeTask::GarbageCollection));
        let Some(_gc_lock) = gc_lock.transpose()?.flatten() else {
            return Ok(());
        };
        self.collect_locked(candidates, grace)
    }

    fn collect_locked(&self, candidates: &[BlobId], grace: Duration) -> Result<()> {
        let batch_size = match self.blobs.is_bucket() {
            true => BUCKET_REMOVALS_PER_TRANSACTION,
            false => REMOVALS_PER_TRANSACTION,
        };
        candidates.chunks(batch_size).try_for_each(|candidates| {
            self.catalog.write(|writer| {
                let blobs = writer.unreferenced(candidates.to_vec())?;
                (blobs.iter()).try_for_each(|blob| self.collect(writer, blob, grace))
            })
        })
    }

    /// Restarts the grace period of an unreferenced blob.
    pub(crate) fn reset_grace_period(&self, blob: &BlobId) -> Result<()> {
        let (row, id) = ("FROM unreferenced_blobs WHERE blob = ?1", [blob.as_str()]);
        if self.read(|reader| reader.exists(&format!("SELECT 1 {row}"), id))? {
            self.catalog
                .write(|writer| writer.execute(&format!("DELETE {row}"), id))?;
        }
        Ok(())
    }

    fn collect(&self, writer: &Writer<'_>, blob: &BlobId, grace: Duration) -> Result<()> {
        writer.execute(
            "INSERT INTO unreferenced_blobs VALUES (?1, ?2) ON CONFLICT DO NOTHING",
            params![blob.as_str(), writer.now],
        )?;
        let expired = writer.execute(
            "DELETE FROM unreferenced_blobs WHERE blob = ?1 AND since + ?2 <= ?3",
            params![blob.as_str(), grace.as_secs(), writer.now],
        )?;
        if expired > 0 {
            writer.execute("DELETE FROM checksums WHERE blob = ?1", [blob.as_str()])?;
            writer.drop_from_journal(blob)?;
            self.blobs.remove_blob(blob)?;
        }
        Ok(())
    }
}

impl Reader<'_> {
    pub(crate) fn refers_to(&self, blob: &BlobId) -> Result<bool> {
        let sql = "SELECT 1 FROM resources WHERE blob = ?1
                   UNION ALL SELECT 1 FROM revisions WHERE blob = ?1 LIMIT 1";
        self.exists(sql, [blob.as_str()])
    }

    pub(crate) fn unreferenced(&self, blobs: Vec<BlobId>) -> Result<Vec<BlobId>> {
        let mut unreferenced = Vec::new();
        for blob in blobs {
            if !self.refers_to(&blob)? {
                unreferenced.push(blob);
            }
        }
        Ok(unreferenced)
    }
}

impl Writer<'_> {
    fn drop_expired_rows(&self) -> Result<()> {
        let history = self.policy.history_seconds;
        // Even with history disabled, a save must find the file it replaces, and the indexer must
        // see the deletion.
        let deleted_before = self.now - history.max(2 * SAVE_WINDOW_SECONDS);
        let sql = "SELECT MAX(position) FROM resources WHERE deleted < ?1";
        let last: Option<Option<u64>> = self.one(sql, [deleted_before], |row| row.get(0))?;
        if let Some(last) = last.flatten() {
            self.set_counter(Counter::Purged, last.max(self.counter(Counter::Purged)?))?;
            self.execute("DELETE FROM resources WHERE deleted < ?1", [deleted_before])?;
            self.recount_deleted_bytes()?;
        }
        self.execute(
            "DELETE FROM revisions WHERE replaced <= ?1",
            [self.now - history],
        )?;
        self.execute("DELETE FROM locks WHERE expires < ?1", [self.now])?;
        self.execute(
            "DELETE FROM unreferenced_blobs
             WHERE EXISTS (SELECT 1 FROM resources r WHERE r.blob = unreferenced_blobs.blob)
                OR EXISTS (SELECT 1 FROM revisions v WHERE v.blob = unreferenced_blobs.blob)",
            (),
        )?;
        self.execute("DELETE FROM links WHERE expires < ?1", [self.now])?;
        self.execute("DELETE FROM edits WHERE time <= ?1", [self.now - history])?;
        self.trim_audit_trail()?;
        self.trim_patches()?;
        self.trim_contexts()?;
        self.trim_events()?;
        self.trim_log()
    }

    fn trim_log(&self) -> Result<()> {
        let sql = "SELECT position - 1 FROM changes WHERE time >= ?1 ORDER BY position LIMIT 1";
        let cutoff = self.now - self.policy.changes_seconds;
        let end = self.counter(Counter::Position)?;
        let last_old = self.one(sql, [cutoff], |row| row.get(0))?.unwrap_or(end);
        let last_old = last_old.min(end.saturating_sub(MIN_LOG_ENTRIES));
        // A save in progress must still find the departure from the name that it vacated.
        let sql = "DELETE FROM changes WHERE position <= ?1
                   AND (time < ?2 OR position NOT IN (SELECT position FROM departures))";
        if self.execute(sql, params![last_old, self.now - 2 * SAVE_WINDOW_SECONDS])? > 0 {
            let trimmed = self.counter(Counter::LogTrimmed)?;
            self.set_counter(Counter::LogTrimmed, last_old.max(trimmed))?;
        }
        Ok(())
    }
}
