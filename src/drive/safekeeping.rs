//! Backing the drive up, and checking it. Both may run beside the server.

use std::fs::{self, File, TryLockError};
use std::io;
use std::path::Path;

use super::blobs::Blobs;
use super::{BlobId, CATALOG, Drive, DrivePath, Reader, Result};

/// A file in the data directory. While it is locked, no blob is collected.
const HOLD: &str = "hold";
const DAMAGED: &str = "damaged";
const NEW_CATALOG: &str = "catalog.partial";

/// Content that is missing, or no longer what was stored.
pub struct Damage {
    pub cause: String,
    pub users: Vec<ContentUser>,
}

pub struct ContentUser {
    pub path: DrivePath,
    /// An earlier revision, or a deleted file.
    pub is_history: bool,
}

/// Is told how many contents are done, and how many there are.
pub type Progress<'a> = &'a dyn Fn(u64, u64);

impl Drive {
    /// Makes `destination` a data directory with what this one holds now. If it has an earlier
    /// backup, that stays whole until the new one is, and what it has is not copied again.
    pub fn back_up(&self, destination: &Path, progress: Progress<'_>) -> Result<Vec<Damage>> {
        let _hold = self.hold_collection()?;
        let (copies, new) = (Blobs::open(destination)?, destination.join(NEW_CATALOG));
        self.catalog.copy_to(&new)?;
        let damage = super::catalog::read_copy(&new, |reader| {
            reader.each_content(progress, |blob, size| {
                if fs::metadata(copies.path(blob)).is_ok_and(|it| it.len() == size) {
                    return Ok(None);
                }
                let mut upload = copies.begin_upload()?;
                let copied = File::open(self.blob_path(blob))
                    .and_then(|mut original| io::copy(&mut original, &mut upload));
                match copied.map_err(Into::into) {
                    Err(full @ super::DriveError::DiskFull) => return Err(full),
                    Err(error) => return Ok(fault(blob, Err(error))),
                    Ok(_) => {}
                }
                let copy = upload.finish()?;
                let found = copy.id.clone();
                if found == *blob {
                    copies.keep(copy)?;
                } else {
                    // Most of it may be of use, but it must not pass for whole next time.
                    let aside = destination.join(DAMAGED);
                    fs::create_dir_all(&aside)?;
                    fs::rename(copy.path(), aside.join(blob.as_str()))?;
                }
                Ok(fault(blob, Ok(found)))
            })
        })?;
        for suffix in ["-wal", "-shm"] {
            let left_over = destination.join(format!("{CATALOG}{suffix}"));
            left_over
                .exists()
                .then(|| fs::remove_file(left_over))
                .transpose()?;
        }
        let catalog = destination.join(CATALOG);
        fs::rename(new, &catalog)?;
        File::open(destination)?.sync_all()?;
        super::catalog::read_copy(&catalog, |reader| {
            copies.each_group(|blobs| {
                (reader.unreferenced(blobs)?.iter()).try_for_each(|blob| copies.remove(blob))
            })
        })?;
        Ok(damage)
    }

    /// Reads every content, of files and of their history.
    pub fn damaged_contents(&self, progress: Progress<'_>) -> Result<Vec<Damage>> {
        let _hold = self.hold_collection()?;
        self.read(|reader| {
            reader.each_content(progress, |blob, _| {
                let found = BlobId::of_file(&self.blob_path(blob));
                Ok(fault(blob, found.map_err(Into::into)))
            })
        })
    }

    /// `None` while a backup or a check is under way. None begins until the file is dropped.
    pub(super) fn leave_to_collect(&self) -> Result<Option<File>> {
        let file = File::create(self.directory.join(HOLD))?;
        match file.try_lock() {
            Ok(()) => Ok(Some(file)),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(error.into()),
        }
    }

    fn hold_collection(&self) -> Result<File> {
        let file = File::create(self.directory.join(HOLD))?;
        file.lock_shared()?;
        Ok(file)
    }
}

fn fault(wanted: &BlobId, found: Result<BlobId>) -> Option<String> {
    match found {
        Ok(found) if found == *wanted => None,
        Ok(_) => Some("its content is not what was stored".to_owned()),
        Err(error) => Some(format!("its content cannot be read: {error}")),
    }
}

impl Reader<'_> {
    /// What SQLite finds wrong with the catalog's file.
    pub fn damage(&self) -> Result<Vec<String>> {
        let mut findings: Vec<String> = self.all("PRAGMA integrity_check", [], |row| row.get(0))?;
        findings.retain(|finding| finding != "ok");
        Ok(findings)
    }

    /// `examine` is given each blob and its size, and returns what is wrong with it.
    fn each_content(
        &self,
        progress: Progress<'_>,
        mut examine: impl FnMut(&BlobId, u64) -> Result<Option<String>>,
    ) -> Result<Vec<Damage>> {
        let contents = "SELECT blob, size FROM resources WHERE blob IS NOT NULL
                        UNION SELECT blob, size FROM revisions";
        let count = format!("SELECT COUNT(*) FROM ({contents}) contents");
        let total = self.one(&count, [], |row| row.get(0))?.unwrap_or(0);
        let (mut damage, mut done) = (Vec::new(), 0);
        self.each(contents, [], |row| {
            let blob = BlobId(row.get(0)?);
            if let Some(cause) = examine(&blob, row.get(1)?)? {
                let users = self.users_of(&blob)?;
                damage.push(Damage { cause, users });
            }
            done += 1;
            progress(done, total);
            Ok(())
        })?;
        Ok(damage)
    }

    fn users_of(&self, blob: &BlobId) -> Result<Vec<ContentUser>> {
        let sql = "SELECT path, deleted IS NOT NULL FROM resources WHERE blob = ?1
                   UNION SELECT r.path, TRUE FROM revisions v JOIN resources r USING (lineage)
                   WHERE v.blob = ?1";
        self.all(sql, [blob.as_str()], |row| {
            let (path, is_history) = row.try_into()?;
            Ok(ContentUser { path, is_history })
        })
    }
}
