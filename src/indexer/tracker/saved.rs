//! The part of the tracker that a clean stop saves, so that the next start need not read every row.

use std::mem::take;
use std::time::Instant;

use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};
use valise_drive::{DrivePath, Position, ResourceId};

use super::{Node, Result, Stale, Tracker};
use crate::entry::IndexEntry;
use crate::graph_sets::GraphSets;
use crate::inventory::Inventory;

#[derive(Serialize, Deserialize)]
pub struct SavedTracker {
    pub position: Position,
    graph_sets: GraphSets,
    inventory: Inventory,
    active: FxHashMap<ResourceId, Node>,
    /// The `since` and `missing` of each stale resource.
    stale: Vec<(ResourceId, Position, bool)>,
    outdated: FxHashSet<ResourceId>,
    sidecars: FxHashMap<DrivePath, (ResourceId, Position)>,
    dependents: FxHashMap<DrivePath, FxHashSet<ResourceId>>,
    dead_records: Vec<ResourceId>,
}

impl Tracker {
    /// Ends all jobs and empties the tracker. Nothing may write the index after this.
    pub fn save(&mut self) -> Result<SavedTracker> {
        let snapshot = self.index.snapshot()?;
        for id in Vec::from_iter(self.running.keys().copied()) {
            // The job may have committed an entry that the tracker has not been told of.
            let known = self
                .active
                .get(&id)
                .and_then(|node| Some(node.entry.as_ref()?.description));
            let is_dead = self.garbage.records.contains(&id);
            match IndexEntry::read(&snapshot, id)? {
                Some(entry) if !is_dead && Some(entry.description) != known => {
                    self.record_progress(id, entry)
                }
                _ => {}
            }
            self.mark_outdated(id);
            self.abandon_job(id);
        }
        Ok(SavedTracker {
            position: self.position,
            graph_sets: take(&mut self.graph_sets),
            inventory: take(&mut self.inventory),
            active: take(&mut self.active),
            stale: Vec::from_iter(
                self.stale
                    .drain()
                    .map(|(id, stale)| (id, stale.since, stale.missing)),
            ),
            outdated: take(&mut self.outdated),
            sidecars: take(&mut self.sidecars),
            dependents: take(&mut self.dependents),
            dead_records: take(&mut self.garbage.records),
        })
    }

    /// Fills a new tracker.
    pub fn resume(&mut self, saved: SavedTracker) {
        (self.graph_sets, self.inventory) = (saved.graph_sets, saved.inventory);
        (self.sidecars, self.dependents) = (saved.sidecars, saved.dependents);
        (self.position, self.active) = (saved.position, saved.active);
        self.garbage.records = saved.dead_records;
        self.active_paths.extend(
            self.active
                .iter()
                .map(|(id, node)| (node.path.clone(), *id)),
        );
        for (id, since, missing) in saved.stale {
            self.stale.insert(
                id,
                Stale {
                    since,
                    written_at: Instant::now(),
                    missing,
                },
            );
        }
        saved
            .outdated
            .into_iter()
            .for_each(|id| self.mark_outdated(id));
        for id in Vec::from_iter(self.active.keys().copied()) {
            self.update_staleness(id, self.position + 1, false);
        }
    }
}
