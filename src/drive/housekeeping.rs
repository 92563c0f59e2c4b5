//! Giving back the space of what is no longer needed.

use std::time::Duration;

use rusqlite::params;

use super::catalog::Writer;
use super::saves::SAVE_SECONDS;
use super::{BlobId, Counter, Drive, Reader, Result};

const LOG_SECONDS: i64 = 30 * 24 * 3600;
/// Far longer than a connection may stay silent.
const LONG_AGO: Duration = Duration::from_secs(24 * 3600);

impl Drive {
    /// A blob goes once nothing has referred to it for `blob_grace`, so that readers who found it
    /// earlier can finish.
    pub fn tidy(&self, blob_grace: Duration) -> Result<()> {
        self.catalog.write(|writer| writer.drop_expired_rows())?;
        self.blobs.remove_abandoned(LONG_AGO)?;
        self.blobs.each_group(|blobs| {
            let suspects = self.read(|reader| reader.unreferenced(blobs))?;
            if suspects.is_empty() {
                return Ok(());
            }
            self.catalog.write(|writer| {
                let blobs = writer.unreferenced(suspects)?;
                blobs
                    .iter()
                    .try_for_each(|blob| self.collect(writer, blob, blob_grace))
            })
        })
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
            self.blobs.remove(blob)?;
        }
        Ok(())
    }
}

impl Reader<'_> {
    fn unreferenced(&self, blobs: Vec<BlobId>) -> Result<Vec<BlobId>> {
        let mut unreferenced = Vec::new();
        for blob in blobs {
            let sql = "SELECT 1 FROM resources WHERE blob = ?1 UNION ALL SELECT 1 FROM revisions WHERE blob = ?1";
            if !self.exists(sql, [blob.as_str()])? {
                unreferenced.push(blob);
            }
        }
        Ok(unreferenced)
    }
}

impl Writer<'_> {
    fn drop_expired_rows(&self) -> Result<()> {
        let history = self.policy.history_seconds;
        // Even with no history, a save must find what it replaces, and the indexer see it go.
        let deleted_before = self.now - history.max(2 * SAVE_SECONDS);
        self.execute("DELETE FROM resources WHERE deleted < ?1", [deleted_before])?;
        self.execute(
            "DELETE FROM revisions WHERE replaced <= ?1",
            [self.now - history],
        )?;
        self.execute("DELETE FROM locks WHERE expires < ?1", [self.now])?;
        self.execute(
            "DELETE FROM unreferenced_blobs
             WHERE blob IN (SELECT blob FROM resources) OR blob IN (SELECT blob FROM revisions)",
            [],
        )?;
        self.trim_events()?;
        let sql = "SELECT MAX(position) FROM changes WHERE time < ?1";
        let last_old: Option<u64> = self
            .one(sql, [self.now - LOG_SECONDS], |row| row.get(0))?
            .flatten();
        if let Some(last_old) = last_old {
            self.execute("DELETE FROM changes WHERE position <= ?1", [last_old])?;
            self.set_counter(
                Counter::Trimmed,
                last_old.max(self.counter(Counter::Trimmed)?),
            )?;
        }
        Ok(())
    }
}
