//! Compares the catalog with the index: what each resource should have, what it has, and which jobs
//! remain.

mod jobs;
mod nodes;
mod saved;

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Instant;

use roaring::RoaringBitmap;
use rustc_hash::{FxHashMap, FxHashSet};
use valise_drive::{Caller, DrivePath, Position, Resource, ResourceId};
use valise_ingest::address::BaseUrl;
use valise_store::quads::Index;
use valise_store::text::Key;

pub use jobs::{Job, Queue};
pub use nodes::Node;
pub use saved::SavedTracker;

use crate::bodies::BodyQueue;
use crate::entry::{Fingerprint, IndexEntry};
use crate::graph_sets::GraphSets;
use crate::inventory::Inventory;
use crate::recipe::Recipe;
use crate::{IndexerError, sidecars};

type Result<T> = std::result::Result<T, IndexerError>;

pub struct Tracker {
    base: BaseUrl,
    index: Arc<Index>,
    /// The log position up to which catalog changes have been applied.
    pub position: Position,
    /// The position of the last erasure.
    pub erased: Position,
    pub recipe: Arc<Recipe>,
    /// The resources with work to be done. All others are read from their records when needed.
    pub active: FxHashMap<ResourceId, Node>,
    active_paths: FxHashMap<DrivePath, ResourceId>,
    pub graph_sets: GraphSets,
    pub inventory: Inventory,
    pub stale: FxHashMap<ResourceId, Stale>,
    /// The resources whose graphs are still usable but were built with an older recipe.
    pub outdated: FxHashSet<ResourceId>,
    /// One list for each [`Queue`]. They may contain resources that are already done.
    queues: [VecDeque<ResourceId>; 4],
    running: FxHashMap<ResourceId, jobs::RunningJob>,
    pub garbage: Garbage,
    pub bodies: BodyQueue,
    /// The files that wait for OCR. Some may no longer do so.
    pub scans: VecDeque<ResourceId>,
    /// The [`sidecars::Sidecar::version`] of each sidecar.
    sidecars: FxHashMap<DrivePath, (ResourceId, Position)>,
    /// For each path, the files that looked for a JSON-LD context there.
    dependents: FxHashMap<DrivePath, FxHashSet<ResourceId>>,
}

/// The state of a resource whose entry is absent or older than its row.
pub struct Stale {
    /// The first change that the entry may not reflect.
    pub since: Position,
    pub written_at: Instant,
    /// Whether the resource had graphs and lost them through a move or a rebuild.
    pub missing: bool,
}

/// The records and graphs that the writer should remove.
#[derive(Default)]
pub struct Garbage {
    pub records: Vec<ResourceId>,
    pub graphs: RoaringBitmap,
}

impl Tracker {
    pub fn new(base: BaseUrl, index: Arc<Index>, recipe: Arc<Recipe>) -> Self {
        Self {
            base,
            index,
            position: 0,
            erased: 0,
            recipe,
            active: FxHashMap::default(),
            active_paths: FxHashMap::default(),
            graph_sets: GraphSets::default(),
            inventory: Inventory::default(),
            stale: FxHashMap::default(),
            outdated: FxHashSet::default(),
            queues: Default::default(),
            running: FxHashMap::default(),
            garbage: Garbage::default(),
            bodies: BodyQueue::default(),
            scans: VecDeque::new(),
            sidecars: FxHashMap::default(),
            dependents: FxHashMap::default(),
        }
    }

    /// Adds a row at startup, with its index entry if it has one.
    pub fn restore(
        &mut self,
        resource: &Resource,
        entry: Option<IndexEntry>,
        built_from: Position,
    ) {
        let lost = entry.is_none() && resource.position <= built_from;
        if let Some(entry) = &entry {
            self.note_contexts(resource.id, entry);
            if !self.recipe.has_made(entry) {
                self.mark_outdated(resource.id);
            }
        }
        self.insert(resource, entry.map(Box::new));
        self.update_staleness(resource.id, self.position + 1, lost);
    }

    /// Checks each photo against its sidecar, once all rows have been restored.
    pub fn check_sidecars(&mut self) -> Result<()> {
        for sidecar in Vec::from_iter(self.sidecars.keys().cloned()) {
            for photo in self.activate_photos_of(&sidecar)? {
                self.update_staleness(photo, self.position + 1, false);
            }
        }
        Ok(())
    }

    /// Applies a row that changed after `self.position`.
    pub fn apply(&mut self, resource: &Resource) -> Result<()> {
        self.change(resource.id, Some(resource))
    }

    /// Removes a resource whose row no longer exists.
    pub fn remove(&mut self, id: ResourceId) -> Result<()> {
        self.change(id, None)
    }

    fn change(&mut self, id: ResourceId, row: Option<&Resource>) -> Result<()> {
        // All that can fail comes first, so that a change is never applied in part.
        let old_path = self.activate(id)?.map(|node| node.path.clone());
        let mut paths = Vec::from_iter(old_path.iter().chain(row.map(|row| &row.path)));
        paths.dedup();
        let (mut photos, mut dependents) = (Vec::new(), Vec::new());
        for path in &paths {
            if sidecars::is_sidecar(path) {
                photos.extend(self.activate_photos_of(path)?);
            }
            dependents.extend(self.dependents.get(*path).into_iter().flatten());
        }
        for dependent in &dependents {
            self.activate(*dependent)?;
        }

        let since = self.position + 1;
        paths
            .iter()
            .for_each(|path| drop(self.dependents.remove(*path)));
        dependents
            .into_iter()
            .for_each(|dependent| self.invalidate(dependent, since));
        let (old_stamp, entry) = self.detach(id);
        match row.filter(|row| row.deleted.is_none() && !row.scratch) {
            None => self.forget(id, entry),
            Some(row) => {
                if Some(self.insert(row, entry)) != old_stamp {
                    self.supersede(id);
                    if let Some(stale) = self.stale.get_mut(&id) {
                        stale.written_at = Instant::now();
                    }
                    self.update_staleness(id, since, false);
                }
                self.release(id);
            }
        }
        photos
            .into_iter()
            .for_each(|photo| self.update_staleness(photo, since, false));
        Ok(())
    }

    fn activate_photos_of(&mut self, sidecar: &DrivePath) -> Result<Vec<ResourceId>> {
        let mut photos = Vec::new();
        for path in sidecars::described_by(sidecar) {
            if let Some(id) = self.id_at(&path)? {
                self.activate(id)?;
                photos.push(id);
            }
        }
        Ok(photos)
    }

    /// Returns the [`sidecars::Sidecar::version`] that an up-to-date entry has.
    fn sidecar_version(&self, node: &Node) -> Option<(ResourceId, Position)> {
        let places = (!self.sidecars.is_empty() && !node.is_folder)
            .then(|| sidecars::places_for(&node.path))?;
        places
            .iter()
            .find_map(|path| self.sidecars.get(path))
            .copied()
    }

    /// Returns whether a stale resource's graphs must be hidden. They may carry an old name, or
    /// hold data that was removed from the file before its current readers were given access.
    pub fn hides(&self, node: &Node, stale: &Stale, caller: &Caller) -> bool {
        // A link may have been made after the file was redacted, which moves no access position.
        stale.missing
            || matches!(caller, Caller::Link(_))
            || self
                .graph_sets
                .access_position(node)
                .max(caller.groups_changed_at())
                >= stale.since
    }

    /// Returns the position up to which the index reflects every change.
    pub fn low_water(&self) -> Position {
        self.stale
            .values()
            .map(|stale| stale.since - 1)
            .min()
            .unwrap_or(self.position)
    }

    /// Queues the work that each start takes up again. `bodies.indexed` must be filled.
    pub fn queue_unfinished(&mut self) -> Result<()> {
        for id in self.inventory.ids(&self.inventory.unsettled) {
            self.mark_outdated(id);
        }
        self.scans
            .extend(self.inventory.ids(&self.inventory.awaiting_ocr));
        for file in self.inventory.files.clone().iter() {
            self.request_body(file.id, file.body(), true)?;
        }
        Ok(())
    }

    /// Queues a file's body, unless the full-text index has it.
    pub fn request_body(&mut self, id: ResourceId, key: Option<Key>, missing: bool) -> Result<()> {
        if key.is_some_and(|key| !self.bodies.is_done(key)) {
            self.activate(id)?;
            self.bodies.request(id, key, missing);
        }
        Ok(())
    }

    /// Gives back bodies that were taken to be read.
    pub fn release_bodies(&mut self, keys: &FxHashSet<Key>) {
        self.bodies
            .release(keys)
            .into_iter()
            .for_each(|id| self.release(id));
    }

    /// Returns the indexed bodies that no file uses, and stops counting them as indexed.
    pub fn take_unused_bodies(&mut self) -> Vec<Key> {
        let used = FxHashSet::from_iter(self.inventory.files.iter().filter_map(|file| file.body()));
        self.bodies.drop_held();
        self.bodies.failed.retain(|key, _| used.contains(key));
        self.bodies
            .indexed
            .extract_if(|key| !used.contains(key))
            .collect()
    }

    fn note_contexts(&mut self, id: ResourceId, entry: &IndexEntry) {
        for context in entry.contexts() {
            self.dependents
                .entry(context.path.clone())
                .or_default()
                .insert(id);
        }
    }

    /// Makes an active resource stale although its row is unchanged.
    fn invalidate(&mut self, id: ResourceId, since: Position) {
        if let Some(entry) = self
            .active
            .get_mut(&id)
            .and_then(|node| node.entry.as_mut())
        {
            entry.stamp = Fingerprint::default();
            self.update_staleness(id, since, false);
        }
    }

    fn replace_entry(&mut self, id: ResourceId, entry: IndexEntry) {
        let Some(node) = self.active.get_mut(&id) else {
            return;
        };
        self.graph_sets.remove(node);
        self.bodies
            .request(id, entry.body.as_ref().map(|body| body.key), false);
        self.scans.extend(entry.awaits_ocr.as_ref().map(|_| id));
        let graphs = entry.graphs();
        if let Some(old) = node.entry.take() {
            self.inventory.remove(&old);
            self.garbage.graphs |= old.graphs() - graphs;
        }
        self.inventory.add(id, &entry);
        node.entry = Some(Box::new(entry));
        self.graph_sets.add(node);
    }

    /// Adds an active node, and returns the stamp that its entry should have.
    fn insert(&mut self, resource: &Resource, entry: Option<Box<IndexEntry>>) -> Fingerprint {
        let (id, node) = (resource.id, Node::of_row(resource, entry, &self.base));
        if sidecars::is_sidecar(&node.path) && !node.is_folder {
            self.sidecars
                .insert(node.path.clone(), (id, resource.position));
        }
        self.graph_sets.join_root(resource);
        self.graph_sets.add(&node);
        node.entry
            .iter()
            .for_each(|entry| self.inventory.add(id, entry));
        self.active_paths.insert(node.path.clone(), id);
        let stamp = node.stamp;
        self.active.insert(id, node);
        stamp
    }

    fn detach(&mut self, id: ResourceId) -> (Option<Fingerprint>, Option<Box<IndexEntry>>) {
        let Some(old) = self.take_active(id) else {
            return (None, None);
        };
        self.graph_sets.leave_root(&old);
        old.entry
            .iter()
            .for_each(|entry| self.inventory.remove(entry));
        // Another resource may have taken the path in the same change.
        if self
            .sidecars
            .get(&old.path)
            .is_some_and(|(known, _)| *known == id)
        {
            self.sidecars.remove(&old.path);
        }
        (Some(old.stamp), old.entry)
    }

    fn forget(&mut self, id: ResourceId, entry: Option<Box<IndexEntry>>) {
        self.stale.remove(&id);
        self.outdated.remove(&id);
        self.bodies.request(id, None, false);
        self.supersede(id);
        let graphs = entry.map(|entry| entry.graphs()).unwrap_or_default();
        if let Some(run) = self.running.get_mut(&id) {
            *run.orphans.get_or_insert_default() |= graphs;
        } else if !graphs.is_empty() {
            self.garbage.records.push(id);
            self.garbage.graphs |= graphs;
        }
    }

    /// Decides whether an active resource is stale, and queues it if there is anything to do.
    fn update_staleness(&mut self, id: ResourceId, since: Position, lost: bool) {
        let Some(node) = self.active.get(&id) else {
            return;
        };
        let current = node.entry.as_ref().is_some_and(|entry| {
            entry.stamp == node.stamp
                && entry.sidecar.as_ref().map(|sidecar| sidecar.version)
                    == self.sidecar_version(node)
        });
        // A running job may still commit what it read before the row changed back.
        if current && !self.running.contains_key(&id) {
            self.stale.remove(&id);
            if self.outdated.contains(&id) {
                self.enqueue(id, Queue::Outdated);
            }
            return self.release(id);
        }
        let iri = || Fingerprint::of(self.base.iri_of_path(&node.path, node.is_folder).as_str());
        let moved = (node.entry.as_ref().and_then(|entry| entry.iri))
            .is_some_and(|indexed| indexed != iri());
        let fresh = Stale {
            since,
            written_at: Instant::now(),
            missing: lost,
        };
        let stale = self.stale.entry(id).or_insert(fresh);
        stale.missing |= moved;
        let queue = if stale.missing {
            Queue::Missing
        } else {
            Queue::Written
        };
        self.enqueue(id, queue);
    }
}
