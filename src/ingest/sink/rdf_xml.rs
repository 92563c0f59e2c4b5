//! Reads RDF/XML in two passes, because the parser omits some necessary checks.

use std::io::{self, Read};

use oxrdf::GraphName;
use oxrdfxml::{RdfXmlParseError, RdfXmlParser};
use valise_extractors::Limits;

use super::OnError;
use super::collector::Collector;
use super::content::Content;
use super::error::Result;
use super::xml_check::{check_xml, error_at};
use super::xml_text::xml_text;

pub(super) fn read(
    content: &mut Content<'_>,
    limits: &Limits,
    collector: &mut Collector<'_>,
) -> Result {
    let (findings, on_error) = (check_xml(content, limits)?, collector.loading.on_error);
    let length = if on_error == OnError::Stop && findings.fault.is_some() {
        0
    } else {
        findings.sound_bytes
    };
    // A strict parser cannot continue after a bad term, so when that is needed the terms are
    // checked here.
    let unchecked = findings.has_bad_language || on_error == OnError::Skip;
    let parser = RdfXmlParser::new().with_base_iri(collector.iri);
    let parser = parser.map_err(io::Error::other)?;
    let parser = if unchecked { parser.lenient() } else { parser };
    let mut triples = parser.for_reader(xml_text(content.open()?)?.take(length));
    while let Some(triple) = triples.next() {
        let quad = match triple {
            Ok(triple) => triple.in_graph(GraphName::DefaultGraph),
            Err(RdfXmlParseError::Io(error)) => return Err(error.into()),
            Err(RdfXmlParseError::Syntax(_)) if triples.buffer_position() >= length => break,
            Err(RdfXmlParseError::Syntax(error)) => {
                let last_read = triples.buffer_position().saturating_sub(1);
                drop(triples);
                return Err(error_at(error, content, last_read));
            }
        };
        match unchecked {
            true => (collector.accept_unchecked(quad)?).or_else(|error| collector.reject(error))?,
            false => collector.accept(quad)?,
        }
    }
    drop(triples);
    findings.fault.map_or(Ok(()), |(cause, offset)| {
        Err(error_at(cause, content, offset))
    })
}
