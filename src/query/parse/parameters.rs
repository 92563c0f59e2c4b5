//! Binds a query's variables to given terms. This works on the algebra, so no value can change the
//! query's meaning.

use std::mem;

use oxrdf::{Literal, Variable};
use spargebra::Query;
use spargebra::algebra::{Expression, GraphPattern};
use spargebra::term::{GroundTerm, NamedNodePattern, TermPattern, TriplePattern};

use super::tokens::{Prologue, Tokens};
use super::{invalid, walk};
use crate::Result;

struct Binding<'a> {
    variable: &'a Variable,
    term: GroundTerm,
    uses: usize,
    problem: Option<&'static str>,
}

/// Binds each named variable of `query`, whose text is `text`, to a term in SPARQL's syntax.
pub(super) fn bind(
    query: &mut Query,
    text: &str,
    base: &str,
    values: &[(String, String)],
) -> Result<()> {
    for (number, (name, value)) in values.iter().enumerate() {
        if values[..number].iter().any(|(earlier, _)| earlier == name) {
            return Err(invalid(format!("${name} is given twice")));
        }
        let term = parse_term(value, text, base).ok_or_else(|| {
            invalid(format!(
                "${name} must be one term, such as 2025, \"a text\" in quotes or <an-iri>"
            ))
        })?;
        let mut binding = Binding {
            variable: &Variable::new_unchecked(name),
            term,
            uses: 0,
            problem: None,
        };
        binding.in_pattern(walk::pattern_of(query));
        if let Query::Construct { template, .. } = query {
            template
                .iter_mut()
                .for_each(|triple| binding.in_triple(triple));
        }
        if let Some(problem) = binding
            .problem
            .or((binding.uses == 0).then_some("is not in the query"))
        {
            return Err(invalid(format!("${name} {problem}")));
        }
    }
    Ok(())
}

/// Parses a term with the prefixes that a query declares. Nothing else of `value` is used.
fn parse_term(value: &str, query: &str, base: &str) -> Option<GroundTerm> {
    let (mut tokens, mut prologue) = (Tokens::of(query), Prologue::new(base));
    while tokens
        .next()
        .is_some_and(|keyword| prologue.declare(keyword, &mut tokens))
    {}
    let prefixes = Vec::from_iter(
        prologue
            .prefixes
            .iter()
            .map(|(prefix, iri)| (prefix.trim_end_matches(':'), iri.as_str())),
    );
    let parsed = super::query_with_prefixes(
        &format!("SELECT ?v {{ VALUES ?v {{ {value} }} }}"),
        &prologue.base,
        &prefixes,
    )
    .ok()?;
    let Query::Select {
        pattern: GraphPattern::Project { inner, .. },
        ..
    } = parsed
    else {
        return None;
    };
    let GraphPattern::Values { bindings, .. } = *inner else {
        return None;
    };
    let [row] = <[_; 1]>::try_from(bindings).ok()?;
    row.into_iter()
        .next()?
        .filter(|term| !matches!(term, GroundTerm::Triple(_)))
}

impl Binding<'_> {
    fn in_pattern(&mut self, pattern: &mut GraphPattern) {
        let (patterns, expressions) = walk::parts(pattern);
        patterns
            .into_iter()
            .for_each(|inner| self.in_pattern(inner));
        for expression in expressions {
            walk::each_operand(expression, &mut |operand| self.in_operand(operand));
        }
        let (before, variable) = (self.uses, self.variable);
        match pattern {
            GraphPattern::Bgp { patterns } => patterns
                .iter_mut()
                .for_each(|triple| self.in_triple(triple)),
            GraphPattern::Path {
                subject, object, ..
            } => [subject, object]
                .into_iter()
                .for_each(|end| self.in_term(end)),
            GraphPattern::Graph { name, .. } => self.in_name(name),
            GraphPattern::Values { variables, .. } => {
                self.uses += usize::from(variables.contains(variable))
            }
            GraphPattern::Extend {
                variable: assigned, ..
            } if assigned == variable => self.problem = Some("is assigned by the query itself"),
            GraphPattern::Project { inner, variables }
            | GraphPattern::Group {
                inner, variables, ..
            } if variables.contains(variable) => {
                self.uses += 1;
                if !walk::in_scope(inner).contains(variable) {
                    self.join(inner);
                }
                return;
            }
            _ => {}
        }
        // The variable stays bound where it was, which `MINUS` and the result depend on.
        if self.uses > before {
            self.join(pattern);
        }
    }

    fn join(&self, pattern: &mut GraphPattern) {
        let row = GraphPattern::Values {
            variables: vec![self.variable.clone()],
            bindings: vec![vec![Some(self.term.clone())]],
        };
        *pattern = GraphPattern::Join {
            left: Box::new(mem::take(pattern)),
            right: Box::new(row),
        };
    }

    fn in_operand(&mut self, operand: &mut Expression) {
        *operand = match (&mut *operand, &self.term) {
            (Expression::Exists(pattern), _) => return self.in_pattern(pattern),
            (Expression::Bound(variable), _) if variable == self.variable => {
                Literal::from(true).into()
            }
            (Expression::Variable(variable), GroundTerm::NamedNode(iri))
                if variable == self.variable =>
            {
                iri.clone().into()
            }
            (Expression::Variable(variable), GroundTerm::Literal(literal))
                if variable == self.variable =>
            {
                literal.clone().into()
            }
            _ => return,
        };
        self.uses += 1;
    }

    fn in_triple(&mut self, triple: &mut TriplePattern) {
        self.in_term(&mut triple.subject);
        self.in_name(&mut triple.predicate);
        self.in_term(&mut triple.object);
    }

    fn in_term(&mut self, term: &mut TermPattern) {
        *term = match (&mut *term, &self.term) {
            (TermPattern::Triple(triple), _) => return self.in_triple(triple),
            (TermPattern::Variable(variable), GroundTerm::NamedNode(iri))
                if variable == self.variable =>
            {
                iri.clone().into()
            }
            (TermPattern::Variable(variable), GroundTerm::Literal(literal))
                if variable == self.variable =>
            {
                literal.clone().into()
            }
            _ => return,
        };
        self.uses += 1;
    }

    fn in_name(&mut self, name: &mut NamedNodePattern) {
        if matches!(name, NamedNodePattern::Variable(variable) if variable == self.variable) {
            self.uses += 1;
            match &self.term {
                GroundTerm::NamedNode(iri) => *name = iri.clone().into(),
                _ => self.problem = Some("names a property or a graph, so it must be an IRI"),
            }
        }
    }
}
