//! Executes a join in batches of rows. Each step sorts its input to match the key order that it
//! scans, so that its lookups become one forward pass.

use std::iter;

use valise_system::budget;

use super::filter::PreparedFilter;
use super::{Row, Rows};
use crate::quads::dataset::Value;
use crate::quads::scan::Scan;
use crate::quads::{Result, TermId};

/// Batches start small, for queries that want few rows, and grow to this many ids.
const MAX_BATCH: usize = 1 << 19;
const FIRST_ROWS: usize = 16;
/// The last step's output needs no sorting, so its batches stay small enough for the CPU cache.
const OUTPUT_BATCH: usize = 1 << 12;

/// What a step does with the subject, the predicate or the object.
#[derive(Clone, Copy)]
pub enum Slot {
    Constant(TermId),
    /// Matches the value already bound in this column.
    Known(usize),
    New(usize),
    /// Must equal the column that an earlier position of the same pattern has just bound.
    Repeated(usize),
}

pub struct JoinStep<'a> {
    slots: [Slot; 3],
    scan: Scan<'a>,
    filters: Vec<PreparedFilter<'a>>,
    /// The rows from the previous step, concatenated.
    input: Vec<TermId>,
    /// The sort key and offset in `input` of each remaining row. The next row is last.
    queue: Vec<(TermId, usize)>,
    /// The offset of the row for which `scan` is open.
    current: Option<usize>,
    next_batch: usize,
}

pub struct Executor<'a> {
    steps: Vec<JoinStep<'a>>,
    width: usize,
    batch: Vec<TermId>,
    next_batch: usize,
}

impl<'a> Executor<'a> {
    /// An executor with no steps produces no rows.
    pub fn new(mut steps: Vec<JoinStep<'a>>, width: usize) -> Self {
        if let Some(first) = steps.first_mut() {
            (first.input, first.queue) = (vec![0; width], vec![(0, 0)]);
        }
        Self {
            steps,
            width,
            batch: Vec::new(),
            next_batch: 0,
        }
    }

    pub fn try_for_each(mut self, mut visit: impl FnMut(&[TermId]) -> Result<()>) -> Result<()> {
        while self.refill()? {
            self.batch
                .chunks_exact(self.width)
                .try_for_each(&mut visit)?;
        }
        Ok(())
    }

    /// Returns the rows, truncated to their first `columns` values.
    pub fn into_rows(mut self, columns: usize) -> Rows<'a> {
        let mut at = 0;
        let mut next = move || -> Result<Option<Row>> {
            if at >= self.batch.len() {
                at = 0;
                self.refill()?;
            }
            let row = self.batch.get(at..at + self.width);
            at += self.width;
            let value = |id: &TermId| Some(Value::Stored(*id));
            Ok(row.map(|row| row[..columns].iter().map(value).collect()))
        };
        Box::new(iter::from_fn(move || next().transpose()).fuse())
    }

    fn refill(&mut self) -> Result<bool> {
        let size = next_batch_size(&mut self.next_batch, self.width, OUTPUT_BATCH);
        fill(&mut self.steps, self.width, &mut self.batch, size)?;
        Ok(!self.batch.is_empty())
    }
}

fn next_batch_size(size: &mut usize, width: usize, max: usize) -> usize {
    *size = (*size * 8).max(FIRST_ROWS * width).min(max);
    *size
}

/// Fills `output` with about `size` ids of the last step's rows. It is left empty only at the end.
fn fill(
    steps: &mut [JoinStep<'_>],
    width: usize,
    output: &mut Vec<TermId>,
    size: usize,
) -> Result<()> {
    output.clear();
    let Some((step, earlier)) = steps.split_last_mut() else {
        return Ok(());
    };
    while output.len() < size {
        if let Some(at) = step.current {
            step.extend(at, width, output, size)?;
        } else if let Some((_, at)) = step.queue.pop() {
            step.open(at)?;
        } else if output.is_empty() {
            let size = next_batch_size(&mut step.next_batch, width, MAX_BATCH);
            fill(earlier, width, &mut step.input, size)?;
            if step.input.is_empty() {
                break;
            }
            step.sort(width);
        } else {
            break;
        }
    }
    Ok(())
}

impl<'a> JoinStep<'a> {
    pub fn new(slots: [Slot; 3], scan: Scan<'a>, filters: Vec<PreparedFilter<'a>>) -> Self {
        Self {
            slots,
            scan,
            filters,
            input: Vec::new(),
            queue: Vec::new(),
            current: None,
            next_batch: 0,
        }
    }

    fn sort(&mut self, width: usize) {
        let places = self.scan.order().places();
        let leading = places
            .into_iter()
            .find_map(|place| match self.slots[place] {
                Slot::Known(column) => Some(column),
                _ => None,
            });
        let key = |at: usize| leading.map_or(0, |column| self.input[at + column]);
        let starts = (0..self.input.len()).step_by(width);
        self.queue.extend(starts.map(|at| (key(at), at)));
        self.queue.sort_unstable_by_key(|(key, _)| *key);
        self.queue.reverse();
    }

    fn open(&mut self, at: usize) -> Result<()> {
        budget::tick();
        self.current = Some(at);
        self.scan.open(self.slots.map(|slot| match slot {
            Slot::Constant(id) => Some(id),
            Slot::Known(column) => Some(self.input[at + column]),
            Slot::New(_) | Slot::Repeated(_) => None,
        }))
    }

    /// Appends a row for each match of the input row at offset `at`.
    fn extend(
        &mut self,
        at: usize,
        width: usize,
        output: &mut Vec<TermId>,
        size: usize,
    ) -> Result<()> {
        let row = &mut self.input[at..at + width];
        'quads: while output.len() < size {
            let Some(quad) = self.scan.next()? else {
                self.current = None;
                break;
            };
            for (slot, term) in self.slots.iter().zip(quad.terms) {
                match *slot {
                    Slot::New(column) => row[column] = term,
                    Slot::Repeated(column) if row[column] != term => continue 'quads,
                    _ => {}
                }
            }
            for filter in &self.filters {
                if !filter.passes(row)? {
                    continue 'quads;
                }
            }
            output.extend_from_slice(row);
        }
        Ok(())
    }
}
