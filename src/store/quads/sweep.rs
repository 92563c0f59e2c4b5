//! Garbage collection of old graphs and unused terms.

use std::collections::BTreeMap;
use std::ops::Bound;

use super::cursor::Cursor;
use super::keys::{KeyOrder, prefix_range};
use super::{Batch, GraphId, Index, Result, TermId, edit, ids, read_number, to_array};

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
        let mut keys = Cursor::new(self.tables.quads(KeyOrder::Gspo), &self.txn);
        keys.open(prefix_range([graph.into()]))?;
        let mut quads = Vec::new();
        while quads.len() < limit
            && let Some(key) = keys.next()?
        {
            quads.push(KeyOrder::Gspo.quad(key));
        }
        drop(keys);
        for order in KeyOrder::ALL {
            let keys = order.sorted_keys(&quads);
            edit::remove(self.tables.quads(order), &mut self.txn, &keys)?;
        }
        let mut terms: Vec<_> = quads.iter().flat_map(|quad| quad.terms).collect();
        terms.retain(|term| ids::number(*term).is_some());
        terms.sort_unstable();
        terms.dedup();
        terms
            .into_iter()
            .try_for_each(|term| self.remove_term_if_unused(term))?;
        if quads.len() < limit {
            self.remove_name(graph)?;
            self.tables
                .sizes
                .delete(&mut self.txn, &graph.to_be_bytes())?;
        }
        Ok(quads.len())
    }

    /// Checks up to `limit` of the terms that may be unused, and removes those that are.
    pub fn sweep_terms(&mut self, limit: usize) -> Result<()> {
        if !self.sweep_state.can_sweep() {
            return Ok(());
        }
        let from = self.sweep_state.from.to_be_bytes();
        let rest = (Bound::Included(from.as_slice()), Bound::Unbounded);
        let terms = self.tables.terms.range(&self.txn, &rest)?.take(limit);
        let terms = terms.map(|entry| Ok(TermId::from_be_bytes(to_array(entry?.0)?)));
        let terms = terms.collect::<Result<Vec<_>>>()?;
        self.sweep_state.from = terms.last().map_or(NOTHING_TO_SWEEP, |last| last + 1);
        terms
            .into_iter()
            .try_for_each(|term| self.remove_term_if_unused(term))
    }

    fn remove_term_if_unused(&mut self, term: TermId) -> Result<()> {
        let id = term.to_be_bytes();
        for order in KeyOrder::GRAPH_LAST {
            let mut keys = Cursor::new(self.tables.quads(order), &self.txn);
            keys.open(prefix_range([term]))?;
            if keys.next()?.is_some() {
                return Ok(());
            }
        }
        if !self.sweep_state.loads.is_empty() {
            self.sweep_state.from = self.sweep_state.from.min(term);
            return Ok(());
        }
        let text = self.tables.terms.get(&self.txn, &id)?;
        let Some(hash) = text.map(|text| self.tables.hash(text)) else {
            return Ok(());
        };
        // An interrupted load may have left a second copy of a term that is in use.
        if read_number(self.tables.term_ids, &self.txn, &hash)? == Some(term) {
            self.seen.remove(&hash);
            self.tables.term_ids.delete(&mut self.txn, &hash)?;
        }
        self.tables.terms.delete(&mut self.txn, &id)?;
        Ok(())
    }
}
