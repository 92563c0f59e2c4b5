//! Keeps the ledger at the end of the change log, and takes up a rebuild when one is asked for.

use std::thread;
use std::time::{Duration, Instant};

use parking_lot::MutexGuard;
use rustc_hash::FxHashSet;
use valise_drive::{Caller, Counter, Reader, Result};

use crate::tracker::Ledger;
use crate::{Indexer, RETRY_AFTER};

/// How soon a write is noticed that wakes no one, if no request notices it first.
const POLL: Duration = Duration::from_millis(500);
/// Each report is a write, which wakes every node's follower.
const BETWEEN_REPORTS: Duration = Duration::from_millis(200);

impl Indexer {
    /// Mostly the ledger is up to date, and no one waits for it while the catalog is asked.
    pub(crate) fn current_ledger(&self) -> Result<MutexGuard<'_, Ledger>> {
        let position = self.drive.read(|it| it.counter(Counter::Position))?;
        let mut ledger = self.ledger.lock();
        if ledger.position != position {
            self.catch_up(&mut ledger)?;
        }
        Ok(ledger)
    }

    /// Likewise, with the caller's groups as of the ledger's position.
    pub(crate) fn current_ledger_for(
        &self,
        caller: &Caller,
    ) -> Result<(MutexGuard<'_, Ledger>, Caller)> {
        let (position, mut caller) = (self.drive)
            .read(|reader| Ok((reader.counter(Counter::Position)?, reader.current(caller)?)))?;
        let mut ledger = self.ledger.lock();
        if ledger.position != position {
            caller = self.catch_up_for(&mut ledger, &caller)?;
        }
        Ok((ledger, caller))
    }

    pub(crate) fn catch_up_for(&self, ledger: &mut Ledger, caller: &Caller) -> Result<Caller> {
        (self.drive).read(|reader| {
            self.take_changes(reader, ledger)
                .and(reader.current(caller))
        })
    }

    pub(crate) fn catch_up(&self, ledger: &mut Ledger) -> Result<()> {
        self.drive.read(|reader| self.take_changes(reader, ledger))
    }

    fn take_changes(&self, reader: &Reader<'_>, ledger: &mut Ledger) -> Result<()> {
        let position = reader.counter(Counter::Position)?;
        if position == ledger.position {
            return Ok(());
        }
        // After a long time apart, the rows of some deletions are gone, and all is compared.
        let since = reader.followable(ledger.position)?;
        let mut unseen = FxHashSet::default();
        if since.is_none() {
            unseen.extend(ledger.nodes.keys().copied());
            ledger.position = ledger.position.min(position.saturating_sub(1));
        }
        let mut has_other_users = false;
        reader.each_changed(since, |resource| {
            has_other_users |= resource.path.is_home();
            unseen.remove(&resource.id);
            ledger.apply(&resource);
        })?;
        if has_other_users {
            ledger.shelves.administrators = reader.administrators()?;
        }
        unseen.into_iter().for_each(|id| ledger.remove(id));
        ledger.position = position;
        self.announce(ledger);
        Ok(())
    }

    pub(crate) fn follow(&self) {
        let mut reported = Instant::now();
        loop {
            self.drive.wait_for_write(POLL);
            let mut followed = self
                .current_ledger()
                .map(drop)
                .and_then(|()| self.renew_recipe());
            if followed.is_ok() && reported.elapsed() >= BETWEEN_REPORTS {
                (followed, reported) = (self.report_rebuild(), Instant::now());
            }
            if let Err(error) = followed {
                tracing::error!("the catalog could not be followed: {error}");
                thread::sleep(RETRY_AFTER);
            }
        }
    }

    fn renew_recipe(&self) -> Result<()> {
        let recipe = self.readers.renew()?;
        let mut ledger = self.ledger.lock();
        if ledger.recipe != recipe {
            ledger.change_recipe(recipe);
            self.wake_lanes(&ledger);
        }
        Ok(())
    }

    /// `valise reindex` asks through the catalog, and reads the progress there.
    fn report_rebuild(&self) -> Result<()> {
        let (asked, done) = self.drive.read(|it| {
            Ok((
                it.counter(Counter::RebuildsAsked)?,
                it.counter(Counter::RebuildsDone)?,
            ))
        })?;
        if asked == done {
            return Ok(());
        }
        self.renew_recipe()?;
        let remaining = self.ledger.lock().outdated.len() as u64;
        self.drive
            .set_counter(Counter::RebuildRemaining, remaining)?;
        if remaining == 0 {
            self.drive.set_counter(Counter::RebuildsDone, asked)?;
        }
        Ok(())
    }
}
