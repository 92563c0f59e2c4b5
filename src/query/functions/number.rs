//! The four numeric types, and the promotion from one to the next.

use std::cmp::Ordering;
use std::fmt;

use oxrdf::NamedNodeRef;
use oxrdf::vocab::xsd;
use oxsdatatypes::{Double, Float};
use valise_store::quads::ids::Inline;

use super::exact::{Exact, MAX_DIGITS, Rounding};

#[derive(Clone, Debug)]
pub enum Number {
    Integer(Exact),
    Decimal(Exact),
    Float(f32),
    Double(f64),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Arithmetic {
    Add,
    Subtract,
    Multiply,
    Divide,
}

impl From<i64> for Number {
    #[inline]
    fn from(value: i64) -> Self {
        Self::Integer(Exact::Small(value.into(), 0))
    }
}

/// Returns the bounds of `xsd:integer`, or of a type derived from it.
pub fn integer_bounds(name: &str) -> Option<(Option<i128>, Option<i128>)> {
    let signed = |bits: u32| (Some(-1 << (bits - 1)), Some((1 << (bits - 1)) - 1));
    let unsigned = |bits: u32| (Some(0), Some((1 << bits) - 1));
    Some(match name {
        "integer" => (None, None),
        "long" => signed(64),
        "int" => signed(32),
        "short" => signed(16),
        "byte" => signed(8),
        "unsignedLong" => unsigned(64),
        "unsignedInt" => unsigned(32),
        "unsignedShort" => unsigned(16),
        "unsignedByte" => unsigned(8),
        "nonNegativeInteger" => (Some(0), None),
        "positiveInteger" => (Some(1), None),
        "nonPositiveInteger" => (None, Some(0)),
        "negativeInteger" => (None, Some(-1)),
        _ => return None,
    })
}

pub fn is_true(number: &Number) -> bool {
    match number {
        Number::Integer(exact) | Number::Decimal(exact) => !exact.is_zero(),
        floating => floating.to_double().abs() > 0.0,
    }
}

impl Number {
    /// Parses a literal whose datatype has this name in XML Schema.
    pub fn parse(text: &str, name: &str) -> Option<Self> {
        // Rust also reads `inf`, `infinity` and `nan`.
        let is_floating =
            || matches!(text, "INF" | "+INF" | "-INF" | "NaN") || !text.contains(['n', 'N']);
        match name {
            "double" => {
                return text
                    .parse()
                    .ok()
                    .filter(|_| is_floating())
                    .map(Self::Double);
            }
            "float" => return text.parse().ok().filter(|_| is_floating()).map(Self::Float),
            _ => {}
        }
        let bounds = integer_bounds(name);
        if name != "decimal" && (bounds.is_none() || text.contains('.')) {
            return None;
        } else if text.len() > MAX_DIGITS {
            return Self::parse(text, "double");
        }
        let exact = Exact::parse(text)?;
        let Some((min, max)) = bounds else {
            return Some(Self::Decimal(exact));
        };
        let lies = |bound: Option<i128>, side| {
            bound.is_some_and(|bound| exact.compare(&Exact::Small(bound, 0)) == side)
        };
        (!lies(min, Ordering::Less) && !lies(max, Ordering::Greater))
            .then_some(Self::Integer(exact))
    }

    #[inline]
    pub fn of_inline(inline: Inline) -> Option<Self> {
        match inline {
            Inline::Integer(value) => Some(value.into()),
            Inline::Decimal { mantissa, scale } => {
                Some(Self::Decimal(Exact::Small(mantissa.into(), scale)))
            }
            _ => None,
        }
    }

    #[inline]
    pub fn inline(&self) -> Option<Inline> {
        match self {
            Self::Integer(exact) => Some(Inline::Integer(exact.reduced()?.0)),
            Self::Decimal(exact) => exact
                .reduced()
                .map(|(mantissa, scale)| Inline::Decimal { mantissa, scale }),
            _ => None,
        }
    }

    pub fn datatype(&self) -> NamedNodeRef<'static> {
        match self {
            Self::Integer(_) => xsd::INTEGER,
            Self::Decimal(_) => xsd::DECIMAL,
            Self::Float(_) => xsd::FLOAT,
            Self::Double(_) => xsd::DOUBLE,
        }
    }

    #[inline]
    pub fn exact(&self) -> Option<&Exact> {
        match self {
            Self::Integer(exact) | Self::Decimal(exact) => Some(exact),
            _ => None,
        }
    }

    pub fn to_double(&self) -> f64 {
        match self {
            Self::Integer(exact) | Self::Decimal(exact) => exact.to_double(),
            Self::Float(value) => (*value).into(),
            Self::Double(value) => *value,
        }
    }

    /// Returns `None` only for an exact division by zero.
    #[inline]
    pub fn apply(&self, operator: Arithmetic, other: &Self) -> Option<Self> {
        if let (Some(a), Some(b)) = (self.exact(), other.exact()) {
            let result = match operator {
                Arithmetic::Add => a.plus(b),
                Arithmetic::Subtract => a.plus(&b.negated()),
                Arithmetic::Multiply => a.times(b),
                Arithmetic::Divide => return a.divided_by(b).map(Self::Decimal),
            };
            return Some(match (self, other) {
                (Self::Integer(_), Self::Integer(_)) => Self::Integer(result),
                _ => Self::Decimal(result),
            });
        }
        let (a, b, is_float) = self.promoted(other);
        let result = match operator {
            Arithmetic::Add => a + b,
            Arithmetic::Subtract => a - b,
            Arithmetic::Multiply => a * b,
            Arithmetic::Divide => a / b,
        };
        Some(if is_float {
            Self::Float(result as f32)
        } else {
            Self::Double(result)
        })
    }

    /// Compares as `<` and `=` do. Returns `None` if either is not a number (NaN).
    #[inline]
    pub fn compare(&self, other: &Self) -> Option<Ordering> {
        if let (Some(a), Some(b)) = (self.exact(), other.exact()) {
            return Some(a.compare(b));
        }
        let (a, b, _) = self.promoted(other);
        a.partial_cmp(&b)
    }

    /// Compares true values, which unlike promoted ones have a total order. NaN comes last.
    pub fn total_order(&self, other: &Self) -> Ordering {
        if let (Some(a), Some(b)) = (self.exact(), other.exact()) {
            return a.compare(b);
        }
        let (a, b) = (self.to_double(), other.to_double());
        let to_exact = |exact: &Exact, double: f64| match Exact::of_double(double) {
            Some(double) => exact.compare(&double),
            None => 0_f64.total_cmp(&double),
        };
        match (a.partial_cmp(&b), self.exact(), other.exact()) {
            (None, ..) => a.is_nan().cmp(&b.is_nan()),
            (Some(Ordering::Equal), Some(exact), _) => to_exact(exact, b),
            (Some(Ordering::Equal), _, Some(exact)) => to_exact(exact, a).reverse(),
            (Some(order), ..) => order,
        }
    }

    pub fn negated(&self) -> Self {
        self.map(Exact::negated, |value| -value)
    }

    pub fn abs(&self) -> Self {
        self.map(
            |exact| {
                if exact.is_negative() {
                    exact.negated()
                } else {
                    exact.clone()
                }
            },
            f64::abs,
        )
    }

    pub fn rounded(&self, places: i64, rounding: Rounding) -> Self {
        let floating = |value: f64| match (places, rounding) {
            (0, Rounding::Down) => value.floor(),
            (0, Rounding::Up) => value.ceil(),
            (0, Rounding::HalfUp) if value.fract() != -0.5 => value.round(),
            _ => Exact::of_double(value).map_or(value, |exact| {
                exact.rounded(places, rounding).to_double().copysign(value)
            }),
        };
        self.map(|exact| exact.rounded(places, rounding), floating)
    }

    fn map(&self, exact: impl Fn(&Exact) -> Exact, floating: impl Fn(f64) -> f64) -> Self {
        match self {
            Self::Integer(value) => Self::Integer(exact(value)),
            Self::Decimal(value) => Self::Decimal(exact(value)),
            Self::Float(value) => Self::Float(floating((*value).into()) as f32),
            Self::Double(value) => Self::Double(floating(*value)),
        }
    }

    /// Returns both as their common floating type, and whether that is `xsd:float`.
    fn promoted(&self, other: &Self) -> (f64, f64, bool) {
        let (a, b) = (self.to_double(), other.to_double());
        match (self, other) {
            (Self::Double(_), _) | (_, Self::Double(_)) => (a, b, false),
            _ => ((a as f32).into(), (b as f32).into(), true),
        }
    }
}

impl fmt::Display for Number {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Integer(exact) | Self::Decimal(exact) => exact.fmt(formatter),
            Self::Float(value) => Float::from(*value).fmt(formatter),
            Self::Double(value) => Double::from(*value).fmt(formatter),
        }
    }
}
