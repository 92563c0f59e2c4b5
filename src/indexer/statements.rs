//! Reads triples for web pages, which refer to graphs by name rather than by id.

use std::rc::Rc;

use oxrdf::{NamedNode, TermRef, Triple};
use valise_store::quads::{GraphSet, IndexError, Snapshot};

use crate::{LoadedFile, View};

/// A subject, a predicate and an object; `None` matches anything.
pub type TriplePattern<'a> = [Option<TermRef<'a>>; 3];

/// Reads triples from a subset of a view's readable graphs.
pub struct StatementReader<'a> {
    snapshot: &'a Snapshot,
    graphs: Rc<GraphSet>,
}

impl View {
    /// Returns a reader for `graphs`, which must be readable in this view.
    pub fn read(&self, graphs: impl Into<GraphSet>) -> StatementReader<'_> {
        StatementReader {
            snapshot: &self.snapshot,
            graphs: Rc::new(graphs.into()),
        }
    }

    /// Returns a reader for the default graph, which a query with no `FROM` reads.
    pub fn read_all(&self) -> StatementReader<'_> {
        self.read(self.default_graph())
    }

    /// Returns a reader for all the graphs of one loaded file.
    pub fn read_loaded(&self, file: &LoadedFile) -> StatementReader<'_> {
        self.read(file.family.graphs())
    }
}

impl StatementReader<'_> {
    pub fn matching(
        &self,
        pattern: TriplePattern<'_>,
        limit: usize,
    ) -> Result<Vec<Triple>, IndexError> {
        let found = self
            .snapshot
            .matching_triples(&self.graphs, pattern, limit)?;
        Ok(found.into_iter().map(|(triple, _)| triple).collect())
    }

    /// Like [`Self::matching`], and pairs each triple with the name of a graph that holds it.
    pub fn matching_with_graphs(
        &self,
        pattern: TriplePattern<'_>,
        limit: usize,
    ) -> Result<Vec<(Triple, NamedNode)>, IndexError> {
        let found = self
            .snapshot
            .matching_triples(&self.graphs, pattern, limit)?;
        (found.into_iter())
            .map(|(triple, graph)| Ok((triple, self.snapshot.name(graph)?)))
            .collect()
    }
}
