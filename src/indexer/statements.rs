//! Reads statements for pages, which know graphs only by their names.

use std::rc::Rc;

use oxrdf::{NamedNode, TermRef, Triple};
use valise_store::quads::{GraphSet, IndexError, Snapshot};

use crate::{LoadedFile, View};

/// A subject, a predicate and an object; `None` matches anything.
pub type TriplePattern<'a> = [Option<TermRef<'a>>; 3];

/// Some of the graphs that are readable in one view.
pub struct StatementReader<'a> {
    snapshot: &'a Snapshot,
    graphs: Rc<GraphSet>,
}

impl View {
    /// The graphs must be readable in this view.
    pub fn read(&self, graphs: impl Into<GraphSet>) -> StatementReader<'_> {
        StatementReader {
            snapshot: &self.snapshot,
            graphs: Rc::new(graphs.into()),
        }
    }

    /// What a query with no `FROM` reads.
    pub fn read_all(&self) -> StatementReader<'_> {
        self.read(self.default_graph())
    }

    /// All the graphs of one file in a sink.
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
        let found = self.snapshot.statements(&self.graphs, pattern, limit)?;
        Ok(found.into_iter().map(|(triple, _)| triple).collect())
    }

    /// Each with the name of a graph that holds it.
    pub fn matching_with_graphs(
        &self,
        pattern: TriplePattern<'_>,
        limit: usize,
    ) -> Result<Vec<(Triple, NamedNode)>, IndexError> {
        let found = self.snapshot.statements(&self.graphs, pattern, limit)?;
        (found.into_iter())
            .map(|(triple, graph)| Ok((triple, self.snapshot.name(graph)?)))
            .collect()
    }
}
