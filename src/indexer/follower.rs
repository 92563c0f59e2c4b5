//! Applies the change log to the tracker, and starts a rebuild when one is requested.

use std::sync::Arc;
use std::time::{Duration, Instant};
use std::{io, thread};

use parking_lot::MutexGuard;
use rustc_hash::FxHashSet;
use valise_drive::{Caller, Counter, Reader, ResourceId, Result};

use crate::recipe::Recipe;
use crate::tracker::Tracker;
use crate::{Indexer, IndexerError, RETRY_AFTER};

/// How often the log is polled for writes that sent no notification.
const POLL_INTERVAL: Duration = Duration::from_millis(500);
/// The minimum time between rebuild progress reports. Each is a write, which wakes every node's
/// follower.
const REPORT_INTERVAL: Duration = Duration::from_millis(200);

impl Indexer {
    /// Locks the tracker and brings it up to date. It usually is already, so the catalog's position
    /// is read before the lock is taken.
    pub(crate) fn current_tracker(&self) -> Result<MutexGuard<'_, Tracker>> {
        let position = self
            .drive
            .read(|reader| reader.counter(Counter::Position))?;
        let mut tracker = self.tracker.lock();
        if tracker.position != position {
            self.catch_up(&mut tracker)?;
        }
        Ok(tracker)
    }

    /// Like [`Self::current_tracker`], and also returns the caller with its groups as of the
    /// tracker's position.
    pub(crate) fn current_tracker_for(
        &self,
        caller: &Caller,
    ) -> Result<(MutexGuard<'_, Tracker>, Caller)> {
        let (position, mut caller) = (self.drive).read(|reader| {
            Ok((
                reader.counter(Counter::Position)?,
                reader.reload_caller(caller)?,
            ))
        })?;
        let mut tracker = self.tracker.lock();
        if tracker.position != position {
            caller = self.catch_up_for(&mut tracker, &caller)?;
        }
        Ok((tracker, caller))
    }

    pub(crate) fn catch_up_for(&self, tracker: &mut Tracker, caller: &Caller) -> Result<Caller> {
        (self.drive).read(|reader| {
            self.apply_changes(reader, tracker)
                .and(reader.reload_caller(caller))
        })
    }

    pub(crate) fn catch_up(&self, tracker: &mut Tracker) -> Result<()> {
        self.drive
            .read(|reader| self.apply_changes(reader, tracker))
    }

    fn apply_changes(&self, reader: &Reader<'_>, tracker: &mut Tracker) -> Result<()> {
        let position = reader.counter(Counter::Position)?;
        if position == tracker.position {
            return Ok(());
        }
        // If the tracker is far behind, the rows of some deletions have been purged, so every
        // resource is compared.
        let since = reader.resumable_position(tracker.position)?;
        let mut unseen = FxHashSet::default();
        if since.is_none() {
            unseen.extend(
                tracker
                    .inventory
                    .files
                    .iter()
                    .map(|file| file.id)
                    .chain(tracker.active.keys().copied()),
            );
            tracker.position = tracker.position.min(position.saturating_sub(1));
        }
        let (mut has_other_users, mut applied) = (false, Ok(()));
        reader.each_changed(since, |resource| {
            has_other_users |= resource.path.is_home();
            unseen.remove(&resource.id);
            if applied.is_ok() {
                applied = tracker.apply(&resource);
            }
        })?;
        if has_other_users {
            tracker.graph_sets.administrators = reader.administrators()?;
        }
        applied
            .and_then(|()| unseen.into_iter().try_for_each(|id| tracker.remove(id)))
            .map_err(io::Error::other)?;
        let erased = reader.counter(Counter::Erased)?;
        if std::mem::replace(&mut tracker.erased, erased) != erased {
            self.erasure_seen.notify_one();
        }
        tracker.position = position;
        self.notify_progress(tracker);
        Ok(())
    }

    pub(crate) fn follow(&self) {
        let mut reported = Instant::now();
        loop {
            self.drive.wait_for_write(POLL_INTERVAL);
            let mut followed = self
                .current_tracker()
                .map(drop)
                .and_then(|()| self.refresh_recipe());
            if followed.is_ok() && reported.elapsed() >= REPORT_INTERVAL {
                (followed, reported) = (self.report_rebuild(), Instant::now());
            }
            if let Err(error) = followed {
                tracing::error!("the change log could not be read: {error}");
                thread::sleep(RETRY_AFTER);
            }
        }
    }

    /// Returns once the files that a change to the extractors affects are marked as outdated.
    pub fn refresh_recipe(&self) -> Result<()> {
        let _turn = self.refreshing.lock();
        let recipe = self.pipeline.refresh()?;
        let earlier = Arc::clone(&self.tracker.lock().recipe);
        if earlier.whole == recipe.whole {
            return Ok(());
        }
        self.tracker.lock().change_recipe(Arc::clone(&recipe));
        let outdated = self.outdated_by(&recipe);
        let mut tracker = self.tracker.lock();
        match outdated {
            Ok(outdated) => outdated
                .into_iter()
                .for_each(|id| tracker.mark_outdated(id)),
            Err(error) => {
                // The next round then tries again.
                tracker.change_recipe(earlier);
                return Err(io::Error::other(error).into());
            }
        }
        self.wake_lanes(&tracker);
        Ok(())
    }

    fn outdated_by(&self, recipe: &Recipe) -> std::result::Result<Vec<ResourceId>, IndexerError> {
        let (snapshot, mut outdated) = (self.index.snapshot()?, Vec::new());
        for record in snapshot.records()? {
            let (id, bytes) = record?;
            outdated.extend((!recipe.has_made(&postcard::from_bytes(bytes)?)).then_some(id));
        }
        Ok(outdated)
    }

    /// Writes a rebuild's progress to the catalog, where `valise reindex` requests rebuilds and
    /// reads their progress.
    fn report_rebuild(&self) -> Result<()> {
        let (asked, done) = self.drive.read(|reader| {
            Ok((
                reader.counter(Counter::RebuildsRequested)?,
                reader.counter(Counter::RebuildsDone)?,
            ))
        })?;
        if asked == done {
            return Ok(());
        }
        self.refresh_recipe()?;
        let remaining = self.tracker.lock().outdated.len() as u64;
        self.drive
            .set_counter(Counter::RebuildRemaining, remaining)?;
        if remaining == 0 {
            self.drive.set_counter(Counter::RebuildsDone, asked)?;
        }
        Ok(())
    }
}
