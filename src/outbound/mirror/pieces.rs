//! Sorts one resource's triples by their graphs, into the mirror's state.

use std::io::Write;

use oxrdf::{GraphName, Quad, TripleRef};
use rustc_hash::FxHashMap;
use valise_drive::ResourceId;
use valise_indexer::QuadSink;
use valise_rdf::terms::relabel;

use super::state::Step;

const HELD_BYTES: usize = 1 << 20;

pub struct Pieces<'a> {
    step: &'a Step<'a>,
    resource: ResourceId,
    /// By the graph, and whether they have blank nodes.
    held: FxHashMap<(GraphName, bool), Vec<u8>>,
    bytes: usize,
}

impl<'a> Pieces<'a> {
    pub fn new(step: &'a Step<'a>, resource: ResourceId) -> Self {
        Self {
            step,
            resource,
            held: FxHashMap::default(),
            bytes: 0,
        }
    }

    pub fn flush(&mut self) -> anyhow::Result<()> {
        self.bytes = 0;
        for ((graph, has_blanks), lines) in self.held.drain() {
            if let GraphName::NamedNode(name) = graph {
                self.step
                    .add_piece(self.resource, name.as_str(), has_blanks, &lines)?;
            }
        }
        Ok(())
    }
}

impl QuadSink for Pieces<'_> {
    fn hear(&mut self, mut quad: Quad) -> anyhow::Result<()> {
        // Files that share a graph share no blank nodes.
        relabel(&mut quad, |label| {
            format!("r{}_{}", self.resource, hex::encode(label))
        });
        let has_blanks = quad.subject.is_blank_node() || quad.object.is_blank_node();
        let lines = self
            .held
            .entry((quad.graph_name.clone(), has_blanks))
            .or_default();
        let before = lines.len();
        writeln!(lines, "{} .", TripleRef::from(quad.as_ref()))?;
        self.bytes += lines.len() - before;
        match self.bytes {
            ..HELD_BYTES => Ok(()),
            _ => self.flush(),
        }
    }

    fn forget(&mut self) -> anyhow::Result<()> {
        self.held.clear();
        self.step.discard_pieces(self.resource)
    }
}
