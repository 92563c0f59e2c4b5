//! Joins solutions with a triple pattern: by reading its matches, by looking up sorted keys, which
//! is a merge join where the keys are close, or through a hash table of all its matches.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use valise_rdf::terms;
use valise_store::quads::{
    self, Access, GRAPH, GraphId, GraphSet, KeyOrder, Matches, Pattern, SUBJECT, Snapshot, TermId,
};
use valise_system::budget;

use crate::Result;
use crate::batch::{Batch, Flow, Sink, Stop, Var, finished, gather, rows_where};
use crate::context::Context;
use crate::key_table::KeyTable;
use crate::plan::{Scan, ScanStep, Slot, Step};
use crate::table::{Pairs, Table};

/// A hash table pays if it has at most this many rows for each lookup that it saves.
const TABLE_ROWS_PER_LOOKUP: usize = 6;
const MIN_LOOKUPS_FOR_TABLE: usize = 2_048;
/// The share of the memory limit for one table, and its size for each row.
const TABLE_MEMORY_DIVISOR: u64 = 8;
const TABLE_ROW_BYTES: u64 = 64;

/// Reads the matches of one scan as solutions.
struct Reader<'r> {
    scan: &'r Scan,
    matches: quads::Scan<'r>,
    /// In `GRAPH ?g`, the last triple and the names under which it has been returned.
    last: ([TermId; 3], Vec<TermId>),
}

impl Context<'_> {
    pub(super) fn scan(&self, step: &Step, plan: &ScanStep, batch: Batch, sink: Sink<'_>) -> Flow {
        let (scan, shared) = (&plan.scan, Vec::from_iter(step.reads.iter().copied()));
        if self.graphs.changes.has_additions() {
            let additions = plan
                .additions
                .get(|| Ok(Table::new(self.additions(scan)?, &[])))?;
            additions.join(batch.clone(), &shared, &step.kept, step.is_set, sink)?;
        }
        let Some(snapshot) = self.terms.snapshot else {
            return Ok(());
        };
        for batch in batch.split_by_bound(shared) {
            // A lookup by subject finds few quads, so it can test their graphs afterwards.
            let is_key = |var: &Var| batch.has(*var);
            let has_subject = scan.variables()[SUBJECT].as_ref().is_none_or(is_key)
                && scan.variables()[..GRAPH].iter().flatten().any(is_key);
            match scan
                .graph
                .variable
                .filter(|graph| batch.has(*graph) && !has_subject)
            {
                Some(graph) => batch.split_by_value(&[graph]).try_for_each(|part| {
                    self.stored(
                        snapshot,
                        &self.graphs_with_id(part.get(graph, 0))?,
                        step,
                        plan,
                        part,
                        sink,
                    )
                })?,
                None => self.stored(snapshot, &scan.graph.graphs, step, plan, batch, sink)?,
            }
        }
        Ok(())
    }

    /// In `batch`, each variable of the pattern is bound in every row or has no column.
    fn stored(
        &self,
        snapshot: &Snapshot,
        graphs: &GraphSet,
        step: &Step,
        plan: &ScanStep,
        batch: Batch,
        sink: Sink<'_>,
    ) -> Flow {
        let (scan, variables) = (&plan.scan, plan.scan.variables());
        let is_key =
            [0, 1, 2].map(|position| variables[position].is_some_and(|var| batch.has(var)));
        let is_wanted = variables.map(|var| {
            var.is_some_and(|var| !batch.has(var) && step.kept.binary_search(&var).is_ok())
        });
        let access = access(plan, is_key, is_wanted, step.is_set);
        let matched = self.matched.borrow().clone();
        let drop_matched = |inputs: &mut Vec<u32>| {
            if let Some(matched) = &matched {
                inputs.retain(|input| !matched.includes(&batch, *input));
            }
        };
        if is_key == [false; 3] {
            let ranges = scan
                .ranges
                .as_deref()
                .filter(|_| access.order == KeyOrder::Posg);
            let mut reader = Reader::new(
                scan,
                snapshot.scan(
                    graphs,
                    Pattern {
                        terms: scan.constants(),
                        ranges,
                    },
                    access,
                )?,
            );
            let mut inputs = Vec::from_iter(0..batch.len as u32);
            while let Some((found, _)) = reader.next(self)? {
                if batch.len == 1 {
                    let rows = vec![0; found.len];
                    sink(found.beside(&batch, &rows, &step.kept))?;
                } else {
                    let mut pairs = Pairs::new(&found, &batch, &step.kept, sink);
                    for row in 0..found.len as u32 {
                        drop_matched(&mut inputs);
                        pairs.push(row, &inputs)?;
                    }
                    pairs.flush()?;
                }
                if step.is_set && is_wanted == [false; 4] {
                    break;
                }
            }
            return Ok(());
        }
        let known = (0..3)
            .filter(|position| is_key[*position] || variables[*position].is_none())
            .count();
        let slots = Vec::from_iter(
            access.order.positions()[..known]
                .iter()
                .map(|position| scan.slots[*position]),
        );
        let columns = Vec::from_iter(
            slots
                .iter()
                .filter_map(|slot| batch.column(slot.variable()?)),
        );
        let is_sorted = columns[0].is_sorted();
        if !is_sorted
            && std::ptr::eq(graphs, &*scan.graph.graphs)
            && let Some(table) = self.table(snapshot, step, plan, batch.len)?
        {
            let shared = Vec::from_iter(variables.into_iter().flatten());
            return match &matched {
                Some(matched) => table.join_until(matched, batch, &shared, &step.kept, sink),
                None => table.join(batch, &shared, &step.kept, step.is_set, sink),
            };
        }
        let keys = Keys::of(&slots, &columns, is_sorted);
        let mut reader = Reader::new(scan, snapshot.lookup(graphs, &keys.keys, known, access)?);
        let (mut key, mut inputs) = (None, Vec::new());
        while let Some((found, numbers)) = reader.next(self)? {
            let graph = scan
                .graph
                .variable
                .and_then(|graph| found.column(graph).zip(batch.column(graph)));
            if keys.keys.len() == batch.len && graph.is_none() {
                let rows = Vec::from_iter(numbers.iter().map(|number| keys.rows[*number as usize]));
                sink(found.beside(&batch, &rows, &step.kept))?;
                continue;
            }
            let mut pairs = Pairs::new(&found, &batch, &step.kept, sink);
            for (row, number) in numbers.into_iter().enumerate() {
                if key.replace(number) != Some(number) {
                    inputs.clear();
                    inputs.extend(
                        &keys.rows[keys.starts[number as usize] as usize
                            ..keys.starts[number as usize + 1] as usize],
                    );
                }
                drop_matched(&mut inputs);
                match graph {
                    None => pairs.push(row as u32, &inputs)?,
                    Some((name, wanted)) => {
                        let mut inputs = inputs
                            .iter()
                            .filter(|input| wanted[**input as usize] == name[row]);
                        inputs.try_for_each(|input| pairs.push(row as u32, &[*input]))?;
                    }
                }
            }
            pairs.flush()?;
        }
        Ok(())
    }

    /// Returns the table of all the pattern's matches, if enough lookups are made or expected.
    fn table<'p>(
        &self,
        snapshot: &Snapshot,
        step: &Step,
        plan: &'p ScanStep,
        count: usize,
    ) -> Result<Option<&'p Arc<Table>>> {
        let (scan, made) = (&plan.scan, plan.lookups.fetch_add(count, Relaxed) + count);
        let lookups = if step.is_limited || made < MIN_LOOKUPS_FOR_TABLE / 8 {
            made
        } else {
            made.max(plan.expected_inputs as usize).min(made * 256)
        };
        // While one thread builds the table, the others go on with lookups.
        let claim = |threshold: usize| {
            (lookups >= threshold.max(MIN_LOOKUPS_FOR_TABLE)).then_some(usize::MAX)
        };
        if plan
            .reconsider_at
            .fetch_update(Relaxed, Relaxed, claim)
            .is_err()
        {
            return Ok(plan.table.get());
        }
        let room = budget::memory_limit().map_or(u64::MAX, |limit| {
            limit / TABLE_MEMORY_DIVISOR / TABLE_ROW_BYTES
        });
        let max_rows = ((lookups * TABLE_ROWS_PER_LOOKUP) as u64).min(room) as f64;
        let is_wanted = scan.variables().map(|var| {
            var.is_some_and(|var| {
                step.reads.contains(&var) || step.kept.binary_search(&var).is_ok()
            })
        });
        let access = access(plan, [false; 3], is_wanted, step.is_set);
        let pattern = Pattern {
            terms: scan.constants(),
            ranges: scan
                .ranges
                .as_deref()
                .filter(|_| access.order == KeyOrder::Posg),
        };
        if self
            .estimate(&scan.graph.graphs, pattern, access.order, max_rows)?
            .rows
            >= max_rows
        {
            plan.reconsider_at.store(lookups * 2, Relaxed);
            return Ok(None);
        }
        let (mut reader, mut rows) = (
            Reader::new(scan, snapshot.scan(&scan.graph.graphs, pattern, access)?),
            Batch::default(),
        );
        while let Some((found, _)) = reader.next(self)? {
            rows.append(found);
        }
        Ok(Some(
            plan.table.get_or_init(|| Arc::new(Table::new(rows, &[]))),
        ))
    }

    /// Returns the matches that are in no index, without those that duplicate a stored one.
    fn additions(&self, scan: &Scan) -> Result<Batch> {
        let (graphs, mut columns) = (&scan.graph.graphs, [(); 4].map(|()| Vec::new()));
        for (triple, graph) in self.added(scan.constants(), graphs) {
            budget::tick()?;
            let ids = terms::parts(triple).map(|term| self.terms.id_of_term(term));
            let name_of = |graph| {
                scan.graph
                    .variable
                    .map_or(Ok(0), |_| self.graph_name(graph))
            };
            let name = name_of(graph)?;
            let mut is_stored = false;
            if let Some(snapshot) = self.terms.snapshot {
                let mut copies = snapshot.quads(graphs, ids.map(Some), 4)?;
                finished(copies.try_for_each(|copy| {
                    is_stored = name_of(copy?.graph)? == name;
                    if is_stored { Err(Stop::Enough) } else { Ok(()) }
                }))?;
            }
            columns
                .iter_mut()
                .zip(ids.into_iter().chain([name]))
                .for_each(|(column, id)| column.extend((!is_stored).then_some(id)));
        }
        let rows = KeyTable::default().insert_new(&columns, columns[0].len());
        Ok(solutions(
            scan,
            rows.len(),
            columns.map(|ids| gather(&ids, &rows)),
        ))
    }
}

/// Chooses the key order, given the variables that are looked up and those that are returned.
fn access(plan: &ScanStep, is_key: [bool; 3], is_wanted: [bool; 4], is_set: bool) -> Access {
    let (scan, variables) = (&plan.scan, plan.scan.variables());
    let is_known = [0, 1, 2].map(|position| is_key[position] || variables[position].is_none());
    let known = is_known.iter().filter(|is_known| **is_known).count();
    let depth = |order: KeyOrder| match order.positions()[..3]
        .iter()
        .rposition(|position| is_wanted[*position])
    {
        _ if scan.graph.variable.is_some() => 4,
        _ if !is_set => 3,
        last => last.map_or(1, |last| last + 1).max(known),
    };
    let preference = |order: &KeyOrder| {
        let (positions, next) = (order.positions(), variables[order.positions()[known]]);
        let constants = positions[..known]
            .iter()
            .take_while(|position| variables[**position].is_none())
            .count();
        let has_range = scan.ranges.is_some() && known == 1 && *order == KeyOrder::Posg;
        let is_sorted = known < 3 && next.is_some() && next == plan.sort_by;
        (
            3 - constants,
            !has_range,
            depth(*order),
            !is_sorted,
            *order != KeyOrder::for_known(is_known),
        )
    };
    let order = KeyOrder::starting_with(is_known)
        .min_by_key(preference)
        .unwrap_or(KeyOrder::Spog);
    // Graphs that share a name may hold the same triple, which takes all columns to see.
    Access {
        order,
        wanted: if scan.graph.variable.is_some() {
            [true; 4]
        } else {
            is_wanted
        },
        depth: depth(order),
    }
}

/// The distinct keys of a batch in order, each with its rows.
struct Keys {
    keys: Vec<[TermId; 3]>,
    starts: Vec<u32>,
    rows: Vec<u32>,
}

impl Keys {
    /// `columns` has the ids of those `slots` that are variables.
    fn of(slots: &[Slot], columns: &[&[TermId]], is_sorted: bool) -> Self {
        let (first, count) = (columns[0], columns[0].len());
        let mut rows = Vec::from_iter(0..count as u32);
        if !is_sorted {
            let mut pairs = Vec::from_iter(first.iter().copied().zip(0_u32..));
            pairs.sort_unstable_by_key(|(id, _)| *id);
            rows = pairs.into_iter().map(|(_, row)| row).collect();
        }
        if columns.len() > 1 {
            let runs = rows.chunk_by_mut(|a, b| first[*a as usize] == first[*b as usize]);
            runs.for_each(|run| {
                run.sort_unstable_by_key(|row| {
                    (
                        columns[1][*row as usize],
                        columns[columns.len() - 1][*row as usize],
                    )
                })
            });
        }
        let differs = |place: usize| {
            columns
                .iter()
                .any(|ids| ids[rows[place] as usize] != ids[rows[place - 1] as usize])
        };
        let mut starts = rows_where(count, |place| place == 0 || differs(place));
        let mut template = [0; 3];
        slots
            .iter()
            .zip(&mut template)
            .for_each(|(slot, id)| *id = slot.constant().unwrap_or(0));
        let mut keys = vec![template; starts.len()];
        let places = (0..slots.len()).filter(|place| slots[*place].variable().is_some());
        for (place, ids) in places.zip(columns) {
            keys.iter_mut()
                .zip(&starts)
                .for_each(|(key, start)| key[place] = ids[rows[*start as usize] as usize]);
        }
        starts.push(count as u32);
        Self { keys, starts, rows }
    }
}

impl<'r> Reader<'r> {
    fn new(scan: &'r Scan, matches: quads::Scan<'r>) -> Self {
        Self {
            scan,
            matches,
            last: Default::default(),
        }
    }

    /// Returns the next solutions and, for a lookup, the number of each one's key.
    fn next(&mut self, context: &Context<'_>) -> Result<Option<(Batch, Vec<u32>)>> {
        let Some(Matches {
            len,
            keys,
            mut columns,
        }) = self.matches.next_batch()?
        else {
            return Ok(None);
        };
        if self.scan.graph.variable.is_none() {
            return Ok(Some((solutions(self.scan, len, columns), keys)));
        }
        let (mut rows, mut previous) = (Vec::with_capacity(len), None);
        let [subjects, predicates, objects, graphs] = &mut columns;
        for (row, cell) in graphs.iter_mut().enumerate() {
            let (triple, graph) = ([subjects[row], predicates[row], objects[row]], *cell);
            let name = match previous {
                Some((same, name)) if same == graph => name,
                _ => {
                    previous
                        .insert((graph, context.graph_name(graph as GraphId)?))
                        .1
                }
            };
            let (last, names) = &mut self.last;
            if std::mem::replace(last, triple) != triple {
                names.clear();
            }
            if let Err(place) = names.binary_search(&name) {
                names.insert(place, name);
                rows.push(row as u32);
            }
            *cell = name;
        }
        let keys = rows
            .iter()
            .filter_map(|row| keys.get(*row as usize).copied())
            .collect();
        Ok(Some((
            solutions(
                self.scan,
                rows.len(),
                columns.map(|ids| gather(&ids, &rows)),
            ),
            keys,
        )))
    }
}

fn solutions(scan: &Scan, len: usize, columns: [Vec<TermId>; 4]) -> Batch {
    let columns = scan
        .variables()
        .into_iter()
        .zip(columns)
        .filter(|(_, ids)| ids.len() == len);
    let columns = columns.filter_map(|(var, ids): (Option<Var>, _)| Some((var?, ids)));
    columns.fold(Batch::of_len(len), |batch, (var, ids)| batch.with(var, ids))
}
