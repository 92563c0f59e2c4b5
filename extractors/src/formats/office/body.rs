//! The text of Word, Excel and PowerPoint files.

use std::io::BufRead;

use calamine::{Data, Reader, Xls};
use cfb::CompoundFile;

use super::{EXCEL, POWERPOINT};
use crate::body::{BodyWriter, TextElements};
use crate::encoding::decode;
use crate::error::{Error, Result};
use crate::input::{Input, read_up_to};
use crate::package::{Package, ZIP_SIGNATURE};

const UTF_16LE: &str = "UTF-16LE";
const WINDOWS_1252: &str = "windows-1252";

const TEXT_ELEMENTS: TextElements = TextElements {
    within: &["t"],
    // These hold a copy of a shape for older programs, and the phonetic reading of a Japanese cell.
    skipped: &["Fallback", "rPh"],
    line_ends: &["p", "br", "si", "is"],
    spaces: &["tab"],
};
/// The name prefixes of the parts that contain text, in reading order.
const PARTS: &[&str] = &[
    "word/document",
    "word/footnotes",
    "word/endnotes",
    "word/comments.",
    "word/header",
    "word/footer",
    "ppt/slides/slide",
    "ppt/notesSlides/notesSlide",
    "xl/sharedStrings",
    "xl/worksheets/sheet",
];

pub(super) fn read(input: &mut Input<'_>, writer: &mut BodyWriter<'_>) -> Result<()> {
    if input.fill_buf()?.starts_with(ZIP_SIGNATURE) {
        return read_package(&mut Package::open(input, writer.limits)?, writer);
    }
    let damaged = |error: &dyn std::fmt::Display| Error::damaged("the Office file", error);
    if writer.media_type == EXCEL {
        let mut workbook = Xls::new(input).map_err(|error| damaged(&error))?;
        for (_, sheet) in workbook.worksheets() {
            for (_, _, cell) in sheet.used_cells() {
                if let Data::String(text) = cell {
                    writer.push(text);
                    writer.end_line();
                }
            }
        }
        return Ok(());
    }
    let size = input.get_ref().size();
    let mut compound = CompoundFile::open(input).map_err(|error| damaged(&error))?;
    let mut stream = |name: &str| Ok(read_up_to(compound.open_stream(name)?, size)?);
    match writer.media_type {
        POWERPOINT => read_slides(&stream("PowerPoint Document")?, writer),
        _ => read_word(&mut stream, writer)?,
    }
    Ok(())
}

fn read_package(package: &mut Package<'_, '_>, writer: &mut BodyWriter<'_>) -> Result<()> {
    let mut parts = Vec::new();
    for name in package.names() {
        let rank = PARTS.iter().position(|prefix| name.starts_with(prefix));
        // Sort by length first, so that slide10 comes after slide9.
        parts.extend(
            rank.filter(|_| name.ends_with(".xml"))
                .map(|rank| (rank, name.len(), name)),
        );
    }
    parts.sort();
    for (_, _, name) in parts {
        package.read(&name, |xml| writer.push_xml(xml, &TEXT_ELEMENTS))?;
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
