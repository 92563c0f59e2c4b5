//! Editing a resource's permissions, tags and free-form properties.

use rusqlite::params;

use super::access::denied;
use super::catalog::Writer;
use super::log::ChangeKind;
use super::resource::Tags;
use super::{Action, Drive, DrivePath, Mode, Permissions, Reader, Resource, ResourceId, Result};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct PropertyName {
    pub namespace: String,
    pub name: String,
}

/// A property that means nothing to the drive, which only keeps it.
#[derive(Clone, Debug)]
pub struct Property {
    pub name: PropertyName,
    pub xml: String,
}

pub enum Edit {
    /// `None` returns to inheriting.
    Mode(Option<Mode>),
    Tags(Vec<String>),
    Set(Property),
    Remove(PropertyName),
}

impl Edit {
    fn concerns_access(&self) -> bool {
        matches!(self, Self::Mode(_))
    }
}

impl Drive {
    /// Applies all the edits in order, or none.
    pub fn edit(&self, action: Action<'_>, path: &DrivePath, edits: &[Edit]) -> Result<Resource> {
        self.write(|writer| {
            let before = writer.editable(action, path, edits)?;
            let mut after = before.clone();
            for edit in edits {
                writer.apply(edit, &mut after)?;
            }
            let position = writer.log(ChangeKind::Edited, action.caller, Some(&before), &after)?;
            if after.own_permissions() != before.own_permissions() {
                after.access_position = position;
            }
            writer.store(&mut after, position)?;
            if after.root != before.root {
                let (low, high) = path.range_beneath();
                writer.execute(
                    "UPDATE resources SET root = ?4, position = ?5, access_position = ?5
                     WHERE path > ?1 AND path < ?2 AND deleted IS NULL AND root = ?3",
                    params![low, high, before.root, after.root, position],
                )?;
            }
            Ok(after)
        })
    }
}

impl Reader<'_> {
    pub fn properties(&self, resource: ResourceId) -> Result<Vec<Property>> {
        let sql = "SELECT namespace, name, xml FROM properties WHERE resource = ?1";
        self.all(sql, [resource], |row| {
            let name = PropertyName {
                namespace: row.get(0)?,
                name: row.get(1)?,
            };
            Ok(Property {
                name,
                xml: row.get(2)?,
            })
        })
    }

    fn editable(&self, action: Action<'_>, path: &DrivePath, edits: &[Edit]) -> Result<Resource> {
        let caller = action.caller;
        // An owner who has taken away their own rights can still give them back.
        let manages = path.owner().is_some() && caller.acts_for(path.owner());
        let resource = match self.find(path)? {
            Some(it) if manages || it.readable_by(caller) || it.writable_by(caller) => it,
            _ => return Err(self.unseen(caller, path)?),
        };
        if !manages && edits.iter().any(Edit::concerns_access) {
            return Err(denied("set the permissions of", path));
        }
        let only_access = !edits.is_empty() && edits.iter().all(Edit::concerns_access);
        if !only_access && !resource.writable_by(caller) {
            return Err(denied("write", path));
        }
        action.check_precondition(self)?;
        Ok(resource)
    }
}

impl Writer<'_> {
    fn apply(&self, edit: &Edit, resource: &mut Resource) -> Result<()> {
        match edit {
            Edit::Mode(mode) => {
                let own = mode.map(|mode| Permissions { mode });
                // A home has no one to inherit from.
                let own = own.or(resource.path.is_home().then_some(Permissions::PRIVATE));
                resource.set_permissions(own, &self.parent_of(resource)?);
            }
            Edit::Tags(tags) => resource.tags = Tags(tags.clone()),
            Edit::Set(Property { name, xml }) => {
                self.execute(
                    "INSERT INTO properties (resource, namespace, name, xml) VALUES (?1, ?2, ?3, ?4)
                     ON CONFLICT (resource, namespace, name) DO UPDATE SET xml = ?4",
                    params![resource.id, name.namespace, name.name, xml],
                )?;
            }
            Edit::Remove(name) => {
                self.execute(
                    "DELETE FROM properties WHERE resource = ?1 AND namespace = ?2 AND name = ?3",
                    params![resource.id, name.namespace, name.name],
                )?;
            }
        }
        Ok(())
    }

    pub(super) fn copy_properties(&self, from: ResourceId, to: ResourceId) -> Result<()> {
        self.execute(
            "INSERT INTO properties (resource, namespace, name, xml)
             SELECT ?2, namespace, name, xml FROM properties WHERE resource = ?1",
            [from, to],
        )?;
        Ok(())
    }
}
