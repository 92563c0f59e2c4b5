//! The planner. `lower` turns algebra into blocks, `schedule` orders each block into steps by the
//! estimates of `size`, and `prune` tells each step what the later ones need.

mod block;
mod filters;
mod join_order;
mod lower;
mod lower_expressions;
mod lower_inferred;
mod lower_triples;
pub(crate) mod ontology;
mod prune;
mod schedule;
mod size;
mod steps;
mod variables;

use oxiri::Iri;
use oxrdf::Variable;
use spargebra::algebra::GraphPattern;

pub use block::{Aggregate, AggregateKind, Operation, Scan, Slot, SortKey, Test};
pub use steps::{Action, Join, PathStep, Pipeline, ScanStep, Step};
pub use variables::Variables;

use crate::Result;
use crate::batch::Var;
use crate::context::Context;
use lower::Lowering;
use prune::Demand;
use schedule::{Scheduler, State};

pub struct Plan {
    pub pipeline: Pipeline,
    pub outputs: Vec<Var>,
    pub variables: Variables,
}

/// What the receiver of a plan's solutions needs.
#[derive(Clone, Copy, PartialEq)]
pub enum Need {
    All,
    /// It does not matter how often a solution occurs.
    Distinct,
    /// It only matters whether there is a solution.
    Any,
}

impl Plan {
    pub fn new(
        context: &Context<'_>,
        pattern: &GraphPattern,
        base: Option<&Iri<String>>,
        outputs: &[Variable],
        need: Need,
    ) -> Result<Self> {
        let mut lowering = Lowering::new(context, base)?;
        let block = lowering.pattern(pattern)?;
        let mut variables = lowering.variables;
        let outputs = Vec::from_iter(
            outputs
                .iter()
                .map(|output| variables.named(output.as_str())),
        );
        let mut pipeline =
            Scheduler::new(context, &mut variables).pipeline(block, &mut State::start())?;
        let live = outputs.iter().copied().collect();
        prune::pipeline(
            &mut pipeline,
            Demand {
                live,
                is_set: need != Need::All,
                is_limited: need == Need::Any,
            },
        )?;
        context.terms.check()?;
        Ok(Self {
            pipeline,
            outputs,
            variables,
        })
    }
}
