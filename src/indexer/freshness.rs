//! Which writes a request waits for, and for how long.

use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use parking_lot::MutexGuard;
use rustc_hash::{FxHashMap, FxHashSet};
use valise_drive::{Caller, Position, ResourceId};

use crate::tracker::{Node, Tracker};
use crate::view::{ReadExtent, Scope};
use crate::{Indexer, IndexerError, text_indexing};

/// How old a write may be and still be waited for, unless the request says otherwise.
pub const DEFAULT_WAIT: Duration = Duration::from_secs(10);

#[derive(Clone, Copy)]
pub struct WaitPolicy {
    /// Any write is waited for until it is this old.
    pub recent: Duration,
    pub required: Required,
    /// How long the required writes are waited for.
    pub limit: Duration,
}

/// The writes without which a request has no answer.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Required {
    None,
    /// The caller's own, but for those that were answered with "still loading".
    Own,
    All,
}

/// The writes in scope that a view does not reflect.
#[derive(Default)]
pub struct Lag {
    pub pending: usize,
    /// How many of those have lost their graphs for now, through a move or a rebuild.
    pub missing: usize,
    /// How many of those were required.
    pub overdue: usize,
}

/// A resource that a request should see, and cannot yet.
struct Awaited<'a> {
    id: ResourceId,
    node: &'a Node,
    /// The first change that the index may lack.
    since: Position,
    written_at: Instant,
    missing: bool,
}

/// The caller's writes, from the log.
#[derive(Default)]
struct OwnWrites {
    positions: FxHashSet<Position>,
    last_by_resource: FxHashMap<ResourceId, Position>,
}

impl WaitPolicy {
    /// For a request that says itself what it lacks.
    pub fn for_recent(recent: Duration) -> Self {
        Self {
            recent,
            required: Required::None,
            limit: Duration::ZERO,
        }
    }
}

impl OwnWrites {
    fn include(&self, awaited: &Awaited<'_>) -> bool {
        // A write to a folder, such as a copy, marks the rows beneath with its position.
        let marks = awaited.node.changed_at.into_iter();
        let mut own = marks.filter(|position| self.positions.contains(position));
        own.any(|position| position >= awaited.since)
            || (self.last_by_resource.get(&awaited.id)).is_some_and(|last| *last >= awaited.since)
    }
}

impl Indexer {
    /// Returns the ledger once it has waited as long as it should, and the caller as of that moment.
    pub(crate) fn await_writes(
        &self,
        scope: &Scope<'_>,
        policy: WaitPolicy,
    ) -> Result<(MutexGuard<'_, Tracker>, Caller, Lag), IndexerError> {
        let started = Instant::now();
        let (mut tracker, mut caller) = self.current_tracker_for(scope.caller)?;
        let (asked_at, limit) = (tracker.position, started + policy.limit);
        let (mut own_writes, mut caller_as_of) = (None, asked_at);
        loop {
            let now = Instant::now();
            let deadline = |awaited: Awaited<'_>| match awaited.missing {
                true => started + policy.recent,
                false => awaited.written_at.min(started) + policy.recent,
            };
            let awaited = || tracker.awaited(scope, &caller, asked_at);
            let for_recent = awaited().map(deadline).find(|until| *until > now);
            let mut overdue = 0;
            // Mostly all is indexed before it matters whose writes these are.
            if for_recent.is_none() || now >= limit {
                if let (Required::Own, None, Some(user)) =
                    (policy.required, &own_writes, caller.name())
                    && let Some(from) = awaited().map(|awaited| awaited.since).min()
                {
                    let read = || self.own_writes(user, from, asked_at);
                    own_writes = Some(MutexGuard::unlocked(&mut tracker, read)?);
                    continue;
                }
                let is_required = |awaited: &Awaited<'_>| match policy.required {
                    Required::All => true,
                    _ => own_writes.as_ref().is_some_and(|own| own.include(awaited)),
                };
                overdue = awaited()
                    .filter(|write| is_required(write) && !scope.sees_only_load_status(write.node))
                    .count();
            }
            let until = match for_recent {
                _ if overdue > 0 => (now < limit).then_some(limit),
                Some(until) if now < limit => Some(until.min(limit)),
                until => until,
            };
            if let Some(until) = until {
                self.await_index(&mut tracker, scope.extent, until);
            } else if caller_as_of != tracker.position {
                // Groups and grants must be of one moment.
                caller = self.catch_up_for(&mut tracker, &caller)?;
                caller_as_of = tracker.position;
            } else {
                let lag = Lag {
                    pending: awaited().count(),
                    missing: awaited().filter(|awaited| awaited.missing).count(),
                    overdue,
                };
                return Ok((tracker, caller, lag));
            }
        }
    }

    fn own_writes(
        &self,
        user: &str,
        from: Position,
        to: Position,
    ) -> Result<OwnWrites, IndexerError> {
        let mut own = OwnWrites::default();
        for (position, resource) in self.drive.read(|reader| reader.writes_by(user, from))? {
            if position <= to {
                own.positions.insert(position);
                let last = own.last_by_resource.entry(resource).or_default();
                *last = position.max(*last);
            }
        }
        Ok(own)
    }

    fn await_index(
        &self,
        tracker: &mut MutexGuard<'_, Tracker>,
        extent: ReadExtent,
        until: Instant,
    ) {
        let searches = usize::from(extent.has_bodies());
        if self.searching.fetch_add(searches, Ordering::SeqCst) + searches > 0 {
            let _ = self
                .text_commands
                .try_send(text_indexing::TextCommand::Wake);
        }
        self.await_progress(tracker, until);
        self.searching.fetch_sub(searches, Ordering::SeqCst);
    }
}

impl Tracker {
    /// What a request that came at `position` should see, and cannot yet.
    fn awaited<'a>(
        &'a self,
        scope: &'a Scope<'_>,
        caller: &'a Caller,
        position: Position,
    ) -> impl Iterator<Item = Awaited<'a>> {
        let stale = self.stale.iter().filter_map(move |(id, stale)| {
            let node = self.nodes.get(id)?;
            let out_of_sight = node.entry.is_some() && self.hides(node, stale, caller);
            (stale.since <= position || stale.missing || out_of_sight).then_some(Awaited {
                id: *id,
                node,
                since: stale.since,
                written_at: stale.written_at,
                missing: stale.missing,
            })
        });
        let unread = self
            .bodies
            .unread
            .iter()
            .take_while(|_| scope.extent.has_bodies());
        let unread = unread.filter_map(move |(id, unread)| {
            let node = self
                .nodes
                .get(id)
                .filter(|_| !self.stale.contains_key(id))?;
            Some(Awaited {
                id: *id,
                node,
                since: node
                    .changed_at
                    .into_iter()
                    .filter(|at| *at > 0)
                    .min()
                    .unwrap_or(position),
                written_at: unread.since,
                missing: unread.missing,
            })
        });
        (stale.chain(unread)).filter(|awaited| {
            scope.covers(awaited.node) && self.graph_sets.is_readable(awaited.node, caller)
        })
    }
}
