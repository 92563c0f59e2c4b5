//! Groups one resource's triples by graph, and stores each group as a piece in the mirror's state.

use std::io::Write;

use oxrdf::{GraphName, Quad, TripleRef};
use rustc_hash::FxHashMap;
use valise_drive::ResourceId;
use valise_indexer::QuadSink;
use valise_rdf::terms::relabel;

use super::state::StateTransaction;

const BUFFER_BYTES: usize = 1 << 20;

pub struct PieceWriter<'a> {
    transaction: &'a StateTransaction<'a>,
    resource: ResourceId,
    /// Buffered N-Triples, keyed by graph and by whether they contain blank nodes.
    buffers: FxHashMap<(GraphName, bool), Vec<u8>>,
    bytes: usize,
}

impl<'a> PieceWriter<'a> {
    pub fn new(transaction: &'a StateTransaction<'a>, resource: ResourceId) -> Self {
        Self {
            transaction,
            resource,
            buffers: FxHashMap::default(),
            bytes: 0,
        }
    }

    pub fn flush(&mut self) -> anyhow::Result<()> {
        self.bytes = 0;
        for ((graph, has_blanks), lines) in self.buffers.drain() {
            if let GraphName::NamedNode(name) = graph {
                self.transaction
                    .add_piece(self.resource, name.as_str(), has_blanks, &lines)?;
            }
        }
        Ok(())
    }
}

impl QuadSink for PieceWriter<'_> {
    fn push(&mut self, mut quad: Quad) -> anyhow::Result<()> {
        // Files that share a graph must not share blank nodes.
        relabel(&mut quad, |label| {
            format!("r{}_{}", self.resource, hex::encode(label))
        });
        let has_blanks = quad.subject.is_blank_node() || quad.object.is_blank_node();
        let lines = self
            .buffers
            .entry((quad.graph_name.clone(), has_blanks))
            .or_default();
        let before = lines.len();
        writeln!(lines, "{} .", TripleRef::from(quad.as_ref()))?;
        self.bytes += lines.len() - before;
        match self.bytes {
            ..BUFFER_BYTES => Ok(()),
            _ => self.flush(),
        }
    }

    fn discard(&mut self) -> anyhow::Result<()> {
        self.buffers.clear();
        self.transaction.discard_pieces(self.resource)
    }
}
