//! Estimates how many solutions a pattern has.

use std::collections::BTreeMap;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use valise_store::quads::{Estimate, KeyOrder, Pattern, TermId};
use valise_system::budget;

use super::block::{Atom, AtomKind, Block, ModifierKind, Operation, Path, Scan};
use crate::Result;
use crate::batch::Var;
use crate::context::Context;
use crate::expression::{Expr, Operator};
use crate::functions::Comparison;

/// At first, a pattern's matches are counted only up to this number.
pub const FIRST_COUNT: f64 = 16_384.0;
/// An empty result must not make all later steps look free.
const MIN_ROWS: f64 = 0.1;
/// Guesses, where the index has no counts: the properties in use, the nodes that a repeated path
/// reaches from each node, and the share of its edges that it follows from a constant.
const PROPERTIES: f64 = 50.0;
const PATH_REACH: f64 = 4.0;
const PATH_SHARE: f64 = 0.1;
const MANY_NODES: f64 = 1e7;

#[derive(Clone)]
pub struct Size {
    pub rows: f64,
    /// For each variable that is always bound, the number of values that it is drawn from.
    pub values: BTreeMap<Var, f64>,
}

pub struct Estimator<'c, 'a> {
    context: &'c Context<'a>,
    known: FxHashMap<Question, Estimate>,
}

/// The address of a graph set, the constants, the key order and the limit on counting.
type Question = (usize, [Option<TermId>; 3], u8, u64);

impl Size {
    pub fn single() -> Self {
        Self {
            rows: 1.0,
            values: BTreeMap::new(),
        }
    }

    fn of(
        rows: f64,
        variables: impl IntoIterator<Item = Var>,
        values: impl Fn(Var) -> f64,
    ) -> Self {
        Self {
            rows: rows.max(MIN_ROWS),
            values: variables
                .into_iter()
                .map(|var| (var, values(var).max(1.0)))
                .collect(),
        }
    }

    pub fn binds(&self, var: Var) -> bool {
        self.values.contains_key(&var)
    }

    pub fn values_of(&self, var: Var) -> f64 {
        self.values.get(&var).copied().unwrap_or(self.rows)
    }

    /// Assumes that the smaller set of values is part of the larger.
    pub fn rows_after(&self, atom: &Atom, other: &Self) -> f64 {
        let rows = match atom.kind {
            AtomKind::Alias(a, b) if self.binds(a) && self.binds(b) => {
                self.rows / self.values_of(a).max(self.values_of(b))
            }
            AtomKind::Alias(..) | AtomKind::TripleTerm(..) => self.rows,
            _ => {
                let shared = other
                    .values
                    .iter()
                    .filter_map(|(var, values)| Some(self.values.get(var)?.max(*values)));
                self.rows * other.rows / shared.product::<f64>()
            }
        };
        rows.clamp(MIN_ROWS, 1e30)
    }

    pub fn join(&mut self, atom: &Atom, other: &Self) {
        self.rows = self.rows_after(atom, other);
        let inherited = match atom.kind {
            AtomKind::Alias(a, b) => Some(self.values_of(a).min(self.values_of(b))),
            AtomKind::TripleTerm(..) => Some(self.rows),
            _ => None,
        };
        for (var, values) in &other.values {
            let values = inherited.unwrap_or(*values).max(1.0);
            self.values
                .entry(*var)
                .and_modify(|known| *known = known.min(values))
                .or_insert(values);
        }
    }
}

/// Guesses the share of solutions that pass a filter.
pub fn selectivity(filter: &Expr) -> f64 {
    match filter {
        Expr::Apply(Operator::Not, operands) => 1.0 - selectivity(&operands[0]).min(0.9),
        Expr::Apply(
            Operator::Compare(Comparison::Equal)
            | Operator::SameTerm
            | Operator::In
            | Operator::InIris(_),
            _,
        ) => 0.1,
        Expr::Apply(Operator::Matches(_), _) => 0.1,
        _ => 0.4,
    }
}

impl<'c, 'a> Estimator<'c, 'a> {
    pub fn new(context: &'c Context<'a>) -> Self {
        Self {
            context,
            known: FxHashMap::default(),
        }
    }

    pub fn atom(&mut self, atom: &Atom, enough: f64) -> Result<Size> {
        budget::tick()?;
        let certain = atom.uses.certain.iter().copied();
        Ok(match &atom.kind {
            AtomKind::Scan(scan) => self.scan(scan, enough)?,
            AtomKind::Path(path) => self.path(path, certain, enough)?,
            AtomKind::Values(rows) => Size::of(rows.len as f64, certain, |_| rows.len as f64),
            AtomKind::Graphs(_) => {
                let count = self.context.graphs.listed.graph_count() as f64;
                Size::of(count, certain, |_| count)
            }
            AtomKind::Alias(..) | AtomKind::TripleTerm(..) => Size::of(1.0, certain, |_| 1.0),
            AtomKind::Nested(block) => self.block(block, enough)?,
            AtomKind::Set(block, variables) => {
                let mut size = self.block(block, enough)?;
                size.values.retain(|var, _| variables.contains(var));
                size
            }
            AtomKind::Union(branches) => {
                let sizes = branches
                    .iter()
                    .map(|branch| self.block(branch, enough))
                    .collect::<Result<Vec<_>>>()?;
                let sum = |count: &dyn Fn(&Size) -> f64| sizes.iter().map(count).sum();
                Size::of(sum(&|size| size.rows), certain, |var| {
                    sum(&|size| size.values_of(var))
                })
            }
            AtomKind::Subquery(input, operation) => {
                let input = self.block(input, enough)?;
                let rows = input.rows.min(match operation {
                    Operation::Group(keys, _) | Operation::Distinct(keys) => {
                        keys.iter().map(|key| input.values_of(*key)).product()
                    }
                    Operation::Sort { limit, .. } | Operation::Slice { length: limit, .. } => {
                        limit.map_or(f64::MAX, |limit| limit as f64)
                    }
                });
                Size::of(rows, certain, |var| input.values_of(var).min(rows))
            }
        })
    }

    fn block(&mut self, block: &Block, enough: f64) -> Result<Size> {
        let mut size = Size::single();
        for is_derived in [false, true] {
            for atom in block
                .atoms
                .iter()
                .filter(|atom| atom.is_derived() == is_derived)
            {
                size.join(atom, &self.atom(atom, enough)?);
            }
        }
        for modifier in &block.modifiers {
            if let ModifierKind::Filter(filter) = &modifier.kind {
                size.rows *= selectivity(filter);
            }
        }
        Ok(size)
    }

    fn path(
        &mut self,
        path: &Path,
        certain: impl Iterator<Item = Var>,
        enough: f64,
    ) -> Result<Size> {
        let edge = self.block(&path.edge, enough)?;
        if path.ends.iter().any(|end| end.constant().is_some()) {
            let rows = 1.0 + edge.rows * PATH_SHARE;
            return Ok(Size::of(rows, certain, |_| rows));
        }
        let nodes = if path.nodes.is_some() {
            MANY_NODES
        } else {
            edge.values_of(path.edge_ends[0])
        };
        let reach = if path.repeats { PATH_REACH } else { 1.0 };
        Ok(Size::of(edge.rows.max(nodes) * reach, certain, |_| nodes))
    }

    pub fn scan(&mut self, scan: &Scan, enough: f64) -> Result<Size> {
        let (terms, graphs) = (scan.constants(), &scan.graph.graphs);
        let known = terms.iter().flatten().count();
        let (mut rows, mut values) = (0_f64, BTreeMap::new());
        for order in KeyOrder::starting_with(terms.map(|term| term.is_some())) {
            let next = scan.variables()[order.positions()[known]].filter(|_| known < 3);
            let is_repeated = next.map_or(rows > 0.0, |var| values.contains_key(&var));
            if is_repeated || (scan.ranges.is_some() && order != KeyOrder::Posg) {
                continue;
            }
            let (key, pattern) = (
                (
                    Arc::as_ptr(graphs) as usize,
                    terms,
                    order as u8,
                    enough as u64,
                ),
                Pattern {
                    terms,
                    ranges: scan.ranges.as_deref(),
                },
            );
            let estimate = match self.known.get(&key).filter(|_| scan.ranges.is_none()) {
                Some(estimate) => *estimate,
                None => self.context.estimate(graphs, pattern, order, enough)?,
            };
            self.known
                .extend(scan.ranges.is_none().then_some((key, estimate)));
            rows = rows.max(estimate.rows);
            values.extend(next.map(|var| (var, estimate.distinct)));
        }
        let added = self.context.added(terms, graphs).len() as f64;
        let [_, property, _, graph] = scan.variables();
        let guess = |var: Var| match Some(var) {
            var if var == property => rows.min(PROPERTIES),
            var if var == graph => rows.min(graphs.graph_count() as f64),
            _ => rows,
        };
        Ok(Size::of(
            rows + added,
            scan.variables().into_iter().flatten(),
            |var| values.get(&var).copied().unwrap_or_else(|| guess(var)) + added,
        ))
    }
}

impl Atom {
    /// Returns whether it only computes variables from others.
    pub fn is_derived(&self) -> bool {
        matches!(self.kind, AtomKind::Alias(..) | AtomKind::TripleTerm(..))
    }
}
