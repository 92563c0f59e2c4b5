//! Runs a plan, by pushing batches of solutions through its steps.

mod aggregate;
mod binding;
mod group;
mod join;
mod nested;
mod parallel;
mod path;
mod scan;
mod sort;

use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use valise_system::budget;

pub use parallel::STACK_BYTES;

use crate::batch::{Batch, Flow, Sink};
use crate::context::Context;
use crate::key_table::KeyTable;
use crate::plan::{Action, Step};

impl Context<'_> {
    pub fn run(&self, steps: &[Step], batch: Batch, sink: Sink<'_>) -> Flow {
        match steps.split_first() {
            Some((step, rest)) => self.step(step, batch, &mut |next| self.run(rest, next, sink)),
            None => sink(batch),
        }
    }

    /// Runs one step. The sink gets no empty batches.
    fn step(&self, step: &Step, batch: Batch, sink: Sink<'_>) -> Flow {
        let mut pass_on = |batch: Batch| {
            if batch.len > 64 {
                budget::check()
            } else {
                budget::tick()
            }?;
            self.terms.check()?;
            if batch.len == 0 {
                Ok(())
            } else {
                sink(batch.keeping(&step.kept))
            }
        };
        if !self.is_explained {
            return self.act(step, batch, &mut pass_on);
        }
        let (start, mut downstream) = (Instant::now(), Duration::ZERO);
        let flow = self.act(step, batch, &mut |batch| {
            step.rows.fetch_add(batch.len as u64, Ordering::Relaxed);
            let start = Instant::now();
            let flow = pass_on(batch);
            downstream += start.elapsed();
            flow
        });
        step.nanoseconds.fetch_add(
            start.elapsed().saturating_sub(downstream).as_nanos() as u64,
            Ordering::Relaxed,
        );
        flow
    }

    fn act(&self, step: &Step, batch: Batch, sink: Sink<'_>) -> Flow {
        match &step.action {
            Action::Scan(scan) => self.scan(step, scan, batch, sink),
            Action::Path(path) => self.path(step, path, batch, sink),
            Action::Values(table) => table.join(
                batch,
                &Vec::from_iter(step.reads.iter().copied()),
                &step.kept,
                step.is_set,
                sink,
            ),
            Action::Graphs(var, all) => self.graphs(step, *var, all, batch, sink),
            Action::Alias(a, b) => sink(binding::alias(batch, *a, *b)),
            Action::TripleTerm(var, parts) => sink(self.triple_term(batch, *var, *parts)),
            Action::Filter(filter) => match self.passing(filter, &batch)? {
                rows if rows.len() == batch.len => sink(batch),
                rows => sink(batch.select(&rows, &step.kept)),
            },
            Action::Bind(var, expr, identity) => {
                let ids = self.ids(expr, &batch, *identity)?.into_owned();
                sink(binding::bind(batch, *var, ids))
            }
            Action::Union(branches) => branches
                .iter()
                .try_for_each(|branch| self.run(branch, batch.clone(), sink)),
            Action::Join(join) => self.join(step, join, batch, sink),
            Action::Minus(right, graph) => self.minus(step, right, *graph, batch, sink),
            Action::Optional { steps, row } => self.optional(step, steps, *row, batch, sink),
            Action::Exists { steps, row, test } => {
                sink(self.exists(step, steps, *row, *test, batch)?)
            }
            Action::Set { steps, .. } if step.is_set => self.run(steps, batch, sink),
            Action::Set { steps, row, keys } => {
                self.distinct_extensions(steps, *row, keys, batch, sink)
            }
            Action::Reduce => sink(batch.rows(&KeyTable::default().insert_new(
                &batch.columns_of(&Vec::from_iter(batch.variables())),
                batch.len,
            ))),
        }
    }
}
