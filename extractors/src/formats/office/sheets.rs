//! The text of Excel workbooks: their cells, and the comments of the binary formats.

use std::fmt::Display;
use std::io::{BufRead, Seek};

use calamine::{Cell, Data, DataRef, Reader, Xls, Xlsb, Xlsx};

use crate::body::BodyWriter;
use crate::convert::spreadsheet::{check_unpacked_size, literal, worksheets};
use crate::encoding::decode;
use crate::error::{Error, Result};
use crate::input::{Input, read_up_to};
use crate::package::Package;

/// Appends the cells of a zipped file, if it is a workbook.
pub(super) fn push_packed(input: &mut Input<'_>, writer: &mut BodyWriter<'_>) -> Result<()> {
    let allowed = writer.limits.unpacked_size(input.get_ref().size());
    let mut package = Package::open(input, writer.limits)?;
    let is_binary = package.has("xl/workbook.bin");
    if !is_binary && !package.has("xl/workbook.xml") {
        return Ok(());
    }
    check_unpacked_size(&mut package.archive, allowed)?;
    input.rewind()?;
    let owned =
        |cell: Cell<DataRef<'_>>| (cell.get_position().0, Data::from(cell.get_value().clone()));
    if is_binary {
        let mut book = Xlsb::new(input).map_err(damaged)?;
        for name in worksheets(&book) {
            let mut cells = book.worksheet_cells_reader(&name).map_err(damaged)?;
            push_cells(
                || Ok(cells.next_cell().map_err(damaged)?.map(owned)),
                writer,
            )?;
        }
    } else {
        let mut book = Xlsx::new(input).map_err(damaged)?;
        for name in worksheets(&book) {
            let mut cells = book.worksheet_cells_reader(&name).map_err(damaged)?;
            push_cells(
                || Ok(cells.next_cell().map_err(damaged)?.map(owned)),
                writer,
            )?;
        }
    }
    Ok(())
}

pub(super) fn push_compound(input: &mut Input<'_>, writer: &mut BodyWriter<'_>) -> Result<()> {
    for (name, sheet) in Xls::new(input).map_err(damaged)?.worksheets() {
        writer.push(&name);
        let mut cells = sheet
            .used_cells()
            .map(|(row, _, value)| (row as u32, value.clone()));
        push_cells(|| Ok(cells.next()), writer)?;
    }
    Ok(())
}

/// `next` gives each cell with its row.
fn push_cells(
    mut next: impl FnMut() -> Result<Option<(u32, Data)>>,
    writer: &mut BodyWriter<'_>,
) -> Result<()> {
    let mut last_row = None;
    while let Some((row, value)) = next()?.filter(|_| !writer.is_full) {
        let Some(value) = literal(value) else {
            continue;
        };
        match last_row.replace(row) == Some(row) {
            true => writer.push("\t"),
            false => writer.end_line(),
        }
        writer.push(value.value());
    }
    writer.end_line();
    Ok(())
}

/// Appends the comments and text boxes of [MS-XLS]. Each is in the record that follows a `TxO`.
pub(super) fn push_text_boxes(mut records: &[u8], writer: &mut BodyWriter<'_>) {
    const TEXT_OBJECT: u16 = 0x01B6;
    const CONTINUE: u16 = 0x003C;
    let mut characters_left = 0;
    while let Some(&[a, b, c, d]) = records.split_off(..4)
        && let Some(record) = records.split_off(..usize::from(u16::from_le_bytes([c, d])))
    {
        match (u16::from_le_bytes([a, b]), record) {
            (TEXT_OBJECT, _) if let Some(&[low, high]) = record.get(10..12) => {
                characters_left = usize::from(u16::from_le_bytes([low, high]));
                writer.end_line();
            }
            (CONTINUE, [is_wide, text @ ..]) if characters_left > 0 => {
                let (label, width) = if is_wide & 1 == 1 {
                    ("UTF-16LE", 2)
                } else {
                    ("windows-1252", 1)
                };
                writer.push(&decode(text, Some(label)).text);
                characters_left = characters_left.saturating_sub(text.len() / width);
            }
            _ => characters_left = 0,
        }
    }
}

/// Appends the comments in a part of [MS-XLSB].
pub(super) fn push_comments(records: &mut dyn BufRead, writer: &mut BodyWriter<'_>) -> Result<()> {
    const COMMENT_TEXT: u64 = 637;
    while !records.fill_buf()?.is_empty() {
        let (kind, length) = (variable_number(records)?, variable_number(records)?);
        if let (COMMENT_TEXT, [_, a, b, c, d, text @ ..]) =
            (kind, &read_up_to(&mut *records, length)?[..])
        {
            let length = 2 * u32::from_le_bytes([*a, *b, *c, *d]) as usize;
            writer.push(&decode(text.get(..length).unwrap_or(text), Some("UTF-16LE")).text);
            writer.end_line();
        }
    }
    Ok(())
}

/// Reads a number of up to four bytes, with seven bits in each.
fn variable_number(records: &mut dyn BufRead) -> Result<u64> {
    let (mut number, mut byte) = (0, [0]);
    for shift in [0, 7, 14, 21] {
        records.read_exact(&mut byte)?;
        number |= u64::from(byte[0] & 0x7F) << shift;
        if byte[0] < 0x80 {
            break;
        }
    }
    Ok(number)
}

fn damaged(cause: impl Display) -> Error {
    Error::damaged("the workbook", cause)
}
