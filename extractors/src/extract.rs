use std::io::{self, Read, Seek};
use std::panic::{AssertUnwindSafe, catch_unwind};

use oxrdf::{NamedNodeRef, TripleRef};

use crate::facts::Facts;
use crate::input::{ContentReader, Input, ReadSeek, read_up_to};
use crate::{Limits, Link, Report, Status, TableOptions, detect, formats};

/// The format is detected from this many bytes at the start of a file.
pub(crate) const HEAD_SIZE: u64 = 8 * 1024;

/// A file to describe.
pub struct Source<'a> {
    pub(crate) content: &'a mut dyn ReadSeek,
    pub(crate) name: &'a str,
    pub(crate) iri: NamedNodeRef<'a>,
    pub(crate) declared_type: Option<&'a str>,
    pub(crate) tables: TableOptions<'a>,
}

impl<'a> Source<'a> {
    /// `content` is read from its start and needs no buffering. `name` hints at the format.
    /// `iri` is the subject of the file's triples, and must have no fragment.
    pub fn new(content: &'a mut (impl Read + Seek), name: &'a str, iri: NamedNodeRef<'a>) -> Self {
        Self {
            content,
            name,
            iri,
            declared_type: None,
            tables: TableOptions::default(),
        }
    }

    /// Sets the `Content-Type` that the file came with.
    #[must_use]
    pub fn with_declared_type(mut self, declared_type: Option<&'a str>) -> Self {
        self.declared_type = declared_type;
        self
    }

    /// Sets how [`convert`](crate::convert) treats the columns of a table.
    #[must_use]
    pub fn with_tables(mut self, options: TableOptions<'a>) -> Self {
        self.tables = options;
        self
    }
}

/// Describes a file, passing each triple to `emit` once.
///
/// Every subject is the file's IRI, or that IRI with a fragment, except in the data that a web page
/// embeds. That may be about anything, and may have blank nodes, whose labels are unique only within
/// the file. The same bytes always give the same triples in the same order.
///
/// # Errors
///
/// Only when reading the content or `emit` fails, which is worth a retry. A malformed file gives
/// a [`Report`] with [`Status::Failed`] or [`Status::Partial`].
pub fn extract(
    source: Source<'_>,
    limits: &Limits,
    emit: &mut dyn FnMut(TripleRef<'_>) -> io::Result<()>,
) -> io::Result<Report> {
    source.content.rewind()?;
    let head = read_up_to(&mut *source.content, HEAD_SIZE)?;
    let mut input = Input::new(ContentReader::new(source.content)?);
    let media_type = detect_type(&head, &mut input, source.name, source.declared_type, limits);
    input.rewind()?;
    let (status, message) = match formats::for_media_type(&media_type) {
        _ if head.is_empty() => (Status::Empty, None),
        None => (Status::Unsupported, None),
        Some(_) if let Some(name) = limits.disabled_for(&media_type) => {
            let message = format!("the extractor {name} is disabled");
            (Status::Unsupported, Some(message))
        }
        Some(extractor) => {
            let mut facts = Facts::new(source.iri, &media_type, limits.triples, emit)
                .with_declared_charset(source.declared_type.and_then(detect::charset));
            // Third-party parsers run on untrusted input here, so a panic must not escape.
            let run = AssertUnwindSafe(|| extractor.extract(&mut input, limits, &mut facts));
            match catch_unwind(run) {
                Ok(Ok(())) => {}
                Ok(Err(error)) => facts.warn(error),
                Err(_) => facts.warn("the extractor panicked on this file"),
            }
            facts.finish()?
        }
    };
    input.into_inner().finish()?;
    Ok(Report {
        media_type,
        status,
        message,
        position: None,
        columns: Vec::new(),
    })
}

pub(crate) fn detect_type(
    head: &[u8],
    input: &mut Input<'_>,
    name: &str,
    declared_type: Option<&str>,
    limits: &Limits,
) -> String {
    // A panic is ignored here. The extractor will panic again later, where it is reported.
    let look = AssertUnwindSafe(|| formats::detect_container(head, input, limits));
    match catch_unwind(look) {
        Ok(Some(media_type)) => media_type.to_owned(),
        _ => detect::detect(head, name, declared_type),
    }
}

/// The media type that the start of `content` shows, or else the declared one.
///
/// # Errors
///
/// Only when reading the content fails.
pub fn sniff(content: &mut impl Read, declared_type: &str) -> io::Result<String> {
    let mut head = Vec::new();
    content.take(HEAD_SIZE).read_to_end(&mut head)?;
    Ok(detect::detect(&head, "", Some(declared_type)))
}

/// The links of a page in HTML or XHTML, in their order there.
///
/// # Errors
///
/// Only when reading the content fails. Content that is not a page has no links.
pub fn links(source: Source<'_>) -> io::Result<Vec<Link>> {
    let mut bytes = Vec::new();
    source.content.rewind()?;
    source.content.read_to_end(&mut bytes)?;
    let media_type = detect::media_type(source.name, source.declared_type);
    let charset = source.declared_type.and_then(detect::charset);
    Ok(formats::links::page_links(
        &bytes,
        source.iri,
        &media_type,
        charset,
    ))
}
