//! The sets of graphs under each permission root and each folder. They are updated as resources
//! change, so a query only has to take the union of a few.

use std::cell::Cell;

use roaring::RoaringBitmap;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use valise_drive::{Access, Caller, DrivePath, Position, Resource, ResourceId};
use valise_ingest::address::GraphName;
use valise_ingest::sink;
use valise_store::quads::GraphId;

use crate::entry::IndexEntry;
use crate::tracker::Node;

#[derive(Default, Serialize, Deserialize)]
pub struct GraphSets {
    roots: FxHashMap<ResourceId, PermissionRoot>,
    /// For each folder, its own description and every graph beneath it.
    folders: FxHashMap<DrivePath, RoaringBitmap>,
    /// The graphs that are listed as `<…?meta>`.
    meta: RoaringBitmap,
    /// The description of each home's `Public/`.
    public_folders: FxHashMap<DrivePath, GraphId>,
    /// The graphs that name a creator. Anonymous visitors do not see them.
    credits: RoaringBitmap,
    /// The graphs from sidecars that have other permissions than their photos, by the sidecar's root.
    sidecars: FxHashMap<ResourceId, RoaringBitmap>,
    /// The graphs of the values that sidecars replace.
    replaced: RoaringBitmap,
    /// The graphs that are listed under a name chosen by their file.
    pub custom_named: RoaringBitmap,
    /// A counter that advances whenever a graph is added to `custom_named`.
    pub name_changes: u64,
    /// For each owner, the graphs that mention a tag or another user's home.
    foreign_subjects: FxHashMap<String, RoaringBitmap>,
    /// The graphs of the data files that did not load completely.
    pub incomplete: RoaringBitmap,
    /// The graphs that were loaded as data.
    pub data: RoaringBitmap,
    /// The root that was last found by searching. Neighbouring files tend to share it.
    last_root: Cell<ResourceId>,
    pub administrators: Vec<String>,
}

/// A resource with permissions of its own, together with everything that inherits them.
#[derive(Serialize, Deserialize)]
struct PermissionRoot {
    #[serde(with = "as_json")]
    access: Access,
    owner: Option<String>,
    access_position: Position,
    members: usize,
    graphs: RoaringBitmap,
}

impl PermissionRoot {
    fn readable_by(&self, caller: &Caller) -> bool {
        self.access
            .allows_read_in_home(caller, self.owner.as_deref())
    }
}

impl GraphSets {
    /// Adds a resource to its permission root, and updates the root from the resource's row.
    pub fn join_root(&mut self, resource: &Resource) {
        let root = self
            .roots
            .entry(resource.root)
            .or_insert_with(|| PermissionRoot {
                access: Access::OWNER_ONLY,
                owner: None,
                access_position: 0,
                members: 0,
                graphs: RoaringBitmap::new(),
            });
        root.members += 1;
        root.access.clone_from(&resource.access);
        root.owner = resource.path.owner().map(str::to_owned);
        if resource.root == resource.id {
            root.access_position = resource.access_position;
        }
    }

    pub fn leave_root(&mut self, node: &Node) {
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
            self.meta |= entry.description_graphs();
        }
        self.credits.extend(entry.credit);
        self.replaced
            .extend(entry.sidecar.as_ref().map(|sidecar| sidecar.replaced));
        if let Some(sidecar) = entry
            .sidecar
            .as_ref()
            .filter(|sidecar| sidecar.root != node.root)
        {
            self.sidecars
                .entry(sidecar.root)
                .or_default()
                .extend(sidecar.graphs());
        }
        let custom_named = entry.custom_named_graphs();
        if entry.is_incomplete() {
            self.incomplete |= entry.content_graphs();
        }
        if let Some(data) = &entry.data {
            self.data |= data.family.graphs();
        }
        self.name_changes += custom_named.len();
        self.custom_named |= custom_named;
        if let Some(owner) = node.path.owner().filter(|_| entry.has_foreign_iris) {
            *self.foreign_subjects.entry(owner.to_owned()).or_default() |= entry.content_graphs();
        }
        if node.is_folder && node.path.is_public_folder() {
            self.public_folders
                .insert(node.path.clone(), entry.description);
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
        if let Some(sidecar) = &entry.sidecar
            && self.sidecars.get_mut(&sidecar.root).is_some_and(take_from)
        {
            self.sidecars.remove(&sidecar.root);
        }
        take_from(&mut self.replaced);
        take_from(&mut self.meta);
        take_from(&mut self.credits);
        take_from(&mut self.custom_named);
        take_from(&mut self.incomplete);
        take_from(&mut self.data);
        if let Some(owner) = node.path.owner()
            && self.foreign_subjects.get_mut(owner).is_some_and(take_from)
        {
            self.foreign_subjects.remove(owner);
        }
        if self.public_folders.get(&node.path) == Some(&entry.description) {
            self.public_folders.remove(&node.path);
        }
    }

    /// Returns the permission root that has a graph. The `likely` ones are tried first.
    pub fn root_of(&self, graph: GraphId, likely: [ResourceId; 2]) -> Option<ResourceId> {
        let has_it = |id: &ResourceId| {
            self.roots
                .get(id)
                .is_some_and(|root| root.graphs.contains(graph))
        };
        let known = likely
            .into_iter()
            .chain([self.last_root.get()])
            .find(has_it);
        known.or_else(|| {
            self.roots
                .keys()
                .copied()
                .find(has_it)
                .inspect(|id| self.last_root.set(*id))
        })
    }

    /// Returns whether a folder with any graph in it is at this path.
    pub fn is_folder(&self, path: &DrivePath) -> bool {
        self.folders.contains_key(path)
    }

    /// Returns every graph that a resource has.
    pub fn all(&self) -> RoaringBitmap {
        self.folders
            .get(&DrivePath::default())
            .cloned()
            .unwrap_or_default()
    }

    /// Keeps those of the readable graphs that lie at or beneath a node.
    pub fn within(&self, mut readable: RoaringBitmap, node: &Node) -> RoaringBitmap {
        if node.is_folder {
            return readable & self.all_of(node);
        }
        let Some(entry) = &node.entry else {
            return RoaringBitmap::new();
        };
        // A file's sidecar lies beside it, and so beyond it.
        let mut of_sidecar = entry.sidecar_graphs();
        if let Some((added, replaced)) = of_sidecar.next().zip(of_sidecar.next())
            && readable.remove(added)
        {
            readable.insert(replaced);
        }
        readable & entry.graphs()
    }

    /// Returns the graphs that the caller's account may read, whatever the bounds of their token.
    pub fn readable(&self, caller: &Caller) -> RoaringBitmap {
        self.readable_with(caller, &RoaringBitmap::new())
    }

    /// Returns the graphs of a resource and all beneath it.
    pub fn all_of(&self, node: &Node) -> RoaringBitmap {
        match node.is_folder {
            true => self.folders.get(&node.path).cloned(),
            false => node.entry.as_ref().map(|entry| entry.graphs()),
        }
        .unwrap_or_default()
    }

    /// Like [`Self::readable`], for a caller who may also read `more`.
    pub fn readable_with(&self, caller: &Caller, more: &RoaringBitmap) -> RoaringBitmap {
        let roots = self.roots.values().filter(|root| root.readable_by(caller));
        let mut readable: RoaringBitmap = roaring::MultiOps::union(roots.map(|root| &root.graphs));
        readable |= more;
        // Of each pair of graphs, one is hidden: the replaced values, or else the sidecar's.
        let mut hidden = self.replaced.clone();
        for (root, graphs) in &self.sidecars {
            if !self
                .roots
                .get(root)
                .is_some_and(|root| root.readable_by(caller))
            {
                hidden ^= graphs;
            }
        }
        readable -= hidden;
        if caller.user().is_none() {
            readable -= &self.credits;
            // As on the drive, a visitor sees `Public/` only once it holds something public.
            for (path, description) in &self.public_folders {
                if self.folders[path].intersection_len(&readable) <= 1 {
                    readable.remove(*description);
                }
            }
        }
        readable
    }

    /// Returns other users' readable graphs, except administrators' and those shared with the
    /// caller by name or group. An anonymous visitor can read only public graphs, and so trusts
    /// them all.
    pub fn untrusted(&self, caller: &Caller) -> RoaringBitmap {
        let Some(user) = caller
            .user()
            .filter(|_| !self.custom_named.is_empty() || !self.foreign_subjects.is_empty())
        else {
            return RoaringBitmap::new();
        };
        let roots = self.roots.values().filter(|root| {
            let is_others =
                |owner: &str| !self.trusts_owner(owner, caller) && !user.stands_for(owner);
            root.owner.as_deref().is_some_and(is_others)
                && !root.access.is_shared_with(user)
                && root.readable_by(caller)
        });
        roaring::MultiOps::union(roots.map(|root| &root.graphs))
    }

    /// Returns, for each owner the caller does not trust, the graphs with triples about a tag or
    /// about another user's home.
    pub fn foreign_subject_graphs(&self, caller: &Caller) -> Vec<(String, RoaringBitmap)> {
        let foreign_subjects = self
            .foreign_subjects
            .iter()
            .filter(|(owner, _)| !self.trusts_owner(owner, caller));
        foreign_subjects
            .map(|(owner, graphs)| (owner.clone(), graphs.clone()))
            .collect()
    }

    fn trusts_owner(&self, owner: &str, caller: &Caller) -> bool {
        caller.name() == Some(owner) || self.administrators.iter().any(|name| name == owner)
    }

    /// Returns the graphs in a user's home.
    pub fn of_home(&self, user: &str) -> RoaringBitmap {
        DrivePath::home_of(user)
            .ok()
            .and_then(|home| self.folders.get(&home).cloned())
            .unwrap_or_default()
    }

    pub fn is_readable(&self, node: &Node, caller: &Caller) -> bool {
        self.roots
            .get(&node.root)
            .is_some_and(|root| root.readable_by(caller) && caller.reaches(&node.path))
    }

    /// Returns the position of the last change that may have given the resource new readers.
    pub fn access_position(&self, node: &Node) -> Position {
        let of_root = self
            .roots
            .get(&node.root)
            .map_or(0, |root| root.access_position);
        node.access_position.max(of_root)
    }

    /// Returns the graphs that one of this resource's names refers to, readable or not.
    pub fn named(&self, name: &GraphName, node: &Node) -> RoaringBitmap {
        match (name, node.entry.as_deref()) {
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
                Some(IndexEntry {
                    data: Some(data), ..
                }),
            ) => data.family.graphs(),
            (_, Some(entry)) => entry.description_graphs(),
            (_, None) => RoaringBitmap::new(),
        }
    }
}

/// [`Access`] leaves out its empty fields, which only a self-describing format can read back.
mod as_json {
    use serde::{Deserialize, Deserializer, Serializer, de, ser};
    use valise_drive::Access;

    pub fn serialize<S: Serializer>(access: &Access, to: S) -> Result<S::Ok, S::Error> {
        to.serialize_str(&serde_json::to_string(access).map_err(ser::Error::custom)?)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<Access, D::Error> {
        serde_json::from_str(<&str>::deserialize(from)?).map_err(de::Error::custom)
    }
}
