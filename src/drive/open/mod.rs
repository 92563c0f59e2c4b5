//! Opens a drive, wherever its catalog and blobs are stored.

mod identity;

use std::fs;
use std::num::NonZeroUsize;
use std::path::Path;

use parking_lot::{Condvar, Mutex};
use valise_system::disk;

pub(super) use identity::MARKER;

use crate::blobs::{self, BlobStore};
use crate::catalog::{Catalog, Database};
use crate::{Drive, DriveError, PostgresUrl, PropertyHooks, Result};

/// The embedded catalog in a data directory.
pub const CATALOG: &str = "catalog.sqlite";
/// The folder of derived data in a data directory.
pub const INDEX_FOLDER: &str = "index";
/// The folder that exists while a restore is swapping a backup in.
pub(crate) const UNFINISHED_RESTORE: &str = "restore.unfinished";
pub(crate) const RESTORE_HINT: &str = "restore a backup with `valise restore-backup SRC`";

/// The locations of a drive's catalog and blobs, where they are not in its data directory.
#[derive(Default)]
pub struct Storage<'a> {
    /// A PostgreSQL database, and the maximum number of read connections.
    pub catalog: Option<(PostgresUrl, NonZeroUsize)>,
    /// An `s3://bucket/prefix` URL or a folder path.
    pub blobs: Option<&'a str>,
}

impl Storage<'_> {
    fn database(&self, directory: &Path) -> Database {
        match &self.catalog {
            Some((url, connections)) => Database::Server(Box::new(url.clone()), *connections),
            None => Database::File(directory.join(CATALOG)),
        }
    }
}

impl Drive {
    /// Opens a drive, creating it or upgrading its format as needed.
    pub fn open(
        directory: &Path,
        storage: Storage<'_>,
        hooks: &'static dyn PropertyHooks,
    ) -> Result<Self> {
        Self::exists(directory, &storage)?;
        let drive = Self {
            directory: directory.to_owned(),
            blobs: BlobStore::open(directory, storage.blobs)?,
            catalog: Catalog::open(storage.database(directory), hooks)?,
            written: Mutex::new(false),
            wake: Condvar::new(),
        };
        drive.pair_with_blob_store()?;
        match drive.flush_journal() {
            // The entries stay, and a full disk must not keep anyone from deleting.
            Ok(()) | Err(DriveError::DiskFull) => Ok(drive),
            Err(error) => Err(error),
        }
    }

    /// Returns whether a drive exists, without creating anything. Fails if the drive must not be
    /// opened, or if only remains of one are left.
    pub fn exists(directory: &Path, storage: &Storage<'_>) -> Result<bool> {
        check_owner(directory, storage.blobs)?;
        if directory.join(UNFINISHED_RESTORE).exists() {
            let why = "restoring a backup has not finished; run `valise restore-backup SRC` again";
            return Err(DriveError::Invalid(why.to_owned()));
        }
        let database = storage.database(directory);
        if has_catalog(&database)? {
            return Ok(true);
        }
        let (blobs, is_sqlite) = (
            BlobStore::at(directory, storage.blobs)?,
            storage.catalog.is_none(),
        );
        let has_remains = blobs.marker()?.is_some()
            || !blobs.is_empty()?
            || (is_sqlite && directory.join(INDEX_FOLDER).exists());
        // Another process may have created it meanwhile.
        if !has_remains || has_catalog(&database)? {
            return Ok(has_remains);
        }
        Err(DriveError::Invalid(
            match is_sqlite && !blobs.is_external() {
                true => format!(
                    "{CATALOG} is missing or empty, but a drive was here; {RESTORE_HINT}, or give a new drive a new --data"
                ),
                false => format!(
                    "the catalog is missing or empty, but a drive was here, with its content in {blobs}; \
                 see --catalog and --blobs, or {RESTORE_HINT} to a new --data and migrate that"
                ),
            },
        ))
    }
}

pub(crate) fn has_catalog(database: &Database) -> Result<bool> {
    // SQLite would delete the write-ahead log of an empty file, and that log may be all that is
    // left.
    if let Database::File(path) = database
        && (!path.try_exists()? || fs::metadata(path)?.len() == 0)
    {
        return Ok(false);
    }
    Ok(database.for_reading()?.format_version()? > 0)
}

/// Fails if this process runs as another user than the drive's owner. The server could not use the
/// files that it would leave, even as root.
pub fn check_owner(directory: &Path, blobs: Option<&str>) -> Result<()> {
    let own = [CATALOG, blobs::INCOMING].map(|name| directory.join(name));
    if let Some(part) = own.iter().find(|part| part.exists()) {
        disk::check_owner(part, directory)?;
    }
    match blobs.map(Path::new) {
        Some(shared) => Ok(disk::check_owner(&shared.join(blobs::MARKER), shared)?),
        None => Ok(()),
    }
}
