//! The thread that swaps graphs in. It puts all that is ready into one transaction, and sweeps old
//! graphs when it has time.

use std::sync::atomic::Ordering;
use std::sync::mpsc::Receiver;
use std::time::{Duration, Instant};
use std::{mem, thread};

use oxrdf::NamedNode;
use roaring::RoaringBitmap;
use valise_drive::{Position, ResourceId};
use valise_ingest::address::META;
use valise_ingest::describe;
use valise_rdf::outcome::Outcome;
use valise_rdf::terms::Triples;
use valise_store::quads::{Batch, Family};

use crate::entry::Entry;
use crate::tracker::Chores;
use crate::{Indexer, IndexerError, LOW_WATER, RETRY_AFTER};

const BATCH_BYTES: usize = 1 << 20;
const SWEEP_TRIPLES: usize = 5_000;
/// With more old graphs than this, sweeping no longer waits for a quiet moment.
const GARBAGE_BACKLOG: u64 = 256;
const QUIET: Duration = Duration::from_millis(200);
/// How long a landing waits for others to share its commit, if no request waits for the index.
const LINGER: Duration = Duration::from_millis(50);

/// All that it takes to swap a resource's new graphs in.
pub struct PendingCommit {
    pub id: ResourceId,
    /// Where the catalog stood when the row was read.
    pub as_of: Position,
    pub iri: NamedNode,
    pub entry: Entry,
    pub description: Triples,
    /// For [`Entry::credit`].
    pub credit: Triples,
    /// `None` for a folder.
    pub reading: Option<Reading>,
    /// The name for what was read, in place of `iri`.
    pub listed_as: Option<String>,
}

/// What came of a file's content.
pub struct Reading {
    pub family: Family,
    /// The triples that it does not hold yet.
    pub rest: Triples,
    pub has_claims: bool,
    pub outcome: Outcome,
}

pub fn run(indexer: &Indexer, orders: &Receiver<Option<PendingCommit>>) {
    let mut chores = Chores::default();
    let mut patience = QUIET;
    loop {
        let mut taken = gather(indexer, orders, patience);
        let quiet = taken.is_empty() && !indexer.index.has_doubtful_terms();
        let low_water = {
            let mut tracker = indexer.tracker.lock();
            let new = mem::take(&mut tracker.chores);
            chores.records.extend(new.records);
            chores.graphs |= new.graphs;
            if quiet && chores.graphs.is_empty() && chores.records.is_empty() {
                patience = QUIET;
                continue;
            }
            tracker.low_water()
        };
        let written = write(indexer, &mut taken, &mut chores, low_water);
        if let Err(error) = &written {
            tracing::error!("the index could not be written, and will be tried again: {error}");
            thread::sleep(RETRY_AFTER);
        }
        patience = if taken.is_empty() {
            Duration::ZERO
        } else {
            QUIET
        };
        conclude(indexer, taken, written.is_ok());
    }
}

/// None if none comes within `patience`.
fn gather(
    indexer: &Indexer,
    orders: &Receiver<Option<PendingCommit>>,
    patience: Duration,
) -> Vec<PendingCommit> {
    let (mut taken, mut bytes, mut until) = (Vec::new(), 0, Instant::now() + patience);
    while bytes < BATCH_BYTES {
        let wait = match !taken.is_empty() && indexer.waiting.load(Ordering::SeqCst) > 0 {
            true => Duration::ZERO,
            false => until.saturating_duration_since(Instant::now()),
        };
        let Ok(order) = orders.recv_timeout(wait) else {
            break;
        };
        let Some(landing) = order else { continue };
        if taken.is_empty() {
            until = Instant::now() + LINGER;
        }
        bytes +=
            landing.description.size() + landing.reading.as_ref().map_or(0, |it| it.rest.size());
        taken.push(landing);
    }
    taken
}

/// One transaction.
fn write(
    indexer: &Indexer,
    taken: &mut [PendingCommit],
    chores: &mut Chores,
    low_water: Position,
) -> Result<(), IndexerError> {
    let mut batch = indexer.index.batch()?;
    // A record must go no later than its graphs, and before a new one for the same resource.
    chores
        .records
        .iter()
        .try_for_each(|id| batch.delete_record(*id))?;
    (taken.iter_mut()).try_for_each(|landing| land(&mut batch, landing))?;
    let swept = match taken.is_empty() || chores.graphs.len() > GARBAGE_BACKLOG {
        true => sweep(&mut batch, &chores.graphs)?,
        false => RoaringBitmap::new(),
    };
    batch.set_number(LOW_WATER, low_water)?;
    batch.commit()?;
    chores.records.clear();
    chores.graphs -= swept;
    Ok(())
}

fn land(batch: &mut Batch<'_>, landing: &mut PendingCommit) -> Result<(), IndexerError> {
    let PendingCommit {
        id,
        iri,
        entry,
        description,
        credit,
        reading,
        listed_as,
        ..
    } = landing;
    if let Some(Reading {
        family,
        rest,
        outcome,
        ..
    }) = reading
    {
        batch.add(family, rest)?;
        if let Some(data) = &mut entry.data {
            data.family = family.clone();
        }
        batch.name(family.main, listed_as.as_deref().unwrap_or(iri.as_str()))?;
        describe::outcome(iri.as_ref(), outcome, family.triples, description);
        entry.triples = family.triples;
    }
    batch.add(&mut Family::of(entry.description), description)?;
    let mut name = listed_as.clone().unwrap_or_else(|| iri.as_str().to_owned());
    if reading.is_none() || entry.data.is_some() {
        name = format!("{}{META}", iri.as_str());
        batch.name(entry.description, &name)?;
    }
    if let Some(graph) = entry.credit {
        batch.add(&mut Family::of(graph), credit)?;
        batch.name(graph, &name)?;
    }
    batch.put_record(*id, &postcard::to_stdvec(entry)?)?;
    Ok(())
}

/// Returns the graphs that are wholly gone.
fn sweep(batch: &mut Batch<'_>, graphs: &RoaringBitmap) -> Result<RoaringBitmap, IndexerError> {
    let (mut gone, mut allowance) = (RoaringBitmap::new(), SWEEP_TRIPLES);
    for graph in graphs {
        allowance -= batch.sweep(graph, allowance)?;
        if allowance == 0 {
            break;
        }
        gone.insert(graph);
    }
    if allowance > 0 {
        batch.sweep_terms(allowance)?;
    }
    Ok(gone)
}

fn conclude(indexer: &Indexer, taken: Vec<PendingCommit>, committed: bool) {
    let mut tracker = indexer.tracker.lock();
    // A job may have read a later row than the ledger has seen.
    if let Err(error) = indexer.catch_up(&mut tracker) {
        tracing::error!("the catalog could not be read: {error}");
    }
    for landing in taken {
        if committed {
            tracker.land(landing.id, landing.entry, landing.as_of);
            continue;
        }
        let in_use = tracker
            .nodes
            .get(&landing.id)
            .and_then(|node| node.entry.as_ref());
        let unused = landing.entry.graphs() - in_use.map(Entry::graphs).unwrap_or_default();
        tracker.chores.graphs |= unused;
        tracker.give_up(landing.id);
    }
    indexer.announce(&tracker);
}
