//! A write transaction. Each commit costs an fsync, so a batch should hold as much as is ready.

use std::mem;
use std::sync::atomic::Ordering;

use heed::RwTxn;
use parking_lot::FairMutexGuard;
use rustc_hash::FxHashMap;
use valise_rdf::terms::{EncodedTriple, Triples};

use super::cursor::Cursor;
use super::dictionary::{self, TermHash, TextBlockBuilder};
use super::keys::{self, GRAPH_BYTES, Key, KeyOrder, Quad};
use super::sweep::{SWEEP_FROM_KEY, SweepState};
use super::{
    GraphFamily, GraphId, Index, Result, Tables, TermId, edit, ids, read_number, to_array,
};

pub struct Batch<'a> {
    index: &'a Index,
    pub(super) tables: Tables,
    pub(super) txn: RwTxn<'a>,
    pub(super) next_term: TermId,
    /// The total size of the terms that this batch has added.
    pub(super) text_bytes: usize,
    /// Caches term ids, to save a lookup for each repeated term.
    pub(super) seen: FxHashMap<TermHash, TermId>,
    /// The texts of the newest terms, until their block is written.
    new_texts: TextBlockBuilder,
    /// The keys that wait for [`Self::write_added`], for the table of hashes and for each of [`KeyOrder::ALL`].
    /// Small files add to the same blocks, which are then rewritten once for all of them.
    added_hashes: Vec<Key>,
    added_keys: [Vec<Key>; KeyOrder::ALL.len()],
    /// The sweep state that takes effect if this batch commits.
    pub(super) sweep_state: SweepState,
    write_lock: FairMutexGuard<'a, SweepState>,
}

impl Index {
    pub fn batch(&self) -> Result<Batch<'_>> {
        let write_lock = self.write_lock.lock();
        // SAFETY: the file is only replaced under `write_lock`, which the batch holds until after its
        // transaction has ended.
        let file = unsafe { &*std::sync::Arc::as_ptr(&self.file.read()) };
        let txn = file.env.write_txn()?;
        let next_term = read_number(file.tables.numbers, &txn, b"next_term")?;
        let next_term = next_term.unwrap_or(ids::numbered(1, ids::Kind::Iri));
        Ok(Batch {
            index: self,
            tables: file.tables,
            txn,
            next_term,
            text_bytes: 0,
            seen: FxHashMap::default(),
            new_texts: TextBlockBuilder::default(),
            added_hashes: Vec::new(),
            added_keys: Default::default(),
            sweep_state: write_lock.clone(),
            write_lock,
        })
    }
}

impl Batch<'_> {
    pub fn add(&mut self, family: &mut GraphFamily, triples: &Triples) -> Result<()> {
        self.grow_graph(family.main, 0)?;
        let mut quads = Vec::new();
        let mut last_named = (None, family.main);
        for EncodedTriple { terms, graph } in triples.encoded() {
            if graph != last_named.0 {
                let named = graph.map(|name| self.get_or_create_graph(family, name));
                last_named = (graph, named.transpose()?.unwrap_or(family.main));
            }
            let [subject, predicate, object] =
                terms.map(|term| self.intern(&family.scope_term(term)));
            quads.push(Quad {
                terms: [subject?, predicate?, object?],
                graph: last_named.1,
            });
        }
        keys::in_every_order(quads, |order, keys| {
            match order {
                KeyOrder::Gspo => family.triples += self.insert(order, keys)?,
                _ => self.added_keys[order as usize].extend(keys),
            }
            Ok(())
        })
    }

    /// Completes the calls of [`Self::add`]. Call it before anything reads or removes quads or terms.
    pub(super) fn write_added(&mut self) -> Result<()> {
        self.write_texts()?;
        let mut hashes = mem::take(&mut self.added_hashes);
        hashes.sort_unstable();
        self.insert_hashes(&hashes)?;
        for order in KeyOrder::ALL {
            let mut keys = mem::take(&mut self.added_keys[order as usize]);
            // This sort merges the runs that are sorted already.
            keys.sort_by_key(keys::sortable);
            keys.dedup();
            self.insert(order, &keys)?;
        }
        Ok(())
    }

    /// Sets the name under which `GRAPH ?g` lists a family's main graph.
    pub fn name(&mut self, graph: GraphId, name: &str) -> Result<()> {
        self.remove_name(graph)?;
        self.insert_name(graph, graph, name.as_bytes())
    }

    pub fn put_record(&mut self, key: u64, record: &[u8]) -> Result<()> {
        let checksummed = [&self.tables.hash(record), record].concat();
        Ok((self.tables.records).put(&mut self.txn, &key.to_be_bytes(), &checksummed)?)
    }

    pub fn delete_record(&mut self, key: u64) -> Result<()> {
        self.tables
            .records
            .delete(&mut self.txn, &key.to_be_bytes())?;
        Ok(())
    }

    pub fn set_number(&mut self, name: &str, value: u64) -> Result<()> {
        Ok(self
            .tables
            .numbers
            .put(&mut self.txn, name.as_bytes(), &value.to_be_bytes())?)
    }

    pub fn commit(mut self) -> Result<()> {
        self.write_added()?;
        self.set_number("next_term", self.next_term)?;
        self.set_number(
            "next_graph",
            self.index.next_graph.load(Ordering::Relaxed).into(),
        )?;
        self.set_number(SWEEP_FROM_KEY, self.sweep_state.sweep_from_after_crash())?;
        self.txn.commit()?;
        *self.write_lock = self.sweep_state;
        Ok(())
    }

    /// Returns the family's graph with this name, creating it if needed.
    pub(super) fn get_or_create_graph(
        &mut self,
        family: &mut GraphFamily,
        name: &[u8],
    ) -> Result<GraphId> {
        if let Some(graph) = self.find_graph(family, Some(name))? {
            return Ok(graph);
        }
        let graph = self.index.new_graph();
        family.named.insert(graph);
        self.grow_graph(graph, 0)?;
        self.insert_name(graph, family.main, name)?;
        Ok(graph)
    }

    /// Returns the family's graph with this name, or without a name, its main graph.
    pub(super) fn find_graph(
        &self,
        family: &GraphFamily,
        name: Option<&[u8]>,
    ) -> Result<Option<GraphId>> {
        let Some(name) = name else {
            return Ok(Some(family.main));
        };
        // The main graph may be listed under the same name.
        let prefix = [&self.tables.hash(name)[..], &family.main.to_be_bytes()].concat();
        let main = [&prefix[..], &family.main.to_be_bytes()].concat();
        let next = (self.tables.named).get_greater_than(&self.txn, &main)?;
        let graph = next.and_then(|(key, _)| key.strip_prefix(prefix.as_slice()));
        graph
            .map(|graph| to_array(graph).map(GraphId::from_be_bytes))
            .transpose()
    }

    /// Stores an encoded term under the next id.
    pub(super) fn append_term(&mut self, term: &[u8]) -> Result<TermId> {
        let number = ids::number(self.next_term);
        self.new_texts
            .append(self.tables.terms, &mut self.txn, number, term)?;
        self.next_term = ids::numbered(number + 1, ids::Kind::Iri);
        self.text_bytes += term.len();
        Ok(ids::numbered(number, ids::kind_of_encoded(term)))
    }

    pub(super) fn write_texts(&mut self) -> Result<()> {
        self.new_texts.write(self.tables.terms, &mut self.txn)
    }

    /// Inserts sorted keys into the dictionary's table of hashes.
    pub(super) fn insert_hashes(&mut self, keys: &[Key]) -> Result<()> {
        edit::insert(self.tables.term_ids, &mut self.txn, keys, |_| {})
    }

    /// Inserts sorted keys, and returns how many were new.
    pub(super) fn insert(&mut self, order: KeyOrder, keys: &[Key]) -> Result<u64> {
        let (mut count, mut graphs) = (0, Vec::new());
        edit::insert(self.tables.quads(order), &mut self.txn, keys, |key| {
            count += 1;
            graphs.extend((order == KeyOrder::Gspo).then_some(key[0] as GraphId));
        })?;
        for same in graphs.chunk_by(GraphId::eq) {
            self.grow_graph(same[0], same.len() as u64)?;
        }
        Ok(count)
    }

    /// Adds to a graph's size. A size entry, even of zero, is enough for the graph to be found and
    /// swept after a crash.
    pub(super) fn grow_graph(&mut self, graph: GraphId, by: u64) -> Result<()> {
        let (sizes, key) = (self.tables.sizes, graph.to_be_bytes());
        let size = read_number(sizes, &self.txn, &key)?.unwrap_or(0) + by;
        Ok(sizes.put(&mut self.txn, &key, &size.to_be_bytes())?)
    }

    pub(super) fn remove_name(&mut self, graph: GraphId) -> Result<()> {
        let (names, id) = (self.tables.names, graph.to_be_bytes());
        let listing = names.get(&self.txn, &id)?;
        if let Some((family, name)) =
            listing.and_then(|listing| listing.split_at_checked(GRAPH_BYTES))
        {
            let key = [&self.tables.hash(name), family, &id].concat();
            self.tables.named.delete(&mut self.txn, &key)?;
            names.delete(&mut self.txn, &id)?;
        }
        Ok(())
    }

    fn insert_name(&mut self, graph: GraphId, family: GraphId, name: &[u8]) -> Result<()> {
        let (graph, family) = (graph.to_be_bytes(), family.to_be_bytes());
        (self.tables.names).put(&mut self.txn, &graph, &[&family, name].concat())?;
        let key = [&self.tables.hash(name)[..], &family, &graph].concat();
        Ok(self.tables.named.put(&mut self.txn, &key, &[])?)
    }

    /// Returns a term's id.
    fn intern(&mut self, term: &[u8]) -> Result<TermId> {
        if let Some(id) = ids::inline(term) {
            return Ok(id);
        }
        let hash = self.tables.term_hash(term);
        if let Some(&id) = self.seen.get(&hash) {
            return Ok(id);
        }
        let known = dictionary::find_id(&mut Cursor::new(self.tables.term_ids, &self.txn), &hash)?;
        let id = known.map_or_else(|| self.append_term(term), Ok)?;
        self.added_hashes
            .extend(known.is_none().then(|| dictionary::hash_key(hash, id)));
        self.seen.insert(hash, id);
        Ok(id)
    }
}
