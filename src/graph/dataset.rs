//! What one query can see. Every read of the evaluator passes through here, and every scan is
//! confined to a set of graphs, so no query form can reach past its caller's permissions.

use std::cell::RefCell;
use std::iter;
use std::rc::Rc;

use oxrdf::{NamedNode, Term};
use roaring::RoaringBitmap;
use rustc_hash::FxHashMap;
use spareval::{InternalQuad, QueryableDataset};

use super::scan::{Copies, Pattern};
use super::{GraphId, GraphSet, IndexError, Result, Snapshot, TermId};
use crate::budget;

/// No IRI starts with a space, so a query can neither write nor compute a name that does.
const CONSTANT_MARK: &str = " ";

/// The name that stands, in a rewritten query, for the dataset's `constants[number]`.
pub fn constant_graph(number: usize) -> NamedNode {
    NamedNode::new_unchecked(format!("{CONSTANT_MARK}{number}"))
}

#[derive(Clone)]
pub struct Dataset<'a> {
    snapshot: &'a Snapshot,
    default: Rc<GraphSet>,
    /// What a variable in `GRAPH ?g` ranges over.
    listed: Rc<GraphSet>,
    constants: Rc<[Rc<GraphSet>]>,
    names: Rc<RefCell<FxHashMap<GraphId, Value>>>,
}

/// A term during evaluation. One that the index holds is always `Stored`, so equality is sound.
#[derive(PartialEq, Eq, Hash)]
pub enum Value {
    Stored(TermId),
    Other(Rc<Term>),
}

impl Clone for Value {
    fn clone(&self) -> Self {
        budget::tick();
        match self {
            Self::Stored(id) => Self::Stored(*id),
            Self::Other(term) => Self::Other(Rc::clone(term)),
        }
    }
}

type Results<'a, T> = Box<dyn Iterator<Item = Result<T>> + 'a>;

impl<'a> Dataset<'a> {
    pub fn new(
        snapshot: &'a Snapshot,
        default: RoaringBitmap,
        listed: RoaringBitmap,
        constants: impl IntoIterator<Item = RoaringBitmap>,
    ) -> Self {
        let set = |ids| Rc::new(GraphSet::from(ids));
        let constants = constants.into_iter().map(set).collect();
        Self {
            snapshot,
            default: set(default),
            listed: set(listed),
            constants,
            names: Rc::default(),
        }
    }

    fn quads(
        &self,
        terms: [Option<&Value>; 3],
        graph: Option<Option<&Value>>,
    ) -> Result<Results<'a, InternalQuad<Value>>> {
        let mut pattern = Pattern::default();
        for (slot, term) in pattern.iter_mut().zip(terms) {
            *slot = match term {
                None => None,
                Some(Value::Stored(id)) => Some(*id),
                Some(Value::Other(_)) => return Ok(Box::new(iter::empty())),
            };
        }
        let Some(name) = graph else {
            let dataset = self.clone();
            let quads = self
                .snapshot
                .scan(pattern, Rc::clone(&self.listed), Copies::All)?;
            return Ok(Box::new(quads.map(move |quad| {
                let quad = quad?;
                Ok(internal_quad(quad.terms, Some(dataset.name(quad.graph)?)))
            })));
        };
        let graphs = name.map_or_else(|| Ok(Rc::clone(&self.default)), |name| self.named(name))?;
        let name = name.cloned();
        let quads = self.snapshot.scan(pattern, graphs, Copies::One)?;
        Ok(Box::new(quads.map(move |quad| {
            Ok(internal_quad(quad?.terms, name.clone()))
        })))
    }

    fn named(&self, name: &Value) -> Result<Rc<GraphSet>> {
        let mut graphs = RoaringBitmap::new();
        if let Term::NamedNode(name) = self.externalize_term(name.clone())? {
            let number = name
                .as_str()
                .strip_prefix(CONSTANT_MARK)
                .and_then(|it| it.parse().ok());
            if let Some(constant) = number.and_then(|number: usize| self.constants.get(number)) {
                return Ok(Rc::clone(constant));
            }
            graphs = self.snapshot.graphs_named(name.as_str())? & &self.listed.ids;
        }
        Ok(Rc::new(graphs.into()))
    }

    fn name(&self, graph: GraphId) -> Result<Value> {
        if let Some(name) = self.names.borrow().get(&graph) {
            return Ok(name.clone());
        }
        let name = self.internalize_term(self.snapshot.name(graph)?.into())?;
        self.names.borrow_mut().insert(graph, name.clone());
        Ok(name)
    }

    fn holds_triples(&self, graph: GraphId) -> Result<bool> {
        Ok(self.snapshot.size(graph)? > 0)
    }
}

fn internal_quad(terms: [TermId; 3], graph_name: Option<Value>) -> InternalQuad<Value> {
    let [subject, predicate, object] = terms.map(Value::Stored);
    InternalQuad {
        subject,
        predicate,
        object,
        graph_name,
    }
}

impl<'a> QueryableDataset<'a> for Dataset<'a> {
    type InternalTerm = Value;
    type Error = IndexError;

    fn internal_quads_for_pattern(
        &self,
        subject: Option<&Value>,
        predicate: Option<&Value>,
        object: Option<&Value>,
        graph_name: Option<Option<&Value>>,
    ) -> impl Iterator<Item = Result<InternalQuad<Value>>> + use<'a> {
        let quads = self.quads([subject, predicate, object], graph_name);
        quads.unwrap_or_else(|error| Box::new(iter::once(Err(error))))
    }

    fn internal_named_graphs(&self) -> impl Iterator<Item = Result<Value>> + use<'a> {
        let dataset = self.clone();
        self.listed
            .ids
            .clone()
            .into_iter()
            .filter_map(move |graph| {
                let name = dataset
                    .holds_triples(graph)
                    .and_then(|holds| holds.then(|| dataset.name(graph)).transpose());
                name.transpose()
            })
    }

    fn contains_internal_graph_name(&self, graph_name: &Value) -> Result<bool> {
        for graph in &self.named(graph_name)?.ids {
            if self.holds_triples(graph)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn internalize_term(&self, term: Term) -> Result<Value> {
        // A computed string can double at every step, so this does not wait for its turn.
        budget::check();
        let id = self.snapshot.term_id(term.as_ref())?;
        Ok(id.map_or_else(|| Value::Other(Rc::new(term)), Value::Stored))
    }

    fn externalize_term(&self, term: Value) -> Result<Term> {
        budget::tick();
        match term {
            Value::Stored(id) => self.snapshot.term(id),
            Value::Other(term) => Ok(Rc::unwrap_or_clone(term)),
        }
    }
}
