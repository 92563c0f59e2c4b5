//! Parses a file in a sink as it is read. This runs in a worker process.

use std::fs::File;
use std::io::{self, BufReader, Read, Seek, SeekFrom};

use encoding_rs_io::DecodeReaderBytesBuilder;
use oxrdf::{NamedNodeRef, TripleRef};
use oxrdfio::{RdfFormat, RdfParseError, RdfParser};
use oxrdfxml::{RdfXmlParseError, RdfXmlParser};
use valise_extractors::{Limits, Source};

use super::xml_check::check_xml;
use super::xml_text::xml_text;
use super::{Syntax, sqlite};
use crate::outcome::{Outcome, Place, Status};

const LONGEST_CAUSE: usize = 500;

pub type Emit<'a> = &'a mut dyn FnMut(TripleRef<'_>) -> io::Result<()>;
/// A file that loads may come with a note of what was passed over.
pub(super) type Parsed = Result<Option<String>, Fault>;

/// Why a file does not load.
pub(super) struct Fault {
    pub cause: String,
    pub place: Option<Place>,
}

/// Stops at the first fault, by when some triples may have been emitted. `Err` is failed I/O.
pub fn parse_as(
    content: &File,
    media_type: &str,
    base: &str,
    limits: &Limits,
    emit: Emit<'_>,
) -> io::Result<Outcome> {
    if size_of(content)? == 0 {
        return Ok(Outcome::new(Status::Empty, media_type));
    }
    let syntax = Syntax::from_media_type(media_type);
    let without_note = |fault: Option<Fault>| fault.map_or(Ok(None), Err);
    let parsed = match syntax.and_then(Syntax::format) {
        Some(RdfFormat::RdfXml) => match check_xml(content, limits)? {
            None => without_note(parse_rdf_xml(content, base, emit)?),
            Some(fault) => Err(fault),
        },
        Some(format) => without_note(parse_quads(content, format.into(), base, emit)?),
        None if syntax == Some(Syntax::Sqlite) => sqlite::convert(content, base, emit)?,
        None => convert(content, media_type, base, limits, emit)?,
    };
    Ok(match parsed {
        Ok(message) => Outcome {
            message,
            ..Outcome::new(Status::Loaded, media_type)
        },
        Err(fault) => {
            let name = syntax.map_or(media_type.to_owned(), |it| it.to_string());
            Outcome {
                place: fault.place,
                ..Outcome::failed(media_type, fault.explained(&format!("read as {name}")))
            }
        }
    })
}

/// Parses the Turtle that a program writes to a pipe, and gives what is wrong with it.
pub fn parse_output(pipe: &File, base: &str, emit: Emit<'_>) -> io::Result<Option<String>> {
    // Two programs may use the same labels, in what becomes one graph.
    let parser = RdfParser::from_format(RdfFormat::Turtle).rename_blank_nodes();
    let fault = parse_quads(pipe, parser, base, emit)?;
    Ok(fault.map(|fault| fault.explained("its output is not Turtle")))
}

/// A worker may not ask for a file's metadata.
pub(super) fn size_of(mut content: &File) -> io::Result<u64> {
    let size = content.seek(SeekFrom::End(0))?;
    content.rewind()?;
    Ok(size)
}

fn convert(
    mut content: &File,
    media_type: &str,
    base: &str,
    limits: &Limits,
    emit: Emit<'_>,
) -> io::Result<Parsed> {
    let source = Source::new(&mut content, "", NamedNodeRef::new_unchecked(base));
    let source = source.with_declared_type(Some(media_type));
    let report = valise_extractors::convert(source, limits, emit)?;
    Ok(match report.status.into() {
        Status::Failed => Err(Fault {
            cause: report.message.unwrap_or_default(),
            place: report.place.map(|(line, column)| Place { line, column }),
        }),
        _ => Ok(report.message),
    })
}

/// UTF-8 without a byte order mark. Bytes that are not UTF-8 pass, for the parser to point at.
fn text(file: &File) -> impl Read {
    DecodeReaderBytesBuilder::new()
        .utf8_passthru(true)
        .strip_bom(true)
        .build(file)
}

fn parse_quads(
    content: &File,
    parser: RdfParser,
    base: &str,
    emit: Emit<'_>,
) -> io::Result<Option<Fault>> {
    let parser = parser.with_base_iri(base).map_err(io::Error::other)?;
    let quads = parser.for_reader(text(content)).with_document_loader(|_| {
        Err("Valise fetches no remote context; put the context in the file".into())
    });
    for quad in quads {
        match quad {
            Ok(quad) if quad.graph_name.is_default_graph() => emit(quad.as_ref().into())?,
            Ok(quad) => {
                let cause = format!(
                    "it names the graph {}, and a sink loads only plain triples",
                    quad.graph_name
                );
                return Ok(Some(Fault { cause, place: None }));
            }
            Err(RdfParseError::Io(error)) => return io_fault(error),
            Err(RdfParseError::Syntax(error)) => {
                let place = error.location().map(|range| range.start);
                let place = place.map(|it| Place {
                    line: it.line + 1,
                    column: it.column + 1,
                });
                return Ok(Some(Fault {
                    cause: without_place(&error.to_string()),
                    place,
                }));
            }
        }
    }
    Ok(None)
}

/// Only the RDF/XML parser itself tells how far it has read.
fn parse_rdf_xml(content: &File, base: &str, emit: Emit<'_>) -> io::Result<Option<Fault>> {
    let parser = RdfXmlParser::new()
        .with_base_iri(base)
        .map_err(io::Error::other)?;
    let mut triples = parser.for_reader(xml_text(content)?);
    while let Some(triple) = triples.next() {
        match triple {
            Ok(triple) => emit(triple.as_ref())?,
            Err(RdfXmlParseError::Io(error)) => return io_fault(error),
            Err(RdfXmlParseError::Syntax(error)) => {
                let last_read = triples.buffer_position().saturating_sub(1);
                return Fault::at_offset(error.to_string(), content, last_read);
            }
        }
    }
    Ok(None)
}

/// The parsers report a token past their limit as failed I/O.
fn io_fault(error: io::Error) -> io::Result<Option<Fault>> {
    if error.kind() != io::ErrorKind::OutOfMemory {
        return Err(error);
    }
    Ok(Some(Fault {
        cause: "one term is longer than the limit of 16 MiB".to_owned(),
        place: None,
    }))
}

/// The parsers start a message with the place, in words of their own.
fn without_place(message: &str) -> String {
    let cause = message
        .strip_prefix("Parser error ")
        .and_then(|rest| rest.split_once(": "));
    cause.map_or(message, |(_, cause)| cause).to_owned()
}

impl Fault {
    fn explained(&self, opening: &str) -> String {
        let at =
            (self.place).map(|Place { line, column }| format!(", line {line}, column {column}"));
        let cause: String = self.cause.chars().take(LONGEST_CAUSE).collect();
        format!("{opening}{}: {cause}", at.unwrap_or_default())
    }

    pub fn at_offset(cause: String, content: &File, offset: u64) -> io::Result<Option<Self>> {
        let mut place = Place { line: 1, column: 1 };
        for byte in BufReader::new(xml_text(content)?.take(offset)).bytes() {
            match byte? {
                b'\n' => {
                    place = Place {
                        line: place.line + 1,
                        column: 1,
                    }
                }
                // These continue a character.
                0x80..=0xbf => {}
                _ => place.column += 1,
            }
        }
        Ok(Some(Self {
            cause,
            place: Some(place),
        }))
    }
}
