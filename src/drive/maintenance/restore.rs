//! Replaces a drive with a backup.
//!
//! The new drive is built and verified in a staging folder, while the old one stays intact. Once
//! that folder is renamed, nothing opens the data directory until the two have been swapped. The
//! next restore finishes an interrupted swap.

use std::fs::{self, File, Permissions, TryLockError};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use valise_system::disk;

use super::{BlobStatus, CheckReport, Progress, copy_content, verify_blob};
use crate::blobs::{self, BlobStore};
use crate::catalog::{Catalog, Database};
use crate::hooks::NoHooks;
use crate::open::{CATALOG, INDEX_FOLDER, UNFINISHED_RESTORE, check_owner, has_catalog};
use crate::{Drive, DriveError, Result, Storage};

const STAGING: &str = "restore.partial";
/// The subfolder of the staging folder that collects the old drive's parts. It is moved out once it
/// has them all.
const OLD: &str = "old";
const CATALOG_LOG: &str = "catalog.sqlite-wal";
const PARTS: [&str; 4] = [CATALOG, CATALOG_LOG, "catalog.sqlite-shm", blobs::FOLDER];

pub struct Restored {
    pub report: CheckReport,
    /// The data directories that hold the replaced drives. There are two if an interrupted swap was
    /// finished first.
    pub replaced: Vec<PathBuf>,
}

impl Drive {
    /// Restores `backup` into `directory`. The backup is only read, and may be any data directory
    /// that is not in use.
    pub fn restore_backup(
        backup: &Path,
        directory: &Path,
        progress: Progress<'_>,
    ) -> Result<Restored> {
        let reject = |why: String| Err(DriveError::Invalid(why));
        if !backup.join(CATALOG).is_file() {
            return reject(format!(
                "{} has no {CATALOG}, so it is not a backup",
                backup.display()
            ));
        }
        check_owner(directory, None)?;
        disk::create_private_folder(directory)?;
        if fs::canonicalize(backup)? == fs::canonicalize(directory)? {
            return reject("the backup and the data directory are the same folder".to_owned());
        }
        let _locks = [lock(backup)?, lock(directory)?];
        let device = |path: &Path| fs::metadata(path).map(|folder| folder.dev()).ok();
        if device(&directory.join(blobs::FOLDER))
            .is_some_and(|found| Some(found) != device(directory))
        {
            return reject("its blobs are on another disk; restore to a new --data".to_owned());
        }

        let (staging, ready) = (directory.join(STAGING), directory.join(UNFINISHED_RESTORE));
        let mut replaced = Vec::new();
        if ready.exists() {
            replaced.extend(swap(&ready, directory)?);
        }
        remove_folder(&staging)?;
        let report = stage(backup, &staging, directory, progress).inspect_err(|_| {
            // Report the original error. The next run removes any leftovers.
            let _ = remove_folder(&staging);
        })?;
        disk::create_private_folder(&staging.join(OLD))?;
        disk::sync(&staging)?;
        fs::rename(&staging, &ready)?;
        disk::sync(directory)?;
        replaced.extend(swap(&ready, directory)?);
        Ok(Restored { report, replaced })
    }
}

/// Locks a data directory exclusively. Every open drive holds this lock shared.
fn lock(directory: &Path) -> Result<File> {
    let folder = File::open(directory)?;
    match folder.try_lock() {
        Err(TryLockError::WouldBlock) => Err(DriveError::Invalid(format!(
            "a server or a command is using {}; stop it first",
            directory.display()
        ))),
        _ => Ok(folder),
    }
}

fn stage(
    backup: &Path,
    staging: &Path,
    directory: &Path,
    progress: Progress<'_>,
) -> Result<CheckReport> {
    disk::create_private_folder(staging)?;
    // Copy the catalog first: SQLite writes beside any file it opens, and the backup may be
    // read-only.
    for name in [CATALOG, CATALOG_LOG] {
        if backup.join(name).exists() {
            fs::copy(backup.join(name), staging.join(name))?;
            fs::set_permissions(staging.join(name), Permissions::from_mode(0o600))?;
            disk::sync(&staging.join(name))?;
        }
    }
    let catalog = Database::File(staging.join(CATALOG));
    let integrity_errors =
        |catalog: &Catalog| catalog.read(|reader| reader.sql.integrity_errors(true));
    let opened = match has_catalog(&catalog) {
        Ok(true) => Some(Catalog::open(catalog, &NoHooks)?),
        _ => None,
    };
    let Some(catalog) =
        opened.filter(|catalog| integrity_errors(catalog).is_ok_and(|found| found.is_empty()))
    else {
        let why = "the backup's catalog is damaged, and nothing was changed";
        return Err(DriveError::Invalid(why.to_owned()));
    };
    catalog.detach_blob_store()?;
    drop(catalog);

    let new = Drive::open(staging, Storage::default(), &NoHooks)?;
    let (backup_blobs, current_blobs) = (
        BlobStore::at(backup, None)?,
        BlobStore::at(directory, None)?,
    );
    new.read(|reader| {
        reader.scan_blobs(progress, |blob| {
            // Prefer the old drive's intact blobs: links take no space, and the backup's may be
            // damaged.
            if let BlobStatus::Intact = verify_blob(&current_blobs, blob)? {
                return match new.blobs.link_from(&current_blobs, blob) {
                    true => Ok(BlobStatus::Intact),
                    false => copy_content(blob, &current_blobs, &new.blobs, directory),
                };
            }
            copy_content(blob, &backup_blobs, &new.blobs, directory)
        })
    })
}

/// Swaps the staged drive in. It can be rerun after an interruption at any point. Returns where the
/// old drive went, if there was one.
fn swap(ready: &Path, directory: &Path) -> Result<Option<PathBuf>> {
    let (old, mut replaced) = (ready.join(OLD), None);
    if old.exists() {
        remove_folder(&directory.join(INDEX_FOLDER))?;
        move_parts(directory, &old)?;
        if fs::read_dir(&old)?.next().is_none() {
            fs::remove_dir(&old)?;
        } else {
            let mut names = (1_u32..).map(|number| directory.join(format!("replaced-{number}")));
            let free = names
                .find(|name| !name.exists())
                .expect("some number is free");
            fs::rename(&old, &free)?;
            replaced = Some(free);
        }
        disk::sync(ready)?;
    }
    move_parts(ready, directory)?;
    fs::remove_dir_all(ready)?;
    disk::sync(directory)?;
    Ok(replaced)
}

fn move_parts(from: &Path, to: &Path) -> Result<()> {
    for name in PARTS.iter().filter(|name| from.join(name).exists()) {
        fs::rename(from.join(name), to.join(name))?;
    }
    disk::sync(to)?;
    Ok(disk::sync(from)?)
}

fn remove_folder(folder: &Path) -> Result<()> {
    if folder.exists() {
        fs::remove_dir_all(folder)?;
    }
    Ok(())
}
