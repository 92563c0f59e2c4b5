//! CSV and TSV.

use std::io::{Cursor, Read};

use csv::{ByteRecord, ReaderBuilder};
use oxrdf::Literal;

use super::MAX_VALUE_BYTES;
use super::output::{ConvertError, Output};
use super::table::{Row, Table};
use crate::Limits;
use crate::encoding::decode_stream;
use crate::input::{Input, read_up_to};

pub(super) const TSV: &str = "text/tab-separated-values";

const SNIFFED_BYTES: u64 = 64 * 1024;
const SNIFFED_ROWS: usize = 50;
const MAX_COLUMNS: usize = 100_000;
/// This row is appended to detect an unclosed quote. The parser silently closes such a quote at the
/// end of the file, and the row then becomes part of the cell.
const END_MARKER: &[u8] = b"\n\xFF\n";

pub(super) fn convert(
    input: &mut Input<'_>,
    _: &Limits,
    output: &mut Output<'_>,
) -> Result<(), ConvertError> {
    let mut text = decode_stream(input, output.declared_charset)?;
    let start = read_up_to(&mut text, SNIFFED_BYTES)?;
    if start.contains(&0) {
        return Err(ConvertError::new(
            "it contains NUL bytes, so it is not text, or is UTF-16 without a byte order mark",
        ));
    }
    let hint = hinted_delimiter(&start);
    let delimiter = hint.unwrap_or_else(|| detect_delimiter(&start, output.media_type == TSV));
    let rows = Cursor::new(start)
        .chain(&mut text)
        .chain(END_MARKER)
        .take(0);
    let mut reader = dialect(delimiter).from_reader(rows);
    let (mut table, mut record) = (Table::new(None), ByteRecord::new());
    for index in 0_u64.. {
        reader.get_mut().set_limit(MAX_VALUE_BYTES as u64);
        reader
            .read_byte_record(&mut record)
            .map_err(ConvertError::new)?;
        let line = record.position().map_or(1, csv::Position::line);
        let last = record.iter().next_back().unwrap_or_default();
        if record.len() == 1 && last == END_MARKER.trim_ascii() {
            break;
        } else if record.is_empty() || last.ends_with(END_MARKER) {
            return Err(ConvertError::at(
                line,
                1,
                "a quote in this row is never closed",
            ));
        } else if reader.get_ref().limit() == 0 {
            let cause = "this row is longer than the limit of 16 MiB, or leaves a quote open";
            return Err(ConvertError::at(line, 1, cause));
        } else if record.len() > MAX_COLUMNS {
            let cause = format!("this row has more than the limit of {MAX_COLUMNS} cells");
            return Err(ConvertError::at(line, 1, cause));
        } else if index > 0 || hint.is_none() {
            table.push(row(&record, line)?, output)?;
        }
    }
    output.warn_of_guess(text.guess());
    table.finish(output)
}

fn dialect(delimiter: u8) -> ReaderBuilder {
    let mut builder = ReaderBuilder::new();
    builder
        .delimiter(delimiter)
        .has_headers(false)
        .flexible(true);
    builder
}

/// Reads the delimiter from a first line such as `sep=;`, which programs write for Excel.
fn hinted_delimiter(start: &[u8]) -> Option<u8> {
    match start.strip_prefix(b"\"").unwrap_or(start) {
        [b's', b'e', b'p', b'=', delimiter, b'\r' | b'\n' | b'"', ..] => Some(*delimiter),
        _ => None,
    }
}

/// Chooses the delimiter that splits the most rows into the same number of cells.
fn detect_delimiter(start: &[u8], is_tsv: bool) -> u8 {
    let fit = |delimiter: &u8| {
        let rows = dialect(*delimiter).from_reader(start).into_byte_records();
        let widths: Vec<_> = (rows.flatten().take(SNIFFED_ROWS))
            .map(|row| row.len())
            .collect();
        let count = |width| widths.iter().filter(|other| **other == width).count();
        let cut = widths.iter().filter(|width| **width > 1);
        let best = cut.map(|width| (count(*width), *width)).max();
        best.filter(|(rows, _)| rows * 2 > widths.len() || widths[0] > 1)
    };
    // If several candidates fit equally well, the last one wins.
    let usual = if is_tsv { b'\t' } else { b',' };
    let candidates = [b'|', b'\t', b';', b',', usual];
    candidates.into_iter().max_by_key(fit).unwrap_or(usual)
}

fn row(record: &ByteRecord, line: u64) -> Result<Row, ConvertError> {
    let mut cells = Vec::new();
    for (column, cell) in record.iter().enumerate() {
        let mixed = |_| ConvertError::at(line, 1, "this row is not valid UTF-8");
        let text = str::from_utf8(cell).map_err(mixed)?.trim();
        if !text.is_empty() {
            cells.push((column, Literal::from(text.replace("\r\n", "\n"))));
        }
    }
    Ok(Row {
        number: line,
        cells,
        width: record.len(),
    })
}
