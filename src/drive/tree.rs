//! Deleting, copying and moving. Each is all or nothing, however large the tree.

use std::collections::HashMap;

use super::access::denied;
use super::catalog::Writer;
use super::log::ChangeKind;
use super::{
    Action, Caller, Drive, DriveError, DrivePath, Location, Position, Resource, Result, Written,
};

/// What a copy or a move is to do.
pub struct Transfer {
    pub from: DrivePath,
    pub to: Location,
    pub overwrite: bool,
}

/// The checked target of a transfer.
struct Destination {
    parent: Resource,
    /// What is there now, and all beneath it.
    displaced: Vec<Resource>,
}

impl Drive {
    pub fn delete(&self, action: Action<'_>, path: &DrivePath) -> Result<()> {
        self.write(|writer| {
            let tree = writer.removable(action.caller, path)?;
            action.check_precondition(writer)?;
            let position =
                writer.log(ChangeKind::Deleted, action.caller, tree.first(), &tree[0])?;
            writer.remove(tree, position)
        })
    }

    /// Skips what the caller cannot read. Unless `deep`, a folder is copied empty.
    pub fn copy(&self, action: Action<'_>, transfer: &Transfer, deep: bool) -> Result<Written> {
        self.write(|writer| {
            let caller = action.caller;
            let source = writer.readable(caller, &transfer.from)?;
            let Destination { parent, displaced } = writer.destination(caller, transfer)?;
            action.check_precondition(writer)?;
            let beneath = if deep {
                writer.descendants(&source.path)?
            } else {
                Vec::new()
            };

            let mut top = writer.copy_of(&source, transfer.to.clone(), &parent, caller)?;
            let position = writer.log(ChangeKind::Copied, caller, None, &top)?;
            let replaced = !displaced.is_empty();
            writer.remove(displaced, position)?;
            writer.store(&mut top, position)?;
            writer.copy_properties(source.id, top.id)?;

            let mut folders = HashMap::from([(Some(source.id), top.clone())]);
            for original in beneath
                .iter()
                .filter(|original| original.readable_by(caller))
            {
                let Some(parent) = folders.get(&original.parent) else {
                    continue;
                };
                let location = parent.path.child(&original.name)?;
                let mut copy = writer.copy_of(original, location, parent, caller)?;
                writer.store(&mut copy, position)?;
                writer.copy_properties(original.id, copy.id)?;
                if copy.is_folder() {
                    folders.insert(Some(original.id), copy);
                }
            }
            Ok(Written {
                resource: top,
                replaced,
            })
        })
    }

    pub fn move_to(&self, action: Action<'_>, transfer: &Transfer) -> Result<Written> {
        self.write(|writer| {
            let caller = action.caller;
            let mut beneath = writer.removable(caller, &transfer.from)?;
            // Else one who may only write could carry a file home and read it there.
            if !beneath.iter().all(|resource| resource.readable_by(caller)) {
                return Err(denied("read all that is at", &transfer.from));
            }
            let source = beneath.remove(0);
            let Destination { parent, displaced } = writer.destination(caller, transfer)?;
            action.check_precondition(writer)?;

            let mut top = source.clone();
            top.place(transfer.to.clone(), &parent);
            let position = writer.log(ChangeKind::Moved, caller, Some(&source), &top)?;
            let replaced = !displaced.is_empty();
            writer.remove(displaced, position)?;
            top.access_position = position;
            writer.store(&mut top, position)?;

            for mut resource in beneath {
                resource.path = resource.path.moved(&source.path, &top.path)?;
                if resource.root == source.root {
                    resource.root = top.root;
                }
                resource.access_position = position;
                writer.store(&mut resource, position)?;
            }
            Ok(Written {
                resource: top,
                replaced,
            })
        })
    }
}

impl Writer<'_> {
    fn destination(&self, caller: &Caller, transfer: &Transfer) -> Result<Destination> {
        let (from, to) = (&transfer.from, &transfer.to.path);
        if from.contains(to) || to.contains(from) {
            return Err(DriveError::Refused(format!(
                "{from} and {to} are the same, or one lies within the other"
            )));
        }
        let parent = self.writable_parent(caller, to)?;
        let displaced = match self.find(to)? {
            None => Vec::new(),
            Some(_) if transfer.overwrite => self.removable(caller, to)?,
            Some(_) => return Err(DriveError::PreconditionFailed),
        };
        Ok(Destination { parent, displaced })
    }

    fn copy_of(
        &self,
        original: &Resource,
        location: Location,
        parent: &Resource,
        caller: &Caller,
    ) -> Result<Resource> {
        let fresh = self.new_resource(location.clone(), parent, caller.name())?;
        let mut copy = Resource {
            path: original.path.clone(),
            content: original.content.clone(),
            modified: original.modified,
            tags: original.tags.clone(),
            ..fresh
        };
        copy.set_permissions(original.own_permissions().cloned(), parent);
        copy.place(location, parent);
        Ok(copy)
    }

    fn remove(&self, tree: Vec<Resource>, position: Position) -> Result<()> {
        tree.into_iter().try_for_each(|mut resource| {
            resource.deleted = Some(self.now);
            self.store(&mut resource, position)
        })
    }
}
