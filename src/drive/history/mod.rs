//! Earlier revisions and deleted resources. They are visible to the owner and administrators, and
//! to users who could read them at the time and may read and write there now.

pub mod edits;
pub mod erasing;
pub mod name_reuse;
pub mod restore;
pub mod retention;

use std::collections::HashMap;

use crate::access::{PastAccess, denied};
use crate::catalog::Writer;
use crate::sql::params;
use crate::{
    Access, Caller, Content, Counter, DriveError, DrivePath, Position, Reader, Resource, Result,
    now,
};

/// An earlier revision or a deleted resource, which can be restored.
#[derive(Clone, Debug)]
pub struct Version {
    pub id: u64,
    pub path: DrivePath,
    /// The file's content, or `None` for a folder.
    pub content: Option<Content>,
    pub modified: i64,
    pub author: Option<String>,
    /// When this version was replaced or deleted.
    pub ended: i64,
    pub ended_by: Option<String>,
    pub(crate) position: Position,
    /// The resource's row, if it was deleted rather than replaced.
    pub(crate) deleted: Option<Resource>,
}

impl Version {
    pub fn is_deleted(&self) -> bool {
        self.deleted.is_some()
    }

    /// Returns whether it is a deleted scratch file. A file that only got such a name by a move
    /// does not count, unless an editor's save has since taken over its history.
    pub fn is_scratch(&self) -> bool {
        self.deleted.as_ref().is_some_and(|row| {
            let is_last_copy = row.may_hold_real_content() && row.lineage == Some(row.id);
            row.scratch && !is_last_copy
        })
    }

    /// Returns whether it counts as deleted because it was moved to another home.
    pub fn is_moved_away(&self) -> bool {
        self.deleted.as_ref().is_some_and(|row| row.moved_away)
    }

    fn from_deleted(row: Resource) -> Self {
        Self {
            id: row.id,
            path: row.path.clone(),
            content: row.content.clone(),
            modified: row.modified,
            author: row.author.clone(),
            ended: row.deleted.unwrap_or_default(),
            ended_by: row.deleted_by.clone(),
            position: row.position,
            deleted: Some(row),
        }
    }
}

impl Resource {
    /// Returns whether a scratch file may have been moved since its content was written, and so
    /// may hold the only copy of an ordinary file.
    fn may_hold_real_content(&self) -> bool {
        (1..self.access_position).contains(&self.stored)
    }
}

impl Reader<'_> {
    /// Returns the revisions of the file at `path`, and what was deleted at or beneath it, newest
    /// first.
    pub fn history(&self, caller: &Caller, path: &DrivePath) -> Result<Vec<Version>> {
        let current = self.find_as(caller, path)?;
        let current = current.filter(|resource| resource.history_visible_to(caller));
        if current.is_none() && !self.history_visible_at(caller, path)? {
            return Err(denied("see the history of", path));
        }
        let (past, cutoff) = (
            self.past_access(caller)?,
            now() - self.policy()?.history_seconds,
        );
        let mut versions = match &current {
            Some(file) => self.revisions(file, caller, &past, cutoff)?,
            None => Vec::new(),
        };
        let (_, high) = path.range_beneath();
        let condition = "r.path >= ?1 AND r.path < ?2 AND r.deleted > ?3 AND r.lineage IS NOT NULL";
        let mut open_folders = HashMap::new();
        for row in self.resources(condition, params![path.as_str(), high, cutoff])? {
            let could_read =
                caller.owns(&row.path) || past.could_read(&row.access, &row.path, row.position);
            if !could_read || !path.contains(&row.path) || row.is_hidden_from(caller) {
                continue;
            }
            let folder = row.path.parent();
            if !open_folders.contains_key(&folder) {
                open_folders.insert(folder.clone(), self.history_visible_at(caller, &row.path)?);
            }
            if open_folders[&folder] {
                versions.push(Version::from_deleted(row));
            }
        }
        versions.sort_by(|a, b| (b.position, &a.path).cmp(&(a.position, &b.path)));
        Ok(versions)
    }

    /// Returns the version of exactly this path that has `id`, or by default the newest.
    pub fn version(&self, caller: &Caller, path: &DrivePath, id: Option<u64>) -> Result<Version> {
        let mut versions = self.history(caller, path)?.into_iter();
        let found =
            versions.find(|version| version.path == *path && id.is_none_or(|id| id == version.id));
        found.ok_or_else(|| DriveError::NoSuchVersion(path.clone()))
    }

    /// Returns whether the caller may see what was deleted at `path`. The nearest existing ancestor
    /// decides.
    pub(crate) fn history_visible_at(&self, caller: &Caller, path: &DrivePath) -> Result<bool> {
        Ok(caller.owns(path)
            || (self.nearest_ancestor(path)?)
                .is_some_and(|folder| folder.history_visible_to(caller)))
    }

    fn revisions(
        &self,
        file: &Resource,
        caller: &Caller,
        past: &PastAccess<'_>,
        cutoff: i64,
    ) -> Result<Vec<Version>> {
        let sql = "SELECT id, blob, size, declared_type, modified, author, replaced, replaced_by,
                          position, access, tag, patches
                   FROM revisions WHERE lineage = ?1 AND replaced > ?2";
        let revisions = self.all(sql, params![file.lineage, cutoff], |row| {
            let version = Version {
                id: row.get(0)?,
                path: file.path.clone(),
                content: Content::from_row(row, [1, 2, 3, 10, 11])?,
                modified: row.get(4)?,
                author: row.get(5)?,
                ended: row.get(6)?,
                ended_by: row.get(7)?,
                position: row.get(8)?,
                deleted: None,
            };
            let could_read =
                |access: Access| past.could_read(&access, &file.path, version.position);
            let is_seen =
                file.is_managed_by(caller) || row.get::<Option<_>>(9)?.is_some_and(could_read);
            Ok(is_seen.then_some(version))
        })?;
        Ok(revisions.into_iter().flatten().collect())
    }
}

impl Writer<'_> {
    /// Saves the content of `old` as a revision of `new`, unless it is empty or unchanged, or `new`
    /// keeps no history. `position` and `access` are those at which `old` was last visible. Returns
    /// whether it was saved.
    pub(crate) fn keep_revision(
        &self,
        old: &Resource,
        new: &Resource,
        access: &Access,
        position: Position,
    ) -> Result<bool> {
        let is_lost = |content: &&Content| {
            content.size > 0
                && new
                    .content
                    .as_ref()
                    .is_none_or(|kept| !kept.has_same_bytes(content))
        };
        let has_history =
            (!new.scratch || old.may_hold_real_content()) && self.policy.history_seconds > 0;
        let Some(content) = old.content.as_ref().filter(is_lost).filter(|_| has_history) else {
            return Ok(false);
        };
        self.schedule_history_trim(&new.path);
        self.execute(
            "INSERT INTO revisions (id, lineage, blob, size, declared_type, modified, author,
                 replaced, position, access, replaced_by, home, tag, patches)
             VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12, ?13, ?14)",
            params![
                self.advance(Counter::Resource)?,
                new.lineage,
                content.blob.as_str(),
                content.size,
                content.declared_type,
                old.modified,
                old.author,
                self.now,
                position,
                access,
                new.placed_by,
                new.path.owner(),
                content.tag,
                content.patches,
            ],
        )?;
        Ok(true)
    }
}
