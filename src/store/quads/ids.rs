//! Term ids. The top four bits of an id are its tag.
//!
//! Most booleans, integers, decimals, dates and date-times are inlined: the id holds the value and
//! its spelling, and ids with the same tag sort as their values do. Other spellings, such as `+1`,
//! go to the dictionary like any other term.

use std::ops::RangeInclusive;

use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::Offset;
use oxrdf::NamedNodeRef;
use oxrdf::vocab::xsd;
use valise_rdf::terms;

pub type TermId = u64;

/// No term has this id.
pub const UNBOUND: TermId = 0;
pub const TAG_SHIFT: u32 = 60;
/// The tag of a term in the dictionary. The next two tags are left for terms that a query makes.
pub const STORED: u64 = 0;
pub const BOOLEAN: u64 = 3;
pub const INTEGER: u64 = 4;
pub const DECIMAL: u64 = 5;
pub const DATE: u64 = 6;
pub const DATE_TIME: u64 = 7;
const DATE_TIME_MILLIS: u64 = 8;
pub const FALSE: TermId = BOOLEAN << TAG_SHIFT;
pub const TRUE: TermId = FALSE | 1;
/// A decimal has its scale above its mantissa, so it sorts only among those of the same scale.
pub const MANTISSA_BITS: u32 = 56;
const MAX_SCALE: u32 = 15;
pub const ZONE_BITS: u32 = 7;
const TIME_BITS: u32 = TAG_SHIFT - ZONE_BITS;
const KIND_BITS: u32 = 2;
pub const MILLIS_PER_DAY: i64 = 86_400_000;

/// The kind of a term. An id that is not inline has it in its two lowest bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Iri,
    Blank,
    Literal,
    Triple,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Inline {
    Boolean(bool),
    Integer(i64),
    /// The value `mantissa / 10^scale`, written with `scale` places.
    Decimal {
        mantissa: i64,
        scale: u32,
    },
    /// A date with no zone, in days since 1970.
    Date(i64),
    /// An instant, in milliseconds since 1970. One with no zone is counted as UTC.
    DateTime {
        millis: i64,
        shows_millis: bool,
        zone: Zone,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Zone {
    Absent,
    Z,
    QuarterHours(i8),
}

#[inline]
pub fn tag(id: TermId) -> u64 {
    id >> TAG_SHIFT
}

#[inline]
pub fn is_inline(id: TermId) -> bool {
    tag(id) >= BOOLEAN
}

/// Returns the id of the term with this sequence number. The numbers of the dictionary start at 1.
#[inline]
pub fn numbered(number: u64, kind: Kind) -> TermId {
    number << KIND_BITS | kind as u64
}

/// Returns the sequence number in an id that is not inline.
#[inline]
pub fn number(id: TermId) -> u64 {
    (id & low_bits(TAG_SHIFT)) >> KIND_BITS
}

#[inline]
pub fn kind(id: TermId) -> Kind {
    match id & 3 {
        _ if is_inline(id) => Kind::Literal,
        0 => Kind::Iri,
        1 => Kind::Blank,
        2 => Kind::Literal,
        _ => Kind::Triple,
    }
}

pub fn kind_of_encoded(term: &[u8]) -> Kind {
    match term.first() {
        Some(&terms::IRI) => Kind::Iri,
        Some(&terms::BLANK) => Kind::Blank,
        Some(&terms::TRIPLE) => Kind::Triple,
        _ => Kind::Literal,
    }
}

/// Returns the inline id of an encoded term, if it has one.
#[inline]
pub fn inline(term: &[u8]) -> Option<TermId> {
    let (&tag, text) = term.split_first()?;
    match (tag, text) {
        (terms::BOOLEAN, b"true") => Some(TRUE),
        (terms::BOOLEAN, b"false") => Some(FALSE),
        (terms::INTEGER, _) => match parse_decimal(text)? {
            (value, 0) => Inline::Integer(value).id(),
            _ => None,
        },
        (terms::DECIMAL, _) => {
            let (mantissa, scale) = parse_decimal(text)?;
            Inline::Decimal { mantissa, scale }.id()
        }
        (terms::DATE, _) => Inline::Date(parse_civil(text, b"00:00:00")? / MILLIS_PER_DAY).id(),
        (terms::DATE_TIME, _) => parse_date_time(text)?.id(),
        _ => None,
    }
}

/// Returns ranges that hold every term whose numeric value may lie between the bounds.
pub fn number_ranges(low: f64, high: f64) -> Vec<RangeInclusive<TermId>> {
    // The margin covers the rounding of the bounds, even to a float.
    let (low, high) = (low - low.abs() * 1e-6, high + high.abs() * 1e-6);
    let scaled = |first: TermId, bits: u32, scale: u32| {
        let factor = 10_f64.powi(scale.cast_signed());
        let (low, high) = ((low * factor).floor(), (high * factor).ceil());
        first | clamped(low as i64, bits)..=first | clamped(high as i64, bits)
    };
    let decimals = (0..=MAX_SCALE).map(|scale| {
        let first = DECIMAL << TAG_SHIFT | u64::from(scale) << MANTISSA_BITS;
        scaled(first, MANTISSA_BITS, scale)
    });
    let integers = scaled(INTEGER << TAG_SHIFT, TAG_SHIFT, 0);
    let all = [0..=low_bits(TAG_SHIFT), integers]
        .into_iter()
        .chain(decimals);
    all.filter(|range| !range.is_empty()).collect()
}

/// Returns ranges that hold every term whose first instant may lie between the bounds.
pub fn instant_ranges(low_millis: i64, high_millis: i64) -> Vec<RangeInclusive<TermId>> {
    let range = |tag: u64, unit: i64, shift: u32| {
        let id = |millis: i64| {
            tag << TAG_SHIFT | clamped(millis.div_euclid(unit), TAG_SHIFT - shift) << shift
        };
        id(low_millis)..=id(high_millis) | low_bits(shift)
    };
    let all = [
        0..=low_bits(TAG_SHIFT),
        range(DATE, MILLIS_PER_DAY, 0),
        range(DATE_TIME, 1_000, ZONE_BITS),
        range(DATE_TIME_MILLIS, 1, ZONE_BITS),
    ];
    all.into_iter().filter(|range| !range.is_empty()).collect()
}

impl Inline {
    #[inline]
    pub fn of(id: TermId) -> Option<Self> {
        let date_time = |unit: i64| Self::DateTime {
            millis: unbiased(id >> ZONE_BITS, TIME_BITS).wrapping_mul(unit),
            shows_millis: unit == 1,
            zone: match id & low_bits(ZONE_BITS) {
                0 => Zone::Absent,
                1 => Zone::Z,
                code => Zone::QuarterHours(code as i8 - 64),
            },
        };
        Some(match tag(id) {
            BOOLEAN => Self::Boolean(id == TRUE),
            INTEGER => Self::Integer(unbiased(id, TAG_SHIFT)),
            DECIMAL => Self::Decimal {
                mantissa: unbiased(id, MANTISSA_BITS),
                scale: (id >> MANTISSA_BITS) as u32 & MAX_SCALE,
            },
            DATE => Self::Date(unbiased(id, TAG_SHIFT)),
            DATE_TIME => date_time(1_000),
            DATE_TIME_MILLIS => date_time(1),
            _ => return None,
        })
    }

    /// Returns the id, or `None` if the value does not fit into one.
    #[inline]
    pub fn id(self) -> Option<TermId> {
        let (tag, payload) = match self {
            Self::Boolean(value) => (BOOLEAN, value.into()),
            Self::Integer(value) => (INTEGER, biased(value, TAG_SHIFT)?),
            Self::Decimal { scale, .. } if scale > MAX_SCALE => return None,
            Self::Decimal { mantissa, scale } => (
                DECIMAL,
                u64::from(scale) << MANTISSA_BITS | biased(mantissa, MANTISSA_BITS)?,
            ),
            Self::Date(days) => (DATE, biased(days, TAG_SHIFT)?),
            Self::DateTime {
                millis,
                shows_millis,
                zone,
            } => {
                let (tag, time) = match shows_millis {
                    true => (DATE_TIME_MILLIS, millis),
                    false => (DATE_TIME, millis / 1_000),
                };
                let zone = match zone {
                    Zone::Absent => 0,
                    Zone::Z => 1,
                    Zone::QuarterHours(count) => (count + 64) as u64,
                };
                (tag, biased(time, TIME_BITS)? << ZONE_BITS | zone)
            }
        };
        Some(tag << TAG_SHIFT | payload)
    }

    pub fn datatype(self) -> NamedNodeRef<'static> {
        match self {
            Self::Boolean(_) => xsd::BOOLEAN,
            Self::Integer(_) => xsd::INTEGER,
            Self::Decimal { .. } => xsd::DECIMAL,
            Self::Date(_) => xsd::DATE,
            Self::DateTime { .. } => xsd::DATE_TIME,
        }
    }

    /// Returns the first instant of a date or a date-time, in milliseconds since 1970.
    #[inline]
    pub fn instant(self) -> Option<i64> {
        match self {
            Self::Date(days) => days.checked_mul(MILLIS_PER_DAY),
            Self::DateTime { millis, .. } => Some(millis),
            _ => None,
        }
    }

    /// Returns the fields of a date or a date-time, as they were written.
    #[inline]
    pub fn civil(self) -> Option<DateTime> {
        let offset = match self {
            Self::DateTime { zone, .. } => zone.millis(),
            _ => 0,
        };
        let local = Timestamp::from_millisecond(self.instant()?.checked_add(offset)?).ok()?;
        Some(Offset::UTC.to_datetime(local))
    }

    pub fn lexical_form(self) -> String {
        let civil = self.civil().unwrap_or_default();
        match self {
            Self::Boolean(value) => value.to_string(),
            Self::Integer(value)
            | Self::Decimal {
                mantissa: value,
                scale: 0,
            } => value.to_string(),
            Self::Decimal { mantissa, scale } => {
                let (sign, size) = (if mantissa < 0 { "-" } else { "" }, mantissa.unsigned_abs());
                let (unit, places) = (10_u64.pow(scale), scale as usize);
                format!("{sign}{}.{:0places$}", size / unit, size % unit)
            }
            Self::Date(_) => civil.date().to_string(),
            Self::DateTime {
                shows_millis, zone, ..
            } => {
                let places = if shows_millis { 3 } else { 0 };
                match zone {
                    Zone::Absent => format!("{civil:.places$}"),
                    Zone::Z => format!("{civil:.places$}Z"),
                    Zone::QuarterHours(count) => {
                        let (sign, size) = (if count < 0 { '-' } else { '+' }, count.abs());
                        format!("{civil:.places$}{sign}{:02}:{:02}", size / 4, size % 4 * 15)
                    }
                }
            }
        }
    }
}

impl Zone {
    #[inline]
    fn millis(self) -> i64 {
        match self {
            Self::QuarterHours(count) => i64::from(count) * 900_000,
            Self::Absent | Self::Z => 0,
        }
    }
}

/// Returns the mantissa and the scale of a number that has no plus sign, leading zero or minus zero.
fn parse_decimal(text: &[u8]) -> Option<(i64, u32)> {
    let size = text.strip_prefix(b"-").unwrap_or(text);
    let (whole, fraction) = match size.iter().take(20).position(|byte| *byte == b'.') {
        Some(point) if point + 1 < size.len() => (&size[..point], &size[point + 1..]),
        _ => (size, &[][..]),
    };
    if whole.len() + fraction.len() > 18 || matches!(whole, [] | [b'0', _, ..]) {
        return None;
    }
    let scale = fraction.len() as u32;
    match digits(whole)? * 10_i64.pow(scale) + digits(fraction)? {
        value if size.len() == text.len() => Some((value, scale)),
        0 => None,
        value => Some((-value, scale)),
    }
}

fn parse_date_time(text: &[u8]) -> Option<Inline> {
    let (date, rest) = text.split_at_checked(10)?;
    let (time, rest) = rest.strip_prefix(b"T")?.split_at_checked(8)?;
    let (fraction, zone) = match rest.strip_prefix(b".") {
        Some(rest) => rest.split_at_checked(3)?,
        None => (&[][..], rest),
    };
    let zone = match *zone {
        [] => Zone::Absent,
        [b'Z'] => Zone::Z,
        [sign, h1, h2, b':', m1, m2] => {
            let (hours, minutes) = (digits(&[h1, h2])?, digits(&[m1, m2])?);
            let count = hours * 4 + minutes / 15;
            match sign {
                _ if minutes % 15 != 0 || minutes >= 60 || count > 56 => return None,
                b'+' => Zone::QuarterHours(count as i8),
                b'-' if count > 0 => Zone::QuarterHours(-count as i8),
                _ => return None,
            }
        }
        _ => return None,
    };
    Some(Inline::DateTime {
        millis: parse_civil(date, time)? + digits(fraction)? - zone.millis(),
        shows_millis: !fraction.is_empty(),
        zone,
    })
}

/// Returns the milliseconds since 1970 of `YYYY-MM-DD` and `hh:mm:ss`.
fn parse_civil(date: &[u8], time: &[u8]) -> Option<i64> {
    let ([_, _, _, _, b'-', _, _, b'-', _, _], [_, _, b':', _, _, b':', _, _]) = (date, time)
    else {
        return None;
    };
    let two = |text: &[u8], at: usize| Some(digits(&text[at..at + 2])? as i8);
    // The last year is left out, as a timestamp does not reach its end.
    let year = digits(&date[..4]).filter(|year| *year < 9999)? as i16;
    let (hour, minute, second) = (two(time, 0)?, two(time, 3)?, two(time, 6)?);
    let civil = DateTime::new(year, two(date, 5)?, two(date, 8)?, hour, minute, second, 0).ok()?;
    Some(Offset::UTC.to_timestamp(civil).ok()?.as_millisecond())
}

fn digits(text: &[u8]) -> Option<i64> {
    text.iter().try_fold(0, |value, byte| {
        byte.is_ascii_digit()
            .then(|| value * 10 + i64::from(byte - b'0'))
    })
}

#[inline]
fn low_bits(count: u32) -> u64 {
    (1 << count) - 1
}

/// Shifts a signed value into `bits` unsigned bits, keeping its order.
#[inline]
fn biased(value: i64, bits: u32) -> Option<u64> {
    let shifted = value.wrapping_add(1 << (bits - 1)).cast_unsigned();
    (shifted >> bits == 0).then_some(shifted)
}

#[inline]
fn unbiased(id: u64, bits: u32) -> i64 {
    (id & low_bits(bits)).cast_signed() - (1 << (bits - 1))
}

fn clamped(value: i64, bits: u32) -> u64 {
    biased(value, bits).unwrap_or(if value < 0 { 0 } else { low_bits(bits) })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_inline_id_keeps_the_spelling_of_its_literal() {
        let samples = [
            (terms::INTEGER, "-1200"),
            (terms::DECIMAL, "-10.050"),
            (terms::DATE, "1969-12-31"),
            (terms::DATE_TIME, "1901-02-28T23:59:01.020-01:30"),
            (terms::DATE_TIME, "2024-02-29T00:00:00Z"),
        ];
        let (mut random, mut inlined) = (fastrand::Rng::with_seed(1), 0);
        for _ in 0..50_000 {
            let (tag, sample) = random.choice(samples).unwrap();
            let mut text = sample.as_bytes().to_vec();
            for _ in 0..random.u8(..3) {
                let at = random.usize(..text.len());
                match random.u8(..8) {
                    0 => text.truncate(at + 1),
                    _ => text[at] = random.choice(*b"00112345699+-.:Z ").unwrap(),
                }
            }
            if let Some(id) = inline(&[&[tag], &text[..]].concat()) {
                assert_eq!(Inline::of(id).unwrap().lexical_form().as_bytes(), text);
                inlined += 1;
            }
        }
        assert!(inlined > 20_000);
    }
}
