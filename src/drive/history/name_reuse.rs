//! What a resource inherits from the previous one at its path.
//!
//! Editors save by replacing a file with another. To the user it is the same file, so the new one
//! takes over the old one's permissions, tags, properties and history. Any other reuse of the name
//! makes a new file, which inherits only the private flag.

use std::collections::HashMap;

use crate::catalog::Writer;
use crate::changes::log::Departure;
use crate::policy::editor_files_of;
use crate::sql::params;
use crate::{Caller, Counter, DrivePath, Position, Resource, Result};

/// How long after a user vacates a name a new file there may count as part of the same save.
pub(crate) const SAVE_WINDOW_SECONDS: i64 = 60;

impl Writer<'_> {
    /// Stores a resource that is new at its path. `displaced` is the resource that it just
    /// replaced. Returns whether it was made private because its predecessor was.
    pub(crate) fn store_at_new_path(
        &self,
        new: &mut Resource,
        parent: &Resource,
        displaced: Option<Resource>,
        caller: &Caller,
        position: Position,
    ) -> Result<bool> {
        new.saved = self.now;
        new.earlier_date = new.earlier_date.max(self.latest_date_at(&new.path)?);
        if self.scratch.matches(&new.path, new.is_folder()) {
            return self.store(new, position).map(|()| false);
        }
        let are_files = |old: &Resource| !old.is_folder() && !new.is_folder();
        if let Some(old) = displaced.filter(are_files) {
            let departure = self.departure_of(&old, caller, position)?;
            return self
                .succeed(old, &departure, new, parent, caller, position)
                .map(|()| false);
        }
        let last = self.last_departure(&new.path)?;
        // A file that is moved back is its own predecessor.
        if last
            .as_ref()
            .is_some_and(|departure| departure.resource == new.id)
        {
            return self.store(new, position).map(|()| false);
        }
        let old = last.as_ref().map(|departure| self.row(departure.resource));
        let last = last.zip(old.transpose()?.flatten());
        let was_private = last.as_ref().is_some_and(|(departure, old)| {
            old.is_private() && self.is_renamed_as_backup(old, departure, &new.path, caller)
        });
        let recent = last.filter(|(departure, old)| {
            are_files(old)
                && self.is_recent(departure, caller)
                && is_untouched_since_departure(old, departure, new, parent)
        });
        if let Some((departure, old)) = &recent
            && (old.scratch
                || departure.was_locked
                || self.is_open_in_editor(new, parent, caller)?)
        {
            return self
                .succeed(old.clone(), departure, new, parent, caller, position)
                .map(|()| false);
        }
        let stays_private =
            !new.is_private() && (was_private || self.was_deleted_private(&new.path)?);
        if stays_private {
            new.make_private(parent);
            new.admit_bringer(caller, parent);
        }
        match recent.filter(|(_, old)| old.is_private()) {
            Some((departure, old)) => self.inherit_from(old, &departure, new, position)?,
            None => self.store(new, position)?,
        }
        Ok(stays_private)
    }

    /// Maps each path beneath `folder` where something was deleted to whether the last deleted
    /// resource was private.
    pub(crate) fn deleted_names_beneath(
        &self,
        folder: &DrivePath,
    ) -> Result<HashMap<DrivePath, bool>> {
        let (low, high) = folder.range_beneath();
        let condition = "r.path > ?1 AND r.path < ?2 AND r.deleted > ?3 AND NOT r.scratch
                         ORDER BY r.position";
        let rows = self.resources(condition, params![low, high, self.names_remembered_since()])?;
        Ok((rows
            .into_iter()
            .map(|row| (row.path.clone(), row.is_private())))
        .collect())
    }

    pub(crate) fn was_deleted_private(&self, path: &DrivePath) -> Result<bool> {
        let newest = "r.path = ?1 AND r.deleted > ?2 ORDER BY r.position DESC LIMIT 1";
        let rows = self.resources(
            newest,
            params![path.as_str(), self.names_remembered_since()],
        )?;
        Ok(rows.iter().any(Resource::is_private))
    }

    fn names_remembered_since(&self) -> i64 {
        self.now - self.policy.history_seconds.max(SAVE_WINDOW_SECONDS)
    }

    fn is_recent(&self, departure: &Departure, caller: &Caller) -> bool {
        departure.author.as_deref() == caller.name()
            && departure.time >= self.now - SAVE_WINDOW_SECONDS
    }

    /// Returns whether a file was renamed as a backup: to a scratch name, or recently to a name
    /// like `a.bak`.
    fn is_renamed_as_backup(
        &self,
        old: &Resource,
        departure: &Departure,
        path: &DrivePath,
        caller: &Caller,
    ) -> bool {
        let (name, backup) = (path.name(), old.path.name());
        let stem = |name: &str| name.rsplit_once('.').map(|(stem, _)| stem.to_owned());
        let is_named_after =
            backup.starts_with(name) || (stem(name).is_some() && stem(backup) == stem(name));
        let is_beside = old.deleted.is_none() && old.path.parent() == path.parent();
        match old.scratch {
            true => old
                .deleted
                .is_none_or(|time| time > self.names_remembered_since()),
            false => is_beside && is_named_after && self.is_recent(departure, caller),
        }
    }

    /// Returns whether the caller has a lock or swap file for `file`. Those of other users do not
    /// count.
    fn is_open_in_editor(
        &self,
        file: &Resource,
        folder: &Resource,
        caller: &Caller,
    ) -> Result<bool> {
        let names = editor_files_of(file.path.name());
        let paths = Vec::from_iter(names.map(|name| format!("{}/{name}", folder.path)));
        let sql = "SELECT placed_by FROM resources WHERE path IN (keys) AND deleted IS NULL";
        let users = self.all_by_keys(sql, &paths, |row| row.get::<Option<String>>(0))?;
        Ok(users.iter().any(|user| user.as_deref() == caller.name()))
    }

    /// Gives `new` the permissions and links of `old`, and all that [`Self::inherit_from`] does.
    fn succeed(
        &self,
        old: Resource,
        departure: &Departure,
        new: &mut Resource,
        parent: &Resource,
        caller: &Caller,
        position: Position,
    ) -> Result<()> {
        let is_private = new.is_private();
        new.set_permissions(old.permissions.clone(), parent);
        if is_private {
            new.make_private(parent);
            new.admit_bringer(caller, parent);
        }
        self.inherit_from(old.clone(), departure, new, position)?;
        self.pass_links(&old, new, is_private)
    }

    /// Gives `new` the tags, properties and history of `old`, which is deleted or a scratch file.
    fn inherit_from(
        &self,
        mut old: Resource,
        departure: &Departure,
        new: &mut Resource,
        position: Position,
    ) -> Result<()> {
        let own_tags = std::mem::replace(&mut new.tags.0, old.tags.0.clone());
        (new.tags.0).extend(own_tags.into_iter().filter(|tag| !old.tags.0.contains(tag)));
        (new.creator, new.created) = (old.creator.clone(), old.created);
        new.earlier_date = new.earlier_date.max(Some(old.latest_date()));
        self.store(new, position)?;
        self.copy_properties(old.id, new.id)?;
        self.execute(
            "UPDATE revisions SET lineage = ?2 WHERE lineage = ?1",
            [old.lineage, new.lineage],
        )?;
        self.pass_edits(old.id, new.id)?;
        self.keep_revision(&old, new, &departure.access, departure.position)?;

        if old.deleted.is_some() {
            // The old file is now only a revision. Its row stays so that followers see the
            // deletion.
            (old.lineage, old.content) = (None, None);
        } else {
            // The backup gets a new history, or renaming it would expose the earlier content.
            old.lineage = Some(self.advance(Counter::Resource)?);
            if !old.is_private() {
                old.set_permissions(None, &self.parent_of(&old)?);
            }
        }
        let position = old.position;
        self.store(&mut old, position)
    }
}

/// Returns whether `old` has only been deleted or kept as an editor's backup since it left its
/// path.
fn is_untouched_since_departure(
    old: &Resource,
    departure: &Departure,
    new: &Resource,
    parent: &Resource,
) -> bool {
    let is_deleted_here = old.deleted.is_some() && old.path == new.path && !old.moved_away;
    let is_backup = old.scratch
        && parent.path.contains(&old.path)
        && old.access_position == departure.position
        && old.stored < departure.position;
    let is_beside =
        old.parent == Some(parent.id) || !is_backup || is_in_scratch_folder(old, parent);
    old.lineage.is_some() && (is_deleted_here || is_backup) && is_beside
}

/// Returns whether a backup is in a folder named after the file, where macOS editors keep it.
fn is_in_scratch_folder(backup: &Resource, parent: &Resource) -> bool {
    let folder = backup.path.parent().unwrap_or_default();
    folder.parent().as_ref() == Some(&parent.path) && folder.name().starts_with(backup.path.name())
}
