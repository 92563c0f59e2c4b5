//! Decides how early a filter or another modifier may be applied.

use std::collections::VecDeque;

use super::State;
use crate::batch::Var;
use crate::plan::block::{Modifier, ModifierKind, Test};
use crate::plan::filters::filter_of;
use crate::plan::join_order::Candidate;

/// Returns the first modifier that can be applied before the remaining atoms, and is worth it.
pub(super) fn ready(
    pending: &[Modifier],
    atoms: &VecDeque<Candidate>,
    state: &State,
) -> Option<usize> {
    let will_shrink = atoms
        .iter()
        .any(|next| next.rows_after < state.size.rows / 2.0);
    (0..pending.len()).find(|place| {
        let (earlier, modifier, later) =
            (&pending[..*place], &pending[*place], &pending[*place + 1..]);
        let is_worth_it = match &modifier.kind {
            ModifierKind::Filter(filter) => filter.is_cheap() || !will_shrink,
            ModifierKind::Minus(..) | ModifierKind::Exists(_, Test::KeepIf(_)) => !will_shrink,
            ModifierKind::Bind(var, _) => {
                !will_shrink
                    && later
                        .iter()
                        .any(|filter| filter_of(filter).is_some() && filter.reads.contains(var))
            }
            _ => false,
        };
        let is_settled = |var: &Var| is_settled(*var, earlier, atoms, state);
        is_worth_it
            && !modifier.is_volatile
            && modifier
                .reads
                .iter()
                .chain(&modifier.writes)
                .all(is_settled)
            && can_overtake(modifier, earlier)
    })
}

/// Returns whether nothing that is still to come can change a variable.
pub(super) fn is_settled(
    var: Var,
    earlier: &[Modifier],
    atoms: &VecDeque<Candidate>,
    state: &State,
) -> bool {
    let is_bound_later = || {
        earlier
            .iter()
            .rev()
            .any(|modifier| modifier.writes.contains(&var))
            || atoms
                .iter()
                .any(|next| next.atom.uses.possible.contains(&var))
    };
    state.size.binds(var) || !is_bound_later()
}

pub(super) fn can_overtake(modifier: &Modifier, earlier: &[Modifier]) -> bool {
    let is_unaffected = |other: &Modifier| {
        other.reads.is_disjoint(&modifier.writes) && other.writes.is_disjoint(&modifier.writes)
    };
    modifier.writes.is_empty() || earlier.iter().all(is_unaffected)
}
