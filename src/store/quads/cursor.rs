//! Moves over the blocks of one table.

use std::ops::Bound;

use heed::types::Bytes;
use heed::{RoRange, RoTxn};

use super::block::{self, Block};
use super::keys::{Key, sortable};
use super::{Result, Table, to_array};

/// Stepping over more blocks than this is slower than a search.
const STEPS_BEFORE_SEARCH: usize = 4;

/// A cursor for many keys in ascending order. A key near the previous one needs no LMDB search.
pub struct Cursor<'a> {
    table: Table,
    txn: &'a RoTxn<'a>,
    /// The current block. It is empty before the first seek and after the last block.
    pub block: Block<'a>,
    /// The current block's last key.
    pub last: Key,
    /// Every key from this one to `last` belongs in the current block.
    floor: Key,
    following: Option<RoRange<'a, Bytes, Bytes>>,
}

impl<'a> Cursor<'a> {
    pub fn new(table: Table, txn: &'a RoTxn<'a>) -> Self {
        Self {
            table,
            txn,
            block: Block::default(),
            last: [0; 4],
            floor: [0; 4],
            following: None,
        }
    }

    #[inline]
    pub fn has_block(&self) -> bool {
        self.following.is_some()
    }

    /// Moves to the block in which `key` belongs. Returns `false` if it lies past the last one.
    pub fn seek(&mut self, key: &Key) -> Result<bool> {
        let wanted = sortable(key);
        if self.has_block() && sortable(&self.floor) <= wanted {
            if wanted <= sortable(&self.last) {
                return Ok(true);
            }
            for _ in 0..STEPS_BEFORE_SEARCH {
                let Some(bytes) = self.step()? else {
                    return Ok(false);
                };
                if wanted <= sortable(&self.last) {
                    return self.enter(bytes);
                }
            }
        }
        let lmdb_key = block::lmdb_key(key);
        let range = (Bound::Included(lmdb_key.as_slice()), Bound::Unbounded);
        self.following = Some(self.table.range(self.txn, &range)?);
        let is_found = self.next_block()?;
        self.floor = *key;
        Ok(is_found)
    }

    pub fn next_block(&mut self) -> Result<bool> {
        self.step()?.map_or(Ok(false), |bytes| self.enter(bytes))
    }

    /// Returns the first key that starts with `prefix`.
    pub fn find(&mut self, prefix: &[u64]) -> Result<Option<Key>> {
        let mut start = [0; 4];
        start[..prefix.len()].copy_from_slice(prefix);
        self.seek(&start)?;
        let row = self.block.rows_starting_with(prefix, 0).next();
        Ok(row.map(|row| self.block.key(row)))
    }

    /// Visits the keys of an inclusive range for as long as `visit` returns `true`.
    pub fn each_key(
        &mut self,
        (start, end): (Key, Key),
        mut visit: impl FnMut(Key) -> bool,
    ) -> Result<()> {
        self.seek(&start)?;
        let mut first = self.block.rows_starting_with(&start, 0).start;
        while self.has_block() {
            for key in (first..self.block.len()).map(|row| self.block.key(row)) {
                if sortable(&key) > sortable(&end) || !visit(key) {
                    return Ok(());
                }
            }
            first = 0;
            self.next_block()?;
        }
        Ok(())
    }

    #[inline]
    fn step(&mut self) -> Result<Option<&'a [u8]>> {
        let Some(entry) = self.following.as_mut().and_then(Iterator::next) else {
            (self.following, self.block) = (None, Block::default());
            return Ok(None);
        };
        let (key, bytes) = entry?;
        self.floor = self.last;
        self.floor[3] = self.floor[3].saturating_add(1);
        self.last =
            bytemuck::cast::<[u8; 32], [[u8; 8]; 4]>(to_array(key)?).map(u64::from_be_bytes);
        Ok(Some(bytes))
    }

    #[inline]
    fn enter(&mut self, bytes: &'a [u8]) -> Result<bool> {
        self.block = Block::read(bytes).inspect_err(|_| self.following = None)?;
        Ok(true)
    }
}
