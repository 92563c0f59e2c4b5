//! Term ids. An integer, a date or a UTC date-time is inlined in its id, so it needs no dictionary
//! entry and compares without a lookup. Only canonical forms are inlined: `+1` is stored as
//! written.

use std::cmp::Ordering;

use jiff::Timestamp;
use jiff::civil::Date;
use oxrdf::Literal;
use oxrdf::vocab::xsd;
use valise_rdf::terms;

pub type TermId = u64;

/// The tag takes the low bits, so that small values of any type make narrow columns in a block.
const TAG_BITS: u32 = 2;
const TAG_MASK: u64 = (1 << TAG_BITS) - 1;
const INTEGER: u64 = 1;
const DATE: u64 = 2;
const DATE_TIME: u64 = 3;

/// Returns the id of the dictionary term with this sequence number.
pub fn numbered(number: u64) -> TermId {
    number << TAG_BITS
}

/// Returns the sequence number of a dictionary term, or `None` for an inline id.
pub fn number(id: TermId) -> Option<u64> {
    (id & TAG_MASK == 0).then_some(id >> TAG_BITS)
}

/// Returns the inline id of an encoded term, if it can be inlined.
pub fn inline(term: &[u8]) -> Option<TermId> {
    let (&tag, text) = term.split_first()?;
    let id = match (tag, text.len()) {
        (terms::INTEGER, ..=20) => of_integer(str::from_utf8(text).ok()?.parse().ok()?)?,
        (terms::DATE, 10) => {
            let date: Date = str::from_utf8(text).ok()?.parse().ok()?;
            let month = i64::from(date.year()) << 4 | i64::from(date.month());
            tagged(DATE, month << 5 | i64::from(date.day()))?
        }
        (terms::DATE_TIME, 20) => {
            let timestamp: Timestamp = str::from_utf8(text).ok()?.parse().ok()?;
            tagged(DATE_TIME, timestamp.as_second())?
        }
        _ => return None,
    };
    (lexical_form(id)?.as_bytes() == text).then_some(id)
}

pub fn of_integer(value: i64) -> Option<TermId> {
    tagged(INTEGER, value)
}

pub fn integer(id: TermId) -> Option<i64> {
    (id & TAG_MASK == INTEGER).then(|| value(id))
}

/// Decodes an inline id. Returns `None` for a dictionary term.
pub fn literal(id: TermId) -> Option<Literal> {
    let datatype = match id & TAG_MASK {
        INTEGER => xsd::INTEGER,
        DATE => xsd::DATE,
        _ => xsd::DATE_TIME,
    };
    Some(Literal::new_typed_literal(lexical_form(id)?, datatype))
}

/// Compares two inline ids of the same datatype. Returns `None` for any other pair.
pub fn compare(a: TermId, b: TermId) -> Option<Ordering> {
    (number(a).is_none() && a & TAG_MASK == b & TAG_MASK).then(|| value(a).cmp(&value(b)))
}

/// Builds an inline id. Zigzag encoding gives small negative values small ids too.
fn tagged(tag: u64, value: i64) -> Option<TermId> {
    let zigzag = (value << 1 ^ value >> 63).cast_unsigned();
    (zigzag.leading_zeros() >= TAG_BITS).then_some(zigzag << TAG_BITS | tag)
}

fn value(id: TermId) -> i64 {
    let zigzag = (id >> TAG_BITS).cast_signed();
    zigzag >> 1 ^ -(zigzag & 1)
}

fn lexical_form(id: TermId) -> Option<String> {
    let value = value(id);
    match id & TAG_MASK {
        INTEGER => Some(value.to_string()),
        DATE => {
            let (year, month, day) = (value >> 9, value >> 5 & 15, value & 31);
            Some(format!("{year:04}-{month:02}-{day:02}"))
        }
        DATE_TIME => Some(Timestamp::from_second(value).ok()?.to_string()),
        _ => None,
    }
}
