//! Decides which writes a request waits for, and for how long.

use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use parking_lot::MutexGuard;
use rustc_hash::{FxHashMap, FxHashSet};
use valise_drive::{Caller, Position, ResourceId};

use crate::tracker::{Node, Tracker};
use crate::view::{ReadExtent, Scope};
use crate::{Indexer, IndexerError, text_indexing};

/// The default for [`WaitPolicy::recent`].
pub const DEFAULT_WAIT: Duration = Duration::from_secs(10);

/// How long a request waits for earlier writes to be indexed.
#[derive(Clone, Copy)]
pub struct WaitPolicy {
    /// A request waits for any write until that write is this old.
    pub recent: Duration,
    pub required: RequiredWrites,
    /// The maximum time to wait for the required writes.
    pub limit: Duration,
}

/// The writes that must be indexed before a request can be answered.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum RequiredWrites {
    None,
    /// The caller's own writes, except those already reported as still loading.
    Own,
    All,
}

/// Counts the writes in a request's scope that its view does not reflect.
#[derive(Default)]
pub struct Lag {
    /// The log position when the request began. The view may lack any write after it.
    pub asked_at: Position,
    pub pending: usize,
    /// How many pending resources have temporarily lost their graphs, through a move or a rebuild.
    pub missing: usize,
    /// How many pending writes were required.
    pub overdue: usize,
}

/// A resource that a request should see but that is not indexed yet.
struct Awaited<'a> {
    id: ResourceId,
    node: &'a Node,
    /// The first change that the index may lack.
    since: Position,
    written_at: Instant,
    missing: bool,
}

/// The caller's writes, read from the change log.
#[derive(Default)]
struct OwnWrites {
    positions: FxHashSet<Position>,
    last_by_resource: FxHashMap<ResourceId, Position>,
}

impl WaitPolicy {
    /// Waits for recent writes and requires none. The request itself reports what it lacks.
    pub fn for_recent(recent: Duration) -> Self {
        Self {
            recent,
            required: RequiredWrites::None,
            limit: Duration::ZERO,
        }
    }
}

impl OwnWrites {
    fn include(&self, awaited: &Awaited<'_>) -> bool {
        // A write to a folder, such as a copy, marks the rows beneath it with its position.
        let marks = awaited.node.changed_at.into_iter();
        let mut own = marks.filter(|position| self.positions.contains(position));
        own.any(|position| position >= awaited.since)
            || (self.last_by_resource.get(&awaited.id)).is_some_and(|last| *last >= awaited.since)
    }
}

impl Indexer {
    /// Waits as `policy` says. Returns the locked tracker, the caller as of that moment, and what
    /// is still not indexed.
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
            // Looking up the caller's writes is deferred, because everything is usually indexed
            // before it matters.
            if for_recent.is_none() || now >= limit {
                if let (RequiredWrites::Own, None, Some(user)) =
                    (policy.required, &own_writes, caller.name())
                    && let Some(from) = awaited().map(|awaited| awaited.since).min()
                {
                    let read = || self.own_writes(user, from, asked_at);
                    own_writes = Some(MutexGuard::unlocked(&mut tracker, read)?);
                    continue;
                }
                let is_required = |awaited: &Awaited<'_>| match policy.required {
                    RequiredWrites::All => true,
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
                // The caller's groups and the tracker's grants must come from the same position.
                caller = self.catch_up_for(&mut tracker, &caller)?;
                caller_as_of = tracker.position;
            } else {
                let lag = Lag {
                    asked_at,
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
    /// Lists the resources that a request made at `position` should see but that are not indexed
    /// yet.
    fn awaited<'a>(
        &'a self,
        scope: &'a Scope<'_>,
        caller: &'a Caller,
        position: Position,
    ) -> impl Iterator<Item = Awaited<'a>> {
        let stale = self.stale.iter().filter_map(move |(id, stale)| {
            let node = self.active.get(id)?;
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
                .active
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
            scope.covers(awaited.node)
                && !scope.does_without_patches(awaited.node)
                && self.graph_sets.is_readable(awaited.node, caller)
        })
    }
}
