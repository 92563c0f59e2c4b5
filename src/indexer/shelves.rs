//! Which graphs lie under each permission root and each folder. These sets are patched as
//! resources change, so that a query only has to unite a few of them.

use roaring::RoaringBitmap;
use rustc_hash::FxHashMap;

use super::entry::Entry;
use super::ledger::Node;
use crate::address::GraphName;
use crate::drive::{Caller, DrivePath, Permissions, Position, Resource, ResourceId};
use crate::sink;

#[derive(Default)]
pub struct Shelves {
    roots: FxHashMap<ResourceId, Root>,
    /// A folder's own description, and all beneath it.
    folders: FxHashMap<DrivePath, RoaringBitmap>,
    /// The graphs that are listed as `<…?meta>`.
    meta: RoaringBitmap,
}

/// A resource with permissions of its own, and all that inherits them.
struct Root {
    permissions: Permissions,
    owner: Option<String>,
    access_position: Position,
    members: usize,
    graphs: RoaringBitmap,
}

impl Root {
    fn readable_by(&self, caller: &Caller) -> bool {
        self.permissions.let_read(caller, self.owner.as_deref())
    }
}

impl Shelves {
    /// Counts a resource among its root's members, and takes over what its row says of that root.
    pub fn join(&mut self, resource: &Resource) {
        let root = self.roots.entry(resource.root).or_insert_with(|| Root {
            permissions: Permissions::PRIVATE,
            owner: None,
            access_position: 0,
            members: 0,
            graphs: RoaringBitmap::new(),
        });
        root.members += 1;
        root.permissions.clone_from(&resource.permissions);
        root.owner = resource.path.owner().map(str::to_owned);
        if resource.root == resource.id {
            root.access_position = resource.access_position;
        }
    }

    pub fn leave(&mut self, node: &Node) {
        self.remove(node);
        if let Some(root) = self.roots.get_mut(&node.root) {
            root.members -= 1;
            if root.members == 0 {
                self.roots.remove(&node.root);
            }
        }
    }

    pub fn add(&mut self, node: &Node) {
        let Some(entry) = &node.entry else { return };
        let graphs = entry.graphs();
        if let Some(root) = self.roots.get_mut(&node.root) {
            root.graphs.extend(&graphs);
        }
        for folder in node.folders() {
            self.folders.entry(folder).or_default().extend(&graphs);
        }
        if node.is_folder || entry.data.is_some() {
            self.meta.insert(entry.description);
        }
    }

    pub fn remove(&mut self, node: &Node) {
        let Some(entry) = &node.entry else { return };
        let graphs = entry.graphs();
        let take_from = |set: &mut RoaringBitmap| {
            for graph in &graphs {
                set.remove(graph);
            }
            set.is_empty()
        };
        if let Some(root) = self.roots.get_mut(&node.root) {
            take_from(&mut root.graphs);
        }
        for folder in node.folders() {
            if self.folders.get_mut(&folder).is_some_and(take_from) {
                self.folders.remove(&folder);
            }
        }
        take_from(&mut self.meta);
    }

    pub fn readable(&self, caller: &Caller) -> RoaringBitmap {
        let roots = self.roots.values().filter(|root| root.readable_by(caller));
        roaring::MultiOps::union(roots.map(|root| &root.graphs))
    }

    pub fn roots(&self) -> impl Iterator<Item = ResourceId> {
        self.roots.keys().copied()
    }

    pub fn is_readable(&self, node: &Node, caller: &Caller) -> bool {
        self.roots
            .get(&node.root)
            .is_some_and(|root| root.readable_by(caller))
    }

    /// The last change that may have given the resource new readers.
    pub fn access_position(&self, node: &Node) -> Position {
        let of_root = self
            .roots
            .get(&node.root)
            .map_or(0, |root| root.access_position);
        node.access_position.max(of_root)
    }

    /// The graphs that a name of this resource stands for, readable or not.
    pub fn named(&self, name: &GraphName, node: &Node) -> RoaringBitmap {
        match (name, &node.entry) {
            (GraphName::Resource(path), _) if node.is_folder => {
                let beneath = self.folders.get(path).cloned().unwrap_or_default();
                if sink::is_sink(path) {
                    beneath - &self.meta
                } else {
                    beneath
                }
            }
            (
                GraphName::Resource(_),
                Some(Entry {
                    data: Some(data), ..
                }),
            ) => data.family.graphs(),
            (_, Some(entry)) => [entry.description].into(),
            (_, None) => RoaringBitmap::new(),
        }
    }
}
