//! Writes backups. A backup may replace only an earlier state of the same drive.
//!
//! Each run first adds a random token to the drive's catalog, and so to the copy too. A catalog
//! that has all of a backup's tokens descends from it. Another drive's catalog, or an older one,
//! lacks some.

use std::fs::{self, File, OpenOptions};
use std::io::{self, Write};
use std::path::Path;

use valise_system::disk;

use super::{BlobStatus, CheckReport, Progress, copy_content, verify_blob};
use crate::blobs::BlobStore;
use crate::catalog::{Catalog, Database, copy};
use crate::hooks::NoHooks;
use crate::open::{CATALOG, MARKER};
use crate::sql::params;
use crate::{Counter, Drive, DriveError, NodeTask, Reader, Result, Storage, random_secret};

/// The file that identifies a folder as a backup. It holds the first run's token, which identifies
/// the drive even if the backup's catalog is lost.
pub const BACKUP_MARKER: &str = "backup";
const NEW_CATALOG: &str = "catalog.partial";
/// The prefix of the tokens' rows in `counters`, a table that every copy of a catalog includes.
const TOKEN_PREFIX: &str = "backup:";

/// The facts that identify a catalog's origin and how far its log has advanced.
struct Ancestry {
    tokens: Vec<String>,
    created: Option<i64>,
    position: u64,
    last_change: Option<(i64, String)>,
}

impl Drive {
    /// Makes `destination` a data directory with the drive's current state. An earlier backup there
    /// stays valid until the new one is complete, and its intact blobs are not copied again.
    pub fn back_up(&self, destination: &Path, progress: Progress<'_>) -> Result<CheckReport> {
        self.verify_catalog()?;
        let _marker = self.lock_backup_folder(destination)?;
        let _gc_lock = self.lock_task_shared(NodeTask::GarbageCollection)?;
        let (copies, new) = (
            BlobStore::open(destination, None)?,
            destination.join(NEW_CATALOG),
        );
        let (began, copy) = (crate::now(), self.catalog.copy_to(&new)?);
        let report = copy.read(|reader| {
            reader.scan_blobs(progress, |blob| match verify_blob(&copies, blob)? {
                BlobStatus::Intact => Ok(BlobStatus::Intact),
                _ => copy_content(blob, &self.blobs, &copies, destination),
            })
        })?;
        if let Some(marker) = copies.marker()? {
            let sql = "INSERT INTO installation VALUES (?1, ?2)";
            copy.write(|writer| writer.execute(sql, [MARKER, &marker]))?;
        }
        // Closing the copy checkpoints its write-ahead log into its file.
        drop(copy);
        let catalog = destination.join(CATALOG);
        copy::remove_logs(&catalog)?;
        fs::rename(new, &catalog)?;
        disk::sync(destination)?;
        Catalog::open(Database::File(catalog), &NoHooks)?.read(|reader| {
            copies.for_each_batch(|blobs| {
                (reader.unreferenced(blobs)?.iter()).try_for_each(|blob| copies.remove_blob(blob))
            })
        })?;
        let (sql, folder) = (
            "INSERT INTO backups VALUES (?1, ?2) ON CONFLICT (destination) DO UPDATE SET time = ?2",
            fs::canonicalize(destination)?.display().to_string(),
        );
        match self
            .catalog
            .write(|writer| writer.execute(sql, params![folder, began]))
        {
            Ok(_) | Err(DriveError::DiskFull) => {}
            Err(error) => return Err(error),
        }
        // Opening the backup pairs its catalog with its blob store.
        Self::open(destination, Storage::default(), &NoHooks).map(|_| report)
    }

    /// Checks that this drive may be backed up to `destination`, and returns the locked marker
    /// file.
    fn lock_backup_folder(&self, destination: &Path) -> Result<File> {
        let reject = |why: &str| Err(DriveError::Invalid(why.to_owned()));
        let mut options = OpenOptions::new();
        let options = options.read(true).append(true).create(true);
        let mut marker = options.open(destination.join(BACKUP_MARKER))?;
        if marker.try_lock().is_err() {
            return reject("another backup is writing to it");
        }
        let first = io::read_to_string(&marker)?;
        let earlier = Ancestry::of_file(&destination.join(CATALOG));
        let may_write = self.read(|reader| match &earlier {
            Some(earlier) => reader.descends_from(earlier),
            None if first.is_empty() => BlobStore::at(destination, None)?.is_empty(),
            None => reader.has_token(&first),
        })?;
        if !may_write {
            return reject(
                "it holds another drive, or a later state of this one than the catalog knows; \
                 choose another folder, or restore it with `valise restore-backup`",
            );
        }
        let token = format!("{TOKEN_PREFIX}{}", random_secret()?);
        let sql = "INSERT INTO counters VALUES (?1, ?2)";
        match (self.catalog).write(|writer| writer.execute(sql, params![token, writer.now])) {
            // A full disk must not prevent a backup. The log position still shows the catalog's
            // age.
            Err(DriveError::DiskFull) => {}
            Err(error) => return Err(error),
            Ok(_) if first.is_empty() => {
                marker.write_all(token.as_bytes())?;
                marker.sync_all()?;
            }
            Ok(_) => {}
        }
        Ok(marker)
    }
}

impl Ancestry {
    /// Returns `None` if there is no readable catalog. It is not migrated, since it may belong to
    /// another drive.
    fn of_file(catalog: &Path) -> Option<Self> {
        let sql = Database::File(catalog.to_owned()).for_reading().ok()?;
        let reader = Reader::new(&*sql);
        let position = reader.counter(Counter::Position).ok()?;
        let tokens = "SELECT name FROM counters WHERE name LIKE ?1 || '%'";
        Some(Self {
            tokens: reader.all(tokens, [TOKEN_PREFIX], |row| row.get(0)).ok()?,
            created: reader.drive_created().ok()?,
            last_change: reader.change_at(position).ok()?,
            position,
        })
    }
}

/// A backup that was made of this drive.
pub struct BackupRecord {
    /// Its folder, which earlier storage formats did not record.
    pub destination: Option<String>,
    pub time: i64,
}

impl Reader<'_> {
    /// Returns the last run into each backup folder.
    pub fn backups(&self) -> Result<Vec<BackupRecord>> {
        let sql = "SELECT destination, time FROM backups
            UNION ALL SELECT NULL, MAX(value) FROM counters WHERE name LIKE ?1 || '%'
                HAVING COUNT(*) > 0 AND NOT EXISTS (SELECT 1 FROM backups)
            ORDER BY 2";
        self.all(sql, [TOKEN_PREFIX], |row| {
            Ok(BackupRecord {
                destination: row.get(0)?,
                time: row.get(1)?,
            })
        })
    }

    fn descends_from(&self, earlier: &Ancestry) -> Result<bool> {
        for token in &earlier.tokens {
            if !self.has_token(token)? {
                return Ok(false);
            }
        }
        // The log may have been trimmed since.
        let change = self.change_at(earlier.position)?;
        Ok(self.drive_created()? == earlier.created
            && self.counter(Counter::Position)? >= earlier.position
            && (change.is_none() || change == earlier.last_change))
    }

    fn has_token(&self, token: &str) -> Result<bool> {
        self.exists("SELECT 1 FROM counters WHERE name = ?1", [token])
    }

    pub(crate) fn drive_created(&self) -> Result<Option<i64>> {
        self.one("SELECT created FROM resources WHERE id = 1", (), |row| {
            row.get(0)
        })
    }
}
