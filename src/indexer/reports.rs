//! Reports from the tracker, for operators and web pages.

use valise_drive::DrivePath;
use valise_rdf::outcome::{Outcome, Status};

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
        let entries = || {
            tracker
                .nodes
                .values()
                .filter_map(|node| node.entry.as_ref())
        };
        let statuses = entries().filter_map(|entry| Some(entry.outcome.as_ref()?.status));
        Ok(IndexMetrics {
            resources: tracker.nodes.len() as u64,
            backlog,
            failed: statuses.filter(|status| *status == Status::Failed).count() as u64,
            triples: entries().map(|entry| entry.triples).sum(),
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
            let node = tracker.nodes.get(id)?;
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
    pub fn failures(&self, limit: usize) -> Vec<PathNote> {
        let tracker = self.tracker.lock();
        let failed = tracker.nodes.values().filter_map(|node| {
            let (entry, outcome) = node.entry.as_ref().zip(outcome(node))?;
            let cause = match outcome.status {
                Status::Failed => outcome.message.as_ref(),
                _ => tracker.bodies.failed.get(&entry.body.as_ref()?.key),
            };
            Some((entry.description, node, cause?))
        });
        let mut failed = Vec::from_iter(failed);
        failed.sort_unstable_by_key(|(description, _, _)| std::cmp::Reverse(*description));
        failed
            .into_iter()
            .take(limit)
            .map(|(_, node, cause)| path_note(node, cause.clone()))
            .collect()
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
