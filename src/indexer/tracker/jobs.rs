//! The queues of jobs, and the jobs that are running.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use roaring::RoaringBitmap;
use valise_drive::{Position, ResourceId};

use super::{Result, Tracker};
use crate::entry::IndexEntry;
use crate::recipe::Recipe;

#[derive(Clone, Copy)]
pub enum Queue {
    Written,
    Missing,
    Outdated,
    /// Large loads, which have threads of their own.
    Bulk,
}

#[derive(Default)]
pub(super) struct RunningJob {
    superseded: Arc<AtomicBool>,
    /// Whether the extractors changed during the job, so that it may have used some of each.
    has_mixed_recipes: bool,
    /// Set if the resource was deleted during the job. Its graphs are held here, since the job may
    /// be using one.
    pub orphans: Option<RoaringBitmap>,
}

/// Tells one job from later ones for the same resource.
pub struct JobHandle(ResourceId, Arc<AtomicBool>);

pub struct Job {
    pub id: ResourceId,
    pub earlier: Option<IndexEntry>,
    pub recipe: Arc<Recipe>,
    pub superseded: Arc<AtomicBool>,
}

impl Tracker {
    pub fn mark_outdated(&mut self, id: ResourceId) {
        self.outdated.insert(id);
        self.enqueue(id, Queue::Outdated);
    }

    /// The caller must then mark the entries that the new recipe would not have made.
    pub fn change_recipe(&mut self, recipe: Arc<Recipe>) {
        self.recipe = recipe;
        self.running
            .values_mut()
            .for_each(|run| run.has_mixed_recipes = true);
    }

    pub fn has_queued(&self, queues: &[Queue]) -> bool {
        (queues.iter()).any(|queue| !self.queues[*queue as usize].is_empty())
    }

    /// Starts the first job from the first of these queues that has one.
    pub fn next_job(&mut self, queues: &[Queue]) -> Result<Option<Job>> {
        for queue in queues {
            while let Some(&id) = self.queues[*queue as usize].front() {
                let job = self.start_job(id)?;
                self.queues[*queue as usize].pop_front();
                if job.is_some() {
                    return Ok(job);
                }
            }
        }
        Ok(None)
    }

    fn start_job(&mut self, id: ResourceId) -> Result<Option<Job>> {
        if !(self.stale.contains_key(&id) || self.outdated.contains(&id))
            || self.running.contains_key(&id)
        {
            return Ok(None);
        }
        let Some(node) = self.activate(id)? else {
            self.outdated.remove(&id);
            return Ok(None);
        };
        Ok(Some(Job {
            id,
            earlier: node.entry.as_deref().cloned(),
            recipe: Arc::clone(&self.recipe),
            superseded: Arc::clone(&self.running.entry(id).or_default().superseded),
        }))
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
    pub fn commit(
        &mut self,
        id: ResourceId,
        entry: IndexEntry,
        as_of: Position,
        has_new_context: bool,
    ) {
        let has_mixed_recipes = self
            .running
            .get(&id)
            .is_some_and(|run| run.has_mixed_recipes);
        if self.end_run(id) {
            self.garbage.graphs |= entry.graphs();
            return self.update_staleness(id, as_of + 1, false);
        }
        match has_mixed_recipes {
            true => self.outdated.insert(id),
            false => self.outdated.remove(&id),
        };
        self.note_contexts(id, &entry);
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
        self.enqueue(id, Queue::Bulk);
    }

    pub(super) fn enqueue(&mut self, id: ResourceId, queue: Queue) {
        self.queues[queue as usize].push_back(id);
    }

    pub(super) fn supersede(&self, id: ResourceId) {
        if let Some(run) = self.running.get(&id) {
            run.superseded.store(true, Ordering::Relaxed);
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
}
