//! Evaluates an expression on one solution. `None` stands for an error in SPARQL's sense.

use std::sync::Arc;

use sha2::{Digest, Sha256};
use valise_store::quads::ids::UNBOUND;
use valise_system::budget;

use super::{Expr, Operator};
use crate::QueryError;
use crate::batch::Batch;
use crate::context::Context;
use crate::functions::{
    self, Comparison, MAX_DIGITS, Number, Regex, Value, equality_hash, same_term,
};
use crate::terms::Identity;

const MAX_CACHED_REGEXES: usize = 32;
/// Before a longer text is searched or copied, the budget is checked.
const LONG_TEXT_BYTES: usize = 4_096;

impl<'a> Context<'a> {
    #[inline]
    pub fn value<'v>(&self, expr: &'v Expr, batch: &Batch, row: usize) -> Option<Value<'v>>
    where
        'a: 'v,
    {
        match expr {
            Expr::Constant(_, value) => Some(value.as_ref()?.borrowed()),
            Expr::Variable(var) => self.terms.value(batch.get(*var, row), *var),
            Expr::Bound(var) => Some((batch.get(*var, row) != UNBOUND).into()),
            Expr::Apply(operator, operands) => self.apply(operator, operands, batch, row),
        }
    }

    /// Returns the effective boolean value.
    #[inline]
    pub fn truth(&self, expr: &Expr, batch: &Batch, row: usize) -> Option<bool> {
        self.value(expr, batch, row)?.truth()
    }

    fn apply<'v>(
        &self,
        operator: &'v Operator,
        operands: &'v [Expr],
        batch: &Batch,
        row: usize,
    ) -> Option<Value<'v>>
    where
        'a: 'v,
    {
        let operand = |number: usize| self.value(&operands[number], batch, row);
        match (operator, operands) {
            (Operator::Call(function), [_]) => function.call(operand(0)?, [None, None]),
            (Operator::Call(function), [_, _]) => {
                function.call(operand(0)?, [Some(operand(1)?), None])
            }
            (Operator::Compare(comparison), [_, Expr::Constant(_, constant)]) => comparison
                .apply(&operand(0)?, constant.as_ref()?)
                .map(Value::from),
            (Operator::Matches(Some(regex)), _) => self.matches(regex, &operand(0)?.into_text()?.0),
            _ => self.apply_other(operator, operands, batch, row),
        }
    }

    #[inline(never)]
    fn apply_other<'v>(
        &self,
        operator: &'v Operator,
        operands: &'v [Expr],
        batch: &Batch,
        row: usize,
    ) -> Option<Value<'v>>
    where
        'a: 'v,
    {
        self.terms.or_fail(budget::tick())?;
        let operand = |number: usize| self.value(&operands[number], batch, row);
        let truths = || {
            operands
                .iter()
                .map(|operand| self.truth(operand, batch, row))
        };
        let string = |number: usize| match number < operands.len() {
            true => operand(number)?.into_string(),
            false => Some("".into()),
        };
        Some(match operator {
            Operator::Not => (!truths().next()??).into(),
            Operator::And => (!any(truths().map(|truth| Some(!truth?)))?).into(),
            Operator::Or => any(truths())?.into(),
            Operator::Compare(comparison) => comparison.apply(&operand(0)?, &operand(1)?)?.into(),
            Operator::SameTerm => same_term(&operand(0)?, &operand(1)?).into(),
            Operator::In => {
                let first = operand(0);
                any((1..operands.len())
                    .map(|number| Comparison::Equal.apply(first.as_ref()?, &operand(number)?)))?
                .into()
            }
            Operator::InIris(iris) => match operand(0)? {
                iri @ Value::Iri(_) => iris
                    .binary_search(&self.terms.id_of_value(&iri, Identity::Canonical))
                    .is_ok()
                    .into(),
                _ => false.into(),
            },
            Operator::Arithmetic(operator) => self.within_digits(functions::arithmetic(
                *operator,
                &operand(0)?,
                &operand(1)?,
            )?)?,
            Operator::If => operand(if truths().next()?? { 1 } else { 2 })?,
            Operator::Coalesce => (0..operands.len()).find_map(operand)?,
            Operator::Call(function) => {
                let rest = |number: usize| {
                    if number < operands.len() {
                        operand(number).map(Some)
                    } else {
                        Some(None)
                    }
                };
                function.call(operand(0)?, [rest(1)?, rest(2)?])?
            }
            Operator::Spatial(call) => self.spatial(call, operands.len(), &operand)?,
            Operator::Concat => self.concatenate((0..operands.len()).map(operand))?,
            Operator::Matches(regex) => {
                let regex = regex
                    .clone()
                    .or_else(|| self.regex(&string(1)?, &string(2)?, Regex::new))?;
                self.matches(&regex, &operand(0)?.into_text()?.0)?
            }
            Operator::Like => {
                let regex = self.regex(&string(1)?, "like", |pattern, _| Regex::like(pattern))?;
                self.matches(&regex, &operand(0)?.into_lexical_form()?)?
            }
            Operator::Replace(regex, replacement) => {
                let regex = regex
                    .clone()
                    .or_else(|| self.regex(&string(1)?, &string(3)?, Regex::new))?;
                let replacement = replacement
                    .clone()
                    .or_else(|| regex.replacement(&string(2)?).ok().map(Arc::new))?;
                let (text, tag) = operand(0)?.into_text()?;
                self.check_before(&text)?;
                Value::text(self.terms.or_fail(regex.replace(&text, &replacement))?, tag)
            }
            Operator::Random => Value::Number(Number::Double(fastrand::f64())),
            Operator::Uuid => uuid()?.into(),
            Operator::NewBlankNode => {
                Value::Blank(oxrdf::BlankNode::default().into_string().into())
            }
            Operator::BlankNodeFor => {
                let hash = Sha256::new()
                    .chain_update(operand(0)?.encoded())
                    .chain_update(&*string(1)?);
                Value::Blank(format!("b{}", hex::encode(&hash.finalize()[..16])).into())
            }
            // The key has to fit into an id.
            Operator::EqualityKey => {
                ((operand(0).map_or(Some(0), |value| equality_hash(&value))? >> 8) as i64).into()
            }
        })
    }

    #[inline]
    fn matches(&self, regex: &Regex, text: &str) -> Option<Value<'static>> {
        self.check_before(text)?;
        self.terms.or_fail(regex.is_match(text)).map(Value::from)
    }

    fn regex(
        &self,
        pattern: &str,
        flags: &str,
        compile: fn(&str, &str) -> Result<Regex, String>,
    ) -> Option<Arc<Regex>> {
        let (mut cache, key) = (
            self.regexes.borrow_mut(),
            [pattern, flags].map(str::to_owned),
        );
        if !cache.contains_key(&key) {
            self.terms.or_fail(budget::check())?;
            if cache.len() >= MAX_CACHED_REGEXES {
                cache.clear();
            }
        }
        cache
            .entry(key)
            .or_insert_with(|| compile(pattern, flags).ok().map(Arc::new))
            .clone()
    }

    fn concatenate<'v>(&self, parts: impl Iterator<Item = Option<Value<'v>>>) -> Option<Value<'v>> {
        let (mut whole, mut common_tag) = (String::new(), None);
        for part in parts {
            let (text, tag) = part?.into_text()?;
            self.check_before(&text)?;
            whole.push_str(&text);
            common_tag = Some(common_tag.map_or(tag.clone(), |common| {
                tag.filter(|tag| Some(tag) == Option::as_ref(&common))
            }));
        }
        Some(Value::text(whole, common_tag.flatten()))
    }

    #[inline]
    fn check_before(&self, text: &str) -> Option<()> {
        match text.len() > LONG_TEXT_BYTES {
            true => self
                .terms
                .or_fail(budget::check_memory_for(text.len() as u64)),
            false => Some(()),
        }
    }

    fn within_digits(&self, result: Value<'static>) -> Option<Value<'static>> {
        if let Value::Number(Number::Integer(exact) | Number::Decimal(exact)) = &result
            && let functions::Exact::Big(_) = exact
        {
            let too_long =
                || QueryError::Invalid(format!("a number is limited to {MAX_DIGITS} digits"));
            self.terms.or_fail(if exact.is_too_long() {
                Err(too_long())
            } else {
                Ok(())
            })?;
            self.terms.or_fail(budget::check())?;
        }
        Some(result)
    }
}

/// `||`: true if any is, and otherwise an error if any is.
fn any(truths: impl Iterator<Item = Option<bool>>) -> Option<bool> {
    let mut result = Some(false);
    for truth in truths {
        match truth {
            Some(true) => return truth,
            Some(false) => {}
            None => result = None,
        }
    }
    result
}

fn uuid() -> Option<String> {
    let mut bytes = [0; 16];
    getrandom::fill(&mut bytes).ok()?;
    // The version and the variant of a random UUID.
    (bytes[6], bytes[8]) = (bytes[6] & 0x0F | 0x40, bytes[8] & 0x3F | 0x80);
    Some(
        [0..4, 4..6, 6..8, 8..10, 10..16]
            .map(|range| hex::encode(&bytes[range]))
            .join("-"),
    )
}
