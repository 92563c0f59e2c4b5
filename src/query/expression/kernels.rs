//! Operators on columns of ids. Each gives the same result as `rows`, or [`HARD`].

use std::borrow::Cow;
use std::cmp::Ordering;

use valise_store::quads::TermId;
use valise_store::quads::ids::{
    self, FALSE, Inline, Kind, MANTISSA_BITS, TRUE, UNBOUND, ZONE_BITS,
};
use valise_system::budget;

use super::{Expr, Operator};
use crate::Result;
use crate::batch::Batch;
use crate::functions::{Arithmetic, Comparison, Field, Function, Number};
use crate::terms::is_private;

/// Stands for a result that must be computed from values. No term has this id.
pub const HARD: TermId = TermId::MAX;

pub fn has_kernel(operator: &Operator) -> bool {
    use Operator::*;
    match operator {
        Not | And | Or | Compare(_) | SameTerm | InIris(_) | Arithmetic(_) | If | Coalesce => true,
        Call(function) => {
            matches!(
                function,
                Function::IsIri
                    | Function::IsBlank
                    | Function::IsLiteral
                    | Function::IsTriple
                    | Function::Field(_)
            )
        }
        _ => false,
    }
}

pub fn evaluate<'b>(expr: &Expr, batch: &'b Batch) -> Result<Cow<'b, [TermId]>> {
    let (operator, operands) = match expr {
        Expr::Constant(id, _) => return Ok(vec![*id; batch.len].into()),
        Expr::Variable(var) => return Ok(batch.ids(*var)),
        Expr::Bound(var) => {
            return Ok(batch
                .ids(*var)
                .iter()
                .map(|id| boolean(*id != UNBOUND))
                .collect());
        }
        Expr::Apply(operator, operands) => (operator, operands),
    };
    budget::tick()?;
    let operand = |number: usize| evaluate(&operands[number], batch);
    let fold = |start: TermId, combine: fn(TermId, TermId) -> TermId| {
        let add = |all: Vec<TermId>, next| Ok(zip(&all, &evaluate(next, batch)?, combine));
        operands.iter().try_fold(vec![start; batch.len], add)
    };
    let is_kind = |kind: Kind| Ok(map(&operand(0)?, |id| boolean(ids::kind(id) == kind)));
    let result: Result<Vec<TermId>> = match operator {
        Operator::Not => Ok(map(&operand(0)?, |id| {
            if id | 1 == TRUE { id ^ 1 } else { HARD }
        })),
        Operator::And => fold(TRUE, |a, b| connect(a, b, FALSE)),
        Operator::Or => fold(FALSE, |a, b| connect(a, b, TRUE)),
        Operator::Coalesce => fold(UNBOUND, |a, b| if a == UNBOUND { b } else { a }),
        Operator::Compare(Comparison::Equal) => Ok(zip(&operand(0)?, &operand(1)?, strict(equal))),
        Operator::Compare(comparison) => {
            let holds = [Ordering::Less, Ordering::Equal, Ordering::Greater]
                .map(|order| boolean(comparison.holds_for(order)));
            let compare = |a, b| {
                order_of_inline(a, b).map_or(HARD, |order| holds[(order as i8 + 1) as usize])
            };
            Ok(zip(&operand(0)?, &operand(1)?, strict(compare)))
        }
        Operator::SameTerm => Ok(zip(&operand(0)?, &operand(1)?, strict(same_term))),
        Operator::InIris(iris) => Ok(map(&operand(0)?, |id| {
            if is_private(id) {
                HARD
            } else {
                boolean(iris.binary_search(&id).is_ok())
            }
        })),
        Operator::Arithmetic(operator) => Ok(zip(
            &operand(0)?,
            &operand(1)?,
            strict(|a, b| arithmetic(*operator, a, b).unwrap_or(HARD)),
        )),
        Operator::If => {
            let (condition, then, otherwise) = (operand(0)?, operand(1)?, operand(2)?);
            let choose = |row: usize| match condition[row] {
                TRUE => then[row],
                FALSE => otherwise[row],
                UNBOUND => UNBOUND,
                _ => HARD,
            };
            Ok((0..batch.len).map(choose).collect())
        }
        Operator::Call(Function::IsIri) => is_kind(Kind::Iri),
        Operator::Call(Function::IsBlank) => is_kind(Kind::Blank),
        Operator::Call(Function::IsLiteral) => is_kind(Kind::Literal),
        Operator::Call(Function::IsTriple) => is_kind(Kind::Triple),
        Operator::Call(Function::Field(wanted)) => {
            Ok(map(&operand(0)?, |id| field(id, *wanted).unwrap_or(HARD)))
        }
        _ => Ok(vec![HARD; batch.len]),
    };
    result.map(Cow::Owned)
}

/// Compares two inline numbers, or two inline dates and times.
#[inline(always)]
pub fn order_of_inline(a: TermId, b: TermId) -> Option<Ordering> {
    match (ids::tag(a), ids::tag(b)) {
        (ids::INTEGER, ids::INTEGER) | (ids::DATE, ids::DATE) => Some(a.cmp(&b)),
        (ids::DECIMAL, _) if a >> MANTISSA_BITS == b >> MANTISSA_BITS => Some(a.cmp(&b)),
        (ids::DATE_TIME, ids::DATE_TIME) => Some((a >> ZONE_BITS).cmp(&(b >> ZONE_BITS))),
        _ => order_of_mixed(Inline::of(a)?, Inline::of(b)?),
    }
}

#[inline]
fn order_of_mixed(a: Inline, b: Inline) -> Option<Ordering> {
    const POWERS: [i64; 16] = {
        let (mut powers, mut scale) = ([1; 16], 1);
        while scale < 16 {
            powers[scale] = powers[scale - 1] * 10;
            scale += 1;
        }
        powers
    };
    let fraction = |number: Inline| match number {
        Inline::Integer(value) => Some((i128::from(value), 1)),
        Inline::Decimal { mantissa, scale } => Some((
            i128::from(mantissa),
            i128::from(POWERS[scale as usize % 16]),
        )),
        _ => None,
    };
    match fraction(a).zip(fraction(b)) {
        Some(((a, a_unit), (b, b_unit))) => Some((a * b_unit).cmp(&(b * a_unit))),
        None => Some(a.instant()?.cmp(&b.instant()?)),
    }
}

#[inline(always)]
fn equal(a: TermId, b: TermId) -> TermId {
    let is_node = |id| matches!(ids::kind(id), Kind::Iri | Kind::Blank);
    if is_node(a) || is_node(b) {
        return same_term(a, b);
    }
    // Dates and times with no zone are ordered among the others, but equal none of them.
    match ids::tag(a).max(ids::tag(b)) {
        ..ids::DATE => order_of_inline(a, b).map_or(HARD, |order| boolean(order.is_eq())),
        _ if a == b => TRUE,
        _ if ids::tag(a) == ids::DATE && ids::tag(b) == ids::DATE => FALSE,
        _ => HARD,
    }
}

#[inline(always)]
fn same_term(a: TermId, b: TermId) -> TermId {
    if is_private(a) == is_private(b) {
        boolean(a == b)
    } else {
        HARD
    }
}

/// `&&` or `||`, of which one operand may decide the result.
fn connect(a: TermId, b: TermId, decisive: TermId) -> TermId {
    let is_truth = |id: TermId| id | 1 == TRUE || id == UNBOUND;
    match (a, b) {
        _ if a == decisive || b == decisive => decisive,
        _ if !is_truth(a) || !is_truth(b) => HARD,
        _ => a.min(b),
    }
}

#[inline(always)]
fn arithmetic(operator: Arithmetic, a: TermId, b: TermId) -> Option<TermId> {
    match (operator, Inline::of(a)?, Inline::of(b)?) {
        (Arithmetic::Add, Inline::Integer(a), Inline::Integer(b)) => Inline::Integer(a + b).id(),
        (Arithmetic::Subtract, Inline::Integer(a), Inline::Integer(b)) => {
            Inline::Integer(a - b).id()
        }
        (Arithmetic::Multiply, Inline::Integer(a), Inline::Integer(b)) => {
            Inline::Integer(a.checked_mul(b)?).id()
        }
        // A quotient is seldom short enough for an id.
        (Arithmetic::Divide, ..) => None,
        (_, a, b) => Number::of_inline(a)?
            .apply(operator, &Number::of_inline(b)?)?
            .inline()?
            .id(),
    }
}

#[inline]
fn field(id: TermId, field: Field) -> Option<TermId> {
    let inline = Inline::of(id)?;
    let civil = inline.civil()?;
    let value = match (field, inline) {
        (Field::Year, _) => civil.year().into(),
        (Field::Month, _) => civil.month().into(),
        (Field::Day, _) => civil.day().into(),
        (Field::Hours, Inline::DateTime { .. }) => civil.hour().into(),
        (Field::Minutes, Inline::DateTime { .. }) => civil.minute().into(),
        _ => return None,
    };
    Inline::Integer(value).id()
}

#[inline(always)]
fn boolean(value: bool) -> TermId {
    FALSE | TermId::from(value)
}

/// Makes an operator pass on an operand that is an error or is hard.
#[inline(always)]
fn strict(operator: impl Fn(TermId, TermId) -> TermId) -> impl Fn(TermId, TermId) -> TermId {
    move |a, b| match (a, b) {
        (UNBOUND, _) | (_, UNBOUND) => UNBOUND,
        (HARD, _) | (_, HARD) => HARD,
        _ => operator(a, b),
    }
}

#[inline(always)]
fn map(ids: &[TermId], operator: impl Fn(TermId) -> TermId) -> Vec<TermId> {
    ids.iter()
        .map(|&id| {
            if id == UNBOUND || id == HARD {
                id
            } else {
                operator(id)
            }
        })
        .collect()
}

#[inline(always)]
fn zip(a: &[TermId], b: &[TermId], operator: impl Fn(TermId, TermId) -> TermId) -> Vec<TermId> {
    a.iter().zip(b).map(|(a, b)| operator(*a, *b)).collect()
}
