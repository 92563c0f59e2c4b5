//! Equality, the comparison operators, and the total order of `ORDER BY`.

use std::cmp::Ordering;
use std::hash::BuildHasher;

use rustc_hash::FxBuildHasher;

use super::number::Number;
use super::temporal::Scale;
use super::value::{Text, Value};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Comparison {
    Equal,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
}

/// A term's place in `ORDER BY`.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum SortKey<'a> {
    Unbound,
    Blank(Text<'a>),
    Iri(Text<'a>),
    Number(OrderedNumber),
    Temporal(Scale, i128),
    /// A lexical form, and a tag or a datatype.
    Text(Text<'a>, Text<'a>),
    Triple(Box<[SortKey<'a>; 3]>),
}

#[derive(Clone)]
pub struct OrderedNumber(Number);

impl Comparison {
    #[inline]
    pub fn holds_for(self, order: Ordering) -> bool {
        match self {
            Self::Equal => order.is_eq(),
            Self::Less => order.is_lt(),
            Self::LessOrEqual => order.is_le(),
            Self::Greater => order.is_gt(),
            Self::GreaterOrEqual => order.is_ge(),
        }
    }

    /// Returns the comparison that holds with the operands swapped.
    pub fn flipped(self) -> Self {
        match self {
            Self::Equal => Self::Equal,
            Self::Less => Self::Greater,
            Self::LessOrEqual => Self::GreaterOrEqual,
            Self::Greater => Self::Less,
            Self::GreaterOrEqual => Self::LessOrEqual,
        }
    }

    /// Returns `None` if the values cannot be compared.
    #[inline]
    pub fn apply(self, a: &Value<'_>, b: &Value<'_>) -> Option<bool> {
        if self == Self::Equal {
            return equal(a, b);
        }
        let order = match (a, b) {
            (Value::String(a), Value::String(b)) => a.cmp(b),
            (Value::Tagged(a, tag), Value::Tagged(b, other_tag)) if tag == other_tag => a.cmp(b),
            _ if let Some(a) = a.number() => {
                return Some(
                    a.compare(&b.number()?)
                        .is_some_and(|order| self.holds_for(order)),
                );
            }
            _ if let Some(a) = a.temporal() => a.compare(b.temporal()?)?,
            _ => a.boolean()?.cmp(&b.boolean()?),
        };
        Some(self.holds_for(order))
    }
}

/// Compares two encoded terms as `<` does. Returns `None` if they have no order.
pub fn compare_terms(a: &[u8], b: &[u8]) -> Option<Ordering> {
    let (a, b) = (Value::decode(a)?, Value::decode(b)?);
    if let Some(number) = a.number() {
        return number.compare(&b.number()?);
    }
    match (
        Comparison::Less.apply(&a, &b)?,
        Comparison::Greater.apply(&a, &b)?,
    ) {
        (true, _) => Some(Ordering::Less),
        (_, true) => Some(Ordering::Greater),
        _ => Some(Ordering::Equal),
    }
}

/// Returns `None` for two different literals of which one has no known value.
#[inline]
fn equal(a: &Value<'_>, b: &Value<'_>) -> Option<bool> {
    use Value::*;
    match (a, b) {
        (Iri(a), Iri(b)) | (Blank(a), Blank(b)) | (String(a), String(b)) => Some(a == b),
        (Tagged(a, tag), Tagged(b, other_tag)) => Some(a == b && tag == other_tag),
        (Triple(a), Triple(b)) => equal_triples(a, b),
        (Tagged(..), _) | (_, Tagged(..)) => Some(false),
        _ if !a.is_literal() || !b.is_literal() => Some(false),
        _ => equal_literals(a, b),
    }
}

fn equal_triples(a: &[Value<'_>; 3], b: &[Value<'_>; 3]) -> Option<bool> {
    Some(equal(&a[0], &b[0])? && equal(&a[1], &b[1])? && equal(&a[2], &b[2])?)
}

fn equal_literals(a: &Value<'_>, b: &Value<'_>) -> Option<bool> {
    let is_known = |value: &Value<'_>| {
        !matches!(value, Value::Typed(..))
            || value.number().is_some()
            || value.temporal().is_some()
            || value.boolean().is_some()
    };
    if let Some((a, b)) = a.number().zip(b.number()) {
        Some(a.compare(&b) == Some(Ordering::Equal))
    } else if let Some((a, b)) = a.temporal().zip(b.temporal()) {
        a.equals(b)
    } else if let Some((a, b)) = a.boolean().zip(b.boolean()) {
        Some(a == b)
    } else if is_known(a) && is_known(b) {
        Some(false)
    } else {
        same_term(a, b).then_some(true)
    }
}

pub fn same_term(a: &Value<'_>, b: &Value<'_>) -> bool {
    a.encoded() == b.encoded()
}

/// Returns a hash that equal values share. A float or a triple term has none, because it equals
/// values that differ from one another.
pub fn equality_hash(value: &Value<'_>) -> Option<u64> {
    Some(match (value, value.number(), value.temporal()) {
        (Value::Triple(_), ..) | (_, Some(Number::Float(_)), _) => return None,
        (_, Some(number), _) => FxBuildHasher.hash_one((number.to_double() + 0.0).to_bits()),
        (_, _, Some(temporal)) => FxBuildHasher.hash_one(temporal.position().map(|(_, at)| at)),
        _ if let Some(boolean) = value.boolean() => boolean.into(),
        _ => FxBuildHasher.hash_one(value.encoded()),
    })
}

impl<'a> SortKey<'a> {
    #[inline]
    pub fn of(value: Option<Value<'a>>) -> Self {
        match value {
            None => Self::Unbound,
            Some(Value::Blank(text)) => Self::Blank(text),
            Some(Value::Iri(text)) => Self::Iri(text),
            Some(Value::String(text)) => Self::Text(text, "".into()),
            Some(Value::Tagged(text, tag)) => Self::Text(text, tag),
            Some(other) => Self::by_value(other),
        }
    }

    fn by_value(value: Value<'a>) -> Self {
        if let Some(number) = value.number() {
            return Self::Number(OrderedNumber(number));
        } else if let Some((scale, position)) = value.temporal().and_then(|time| time.position()) {
            return Self::Temporal(scale, position);
        }
        match (value.boolean(), value) {
            (Some(boolean), _) => Self::Text(
                boolean.to_string().into(),
                oxrdf::vocab::xsd::BOOLEAN.as_str().into(),
            ),
            (_, Value::Typed(text, datatype)) => Self::Text(text, datatype),
            (_, Value::Triple(parts)) => {
                Self::Triple(Box::new(parts.map(|part| Self::of(Some(part)))))
            }
            _ => Self::Unbound,
        }
    }
}

impl Ord for OrderedNumber {
    fn cmp(&self, other: &Self) -> Ordering {
        self.0.total_order(&other.0)
    }
}

impl PartialOrd for OrderedNumber {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for OrderedNumber {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for OrderedNumber {}
