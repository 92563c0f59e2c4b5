//! Bulk-loads a graph family of any size, in bounded memory and short transactions.
//!
//! Inserting a key at a random position costs a page write, so everything is sorted first. Terms
//! get their ids one round at a time. Quads wait in sorted runs on disk, and are inserted at the
//! end.

use std::ops::Range;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};
use std::{io, mem};

use rustc_hash::FxHashMap;
use valise_rdf::terms::{EncodedTriple, Triples};
use valise_system::disk;

use super::cursor::Cursor;
use super::dictionary::{self, TermHash};
use super::external_sort::Runs;
use super::ids::Kind;
use super::keys::{self, Key, KeyOrder, Quad};
use super::{Batch, GraphFamily, Index, IndexError, Result, TermId, ids};

/// The memory for a round, shared among concurrent loads. Each round rewrites much of the hash
/// table, so fewer rounds are faster.
const ROUND_BYTES: usize = 160 << 20;
/// The peak memory that a term and a quad take in a round, not counting the term's text.
const TERM_OVERHEAD: usize = 80;
const QUAD_BYTES: usize = size_of::<Key>() * 5 / 2;
/// How long a transaction runs before it yields to other writers.
const TIME_SLICE: Duration = Duration::from_millis(40);
/// The number of writes between two checks of the clock.
const WRITES_PER_STEP: usize = 2_048;

pub struct BulkLoad<'a> {
    index: &'a Index,
    /// The graphs created so far. The caller must sweep them if the load is abandoned.
    pub family: GraphFamily,
    round: Round,
    /// The sorted runs for each of [`KeyOrder::ALL`].
    runs: Vec<Runs>,
}

#[derive(Default)]
struct Round {
    terms: Dictionary,
    names: Dictionary,
    /// Quads that use this round's dictionary numbers instead of index ids. The main graph is
    /// `u32::MAX`.
    quads: Vec<Quad>,
}

/// Numbers distinct texts in order of arrival.
#[derive(Default)]
struct Dictionary {
    numbers: FxHashMap<TermHash, u32>,
    texts: Vec<u8>,
    ranges: Vec<Range<usize>>,
}

impl Index {
    pub fn begin_load(&self) -> Result<BulkLoad<'_>> {
        self.require_free_space(0)?;
        let runs = KeyOrder::ALL.iter().map(|_| Runs::new(&self.directory));
        let runs = runs.collect::<Result<_, _>>()?;
        let family = GraphFamily::of(self.new_graph());
        let mut batch = self.batch()?;
        batch.sweep_state.begin_load(family.main, batch.next_term);
        batch.grow_graph(family.main, 0)?;
        batch.commit()?;
        self.loads.fetch_add(1, Ordering::Relaxed);
        Ok(BulkLoad {
            index: self,
            family,
            round: Round::default(),
            runs,
        })
    }
}

impl BulkLoad<'_> {
    pub fn push(&mut self, triples: &Triples) -> Result<()> {
        let (round, tables) = (&mut self.round, &self.index.file().tables);
        let mut before: Option<(EncodedTriple<'_>, Quad)> = None;
        for triple in triples.encoded() {
            // Consecutive triples often share a subject or a graph, which then needs no hashing.
            let terms = [0, 1, 2].map(|place| match &before {
                Some((previous, quad)) if previous.terms[place] == triple.terms[place] => {
                    quad.terms[place]
                }
                _ => ids::inline(triple.terms[place]).unwrap_or_else(|| {
                    let term = self.family.scope_term(triple.terms[place]);
                    ids::numbered(
                        round.terms.number(tables.term_hash(&term), &term).into(),
                        Kind::Iri,
                    )
                }),
            });
            let graph = match (&before, triple.graph) {
                (_, None) => u32::MAX,
                (Some((previous, quad)), name) if previous.graph == name => quad.graph,
                (_, Some(name)) => round.names.number(tables.term_hash(name), name),
            };
            round.quads.push(Quad { terms, graph });
            before = Some((triple, Quad { terms, graph }));
        }
        let size = round.terms.size() + round.names.size() + round.quads.len() * QUAD_BYTES;
        if size >= ROUND_BYTES / self.index.loads.load(Ordering::Relaxed) {
            self.end_round()?;
        }
        Ok(())
    }

    /// Writes the quads. Between transactions, `proceed` is called with the fraction done.
    pub fn finish<E: From<IndexError>>(
        &mut self,
        mut proceed: impl FnMut(f64) -> Result<(), E>,
    ) -> Result<(), E> {
        self.end_round()?;
        let (total, mut done) = (self.runs.iter().map(Runs::count).sum::<u64>(), 0);
        for (order, runs) in KeyOrder::ALL.into_iter().zip(mem::take(&mut self.runs)) {
            let mut merge = runs.merge().map_err(IndexError::Io)?;
            let mut more = true;
            while more {
                more = self.index.write_time_slice(|batch| {
                    let keys = merge.take(WRITES_PER_STEP)?;
                    let added = batch.insert(order, &keys)?;
                    self.family.triples += if order == KeyOrder::Gspo { added } else { 0 };
                    done += keys.len();
                    Ok(!keys.is_empty())
                })?;
                proceed(done as f64 / total.max(1) as f64)?;
            }
        }
        self.index
            .write_lock
            .lock()
            .end_load(self.family.main, true);
        Ok(())
    }

    fn end_round(&mut self) -> Result<()> {
        let Round {
            terms,
            names,
            mut quads,
        } = mem::take(&mut self.round);
        let interned = self.intern(terms)?;
        let mut graphs = Vec::new();
        self.index
            .write_in_slices(names.ranges.len(), |batch, number| {
                graphs.push(batch.get_or_create_graph(&mut self.family, names.text(number))?);
                Ok(())
            })?;
        for quad in &mut quads {
            quad.terms = (quad.terms).map(|id| {
                if ids::is_inline(id) {
                    id
                } else {
                    interned[ids::number(id) as usize]
                }
            });
            quad.graph = *graphs.get(quad.graph as usize).unwrap_or(&self.family.main);
        }
        keys::in_every_order(
            quads,
            |order, keys| Ok(self.runs[order as usize].add(keys)?),
        )
    }

    /// Gives new terms ids in file order, which keeps the file's quads together in every key order.
    fn intern(&self, mut terms: Dictionary) -> Result<Vec<TermId>> {
        const NEW: TermId = TermId::MAX;
        let mut by_hash = Vec::from_iter(mem::take(&mut terms.numbers));
        by_hash.sort_unstable_by_key(|([high, low], _)| u128::from(*high) << 64 | u128::from(*low));
        let mut ids = vec![NEW; by_hash.len()];
        let snapshot = self.index.snapshot()?;
        let mut hashes = Cursor::new(snapshot.tables.term_ids, &snapshot.txn);
        for (hash, number) in &by_hash {
            ids[*number as usize] = dictionary::find_id(&mut hashes, hash)?.unwrap_or(NEW);
        }
        drop(hashes);
        drop(snapshot);
        by_hash.retain(|(_, number)| ids[*number as usize] == NEW);

        // The text is written first, because another file may use a term as soon as its hash
        // exists.
        self.index.write_in_slices(ids.len(), |batch, number| {
            if ids[number] == NEW {
                ids[number] = batch.append_term(terms.text(number))?;
            }
            Ok(())
        })?;
        let mut steps = by_hash.chunks(WRITES_PER_STEP);
        while steps.len() > 0 {
            self.index.write_time_slice(|batch| {
                let (mut new, mut superseded) = (Vec::new(), Vec::new());
                let mut hashes = Cursor::new(batch.tables.term_ids, &batch.txn);
                for (hash, number) in steps.next().unwrap_or_default() {
                    let id = &mut ids[*number as usize];
                    match dictionary::find_id(&mut hashes, hash)? {
                        Some(existing) => superseded.push(mem::replace(id, existing)),
                        None => new.push(dictionary::hash_key(*hash, *id)),
                    }
                }
                drop(hashes);
                superseded.sort_unstable();
                batch.remove_texts(&superseded)?;
                batch.insert_hashes(&new)?;
                Ok(steps.len() > 0)
            })?;
        }
        Ok(ids)
    }
}

impl Drop for BulkLoad<'_> {
    fn drop(&mut self) {
        self.index.loads.fetch_sub(1, Ordering::Relaxed);
        self.index
            .write_lock
            .lock()
            .end_load(self.family.main, false);
    }
}

impl Index {
    /// Checks for free disk space. The LMDB file never shrinks, so a load must not take the space
    /// that small writes need.
    fn require_free_space(&self, bytes: usize) -> Result<()> {
        match disk::available_bytes(&self.directory)? > bytes as u64 {
            true => Ok(()),
            false => Err(io::Error::from(io::ErrorKind::StorageFull).into()),
        }
    }

    /// Runs as many steps as fit in one time slice and transaction. Returns whether more remain.
    fn write_time_slice(
        &self,
        mut step: impl FnMut(&mut Batch<'_>) -> Result<bool>,
    ) -> Result<bool> {
        let mut batch = self.batch()?;
        let (started, mut more) = (Instant::now(), true);
        while more && started.elapsed() < TIME_SLICE {
            more = step(&mut batch)?;
        }
        self.require_free_space(batch.text_bytes)?;
        batch.commit()?;
        Ok(more)
    }

    /// Calls `write` with each number below `count`, in as many transactions as needed.
    fn write_in_slices(
        &self,
        count: usize,
        mut write: impl FnMut(&mut Batch<'_>, usize) -> Result<()>,
    ) -> Result<()> {
        let mut numbers = 0..count;
        while !numbers.is_empty() {
            self.write_time_slice(|batch| {
                (numbers.by_ref().take(WRITES_PER_STEP))
                    .try_for_each(|number| write(batch, number))?;
                Ok(!numbers.is_empty())
            })?;
        }
        Ok(())
    }
}

impl Dictionary {
    fn number(&mut self, hash: TermHash, text: &[u8]) -> u32 {
        *self.numbers.entry(hash).or_insert_with(|| {
            let start = self.texts.len();
            self.texts.extend_from_slice(text);
            self.ranges.push(start..self.texts.len());
            self.ranges.len() as u32 - 1
        })
    }

    fn text(&self, number: usize) -> &[u8] {
        &self.texts[self.ranges[number].clone()]
    }

    fn size(&self) -> usize {
        self.texts.len() + self.ranges.len() * TERM_OVERHEAD
    }
}
