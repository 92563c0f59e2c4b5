//! OLE property sets, as [MS-OLEPS] lays them out.

use std::collections::BTreeMap;

use encoding_rs::{Encoding, UTF_16LE};
use oxrdf::{Literal, Term};

use crate::date_value::DateValue;
use crate::facts::Facts;
use crate::{text, value};

const DICTIONARY: u32 = 0;
const CODE_PAGE: u32 = 1;
const TICKS_PER_SECOND: i64 = 10_000_000;
const DAMAGED: &str = "the document's properties are damaged";

#[derive(Default)]
pub(super) struct PropertySet {
    values: BTreeMap<u32, Value>,
    names: BTreeMap<u32, String>,
}

pub(super) enum Value {
    Text(String),
    Integer(i64),
    Real(f64),
    Flag(bool),
    /// A length of time, or the time since 1601.
    Seconds(i64),
    Other,
}

impl PropertySet {
    /// Reads the sets in a stream: the standard properties, and optionally the custom ones.
    pub fn all(stream: &[u8], facts: &mut Facts<'_>) -> Vec<Self> {
        let count = number(stream, 24).filter(|_| stream.starts_with(b"\xFE\xFF"));
        let read = |index: usize, facts: &mut Facts<'_>| {
            let mut set = Self::default();
            let bytes = number(stream, 44 + 20 * index).and_then(|offset| stream.get(offset..));
            facts.or_warn(bytes.and_then(|bytes| set.read(bytes)).ok_or(DAMAGED));
            set
        };
        let count = facts.or_warn(count.ok_or(DAMAGED)).unwrap_or(0);
        (0..count.min(2)).map(|index| read(index, facts)).collect()
    }

    pub fn get(&self, id: u32) -> Option<&Value> {
        self.values.get(&id)
    }

    pub fn text(&self, id: u32) -> Option<&str> {
        match self.get(id)? {
            Value::Text(text) => Some(text),
            _ => None,
        }
    }

    pub fn named(&self) -> impl Iterator<Item = (&str, Term)> {
        self.names
            .iter()
            .filter_map(|(id, name)| Some((name.as_str(), self.get(*id)?.term()?)))
    }

    /// Reads as many properties as possible, and returns `None` if any was invalid.
    fn read(&mut self, set: &[u8]) -> Option<()> {
        let count = number(set, 4)?;
        let entries: Vec<_> = (0..count)
            .map_while(|index| {
                Some((
                    number(set, 8 + 8 * index)? as u32,
                    number(set, 12 + 8 * index)?,
                ))
            })
            .collect();
        let encoding = entries
            .iter()
            .find(|(id, _)| *id == CODE_PAGE)
            .and_then(|(_, offset)| array(set.get(*offset..)?, 4))
            .and_then(|page| codepage::to_encoding_no_replacement(u16::from_le_bytes(page)));
        let mut is_whole = entries.len() == count;
        for (id, offset) in entries {
            let read = set.get(offset..).and_then(|bytes| match id {
                DICTIONARY => self.read_names(bytes, encoding),
                _ => Value::read(bytes, encoding).map(|value| drop(self.values.insert(id, value))),
            });
            is_whole &= read.is_some();
        }
        is_whole.then_some(())
    }

    fn read_names(&mut self, bytes: &[u8], encoding: Option<&'static Encoding>) -> Option<()> {
        let is_wide = encoding == Some(UTF_16LE);
        let mut at = 4;
        for _ in 0..number(bytes, 0)? {
            let length = number(bytes, at + 4)? << usize::from(is_wide);
            let name = decode(bytes.get(at + 8..)?.get(..length)?, encoding);
            self.names.insert(number(bytes, at)? as u32, name);
            at += 8 + length.next_multiple_of(if is_wide { 4 } else { 1 });
        }
        Some(())
    }
}

impl Value {
    pub fn term(&self) -> Option<Term> {
        match *self {
            Self::Text(ref text) => value::text(text).map(Term::from),
            Self::Integer(number) => Some(Literal::from(number).into()),
            Self::Real(number) => value::decimal(number).map(Term::from),
            Self::Flag(flag) => Some(Literal::from(flag).into()),
            Self::Seconds(seconds) => DateValue::from_epoch(1601, seconds).map(Term::from),
            Self::Other => None,
        }
    }

    fn read(bytes: &[u8], encoding: Option<&'static Encoding>) -> Option<Self> {
        let string = |width: usize| bytes.get(8..)?.get(..number(bytes, 4)?.checked_mul(width)?);
        Some(match u16::from_le_bytes(array(bytes, 0)?) {
            0x02 => Self::Integer(i16::from_le_bytes(array(bytes, 4)?).into()),
            0x03 => Self::Integer(i32::from_le_bytes(array(bytes, 4)?).into()),
            0x05 => Self::Real(f64::from_le_bytes(array(bytes, 4)?)),
            0x0B => Self::Flag(array(bytes, 4)? != [0, 0]),
            0x13 => Self::Integer(u32::from_le_bytes(array(bytes, 4)?).into()),
            0x1E => Self::Text(decode(string(1)?, encoding)),
            0x1F => Self::Text(decode(string(2)?, Some(UTF_16LE))),
            0x40 => Self::Seconds(i64::from_le_bytes(array(bytes, 4)?) / TICKS_PER_SECOND),
            _ => Self::Other,
        })
    }
}

fn decode(bytes: &[u8], encoding: Option<&'static Encoding>) -> String {
    let Some(encoding) = encoding else {
        return text::decode_terminated(bytes);
    };
    crate::encoding::decode(bytes, Some(encoding.name()))
        .text
        .split('\0')
        .take(1)
        .collect()
}

fn array<const N: usize>(bytes: &[u8], at: usize) -> Option<[u8; N]> {
    bytes.get(at..)?.first_chunk().copied()
}

fn number(bytes: &[u8], at: usize) -> Option<usize> {
    u32::from_le_bytes(array(bytes, at)?).try_into().ok()
}
