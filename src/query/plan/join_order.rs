//! Chooses the order in which a block's atoms are joined.

use rustc_hash::FxHashMap;
use valise_system::budget;

use super::block::{Atom, AtomKind, Block, Scan, Slot};
use super::filters::filter_of;
use super::schedule::State;
use super::size::{Estimator, FIRST_COUNT, Size, selectivity};
use crate::Result;
use crate::batch::Var;

/// With more atoms than this, only the smallest is tried as the first.
const MAX_STARTS: usize = 12;
/// A pattern this many times the size of the smallest is large, whatever its exact size.
const LARGE_FACTOR: f64 = 32.0;
/// Costs, in the time to pass on one solution: a lookup of a key that follows the previous one, a
/// lookup of any key, a row of a hash table, and a filter that needs more than ids.
const NEXT_KEY: f64 = 3.0;
const ANY_KEY: f64 = 12.0;
const TABLE_ROW: f64 = 3.0;
const SLOW_FILTER: f64 = 15.0;

pub struct Candidate {
    pub atom: Atom,
    pub size: Size,
    /// The share of its solutions that pass the filters on it alone, and the cost of each solution.
    passing: f64,
    cost: f64,
    /// The estimated number of solutions after it has been joined.
    pub rows_after: f64,
}

/// The start of an order.
#[derive(Clone)]
struct Trial {
    size: Size,
    /// The variables by which the solutions can be had in order.
    sorted_by: Vec<Var>,
    cost: f64,
    chosen: Vec<(usize, f64)>,
}

/// Takes the block's atoms, and returns them in the cheapest order that was found.
pub fn order(
    block: &mut Block,
    state: &State,
    estimator: &mut Estimator<'_, '_>,
) -> Result<Vec<Candidate>> {
    let candidates = candidates(block, state, estimator)?;
    let start = Trial {
        size: state.size.clone(),
        sorted_by: Vec::new(),
        cost: 0.0,
        chosen: Vec::new(),
    };
    let mut best = start.clone().completed(&candidates, state)?;
    if (2..=MAX_STARTS).contains(&candidates.len()) {
        for first in
            (0..candidates.len()).filter(|first| can_follow(&candidates[*first].atom, &state.size))
        {
            let mut trial = start.clone();
            trial.add(first, &candidates[first], state);
            let trial = trial.completed(&candidates, state)?;
            if trial.cost < best.cost {
                best = trial;
            }
        }
    }
    let mut candidates = Vec::from_iter(candidates.into_iter().map(Some));
    let take = |(number, rows_after): (usize, f64)| {
        Some(Candidate {
            rows_after,
            ..candidates[number].take()?
        })
    };
    Ok(best.chosen.into_iter().filter_map(take).collect())
}

fn candidates(
    block: &mut Block,
    state: &State,
    estimator: &mut Estimator<'_, '_>,
) -> Result<Vec<Candidate>> {
    let atoms = std::mem::take(&mut block.atoms);
    let single_rows = atoms.iter().filter_map(|atom| match &atom.kind {
        AtomKind::Values(rows) if rows.len == 1 => Some(
            atom.uses
                .certain
                .iter()
                .map(|var| (*var, rows.get(*var, 0))),
        ),
        _ => None,
    });
    let constants = FxHashMap::from_iter(single_rows.flatten());
    let mut sizes = |enough: f64| -> Result<Vec<Size>> {
        let size = |atom: &Atom| match &atom.kind {
            // The matches of a known term can be counted, and may be far from the average.
            AtomKind::Scan(scan)
                if atom
                    .uses
                    .certain
                    .iter()
                    .any(|var| constants.contains_key(var)) =>
            {
                let known = |slot: Slot| {
                    slot.variable()
                        .and_then(|var| constants.get(&var))
                        .map_or(slot, |id| Slot::Constant(*id))
                };
                let mut size = estimator.scan(
                    &Scan {
                        slots: scan.slots.map(known),
                        graph: scan.graph.clone(),
                        ranges: None,
                    },
                    enough,
                )?;
                atom.uses
                    .certain
                    .iter()
                    .for_each(|var| _ = size.values.entry(*var).or_insert(1.0));
                Ok(size)
            }
            _ => estimator.atom(atom, enough),
        };
        atoms.iter().map(size).collect()
    };
    let mut first = sizes(FIRST_COUNT)?;
    let sources = atoms
        .iter()
        .zip(&first)
        .filter(|(atom, _)| !atom.is_derived())
        .map(|(_, size)| size.rows);
    let enough = sources
        .chain((!state.is_single).then_some(state.size.rows))
        .fold(FIRST_COUNT, f64::min)
        * LARGE_FACTOR;
    let is_only_read = atoms.len() == 1 && block.modifiers.is_empty();
    if enough > 2.0 * FIRST_COUNT
        && !is_only_read
        && first.iter().any(|size| size.rows >= FIRST_COUNT)
    {
        first = sizes((enough as u64).next_power_of_two() as f64)?;
    }
    let candidate = |(atom, size): (Atom, Size)| {
        budget::tick()?;
        let (mut passing, mut cost) = (1.0, 1.0);
        let has_ranges = matches!(&atom.kind, AtomKind::Scan(scan) if scan.ranges.is_some());
        let own = block.modifiers.iter().filter(|modifier| {
            !modifier.reads.is_empty() && modifier.reads.is_subset(&atom.uses.certain)
        });
        for filter in own
            .filter(|_| !has_ranges && !atom.is_derived())
            .filter_map(filter_of)
        {
            cost += passing * if filter.is_cheap() { 1.0 } else { SLOW_FILTER };
            passing *= selectivity(filter);
        }
        Ok(Candidate {
            atom,
            size,
            passing,
            cost,
            rows_after: 0.0,
        })
    };
    atoms.into_iter().zip(first).map(candidate).collect()
}

fn can_follow(atom: &Atom, size: &Size) -> bool {
    match &atom.kind {
        AtomKind::Alias(a, b) => size.binds(*a) || size.binds(*b),
        AtomKind::TripleTerm(var, parts) => {
            size.binds(*var)
                || parts
                    .iter()
                    .all(|part| part.variable().is_none_or(|var| size.binds(var)))
        }
        _ => true,
    }
}

impl Trial {
    /// Adds the other atoms, each time the one that leaves the fewest solutions.
    fn completed(mut self, candidates: &[Candidate], state: &State) -> Result<Self> {
        let mut remaining = Vec::from_iter(0..candidates.len());
        remaining.retain(|number| self.chosen.iter().all(|(chosen, _)| chosen != number));
        while !remaining.is_empty() {
            budget::check()?;
            let rank = |number: &usize| match &candidates[*number] {
                candidate if !can_follow(&candidate.atom, &self.size) => f64::MAX,
                candidate if candidate.atom.is_derived() => 0.0,
                candidate => {
                    self.size.rows_after(&candidate.atom, &candidate.size) * candidate.passing
                }
            };
            let ranks = remaining.iter().map(rank).enumerate();
            let best = remaining.remove(
                ranks
                    .min_by(|(_, a), (_, b)| a.total_cmp(b))
                    .map_or(0, |(place, _)| place),
            );
            self.add(best, &candidates[best], state);
        }
        Ok(self)
    }

    fn add(
        &mut self,
        number: usize,
        Candidate {
            atom,
            size,
            passing,
            cost,
            ..
        }: &Candidate,
        state: &State,
    ) {
        let (inputs, keys) = (
            self.size.rows,
            Vec::from_iter(
                size.values
                    .keys()
                    .copied()
                    .filter(|var| self.size.binds(*var)),
            ),
        );
        let by_table = size.rows * TABLE_ROW + inputs;
        self.cost += match &atom.kind {
            _ if keys.is_empty() && inputs <= 1.0 => 0.0,
            AtomKind::Alias(..) | AtomKind::TripleTerm(..) | AtomKind::Graphs(_) => inputs,
            AtomKind::Values(_) | AtomKind::Subquery(..) => by_table,
            AtomKind::Nested(block) if !state.can_extend(block) => by_table,
            AtomKind::Scan(_) if keys.iter().any(|key| self.sorted_by.contains(key)) => {
                self.sorted_by.retain(|var| keys.contains(var));
                inputs * NEXT_KEY
            }
            AtomKind::Scan(_) => by_table.min(inputs * ANY_KEY),
            _ => inputs * ANY_KEY,
        };
        if let AtomKind::Scan(scan) = &atom.kind
            && inputs <= 1.0
        {
            let [subject, _, object, _] = scan.variables();
            self.sorted_by = subject
                .filter(|_| scan.ranges.is_none())
                .into_iter()
                .chain(object)
                .collect();
        }
        self.size.join(atom, size);
        self.cost += self.size.rows * cost;
        self.size.rows *= passing;
        self.chosen.push((number, self.size.rows));
    }
}
