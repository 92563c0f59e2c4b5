//! Compare-and-swap writes, which succeed only if the files that they were computed from are
//! unchanged.

use crate::catalog::Writer;
use crate::history::name_reuse::SAVE_WINDOW_SECONDS;
use crate::sql::params;
use crate::{Content, Drive, DriveError, Location, NewFile, Resource, Result, WriteAction};

pub struct Rewrite {
    pub location: Location,
    /// The content that the file must still have, or `None` if it must not exist.
    pub expected: Option<Content>,
    /// The new content, or `None` to delete the file.
    pub file: Option<NewFile>,
    /// The file's parent folder, if it should be created when missing.
    pub folder: Option<Location>,
}

impl Drive {
    /// Applies the rewrites atomically. Returns the files written, but not those deleted.
    pub fn rewrite(
        &self,
        action: WriteAction<'_>,
        mut rewrites: Vec<Rewrite>,
    ) -> Result<Vec<Resource>> {
        if self.blobs.is_bucket() {
            let mut files = rewrites
                .iter_mut()
                .filter_map(|rewrite| rewrite.file.as_mut());
            files.try_for_each(|file| self.stage_blob(&mut file.blob))?;
        }
        self.write_as(action, |writer, action| {
            let mut written = Vec::new();
            for rewrite in rewrites {
                let (location, path) = (&rewrite.location, &rewrite.location.path);
                let old = writer.find(path)?;
                if old.as_ref().and_then(|file| file.content.as_ref()) != rewrite.expected.as_ref()
                {
                    return Err(DriveError::ConcurrentChange(path.clone()));
                }
                let Some(file) = rewrite.file else {
                    writer.delete(action, path)?;
                    continue;
                };
                if let Some(folder) = &rewrite.folder
                    && writer.find(&folder.path)?.is_none()
                {
                    writer.make_folder(action, folder)?;
                }
                let blob = file.blob.id.clone();
                let new = self.put_within(writer, action, location, file)?.resource;
                let began = old
                    .map(|old| writer.coalesce_revisions(&old, &new))
                    .transpose()?;
                writer.execute(
                    "INSERT INTO rewrites VALUES (?1, ?2, ?3)
                     ON CONFLICT (resource) DO UPDATE SET blob = ?2, began = ?3",
                    params![new.id, blob.as_str(), began.unwrap_or(writer.now)],
                )?;
                written.push(new);
            }
            Ok(written)
        })
    }
}

impl Writer<'_> {
    /// Merges one user's rewrites within a minute into one version, by dropping the revision just
    /// saved for `old`. Returns the start time of the series that `new` belongs to.
    fn coalesce_revisions(&self, old: &Resource, new: &Resource) -> Result<i64> {
        let sql = "SELECT began FROM rewrites WHERE resource = ?1 AND blob = ?2 AND began > ?3";
        let blob = old.content.as_ref().map(|content| content.blob.as_str());
        let values = params![old.id, blob, self.now - SAVE_WINDOW_SECONDS];
        let began = self.one(sql, values, |row| row.get(0))?;
        let Some(began) = began.filter(|_| old.author == new.author) else {
            return Ok(self.now);
        };
        let sql = "DELETE FROM revisions WHERE lineage = ?1 AND position = ?2";
        self.execute(sql, params![new.lineage, new.position])?;
        Ok(began)
    }
}
