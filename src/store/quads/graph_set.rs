//! The set of graphs that a scan is confined to.

use std::cell::{Cell, OnceCell};
use std::sync::Arc;

use oxrdf::Triple;
use roaring::RoaringBitmap;
use valise_rdf::terms;

use super::keys::Quad;
use super::{GraphId, Result, Snapshot};

const MEMBERSHIP_CACHE_SIZE: usize = 256;

pub struct GraphSet {
    pub(super) ids: RoaringBitmap,
    /// The graphs whose triples are visible only if the filter admits them.
    filtered: Option<(RoaringBitmap, Arc<dyn TripleFilter>)>,
    /// The graph, if the set has exactly one.
    pub(super) only: Option<GraphId>,
    /// The number of triples, if the set is small.
    pub(super) small_size: OnceCell<Option<u64>>,
    /// Caches recent bitmap lookups, which would otherwise take most of a scan's time.
    memberships: [Cell<Option<(GraphId, Membership)>>; MEMBERSHIP_CACHE_SIZE],
}

/// Decides whether individual triples are visible.
pub trait TripleFilter {
    /// Returns whether a triple with this subject might be rejected. Other triples are not decoded.
    fn concerns(&self, subject: &str) -> bool;
    fn admits(&self, triple: &Triple, graph: GraphId) -> bool;
}

#[derive(Clone, Copy)]
enum Membership {
    Out,
    In,
    Filtered,
}

impl From<RoaringBitmap> for GraphSet {
    fn from(ids: RoaringBitmap) -> Self {
        Self {
            only: ids.min().filter(|_| ids.min() == ids.max()),
            ids,
            filtered: None,
            small_size: OnceCell::new(),
            memberships: [const { Cell::new(None) }; _],
        }
    }
}

impl GraphSet {
    pub fn filtered(
        ids: RoaringBitmap,
        filtered: RoaringBitmap,
        filter: Arc<dyn TripleFilter>,
    ) -> Self {
        Self {
            filtered: (!filtered.is_empty()).then_some((filtered, filter)),
            ..ids.into()
        }
    }

    /// Returns the intersection with `graphs`, keeping the triple filter.
    pub(super) fn within(&self, graphs: &RoaringBitmap) -> Self {
        Self {
            filtered: self.filtered.clone(),
            ..(graphs & &self.ids).into()
        }
    }

    #[inline]
    pub(super) fn admits(&self, quad: &Quad, snapshot: &Snapshot) -> Result<bool> {
        let slot = &self.memberships[quad.graph as usize % MEMBERSHIP_CACHE_SIZE];
        let known = slot.get().filter(|(graph, _)| *graph == quad.graph);
        let entry = known.unwrap_or_else(|| (quad.graph, self.membership(quad.graph)));
        slot.set(Some(entry));
        match entry.1 {
            Membership::Out => Ok(false),
            Membership::In => Ok(true),
            Membership::Filtered => self.passes_filter(quad, snapshot),
        }
    }

    fn membership(&self, graph: GraphId) -> Membership {
        match &self.filtered {
            _ if !self.ids.contains(graph) => Membership::Out,
            Some((filtered, _)) if filtered.contains(graph) => Membership::Filtered,
            _ => Membership::In,
        }
    }

    #[cold]
    fn passes_filter(&self, quad: &Quad, snapshot: &Snapshot) -> Result<bool> {
        let subject = snapshot.encoded(quad.terms[0])?.and_then(terms::iri);
        match self.filtered.as_ref().zip(subject) {
            Some(((_, filter), subject)) if filter.concerns(subject) => {
                Ok(filter.admits(&snapshot.triple(quad.terms)?, quad.graph))
            }
            _ => Ok(true),
        }
    }
}
