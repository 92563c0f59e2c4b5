//! Works around evaluator bugs by rewriting the affected patterns into equivalent ones.

use std::mem;

use oxrdf::Variable;
use spargebra::algebra::{
    AggregateExpression, AggregateFunction, Expression, Function, GraphPattern,
    PropertyPathExpression,
};
use spargebra::term::{GroundTerm, NamedNodePattern, TermPattern};

use crate::sparql::parse::walk::{self, in_scope};

pub fn apply(pattern: &mut GraphPattern) {
    let mut graph_count = 0;
    walk::inside_out(pattern, &mut |pattern| match pattern {
        GraphPattern::Group { aggregates, .. } => {
            aggregates
                .iter_mut()
                .for_each(|(_, aggregate)| concatenate_text(aggregate));
        }
        GraphPattern::Path { .. } => add_zero_length_path(pattern),
        // The evaluator treats the variable of an enclosing GRAPH as shared by both sides.
        GraphPattern::Minus { left, right } if in_scope(left).is_disjoint(&in_scope(right)) => {
            *pattern = mem::take(left);
        }
        GraphPattern::Graph {
            name: NamedNodePattern::Variable(name),
            inner,
        } => {
            graph_count += 1;
            // The leading space keeps this from clashing with any name in a query.
            let active = Variable::new_unchecked(format!(" graph {graph_count}"));
            if project(inner, &active) || !binds_its_graph(inner) {
                *pattern = graph_by_graph(name.clone(), active, mem::take(inner));
            }
        }
        _ => {}
    });
}

/// Wraps the argument of `GROUP_CONCAT` in `STR`. The evaluator would keep a language tag, and fail
/// on an IRI or a number.
fn concatenate_text(aggregate: &mut AggregateExpression) {
    if let AggregateExpression::FunctionCall {
        name: AggregateFunction::GroupConcat { .. },
        expr,
        ..
    } = aggregate
    {
        *expr = Expression::FunctionCall(Function::Str, vec![expr.clone()]);
    }
}

/// Adds the zero-length path from a constant to itself, which matches even if the constant is in no
/// triple.
fn add_zero_length_path(pattern: &mut GraphPattern) {
    let GraphPattern::Path {
        subject,
        path: PropertyPathExpression::ZeroOrMore(_) | PropertyPathExpression::ZeroOrOne(_),
        object,
    } = pattern
    else {
        return;
    };
    let (variable, constant, value): (_, Expression, GroundTerm) = match (&*subject, &*object) {
        (TermPattern::Variable(variable), TermPattern::NamedNode(iri))
        | (TermPattern::NamedNode(iri), TermPattern::Variable(variable)) => {
            (variable.clone(), iri.clone().into(), iri.clone().into())
        }
        (TermPattern::NamedNode(start), TermPattern::NamedNode(end)) if start == end => {
            return *pattern = GraphPattern::default();
        }
        _ => return,
    };
    let is_itself = Expression::SameTerm(Box::new(variable.clone().into()), Box::new(constant));
    *pattern = GraphPattern::Union {
        left: Box::new(GraphPattern::Values {
            variables: vec![variable],
            bindings: vec![vec![Some(value)]],
        }),
        right: Box::new(GraphPattern::Filter {
            expr: Expression::Not(Box::new(is_itself)),
            inner: Box::new(mem::take(pattern)),
        }),
    };
}

/// Evaluates `inner` once per graph. The evaluator only pushes the graph variable down to triple
/// patterns, which loses it where there are none, and runs a subquery once for all graphs.
fn graph_by_graph(name: Variable, active: Variable, inner: GraphPattern) -> GraphPattern {
    let in_active = |inner| {
        Box::new(GraphPattern::Graph {
            name: active.clone().into(),
            inner: Box::new(inner),
        })
    };
    GraphPattern::Join {
        left: Box::new(GraphPattern::Lateral {
            left: in_active(GraphPattern::default()),
            right: in_active(inner),
        }),
        right: Box::new(GraphPattern::Extend {
            inner: in_active(GraphPattern::default()),
            variable: name,
            expression: active.clone().into(),
        }),
    }
}

/// Adds `variable` to each subquery's projection, and returns whether there were any subqueries.
fn project(pattern: &mut GraphPattern, variable: &Variable) -> bool {
    let mut found = false;
    walk::each_pattern(pattern, &mut |pattern, in_other_graph| {
        if let (GraphPattern::Project { variables, .. }, false) = (pattern, in_other_graph) {
            variables.push(variable.clone());
            found = true;
        }
    });
    found
}

/// Returns whether every solution matches a triple in the active graph.
fn binds_its_graph(pattern: &GraphPattern) -> bool {
    use GraphPattern::*;
    match pattern {
        Bgp { .. } | Path { .. } => true,
        Join { left, right } | Lateral { left, right } => {
            binds_its_graph(left) || binds_its_graph(right)
        }
        Union { left, right } => binds_its_graph(left) && binds_its_graph(right),
        LeftJoin { left: inner, .. }
        | Minus { left: inner, .. }
        | Filter { inner, .. }
        | Extend { inner, .. } => binds_its_graph(inner),
        _ => false,
    }
}
