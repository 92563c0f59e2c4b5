//! Parses IPTC IIM, the numbered metadata fields that press agencies use.

use std::iter;

use super::bytes::ByteCursor;
use crate::date_value::DateValue;
use crate::{encoding, value};

pub(super) const OBJECT_NAME: u64 = 5;
pub(super) const KEYWORDS: u64 = 25;
pub(super) const BYLINE: u64 = 80;
pub(super) const CITY: u64 = 90;
pub(super) const SUBLOCATION: u64 = 92;
pub(super) const STATE: u64 = 95;
pub(super) const COUNTRY: u64 = 101;
pub(super) const HEADLINE: u64 = 105;
pub(super) const CREDIT: u64 = 110;
pub(super) const COPYRIGHT: u64 = 116;
pub(super) const CAPTION: u64 = 120;
/// A keyword this long may have been cut at its limit of 64 bytes.
pub(super) const CUT_KEYWORD_BYTES: usize = 60;
const DATE_CREATED: u64 = 55;
const TIME_CREATED: u64 = 60;

const APPLICATION_RECORD: u64 = 2;
/// The dataset that declares the text to be UTF-8.
const UTF_8_MARK: (u64, u64, &[u8]) = (1, 90, b"\x1B%G");

/// The texts of the application record, by dataset number.
pub(super) struct Iptc(Vec<(u64, String)>);

impl Iptc {
    pub fn parse(block: &[u8]) -> Self {
        let is_utf8 = datasets(ByteCursor(block)).any(|dataset| dataset == UTF_8_MARK);
        let fields: Vec<_> = datasets(ByteCursor(block))
            .filter(|&(record, number, _)| {
                record == APPLICATION_RECORD && (OBJECT_NAME..=CAPTION).contains(&number)
            })
            .map(|(record, number, content)| {
                (record, number, without_cut_character(content, is_utf8))
            })
            .collect();
        // The dataset that declares the encoding is usually missing or wrong, so it is detected
        // instead.
        let sample: Vec<_> = fields.iter().map(|(_, _, content)| *content).collect();
        let label = Some(encoding::decode(&sample.join(&b' '), None).encoding);
        let texts = fields.iter().map(|&(_, number, content)| {
            (number, value::clean(&encoding::decode(content, label).text))
        });
        Self(texts.filter(|(_, text)| !text.is_empty()).collect())
    }

    pub fn all(&self, dataset: u64) -> impl Iterator<Item = &str> {
        self.0
            .iter()
            .filter(move |(number, _)| *number == dataset)
            .map(|(_, text)| text.as_str())
    }

    pub fn first(&self, dataset: u64) -> Option<&str> {
        self.all(dataset).next()
    }

    pub fn created(&self) -> Option<DateValue> {
        let time = self.first(TIME_CREATED).unwrap_or_default();
        DateValue::parse(&format!("{}T{time}", self.first(DATE_CREATED)?))
    }
}

/// Writers cut a text at its limit in bytes, even within a character.
fn without_cut_character(content: &[u8], is_utf8: bool) -> &[u8] {
    match str::from_utf8(content) {
        Err(error)
            if error.error_len().is_none()
                && (is_utf8 || !content[..error.valid_up_to()].is_ascii()) =>
        {
            &content[..error.valid_up_to()]
        }
        _ => content,
    }
}

/// Yields the record number, dataset number and content of each dataset.
fn datasets(mut block: ByteCursor<'_>) -> impl Iterator<Item = (u64, u64, &[u8])> {
    iter::from_fn(move || {
        block.number(1).filter(|marker| *marker == 0x1C)?;
        let (record, number) = (block.number(1)?, block.number(1)?);
        let length = match block.number(2)? {
            extended @ 0x8000.. => block.number(extended & 0x7FFF)?,
            length => length,
        };
        Some((record, number, block.take(length)?))
    })
}
