//! Unfolds each property to one line, and rewrites old syntax to that of the current standards.

use std::iter;

use quoted_printable::ParseMode;

use super::charset::stated_charset;
use crate::encoding;

const QUOTED_PRINTABLE: &[&str] = &["ENCODING=QUOTED-PRINTABLE", "QUOTED-PRINTABLE"];
const BASE64: &[&str] = &["ENCODING=BASE64", "ENCODING=B", "BASE64"];

/// Joins continued lines, and gives each with the number of the line that it begins on.
pub(super) fn unfold(text: &str) -> impl Iterator<Item = (usize, String)> {
    let physical = text
        .lines()
        .flat_map(|line| line.trim_end_matches('\r').split('\r'));
    let mut physical = (1..).zip(physical).peekable();
    iter::from_fn(move || {
        let (number, first) = physical.find(|(_, line)| !line.trim().is_empty())?;
        let mut line = first.trim_start().to_owned();
        let is_quoted = has_parameter(first, QUOTED_PRINTABLE);
        let is_base64 = has_parameter(first, BASE64);
        while let Some(&(_, next)) = physical.peek() {
            if is_quoted && line.trim_end().ends_with('=') && !next.starts_with("END:") {
                line.truncate(line.trim_end().len() - 1);
                line.push_str(next);
            } else if let Some(rest) = next.strip_prefix([' ', '\t']) {
                line.push_str(rest);
            } else if next.is_empty() || (is_base64 && !next.contains(':')) {
                line.push_str(next);
            } else {
                break;
            }
            physical.next();
        }
        Some((number, line))
    })
}

pub(super) fn standardise(line: &str) -> String {
    let line = line.trim_ascii_end();
    escape_stray_backslashes(decode_quoted_printable(line).as_deref().unwrap_or(line))
}

fn has_parameter(line: &str, spellings: &[&str]) -> bool {
    let header = line.split(':').next().unwrap_or_default();
    header
        .split(';')
        .any(|parameter| is_among(parameter, spellings))
}

fn is_among(parameter: &str, spellings: &[&str]) -> bool {
    spellings
        .iter()
        .any(|spelling| spelling.eq_ignore_ascii_case(parameter))
}

/// This is not left to `calcard`, which misses a bare `QUOTED-PRINTABLE` parameter, supports no
/// East Asian charset, and assumes Latin-1.
fn decode_quoted_printable(line: &str) -> Option<String> {
    let (header, value) = line.split_once(':')?;
    if !has_parameter(header, QUOTED_PRINTABLE) || !value.is_ascii() {
        return None;
    }
    // An encoded semicolon is text, not a field separator.
    let bytes = quoted_printable::decode(value.replace("=3B", r"\;"), ParseMode::Robust).ok()?;
    let value = encoding::decode(&bytes, stated_charset(header.as_bytes()))
        .text
        .replace("\r\n", "\n")
        .replace(['\r', '\n'], r"\n");
    let kept: Vec<_> = header
        .split(';')
        .filter(|parameter| !is_among(parameter, QUOTED_PRINTABLE))
        .collect();
    Some(format!("{}:{value}", kept.join(";")))
}

/// Keeps the backslash in `C:\files`, which `calcard` would take for an escape and drop.
fn escape_stray_backslashes(line: &str) -> String {
    let mut escaped = String::with_capacity(line.len());
    let mut rest = line;
    while let Some((before, after)) = rest.split_once('\\') {
        // These are the standard escapes, and those that Apple and Google add.
        let is_escape =
            after.starts_with(['\\', ';', ',', 'n', 'N', ':', '"']) || after.starts_with(r"r\n");
        let (escapee, after) = after.split_at(usize::from(is_escape));
        escaped.extend([before, "\\", if is_escape { escapee } else { "\\" }]);
        rest = after;
    }
    escaped + rest
}
