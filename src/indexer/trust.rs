//! Strangers' statements, which a caller's unions leave out. Anyone can publish a file, and so
//! could else add a title to another's file, or triples to another's graph.

use std::sync::Arc;

use oxrdf::vocab::rdf;
use oxrdf::{NamedOrBlankNode, Term, Triple};
use parking_lot::Mutex;
use roaring::RoaringBitmap;
use rustc_hash::FxHashMap;
use valise_ingest::address::{BaseUrl, Topic};
use valise_rdf::vocab::skos;
use valise_store::quads::{GraphId, GraphSet, IndexError, Snapshot, TripleFilter};

/// With no more graphs than this on one side, comparing their names is quick.
const FEW_GRAPHS: u64 = 64;

/// What one caller's unions leave out.
pub struct TrustFilter {
    /// Strangers' graphs under a name that a trusted file gives too.
    pub left_out: RoaringBitmap,
    /// The graphs that are listed under a name which their file gives.
    pub custom_named: RoaringBitmap,
    pub(crate) foreign_subjects: Arc<ForeignSubjectFilter>,
}

/// The graphs of others that speak of a tag, or of another home than their own.
pub(crate) struct ForeignSubjectFilter {
    pub base: BaseUrl,
    /// By their owner. Those of the caller and of administrators are not among them.
    pub by_owner: Vec<(String, RoaringBitmap)>,
    /// All readable graphs that are not trusted.
    pub untrusted: RoaringBitmap,
}

/// For each user, the last comparison of many names.
#[derive(Default)]
pub(crate) struct NameConflictCache(Mutex<FxHashMap<String, (NamedGraphs, RoaringBitmap)>>);

/// The readable graphs with given names.
#[derive(PartialEq)]
pub(crate) struct NamedGraphs {
    pub trusted: RoaringBitmap,
    pub untrusted: RoaringBitmap,
    /// It changes whenever one of them may have got another name.
    pub name_changes: u64,
}

impl TrustFilter {
    pub fn trusted(&self, graphs: RoaringBitmap) -> RoaringBitmap {
        graphs - &self.foreign_subjects.untrusted
    }

    /// The union of readable graphs. Of those in `whole`, which are asked for by their file, all counts.
    pub fn union(&self, graphs: RoaringBitmap, whole: &RoaringBitmap) -> GraphSet {
        let graphs = graphs - (&self.left_out - whole);
        let foreign = self
            .foreign_subjects
            .by_owner
            .iter()
            .map(|(_, own)| own & &graphs);
        let filtered = roaring::MultiOps::union(foreign) - whole;
        GraphSet::screened(
            graphs,
            filtered,
            Arc::<ForeignSubjectFilter>::clone(&self.foreign_subjects),
        )
    }

    /// As `GRAPH ?g` lists them: what stands under a file's own name is no union.
    pub fn listing(&self, graphs: RoaringBitmap, whole: &RoaringBitmap) -> GraphSet {
        let whole = (&graphs - &self.custom_named) | whole;
        self.union(graphs, &whole)
    }
}

impl TripleFilter for ForeignSubjectFilter {
    fn concerns(&self, subject: &str) -> bool {
        self.base.topic(subject).is_some()
    }

    fn admits(&self, triple: &Triple, graph: GraphId) -> bool {
        let NamedOrBlankNode::NamedNode(subject) = &triple.subject else {
            return true;
        };
        let is_of = |home| {
            self.by_owner
                .iter()
                .any(|(owner, own)| owner == home && own.contains(graph))
        };
        match self.base.topic(subject.as_str()) {
            None => true,
            Some(Topic::Home(user)) => is_of(user),
            Some(Topic::Tag) => {
                !self.untrusted.contains(graph)
                    || self.is_generated_tag_triple(triple, subject.as_str())
            }
        }
    }
}

impl ForeignSubjectFilter {
    /// A file's description says this much of its tags, and shares a graph with what was extracted.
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
    /// The untrusted graphs that share a name with a trusted one.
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
