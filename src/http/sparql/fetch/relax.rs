//! Relaxes a pattern so that it also returns partial solutions. Their values are the links that
//! must be followed before complete solutions can exist.

use oxrdf::{Literal, NamedNode, Variable};
use rustc_hash::FxHashSet;
use spargebra::algebra::{Expression, GraphPattern};
use spargebra::term::TermPattern;
use valise_query::parse::walk;

pub struct Relaxed {
    pub pattern: GraphPattern,
    /// The variables, and in `constants` the IRIs, that are subjects or objects in the pattern.
    pub variables: Vec<Variable>,
    pub constants: Vec<NamedNode>,
}

pub fn relax(mut pattern: GraphPattern) -> Relaxed {
    let (mut variables, mut constants) = (Vec::new(), Vec::new());
    walk::each_pattern(&mut pattern, &mut |pattern, _| {
        if let GraphPattern::Service { .. } = pattern {
            *pattern = GraphPattern::default();
        }
        for term in endpoints(pattern) {
            if let TermPattern::BlankNode(node) = term {
                // The leading space keeps this from clashing with any name in a query.
                *term = Variable::new_unchecked(format!(" {}", node.as_str())).into();
            }
            match term {
                TermPattern::Variable(variable) => variables.push(variable.clone()),
                TermPattern::NamedNode(iri) => constants.push(iri.clone()),
                _ => {}
            }
        }
    });
    Relaxed {
        pattern: relaxed(pattern, &mut FxHashSet::default()),
        variables,
        constants,
    }
}

fn endpoints(pattern: &mut GraphPattern) -> Vec<&mut TermPattern> {
    match pattern {
        GraphPattern::Bgp { patterns } => {
            let endpoints = patterns
                .iter_mut()
                .flat_map(|triple| [&mut triple.subject, &mut triple.object]);
            endpoints.collect()
        }
        GraphPattern::Path {
            subject, object, ..
        } => vec![subject, object],
        _ => Vec::new(),
    }
}

/// Relaxes one pattern. `known` holds the variables that earlier patterns may bind.
fn relaxed(pattern: GraphPattern, known: &mut FxHashSet<Variable>) -> GraphPattern {
    use GraphPattern::*;
    let mut within = |inner: Box<GraphPattern>| Box::new(relaxed(*inner, known));
    let relaxed = match pattern {
        Bgp { ref patterns } if patterns.len() > 1 => chain(pattern, known),
        Join { .. } => chain(pattern, known),
        LeftJoin { left, right, .. } => lateral_optional(*within(left), *within(right)),
        Union { left, right } => Union {
            left: within(left),
            right: within(right),
        },
        Graph { name, inner } => Graph {
            name,
            inner: within(inner),
        },
        Extend {
            inner,
            variable,
            expression,
        } => Extend {
            inner: within(inner),
            variable,
            expression,
        },
        Filter { expr, inner } => match lenient(expr) {
            Some(expr) => Filter {
                expr,
                inner: within(inner),
            },
            None => *within(inner),
        },
        Minus { left: inner, .. }
        | OrderBy { inner, .. }
        | Project { inner, .. }
        | Distinct { inner }
        | Reduced { inner }
        | Slice { inner, .. }
        | Group { inner, .. } => *within(inner),
        other => other,
    };
    known.extend(walk::in_scope(&relaxed));
    relaxed
}

/// Relaxes a filter so that it rejects a partial solution only if it can already be evaluated.
/// Returns `None` for a filter that uses `EXISTS` or `BOUND`.
fn lenient(mut filter: Expression) -> Option<Expression> {
    let mut tests_presence = false;
    walk::each_operand(&mut filter, &mut |operand| {
        tests_presence |= matches!(operand, Expression::Exists(_) | Expression::Bound(_));
    });
    (!tests_presence).then(|| Expression::Coalesce(vec![filter, Literal::from(true).into()]))
}

/// Orders the parts of a join outward from the known variables, and makes each part optional to
/// those before it.
fn chain(join: GraphPattern, known: &mut FxHashSet<Variable>) -> GraphPattern {
    let (mut parts, mut unread) = (Vec::new(), vec![join]);
    while let Some(next) = unread.pop() {
        match next {
            GraphPattern::Join { left, right } => unread.extend([*right, *left]),
            GraphPattern::Bgp { patterns } => {
                parts.extend(patterns.into_iter().map(|triple| GraphPattern::Bgp {
                    patterns: vec![triple],
                }));
            }
            other => parts.push(other),
        }
    }
    let mut ordered = Vec::new();
    while let Some(best) = (0..parts.len()).min_by_key(|index| distance(&mut parts[*index], known))
    {
        ordered.push(relaxed(parts.remove(best), known));
    }
    let chained = ordered
        .into_iter()
        .rev()
        .reduce(|later, first| lateral_optional(first, later));
    chained.unwrap_or_default()
}

/// Ranks a part by its distance from the known variables. A document describes its subjects, so a
/// part with a known subject is nearest.
fn distance(part: &mut GraphPattern, known: &FxHashSet<Variable>) -> u8 {
    let mut is_linked = false;
    part.on_in_scope_variable(|variable| is_linked |= known.contains(variable));
    let is_known = |term: &TermPattern| match term {
        TermPattern::Variable(variable) => known.contains(variable),
        _ => true,
    };
    let is_table = matches!(part, GraphPattern::Values { .. });
    match endpoints(part).first() {
        _ if is_table => 0,
        Some(subject) if is_known(subject) => 1,
        _ if is_linked => 2,
        _ => 3,
    }
}

/// Makes `later` optional. Unlike with `OPTIONAL`, it sees all earlier bindings, however deeply it
/// is nested.
fn lateral_optional(first: GraphPattern, later: GraphPattern) -> GraphPattern {
    GraphPattern::Lateral {
        left: Box::new(first),
        right: Box::new(GraphPattern::LeftJoin {
            left: Box::default(),
            right: Box::new(later),
            expression: None,
        }),
    }
}
