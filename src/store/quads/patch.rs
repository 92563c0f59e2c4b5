//! Changes a family's graphs in place.

use std::collections::BTreeSet;

use valise_rdf::terms::{EncodedTriple, Triples};

use super::cursor::Cursor;
use super::keys::{KeyOrder, Quad};
use super::{Batch, GraphFamily, GraphId, Result, TermId, dictionary, ids, read_number};

/// Returns the name of the number that counts a graph's patches.
pub(super) fn edition_key(graph: GraphId) -> Vec<u8> {
    format!("edition_{graph}").into_bytes()
}

impl Batch<'_> {
    /// Adds and removes triples, which must not overlap. A named graph that becomes empty leaves the
    /// family, and is for the caller to sweep.
    pub fn patch(
        &mut self,
        family: &mut GraphFamily,
        added: &Triples,
        removed: &Triples,
    ) -> Result<()> {
        self.add(family, added)?;
        self.write_added()?;
        let mut quads = BTreeSet::new();
        for triple in removed.encoded() {
            quads.extend(
                self.stored(family, &triple)?
                    .map(|quad| (quad.graph, quad.terms)),
            );
        }
        let mut changed = BTreeSet::from_iter(quads.iter().map(|(graph, _)| *graph));
        for name in BTreeSet::from_iter(added.encoded().map(|triple| triple.graph)) {
            changed.extend(self.find_graph(family, name)?);
        }
        for graph in changed {
            let (sizes, numbers) = (self.tables.sizes, self.tables.numbers);
            let count = quads
                .range((graph, [0; 3])..=(graph, [TermId::MAX; 3]))
                .count() as u64;
            let size = read_number(sizes, &self.txn, &graph.to_be_bytes())?
                .unwrap_or(0)
                .saturating_sub(count);
            let edition = read_number(numbers, &self.txn, &edition_key(graph))?.unwrap_or(0) + 1;
            sizes.put(&mut self.txn, &graph.to_be_bytes(), &size.to_be_bytes())?;
            numbers.put(&mut self.txn, &edition_key(graph), &edition.to_be_bytes())?;
            family.triples = family.triples.saturating_sub(count);
            if size == 0 && family.named.remove(graph) {
                self.remove_name(graph)?;
            }
        }
        self.remove_quads(
            quads
                .into_iter()
                .map(|(graph, terms)| Quad { terms, graph })
                .collect(),
        )
    }

    fn stored(&self, family: &GraphFamily, triple: &EncodedTriple<'_>) -> Result<Option<Quad>> {
        let [subject, predicate, object] = triple.terms.map(|term| {
            let term = family.scope_term(term);
            let find = || {
                dictionary::find_id(
                    &mut Cursor::new(self.tables.term_ids, &self.txn),
                    &self.tables.term_hash(&term),
                )
            };
            ids::inline(&term).map_or_else(find, |id| Ok(Some(id)))
        });
        let (Some(graph), Some(s), Some(p), Some(o)) = (
            self.find_graph(family, triple.graph)?,
            subject?,
            predicate?,
            object?,
        ) else {
            return Ok(None);
        };
        let found = Cursor::new(self.tables.quads(KeyOrder::Gspo), &self.txn).find(&[
            graph.into(),
            s,
            p,
            o,
        ])?;
        Ok(found.map(|key| KeyOrder::Gspo.quad(key)))
    }
}
