//! Picks from a block the rows that a caller may see. Every read of quads passes through here or
//! through [`GraphSet::admits`], so no query can bypass its caller's permissions.

use std::ops::Range;

use super::block::{Block, MAX_KEYS};
use super::graph_set::{DenseSet, Visibility};
use super::keys::{GRAPH, Key, KeyOrder};
use super::{GraphSet, Result, Snapshot};

/// After testing this many rows, building a bit array of the graphs pays.
const TESTS_BEFORE_DENSE: usize = 512;

/// Matching quads, by column.
#[derive(Default)]
pub struct Matches {
    pub len: usize,
    /// For a lookup, the number of the key that each quad matches.
    pub keys: Vec<u32>,
    /// Subjects, predicates, objects and graphs. Those that were not wanted are empty.
    pub columns: [Vec<u64>; 4],
}

/// How to read the quads of a pattern.
#[derive(Clone, Copy)]
pub struct Access {
    /// An order that starts with the pattern's known terms, and ends with the graph.
    pub order: KeyOrder,
    /// Which of subject, predicate, object and graph to return.
    pub wanted: [bool; 4],
    /// Quads that agree in this many leading columns are duplicates. With 4, a triple is returned
    /// for each of its graphs, and with 3 it is returned once. With less, some duplicates may remain.
    pub depth: usize,
}

pub(super) struct Selector<'a> {
    snapshot: &'a Snapshot,
    graphs: &'a GraphSet,
    pub access: Access,
    graph_column: usize,
    dense: Option<&'a DenseSet>,
    tests: usize,
    /// What is visible of the current block, once that has been asked.
    visibility: Option<Visibility>,
    /// The last key selected, if the next row may duplicate it.
    pub last: Option<Key>,
    /// The rows selected from the current block, which have not been read yet.
    rows: Vec<u8>,
    pub matches: Matches,
}

impl Matches {
    /// Removes and returns the first `count` matches.
    pub(super) fn take(&mut self, count: usize) -> Self {
        fn rest<T: Copy>(items: &mut Vec<T>, count: usize) -> Vec<T> {
            let mut rest = Vec::with_capacity(if items.len() >= count {
                items.capacity()
            } else {
                0
            });
            rest.extend(items.drain(count.min(items.len())..));
            std::mem::replace(items, rest)
        }
        let len = self.len.min(count);
        self.len -= len;
        Self {
            len,
            keys: rest(&mut self.keys, count),
            columns: self.columns.each_mut().map(|ids| rest(ids, count)),
        }
    }
}

impl<'a> Selector<'a> {
    pub fn new(snapshot: &'a Snapshot, graphs: &'a GraphSet, access: Access) -> Self {
        Self {
            snapshot,
            graphs,
            access,
            graph_column: if access.order == KeyOrder::Gspo {
                0
            } else {
                GRAPH
            },
            dense: graphs.dense.get().and_then(Option::as_ref),
            tests: 0,
            visibility: None,
            last: None,
            rows: Vec::with_capacity(MAX_KEYS),
            matches: Matches::default(),
        }
    }

    /// Selects the visible rows that are no duplicates, and returns how many there are.
    #[inline(always)]
    pub fn select(&mut self, block: &Block<'_>, rows: Range<usize>) -> Result<usize> {
        let before = self.rows.len();
        let visibility = self.visibility(block);
        if visibility == Visibility::None || rows.is_empty() {
            return Ok(0);
        }
        let has_duplicates = block.distinct(self.access.depth) < block.len();
        if has_duplicates || self.repeats_last(block, rows.start) {
            self.select_distinct(block, rows, visibility)?;
            return Ok(self.rows.len() - before);
        }
        match visibility {
            Visibility::All => self.rows.extend(rows.map(|row| row as u8)),
            _ => self.select_visible(block, rows)?,
        }
        // Only the block's last row can have a duplicate, in the next block.
        if self.rows[before..].last() == Some(&((block.len() - 1) as u8)) {
            self.last = Some(block.last());
        }
        Ok(self.rows.len() - before)
    }

    /// Reads the selected rows into the matches. It must be called before the next block.
    pub fn leave(&mut self, block: &Block<'_>) {
        self.visibility = None;
        let (Some(&first), Some(&last)) = (self.rows.first(), self.rows.last()) else {
            return;
        };
        let span = usize::from(first)..usize::from(last) + 1;
        for (column, position) in block.columns.iter().zip(self.access.order.positions()) {
            let ids = &mut self.matches.columns[position];
            match self.access.wanted[position] {
                true if span.len() == self.rows.len() => column.read(span.clone(), ids),
                true => column.read(self.rows.iter().map(|row| usize::from(*row)), ids),
                false => {}
            }
        }
        self.matches.len += self.rows.len();
        self.rows.clear();
    }

    /// Adds a quad that is known to be visible, unless it duplicates the last.
    pub fn push(&mut self, key: Key) -> bool {
        let depth = self.access.depth;
        if self
            .last
            .replace(key)
            .is_some_and(|last| last[..depth] == key[..depth])
        {
            return false;
        }
        for (id, position) in key.into_iter().zip(self.access.order.positions()) {
            self.matches.columns[position].extend(self.access.wanted[position].then_some(id));
        }
        self.matches.len += 1;
        true
    }

    #[inline(always)]
    fn visibility(&mut self, block: &Block<'_>) -> Visibility {
        *self.visibility.get_or_insert_with(|| {
            let bounds = block.columns[self.graph_column].bounds();
            match (bounds, self.dense) {
                (Some((min, max)), Some(dense)) if min == max && dense.contains(min) => {
                    Visibility::All
                }
                (Some(bounds), _) => self.graphs.visibility(bounds),
                (None, _) => Visibility::Some,
            }
        })
    }

    #[inline(always)]
    fn repeats_last(&self, block: &Block<'_>, row: usize) -> bool {
        let Some(last) = &self.last else {
            return false;
        };
        (0..self.access.depth)
            .rev()
            .all(|column| block.columns[column].get(row) == last[column])
    }

    #[inline(always)]
    fn select_visible(&mut self, block: &Block<'_>, rows: Range<usize>) -> Result<()> {
        let graphs = block.columns[self.graph_column];
        match self.dense {
            Some(dense) if !self.graphs.has_partial_graphs() => {
                // Without a branch, because it could not be predicted.
                let mut length = self.rows.len();
                self.rows.resize(length + rows.len(), 0);
                for row in rows {
                    self.rows[length] = row as u8;
                    length += usize::from(dense.contains(graphs.get(row)));
                }
                self.rows.truncate(length);
            }
            _ => {
                for row in rows {
                    if self.is_visible(block, row)? {
                        self.rows.push(row as u8);
                    }
                }
            }
        }
        Ok(())
    }

    fn select_distinct(
        &mut self,
        block: &Block<'_>,
        rows: Range<usize>,
        visibility: Visibility,
    ) -> Result<()> {
        let (depth, mut row) = (self.access.depth, rows.start);
        while row < rows.end {
            if !self.repeats_last(block, row) {
                if visibility != Visibility::All && !self.is_visible(block, row)? {
                    row += 1;
                    continue;
                }
                self.rows.push(row as u8);
                let last = self.last.get_or_insert([0; 4]);
                (0..depth).for_each(|column| last[column] = block.columns[column].get(row));
            }
            let last = self.last.unwrap_or_default();
            row = block.rows_starting_with(&last[..depth], row + 1).end;
        }
        Ok(())
    }

    #[inline]
    fn is_visible(&mut self, block: &Block<'_>, row: usize) -> Result<bool> {
        if let Some(dense) = self.dense {
            let is_whole = dense.contains(block.columns[self.graph_column].get(row));
            if is_whole || !self.graphs.has_partial_graphs() {
                return Ok(is_whole);
            }
        }
        self.tests += 1;
        if self.tests == TESTS_BEFORE_DENSE {
            self.dense = self.graphs.dense();
        }
        self.graphs
            .admits(&self.access.order.quad(block.key(row)), self.snapshot)
    }
}
