//! The thread that commits new graphs. It writes everything that is ready in one transaction, and
//! sweeps old graphs when it is idle.

use std::sync::atomic::Ordering;
use std::sync::mpsc::Receiver;
use std::time::{Duration, Instant};
use std::{mem, thread};

use oxrdf::NamedNode;
use parking_lot::MutexGuard;
use roaring::RoaringBitmap;
use valise_drive::{Position, ResourceId};
use valise_ingest::address::META;
use valise_ingest::describe;
use valise_rdf::outcome::Outcome;
use valise_rdf::terms::Triples;
use valise_store::quads::{Batch, GraphFamily};
use valise_system::memory;

use crate::entry::IndexEntry;
use crate::sidecars::SidecarTriples;
use crate::tracker::{Garbage, Tracker};
use crate::{Indexer, IndexerError, LOW_WATER, RETRY_AFTER};

const BATCH_BYTES: usize = 1 << 20;
const SWEEP_TRIPLES: usize = 5_000;
/// With more garbage graphs than this, sweeping no longer waits for the writer to be idle.
const GARBAGE_BACKLOG: u64 = 256;
/// After work on this many resources, freed memory is released once the writer is idle.
const LARGE_WORK: usize = 1_000;
const IDLE_TIMEOUT: Duration = Duration::from_millis(200);
/// How long a pending commit waits for others to share its transaction, unless a request is waiting
/// for the index.
const LINGER: Duration = Duration::from_millis(50);
/// The next updates of a file each read the patches that the index lacks, so those wait less.
const PATCH_LINGER: Duration = Duration::from_millis(5);

/// Everything needed to replace a resource's graphs.
pub struct PendingCommit {
    pub id: ResourceId,
    /// The catalog's position when the row was read.
    pub as_of: Position,
    pub iri: NamedNode,
    pub entry: IndexEntry,
    pub description: Triples,
    /// The triples for [`IndexEntry::credit`].
    pub credit: Triples,
    pub from_sidecar: SidecarTriples,
    /// The parsed content, or `None` for a folder.
    pub reading: Option<ParsedContent>,
    /// The graph name to use for the content instead of `iri`.
    pub graph_name: Option<String>,
}

/// The result of loading or extracting a file's content.
pub struct ParsedContent {
    pub family: GraphFamily,
    /// The triples that have not been written to `family` yet.
    pub rest: Triples,
    /// The triples to remove, if `family` is in use and is changed in place.
    pub removed: Option<Triples>,
    pub has_foreign_iris: bool,
    pub outcome: Outcome,
}

impl PendingCommit {
    fn is_patch(&self) -> bool {
        self.reading
            .as_ref()
            .is_some_and(|reading| reading.removed.is_some())
    }
}

pub fn run(indexer: &Indexer, receiver: &Receiver<Option<PendingCommit>>) {
    let mut garbage = Garbage::default();
    let (mut timeout, mut work) = (IDLE_TIMEOUT, 0);
    loop {
        let mut commits = gather(indexer, receiver, timeout);
        let quiet = commits.is_empty() && !indexer.index.has_terms_to_sweep();
        let low_water = {
            let mut tracker = indexer.tracker.lock();
            tracker.shrink();
            // The tracker keeps the records until they are gone, for a stop to save them.
            garbage.records.clone_from(&tracker.garbage.records);
            garbage.graphs |= mem::take(&mut tracker.garbage.graphs);
            if quiet && garbage.graphs.is_empty() && garbage.records.is_empty() {
                drop(tracker);
                if work >= LARGE_WORK {
                    memory::release_freed();
                    work = 0;
                }
                timeout = IDLE_TIMEOUT;
                continue;
            }
            tracker.low_water()
        };
        work += commits.len() + garbage.records.len();
        let written = write(indexer, &mut commits, &mut garbage, low_water);
        if let Err(error) = &written {
            tracing::error!("the index could not be written, and will be tried again: {error}");
            thread::sleep(RETRY_AFTER);
        }
        timeout = if commits.is_empty() {
            Duration::ZERO
        } else {
            IDLE_TIMEOUT
        };
        finish_batch(indexer, commits, garbage.records.len(), written);
    }
}

/// Collects a batch of pending commits. It is empty if none arrives within `timeout`.
fn gather(
    indexer: &Indexer,
    receiver: &Receiver<Option<PendingCommit>>,
    timeout: Duration,
) -> Vec<PendingCommit> {
    let (mut commits, mut bytes, mut until) = (Vec::new(), 0, Instant::now() + timeout);
    while bytes < BATCH_BYTES {
        let wait = match !commits.is_empty() && indexer.waiting.load(Ordering::SeqCst) > 0 {
            true => Duration::ZERO,
            false => until.saturating_duration_since(Instant::now()),
        };
        let Ok(message) = receiver.recv_timeout(wait) else {
            break;
        };
        let Some(commit) = message else { continue };
        if commits.is_empty() {
            until = Instant::now() + LINGER;
        }
        if commit.is_patch() {
            until = until.min(Instant::now() + PATCH_LINGER);
        }
        bytes += commit.description.size()
            + commit
                .reading
                .as_ref()
                .map_or(0, |reading| reading.rest.size());
        commits.push(commit);
    }
    commits
}

/// Writes the pending commits and removes garbage, in one transaction. Returns the tracker if it had to be
/// locked for the commit.
fn write<'a>(
    indexer: &'a Indexer,
    commits: &mut [PendingCommit],
    garbage: &mut Garbage,
    low_water: Position,
) -> Result<Option<MutexGuard<'a, Tracker>>, IndexerError> {
    let mut batch = indexer.index.batch()?;
    // A record must be deleted no later than its graphs, and before a new one is written for the
    // same resource.
    garbage
        .records
        .iter()
        .try_for_each(|id| batch.delete_record(*id))?;
    (commits.iter_mut()).try_for_each(|commit| write_commit(&mut batch, commit))?;
    let swept = match commits.is_empty() || garbage.graphs.len() > GARBAGE_BACKLOG {
        true => sweep(&mut batch, &garbage.graphs)?,
        false => RoaringBitmap::new(),
    };
    batch.set_number(LOW_WATER, low_water)?;
    // A patch shows in the next snapshot. If it changes the sets that views are made of, no view may
    // open until the tracker has them too.
    let tracker = commits
        .iter()
        .any(PendingCommit::is_patch)
        .then(|| indexer.tracker.lock());
    let changes_sets = |tracker: &Tracker, commit: &PendingCommit| {
        let old = tracker
            .active
            .get(&commit.id)
            .and_then(|node| node.entry.as_deref());
        let sets = |entry: &IndexEntry| (entry.content_graphs(), entry.has_foreign_iris);
        commit.is_patch() && old.map(sets) != Some(sets(&commit.entry))
    };
    let tracker =
        tracker.filter(|tracker| commits.iter().any(|commit| changes_sets(tracker, commit)));
    batch.commit()?;
    garbage.graphs -= swept;
    Ok(tracker)
}

fn write_commit(batch: &mut Batch<'_>, commit: &mut PendingCommit) -> Result<(), IndexerError> {
    let PendingCommit {
        id,
        iri,
        entry,
        description,
        credit,
        from_sidecar,
        reading,
        graph_name,
        ..
    } = commit;
    if let Some(ParsedContent {
        family,
        rest,
        removed,
        outcome,
        ..
    }) = reading
    {
        match removed {
            Some(removed) => batch.patch(family, rest, removed)?,
            None => batch.add(family, rest)?,
        }
        if let Some(data) = &mut entry.data {
            data.family = family.clone();
        }
        batch.name(family.main, graph_name.as_deref().unwrap_or(iri.as_str()))?;
        entry.triples = family.triples + from_sidecar.replaced.encoded().count() as u64;
        describe::outcome(iri.as_ref(), outcome, entry.triples, description);
    }
    batch.add(&mut GraphFamily::of(entry.description), description)?;
    let mut name = graph_name
        .clone()
        .unwrap_or_else(|| iri.as_str().to_owned());
    if reading.is_none() || entry.data.is_some() {
        name = format!("{}{META}", iri.as_str());
        batch.name(entry.description, &name)?;
    }
    let of_sidecar = entry
        .sidecar_graphs()
        .zip([&from_sidecar.added, &from_sidecar.replaced]);
    for (graph, triples) in of_sidecar.chain(entry.credit.map(|graph| (graph, &*credit))) {
        batch.add(&mut GraphFamily::of(graph), triples)?;
        batch.name(graph, &name)?;
    }
    batch.put_record(*id, &postcard::to_stdvec(entry)?)?;
    Ok(())
}

/// Deletes a limited number of garbage triples, and returns the graphs that are completely gone.
fn sweep(batch: &mut Batch<'_>, graphs: &RoaringBitmap) -> Result<RoaringBitmap, IndexerError> {
    let (mut gone, mut budget) = (RoaringBitmap::new(), SWEEP_TRIPLES);
    for graph in graphs {
        budget -= batch.sweep(graph, budget)?;
        if budget == 0 {
            break;
        }
        gone.insert(graph);
    }
    if budget > 0 {
        batch.sweep_terms(budget)?;
    }
    Ok(gone)
}

fn finish_batch(
    indexer: &Indexer,
    commits: Vec<PendingCommit>,
    deleted_records: usize,
    written: Result<Option<MutexGuard<'_, Tracker>>, IndexerError>,
) {
    let committed = written.is_ok();
    let mut tracker = written
        .ok()
        .flatten()
        .unwrap_or_else(|| indexer.tracker.lock());
    if committed {
        tracker.garbage.records.drain(..deleted_records);
    }
    // A job may have read a later row than the tracker has seen.
    if let Err(error) = indexer.catch_up(&mut tracker) {
        tracing::error!("the catalog could not be read: {error}");
    }
    for commit in commits {
        if committed {
            let has_new_context = has_new_context(indexer, &commit);
            tracker.commit(commit.id, commit.entry, commit.as_of, has_new_context);
            continue;
        }
        let in_use = tracker
            .active
            .get(&commit.id)
            .and_then(|node| node.entry.as_deref());
        let unused = commit.entry.graphs() - in_use.map(IndexEntry::graphs).unwrap_or_default();
        tracker.garbage.graphs |= unused;
        tracker.abandon_job(commit.id);
    }
    indexer.notify_progress(&tracker);
}

/// Returns whether a JSON-LD context may have changed since the job read it.
fn has_new_context(indexer: &Indexer, commit: &PendingCommit) -> bool {
    commit.entry.contexts().iter().any(|context| {
        let file = indexer.drive.read(|reader| reader.find(&context.path));
        file.map_or(true, |file| {
            file.is_some_and(|file| file.position > commit.as_of)
        })
    })
}
