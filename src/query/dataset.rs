//! What one query may read.

use std::sync::Arc;

use oxrdf::{GraphName, NamedNode, QuadRef, Term, Variable};
use roaring::{RoaringBitmap, RoaringTreemap};
use rustc_hash::FxHashMap;
use spargebra::algebra::GraphPattern;
use valise_store::quads::{Changes, GraphId, GraphSet, Overlay, Snapshot};

use crate::context::Context;
use crate::plan::ontology::Ontology;
use crate::terms::LocalTerms;
use crate::{Result, TextSearch};

/// One solution, with a term for each variable that is bound.
pub type Row = Vec<Option<Term>>;

pub struct Dataset<'a> {
    pub(crate) snapshot: Option<&'a Snapshot>,
    pub(crate) graphs: Graphs<'a>,
}

/// The part of a dataset that a query's threads share.
pub(crate) struct Graphs<'a> {
    pub changes: &'a Changes,
    pub default: Arc<GraphSet>,
    /// The graphs that the variable in `GRAPH ?g` ranges over.
    pub listed: Arc<GraphSet>,
    /// The graphs of names in `GRAPH <name>`. Any other name is looked up among the listed graphs.
    pub constants: FxHashMap<String, Arc<GraphSet>>,
    /// The graphs whose axioms apply, if the query asks for inference.
    pub ontology: Option<Arc<GraphSet>>,
    /// The terms that each search found, before permissions are applied.
    pub hits: Vec<(TextSearch, RoaringTreemap)>,
    pub services: ServiceResults,
}

/// Quads that are in no index.
#[derive(Default)]
pub struct MemoryStore {
    triples: Changes,
    graphs: FxHashMap<GraphName, GraphId>,
}

/// The rows that `SERVICE` patterns returned. They are fetched before the query runs.
#[derive(Clone, Default)]
pub struct ServiceResults(Vec<Arc<ServiceTable>>);

pub(crate) struct ServiceTable {
    name: NamedNode,
    pub columns: Vec<Variable>,
    pub rows: Vec<Row>,
}

impl<'a> Dataset<'a> {
    pub fn new(overlay: &'a Overlay<'a>, default: GraphSet, listed: GraphSet) -> Self {
        Self {
            snapshot: Some(overlay.snapshot),
            graphs: Graphs::new(overlay.changes(), default, listed),
        }
    }

    /// Returns a dataset of triples that are in no index.
    pub fn in_memory(quads: &'a MemoryStore) -> Self {
        let [default, listed] = [false, true].map(|is_listed| {
            let graphs = quads
                .graphs
                .iter()
                .filter(|(name, _)| name.is_named_node() == is_listed);
            RoaringBitmap::from_iter(graphs.map(|(_, graph)| *graph)).into()
        });
        Self {
            snapshot: None,
            graphs: Graphs::new(&quads.triples, default, listed),
        }
    }

    /// Sets the graphs that `GRAPH <name>` reads.
    pub fn name_graphs(&mut self, name: &str, graphs: GraphSet) {
        let graphs = Arc::new(self.graphs.changes.apply_to(graphs));
        self.graphs.constants.insert(name.to_owned(), graphs);
    }

    /// Turns inference on. Returns `false` if the graphs have no axiom.
    pub fn set_ontology(&mut self, graphs: GraphSet) -> Result<bool> {
        let graphs = Arc::new(self.graphs.changes.apply_to(graphs));
        self.graphs.ontology = Some(Arc::clone(&graphs));
        Ontology::has_axioms(
            &Context::new(self.snapshot, &self.graphs, &LocalTerms::default()),
            &graphs,
        )
    }

    pub fn add_hits(&mut self, search: TextSearch, terms: RoaringTreemap) {
        self.graphs.hits.push((search, terms));
    }

    pub fn with_services(mut self, services: ServiceResults) -> Self {
        self.graphs.services = services;
        self
    }
}

impl<'a> Graphs<'a> {
    fn new(changes: &'a Changes, default: GraphSet, listed: GraphSet) -> Self {
        Self {
            changes,
            default: Arc::new(changes.apply_to(default)),
            listed: Arc::new(changes.apply_to(listed)),
            constants: FxHashMap::default(),
            ontology: None,
            hits: Vec::new(),
            services: ServiceResults::default(),
        }
    }
}

impl MemoryStore {
    pub fn insert(&mut self, quad: QuadRef<'_>) {
        let graph = self
            .graphs
            .entry(quad.graph_name.into_owned())
            .or_insert_with_key(|name| match name {
                GraphName::NamedNode(name) => self.triples.new_graph(name.clone()),
                _ => self.triples.new_graph(NamedNode::new_unchecked("")),
            });
        self.triples.add(*graph, quad.into());
    }
}

impl ServiceResults {
    /// Stores rows, and returns the pattern that reads them.
    pub fn add(&mut self, columns: Vec<Variable>, rows: Vec<Row>) -> GraphPattern {
        // The leading space keeps this from clashing with any name in a query.
        let name = NamedNode::new_unchecked(format!(" service {}", self.0.len()));
        let shape = GraphPattern::Values {
            variables: columns.clone(),
            bindings: Vec::new(),
        };
        self.0.push(Arc::new(ServiceTable {
            name: name.clone(),
            columns,
            rows,
        }));
        GraphPattern::Service {
            name: name.into(),
            inner: Box::new(shape),
            silent: false,
        }
    }

    pub fn has(&self, name: &NamedNode) -> bool {
        self.get(name).is_some()
    }

    pub(crate) fn get(&self, name: &NamedNode) -> Option<&ServiceTable> {
        self.0
            .iter()
            .map(Arc::as_ref)
            .find(|table| table.name == *name)
    }
}
