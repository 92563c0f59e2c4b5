//! A pattern as the planner sees it: atoms that may be joined in any order, and then modifiers.

use std::ops::RangeInclusive;
use std::sync::Arc;

use valise_store::quads::{GraphSet, TermId};

use crate::batch::{Batch, Var, Vars};
use crate::expression::Expr;
use crate::terms::Identity;

#[derive(Clone, Default)]
pub struct Block {
    pub atoms: Vec<Atom>,
    pub modifiers: Vec<Modifier>,
    pub uses: Uses,
    /// The variables that a modifier depends on and that the atoms may leave unbound. Unless one of
    /// these is bound beforehand, the block can extend solutions instead of being joined with them.
    pub sensitive: Vars,
    /// Whether two evaluations may differ.
    pub is_volatile: bool,
}

#[derive(Clone, Default)]
pub struct Uses {
    /// The variables that every solution binds.
    pub certain: Vars,
    /// Those that some solution may bind.
    pub possible: Vars,
    /// Those that occur at all.
    pub mentioned: Vars,
}

#[derive(Clone)]
pub struct Atom {
    pub kind: AtomKind,
    pub uses: Uses,
}

#[derive(Clone)]
pub enum AtomKind {
    Scan(Scan),
    Path(Box<Path>),
    Values(Batch),
    /// Binds a variable to the name of each graph.
    Graphs(Var),
    /// The variables are the same term. Another atom binds at least one of them.
    Alias(Var, Var),
    /// The variable is the triple term of these parts. Another atom binds it.
    TripleTerm(Var, [Slot; 3]),
    Union(Vec<Block>),
    /// A block that could not be merged into the one around it.
    Nested(Box<Block>),
    /// The distinct values that a block gives to some variables, which it always binds. Unlike a subquery, it can
    /// extend earlier solutions.
    Set(Box<Block>, Vec<Var>),
    Subquery(Box<Block>, Operation),
}

#[derive(Clone, Copy, PartialEq)]
pub enum Slot {
    Constant(TermId),
    Variable(Var),
}

#[derive(Clone)]
pub struct ActiveGraph {
    pub graphs: Arc<GraphSet>,
    /// Within `GRAPH ?g`, a hidden variable for the graph's name.
    pub variable: Option<Var>,
}

/// A triple pattern in which no variable occurs twice.
#[derive(Clone)]
pub struct Scan {
    pub slots: [Slot; 3],
    pub graph: ActiveGraph,
    /// The objects outside these ranges would fail a filter.
    pub ranges: Option<Vec<RangeInclusive<TermId>>>,
}

/// The distinct pairs of nodes that are linked by one edge, or by any number of them.
#[derive(Clone)]
pub struct Path {
    pub ends: [Slot; 2],
    /// The pattern of an edge, and its variables for the two ends.
    pub edge: Block,
    pub edge_ends: [Var; 2],
    /// If a path may have no edges, the pattern that binds a variable to every node.
    pub nodes: Option<(Block, Var)>,
    pub repeats: bool,
    pub graph: Option<Var>,
    pub text: String,
}

/// What a subquery does with all its solutions.
#[derive(Clone)]
pub enum Operation {
    Group(Vec<Var>, Vec<Aggregate>),
    Sort {
        keys: Vec<SortKey>,
        limit: Option<usize>,
    },
    Distinct(Vec<Var>),
    Slice {
        start: usize,
        length: Option<usize>,
    },
}

#[derive(Clone, Copy)]
pub struct SortKey {
    pub variable: Var,
    pub is_descending: bool,
}

#[derive(Clone)]
pub struct Aggregate {
    pub variable: Var,
    pub function: AggregateKind,
    /// One, except for `COUNT(*)`. With `DISTINCT`, that has every variable.
    pub arguments: Vec<Expr>,
    pub is_distinct: bool,
    pub identity: Identity,
}

#[derive(Clone, PartialEq)]
pub enum AggregateKind {
    CountRows,
    Count,
    Sum,
    Average,
    Min,
    Max,
    Sample,
    Concat(String),
}

#[derive(Clone)]
pub struct Modifier {
    pub kind: ModifierKind,
    pub reads: Vars,
    pub writes: Vars,
    pub is_volatile: bool,
    /// The expression as it was written, if the plan will be shown.
    pub text: String,
}

#[derive(Clone)]
pub enum ModifierKind {
    Filter(Expr),
    Bind(Var, Expr),
    /// The right side, and the conditions that may also read the left.
    Optional(Box<Block>, Vec<Modifier>),
    /// The right side, and the active graph's variable. The shared variables are those read.
    Minus(Box<Block>, Option<Var>),
    Exists(Box<Block>, Test),
    Lateral(Box<Block>),
}

/// What to do with the outcome of `EXISTS`.
#[derive(Clone, Copy)]
pub enum Test {
    KeepIf(bool),
    Bind(Var),
}

impl Slot {
    pub fn variable(self) -> Option<Var> {
        match self {
            Self::Variable(var) => Some(var),
            Self::Constant(_) => None,
        }
    }

    pub fn constant(self) -> Option<TermId> {
        match self {
            Self::Constant(id) => Some(id),
            Self::Variable(_) => None,
        }
    }
}

impl Scan {
    pub fn constants(&self) -> [Option<TermId>; 3] {
        self.slots.map(Slot::constant)
    }

    /// Returns the variables of subject, predicate, object and graph.
    pub fn variables(&self) -> [Option<Var>; 4] {
        let [subject, predicate, object] = self.slots.map(Slot::variable);
        [subject, predicate, object, self.graph.variable]
    }
}

impl Uses {
    fn binding(variables: impl IntoIterator<Item = Var>) -> Self {
        let certain = Vars::from_iter(variables);
        Self {
            possible: certain.clone(),
            mentioned: certain.clone(),
            certain,
        }
    }

    pub fn add(&mut self, other: &Self) {
        self.certain.extend(&other.certain);
        self.possible.extend(&other.possible);
        self.mentioned.extend(&other.mentioned);
    }
}

impl From<AtomKind> for Atom {
    fn from(kind: AtomKind) -> Self {
        let in_slots =
            |slots: &[Slot]| Vec::from_iter(slots.iter().filter_map(|slot| slot.variable()));
        let uses = match &kind {
            AtomKind::Scan(scan) => Uses::binding(scan.variables().into_iter().flatten()),
            AtomKind::Path(path) => {
                Uses::binding(in_slots(&path.ends).into_iter().chain(path.graph))
            }
            AtomKind::Graphs(var) => Uses::binding([*var]),
            AtomKind::Alias(a, b) => Uses::binding([*a, *b]),
            AtomKind::TripleTerm(var, parts) => {
                Uses::binding(in_slots(parts).into_iter().chain([*var]))
            }
            AtomKind::Values(rows) => {
                let is_filled =
                    |var: &Var| !rows.ids(*var).contains(&valise_store::quads::ids::UNBOUND);
                Uses {
                    certain: rows.variables().filter(is_filled).collect(),
                    ..Uses::binding(rows.variables())
                }
            }
            AtomKind::Union(branches) => {
                let mut uses = Uses::default();
                branches.iter().for_each(|branch| uses.add(&branch.uses));
                branches
                    .iter()
                    .for_each(|branch| uses.certain = &uses.certain & &branch.uses.certain);
                uses
            }
            AtomKind::Subquery(input, Operation::Group(keys, aggregates)) => {
                let mut uses = Uses::binding(
                    keys.iter()
                        .copied()
                        .chain(aggregates.iter().map(|aggregate| aggregate.variable)),
                );
                uses.certain.retain(|var| input.uses.certain.contains(var));
                let is_certain = |aggregate: &&Aggregate| match (
                    &aggregate.function,
                    &aggregate.arguments[..],
                ) {
                    (AggregateKind::CountRows | AggregateKind::Count, _) => true,
                    (function, [Expr::Variable(var)]) => {
                        function.ignores_duplicates()
                            && !keys.is_empty()
                            && input.uses.certain.contains(var)
                    }
                    _ => false,
                };
                uses.certain.extend(
                    aggregates
                        .iter()
                        .filter(is_certain)
                        .map(|aggregate| aggregate.variable),
                );
                uses.mentioned.extend(&input.uses.mentioned);
                uses
            }
            AtomKind::Subquery(input, Operation::Distinct(variables)) => {
                let kept = Vars::from_iter(variables.iter().copied());
                let Uses {
                    certain,
                    possible,
                    mentioned,
                } = &input.uses;
                Uses {
                    certain: certain & &kept,
                    possible: possible & &kept,
                    mentioned: mentioned.clone(),
                }
            }
            AtomKind::Set(_, variables) => Uses::binding(variables.iter().copied()),
            AtomKind::Nested(block) | AtomKind::Subquery(block, _) => block.uses.clone(),
        };
        Self { kind, uses }
    }
}

impl From<ModifierKind> for Modifier {
    fn from(kind: ModifierKind) -> Self {
        let (reads, writes, is_volatile) = match &kind {
            ModifierKind::Filter(expr) => (expr.variables(), Vars::new(), expr.is_volatile()),
            ModifierKind::Bind(var, expr) => {
                (expr.variables(), Vars::from([*var]), expr.is_volatile())
            }
            ModifierKind::Optional(right, conditions) => {
                let mut reads = right.uses.possible.clone();
                reads.extend(conditions.iter().flat_map(|condition| &condition.reads));
                (
                    reads,
                    right.uses.possible.clone(),
                    conditions.iter().any(|condition| condition.is_volatile),
                )
            }
            ModifierKind::Minus(right, _) => (right.uses.possible.clone(), Vars::new(), false),
            ModifierKind::Exists(inner, test) => {
                let writes = if let Test::Bind(var) = test {
                    Vars::from([*var])
                } else {
                    Vars::new()
                };
                (inner.uses.mentioned.clone(), writes, inner.is_volatile)
            }
            ModifierKind::Lateral(right) => (
                right.uses.mentioned.clone(),
                right.uses.possible.clone(),
                right.is_volatile,
            ),
        };
        Self {
            kind,
            reads,
            writes,
            is_volatile,
            text: String::new(),
        }
    }
}

impl From<AtomKind> for Block {
    fn from(kind: AtomKind) -> Self {
        let mut block = Self::default();
        block.push(kind.into());
        block
    }
}

impl Block {
    /// Adds an atom that binds no sensitive variable.
    pub fn push(&mut self, atom: Atom) {
        self.uses.add(&atom.uses);
        self.atoms.push(atom);
    }

    pub fn modify(&mut self, modifier: Modifier) {
        let used = || modifier.reads.iter().chain(&modifier.writes);
        self.sensitive
            .extend(used().filter(|var| !self.uses.certain.contains(var)));
        self.uses.mentioned.extend(used());
        if let ModifierKind::Optional(right, _) | ModifierKind::Minus(right, _) = &modifier.kind {
            self.uses.mentioned.extend(&right.uses.mentioned);
        }
        self.uses.possible.extend(&modifier.writes);
        self.is_volatile |= modifier.is_volatile;
        self.modifiers.push(modifier);
    }

    pub fn join(self, other: Self) -> Self {
        let apart = |block: Self, others: &Vars| match block.is_volatile
            || !block.sensitive.is_disjoint(others)
        {
            true => AtomKind::Nested(Box::new(block)).into(),
            false => block,
        };
        let mut left = apart(self, &other.uses.possible);
        let right = apart(other, &left.uses.possible);
        left.uses.add(&right.uses);
        left.sensitive.extend(right.sensitive);
        left.atoms.extend(right.atoms);
        left.modifiers.extend(right.modifiers);
        left
    }

    pub fn union(branches: impl IntoIterator<Item = Self>) -> Self {
        AtomKind::Union(branches.into_iter().collect()).into()
    }

    pub fn subquery(self, operation: Operation) -> Self {
        AtomKind::Subquery(Box::new(self), operation).into()
    }

    /// Returns the input and the operation, if the block is nothing but a subquery.
    pub fn as_subquery(&mut self) -> Option<(&mut Self, &mut Operation)> {
        match (&mut self.atoms[..], self.modifiers.is_empty()) {
            (
                [
                    Atom {
                        kind: AtomKind::Subquery(input, operation),
                        ..
                    },
                ],
                true,
            ) => Some((input, operation)),
            _ => None,
        }
    }
}
