//! `SERVICE`. The evaluator would ask each endpoint for all that matches, so they are asked before
//! it runs, and only about the values that the patterns before them give.

mod endpoint;
mod solutions;
mod source_text;

use std::collections::BTreeSet;
use std::fmt::Write;

use oxrdf::{NamedNode, Term, Variable};
use rustc_hash::{FxHashMap, FxHashSet};
use spareval::QueryResults;
use spargebra::algebra::GraphPattern;
use spargebra::term::NamedNodePattern;
use valise_system::budget;

pub use solutions::Answers;
pub use source_text::marked;

use super::evaluate;
use super::evaluate::dataset::{Graphs, Names};
use super::parse::walk::{self, in_scope};
use super::results::output::Output;
use crate::exchange::{HttpError, RequestContext, Result};
use solutions::Row;
use source_text::Wording;

const VALUES_A_REQUEST: usize = 200;
/// With more, one request for all that matches is likely to be quicker.
const MOST_VALUES: usize = 10_000;
const MOST_ENDPOINTS: usize = 100;

struct Federation<'a, G> {
    call: &'a RequestContext,
    names: &'a Names,
    graphs: &'a G,
    output: &'a mut Output,
    answers: Answers,
}

/// What a service's rows must agree with to be of any use.
#[derive(Default)]
struct Context {
    columns: Vec<Variable>,
    rows: Vec<Row>,
}

/// Leaves in the place of each `SERVICE` a pattern that reads its rows.
pub fn consult(
    call: &RequestContext,
    pattern: &mut GraphPattern,
    names: &Names,
    graphs: &impl Graphs,
    output: &mut Output,
) -> Result<Answers> {
    let mut federation = Federation {
        call,
        names,
        graphs,
        output,
        answers: Answers::default(),
    };
    federation.settle(pattern, &[])?;
    Ok(federation.answers)
}

impl<G: Graphs> Federation<'_, G> {
    /// `joined` are the patterns that its solutions are joined with, the nearest last.
    fn settle(&mut self, pattern: &mut GraphPattern, joined: &[&GraphPattern]) -> Result<()> {
        if !self.is_unsettled(pattern) {
            return Ok(());
        }
        use GraphPattern::*;
        match pattern {
            Service { .. } => return self.ask(pattern, joined),
            Join { left, right } => {
                self.settle(left, joined)?;
                self.settle(right, &[joined, &[&**left]].concat())?;
            }
            // Fewer rows on the right would let more on the left through.
            LeftJoin { left, right, .. } | Minus { left, right } => {
                self.settle(left, joined)?;
                self.settle(right, &[left])?;
            }
            Union { left, right } => {
                self.settle(left, joined)?;
                self.settle(right, joined)?;
            }
            Filter { inner, .. } | Extend { inner, .. } => self.settle(inner, joined)?,
            OrderBy { inner, .. }
            | Project { inner, .. }
            | Distinct { inner }
            | Reduced { inner }
            | Slice { inner, .. }
            | Group { inner, .. } => self.settle(inner, &[])?,
            _ => {}
        }
        // What is left lies among patterns that mean nothing when they are run alone.
        let mut outcome = Ok(());
        walk::each_pattern(pattern, &mut |pattern, _| {
            if outcome.is_ok() && self.is_to_be_asked(pattern) {
                outcome = self.ask(pattern, &[]);
            }
        });
        outcome
    }

    fn is_unsettled(&self, pattern: &mut GraphPattern) -> bool {
        let mut found = false;
        walk::each_pattern(pattern, &mut |it, _| found |= self.is_to_be_asked(it));
        found
    }

    fn is_to_be_asked(&self, pattern: &GraphPattern) -> bool {
        match pattern {
            GraphPattern::Service {
                name: NamedNodePattern::NamedNode(name),
                ..
            } => !self.answers.has(name),
            other => matches!(other, GraphPattern::Service { .. }),
        }
    }

    fn ask(&mut self, service: &mut GraphPattern, joined: &[&GraphPattern]) -> Result<()> {
        let GraphPattern::Service {
            name,
            inner,
            silent,
        } = std::mem::take(service)
        else {
            return Ok(());
        };
        let unworded = || HttpError::bad("write SERVICE with a space before and after it");
        let wording = Wording::of(&inner).ok_or_else(unworded)?;
        let variable = match &name {
            NamedNodePattern::Variable(it) => Some(it),
            NamedNodePattern::NamedNode(_) => None,
        };
        let mut columns = in_scope(&inner);
        columns.extend(variable.cloned());
        let columns = Vec::from_iter(columns);
        let context = self.context(variable, &always_bound(&inner), joined)?;
        let mut rows = Vec::new();
        for (endpoint, context) in by_endpoint(&name, context)? {
            if endpoint::own_parameters(self.call, &endpoint).is_none() {
                self.call.require_fetcher()?;
            }
            let mut ask =
                |query: String| endpoint::ask(self.call, &endpoint, &query, &columns, self.output);
            let answered = match context
                .queries(&wording)
                .into_iter()
                .map(&mut ask)
                .collect::<Result<Vec<_>>>()
            {
                Ok(batches) => batches.into_iter().flatten().collect(),
                Err(refusal) if silent => {
                    self.output.warnings.push(refusal.message);
                    vec![vec![None; columns.len()]]
                }
                Err(refusal) => return Err(refusal),
            };
            let (place, endpoint) = (
                columns.iter().position(|it| Some(it) == variable),
                Term::from(endpoint),
            );
            for mut row in answered {
                if place
                    .is_none_or(|it| *row[it].get_or_insert_with(|| endpoint.clone()) == endpoint)
                {
                    rows.push(row);
                }
            }
        }
        *service = self.answers.add(columns, rows);
        Ok(())
    }

    /// From the nearest pattern that binds the endpoint, or else any of `keys`.
    fn context(
        &self,
        endpoint: Option<&Variable>,
        keys: &BTreeSet<Variable>,
        joined: &[&GraphPattern],
    ) -> Result<Context> {
        let found = joined.iter().rev().find_map(|pattern| {
            let mut shared = in_scope(pattern);
            shared.retain(|it| keys.contains(it) || Some(it) == endpoint);
            (endpoint.map_or(!shared.is_empty(), |it| shared.contains(it)))
                .then_some((*pattern, shared))
        });
        let Some((pattern, shared)) = found else {
            return Ok(Context {
                columns: Vec::new(),
                rows: vec![Vec::new()],
            });
        };
        let columns = Vec::from_iter(shared);
        let query = evaluate::select(GraphPattern::Distinct {
            inner: Box::new(GraphPattern::Project {
                inner: Box::new(pattern.clone()),
                variables: columns.clone(),
            }),
        });
        let evaluator = evaluate::evaluator(self.answers.clone());
        let mut rows = Vec::new();
        if let QueryResults::Solutions(solutions) = evaluator
            .prepare(&query)
            .execute(self.names.dataset(self.graphs)?)?
        {
            for solution in solutions {
                budget::tick();
                let solution = solution?;
                rows.push(columns.iter().map(|it| solution.get(it).cloned()).collect());
            }
        }
        Ok(Context { columns, rows })
    }
}

fn by_endpoint(name: &NamedNodePattern, mut context: Context) -> Result<Vec<(NamedNode, Context)>> {
    let variable = match name {
        NamedNodePattern::NamedNode(endpoint) => return Ok(vec![(endpoint.clone(), context)]),
        NamedNodePattern::Variable(it) => it,
    };
    let unbound = || {
        HttpError::bad(format!(
            "the patterns before SERVICE {variable} must bind it to an IRI in every row"
        ))
    };
    let place = context
        .columns
        .iter()
        .position(|it| it == variable)
        .ok_or_else(unbound)?;
    context.columns.remove(place);
    let mut groups = FxHashMap::<NamedNode, Vec<Row>>::default();
    for mut row in context.rows {
        let Some(Term::NamedNode(endpoint)) = row.remove(place) else {
            return Err(unbound());
        };
        groups.entry(endpoint).or_default().push(row);
    }
    if groups.len() > MOST_ENDPOINTS {
        return Err(HttpError::bad(format!(
            "SERVICE {variable} is limited to {MOST_ENDPOINTS} endpoints"
        )));
    }
    let context = |rows| Context {
        columns: context.columns.clone(),
        rows,
    };
    Ok(groups
        .into_iter()
        .map(|(endpoint, rows)| (endpoint, context(rows)))
        .collect())
}

impl Context {
    /// None, if no row could match.
    fn queries(&self, Wording { prologue, group }: &Wording) -> Vec<String> {
        let is_a_key = |place: &usize| self.rows.iter().all(|row| row[*place].is_some());
        let keys = Vec::from_iter((0..self.columns.len()).filter(is_a_key));
        let mut seen = FxHashSet::default();
        let rows = self.rows.iter().filter_map(|row| {
            // Our blank nodes are not theirs.
            let values = keys
                .iter()
                .map(|it| row[*it].as_ref().filter(|it| !it.is_blank_node()));
            let values = values
                .map(|it| it.map(Term::to_string))
                .collect::<Option<Vec<_>>>()?;
            Some(values.join(" ")).filter(|it| seen.insert(it.clone()))
        });
        let rows = Vec::from_iter(rows);
        if !rows.is_empty() && (keys.is_empty() || rows.len() > MOST_VALUES) {
            return vec![format!("{prologue}SELECT * WHERE {group}")];
        }
        let variables =
            Vec::from_iter(keys.iter().map(|it| self.columns[*it].to_string())).join(" ");
        let query = |batch: &[String]| {
            let mut query = format!("{prologue}SELECT * WHERE {{\nVALUES ({variables}) {{");
            batch
                .iter()
                .for_each(|row| write!(query, " ({row})").unwrap_or_default());
            format!("{query} }}\n{group}\n}}")
        };
        rows.chunks(VALUES_A_REQUEST).map(query).collect()
    }
}

/// Those that every solution is sure to bind.
fn always_bound(pattern: &GraphPattern) -> BTreeSet<Variable> {
    use GraphPattern::*;
    match pattern {
        Bgp { .. } | Path { .. } => in_scope(pattern),
        Join { left, right } => &always_bound(left) | &always_bound(right),
        Union { left, right } => &always_bound(left) & &always_bound(right),
        Project { inner, variables }
        | Group {
            inner, variables, ..
        } => &always_bound(inner) & &variables.iter().cloned().collect(),
        LeftJoin { left: inner, .. }
        | Minus { left: inner, .. }
        | Filter { inner, .. }
        | Extend { inner, .. }
        | Graph { inner, .. }
        | OrderBy { inner, .. }
        | Distinct { inner }
        | Reduced { inner }
        | Slice { inner, .. } => always_bound(inner),
        _ => BTreeSet::new(),
    }
}
