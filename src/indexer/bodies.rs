//! Tracks which file bodies (running text) the full-text index has, and which are still to be read.

use std::collections::VecDeque;
use std::time::Instant;

use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};
use valise_drive::{BlobId, ResourceId};
use valise_store::text::Key;

use crate::entry::Fingerprint;

/// Identifies the content from which a file's body is read.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct BodySource {
    /// The body's key in the full-text index. Copies share it, so a move or a copy reads nothing
    /// again.
    pub key: Key,
    pub blob: BlobId,
}

impl BodySource {
    pub fn new(blob: &BlobId, media_type: &str, recipe: Fingerprint) -> Self {
        Self {
            key: Fingerprint::of((blob, media_type, recipe)).to_u64() | 1,
            blob: blob.clone(),
        }
    }
}

#[derive(Default)]
pub struct BodyQueue {
    pub indexed: FxHashSet<Key>,
    /// The error message for each body that could not be read. The next start tries again.
    pub failed: FxHashMap<Key, String>,
    pub unread: FxHashMap<ResourceId, Unread>,
    /// The resources to read, newest first. It may contain some that are already done.
    queue: VecDeque<ResourceId>,
    /// The bodies that are being read or are not yet committed.
    taken: FxHashSet<Key>,
}

/// A body that is waiting to be indexed.
pub struct Unread {
    key: Key,
    pub since: Instant,
    /// Whether the body was found missing at startup, as after a rebuild, rather than newly
    /// written.
    pub missing: bool,
}

impl BodyQueue {
    /// Records which body a resource needs now, if any, and queues it. The newest go first, so that
    /// new uploads overtake a rebuild.
    pub fn request(&mut self, id: ResourceId, source: Option<&BodySource>, missing: bool) {
        self.unread.remove(&id);
        if let Some(&BodySource { key, .. }) = source.filter(|source| !self.is_done(source.key)) {
            let since = Instant::now();
            self.unread.insert(
                id,
                Unread {
                    key,
                    since,
                    missing,
                },
            );
            self.queue.push_front(id);
        }
    }

    pub fn has_queued(&self) -> bool {
        !self.queue.is_empty()
    }

    pub fn take_next(&mut self) -> Option<ResourceId> {
        let mut queued = std::iter::from_fn(|| self.queue.pop_front());
        queued.find(|id| {
            self.unread
                .get(id)
                .is_some_and(|unread| self.taken.insert(unread.key))
        })
    }

    /// Releases bodies taken by [`Self::take_next`], and queues again those that are not done.
    pub fn release(&mut self, keys: &FxHashSet<Key>) {
        self.taken.retain(|key| !keys.contains(key));
        let mut unread = std::mem::take(&mut self.unread);
        unread.retain(|_, body| !self.is_done(body.key));
        let again = unread.iter().filter(|(_, body)| keys.contains(&body.key));
        self.queue.extend(again.map(|(id, _)| id));
        self.unread = unread;
    }

    fn is_done(&self, key: Key) -> bool {
        self.indexed.contains(&key) || self.failed.contains_key(&key)
    }
}
