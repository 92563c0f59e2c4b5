//! Writes rows as in CSVW's minimal mode: a blank node for each row, and a property for each
//! column.

use std::collections::HashSet;
use std::mem;

use oxrdf::vocab::xsd;
use oxrdf::{Literal, LiteralRef, NamedNode};

use super::column::{CellReader, Column, ColumnSurvey, ColumnType};
use super::notation::Notation;
use super::output::{ConvertError, Output, property};
use super::survey::{Layout, Survey};
use crate::vocab::{schema, valise};

/// A report lists at most this many columns.
const MAX_LISTED_COLUMNS: usize = 200;

pub(super) struct Row {
    /// The row number that an editor shows, counted from 1.
    pub number: u64,
    /// The non-empty cells in order, each with its column counted from 0.
    pub cells: Vec<(usize, Literal)>,
    /// The number of columns, including empty ones if the format stores them.
    pub width: usize,
}

impl Row {
    pub fn used_width(&self) -> usize {
        self.cells.last().map_or(0, |(column, _)| column + 1)
    }
}

pub(super) type Visit<'a> = &'a mut dyn FnMut(Row) -> Result<(), ConvertError>;

struct Table {
    sheet: Option<Literal>,
    /// The property of each column, and the way to read its cells, unless they stay as they are.
    columns: Vec<(NamedNode, Option<(Notation, ColumnType)>)>,
    header_width: usize,
    reader: CellReader,
    has_long_row: bool,
}

/// Converts a table. `each_row` is called twice, since a column's type depends on its last cell too.
pub(super) fn convert(
    sheet: Option<&str>,
    mut each_row: impl FnMut(Visit<'_>) -> Result<(), ConvertError>,
    output: &mut Output<'_>,
) -> Result<(), ConvertError> {
    let mut survey = Survey::new(sheet.is_some());
    // After an error, the second pass still converts the rows before it.
    let surveyed = each_row(&mut |row| {
        if !row.cells.is_empty() {
            survey.push(row);
        }
        Ok(())
    });
    let Some(layout) = survey.finish(output.tables.are_typed) else {
        return surveyed;
    };
    let (mut table, mut indexes) = (Table::new(sheet, &layout, output), 0..);
    each_row(
        &mut |row| match (!row.cells.is_empty()).then(|| indexes.next()).flatten() {
            Some(index) if index >= layout.first_data_row && Some(index) != layout.totals_row => {
                table.write(&row, output)
            }
            _ => Ok(()),
        },
    )
}

impl Table {
    fn new(sheet: Option<&str>, layout: &Layout, output: &mut Output<'_>) -> Self {
        let mut table = Self {
            sheet: sheet.map(Literal::from),
            columns: Vec::new(),
            header_width: layout.header.width,
            reader: CellReader::new(sheet.is_some()),
            has_long_row: false,
        };
        layout
            .notes
            .iter()
            .for_each(|note| table.warn(note, output));
        let (namespace, unused) = (
            output.tables.namespace(output.file),
            ColumnSurvey::default(),
        );
        for (column, name) in names(&layout.header, layout.columns.len())
            .into_iter()
            .enumerate()
        {
            let survey = layout.columns.get(column).unwrap_or(&unused);
            let reading = match (output.tables.are_typed, sheet) {
                (false, _) => None,
                (true, Some(_)) => survey
                    .has_times_of_day()
                    .then_some((Notation::YearFirst, ColumnType::DateTime)),
                (true, None) => survey.decide().unwrap_or_else(|why| {
                    table.warn(&format!("the column {name:?} stays text, as {why}"), output);
                    None
                }),
            };
            let kind = match sheet {
                Some(_) => survey.common_type(),
                None => reading.map_or(ColumnType::Text, |(_, kind)| kind),
            };
            let property = property(&namespace, &name);
            if output.columns.len() < MAX_LISTED_COLUMNS
                && (survey.is_filled() || !name.starts_with("_col."))
            {
                output.columns.push(Column {
                    sheet: sheet.map(Into::into),
                    name,
                    property: property.clone(),
                    kind,
                });
            }
            table.columns.push((property, reading));
        }
        table
    }

    fn write(&mut self, row: &Row, output: &mut Output<'_>) -> Result<(), ConvertError> {
        let node = output.row_node(row.number);
        if let Some(sheet) = &self.sheet {
            output.add(&node, valise::IN_SHEET, sheet)?;
            output.add(&node, schema::POSITION, &Literal::from(row.number))?;
        }
        for (column, cell) in &row.cells {
            let (property, reading) = &self.columns[*column];
            match reading
                .and_then(|(notation, kind)| Some((kind, self.reader.read(cell, notation)?)))
            {
                Some((ColumnType::DateTime, (ColumnType::Date, date))) => output.add(
                    &node,
                    property,
                    &Literal::new_typed_literal(format!("{date}T00:00:00"), xsd::DATE_TIME),
                )?,
                Some((kind, (_, value))) => output.add(
                    &node,
                    property,
                    LiteralRef::new_typed_literal(value, kind.datatype()),
                )?,
                None => output.add(&node, property, cell)?,
            }
        }
        if row.used_width() > self.header_width && !mem::replace(&mut self.has_long_row, true) {
            let warning = format!(
                "row {} is the first with more cells than the header, kept as #_col.{}",
                row.number,
                row.used_width()
            );
            self.warn(&warning, output);
        }
        Ok(())
    }

    fn warn(&self, warning: &str, output: &mut Output<'_>) {
        match &self.sheet {
            Some(sheet) => output.warn(format_args!("in the sheet {sheet}, {warning}")),
            None => output.warn(warning),
        }
    }
}

/// Returns distinct names for at least `count` columns.
fn names(header: &Row, count: usize) -> Vec<String> {
    let mut names =
        Vec::from_iter((1..=count.max(header.width)).map(|number| format!("_col.{number}")));
    let mut taken = HashSet::new();
    for (column, title) in &header.cells {
        // A header may be wrapped over lines to keep its column narrow.
        let name = Vec::from_iter(title.value().split_whitespace()).join(" ");
        let is_free = taken.insert(property("", &name));
        names[*column] = if is_free {
            name
        } else {
            name + &names[*column]
        };
        taken.insert(property("", &names[*column]));
    }
    names
}
