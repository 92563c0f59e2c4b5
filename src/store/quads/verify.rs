//! Checks the whole index for damage. Each fact is stored in at least two tables, which must agree.

use heed::RoIter;
use heed::types::Bytes;
use roaring::RoaringBitmap;

use super::block::{self, Block};
use super::cursor::Cursor;
use super::dictionary::{self, TextBlock};
use super::keys::{GRAPH_BYTES, Key, KeyOrder, prefix_range};
use super::sweep::SWEEP_FROM_KEY;
use super::{IndexError, Result, Snapshot, Table, to_array};

/// An order-independent checksum of a set of values.
#[derive(Default, PartialEq)]
struct Checksum(u64);

impl Checksum {
    #[inline]
    fn add(&mut self, values: impl IntoIterator<Item = u64>) {
        let mix = |hash: u64, value| {
            let product = u128::from(hash ^ value) * 0x9e37_79b9_7f4a_7c15;
            (product >> 64) as u64 ^ product as u64
        };
        self.0 = self.0.wrapping_add(values.into_iter().fold(!0 / 3, mix));
    }

    fn add_bytes(&mut self, parts: &[&[u8]]) {
        let words = parts.iter().flat_map(|part| part.as_chunks().0);
        self.add(words.map(|word| u32::from_be_bytes(*word).into()));
    }
}

fn require(holds: bool, otherwise: &'static str) -> Result<()> {
    holds.then_some(()).ok_or(IndexError::Damaged(otherwise))
}

impl Snapshot {
    /// Checks the index. `graphs_of` returns the graphs that a record uses.
    pub fn verify(&self, graphs_of: impl Fn(&[u8]) -> Result<RoaringBitmap>) -> Result<()> {
        // Iterating over a damaged table may never end, which only `entries` detects.
        for table in [self.tables.records, self.tables.sizes] {
            self.entries(table, |_, _| Ok(()))?;
        }
        let mut unused = self.graphs()?;
        for record in self.records()? {
            unused -= graphs_of(record?.1)?;
        }
        self.verify_quads(&unused)?;
        self.verify_terms()?;
        self.verify_names()
    }

    /// An `unused` graph may be incomplete: a load writes one key order after another, and a sweep
    /// removes the size last.
    fn verify_quads(&self, unused: &RoaringBitmap) -> Result<()> {
        let mut sums = Vec::new();
        for order in KeyOrder::ALL {
            let mut sum = Checksum::default();
            self.keys(self.tables.quads(order), |key| {
                let quad = order.quad(key);
                if !unused.contains(quad.graph) {
                    sum.add(KeyOrder::Spog.key(quad));
                }
                require(order.key(quad) == key, "a graph id is out of range")
            })?;
            sums.push(sum);
        }
        require(
            sums.iter().all(|sum| *sum == sums[0]),
            "its key orders disagree",
        )?;

        let next_graph = self.number("next_graph")?;
        let count = |range| {
            let mut count = 0;
            let counted = self.each_block(KeyOrder::Gspo, &[range], |_, rows| {
                count += rows.len() as u64;
                Ok(true)
            });
            counted.map(|()| count)
        };
        let mut total = 0;
        self.entries(self.tables.sizes, |graph, size| {
            let id = u32::from_be_bytes(to_array(graph)?);
            let graph = id.into();
            let count = count(prefix_range([graph]))?;
            total += count;
            require(Some(graph) < next_graph, "a graph id is out of range")?;
            let is_right = unused.contains(id) || count.to_be_bytes() == size;
            require(is_right, "a graph has the wrong size")
        })?;
        require(count(prefix_range([]))? == total, "a graph has no size")
    }

    fn verify_terms(&self) -> Result<()> {
        let (tables, next_term) = (&self.tables, self.number("next_term")?);
        let sweep_from = self.number(SWEEP_FROM_KEY)?;
        let (mut by_id, mut by_hash) = (Checksum::default(), Checksum::default());
        self.keys(tables.term_ids, |key| {
            by_hash.add(key);
            Ok(())
        })?;
        let mut hashes = Cursor::new(tables.term_ids, &self.txn);
        self.entries(tables.terms, |key, bytes| {
            for (id, term) in TextBlock::read((key, bytes))?.terms() {
                let hash = tables.term_hash(term);
                // A running or interrupted load has terms that no hash points to.
                if Some(id) < sweep_from || dictionary::find_id(&mut hashes, &hash)? == Some(id) {
                    by_id.add(dictionary::hash_key(hash, id));
                }
                require(Some(id) < next_term, "a term id is out of range")?;
            }
            Ok(())
        })?;
        require(by_id == by_hash, "terms do not match their hashes")
    }

    fn verify_names(&self) -> Result<()> {
        let (mut by_graph, mut by_name) = (Checksum::default(), Checksum::default());
        self.entries(self.tables.names, |graph, listing| {
            let (family, name) = listing.split_at(listing.len().min(GRAPH_BYTES));
            by_graph.add_bytes(&[&self.tables.hash(name), family, graph]);
            Ok(())
        })?;
        self.entries(self.tables.named, |key, _| {
            by_name.add_bytes(&[key]);
            Ok(())
        })?;
        require(by_graph == by_name, "graphs do not match their names")
    }

    /// Visits the keys in a table of blocks, and checks their order and each block's counts.
    fn keys(&self, table: Table, mut visit: impl FnMut(Key) -> Result<()>) -> Result<()> {
        let mut before: Option<Key> = None;
        self.entries(table, |lmdb_key, bytes| {
            let (block, mut distinct) = (Block::read(bytes)?, [0; 3]);
            for (row, key) in block.keys().enumerate() {
                require(before < Some(key), "keys are out of order")?;
                let (previous, mut differs) = (before.replace(key).unwrap_or_default(), row == 0);
                for (column, count) in distinct.iter_mut().enumerate() {
                    differs |= previous[column] != key[column];
                    *count += usize::from(differs);
                }
                visit(key)?;
            }
            let counts = [1, 2, 3].map(|depth| block.distinct(depth));
            require(counts == distinct, "a block has the wrong counts")?;
            require(
                block::lmdb_key(&block.last()) == lmdb_key,
                "a block is misplaced",
            )
        })
    }

    /// Visits a table's entries and checks their order and count. Iteration reads no keys of branch
    /// pages, so some keys are also looked up.
    fn entries(
        &self,
        table: Table,
        mut visit: impl FnMut(&[u8], &[u8]) -> Result<()>,
    ) -> Result<()> {
        let entries: RoIter<'_, Bytes, Bytes> = table.iter(&self.txn)?;
        let (mut count, mut before): (u64, &[u8]) = (0, &[]);
        for entry in entries {
            let (key, value) = entry?;
            require(before < key, "entries are out of order")?;
            // Look up the first and last key of each page.
            if before.as_ptr().addr() >> 12 != key.as_ptr().addr() >> 12 {
                for key in [before, key].into_iter().filter(|key| !key.is_empty()) {
                    require(
                        table.get(&self.txn, key)?.is_some(),
                        "an entry cannot be found",
                    )?;
                }
            }
            visit(key, value)?;
            (count, before) = (count + 1, key);
        }
        require(count == table.len(&self.txn)?, "entries are missing")
    }
}

#[cfg(test)]
mod tests {
    use oxrdf::{NamedNodeRef, QuadRef};

    use super::super::Index;
    use super::*;
    use valise_rdf::terms::Triples;

    #[test]
    fn a_half_loaded_or_half_swept_graph_is_damage_only_if_a_record_uses_it() {
        let directory = tempfile::tempdir().unwrap();
        let index = Index::open(directory.path()).unwrap();
        let mut batch = index.batch().unwrap();
        batch.put_record(1, b"").unwrap();
        batch.commit().unwrap();
        let (iri, mut triples) = (NamedNodeRef::new_unchecked("urn:x"), Triples::default());
        triples.push_quad(QuadRef::new(iri, iri, iri, iri));
        let mut load = index.begin_load().unwrap();
        load.push(&triples).unwrap();

        let mut were_sound_if_used = Vec::new();
        let mut verify = || {
            let snapshot = index.snapshot()?;
            were_sound_if_used.push(snapshot.verify(|_| snapshot.graphs()).is_ok());
            snapshot.verify(|_| Ok(RoaringBitmap::new()))
        };
        load.finish(|_| verify()).unwrap();
        let named = load.family.named.min().unwrap();
        for _ in 0..2 {
            let mut batch = index.batch().unwrap();
            batch.sweep(named, 1).unwrap();
            batch.commit().unwrap();
            verify().unwrap();
        }
        were_sound_if_used.dedup();
        assert_eq!(were_sound_if_used, [false, true, false, true]);
    }
}
