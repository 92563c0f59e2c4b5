//! Iterates over the keys of one key order, block by block.

use std::ops::Bound;

use heed::types::Bytes;
use heed::{RoRange, RoTxn};

use super::block::{self, Block};
use super::keys::{Key, sortable};
use super::{Result, Table};

/// A cursor optimized for many ranges in ascending order. A range that starts near the previous one
/// needs no LMDB search.
pub struct Cursor<'a> {
    table: Table,
    txn: &'a RoTxn<'a>,
    block: Block<'a>,
    row: usize,
    /// The blocks after the current one. It is `None` before the first range and after the last
    /// block.
    following: Option<RoRange<'a, Bytes, Bytes>>,
    end: Key,
}

impl<'a> Cursor<'a> {
    pub fn new(table: Table, txn: &'a RoTxn<'a>) -> Self {
        Self {
            table,
            txn,
            block: Block::default(),
            row: 0,
            following: None,
            end: [0; 4],
        }
    }

    /// Starts iterating over the inclusive range from `start` to `end`.
    pub fn open(&mut self, (start, end): (Key, Key)) -> Result<()> {
        self.end = end;
        self.seek(&start)
    }

    /// Moves to the first key that is not less than `key`.
    pub fn seek(&mut self, key: &Key) -> Result<()> {
        let is_near = self.following.is_some()
            && self.block.key(0) <= *key
            && (*key <= self.block.last() || self.next_block()? && *key <= self.block.last());
        if !is_near {
            let lmdb_key = block::lmdb_key(key);
            let range = (Bound::Included(lmdb_key.as_slice()), Bound::Unbounded);
            self.following = Some(self.table.range(self.txn, &range)?);
            self.next_block()?;
        }
        self.row = self.block.rank(key);
        Ok(())
    }

    #[inline(always)]
    pub fn next(&mut self) -> Result<Option<Key>> {
        if self.row == self.block.len() && !self.next_block()? {
            return Ok(None);
        }
        let key = self.block.key(self.row);
        if sortable(&key) > sortable(&self.end) {
            return Ok(None);
        }
        self.row += 1;
        Ok(Some(key))
    }

    /// Counts the rest of the range a block at a time, and stops once the count reaches `enough`.
    pub fn count(&mut self, enough: u64) -> Result<u64> {
        let mut count = 0;
        while self.following.is_some() && count < enough {
            if self.block.last() > self.end {
                return Ok(count + self.block.rank(&self.end).saturating_sub(self.row) as u64);
            }
            count += (self.block.len() - self.row) as u64;
            self.next_block()?;
        }
        Ok(count)
    }

    fn next_block(&mut self) -> Result<bool> {
        (self.block, self.row) = (Block::default(), 0);
        let Some(entry) = self.following.as_mut().and_then(Iterator::next) else {
            self.following = None;
            return Ok(false);
        };
        let block = entry
            .map_err(Into::into)
            .and_then(|entry| Block::read(entry.1));
        self.block = block.inspect_err(|_| self.following = None)?;
        Ok(true)
    }
}
