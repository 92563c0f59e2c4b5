//! Earlier revisions and deleted resources, for those who may write them.

use std::collections::HashMap;

use super::access::denied;
use super::catalog::Writer;
use super::log::ChangeKind;
use super::sql::params;
use super::{
    Action, BlobId, Caller, Content, Drive, DriveError, DrivePath, Location, Position, Reader,
    Resource, Result, Written, now,
};

/// Something that can be restored.
#[derive(Clone, Debug)]
pub struct Version {
    pub id: u64,
    pub path: DrivePath,
    /// `None` for a folder.
    pub content: Option<Content>,
    pub modified: i64,
    pub author: Option<String>,
    /// When it was replaced or deleted.
    pub ended: i64,
    position: Position,
    /// Its row, if it was deleted and not just replaced.
    deleted: Option<Resource>,
}

impl Version {
    pub fn is_deleted(&self) -> bool {
        self.deleted.is_some()
    }

    pub fn is_scratch(&self) -> bool {
        self.deleted.as_ref().is_some_and(|it| it.scratch)
    }
}

impl Reader<'_> {
    /// The revisions of the file at a path, and what was deleted there or beneath. Newest first.
    pub fn history(&self, caller: &Caller, path: &DrivePath) -> Result<Vec<Version>> {
        let current = self.find(path)?;
        let may_see = match &current {
            Some(it) => it.writable_by(caller),
            None => self.may_write_near(caller, path)?,
        };
        if !may_see && !caller.acts_for(path.owner()) {
            return Err(denied("see the history of", path));
        }
        let cutoff = now() - self.policy()?.history_seconds;
        let mut versions = current.map_or(Ok(Vec::new()), |file| self.revisions(&file, cutoff))?;
        let (_, high) = path.range_beneath();
        let condition = "r.path >= ?1 AND r.path < ?2 AND r.deleted > ?3 AND r.lineage IS NOT NULL";
        for row in self.resources(condition, params![path.as_str(), high, cutoff])? {
            if path.contains(&row.path) && self.may_restore(caller, &row)? {
                versions.push(Version {
                    id: row.id,
                    path: row.path.clone(),
                    content: row.content.clone(),
                    modified: row.modified,
                    author: row.author.clone(),
                    ended: row.deleted.unwrap_or_default(),
                    position: row.position,
                    deleted: Some(row),
                });
            }
        }
        versions.sort_by(|a, b| (b.position, &a.path).cmp(&(a.position, &b.path)));
        Ok(versions)
    }

    /// One version of exactly this path; with no `id`, the newest.
    pub fn version(&self, caller: &Caller, path: &DrivePath, id: Option<u64>) -> Result<Version> {
        let mut versions = self.history(caller, path)?.into_iter();
        let found = versions.find(|it| it.path == *path && id.is_none_or(|id| id == it.id));
        found.ok_or_else(|| DriveError::NoSuchVersion(path.clone()))
    }

    fn revisions(&self, file: &Resource, cutoff: i64) -> Result<Vec<Version>> {
        let sql = "SELECT id, blob, size, declared_type, modified, author, replaced, position
                   FROM revisions WHERE lineage = ?1 AND replaced > ?2";
        self.all(sql, params![file.lineage, cutoff], |row| {
            Ok(Version {
                id: row.get(0)?,
                path: file.path.clone(),
                content: Some(Content {
                    blob: BlobId(row.get(1)?),
                    size: row.get(2)?,
                    declared_type: row.get(3)?,
                }),
                modified: row.get(4)?,
                author: row.get(5)?,
                ended: row.get(6)?,
                position: row.get(7)?,
                deleted: None,
            })
        })
    }

    /// The caller could write it when it was deleted, and can still write where it was.
    fn may_restore(&self, caller: &Caller, deleted: &Resource) -> Result<bool> {
        Ok(caller.acts_for(deleted.path.owner())
            || (deleted.writable_by(caller) && self.may_write_near(caller, &deleted.path)?))
    }

    fn may_write_near(&self, caller: &Caller, path: &DrivePath) -> Result<bool> {
        Ok((self.nearest_above(path)?).is_some_and(|folder| folder.writable_by(caller)))
    }
}

impl Drive {
    /// A revision, or a deleted file whose name is in use again, becomes the newest content of the
    /// file that is there. A deleted folder comes back with all that went with it.
    pub fn restore(
        &self,
        action: Action<'_>,
        location: &Location,
        id: Option<u64>,
    ) -> Result<Written> {
        self.write(|writer| {
            let version = writer.version(action.caller, &location.path, id)?;
            match (
                writer.find(&location.path)?,
                version.content,
                version.deleted,
            ) {
                (None, _, Some(deleted)) => writer.undelete(action, deleted),
                (Some(current), Some(content), _) if !current.is_folder() => {
                    writer.put_content(action, location, content, &[])
                }
                _ => Err(DriveError::InTheWay(location.path.clone())),
            }
        })
    }
}

impl Writer<'_> {
    fn undelete(&self, action: Action<'_>, top: Resource) -> Result<Written> {
        action.check_precondition(self)?;
        let (low, high) = top.path.range_beneath();
        let together = "r.path > ?1 AND r.path < ?2 AND r.deleted IS NOT NULL AND r.position = ?3 ORDER BY r.path";
        let beneath = self.resources(together, params![low, high, top.position])?;

        let position = self.log(ChangeKind::Restored, action.caller, &top)?;
        let parent = self.folder_for(action, &top.path, position)?;
        let top = self.revive(top, &parent, position)?;
        let mut folders = HashMap::from([(Some(top.id), top.clone())]);
        for resource in beneath {
            let Some(parent) = folders.get(&resource.parent) else {
                continue;
            };
            let resource = self.revive(resource, parent, position)?;
            if resource.is_folder() {
                folders.insert(Some(resource.id), resource);
            }
        }
        Ok(Written {
            resource: top,
            replaced: false,
        })
    }

    /// The folder that is to hold `path`. One that was deleted too comes back, empty but with its
    /// permissions, so that nothing is restored to more readers than it had.
    fn folder_for(
        &self,
        action: Action<'_>,
        path: &DrivePath,
        position: Position,
    ) -> Result<Resource> {
        let missing = match self.writable_parent(action.caller, path) {
            Err(DriveError::NoParent(missing)) => missing,
            found => {
                return found.and_then(|it| self.check_unlocked(action, &it.path).map(|()| it));
            }
        };
        let newest = "r.path = ?1 AND r.deleted IS NOT NULL AND r.blob IS NULL ORDER BY r.position DESC LIMIT 1";
        let Some(folder) = self.resources(newest, [missing.as_str()])?.pop() else {
            return Err(DriveError::NoParent(missing));
        };
        let parent = self.folder_for(action, &missing, position)?;
        self.revive(folder, &parent, position)
    }

    fn revive(
        &self,
        mut resource: Resource,
        parent: &Resource,
        position: Position,
    ) -> Result<Resource> {
        resource.place(parent.path.child(&resource.name)?, parent);
        (resource.deleted, resource.access_position) = (None, position);
        self.store(&mut resource, position)?;
        Ok(resource)
    }
}
