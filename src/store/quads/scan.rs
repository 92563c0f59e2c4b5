//! Finds the quads that match a pattern within a set of graphs.

use std::iter;
use std::rc::Rc;

use rustc_hash::FxHashSet;
use valise_system::budget;

use super::cursor::Cursor;
use super::keys::{Key, KeyOrder, Quad, prefix_range};
use super::{GraphId, GraphSet, Result, Snapshot, TermId};

/// A graph set within both limits may be scanned one graph at a time.
const FEW_GRAPHS: u64 = 256;
const FEW_TRIPLES: u64 = 50_000;
/// After skipping this many copies of one triple, seeking is faster than stepping further.
const STEPS_BEFORE_SEEK: u32 = 16;

/// Subject, predicate and object; `None` matches anything.
pub(super) type Pattern = [Option<TermId>; 3];
pub(super) type Quads<'a> = Box<dyn Iterator<Item = Result<Quad>> + 'a>;

/// Whether a triple in several graphs is returned once, or once per graph. Copies are adjacent.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Duplicates {
    One,
    All,
}

/// A reusable scan over successive patterns. It is fastest if they arrive in its key order.
pub(super) struct Scan<'a> {
    snapshot: &'a Snapshot,
    order: KeyOrder,
    graphs: Rc<GraphSet>,
    duplicates: Duplicates,
    keys: Cursor<'a>,
    /// The triple that was returned last.
    last: Option<[TermId; 3]>,
    /// Used instead of `keys` when few triples are visible but many match.
    by_graph: Option<Quads<'a>>,
}

impl Snapshot {
    pub(super) fn scan(
        &self,
        pattern: Pattern,
        graphs: Rc<GraphSet>,
        duplicates: Duplicates,
    ) -> Result<Quads<'_>> {
        let mut scan = self.scan_for(pattern.map(|term| term.is_some()), graphs, duplicates);
        scan.open(pattern)?;
        Ok(scan.into_quads())
    }

    /// Creates a scan for patterns in which the `known` positions are bound.
    pub(super) fn scan_for(
        &self,
        known: [bool; 3],
        graphs: Rc<GraphSet>,
        duplicates: Duplicates,
    ) -> Scan<'_> {
        let order = match KeyOrder::for_bound(known) {
            KeyOrder::Spog if graphs.only.is_some() => KeyOrder::Gspo,
            order => order,
        };
        Scan::new(self, order, graphs, duplicates)
    }

    /// Scans in the given order, which must start with the pattern's terms and end with the graph.
    pub(super) fn scan_in_order(
        &self,
        order: KeyOrder,
        pattern: Pattern,
        graphs: Rc<GraphSet>,
    ) -> Result<Quads<'_>> {
        let mut scan = Scan::new(self, order, graphs, Duplicates::One);
        scan.keys.open(range(order, None, pattern))?;
        Ok(scan.into_quads())
    }

    /// Estimates how many quads a scan would read. Counting may stop once it reaches `enough`.
    pub(super) fn estimate_cost(
        &self,
        pattern: Pattern,
        graphs: &GraphSet,
        enough: u64,
    ) -> Result<u64> {
        let order = KeyOrder::for_bound(pattern.map(|term| term.is_some()));
        let visible = self.small_size(graphs)?.unwrap_or(u64::MAX);
        let mut keys = self.cursor(order);
        keys.open(range(order, None, pattern))?;
        Ok(keys.count(enough.min(visible))?.min(visible))
    }

    /// Returns the quads of one graph that match the pattern's leading terms.
    pub(super) fn scan_graph(&self, pattern: Pattern, graph: GraphId) -> Quads<'_> {
        let mut keys = self.cursor(KeyOrder::Gspo);
        if let Err(error) = keys.open(range(KeyOrder::Gspo, Some(graph), pattern)) {
            return Box::new(iter::once(Err(error)));
        }
        let keys = iter::from_fn(move || keys.next().transpose());
        Box::new(keys.map(|key| Ok(KeyOrder::Gspo.quad(key?))))
    }

    pub(super) fn cursor(&self, order: KeyOrder) -> Cursor<'_> {
        Cursor::new(self.tables.quads(order), &self.txn)
    }

    fn small_size(&self, graphs: &GraphSet) -> Result<Option<u64>> {
        if let Some(known) = graphs.small_size.get() {
            return Ok(*known);
        }
        let sizes = graphs.ids.iter().map(|id| self.size(id));
        let size = (graphs.ids.len() <= FEW_GRAPHS).then(|| sizes.sum::<Result<u64>>());
        let size = size.transpose()?.filter(|size| *size <= FEW_TRIPLES);
        Ok(*graphs.small_size.get_or_init(|| size))
    }

    fn scan_each_graph(
        &self,
        pattern: Pattern,
        graphs: &Rc<GraphSet>,
        duplicates: Duplicates,
    ) -> Result<Quads<'_>> {
        let mut seen =
            (duplicates == Duplicates::One && graphs.ids.len() > 1).then(FxHashSet::default);
        let quads = graphs
            .ids
            .clone()
            .into_iter()
            .flat_map(move |graph| self.scan_graph(pattern, graph));
        let set = Rc::clone(graphs);
        let mut if_matching = move |quad: Result<Quad>| {
            budget::tick();
            let quad = quad?;
            let mut places = pattern.iter().zip(quad.terms);
            let is_match = places.all(|(wanted, term)| wanted.is_none_or(|wanted| wanted == term))
                && set.admits(&quad, self)?
                && seen.as_mut().is_none_or(|seen| seen.insert(quad.terms));
            Ok(is_match.then_some(quad))
        };
        let matching = quads.filter_map(move |quad| if_matching(quad).transpose());
        if duplicates == Duplicates::One || graphs.ids.len() <= 1 {
            return Ok(Box::new(matching));
        }
        let mut matching = matching.collect::<Result<Vec<_>>>()?;
        matching.sort_unstable_by_key(|quad| quad.terms);
        Ok(Box::new(matching.into_iter().map(Ok)))
    }
}

/// Returns the range of keys that start with the graph (in `Gspo` only) and the pattern's leading
/// terms.
fn range(order: KeyOrder, graph: Option<GraphId>, pattern: Pattern) -> (Key, Key) {
    let graph = graph.filter(|_| order == KeyOrder::Gspo).map(u64::from);
    let leading = order.places().into_iter().map_while(|place| pattern[place]);
    prefix_range(graph.into_iter().chain(leading))
}

impl<'a> Scan<'a> {
    fn new(
        snapshot: &'a Snapshot,
        order: KeyOrder,
        graphs: Rc<GraphSet>,
        duplicates: Duplicates,
    ) -> Self {
        Self {
            snapshot,
            order,
            graphs,
            duplicates,
            keys: snapshot.cursor(order),
            last: None,
            by_graph: None,
        }
    }

    pub fn order(&self) -> KeyOrder {
        self.order
    }

    pub fn open(&mut self, pattern: Pattern) -> Result<()> {
        (self.last, self.by_graph) = (None, None);
        let range = range(self.order, self.graphs.only, pattern);
        if pattern[0].is_none()
            && self.order != KeyOrder::Gspo
            && let Some(size) = self.snapshot.small_size(&self.graphs)?
        {
            self.keys.open(range)?;
            if self.keys.count(size + 1)? > size {
                let quads =
                    (self.snapshot).scan_each_graph(pattern, &self.graphs, self.duplicates)?;
                self.by_graph = Some(quads);
                return Ok(());
            }
        }
        self.keys.open(range)
    }

    #[inline]
    pub fn next(&mut self) -> Result<Option<Quad>> {
        if let Some(quads) = &mut self.by_graph {
            return quads.next().transpose();
        }
        let (mut stepping_over, mut steps) = (None, 0);
        while let Some(key) = self.keys.next()? {
            budget::tick();
            let quad = self.order.quad(key);
            let repeated = self.duplicates == Duplicates::One && self.last == Some(quad.terms);
            if !repeated && self.graphs.admits(&quad, self.snapshot)? {
                self.last = Some(quad.terms);
                return Ok(Some(quad));
            }
            let is_same = stepping_over.replace(quad.terms) == Some(quad.terms);
            steps = if is_same { steps + 1 } else { 0 };
            if steps >= STEPS_BEFORE_SEEK {
                steps = 0;
                let wanted = self.graphs.ids.range(quad.graph + 1..).next();
                let graph = wanted.filter(|_| !repeated).unwrap_or(GraphId::MAX);
                self.keys.seek(&self.order.key(Quad { graph, ..quad }))?;
            }
        }
        Ok(None)
    }

    fn into_quads(mut self) -> Quads<'a> {
        Box::new(iter::from_fn(move || self.next().transpose()).fuse())
    }
}
