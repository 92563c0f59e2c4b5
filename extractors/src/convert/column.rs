//! Finds the one type that fits all the cells of a column.

use oxrdf::vocab::xsd;
use oxrdf::{Literal, NamedNode, NamedNodeRef};

use super::notation::{self, Notation};

const MAX_QUOTED_CHARS: usize = 40;

/// A column of a table that was converted.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Column {
    /// The sheet, if the table is in a workbook.
    pub sheet: Option<String>,
    pub name: String,
    pub property: NamedNode,
    pub kind: ColumnType,
}

/// The type of a column's cells. Among numbers and among dates, a later one includes the earlier.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum ColumnType {
    #[default]
    Text,
    Integer,
    Decimal,
    Double,
    Boolean,
    Date,
    DateTime,
    Time,
    /// In a workbook, each cell has its own type.
    Mixed,
}

impl ColumnType {
    /// The type's name, which for most is the one in XML Schema.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Text => "text",
            Self::Mixed => "mixed",
            _ => self
                .datatype()
                .as_str()
                .rsplit('#')
                .next()
                .unwrap_or_default(),
        }
    }

    pub(super) fn datatype(self) -> NamedNodeRef<'static> {
        match self {
            Self::Text | Self::Mixed => xsd::STRING,
            Self::Integer => xsd::INTEGER,
            Self::Decimal => xsd::DECIMAL,
            Self::Double => xsd::DOUBLE,
            Self::Boolean => xsd::BOOLEAN,
            Self::Date => xsd::DATE,
            Self::DateTime => xsd::DATE_TIME,
            Self::Time => xsd::TIME,
        }
    }
}

/// A cell and its row, for a message.
type Example = Option<(u64, String)>;

/// How one notation fits a column.
#[derive(Clone, Default)]
struct Fit {
    cells: u64,
    widest: ColumnType,
    sum: f64,
    /// How many of the numbers are not zero.
    summands: u64,
    first_misfit: Example,
    /// The first cell that this notation and the one before it read differently.
    first_dispute: Example,
}

#[derive(Clone, Default)]
pub(super) struct ColumnSurvey {
    filled: u64,
    fits: [Fit; Notation::ALL.len()],
}

/// Reads cells. It keeps two buffers, so that no cell needs its own.
#[derive(Default)]
pub(super) struct CellReader {
    /// Whether the cells come with their types, so that text is always text.
    pub is_workbook: bool,
    value: String,
    previous: String,
}

impl CellReader {
    pub fn new(is_workbook: bool) -> Self {
        Self {
            is_workbook,
            ..Self::default()
        }
    }

    /// Returns the type and the lexical form of a cell.
    pub fn read(&mut self, cell: &Literal, notation: Notation) -> Option<(ColumnType, &str)> {
        std::mem::swap(&mut self.value, &mut self.previous);
        let is_text = self.is_workbook
            && (cell.datatype() == xsd::STRING || notation == Notation::DecimalComma);
        let kind = notation
            .read(cell.value(), &mut self.value)
            .filter(|_| !is_text)?;
        Some((
            if cell.datatype() == xsd::DOUBLE {
                ColumnType::Double
            } else {
                kind
            },
            &self.value,
        ))
    }

    /// Returns whether a cell holds a number, a date or the like.
    pub fn is_value(&mut self, cell: &Literal) -> bool {
        Notation::ALL
            .into_iter()
            .any(|notation| self.read(cell, notation).is_some())
    }
}

impl ColumnSurvey {
    pub fn add(&mut self, row: u64, cell: &Literal, reader: &mut CellReader) {
        self.filled += 1;
        // The first row is added last, once it has proved to be data.
        let note = |example: &mut Example| {
            if example.as_ref().is_none_or(|(earliest, _)| row < *earliest) {
                *example = Some((row, cell.value().chars().take(MAX_QUOTED_CHARS).collect()));
            }
        };
        let (may_fit, mut previous_fits) = (Notation::may_fit(cell.value()), false);
        for (notation, fit) in Notation::ALL.into_iter().zip(&mut self.fits) {
            let kind = may_fit
                .then(|| reader.read(cell, notation))
                .flatten()
                .map(|(kind, _)| kind);
            if let Some(kind) = kind {
                (fit.cells, fit.widest) = (fit.cells + 1, fit.widest.max(kind));
                if kind <= ColumnType::Double {
                    let number = reader.value.parse().unwrap_or(0.0);
                    (fit.sum, fit.summands) =
                        (fit.sum + number, fit.summands + u64::from(number != 0.0));
                }
                if previous_fits && reader.value != reader.previous {
                    note(&mut fit.first_dispute);
                }
            } else {
                note(&mut fit.first_misfit);
            }
            previous_fits = kind.is_some();
        }
    }

    pub fn is_filled(&self) -> bool {
        self.filled > 0
    }

    /// Returns whether every cell has a type, which may still be in doubt.
    pub fn is_typed(&self) -> bool {
        self.fitting().next().is_some()
    }

    pub fn has_times_of_day(&self) -> bool {
        self.fits
            .iter()
            .any(|fit| fit.widest == ColumnType::DateTime)
    }

    /// Returns whether a cell is the sum of at least two others, but for the digits that it omits.
    pub fn is_sum(&self, cell: &Literal, reader: &mut CellReader) -> bool {
        self.fitting().any(|(notation, fit)| {
            let number = reader
                .read(cell, notation)
                .filter(|(kind, _)| *kind <= ColumnType::Double);
            number.is_some_and(|(_, value)| {
                let decimals = value
                    .split_once('.')
                    .map_or(0, |(_, fraction)| fraction.len());
                let tolerance = (0.5 * 0.1_f64.powi(decimals as i32)).max(fit.sum.abs() * 1e-9);
                fit.summands > 1
                    && value
                        .parse()
                        .is_ok_and(|total: f64| (total - fit.sum).abs() < tolerance)
            })
        })
    }

    /// Returns the column's notation and type. `Err` says why a column that comes close has none.
    pub fn decide(&self) -> Result<Option<(Notation, ColumnType)>, String> {
        let mut fitting = self.fitting();
        if let Some((notation, fit)) = fitting.next() {
            return match fitting.find_map(|(_, other)| other.first_dispute.as_ref()) {
                None => Ok(Some((notation, fit.widest))),
                Some((row, text)) => Err(format!(
                    "{text:?} in row {row} can be read as {} in two ways",
                    notation.noun()
                )),
            };
        }
        let nearest = Notation::ALL
            .into_iter()
            .zip(&self.fits)
            .rev()
            .max_by_key(|(_, fit)| fit.cells);
        let Some((notation, fit)) = nearest.filter(|(_, fit)| fit.cells * 2 >= self.filled) else {
            let miss = self.fits[0].first_misfit.as_ref().and_then(|(row, text)| {
                Some(format!(
                    "{text:?} in row {row} {}",
                    notation::near_miss(text)?
                ))
            });
            return miss.map_or(Ok(None), Err);
        };
        fit.first_misfit.as_ref().map_or(Ok(None), |(row, text)| {
            Err(
                match fit.widest <= ColumnType::Double && notation::is_code(text) {
                    true => format!("{text:?} in row {row} is a code"),
                    false => format!(
                        "{text:?} in row {row} is not {} like the others",
                        notation.noun()
                    ),
                },
            )
        })
    }

    /// Returns the type of a workbook's column.
    pub fn common_type(&self) -> ColumnType {
        match self.fitting().next() {
            Some((_, fit)) => fit.widest,
            None if self.fits.iter().all(|fit| fit.cells == 0) => ColumnType::Text,
            None => ColumnType::Mixed,
        }
    }

    fn fitting(&self) -> impl Iterator<Item = (Notation, &Fit)> {
        Notation::ALL
            .into_iter()
            .zip(&self.fits)
            .filter(|(_, fit)| fit.cells == self.filled && fit.cells > 0)
    }
}
