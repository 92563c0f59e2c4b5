//! Solutions as columns of term ids.

use std::borrow::Cow;
use std::cell::Cell;
use std::collections::BTreeSet;
use std::ops::Range;

use rustc_hash::FxHashMap;
use valise_store::quads::ids::UNBOUND;
use valise_store::quads::{BATCH_ROWS, TermId};

use crate::QueryError;

/// A variable's number within one query.
pub type Var = u32;
pub type Vars = BTreeSet<Var>;

/// Receives the solutions that a step produces.
pub type Sink<'a> = &'a mut dyn FnMut(Batch) -> Flow;
pub type Flow = Result<(), Stop>;

pub enum Stop {
    /// The receiver needs no more solutions.
    Enough,
    Failed(QueryError),
}

impl<E: Into<QueryError>> From<E> for Stop {
    fn from(error: E) -> Self {
        Self::Failed(error.into())
    }
}

/// Returns the outcome of a flow whose receiver may have stopped it.
pub fn finished(flow: Flow) -> Result<(), QueryError> {
    match flow {
        Err(Stop::Failed(error)) => Err(error),
        _ => Ok(()),
    }
}

/// Which inputs of an `EXISTS` have a match. Joins need not extend those any further.
pub struct Matched {
    /// The variable that numbers the inputs.
    pub row: Var,
    pub has_match: Vec<Cell<bool>>,
}

impl Matched {
    /// Returns whether a row of the batch comes from an input that has a match.
    pub fn includes(&self, batch: &Batch, row: u32) -> bool {
        (batch.column(self.row))
            .is_some_and(|numbers| self.has_match[numbers[row as usize] as usize - 1].get())
    }
}

/// Some solutions. A variable that has no column is unbound in all of them.
#[derive(Clone, Default)]
pub struct Batch {
    pub len: usize,
    /// Sorted by variable.
    columns: Vec<(Var, Vec<TermId>)>,
}

impl Batch {
    /// Returns `len` solutions that bind nothing.
    pub fn of_len(len: usize) -> Self {
        Self {
            len,
            columns: Vec::new(),
        }
    }

    #[inline]
    pub fn column(&self, var: Var) -> Option<&[TermId]> {
        Some(&self.columns[self.place(var).ok()?].1)
    }

    #[inline]
    pub fn get(&self, var: Var, row: usize) -> TermId {
        self.column(var).map_or(UNBOUND, |ids| ids[row])
    }

    pub fn ids(&self, var: Var) -> Cow<'_, [TermId]> {
        self.column(var)
            .map_or_else(|| vec![UNBOUND; self.len].into(), Cow::Borrowed)
    }

    pub fn columns_of(&self, variables: &[Var]) -> Vec<Cow<'_, [TermId]>> {
        variables.iter().map(|var| self.ids(*var)).collect()
    }

    pub fn has(&self, var: Var) -> bool {
        self.place(var).is_ok()
    }

    pub fn variables(&self) -> impl Iterator<Item = Var> {
        self.columns.iter().map(|(var, _)| *var)
    }

    pub fn set(&mut self, var: Var, ids: Vec<TermId>) {
        debug_assert_eq!(ids.len(), self.len);
        match self.place(var) {
            Ok(place) => self.columns[place].1 = ids,
            Err(place) => self.columns.insert(place, (var, ids)),
        }
    }

    pub fn with(mut self, var: Var, ids: Vec<TermId>) -> Self {
        self.set(var, ids);
        self
    }

    pub fn remove(&mut self, var: Var) -> Option<Vec<TermId>> {
        Some(self.columns.remove(self.place(var).ok()?).1)
    }

    /// Drops the columns of all but the sorted `kept` variables.
    pub fn keeping(mut self, kept: &[Var]) -> Self {
        self.columns
            .retain(|(var, _)| kept.binary_search(var).is_ok());
        self
    }

    /// Copies the columns of the sorted `kept` variables.
    pub fn copy(&self, kept: &[Var]) -> Self {
        let columns = self
            .columns
            .iter()
            .filter(|(var, _)| kept.binary_search(var).is_ok());
        Self {
            len: self.len,
            columns: columns.cloned().collect(),
        }
    }

    pub fn rows(&self, rows: &[u32]) -> Self {
        let columns = self
            .columns
            .iter()
            .map(|(var, ids)| (*var, gather(ids, rows)));
        Self {
            len: rows.len(),
            columns: columns.collect(),
        }
    }

    pub fn slice(&self, rows: Range<usize>) -> Self {
        let columns = self
            .columns
            .iter()
            .map(|(var, ids)| (*var, ids[rows.clone()].to_vec()));
        Self {
            len: rows.len(),
            columns: columns.collect(),
        }
    }

    /// Numbers the rows in a new column, so that they can be told apart later.
    pub fn numbered(self, var: Var) -> Self {
        let numbers = Vec::from_iter(1..=self.len as TermId);
        self.with(var, numbers)
    }

    /// Returns the rows that [`Self::numbered`] gave these solutions.
    pub fn origins(&self, var: Var) -> impl Iterator<Item = usize> {
        self.column(var)
            .into_iter()
            .flatten()
            .map(|number| *number as usize - 1)
    }

    /// Passes the solutions on in batches of the usual size.
    pub fn send(self, sink: Sink<'_>) -> Flow {
        if self.len <= BATCH_ROWS {
            return sink(self);
        }
        (0..self.len)
            .step_by(BATCH_ROWS)
            .try_for_each(|start| sink(self.slice(start..self.len.min(start + BATCH_ROWS))))
    }

    /// Copies some rows of the sorted `kept` variables.
    pub fn select(&self, rows: &[u32], kept: &[Var]) -> Self {
        Self::of_len(rows.len()).beside(self, rows, kept)
    }

    /// Adds those of the `kept` columns that only `other` has, with its `rows` in turn.
    pub fn beside(mut self, other: &Self, rows: &[u32], kept: &[Var]) -> Self {
        for (var, ids) in &other.columns {
            if kept.binary_search(var).is_ok() && !self.has(*var) {
                self.set(*var, gather(ids, rows));
            }
        }
        self
    }

    pub fn append(&mut self, other: Self) {
        if self.len == 0 {
            return *self = other;
        }
        for (var, ids) in other.columns {
            let place = self.place(var).unwrap_or_else(|place| {
                self.columns.insert(place, (var, vec![UNBOUND; self.len]));
                place
            });
            self.columns[place].1.extend(ids);
        }
        self.len += other.len;
        self.columns
            .iter_mut()
            .for_each(|(_, ids)| ids.resize(self.len, UNBOUND));
    }

    /// Splits the batch into parts in which each of `vars` is bound in every row or has no column.
    pub fn split_by_bound(self, vars: impl IntoIterator<Item = Var>) -> Vec<Self> {
        let has_gaps = |var: &Var| self.column(*var).is_some_and(|ids| ids.contains(&UNBOUND));
        let mixed = Vec::from_iter(vars.into_iter().filter(has_gaps));
        if mixed.is_empty() {
            return vec![self];
        }
        let mut parts = FxHashMap::<Vec<Var>, Vec<u32>>::default();
        let mut unbound = Vec::new();
        for row in 0..self.len {
            unbound.clear();
            unbound.extend(mixed.iter().filter(|var| self.get(**var, row) == UNBOUND));
            match parts.get_mut(&unbound) {
                Some(rows) => rows.push(row as u32),
                None => drop(parts.insert(unbound.clone(), vec![row as u32])),
            }
        }
        let part = |(unbound, rows): (Vec<Var>, Vec<u32>)| {
            let kept = Vec::from_iter(self.variables().filter(|var| !unbound.contains(var)));
            self.select(&rows, &kept)
        };
        parts.into_iter().map(part).collect()
    }

    /// Returns the parts of the batch whose rows agree in `vars`.
    pub fn split_by_value(&self, vars: &[Var]) -> impl Iterator<Item = Self> {
        let columns = Vec::from_iter(vars.iter().filter_map(|var| self.column(*var)));
        let key = |row: u32| columns.iter().map(move |ids| ids[row as usize]);
        let mut rows = Vec::from_iter(0..self.len as u32);
        rows.sort_by(|a, b| key(*a).cmp(key(*b)));
        let groups = rows
            .chunk_by(|a, b| key(*a).eq(key(*b)))
            .map(<[u32]>::to_vec);
        Vec::from_iter(groups)
            .into_iter()
            .map(|rows| self.rows(&rows))
    }

    #[inline]
    fn place(&self, var: Var) -> Result<usize, usize> {
        self.columns.binary_search_by_key(&var, |(var, _)| *var)
    }
}

#[inline]
pub fn gather(ids: &[TermId], rows: &[u32]) -> Vec<TermId> {
    rows.iter().map(|row| ids[*row as usize]).collect()
}

/// Returns the numbers of the rows that pass a test.
#[inline]
pub fn rows_where(len: usize, mut passes: impl FnMut(usize) -> bool) -> Vec<u32> {
    // Without a branch, because it could not be predicted.
    let (mut rows, mut count) = (vec![0; len], 0);
    for row in 0..len {
        rows[count] = row as u32;
        count += usize::from(passes(row));
    }
    rows.truncate(count);
    rows
}
