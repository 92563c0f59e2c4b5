//! The model: the access rules, implemented over plain maps. Paths are relative to `/DAV/home/`.

use std::collections::{BTreeMap, BTreeSet};

pub const USERS: [&str; 3] = ["ann", "bob", "cat"];
pub const VISITOR: &str = "";
pub const GROUP: &str = "@staff";
pub const ANYONE: &str = "*";
pub const READ: u8 = 1;
pub const WRITE: u8 = 2;

pub type Grants = BTreeMap<&'static str, u8>;

#[derive(Clone, Default)]
pub struct Item {
    pub id: usize,
    /// The mark that identifies a file's content, or `None` for a folder.
    pub mark: Option<String>,
    pub private: bool,
    pub grants: Grants,
    /// The user who created the file, if it is a scratch file.
    pub scratch_creator: Option<&'static str>,
    revisions: Vec<Snapshot>,
}

/// An item's content and readers at the time when it was replaced or deleted.
#[derive(Clone)]
struct Snapshot {
    mark: Option<String>,
    time: usize,
    readers: BTreeSet<&'static str>,
}

#[derive(Clone)]
struct Deleted {
    path: String,
    parent: usize,
    item: Item,
    snapshot: Snapshot,
    grants: Grants,
    /// Whether another file has taken over this one's history.
    has_successor: bool,
}

#[derive(Default)]
pub struct Model {
    pub items: BTreeMap<String, Item>,
    pub members: BTreeSet<&'static str>,
    deleted: Vec<Deleted>,
    /// For each path, the id of the item that last left it, the user who removed it, and the time.
    last_removals: BTreeMap<String, (usize, &'static str, usize)>,
    /// The logical time, which advances with each step.
    pub time: usize,
    last_id: usize,
}

pub fn within(path: &str, folder: &str) -> bool {
    (path.strip_prefix(folder)).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}

pub fn parent(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |(parent, _)| parent)
}

pub fn owner(path: &str) -> &str {
    path.split('/').next().unwrap()
}

impl Item {
    pub fn make_private(&mut self) {
        self.private = true;
        self.grants.remove(ANYONE);
    }
}

impl Model {
    pub fn new_item(&mut self, mark: Option<String>) -> Item {
        self.last_id += 1;
        Item {
            id: self.last_id,
            mark,
            ..Item::default()
        }
    }

    fn grants(&self, path: &str) -> Grants {
        let Some(item) = self.items.get(path) else {
            return Grants::new();
        };
        let mut all = item.grants.clone();
        for (who, rights) in self
            .grants(parent(path))
            .into_iter()
            .filter(|_| !item.private)
        {
            *all.entry(who).or_default() |= rights;
        }
        all
    }

    fn rights_by(&self, grants: &Grants, user: &str) -> u8 {
        let is_meant = |who: &str| {
            [ANYONE, user].contains(&who) || (who == GROUP && self.members.contains(user))
        };
        let held = grants.iter().filter(|(who, _)| is_meant(who));
        held.fold(0, |all, (_, rights)| all | rights) & if user == VISITOR { READ } else { 3 }
    }

    pub fn may(&self, user: &str, rights: u8, path: &str) -> bool {
        self.items.contains_key(path)
            && (owner(path) == user || self.rights_by(&self.grants(path), user) & rights == rights)
    }

    pub fn is_hidden(&self, user: &str, path: &str) -> bool {
        let creator = self.items.get(path).and_then(|item| item.scratch_creator);
        creator.is_some_and(|creator| creator != user && owner(path) != user)
    }

    pub fn can_read(&self, user: &str, path: &str) -> bool {
        self.may(user, READ, path) && !self.is_hidden(user, path)
    }

    pub fn tree(&self, top: &str) -> Vec<String> {
        Vec::from_iter(self.items.keys().filter(|path| within(path, top)).cloned())
    }

    fn may_remove(&self, user: &str, path: &str) -> bool {
        self.may(user, WRITE, parent(path))
            && self
                .tree(path)
                .iter()
                .all(|path| self.may(user, WRITE, path))
    }

    fn snapshot_of(&self, path: &str) -> Snapshot {
        Snapshot {
            mark: self.items[path].mark.clone(),
            time: self.time,
            readers: USERS
                .into_iter()
                .filter(|user| self.can_read(user, path))
                .collect(),
        }
    }

    /// Returns whether a new file here would follow a private one that this user deleted before the
    /// last step. What the new file inherits then depends on the real clock.
    pub fn depends_on_the_clock(&self, user: &str, path: &str) -> bool {
        self.private_file_deleted_by(user, path)
            .is_some_and(|at| self.deleted[at].snapshot.time + 1 < self.time)
    }

    fn private_file_deleted_by(&self, user: &str, path: &str) -> Option<usize> {
        let (id, ..) = self
            .last_removals
            .get(path)
            .filter(|(_, by, _)| *by == user)?;
        self.deleted.iter().position(|old| {
            old.item.id == *id
                && old.path == path
                && old.item.private
                && old.item.mark.is_some()
                && !old.has_successor
        })
    }

    fn was_private(&self, path: &str) -> bool {
        (self.deleted.iter().rfind(|old| old.path == path)).is_some_and(|old| old.item.private)
    }

    fn remove(&mut self, user: &'static str, top: &str) {
        let tree = self.tree(top);
        let rows = Vec::from_iter(tree.iter().map(|path| Deleted {
            path: path.clone(),
            parent: self.items[parent(path)].id,
            item: self.items[path].clone(),
            snapshot: self.snapshot_of(path),
            grants: self.grants(path),
            has_successor: false,
        }));
        if let Some(row) = rows.first() {
            self.last_removals
                .insert(top.to_owned(), (row.item.id, user, self.time));
        }
        self.deleted.extend(rows);
        self.items.retain(|path, _| !within(path, top));
    }

    fn take_history(&mut self, from: usize, item: &mut Item) {
        let old = &mut self.deleted[from];
        old.has_successor = true;
        item.revisions.append(&mut old.item.revisions);
        item.revisions
            .extend((old.snapshot.mark != item.mark).then(|| old.snapshot.clone()));
    }

    /// Puts an item at a path, replacing what is there.
    fn place(&mut self, user: &'static str, path: &str, mut item: Item) {
        let replaces_file =
            item.mark.is_some() && self.items.get(path).is_some_and(|old| old.mark.is_some());
        let is_back = self
            .last_removals
            .get(path)
            .is_some_and(|(id, ..)| *id == item.id)
            && !self.items.contains_key(path);
        self.remove(user, path);
        if item.scratch_creator.is_some() || is_back {
            // The item inherits nothing from its predecessor.
        } else if replaces_file {
            let (last, was_private) = (self.deleted.len() - 1, item.private);
            (item.private, item.grants) = (
                self.deleted[last].item.private,
                self.deleted[last].item.grants.clone(),
            );
            if was_private {
                item.make_private();
            }
            self.take_history(last, &mut item);
        } else {
            if self.was_private(path) && !item.private {
                item.make_private();
            }
            if let Some(old) = self
                .private_file_deleted_by(user, path)
                .filter(|_| item.mark.is_some())
            {
                self.take_history(old, &mut item);
            }
        }
        self.items.insert(path.to_owned(), item);
    }

    /// Creates a folder or writes a file. Like `delete` and `transfer`, returns whether that is
    /// allowed.
    pub fn create(&mut self, user: &'static str, path: &str, mark: Option<String>) -> bool {
        let (is_there, is_scratch) = (self.items.contains_key(path), path.ends_with(".tmp"));
        if is_there && !self.is_hidden(user, path) {
            let allowed = mark.is_some() && self.may(user, WRITE, path);
            let (snapshot, item) = (self.snapshot_of(path), self.items.get_mut(path).unwrap());
            if allowed {
                item.revisions
                    .extend((!is_scratch && snapshot.mark != mark).then_some(snapshot));
                (item.mark, item.scratch_creator) = (mark, is_scratch.then_some(user));
            }
            return allowed;
        }
        let allowed = self.may_remove(user, path);
        if allowed {
            let item = Item {
                scratch_creator: is_scratch.then_some(user),
                ..self.new_item(mark)
            };
            self.place(user, path, item);
        }
        allowed
    }

    /// Saves as an editor does, by removing the file and creating a new one.
    pub fn save(&mut self, user: &'static str, path: &str, mark: String) {
        let item = self.new_item(Some(mark));
        self.place(user, path, item);
    }

    pub fn delete(&mut self, user: &'static str, path: &str) -> bool {
        let allowed = self.may_remove(user, path) && !self.is_hidden(user, path);
        if allowed {
            self.remove(user, path);
        }
        allowed
    }

    pub fn transfer(&mut self, user: &'static str, from: &str, to: &str, moving: bool) -> bool {
        let tree = self.tree(from);
        let source_allows = match moving {
            true => {
                self.may_remove(user, from)
                    && tree
                        .iter()
                        .all(|path| self.may(user, READ, path) || self.is_hidden(user, path))
            }
            false => self.can_read(user, from),
        };
        if !source_allows || within(from, to) || within(to, from) || !self.may_remove(user, to) {
            return false;
        }
        let is_one_home = owner(from) == owner(to);
        let stays_itself = moving && is_one_home;
        let comes = |path: &&String| stays_itself || self.can_read(user, path);
        let carried = Vec::from_iter(
            tree.iter()
                .filter(comes)
                .map(|path| (path.clone(), self.items[path].clone())),
        );
        let mut folders = Vec::new();
        for (path, mut item) in carried {
            if !stays_itself {
                item = Item {
                    private: item.private && (is_one_home || path != from),
                    scratch_creator: item.scratch_creator.and(Some(user)),
                    ..self.new_item(item.mark)
                };
            }
            folders.push(item.id);
            let new_path = path.replacen(from, to, 1);
            if path == from {
                self.place(user, to, item);
            } else if self.items.contains_key(parent(&new_path)) {
                if self.was_private(&new_path) && !item.private && item.scratch_creator.is_none() {
                    item.make_private();
                }
                self.items.insert(new_path, item);
            }
        }
        if stays_itself {
            self.last_removals
                .insert(from.to_owned(), (folders[0], user, self.time));
            self.items.retain(|path, _| !within(path, from));
            self.move_deleted(from, to, folders);
        } else if moving {
            self.remove(user, from);
            // A file that moved to another home does not count as the predecessor in a save.
            self.last_removals
                .insert(from.to_owned(), (0, user, self.time));
        }
        true
    }

    fn move_deleted(&mut self, from: &str, to: &str, mut folders: Vec<usize>) {
        let mut rows = Vec::from_iter(
            self.deleted
                .iter_mut()
                .filter(|old| within(&old.path, from) && old.path != from),
        );
        rows.sort_by_key(|old| old.path.clone());
        for old in rows {
            if folders.contains(&old.parent) {
                folders.push(old.item.id);
                old.path = old.path.replacen(from, to, 1);
            }
        }
    }

    /// Revokes the grants to `who`, or all grants if it is `None`, on a resource and everything
    /// beneath it, including deleted items.
    pub fn withdraw(&mut self, top: &str, who: Option<&str>) {
        let live = self
            .items
            .iter_mut()
            .filter(|(path, _)| within(path, top))
            .map(|(_, item)| item);
        let deleted = self
            .deleted
            .iter_mut()
            .filter(|old| within(&old.path, top) && old.path != top);
        for item in live.chain(deleted.map(|old| &mut old.item)) {
            item.grants
                .retain(|name, _| who.is_some_and(|who| who != *name));
        }
    }

    fn sees_deleted(&self, user: &str, old: &Deleted) -> bool {
        let mut above = std::iter::successors(Some(parent(&old.path)), |path| Some(parent(path)));
        let nearest = above.find(|path| self.items.contains_key(*path)).unwrap();
        !old.has_successor
            && old.snapshot.readers.contains(user)
            && self.may(user, READ | WRITE, nearest)
    }

    fn revisions_for(&self, user: &str, path: &str) -> Vec<&Snapshot> {
        let item = self
            .items
            .get(path)
            .filter(|_| self.may(user, READ | WRITE, path));
        Vec::from_iter(
            item.iter()
                .flat_map(|item| &item.revisions)
                .filter(|snapshot| snapshot.readers.contains(user)),
        )
    }

    /// Returns the marks of the revisions and deleted files at a path that the user may get.
    pub fn history(&self, user: &str, path: &str) -> Vec<String> {
        let deleted = self
            .deleted
            .iter()
            .filter(|old| old.path == path && old.item.scratch_creator.is_none());
        let deleted = deleted
            .filter(|old| self.sees_deleted(user, old))
            .map(|old| &old.snapshot);
        let all = self.revisions_for(user, path).into_iter().chain(deleted);
        let mut marks = Vec::from_iter(all.filter_map(|snapshot| snapshot.mark.clone()));
        marks.sort();
        marks
    }

    /// Returns every path that holds or once held an item, except those of scratch files.
    pub fn known_paths(&self) -> BTreeSet<String> {
        let paths = self
            .items
            .keys()
            .chain(self.deleted.iter().map(|old| &old.path));
        paths
            .filter(|path| !path.ends_with(".tmp"))
            .cloned()
            .collect()
    }

    /// Restores the newest version that the user can see, and returns its kind, or `None` if there
    /// is none.
    pub fn restore(&mut self, user: &'static str, path: &str) -> Option<Restored> {
        let revision = self
            .revisions_for(user, path)
            .into_iter()
            .max_by_key(|snapshot| snapshot.time)
            .cloned();
        let deleted = self
            .deleted
            .iter()
            .rposition(|old| old.path == path && self.sees_deleted(user, old));
        let deleted = deleted.filter(|at| {
            revision
                .as_ref()
                .is_none_or(|snapshot| snapshot.time < self.deleted[*at].snapshot.time)
        });
        let Some(at) = deleted else {
            self.create(user, path, revision?.mark);
            return Some(Restored::Revision);
        };
        let old = self.deleted.remove(at);
        let folder = self.folder_for(&old);
        let (time, mut folders) = (old.snapshot.time, vec![old.item.id]);
        let top = self.undelete(old, &folder);
        while let Some(at) = (self.deleted.iter()).position(|old| {
            old.snapshot.time == time && !old.has_successor && folders.contains(&old.parent)
        }) {
            let old = self.deleted.remove(at);
            let folder = self
                .items
                .iter()
                .find(|(_, item)| item.id == old.parent)
                .unwrap()
                .0
                .clone();
            folders.push(old.item.id);
            self.undelete(old, &folder);
        }
        self.move_deleted(path, &top, folders);
        Some(Restored::Deleted)
    }

    fn folder_for(&mut self, child: &Deleted) -> String {
        let path = parent(&child.path);
        if self.items.contains_key(path) {
            return path.to_owned();
        }
        let its_own = self
            .deleted
            .iter()
            .rposition(|old| old.path == path && old.item.id == child.parent);
        let at = its_own.or_else(|| self.deleted.iter().rposition(|old| old.path == path));
        let old = self.deleted.remove(at.unwrap());
        let folder = self.folder_for(&old);
        self.undelete(old, &folder)
    }

    fn undelete(&mut self, old: Deleted, folder: &str) -> String {
        let name = old.path.rsplit('/').next().unwrap();
        let (stem, extension) = name.split_at(name.find('.').unwrap_or(name.len()));
        let names = (0..).map(|number| match number {
            0 => format!("{folder}/{name}"),
            1 => format!("{folder}/{stem}%20%28restored%29{extension}"),
            _ => format!("{folder}/{stem}%20%28restored%20{number}%29{extension}"),
        });
        let path = names
            .into_iter()
            .find(|path| !self.items.contains_key(path))
            .unwrap();
        self.items.insert(path.clone(), old.item);
        let could_read = |who| old.grants.get(who).is_some_and(|rights| rights & READ != 0);
        let grants = self.grants(&path);
        if !could_read(ANYONE)
            && grants
                .iter()
                .any(|(who, rights)| rights & READ != 0 && !could_read(who))
        {
            self.items.get_mut(&path).unwrap().private = true;
        }
        path
    }
}

pub enum Restored {
    Revision,
    Deleted,
}
