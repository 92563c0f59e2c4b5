//! Visitors over the patterns of a query, including those inside expressions.

use std::collections::BTreeSet;

use oxrdf::Variable;
use spargebra::Query;
use spargebra::algebra::{AggregateExpression, Expression, GraphPattern, OrderExpression};

/// A pre-order visitor. Its second argument says whether the pattern is inside a `GRAPH`.
pub type Visit<'a> = &'a mut dyn FnMut(&mut GraphPattern, bool);
type Each<'a> = &'a mut dyn FnMut(&mut GraphPattern);

pub fn each_pattern(pattern: &mut GraphPattern, visit: Visit<'_>) {
    fn descend(pattern: &mut GraphPattern, in_graph: bool, visit: Visit<'_>) {
        visit(pattern, in_graph);
        let in_graph = in_graph || matches!(pattern, GraphPattern::Graph { .. });
        in_pattern(pattern, &mut |inner| descend(inner, in_graph, visit));
    }
    descend(pattern, false, visit);
}

pub fn pattern_of(query: &mut Query) -> &mut GraphPattern {
    let (Query::Select { pattern, .. }
    | Query::Construct { pattern, .. }
    | Query::Describe { pattern, .. }
    | Query::Ask { pattern, .. }) = query;
    pattern
}

pub fn in_scope(pattern: &GraphPattern) -> BTreeSet<Variable> {
    let mut variables = BTreeSet::new();
    pattern.on_in_scope_variable(|variable| {
        variables.insert(variable.clone());
    });
    variables
}

/// Visits a pattern's direct children.
fn in_pattern(pattern: &mut GraphPattern, visit: Each<'_>) {
    let (patterns, expressions) = parts(pattern);
    patterns.into_iter().for_each(&mut *visit);
    (expressions.into_iter()).for_each(|expression| in_expression(expression, visit));
}

pub(super) fn parts(pattern: &mut GraphPattern) -> (Vec<&mut GraphPattern>, Vec<&mut Expression>) {
    use GraphPattern::*;
    match pattern {
        // A `SERVICE` body is sent to another endpoint unchanged, so it is not visited.
        Bgp { .. } | Path { .. } | Values { .. } | Service { .. } => (Vec::new(), Vec::new()),
        Join { left, right }
        | Lateral { left, right }
        | Union { left, right }
        | Minus { left, right } => (vec![left, right], Vec::new()),
        LeftJoin {
            left,
            right,
            expression,
        } => (vec![left, right], expression.iter_mut().collect()),
        Filter {
            inner,
            expr: expression,
        }
        | Extend {
            inner, expression, ..
        } => (vec![inner], vec![expression]),
        OrderBy { inner, expression } => {
            let keys = expression.iter_mut();
            (
                vec![inner],
                keys.map(|(OrderExpression::Asc(key) | OrderExpression::Desc(key))| key)
                    .collect(),
            )
        }
        Group {
            inner, aggregates, ..
        } => {
            let arguments = aggregates
                .iter_mut()
                .filter_map(|(_, aggregate)| match aggregate {
                    AggregateExpression::FunctionCall { expr, .. } => Some(expr),
                    AggregateExpression::CountSolutions { .. } => None,
                });
            (vec![inner], arguments.collect())
        }
        Graph { inner, .. }
        | Project { inner, .. }
        | Distinct { inner }
        | Reduced { inner }
        | Slice { inner, .. } => (vec![inner], Vec::new()),
    }
}

fn in_expression(expression: &mut Expression, visit: Each<'_>) {
    each_operand(expression, &mut |operand| {
        if let Expression::Exists(pattern) = operand {
            visit(pattern);
        }
    });
}

/// Visits an expression and its subexpressions, without entering `EXISTS` patterns.
pub fn each_operand(expression: &mut Expression, visit: &mut dyn FnMut(&mut Expression)) {
    use Expression::*;
    visit(expression);
    let operands: Vec<&mut Expression> = match expression {
        NamedNode(_) | Literal(_) | Variable(_) | Bound(_) | Exists(_) => return,
        UnaryPlus(a) | UnaryMinus(a) | Not(a) => vec![a],
        Or(a, b)
        | And(a, b)
        | Equal(a, b)
        | SameTerm(a, b)
        | Greater(a, b)
        | GreaterOrEqual(a, b)
        | Less(a, b)
        | LessOrEqual(a, b)
        | Add(a, b)
        | Subtract(a, b)
        | Multiply(a, b)
        | Divide(a, b) => vec![a, b],
        If(a, b, c) => vec![a, b, c],
        In(first, others) => others.iter_mut().chain([&mut **first]).collect(),
        Coalesce(all) | FunctionCall(_, all) => all.iter_mut().collect(),
    };
    operands
        .into_iter()
        .for_each(|operand| each_operand(operand, visit));
}
