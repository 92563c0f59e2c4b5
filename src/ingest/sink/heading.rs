//! The comments and prefixes at the top of an RDF file, which stay when the file is written again.

use std::fs::File;
use std::io;
use std::path::Path;

use oxrdfio::{RdfFormat, RdfParser};
use quick_xml::events::Event;
use serde::{Deserialize, Serialize};
use valise_extractors::Limits;
use valise_rdf::outcome::Status;

use super::Syntax;
use super::compression::read_prefix;
use super::content::Content;
use super::xml_text::xml_text;
use crate::worker::{Task, TaskKind, WorkerPool};

const MAX_HEADING_BYTES: u64 = 1 << 20;

#[derive(Default, Serialize, Deserialize)]
pub struct Heading {
    /// Whole lines, in the file's syntax.
    pub(super) comments: String,
    pub(super) prefixes: Vec<(String, String)>,
}

impl Heading {
    /// Has a worker read a file's heading.
    pub fn of(file: &Path, iri: &str, syntax: Syntax, workers: &WorkerPool) -> io::Result<Self> {
        let mut bytes = Vec::new();
        let outcome = workers.run(&Task::new(file, iri, TaskKind::Heading(syntax)), |frame| {
            bytes.extend_from_slice(frame.as_bytes());
            io::Result::Ok(())
        })?;
        match outcome.status {
            Status::Failed => Err(io::Error::other(outcome.message.unwrap_or_default())),
            _ => postcard::from_bytes(&bytes).map_err(io::Error::other),
        }
    }
}

/// Reads a heading. This runs in a worker process.
pub(crate) fn read_heading(
    file: &File,
    iri: &str,
    syntax: Syntax,
    limits: &Limits,
) -> io::Result<Heading> {
    let mut content = Content::of(file, limits)?;
    let (format, start) = match syntax.format() {
        Some(RdfFormat::RdfXml) => (
            RdfFormat::RdfXml,
            read_prefix(xml_text(content.open()?)?, MAX_HEADING_BYTES)?,
        ),
        // In JSON-LD, a prefix would change the meaning of an IRI that has it as its scheme.
        None | Some(RdfFormat::JsonLd { .. }) => return Ok(Heading::default()),
        Some(format) => (format, read_prefix(content.text()?, MAX_HEADING_BYTES)?),
    };
    let parser = RdfParser::from_format(format)
        .with_base_iri(iri)
        .map_err(io::Error::other)?;
    let mut quads = parser.for_slice(&start);
    // XML's prefixes go out of scope at the end.
    let wanted = if format == RdfFormat::RdfXml {
        1
    } else {
        usize::MAX
    };
    quads
        .by_ref()
        .take(wanted)
        .take_while(Result::is_ok)
        .for_each(drop);
    let mut prefixes = Vec::from_iter(
        quads
            .prefixes()
            .map(|(name, iri)| (name.to_owned(), iri.to_owned())),
    );
    prefixes.retain(|(_, iri)| oxiri::Iri::parse(iri.as_str()).is_ok());
    prefixes.sort();
    let text = String::from_utf8_lossy(&start);
    let comments = match format {
        RdfFormat::RdfXml => xml_comments(&text),
        _ => turtle_comments(&text),
    };
    Ok(Heading { comments, prefixes })
}

/// Returns the comments before the first triple.
fn turtle_comments(text: &str) -> String {
    let is_directive = |line: &str| {
        let word = line
            .split_whitespace()
            .next()
            .unwrap_or_default()
            .trim_start_matches('@');
        ["prefix", "base", "version"]
            .iter()
            .any(|keyword| word.eq_ignore_ascii_case(keyword))
    };
    let lines = text.split(['\n', '\r']).map(str::trim);
    let leading =
        lines.take_while(|line| line.is_empty() || line.starts_with('#') || is_directive(line));
    leading
        .filter(|line| line.starts_with('#'))
        .flat_map(|line| [line, "\n"])
        .collect()
}

/// Returns the comments before the root element.
fn xml_comments(text: &str) -> String {
    let (mut reader, mut comments) = (quick_xml::Reader::from_str(text), String::new());
    loop {
        match reader.read_event() {
            Ok(Event::Comment(comment)) => comments.extend(["<!--", &comment, "-->\n"]),
            Ok(Event::Start(_) | Event::Empty(_) | Event::Eof) | Err(_) => return comments,
            Ok(_) => {}
        }
    }
}
