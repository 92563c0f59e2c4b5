//! Loads a file in a sink as a stream. This runs in a worker process.

use std::fs::File;
use std::io::{self, Read, Seek};

use oxrdf::{GraphNameRef, NamedNodeRef, TripleRef};
use oxrdfio::{RdfFormat, RdfParser};
use valise_extractors::{Limits, Source};
use valise_rdf::outcome::{Outcome, Status, TextPosition};
use zip::ZipArchive;

use super::collector::Collector;
use super::compression::{self, Compression, Content};
use super::error::{LoadError, ReadError, Result};
use super::{Emit, LoadSettings, Syntax, json_ld, rdf_xml, sqlite, turtle};

const MAX_LISTED_MEMBERS: usize = 5;

/// A successful load may return a note about what was skipped.
type Loaded = Result<Option<String>>;

/// Loads a file, stopping at the first error that is not skipped. Some triples may have been
/// emitted by then. `Err` means an I/O error.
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
    let is_archive = collector.syntax == Syntax::Zip;
    let loaded = match collector.syntax {
        Syntax::Zip => read_archive(file, &mut content, limits, &mut collector),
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
        None if is_archive => Syntax::Zip.media_type(),
        None if collector.syntax.format().is_some() => collector.syntax.media_type(),
        None => media_type,
    };
    match loaded {
        Ok(_) if collector.syntax == Syntax::Zip => {
            Ok(Outcome::new(Status::Unsupported, media_type))
        }
        Ok(note) => {
            let mut outcome = collector.into_outcome(media_type);
            outcome.add_to_message(note);
            Ok(outcome)
        }
        Err(ReadError::Io(error)) => Err(error),
        Err(ReadError::LoadError(error)) => Ok(Outcome {
            place: error.place,
            ..Outcome::failed(media_type, error.to_message(&collector.message_prefix()))
        }),
    }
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
fn read_rdf(
    content: &mut Content<'_>,
    limits: &Limits,
    collector: &mut Collector<'_>,
) -> Result<bool> {
    collector.syntax = collector.syntax.detect(content.open()?)?;
    match collector.syntax.format() {
        Some(RdfFormat::RdfXml) => rdf_xml::read(content, limits, collector)?,
        Some(RdfFormat::JsonLd { .. }) => json_ld::read(content, collector)?,
        Some(format) => turtle::read(content.text()?, format, collector)?,
        None => return Ok(false),
    }
    Ok(true)
}

/// Loads the RDF members of a zip archive. Leaves the collector's syntax as `Zip` if there are
/// none.
fn read_archive<'f>(
    file: &'f File,
    content: &mut Content<'f>,
    limits: &Limits,
    collector: &mut Collector<'_>,
) -> Loaded {
    let unreadable = |error: zip::result::ZipError| compression::damaged(error.into());
    let archive = ZipArchive::new(file).map_err(unreadable)?;
    let (mut skipped, mut last_read) = (Vec::new(), Syntax::Zip);
    for number in 0..archive.len() {
        let name = archive
            .name_for_index(number)
            .transpose()
            .map_err(unreadable)?;
        let name = name.unwrap_or_default().into_owned();
        let is_apple_double = name
            .rsplit('/')
            .next()
            .is_some_and(|file_name| file_name.starts_with("._"));
        if name.ends_with('/') || is_apple_double {
            continue;
        }
        let may_be_rdf = |syntax: &Syntax| syntax.format().is_some() || *syntax == Syntax::Xml;
        let Some(syntax) = Syntax::of_name(&name).filter(may_be_rdf) else {
            skipped.push(name);
            continue;
        };
        content.member = Some((archive.clone(), number));
        (collector.syntax, collector.member) = (syntax, Some((number, name.clone())));
        let is_empty = compression::read_prefix(content.open()?, 1)?.is_empty();
        match is_empty || read_rdf(content, limits, collector)? {
            true => last_read = collector.syntax,
            false => skipped.push(name),
        }
        content.end_member();
    }
    collector.syntax = last_read;
    let more = skipped.split_off(skipped.len().min(MAX_LISTED_MEMBERS));
    skipped.extend((!more.is_empty()).then(|| format!("and {} more", more.len())));
    Ok((!skipped.is_empty()).then(|| format!("skipped as not RDF: {}", skipped.join(", "))))
}

fn convert(
    mut content: impl Read + Seek,
    media_type: &str,
    limits: &Limits,
    collector: &mut Collector<'_>,
) -> Loaded {
    let source = Source::new(&mut content, "", NamedNodeRef::new_unchecked(collector.iri));
    let source = source.with_declared_type(Some(media_type));
    let report =
        valise_extractors::convert(source, limits, &mut |triple| emit_triple(collector, triple))?;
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
