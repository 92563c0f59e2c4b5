//! Plans the part of a block that shares no variable with the solutions so far.

use std::collections::VecDeque;

use valise_system::budget;

use super::placement::{can_overtake, is_settled};
use super::{Scheduler, State};
use crate::Result;
use crate::batch::{Var, Vars};
use crate::expression::{Expr, Operator};
use crate::functions::Comparison;
use crate::plan::block::{AtomKind, Block, Modifier, ModifierKind};
use crate::plan::filters::filter_of;
use crate::plan::join_order::Candidate;
use crate::plan::steps::Step;

impl Scheduler<'_, '_> {
    /// If the next atoms share no variable with the solutions so far, evaluates them once, on their
    /// own. An equality between the two sides then becomes a hash join.
    pub(super) fn unconnected(
        &mut self,
        atoms: &mut VecDeque<Candidate>,
        pending: &mut Vec<Modifier>,
        state: &mut State,
    ) -> Result<Option<Vec<Step>>> {
        let Some(first) = atoms
            .front()
            .filter(|_| !state.is_single && !state.possible.is_empty())
        else {
            return Ok(None);
        };
        let (mut variables, mut count) = (first.atom.uses.mentioned.clone(), 0);
        while variables.is_disjoint(&state.possible) && count < variables.len() {
            budget::tick()?;
            count = variables.len();
            let linked = Vec::from_iter(
                atoms
                    .iter()
                    .filter(|next| !next.atom.uses.mentioned.is_disjoint(&variables)),
            );
            variables.extend(
                linked
                    .into_iter()
                    .flat_map(|next| &next.atom.uses.mentioned),
            );
        }
        if variables.is_empty() || !variables.is_disjoint(&state.possible) {
            return Ok(None);
        }
        let is_part = |next: &Candidate| !next.atom.uses.mentioned.is_disjoint(&variables);
        let mut own = Vars::from_iter(
            atoms
                .iter()
                .filter(|next| is_part(next))
                .flat_map(|next| next.atom.uses.certain.iter().copied()),
        );
        let mut moves = vec![false; pending.len()];
        for (place, modifier) in pending.iter().enumerate() {
            let is_simple = matches!(
                modifier.kind,
                ModifierKind::Filter(_) | ModifierKind::Bind(..)
            ) && !modifier.is_volatile;
            moves[place] = is_simple
                && !modifier.reads.is_empty()
                && modifier.reads.is_subset(&own)
                && can_overtake(modifier, &pending[..place]);
            own.extend(modifier.writes.iter().filter(|_| moves[place]));
        }
        let link = pending.iter().enumerate().find_map(|(place, modifier)| {
            let Expr::Apply(Operator::Compare(Comparison::Equal) | Operator::SameTerm, operands) =
                filter_of(modifier)?
            else {
                return None;
            };
            let is_known = |var: &Var| {
                state.possible.contains(var) && is_settled(*var, &pending[..place], atoms, state)
            };
            [[0, 1], [1, 0]]
                .into_iter()
                .map(|sides| sides.map(|side| &operands[side]))
                .find_map(|sides| {
                    let [outer, inner] = sides.map(Expr::variables);
                    let links = !outer.is_empty()
                        && outer.iter().all(is_known)
                        && !inner.is_empty()
                        && inner.is_subset(&own);
                    links.then(|| {
                        sides.map(|side| Expr::Apply(Operator::EqualityKey, vec![side.clone()]))
                    })
                })
        });
        let is_trivial =
            atoms.iter().filter(|next| is_part(next)).count() == 1 && !moves.contains(&true);
        if link.is_none() && (is_trivial || state.size.rows <= 1.0) {
            return Ok(None);
        }
        let (mut block, mut steps, mut moves) = (Block::default(), Vec::new(), moves.into_iter());
        let (parts, others): (VecDeque<_>, _) = atoms.drain(..).partition(is_part);
        *atoms = others;
        parts.into_iter().for_each(|part| block.push(part.atom));
        pending
            .extract_if(.., |_| moves.next() == Some(true))
            .for_each(|modifier| block.modify(modifier));
        let inputs = state.size.rows;
        if let Some([outer, inner]) = link.clone() {
            let key = self.variables.hidden();
            let bind = |expr| Modifier {
                text: "the key of an equality".to_owned(),
                ..ModifierKind::Bind(key, expr).into()
            };
            steps = self.modifier(bind(outer), state)?;
            block.modify(bind(inner));
        }
        // This keeps it from being planned as an extension of each solution.
        block.is_volatile = true;
        steps.extend(self.lone_atom(AtomKind::Nested(Box::new(block)), state)?);
        if link.is_some() {
            state.size.rows = inputs.max(state.size.rows / inputs);
            steps
                .last_mut()
                .into_iter()
                .for_each(|join| join.estimate = state.size.rows);
        }
        Ok(Some(steps))
    }
}
