//! `SERVICE` patterns. They are run before the rest of the query, each restricted
//! to the values that the preceding patterns bind.

mod echoes;
mod endpoint;
mod response;

use std::collections::BTreeSet;
use std::fmt::Write;

use oxrdf::{NamedNode, Term, Triple, Variable};
use rustc_hash::{FxHashMap, FxHashSet};
use spargebra::algebra::GraphPattern;
use spargebra::term::NamedNodePattern;
use valise_query::parse::ServiceText;
use valise_query::parse::walk::{self, in_scope};
use valise_query::{Results, Row, ServiceResults};
use valise_rdf::terms;

use super::evaluate;
use super::evaluate::dataset::{DatasetNames, GraphResolver};
use super::results::output::Output;
use crate::exchange::{HttpError, RequestContext, Result};
use echoes::SentTerms;

const VALUES_PER_REQUEST: usize = 200;
/// Above this many values, one unrestricted request is likely to be faster.
const MAX_VALUES: usize = 10_000;
const MAX_ENDPOINTS: usize = 100;

struct Federation<'a, G> {
    ctx: &'a RequestContext,
    names: &'a DatasetNames,
    graphs: &'a G,
    output: &'a mut Output,
    service_results: ServiceResults,
}

/// The bindings that a service's rows must be compatible with to survive the join.
#[derive(Default)]
struct Bindings {
    columns: Vec<Variable>,
    rows: Vec<Row>,
}

/// Runs each `SERVICE`, and replaces it with a pattern that reads its rows.
pub fn run_services(
    ctx: &RequestContext,
    pattern: &mut GraphPattern,
    names: &DatasetNames,
    graphs: &impl GraphResolver,
    output: &mut Output,
) -> Result<ServiceResults> {
    let mut federation = Federation {
        ctx,
        names,
        graphs,
        output,
        service_results: ServiceResults::default(),
    };
    federation.resolve(pattern, &[])?;
    Ok(federation.service_results)
}

impl<G: GraphResolver> Federation<'_, G> {
    /// Runs the services in `pattern`. `joined` lists the patterns that it is joined with, the
    /// nearest last.
    fn resolve(&mut self, pattern: &mut GraphPattern, joined: &[&GraphPattern]) -> Result<()> {
        if !self.has_pending_service(pattern) {
            return Ok(());
        }
        use GraphPattern::*;
        match pattern {
            Service { .. } => return self.run_service(pattern, joined),
            Join { left, right } => {
                self.resolve(left, joined)?;
                self.resolve(right, &[joined, &[&**left]].concat())?;
            }
            // Outer bindings must not restrict the right side, as that would let more left rows
            // through.
            LeftJoin { left, right, .. } | Minus { left, right } => {
                self.resolve(left, joined)?;
                self.resolve(right, &[left])?;
            }
            Union { left, right } => {
                self.resolve(left, joined)?;
                self.resolve(right, joined)?;
            }
            Filter { inner, .. } | Extend { inner, .. } => self.resolve(inner, joined)?,
            OrderBy { inner, .. }
            | Project { inner, .. }
            | Distinct { inner }
            | Reduced { inner }
            | Slice { inner, .. }
            | Group { inner, .. } => self.resolve(inner, &[])?,
            _ => {}
        }
        // Any remaining services are next to patterns that cannot be evaluated on their own.
        let mut outcome = Ok(());
        walk::each_pattern(pattern, &mut |pattern, _| {
            if outcome.is_ok() && self.is_pending_service(pattern) {
                outcome = self.run_service(pattern, &[]);
            }
        });
        outcome
    }

    fn has_pending_service(&self, pattern: &mut GraphPattern) -> bool {
        let mut found = false;
        walk::each_pattern(pattern, &mut |pattern, _| {
            found |= self.is_pending_service(pattern)
        });
        found
    }

    fn is_pending_service(&self, pattern: &GraphPattern) -> bool {
        match pattern {
            GraphPattern::Service {
                name: NamedNodePattern::NamedNode(name),
                ..
            } => !self.service_results.has(name),
            other => matches!(other, GraphPattern::Service { .. }),
        }
    }

    fn run_service(&mut self, service: &mut GraphPattern, joined: &[&GraphPattern]) -> Result<()> {
        let GraphPattern::Service {
            name,
            inner,
            silent,
        } = std::mem::take(service)
        else {
            return Ok(());
        };
        let unmarked = || HttpError::bad_request("write SERVICE with a space before and after it");
        let service_text = ServiceText::of(&inner).ok_or_else(unmarked)?;
        let variable = match &name {
            NamedNodePattern::Variable(variable) => Some(variable),
            NamedNodePattern::NamedNode(_) => None,
        };
        let mut columns = in_scope(&inner);
        columns.extend(variable.cloned());
        let columns = Vec::from_iter(columns);
        let bindings = self.bindings(variable, &always_bound(&inner), joined)?;
        let mut rows = Vec::new();
        for (endpoint, bindings) in by_endpoint(&name, bindings)? {
            if endpoint::own_parameters(self.ctx, &endpoint).is_none() {
                self.ctx.require_fetch_consent()?;
            }
            let mut run_service = |query: String| {
                endpoint::select(self.ctx, &endpoint, &query, &columns, self.output)
            };
            let (queries, keys) = bindings.queries(&service_text);
            let mut received: Vec<Row> = match queries
                .into_iter()
                .map(&mut run_service)
                .collect::<Result<Vec<_>>>()
            {
                Ok(batches) => batches.into_iter().flatten().collect(),
                Err(error) if silent => {
                    self.output.warnings.push(error.message);
                    vec![vec![None; columns.len()]]
                }
                Err(error) => return Err(error),
            };
            for key in keys {
                bindings.restore_spelling(key, &columns, &mut received);
            }
            let (position, endpoint) = (
                columns.iter().position(|column| Some(column) == variable),
                Term::from(endpoint),
            );
            for mut row in received {
                if position.is_none_or(|index| {
                    *row[index].get_or_insert_with(|| endpoint.clone()) == endpoint
                }) {
                    rows.push(row);
                }
            }
        }
        *service = self.service_results.add(columns, rows);
        Ok(())
    }

    /// Evaluates the nearest pattern that binds the endpoint variable or, if there is none, any of
    /// `keys`.
    fn bindings(
        &self,
        endpoint: Option<&Variable>,
        keys: &BTreeSet<Variable>,
        joined: &[&GraphPattern],
    ) -> Result<Bindings> {
        let found = joined.iter().rev().find_map(|pattern| {
            let mut shared = in_scope(pattern);
            shared.retain(|variable| keys.contains(variable) || Some(variable) == endpoint);
            (endpoint.map_or(!shared.is_empty(), |endpoint| shared.contains(endpoint)))
                .then_some((*pattern, shared))
        });
        let Some((pattern, shared)) = found else {
            return Ok(Bindings {
                columns: Vec::new(),
                rows: vec![Vec::new()],
            });
        };
        let columns = Vec::from_iter(shared);
        let (query, mut rows) = (
            evaluate::select_distinct(&columns, pattern.clone()),
            Vec::new(),
        );
        if let Results::Solutions(solutions) = evaluate::execute(
            &query,
            self.names,
            self.graphs,
            self.service_results.clone(),
        )? {
            solutions.for_each::<HttpError>(|row| {
                rows.push(row);
                Ok(())
            })?;
        }
        Ok(Bindings { columns, rows })
    }
}

fn by_endpoint(
    name: &NamedNodePattern,
    mut bindings: Bindings,
) -> Result<Vec<(NamedNode, Bindings)>> {
    let variable = match name {
        NamedNodePattern::NamedNode(endpoint) => return Ok(vec![(endpoint.clone(), bindings)]),
        NamedNodePattern::Variable(variable) => variable,
    };
    let unbound = || {
        HttpError::bad_request(format!(
            "the patterns before SERVICE {variable} must bind it to an IRI in every row"
        ))
    };
    let position = bindings
        .columns
        .iter()
        .position(|column| column == variable)
        .ok_or_else(unbound)?;
    bindings.columns.remove(position);
    let mut groups = FxHashMap::<NamedNode, Vec<Row>>::default();
    for mut row in bindings.rows {
        let Some(Term::NamedNode(endpoint)) = row.remove(position) else {
            return Err(unbound());
        };
        groups.entry(endpoint).or_default().push(row);
    }
    if groups.len() > MAX_ENDPOINTS {
        return Err(HttpError::bad_request(format!(
            "SERVICE {variable} is limited to {MAX_ENDPOINTS} endpoints"
        )));
    }
    let bindings = |rows| Bindings {
        columns: bindings.columns.clone(),
        rows,
    };
    Ok(groups
        .into_iter()
        .map(|(endpoint, rows)| (endpoint, bindings(rows)))
        .collect())
}

impl Bindings {
    /// Returns the queries to send, one per batch of values. There are none if no row could match.
    /// Also returns the positions of the columns whose values they carry.
    fn queries(&self, ServiceText { prologue, group }: &ServiceText) -> (Vec<String>, Vec<usize>) {
        let is_a_key = |position: &usize| self.rows.iter().all(|row| row[*position].is_some());
        let keys = Vec::from_iter((0..self.columns.len()).filter(is_a_key));
        let mut seen = FxHashSet::default();
        let rows = self.rows.iter().filter_map(|row| {
            // Local blank nodes cannot match anything at another endpoint.
            let values = keys
                .iter()
                .map(|index| row[*index].as_ref().filter(|term| !has_blank_node(term)));
            let values = values
                .map(|term| term.map(Term::to_string))
                .collect::<Option<Vec<_>>>()?;
            Some(values.join(" ")).filter(|row| seen.insert(row.clone()))
        });
        let rows = Vec::from_iter(rows);
        if !rows.is_empty() && (keys.is_empty() || rows.len() > MAX_VALUES) {
            return (
                vec![format!("{prologue}SELECT * WHERE {group}")],
                Vec::new(),
            );
        }
        let variables =
            Vec::from_iter(keys.iter().map(|index| self.columns[*index].to_string())).join(" ");
        let query = |batch: &[String]| {
            let mut query = format!("{prologue}SELECT * WHERE {{\nVALUES ({variables}) {{");
            batch
                .iter()
                .for_each(|row| write!(query, " ({row})").unwrap_or_default());
            format!("{query} }}\n{group}\n}}")
        };
        (rows.chunks(VALUES_PER_REQUEST).map(query).collect(), keys)
    }

    /// Spells the received values of the column at `key` as they were sent.
    fn restore_spelling(&self, key: usize, columns: &[Variable], received: &mut [Row]) {
        let Some(position) = columns
            .iter()
            .position(|column| *column == self.columns[key])
        else {
            return;
        };
        let sent = SentTerms::of(self.rows.iter().filter_map(|row| row[key].as_ref()));
        let terms = received.iter_mut().filter_map(|row| row[position].as_mut());
        terms.for_each(|term| sent.restore(term));
    }
}

fn has_blank_node(term: &Term) -> bool {
    let is_blank =
        |triple: &Triple| triple.subject.is_blank_node() || triple.object.is_blank_node();
    term.is_blank_node() || terms::nested(term).any(is_blank)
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
