//! Steps that bind a variable, or check it where it is already bound.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;
use valise_rdf::terms::TermView;
use valise_store::quads::TermId;
use valise_store::quads::ids::{self, Kind, UNBOUND};

use crate::batch::{Batch, Flow, Sink, Var, rows_where};
use crate::context::Context;
use crate::expression::HARD;
use crate::functions::Function;
use crate::plan::{Slot, Step};
use crate::table::{LazyTable, Table};
use crate::terms::Identity;

/// Keeps the rows in which the variable is compatible with `ids`, and binds it there.
pub fn bind(mut batch: Batch, var: Var, mut ids: Vec<TermId>) -> Batch {
    let Some(old) = batch.remove(var) else {
        return batch.with(var, ids);
    };
    let rows = rows_where(batch.len, |row| {
        old[row] == ids[row] || old[row] == UNBOUND || ids[row] == UNBOUND
    });
    ids.iter_mut()
        .zip(old)
        .for_each(|(id, old)| *id = old.max(*id));
    batch.with(var, ids).rows(&rows)
}

pub fn alias(batch: Batch, a: Var, b: Var) -> Batch {
    let copy = |batch: Batch, from, to| {
        let ids = batch.ids(from).into_owned();
        bind(batch, to, ids)
    };
    copy(copy(batch, a, b), b, a)
}

pub fn slot_ids(batch: &Batch, slot: Slot) -> Vec<TermId> {
    match slot {
        Slot::Constant(id) => vec![id; batch.len],
        Slot::Variable(var) => batch.ids(var).into_owned(),
    }
}

impl Context<'_> {
    /// Builds the triple term where it is unbound, and then matches its parts.
    pub(super) fn triple_term(&self, mut batch: Batch, var: Var, parts: [Slot; 3]) -> Batch {
        let (mut triples, known) = (
            batch.ids(var).into_owned(),
            parts.map(|part| slot_ids(&batch, part)),
        );
        for (row, triple) in triples
            .iter_mut()
            .enumerate()
            .filter(|(_, triple)| **triple == UNBOUND)
        {
            let [subject, predicate, object] =
                known.each_ref().map(|ids| self.terms.value(ids[row], 0));
            let value =
                subject.and_then(|subject| Function::Triple.call(subject, [predicate, object]));
            *triple = value.map_or(HARD, |value| {
                self.terms.id_of_value(&value, Identity::Canonical)
            });
        }
        let rows = rows_where(batch.len, |row| ids::kind(triples[row]) == Kind::Triple);
        batch = batch.with(var, triples).rows(&rows);
        for (position, part) in parts.into_iter().enumerate() {
            let part_of =
                |triple: &TermId| match self.terms.encoded(*triple, 0).and_then(TermView::of) {
                    Some(TermView::Triple(parts)) => self
                        .terms
                        .id_of_encoded(parts[position], Identity::Canonical),
                    _ => UNBOUND,
                };
            let found = Vec::from_iter(batch.ids(var).iter().map(part_of));
            batch = match part {
                Slot::Variable(part) => bind(batch, part, found),
                Slot::Constant(id) => batch.rows(&rows_where(batch.len, |row| found[row] == id)),
            };
        }
        batch
    }

    pub(super) fn graphs(
        &self,
        step: &Step,
        var: Var,
        all: &LazyTable,
        batch: Batch,
        sink: Sink<'_>,
    ) -> Flow {
        let list = || {
            let mut names = BTreeSet::new();
            for graph in self.graphs.listed.ids() {
                names.extend(
                    self.has_triples(graph)?
                        .then(|| self.graph_name(graph))
                        .transpose()?,
                );
            }
            Ok(Table::new(
                Batch::of_len(names.len()).with(var, names.into_iter().collect()),
                &[],
            ))
        };
        for batch in batch.split_by_bound([var]) {
            let Some(names) = batch.column(var) else {
                all.get(list)?
                    .join(batch, &[], &step.kept, step.is_set, sink)?;
                continue;
            };
            let mut exists = FxHashMap::from_iter(names.iter().map(|name| (*name, false)));
            for (name, exists) in &mut exists {
                *exists = self.any_has_triples(&self.graphs_with_id(*name)?)?;
            }
            sink(batch.rows(&rows_where(batch.len, |row| exists[&names[row]])))?;
        }
        Ok(())
    }
}
