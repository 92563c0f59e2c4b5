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
    /// Whether a built-in extractor reads some of it.
    pub is_built_in: bool,
    /// The cached texts that OCR and other programs have supplied.
    pub supplied: Vec<Fingerprint>,
}

/// Jobs hand over texts up to this size in all. A text lane reads any others again.
const MAX_HELD_BYTES: usize = 64 << 20;

impl BodySource {
    /// Returns `None` if there is no text from either source.
    pub fn new(
        blob: &BlobId,
        versions: [Fingerprint; 2],
        is_built_in: bool,
        supplied: Vec<Fingerprint>,
    ) -> Option<Self> {
        (is_built_in || !supplied.is_empty()).then(|| Self {
            key: Fingerprint::of((blob, versions, &supplied)).to_u64() | 1,
            blob: blob.clone(),
            is_built_in,
            supplied,
        })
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
    /// The built-in texts that jobs have just read, and their total size.
    held: (FxHashMap<Key, Vec<u8>>, usize),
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
    pub fn request(&mut self, id: ResourceId, key: Option<Key>, missing: bool) {
        self.unread.remove(&id);
        if let Some(key) = key.filter(|key| !self.is_done(*key)) {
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

    pub fn hold(&mut self, key: Key, text: Vec<u8>) {
        self.take_held(key);
        if !self.is_done(key)
            && !self.taken.contains(&key)
            && self.held.1 + text.len() <= MAX_HELD_BYTES
        {
            self.held.1 += text.len();
            self.held.0.insert(key, text);
        }
    }

    pub fn take_held(&mut self, key: Key) -> Option<Vec<u8>> {
        self.held
            .0
            .remove(&key)
            .inspect(|text| self.held.1 -= text.len())
    }

    /// Drops the held texts, since the files of some may be gone.
    pub fn drop_held(&mut self) {
        self.held = <_>::default();
    }

    pub fn in_progress(&self) -> &FxHashSet<Key> {
        &self.taken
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
    /// Returns the resources that no longer wait.
    pub fn release(&mut self, keys: &FxHashSet<Key>) -> Vec<ResourceId> {
        self.taken.retain(|key| !keys.contains(key));
        let mut unread = std::mem::take(&mut self.unread);
        let done = Vec::from_iter(
            unread
                .extract_if(|_, body| self.is_done(body.key))
                .map(|(id, _)| id),
        );
        let again = unread.iter().filter(|(_, body)| keys.contains(&body.key));
        self.queue.extend(again.map(|(id, _)| id));
        self.unread = unread;
        done
    }

    pub fn is_done(&self, key: Key) -> bool {
        self.indexed.contains(&key) || self.failed.contains_key(&key)
    }
}
