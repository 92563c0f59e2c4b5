//! Compiles expressions. Constant parts are computed here, and `EXISTS` becomes a modifier.

use std::mem;
use std::sync::Arc;

use geo::Geometry;
use oxrdf::vocab::xsd;
use oxrdf::{LiteralRef, TermRef};
use spargebra::algebra::{Expression, Function as Keyword, GraphPattern};
use valise_store::quads::ids::UNBOUND;
use valise_store::text::Dialect;
use valise_system::budget;

use super::block::{Modifier, ModifierKind, Test};
use super::lower::Lowering;
use crate::batch::Batch;
use crate::expression::{Expr, Operator};
use crate::functions::geometry::{self, GeometryError};
use crate::functions::{
    self, Arithmetic, Comparison, FN, Function, LIKE, MATH, Number, Regex, SpatialCall,
    SpatialFunction, Value,
};
use crate::terms::Identity;
use crate::text_search::parse_words;
use crate::{QueryError, Result};

impl Lowering<'_, '_> {
    /// Returns a filter as one modifier for each of its conjuncts.
    pub fn conditions(&mut self, expression: &Expression) -> Result<Vec<Modifier>> {
        let (mut modifiers, mut remaining) = (Vec::new(), vec![expression]);
        while let Some(expression) = remaining.pop() {
            let modifier = match expression {
                Expression::And(a, b) => {
                    remaining.extend([&**b, &**a]);
                    continue;
                }
                Expression::Exists(pattern) => self.exists(pattern, Test::KeepIf(true))?,
                Expression::Not(inner) if let Expression::Exists(pattern) = &**inner => {
                    self.exists(pattern, Test::KeepIf(false))?
                }
                _ => {
                    let filter = ModifierKind::Filter(self.expression(expression)?);
                    self.written_as(filter, expression)
                }
            };
            modifiers.append(&mut self.hoisted);
            modifiers.push(modifier);
        }
        Ok(modifiers)
    }

    pub fn written_as(&self, kind: ModifierKind, expression: &Expression) -> Modifier {
        let text = self
            .context
            .is_explained
            .then(|| self.variables.relabelled(expression.to_string()));
        Modifier {
            text: text.unwrap_or_default(),
            ..kind.into()
        }
    }

    fn exists(&mut self, pattern: &GraphPattern, test: Test) -> Result<Modifier> {
        let outer = (mem::take(&mut self.hoisted), self.solution);
        let inner = self.pattern(pattern)?;
        (self.hoisted, self.solution) = outer;
        Ok(ModifierKind::Exists(Box::new(inner), test).into())
    }

    pub fn expression(&mut self, expression: &Expression) -> Result<Expr> {
        use Expression::*;
        budget::tick()?;
        let (operator, operands): (_, Vec<&Expression>) = match expression {
            NamedNode(iri) => return Ok(self.term(iri.as_ref().into())),
            Literal(literal) => return Ok(self.term(literal.as_ref().into())),
            Variable(variable) => {
                return Ok(Expr::Variable(self.variables.named(variable.as_str())));
            }
            Bound(variable) => return Ok(Expr::Bound(self.variables.named(variable.as_str()))),
            Exists(pattern) => {
                let outcome = self.variables.hidden();
                let modifier = self.exists(pattern, Test::Bind(outcome))?;
                self.hoisted.push(modifier);
                return Ok(Expr::Variable(outcome));
            }
            FunctionCall(name, arguments) => {
                let arguments = arguments
                    .iter()
                    .map(|argument| self.expression(argument))
                    .collect::<Result<_>>()?;
                return self.call(name, arguments);
            }
            Or(a, b) => (Operator::Or, vec![a, b]),
            And(a, b) => (Operator::And, vec![a, b]),
            Not(a) => (Operator::Not, vec![a]),
            SameTerm(a, b) => (Operator::SameTerm, vec![a, b]),
            Equal(a, b) => (Operator::Compare(Comparison::Equal), vec![a, b]),
            Greater(a, b) => (Operator::Compare(Comparison::Greater), vec![a, b]),
            GreaterOrEqual(a, b) => (Operator::Compare(Comparison::GreaterOrEqual), vec![a, b]),
            Less(a, b) => (Operator::Compare(Comparison::Less), vec![a, b]),
            LessOrEqual(a, b) => (Operator::Compare(Comparison::LessOrEqual), vec![a, b]),
            Add(a, b) => (Operator::Arithmetic(Arithmetic::Add), vec![a, b]),
            Subtract(a, b) => (Operator::Arithmetic(Arithmetic::Subtract), vec![a, b]),
            Multiply(a, b) => (Operator::Arithmetic(Arithmetic::Multiply), vec![a, b]),
            Divide(a, b) => (Operator::Arithmetic(Arithmetic::Divide), vec![a, b]),
            // The parser splits the sign off a number, which must keep its spelling.
            UnaryPlus(a) | UnaryMinus(a)
                if let Literal(size) = &**a
                    && is_unsigned_number(size) =>
            {
                let sign = if matches!(expression, UnaryPlus(_)) {
                    '+'
                } else {
                    '-'
                };
                return Ok(self.term(
                    LiteralRef::new_typed_literal(
                        &format!("{sign}{}", size.value()),
                        size.datatype(),
                    )
                    .into(),
                ));
            }
            UnaryPlus(a) => (Operator::Call(Function::Plus), vec![a]),
            UnaryMinus(a) => (Operator::Call(Function::Negate), vec![a]),
            If(a, b, c) => (Operator::If, vec![a, b, c]),
            Coalesce(all) => (Operator::Coalesce, all.iter().collect()),
            In(first, others) => (Operator::In, [&**first].into_iter().chain(others).collect()),
        };
        let operands = operands
            .into_iter()
            .map(|operand| self.expression(operand))
            .collect::<Result<_>>()?;
        self.apply(operator, operands)
    }

    fn apply(&self, operator: Operator, mut operands: Vec<Expr>) -> Result<Expr> {
        let is_constant = |operand: &Expr| matches!(operand, Expr::Constant(..));
        let iri = |operand: &Expr| match operand {
            Expr::Constant(id, Some(value)) if matches!(**value, Value::Iri(_)) => Some(*id),
            _ => None,
        };
        let is_foldable = operands.iter().all(is_constant);
        let operator = match operator {
            // A constant goes on the right, where the planner looks for it.
            Operator::Compare(comparison) if is_constant(&operands[0]) => {
                operands.reverse();
                Operator::Compare(comparison.flipped())
            }
            Operator::SameTerm if is_constant(&operands[0]) => {
                operands.reverse();
                Operator::SameTerm
            }
            Operator::In
                if operands.len() > 1
                    && let Some(mut iris) =
                        operands[1..].iter().map(iri).collect::<Option<Vec<_>>>() =>
            {
                operands.truncate(1);
                iris.sort_unstable();
                Operator::InIris(iris)
            }
            other => other,
        };
        let expr = Expr::Apply(operator, operands);
        if !is_foldable || expr.is_volatile() {
            return Ok(expr);
        }
        let constant = self.constant(self.context.value(&expr, &Batch::default(), 0));
        self.context.terms.check().map(|()| constant)
    }

    fn term(&self, term: TermRef<'_>) -> Expr {
        let id = self.context.terms.id_of_term(term);
        Expr::Constant(
            id,
            self.context
                .terms
                .value(id, 0)
                .map(|value| Box::new(value.to_static())),
        )
    }

    fn constant(&self, value: Option<Value<'_>>) -> Expr {
        let id = value.as_ref().map_or(UNBOUND, |value| {
            self.context.terms.id_of_value(value, Identity::Canonical)
        });
        Expr::Constant(id, value.map(|value| Box::new(value.to_static())))
    }

    fn call(&mut self, name: &Keyword, mut arguments: Vec<Expr>) -> Result<Expr> {
        let iri = if let Keyword::Custom(iri) = name {
            iri.as_str()
        } else {
            ""
        };
        let now = || self.constant(Some(self.now.clone()));
        let cast = |name: &str| Operator::Call(Function::Cast(name.to_owned()));
        let operator = match (
            name,
            iri.strip_prefix(FN).unwrap_or_default(),
            arguments.len(),
        ) {
            (Keyword::Now, ..) | (_, "current-dateTime", 0) => return Ok(now()),
            (_, "current-date", 0) => return self.apply(cast("date"), vec![now()]),
            (_, "current-time", 0) => return self.apply(cast("time"), vec![now()]),
            (_, truth @ ("true" | "false"), 0) => {
                return Ok(self.constant(Some((truth == "true").into())));
            }
            (.., 0) if iri.strip_prefix(MATH) == Some("pi") => {
                return Ok(self.constant(Some(Value::Number(Number::Double(std::f64::consts::PI)))));
            }
            (_, "not", 1) => Operator::Not,
            (Keyword::Iri, ..) => Operator::Call(Function::Iri(self.base.clone())),
            (Keyword::Rand, ..) => Operator::Random,
            (Keyword::StrUuid, ..) => Operator::Uuid,
            (Keyword::Uuid, ..) => {
                let parts = vec![
                    self.constant(Some(Value::String("urn:uuid:".into()))),
                    Expr::Apply(Operator::Uuid, Vec::new()),
                ];
                arguments.push(Expr::Apply(Operator::Concat, parts));
                Operator::Call(Function::Iri(None))
            }
            (Keyword::BNode, _, 0) => Operator::NewBlankNode,
            (Keyword::BNode, ..) => {
                arguments.insert(0, self.solution_node());
                Operator::BlankNodeFor
            }
            (Keyword::Concat, ..) => Operator::Concat,
            (_, "concat", _) => {
                let texts = arguments
                    .into_iter()
                    .map(|argument| self.apply(Operator::Call(Function::Str), vec![argument]));
                return self.apply(Operator::Concat, texts.collect::<Result<_>>()?);
            }
            (Keyword::Regex, ..) | (_, "matches", 2 | 3) => {
                Operator::Matches(constant_regex(&arguments[1], arguments.get(2))?)
            }
            (Keyword::Replace, ..) | (_, "replace", 3 | 4) => replace(&arguments)?,
            (.., 2) if iri == LIKE => match constant_text(&arguments[1]) {
                Some(pattern) => {
                    let regex =
                        Regex::like(pattern).map_err(|cause| wrong_regex(pattern, &cause))?;
                    arguments.truncate(1);
                    arguments = vec![self.apply(Operator::Call(Function::Str), arguments)?];
                    Operator::Matches(Some(Arc::new(regex)))
                }
                None => Operator::Like,
            },
            (.., count) if let Some(function) = SpatialFunction::named(iri, count) => {
                Operator::Spatial(SpatialCall {
                    function,
                    constants: [
                        constant_geometry(arguments.first())?,
                        constant_geometry(arguments.get(1))?,
                    ],
                })
            }
            _ => Operator::Call(functions::resolve(name, arguments.len())?),
        };
        if let (Operator::Call(Function::ContainsWords), [_, words]) = (&operator, &arguments[..]) {
            constant_text(words)
                .map(|words| parse_words(words, Dialect::Virtuoso))
                .transpose()?;
        }
        self.apply(operator, arguments)
    }

    fn solution_node(&mut self) -> Expr {
        Expr::Variable(*self.solution.get_or_insert_with(|| {
            let var = self.variables.hidden();
            self.hoisted.push(
                ModifierKind::Bind(var, Expr::Apply(Operator::NewBlankNode, Vec::new())).into(),
            );
            var
        }))
    }
}

fn is_unsigned_number(literal: &oxrdf::Literal) -> bool {
    [xsd::INTEGER, xsd::DECIMAL, xsd::DOUBLE].contains(&literal.datatype())
        && literal
            .value()
            .starts_with(|c: char| c.is_ascii_digit() || c == '.')
}

fn constant_text(expr: &Expr) -> Option<&str> {
    match expr {
        Expr::Constant(_, Some(value)) if let Value::String(text) = &**value => Some(text),
        _ => None,
    }
}

fn constant_geometry(expr: Option<&Expr>) -> Result<Option<Arc<Geometry>>> {
    let Some(Expr::Constant(_, Some(value))) = expr else {
        return Ok(None);
    };
    let wrong = |(GeometryError::Invalid(cause) | GeometryError::Unsupported(cause))| {
        let start = String::from_iter(
            value
                .borrowed()
                .into_lexical_form()
                .unwrap_or_default()
                .chars()
                .take(100),
        );
        QueryError::Invalid(format!(
            "the geometry {} cannot be used: {cause}",
            LiteralRef::new_simple_literal(&start)
        ))
    };
    Ok(Some(Arc::new(geometry::parse(value).map_err(wrong)?)))
}

fn constant_regex(pattern: &Expr, flags: Option<&Expr>) -> Result<Option<Arc<Regex>>> {
    let compile = |(pattern, flags)| {
        Regex::new(pattern, flags)
            .map(Arc::new)
            .map_err(|cause| wrong_regex(pattern, &cause))
    };
    let regex = constant_text(pattern)
        .zip(flags.map_or(Some(""), constant_text))
        .map(compile)
        .transpose()?;
    budget::check()?;
    Ok(regex)
}

fn replace(arguments: &[Expr]) -> Result<Operator> {
    let regex = constant_regex(&arguments[1], arguments.get(3))?;
    let replacement = regex
        .as_ref()
        .zip(constant_text(&arguments[2]))
        .map(|(regex, text)| regex.replacement(text));
    let wrong =
        |cause: String| wrong_regex(constant_text(&arguments[1]).unwrap_or_default(), &cause);
    Ok(Operator::Replace(
        regex,
        replacement.transpose().map_err(wrong)?.map(Arc::new),
    ))
}

fn wrong_regex(pattern: &str, cause: &str) -> QueryError {
    let start = String::from_iter(pattern.chars().take(100));
    QueryError::Invalid(format!(
        "the regular expression {} cannot be used: {cause}",
        LiteralRef::new_simple_literal(&start)
    ))
}
