//! A view of the index with an update's changes so far. The changes stay in memory, and reach the
//! index only through the files that the update rewrites.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use oxrdf::{Graph, NamedNode, NamedOrBlankNodeRef, Term, Triple, TripleRef};
use roaring::RoaringBitmap;
use valise_system::budget;

use super::keys::Quad;
use super::scan::Duplicates;
use super::{GraphId, Result, Snapshot, TermId};

pub struct Overlay<'a> {
    pub(super) snapshot: &'a Snapshot,
    /// The graphs whose stored triples have all been removed.
    cleared: RoaringBitmap,
    removed: BTreeMap<GraphId, BTreeSet<[TermId; 3]>>,
    /// The added triples. None of them duplicates a stored triple that is still visible.
    added: BTreeMap<GraphId, Graph>,
    /// The names of the graphs that exist only in the overlay. Their ids count down from the
    /// maximum.
    new: Vec<NamedNode>,
}

impl<'a> Overlay<'a> {
    pub fn new(snapshot: &'a Snapshot) -> Self {
        Self {
            snapshot,
            cleared: RoaringBitmap::new(),
            removed: BTreeMap::new(),
            added: BTreeMap::new(),
            new: Vec::new(),
        }
    }

    pub fn new_graph(&mut self, name: NamedNode) -> GraphId {
        self.new.push(name);
        new_id(self.new.len() - 1)
    }

    pub fn new_graphs(&self) -> RoaringBitmap {
        (0..self.new.len()).map(new_id).collect()
    }

    /// Adds a triple, and returns whether it was new to the graph.
    pub fn insert(&mut self, graph: GraphId, triple: &Triple) -> Result<bool> {
        Ok(match self.stored(graph, triple)? {
            Some(terms) => {
                (self.removed.get_mut(&graph)).is_some_and(|removed| removed.remove(&terms))
            }
            None => self.added.entry(graph).or_default().insert(triple),
        })
    }

    /// Removes a triple, and returns whether any of `graphs` contained it.
    pub fn remove(&mut self, graphs: &RoaringBitmap, triple: &Triple) -> Result<bool> {
        let holders = self.stored_holders(triple, graphs)?;
        let terms = self.snapshot.term_ids(triple)?;
        for graph in &holders {
            self.removed.entry(graph).or_default().extend(terms);
        }
        let added = self
            .added
            .iter_mut()
            .filter(|(graph, _)| graphs.contains(**graph));
        Ok(added.fold(!holders.is_empty(), |had, (_, added)| {
            added.remove(triple) || had
        }))
    }

    pub fn clear(&mut self, graph: GraphId) {
        self.cleared.insert(graph);
        self.removed.remove(&graph);
        self.added.remove(&graph);
    }

    /// Returns those of `graphs` in which the triple is stored and has not been removed.
    pub fn stored_holders(&self, triple: &Triple, graphs: &RoaringBitmap) -> Result<RoaringBitmap> {
        let Some(terms) = self.snapshot.term_ids(triple)? else {
            return Ok(RoaringBitmap::new());
        };
        let duplicates = (self.snapshot).scan(
            terms.map(Some),
            Rc::new(graphs.clone().into()),
            Duplicates::All,
        )?;
        let left = duplicates.filter(|quad| !quad.as_ref().is_ok_and(|quad| self.hides(quad)));
        left.map(|quad| Ok(quad?.graph)).collect()
    }

    pub fn size(&self, graph: GraphId) -> Result<u64> {
        let stored = match self.cleared.contains(graph) {
            true => 0,
            false => self.snapshot.size(graph)?,
        };
        let removed = self.removed.get(&graph).map_or(0, BTreeSet::len);
        let added = self.added.get(&graph).map_or(0, Graph::len);
        Ok(stored - removed as u64 + added as u64)
    }

    pub fn triples(&self, graph: GraphId) -> impl Iterator<Item = Result<Triple>> {
        let stored = (!self.cleared.contains(graph))
            .then(|| self.snapshot.scan_graph([None; 3], graph))
            .into_iter()
            .flatten()
            .filter(|quad| !quad.as_ref().is_ok_and(|quad| self.hides(quad)))
            .map(|quad| self.snapshot.triple(quad?.terms));
        let added = self.added.get(&graph).into_iter().flatten();
        let triples = stored.chain(added.map(|triple| Ok(triple.into_owned())));
        triples.inspect(|_| budget::tick())
    }

    pub fn name(&self, graph: GraphId) -> Result<NamedNode> {
        match self.new.get((GraphId::MAX - graph) as usize) {
            Some(name) => Ok(name.clone()),
            None => self.snapshot.name(graph),
        }
    }

    /// Returns the graphs with this name, whether or not the caller may read them.
    pub fn graphs_named(&self, name: &str) -> Result<RoaringBitmap> {
        let mut graphs = self.snapshot.graphs_named(name)?;
        let new = self
            .new
            .iter()
            .enumerate()
            .filter(|(_, new_name)| *new_name == name);
        graphs.extend(new.map(|(number, _)| new_id(number)));
        Ok(graphs)
    }

    pub(super) fn is_unchanged(&self) -> bool {
        self.cleared.is_empty() && self.removed.is_empty() && self.added.is_empty()
    }

    pub(super) fn hides(&self, stored: &Quad) -> bool {
        let removed = self.removed.get(&stored.graph);
        self.cleared.contains(stored.graph)
            || removed.is_some_and(|removed| removed.contains(&stored.terms))
    }

    /// Returns the added triples that match, each with its graph.
    pub(super) fn added(
        &self,
        pattern: &[Option<Term>; 3],
        graphs: &RoaringBitmap,
    ) -> Vec<(TripleRef<'_>, GraphId)> {
        let mut found = Vec::new();
        for (graph, added) in self
            .added
            .iter()
            .filter(|(graph, _)| graphs.contains(**graph))
        {
            let candidates: Box<dyn Iterator<Item = TripleRef<'_>>> = match pattern {
                [Some(Term::NamedNode(subject)), ..] => {
                    Box::new(added.triples_for_subject(subject))
                }
                [Some(Term::BlankNode(subject)), ..] => {
                    Box::new(added.triples_for_subject(NamedOrBlankNodeRef::from(subject)))
                }
                [.., Some(object)] => Box::new(added.triples_for_object(object)),
                _ => Box::new(added.iter()),
            };
            let matching = candidates.filter(|triple| {
                let terms = [
                    triple.subject.into(),
                    triple.predicate.into(),
                    triple.object,
                ];
                (pattern.iter().zip(terms)).all(|(wanted, term)| {
                    wanted.as_ref().is_none_or(|wanted| wanted.as_ref() == term)
                })
            });
            found.extend(matching.map(|triple| (triple, *graph)));
        }
        found
    }

    /// Returns the triple's ids if it is stored in the graph, even if it has been removed since.
    /// Returns `None` if the graph was cleared.
    fn stored(&self, graph: GraphId, triple: &Triple) -> Result<Option<[TermId; 3]>> {
        let terms = self.snapshot.term_ids(triple)?;
        let Some(terms) = terms.filter(|_| !self.cleared.contains(graph)) else {
            return Ok(None);
        };
        let found = self.snapshot.scan_graph(terms.map(Some), graph).next();
        Ok(found.transpose()?.map(|quad| quad.terms))
    }
}

fn new_id(number: usize) -> GraphId {
    GraphId::MAX - number as GraphId
}
