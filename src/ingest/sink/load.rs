//! Loads a file in a sink as a stream. This runs in a worker process.

use std::fs::File;
use std::io::{self, Read, Seek};

use oxrdf::{GraphNameRef, NamedNodeRef, TripleRef};
use oxrdfio::{RdfFormat, RdfParser};
use valise_extractors::{Limits, Source};
use valise_rdf::outcome::{Outcome, Status, TextPosition};

use super::collector::Collector;
use super::compression::{self, Compression};
use super::content::Content;
use super::error::{LoadError, ReadError, Result};
use super::{Emit, LoadSettings, Syntax, archive, json_ld, rdf_xml, sqlite, turtle};

/// A successful load may return a note about what was skipped.
type Loaded = Result<Option<String>>;

/// Loads a file. If it fails, the triples that could be read have been emitted. `Err` means an I/O error.
///
/// A tree is converted as `media_type`. An archive with no RDF in it is `Unsupported`.
pub fn load(
    file: &File,
    media_type: &str,
    iri: &str,
    loading: &LoadSettings,
    limits: &Limits,
    emit: Emit<'_>,
) -> io::Result<Outcome> {
    let mut content = Content::of(file, limits)?;
    if content.size == 0 {
        return Ok(Outcome::new(Status::Empty, media_type));
    }
    let signature = content.signature()?;
    let compression = Compression::of_content(&signature);
    let mut collector = Collector::new(iri, loading, emit);
    if loading.syntax.format().is_some() && signature.starts_with(b"PK\x03\x04") {
        collector.syntax = Syntax::Zip;
    }
    let archive = Some(collector.syntax).filter(|syntax| syntax.is_archive());
    let loaded = match collector.syntax {
        Syntax::Zip | Syntax::Tar => archive::read(file, &mut content, limits, &mut collector),
        Syntax::Sqlite => {
            sqlite::convert(file, iri, &mut |triple| emit_triple(&mut collector, triple))
        }
        _ => match (read_rdf(&mut content, limits, &mut collector), compression) {
            (Ok(false), None) => convert(file, media_type, limits, &mut collector),
            (Ok(false), Some(_)) => {
                convert(content.seekable()?, media_type, limits, &mut collector)
            }
            (read, _) => read.map(|_| None),
        },
    };
    let media_type = match compression {
        Some(compression) => compression.media_type(),
        None if let Some(archive) = archive => archive.media_type(),
        None if collector.syntax.format().is_some() => collector.syntax.media_type(),
        None => media_type,
    };
    let note = match loaded {
        Ok(_) if collector.syntax.is_archive() => {
            return Ok(Outcome::new(Status::Unsupported, media_type));
        }
        Ok(note) => note,
        Err(ReadError::Io(error)) => return Err(error),
        Err(ReadError::LoadError(error)) => {
            collector.fail(error);
            None
        }
    };
    Ok(collector.into_outcome(media_type, note))
}

/// Parses the RDF that a program writes to a pipe. Returns a message if it is invalid.
pub fn parse_output(
    pipe: &File,
    syntax: Syntax,
    base: &str,
    emit: Emit<'_>,
) -> io::Result<Option<String>> {
    // Two programs may use the same blank node labels, and their output goes into one graph.
    let parser =
        RdfParser::from_format(syntax.format().unwrap_or(RdfFormat::Turtle)).rename_blank_nodes();
    let parser = parser.with_base_iri(base).map_err(io::Error::other)?;
    let mut quads = parser.for_reader(compression::text(pipe)?);
    match quads.try_for_each(|quad| Ok(emit(quad?.as_ref())?)) {
        Ok(()) => Ok(None),
        Err(ReadError::Io(error)) => Err(error),
        Err(ReadError::LoadError(error)) => Ok(Some(
            error.to_message(&format!("its output is not {syntax}")),
        )),
    }
}

/// Returns `false` if the content is not RDF.
pub(super) fn read_rdf(
    content: &mut Content<'_>,
    limits: &Limits,
    collector: &mut Collector<'_>,
) -> Result<bool> {
    if !(collector.loading.is_generic && collector.syntax == Syntax::Json) {
        collector.syntax = collector.syntax.detect(content.open()?)?;
    }
    match collector.syntax.format() {
        Some(RdfFormat::RdfXml) => rdf_xml::read(content, limits, collector)?,
        Some(RdfFormat::JsonLd { .. }) => json_ld::read(content, collector)?,
        Some(format) => turtle::read(content.text()?, format, collector)?,
        None => return Ok(false),
    }
    Ok(true)
}

fn convert(
    mut content: impl Read + Seek,
    media_type: &str,
    limits: &Limits,
    collector: &mut Collector<'_>,
) -> Loaded {
    let source = Source::new(&mut content, "", NamedNodeRef::new_unchecked(collector.iri));
    let tables = &collector.loading.tables;
    let declared = format!("{media_type};{}", tables.type_parameters);
    let source = source
        .with_declared_type(Some(&declared))
        .with_tables(tables.options());
    let report =
        valise_extractors::convert(source, limits, &mut |triple| emit_triple(collector, triple))?;
    collector.columns = report.columns.into_iter().map(Into::into).collect();
    match report.status.into() {
        Status::Failed => Err(ReadError::LoadError(LoadError {
            cause: report.message.unwrap_or_default(),
            place: report
                .position
                .map(|(line, column)| TextPosition { line, column }),
        })),
        _ => Ok(report.message),
    }
}

/// Emits a converted triple. Valise generates these itself, so they are not linted.
fn emit_triple(collector: &mut Collector<'_>, triple: TripleRef<'_>) -> io::Result<()> {
    (collector.emit)(triple.in_graph(GraphNameRef::DefaultGraph))
}
