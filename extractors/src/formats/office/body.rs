//! The text of Word, Excel and PowerPoint files.

use std::io::BufRead;

use cfb::CompoundFile;

use super::{EXCEL, POWERPOINT, sheets};
use crate::body::{BodyWriter, TextElements};
use crate::encoding::decode;
use crate::error::{Error, Result};
use crate::input::{Input, read_up_to};
use crate::package::{Package, ZIP_SIGNATURE};
use crate::parts::Part;

const UTF_16LE: &str = "UTF-16LE";
const WINDOWS_1252: &str = "windows-1252";

const TEXT_ELEMENTS: TextElements = TextElements {
    // The last two hold the values of a chart, and comments on slides and in threads.
    within: &["t", "v", "text"],
    // These hold a copy of a shape for older programs, and the phonetic readings of Japanese.
    skipped: &["Fallback", "rPh", "rt"],
    line_ends: &["p", "br", "cr", "text"],
    spaces: &["tab", "ptab", "noBreakHyphen", "v"],
};
/// The name prefixes of the parts that contain text, in reading order, without the first folder.
const PARTS: &[&str] = &[
    "document",
    "slides/slide",
    "footnotes",
    "endnotes",
    "notesSlides/notesSlide",
    "header",
    "footer",
    "drawings/drawing",
    "diagrams/data",
    "charts/chart",
    "comments",
    "threadedComments/",
];

pub(super) fn read(input: &mut Input<'_>, writer: &mut BodyWriter<'_>) -> Result<()> {
    if input.fill_buf()?.starts_with(ZIP_SIGNATURE) {
        sheets::push_packed(input, writer).unwrap_or_else(|error| writer.note_gap(error));
        return read_package(&mut Package::open(input, writer.limits)?, writer);
    } else if writer.media_type == EXCEL {
        sheets::push_compound(input, writer)?;
    }
    let size = input.get_ref().size();
    let mut compound =
        CompoundFile::open(input).map_err(|error| Error::damaged("the Office file", error))?;
    let mut stream = |name: &str| Ok(read_up_to(compound.open_stream(name)?, size)?);
    match writer.media_type {
        EXCEL => sheets::push_text_boxes(&stream("Workbook").unwrap_or_default(), writer),
        POWERPOINT => read_slides(&stream("PowerPoint Document")?, writer),
        _ => read_word(&mut stream, writer)?,
    }
    Ok(())
}

fn read_package(package: &mut Package<'_, '_>, writer: &mut BodyWriter<'_>) -> Result<()> {
    let (mut parts, mut embedded) = (Vec::new(), Vec::new());
    for name in package.names() {
        let Some(("word" | "ppt" | "xl", rest)) = name.split_once('/') else {
            continue;
        };
        match PARTS.iter().position(|prefix| rest.starts_with(prefix)) {
            // Sort by length first, so that slide10 comes after slide9.
            Some(rank) => parts.push((rank, name.len(), name)),
            None if rest.starts_with("embeddings/") && !rest.ends_with(".bin") => {
                embedded.push(name)
            }
            // Word takes in whole documents of other formats, which programs use to make reports.
            None if !rest.contains('/') && !rest.ends_with(".xml") && !rest.ends_with(".bin") => {
                embedded.push(name)
            }
            None => {}
        }
    }
    parts.sort();
    for (_, _, name) in parts {
        match name.rsplit('.').next() {
            Some("xml") => package.read(&name, |xml| writer.push_xml(xml, &TEXT_ELEMENTS))?,
            Some("bin") => package.read(&name, |records| sheets::push_comments(records, writer))?,
            _ => None,
        };
    }
    for name in &embedded {
        package.read(name, |content| {
            writer.push_part(Part {
                name,
                declared_type: None,
                content,
            });
            Ok(())
        })?;
    }
    Ok(())
}

fn number<const N: usize>(bytes: &[u8], at: usize) -> Option<usize> {
    let digits = bytes.get(at..)?.first_chunk::<N>()?.iter().rev();
    Some(digits.fold(0, |sum, byte| sum << 8 | usize::from(*byte)))
}

/// Reads the text records of [MS-PPT]. A container's children directly follow its header.
fn read_slides(records: &[u8], writer: &mut BodyWriter<'_>) {
    const MASTER: usize = 0x03F8;
    const WIDE_TEXT: usize = 0x0FA0;
    const NARROW_TEXT: usize = 0x0FA8;
    let mut at = 0;
    while let Some((kind, length)) = number::<2>(records, at + 2).zip(number::<4>(records, at + 4))
    {
        let is_container = records[at] & 0xF == 0xF && kind != MASTER;
        at += 8;
        let encoding = match kind {
            WIDE_TEXT => Some(UTF_16LE),
            NARROW_TEXT => Some(WINDOWS_1252),
            _ => None,
        };
        if let Some((encoding, text)) = encoding.zip(records.get(at..at + length)) {
            writer.push(&decode(text, Some(encoding)).text);
            writer.end_line();
        }
        at += if is_container { 0 } else { length };
    }
}

/// Reads the text through the piece table of [MS-DOC].
fn read_word(
    stream: &mut dyn FnMut(&str) -> Result<Vec<u8>>,
    writer: &mut BodyWriter<'_>,
) -> Result<()> {
    const WORD_97: usize = 0xC1;
    const ENCRYPTED: usize = 1 << 8;
    const SECOND_TABLE: usize = 1 << 9;
    let document = stream("WordDocument")?;
    let flags = number::<2>(&document, 0x0A).unwrap_or(0);
    if number::<2>(&document, 2) < Some(WORD_97) {
        return Err(Error::Malformed(
            "text extraction needs Word 97 or later".into(),
        ));
    } else if flags & ENCRYPTED != 0 {
        return Err(Error::NeedsPassword);
    }
    let table = stream(if flags & SECOND_TABLE == 0 {
        "0Table"
    } else {
        "1Table"
    })?;
    read_pieces(&document, &table, writer)
        .ok_or_else(|| Error::damaged("the Office file", "its piece table is invalid"))
}

fn read_pieces(document: &[u8], table: &[u8], writer: &mut BodyWriter<'_>) -> Option<()> {
    const NARROW: usize = 1 << 30;
    let mut at = number::<4>(document, 0x01A2)?;
    // Skip the formatting entries that precede the piece table.
    while *table.get(at)? == 1 {
        at += 3 + number::<2>(table, at + 1)?;
    }
    let count = number::<4>(table, at + 1)?.checked_sub(4)? / 12;
    let (positions, pieces) = table.get(at + 5..)?.split_at_checked(4 * (count + 1))?;
    let mut in_field_code = false;
    for piece in 0..count {
        let start = number::<4>(positions, 4 * piece)?;
        let length = number::<4>(positions, 4 * piece + 4)?.checked_sub(start)?;
        let (encoding, offset, length) = match number::<4>(pieces, 8 * piece + 2)? {
            offset if offset & NARROW == 0 => (UTF_16LE, offset, 2 * length),
            offset => (WINDOWS_1252, (offset - NARROW) / 2, length),
        };
        let text = decode(document.get(offset..offset + length)?, Some(encoding)).text;
        let shown = text.chars().filter_map(|character| {
            match character {
                '\u{13}' => in_field_code = true,
                '\u{14}' | '\u{15}' => in_field_code = false,
                // This character ends a table cell.
                '\u{7}' => return Some('\n'),
                '\u{1E}' => return Some('-'),
                _ => {}
            }
            Some(character).filter(|_| !in_field_code)
        });
        writer.push(&String::from_iter(shown));
        if writer.is_full {
            break;
        }
    }
    Some(())
}
