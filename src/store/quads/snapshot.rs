//! An immutable view of the quad index.

use std::hash::Hash;

use heed::{Env, RoTxn, WithoutTls};
use oxrdf::{Literal, NamedNode, NamedNodeRef, Term, TermRef, Triple};
use roaring::RoaringBitmap;
use siphasher::sip128::Hasher128;
use valise_rdf::terms;

use super::keys::GRAPH_BYTES;
use super::patch::edition_key;
use super::{GraphId, Index, IndexError, Result, Tables, TermId, ids, read_number, to_array};

/// A read transaction. Keep it short: while it is open, its pages cannot be reused and the file
/// grows.
pub struct Snapshot {
    pub(super) txn: RoTxn<'static, WithoutTls>,
    pub(super) tables: Tables,
    env: Env<WithoutTls>,
}

impl Index {
    pub fn snapshot(&self) -> Result<Snapshot> {
        let file = self.file.read();
        Ok(Snapshot {
            txn: file.env.clone().static_read_txn()?,
            tables: file.tables,
            env: file.env.clone(),
        })
    }
}

impl Snapshot {
    /// Opens the same view for another thread. Returns `None` if the index has changed meanwhile.
    pub fn duplicate(&self) -> Option<Self> {
        let txn = self.env.clone().static_read_txn().ok()?;
        (txn.id() == self.txn.id()).then(|| Self {
            txn,
            tables: self.tables,
            env: self.env.clone(),
        })
    }

    pub fn number(&self, name: &str) -> Result<Option<u64>> {
        read_number(self.tables.numbers, &self.txn, name.as_bytes())
    }

    pub fn records(&self) -> Result<impl Iterator<Item = Result<(u64, &[u8])>>> {
        Ok(self.tables.records.iter(&self.txn)?.map(|entry| {
            let (key, record) = entry?;
            Ok((
                u64::from_be_bytes(to_array(key)?),
                self.verify_record(record)?,
            ))
        }))
    }

    pub fn record(&self, key: u64) -> Result<Option<&[u8]>> {
        let checksummed = self.tables.records.get(&self.txn, &key.to_be_bytes())?;
        checksummed
            .map(|checksummed| self.verify_record(checksummed))
            .transpose()
    }

    fn verify_record<'a>(&self, checksummed: &'a [u8]) -> Result<&'a [u8]> {
        match checksummed.split_first_chunk() {
            Some((hash, record)) if *hash == self.tables.hash(record) => Ok(record),
            _ => Err(IndexError::Damaged("a record does not match its hash")),
        }
    }

    /// Returns the values of one property of one subject.
    pub fn objects(
        &self,
        graphs: &RoaringBitmap,
        subject: NamedNodeRef<'_>,
        predicate: NamedNodeRef<'_>,
    ) -> Result<Vec<Term>> {
        let pattern = [
            self.term_id(subject.into())?,
            self.term_id(predicate.into())?,
            None,
        ];
        if pattern[..2].contains(&None) {
            return Ok(Vec::new());
        }
        let graphs = graphs.clone().into();
        let quads = self.quads(&graphs, pattern, 3)?;
        quads.map(|quad| self.term(quad?.terms[2])).collect()
    }

    /// Returns a keyed hash that changes with the graphs or their names, without revealing
    /// their ids.
    pub fn digest(&self, graphs: &RoaringBitmap) -> Result<[u8; 16]> {
        let mut hasher = self.tables.hasher;
        for graph in graphs {
            let listing = self.tables.names.get(&self.txn, &graph.to_be_bytes())?;
            let edition = read_number(self.tables.numbers, &self.txn, &edition_key(graph))?;
            (graph, listing, edition).hash(&mut hasher);
        }
        Ok(hasher.finish128().as_bytes())
    }

    /// Returns every stored graph, whether or not it is in use.
    pub fn graphs(&self) -> Result<RoaringBitmap> {
        let entries = self.tables.sizes.iter(&self.txn)?;
        entries
            .map(|entry| Ok(GraphId::from_be_bytes(to_array(entry?.0)?)))
            .collect()
    }

    pub fn size(&self, graph: GraphId) -> Result<u64> {
        Ok(read_number(self.tables.sizes, &self.txn, &graph.to_be_bytes())?.unwrap_or(0))
    }

    pub fn name(&self, graph: GraphId) -> Result<NamedNode> {
        let name = self.tables.names.get(&self.txn, &graph.to_be_bytes())?;
        let name = name.and_then(|listing| str::from_utf8(listing.get(GRAPH_BYTES..)?).ok());
        name.map(NamedNode::new_unchecked)
            .ok_or(IndexError::Damaged("a graph has no name"))
    }

    /// Returns the main graph of the family that a graph belongs to.
    pub fn main_graph(&self, graph: GraphId) -> Result<GraphId> {
        let listing = self.tables.names.get(&self.txn, &graph.to_be_bytes())?;
        let main = listing.and_then(<[u8]>::first_chunk);
        Ok(main.map_or(graph, |main| GraphId::from_be_bytes(*main)))
    }

    /// Returns the graphs with this name, whether or not the caller may read them.
    pub fn graphs_named(&self, name: &str) -> Result<RoaringBitmap> {
        let hash = self.tables.hash(name.as_bytes());
        let entries = self.tables.named.prefix_iter(&self.txn, &hash)?;
        entries
            .map(|entry| {
                Ok(GraphId::from_be_bytes(to_array(
                    &entry?.0[hash.len() + GRAPH_BYTES..],
                )?))
            })
            .collect()
    }

    pub fn term_id(&self, term: TermRef<'_>) -> Result<Option<TermId>> {
        let mut bytes = Vec::new();
        terms::encode(term, &mut bytes);
        self.id_of_encoded(&bytes)
    }

    pub fn term_ids(&self, triple: &Triple) -> Result<Option<[TermId; 3]>> {
        let subject = self.term_id(triple.subject.as_ref().into())?;
        let predicate = self.term_id(triple.predicate.as_ref().into())?;
        let object = self.term_id(triple.object.as_ref())?;
        Ok((subject.zip(predicate).zip(object)).map(|((s, p), o)| [s, p, o]))
    }

    pub fn triple(&self, terms: [TermId; 3]) -> Result<Triple> {
        let [subject, predicate, object] = terms.map(|id| self.term(id));
        triple_of([subject?, predicate?, object?])
    }

    pub fn term(&self, id: TermId) -> Result<Term> {
        if let Some(inline) = ids::Inline::of(id) {
            return Ok(Literal::new_typed_literal(inline.lexical_form(), inline.datatype()).into());
        }
        (self.encoded(id)?.and_then(terms::decode)).ok_or(IndexError::Damaged("a term is missing"))
    }
}

fn triple_of([subject, predicate, object]: [Term; 3]) -> Result<Triple> {
    Triple::from_terms(subject, predicate, object)
        .map_err(|_| IndexError::Damaged("a term is not valid in its position"))
}
