//! The changes in a folder since a log position, as one caller sees them.

use std::collections::{BTreeMap, HashMap};

use super::log::ChangeKind;
use crate::access::can_see_scratch;
use crate::sql::params;
use crate::{Access, Caller, Counter, DrivePath, Position, Reader, Resource, ResourceId, Result};

pub struct Delta {
    /// The new or changed resources, each folder before its contents.
    pub present: Vec<Resource>,
    pub gone: BTreeMap<DrivePath, Gone>,
}

pub struct Gone {
    /// The parent folder, which still exists.
    pub folder: ResourceId,
    /// The name as the client spelled it.
    pub name: String,
    pub was_folder: bool,
}

impl Reader<'_> {
    /// Returns the changes after `since`, or everything if it is `None`. Returns `None` if the log
    /// is not enough to compute them, and the client must sync from scratch.
    pub fn delta(
        &self,
        caller: &Caller,
        folder: &Resource,
        since: Option<Position>,
        deep: bool,
    ) -> Result<Option<Delta>> {
        let mut reachable = Reachability {
            reader: self,
            caller,
            top: &folder.path,
            deep,
            folders: HashMap::new(),
        };
        let (low, high) = folder.path.range_beneath();
        let (candidates, departures) = match since {
            None if deep => (self.descendants(&folder.path)?, Vec::new()),
            None => (self.children(folder)?, Vec::new()),
            Some(since) if !self.log_covers(caller, folder, since)? => return Ok(None),
            Some(since) => {
                let changed = "r.position > ?3 AND r.deleted IS NULL AND r.path > ?1 AND r.path < ?2 ORDER BY r.path";
                let departed =
                    "SELECT path, is_folder, scratch, permissions, name, placed_by FROM departures
                                WHERE position > ?3 AND path > ?1 AND path < ?2";
                let departures = self.all(departed, params![low, high, since], |row| {
                    let (path, access): (DrivePath, Access) = (row.get(0)?, row.get(3)?);
                    let (is_scratch, placed_by): (bool, Option<String>) =
                        (row.get(2)?, row.get(5)?);
                    let was_seen = access.allows_read(caller, &path)
                        && (!is_scratch
                            || can_see_scratch(caller, &path, &access, placed_by.as_deref()));
                    Ok((path, row.get::<bool>(1)?, row.get(4)?, was_seen))
                })?;
                (
                    self.resources(changed, params![low, high, since])?,
                    departures,
                )
            }
        };
        let mut delta = Delta {
            present: Vec::new(),
            gone: BTreeMap::new(),
        };
        for resource in candidates {
            if resource.readable_by(caller) && reachable.includes(&resource.path)? {
                delta.present.push(resource);
            }
        }
        for (path, is_folder, name, was_seen) in departures {
            if !was_seen || !reachable.includes(&path)? {
                continue;
            }
            match self.find(&path)?.filter(|now| now.readable_by(caller)) {
                // The log does not record what the earlier folder contained.
                Some(now) if deep && is_folder && now.is_folder() => return Ok(None),
                Some(now) if now.is_folder() == is_folder => {}
                _ => {
                    let folder = self.find(&path.parent().unwrap_or_default())?;
                    delta.gone.extend(folder.map(|folder| {
                        (
                            path,
                            Gone {
                                folder: folder.id,
                                name,
                                was_folder: is_folder,
                            },
                        )
                    }));
                }
            }
        }
        Ok(Some(delta))
    }

    /// Returns whether the log is enough to compute a delta. It records what happened to resources,
    /// but not whom a change of permissions affected.
    fn log_covers(&self, caller: &Caller, folder: &Resource, since: Position) -> Result<bool> {
        let on_record = self.counter(Counter::LogTrimmed)?..=self.counter(Counter::Position)?;
        if !on_record.contains(&since) {
            return Ok(false);
        }
        if caller.owns(&folder.path) {
            return Ok(true);
        }
        let sql = "SELECT path FROM changes WHERE position > ?1 AND kind = ?2";
        let shared = self.all(sql, params![since, ChangeKind::Shared.name()], |row| {
            row.get::<DrivePath>(0)
        })?;
        let touches = |path: &DrivePath| path.contains(&folder.path) || folder.path.contains(path);
        Ok(caller.groups_changed_at() <= since
            && folder.access_position <= since
            && !shared.iter().any(touches))
    }
}

/// Decides which paths a client can reach by listing folders down from `top`.
struct Reachability<'a> {
    reader: &'a Reader<'a>,
    caller: &'a Caller,
    top: &'a DrivePath,
    deep: bool,
    folders: HashMap<DrivePath, bool>,
}

impl Reachability<'_> {
    fn includes(&mut self, path: &DrivePath) -> Result<bool> {
        let folder = path.parent().unwrap_or_default();
        if folder == *self.top || !self.deep {
            return Ok(folder == *self.top);
        }
        if let Some(known) = self.folders.get(&folder) {
            return Ok(*known);
        }
        let readable = self
            .reader
            .find(&folder)?
            .is_some_and(|folder| folder.readable_by(self.caller));
        let included = readable && self.includes(&folder)?;
        self.folders.insert(folder, included);
        Ok(included)
    }
}
