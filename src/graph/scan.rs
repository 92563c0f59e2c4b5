//! Finds the quads that match a pattern within a set of graphs.

use std::cell::OnceCell;
use std::ops::Bound;
use std::rc::Rc;

use heed::RoRange;
use heed::types::Bytes;
use roaring::RoaringBitmap;
use rustc_hash::FxHashSet;

use super::keys::{Key, Order, Quad, TERM_BYTES};
use super::{GraphId, Result, Snapshot, TermId, fixed};
use crate::budget;

/// A set within both bounds may be read graph by graph.
const FEW_GRAPHS: u64 = 256;
const FEW_TRIPLES: u64 = 50_000;
/// After stepping over this many copies of one triple, a search is quicker than more steps.
const STEPS_BEFORE_SEEK: u32 = 16;

/// Subject, predicate and object; `None` matches anything.
pub(super) type Pattern = [Option<TermId>; 3];
pub(super) type Quads<'a> = Box<dyn Iterator<Item = Result<Quad>> + 'a>;

pub struct GraphSet {
    pub(super) ids: RoaringBitmap,
    /// The number of triples, if the set is small.
    small_size: OnceCell<Option<u64>>,
}

impl From<RoaringBitmap> for GraphSet {
    fn from(ids: RoaringBitmap) -> Self {
        Self {
            ids,
            small_size: OnceCell::new(),
        }
    }
}

/// Whether a triple that several graphs hold comes once, or once for each. Its copies come together.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Copies {
    One,
    All,
}

impl Snapshot {
    pub(super) fn scan(
        &self,
        pattern: Pattern,
        graphs: Rc<GraphSet>,
        copies: Copies,
    ) -> Result<Quads<'_>> {
        let order = match pattern {
            [Some(_), None, Some(_)] | [None, None, Some(_)] => Order::Ospg,
            [None, Some(_), _] => Order::Posg,
            _ => Order::Spog,
        };
        if self.is_quicker_by_graph(pattern, order, &graphs)? {
            return self.scan_each_graph(pattern, &graphs, copies);
        }
        self.walk(order, pattern, graphs, copies)
    }

    /// The pattern's terms must lead the order, which has the graph last.
    pub(super) fn walk(
        &self,
        order: Order,
        pattern: Pattern,
        graphs: Rc<GraphSet>,
        copies: Copies,
    ) -> Result<Quads<'_>> {
        let (start, prefix_length) = first_key(order, pattern);
        let keys = self.keys_from(order, Bound::Included(&start))?;
        let mut scan = Scan {
            snapshot: self,
            order,
            start,
            prefix_length,
            graphs,
            copies,
            keys,
            last: None,
        };
        Ok(Box::new(
            std::iter::from_fn(move || scan.advance().transpose()).fuse(),
        ))
    }

    fn is_quicker_by_graph(
        &self,
        pattern: Pattern,
        order: Order,
        graphs: &GraphSet,
    ) -> Result<bool> {
        let one_graph_in_order = graphs.ids.len() == 1 && order == Order::Spog;
        if graphs.ids.is_empty() || one_graph_in_order {
            return Ok(true);
        }
        if pattern[0].is_some() {
            return Ok(false);
        }
        let Some(size) = self.small_size(graphs)? else {
            return Ok(false);
        };
        // Counting stops at the cost of the alternative, so it at most doubles the work.
        let (start, prefix_length) = first_key(order, pattern);
        let beyond = self.keys_from(order, Bound::Included(&start))?;
        let mut matching = beyond.take_while(|entry| {
            entry
                .as_ref()
                .is_ok_and(|(key, _)| key.starts_with(&start[..prefix_length]))
        });
        Ok(matching.nth(size as usize).is_some())
    }

    fn small_size(&self, graphs: &GraphSet) -> Result<Option<u64>> {
        if let Some(known) = graphs.small_size.get() {
            return Ok(*known);
        }
        let few = graphs.ids.len() <= FEW_GRAPHS;
        let size = few.then(|| {
            graphs
                .ids
                .iter()
                .map(|id| self.size(id))
                .sum::<Result<u64>>()
        });
        let size = size.transpose()?.filter(|size| *size <= FEW_TRIPLES);
        Ok(*graphs.small_size.get_or_init(|| size))
    }

    fn scan_each_graph(
        &self,
        pattern: Pattern,
        graphs: &GraphSet,
        copies: Copies,
    ) -> Result<Quads<'_>> {
        let mut seen = (copies == Copies::One && graphs.ids.len() > 1).then(FxHashSet::default);
        let quads = graphs
            .ids
            .clone()
            .into_iter()
            .flat_map(move |graph| self.scan_graph(pattern, graph));
        let matching = quads.filter(move |quad| {
            budget::tick();
            let Ok(Quad { terms, .. }) = quad else {
                return true;
            };
            pattern
                .iter()
                .zip(terms)
                .all(|(wanted, term)| wanted.is_none_or(|it| it == *term))
                && seen.as_mut().is_none_or(|seen| seen.insert(*terms))
        });
        if copies == Copies::One || graphs.ids.len() <= 1 {
            return Ok(Box::new(matching));
        }
        let mut matching = matching.collect::<Result<Vec<_>>>()?;
        matching.sort_unstable_by_key(|quad| quad.terms);
        Ok(Box::new(matching.into_iter().map(Ok)))
    }

    /// The quads of a graph that match the pattern's leading terms.
    pub(super) fn scan_graph(&self, pattern: Pattern, graph: GraphId) -> Quads<'_> {
        let leading = pattern
            .into_iter()
            .map_while(|term| term)
            .flat_map(TermId::to_be_bytes);
        let prefix: Vec<u8> = graph.to_be_bytes().into_iter().chain(leading).collect();
        match self
            .tables
            .quads(Order::Gspo)
            .prefix_iter(&self.txn, &prefix)
        {
            Ok(keys) => Box::new(keys.map(|entry| Ok(Order::Gspo.quad(&fixed(entry?.0)?)))),
            Err(error) => Box::new(std::iter::once(Err(error.into()))),
        }
    }

    fn keys_from(&self, order: Order, start: Bound<&[u8]>) -> Result<RoRange<'_, Bytes, Bytes>> {
        Ok(self
            .tables
            .quads(order)
            .range(&self.txn, &(start, Bound::Unbounded))?)
    }
}

/// The least key that could match, and how many of its bytes every match shares.
fn first_key(order: Order, pattern: Pattern) -> (Key, usize) {
    let quad = Quad {
        terms: pattern.map(Option::unwrap_or_default),
        graph: 0,
    };
    (
        order.key(quad),
        pattern.iter().flatten().count() * TERM_BYTES,
    )
}

/// A walk over an order that has the graph last.
struct Scan<'a> {
    snapshot: &'a Snapshot,
    order: Order,
    start: Key,
    prefix_length: usize,
    graphs: Rc<GraphSet>,
    copies: Copies,
    keys: RoRange<'a, Bytes, Bytes>,
    /// The triple that was returned last.
    last: Option<[TermId; 3]>,
}

impl Scan<'_> {
    fn advance(&mut self) -> Result<Option<Quad>> {
        let (mut stepping_over, mut steps) = (None, 0);
        while let Some(entry) = self.keys.next() {
            budget::tick();
            let key: Key = fixed(entry?.0)?;
            if key[..self.prefix_length] != self.start[..self.prefix_length] {
                break;
            }
            let quad = self.order.quad(&key);
            let repeated = self.copies == Copies::One && self.last == Some(quad.terms);
            if !repeated && self.graphs.ids.contains(quad.graph) {
                self.last = Some(quad.terms);
                return Ok(Some(quad));
            }
            steps = if stepping_over.replace(quad.terms) == Some(quad.terms) {
                steps + 1
            } else {
                0
            };
            if steps >= STEPS_BEFORE_SEEK {
                steps = 0;
                let wanted = self
                    .graphs
                    .ids
                    .range(quad.graph..)
                    .next()
                    .filter(|_| !repeated);
                let target = self.order.key(Quad {
                    graph: wanted.unwrap_or(GraphId::MAX),
                    ..quad
                });
                self.keys = self
                    .snapshot
                    .keys_from(self.order, Bound::Included(&target))?;
            }
        }
        Ok(None)
    }
}
