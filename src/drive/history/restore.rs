//! Restores revisions and deleted resources. A restore never overwrites another file, and never
//! gains new readers from the folder that it returns to.

use std::collections::HashMap;

use crate::catalog::Writer;
use crate::changes::log::ChangeKind;
use crate::sql::params;
use crate::tree::files::OldVersion;
use crate::{
    AuditAction, Caller, Drive, DriveError, DrivePath, Location, Position, Resource, Result,
    WriteAction, WriteOutcome,
};

impl Drive {
    /// Restores a version. A revision becomes the file's current content. A deleted folder returns
    /// with everything that was deleted with it. If a deleted resource's name is taken, it gets a
    /// new name in the same folder.
    pub fn restore(
        &self,
        action: WriteAction<'_>,
        location: &Location,
        id: Option<u64>,
    ) -> Result<WriteOutcome> {
        let version = self.read(|reader| reader.version(action.caller, &location.path, id))?;
        if let Some(content) = version.content.filter(|_| version.deleted.is_none()) {
            self.verify_content(&content, &location.path)?;
        }
        self.write_as(action, |writer, action| {
            let version = writer.version(action.caller, &location.path, id)?;
            match (version.deleted, version.content) {
                (Some(deleted), _) => writer.undelete(action, deleted),
                (None, Some(content)) => {
                    let written =
                        writer.put_content(action, location, content, &[], OldVersion::Kept)?;
                    let detail = format!("version {}", version.id);
                    writer.audit(
                        action.caller,
                        AuditAction::Restored,
                        &written.resource,
                        Some(&detail),
                    )?;
                    Ok(written)
                }
                (None, None) => Err(DriveError::NoSuchVersion(version.path)),
            }
        })
    }
}

impl WriteOutcome {
    /// Describes the outcome of restoring the path `asked`.
    pub fn restore_message(&self, asked: &DrivePath) -> String {
        let mut line = match self.resource.path == *asked {
            true => format!("Restored {asked}."),
            false => format!(
                "Restored as {}, since the name is taken.",
                self.resource.path
            ),
        };
        if self.made_private {
            line += " It is private, since its folder is open to people who could not read it.";
        }
        line
    }
}

impl Writer<'_> {
    fn undelete(&self, action: WriteAction<'_>, deleted: Resource) -> Result<WriteOutcome> {
        action.check_precondition(self)?;
        let together = "r.position = ?1 AND r.deleted IS NOT NULL AND r.lineage IS NOT NULL";
        let mut children = HashMap::<_, Vec<_>>::new();
        for row in self.resources(together, [deleted.position])? {
            children.entry(row.parent).or_default().push(row);
        }
        let position = self.log(ChangeKind::Restored, action.caller, &deleted)?;
        let parent = self.folder_for(action, &deleted, position)?;
        let (old_path, old_access) = (deleted.path.clone(), deleted.access.clone());
        let top = self.restore_row(deleted, &parent, action.caller, position)?;
        self.audit(action.caller, AuditAction::Restored, &top, None)?;

        let (mut folders, mut restored_folders) = (vec![top.clone()], Vec::new());
        while let Some(folder) = folders.pop() {
            for row in children.remove(&Some(folder.id)).unwrap_or_default() {
                let resource = self.restore_row(row, &folder, action.caller, position)?;
                folders.extend(resource.is_folder().then_some(resource));
            }
            restored_folders.push(Some(folder.id));
        }
        if top.path != old_path {
            self.move_deleted(&old_path, &top.path, restored_folders)?;
        }
        Ok(WriteOutcome {
            made_private: top.is_private() && parent.access.has_readers_beyond(&old_access),
            resource: top,
            replaced: false,
            kept_earlier: false,
        })
    }

    /// Returns the folder to restore a deleted resource into. If that was deleted too, it is
    /// restored empty.
    fn folder_for(
        &self,
        action: WriteAction<'_>,
        deleted: &Resource,
        position: Position,
    ) -> Result<Resource> {
        match self.writable_parent(action.caller, &deleted.path) {
            Err(DriveError::NoParent(_) | DriveError::IsFile(_)) => {}
            found => {
                let folder = found?;
                return self.check_unlocked(action, &folder.path).map(|()| folder);
            }
        }
        let missing = deleted.path.parent().unwrap_or_default();
        let original_or_newest = "r.path = ?1 AND r.deleted IS NOT NULL AND r.blob IS NULL
            AND r.lineage IS NOT NULL ORDER BY r.id = ?2 DESC, r.position DESC LIMIT 1";
        let mut found = self.resources(
            original_or_newest,
            params![missing.as_str(), deleted.parent],
        )?;
        let folder = found.pop().ok_or(DriveError::NoParent(missing.clone()))?;
        let parent = self.folder_for(action, &folder, position)?;
        let folder = self.restore_row(folder, &parent, action.caller, position)?;
        if folder.path != missing {
            self.move_deleted(&missing, &folder.path, [Some(folder.id)])?;
        }
        Ok(folder)
    }

    fn restore_row(
        &self,
        mut resource: Resource,
        parent: &Resource,
        caller: &Caller,
        position: Position,
    ) -> Result<Resource> {
        let old_access = resource.access.clone();
        resource.place(self.free_name(&resource, parent)?, parent);
        if resource.access.has_readers_beyond(&old_access) {
            resource.permissions.get_or_insert_default().private = true;
            resource.set_permissions(resource.permissions.clone(), parent);
            resource.admit_bringer(caller, parent);
        }
        self.end_links(resource.id)?;
        (resource.deleted, resource.deleted_by, resource.moved_away) = (None, None, false);
        (resource.saved, resource.access_position) = (self.now, position);
        resource.earlier_date = resource
            .earlier_date
            .max(self.latest_date_at(&resource.path)?);
        self.store(&mut resource, position)?;
        Ok(resource)
    }

    /// Returns the resource's own name if it is free, or else one like `report (restored).odt`.
    fn free_name(&self, resource: &Resource, parent: &Resource) -> Result<Location> {
        let name = resource.name.as_str();
        let mut location = parent.path.child(name)?;
        let mut number = 1;
        while self.find(&location.path)?.is_some() {
            let suffix = match number {
                1 => "restored".to_owned(),
                _ => format!("restored {number}"),
            };
            location = parent
                .path
                .child_with_suffix(name, &suffix, resource.is_folder())?;
            number += 1;
        }
        // Renamed, it might no longer be a scratch file, and become visible to others.
        match resource.scratch
            && !self.scratch.matches(&location.path, resource.is_folder())
            && number > 1
        {
            true => Err(DriveError::PathOccupied(resource.path.clone())),
            false => Ok(location),
        }
    }
}
