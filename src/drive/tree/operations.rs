//! Delete, copy and move. Each is atomic, however large the tree.

use std::collections::{HashMap, HashSet};

use crate::access::denied;
use crate::catalog::Writer;
use crate::changes::log::ChangeKind;
use crate::sql::params;
use crate::{
    AuditAction, Caller, Drive, DriveError, DrivePath, Grant, Location, Permissions, Position,
    Resource, ResourceId, Result, WriteAction, WriteOutcome,
};

/// The parameters of a copy or a move.
pub struct Transfer {
    pub from: DrivePath,
    pub to: Location,
    pub overwrite: bool,
}

/// The validated target of a transfer.
struct Destination {
    location: Location,
    parent: Resource,
    /// The resource now at the target, and its descendants.
    displaced: Vec<Resource>,
}

#[derive(Clone, Copy, PartialEq)]
enum TransferKind {
    Copy,
    Move,
    /// A move that leaves the originals, with their history, among the owner's deleted files.
    MoveToOtherHome,
}

impl Drive {
    pub fn delete(&self, action: WriteAction<'_>, path: &DrivePath) -> Result<()> {
        self.write_as(action, |writer, action| writer.delete(action, path))
    }

    /// Copies a resource, skipping what the caller cannot read. Unless `deep`, a folder is copied
    /// empty.
    pub fn copy(
        &self,
        action: WriteAction<'_>,
        transfer: &Transfer,
        deep: bool,
    ) -> Result<WriteOutcome> {
        let replacement = self.read(|reader| {
            let source = reader.readable(action.caller, &transfer.from)?;
            let replaces = reader.find_as(action.caller, &transfer.to.path)?.is_some();
            Ok(source.content.filter(|_| replaces))
        })?;
        if let Some(content) = replacement {
            self.verify_content(&content, &transfer.from)?;
        }
        self.write_as(action, |writer, action| {
            let mut tree = vec![writer.readable(action.caller, &transfer.from)?];
            let destination = writer.destination(action, transfer)?;
            if deep {
                tree.extend(writer.descendants(&transfer.from)?);
            }
            writer.transfer_tree(tree, destination, TransferKind::Copy, action.caller)
        })
    }

    pub fn move_to(&self, action: WriteAction<'_>, transfer: &Transfer) -> Result<WriteOutcome> {
        self.write_as(action, |writer, action| {
            let (caller, from) = (action.caller, &transfer.from);
            let tree = writer.removable(caller, from)?;
            // Otherwise, a write-only user could move a file to their own home and read it there.
            if !(tree.iter()).all(|item| item.readable_by(caller) || item.is_hidden_from(caller)) {
                return Err(denied("read everything in", from));
            }
            let destination = writer.destination(action, transfer)?;
            writer.check_tree_unlocked(action, from)?;
            let transfer_kind = match from.owner() == transfer.to.path.owner() {
                true => TransferKind::Move,
                false => TransferKind::MoveToOtherHome,
            };
            writer.transfer_tree(tree, destination, transfer_kind, caller)
        })
    }

    /// Moves all that a home holds to a new folder in `into`, named after the home. As in any move to
    /// another home, grants are dropped, and what is private stays so. Also returns the dropped grants.
    pub fn hand_over(
        &self,
        caller: &Caller,
        owner: &str,
        into: &DrivePath,
    ) -> Result<(Resource, Vec<Grant>)> {
        self.write_as(WriteAction::plain(caller), |writer, action| {
            let home = writer.managed(action.caller, &DrivePath::home_of(owner)?)?;
            if into.owner().is_none_or(|other| other == owner) {
                return Err(DriveError::Invalid(format!(
                    "{into}/ is not in another home or space"
                )));
            }
            writer.require_owner(into.owner().unwrap_or_default())?;
            let to = into.child(home.path.name())?;
            if writer.find(&to.path)?.is_some() {
                return Err(DriveError::PathOccupied(to.path));
            }
            let destination = writer.destination(
                action,
                &Transfer {
                    from: home.path.clone(),
                    to,
                    overwrite: false,
                },
            )?;
            let tree = writer.writable_tree(action.caller, home)?;
            let grants = tree.iter().flat_map(Resource::own_grants).collect();
            let written = writer.transfer_tree(
                tree,
                destination,
                TransferKind::MoveToOtherHome,
                action.caller,
            )?;
            Ok((written.resource, grants))
        })
    }
}

impl Writer<'_> {
    pub(crate) fn delete(&self, action: WriteAction<'_>, path: &DrivePath) -> Result<()> {
        let mut tree = self.removable(action.caller, path)?;
        action.check_precondition(self)?;
        self.check_tree_unlocked(action, path)?;
        let position = self.log(ChangeKind::Deleted, action.caller, &tree[0])?;
        self.audit(action.caller, AuditAction::Deleted, &tree[0], None)?;
        self.remove(&mut tree, action.caller, position)?;
        self.drop_locks(path)
    }

    fn destination(&self, action: WriteAction<'_>, transfer: &Transfer) -> Result<Destination> {
        let (caller, from, to) = (action.caller, &transfer.from, &transfer.to.path);
        if from.contains(to) || to.contains(from) {
            return Err(DriveError::Forbidden(format!(
                "{from} and {to} are the same, or one contains the other"
            )));
        }
        let parent = self.writable_parent(caller, to)?;
        let displaced = match self.find(to)? {
            None => Vec::new(),
            Some(old) if transfer.overwrite || old.is_hidden_from(caller) => {
                self.writable_tree(caller, old)?
            }
            Some(_) => return Err(DriveError::PreconditionFailed),
        };
        action.check_precondition(self)?;
        self.check_tree_unlocked(action, to)?;
        Ok(Destination {
            location: transfer.to.clone(),
            parent,
            displaced,
        })
    }

    /// Puts a tree, listed root first, in place of what is at the destination. A lock on the
    /// destination itself stays, since an editor holds it throughout a save.
    fn transfer_tree(
        &self,
        mut tree: Vec<Resource>,
        destination: Destination,
        transfer_kind: TransferKind,
        caller: &Caller,
    ) -> Result<WriteOutcome> {
        let Destination {
            location,
            parent,
            mut displaced,
        } = destination;
        let source = &tree[0];
        let mut top = self.transferred_row(source, location, &parent, transfer_kind, caller)?;
        top.placed_by = caller.name().map(str::to_owned);
        if source.path.owner() != top.path.owner() {
            top.set_permissions(None, &parent);
        }
        let kind = match transfer_kind {
            TransferKind::Copy => ChangeKind::Copied,
            _ => ChangeKind::Moved,
        };
        let position = self.log(kind, caller, &top)?;
        if transfer_kind == TransferKind::Move {
            self.log_departure(source, caller, position)?;
        }
        self.drop_locks_beneath(&top.path)?;
        self.remove(&mut displaced, caller, position)?;
        let old = displaced.into_iter().next();
        let replaced = old.as_ref().is_some_and(|old| !old.is_hidden_from(caller));
        top.access_position = position;
        let stays_private = self.store_at_new_path(&mut top, &parent, old, caller, position)?;
        if transfer_kind != TransferKind::Move {
            self.overlay_properties(source.id, top.id)?;
        }
        if top.is_folder() {
            self.transfer_descendants(&tree, &top, transfer_kind, caller, position)?;
        }

        self.audit_transfer(caller, transfer_kind != TransferKind::Copy, source, &top)?;
        let source_path = source.path.clone();
        if source_path.is_home() && transfer_kind == TransferKind::MoveToOtherHome {
            self.empty_home(&source_path, caller, position)?;
        } else if transfer_kind == TransferKind::MoveToOtherHome {
            let was_moved = |item: &&mut Resource| !item.is_hidden_from(caller);
            (tree.iter_mut().filter(was_moved)).for_each(|item| item.moved_away = true);
            self.remove(&mut tree, caller, position)?;
        }
        if transfer_kind != TransferKind::Copy {
            self.drop_locks(&source_path)?;
        }
        Ok(WriteOutcome {
            resource: top,
            replaced,
            kept_earlier: false,
            made_private: stays_private,
        })
    }

    fn transfer_descendants(
        &self,
        tree: &[Resource],
        top: &Resource,
        transfer_kind: TransferKind,
        caller: &Caller,
        position: Position,
    ) -> Result<()> {
        let was_private = self.deleted_names_beneath(&top.path)?;
        let earlier_date = top.earlier_date.max(self.latest_date_beneath(&top.path)?);
        let mut folders = HashMap::from([(Some(tree[0].id), top.clone())]);
        for original in &tree[1..] {
            let is_included = transfer_kind == TransferKind::Move || original.readable_by(caller);
            let Some(parent) = folders.get(&original.parent).filter(|_| is_included) else {
                continue;
            };
            let location = parent.path.child(&original.name)?;
            let mut item =
                self.transferred_row(original, location, parent, transfer_kind, caller)?;
            if was_private.get(&item.path) == Some(&true) && !item.is_private() {
                item.make_private(parent);
                item.admit_bringer(caller, parent);
            }
            (item.saved, item.access_position) = (self.now, position);
            item.earlier_date = item.earlier_date.max(earlier_date);
            let is_move = transfer_kind == TransferKind::Move;
            self.store_over(is_move.then_some(original), &mut item, position)?;
            if !is_move {
                self.copy_properties(original.id, item.id)?;
            }
            if item.is_folder() {
                folders.insert(Some(original.id), item);
            }
        }
        match transfer_kind {
            TransferKind::Move => self.move_deleted(&tree[0].path, &top.path, folders.into_keys()),
            _ => Ok(()),
        }
    }

    /// Builds the row for a resource at its new location. Only a move within a home keeps its
    /// grants.
    fn transferred_row(
        &self,
        original: &Resource,
        location: Location,
        parent: &Resource,
        transfer_kind: TransferKind,
        caller: &Caller,
    ) -> Result<Resource> {
        if original.path.owner() != location.path.owner()
            && !caller.owns(&location.path)
            && original.properties_position > 0
            && let Some(property) = self
                .properties(original.id)?
                .iter()
                .find(|property| self.hooks.acts_for_owner(&property.name))
        {
            return Err(DriveError::Forbidden(format!(
                "{} has the property {}, so only an owner or a manager can bring it into a home or a space",
                original.name, property.name.name
            )));
        }
        let mut item = match transfer_kind {
            TransferKind::Move => original.clone(),
            _ => Resource {
                path: original.path.clone(),
                content: original.content.clone(),
                modified: original.modified,
                tags: original.tags.clone(),
                properties_position: original.properties_position,
                permissions: (original.permissions.as_ref()).and_then(Permissions::without_grants),
                ..self.new_resource(location.clone(), parent, caller.name())?
            },
        };
        if transfer_kind == TransferKind::MoveToOtherHome {
            (item.creator, item.created) = (original.creator.clone(), original.created);
            item.author.clone_from(&original.author);
        }
        if !original.scratch {
            item.placed_by = caller.name().map(str::to_owned);
        }
        item.bound = caller
            .bounds()
            .path
            .clone()
            .or_else(|| original.bound.clone());
        item.place(location, parent);
        item.admit_bringer(caller, parent);
        Ok(item)
    }

    /// Removes what was handed over, but keeps the folders that a home starts with.
    fn empty_home(&self, folder: &DrivePath, caller: &Caller, position: Position) -> Result<()> {
        let folder = self
            .find(folder)?
            .ok_or_else(|| DriveError::NotFound(folder.clone()))?;
        for child in self.children(&folder)? {
            if child.is_folder() && child.path.is_standard_folder() {
                self.empty_home(&child.path, caller, position)?;
            } else {
                let mut tree = self.writable_tree(caller, child)?;
                tree.iter_mut().for_each(|item| item.moved_away = true);
                self.remove(&mut tree, caller, position)?;
            }
        }
        Ok(())
    }

    /// Marks the resources of a tree as deleted. `tree` is listed root first, and may be empty.
    pub(crate) fn remove(
        &self,
        tree: &mut [Resource],
        caller: &Caller,
        position: Position,
    ) -> Result<()> {
        if let Some(top) = tree.first() {
            self.log_departure(top, caller, position)?;
        }
        tree.iter_mut().try_for_each(|resource| {
            let earlier = resource.clone();
            resource.deleted = Some(self.now);
            resource.deleted_by = caller.name().map(str::to_owned);
            self.store_over(Some(&earlier), resource, position)
        })
    }

    /// Updates the paths of what was deleted from `folders`, so that it follows their move. What
    /// was deleted from an earlier folder of the same name stays where it is.
    pub(crate) fn move_deleted(
        &self,
        from: &DrivePath,
        to: &DrivePath,
        folders: impl IntoIterator<Item = Option<ResourceId>>,
    ) -> Result<()> {
        let mut moved = HashSet::<_>::from_iter(folders);
        let sql = "SELECT id, parent, path FROM resources
                   WHERE path > ?1 AND path < ?2 AND deleted IS NOT NULL ORDER BY path";
        let rows = self.all(sql, from.range_beneath(), |row| {
            Ok((row.get(0)?, row.get(1)?, row.get::<DrivePath>(2)?))
        })?;
        for (id, parent, path) in rows {
            if moved.contains(&parent) {
                moved.insert(Some(id));
                let sql = "UPDATE resources SET path = ?2 WHERE id = ?1";
                self.execute(sql, params![id, path.moved(from, to).as_str()])?;
            }
        }
        Ok(())
    }
}
