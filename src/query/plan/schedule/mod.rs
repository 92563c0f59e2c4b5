//! Turns a block into steps. Each filter goes as early as the variables that it reads allow.

mod placement;
mod unconnected;

use std::collections::VecDeque;
use std::sync::OnceLock;
use std::sync::atomic::AtomicUsize;

use valise_store::quads::OBJECT;
use valise_system::budget;

use super::block::{Atom, AtomKind, Block, Modifier, ModifierKind, Operation, Path, Scan, Test};
use super::filters;
use super::join_order::{self, Candidate};
use super::size::{Estimator, FIRST_COUNT, Size, selectivity};
use super::steps::{Action, Join, PathStep, Pipeline, ScanStep, Step};
use super::variables::Variables;
use crate::Result;
use crate::batch::{Var, Vars};
use crate::context::Context;

use crate::table::{LazyTable, Table};

/// From this many solutions on, a path from a constant is followed once and stored.
const MANY_INPUTS: f64 = 64.0;

pub struct Scheduler<'c, 'a> {
    variables: &'c mut Variables,
    estimator: Estimator<'c, 'a>,
}

/// What is known of the solutions at one point of a plan.
#[derive(Clone)]
pub struct State {
    pub size: Size,
    pub possible: Vars,
    /// The variables that `EXISTS` or `LATERAL` substitutes. They reach into every nested pattern.
    fixed: Vars,
    /// The variables that are never literals.
    pub nodes: Vars,
    /// Whether there is at most one solution.
    pub is_single: bool,
    is_ordered: bool,
}

impl State {
    pub fn start() -> Self {
        Self {
            size: Size::single(),
            possible: Vars::new(),
            fixed: Vars::new(),
            nodes: Vars::new(),
            is_single: true,
            is_ordered: false,
        }
    }

    /// Returns whether extending these solutions with the block equals joining them with it.
    pub fn can_extend(&self, block: &Block) -> bool {
        let is_unseen = |var: &Var| !self.possible.contains(var) || self.fixed.contains(var);
        (self.is_single || !block.is_volatile) && block.sensitive.iter().all(is_unseen)
    }

    /// Returns the state of these solutions with only some of their variables.
    fn within(&self, variables: &Vars) -> Self {
        let values = variables
            .iter()
            .filter_map(|var| Some((*var, *self.size.values.get(var)?)))
            .collect();
        Self {
            size: Size {
                rows: self.size.rows,
                values,
            },
            possible: variables & &self.possible,
            fixed: variables & &self.fixed,
            nodes: variables & &self.nodes,
            is_single: false,
            is_ordered: false,
        }
    }

    fn with_bound(variables: impl IntoIterator<Item = Var>) -> Self {
        let possible = Vars::from_iter(variables);
        let size = Size {
            rows: MANY_INPUTS,
            values: possible.iter().map(|var| (*var, MANY_INPUTS)).collect(),
        };
        Self {
            size,
            possible,
            is_single: false,
            ..Self::start()
        }
    }
}

impl<'c, 'a> Scheduler<'c, 'a> {
    pub fn new(context: &'c Context<'a>, variables: &'c mut Variables) -> Self {
        Self {
            variables,
            estimator: Estimator::new(context),
        }
    }

    pub fn pipeline(&mut self, block: Block, state: &mut State) -> Result<Pipeline> {
        Ok(Pipeline {
            steps: self.steps(block, state)?,
            is_sequential: state.is_ordered,
        })
    }

    fn steps(&mut self, mut block: Block, state: &mut State) -> Result<Vec<Step>> {
        filters::equalities_to_atoms(&mut block, state);
        filters::add_ranges(&mut block, &mut self.estimator)?;
        let mut atoms = VecDeque::from(join_order::order(&mut block, state, &mut self.estimator)?);
        let (mut pending, mut steps) = (block.modifiers, Vec::new());
        loop {
            budget::tick()?;
            if let Some(place) = placement::ready(&pending, &atoms, state)
                .or((atoms.is_empty() && !pending.is_empty()).then_some(0))
            {
                steps.extend(self.modifier(pending.remove(place), state)?);
            } else if let Some(apart) = self.unconnected(&mut atoms, &mut pending, state)? {
                steps.extend(apart);
            } else if let Some(Candidate { atom, size, .. }) = atoms.pop_front() {
                let joined_next = |var: &Var| {
                    atoms
                        .iter()
                        .take(1)
                        .any(|next| next.atom.uses.certain.contains(var))
                };
                let sort_by = atom.uses.certain.iter().copied().find(joined_next);
                steps.extend(self.atom(atom, &size, sort_by, state)?);
            } else {
                return Ok(steps);
            }
        }
    }

    /// Returns the steps that join the solutions with a block, and then apply `conditions`.
    fn joined(
        &mut self,
        mut block: Block,
        conditions: Vec<Modifier>,
        state: &mut State,
    ) -> Result<Vec<Step>> {
        if !state.can_extend(&block) {
            block = AtomKind::Nested(Box::new(block)).into();
        }
        block.modifiers.extend(conditions);
        self.steps(block, state)
    }

    fn atom(
        &mut self,
        atom: Atom,
        size: &Size,
        sort_by: Option<Var>,
        state: &mut State,
    ) -> Result<Vec<Step>> {
        let (reads, mut after) = (&atom.uses.mentioned & &state.possible, state.clone());
        after.size.join(&atom, size);
        after.possible.extend(&atom.uses.possible);
        let (mut steps, mut text) = (Vec::new(), String::new());
        after.is_single &= match &atom.kind {
            AtomKind::Values(rows) => rows.len <= 1,
            AtomKind::Graphs(var) => state.size.binds(*var),
            _ => atom.is_derived(),
        };
        let action = match atom.kind {
            AtomKind::Scan(scan) => {
                after
                    .nodes
                    .extend(scan.variables()[..OBJECT].iter().flatten());
                scan_action(scan, sort_by, state.size.rows)
            }
            AtomKind::Values(rows) => {
                Action::Values(Table::new(rows, &Vec::from_iter(reads.iter().copied())))
            }
            AtomKind::Graphs(var) => Action::Graphs(var, LazyTable::default()),
            AtomKind::Alias(a, b) => Action::Alias(a, b),
            AtomKind::TripleTerm(var, parts) => Action::TripleTerm(var, parts),
            AtomKind::Union(branches) => {
                let branch = |branch| self.joined(branch, Vec::new(), &mut state.clone());
                Action::Union(branches.into_iter().map(branch).collect::<Result<_>>()?)
            }
            AtomKind::Set(block, _) => Action::Set {
                steps: self.joined(*block, Vec::new(), &mut state.clone())?,
                row: self.variables.hidden(),
                keys: atom
                    .uses
                    .certain
                    .iter()
                    .copied()
                    .filter(|var| !state.size.binds(*var))
                    .collect(),
            },
            AtomKind::Nested(block) if state.can_extend(&block) => {
                return self.steps(*block, state);
            }
            AtomKind::Nested(block) => {
                Action::Join(self.join(*block, None, &atom.uses.possible, state)?)
            }
            AtomKind::Subquery(input, mut operation) => {
                if let Operation::Group(_, aggregates) = &mut operation {
                    aggregates.iter_mut().for_each(|aggregate| {
                        aggregate.identity = self.variables.identity(aggregate.variable)
                    });
                }
                let is_sorted = matches!(operation, Operation::Sort { .. });
                let mut join = self.join(*input, Some(operation), &atom.uses.possible, state)?;
                after.is_ordered |= is_sorted || join.input.is_sequential;
                join.seeds =
                    Vec::from_iter(atom.uses.mentioned.intersection(&state.fixed).copied());
                Action::Join(join)
            }
            AtomKind::Path(path) if is_better_stored(&path, state) => Action::Join(self.join(
                AtomKind::Path(path).into(),
                None,
                &atom.uses.possible,
                &State {
                    fixed: Vars::new(),
                    ..state.clone()
                },
            )?),
            AtomKind::Path(path) => {
                text.clone_from(&path.text);
                let action = self.path(*path, &mut steps, state)?;
                steps.push(Step {
                    text,
                    ..Step::new(
                        action,
                        &atom.uses.mentioned & &state.possible,
                        after.size.rows,
                    )
                });
                *state = after;
                return Ok(steps);
            }
        };
        steps.push(Step::new(action, reads, after.size.rows));
        *state = after;
        Ok(steps)
    }

    fn lone_atom(&mut self, kind: AtomKind, state: &mut State) -> Result<Vec<Step>> {
        let atom = Atom::from(kind);
        let size = self.estimator.atom(&atom, FIRST_COUNT)?;
        self.atom(atom, &size, None, state)
    }

    /// Plans a block on its own. `outputs` are the variables that the join may bind.
    fn join(
        &mut self,
        input: Block,
        operation: Option<Operation>,
        outputs: &Vars,
        state: &State,
    ) -> Result<Box<Join>> {
        let seeds = &input.uses.mentioned & &state.fixed;
        let mut inner = State {
            is_single: true,
            ..state.within(&seeds)
        };
        inner.size.rows = 1.0;
        Ok(Box::new(Join {
            input: self.pipeline(input, &mut inner)?,
            operation,
            shared: outputs.intersection(&state.possible).copied().collect(),
            seeds: seeds.into_iter().collect(),
            is_source: state.is_single,
            table: LazyTable::default(),
        }))
    }

    /// Adds to `steps` what binds the path's start.
    fn path(&mut self, path: Path, steps: &mut Vec<Step>, state: &mut State) -> Result<Action> {
        let Path {
            mut ends,
            edge,
            mut edge_ends,
            nodes,
            repeats,
            graph,
            ..
        } = path;
        if let Some(graph) = graph.filter(|graph| !state.size.binds(*graph)) {
            steps.extend(self.lone_atom(AtomKind::Graphs(graph), state)?);
        }
        let is_known = ends.map(|end| end.variable().is_none_or(|var| state.size.binds(var)));
        if is_known == [false, true] {
            ends.reverse();
            edge_ends.reverse();
        }
        let mut needs_node = ends.iter().all(|end| end.variable().is_some());
        if let (Some(start), [false, false]) = (ends[0].variable(), is_known) {
            let (mut starts, var) = nodes
                .clone()
                .unwrap_or_else(|| (edge.clone(), edge_ends[0]));
            starts.push(AtomKind::Alias(var, start).into());
            let distinct = Operation::Distinct(Vec::from_iter(Vars::from_iter(
                [start].into_iter().chain(graph),
            )));
            // The start must not be substituted into its own candidates.
            let mut unfixed = State {
                fixed: graph
                    .into_iter()
                    .filter(|var| state.fixed.contains(var))
                    .collect(),
                ..state.clone()
            };
            steps.extend(
                self.lone_atom(AtomKind::Subquery(Box::new(starts), distinct), &mut unfixed)?,
            );
            state.possible.insert(start);
            needs_node = false;
        }
        let mut from = |block: Block, var: Var| {
            self.steps(
                block,
                &mut State::with_bound([var].into_iter().chain(graph)),
            )
        };
        Ok(Action::Path(Box::new(PathStep {
            ends,
            edge: from(edge, edge_ends[0])?,
            edge_ends,
            may_be_empty: nodes.is_some(),
            is_node: nodes
                .filter(|_| needs_node)
                .map(|(nodes, var)| from(nodes, var).map(|steps| (steps, var)))
                .transpose()?,
            repeats,
            graph,
        })))
    }

    fn modifier(
        &mut self,
        Modifier {
            kind,
            reads,
            writes,
            text,
            ..
        }: Modifier,
        state: &mut State,
    ) -> Result<Vec<Step>> {
        let mut reads = &(&reads | &writes) & &state.possible;
        let action = match kind {
            ModifierKind::Filter(filter) => {
                state.size.rows *= selectivity(&filter);
                Action::Filter(filter)
            }
            ModifierKind::Bind(var, expr) => Action::Bind(var, expr, self.variables.identity(var)),
            ModifierKind::Lateral(right) => {
                let mut inner = State {
                    fixed: &state.fixed | &reads,
                    ..state.clone()
                };
                let steps = self.steps(*right, &mut inner)?;
                *state = State {
                    fixed: std::mem::take(&mut state.fixed),
                    ..inner
                };
                return Ok(steps);
            }
            ModifierKind::Optional(right, conditions) => {
                let mut inner = state.clone();
                let steps = self.joined(*right, conditions, &mut inner)?;
                (state.size.rows, state.is_single) = (state.size.rows.max(inner.size.rows), false);
                Action::Optional {
                    steps,
                    row: self.variables.hidden(),
                }
            }
            ModifierKind::Exists(inner, test) => {
                let steps = self.steps(
                    *inner,
                    &mut State {
                        fixed: reads.clone(),
                        ..state.within(&reads)
                    },
                )?;
                state.size.rows *= if let Test::KeepIf(_) = test { 0.5 } else { 1.0 };
                Action::Exists {
                    steps,
                    row: self.variables.hidden(),
                    test,
                }
            }
            ModifierKind::Minus(right, graph) => {
                let (shared, is_certain) = (reads.clone(), |var: &Var| {
                    state.size.binds(*var) && right.uses.certain.contains(var)
                });
                reads.extend(right.uses.mentioned.intersection(&state.fixed));
                let action = match shared.iter().all(is_certain)
                    && shared.iter().any(|var| Some(*var) != graph)
                {
                    true => {
                        let steps = self.joined(*right, Vec::new(), &mut state.within(&reads))?;
                        Action::Exists {
                            steps,
                            row: self.variables.hidden(),
                            test: Test::KeepIf(false),
                        }
                    }
                    false => Action::Minus(self.join(*right, None, &shared, state)?, graph),
                };
                state.size.rows *= 0.5;
                action
            }
        };
        state.possible.extend(writes);
        Ok(vec![Step {
            text,
            ..Step::new(action, reads, state.size.rows)
        }])
    }
}

fn scan_action(scan: Scan, sort_by: Option<Var>, expected_inputs: f64) -> Action {
    let (lookups, reconsider_at) = (AtomicUsize::new(0), AtomicUsize::new(0));
    Action::Scan(Box::new(ScanStep {
        scan,
        sort_by,
        expected_inputs,
        lookups,
        reconsider_at,
        table: OnceLock::new(),
        additions: LazyTable::default(),
    }))
}

fn is_better_stored(path: &Path, state: &State) -> bool {
    let is_known = path
        .ends
        .iter()
        .all(|end| end.variable().is_none_or(|var| state.size.binds(var)));
    let has_constant = path.ends.iter().any(|end| end.constant().is_some());
    !state.is_single
        && has_constant
        && path.graph.is_none()
        && (!is_known || state.size.rows >= MANY_INPUTS)
}
