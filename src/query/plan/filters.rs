//! Turns filters into work that the index can do: equality into joins, and bounds into ranges.

use std::ops::RangeInclusive;

use valise_store::quads::{OBJECT, TermId, ids};
use valise_system::budget;

use super::block::{AtomKind, Block, Modifier, ModifierKind};
use super::schedule::State;
use super::size::{Estimator, FIRST_COUNT};
use crate::Result;
use crate::batch::{Batch, Var};
use crate::expression::{Expr, Operator};
use crate::functions::{Comparison, MILLISECOND, Scale, UNIX_EPOCH, Value};

/// Reading a range sorts the solutions by object, which slows later joins. It must save this much.
const MAX_RANGE_SHARE: f64 = 0.3;

/// Replaces each filter that only requires a variable to be a certain term with an atom.
pub fn equalities_to_atoms(block: &mut Block, state: &State) {
    let is_certain = |var: &Var| block.uses.certain.contains(var) || state.size.binds(*var);
    let is_node = |var: &Var| {
        let is_in = |kind: &AtomKind| matches!(kind, AtomKind::Scan(scan) if scan.variables()[..OBJECT].contains(&Some(*var)));
        state.nodes.contains(var) || block.atoms.iter().any(|atom| is_in(&atom.kind))
    };
    let as_atom = |filter: &Expr| match filter {
        Expr::Apply(operator, operands)
            if let [Expr::Variable(a), Expr::Variable(b)] = &operands[..] =>
        {
            let is_identity = match operator {
                Operator::Compare(Comparison::Equal) => is_node(a) || is_node(b),
                other => matches!(other, Operator::SameTerm),
            };
            (is_identity && is_certain(a) && is_certain(b)).then_some(AtomKind::Alias(*a, *b))
        }
        _ => {
            let (var, mut terms) =
                allowed_terms(filter).filter(|(var, _)| block.uses.certain.contains(var))?;
            terms.sort_unstable();
            terms.dedup();
            Some(AtomKind::Values(
                Batch::of_len(terms.len()).with(var, terms),
            ))
        }
    };
    let mut atoms = Vec::new();
    let modifiers = block.modifiers.iter().map(|modifier| {
        let atom = filter_of(modifier).and_then(as_atom);
        let is_kept = atom.is_none();
        atoms.extend(atom);
        is_kept
    });
    let mut is_kept = Vec::from_iter(modifiers).into_iter();
    block.modifiers.retain(|_| is_kept.next() == Some(true));
    atoms.into_iter().for_each(|atom| block.push(atom.into()));
}

/// Returns a variable and its terms, if the filter passes exactly when it is one of them.
fn allowed_terms(filter: &Expr) -> Option<(Var, Vec<TermId>)> {
    let equal_only_to_itself = |operand: &Expr| match operand {
        Expr::Constant(id, Some(value))
            if matches!(
                **value,
                Value::Iri(_) | Value::String(_) | Value::Tagged(..)
            ) =>
        {
            Some(*id)
        }
        _ => None,
    };
    let Expr::Apply(operator, operands) = filter else {
        return None;
    };
    match (operator, &operands[..]) {
        (Operator::InIris(iris), [Expr::Variable(var)]) => Some((*var, iris.clone())),
        (Operator::SameTerm, [Expr::Variable(var), Expr::Constant(id, Some(_))]) => {
            Some((*var, vec![*id]))
        }
        (
            Operator::Compare(Comparison::Equal) | Operator::In,
            [Expr::Variable(var), others @ ..],
        ) => Some((
            *var,
            others
                .iter()
                .map(equal_only_to_itself)
                .collect::<Option<_>>()?,
        )),
        (Operator::Or, [a, b]) => {
            let ((var, mut terms), (other, more)) = (allowed_terms(a)?, allowed_terms(b)?);
            terms.extend(more);
            (var == other).then_some((var, terms))
        }
        _ => None,
    }
}

/// Limits each scan of one property to the objects that its filters may pass. The filters stay.
pub fn add_ranges(block: &mut Block, estimator: &mut Estimator<'_, '_>) -> Result<()> {
    let is_alone = block.atoms.len() == 1;
    for atom in &mut block.atoms {
        budget::tick()?;
        if let AtomKind::Scan(scan) = &mut atom.kind
            && let [Some(_), None, Some(object), _] = scan.variables()
            && let Some(ranges) = ranges_of(object, &block.modifiers)
        {
            scan.ranges = Some(ranges);
            let within = estimator.scan(scan, FIRST_COUNT * 16.0)?.rows;
            let ranges = scan.ranges.take();
            let is_narrow = is_alone
                || estimator.scan(scan, 2.0 * within / MAX_RANGE_SHARE)?.rows * MAX_RANGE_SHARE
                    >= within;
            scan.ranges = ranges.filter(|_| is_narrow);
        }
    }
    Ok(())
}

fn ranges_of(var: Var, modifiers: &[Modifier]) -> Option<Vec<RangeInclusive<TermId>>> {
    let bounds = modifiers
        .iter()
        .filter_map(|modifier| match filter_of(modifier)? {
            Expr::Apply(Operator::Compare(comparison), operands) => match &operands[..] {
                [Expr::Variable(compared), Expr::Constant(_, Some(value))] if *compared == var => {
                    Some((*comparison, value))
                }
                _ => None,
            },
            _ => None,
        });
    let (mut numbers, mut instants) = (None, None);
    for (comparison, value) in bounds {
        let instant = value
            .temporal()
            .and_then(|time| time.position())
            .filter(|(scale, _)| *scale == Scale::Instant);
        let (range, bound) = match (value.number().map(|number| number.to_double()), instant) {
            (Some(number), _) if number.is_finite() => (&mut numbers, number),
            (_, Some((_, position))) => (
                &mut instants,
                (position.saturating_sub(UNIX_EPOCH) / MILLISECOND) as f64,
            ),
            _ => continue,
        };
        let (low, high): &mut (f64, f64) = range.get_or_insert((f64::MIN / 2.0, f64::MAX / 2.0));
        if !matches!(comparison, Comparison::Less | Comparison::LessOrEqual) {
            *low = low.max(bound);
        }
        if !matches!(comparison, Comparison::Greater | Comparison::GreaterOrEqual) {
            *high = high.min(bound);
        }
    }
    // The margin covers what the conversion to milliseconds cut off.
    let margin = |bound: f64| 1.0 + bound.abs() * 1e-12;
    let instants = instants.map(|(low, high)| {
        ids::instant_ranges((low - margin(low)) as i64, (high + margin(high)) as i64)
    });
    numbers
        .map(|(low, high)| ids::number_ranges(low, high))
        .or(instants)
}

pub fn filter_of(modifier: &Modifier) -> Option<&Expr> {
    match &modifier.kind {
        ModifierKind::Filter(filter) if !modifier.is_volatile => Some(filter),
        _ => None,
    }
}
