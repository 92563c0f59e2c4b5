//! One write transaction. A commit costs a sync, so a batch should hold as much as is ready.

use std::sync::atomic::Ordering;

use heed::{MdbError, PutFlags, RwTxn};
use rustc_hash::FxHashMap;

use super::keys::{Key, Order, Quad};
use super::{GraphId, Index, Result, Tables, TermId, fixed, read_number};
use crate::terms::{self, Triples};

pub struct Batch<'a> {
    index: &'a Index,
    tables: Tables,
    txn: RwTxn<'a>,
    next_term: TermId,
    /// Spares a lookup for each repeated term.
    seen: FxHashMap<[u8; 16], TermId>,
}

impl Index {
    pub fn batch(&self) -> Result<Batch<'_>> {
        let txn = self.env.write_txn()?;
        let next_term = read_number(self.tables.numbers, &txn, b"next_term")?.unwrap_or(0);
        Ok(Batch {
            index: self,
            tables: self.tables,
            txn,
            next_term,
            seen: FxHashMap::default(),
        })
    }
}

impl Batch<'_> {
    /// Adds triples to a graph, and returns how many it then holds. Its blank nodes are its own.
    pub fn add(&mut self, graph: GraphId, triples: &Triples) -> Result<u64> {
        let ids = triples.terms().map(|term| match term {
            [terms::BLANK, label @ ..] => {
                self.intern(&[&[terms::BLANK], format!("g{graph}_").as_bytes(), label].concat())
            }
            _ => self.intern(term),
        });
        let ids = ids.collect::<Result<Vec<_>>>()?;
        let quads: Vec<_> = ids
            .as_chunks()
            .0
            .iter()
            .map(|&terms| Quad { terms, graph })
            .collect();
        for order in Order::GRAPH_LAST {
            self.insert(order, &quads)?;
        }
        let size = self.size(graph)? + self.insert(Order::Gspo, &quads)?;
        self.tables
            .sizes
            .put(&mut self.txn, &graph.to_be_bytes(), &size.to_be_bytes())?;
        Ok(size)
    }

    /// Sets the name under which `GRAPH ?g` lists a graph.
    pub fn name(&mut self, graph: GraphId, name: &str) -> Result<()> {
        self.unname(graph)?;
        self.tables
            .names
            .put(&mut self.txn, &graph.to_be_bytes(), name.as_bytes())?;
        let key = self.named_key(name.as_bytes(), graph);
        Ok(self.tables.named.put(&mut self.txn, &key, &[])?)
    }

    /// Removes up to `limit` triples of a graph, with the terms that nothing else uses, and returns
    /// how many. With fewer than `limit`, the graph is gone.
    pub fn sweep(&mut self, graph: GraphId, limit: usize) -> Result<usize> {
        let keys = self
            .tables
            .quads(Order::Gspo)
            .prefix_iter(&self.txn, &graph.to_be_bytes())?;
        let quads = keys
            .take(limit)
            .map(|entry| Ok(Order::Gspo.quad(&fixed(entry?.0)?)));
        let quads = quads.collect::<Result<Vec<_>>>()?;
        for order in Order::GRAPH_LAST.into_iter().chain([Order::Gspo]) {
            for key in sorted_keys(order, &quads) {
                self.tables.quads(order).delete(&mut self.txn, &key)?;
            }
        }
        let mut terms: Vec<_> = quads.iter().flat_map(|quad| quad.terms).collect();
        terms.sort_unstable();
        terms.dedup();
        terms
            .into_iter()
            .try_for_each(|term| self.forget_if_unused(term))?;
        if quads.len() < limit {
            self.unname(graph)?;
            self.tables
                .sizes
                .delete(&mut self.txn, &graph.to_be_bytes())?;
        }
        Ok(quads.len())
    }

    pub fn put_record(&mut self, key: u64, record: &[u8]) -> Result<()> {
        Ok(self
            .tables
            .records
            .put(&mut self.txn, &key.to_be_bytes(), record)?)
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
        self.set_number("next_term", self.next_term)?;
        self.set_number(
            "next_graph",
            self.index.next_graph.load(Ordering::Relaxed).into(),
        )?;
        Ok(self.txn.commit()?)
    }

    fn size(&self, graph: GraphId) -> Result<u64> {
        Ok(read_number(self.tables.sizes, &self.txn, &graph.to_be_bytes())?.unwrap_or(0))
    }

    fn intern(&mut self, term: &[u8]) -> Result<TermId> {
        let hash = self.tables.hash(term);
        if let Some(&id) = self.seen.get(&hash) {
            return Ok(id);
        }
        let fresh = self.next_term.to_be_bytes();
        let id = match self
            .tables
            .term_ids
            .get_or_put(&mut self.txn, &hash, &fresh)?
        {
            Some(known) => fixed(known)?,
            None => {
                self.tables
                    .terms
                    .put_with_flags(&mut self.txn, PutFlags::APPEND, &fresh, term)?;
                self.next_term += 1;
                fresh
            }
        };
        self.seen.insert(hash, TermId::from_be_bytes(id));
        Ok(TermId::from_be_bytes(id))
    }

    /// Returns how many of the quads were new.
    fn insert(&mut self, order: Order, quads: &[Quad]) -> Result<u64> {
        let table = self.tables.quads(order);
        let last: Option<Key> = table
            .last(&self.txn)?
            .map(|(key, _)| fixed(key))
            .transpose()?;
        let mut added = 0;
        for key in sorted_keys(order, quads) {
            // Appending needs no search, and fills pages whole.
            let flags = if Some(key) > last {
                PutFlags::APPEND
            } else {
                PutFlags::NO_OVERWRITE
            };
            match table.put_with_flags(&mut self.txn, flags, &key, &[]) {
                Ok(()) => added += 1,
                Err(heed::Error::Mdb(MdbError::KeyExist)) => {}
                Err(error) => return Err(error.into()),
            }
        }
        Ok(added)
    }

    fn forget_if_unused(&mut self, term: TermId) -> Result<()> {
        let id = term.to_be_bytes();
        for order in Order::GRAPH_LAST {
            let next = self
                .tables
                .quads(order)
                .get_greater_than_or_equal_to(&self.txn, &id)?;
            if next.is_some_and(|(key, _)| key.starts_with(&id)) {
                return Ok(());
            }
        }
        if let Some(hash) = self
            .tables
            .terms
            .get(&self.txn, &id)?
            .map(|term| self.tables.hash(term))
        {
            self.seen.remove(&hash);
            self.tables.term_ids.delete(&mut self.txn, &hash)?;
            self.tables.terms.delete(&mut self.txn, &id)?;
        }
        Ok(())
    }

    fn unname(&mut self, graph: GraphId) -> Result<()> {
        if let Some(name) = self.tables.names.get(&self.txn, &graph.to_be_bytes())? {
            let key = self.named_key(name, graph);
            self.tables.named.delete(&mut self.txn, &key)?;
            self.tables
                .names
                .delete(&mut self.txn, &graph.to_be_bytes())?;
        }
        Ok(())
    }

    fn named_key(&self, name: &[u8], graph: GraphId) -> Vec<u8> {
        [&self.tables.hash(name)[..], &graph.to_be_bytes()].concat()
    }
}

fn sorted_keys(order: Order, quads: &[Quad]) -> Vec<Key> {
    let mut keys: Vec<_> = quads.iter().map(|&quad| order.key(quad)).collect();
    keys.sort_unstable();
    keys.dedup();
    keys
}
