//! The history of tags and published properties. An edit is visible to those who would see a revision
//! of the same moment.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::catalog::Writer;
use crate::sql::{json_column, params};
use crate::{
    Access, AuditAction, Caller, Counter, Drive, DriveError, DrivePath, Edit, Position, Property,
    PropertyName, Reader, Resource, ResourceId, Result, WriteAction, now,
};

/// Edits count against no quota, so a resource keeps only its last ones.
const MAX_EDITS_PER_RESOURCE: u64 = 100;

/// What one request changed of one resource.
pub struct PastEdit {
    /// The number by which it is undone. The resources of one request share it.
    pub id: u64,
    pub path: DrivePath,
    pub is_folder: bool,
    pub time: i64,
    pub author: Option<String>,
    pub changes: Changes,
}

#[derive(Default, PartialEq, Serialize, Deserialize)]
pub struct Changes {
    pub added_tags: Vec<String>,
    pub removed_tags: Vec<String>,
    pub properties: Vec<PropertyChange>,
}
json_column!(Changes);

/// `None` means that the property was not set, so that the file's own value applied.
#[derive(PartialEq, Serialize, Deserialize)]
pub struct PropertyChange {
    pub name: PropertyName,
    pub before: Option<Property>,
    pub after: Option<Property>,
}

impl Changes {
    /// Describes each change, such as `title: "Draft" to "Report"`.
    pub fn describe(&self) -> Vec<String> {
        let value = |property: &Option<Property>| match property {
            Some(property) => format!("“{}”", property.texts().join("; ")),
            None => "as in the file".to_owned(),
        };
        let properties = self.properties.iter().map(|change| {
            format!(
                "{}: {} → {}",
                change.name.name,
                value(&change.before),
                value(&change.after)
            )
        });
        let tags = [("added", &self.added_tags), ("removed", &self.removed_tags)].into_iter();
        let tags = tags
            .filter(|(_, tags)| !tags.is_empty())
            .map(|(verb, tags)| format!("tags {verb}: {}", tags.join(", ")));
        properties.chain(tags).collect()
    }
}

impl Drive {
    /// Undoes an edit at and beneath a path, and returns the number of resources. If a value has been
    /// changed again since, nothing is undone.
    pub fn undo_edit(&self, action: WriteAction<'_>, path: &DrivePath, id: u64) -> Result<usize> {
        self.write_as(action, |writer, action| {
            let past = Vec::from_iter(writer.edits(action.caller, path, true)?.into_iter().filter(|edit| edit.id == id));
            if past.is_empty() {
                return Err(DriveError::NoSuchRow("edit", id));
            }
            for PastEdit { path, changes, .. } in &past {
                let resource = writer.editable(action, path, &[])?;
                let present = writer.properties(resource.id)?;
                let mut edits = vec![Edit::ChangeTags { add: changes.removed_tags.clone(), remove: changes.added_tags.clone() }];
                for PropertyChange { name, before, after } in &changes.properties {
                    if ![before.as_ref(), after.as_ref()].contains(&named(&present, name)) {
                        return Err(DriveError::Conflict(format!(
                            "nothing was undone, as the {} of {path} has been changed since; undo that edit first",
                            name.name
                        )));
                    }
                    edits.push(before.clone().map_or_else(|| Edit::Remove(name.clone()), Edit::Set));
                }
                writer.edit(action.caller, resource, &edits)?;
            }
            Ok(past.len())
        })
    }
}

impl Reader<'_> {
    /// Returns the edits of a resource that the caller may see, newest first. If `deep`, those of its
    /// descendants are included.
    pub fn edits(&self, caller: &Caller, path: &DrivePath, deep: bool) -> Result<Vec<PastEdit>> {
        let sql = "SELECT e.id, e.resource, e.time, e.author, e.changes, e.access, e.position
            FROM edits e JOIN resources r ON r.id = e.resource
            WHERE r.deleted IS NULL AND r.path >= ?1 AND r.path < ?2 AND e.time > ?3 ORDER BY e.id DESC, r.path";
        // No path lies between a path and that followed by U+0001.
        let end = if deep {
            path.range_beneath().1
        } else {
            format!("{path}\u{1}")
        };
        let rows = self.all(
            sql,
            params![path.as_str(), end, now() - self.policy()?.history_seconds],
            |row| {
                Ok((
                    row.get(0)?,
                    row.get(1)?,
                    row.get(2)?,
                    row.get(3)?,
                    row.get(4)?,
                    row.get::<Access>(5)?,
                    row.get::<Position>(6)?,
                ))
            },
        )?;
        let (past, mut edits) = (self.past_access(caller)?, Vec::new());
        for (id, resource, time, author, changes, access, position) in rows {
            let is_seen = |found: &Resource| {
                path.contains(&found.path)
                    && !found.is_hidden_from(caller)
                    && found.history_visible_to(caller)
                    && (caller.owns(&found.path) || past.could_read(&access, &found.path, position))
            };
            if let Some(found) = self.find_by_id(resource)?.filter(is_seen) {
                edits.push(PastEdit {
                    id,
                    is_folder: found.is_folder(),
                    path: found.path,
                    time,
                    author,
                    changes,
                });
            }
        }
        Ok(edits)
    }
}

impl Writer<'_> {
    /// Records how a resource's metadata has changed, and returns whether it has.
    pub(crate) fn keep_edit(
        &self,
        caller: &Caller,
        before: &Resource,
        earlier: &[Property],
        after: &Resource,
    ) -> Result<bool> {
        let later = &self.properties(after.id)?;
        let names = BTreeSet::from_iter(earlier.iter().chain(later).map(|property| &property.name));
        let change = |name: &PropertyName| PropertyChange {
            name: name.clone(),
            before: named(earlier, name).cloned(),
            after: named(later, name).cloned(),
        };
        let only_in = |one: &Resource, other: &Resource| {
            Vec::from_iter(
                one.tags
                    .0
                    .iter()
                    .filter(|tag| !other.tags.0.contains(tag))
                    .cloned(),
            )
        };
        let changes = Changes {
            added_tags: only_in(after, before),
            removed_tags: only_in(before, after),
            properties: (names
                .into_iter()
                .filter(|name| self.hooks.is_metadata(name))
                .map(change))
            .filter(|change| change.before != change.after)
            .collect(),
        };
        if changes == Changes::default() {
            return Ok(false);
        }
        self.audit(caller, AuditAction::Edited, after, None)?;
        let id = self
            .edit_id
            .get()
            .map_or_else(|| self.advance(Counter::Resource), Ok)?;
        self.edit_id.set(Some(id));
        self.execute(
            "INSERT INTO edits VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7) ON CONFLICT DO NOTHING",
            params![
                id,
                after.id,
                self.now,
                caller
                    .user()
                    .filter(|user| !matches!(user.credential, crate::Credential::CommandLine))
                    .map(|user| user.name.as_str()),
                before.access,
                after.position,
                changes
            ],
        )?;
        self.execute(
            "DELETE FROM edits WHERE resource = ?1 AND id NOT IN (SELECT id FROM edits WHERE resource = ?1 ORDER BY id DESC LIMIT ?2)",
            [after.id, MAX_EDITS_PER_RESOURCE],
        )?;
        Ok(true)
    }

    pub(crate) fn pass_edits(&self, from: ResourceId, to: ResourceId) -> Result<()> {
        let sql = "UPDATE edits SET resource = ?2 WHERE resource = ?1 AND id NOT IN (SELECT id FROM edits WHERE resource = ?2)";
        self.execute(sql, [from, to]).map(drop)
    }
}

fn named<'a>(properties: &'a [Property], name: &PropertyName) -> Option<&'a Property> {
    properties.iter().find(|property| property.name == *name)
}
