//! Deleting, copying and moving. Each is all or nothing, however large the tree.

use std::collections::HashMap;

use super::access::denied;
use super::catalog::Writer;
use super::log::ChangeKind;
use super::sql::params;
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
        self.write(|writer| writer.delete(action, path))
    }

    /// Skips what the caller cannot read. Unless `deep`, a folder is copied empty.
    pub fn copy(&self, action: Action<'_>, transfer: &Transfer, deep: bool) -> Result<Written> {
        self.write(|writer| {
            let caller = action.caller;
            let source = writer.readable(caller, &transfer.from)?;
            let Destination { parent, displaced } = writer.destination(action, transfer)?;
            let beneath = if deep {
                writer.descendants(&source.path)?
            } else {
                Vec::new()
            };

            let top = writer.copy_of(&source, transfer.to.clone(), &parent, caller)?;
            let position = writer.log(ChangeKind::Copied, caller, &top)?;
            let written = writer.arrive(top, displaced, caller, position)?;
            writer.overlay_properties(source.id, written.resource.id)?;

            let mut folders = HashMap::from([(Some(source.id), written.resource.clone())]);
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
            Ok(written)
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
            let Destination { parent, displaced } = writer.destination(action, transfer)?;
            writer.check_tree_unlocked(action, &source.path)?;

            let mut top = source.clone();
            top.place(transfer.to.clone(), &parent);
            let position = writer.log(ChangeKind::Moved, caller, &top)?;
            writer.log_departure(&source, position)?;
            writer.drop_locks(&source.path)?;
            top.access_position = position;
            let written = writer.arrive(top, displaced, caller, position)?;

            let top = &written.resource;
            for mut resource in beneath {
                resource.path = resource.path.moved(&source.path, &top.path)?;
                if resource.root == source.root {
                    resource.root = top.root;
                }
                resource.access_position = position;
                writer.store(&mut resource, position)?;
            }
            writer.move_deleted(&source.path, &top.path)?;
            Ok(written)
        })
    }
}

impl Writer<'_> {
    pub(super) fn delete(&self, action: Action<'_>, path: &DrivePath) -> Result<()> {
        let mut tree = self.removable(action.caller, path)?;
        action.check_precondition(self)?;
        self.check_tree_unlocked(action, path)?;
        let position = self.log(ChangeKind::Deleted, action.caller, &tree[0])?;
        self.drop_locks(path)?;
        self.remove(&mut tree, position)
    }

    fn destination(&self, action: Action<'_>, transfer: &Transfer) -> Result<Destination> {
        let (caller, from, to) = (action.caller, &transfer.from, &transfer.to.path);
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
        action.check_precondition(self)?;
        self.check_tree_unlocked(action, to)?;
        Ok(Destination { parent, displaced })
    }

    /// Stores the top of what is copied or moved, in place of what was there. A lock on the
    /// destination itself stays, since an editor holds it through a save.
    fn arrive(
        &self,
        mut top: Resource,
        mut displaced: Vec<Resource>,
        caller: &Caller,
        position: Position,
    ) -> Result<Written> {
        self.drop_locks_beneath(&top.path)?;
        self.remove(&mut displaced, position)?;
        self.store(&mut top, position)?;
        let replaced = !displaced.is_empty();
        let old = if replaced {
            displaced.into_iter().next()
        } else {
            self.vacated_for(&top, caller)?
        };
        if let Some(old) = old.filter(|_| !top.scratch) {
            self.succeed(old, &mut top, position)?;
        }
        Ok(Written {
            resource: top,
            replaced,
        })
    }

    fn copy_of(
        &self,
        original: &Resource,
        location: Location,
        parent: &Resource,
        caller: &Caller,
    ) -> Result<Resource> {
        let mut copy = self.new_resource(location.clone(), parent, caller.name())?;
        (copy.path, copy.content) = (original.path.clone(), original.content.clone());
        (copy.modified, copy.tags) = (original.modified, original.tags.clone());
        copy.set_permissions(original.own_permissions().cloned(), parent);
        copy.place(location, parent);
        Ok(copy)
    }

    /// `tree` starts with its top, if it is not empty.
    fn remove(&self, tree: &mut [Resource], position: Position) -> Result<()> {
        tree.first()
            .map_or(Ok(()), |top| self.log_departure(top, position))?;
        tree.iter_mut().try_for_each(|resource| {
            resource.deleted = Some(self.now);
            self.store(resource, position)
        })
    }

    /// What was deleted from a folder is looked for there after a move, but never gets a new owner.
    fn move_deleted(&self, from: &DrivePath, to: &DrivePath) -> Result<()> {
        if from.owner() == to.owner() {
            let (low, high) = from.range_beneath();
            self.execute(
                "UPDATE resources SET path = ?3 || substr(path, length(?1))
                 WHERE path > ?1 AND path < ?2 AND deleted IS NOT NULL",
                params![low, high, to.as_str()],
            )?;
        }
        Ok(())
    }
}
