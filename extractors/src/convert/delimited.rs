//! CSV and TSV.

use std::io::{Read, Seek};

use csv::ByteRecord;
use oxrdf::Literal;

use super::MAX_VALUE_BYTES;
use super::dialect::{self, Dialect};
use super::output::{ConvertError, Output};
use super::table::{self, Row, Visit};
use crate::Limits;
use crate::encoding::decode_stream;
use crate::input::{Input, read_up_to};

pub(super) const TSV: &str = "text/tab-separated-values";

const SNIFFED_BYTES: u64 = 64 * 1024;
const MAX_COLUMNS: usize = 100_000;
/// This row is appended to detect an unclosed quote. The parser silently closes such a quote at the
/// end of the file, and the row then becomes part of the cell.
const END_MARKER: &[u8] = b"\n\xFF\n";

pub(super) fn convert(
    input: &mut Input<'_>,
    _: &Limits,
    output: &mut Output<'_>,
) -> Result<(), ConvertError> {
    let charset = output.declared_charset;
    let start = read_up_to(decode_stream(&mut *input, charset)?, SNIFFED_BYTES)?;
    if start.contains(&0) {
        return Err(ConvertError::new(
            "it contains NUL bytes, so it is not text, or is UTF-16 without a byte order mark",
        ));
    }
    let mut dialect = Dialect::detect(&start, output.media_type == TSV);
    if dialect.delimiter == b'\t' {
        input.rewind()?;
        dialect.has_quoting = dialect::is_quoted_like_csv(decode_stream(&mut *input, charset)?)?;
    } else if dialect.is_single_column() {
        output.warn("the first line has no comma, so the file was read as a single column");
    }
    let mut guess = None;
    let each_row = |visit: Visit<'_>| {
        input.rewind()?;
        let mut text = decode_stream(&mut *input, charset)?;
        read_rows(&mut text, dialect, visit).map(|()| guess = text.guess())
    };
    table::convert(None, each_row, output)?;
    output.warn_of_guess(guess);
    Ok(())
}

/// Keeps the bytes of the last read, among which the parser has stopped.
struct LastChunk<R> {
    inner: R,
    start: u64,
    bytes: Vec<u8>,
}

impl<R> LastChunk<R> {
    fn byte_before(&self, offset: u64) -> Option<u8> {
        self.bytes
            .get(offset.checked_sub(self.start + 1)? as usize)
            .copied()
    }
}

impl<R: Read> Read for LastChunk<R> {
    fn read(&mut self, buffer: &mut [u8]) -> std::io::Result<usize> {
        let count = self.inner.read(buffer)?;
        self.start += self.bytes.len() as u64;
        buffer[..count].clone_into(&mut self.bytes);
        Ok(count)
    }
}

fn read_rows(text: impl Read, dialect: Dialect, visit: Visit<'_>) -> Result<(), ConvertError> {
    let mut reader = dialect.reader().from_reader(
        LastChunk {
            inner: text.chain(END_MARKER),
            start: 0,
            bytes: Vec::new(),
        }
        .take(0),
    );
    let (mut record, mut line) = (ByteRecord::new(), 0);
    for index in 0_u64.. {
        reader.get_mut().set_limit(MAX_VALUE_BYTES as u64);
        reader
            .read_byte_record(&mut record)
            .map_err(ConvertError::new)?;
        // The record's own position lies before the line ends that precede it, so lines are counted back from its end.
        let (end, inner_line_ends) = (
            reader.position(),
            record
                .as_slice()
                .iter()
                .filter(|byte| **byte == b'\n')
                .count() as u64,
        );
        let is_unclosed = record.as_slice().ends_with(END_MARKER);
        let has_line_end =
            !is_unclosed && reader.get_ref().get_ref().byte_before(end.byte()) == Some(b'\n');
        line = end
            .line()
            .saturating_sub(inner_line_ends + u64::from(has_line_end))
            .max(line + 1);
        let last = record.iter().next_back().unwrap_or_default();
        if record.len() == 1 && last == END_MARKER.trim_ascii() {
            break;
        } else if record.is_empty() || is_unclosed {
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
        } else if index > 0 || !dialect.has_hint {
            visit(row(&record, line)?)?;
        }
    }
    Ok(())
}

fn row(record: &ByteRecord, line: u64) -> Result<Row, ConvertError> {
    let mut cells = Vec::with_capacity(record.len());
    for (column, cell) in record.iter().enumerate() {
        let mixed = |_| ConvertError::at(line, 1, "this row is not valid UTF-8");
        let text = str::from_utf8(cell).map_err(mixed)?.trim();
        if !text.is_empty() {
            let text = if text.contains('\r') {
                text.replace("\r\n", "\n")
            } else {
                text.to_owned()
            };
            cells.push((column, Literal::from(text)));
        }
    }
    Ok(Row {
        number: line,
        cells,
        width: record.len(),
    })
}
