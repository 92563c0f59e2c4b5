//! `GROUP BY`. Each thread groups its share of the solutions, and the groups are then merged.

use std::borrow::Cow;

use valise_store::quads::{BATCH_ROWS, TermId};
use valise_system::budget;

use super::aggregate::Accumulator;
use crate::Result;
use crate::batch::{Batch, Var};
use crate::context::Context;
use crate::key_table::KeyTable;
use crate::plan::{Aggregate, Pipeline};
use crate::terms::Identity;

#[derive(Default)]
struct Groups {
    keys: KeyTable,
    columns: Vec<Column>,
}

/// One aggregate's state for all groups.
enum Column {
    Running(Accumulator),
    /// The distinct arguments, each followed by its group's number if there are keys.
    Distinct(KeyTable),
}

impl Context<'_> {
    /// With `is_sorted`, the order of the groups does not depend on how the threads shared the work.
    pub(super) fn group(
        &self,
        input: &Pipeline,
        seed: Batch,
        keys: &[Var],
        aggregates: &[Aggregate],
        is_sorted: bool,
    ) -> Result<Batch> {
        let add = |context: &Context<'_>, groups: &mut Groups, batch: Batch| {
            groups.add(context, keys, aggregates, &batch)
        };
        let mut parts = self.fold(input, seed, add)?;
        parts.sort_by_key(|part| part.keys.len);
        let mut groups = parts.pop().unwrap_or_default();
        groups.start(aggregates);
        parts
            .into_iter()
            .try_for_each(|part| groups.merge(self, part, !keys.is_empty()))?;

        let mut batch = Batch::of_len(if keys.is_empty() { 1 } else { groups.keys.len });
        keys.iter()
            .zip(groups.keys.columns)
            .for_each(|(key, ids)| batch.set(*key, ids));
        for (aggregate, column) in aggregates.iter().zip(groups.columns) {
            let accumulator = match column {
                Column::Running(accumulator) => accumulator,
                Column::Distinct(seen) => {
                    let numbers = seen.columns.last().filter(|_| !keys.is_empty());
                    let numbers = numbers.map_or_else(
                        || vec![0; seen.len],
                        |ids| ids.iter().map(|id| *id as u32).collect(),
                    );
                    let mut accumulator = Accumulator::new(&aggregate.function);
                    accumulator.add(
                        self,
                        &numbers,
                        batch.len,
                        seen.columns.first().map_or(&[], Vec::as_slice),
                        |_| None,
                    )?;
                    accumulator
                }
            };
            let mut ids = accumulator.finish(self, batch.len)?;
            if aggregate.identity == Identity::Canonical {
                for id in &mut ids {
                    budget::tick()?;
                    *id = self.terms.canonical(*id);
                }
            }
            batch.set(aggregate.variable, ids);
        }
        if !is_sorted || batch.len < 2 {
            return Ok(batch);
        }
        let (columns, mut rows) = (batch.columns_of(keys), Vec::from_iter(0..batch.len as u32));
        let key = |row: u32| columns.iter().map(move |ids| ids[row as usize]);
        rows.sort_unstable_by(|a, b| key(*a).cmp(key(*b)));
        Ok(batch.rows(&rows))
    }
}

impl Groups {
    fn start(&mut self, aggregates: &[Aggregate]) {
        let new = |aggregate: &Aggregate| match aggregate.is_distinct {
            true => Column::Distinct(KeyTable::default()),
            false => Column::Running(Accumulator::new(&aggregate.function)),
        };
        self.columns
            .extend(aggregates[self.columns.len()..].iter().map(new));
    }

    fn add(
        &mut self,
        context: &Context<'_>,
        keys: &[Var],
        aggregates: &[Aggregate],
        batch: &Batch,
    ) -> Result<()> {
        self.start(aggregates);
        let numbers = self.keys.insert(&batch.columns_of(keys), batch.len);
        for (aggregate, column) in aggregates.iter().zip(&mut self.columns) {
            let ids = |argument| context.ids(argument, batch, Identity::Private);
            match (column, aggregate.arguments.first()) {
                (Column::Distinct(seen), _) => {
                    let mut columns = aggregate
                        .arguments
                        .iter()
                        .map(ids)
                        .collect::<Result<Vec<_>>>()?;
                    columns.extend(
                        (!keys.is_empty())
                            .then(|| numbers.iter().map(|number| TermId::from(*number)).collect()),
                    );
                    seen.insert(&columns, batch.len);
                }
                (Column::Running(accumulator), None) => {
                    accumulator.add(context, &numbers, self.keys.len, &[], |_| None)?
                }
                (Column::Running(accumulator), Some(argument)) => {
                    let ids = if accumulator.takes_values() {
                        context.easy_ids(argument, batch)
                    } else {
                        ids(argument)
                    }?;
                    accumulator.add(context, &numbers, self.keys.len, &ids, |row| {
                        context.value(argument, batch, row)
                    })?;
                }
            }
        }
        context.terms.check()
    }

    fn merge(&mut self, context: &Context<'_>, other: Self, has_keys: bool) -> Result<()> {
        let numbers = insert_all(&mut self.keys, &other.keys)?;
        for pair in self.columns.iter_mut().zip(other.columns) {
            match pair {
                (Column::Running(own), Column::Running(other)) => {
                    own.merge(context, other, &numbers, self.keys.len)?
                }
                (Column::Distinct(own), Column::Distinct(mut other)) => {
                    let groups = other.columns.last_mut().filter(|_| has_keys);
                    groups
                        .into_iter()
                        .flatten()
                        .for_each(|group| *group = numbers[*group as usize].into());
                    insert_all(own, &other)?;
                }
                _ => {}
            }
        }
        Ok(())
    }
}

fn insert_all(table: &mut KeyTable, other: &KeyTable) -> Result<Vec<u32>> {
    let mut numbers = Vec::with_capacity(other.len);
    for start in (0..other.len).step_by(BATCH_ROWS) {
        budget::check()?;
        let rows = start..other.len.min(start + BATCH_ROWS);
        let columns = Vec::from_iter(
            other
                .columns
                .iter()
                .map(|ids| Cow::Borrowed(&ids[rows.clone()])),
        );
        numbers.extend(table.insert(&columns, rows.len()));
    }
    Ok(numbers)
}
