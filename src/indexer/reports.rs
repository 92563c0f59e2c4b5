//! Reports from the tracker, for operators and web pages.

use valise_drive::DrivePath;
use valise_rdf::outcome::{Outcome, Status};

use crate::file_table::FileRow;
use crate::tracker::Node;
use crate::{Indexer, IndexerError};

pub struct IndexMetrics {
    pub resources: u64,
    pub backlog: u64,
    pub failed: u64,
    pub triples: u64,
    pub bytes: u64,
}

/// A file or folder with a short note about it.
pub struct PathNote {
    pub path: DrivePath,
    pub is_folder: bool,
    pub text: String,
}

impl Indexer {
    /// Returns the number of resources waiting to be indexed.
    pub fn backlog(&self) -> usize {
        let tracker = self.tracker.lock();
        let only_stale = (tracker.stale.keys()).filter(|id| !tracker.outdated.contains(id));
        let only_unread = (tracker.bodies.unread.keys())
            .filter(|id| !tracker.outdated.contains(id) && !tracker.stale.contains_key(id));
        tracker.outdated.len() + only_stale.count() + only_unread.count()
    }

    /// Returns whether everything that needed indexing at startup has been processed.
    pub fn is_ready(&self) -> bool {
        let (mut left, tracker) = (self.initial_backlog.lock(), self.tracker.lock());
        let is_done =
            |id: &mut _| !tracker.stale.contains_key(id) && !tracker.bodies.unread.contains_key(id);
        while left.pop_if(is_done).is_some() {}
        left.is_empty()
    }

    pub fn metrics(&self) -> Result<IndexMetrics, IndexerError> {
        let (backlog, bytes) = (self.backlog() as u64, self.index.size_on_disk()?);
        let tracker = self.tracker.lock();
        let unindexed = tracker.active.values().filter(|node| node.entry.is_none());
        Ok(IndexMetrics {
            resources: tracker.inventory.len + unindexed.count() as u64,
            backlog,
            failed: tracker.inventory.failed.len(),
            triples: tracker.inventory.triples,
            bytes,
        })
    }

    /// Lists the resources that have waited longest to be indexed.
    pub fn queue(&self, limit: usize) -> Vec<PathNote> {
        let tracker = self.tracker.lock();
        let stale = tracker
            .stale
            .iter()
            .map(|(id, stale)| (stale.written_at, id, "waiting to be indexed"));
        let unread = tracker
            .bodies
            .unread
            .iter()
            .map(|(id, unread)| (unread.since, id, "waiting for full-text indexing"));
        let mut waiting = Vec::from_iter(stale.chain(unread));
        waiting.sort_unstable();
        let notes = waiting.into_iter().filter_map(|(_, id, state)| {
            let node = tracker.active.get(id)?;
            Some(
                match outcome(node).filter(|outcome| outcome.status == Status::Pending) {
                    Some(outcome) => path_note(node, format!("loading, {}%", outcome.progress)),
                    None => path_note(node, state.to_owned()),
                },
            )
        });
        notes.take(limit).collect()
    }

    /// Lists the files that failed, most recently read first.
    pub fn failures(&self, limit: usize) -> Result<Vec<PathNote>, IndexerError> {
        let tracker = self.tracker.lock();
        let (inventory, bodies) = (&tracker.inventory, &tracker.bodies.failed);
        let text_failure = |file: &FileRow| bodies.get(&file.body()?);
        let mut failed = inventory.failed.clone();
        if !bodies.is_empty() {
            failed.extend(
                inventory
                    .files
                    .iter()
                    .filter(|file| text_failure(file).is_some())
                    .map(|file| file.description),
            );
        }
        let mut notes = Vec::new();
        for file in failed
            .iter()
            .rev()
            .take(limit)
            .filter_map(|graph| inventory.files.get(graph))
        {
            let Some(node) = tracker.node(file.id)? else {
                continue;
            };
            let failure = outcome(&node).filter(|outcome| outcome.status == Status::Failed);
            let cause =
                failure.map_or_else(|| text_failure(file), |outcome| outcome.message.as_ref());
            notes.extend(cause.map(|cause| path_note(&node, cause.clone())));
        }
        Ok(notes)
    }
}

fn outcome(node: &Node) -> Option<&Outcome> {
    node.entry.as_ref()?.outcome.as_ref()
}

fn path_note(node: &Node, text: String) -> PathNote {
    PathNote {
        path: node.path.clone(),
        is_folder: node.is_folder,
        text,
    }
}
