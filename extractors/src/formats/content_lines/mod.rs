//! What iCalendar and vCard share: `NAME;PARAMETER=x:value` lines between `BEGIN` and `END`.
//!
//! `calcard` parses the lines. It gets one block at a time, so that a missing `END` affects no
//! other block and a large file never becomes one large tree.

mod charset;
mod lines;

use calcard::common::PartialDateTime;
use jiff::civil::{Date, Time};
use jiff::tz::Offset;

use crate::date_value::DateValue;
use crate::facts::Facts;
use crate::text;

pub(super) fn begins_with(head: &[u8], name: &str) -> bool {
    let text = text::head_as_text(head);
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
        let text = charset::decode(bytes, facts);
        let mut blocks = Self::default();
        let mut open: Vec<usize> = Vec::new();
        let mut follows_agent = false;
        for (number, line) in lines::unfold(&text) {
            let delimits = |keyword| {
                let name = value_of(&line, keyword)?;
                names
                    .iter()
                    .copied()
                    .find(|known| known.eq_ignore_ascii_case(name))
            };
            if let Some(name) = delimits("BEGIN") {
                // These blocks nest in only one case: vCard 2.1 embeds a card after `AGENT`.
                if !follows_agent {
                    blocks.warn_if_open(open.pop(), facts);
                }
                open.push(blocks.inside.len());
                blocks.inside.push(Block {
                    name,
                    text: format!("BEGIN:{name}\n"),
                });
            } else if delimits("END").is_some() {
                open.pop();
            } else if is_property(&line) {
                let target = match open.last() {
                    Some(&index) => &mut blocks.inside[index].text,
                    None => &mut blocks.outside,
                };
                target.extend([&lines::standardise(&line), "\n"]);
            } else if !open.is_empty() {
                facts.warn(format_args!(
                    "line {number} is not a property, and was skipped"
                ));
            }
            follows_agent = value_of(&line, "AGENT").is_some();
        }
        blocks.warn_if_open(open.pop(), facts);
        blocks
    }

    fn warn_if_open(&self, index: Option<usize>, facts: &mut Facts<'_>) {
        if let Some(Block { name, .. }) = index.map(|index| &self.inside[index]) {
            facts.warn(format_args!("a {name} is truncated: it has no END:{name}"));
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

/// Checks that a line is a property and not, say, a continuation line that has lost its indent.
fn is_property(line: &str) -> bool {
    let name = name_of(line.trim_start_matches('\u{FEFF}'));
    // Vendors' `X-` names may contain any character.
    let is_name = name.starts_with("X-")
        || name
            .chars()
            .all(|character| character.is_alphanumeric() || matches!(character, '-' | '_'));
    is_name && line.contains(':')
}

/// The name of a line's property, without its group and parameters.
pub(super) fn name_of(line: &str) -> &str {
    let grouped = line.split([';', ':']).next().unwrap_or_default();
    grouped.rsplit('.').next().unwrap_or_default().trim()
}

/// Returns `None` unless the date is complete and valid.
pub(super) fn date_value(parsed: &PartialDateTime) -> Option<DateValue> {
    let field = |field: Option<u8>| i8::try_from(field.unwrap_or(0)).ok();
    let year = i16::try_from(parsed.year?).ok().filter(|year| *year > 0)?;
    let date = Date::new(year, field(parsed.month)?, field(parsed.day)?).ok()?;
    if parsed.hour.is_none() {
        return Some(DateValue::Day(date));
    }
    let time = Time::new(
        field(parsed.hour)?,
        field(parsed.minute)?,
        field(parsed.second)?.min(59),
        0,
    );
    Some(DateValue::Time(
        date.to_datetime(time.ok()?),
        offset(parsed),
    ))
}

pub(super) fn offset(parsed: &PartialDateTime) -> Option<Offset> {
    let seconds = i32::from(parsed.tz_hour?) * 3600 + i32::from(parsed.tz_minute.unwrap_or(0)) * 60;
    Offset::from_seconds(if parsed.tz_minus { -seconds } else { seconds }).ok()
}
