//! The dataset that one query sees. Every read by the evaluator passes through here, and every scan
//! is confined to a set of graphs, so no query form can bypass its caller's permissions.

use std::cell::RefCell;
use std::iter;
use std::rc::Rc;

use oxrdf::{GraphName, Term};
use roaring::RoaringBitmap;
use rustc_hash::{FxHashMap, FxHashSet};
use spareval::{ExpressionTerm, InternalQuad, QueryableDataset};
use valise_rdf::vocab::valise;
use valise_system::budget;

use super::join::{Join, Row};
use super::scan::{Duplicates, Pattern, Quads};
use super::snapshot::triple_of;
use super::{
    GraphId, GraphSet, Hits, IndexError, Overlay, Placeholder, Result, Snapshot, TermId, ids,
};

#[derive(Clone)]
pub struct Dataset<'a> {
    overlay: &'a Overlay<'a>,
    default: Rc<GraphSet>,
    /// The graphs that the variable in `GRAPH ?g` ranges over.
    listed: Rc<GraphSet>,
    constants: Rc<[Rc<GraphSet>]>,
    names: Rc<RefCell<FxHashMap<GraphId, Value>>>,
    joins: Rc<[Join]>,
    hits: Rc<[Hits]>,
}

/// A term during evaluation. A term that the index holds is always `Stored`, so equality is sound.
#[derive(PartialEq, Eq, Hash)]
pub enum Value {
    Stored(TermId),
    Other(Rc<Term>),
    Placeholder(Placeholder),
    Row(Row),
}

impl Value {
    fn of(term: Term, snapshot: &Snapshot) -> Result<Self> {
        budget::tick();
        if let Some(placeholder) = Placeholder::of(&term) {
            return Ok(Self::Placeholder(placeholder));
        }
        let id = snapshot.term_id(term.as_ref())?;
        Ok(id.map_or_else(|| Self::Other(Rc::new(term)), Self::Stored))
    }

    pub(super) fn of_computed(term: ExpressionTerm, snapshot: &Snapshot) -> Result<Self> {
        budget::tick();
        if let ExpressionTerm::IntegerLiteral(integer) = term
            && let Some(id) = ids::of_integer(integer.into())
        {
            return Ok(Self::Stored(id));
        }
        Self::of(term.into(), snapshot)
    }
}

impl Clone for Value {
    fn clone(&self) -> Self {
        budget::tick();
        match self {
            Self::Stored(id) => Self::Stored(*id),
            Self::Other(term) => Self::Other(Rc::clone(term)),
            Self::Placeholder(placeholder) => Self::Placeholder(*placeholder),
            Self::Row(row) => Self::Row(Rc::clone(row)),
        }
    }
}

type Results<'a, T> = Box<dyn Iterator<Item = Result<T>> + 'a>;

impl<'a> Dataset<'a> {
    pub fn new(
        overlay: &'a Overlay<'a>,
        default: GraphSet,
        listed: GraphSet,
        constants: impl IntoIterator<Item = GraphSet>,
        hits: Vec<Hits>,
    ) -> Self {
        let constants = constants.into_iter().map(Rc::new).collect();
        Self {
            overlay,
            default: Rc::new(default),
            listed: Rc::new(listed),
            constants,
            names: Rc::default(),
            joins: Rc::default(),
            hits: hits.into(),
        }
    }

    /// Sets the joins that [`Placeholder::Rows`] refers to. Joins read the stored index, and ignore
    /// the overlay's changes.
    pub fn with_joins(self, joins: Vec<Join>) -> Self {
        let joins = joins.into();
        Self { joins, ..self }
    }

    /// Returns every triple of the default graph or, if `listed`, every quad of the named graphs.
    pub fn contents(&self, listed: bool) -> Result<impl Iterator<Item = Result<oxrdf::Quad>>> {
        let quads = self.quads([None; 3], (!listed).then_some(None))?;
        Ok(quads.map(|quad| {
            let quad = quad?;
            let [s, p, o] =
                [quad.subject, quad.predicate, quad.object].map(|term| self.externalize_term(term));
            let name = match quad
                .graph_name
                .map(|name| self.externalize_term(name))
                .transpose()?
            {
                Some(Term::NamedNode(name)) => name.into(),
                _ => GraphName::DefaultGraph,
            };
            Ok(triple_of([s?, p?, o?])?.in_graph(name))
        }))
    }

    fn quads(
        &self,
        terms: [Option<&Value>; 3],
        graph: Option<Option<&Value>>,
    ) -> Result<Results<'a, InternalQuad<Value>>> {
        match terms {
            [_, Some(Value::Placeholder(Placeholder::Hits(number))), hit] => {
                return self.hit_quads(*number, hit, graph.map(Option::<&Value>::cloned));
            }
            [row, Some(Value::Placeholder(property)), _] => {
                return self.join_quads(row, *property, graph.flatten().cloned());
            }
            _ => {}
        }
        let graphs = match graph {
            None => Rc::clone(&self.listed),
            Some(None) => Rc::clone(&self.default),
            Some(Some(name)) => self.named(name)?,
        };
        let fixed_name = graph.map(|name| name.cloned());
        if !self.overlay.is_unchanged() {
            return self.overlay_quads(terms, graphs, fixed_name);
        }
        let Some(name) = fixed_name else {
            return Ok(self.with_graph_names(self.stored(terms, graphs, Duplicates::All)?));
        };
        let quads = self.stored(terms, graphs, Duplicates::One)?;
        Ok(Box::new(quads.map(move |quad| {
            Ok(internal_quad(quad?.terms.map(Value::Stored), name.clone()))
        })))
    }

    /// Presents the rows of a join as quads, which is all that the evaluator accepts.
    fn join_quads(
        &self,
        row: Option<&Value>,
        property: Placeholder,
        graph: Option<Value>,
    ) -> Result<Results<'a, InternalQuad<Value>>> {
        let quad = move |row: Value, object: Option<Value>| {
            let property = || Value::Placeholder(property);
            let object = object.unwrap_or_else(property);
            internal_quad([row, property(), object], graph.clone())
        };
        match (row, property) {
            (Some(row @ Value::Row(values)), Placeholder::Column(column)) => {
                let found = values[column]
                    .clone()
                    .map(|value| quad(row.clone(), Some(value)));
                Ok(Box::new(found.map(Ok).into_iter()))
            }
            (None, Placeholder::Rows(number)) => {
                let join = &self.joins[number];
                let graphs = join.patterns.iter().map(|(_, name)| match name {
                    Some(name) => self.named(&self.internalize_term(name.clone())?),
                    None => Ok(Rc::clone(&self.default)),
                });
                let rows = join.run(self.overlay.snapshot, graphs.collect::<Result<_>>()?)?;
                Ok(Box::new(
                    rows.map(move |row| Ok(quad(Value::Row(row?), None))),
                ))
            }
            _ => Ok(Box::new(iter::empty())),
        }
    }

    /// Presents full-text hits as quads. A hit counts only if a scan finds it, which enforces the
    /// caller's permissions.
    fn hit_quads(
        &self,
        number: usize,
        wanted: Option<&Value>,
        graph: Option<Option<Value>>,
    ) -> Result<Results<'a, InternalQuad<Value>>> {
        let (Hits::Literals(all) | Hits::Files(all)) = &self.hits[number];
        let ids = match wanted {
            None => all.clone(),
            Some(Value::Stored(id)) => all.contains(*id).then_some(*id).into_iter().collect(),
            Some(_) => <_>::default(),
        };
        let (dataset, status) = (self.clone(), self.internalize_term(valise::STATUS.into())?);
        let quads_of = move |id| -> Result<Vec<_>> {
            let (hit, property) = (
                Value::Stored(id),
                Value::Placeholder(Placeholder::Hits(number)),
            );
            let pattern = match dataset.hits[number] {
                Hits::Literals(_) => [None, None, Some(&hit)],
                Hits::Files(_) => [Some(&hit), Some(&status), None],
            };
            let uses = dataset.quads(pattern, graph.as_ref().map(Option::as_ref))?;
            let names = uses.take(if graph.is_some() { 1 } else { usize::MAX });
            let names = names.map(|quad| Ok(quad?.graph_name));
            let names = names.collect::<Result<FxHashSet<_>>>()?.into_iter();
            let terms = || [property.clone(), property.clone(), hit.clone()];
            Ok(names.map(|name| Ok(internal_quad(terms(), name))).collect())
        };
        let quads = ids.into_iter().map(quads_of);
        Ok(Box::new(quads.flat_map(|quads| {
            quads.unwrap_or_else(|error| vec![Err(error)])
        })))
    }

    fn stored(
        &self,
        terms: [Option<&Value>; 3],
        graphs: Rc<GraphSet>,
        duplicates: Duplicates,
    ) -> Result<Quads<'a>> {
        let mut pattern = Pattern::default();
        for (slot, term) in pattern.iter_mut().zip(terms) {
            *slot = match term {
                None => None,
                Some(Value::Stored(id)) => Some(*id),
                Some(_) => return Ok(Box::new(iter::empty())),
            };
        }
        self.overlay.snapshot.scan(pattern, graphs, duplicates)
    }

    /// Attaches graph names to quads. A triple that several files put under the same name counts
    /// once.
    fn with_graph_names(&self, duplicates: Quads<'a>) -> Results<'a, InternalQuad<Value>> {
        let dataset = self.clone();
        let (mut first, mut other_names) = (None, FxHashSet::default());
        let mut deduplicate = move |quad: Result<super::keys::Quad>| {
            let (terms, name) =
                quad.and_then(|quad| Ok((quad.terms, dataset.name(quad.graph)?)))?;
            let is_new = match &first {
                Some((triple, first_name)) if *triple == terms => {
                    *first_name != name && other_names.insert(name.clone())
                }
                _ => {
                    (first, other_names) = (Some((terms, name.clone())), FxHashSet::default());
                    true
                }
            };
            Ok(is_new.then(|| internal_quad(terms.map(Value::Stored), Some(name))))
        };
        Box::new(duplicates.filter_map(move |quad| deduplicate(quad).transpose()))
    }

    /// Matches a pattern against the overlay, for an operation that follows others in an update.
    fn overlay_quads(
        &self,
        terms: [Option<&Value>; 3],
        graphs: Rc<GraphSet>,
        fixed_name: Option<Option<Value>>,
    ) -> Result<Results<'a, InternalQuad<Value>>> {
        let [subject, predicate, object] = terms.map(|term| {
            term.map(|term| self.externalize_term(term.clone()))
                .transpose()
        });
        let added = (self.overlay).added(&[subject?, predicate?, object?], &graphs.ids);
        let added = added.into_iter().map(|(triple, graph)| {
            let terms = [
                triple.subject.into(),
                triple.predicate.into(),
                triple.object,
            ];
            let [s, p, o] = terms.map(|term| self.internalize_term(term.into_owned()));
            Ok(([s?, p?, o?], graph))
        });
        let added: Vec<_> = added.collect();
        let (dataset, overlay, mut seen) = (self.clone(), self.overlay, FxHashSet::default());
        let stored = (self.stored(terms, graphs, Duplicates::All)?)
            .filter(|quad| !quad.as_ref().is_ok_and(|quad| overlay.hides(quad)))
            .map(|quad| quad.map(|quad| (quad.terms.map(Value::Stored), quad.graph)));
        let mut deduplicate = move |quad: Result<([Value; 3], GraphId)>| {
            let (terms, graph) = quad?;
            let name = match &fixed_name {
                Some(name) => name.clone(),
                None => Some(dataset.name(graph)?),
            };
            let is_new = seen.insert((terms.clone(), name.clone()));
            Ok(is_new.then(|| internal_quad(terms, name)))
        };
        let quads = stored.chain(added);
        Ok(Box::new(
            quads.filter_map(move |quad| deduplicate(quad).transpose()),
        ))
    }

    fn named(&self, name: &Value) -> Result<Rc<GraphSet>> {
        if let Value::Placeholder(Placeholder::Graph(number)) = name {
            return Ok(Rc::clone(&self.constants[*number]));
        }
        let mut graphs = RoaringBitmap::new();
        if let Term::NamedNode(name) = self.externalize_term(name.clone())? {
            graphs = self.overlay.graphs_named(name.as_str())?;
        }
        Ok(Rc::new(self.listed.within(&graphs)))
    }

    fn name(&self, graph: GraphId) -> Result<Value> {
        if let Some(name) = self.names.borrow().get(&graph) {
            return Ok(name.clone());
        }
        let name = self.internalize_term(self.overlay.name(graph)?.into())?;
        self.names.borrow_mut().insert(graph, name.clone());
        Ok(name)
    }

    fn holds_triples(&self, graph: GraphId) -> Result<bool> {
        Ok(self.overlay.size(graph)? > 0)
    }
}

fn internal_quad(terms: [Value; 3], graph_name: Option<Value>) -> InternalQuad<Value> {
    let [subject, predicate, object] = terms;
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
        let (dataset, mut seen) = (self.clone(), FxHashSet::default());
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
            .filter(move |name| name.as_ref().map_or(true, |name| seen.insert(name.clone())))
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
        Value::of(term, self.overlay.snapshot)
    }

    fn externalize_term(&self, term: Value) -> Result<Term> {
        budget::tick();
        match term {
            Value::Stored(id) => self.overlay.snapshot.term(id),
            Value::Other(term) => Ok(Rc::unwrap_or_clone(term)),
            Value::Placeholder(placeholder) => Ok(placeholder.name().into()),
            Value::Row(_) => unreachable!("a row is projected away where it is taken apart"),
        }
    }

    fn internalize_expression_term(&self, term: ExpressionTerm) -> Result<Value> {
        Value::of_computed(term, self.overlay.snapshot)
    }

    fn externalize_expression_term(&self, term: Value) -> Result<ExpressionTerm> {
        match term {
            Value::Stored(id) if let Some(integer) = ids::integer(id) => {
                budget::tick();
                Ok(ExpressionTerm::IntegerLiteral(integer.into()))
            }
            _ => Ok(self.externalize_term(term)?.into()),
        }
    }
}
