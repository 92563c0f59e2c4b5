//! An in-memory comparison of the catalog and the index: what each resource should have, what it
//! has, and which jobs remain.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;

use roaring::RoaringBitmap;
use rustc_hash::{FxHashMap, FxHashSet};
use valise_drive::{Caller, DrivePath, Position, Resource, ResourceId};
use valise_ingest::address::BaseUrl;
use valise_ingest::sink;
use valise_store::text::Key;

use crate::bodies::BodyQueue;
use crate::entry::{Fingerprint, IndexEntry};
use crate::graph_sets::GraphSets;
use crate::sidecars;

pub struct Tracker {
    base: BaseUrl,
    /// The log position up to which catalog changes have been applied.
    pub position: Position,
    /// The position of the last erasure.
    pub erased: Position,
    pub recipe: Fingerprint,
    pub nodes: FxHashMap<ResourceId, Node>,
    pub by_path: FxHashMap<DrivePath, ResourceId>,
    pub graph_sets: GraphSets,
    pub stale: FxHashMap<ResourceId, Stale>,
    /// The resources whose graphs are still usable but were built with an older recipe.
    pub outdated: FxHashSet<ResourceId>,
    /// One list for each [`Queue`]. They may contain resources that are already done.
    queues: [VecDeque<ResourceId>; 4],
    running: FxHashMap<ResourceId, RunningJob>,
    pub garbage: Garbage,
    pub bodies: BodyQueue,
    /// The files that wait for OCR. Some may no longer do so.
    pub scans: VecDeque<ResourceId>,
    /// Whether any sidecar has been seen, without which none is looked for.
    has_sidecars: bool,
    /// For each path, the files that looked for a JSON-LD context there.
    dependents: FxHashMap<DrivePath, FxHashSet<ResourceId>>,
}

/// One resource's catalog row, in summary, with its index entry.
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
    pub entry: Option<IndexEntry>,
}

/// The state of a resource whose entry is absent or older than its row.
pub struct Stale {
    /// The first change that the entry may not reflect.
    pub since: Position,
    pub written_at: Instant,
    /// Whether the resource had graphs and lost them through a move or a rebuild.
    pub missing: bool,
}

#[derive(Clone, Copy)]
pub enum Queue {
    Written,
    Missing,
    Outdated,
    /// Large loads, which have threads of their own.
    Bulk,
}

struct RunningJob {
    superseded: Arc<AtomicBool>,
    /// Set if the resource was deleted during the job. Its graphs are held here, since the job may
    /// be using one.
    orphans: Option<RoaringBitmap>,
}

/// Tells one job from later ones for the same resource.
pub struct JobHandle(ResourceId, Arc<AtomicBool>);

pub struct Job {
    pub id: ResourceId,
    pub earlier: Option<IndexEntry>,
    pub recipe: Fingerprint,
    pub superseded: Arc<AtomicBool>,
}

/// The records and graphs that the writer should remove.
#[derive(Default)]
pub struct Garbage {
    pub records: Vec<ResourceId>,
    pub graphs: RoaringBitmap,
}

impl Node {
    /// Returns the folders whose union graph includes this resource.
    pub fn folders(&self) -> impl Iterator<Item = DrivePath> + use<> {
        self.is_folder
            .then(|| self.path.clone())
            .into_iter()
            .chain(self.path.ancestors())
    }
}

impl Tracker {
    pub fn new(base: BaseUrl, position: Position, recipe: Fingerprint) -> Self {
        Self {
            base,
            position,
            erased: 0,
            recipe,
            nodes: FxHashMap::default(),
            by_path: FxHashMap::default(),
            graph_sets: GraphSets::default(),
            stale: FxHashMap::default(),
            outdated: FxHashSet::default(),
            queues: Default::default(),
            running: FxHashMap::default(),
            garbage: Garbage::default(),
            bodies: BodyQueue::default(),
            scans: VecDeque::new(),
            has_sidecars: false,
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
        if entry.as_ref().is_some_and(|entry| {
            entry.was_interrupted() || entry.recipe != self.recipe || !entry.contexts().is_empty()
        }) {
            self.mark_outdated(resource.id);
        }
        entry
            .iter()
            .for_each(|entry| self.note_contexts(resource.id, entry));
        self.scans.extend(
            entry
                .as_ref()
                .and_then(|entry| entry.awaits_ocr.as_ref())
                .map(|_| resource.id),
        );
        self.insert(resource, entry);
        self.update_staleness(resource.id, self.position + 1, lost);
    }

    /// Checks each photo against its sidecar, once all rows have been restored.
    pub fn check_sidecars(&mut self) {
        let paths = Vec::from_iter(
            self.by_path
                .keys()
                .filter(|path| sidecars::is_sidecar(path))
                .cloned(),
        );
        paths.iter().for_each(|path| self.check_described_by(path));
    }

    /// Applies a row that changed after `self.position`.
    pub fn apply(&mut self, resource: &Resource) {
        let old_path = self.sidecar_path(resource.id);
        self.apply_row(resource);
        for path in old_path
            .iter()
            .chain([&resource.path])
            .filter(|path| sidecars::is_sidecar(path))
        {
            self.check_described_by(path);
        }
    }

    fn sidecar_path(&self, id: ResourceId) -> Option<DrivePath> {
        self.nodes
            .get(&id)
            .map(|node| &node.path)
            .filter(|path| sidecars::is_sidecar(path))
            .cloned()
    }

    fn check_described_by(&mut self, sidecar: &DrivePath) {
        for photo in sidecars::described_by(sidecar) {
            if let Some(id) = self.by_path.get(&photo) {
                self.update_staleness(*id, self.position + 1, false);
            }
        }
    }

    /// Returns the [`sidecars::Sidecar::version`] that an up-to-date entry has.
    fn sidecar_version(&self, node: &Node) -> Option<(ResourceId, Position)> {
        let places =
            (self.has_sidecars && !node.is_folder).then(|| sidecars::places_for(&node.path))?;
        let mut found = places
            .iter()
            .filter_map(|path| self.nodes.get_key_value(self.by_path.get(path)?));
        found
            .find(|(_, file)| !file.is_folder)
            .map(|(id, file)| (*id, file.changed_at[2]))
    }

    fn apply_row(&mut self, resource: &Resource) {
        let id = resource.id;
        if !self.dependents.is_empty() {
            let old_path = self.nodes.get(&id).map(|node| node.path.clone());
            let dependents = old_path
                .iter()
                .chain([&resource.path])
                .filter_map(|path| self.dependents.remove(path));
            for dependent in Vec::from_iter(dependents.flatten()) {
                self.invalidate(dependent, self.position + 1);
            }
        }
        let (old_stamp, entry) = self.detach(id);
        if resource.deleted.is_some() || resource.scratch {
            return self.forget(id, entry);
        }
        if Some(self.insert(resource, entry)) != old_stamp {
            if let Some(run) = self.running.get(&id) {
                run.superseded.store(true, Ordering::Relaxed);
            }
            if let Some(stale) = self.stale.get_mut(&id) {
                stale.written_at = Instant::now();
            }
            self.update_staleness(id, self.position + 1, false);
        }
    }

    /// Removes a resource whose row no longer exists.
    pub fn remove(&mut self, id: ResourceId) {
        let (sidecar, (_, entry)) = (self.sidecar_path(id), self.detach(id));
        self.forget(id, entry);
        sidecar
            .iter()
            .for_each(|path| self.check_described_by(path));
    }

    pub fn change_recipe(&mut self, recipe: Fingerprint) {
        self.recipe = recipe;
        for id in self.nodes.keys().copied().collect::<Vec<_>>() {
            self.mark_outdated(id);
        }
    }

    pub fn has_queued(&self, queues: &[Queue]) -> bool {
        (queues.iter()).any(|queue| !self.queues[*queue as usize].is_empty())
    }

    /// Starts the first job from the first of these queues that has one.
    pub fn next_job(&mut self, queues: &[Queue]) -> Option<Job> {
        for queue in queues {
            while let Some(id) = self.queues[*queue as usize].pop_front() {
                let wanted = self.stale.contains_key(&id) || self.outdated.contains(&id);
                if wanted && !self.running.contains_key(&id) {
                    let superseded = Arc::<AtomicBool>::default();
                    self.running.insert(
                        id,
                        RunningJob {
                            superseded: superseded.clone(),
                            orphans: None,
                        },
                    );
                    let earlier = self.nodes.get(&id).and_then(|node| node.entry.clone());
                    return Some(Job {
                        id,
                        earlier,
                        recipe: self.recipe,
                        superseded,
                    });
                }
            }
        }
        None
    }

    /// Returns the running jobs whose resources have changed or gone since they began.
    pub fn superseded_jobs(&self) -> Vec<JobHandle> {
        self.running
            .iter()
            .filter(|(_, run)| run.superseded.load(Ordering::Relaxed))
            .map(|(id, run)| JobHandle(*id, Arc::clone(&run.superseded)))
            .collect()
    }

    pub fn is_running(&self, JobHandle(id, superseded): &JobHandle) -> bool {
        self.running
            .get(id)
            .is_some_and(|run| Arc::ptr_eq(&run.superseded, superseded))
    }

    /// Finishes a job whose entry has been committed and was current at `as_of`.
    pub fn commit(&mut self, id: ResourceId, entry: IndexEntry, as_of: Position) {
        if self.end_run(id) {
            self.garbage.graphs |= entry.graphs();
            return self.update_staleness(id, as_of + 1, false);
        }
        if entry.recipe == self.recipe {
            self.outdated.remove(&id);
        }
        self.note_contexts(id, &entry);
        let mut contexts = entry
            .contexts()
            .iter()
            .filter_map(|context| self.nodes.get(self.by_path.get(&context.path)?));
        let has_new_context = contexts.any(|context| context.changed_at[2] > as_of);
        self.replace_entry(id, entry);
        if has_new_context {
            self.invalidate(id, as_of + 1);
        }
        if let Some(stale) = self.stale.get_mut(&id) {
            (stale.since, stale.missing) = (as_of + 1, false);
        }
        self.update_staleness(id, as_of + 1, false);
    }

    /// Records an interim entry that a running job has committed.
    pub fn record_progress(&mut self, id: ResourceId, entry: IndexEntry) {
        match self
            .running
            .get_mut(&id)
            .and_then(|run| run.orphans.as_mut())
        {
            Some(orphans) => *orphans |= entry.graphs(),
            None => self.replace_entry(id, entry),
        }
    }

    /// Finishes a job that committed nothing, and queues it again if it is still needed.
    pub fn abandon_job(&mut self, id: ResourceId) {
        self.end_run(id);
        self.update_staleness(id, self.position + 1, false);
    }

    pub fn defer_to_bulk(&mut self, id: ResourceId) {
        self.end_run(id);
        self.queues[Queue::Bulk as usize].push_back(id);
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

    /// Queues every body that the full-text index lacks. It is called at startup, once
    /// `bodies.indexed` is filled.
    pub fn request_all_bodies(&mut self) {
        for (id, node) in &self.nodes {
            (self.bodies).request(
                *id,
                node.entry.as_ref().and_then(|entry| entry.body.as_ref()),
                true,
            );
        }
    }

    /// Returns the indexed bodies that no file uses, and stops counting them as indexed.
    pub fn take_unused_bodies(&mut self) -> Vec<Key> {
        let bodies = self
            .nodes
            .values()
            .filter_map(|node| node.entry.as_ref()?.body.as_ref());
        let used = FxHashSet::from_iter(bodies.map(|body| body.key));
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

    /// Makes a resource stale although its row is unchanged.
    fn invalidate(&mut self, id: ResourceId, since: Position) {
        if let Some(entry) = self.nodes.get_mut(&id).and_then(|node| node.entry.as_mut()) {
            entry.stamp = Fingerprint::default();
            self.update_staleness(id, since, false);
        }
    }

    fn replace_entry(&mut self, id: ResourceId, entry: IndexEntry) {
        let Some(node) = self.nodes.get_mut(&id) else {
            return;
        };
        self.graph_sets.remove(node);
        self.bodies.request(id, entry.body.as_ref(), false);
        self.scans.extend(entry.awaits_ocr.as_ref().map(|_| id));
        let graphs = entry.graphs();
        if let Some(old) = node.entry.replace(entry) {
            self.garbage.graphs |= old.graphs() - graphs;
        }
        self.graph_sets.add(id, node);
    }

    /// Adds a node, and returns the stamp that its entry should have.
    fn insert(&mut self, resource: &Resource, entry: Option<IndexEntry>) -> Fingerprint {
        let stamp = Fingerprint::stamp(resource, &self.base);
        let node = Node {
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
            stamp,
            entry,
        };
        self.has_sidecars |= sidecars::is_sidecar(&node.path);
        self.graph_sets.join_root(resource);
        self.graph_sets.add(resource.id, &node);
        self.by_path.insert(node.path.clone(), resource.id);
        self.nodes.insert(resource.id, node);
        stamp
    }

    fn detach(&mut self, id: ResourceId) -> (Option<Fingerprint>, Option<IndexEntry>) {
        let Some(old) = self.nodes.remove(&id) else {
            return (None, None);
        };
        self.graph_sets.leave_root(&old);
        // Another resource may have taken the path in the same change.
        if self.by_path.get(&old.path) == Some(&id) {
            self.by_path.remove(&old.path);
        }
        (Some(old.stamp), old.entry)
    }

    fn forget(&mut self, id: ResourceId, entry: Option<IndexEntry>) {
        self.stale.remove(&id);
        self.outdated.remove(&id);
        self.bodies.request(id, None, false);
        let graphs = entry.map(|entry| entry.graphs()).unwrap_or_default();
        if let Some(run) = self.running.get_mut(&id) {
            run.superseded.store(true, Ordering::Relaxed);
            *run.orphans.get_or_insert_default() |= graphs;
        } else if !graphs.is_empty() {
            self.garbage.records.push(id);
            self.garbage.graphs |= graphs;
        }
    }

    /// Removes a running job, and returns whether its resource was deleted meanwhile.
    fn end_run(&mut self, id: ResourceId) -> bool {
        let Some(orphans) = self.running.remove(&id).and_then(|run| run.orphans) else {
            return false;
        };
        self.garbage.records.push(id);
        self.garbage.graphs |= orphans;
        true
    }

    pub fn mark_outdated(&mut self, id: ResourceId) {
        self.outdated.insert(id);
        self.queues[Queue::Outdated as usize].push_back(id);
    }

    /// Decides whether a resource is stale, and queues it if there is anything to do.
    fn update_staleness(&mut self, id: ResourceId, since: Position, lost: bool) {
        let Some(node) = self.nodes.get(&id) else {
            return;
        };
        let current = node.entry.as_ref().is_some_and(|entry| {
            entry.stamp == node.stamp
                && entry.sidecar.as_ref().map(|sidecar| sidecar.version)
                    == self.sidecar_version(node)
        });
        // A running job may still commit what it read before the row changed back.
        let queue = if current && !self.running.contains_key(&id) {
            self.stale.remove(&id);
            self.outdated.contains(&id).then_some(Queue::Outdated)
        } else {
            let iri =
                || Fingerprint::of(self.base.iri_of_path(&node.path, node.is_folder).as_str());
            let moved = (node.entry.as_ref().and_then(|entry| entry.iri))
                .is_some_and(|indexed| indexed != iri());
            let fresh = Stale {
                since,
                written_at: Instant::now(),
                missing: lost,
            };
            let stale = self.stale.entry(id).or_insert(fresh);
            stale.missing |= moved;
            Some(if stale.missing {
                Queue::Missing
            } else {
                Queue::Written
            })
        };
        if let Some(queue) = queue {
            self.queues[queue as usize].push_back(id);
        }
    }
}
