//! Joins triple patterns on term ids, with the filters and aggregates that follow them. The general
//! evaluator can do the same, but it works on one row and one decoded term at a time, and orders
//! joins by heuristics.

mod executor;
mod filter;
mod group;
mod plan;

use std::rc::Rc;

use oxrdf::{Term, Variable};
use spargebra::term::TriplePattern;

pub use filter::JoinFilter;
pub use group::{Aggregate, Grouping};

use super::dataset::Value;
use super::{GraphSet, Result, Snapshot};

/// The values of one solution, in the order of [`Join::columns`].
pub(super) type Row = Rc<[Option<Value>]>;
pub(super) type Rows<'a> = Box<dyn Iterator<Item = Result<Row>> + 'a>;

#[derive(Default)]
pub struct Join {
    /// The patterns, each with the name of its enclosing `GRAPH`. Blank nodes act as variables that
    /// have no output column.
    pub patterns: Vec<(TriplePattern, Option<Term>)>,
    /// Filters on the patterns' variables.
    pub filters: Vec<JoinFilter>,
    pub grouping: Option<Grouping>,
}

impl Join {
    /// Returns the output variables, each with whether it may be unbound.
    pub fn columns(&self) -> Vec<(&Variable, bool)> {
        match &self.grouping {
            Some(grouping) => grouping.columns().collect(),
            None => self
                .variables()
                .into_iter()
                .map(|variable| (variable, false))
                .collect(),
        }
    }

    /// Returns the distinct variables of the patterns.
    pub fn variables(&self) -> Vec<&Variable> {
        let mut variables = Vec::new();
        for place in self
            .patterns
            .iter()
            .flat_map(|pattern| plan::places(&pattern.0))
        {
            if let plan::PatternTerm::Variable(variable) = place
                && !variables.contains(&variable)
            {
                variables.push(variable);
            }
        }
        variables
    }

    /// Runs the join. `graphs` holds one set for each pattern.
    pub(super) fn run<'a>(
        &self,
        snapshot: &'a Snapshot,
        graphs: Vec<Rc<GraphSet>>,
    ) -> Result<Rows<'a>> {
        let variables = self.variables();
        let steps = plan::plan(self, &variables, snapshot, graphs)?;
        Ok(match &self.grouping {
            Some(grouping) => Box::new(
                grouping
                    .run(steps, &variables, snapshot)?
                    .into_iter()
                    .map(Ok),
            ),
            None => steps.into_rows(variables.len()),
        })
    }
}

fn column(variables: &[&Variable], variable: &Variable) -> usize {
    let column = variables.iter().position(|known| *known == variable);
    column.expect("a join takes tests and aggregates of its own variables only")
}
