//! Extracts the text around a load error, for display.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, BufReader, Read};

use valise_extractors::Limits;
use valise_rdf::outcome::TextPosition;

use super::content::Content;
use super::error::PositionTracker;
use super::xml_text::xml_text;

/// The limit on each side of the error. A dump may be one long line.
const MAX_BYTES: usize = 160;

/// Returns the line at `place`, with a newline inserted at its column. The result is empty for an
/// archive, where the position refers to one of the members.
pub fn excerpt(
    file: &File,
    media_type: &str,
    place: TextPosition,
    limits: &Limits,
) -> io::Result<Vec<u8>> {
    let mut content = Content::of(file, limits)?;
    if content.signature()?.starts_with(b"PK") {
        return Ok(Vec::new());
    }
    let text: Box<dyn Read> = match media_type.ends_with("xml") {
        true => Box::new(xml_text(content.open()?)?),
        false => Box::new(content.text()?),
    };
    let (mut position, mut before, mut after) =
        (PositionTracker::START, VecDeque::new(), Vec::new());
    for byte in BufReader::new(text).bytes() {
        let (byte, at) = (byte?, position.place);
        position = position.after(&[byte]);
        // A character's continuation bytes come after its column has been counted.
        let column = at.column - u64::from(matches!(byte, 0x80..=0xbf) && at.column > 1);
        if at.line > place.line || after.len() == MAX_BYTES {
            break;
        } else if at.line < place.line || matches!(byte, b'\r' | b'\n') {
            continue;
        } else if column >= place.column {
            after.push(byte);
        } else {
            before.push_back(byte);
            before.drain(..before.len().saturating_sub(MAX_BYTES));
        }
    }
    Ok(before.into_iter().chain([b'\n']).chain(after).collect())
}
