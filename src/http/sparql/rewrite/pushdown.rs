//! Finds the parts of a query that the index can join by itself, and replaces them with patterns
//! that read the join's result.
//!
//! Only parts that are evaluated once, with nothing bound yet, are pushed down. The right side of
//! an `OPTIONAL` and the like run once per row, which the evaluator does well.

use std::mem;

use oxrdf::{NamedNode, Variable};
use spargebra::algebra::{
    AggregateExpression, AggregateFunction, Expression, Function, GraphPattern,
};
use spargebra::term::{NamedNodePattern, TriplePattern};
use valise_store::quads::{Aggregate, Grouping, Join, JoinFilter, Placeholder};

use crate::sparql::parse::walk;

/// Each pattern buffers a batch of rows, so a longer join is left to the evaluator.
const MAX_PATTERNS: usize = 32;
/// A filter may be set up again for each row, so a larger expression is left to the evaluator.
const MAX_OPERANDS: usize = 32;

pub fn take_joins(pattern: &mut GraphPattern) -> Vec<Join> {
    let mut joins = Vec::new();
    descend(pattern, None, &mut joins);
    joins
}

fn descend(pattern: &mut GraphPattern, graph: Option<&NamedNode>, joins: &mut Vec<Join>) {
    use GraphPattern::*;
    if let Some(join) = as_grouped(pattern, graph).or_else(|| as_join(pattern, graph)) {
        if join.patterns.len() > 1 || !join.filters.is_empty() || join.grouping.is_some() {
            *pattern = result_pattern(&join, joins.len());
            joins.push(join);
        }
        return;
    }
    match pattern {
        Filter { expr, inner } => {
            take_tests(expr, inner, graph);
            descend(inner, graph, joins);
        }
        Graph {
            name: NamedNodePattern::NamedNode(name),
            inner,
        } => descend(inner, Some(name), joins),
        Union { left, right } => {
            descend(left, graph, joins);
            descend(right, graph, joins);
        }
        LeftJoin { left: inner, .. }
        | Minus { left: inner, .. }
        | Extend { inner, .. }
        | OrderBy { inner, .. }
        | Project { inner, .. }
        | Distinct { inner }
        | Reduced { inner }
        | Slice { inner, .. }
        | Group { inner, .. } => descend(inner, graph, joins),
        _ => {}
    }
}

/// Moves the conditions that the join can evaluate into a separate, inner filter.
fn take_tests(filter: &mut Expression, inner: &mut GraphPattern, graph: Option<&NamedNode>) {
    let Some(join) = as_join(inner, graph) else {
        return;
    };
    let conditions = conditions(filter).into_iter().cloned();
    let (filters, rest): (Vec<_>, _) =
        conditions.partition(|condition| as_filter(condition, &join).is_some());
    let all = |conditions: Vec<_>| {
        (conditions.into_iter()).reduce(|a, b| Expression::And(Box::new(a), Box::new(b)))
    };
    if let (Some(expr), Some(rest)) = (all(filters), all(rest)) {
        *filter = rest;
        *inner = GraphPattern::Filter {
            expr,
            inner: Box::new(mem::take(inner)),
        };
    }
}

fn conditions(filter: &Expression) -> Vec<&Expression> {
    let (mut conditions, mut left) = (Vec::new(), vec![filter]);
    while let Some(next) = left.pop() {
        match next {
            Expression::And(a, b) => left.extend([&**b, &**a]),
            other => conditions.push(other),
        }
    }
    conditions
}

fn as_join(pattern: &GraphPattern, graph: Option<&NamedNode>) -> Option<Join> {
    let join = match pattern {
        GraphPattern::Bgp { patterns } => {
            let in_graph =
                |triple: &TriplePattern| (triple.clone(), graph.cloned().map(Into::into));
            Join {
                patterns: patterns.iter().map(in_graph).collect(),
                ..Join::default()
            }
        }
        GraphPattern::Graph {
            name: NamedNodePattern::NamedNode(name),
            inner,
        } if graph.is_none() => as_join(inner, Some(name))?,
        GraphPattern::Join { left, right } => {
            let (right, mut join) = (as_join(right, graph)?, as_join(left, graph)?);
            join.patterns.extend(right.patterns);
            join.filters.extend(right.filters);
            join
        }
        GraphPattern::Filter { expr, inner } => {
            let mut join = as_join(inner, graph)?;
            let filters = conditions(expr)
                .into_iter()
                .map(|condition| as_filter(condition, &join));
            join.filters.extend(filters.collect::<Option<Vec<_>>>()?);
            join
        }
        _ => return None,
    };
    (1..=MAX_PATTERNS)
        .contains(&join.patterns.len())
        .then_some(join)
}

fn as_filter(condition: &Expression, join: &Join) -> Option<JoinFilter> {
    use Function::*;
    let (mut condition, known) = (condition.clone(), join.variables());
    let (mut variables, mut operands, mut fits) = (Vec::new(), 0, true);
    walk::each_operand(&mut condition, &mut |operand| {
        operands += 1;
        match operand {
            Expression::Variable(variable) | Expression::Bound(variable) => {
                fits &= known.contains(&&*variable);
                variables.push(variable.clone());
            }
            // These depend on more than the row, or have to compile a regular expression.
            Expression::Exists(_)
            | Expression::FunctionCall(
                Iri | BNode | Rand | Now | Uuid | StrUuid | Regex | Replace | Custom(_),
                _,
            ) => fits = false,
            _ => {}
        }
    });
    JoinFilter::new(condition, variables).filter(|_| fits && operands <= MAX_OPERANDS)
}

fn as_grouped(pattern: &GraphPattern, graph: Option<&NamedNode>) -> Option<Join> {
    let GraphPattern::Group {
        inner,
        variables: keys,
        aggregates,
    } = pattern
    else {
        return None;
    };
    let mut join = as_join(inner, graph)?;
    let known = join.variables();
    let aggregates = aggregates.iter().map(|(result, aggregate)| {
        let aggregate = match aggregate {
            AggregateExpression::CountSolutions { distinct: false } => Aggregate::Count,
            AggregateExpression::FunctionCall {
                name,
                expr: Expression::Variable(of),
                distinct,
            } if known.contains(&of) => match (name, distinct) {
                (AggregateFunction::Count, false) => Aggregate::Count,
                (AggregateFunction::Count, true) => Aggregate::CountDistinct(of.clone()),
                (AggregateFunction::Sum, false) => Aggregate::Sum(of.clone()),
                (AggregateFunction::Avg, false) => Aggregate::Average(of.clone()),
                _ => return None,
            },
            _ => return None,
        };
        Some((result.clone(), aggregate))
    });
    let keys = keys
        .iter()
        .map(|key| known.contains(&key).then(|| key.clone()));
    join.grouping = Some(Grouping {
        keys: keys.collect::<Option<_>>()?,
        aggregates: aggregates.collect::<Option<_>>()?,
    });
    Some(join)
}

/// Returns the pattern that reads a join's rows. Each value is an object, because the optimiser
/// assumes that a subject is never a literal.
fn result_pattern(join: &Join, number: usize) -> GraphPattern {
    // The leading space keeps these from clashing with any name in a query.
    let [row, unused] = [" row", " unused"].map(Variable::new_unchecked);
    let of_row = |property: Placeholder, object: &Variable| GraphPattern::Bgp {
        patterns: vec![TriplePattern {
            subject: row.clone().into(),
            predicate: property.name().into(),
            object: object.clone().into(),
        }],
    };
    let (mut rows, mut variables) = (of_row(Placeholder::Rows(number), &unused), Vec::new());
    for (column, (variable, may_be_unbound)) in join.columns().into_iter().enumerate() {
        let mut value = of_row(Placeholder::Column(column), variable);
        if may_be_unbound {
            value = GraphPattern::LeftJoin {
                left: Box::default(),
                right: Box::new(value),
                expression: None,
            };
        }
        rows = GraphPattern::Lateral {
            left: Box::new(rows),
            right: Box::new(value),
        };
        variables.extend((!variables.contains(variable)).then(|| variable.clone()));
    }
    GraphPattern::Project {
        inner: Box::new(rows),
        variables,
    }
}
