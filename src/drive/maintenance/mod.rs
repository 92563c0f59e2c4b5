//! Operations that read all of a drive's content: check, backup, restore and migration.

mod backup;
pub mod fixity;
pub mod garbage_collection;
mod migration;
mod restore;

use std::path::Path;
use std::{fs, io};

pub use backup::{BACKUP_MARKER, BackupRecord};

use valise_system::parallel::map_concurrently;

use crate::blobs::BlobStore;
use crate::open::RESTORE_HINT;
use crate::{BlobId, Drive, DriveError, DrivePath, NodeTask, Reader, Result};

const DAMAGED_FOLDER: &str = "damaged";
const BLOBS_PER_BATCH: usize = 64;

/// The result of a scan of all of a drive's content.
#[derive(Default)]
pub struct CheckReport {
    pub users: u64,
    pub files: u64,
    /// The number of distinct blobs in files and their history. `bytes` is their total size.
    pub blobs: u64,
    pub bytes: u64,
    /// The number of blobs that had to be copied.
    pub copied: u64,
    pub damage: Vec<Damage>,
}

/// A blob that is missing or corrupt.
pub struct Damage {
    pub cause: String,
    pub users: Vec<BlobReference>,
}

pub struct BlobReference {
    pub path: DrivePath,
    /// Whether the reference is from an earlier revision or a deleted file.
    pub is_history: bool,
}

/// A callback that receives the number of blobs done and the total.
pub type Progress<'a> = &'a dyn Fn(u64, u64);

/// The result of verifying or copying one blob.
enum BlobStatus {
    Intact,
    Copied,
    Damaged(String),
}

impl Drive {
    /// Verifies the catalog, and every blob of the files and their history.
    pub fn check(&self, progress: Progress<'_>) -> Result<CheckReport> {
        self.verify_catalog()?;
        let _gc_lock = self.lock_task_shared(NodeTask::GarbageCollection)?;
        self.read(|reader| reader.scan_blobs(progress, |blob| verify_blob(&self.blobs, blob)))
    }

    /// Fails if the database's integrity check finds the catalog damaged.
    pub fn verify_catalog(&self) -> Result<()> {
        self.check_integrity(true)
    }

    /// Like [`Self::verify_catalog`], but does not compare each index with its table.
    pub fn verify_catalog_quickly(&self) -> Result<()> {
        self.check_integrity(false)
    }

    fn check_integrity(&self, thorough: bool) -> Result<()> {
        // A pooled connection could answer from its cache instead of the file.
        match self
            .catalog
            .database
            .for_reading()?
            .integrity_errors(thorough)?
            .first()
        {
            Some(finding) => Err(DriveError::Catalog(format!(
                "it is damaged ({}); {RESTORE_HINT}",
                finding.replace('\n', " ")
            ))),
            None => Ok(()),
        }
    }
}

/// Copies a blob between stores. Damaged content is saved in a folder within `directory`, and
/// replaces nothing in `copies`.
fn copy_content(
    blob: &BlobId,
    originals: &BlobStore,
    copies: &BlobStore,
    directory: &Path,
) -> Result<BlobStatus> {
    let mut upload = copies.begin_upload()?;
    let finding = classify_read(originals.copy_to(blob, &mut upload), BlobStatus::Copied)?;
    let copy = upload.finish()?;
    if let BlobStatus::Copied = finding {
        copies.commit(copy)?;
    } else if copy.size > 0 {
        // Most of it may be recoverable, but the next run must not take it for intact.
        let aside = directory.join(DAMAGED_FOLDER);
        fs::create_dir_all(&aside)?;
        fs::copy(copy.path(), aside.join(blob.as_str()))?;
    }
    Ok(finding)
}

fn verify_blob(blobs: &BlobStore, blob: &BlobId) -> Result<BlobStatus> {
    classify_read(blobs.copy_to(blob, &mut io::sink()), BlobStatus::Intact)
}

/// Converts the result of reading a blob into its status. Errors that say nothing about the content
/// are passed on.
fn classify_read(read: Result<()>, on_success: BlobStatus) -> Result<BlobStatus> {
    match read {
        Ok(()) => Ok(on_success),
        Err(DriveError::Damaged { cause, .. }) => Ok(BlobStatus::Damaged(cause)),
        Err(DriveError::Io(error)) => Ok(BlobStatus::Damaged(
            DriveError::unreadable(error).to_string(),
        )),
        Err(error) => Err(error),
    }
}

impl Reader<'_> {
    fn scan_blobs(
        &self,
        progress: Progress<'_>,
        visit: impl Fn(&BlobId) -> Result<BlobStatus> + Sync,
    ) -> Result<CheckReport> {
        let count = |rows: &str| {
            let count = self.one(&format!("SELECT COUNT(*) FROM {rows}"), (), |row| {
                row.get(0)
            });
            count.map(Option::unwrap_or_default)
        };
        let mut report = CheckReport {
            users: self.users()?.len() as u64,
            files: count("resources WHERE blob IS NOT NULL AND deleted IS NULL")?,
            blobs: count(
                "(SELECT blob FROM resources WHERE blob IS NOT NULL
                  UNION SELECT blob FROM revisions) contents",
            )?,
            ..CheckReport::default()
        };
        let (mut done, mut last) = (0, String::new());
        loop {
            let batch = self.blobs_after(&last)?;
            let Some((end, _)) = batch.last() else {
                return Ok(report);
            };
            last = end.as_str().to_owned();
            let findings = map_concurrently(&batch, |(blob, _)| visit(blob));
            for ((blob, size), finding) in batch.iter().zip(findings) {
                report.bytes += size;
                match finding? {
                    BlobStatus::Intact => {}
                    BlobStatus::Copied => report.copied += 1,
                    BlobStatus::Damaged(cause) => {
                        let users = self.references_to(blob)?;
                        report.damage.push(Damage { cause, users });
                    }
                }
            }
            done += batch.len() as u64;
            progress(done, report.blobs);
        }
    }

    /// Returns the next batch of referenced blobs with their sizes, in the order of their ids.
    fn blobs_after(&self, last: &str) -> Result<Vec<(BlobId, u64)>> {
        let sql = format!(
            "SELECT blob, MIN(size) FROM (
                SELECT * FROM (SELECT blob, MIN(size) AS size FROM resources WHERE blob > ?1 {0}) a
                UNION ALL
                SELECT * FROM (SELECT blob, MIN(size) AS size FROM revisions WHERE blob > ?1 {0}) b) contents {0}",
            format_args!("GROUP BY blob ORDER BY blob LIMIT {BLOBS_PER_BATCH}")
        );
        self.all(&sql, [last], |row| Ok((BlobId(row.get(0)?), row.get(1)?)))
    }

    pub(crate) fn references_to(&self, blob: &BlobId) -> Result<Vec<BlobReference>> {
        let sql = "SELECT path, deleted IS NOT NULL FROM resources WHERE blob = ?1
                   UNION SELECT r.path, TRUE FROM revisions v JOIN resources r USING (lineage)
                   WHERE v.blob = ?1";
        self.all(sql, [blob.as_str()], |row| {
            Ok(BlobReference {
                path: row.get(0)?,
                is_history: row.get(1)?,
            })
        })
    }
}
