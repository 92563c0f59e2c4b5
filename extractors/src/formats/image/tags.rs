//! Typed access to the Exif tags of the main picture.

use exif::{Context, Exif, In, Tag, Value};

use super::tiff;
use crate::date_value::{DateValue, parse_offset};
use crate::error::Error;
use crate::facts::Facts;
use crate::{encoding, text, value};

pub(super) struct Tags {
    blocks: Vec<Exif>,
    /// A block whose first directory holds the GPS tags.
    gps: Option<Exif>,
}

/// Keeps whatever can be read of a damaged block.
fn parse(mut block: Vec<u8>, facts: &mut Facts<'_>) -> Option<Exif> {
    // JPEG's prefix is often copied along into other containers.
    if block.starts_with(b"Exif\0\0") {
        block.drain(..6);
    }
    let mut warn = |error| facts.warn(Error::damaged("the Exif block", error));
    let parsed = exif::Reader::new()
        .continue_on_error(true)
        .read_raw(block)
        .or_else(|error| {
            error.distill_partial_result(|errors| errors.into_iter().take(1).for_each(&mut warn))
        });
    parsed.map_err(warn).ok()
}

impl Tags {
    pub fn parse(
        blocks: impl Iterator<Item = Vec<u8>>,
        gps: Option<Vec<u8>>,
        facts: &mut Facts<'_>,
    ) -> Self {
        Self {
            blocks: blocks.filter_map(|block| parse(block, facts)).collect(),
            gps: gps.and_then(|block| parse(block, facts)),
        }
    }

    pub fn text(&self, tag: Tag) -> Option<String> {
        let (block, value) = self.find(tag)?;
        let text = match value {
            Value::Unknown(tiff::UTF_8, length, field) => {
                text::decode_terminated(unknown_value(block, *length, *field)?)
            }
            // What follows a NUL is padding, or left over from a longer value.
            Value::Ascii(strings) => text::decode_terminated(strings.first()?),
            Value::Byte(bytes) | Value::Undefined(bytes, _) => text::decode_terminated(bytes),
            _ => return None,
        };
        not_blank(&text)
    }

    /// Reads one of the UTF-16 tags that Windows Explorer writes.
    pub fn windows_text(&self, tag: Tag) -> Option<String> {
        let (Value::Byte(bytes) | Value::Undefined(bytes, _)) = self.value(tag)? else {
            return None;
        };
        not_blank(
            encoding::decode(bytes, Some("UTF-16LE"))
                .text
                .split('\0')
                .next()?,
        )
    }

    pub fn user_comment(&self) -> Option<String> {
        let Value::Undefined(bytes, _) = self.value(Tag::UserComment)? else {
            return None;
        };
        let utf16 = if self.blocks.first()?.little_endian() {
            "UTF-16LE"
        } else {
            "UTF-16BE"
        };
        match bytes.split_at_checked(8)? {
            (b"UNICODE\0", comment) => not_blank(&encoding::decode(comment, Some(utf16)).text),
            (b"ASCII\0\0\0", comment) => not_blank(&text::decode_terminated(comment)),
            // If no encoding is named, the field holds the camera's private data.
            _ => None,
        }
    }

    pub fn integer(&self, tag: Tag) -> Option<u32> {
        self.value(tag)?.get_uint(0)
    }

    pub fn number(&self, tag: Tag) -> Option<f64> {
        self.numbers(tag)
            .first()
            .copied()
            .filter(|number| number.is_finite())
    }

    /// Returns a tag's numbers. A zero denominator means "unknown", and gives a non-finite number.
    pub fn numbers(&self, tag: Tag) -> Vec<f64> {
        match self.value(tag) {
            Some(Value::Rational(fractions)) => {
                fractions.iter().map(|fraction| fraction.to_f64()).collect()
            }
            Some(Value::SRational(fractions)) => {
                fractions.iter().map(|fraction| fraction.to_f64()).collect()
            }
            Some(other) => other
                .iter_uint()
                .into_iter()
                .flatten()
                .map(f64::from)
                .collect(),
            None => Vec::new(),
        }
    }

    pub fn date_value(&self, clock: Tag, offset: Tag) -> Option<DateValue> {
        let offset = self.text(offset).and_then(|offset| parse_offset(&offset));
        Some(DateValue::parse(&self.text(clock)?)?.or_offset(offset))
    }

    fn value(&self, tag: Tag) -> Option<&Value> {
        self.find(tag).map(|(_, value)| value)
    }

    fn find(&self, tag: Tag) -> Option<(&Exif, &Value)> {
        let in_first_directory = Tag(Context::Tiff, tag.number());
        // Some writers put a tag in the wrong one of the two main directories.
        let misplaced = match tag.context() {
            Context::Tiff => Tag(Context::Exif, tag.number()),
            Context::Exif => in_first_directory,
            _ => tag,
        };
        let gps = self
            .gps
            .iter()
            .filter(|_| tag.context() == Context::Gps)
            .map(|block| (block, in_first_directory));
        let mut places = self
            .blocks
            .iter()
            .flat_map(|block| [(block, tag), (block, misplaced)])
            .chain(gps);
        places.find_map(|(block, tag)| Some((block, &block.get_field(tag, In::PRIMARY)?.value)))
    }
}

/// Finds a value of a type that the parser does not know, from the position of its field.
fn unknown_value(block: &Exif, length: u32, field: u32) -> Option<&[u8]> {
    let word = *block.buf().get(field as usize..)?.first_chunk()?;
    let start = match block.little_endian() {
        _ if length <= 4 => field,
        true => u32::from_le_bytes(word),
        false => u32::from_be_bytes(word),
    };
    block.buf().get(start as usize..)?.get(..length as usize)
}

fn not_blank(text: &str) -> Option<String> {
    Some(value::clean(text)).filter(|text| !text.is_empty())
}
