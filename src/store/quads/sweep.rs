//! Garbage collection of old graphs and unused terms.

use std::collections::BTreeMap;

use super::cursor::Cursor;
use super::keys::{self, KeyOrder, Quad, prefix_range};
use super::patch::edition_key;
use super::{Batch, GraphId, Index, Result, TermId, dictionary, edit, ids, read_number};

pub(super) const SWEEP_FROM_KEY: &str = "doubtful_from";
const NOTHING_TO_SWEEP: TermId = TermId::MAX;

/// Tracks the terms that may be unused. A bulk load interns its terms long before it writes the
/// quads that use them, so no term is removed during a load, and candidates are checked afterwards.
#[derive(Clone)]
pub(super) struct SweepState {
    /// The first term that may be unused.
    from: TermId,
    /// The loads in progress, each with the first term that it may have created.
    loads: BTreeMap<GraphId, TermId>,
}

impl Default for SweepState {
    fn default() -> Self {
        Self::from_term(NOTHING_TO_SWEEP)
    }
}

impl SweepState {
    pub fn from_term(from: TermId) -> Self {
        let loads = BTreeMap::new();
        Self { from, loads }
    }

    pub fn begin_load(&mut self, load: GraphId, next_term: TermId) {
        self.loads.insert(load, next_term);
    }

    pub fn end_load(&mut self, load: GraphId, is_complete: bool) {
        if let Some(first) = self.loads.remove(&load).filter(|_| !is_complete) {
            self.from = self.from.min(first);
        }
    }

    /// Returns the first term that might be unused if the process crashed now.
    pub fn sweep_from_after_crash(&self) -> TermId {
        self.loads.values().copied().fold(self.from, TermId::min)
    }

    fn can_sweep(&self) -> bool {
        self.from != NOTHING_TO_SWEEP && self.loads.is_empty()
    }
}

impl Index {
    /// Returns whether the dictionary may still hold terms that no quad has.
    pub fn may_have_unused_terms(&self) -> bool {
        self.write_lock.lock().from != NOTHING_TO_SWEEP
    }

    /// Returns whether [`Batch::sweep_terms`] has anything to do now.
    pub fn has_terms_to_sweep(&self) -> bool {
        self.write_lock
            .try_lock()
            .is_some_and(|state| state.can_sweep())
    }
}

impl Batch<'_> {
    /// Removes up to `limit` triples of a graph, along with terms that become unused, and returns
    /// how many it removed. If that is less than `limit`, the graph is gone.
    pub fn sweep(&mut self, graph: GraphId, limit: usize) -> Result<usize> {
        self.write_added()?;
        let mut quads = Vec::new();
        let mut keys = Cursor::new(self.tables.quads(KeyOrder::Gspo), &self.txn);
        keys.each_key(prefix_range([graph.into()]), |key| {
            quads.extend((quads.len() < limit).then(|| KeyOrder::Gspo.quad(key)));
            quads.len() < limit
        })?;
        drop(keys);
        let count = quads.len();
        self.remove_quads(quads)?;
        if count < limit {
            self.remove_name(graph)?;
            self.tables
                .sizes
                .delete(&mut self.txn, &graph.to_be_bytes())?;
            self.tables
                .numbers
                .delete(&mut self.txn, &edition_key(graph))?;
        }
        Ok(count)
    }

    /// Removes distinct quads, along with terms that become unused.
    pub(super) fn remove_quads(&mut self, quads: Vec<Quad>) -> Result<()> {
        let mut terms = Vec::from_iter(quads.iter().flat_map(|quad| quad.terms));
        keys::in_every_order(quads, |order, keys| {
            edit::remove(self.tables.quads(order), &mut self.txn, keys)
        })?;
        terms.retain(|term| !ids::is_inline(*term));
        terms.sort_unstable();
        terms.dedup();
        self.remove_unused_terms(terms)
    }

    /// Checks up to `limit` of the terms that may be unused, and removes those that are.
    pub fn sweep_terms(&mut self, limit: usize) -> Result<()> {
        self.write_added()?;
        if !self.sweep_state.can_sweep() {
            return Ok(());
        }
        let terms = dictionary::terms_from(self.tables.terms, &self.txn, self.sweep_state.from)?;
        let terms = terms
            .take(limit)
            .map(|term| Ok(term?.0))
            .collect::<Result<Vec<_>>>()?;
        self.sweep_state.from = terms.last().map_or(NOTHING_TO_SWEEP, |last| last + 1);
        self.remove_unused_terms(terms)
    }

    /// Removes those of the sorted terms that no quad has.
    fn remove_unused_terms(&mut self, mut terms: Vec<TermId>) -> Result<()> {
        for order in [KeyOrder::Ospg, KeyOrder::Spog, KeyOrder::Posg] {
            let (mut keys, mut unused) =
                (Cursor::new(self.tables.quads(order), &self.txn), Vec::new());
            for term in terms {
                unused.extend(keys.find(&[term])?.is_none().then_some(term));
            }
            terms = unused;
        }
        if !self.sweep_state.loads.is_empty() {
            self.sweep_state.from = terms.into_iter().fold(self.sweep_state.from, TermId::min);
            return Ok(());
        }
        let mut hashes = Vec::new();
        for term in &terms {
            let number = ids::number(*term);
            let block = dictionary::TextBlock::holding(self.tables.terms, &self.txn, number)?;
            if let Some(hash) = block.text(number).map(|text| self.tables.term_hash(text)) {
                self.seen.remove(&hash);
                // After an interrupted load, the hash may belong to another copy, and then stays.
                hashes.push(dictionary::hash_key(hash, *term));
            }
        }
        hashes.sort_unstable();
        edit::remove(self.tables.term_ids, &mut self.txn, &hashes)?;
        self.remove_texts(&terms)
    }

    /// Removes the texts of sorted terms from the dictionary.
    pub(super) fn remove_texts(&mut self, terms: &[TermId]) -> Result<()> {
        if terms.is_empty() {
            return Ok(());
        }
        dictionary::remove_texts(self.tables.terms, &mut self.txn, terms)?;
        let swept = read_number(self.tables.numbers, &self.txn, b"terms_swept")?.unwrap_or(0);
        self.set_number("terms_swept", swept + terms.len() as u64)
    }
}
