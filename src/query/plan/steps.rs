//! A plan. Each step extends or filters the solutions that it receives, and passes them to the next.

use std::sync::atomic::{AtomicU64, AtomicUsize};
use std::sync::{Arc, OnceLock};

use super::block::{Operation, Scan, Slot, Test};
use crate::batch::{Var, Vars};
use crate::expression::Expr;
use crate::table::{LazyTable, Table};
use crate::terms::Identity;

pub struct Pipeline {
    pub steps: Vec<Step>,
    /// Whether one thread must run it, because its order matters or only its start is needed.
    pub is_sequential: bool,
}

pub struct Step {
    pub action: Action,
    /// The variables of its input that it uses.
    pub reads: Vars,
    /// The variables that later steps use, sorted.
    pub kept: Vec<Var>,
    /// Whether it may leave out a solution that agrees with another in those.
    pub is_set: bool,
    /// Whether only some of its solutions are taken. Their order must then be the same in every run.
    pub is_limited: bool,
    /// The estimated number of solutions that it passes on.
    pub estimate: f64,
    pub text: String,
    /// The solutions that it passed on and the time that it took, if the plan will be shown.
    pub rows: AtomicU64,
    pub nanoseconds: AtomicU64,
}

pub enum Action {
    Scan(Box<ScanStep>),
    Path(Box<PathStep>),
    Values(Table),
    Graphs(Var, LazyTable),
    Alias(Var, Var),
    TripleTerm(Var, [Slot; 3]),
    Filter(Expr),
    Bind(Var, Expr, Identity),
    Union(Vec<Vec<Step>>),
    Join(Box<Join>),
    /// The right side, and the active graph's variable.
    Minus(Box<Join>, Option<Var>),
    /// In these two, `row` tells which input solution an inner one extends.
    Optional {
        steps: Vec<Step>,
        row: Var,
    },
    Exists {
        steps: Vec<Step>,
        row: Var,
        test: Test,
    },
    /// Extends each solution, which `row` identifies, with the distinct values that the steps give to `keys`.
    Set {
        steps: Vec<Step>,
        row: Var,
        keys: Vec<Var>,
    },
    /// Drops the duplicates within each batch.
    Reduce,
}

pub struct ScanStep {
    pub scan: Scan,
    /// The variable by which the next step would like the solutions sorted.
    pub sort_by: Option<Var>,
    pub expected_inputs: f64,
    /// The number of keys looked up in no order, and the number at which a table is next considered.
    pub lookups: AtomicUsize,
    pub reconsider_at: AtomicUsize,
    /// All matches of the pattern, once reading them is cheaper than further lookups.
    pub table: OnceLock<Arc<Table>>,
    /// The matches among the triples that are not in the index.
    pub additions: LazyTable,
}

/// Follows edges from a node that is known.
pub struct PathStep {
    pub ends: [Slot; 2],
    /// The steps that lead from the first variable to the second.
    pub edge: Vec<Step>,
    pub edge_ends: [Var; 2],
    pub may_be_empty: bool,
    /// An empty path between two variables needs a node of the graph. These steps test for one.
    pub is_node: Option<(Vec<Step>, Var)>,
    pub repeats: bool,
    pub graph: Option<Var>,
}

/// A pattern that is evaluated on its own, and then joined.
pub struct Join {
    pub input: Pipeline,
    pub operation: Option<Operation>,
    pub shared: Vec<Var>,
    /// The variables that are substituted into it. It is evaluated for each of their values.
    pub seeds: Vec<Var>,
    /// Whether it receives one solution only, so that its own need not be stored.
    pub is_source: bool,
    pub table: LazyTable,
}

impl Step {
    pub fn new(action: Action, reads: Vars, estimate: f64) -> Self {
        Self {
            action,
            reads,
            kept: Vec::new(),
            is_set: false,
            is_limited: false,
            estimate,
            text: String::new(),
            rows: AtomicU64::new(0),
            nanoseconds: AtomicU64::new(0),
        }
    }
}
