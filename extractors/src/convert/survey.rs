//! The first pass over a table. It finds the header, rows of units and of totals, and the cells' types.

use std::mem;

use super::column::{CellReader, ColumnSurvey};
use super::table::Row;

/// The header is searched for in this many rows.
const HEADER_SEARCH_ROWS: usize = 20;
/// What people write for a missing value.
const PLACEHOLDERS: &[&str] = &[
    "-", "--", "–", "—", ".", "?", "na", "n/a", "n.a.", "#n/a", "nan", "nil", "none", "null",
    "unknown",
];
const UNIT_SIGNS: &[char] = &[
    '%', '‰', '°', 'µ', 'μ', '²', '³', '/', '€', '$', '£', '¥', '[', '(',
];
const UNITS: &str = "m km cm mm nm ft in kg g mg t lb l ml s ms sec min h days years K degC degF Pa hPa kPa bar \
    N J kJ kcal W kW MW kWh MWh V mV A mA Hz kHz dB mol ppm ppb ha deg rpm mph EUR USD GBP CHF JPY unit units";
const TOTALS: &[&str] = &[
    "total",
    "totals",
    "totale",
    "totaal",
    "totalt",
    "sum",
    "summe",
    "summa",
    "suma",
    "somme",
    "som",
    "gesamt",
    "insgesamt",
    "gesamtsumme",
    "razem",
    "celkem",
    "итого",
    "всего",
    "合計",
    "合计",
    "总计",
    "합계",
];

/// What the first pass found. Rows are identified by their index among those that are not empty.
pub(super) struct Layout {
    pub header: Row,
    pub first_data_row: usize,
    pub totals_row: Option<usize>,
    pub columns: Vec<ColumnSurvey>,
    pub notes: Vec<String>,
}

pub(super) struct Survey {
    reader: CellReader,
    /// The rows that are held until the header is found.
    first_rows: Vec<Row>,
    layout: Option<Layout>,
    /// The first and the last row of the body. They count only once they prove to be data.
    first: Option<Row>,
    last: Option<Row>,
    count: usize,
}

impl Survey {
    pub fn new(is_workbook: bool) -> Self {
        Self {
            reader: CellReader::new(is_workbook),
            first_rows: Vec::new(),
            layout: None,
            first: None,
            last: None,
            count: 0,
        }
    }

    pub fn push(&mut self, row: Row) {
        self.count += 1;
        if self.layout.is_some() {
            return self.push_body(row);
        }
        self.first_rows.push(row);
        if self.first_rows.len() == HEADER_SEARCH_ROWS {
            self.find_header();
        }
    }

    /// Returns `None` if there were no rows. Without `are_typed`, every row below the header is data.
    pub fn finish(mut self, are_typed: bool) -> Option<Layout> {
        self.find_header();
        let (mut layout, reader) = (self.layout?, &mut self.reader);
        // A row of units shows only against the other rows, and a table may have just one of those.
        let is_short = self.count <= layout.first_data_row + 2;
        if let Some(last) = self.last.take_if(|_| is_short || !are_typed) {
            layout.add(&last, reader);
        }
        match self.first {
            Some(first) if are_typed && layout.holds_units(&first, reader) => {
                layout
                    .notes
                    .push(format!("row {} holds units, and was skipped", first.number));
                layout.first_data_row += 1;
            }
            Some(first) => layout.add(&first, reader),
            None => layout.notes.push(format!(
                "row {} is the header, and no rows follow it",
                layout.header.number
            )),
        }
        if let Some(last) = self.last {
            let is_sum = |(column, cell): &(usize, _)| {
                layout
                    .columns
                    .get(*column)
                    .is_some_and(|survey| survey.is_sum(cell, reader))
            };
            let (adds_up, is_labelled) = (last.cells.iter().any(is_sum), has_total_label(&last));
            let lacks_label =
                last.cells[0].0 > 0 && last.cells.iter().all(|(_, cell)| reader.is_value(cell));
            if adds_up && (is_labelled || lacks_label) {
                layout
                    .notes
                    .push(format!("row {} holds totals, and was skipped", last.number));
                layout.totals_row = Some(self.count - 1);
            } else {
                layout.notes.extend(is_labelled.then(|| format!("row {} is labelled as totals, but is not the sum of the others, and was kept", last.number)));
                layout.add(&last, reader);
            }
        }
        Some(layout)
    }

    fn push_body(&mut self, row: Row) {
        if self.first.is_none() {
            self.first = Some(row);
        } else if let (Some(earlier), Some(layout)) = (self.last.replace(row), &mut self.layout) {
            layout.add(&earlier, &mut self.reader);
        }
    }

    fn find_header(&mut self) {
        let mut rows = mem::take(&mut self.first_rows);
        let mut widths: Vec<_> = rows.iter().map(Row::used_width).collect();
        widths.sort_unstable();
        let Some(&usual) = widths.get(widths.len() / 2) else {
            return;
        };
        let mut titles = rows
            .iter()
            .take_while(|row| {
                let is_comment =
                    row.cells[0].1.value().starts_with("# ") && row.used_width() != usual;
                is_comment || row.used_width() * 2 <= usual
            })
            .count();
        if titles > 0 && self.is_narrow_header(&rows[titles - 1], &rows[titles]) {
            titles -= 1;
        }
        let body = rows.split_off(titles + 1);
        let (mut header, mut notes) = (rows.swap_remove(titles), Vec::new());
        let number = header.number;
        // R writes no heading above the names of the rows.
        let has_row_name =
            |row: &Row| row.width == header.width + 1 && row.used_width() == row.width;
        if !self.reader.is_workbook && body.len() > 1 && body.iter().all(has_row_name) {
            header.cells.iter_mut().for_each(|cell| cell.0 += 1);
            header.width += 1;
        }
        notes.extend(
            (titles > 0)
                .then(|| format!("row {number} is the header, and the text above it was skipped")),
        );
        let is_unnamed = |column: &usize| {
            *column < header.width
                && header
                    .cells
                    .binary_search_by_key(column, |cell| cell.0)
                    .is_err()
        };
        let unnamed = body
            .iter()
            .flat_map(|row| &row.cells)
            .map(|cell| cell.0)
            .find(is_unnamed);
        notes.extend(unnamed.map(|column| {
            format!(
                "row {number} alone is the header, and gives no name to #_col.{}",
                column + 1
            )
        }));
        self.layout = Some(Layout {
            header,
            first_data_row: titles + 1,
            totals_row: None,
            columns: Vec::new(),
            notes,
        });
        body.into_iter().for_each(|row| self.push_body(row));
    }

    /// Tells a header that names only its first columns from a title, by the data in the next row.
    fn is_narrow_header(&mut self, row: &Row, next: &Row) -> bool {
        let is_name = |reader: &mut CellReader, cell: &oxrdf::Literal| {
            !reader.is_value(cell) && !cell.value().ends_with(':')
        };
        // Under a title of one cell, a header may well have years after its first name.
        let telling = if row.cells.len() == 1 {
            &next.cells[..1]
        } else {
            &next.cells
        };
        row.cells
            .iter()
            .all(|(_, cell)| is_name(&mut self.reader, cell))
            && telling.iter().any(|(column, cell)| {
                (row.cells.len() > 1 || *column == 0) && self.reader.is_value(cell)
            })
    }
}

impl Layout {
    fn add(&mut self, row: &Row, reader: &mut CellReader) {
        if self.columns.len() < row.used_width() {
            self.columns
                .resize_with(row.used_width(), ColumnSurvey::default);
        }
        row.cells
            .iter()
            .for_each(|(column, cell)| self.columns[*column].add(row.number, cell, reader));
    }

    /// A row of units has words above values, and nothing above text unless it names a known unit.
    fn holds_units(&self, row: &Row, reader: &mut CellReader) -> bool {
        let is_typed = |column: usize| self.columns.get(column).is_some_and(ColumnSurvey::is_typed);
        let words = row.cells.iter().filter(|(_, cell)| {
            !PLACEHOLDERS
                .iter()
                .any(|word| word.eq_ignore_ascii_case(cell.value()))
        });
        let (over_values, over_text): (Vec<_>, Vec<_>) =
            words.partition(|(column, _)| is_typed(*column));
        let is_unit =
            |text: &str| text.contains(UNIT_SIGNS) || UNITS.split(' ').any(|unit| unit == text);
        let starts_like_value = |text: &str| {
            text.trim_start_matches(['-', '+', '<', '>', '(', '€', '$', '£', ' '])
                .starts_with(|c: char| c.is_ascii_digit())
        };
        let has_blank_text = over_text.is_empty() && !(0..self.columns.len()).all(is_typed);
        !over_values.is_empty()
            && over_text
                .iter()
                .all(|(_, cell)| is_unit(&cell.value().to_lowercase()) || is_unit(cell.value()))
            && !row
                .cells
                .iter()
                .any(|(_, cell)| reader.is_value(cell) || starts_like_value(cell.value()))
            && (has_blank_text || over_values.iter().any(|(_, cell)| is_unit(cell.value())))
    }
}

fn has_total_label(row: &Row) -> bool {
    let label = row.cells[0].1.value().to_lowercase();
    let words = Vec::from_iter(
        label
            .split(|c: char| !c.is_alphabetic())
            .filter(|word| !word.is_empty()),
    );
    words.len() <= 2 && words.iter().any(|word| TOTALS.contains(word))
}
