//! Works backwards through a plan, to find which variables and duplicates each step may drop.

use valise_system::budget;

use super::block::{AggregateKind, Operation};
use super::steps::{Action, Join, Pipeline, Step};
use crate::Result;
use crate::batch::{Var, Vars};

/// What the receiver of some solutions needs.
#[derive(Clone)]
pub struct Demand {
    pub live: Vars,
    /// Whether it does not matter how often a solution occurs.
    pub is_set: bool,
    /// Whether it takes only some solutions. Their order must then be the same in every run.
    pub is_limited: bool,
}

impl Demand {
    fn set_of(variables: impl IntoIterator<Item = Var>) -> Self {
        Self {
            live: variables.into_iter().collect(),
            is_set: true,
            is_limited: false,
        }
    }
}

pub fn pipeline(pipeline: &mut Pipeline, demand: Demand) -> Result<()> {
    pipeline.is_sequential |= steps(&mut pipeline.steps, demand)?.is_limited;
    Ok(())
}

/// Returns what the steps need of their input.
fn steps(all: &mut Vec<Step>, mut demand: Demand) -> Result<Demand> {
    let (mut reversed, mut is_joined_later) = (Vec::new(), false);
    while let Some(mut step) = all.pop() {
        budget::tick()?;
        if matches!(step.action, Action::Bind(var, ..) if !demand.live.contains(&var) && !step.reads.contains(&var))
        {
            continue;
        }
        let is_scan = matches!(step.action, Action::Scan(_));
        // Duplicates arise where a variable is dropped, and later joins would multiply them.
        let reduces =
            demand.is_set && is_joined_later && is_scan && !step.reads.is_subset(&demand.live);
        (step.kept, step.is_set, step.is_limited) = (
            Vec::from_iter(demand.live.iter().copied()),
            demand.is_set,
            demand.is_limited,
        );
        if reduces {
            reversed.push(Step {
                kept: step.kept.clone(),
                ..Step::new(Action::Reduce, Vars::new(), step.estimate)
            });
        }
        is_joined_later |= matches!(
            step.action,
            Action::Scan(_) | Action::Path(_) | Action::Union(_) | Action::Set { .. }
        );
        action(&mut step.action, &mut demand)?;
        demand.live.extend(&step.reads);
        reversed.push(step);
    }
    all.extend(reversed.into_iter().rev());
    Ok(demand)
}

fn action(action: &mut Action, demand: &mut Demand) -> Result<()> {
    match action {
        Action::Filter(expr) | Action::Bind(_, expr, _) => demand.is_set &= !expr.is_volatile(),
        Action::Union(branches) => {
            let after = demand.clone();
            for branch in branches {
                let before = steps(branch, after.clone())?;
                demand.live.extend(before.live);
                demand.is_set &= before.is_set;
            }
        }
        Action::Optional { steps: inner, row } => {
            demand.live.insert(*row);
            *demand = steps(inner, demand.clone())?;
            demand.live.remove(row);
        }
        Action::Set {
            steps: inner,
            row,
            keys,
        } => {
            let mut within = Demand {
                is_set: true,
                ..demand.clone()
            };
            if !demand.is_set {
                within.live.extend(keys.iter().chain([&*row]));
            }
            demand.live = steps(inner, within)?.live;
            demand.live.remove(row);
        }
        Action::Exists {
            steps: inner, row, ..
        } => drop(steps(inner, Demand::set_of([*row]))?),
        Action::Path(path) => {
            steps(&mut path.edge, Demand::set_of(path.edge_ends))?;
            if let Some((is_node, var)) = &mut path.is_node {
                steps(is_node, Demand::set_of([*var]))?;
            }
        }
        Action::Join(join) => self::join(join, demand.clone())?,
        Action::Minus(right, _) => join(right, Demand::set_of([]))?,
        _ => {}
    }
    Ok(())
}

fn join(join: &mut Join, mut demand: Demand) -> Result<()> {
    demand.live.extend(&join.shared);
    match &join.operation {
        None => {}
        Some(Operation::Slice { .. }) => (demand.is_set, demand.is_limited) = (false, true),
        Some(Operation::Distinct(variables)) => {
            demand = Demand {
                is_limited: demand.is_limited,
                ..Demand::set_of(variables.iter().copied())
            }
        }
        Some(Operation::Sort { keys, limit }) => {
            demand.live.extend(keys.iter().map(|key| key.variable));
            demand = Demand {
                is_set: demand.is_set && limit.is_none(),
                is_limited: false,
                ..demand
            };
        }
        Some(Operation::Group(keys, aggregates)) => {
            let arguments = || aggregates.iter().flat_map(|aggregate| &aggregate.arguments);
            demand = Demand::set_of(
                keys.iter()
                    .copied()
                    .chain(arguments().flat_map(|argument| argument.variables())),
            );
            demand.is_set = aggregates
                .iter()
                .all(|aggregate| aggregate.is_distinct || aggregate.function.ignores_duplicates())
                && !arguments().any(|argument| argument.is_volatile());
            join.input.is_sequential |= aggregates
                .iter()
                .any(|aggregate| matches!(aggregate.function, AggregateKind::Concat(_)));
        }
    }
    pipeline(&mut join.input, demand)
}
