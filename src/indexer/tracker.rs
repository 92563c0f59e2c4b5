//! The catalog and the index side by side, in memory: what each resource should have, what it
//! has, and so what is left to do.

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

pub struct Tracker {
    base: BaseUrl,
    /// How far the catalog is mirrored.
    pub position: Position,
    pub recipe: Fingerprint,
    pub nodes: FxHashMap<ResourceId, Node>,
    pub by_path: FxHashMap<DrivePath, ResourceId>,
    pub graph_sets: GraphSets,
    pub stale: FxHashMap<ResourceId, Stale>,
    /// Resources whose graphs still serve, but were made to an earlier recipe.
    pub outdated: FxHashSet<ResourceId>,
    /// One for each [`Queue`]. They may hold what is done already.
    queues: [VecDeque<ResourceId>; 4],
    running: FxHashMap<ResourceId, RunningJob>,
    pub garbage: Garbage,
    pub bodies: BodyQueue,
}

pub struct Node {
    pub path: DrivePath,
    pub is_folder: bool,
    /// It is in a sink, or has properties, as a fetched file does.
    pub may_name_graphs: bool,
    pub root: ResourceId,
    pub access_position: Position,
    /// The last changes to its content, its properties and its row.
    pub changed_at: [Position; 3],
    /// The stamp that its entry should have.
    pub stamp: Fingerprint,
    pub entry: Option<IndexEntry>,
}

/// Of a resource whose entry, if it has one, is behind its row.
pub struct Stale {
    /// The first change that the entry may not reflect.
    pub since: Position,
    pub written_at: Instant,
    /// It had graphs, and a move or a rebuild took them away.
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
    /// The resource was deleted meanwhile. Its graphs wait here, since the run may be using one.
    orphans: Option<RoaringBitmap>,
}

pub struct Job {
    pub id: ResourceId,
    pub earlier: Option<IndexEntry>,
    pub recipe: Fingerprint,
    pub superseded: Arc<AtomicBool>,
}

/// What the writer is to remove.
#[derive(Default)]
pub struct Garbage {
    pub records: Vec<ResourceId>,
    pub graphs: RoaringBitmap,
}

impl Node {
    /// Those whose union it is in.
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
        }
    }

    /// Takes in a row at the start, with what the index has of it.
    pub fn restore(
        &mut self,
        resource: &Resource,
        entry: Option<IndexEntry>,
        built_from: Position,
    ) {
        let lost = entry.is_none() && resource.position <= built_from;
        if entry
            .as_ref()
            .is_some_and(|entry| entry.was_interrupted() || entry.recipe != self.recipe)
        {
            self.mark_outdated(resource.id);
        }
        self.insert(resource, entry);
        self.update_staleness(resource.id, self.position + 1, lost);
    }

    /// Takes in a row that changed after `self.position`.
    pub fn apply(&mut self, resource: &Resource) {
        let id = resource.id;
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

    /// For a resource whose row is gone.
    pub fn remove(&mut self, id: ResourceId) {
        let (_, entry) = self.detach(id);
        self.forget(id, entry);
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

    /// The first job from the first of these queues that has one.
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

    /// Ends a job whose entry is committed, and was current at `as_of`.
    pub fn commit(&mut self, id: ResourceId, entry: IndexEntry, as_of: Position) {
        if self.end_run(id) {
            self.garbage.graphs |= entry.graphs();
            return self.update_staleness(id, as_of + 1, false);
        }
        if entry.recipe == self.recipe {
            self.outdated.remove(&id);
        }
        self.replace_entry(id, entry);
        if let Some(stale) = self.stale.get_mut(&id) {
            (stale.since, stale.missing) = (as_of + 1, false);
        }
        self.update_staleness(id, as_of + 1, false);
    }

    /// Takes an entry that a job has committed on its way.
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

    /// Ends a job that committed nothing, and queues it again if it is still wanted.
    pub fn abandon_job(&mut self, id: ResourceId) {
        self.end_run(id);
        self.update_staleness(id, self.position + 1, false);
    }

    pub fn defer_to_bulk(&mut self, id: ResourceId) {
        self.end_run(id);
        self.queues[Queue::Bulk as usize].push_back(id);
    }

    /// Whether the graphs of a stale resource must stay out of sight: they bear another name, or
    /// hold what was taken out of the file before its present readers were let in.
    pub fn hides(&self, node: &Node, stale: &Stale, caller: &Caller) -> bool {
        stale.missing
            || self
                .graph_sets
                .access_position(node)
                .max(caller.regrouped())
                >= stale.since
    }

    /// The index reflects every change up to here.
    pub fn low_water(&self) -> Position {
        self.stale
            .values()
            .map(|stale| stale.since - 1)
            .min()
            .unwrap_or(self.position)
    }

    /// At the start, once it is known which the word index has.
    pub fn request_all_bodies(&mut self) {
        for (id, node) in &self.nodes {
            (self.bodies).request(
                *id,
                node.entry.as_ref().and_then(|entry| entry.body.as_ref()),
                true,
            );
        }
    }

    /// They no longer count as indexed.
    pub fn take_unused_bodies(&mut self) -> Vec<Key> {
        let bodies = self
            .nodes
            .values()
            .filter_map(|node| node.entry.as_ref()?.body.as_ref());
        let used = FxHashSet::from_iter(bodies.map(|body| body.key));
        self.bodies.failed.retain(|key, _| used.contains(key));
        self.bodies
            .indexed
            .extract_if(|key| !used.contains(key))
            .collect()
    }

    fn replace_entry(&mut self, id: ResourceId, entry: IndexEntry) {
        let Some(node) = self.nodes.get_mut(&id) else {
            return;
        };
        self.graph_sets.remove(node);
        self.bodies.request(id, entry.body.as_ref(), false);
        let graphs = entry.graphs();
        if let Some(old) = node.entry.replace(entry) {
            self.garbage.graphs |= old.graphs() - graphs;
        }
        self.graph_sets.add(node);
    }

    /// Returns the stamp that it should have.
    fn insert(&mut self, resource: &Resource, entry: Option<IndexEntry>) -> Fingerprint {
        let stamp = Fingerprint::stamp(resource, &self.base);
        let node = Node {
            path: resource.path.clone(),
            is_folder: resource.is_folder(),
            may_name_graphs: sink::holds(&resource.path) || resource.annotated > 0,
            root: resource.root,
            access_position: resource.access_position,
            changed_at: [resource.stored, resource.annotated, resource.position],
            stamp,
            entry,
        };
        self.graph_sets.join_root(resource);
        self.graph_sets.add(&node);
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

    /// Returns whether the resource was deleted during the run.
    fn end_run(&mut self, id: ResourceId) -> bool {
        let Some(orphans) = self.running.remove(&id).and_then(|run| run.orphans) else {
            return false;
        };
        self.garbage.records.push(id);
        self.garbage.graphs |= orphans;
        true
    }

    fn mark_outdated(&mut self, id: ResourceId) {
        self.outdated.insert(id);
        self.queues[Queue::Outdated as usize].push_back(id);
    }

    /// Decides whether a resource is stale, and queues it if there is anything to do.
    fn update_staleness(&mut self, id: ResourceId, since: Position, lost: bool) {
        let Some(node) = self.nodes.get(&id) else {
            return;
        };
        let current = node
            .entry
            .as_ref()
            .is_some_and(|entry| entry.stamp == node.stamp);
        // A run under way may yet commit what it read before the row changed back.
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
