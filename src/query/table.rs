//! Solutions that are held in memory, for others to be joined with by hash.

use std::sync::Arc;

use parking_lot::Mutex;
use valise_store::quads::BATCH_ROWS;
use valise_system::budget;

use crate::Result;
use crate::batch::{Batch, Flow, Matched, Sink, Var};
use crate::key_table::{Buckets, KeyTable, MISSING};

pub struct Table {
    /// In each part, a variable that may be joined on is bound in every row or in none.
    parts: Vec<Part>,
}

struct Part {
    rows: Batch,
    indexes: Mutex<Vec<Arc<Index>>>,
}

struct Index {
    variables: Vec<Var>,
    keys: KeyTable,
    buckets: Buckets,
}

/// A table that is made when it is first needed.
#[derive(Default)]
pub struct LazyTable(Mutex<Option<Arc<Table>>>);

/// Collects pairs of rows from two batches, and passes on the joined solutions.
pub struct Pairs<'a> {
    sides: [&'a Batch; 2],
    rows: [Vec<u32>; 2],
    kept: &'a [Var],
    sink: Sink<'a>,
}

impl Table {
    /// `shared` lists the variables that it may be joined on.
    pub fn new(rows: Batch, shared: &[Var]) -> Self {
        let parts = rows.split_by_bound(shared.iter().copied()).into_iter();
        Self {
            parts: parts
                .map(|rows| Part {
                    rows,
                    indexes: Mutex::default(),
                })
                .collect(),
        }
    }

    /// Joins on the `shared` variables. With `is_set`, duplicates may be left out.
    pub fn join(
        &self,
        batch: Batch,
        shared: &[Var],
        kept: &[Var],
        is_set: bool,
        sink: Sink<'_>,
    ) -> Flow {
        for batch in batch.split_by_bound(shared.iter().copied()) {
            for part in &self.parts {
                let (index, numbers) = part.find(&batch, shared)?;
                let adds = |var: Var| !batch.has(var) && kept.binary_search(&var).is_ok();
                let needs_one = is_set && !part.rows.variables().any(adds);
                let mut pairs = Pairs::new(&batch, &part.rows, kept, sink);
                for (row, number) in numbers
                    .into_iter()
                    .enumerate()
                    .filter(|(_, number)| *number != MISSING)
                {
                    let others = index.buckets.rows(number);
                    pairs.push(row as u32, if needs_one { &others[..1] } else { others })?;
                }
                pairs.flush()?;
            }
        }
        Ok(())
    }

    /// Like [`Self::join`], inside `EXISTS`. Rows take turns, and leave once they have a match.
    pub fn join_until(
        &self,
        matched: &Matched,
        batch: Batch,
        shared: &[Var],
        kept: &[Var],
        sink: Sink<'_>,
    ) -> Flow {
        for batch in batch.split_by_bound(shared.iter().copied()) {
            for part in &self.parts {
                let (index, numbers) = part.find(&batch, shared)?;
                let found = (0..).zip(numbers).filter(|(_, number)| *number != MISSING);
                let mut open =
                    Vec::from_iter(found.map(|(row, number)| (row, index.buckets.rows(number))));
                let (mut pairs, mut turn) = (Pairs::new(&batch, &part.rows, kept, sink), 1);
                while !open.is_empty() {
                    for (row, others) in &mut open {
                        let now;
                        (now, *others) = others.split_at(others.len().min(turn));
                        pairs.push(*row, now)?;
                    }
                    pairs.flush()?;
                    open.retain(|(row, others)| {
                        !others.is_empty() && !matched.includes(&batch, *row)
                    });
                    turn *= 2;
                }
            }
        }
        Ok(())
    }

    /// Returns whether `MINUS` removes each row. A shared `graph` variable alone does not count.
    pub fn removes(&self, batch: Batch, shared: &[Var], graph: Option<Var>) -> Result<Vec<bool>> {
        let mut is_removed = vec![false; batch.len];
        for batch in batch
            .numbered(Var::MAX)
            .split_by_bound(shared.iter().copied())
        {
            for part in &self.parts {
                let (index, numbers) = part.find(&batch, shared)?;
                if index.variables.iter().any(|var| Some(*var) != graph) {
                    let rows = batch.origins(Var::MAX).zip(numbers);
                    rows.for_each(|(row, number)| is_removed[row] |= number != MISSING);
                }
            }
        }
        Ok(is_removed)
    }
}

impl Part {
    /// Returns the index on the variables that both sides bind, and each row's key in it.
    fn find(&self, batch: &Batch, shared: &[Var]) -> Result<(Arc<Index>, Vec<u32>)> {
        budget::tick()?;
        let variables = shared
            .iter()
            .copied()
            .filter(|var| batch.has(*var) && self.rows.has(*var));
        let index = self.index(variables.collect())?;
        let numbers = index
            .keys
            .find(&batch.columns_of(&index.variables), batch.len);
        Ok((index, numbers))
    }

    fn index(&self, variables: Vec<Var>) -> Result<Arc<Index>> {
        let mut indexes = self.indexes.lock();
        if let Some(index) = indexes.iter().find(|index| index.variables == variables) {
            return Ok(Arc::clone(index));
        }
        let (mut keys, mut numbers) = (KeyTable::default(), Vec::with_capacity(self.rows.len));
        for start in (0..self.rows.len).step_by(BATCH_ROWS) {
            budget::check()?;
            let rows = start..self.rows.len.min(start + BATCH_ROWS);
            let columns = variables
                .iter()
                .filter_map(|var| Some(&self.rows.column(*var)?[rows.clone()]));
            numbers.extend(keys.insert(&Vec::from_iter(columns), rows.len()));
        }
        let index = Arc::new(Index {
            variables,
            buckets: Buckets::of(&numbers, keys.len),
            keys,
        });
        indexes.push(Arc::clone(&index));
        Ok(index)
    }
}

impl LazyTable {
    pub fn get(&self, make: impl FnOnce() -> Result<Table>) -> Result<Arc<Table>> {
        let mut table = self.0.lock();
        Ok(Arc::clone(match &mut *table {
            Some(table) => table,
            empty => empty.insert(Arc::new(make()?)),
        }))
    }
}

impl<'a> Pairs<'a> {
    pub fn new(left: &'a Batch, right: &'a Batch, kept: &'a [Var], sink: Sink<'a>) -> Self {
        Self {
            sides: [left, right],
            rows: [(); 2].map(|()| Vec::with_capacity(left.len)),
            kept,
            sink,
        }
    }

    /// Pairs a row on the left with some on the right.
    #[inline(always)]
    pub fn push(&mut self, row: u32, others: &[u32]) -> Flow {
        for other in others {
            self.rows[0].push(row);
            self.rows[1].push(*other);
            if self.rows[0].len() == BATCH_ROWS {
                self.flush()?;
            }
        }
        Ok(())
    }

    /// Must be called after the last pair.
    pub fn flush(&mut self) -> Flow {
        let ([left, right], [left_rows, right_rows]) = (self.sides, &self.rows);
        let joined = left
            .select(left_rows, self.kept)
            .beside(right, right_rows, self.kept);
        self.rows.iter_mut().for_each(Vec::clear);
        (self.sink)(joined)
    }
}
