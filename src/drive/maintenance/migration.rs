//! Migrates a drive to other storage.

use super::{BlobStatus, CheckReport, Progress, copy_content, verify_blob};
use crate::{Counter, Drive, DriveError, NodeTask, Reader, Result};

impl Drive {
    /// Copies everything to a drive that has never had users, and verifies each blob by reading it
    /// back. The catalog is copied last, in one transaction, so an interrupted run can be repeated.
    pub fn migrate_to(&self, new: &Self, progress: Progress<'_>) -> Result<CheckReport> {
        if new.read(|reader| reader.has_ever_had_users())? {
            let why =
                "the destination's catalog is in use; give an empty database, or a new --to-data";
            return Err(DriveError::Invalid(why.to_owned()));
        }
        self.verify_catalog()?;
        let _gc_lock = self.lock_task_shared(NodeTask::GarbageCollection)?;
        self.read(|reader| {
            let report = reader.scan_blobs(progress, |blob| {
                if let BlobStatus::Intact = verify_blob(&new.blobs, blob)? {
                    return Ok(BlobStatus::Intact);
                }
                let sent = copy_content(blob, &self.blobs, &new.blobs, &new.directory)?;
                match (sent, verify_blob(&new.blobs, blob)?) {
                    (BlobStatus::Copied, BlobStatus::Damaged(cause)) => Err(DriveError::Invalid(
                        format!("{} failed verification after a blob was copied to it: {cause}", new.blobs),
                    )),
                    (sent, _) => Ok(sent),
                }
            })?;
            // Use a new connection, since the pool's only one may be in use here.
            let sql = self.catalog.database.for_reading()?;
            if Reader::new(&*sql).counter(Counter::Position)?
                != reader.counter(Counter::Position)?
            {
                let why =
                    "the drive changed during the migration; stop whatever writes to it, and run this again";
                return Err(DriveError::Invalid(why.to_owned()));
            }
            new.catalog.replace_rows_from(reader).map(|()| report)
        })
    }
}
