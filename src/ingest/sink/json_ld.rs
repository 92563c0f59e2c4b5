//! Reads JSON-LD. Only the built-in remote contexts are available.

use std::error::Error;
use std::io;

use oxrdfio::{JsonLdProfile, JsonLdProfileSet, LoadedDocument, RdfFormat, RdfParser};

use super::collector::Collector;
use super::compression::{Content, read_prefix};
use super::error::Result;

/// The parser buffers each object to its end, since its context may come last. From this file size
/// on, a first pass checks whether the keys are ordered so that it can stream instead.
const MAX_BUFFERED_BYTES: u64 = 1 << 20;

pub(super) fn read(content: &mut Content<'_>, collector: &mut Collector<'_>) -> Result {
    let parser = |profile| {
        let parser = RdfParser::from_format(RdfFormat::JsonLd { profile });
        parser
            .with_base_iri(collector.iri)
            .map_err(io::Error::other)
    };
    let mut profile = JsonLdProfileSet::empty();
    if read_prefix(content.open()?, MAX_BUFFERED_BYTES)?.len() as u64 == MAX_BUFFERED_BYTES {
        let streaming = JsonLdProfile::Streaming.into();
        let trial = parser(streaming)?.for_reader(content.text()?);
        if (trial.with_document_loader(built_in_context)).all(|quad| quad.is_ok()) {
            profile = streaming;
        }
    }
    // JSON-LD drops statements that are not valid RDF, and a strict parser would do so silently.
    let quads = parser(profile)?.lenient().for_reader(content.text()?);
    for quad in quads.with_document_loader(built_in_context) {
        let quad = quad?;
        if collector.accept_unchecked(quad.clone())?.is_err() {
            collector.warn(
                "a statement with a bad IRI or language tag is left out",
                &quad,
            );
        }
    }
    Ok(())
}

fn built_in_context(url: &str) -> Result<LoadedDocument, Box<dyn Error + Send + Sync>> {
    let context = valise_extractors::json_ld_context(url)
        .ok_or("Valise fetches no remote context; put the context in the file")?;
    Ok(LoadedDocument {
        url: url.to_owned(),
        content: context.into(),
        format: RdfFormat::JsonLd {
            profile: JsonLdProfileSet::empty(),
        },
    })
}
