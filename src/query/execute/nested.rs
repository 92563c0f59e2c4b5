//! `OPTIONAL`, `EXISTS` and inferred patterns, which run inner steps on a whole batch and note which rows matched.

use std::cell::Cell;
use std::rc::Rc;

use valise_store::quads::BATCH_ROWS;
use valise_store::quads::ids::{FALSE, TRUE};

use crate::Result;
use crate::batch::{Batch, Flow, Matched, Sink, Stop, Var, finished, rows_where};
use crate::context::Context;
use crate::key_table::{Buckets, KeyTable};
use crate::plan::{Step, Test};

impl Context<'_> {
    pub(super) fn optional(
        &self,
        step: &Step,
        inner: &[Step],
        row: Var,
        batch: Batch,
        sink: Sink<'_>,
    ) -> Flow {
        let (batch, mut matches) = (batch.numbered(row), Batch::default());
        let mut has_match = vec![false; batch.len];
        self.run(inner, batch.clone(), &mut |found| {
            found
                .origins(row)
                .for_each(|origin| has_match[origin] = true);
            matches.append(found);
            match matches.len >= 4 * BATCH_ROWS {
                true => std::mem::take(&mut matches).send(sink),
                false => Ok(()),
            }
        })?;
        matches.append(batch.rows(&rows_where(batch.len, |row| !has_match[row])));
        // In the order of the input, later lookups stay sorted.
        let origins = Vec::from_iter(matches.origins(row).map(|origin| origin as u32));
        matches
            .select(Buckets::of(&origins, batch.len).all_rows(), &step.kept)
            .send(sink)
    }

    pub(super) fn distinct_extensions(
        &self,
        inner: &[Step],
        row: Var,
        keys: &[Var],
        batch: Batch,
        sink: Sink<'_>,
    ) -> Flow {
        let keys = Vec::from_iter(
            keys.iter()
                .copied()
                .chain((batch.len > 1 || keys.is_empty()).then_some(row)),
        );
        let mut seen = KeyTable::default();
        self.run(inner, batch.numbered(row), &mut |found| match seen
            .insert_new(&found.columns_of(&keys), found.len)
        {
            new if new.len() == found.len => sink(found),
            new => sink(found.rows(&new)),
        })
    }

    pub(super) fn exists(
        &self,
        step: &Step,
        inner: &[Step],
        row: Var,
        test: Test,
        batch: Batch,
    ) -> Result<Batch> {
        let inputs = Vec::from_iter(step.reads.iter().copied());
        // One scan looks each key up only once in any case.
        let (keys, numbers) = match inner.len() > 1 || inputs.is_empty() {
            true => {
                let mut table = KeyTable::default();
                let numbers = table.insert(&batch.columns_of(&inputs), batch.len);
                let columns = inputs.iter().zip(table.columns);
                (
                    columns.fold(Batch::of_len(table.len), |keys, (var, ids)| {
                        keys.with(*var, ids)
                    }),
                    numbers,
                )
            }
            false => (batch.copy(&inputs), Vec::from_iter(0..batch.len as u32)),
        };
        let (has_match, mut missing) = (vec![Cell::new(false); keys.len], keys.len);
        let matched = Rc::new(Matched { row, has_match });
        let outer = self.matched.replace(Some(Rc::clone(&matched)));
        let flow = self.run(inner, keys.numbered(row), &mut |found| {
            missing -= found
                .origins(row)
                .filter(|origin| !matched.has_match[*origin].replace(true))
                .count();
            if missing == 0 {
                Err(Stop::Enough)
            } else {
                Ok(())
            }
        });
        self.matched.replace(outer);
        finished(flow)?;
        let exists = |row: usize| matched.has_match[numbers[row] as usize].get();
        Ok(match test {
            Test::KeepIf(wanted) => batch.select(
                &rows_where(batch.len, |row| exists(row) == wanted),
                &step.kept,
            ),
            Test::Bind(var) => {
                let outcomes = Vec::from_iter(
                    (0..batch.len).map(|row| if exists(row) { TRUE } else { FALSE }),
                );
                batch.with(var, outcomes)
            }
        })
    }
}
