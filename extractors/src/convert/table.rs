//! Writes rows as in CSVW's minimal mode: a blank node for each row, and a property for each
//! column.

use std::collections::HashSet;
use std::mem;

use oxrdf::{Literal, NamedNode};

use super::output::{ConvertError, Output, property};
use crate::vocab::{schema, valise};

/// The header is searched for in this many rows.
const HEADER_SEARCH_ROWS: usize = 20;

pub(super) struct Row {
    /// The row number that an editor shows, counted from 1.
    pub number: u64,
    /// The non-empty cells in order, each with its column counted from 0.
    pub cells: Vec<(usize, Literal)>,
    /// The number of columns, including empty ones if the format stores them.
    pub width: usize,
}

impl Row {
    fn used_width(&self) -> usize {
        self.cells.last().map_or(0, |(column, _)| column + 1)
    }
}

pub(super) struct Table {
    sheet: Option<Literal>,
    first_rows: Vec<Row>,
    /// The property of each column. This is empty until the header is found.
    columns: Vec<NamedNode>,
    has_long_row: bool,
}

impl Table {
    pub fn new(sheet: Option<&str>) -> Self {
        Self {
            sheet: sheet.map(Literal::from),
            first_rows: Vec::new(),
            columns: Vec::new(),
            has_long_row: false,
        }
    }

    pub fn push(&mut self, row: Row, output: &mut Output<'_>) -> Result<(), ConvertError> {
        if row.cells.is_empty() {
            return Ok(());
        }
        if !self.columns.is_empty() {
            return self.write(&row, output);
        }
        self.first_rows.push(row);
        match self.first_rows.len() {
            HEADER_SEARCH_ROWS => self.finish(output),
            _ => Ok(()),
        }
    }

    /// Writes the rows that were held back to find the header.
    pub fn finish(&mut self, output: &mut Output<'_>) -> Result<(), ConvertError> {
        let rows = mem::take(&mut self.first_rows);
        let mut widths: Vec<_> = rows.iter().map(Row::used_width).collect();
        widths.sort_unstable();
        let Some(&usual) = widths.get(widths.len() / 2) else {
            return Ok(());
        };
        let is_title = |row: &&Row| row.used_width() * 2 <= usual;
        let titles = rows.iter().take_while(is_title).count();
        let header = &rows[titles];
        if titles > 0 {
            let number = header.number;
            let warning = format!("row {number} is the header, and the text above it was skipped");
            self.warn(&warning, output);
        }
        self.columns = columns(header, output);
        let body = &rows[titles + 1..];
        let is_named = |column: &usize| {
            header
                .cells
                .binary_search_by_key(column, |cell| cell.0)
                .is_ok()
        };
        let mut used = body.iter().flat_map(|row| &row.cells).map(|cell| cell.0);
        if body.is_empty() {
            let warning = format!("row {} is the header, and no rows follow it", header.number);
            self.warn(&warning, output);
        } else if let Some(column) = used.find(|column| *column < header.width && !is_named(column))
        {
            let (number, column) = (header.number, column + 1);
            let warning =
                format!("row {number} alone is the header, and gives no name to #_col.{column}");
            self.warn(&warning, output);
        }
        body.iter().try_for_each(|row| self.write(row, output))
    }

    fn write(&mut self, row: &Row, output: &mut Output<'_>) -> Result<(), ConvertError> {
        let node = output.blank_node();
        if let Some(sheet) = &self.sheet {
            output.add(&node, valise::IN_SHEET, sheet)?;
            output.add(&node, schema::POSITION, &Literal::from(row.number))?;
        }
        for (column, value) in &row.cells {
            match self.columns.get(*column) {
                Some(property) => output.add(&node, property, value)?,
                None => output.add(&node, &unnamed(*column, output), value)?,
            }
        }
        if row.used_width() > self.columns.len() && !mem::replace(&mut self.has_long_row, true) {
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

fn columns(header: &Row, output: &Output<'_>) -> Vec<NamedNode> {
    let mut columns: Vec<_> = (0..header.width)
        .map(|column| unnamed(column, output))
        .collect();
    let namespace = format!("{}#", output.file.as_str());
    let mut taken = HashSet::new();
    for (column, title) in &header.cells {
        // A header may be wrapped over lines to keep its column narrow.
        let name = title.value().split_whitespace().collect::<Vec<_>>();
        let name = name.join(" ");
        let mut free = property(&namespace, &name);
        if taken.contains(&free) {
            free = property(&namespace, &format!("{name}_col.{}", column + 1));
        }
        taken.insert(free.clone());
        columns[*column] = free;
    }
    columns
}

fn unnamed(column: usize, output: &Output<'_>) -> NamedNode {
    NamedNode::new_unchecked(format!("{}#_col.{}", output.file.as_str(), column + 1))
}
