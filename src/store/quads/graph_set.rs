//! The set of graphs that a scan is confined to.

use std::sync::{Arc, OnceLock};

use oxrdf::Triple;
use roaring::RoaringBitmap;
use valise_rdf::terms;

use super::keys::Quad;
use super::overlay::Removals;
use super::{GraphId, Result, Snapshot, ids};

/// A set that spans more ids than this gets no bit array.
const MAX_DENSE_SPAN: u32 = 1 << 27;

pub struct GraphSet {
    pub(super) ids: RoaringBitmap,
    /// The graphs whose triples are visible only if the filter admits them.
    filtered: Option<(RoaringBitmap, Arc<dyn TripleFilter>)>,
    /// Whether the triples are read backwards, so that the filter must accept their objects too.
    is_inverse: bool,
    /// The triples that an update has removed so far.
    removals: Option<Arc<Removals>>,
    /// The graphs whose stored triples an update has all removed. They are not in `ids`.
    cleared: RoaringBitmap,
    /// The graphs of which only some triples are visible, for either reason.
    partial: RoaringBitmap,
    /// The graph, if the set has exactly one.
    pub(super) only: Option<GraphId>,
    /// The number of triples, once it has been counted.
    pub(super) size: OnceLock<u64>,
    pub(super) dense: OnceLock<Option<DenseSet>>,
}

/// The wholly visible graphs as a plain bit array, which is several times faster to test.
pub(super) struct DenseSet {
    first: u64,
    words: Vec<u64>,
}

/// Decides whether individual triples are visible.
pub trait TripleFilter: Send + Sync {
    /// Returns whether a triple with this subject might be rejected. Other triples are not decoded.
    fn concerns(&self, subject: &str) -> bool;
    fn admits(&self, triple: &Triple, graph: GraphId) -> bool;
    /// Returns whether a graph may say anything at all of this subject.
    fn accepts(&self, subject: &str, graph: GraphId) -> bool;
}

/// How much is visible of some graphs.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Visibility {
    None,
    Some,
    All,
}

impl From<RoaringBitmap> for GraphSet {
    fn from(ids: RoaringBitmap) -> Self {
        Self::new(ids, None, None)
    }
}

impl GraphSet {
    fn new(
        ids: RoaringBitmap,
        filtered: Option<(RoaringBitmap, Arc<dyn TripleFilter>)>,
        removals: Option<Arc<Removals>>,
    ) -> Self {
        let mut partial = RoaringBitmap::new();
        partial.extend(removals.iter().flat_map(|removals| removals.keys()));
        if let Some((graphs, _)) = &filtered {
            partial |= graphs;
        }
        Self {
            only: ids.min().filter(|_| ids.min() == ids.max()),
            partial: partial & &ids,
            ids,
            filtered,
            is_inverse: false,
            removals,
            cleared: RoaringBitmap::new(),
            size: OnceLock::new(),
            dense: OnceLock::new(),
        }
    }

    pub fn filtered(
        ids: RoaringBitmap,
        filtered: RoaringBitmap,
        filter: Arc<dyn TripleFilter>,
    ) -> Self {
        Self::new(ids, Some((filtered, filter)), None)
    }

    pub fn ids(&self) -> RoaringBitmap {
        &self.ids | &self.cleared
    }

    pub fn graph_count(&self) -> u64 {
        self.ids.len() + self.cleared.len()
    }

    /// Returns the intersection with `graphs`, which hides the same triples.
    pub fn within(&self, graphs: &RoaringBitmap) -> Self {
        let filtered = (self.filtered.as_ref()).map(|(ids, filter)| (graphs & ids, filter.clone()));
        Self {
            cleared: graphs & &self.cleared,
            ..Self::new(graphs & &self.ids, filtered, self.removals.clone())
        }
    }

    /// Returns the set for a scan that takes objects as subjects.
    pub fn inverse(self: &Arc<Self>) -> Arc<Self> {
        match self.has_partial_graphs() {
            true => Arc::new(Self {
                is_inverse: true,
                ..self.within(&self.ids())
            }),
            false => Arc::clone(self),
        }
    }

    pub(super) fn without(&self, cleared: &RoaringBitmap, removals: &Arc<Removals>) -> Self {
        let (ids, removals) = (&self.ids - cleared, Some(Arc::clone(removals)));
        Self {
            cleared: &self.ids & cleared,
            ..Self::new(ids, self.filtered.clone(), removals)
        }
    }

    /// Returns how much is visible of the graphs whose ids lie between the inclusive bounds.
    pub(super) fn visibility(&self, (min, max): (u64, u64)) -> Visibility {
        let graphs = min as GraphId..=GraphId::try_from(max).unwrap_or(GraphId::MAX).max(min as _);
        if min == max {
            return match self.ids.contains(min as GraphId) {
                true if self.partial.contains(min as GraphId) => Visibility::Some,
                true => Visibility::All,
                false => Visibility::None,
            };
        }
        match self.ids.range(graphs).next() {
            Some(_) => Visibility::Some,
            None => Visibility::None,
        }
    }

    #[inline]
    pub(super) fn has_partial_graphs(&self) -> bool {
        !self.partial.is_empty()
    }

    pub(super) fn dense(&self) -> Option<&DenseSet> {
        let build = || {
            let (first, last) = self.ids.min().zip(self.ids.max())?;
            let span = Some(last - first).filter(|span| *span < MAX_DENSE_SPAN)?;
            let mut words = vec![0_u64; span as usize / 64 + 1];
            for graphs in [&self.ids, &self.partial] {
                (graphs.iter().map(|graph| graph - first))
                    .for_each(|bit| words[bit as usize / 64] ^= 1 << (bit % 64));
            }
            Some(DenseSet {
                first: first.into(),
                words,
            })
        };
        self.dense.get_or_init(build).as_ref()
    }

    pub(super) fn admits(&self, quad: &Quad, snapshot: &Snapshot) -> Result<bool> {
        if !self.partial.contains(quad.graph) {
            return Ok(self.ids.contains(quad.graph));
        }
        let removed = (self.removals.as_ref()).and_then(|removals| removals.get(&quad.graph));
        if removed.is_some_and(|removed| removed.contains(&quad.terms)) {
            return Ok(false);
        }
        let filtered = self.filtered.as_ref();
        let Some((_, filter)) = filtered.filter(|(graphs, _)| graphs.contains(quad.graph)) else {
            return Ok(true);
        };
        if self.is_inverse
            && !ids::is_inline(quad.terms[2])
            && let Some(object) = snapshot.encoded(quad.terms[2])?.and_then(terms::iri)
            && !filter.accepts(object, quad.graph)
        {
            return Ok(false);
        }
        match snapshot.encoded(quad.terms[0])?.and_then(terms::iri) {
            Some(subject) if filter.concerns(subject) => {
                Ok(filter.admits(&snapshot.triple(quad.terms)?, quad.graph))
            }
            _ => Ok(true),
        }
    }
}

impl DenseSet {
    #[inline(always)]
    pub fn contains(&self, graph: u64) -> bool {
        let bit = graph.wrapping_sub(self.first);
        let word = self.words.get((bit / 64) as usize).copied().unwrap_or(0);
        word >> (bit % 64) & 1 == 1
    }
}
