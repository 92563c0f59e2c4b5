//! Keeps the indexes up to date with the catalog, and decides what each caller may see of them. It
//! is the only writer of the indexes.
//!
//! A follower thread applies the change log to the `Tracker`, which queues a job for each stale
//! resource. Worker threads, called lanes, describe, extract or load those resources: quick lanes
//! take ordinary files and bulk lanes take large loads. One writer thread commits the results.
//!
//! Two fingerprints decide whether a resource needs work. Its *stamp* covers its catalog row, and
//! the *recipe* covers the extractors and their settings.

mod bodies;
mod cache;
pub mod cataloguing;
mod checkpoint;
mod contexts;
mod entry;
mod eraser;
mod file_table;
mod follower;
mod freshness;
mod graph_loader;
mod graph_sets;
mod inventory;
mod job;
mod listing;
mod ocr_lane;
mod pipeline;
mod previews;
mod recipe;
mod reports;
mod reuse;
pub mod search;
mod sidecars;
mod source;
mod spools;
mod startup;
mod statements;
mod status_probe;
mod text_indexing;
mod texts;
mod tracker;
mod trust;
mod validation;
mod verification;
mod view;
mod write_out;
mod writer;

use std::panic::{self, AssertUnwindSafe};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::{self, SyncSender};
use std::time::{Duration, Instant};
use std::{io, process, thread};

use parking_lot::{Condvar, Mutex, MutexGuard};
use tokio::sync::Notify;
use tokio::sync::futures::Notified;
use valise_drive::{Drive, DriveError, ResourceId};
use valise_ingest::address::BaseUrl;
use valise_ingest::registry::{ExtractionConfig, Registry};
use valise_ingest::worker::WorkerPool;
use valise_store::quads::{Index, IndexError};
use valise_store::text::{self, TextError, TextIndex};

pub use checkpoint::is_as_stopped;
pub use contexts::{ContextSearch, FetchContext, MAX_CONTEXT_BYTES};
pub use eraser::erased_up_to;
pub use freshness::{DEFAULT_WAIT, RequiredWrites, WaitPolicy};
pub use listing::ListingError;
pub use pipeline::{Pipeline, QuadSink};
pub use previews::Body;
pub use recipe::Recipe;
pub use reports::{IndexMetrics, PathNote};
pub use spools::{CheckedUpload, NewUpload};
pub use startup::{IndexLock, LAST_BASE_URL, last_base_url};
pub use statements::{StatementReader, TriplePattern};
pub use status_probe::{FileReport, StatusProbe};
pub use validation::ShapesCheck;
pub use verification::{VERIFY_COMMAND, find_index_damage, verify_in_process};
pub use view::{LoadedFile, ReadExtent, Scope, View};

use entry::IndexEntry;
use job::JobError;
use tracker::{Queue, Tracker};
use writer::PendingCommit;

/// The key of the log position up to which the index reflects every change.
const LOW_WATER: &str = "low_water";
const RETRY_AFTER: Duration = Duration::from_secs(1);
const MAX_PENDING_COMMITS: usize = 32;
/// The queues that the quick lanes and the bulk lanes take jobs from, in order of priority.
const LANES: [&[Queue]; 2] = [
    &[Queue::Written, Queue::Missing, Queue::Outdated],
    &[Queue::Bulk],
];
const TEXT_LANES: usize = 2;
const QUICK: usize = 0;
const BULK: usize = 1;

#[derive(Debug, thiserror::Error)]
pub enum IndexerError {
    #[error(transparent)]
    Drive(#[from] DriveError),
    #[error(transparent)]
    Index(#[from] IndexError),
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error("the full-text index failed: {0}")]
    Text(#[from] TextError),
    #[error("a record of the index is damaged: {0}")]
    Record(#[from] postcard::Error),
    #[error("the index could not be written")]
    NotWritten,
    #[error("the server stopped; it will index the files when it starts again")]
    ServerStopped,
}

impl IndexerError {
    fn is_temporary(&self) -> bool {
        match self {
            Self::Drive(error) => matches!(error, DriveError::Unavailable(..)),
            Self::Io(error) => valise_system::memory::is_exhaustion(error),
            _ => false,
        }
    }
}

pub struct Indexer {
    drive: Arc<Drive>,
    base: BaseUrl,
    index: Arc<Index>,
    texts: TextIndex,
    pipeline: Pipeline,
    tracker: Mutex<Tracker>,
    name_conflicts: trust::NameConflictCache,
    /// The resources that needed indexing at startup and may still need it.
    initial_backlog: Mutex<Vec<ResourceId>>,
    /// Signalled when there may be a job, indexed by `QUICK` and `BULK`.
    work: [Condvar; 2],
    /// The number of requests waiting on `progress`.
    waiting: AtomicUsize,
    /// The number of waiting requests that also need bodies.
    searching: AtomicUsize,
    /// Signalled when there may be a body to read.
    body_queued: Condvar,
    scan_queued: Condvar,
    erasure_seen: Condvar,
    /// Held while a new recipe is applied.
    refreshing: Mutex<()>,
    text_commands: SyncSender<text_indexing::TextCommand>,
    /// Signalled when a stale resource may have become current.
    progress: Condvar,
    /// The async counterpart of `progress`.
    next_change: Notify,
    /// The channel to the writer thread. Sending `None` only wakes it.
    commits: SyncSender<Option<PendingCommit>>,
    lock: IndexLock,
}

impl Indexer {
    /// Opens the indexes and starts the indexer's threads. They run until the process exits, which
    /// is safe at any moment.
    pub fn start(
        lock: IndexLock,
        drive: Arc<Drive>,
        base: BaseUrl,
        settings: ExtractionConfig,
        fetch_context: Option<FetchContext>,
    ) -> Result<Arc<Self>, IndexerError> {
        let cache = lock.directory.join("extracted");
        let pipeline = Pipeline::new(
            Arc::clone(&drive),
            base.clone(),
            cache,
            settings,
            fetch_context,
        )?;
        let recipe = pipeline.refresh()?;
        let (index, mut tracker) = startup::open(&lock, &drive, &base, &recipe)?;
        let texts = text_indexing::open(&lock.directory.join("words"), &index.snapshot()?)?;
        let indexed = &mut tracker.bodies.indexed;
        (texts.snapshot())
            .for_each_key(|key| indexed.extend(text::is_body_key(key).then_some(key)))?;
        tracker.queue_unfinished()?;
        tracker.graph_sets.administrators = drive.read(|reader| reader.administrators())?;
        let (text_commands, text_receiver) = mpsc::sync_channel(TEXT_LANES);
        let (commits, commit_receiver) = mpsc::sync_channel(MAX_PENDING_COMMITS);
        let indexer = Arc::new(Self {
            drive,
            base,
            index,
            texts,
            pipeline,
            initial_backlog: Mutex::default(),
            tracker: Mutex::new(tracker),
            name_conflicts: <_>::default(),
            work: Default::default(),
            waiting: AtomicUsize::new(0),
            searching: AtomicUsize::new(0),
            body_queued: Condvar::new(),
            scan_queued: Condvar::new(),
            erasure_seen: Condvar::new(),
            refreshing: Mutex::new(()),
            text_commands,
            progress: Condvar::new(),
            next_change: Notify::new(),
            commits,
            lock,
        });
        // Commands may have written since the tracker was saved.
        let tracker = indexer.current_tracker()?;
        indexer
            .initial_backlog
            .lock()
            .extend(tracker.stale.keys().chain(tracker.bodies.unread.keys()));
        drop(tracker);
        indexer.spawn("index-writer", move |indexer| {
            writer::run(indexer, &commit_receiver)
        })?;
        indexer.spawn("log-follower", Self::follow)?;
        indexer.spawn("write-out", Self::write_out_quiet_files)?;
        indexer.spawn("word-writer", move |indexer| {
            text_indexing::write(indexer, &text_receiver)
        })?;
        for _ in 0..TEXT_LANES {
            indexer.spawn("text-lane", text_indexing::read_bodies)?;
        }
        indexer.spawn("ocr-lane", ocr_lane::run)?;
        indexer.spawn("eraser", eraser::run)?;
        let cores = thread::available_parallelism().map_or(1, usize::from);
        // There are more lanes than cores, so that a few files that hang do not block the rest.
        for _ in 0..cores.min(14) + 2 {
            indexer.spawn("quick-lane", |indexer| indexer.take_jobs(QUICK))?;
        }
        for _ in 0..cores.clamp(2, 4) {
            indexer.spawn("bulk-lane", |indexer| indexer.take_jobs(BULK))?;
        }
        Ok(indexer)
    }

    /// Returns the registry from the config file, without administrators' overrides.
    pub fn configured_registry(&self) -> &Registry {
        &self.pipeline.extraction.registry
    }

    pub fn pipeline(&self) -> &Pipeline {
        &self.pipeline
    }

    pub fn workers(&self) -> &WorkerPool {
        &self.pipeline.workers
    }

    pub fn registry(&self) -> Arc<Registry> {
        self.pipeline.registry()
    }

    /// Returns the name under which current extractions are cached.
    pub fn recipe(&self) -> String {
        self.tracker.lock().recipe.common.to_hex()
    }

    /// Returns a future that completes when the next write is seen or indexed, counted from this
    /// call.
    pub fn next_change(&self) -> Notified<'_> {
        self.next_change.notified()
    }

    /// Removes unused cached extractions and full-text entries.
    pub fn clean_up(&self) -> io::Result<()> {
        let _ = self.text_commands.send(text_indexing::TextCommand::CleanUp);
        let recipe = self.tracker.lock().recipe.common;
        self.pipeline
            .cache
            .clean_up(recipe, |blob| self.drive.is_in_use(blob))
    }

    fn spawn(
        self: &Arc<Self>,
        name: &str,
        run: impl FnOnce(&Self) + Send + 'static,
    ) -> io::Result<()> {
        let indexer = Arc::clone(self);
        let thread = thread::Builder::new().name(name.to_owned());
        thread.spawn(move || {
            // Without this thread, the server would silently fall behind.
            if panic::catch_unwind(AssertUnwindSafe(|| run(&indexer))).is_err() {
                process::exit(70);
            }
        })?;
        Ok(())
    }

    fn take_jobs(&self, lane: usize) {
        loop {
            let mut tracker = self.tracker.lock();
            let job = match tracker.next_job(LANES[lane]) {
                Ok(Some(job)) => job,
                Ok(None) => {
                    self.work[lane].wait(&mut tracker);
                    continue;
                }
                Err(error) => {
                    drop(tracker);
                    tracing::error!(
                        "a file could not be indexed, and will be tried again: {error}"
                    );
                    thread::sleep(RETRY_AFTER);
                    continue;
                }
            };
            self.wake_lanes(&tracker);
            drop(tracker);
            let sent = job::prepare(self, &job, lane == BULK).and_then(|commit| {
                (self.commits.send(Some(commit))).map_err(|_| IndexerError::NotWritten.into())
            });
            let Err(error) = sent else { continue };
            if let JobError::Failed(error) = &error {
                tracing::error!("a file could not be indexed, and will be tried again: {error}");
                thread::sleep(RETRY_AFTER);
            }
            let mut tracker = self.tracker.lock();
            if let JobError::TooLarge = error {
                tracker.defer_to_bulk(job.id);
            } else {
                // Otherwise a deleted resource would be retried until the follower noticed.
                self.catch_up(&mut tracker).unwrap_or_default();
                tracker.abandon_job(job.id);
            }
            self.notify_progress(&tracker);
        }
    }

    /// Blocks until something may have been indexed, or until the deadline. While anyone waits, the
    /// writer commits without waiting to fill its batch.
    fn await_progress(&self, tracker: &mut MutexGuard<'_, Tracker>, until: Instant) {
        self.waiting.fetch_add(1, Ordering::SeqCst);
        // If the channel is full, the writer is awake.
        let _ = self.commits.try_send(None);
        self.progress.wait_until(tracker, until);
        self.waiting.fetch_sub(1, Ordering::SeqCst);
    }

    fn notify_progress(&self, tracker: &Tracker) {
        self.wake_lanes(tracker);
        self.progress.notify_all();
        self.next_change.notify_waiters();
    }

    /// Wakes one lane of each kind that has work. That lane wakes the next if jobs remain.
    fn wake_lanes(&self, tracker: &Tracker) {
        for (queues, work) in LANES.iter().zip(&self.work) {
            if tracker.has_queued(queues) {
                work.notify_one();
            }
        }
        if tracker.bodies.has_queued() {
            self.body_queued.notify_one();
        }
        if !tracker.scans.is_empty() {
            self.scan_queued.notify_one();
        }
    }
}
