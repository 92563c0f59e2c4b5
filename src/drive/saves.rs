//! Editors save by replacing a file with another. To the user it is the same file, so the new one
//! takes over the old one's permissions, tags, properties and history.

use super::catalog::Writer;
use super::sql::params;
use super::{Caller, Counter, Position, Resource, Result};

/// How long after vacating a name its user is still taken to be saving.
pub(super) const SAVE_SECONDS: i64 = 60;

impl Writer<'_> {
    /// The file that this caller has just deleted, or moved to a scratch name, from where `file` is.
    pub(super) fn vacated_for(&self, file: &Resource, caller: &Caller) -> Result<Option<Resource>> {
        let last = self.one(
            "SELECT d.resource, c.author, c.time FROM departures d JOIN changes c USING (position)
             WHERE d.path = ?1 AND NOT d.scratch ORDER BY d.position DESC LIMIT 1",
            [file.path.as_str()],
            |row| {
                Ok((
                    row.get::<u64>(0)?,
                    row.get::<Option<String>>(1)?,
                    row.get::<i64>(2)?,
                ))
            },
        )?;
        let Some((id, author, time)) = last else {
            return Ok(None);
        };
        if id == file.id || author.as_deref() != caller.name() || time < self.now - SAVE_SECONDS {
            return Ok(None);
        }
        let deleted_here = |old: &Resource| old.deleted.is_some() && old.path == file.path;
        Ok(self
            .resources("r.id = ?1", [id])?
            .pop()
            .filter(|old| old.scratch || deleted_here(old)))
    }

    /// Both are stored already, and `old` is deleted or elsewhere.
    pub(super) fn succeed(
        &self,
        mut old: Resource,
        new: &mut Resource,
        position: Position,
    ) -> Result<()> {
        if old.is_folder() || new.is_folder() || old.lineage.is_none() {
            return Ok(());
        }
        if let (None, Some(permissions)) = (new.own_permissions(), old.own_permissions()) {
            (new.root, new.permissions) = (new.id, permissions.clone());
        }
        let own_tags = std::mem::replace(&mut new.tags.0, old.tags.0.clone());
        new.tags
            .0
            .extend(own_tags.into_iter().filter(|tag| !old.tags.0.contains(tag)));
        (new.creator, new.created) = (old.creator.clone(), old.created);
        self.copy_properties(old.id, new.id)?;

        self.execute(
            "UPDATE revisions SET lineage = ?2 WHERE lineage = ?1",
            [old.lineage, new.lineage],
        )?;
        self.keep_revision(&old, new, position)?;
        self.store(new, position)?;
        // A backup that is still there starts afresh; a deleted file is now only a revision.
        old.lineage = if old.deleted.is_some() {
            None
        } else {
            Some(self.advance(Counter::Resource)?)
        };
        self.execute(
            "UPDATE resources SET lineage = ?2 WHERE id = ?1",
            params![old.id, old.lineage],
        )?;
        Ok(())
    }

    /// Keeps the content of `old` in the history of `new`, if there is anything to lose.
    pub(super) fn keep_revision(
        &self,
        old: &Resource,
        new: &Resource,
        position: Position,
    ) -> Result<()> {
        let differs = |content: &&super::Content| {
            new.content
                .as_ref()
                .is_none_or(|it| it.blob != content.blob)
        };
        let content = old
            .content
            .as_ref()
            .filter(|content| content.size > 0)
            .filter(differs);
        let Some(content) = content.filter(|_| !new.scratch && self.policy.history_seconds > 0)
        else {
            return Ok(());
        };
        self.execute(
            "INSERT INTO revisions (id, lineage, blob, size, declared_type, modified, author, replaced, position)
             VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9)",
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
            ],
        )?;
        Ok(())
    }
}
