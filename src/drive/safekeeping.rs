//! Backing the drive up, checking it, and moving it to other storage.

use std::fs::{self, File};
use std::path::Path;

use super::blobs::Blobs;
use super::catalog::{Catalog, Database};
use super::{
    BlobId, CATALOG, Counter, Drive, DriveError, DrivePath, Duty, Reader, Result, copying,
};
use crate::parallel::side_by_side;

const DAMAGED: &str = "damaged";
const NEW_CATALOG: &str = "catalog.partial";
const CONTENTS_A_BATCH: usize = 64;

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
        let _hold = self.share(Duty::Collecting)?;
        let (copies, new) = (
            Blobs::open(destination, None)?,
            destination.join(NEW_CATALOG),
        );
        let copy = self.catalog.copy_to(&new)?;
        let damage = copy.read(|reader| {
            reader.each_content(progress, |blob, size| {
                match fs::metadata(&*copies.local(blob)?).is_ok_and(|it| it.len() == size) {
                    true => Ok(None),
                    false => self.copy_content(blob, &copies, destination),
                }
            })
        })?;
        // Closing it moves all from its log into its file.
        drop(copy);
        let catalog = destination.join(CATALOG);
        copying::remove_logs(&catalog)?;
        fs::rename(new, &catalog)?;
        File::open(destination)?.sync_all()?;
        Catalog::open(Database::File(catalog))?.read(|reader| {
            copies.each_group(|blobs| {
                (reader.unreferenced(blobs)?.iter()).try_for_each(|blob| copies.remove_blob(blob))
            })
        })?;
        Ok(damage)
    }

    /// Copies all to a drive that has never had users, and reads each content back from there.
    /// The catalog comes last and at once, so a run that is cut short can be repeated.
    pub fn migrate_to(&self, new: &Self, progress: Progress<'_>) -> Result<Vec<Damage>> {
        if new.read(|reader| reader.ever_had_users())? {
            let why =
                "the destination's catalog is in use; give an empty database, or a new --to-data";
            return Err(DriveError::Invalid(why.to_owned()));
        }
        let _hold = self.share(Duty::Collecting)?;
        self.read(|reader| {
            let damage = reader.each_content(progress, |blob, _| {
                if examine(&new.blobs, blob)?.is_none() {
                    return Ok(None);
                }
                let fault = self.copy_content(blob, &new.blobs, &new.directory)?;
                match (fault, examine(&new.blobs, blob)?) {
                    (None, Some(cause)) => Err(DriveError::Invalid(format!(
                        "{} does not give back what it was sent: {cause}",
                        new.blobs
                    ))),
                    (fault, _) => Ok(fault),
                }
            })?;
            // Not from the pool, which may have only the connection that is in use here.
            let sql = self.catalog.database.for_reading()?;
            if (Reader { sql: &*sql }).counter(Counter::Position)?
                != reader.counter(Counter::Position)?
            {
                let why =
                    "the drive was written to meanwhile; stop what does so, and run this again";
                return Err(DriveError::Invalid(why.to_owned()));
            }
            new.catalog.take_rows(reader).map(|()| damage)
        })
    }

    /// Reads every content, of files and of their history.
    pub fn damaged_contents(&self, progress: Progress<'_>) -> Result<Vec<Damage>> {
        let _hold = self.share(Duty::Collecting)?;
        self.read(|reader| reader.each_content(progress, |blob, _| examine(&self.blobs, blob)))
    }

    /// Returns what is wrong with it. What is damaged goes to a folder within `directory`.
    fn copy_content(
        &self,
        blob: &BlobId,
        copies: &Blobs,
        directory: &Path,
    ) -> Result<Option<String>> {
        let mut upload = copies.begin_upload()?;
        if let Err(error) = self.blobs.copy_to(blob, &mut upload) {
            return fault(blob, Err(error));
        }
        let copy = upload.finish()?;
        let found = copy.id.clone();
        if found == *blob {
            copies.keep(copy)?;
        } else {
            // Most of it may be of use, but it must not pass for whole next time.
            let aside = directory.join(DAMAGED);
            fs::create_dir_all(&aside)?;
            fs::copy(copy.path(), aside.join(blob.as_str()))?;
        }
        fault(blob, Ok(found))
    }
}

fn examine(blobs: &Blobs, blob: &BlobId) -> Result<Option<String>> {
    let mut hasher = blake3::Hasher::new();
    let read = blobs.copy_to(blob, &mut hasher);
    fault(blob, read.map(|()| BlobId(hasher.finalize().to_string())))
}

/// `Err` tells nothing of the content.
fn fault(wanted: &BlobId, found: Result<BlobId>) -> Result<Option<String>> {
    match found {
        Ok(found) if found == *wanted => Ok(None),
        Ok(_) => Ok(Some("its content is not what was stored".to_owned())),
        Err(error @ (DriveError::DiskFull | DriveError::Away(..))) => Err(error),
        Err(error) => Ok(Some(format!("its content cannot be read: {error}"))),
    }
}

impl Reader<'_> {
    /// What the database finds wrong with the catalog's file.
    pub fn damage(&self) -> Result<Vec<String>> {
        self.sql.damage()
    }

    /// `examine` is given each blob and its size, and returns what is wrong with it.
    fn each_content(
        &self,
        progress: Progress<'_>,
        examine: impl Fn(&BlobId, u64) -> Result<Option<String>> + Sync,
    ) -> Result<Vec<Damage>> {
        let count = "SELECT COUNT(*) FROM (SELECT blob FROM resources WHERE blob IS NOT NULL
                     UNION SELECT blob FROM revisions) contents";
        let total = self.one(count, (), |row| row.get(0))?.unwrap_or(0);
        let next = format!(
            "SELECT blob, size FROM (SELECT DISTINCT blob, size FROM resources WHERE blob > ?1 {0}) a
             UNION
             SELECT blob, size FROM (SELECT DISTINCT blob, size FROM revisions WHERE blob > ?1 {0}) b {0}",
            format_args!("ORDER BY blob LIMIT {CONTENTS_A_BATCH}")
        );
        let (mut damage, mut done, mut last) = (Vec::new(), 0, String::new());
        loop {
            let batch = self.all(&next, [&last], |row| Ok((BlobId(row.get(0)?), row.get(1)?)))?;
            let Some((end, _)) = batch.last() else {
                return Ok(damage);
            };
            last = end.as_str().to_owned();
            let faults = side_by_side(&batch, |(blob, size)| examine(blob, *size));
            for ((blob, _), fault) in batch.iter().zip(faults) {
                if let Some(cause) = fault? {
                    let users = self.users_of(blob)?;
                    damage.push(Damage { cause, users });
                }
            }
            done += batch.len() as u64;
            progress(done, total);
        }
    }

    fn users_of(&self, blob: &BlobId) -> Result<Vec<ContentUser>> {
        let sql = "SELECT path, deleted IS NOT NULL FROM resources WHERE blob = ?1
                   UNION SELECT r.path, TRUE FROM revisions v JOIN resources r USING (lineage)
                   WHERE v.blob = ?1";
        self.all(sql, [blob.as_str()], |row| {
            Ok(ContentUser {
                path: row.get(0)?,
                is_history: row.get(1)?,
            })
        })
    }
}
