//! Reading all of a drive's content: to check it, back it up, restore it, or move it.

mod backup;
pub mod garbage_collection;
mod migration;
mod restore;

use std::path::Path;
use std::{fs, io};

pub use backup::BACKUP_MARK;

use valise_system::parallel::map_concurrently;

use crate::blobs::Blobs;
use crate::open::HOW_TO_RESTORE;
use crate::{BlobId, Drive, DriveError, DrivePath, NodeTask, Reader, Result};

const DAMAGED: &str = "damaged";
const CONTENTS_A_BATCH: usize = 64;

/// What a pass over a drive found.
#[derive(Default)]
pub struct CheckReport {
    pub users: u64,
    pub files: u64,
    /// Those of files and of their history, each counted once, and their size.
    pub blobs: u64,
    pub bytes: u64,
    /// How many of those had to be copied.
    pub copied: u64,
    pub damage: Vec<Damage>,
}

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

/// What became of one blob.
enum Finding {
    Whole,
    Copied,
    Damaged(String),
}

impl Drive {
    /// Reads the catalog and every content, of files and of their history.
    pub fn check(&self, progress: Progress<'_>) -> Result<CheckReport> {
        self.verify_catalog()?;
        let _hold = self.share(NodeTask::Collecting)?;
        self.read(|reader| reader.survey(progress, |blob| examine(&self.blobs, blob)))
    }

    /// Fails if the database finds the catalog's file damaged.
    pub fn verify_catalog(&self) -> Result<()> {
        self.refuse_damage(true)
    }

    /// Likewise, but it does not compare each index with its table.
    pub fn verify_catalog_quickly(&self) -> Result<()> {
        self.refuse_damage(false)
    }

    fn refuse_damage(&self, is_thorough: bool) -> Result<()> {
        // A connection from the pool could answer from its cache.
        match self
            .catalog
            .database
            .for_reading()?
            .damage(is_thorough)?
            .first()
        {
            Some(finding) => Err(DriveError::Catalog(format!(
                "it is damaged ({}); {HOW_TO_RESTORE}",
                finding.replace('\n', " ")
            ))),
            None => Ok(()),
        }
    }
}

/// What is damaged goes to a folder within `directory`, and replaces nothing in `copies`.
fn copy_content(
    blob: &BlobId,
    originals: &Blobs,
    copies: &Blobs,
    directory: &Path,
) -> Result<Finding> {
    let mut upload = copies.begin_upload()?;
    let finding = judge(originals.copy_to(blob, &mut upload), Finding::Copied)?;
    let copy = upload.finish()?;
    if let Finding::Copied = finding {
        copies.keep(copy)?;
    } else if copy.size > 0 {
        // Most of it may be of use, but it must not pass for whole next time.
        let aside = directory.join(DAMAGED);
        fs::create_dir_all(&aside)?;
        fs::copy(copy.path(), aside.join(blob.as_str()))?;
    }
    Ok(finding)
}

fn examine(blobs: &Blobs, blob: &BlobId) -> Result<Finding> {
    judge(blobs.copy_to(blob, &mut io::sink()), Finding::Whole)
}

/// `Err` tells nothing of the content.
fn judge(read: Result<()>, if_whole: Finding) -> Result<Finding> {
    match read {
        Ok(()) => Ok(if_whole),
        Err(DriveError::Damaged { cause, .. }) => Ok(Finding::Damaged(cause)),
        Err(DriveError::Io(error)) => {
            Ok(Finding::Damaged(DriveError::unreadable(error).to_string()))
        }
        Err(error) => Err(error),
    }
}

impl Reader<'_> {
    fn survey(
        &self,
        progress: Progress<'_>,
        visit: impl Fn(&BlobId) -> Result<Finding> + Sync,
    ) -> Result<CheckReport> {
        let count = |rows: &str| {
            let count = self.one(&format!("SELECT COUNT(*) FROM {rows}"), (), |row| {
                row.get(0)
            });
            count.map(Option::unwrap_or_default)
        };
        let mut survey = CheckReport {
            users: self.users()?.len() as u64,
            files: count("resources WHERE blob IS NOT NULL AND deleted IS NULL")?,
            blobs: count(
                "(SELECT blob FROM resources WHERE blob IS NOT NULL
                  UNION SELECT blob FROM revisions) contents",
            )?,
            ..CheckReport::default()
        };
        let next = format!(
            "SELECT blob, size FROM (SELECT DISTINCT blob, size FROM resources WHERE blob > ?1 {0}) a
             UNION
             SELECT blob, size FROM (SELECT DISTINCT blob, size FROM revisions WHERE blob > ?1 {0}) b {0}",
            format_args!("ORDER BY blob LIMIT {CONTENTS_A_BATCH}")
        );
        let (mut done, mut last) = (0, String::new());
        loop {
            let batch: Vec<(BlobId, u64)> =
                self.all(&next, [&last], |row| Ok((BlobId(row.get(0)?), row.get(1)?)))?;
            let Some((end, _)) = batch.last() else {
                return Ok(survey);
            };
            last = end.as_str().to_owned();
            let findings = map_concurrently(&batch, |(blob, _)| visit(blob));
            for ((blob, size), finding) in batch.iter().zip(findings) {
                survey.bytes += size;
                match finding? {
                    Finding::Whole => {}
                    Finding::Copied => survey.copied += 1,
                    Finding::Damaged(cause) => {
                        let users = self.users_of(blob)?;
                        survey.damage.push(Damage { cause, users });
                    }
                }
            }
            done += batch.len() as u64;
            progress(done, survey.blobs);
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
