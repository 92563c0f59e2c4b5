//! Keeps untrusted users' statements out of a caller's union graphs. Anyone can publish a file, and
//! could otherwise add a title to another user's file or triples to another user's graph.

use std::sync::Arc;

use oxrdf::vocab::rdf;
use oxrdf::{NamedOrBlankNode, Term, Triple};
use parking_lot::Mutex;
use roaring::RoaringBitmap;
use rustc_hash::FxHashMap;
use valise_ingest::address::{BaseUrl, IriScope};
use valise_rdf::vocab::skos;
use valise_store::quads::{GraphId, GraphSet, IndexError, Snapshot, TripleFilter};

/// If either side has at most this many graphs, comparing names is fast and is not cached.
const FEW_GRAPHS: u64 = 64;

/// Decides what one caller's union graphs exclude.
pub struct TrustFilter {
    /// The untrusted graphs whose name is also used by a trusted file.
    pub excluded: RoaringBitmap,
    /// The graphs that are listed under a name chosen by their file.
    pub custom_named: RoaringBitmap,
    pub(crate) foreign_subjects: Arc<ForeignSubjectFilter>,
}

/// Filters other users' triples about a tag, or about a home other than their own.
pub(crate) struct ForeignSubjectFilter {
    pub base: BaseUrl,
    /// The graphs that have such triples, by owner. The caller's and administrators' graphs are not
    /// included.
    pub by_owner: Vec<(String, RoaringBitmap)>,
    /// All readable graphs that are not trusted.
    pub untrusted: RoaringBitmap,
}

/// Caches each user's last large comparison of graph names.
#[derive(Default)]
pub(crate) struct NameConflictCache(Mutex<FxHashMap<String, (NamedGraphs, RoaringBitmap)>>);

/// The readable graphs with custom names, split by trust.
#[derive(PartialEq)]
pub(crate) struct NamedGraphs {
    pub trusted: RoaringBitmap,
    pub untrusted: RoaringBitmap,
    /// A counter that changes whenever one of the graphs may have been renamed.
    pub name_changes: u64,
}

impl TrustFilter {
    pub fn trusted(&self, graphs: RoaringBitmap) -> RoaringBitmap {
        graphs - &self.foreign_subjects.untrusted
    }

    /// Returns the filtered union of readable graphs. Those in `whole` were requested by their
    /// file's name, and are not filtered.
    pub fn union(&self, graphs: RoaringBitmap, whole: &RoaringBitmap) -> GraphSet {
        let graphs = graphs - (&self.excluded - whole);
        let foreign = self
            .foreign_subjects
            .by_owner
            .iter()
            .map(|(_, own)| own & &graphs);
        let filtered = roaring::MultiOps::union(foreign) - whole;
        GraphSet::filtered(
            graphs,
            filtered,
            Arc::<ForeignSubjectFilter>::clone(&self.foreign_subjects),
        )
    }

    /// Returns the graphs as `GRAPH ?g` lists them. A graph under its file's own name is not a
    /// union, and is not filtered.
    pub fn listing(&self, graphs: RoaringBitmap, whole: &RoaringBitmap) -> GraphSet {
        let whole = (&graphs - &self.custom_named) | whole;
        self.union(graphs, &whole)
    }
}

impl TripleFilter for ForeignSubjectFilter {
    fn concerns(&self, subject: &str) -> bool {
        self.base.scope_of(subject).is_some()
    }

    fn admits(&self, triple: &Triple, graph: GraphId) -> bool {
        let NamedOrBlankNode::NamedNode(subject) = &triple.subject else {
            return true;
        };
        self.accepts(subject.as_str(), graph)
            || (self.base.scope_of(subject.as_str()) == Some(IriScope::Tag)
                && self.is_generated_tag_triple(triple, subject.as_str()))
    }

    fn accepts(&self, subject: &str, graph: GraphId) -> bool {
        let is_of = |home| {
            self.by_owner
                .iter()
                .any(|(owner, own)| owner == home && own.contains(graph))
        };
        match self.base.scope_of(subject) {
            None => true,
            Some(IriScope::Home(user)) => is_of(user),
            Some(IriScope::Tag) => !self.untrusted.contains(graph),
        }
    }
}

impl ForeignSubjectFilter {
    /// Returns whether the server generates this triple for a file's tags. Such triples share a
    /// graph with the extracted ones, and must not be filtered.
    fn is_generated_tag_triple(&self, triple: &Triple, tag: &str) -> bool {
        match &triple.object {
            Term::NamedNode(class) => triple.predicate == rdf::TYPE && *class == skos::CONCEPT,
            label => {
                let name = self.base.tag_name(tag).map(oxrdf::Literal::from);
                triple.predicate == skos::PREF_LABEL
                    && name.is_some_and(|name| *label == name.into())
            }
        }
    }
}

impl NameConflictCache {
    /// Returns the untrusted graphs that share a name with a trusted one.
    pub fn find(
        &self,
        user: &str,
        named_graphs: NamedGraphs,
        snapshot: &Snapshot,
    ) -> Result<RoaringBitmap, IndexError> {
        if named_graphs.trusted.len().min(named_graphs.untrusted.len()) <= FEW_GRAPHS {
            return named_graphs.compare(snapshot);
        }
        if let Some((_, found)) = self
            .0
            .lock()
            .get(user)
            .filter(|(known, _)| *known == named_graphs)
        {
            return Ok(found.clone());
        }
        let found = named_graphs.compare(snapshot)?;
        self.0
            .lock()
            .insert(user.to_owned(), (named_graphs, found.clone()));
        Ok(found)
    }
}

impl NamedGraphs {
    fn compare(&self, snapshot: &Snapshot) -> Result<RoaringBitmap, IndexError> {
        let sides = [&self.trusted, &self.untrusted];
        let fewer = sides[usize::from(self.untrusted.len() < self.trusted.len())];
        let (mut seen, mut name_conflicts) = (RoaringBitmap::new(), RoaringBitmap::new());
        for graph in fewer {
            if !seen.contains(graph) {
                let same_name = snapshot.graphs_named(snapshot.name(graph)?.as_str())?;
                if !same_name.is_disjoint(&self.trusted) {
                    name_conflicts |= &same_name & &self.untrusted;
                }
                seen |= same_name;
            }
        }
        Ok(name_conflicts)
    }
}
