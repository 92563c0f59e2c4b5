//! Joins triple patterns on ids, with the filters and the counting that follow them. The general
//! evaluator does the same, a row and a decoded term at a time, and orders joins by guesswork.

mod filter;
mod group;
mod plan;
mod steps;

use std::rc::Rc;

use oxrdf::{Term, Variable};
use spargebra::term::TriplePattern;

pub use filter::Test;
pub use group::{Aggregate, Grouping};

use super::dataset::Value;
use super::{GraphSet, Result, Snapshot};

/// The values of a solution, in the sequence of [`Join::columns`].
pub(super) type Row = Rc<[Option<Value>]>;
pub(super) type Rows<'a> = Box<dyn Iterator<Item = Result<Row>> + 'a>;

#[derive(Default)]
pub struct Join {
    /// Each with the name in the `GRAPH` around it. Blank nodes are variables with no column.
    pub patterns: Vec<(TriplePattern, Option<Term>)>,
    /// On variables of the patterns.
    pub tests: Vec<Test>,
    pub grouping: Option<Grouping>,
}

impl Join {
    /// The variables of its solutions, each with whether it may be unbound.
    pub fn columns(&self) -> Vec<(&Variable, bool)> {
        match &self.grouping {
            Some(grouping) => grouping.columns().collect(),
            None => self.variables().into_iter().map(|it| (it, false)).collect(),
        }
    }

    /// Those of the patterns, each once.
    pub fn variables(&self) -> Vec<&Variable> {
        let mut variables = Vec::new();
        for place in self.patterns.iter().flat_map(|it| plan::places(&it.0)) {
            if let plan::Place::Variable(variable) = place
                && !variables.contains(&variable)
            {
                variables.push(variable);
            }
        }
        variables
    }

    /// `graphs` has a set for each pattern.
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
    let column = variables.iter().position(|it| *it == variable);
    column.expect("a join takes tests and aggregates of its own variables only")
}
