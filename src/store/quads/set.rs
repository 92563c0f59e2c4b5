//! The set of graphs that a scan is confined to.

use std::cell::{Cell, OnceCell};
use std::sync::Arc;

use oxrdf::Triple;
use roaring::RoaringBitmap;
use valise_rdf::terms;

use super::keys::Quad;
use super::{GraphId, Result, Snapshot};

const MEMBERSHIPS_KEPT: usize = 256;

pub struct GraphSet {
    pub(super) ids: RoaringBitmap,
    /// The graphs whose triples are visible only if the filter admits them.
    screened: Option<(RoaringBitmap, Arc<dyn TripleFilter>)>,
    /// The graph, if the set has exactly one.
    pub(super) only: Option<GraphId>,
    /// The number of triples, if the set is small.
    pub(super) small_size: OnceCell<Option<u64>>,
    /// Caches recent bitmap lookups, which would otherwise take most of a scan's time.
    memberships: [Cell<Option<(GraphId, Membership)>>; MEMBERSHIPS_KEPT],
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
    Screened,
}

impl From<RoaringBitmap> for GraphSet {
    fn from(ids: RoaringBitmap) -> Self {
        Self {
            only: ids.min().filter(|_| ids.min() == ids.max()),
            ids,
            screened: None,
            small_size: OnceCell::new(),
            memberships: [const { Cell::new(None) }; _],
        }
    }
}

impl GraphSet {
    pub fn screened(
        ids: RoaringBitmap,
        screened: RoaringBitmap,
        screen: Arc<dyn TripleFilter>,
    ) -> Self {
        Self {
            screened: (!screened.is_empty()).then_some((screened, screen)),
            ..ids.into()
        }
    }

    /// Returns the intersection with `graphs`, keeping the triple filter.
    pub(super) fn within(&self, graphs: &RoaringBitmap) -> Self {
        Self {
            screened: self.screened.clone(),
            ..(graphs & &self.ids).into()
        }
    }

    #[inline]
    pub(super) fn admits(&self, quad: &Quad, snapshot: &Snapshot) -> Result<bool> {
        let slot = &self.memberships[quad.graph as usize % MEMBERSHIPS_KEPT];
        let known = slot.get().filter(|(graph, _)| *graph == quad.graph);
        let entry = known.unwrap_or_else(|| (quad.graph, self.membership(quad.graph)));
        slot.set(Some(entry));
        match entry.1 {
            Membership::Out => Ok(false),
            Membership::In => Ok(true),
            Membership::Screened => self.passes_screen(quad, snapshot),
        }
    }

    fn membership(&self, graph: GraphId) -> Membership {
        match &self.screened {
            _ if !self.ids.contains(graph) => Membership::Out,
            Some((screened, _)) if screened.contains(graph) => Membership::Screened,
            _ => Membership::In,
        }
    }

    #[cold]
    fn passes_screen(&self, quad: &Quad, snapshot: &Snapshot) -> Result<bool> {
        let subject = snapshot.encoded(quad.terms[0])?.and_then(terms::iri);
        match self.screened.as_ref().zip(subject) {
            Some(((_, screen), subject)) if screen.concerns(subject) => {
                Ok(screen.admits(&snapshot.triple(quad.terms)?, quad.graph))
            }
            _ => Ok(true),
        }
    }
}
