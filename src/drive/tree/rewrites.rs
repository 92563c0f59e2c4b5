//! Compare-and-swap writes, which succeed only if the files that they were computed from are
//! unchanged.

use super::files::OldVersion;
use crate::catalog::Writer;
use crate::history::name_reuse::SAVE_WINDOW_SECONDS;
use crate::sql::params;
use crate::{
    Caller, Content, Drive, DriveError, Location, NewFile, NewPatch, Reader, Resource, Result,
    WriteAction,
};

/// A database may be copied every minute, and each copy is large.
const SNAPSHOT_SERIES_SECONDS: i64 = 24 * 3600;

pub struct Rewrite {
    pub location: Location,
    /// The content that the file must still have, or `None` if it must not exist.
    pub expected: Option<Content>,
    pub new: NewContent,
    /// The file's parent folder, if it should be created when missing.
    pub folder: Option<Location>,
}

pub enum NewContent {
    Deleted,
    Fetched(NewFile),
    /// A copy of a database.
    Snapshot(NewFile),
    /// The whole file after an update. It gets a tag, as patched content does.
    Updated(NewFile),
    Patched(NewPatch),
}

impl Drive {
    /// Applies the rewrites atomically, if `validate` finds nothing against them. Returns the files
    /// written, but not those deleted.
    pub fn rewrite(
        &self,
        action: WriteAction<'_>,
        mut rewrites: Vec<Rewrite>,
        validate: impl FnOnce(&Reader<'_>) -> Result<()>,
    ) -> Result<Vec<Resource>> {
        for rewrite in rewrites.iter_mut().filter(|_| self.blobs.is_bucket()) {
            if let NewContent::Fetched(file)
            | NewContent::Snapshot(file)
            | NewContent::Updated(file) = &mut rewrite.new
            {
                self.stage_blob(&mut file.blob)?;
            }
        }
        self.write_as(action, |writer, action| {
            validate(writer)?;
            let written = rewrites
                .into_iter()
                .map(|rewrite| self.rewrite_within(writer, action, rewrite));
            written.filter_map(Result::transpose).collect()
        })
    }

    fn rewrite_within(
        &self,
        writer: &Writer<'_>,
        action: WriteAction<'_>,
        rewrite: Rewrite,
    ) -> Result<Option<Resource>> {
        let (location, path) = (&rewrite.location, &rewrite.location.path);
        let old = writer.find(path)?;
        let old_content = old.as_ref().and_then(|file| file.content.as_ref());
        if old_content != rewrite.expected.as_ref() {
            return Err(DriveError::ConcurrentChange(path.clone()));
        }
        if let Some(folder) = &rewrite.folder
            && writer.find(&folder.path)?.is_none()
        {
            writer.make_folder(action, folder)?;
        }
        let series_seconds = match rewrite.new {
            NewContent::Snapshot(_) => SNAPSHOT_SERIES_SECONDS,
            _ => SAVE_WINDOW_SECONDS,
        };
        let began = old
            .as_ref()
            .map(|old| writer.series_start(old, action.caller, series_seconds))
            .transpose()?
            .flatten();
        let old_version = if began.is_some() {
            OldVersion::Dropped
        } else {
            OldVersion::Kept
        };
        let written = match rewrite.new {
            NewContent::Deleted => return writer.delete(action, path).map(|_| None),
            NewContent::Fetched(file) | NewContent::Snapshot(file) => {
                self.put_as(writer, action, location, file.content(), file, old_version)?
            }
            NewContent::Updated(file) => {
                let mut content = file.content();
                content.tag = Some(content.version().to_owned());
                self.put_as(writer, action, location, content, file, old_version)?
            }
            NewContent::Patched(patch) => {
                let old = old_content.ok_or_else(|| DriveError::NotFound(path.clone()))?;
                writer.put_content(
                    action,
                    location,
                    writer.add_patch(path, old, &patch)?,
                    &[],
                    old_version,
                )?
            }
        };
        let new = written.resource;
        writer.execute(
            "INSERT INTO rewrites VALUES (?1, ?2, ?3)
             ON CONFLICT (resource) DO UPDATE SET version = ?2, began = ?3",
            params![
                new.id,
                new.content.as_ref().map(Content::version),
                began.unwrap_or(writer.now)
            ],
        )?;
        Ok(Some(new))
    }
}

impl Writer<'_> {
    /// One user's rewrites within `seconds` make one version. Returns when the series began, if the
    /// caller's rewrite of a file continues one.
    fn series_start(&self, file: &Resource, caller: &Caller, seconds: i64) -> Result<Option<i64>> {
        let sql = "SELECT began FROM rewrites WHERE resource = ?1 AND version = ?2 AND began > ?3";
        let values = params![
            file.id,
            file.content.as_ref().map(Content::version),
            self.now - seconds
        ];
        Ok(self
            .one(sql, values, |row| row.get(0))?
            .filter(|_| file.author.as_deref() == caller.name()))
    }
}
