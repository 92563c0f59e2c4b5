//! Reads RDF/XML in two passes, because the parser omits some necessary checks.

use std::io;

use oxrdf::GraphName;
use oxrdfxml::{RdfXmlParseError, RdfXmlParser};
use valise_extractors::Limits;

use super::collector::Collector;
use super::compression::Content;
use super::error::Result;
use super::xml_check::{check_xml, error_at};
use super::xml_text::xml_text;

pub(super) fn read(
    content: &mut Content<'_>,
    limits: &Limits,
    collector: &mut Collector<'_>,
) -> Result {
    // A strict parser cannot continue after a bad term, so when that is needed the terms are
    // checked here.
    let unchecked = check_xml(content, limits)?.has_bad_language || collector.loading.skip_errors;
    let parser = RdfXmlParser::new().with_base_iri(collector.iri);
    let parser = parser.map_err(io::Error::other)?;
    let parser = if unchecked { parser.lenient() } else { parser };
    let mut triples = parser.for_reader(xml_text(content.open()?)?);
    while let Some(triple) = triples.next() {
        let quad = match triple {
            Ok(triple) => triple.in_graph(GraphName::DefaultGraph),
            Err(RdfXmlParseError::Io(error)) => return Err(error.into()),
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
    Ok(())
}
