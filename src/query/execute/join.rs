//! Evaluates a subquery or another pattern on its own, and joins or subtracts its solutions.

use std::sync::Arc;

use crate::Result;
use crate::batch::{Batch, Flow, Sink, Stop, Var, finished, rows_where};
use crate::context::Context;
use crate::key_table::KeyTable;
use crate::plan::{Join, Operation, Pipeline, Step};
use crate::table::Table;

impl Context<'_> {
    pub(super) fn join(&self, step: &Step, join: &Join, batch: Batch, sink: Sink<'_>) -> Flow {
        if join.is_source && batch.len == 1 {
            let (seed, outer) = (
                batch.copy(&join.seeds),
                Table::new(batch.clone(), &join.shared),
            );
            return self.solutions(
                step,
                join,
                seed,
                &mut |found| match batch.variables().next() {
                    Some(_) => outer.join(found, &join.shared, &step.kept, false, sink),
                    None => sink(found),
                },
            );
        }
        self.with_tables(step, join, batch, |table, batch| {
            table.join(batch, &join.shared, &step.kept, step.is_set, sink)
        })
    }

    pub(super) fn minus(
        &self,
        step: &Step,
        right: &Join,
        graph: Option<Var>,
        batch: Batch,
        sink: Sink<'_>,
    ) -> Flow {
        self.with_tables(step, right, batch, |table, batch| {
            let is_removed = table.removes(batch.copy(&right.shared), &right.shared, graph)?;
            sink(batch.select(&rows_where(batch.len, |row| !is_removed[row]), &step.kept))
        })
    }

    /// Visits the parts of a batch that agree in the seeds, each with the join's solutions for it.
    fn with_tables(
        &self,
        step: &Step,
        join: &Join,
        batch: Batch,
        mut visit: impl FnMut(Arc<Table>, Batch) -> Flow,
    ) -> Flow {
        let table = |seed: Batch| -> Result<Table> {
            let mut rows = Batch::default();
            finished(self.solutions(step, join, seed, &mut |found| {
                rows.append(found);
                Ok(())
            }))?;
            Ok(Table::new(rows, &join.shared))
        };
        if join.seeds.is_empty() {
            return visit(join.table.get(|| table(Batch::of_len(1)))?, batch);
        }
        batch
            .split_by_value(&join.seeds)
            .try_for_each(|part| visit(table(part.select(&[0], &join.seeds))?.into(), part))
    }

    fn solutions(
        &self,
        step: &Step,
        Join {
            input, operation, ..
        }: &Join,
        seed: Batch,
        sink: Sink<'_>,
    ) -> Flow {
        match operation {
            None => self.stream(input, seed, sink),
            Some(Operation::Group(keys, aggregates)) => self
                .group(input, seed, keys, aggregates, step.is_limited)?
                .send(sink),
            Some(Operation::Sort { keys, limit }) => {
                self.sort(input, seed, keys, *limit)?.send(sink)
            }
            Some(Operation::Slice { start, length }) => {
                self.slice(input, seed, *start, length.unwrap_or(usize::MAX), sink)
            }
            Some(Operation::Distinct(variables)) => {
                let mut seen = KeyTable::default();
                self.stream(input, seed, &mut |batch| {
                    sink(batch.select(
                        &seen.insert_new(&batch.columns_of(variables), batch.len),
                        variables,
                    ))
                })
            }
        }
    }

    fn slice(
        &self,
        input: &Pipeline,
        seed: Batch,
        mut skipped: usize,
        mut wanted: usize,
        sink: Sink<'_>,
    ) -> Flow {
        if wanted == 0 {
            return Ok(());
        }
        let mut is_complete = false;
        let flow = self.stream(input, seed, &mut |batch| {
            let start = skipped.min(batch.len);
            let count = wanted.min(batch.len - start);
            (skipped, wanted) = (skipped - start, wanted - count);
            sink(batch.slice(start..start + count))?;
            is_complete = wanted == 0;
            if is_complete {
                Err(Stop::Enough)
            } else {
                Ok(())
            }
        });
        // Only the receiver's own `Enough` may stop the steps before this one.
        if is_complete {
            Ok(finished(flow)?)
        } else {
            flow
        }
    }
}
