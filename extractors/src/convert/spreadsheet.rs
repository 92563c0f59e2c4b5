//! Excel and OpenDocument workbooks: every sheet is a table.

use std::collections::HashMap;
use std::fmt::Display;
use std::io::{self, BufReader, Read, Seek};

use calamine::{
    Cell, Data, DataRef, ExcelDateTime, Ods, OdsError, Reader, SheetType, Xls, XlsError, Xlsb,
    Xlsx, XlsxError,
};
use jiff::{SignedDuration, civil};
use oxrdf::Literal;
use oxrdf::vocab::xsd;
use zip::ZipArchive;

use super::output::{ConvertError, Output};
use super::shown_text::{self, Position, SheetDetails};
use super::table::{self, Row, Visit};
use crate::Limits;
use crate::error::Error;
use crate::input::{Input, read_up_to};

const SECONDS_PER_DAY: f64 = 86_400.0;
/// Above this value, an `f64` cannot represent every integer.
const MAX_EXACT_INTEGER: f64 = (1_u64 << 53) as f64;

pub(super) fn convert(
    input: &mut Input<'_>,
    limits: &Limits,
    output: &mut Output<'_>,
) -> Result<(), ConvertError> {
    let signature = read_up_to(&mut *input, 4)?;
    input.rewind()?;
    match signature.as_slice() {
        b"PK\x03\x04" => convert_package(input, limits, output),
        b"\xD0\xCF\x11\xE0" => convert_compound(input, output),
        _ => Err(ConvertError::new(
            "it is not an Excel or OpenDocument workbook; if it is text, name it .csv",
        )),
    }
}

fn convert_compound(input: &mut Input<'_>, output: &mut Output<'_>) -> Result<(), ConvertError> {
    // Excel stores an encrypted `.xlsx` workbook in the OLE container that `.xls` uses.
    if let Err(XlsxError::Password) = Xlsx::new(&mut *input) {
        return Err(Error::NeedsPassword.into());
    }
    input.rewind()?;
    match Xls::new(input) {
        Err(XlsError::Password) => Err(Error::NeedsPassword.into()),
        book => convert_in_memory(book.map_err(damaged)?, HashMap::new(), output),
    }
}

fn convert_package(
    input: &mut Input<'_>,
    limits: &Limits,
    output: &mut Output<'_>,
) -> Result<(), ConvertError> {
    let allowed = limits.unpacked_size(input.get_ref().size());
    let mut package = ZipArchive::new(&mut *input).map_err(damaged)?;
    check_unpacked_size(&mut package, allowed)?;
    let has = |name| package.index_for_name(name).is_some();
    let (is_open_document, is_binary) = (has("content.xml"), has("xl/workbook.bin"));
    // An encrypted or damaged document is reported below.
    let details = package
        .by_name("content.xml")
        .ok()
        .and_then(|content| shown_text::open_document_details(BufReader::new(content)).ok());
    input.rewind()?;
    if is_open_document {
        return match Ods::new(input) {
            Err(OdsError::Password) => Err(Error::NeedsPassword.into()),
            book => convert_in_memory(book.map_err(damaged)?, details.unwrap_or_default(), output),
        };
    } else if !is_binary {
        return convert_xlsx(Xlsx::new(input).map_err(damaged)?, output);
    }
    let mut book = Xlsb::new(input).map_err(damaged)?;
    for name in worksheets(&book) {
        let each_row = |visit: Visit<'_>| {
            let mut cells = book.worksheet_cells_reader(&name).map_err(damaged)?;
            read_rows(|| Ok(cells.next_cell().map_err(damaged)?.map(owned)), visit)
        };
        table::convert(Some(&name), each_row, output)?;
    }
    Ok(())
}

/// `calamine` decompresses without a limit, and a zip may state false sizes, so they are measured first.
pub(crate) fn check_unpacked_size(
    package: &mut ZipArchive<impl Read + Seek>,
    allowed: u64,
) -> Result<(), Error> {
    let mut left = allowed;
    for index in 0..package.len() {
        let member = package
            .by_index(index)
            .map_err(|error| Error::damaged("the workbook", error))?;
        let size = io::copy(&mut member.take(left.saturating_add(1)), &mut io::sink())?;
        left = left.checked_sub(size).ok_or(Error::UnpackLimit(allowed))?;
    }
    Ok(())
}

fn owned(cell: Cell<DataRef<'_>>) -> (Position, Data) {
    (cell.get_position(), cell.get_value().clone().into())
}

fn convert_xlsx<S: Read + Seek>(
    mut book: Xlsx<S>,
    output: &mut Output<'_>,
) -> Result<(), ConvertError> {
    for name in worksheets(&book) {
        let mut has_empty_cells = false;
        let each_row = |visit: Visit<'_>| {
            let mut cells = book.worksheet_cells_reader(&name).map_err(damaged)?;
            let formats = cells
                .styles()
                .iter()
                .map(|style| style.number_format.as_ref());
            let masks =
                Vec::from_iter(formats.map(|format| shown_text::code_mask(&format?.format_code)));
            let next = || {
                Ok(cells
                    .next_cell_with_style_id()
                    .map_err(damaged)?
                    .map(|(cell, style)| {
                        let (position, value) = owned(cell);
                        has_empty_cells |= value == Data::Empty;
                        (
                            position,
                            as_shown(value, masks.get(style).and_then(Option::as_deref)),
                        )
                    }))
            };
            read_rows(next, visit)
        };
        table::convert(Some(&name), each_row, output)?;
        let (mut cells, mut formulas) = (
            book.worksheet_cells_reader(&name).map_err(damaged)?,
            Vec::new(),
        );
        while has_empty_cells
            && let Some(cell) = cells.next_cell_with_formula_metadata().map_err(damaged)?
        {
            formulas.extend(
                (cell.formula.is_some() && cell.value == DataRef::Empty).then_some(cell.pos),
            );
        }
        warn_of_formulas(&name, &formulas, output);
    }
    Ok(())
}

/// Converts the formats that `calamine` cannot stream cell by cell.
fn convert_in_memory<S: Read + Seek, B: Reader<S, Error: Display>>(
    mut book: B,
    mut details: HashMap<String, SheetDetails>,
    output: &mut Output<'_>,
) -> Result<(), ConvertError> {
    for name in worksheets(&book) {
        let (range, details) = (
            book.worksheet_range(&name).map_err(damaged)?,
            details.remove(&name).unwrap_or_default(),
        );
        let (top, left) = range.start().unwrap_or_default();
        let each_row = |visit: Visit<'_>| {
            let mut cells = range.used_cells().map(|(row, column, value)| {
                let position = (top + row as u32, left + column as u32);
                let mask = details
                    .code_lengths
                    .get(&position.1)
                    .map(|length| "0".repeat(*length));
                (position, as_shown(value.clone(), mask.as_deref()))
            });
            read_rows(|| Ok(cells.next()), visit)
        };
        table::convert(Some(&name), each_row, output)?;
        warn_of_formulas(&name, &details.formulas_without_result, output);
    }
    Ok(())
}

/// Turns a whole number into the text that a mask of zeros makes of it.
fn as_shown(value: Data, mask: Option<&str>) -> Data {
    match (value, mask) {
        (Data::Int(number @ 0..), Some(mask)) => {
            Data::String(shown_text::fill(mask, number as u64))
        }
        (Data::Float(number @ 0.0..MAX_EXACT_INTEGER), Some(mask)) if number.fract() == 0.0 => {
            Data::String(shown_text::fill(mask, number as u64))
        }
        (value, _) => value,
    }
}

fn warn_of_formulas(sheet: &str, without_result: &[Position], output: &mut Output<'_>) {
    if let Some((row, column)) = without_result.first() {
        output.warn(format_args!(
            "in the sheet {sheet:?}, formulas with no saved result were left empty: {}, first in row {}, column {}; open the workbook and save it again",
            without_result.len(), row + 1, column + 1
        ));
    }
}

pub(crate) fn worksheets<S: Read + Seek>(book: &impl Reader<S>) -> Vec<String> {
    let sheets = book.sheets_metadata().iter();
    let tables = sheets.filter(|sheet| sheet.typ == SheetType::WorkSheet);
    tables.map(|sheet| sheet.name.clone()).collect()
}

/// `next` gives the cells row by row, each with its row and column counted from 0.
fn read_rows(
    mut next: impl FnMut() -> Result<Option<(Position, Data)>, ConvertError>,
    visit: Visit<'_>,
) -> Result<(), ConvertError> {
    let mut open: Option<Row> = None;
    while let Some(((row, column), value)) = next()? {
        let (number, column) = (u64::from(row) + 1, column as usize);
        if let Some(ended) = open.take_if(|row| row.number != number) {
            visit(ended)?;
        }
        if let Some(value) = literal(value) {
            let row = open.get_or_insert(Row {
                number,
                cells: Vec::new(),
                width: 0,
            });
            row.cells.push((column, value));
            row.width = row.width.max(column + 1);
        }
    }
    open.map_or(Ok(()), visit)
}

pub(crate) fn literal(value: Data) -> Option<Literal> {
    Some(match value {
        Data::Empty => return None,
        Data::String(text) => Some(text.trim()).filter(|text| !text.is_empty())?.into(),
        Data::Error(error) => error.to_string().into(),
        Data::Bool(truth) => truth.into(),
        Data::Int(number) => number.into(),
        Data::Float(number) if number.fract() == 0.0 && number.abs() < MAX_EXACT_INTEGER => {
            (number as i64).into()
        }
        Data::Float(number) => number.into(),
        Data::DateTime(date_value) => excel_date(&date_value),
        Data::DateTimeIso(text) if text.contains('T') => {
            Literal::new_typed_literal(text, xsd::DATE_TIME)
        }
        Data::DateTimeIso(text) if text.contains(':') => {
            Literal::new_typed_literal(text, xsd::TIME)
        }
        Data::DateTimeIso(text) => Literal::new_typed_literal(text, xsd::DATE),
        Data::DurationIso(text) => Literal::new_typed_literal(text, xsd::DURATION),
    })
}

/// Excel stores dates, times and durations as a number of days.
fn excel_date(date_value: &ExcelDateTime) -> Literal {
    let days = date_value.as_f64();
    if date_value.is_duration() {
        let sign = if days < 0.0 { "-" } else { "" };
        let seconds = (days.abs() * SECONDS_PER_DAY).round();
        return Literal::new_typed_literal(format!("{sign}PT{seconds}S"), xsd::DURATION);
    }
    let (year, month, day, hour, minute, second, millisecond) = date_value.to_ymd_hms_milli();
    if days < 0.0 {
        // Other programs count back from the epoch, where `calamine` stops.
        let epoch = if year == 1904 {
            civil::date(1904, 1, 1)
        } else {
            civil::date(1899, 12, 30)
        };
        let seconds = SignedDuration::from_secs((days * SECONDS_PER_DAY).round() as i64);
        return match civil::DateTime::from(epoch).checked_add(seconds) {
            Ok(time) if time.year() < 1 => days.into(),
            Ok(time) if days.fract() == 0.0 => {
                Literal::new_typed_literal(time.date().to_string(), xsd::DATE)
            }
            Ok(time) => Literal::new_typed_literal(time.to_string(), xsd::DATE_TIME),
            Err(_) => days.into(),
        };
    }
    let date = format!("{year:04}-{month:02}-{day:02}");
    let mut time = format!("{hour:02}:{minute:02}:{second:02}");
    if millisecond > 0 {
        time = format!("{time}.{millisecond:03}");
    }
    match days {
        0.0..1.0 => Literal::new_typed_literal(time, xsd::TIME),
        _ if days.fract() == 0.0 => Literal::new_typed_literal(date, xsd::DATE),
        _ => Literal::new_typed_literal(format!("{date}T{time}"), xsd::DATE_TIME),
    }
}

fn damaged(cause: impl Display) -> ConvertError {
    Error::damaged("the workbook", cause).into()
}
