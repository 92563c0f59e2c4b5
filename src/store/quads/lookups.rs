//! Direct lookups for search and web pages, which need no SPARQL query.

use oxrdf::{NamedNodeRef, TermRef, Triple};
use valise_rdf::terms::{self, TermView};

use super::keys::{GRAPH_BYTES, KeyOrder, Quad};
use super::{Access, GraphFamily, GraphId, GraphSet, Result, Snapshot, TermId, dictionary, ids};
use crate::text::TermText;

impl Snapshot {
    /// Visits the triples of one of a family's graphs, encoded, and with blank nodes labelled as in their file.
    pub fn for_each_encoded<E: From<super::IndexError>>(
        &self,
        family: &GraphFamily,
        graph: GraphId,
        mut visit: impl FnMut([&[u8]; 3]) -> Result<(), E>,
    ) -> Result<(), E> {
        let (graphs, prefix) = (
            GraphSet::from(roaring::RoaringBitmap::from([graph])),
            family.label_prefix(),
        );
        let (mut readers, mut encoded) = (
            [(); 3].map(|()| self.term_reader()),
            [(); 3].map(|()| Vec::new()),
        );
        let mut unscoped = |part: &[u8], bytes: &mut Vec<u8>| match part {
            [terms::BLANK, label @ ..] => bytes.extend(
                [terms::BLANK]
                    .iter()
                    .chain(label.strip_prefix(prefix.as_bytes()).unwrap_or(label)),
            ),
            _ => bytes.extend_from_slice(part),
        };
        for quad in self.quads(&graphs, [None; 3], 3)? {
            for ((id, reader), bytes) in quad?.terms.into_iter().zip(&mut readers).zip(&mut encoded)
            {
                bytes.clear();
                match ids::Inline::of(id) {
                    Some(inline) => TermView::Typed {
                        text: &inline.lexical_form(),
                        datatype: inline.datatype().as_str(),
                    }
                    .encode(bytes),
                    None => terms::map_parts(reader.encoded(id)?, bytes, &mut unscoped),
                }
            }
            visit(encoded.each_ref().map(Vec::as_slice))?;
        }
        Ok(())
    }

    /// Returns the first triples that match a pattern, each with one graph that contains it.
    pub fn matching_triples(
        &self,
        graphs: &GraphSet,
        pattern: [Option<TermRef<'_>>; 3],
        limit: usize,
    ) -> Result<Vec<(Triple, GraphId)>> {
        let mut ids = [None; 3];
        for (id, term) in ids.iter_mut().zip(pattern) {
            *id = term.map(|term| self.term_id(term)).transpose()?.flatten();
            if term.is_some() && id.is_none() {
                return Ok(Vec::new());
            }
        }
        let quads = self.quads(graphs, ids, 3)?.take(limit);
        quads
            .map(|quad| quad.and_then(|quad| Ok((self.triple(quad.terms)?, quad.graph))))
            .collect()
    }

    /// Visits the subject, object and graph of each quad with this property.
    pub fn for_each_with_property(
        &self,
        graphs: &GraphSet,
        property: NamedNodeRef<'_>,
        mut visit: impl FnMut(TermId, TermId, GraphId),
    ) -> Result<()> {
        let Some(property) = self.term_id(property.into())? else {
            return Ok(());
        };
        for quad in self.quads(graphs, [None, Some(property), None], 4)? {
            let Quad { terms, graph } = quad?;
            visit(terms[0], terms[2], graph);
        }
        Ok(())
    }

    /// Visits each quad that has one of these objects.
    pub fn for_each_with_object(
        &self,
        graphs: &GraphSet,
        objects: impl IntoIterator<Item = TermId>,
        mut visit: impl FnMut([TermId; 3], GraphId) -> Result<()>,
    ) -> Result<()> {
        let mut keys = Vec::from_iter(objects.into_iter().map(|object| [object, 0, 0]));
        keys.sort_unstable();
        keys.dedup();
        let access = Access {
            order: KeyOrder::Ospg,
            wanted: [true; 4],
            depth: 4,
        };
        for quad in self.lookup(graphs, &keys, 1, access)?.into_quads() {
            let Quad { terms, graph } = quad?;
            visit(terms, graph)?;
        }
        Ok(())
    }

    /// Returns the main graph of the family that `graph` belongs to.
    pub fn family_of(&self, graph: GraphId) -> Result<GraphId> {
        let listing = self.tables.names.get(&self.txn, &graph.to_be_bytes())?;
        let family = listing.and_then(|listing| listing.first_chunk::<GRAPH_BYTES>());
        Ok(family.map_or(graph, |id| GraphId::from_be_bytes(*id)))
    }

    /// Returns the text literals and the mail addresses whose id is `id` or greater.
    pub fn term_texts_from(
        &self,
        id: TermId,
    ) -> Result<impl Iterator<Item = Result<(TermId, TermText<'_>)>>> {
        let stored = dictionary::terms_from(self.tables.terms, &self.txn, id)?;
        Ok(stored.filter_map(|entry| {
            entry
                .map(|(id, term)| {
                    let address = || {
                        Some(TermText::MailAddress(
                            terms::iri(term)?.strip_prefix("mailto:")?,
                        ))
                    };
                    Some((
                        id,
                        terms::searchable_text(term)
                            .map(TermText::Literal)
                            .or_else(address)?,
                    ))
                })
                .transpose()
        }))
    }

    /// Returns a lower bound on the ids of future terms. Ids increase, and are never reused.
    pub fn next_term(&self) -> Result<TermId> {
        Ok(self.number("next_term")?.unwrap_or(0))
    }

    pub fn has_term(&self, id: TermId) -> Result<bool> {
        Ok(self.encoded(id)?.is_some())
    }

    /// Returns the total number of terms that have ever been swept.
    pub fn terms_swept(&self) -> Result<u64> {
        Ok(self.number("terms_swept")?.unwrap_or(0))
    }
}
