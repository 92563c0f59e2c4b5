//! What iCalendar and vCard share: `NAME;PARAMETER=x:value` lines between `BEGIN` and `END`.
//!
//! `calcard` parses the lines. It is handed one block at a time, so that a missing `END` costs
//! nothing else and a large file is never one large tree.

use std::borrow::Cow;

use calcard::common::PartialDateTime;
use encoding_rs::{Encoding, UTF_8};
use jiff::civil::{Date, Time};
use jiff::tz::Offset;

use crate::facts::Facts;
use crate::moment::Moment;
use crate::text;

pub(super) fn begins_with(head: &[u8], name: &str) -> bool {
    let text = UTF_8.decode(head).0;
    let first_line = text
        .trim_start()
        .split(['\r', '\n'])
        .next()
        .unwrap_or_default();
    value_of(first_line, "BEGIN").is_some_and(|begun| begun.eq_ignore_ascii_case(name))
}

/// A file's lines, sorted into the blocks that were asked for and the rest.
#[derive(Default)]
pub(super) struct Blocks {
    pub inside: Vec<Block>,
    pub outside: String,
}

pub(super) struct Block {
    pub name: &'static str,
    pub text: String,
}

impl Blocks {
    pub fn read(bytes: Vec<u8>, names: &[&'static str], facts: &mut Facts<'_>) -> Self {
        let text = decode(bytes, facts);
        let mut blocks = Self::default();
        let mut open: Vec<usize> = Vec::new();
        let mut previous = "";
        for line in text
            .lines()
            .flat_map(|line| line.trim_end_matches('\r').split('\r'))
        {
            let delimits = |keyword| {
                let name = value_of(line, keyword)?;
                names
                    .iter()
                    .copied()
                    .find(|known| known.eq_ignore_ascii_case(name))
            };
            if let Some(name) = delimits("BEGIN") {
                // The one nesting among these blocks: vCard 2.1 embeds an agent's card.
                if value_of(previous, "AGENT").is_none() {
                    blocks.warn_if_open(open.pop(), facts);
                }
                open.push(blocks.inside.len());
                blocks.inside.push(Block {
                    name,
                    text: format!("BEGIN:{name}\n"),
                });
            } else if delimits("END").is_some() {
                open.pop();
            } else {
                let target = open
                    .last()
                    .map_or(&mut blocks.outside, |index| &mut blocks.inside[*index].text);
                target.extend([&*spell_out_encoding(line), "\n"]);
            }
            previous = line;
        }
        blocks.warn_if_open(open.pop(), facts);
        blocks
    }

    fn warn_if_open(&self, index: Option<usize>, facts: &mut Facts<'_>) {
        if let Some(Block { name, .. }) = index.map(|index| &self.inside[index]) {
            facts.warn(format_args!("a {name} is cut short: it has no END:{name}"));
        }
    }
}

/// The value of a line, if it is the named property and has no parameters.
pub(super) fn value_of<'a>(line: &'a str, name: &str) -> Option<&'a str> {
    // Files that were joined end to end have byte order marks in the middle.
    let (found, value) = line.trim_start_matches('\u{FEFF}').split_once(':')?;
    found
        .trim_end()
        .eq_ignore_ascii_case(name)
        .then(|| value.trim())
}

/// vCard 2.1 lets `ENCODING=` be left out, which `calcard` does not know.
fn spell_out_encoding(line: &str) -> Cow<'_, str> {
    let header = line.split(':').next().unwrap_or_default();
    match header.to_ascii_uppercase().find(";QUOTED-PRINTABLE") {
        Some(semicolon) => {
            format!("{};ENCODING={}", &line[..semicolon], &line[semicolon + 1..]).into()
        }
        None => line.into(),
    }
}

/// Both formats are UTF-8. Other bytes are decoded line by line, since each property may name its
/// own `CHARSET`, and one stray byte should not garble the rest.
fn decode(bytes: Vec<u8>, facts: &mut Facts<'_>) -> String {
    let (text, encoding, has_errors) = UTF_8.decode(&bytes);
    if !has_errors || encoding != UTF_8 {
        return text.into_owned();
    }
    drop(text);
    let bytes = mend_split_characters(&bytes);
    let lines = || bytes.split_inclusive(|byte| *byte == b'\n');
    let foreign: Vec<_> = lines()
        .filter(|line| str::from_utf8(line).is_err())
        .collect();
    let likeliest = text::likeliest_encoding(&foreign.concat());

    let mut text = String::with_capacity(bytes.len());
    let mut stated = None;
    let mut first_guessed = None;
    for (index, line) in lines().enumerate() {
        if !line.starts_with(b" ") && !line.starts_with(b"\t") {
            stated = stated_charset(line).filter(|charset| *charset != UTF_8);
        }
        match (stated, str::from_utf8(line)) {
            (Some(charset), _) => text.push_str(&charset.decode(line).0),
            (None, Ok(line)) => text.push_str(line),
            (None, Err(_)) => {
                first_guessed.get_or_insert(index + 1);
                text.push_str(&likeliest.decode_without_bom_handling(line).0);
            }
        }
    }
    if let Some(line) = first_guessed {
        facts.warn(format_args!(
            "line {line} is not UTF-8, and was read as {}",
            likeliest.name()
        ));
    }
    text
}

fn stated_charset(line: &[u8]) -> Option<&'static Encoding> {
    let header = line
        .split(|byte| *byte == b':')
        .next()?
        .to_ascii_uppercase();
    let label = header
        .split(|byte| *byte == b';')
        .find_map(|it| it.strip_prefix(b"CHARSET="))?;
    Encoding::for_label_no_replacement(label)
}

/// Lines are folded after 75 bytes, even inside a character. Moves such a fold past it.
fn mend_split_characters(bytes: &[u8]) -> Vec<u8> {
    let mut mended = Vec::with_capacity(bytes.len());
    for line in bytes.split_inclusive(|byte| *byte == b'\n') {
        let end = mended.trim_ascii_end().len();
        let ends_in_character = end > 0 && !mended[end - 1].is_ascii();
        match line {
            [fold @ (b' ' | b'\t'), rest @ ..] if ends_in_character => {
                let (tail, rest) = rest.split_at(
                    rest.iter()
                        .take_while(|byte| matches!(byte, 0x80..0xC0))
                        .count(),
                );
                mended.splice(end..end, tail.iter().copied());
                mended.push(*fold);
                mended.extend(rest);
            }
            _ => mended.extend(line),
        }
    }
    mended
}

/// `None` unless the date is whole and possible.
pub(super) fn moment(parsed: &PartialDateTime) -> Option<Moment> {
    let field = |field: Option<u8>| i8::try_from(field.unwrap_or(0)).ok();
    let year = i16::try_from(parsed.year?).ok().filter(|year| *year > 0)?;
    let date = Date::new(year, field(parsed.month)?, field(parsed.day)?).ok()?;
    if parsed.hour.is_none() {
        return Some(Moment::Day(date));
    }
    let time = Time::new(
        field(parsed.hour)?,
        field(parsed.minute)?,
        field(parsed.second)?.min(59),
        0,
    );
    Some(Moment::Time(date.to_datetime(time.ok()?), offset(parsed)))
}

pub(super) fn offset(parsed: &PartialDateTime) -> Option<Offset> {
    let seconds = i32::from(parsed.tz_hour?) * 3600 + i32::from(parsed.tz_minute.unwrap_or(0)) * 60;
    Offset::from_seconds(if parsed.tz_minus { -seconds } else { seconds }).ok()
}
