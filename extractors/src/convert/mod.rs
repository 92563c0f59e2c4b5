//! Converts all the data in a table or tree to RDF. Extractors, in contrast, read only metadata.

mod column;
mod delimited;
mod dialect;
mod elements;
mod json;
mod notation;
mod output;
mod shown_text;
pub(crate) mod spreadsheet;
mod survey;
mod table;

use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};

use oxrdf::{NamedNodeRef, TripleRef};

pub use self::column::{Column, ColumnType};
pub use self::output::row_number;
use self::output::{ConvertError, Output};
use crate::input::{ContentReader, Input};
use crate::{Limits, Report, Source, Status, detect, media_type};

/// The maximum size of one row, name or value.
const MAX_VALUE_BYTES: usize = 16 << 20;
/// The maximum nesting depth of a tree.
const MAX_DEPTH: usize = 1000;

/// How the columns of a table are converted.
#[derive(Clone, Copy, Debug)]
pub struct TableOptions<'a> {
    /// Whether columns get types, and rows of units and totals are skipped.
    pub are_typed: bool,
    /// The IRI to put before each column's name, in place of the file's IRI and `#`.
    pub namespace: Option<&'a str>,
}

impl Default for TableOptions<'_> {
    fn default() -> Self {
        Self {
            are_typed: true,
            namespace: None,
        }
    }
}

impl TableOptions<'_> {
    /// The IRI that the properties of a file's columns start with.
    pub fn namespace(&self, file: NamedNodeRef<'_>) -> String {
        self.namespace
            .map_or_else(|| format!("{}#", file.as_str()), Into::into)
    }
}

type Converter = fn(&mut Input<'_>, &Limits, &mut Output<'_>) -> Result<(), ConvertError>;

/// Turns a table (CSV, TSV, a spreadsheet) or a tree (JSON, XML, HTML) into generic RDF.
///
/// The declared type says what the file is, or else its name. Rows and the nodes of a tree are blank
/// nodes, whose labels are unique only within the file. [`Limits::triples`] does not apply.
///
/// The report has [`Status::Partial`] if part of the file was skipped. It has [`Status::Failed`]
/// after the first error, and some triples may have been emitted by then.
///
/// # Errors
///
/// Only when reading the content or `emit` fails.
pub fn convert(
    source: Source<'_>,
    limits: &Limits,
    emit: &mut dyn FnMut(TripleRef<'_>) -> io::Result<()>,
) -> io::Result<Report> {
    let media_type = media_type(source.name, source.declared_type);
    let mut input = Input::new(ContentReader::new(source.content)?);
    let charset = source.declared_type.and_then(detect::charset);
    let mut output = Output::new(source.iri, &media_type, charset, source.tables, emit);
    let (status, message, position) = match converter(&media_type) {
        _ if input.get_ref().size() == 0 => (Status::Empty, None, None),
        None => (Status::Unsupported, None, None),
        Some(converter) => {
            let run = AssertUnwindSafe(|| converter(&mut input, limits, &mut output));
            let panicked = |_| Err(ConvertError::new("the converter panicked on this file"));
            match (
                catch_unwind(run).unwrap_or_else(panicked),
                output.warnings(),
            ) {
                (Ok(()), None) => (Status::Extracted, None, None),
                (Ok(()), warnings) => (Status::Partial, warnings, None),
                (Err(ConvertError::Invalid { cause, position }), _) => {
                    (Status::Failed, Some(cause), position)
                }
                (Err(ConvertError::Emit(error)), _) => return Err(error),
            }
        }
    };
    let columns = output.columns;
    input.into_inner().finish()?;
    Ok(Report {
        columns,
        media_type,
        status,
        message,
        position,
    })
}

fn converter(media_type: &str) -> Option<Converter> {
    Some(match media_type {
        "text/csv" | delimited::TSV => delimited::convert,
        "application/jsonl" | "application/x-ndjson" => json::convert_lines,
        "text/html" | "application/xhtml+xml" => elements::convert_html,
        _ if media_type.ends_with("json") => json::convert,
        _ if media_type.ends_with("xml") => elements::convert_xml,
        _ if media_type.contains("spreadsheet") || media_type.contains("ms-excel") => {
            spreadsheet::convert
        }
        _ => return None,
    })
}
