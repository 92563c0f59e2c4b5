//! Detects how delimited text separates and quotes its cells.

use std::io::{self, BufReader, Read};

use csv::ReaderBuilder;

use super::notation::Notation;

const SNIFFED_ROWS: usize = 50;
/// The delimiter of a single column. Text with this byte is refused, so it splits nothing.
const NO_DELIMITER: u8 = 0;

#[derive(Clone, Copy)]
pub(super) struct Dialect {
    pub delimiter: u8,
    /// Whether quotes enclose cells, rather than belong to them.
    pub has_quoting: bool,
    /// Whether the first line is not a row, but names the delimiter.
    pub has_hint: bool,
}

impl Dialect {
    /// Detects the delimiter from the start of a text.
    pub fn detect(start: &[u8], is_tsv: bool) -> Self {
        let hint = hinted_delimiter(start);
        let delimiter = hint.unwrap_or_else(|| match detect_delimiter(start, is_tsv) {
            b',' if is_single_column(start) => NO_DELIMITER,
            delimiter => delimiter,
        });
        Self {
            has_hint: hint.is_some(),
            ..Self::with(delimiter)
        }
    }

    pub fn is_single_column(self) -> bool {
        self.delimiter == NO_DELIMITER
    }

    pub fn reader(self) -> ReaderBuilder {
        let mut builder = ReaderBuilder::new();
        builder
            .delimiter(self.delimiter)
            .quoting(self.has_quoting)
            .has_headers(false)
            .flexible(true);
        builder
    }

    fn with(delimiter: u8) -> Self {
        Self {
            delimiter,
            has_quoting: true,
            has_hint: false,
        }
    }
}

/// Returns whether every cell of a tab-separated text that starts with a quote is quoted as in CSV.
/// Spreadsheets write such files, and most other programs leave quotes bare.
pub(super) fn is_quoted_like_csv(text: impl Read) -> io::Result<bool> {
    #[derive(Clone, Copy, PartialEq)]
    enum Place {
        Start,
        Plain,
        Quoted,
        AfterQuote,
    }
    let (mut place, mut has_tab, mut has_newline) = (Place::Start, false, false);
    for byte in BufReader::new(text).bytes() {
        place = match (place, byte?) {
            (Place::Quoted, b'"') => Place::AfterQuote,
            (Place::Quoted, byte) => {
                (has_tab, has_newline) = (
                    has_tab || byte == b'\t',
                    has_newline || matches!(byte, b'\n' | b'\r'),
                );
                // Such a cell would hold the end of one row and the start of another.
                if has_tab && has_newline {
                    return Ok(false);
                }
                Place::Quoted
            }
            (Place::Start | Place::AfterQuote, b'"') => Place::Quoted,
            (_, b'\t' | b'\n' | b'\r') => {
                (has_tab, has_newline) = (false, false);
                Place::Start
            }
            (Place::AfterQuote, _) => return Ok(false),
            _ => Place::Plain,
        };
    }
    Ok(place != Place::Quoted)
}

/// Reads the delimiter from a first line such as `sep=;`, which programs write for Excel.
fn hinted_delimiter(start: &[u8]) -> Option<u8> {
    match start.strip_prefix(b"\"").unwrap_or(start) {
        [b's', b'e', b'p', b'=', delimiter, b'\r' | b'\n' | b'"', ..] => Some(*delimiter),
        _ => None,
    }
}

fn first_rows(start: &[u8], dialect: Dialect) -> Vec<csv::ByteRecord> {
    dialect
        .reader()
        .from_reader(start)
        .into_byte_records()
        .flatten()
        .take(SNIFFED_ROWS)
        .collect()
}

/// Chooses the delimiter that splits the most rows into the same number of cells.
fn detect_delimiter(start: &[u8], is_tsv: bool) -> u8 {
    let fit = |delimiter: &u8| {
        let has_quoting = *delimiter != b'\t' || is_quoted_like_csv(start).unwrap_or(true);
        let rows = first_rows(
            start,
            Dialect {
                has_quoting,
                ..Dialect::with(*delimiter)
            },
        );
        let widths = Vec::from_iter(rows.iter().map(csv::ByteRecord::len));
        let count = |width| widths.iter().filter(|other| **other == width).count();
        let most = widths
            .iter()
            .filter(|width| **width > 1)
            .map(|width| count(*width))
            .max();
        most.filter(|rows| {
            (rows * 2 > widths.len() || widths[0] > 1)
                && (!is_tsv || *delimiter == b'\t' || widths[0] > 1)
        })
    };
    // Among equals the last wins, since text is likelier to have commas than any of the others.
    let best = [b',', b'|', b';', b'\t']
        .into_iter()
        .filter(|delimiter| fit(delimiter).is_some())
        .max_by_key(fit);
    best.unwrap_or(if is_tsv { b'\t' } else { b',' })
}

/// Returns whether the first line has no comma, and those below are all punctuation or decimal marks.
fn is_single_column(start: &[u8]) -> bool {
    let rows = first_rows(start, Dialect::with(b','));
    let split = Vec::from_iter(rows.iter().filter(|row| row.len() > 1));
    let is_prose = |row: &&csv::ByteRecord| row.iter().skip(1).all(|cell| cell.starts_with(b" "));
    let is_number = |row: &&csv::ByteRecord| {
        let line = Vec::from_iter(row.iter().map(String::from_utf8_lossy)).join(",");
        Notation::DecimalComma
            .read(line.trim(), &mut String::new())
            .is_some()
    };
    rows.first().is_some_and(|header| header.len() == 1)
        && !split.is_empty()
        && (split.iter().all(is_prose) || split.iter().all(is_number))
}
