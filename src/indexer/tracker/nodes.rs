//! Finds the node of a resource. An active one is in memory. Any other has a current entry, and its
//! node is made from the entry's record.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};
use valise_drive::{DrivePath, Position, Resource, ResourceId};
use valise_ingest::address::{BaseUrl, META};
use valise_ingest::sink;

use super::{Result, Tracker};
use crate::entry::{Fingerprint, IndexEntry};

/// Tables with less room than this are not worth shrinking.
const SMALL_TABLE: usize = 1024;

/// One resource's catalog row, in summary, with its index entry.
#[derive(Clone, Serialize, Deserialize)]
pub struct Node {
    pub path: DrivePath,
    pub is_folder: bool,
    /// Whether the file can choose graph names: it is in a sink or has properties, as a fetched
    /// file does.
    pub may_name_graphs: bool,
    /// Whether its content has patches that are not written out.
    pub is_patched: bool,
    pub root: ResourceId,
    pub access_position: Position,
    /// The positions of the last changes to the content, the properties and the row.
    pub changed_at: [Position; 3],
    /// The stamp that an up-to-date entry has.
    pub stamp: Fingerprint,
    pub entry: Option<Box<IndexEntry>>,
}

impl Node {
    pub(super) fn of_row(
        resource: &Resource,
        entry: Option<Box<IndexEntry>>,
        base: &BaseUrl,
    ) -> Self {
        Self {
            path: resource.path.clone(),
            is_folder: resource.is_folder(),
            may_name_graphs: sink::is_in_sink(&resource.path) || resource.properties_position > 0,
            is_patched: resource
                .content
                .as_ref()
                .is_some_and(|content| content.patches > 0),
            root: resource.root,
            access_position: resource.access_position,
            changed_at: [
                resource.stored,
                resource.properties_position,
                resource.position,
            ],
            stamp: Fingerprint::stamp(resource, base),
            entry,
        }
    }

    /// The positions are left out. They are only compared with changes that an entry lacks, and
    /// this one lacks none.
    fn of_current(entry: IndexEntry, root: ResourceId) -> Self {
        Self {
            path: entry.path.clone(),
            is_folder: entry.is_folder(),
            may_name_graphs: entry.data.is_some()
                || entry.has_custom_name
                || sink::is_in_sink(&entry.path),
            is_patched: false,
            root,
            access_position: 0,
            changed_at: [0; 3],
            stamp: entry.stamp,
            entry: Some(Box::new(entry)),
        }
    }

    /// Returns the folders whose union graph includes this resource.
    pub fn folders(&self) -> impl Iterator<Item = DrivePath> + use<> {
        self.is_folder
            .then(|| self.path.clone())
            .into_iter()
            .chain(self.path.ancestors())
    }
}

impl Tracker {
    pub fn node(&self, id: ResourceId) -> Result<Option<Cow<'_, Node>>> {
        if let Some(node) = self.active.get(&id) {
            return Ok(Some(Cow::Borrowed(node)));
        }
        // The record of a deleted resource stays until the writer removes it.
        let entry = IndexEntry::read(&self.index.snapshot()?, id)?
            .filter(|entry| self.inventory.has(entry));
        Ok(entry.and_then(|entry| {
            let root = self
                .graph_sets
                .root_of(entry.description, [entry.root, id])?;
            Some(Cow::Owned(Node::of_current(entry, root)))
        }))
    }

    pub fn entry(&self, id: ResourceId) -> Result<Option<Box<IndexEntry>>> {
        Ok(self.node(id)?.and_then(|node| node.into_owned().entry))
    }

    pub fn node_at(&self, path: &DrivePath) -> Result<Option<Cow<'_, Node>>> {
        self.id_at(path)?.map_or(Ok(None), |id| self.node(id))
    }

    pub(super) fn id_at(&self, path: &DrivePath) -> Result<Option<ResourceId>> {
        if let Some(id) = self.active_paths.get(path) {
            return Ok(Some(*id));
        }
        // A current description is listed under a name that follows from the path.
        let iri = self
            .base
            .iri_of_path(path, self.graph_sets.is_folder(path))
            .into_string();
        let snapshot = self.index.snapshot()?;
        let graphs =
            snapshot.graphs_named(&iri)? | snapshot.graphs_named(&format!("{iri}{META}"))?;
        let described = graphs
            .iter()
            .filter_map(|graph| Some(self.inventory.files.get(graph)?.id));
        let mut ids = described.chain(self.inventory.renamed_at(path));
        Ok(ids.find(|id| !self.active.contains_key(id)))
    }

    /// Keeps a resource's node in memory, so that it can be changed.
    pub(super) fn activate(&mut self, id: ResourceId) -> Result<Option<&Node>> {
        if let Some(Cow::Owned(node)) = self.node(id)? {
            // Another resource may have taken the path in the change that is being applied.
            self.active_paths.entry(node.path.clone()).or_insert(id);
            self.active.insert(id, node);
        }
        Ok(self.active.get(&id))
    }

    /// Drops a resource's node, unless there is work to be done for it.
    pub(super) fn release(&mut self, id: ResourceId) {
        if !self.stale.contains_key(&id)
            && !self.running.contains_key(&id)
            && !self.bodies.unread.contains_key(&id)
        {
            self.take_active(id);
        }
    }

    pub(super) fn take_active(&mut self, id: ResourceId) -> Option<Node> {
        let node = self.active.remove(&id)?;
        if self.active_paths.get(&node.path) == Some(&id) {
            self.active_paths.remove(&node.path);
        }
        Some(node)
    }

    /// Gives back the room of a backlog that is done. Each query walks the tables of stale
    /// resources, at a cost that follows their room.
    pub fn shrink(&mut self) {
        if self.active.capacity() > SMALL_TABLE.max(8 * self.active.len()) {
            self.active.shrink_to_fit();
            self.active_paths.shrink_to_fit();
            self.stale.shrink_to_fit();
            self.bodies.unread.shrink_to_fit();
            self.queues
                .iter_mut()
                .for_each(|queue| queue.shrink_to_fit());
        }
        if self.outdated.capacity() > SMALL_TABLE.max(8 * self.outdated.len()) {
            self.outdated.shrink_to_fit();
        }
    }
}
