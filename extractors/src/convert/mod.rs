//! Tables and trees as RDF: all of a file's data, where an extractor gives what it is about.

mod delimited;
mod elements;
mod json;
mod output;
mod spreadsheet;
mod table;

use std::io::{self, Read, Seek};
use std::panic::{AssertUnwindSafe, catch_unwind};

use encoding_rs::{Encoding, UTF_8};
use encoding_rs_io::DecodeReaderBytesBuilder;
use oxrdf::TripleRef;

use self::output::{Output, Stop};
use crate::input::{Input, Storage, read_up_to};
use crate::text::SAMPLE_SIZE;
use crate::{Limits, Report, Source, Status, media_type};

/// The most that one row, name or value may take.
const LONGEST_PIECE: usize = 16 << 20;
/// How deep a tree may nest.
const DEEPEST: usize = 1000;

type Converter = fn(&mut Input<'_>, &Limits, &mut Output<'_>) -> Result<(), Stop>;

/// Turns a table (CSV, TSV, a spreadsheet) or a tree (JSON, XML, HTML) into generic RDF.
///
/// The declared type says what the file is, or else its name. Rows and the nodes of a tree are blank
/// nodes, whose labels are unique only within the file. [`Limits::triples`] does not apply.
///
/// The report says [`Status::Partial`] if some of the file was passed over, and [`Status::Failed`]
/// at the first fault, by when some triples may have been emitted.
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
    let mut input = Input::new(Storage::new(source.content)?);
    let mut output = Output::new(source.iri, &media_type, emit);
    let (status, message, place) = match converter(&media_type) {
        _ if input.get_ref().size() == 0 => (Status::Empty, None, None),
        None => (Status::Unsupported, None, None),
        Some(converter) => {
            let run = AssertUnwindSafe(|| converter(&mut input, limits, &mut output));
            let panicked = |_| Err(Stop::because("the converter panicked on this file"));
            match (catch_unwind(run).unwrap_or_else(panicked), output.notes()) {
                (Ok(()), None) => (Status::Extracted, None, None),
                (Ok(()), notes) => (Status::Partial, notes, None),
                (Err(Stop::Fault { cause, place }), _) => (Status::Failed, Some(cause), place),
                (Err(Stop::Emit(error)), _) => return Err(error),
            }
        }
    };
    input.into_inner().finish()?;
    Ok(Report {
        media_type,
        status,
        message,
        place,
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

/// The file as UTF-8. Bytes that should have been UTF-8 and are not pass, for a parser to point at.
fn text_of<'i>(
    input: &'i mut Input<'_>,
    choose: fn(&[u8]) -> &'static Encoding,
) -> io::Result<impl Read + 'i> {
    input.rewind()?;
    let mut sample = read_up_to(&mut *input, SAMPLE_SIZE)?;
    // The first accent of a long table may come very late.
    while sample.is_ascii() {
        match read_up_to(&mut *input, SAMPLE_SIZE)? {
            more if more.is_empty() => break,
            more if more.is_ascii() => {}
            more => sample.extend(more),
        }
    }
    input.rewind()?;
    let input: &mut dyn Read = input;
    Ok(DecodeReaderBytesBuilder::new()
        .encoding(Some(choose(&sample)).filter(|encoding| *encoding != UTF_8))
        .bom_override(true)
        .utf8_passthru(true)
        .strip_bom(true)
        .build(input))
}
