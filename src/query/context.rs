//! One thread's view of a query's dataset.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;

use geo::Geometry;
use oxrdf::TripleRef;
use rustc_hash::FxHashMap;
use valise_store::quads::{
    Estimate, GraphId, GraphSet, IndexError, KeyOrder, Pattern, Snapshot, TermId,
};
use valise_system::budget;

use crate::Result;
use crate::batch::Matched;
use crate::dataset::Graphs;
use crate::functions::Regex;
use crate::terms::{LocalTerms, Terms};

pub struct Context<'a> {
    pub terms: Terms<'a>,
    pub graphs: &'a Graphs<'a>,
    /// Whether the plan will be shown. It must then depend on nothing that the caller cannot read.
    pub is_explained: bool,
    /// The regular expressions that were last compiled from computed patterns and flags.
    pub regexes: RefCell<FxHashMap<[String; 2], Option<Arc<Regex>>>>,
    /// The large geometries that were last parsed, by their encoded literals.
    pub geometries: RefCell<FxHashMap<Vec<u8>, Option<Arc<Geometry>>>>,
    /// The progress of the innermost `EXISTS` that is running.
    pub matched: RefCell<Option<Rc<Matched>>>,
    graph_names: RefCell<FxHashMap<GraphId, TermId>>,
}

impl<'a> Context<'a> {
    pub fn new(
        snapshot: Option<&'a Snapshot>,
        graphs: &'a Graphs<'a>,
        locals: &'a LocalTerms,
    ) -> Self {
        Self {
            terms: Terms::new(snapshot, locals),
            graphs,
            is_explained: false,
            regexes: RefCell::default(),
            geometries: RefCell::default(),
            matched: RefCell::default(),
            graph_names: RefCell::default(),
        }
    }

    pub fn explained(self, is_explained: bool) -> Self {
        Self {
            is_explained,
            ..self
        }
    }

    pub fn graph_name(&self, graph: GraphId) -> Result<TermId> {
        if let Some(id) = self.graph_names.borrow().get(&graph) {
            return Ok(*id);
        }
        budget::tick()?;
        let name = match (self.graphs.changes.name(graph), self.terms.snapshot) {
            (Some(name), _) => name.clone(),
            (None, Some(snapshot)) => snapshot.name(graph)?,
            (None, None) => return Err(IndexError::Damaged("a graph has no name").into()),
        };
        let id = self.terms.id_of_term(name.as_ref().into());
        self.graph_names.borrow_mut().insert(graph, id);
        Ok(id)
    }

    /// Returns the graphs that `GRAPH ?g` lists under this name.
    pub fn graphs_named(&self, name: &str) -> Result<GraphSet> {
        let stored = self
            .terms
            .snapshot
            .map(|snapshot| snapshot.graphs_named(name))
            .transpose()?;
        Ok(self
            .graphs
            .listed
            .within(&(self.graphs.changes.graphs_named(name) | stored.unwrap_or_default())))
    }

    pub fn graphs_with_id(&self, name: TermId) -> Result<GraphSet> {
        let encoded =
            (!valise_store::quads::ids::is_inline(name)).then(|| self.terms.encoded(name, 0));
        self.graphs_named(
            encoded
                .flatten()
                .and_then(valise_rdf::terms::iri)
                .unwrap_or_default(),
        )
    }

    pub fn has_triples(&self, graph: GraphId) -> Result<bool> {
        budget::tick()?;
        let stored = self
            .terms
            .snapshot
            .map_or(Ok(0), |snapshot| snapshot.size(graph))?;
        Ok(self.graphs.changes.size(graph, stored) > 0)
    }

    pub fn any_has_triples(&self, graphs: &GraphSet) -> Result<bool> {
        let mut answers = graphs
            .ids()
            .into_iter()
            .map(|graph| self.has_triples(graph));
        answers
            .find(|answer| !matches!(answer, Ok(false)))
            .unwrap_or(Ok(false))
    }

    /// Returns the matches among the triples that are not in the index.
    pub fn added(
        &self,
        terms: [Option<TermId>; 3],
        graphs: &GraphSet,
    ) -> Vec<(TripleRef<'a>, GraphId)> {
        match self.graphs.changes.has_additions() {
            true => self
                .graphs
                .changes
                .added(&terms.map(|id| self.terms.term(id?, 0)), &graphs.ids()),
            false => Vec::new(),
        }
    }

    /// Estimates the stored matches of a pattern. Counting may stop at `enough`.
    pub fn estimate(
        &self,
        graphs: &GraphSet,
        pattern: Pattern<'_>,
        order: KeyOrder,
        enough: f64,
    ) -> Result<Estimate> {
        Ok(match self.terms.snapshot {
            Some(snapshot) if self.is_explained => snapshot.count(graphs, pattern, order)?,
            Some(snapshot) => snapshot.estimate(graphs, pattern, order, enough)?,
            None => Estimate::default(),
        })
    }
}
