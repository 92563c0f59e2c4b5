//! A view of the index with an update's changes so far. The changes stay in memory, and reach the
//! index only through the files that the update writes.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use oxrdf::{Graph, NamedNode, Term, Triple, TripleRef};
use roaring::RoaringBitmap;
use rustc_hash::FxHashMap;
use valise_rdf::terms;
use valise_system::budget;

use super::keys::{KeyOrder, prefix_range};
use super::{GraphId, GraphSet, Result, Snapshot, TermId};

pub(super) type Removals = BTreeMap<GraphId, BTreeSet<[TermId; 3]>>;

pub struct Overlay<'a> {
    pub snapshot: &'a Snapshot,
    changes: Changes,
    /// Those of the changes that were stored earlier, and that the snapshot only lags behind.
    accepted: Changes,
}

/// Triples that were added to the stored graphs or removed from them.
#[derive(Default)]
pub struct Changes {
    /// The graphs whose stored triples have all been removed.
    cleared: RoaringBitmap,
    removed: Arc<Removals>,
    /// The added triples. None of them duplicates a stored triple that its graph still has.
    added: BTreeMap<GraphId, Graph>,
    /// The names of the graphs that are not stored. Their ids count down from the maximum.
    new: Vec<NamedNode>,
    new_by_name: FxHashMap<String, RoaringBitmap>,
}

impl<'a> Overlay<'a> {
    pub fn new(snapshot: &'a Snapshot) -> Self {
        Self {
            snapshot,
            changes: Changes::default(),
            accepted: Changes::default(),
        }
    }

    pub fn changes(&self) -> &Changes {
        &self.changes
    }

    pub fn new_graph(&mut self, name: NamedNode) -> GraphId {
        self.changes.new_graph(name)
    }

    pub fn new_graphs(&self) -> RoaringBitmap {
        (0..self.changes.new.len()).map(new_id).collect()
    }

    /// Adds a triple, and returns whether it was new to the graph.
    pub fn insert(&mut self, graph: GraphId, triple: &Triple) -> Result<bool> {
        Ok(match self.stored(graph, triple)? {
            Some(terms) => {
                let removed = Arc::make_mut(&mut self.changes.removed).get_mut(&graph);
                removed.is_some_and(|removed| removed.remove(&terms))
            }
            None => self.changes.add(graph, triple.as_ref()),
        })
    }

    /// Removes a triple, and returns those of `graphs` that contained it.
    pub fn remove(&mut self, graphs: &RoaringBitmap, triple: &Triple) -> Result<RoaringBitmap> {
        let mut holders = self.stored_holders(triple, graphs)?;
        let terms = self.snapshot.term_ids(triple)?;
        for graph in &holders {
            Arc::make_mut(&mut self.changes.removed)
                .entry(graph)
                .or_default()
                .extend(terms);
        }
        let span = graphs.min().unwrap_or(0)..=graphs.max().unwrap_or(0);
        let added =
            (self.changes.added.range_mut(span)).filter(|(graph, _)| graphs.contains(**graph));
        holders.extend(added.filter_map(|(graph, added)| added.remove(triple).then_some(*graph)));
        Ok(holders)
    }

    pub fn clear(&mut self, graph: GraphId) {
        self.changes.cleared.insert(graph);
        Arc::make_mut(&mut self.changes.removed).remove(&graph);
        self.changes.added.remove(&graph);
    }

    /// Returns those of `graphs` in which the triple is stored and has not been removed.
    pub fn stored_holders(&self, triple: &Triple, graphs: &RoaringBitmap) -> Result<RoaringBitmap> {
        let mut holders = RoaringBitmap::new();
        if let Some(terms) = self.snapshot.term_ids(triple)? {
            let (mut start, mut end) = prefix_range(terms);
            (start[3], end[3]) = (
                graphs.min().unwrap_or(0).into(),
                graphs.max().unwrap_or(0).into(),
            );
            self.snapshot
                .cursor(KeyOrder::Spog)
                .each_key((start, end), |key| {
                    let graph = key[3] as GraphId;
                    holders.extend(
                        (graphs.contains(graph) && !self.changes.hides(graph, &terms))
                            .then_some(graph),
                    );
                    true
                })?;
        }
        Ok(holders)
    }

    pub fn size(&self, graph: GraphId) -> Result<u64> {
        Ok(self.changes.size(graph, self.snapshot.size(graph)?))
    }

    pub fn for_each_triple<E: From<super::IndexError>>(
        &self,
        graph: GraphId,
        mut visit: impl FnMut(Triple) -> Result<(), E>,
    ) -> Result<(), E> {
        let graphs = self.changes.apply_to(RoaringBitmap::from([graph]).into());
        for quad in self.snapshot.quads(&graphs, [None; 3], 3)? {
            visit(self.snapshot.triple(quad?.terms)?)?;
        }
        for triple in self.changes.added.get(&graph).into_iter().flatten() {
            budget::tick().map_err(super::IndexError::from)?;
            visit(triple.into_owned())?;
        }
        Ok(())
    }

    /// Takes the changes to a graph so far as given. The next three functions leave them out.
    pub fn accept_changes(&mut self, graph: GraphId) {
        self.accepted.added.extend(
            self.changes
                .added
                .get(&graph)
                .map(|added| (graph, added.clone())),
        );
        Arc::make_mut(&mut self.accepted.removed).extend(
            self.changes
                .removed
                .get(&graph)
                .map(|removed| (graph, removed.clone())),
        );
    }

    pub fn changed_graphs(&self) -> RoaringBitmap {
        let touched = self
            .changes
            .added
            .keys()
            .chain(self.changes.removed.keys())
            .copied();
        let changed = touched.filter(|graph| {
            self.added(*graph)
                .chain(self.removed(*graph))
                .next()
                .is_some()
        });
        RoaringBitmap::from_iter(changed) | &self.changes.cleared
    }

    /// Returns the triples that were removed from a graph one by one.
    pub fn removed(&self, graph: GraphId) -> impl Iterator<Item = Result<Triple>> {
        self.accepted.beyond(&self.changes, graph, self.snapshot)
    }

    pub fn added(&self, graph: GraphId) -> impl Iterator<Item = Result<Triple>> {
        self.changes.beyond(&self.accepted, graph, self.snapshot)
    }

    pub fn cleared_graphs(&self) -> &RoaringBitmap {
        &self.changes.cleared
    }

    pub fn name(&self, graph: GraphId) -> Result<NamedNode> {
        (self.changes.name(graph).cloned()).map_or_else(|| self.snapshot.name(graph), Ok)
    }

    /// Returns the graphs with this name, whether or not the caller may read them.
    pub fn graphs_named(&self, name: &str) -> Result<RoaringBitmap> {
        Ok(self.snapshot.graphs_named(name)? | self.changes.graphs_named(name))
    }

    /// Returns the triple's ids if it is stored in the graph, even if it has been removed since.
    /// Returns `None` if the graph was cleared.
    fn stored(&self, graph: GraphId, triple: &Triple) -> Result<Option<[TermId; 3]>> {
        let terms = self.snapshot.term_ids(triple)?;
        let Some([s, p, o]) = terms.filter(|_| !self.changes.cleared.contains(graph)) else {
            return Ok(None);
        };
        let found = self
            .snapshot
            .cursor(KeyOrder::Gspo)
            .find(&[graph.into(), s, p, o])?;
        Ok(found.and(terms))
    }
}

impl Changes {
    pub fn new_graph(&mut self, name: NamedNode) -> GraphId {
        let graph = new_id(self.new.len());
        self.new_by_name
            .entry(name.as_str().to_owned())
            .or_default()
            .insert(graph);
        self.new.push(name);
        graph
    }

    /// Adds a triple that is not stored in the graph, and returns whether it was new.
    pub fn add(&mut self, graph: GraphId, triple: TripleRef<'_>) -> bool {
        self.added.entry(graph).or_default().insert(triple)
    }

    pub fn has_additions(&self) -> bool {
        !self.added.is_empty()
    }

    /// Hides the removed triples in a set of stored graphs.
    pub fn apply_to(&self, graphs: GraphSet) -> GraphSet {
        match self.cleared.is_empty() && self.removed.is_empty() {
            true => graphs,
            false => graphs.without(&self.cleared, &self.removed),
        }
    }

    /// Returns the size of a graph that has `stored` triples in the index.
    pub fn size(&self, graph: GraphId, stored: u64) -> u64 {
        let stored = if self.cleared.contains(graph) {
            0
        } else {
            stored
        };
        let removed = self.removed.get(&graph).map_or(0, BTreeSet::len);
        stored - removed as u64 + self.added.get(&graph).map_or(0, Graph::len) as u64
    }

    /// Returns the name of a graph that is not stored.
    pub fn name(&self, graph: GraphId) -> Option<&NamedNode> {
        self.new.get((GraphId::MAX - graph) as usize)
    }

    pub fn graphs_named(&self, name: &str) -> RoaringBitmap {
        self.new_by_name.get(name).cloned().unwrap_or_default()
    }

    /// Returns the added triples that match, each with its graph.
    pub fn added(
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
                [.., Some(object)] => Box::new(added.triples_for_object(object)),
                [_, Some(Term::NamedNode(property)), _] => {
                    Box::new(added.triples_for_predicate(property))
                }
                _ => Box::new(added.iter()),
            };
            let matching = candidates.filter(|triple| {
                (pattern.iter().zip(terms::parts(*triple))).all(|(wanted, term)| {
                    wanted.as_ref().is_none_or(|wanted| wanted.as_ref() == term)
                })
            });
            found.extend(matching.map(|triple| (triple, *graph)));
        }
        found
    }

    /// Returns the triples that a graph has with these changes, and lacks with the `other` ones.
    fn beyond<'c>(
        &'c self,
        other: &'c Self,
        graph: GraphId,
        snapshot: &'c Snapshot,
    ) -> impl Iterator<Item = Result<Triple>> {
        let added = self.added.get(&graph).into_iter().flatten();
        let added = added.filter(move |triple| {
            other
                .added
                .get(&graph)
                .is_none_or(|added| !added.contains(*triple))
        });
        let kept = other
            .removed
            .get(&graph)
            .into_iter()
            .flatten()
            .filter(move |terms| !self.hides(graph, terms));
        added
            .map(|triple| Ok(triple.into_owned()))
            .chain(kept.map(|terms| snapshot.triple(*terms)))
    }

    fn hides(&self, graph: GraphId, terms: &[TermId; 3]) -> bool {
        let removed = self.removed.get(&graph);
        self.cleared.contains(graph) || removed.is_some_and(|removed| removed.contains(terms))
    }
}

fn new_id(number: usize) -> GraphId {
    GraphId::MAX - number as GraphId
}
