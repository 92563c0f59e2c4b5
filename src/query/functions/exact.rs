//! Integers and decimals of any length. Short ones, which are nearly all, need no allocation.

use std::cmp::Ordering;
use std::fmt;

use bigdecimal::num_bigint::BigInt;
use bigdecimal::{BigDecimal, RoundingMode, Signed, ToPrimitive, Zero};

/// Arithmetic on a longer number could not be interrupted in time.
pub const MAX_DIGITS: usize = 100_000;
/// A quotient has at least this many decimal places, and this many significant digits.
const QUOTIENT_DIGITS: i64 = 18;
const MAX_SMALL_SCALE: u32 = 36;

#[derive(Clone, Debug)]
pub enum Exact {
    /// A mantissa and a scale, for the value `mantissa / 10^scale`.
    Small(i128, u32),
    Big(Box<BigDecimal>),
}

#[derive(Clone, Copy)]
pub enum Rounding {
    Down,
    Up,
    TowardZero,
    HalfUp,
    HalfEven,
}

impl From<BigDecimal> for Exact {
    fn from(big: BigDecimal) -> Self {
        let big = if big.fractional_digit_count() < 0 {
            big.with_scale(0)
        } else {
            big
        };
        let (mantissa, scale) = big.as_bigint_and_scale();
        match (mantissa.to_i128(), u32::try_from(scale)) {
            (Some(mantissa), Ok(scale @ ..=MAX_SMALL_SCALE)) => Self::Small(mantissa, scale),
            _ => Self::Big(Box::new(big)),
        }
    }
}

impl Exact {
    /// Parses the lexical form of an `xsd:decimal`.
    pub fn parse(text: &str) -> Option<Self> {
        let size = text.strip_prefix(['+', '-']).unwrap_or(text);
        let (whole, fraction) = size.split_once('.').unwrap_or((size, ""));
        let (digits, count) = (
            whole.bytes().chain(fraction.bytes()),
            whole.len() + fraction.len(),
        );
        if count == 0 || count > MAX_DIGITS || !digits.clone().all(|byte| byte.is_ascii_digit()) {
            return None;
        }
        let sign = if text.starts_with('-') { -1 } else { 1 };
        if count <= MAX_SMALL_SCALE as usize {
            let size = digits.fold(0, |size, byte| size * 10 + i128::from(byte - b'0'));
            return Some(Self::Small(sign * size, fraction.len() as u32));
        }
        let size = BigInt::parse_bytes(&Vec::from_iter(digits), 10)?;
        Some(BigDecimal::new(size * sign, fraction.len() as i64).into())
    }

    /// Returns the exact value of a finite double.
    pub fn of_double(value: f64) -> Option<Self> {
        BigDecimal::try_from(value).ok().map(Into::into)
    }

    pub fn to_double(&self) -> f64 {
        match *self {
            // Both operands are exact, so the quotient is rounded correctly.
            Self::Small(mantissa, scale @ ..=18) if mantissa.unsigned_abs() < 1 << 53 => {
                mantissa as i64 as f64 / 10_i64.pow(scale) as f64
            }
            _ => self.to_string().parse().unwrap_or(f64::NAN),
        }
    }

    pub fn is_zero(&self) -> bool {
        match self {
            Self::Small(mantissa, _) => *mantissa == 0,
            Self::Big(big) => big.is_zero(),
        }
    }

    #[inline]
    pub fn is_too_long(&self) -> bool {
        let Self::Big(big) = self else {
            return false;
        };
        let (mantissa, scale) = big.as_bigint_and_scale();
        (mantissa.bits() as f64 * std::f64::consts::LOG10_2).max(scale as f64) > MAX_DIGITS as f64
    }

    /// Returns the mantissa and the scale of a short number, without trailing zeros.
    #[inline]
    pub fn reduced(&self) -> Option<(i64, u32)> {
        let Self::Small(mut mantissa, mut scale) = *self else {
            return None;
        };
        while scale > 0 && mantissa % 10 == 0 {
            (mantissa, scale) = (mantissa / 10, scale - 1);
        }
        Some((mantissa.try_into().ok()?, scale))
    }

    #[inline]
    pub fn plus(&self, other: &Self) -> Self {
        let small = self
            .aligned(other)
            .and_then(|(a, b, scale)| Some(Self::Small(a.checked_add(b)?, scale)));
        small.unwrap_or_else(|| (self.big() + other.big()).into())
    }

    pub fn negated(&self) -> Self {
        match *self {
            Self::Small(mantissa, scale) if mantissa != i128::MIN => Self::Small(-mantissa, scale),
            _ => (-self.big()).into(),
        }
    }

    #[inline]
    pub fn times(&self, other: &Self) -> Self {
        if let (&Self::Small(a, a_scale), &Self::Small(b, b_scale)) = (self, other)
            && let (Some(product), scale @ ..=MAX_SMALL_SCALE) =
                (a.checked_mul(b), a_scale + b_scale)
        {
            return Self::Small(product, scale);
        }
        (self.big() * other.big()).normalized().into()
    }

    /// Returns the quotient, rounded half to even, or `None` for a divisor of zero.
    pub fn divided_by(&self, divisor: &Self) -> Option<Self> {
        if divisor.is_zero() {
            return None;
        }
        let ((a_digits, a_scale), (b_digits, b_scale)) = (self.digits(), divisor.digits());
        let magnitude = (a_digits - a_scale) - (b_digits - b_scale);
        let scale = (QUOTIENT_DIGITS - magnitude.min(0)).max(a_scale - b_scale);
        let shift = u32::try_from(scale - a_scale + b_scale).ok()?;
        if let (&Self::Small(a, _), &Self::Small(b, _)) = (self, divisor)
            && let Some(a) = 10_i128
                .checked_pow(shift)
                .and_then(|factor| a.checked_mul(factor))
            && let (Some(quotient), Ok(scale @ ..=MAX_SMALL_SCALE)) =
                (a.checked_div(b), u32::try_from(scale))
        {
            let twice_left = (a % b).unsigned_abs() * 2;
            let rounds_away = (twice_left, quotient & 1) > (b.unsigned_abs(), 0);
            return Some(Self::Small(
                quotient + i128::from(rounds_away) * a.signum() * b.signum(),
                scale,
            ));
        }
        let [a, b] = [self, divisor].map(|number| number.big().into_bigint_and_scale().0);
        let a = a * BigInt::from(10).pow(shift);
        let (quotient, twice_left): (BigInt, BigInt) = (&a / &b, (&a % &b).abs() * 2);
        let rounds_away = (twice_left, quotient.bit(0)) > (b.abs(), false);
        let step = a.signum() * b.signum() * u8::from(rounds_away);
        Some(BigDecimal::new(quotient + step, scale).normalized().into())
    }

    /// Rounds to a number of decimal places, which may be negative.
    pub fn rounded(&self, places: i64, rounding: Rounding) -> Self {
        let (digits, scale) = self.digits();
        if places >= scale {
            return self.clone();
        }
        let mode = match rounding {
            Rounding::Down => RoundingMode::Floor,
            Rounding::Up => RoundingMode::Ceiling,
            Rounding::TowardZero => RoundingMode::Down,
            Rounding::HalfUp if self.is_negative() => RoundingMode::HalfDown,
            Rounding::HalfUp => RoundingMode::HalfUp,
            Rounding::HalfEven => RoundingMode::HalfEven,
        };
        // Rounding further left gives zero too, but would take memory.
        let places = places.max((scale - digits - 1).min(0));
        self.big().with_scale_round(places, mode).into()
    }

    pub fn is_negative(&self) -> bool {
        match self {
            Self::Small(mantissa, _) => *mantissa < 0,
            Self::Big(big) => big.is_negative(),
        }
    }

    #[inline]
    pub fn compare(&self, other: &Self) -> Ordering {
        match self.aligned(other) {
            Some((a, b, _)) => a.cmp(&b),
            None => self.big().cmp(&other.big()),
        }
    }

    /// Returns the number of digits of the mantissa, and the scale.
    fn digits(&self) -> (i64, i64) {
        match self {
            Self::Small(mantissa, scale) => (
                i64::from(mantissa.unsigned_abs().checked_ilog10().unwrap_or(0)) + 1,
                (*scale).into(),
            ),
            Self::Big(big) => (big.digits().cast_signed(), big.fractional_digit_count()),
        }
    }

    /// Returns both mantissas at a common scale, if they fit.
    #[inline]
    fn aligned(&self, other: &Self) -> Option<(i128, i128, u32)> {
        let (&Self::Small(a, a_scale), &Self::Small(b, b_scale)) = (self, other) else {
            return None;
        };
        Some(match a_scale.cmp(&b_scale) {
            Ordering::Equal => (a, b, a_scale),
            Ordering::Less => (a.checked_mul(10_i128.pow(b_scale - a_scale))?, b, b_scale),
            Ordering::Greater => (a, b.checked_mul(10_i128.pow(a_scale - b_scale))?, a_scale),
        })
    }

    fn big(&self) -> BigDecimal {
        match self {
            Self::Small(mantissa, scale) => BigDecimal::new((*mantissa).into(), (*scale).into()),
            Self::Big(big) => BigDecimal::clone(big),
        }
    }
}

impl fmt::Display for Exact {
    /// Writes the canonical form, which has no trailing zeros.
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (digits, scale) = match self {
            Self::Small(mantissa, scale) => (mantissa.unsigned_abs().to_string(), *scale as usize),
            Self::Big(big) => {
                let (mantissa, scale) = big.as_bigint_and_scale();
                (mantissa.magnitude().to_string(), scale as usize)
            }
        };
        let digits = "0".repeat((scale + 1).saturating_sub(digits.len())) + &digits;
        let (whole, fraction) = digits.split_at(digits.len() - scale);
        let (sign, fraction) = (
            if self.is_negative() { "-" } else { "" },
            fraction.trim_end_matches('0'),
        );
        write!(
            formatter,
            "{sign}{whole}{}{fraction}",
            if fraction.is_empty() { "" } else { "." }
        )
    }
}
