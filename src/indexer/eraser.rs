//! The thread that removes the traces of erased files: from the storage, if no other node has, and
//! from this node's indexes and cache.

use std::path::Path;
use std::sync::mpsc;
use std::time::{Duration, Instant};
use std::{fs, io, thread};

use valise_drive::{Counter, Position};

use crate::startup::INDEX_FOLDER;
use crate::text_indexing::TextCommand;
use crate::tracker::Tracker;
use crate::{Indexer, IndexerError};

/// The file that holds the position of the last erasure of which the index folder has no trace.
const ERASED: &str = "erased";
const POLL_INTERVAL: Duration = Duration::from_millis(100);
const RETRY_AFTER: Duration = Duration::from_secs(10);

/// Returns the position of the last erasure that has left no trace in a data directory.
pub fn erased_up_to(data: &Path) -> Position {
    read_position(&data.join(INDEX_FOLDER))
}

fn read_position(index: &Path) -> Position {
    let text = fs::read_to_string(index.join(ERASED));
    text.ok().and_then(|text| text.parse().ok()).unwrap_or(0)
}

pub(crate) fn write_position(index: &Path, position: Position) -> io::Result<()> {
    fs::write(index.join(ERASED), position.to_string())
}

pub(crate) fn run(indexer: &Indexer) {
    loop {
        let mut tracker = indexer.tracker.lock();
        while tracker.erased <= read_position(&indexer.lock.directory) {
            indexer.erasure_seen.wait(&mut tracker);
        }
        drop(tracker);
        if let Err(error) = indexer.remove_traces() {
            tracing::error!(
                "erased content could not be removed, and will be tried again: {error}"
            );
            thread::sleep(RETRY_AFTER);
        }
    }
}

impl Indexer {
    /// Waits until an erasure has left no trace on this node, and returns whether it has.
    pub fn await_erasure(&self, position: Position, limit: Duration) -> bool {
        let (until, is_done) = (Instant::now() + limit, || {
            read_position(&self.lock.directory) >= position
        });
        while !is_done() && Instant::now() < until {
            thread::sleep(POLL_INTERVAL);
        }
        is_done()
    }

    fn remove_traces(&self) -> Result<(), IndexerError> {
        let position = self.drive.read(|reader| reader.counter(Counter::Erased))?;
        // A job that is under way may yet write what it has read of an erased file.
        let mut jobs = self.current_tracker()?.superseded_jobs();
        self.wait_until(|tracker| {
            jobs.retain(|job| tracker.is_running(job));
            Ok(jobs.is_empty() && tracker.low_water() >= position)
        })?;
        let mut bodies = self.tracker.lock().bodies.in_progress().clone();
        let mut garbage = self.index.snapshot()?.graphs()?;
        self.wait_until(|tracker| {
            bodies.retain(|key| tracker.bodies.in_progress().contains(key));
            garbage = (&garbage & self.index.snapshot()?.graphs()?) - tracker.graph_sets.all();
            Ok(bodies.is_empty() && garbage.is_empty())
        })?;
        while self.index.may_have_unused_terms() {
            thread::sleep(POLL_INTERVAL);
        }
        self.drive.finish_erasing()?;
        self.clean_up()?;
        let (done, outcome) = mpsc::channel();
        let _ = self.text_commands.send(TextCommand::Expunge(done));
        outcome.recv().map_err(|_| IndexerError::NotWritten)?;
        self.index.rewrite()?;
        Ok(write_position(&self.lock.directory, position)?)
    }

    fn wait_until(
        &self,
        mut is_done: impl FnMut(&Tracker) -> Result<bool, IndexerError>,
    ) -> Result<(), IndexerError> {
        while !is_done(&self.tracker.lock())? {
            thread::sleep(POLL_INTERVAL);
        }
        Ok(())
    }
}
