//! Direct lookups for search and web pages, which need no SPARQL query.

use std::ops::Bound;
use std::rc::Rc;

use oxrdf::{NamedNodeRef, TermRef, Triple};
use valise_rdf::terms;

use super::keys::{GRAPH_BYTES, Quad};
use super::scan::Duplicates;
use super::{GraphId, GraphSet, Result, Snapshot, TermId, ids, to_array};

impl Snapshot {
    /// Returns the first triples that match a pattern, each with one graph that contains it.
    pub fn matching_triples(
        &self,
        graphs: &Rc<GraphSet>,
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
        let quads = self
            .scan(ids, Rc::clone(graphs), Duplicates::One)?
            .take(limit);
        quads
            .map(|quad| quad.and_then(|quad| Ok((self.triple(quad.terms)?, quad.graph))))
            .collect()
    }

    /// Visits the subject, object and graph of each quad with this property.
    pub fn for_each_with_property(
        &self,
        graphs: &Rc<GraphSet>,
        property: NamedNodeRef<'_>,
        mut visit: impl FnMut(TermId, TermId, GraphId),
    ) -> Result<()> {
        let Some(property) = self.term_id(property.into())? else {
            return Ok(());
        };
        for quad in self.scan(
            [None, Some(property), None],
            Rc::clone(graphs),
            Duplicates::All,
        )? {
            let Quad { terms, graph } = quad?;
            visit(terms[0], terms[2], graph);
        }
        Ok(())
    }

    /// Visits each quad that has one of these objects. It is fastest if they are in ascending
    /// order.
    pub fn for_each_with_object(
        &self,
        graphs: &Rc<GraphSet>,
        objects: impl IntoIterator<Item = TermId>,
        mut visit: impl FnMut([TermId; 3], GraphId) -> Result<()>,
    ) -> Result<()> {
        let mut scan = self.scan_for([false, false, true], Rc::clone(graphs), Duplicates::All);
        for object in objects {
            scan.open([None, None, Some(object)])?;
            while let Some(quad) = scan.next()? {
                visit(quad.terms, quad.graph)?;
            }
        }
        Ok(())
    }

    /// Returns the main graph of the family that `graph` belongs to.
    pub fn family_of(&self, graph: GraphId) -> Result<GraphId> {
        let listing = self.tables.names.get(&self.txn, &graph.to_be_bytes())?;
        let family = listing.and_then(|listing| listing.first_chunk::<GRAPH_BYTES>());
        Ok(family.map_or(graph, |id| GraphId::from_be_bytes(*id)))
    }

    /// Returns the text literals whose id is `id` or greater.
    pub fn text_literals_from(
        &self,
        id: TermId,
    ) -> Result<impl Iterator<Item = Result<(TermId, &str)>>> {
        let start = id.to_be_bytes();
        let rest = (Bound::Included(start.as_slice()), Bound::Unbounded);
        Ok(self
            .tables
            .terms
            .range(&self.txn, &rest)?
            .filter_map(|entry| {
                let text = || {
                    let (id, term) = entry?;
                    let id = TermId::from_be_bytes(to_array(id)?);
                    Ok(terms::searchable_text(term).map(|text| (id, text)))
                };
                text().transpose()
            }))
    }

    /// Returns the id that the next term will get. Ids increase, and are never reused.
    pub fn next_term(&self) -> Result<TermId> {
        Ok(self.number("next_term")?.unwrap_or(0))
    }

    pub fn has_term(&self, id: TermId) -> Result<bool> {
        Ok(self.encoded(id)?.is_some())
    }

    /// Returns the total number of terms that have ever been swept.
    pub fn terms_swept(&self) -> Result<u64> {
        let made = ids::number(self.next_term()?).unwrap_or(0);
        Ok(made.saturating_sub(self.tables.terms.len(&self.txn)?))
    }
}
