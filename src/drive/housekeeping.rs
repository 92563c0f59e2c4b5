//! Giving back the space of what is no longer needed.

use std::time::Duration;

use rusqlite::params;

use super::catalog::Writer;
use super::{BlobId, Drive, Reader, Result};

/// Far longer than a connection may stay silent, or a follower of the log lag behind.
const LONG_AGO: Duration = Duration::from_secs(24 * 3600);

impl Drive {
    /// A blob goes once nothing has referred to it for `blob_grace`, so that readers who found it
    /// earlier can finish.
    pub fn tidy(&self, blob_grace: Duration) -> Result<()> {
        self.catalog.write(|writer| {
            let cutoff = writer.now - LONG_AGO.as_secs().cast_signed();
            writer.execute("DELETE FROM resources WHERE deleted < ?1", [cutoff])?;
            writer.execute(
                "DELETE FROM unreferenced_blobs WHERE blob IN (SELECT blob FROM resources)",
                [],
            )
        })?;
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
            if !self.exists("SELECT 1 FROM resources WHERE blob = ?1", [blob.as_str()])? {
                unreferenced.push(blob);
            }
        }
        Ok(unreferenced)
    }
}
