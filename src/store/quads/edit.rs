//! Inserts keys into the blocks of one key order, and removes them.

use heed::{PutFlags, RwTxn};

use super::block::{self, Block, MAX_KEYS};
use super::keys::{Key, sortable};
use super::{Result, Table};

/// A block with fewer keys is merged into the next.
const MIN_KEYS: usize = MAX_KEYS / 8;

/// Inserts sorted, distinct keys, and calls `added` for each that is new.
pub fn insert(
    table: Table,
    txn: &mut RwTxn<'_>,
    mut keys: &[Key],
    mut added: impl FnMut(&Key),
) -> Result<()> {
    let (mut merged, mut bytes) = (Vec::new(), Vec::new());
    while let Some(first) = keys.first() {
        let stored = table.get_greater_than_or_equal_to(txn, &block::lmdb_key(first))?;
        let is_at_end = stored.is_none();
        let old = match stored {
            Some(stored) => Some(stored),
            None => table.last(txn)?,
        };
        let old = old.map(|(_, bytes)| Block::read(bytes)).transpose()?;
        let (old_length, old_last) = (
            old.map_or(0, |block| block.len()),
            old.map(|block| block.last()),
        );
        let count = keys.partition_point(|key| is_at_end || Some(*key) <= old_last);
        let new;
        (new, keys) = keys.split_at(count.max(1));

        merged.clear();
        let mut new = new.iter().peekable();
        for known in old.iter().flat_map(Block::keys) {
            while let Some(key) = new.next_if(|key| sortable(key) < sortable(&known)) {
                added(key);
                merged.push(*key);
            }
            new.next_if_eq(&&known);
            merged.push(known);
        }
        merged.extend(new.inspect(|key| added(key)));
        if merged.len() == old_length {
            continue;
        }
        if let Some(last) = old_last.filter(|_| is_at_end) {
            table.delete(txn, &block::lmdb_key(&last))?;
        }
        // Appending needs no search, and fills pages completely.
        let flags = match is_at_end {
            true => PutFlags::APPEND,
            false => PutFlags::empty(),
        };
        let block_count = merged.len().div_ceil(MAX_KEYS);
        for keys in merged.chunks(merged.len().div_ceil(block_count)) {
            put(table, txn, flags, keys, &mut bytes)?;
        }
    }
    Ok(())
}

/// Removes sorted keys, skipping those that are absent.
pub fn remove(table: Table, txn: &mut RwTxn<'_>, mut keys: &[Key]) -> Result<()> {
    let mut bytes = Vec::new();
    while let Some(first) = keys.first()
        && let Some((_, stored)) =
            table.get_greater_than_or_equal_to(txn, &block::lmdb_key(first))?
    {
        let old = Block::read(stored)?;
        let last = old.last();
        let to_remove;
        (to_remove, keys) = keys.split_at(keys.partition_point(|key| *key <= last).max(1));
        let kept = old
            .keys()
            .filter(|key| to_remove.binary_search(key).is_err());
        let kept: Vec<_> = kept.collect();
        if kept.len() < MIN_KEYS || kept.last() != Some(&last) {
            table.delete(txn, &block::lmdb_key(&last))?;
        }
        match kept.len() < MIN_KEYS {
            true => insert(table, txn, &kept, |_| {})?,
            false => put(table, txn, PutFlags::empty(), &kept, &mut bytes)?,
        }
    }
    Ok(())
}

fn put(
    table: Table,
    txn: &mut RwTxn<'_>,
    flags: PutFlags,
    keys: &[Key],
    bytes: &mut Vec<u8>,
) -> Result<()> {
    block::encode(keys, bytes);
    if bytes.len() > block::MAX_BYTES {
        let parts = bytes.len().div_ceil(block::MAX_BYTES * 15 / 16);
        let mut parts = keys.chunks(keys.len().div_ceil(parts));
        return parts.try_for_each(|keys| put(table, txn, flags, keys, bytes));
    }
    Ok(table.put_with_flags(txn, flags, &block::lmdb_key(&keys[keys.len() - 1]), bytes)?)
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::super::Index;
    use super::super::cursor::Cursor;
    use super::super::keys::{KeyOrder, prefix_range};
    use super::*;

    #[test]
    fn blocks_hold_what_a_set_would() {
        let directory = tempfile::tempdir().unwrap();
        let index = Index::open(directory.path()).unwrap();
        let (mut random, mut model) = (fastrand::Rng::with_seed(6), BTreeSet::new());
        let file = index.file();
        let table = file.tables.quads(KeyOrder::Spog);
        let mut txn = file.env.write_txn().unwrap();
        for round in 0..300 {
            let (count, scale) = (1 << random.u32(..11), 1 << random.u32(..61));
            let mut key = || {
                [
                    random.u64(..20),
                    random.u64(..9) * scale,
                    random.u64(..4),
                    7,
                ]
            };
            let mut keys: BTreeSet<Key> = (0..count).map(|_| key()).collect();
            if round % 3 == 2 {
                let share = random.u8(..);
                keys.extend(model.iter().filter(|_| random.u8(..) < share));
                model.retain(|key| !keys.contains(key));
                remove(table, &mut txn, &Vec::from_iter(keys)).unwrap();
            } else {
                let (mut added, sorted) = (Vec::new(), Vec::from_iter(keys.clone()));
                insert(table, &mut txn, &sorted, |key| added.push(*key)).unwrap();
                assert!(added.iter().eq(keys.difference(&model)));
                model.extend(keys);
            }

            let mut cursor = Cursor::new(table, &txn);
            for first in (0..21).chain([3, 0, 19]) {
                let range = prefix_range([first]);
                let wanted = Vec::from_iter(model.range(range.0..=range.1).copied());
                let mut found = Vec::new();
                let keep = |key| {
                    found.push(key);
                    true
                };
                cursor.each_key(range, keep).unwrap();
                assert_eq!(found, wanted);
                assert_eq!(cursor.find(&[first]).unwrap().as_ref(), wanted.first());
            }
        }
    }
}
