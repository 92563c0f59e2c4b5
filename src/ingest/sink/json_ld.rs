//! Reads JSON-LD. A worker can fetch nothing, so it reports a context that it lacks, and is given it
//! with the next attempt.

use std::collections::BTreeSet;
use std::io::{self, Read};
use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use json_event_parser::{JsonEvent, ReaderJsonParser};
use oxrdf::Quad;
use oxrdfio::{JsonLdProfile, JsonLdProfileSet, LoadedDocument, RdfFormat, RdfParser};
use parking_lot::Mutex;

use super::collector::Collector;
use super::compression::read_prefix;
use super::content::Content;
use super::error::{LoadError, ReadError, Result};
use super::json_salvage::Salvaged;
use super::{Context, LoadSettings};

/// The parser buffers each object to its end, since its context may come last. From this file size
/// on, a first pass checks whether the keys are ordered so that it can stream instead.
const MAX_BUFFERED_BYTES: u64 = 1 << 20;

/// Gives the parser its contexts.
struct Loader {
    contexts: Option<Vec<Context>>,
    missing: Option<String>,
    failure: Option<String>,
    stand_ins: BTreeSet<String>,
}

/// Returns whether the first object of a JSON text has the key `@context`.
pub(super) fn has_context(text: impl Read) -> bool {
    let (mut parser, mut depth) = (ReaderJsonParser::new(text.take(MAX_BUFFERED_BYTES)), 0);
    loop {
        match parser.parse_next() {
            Ok(JsonEvent::ObjectKey(key)) if depth == 1 && key == "@context" => return true,
            Ok(JsonEvent::StartObject) => depth += 1,
            Ok(JsonEvent::EndObject) if depth > 1 => depth -= 1,
            Ok(JsonEvent::EndObject | JsonEvent::Eof) | Err(_) => return false,
            Ok(_) => {}
        }
    }
}

pub(super) fn read(content: &mut Content<'_>, collector: &mut Collector<'_>) -> Result {
    let (iri, loader) = (
        collector.iri,
        Arc::new(Mutex::new(Loader::of(collector.loading))),
    );
    let mut profile = JsonLdProfileSet::empty();
    let mut read = Ok(());
    if read_prefix(content.open()?, MAX_BUFFERED_BYTES)
        .is_ok_and(|start| start.len() as u64 == MAX_BUFFERED_BYTES)
    {
        let streaming = JsonLdProfile::Streaming.into();
        read = parse(
            &mut Salvaged::new(content.text()?),
            iri,
            streaming,
            &loader,
            |_| Ok(()),
        );
        if read.is_ok() {
            profile = streaming;
        }
    }
    let lock = || loader.lock();
    if lock().failure.is_none() {
        let mut text = Salvaged::new(content.text()?);
        read = parse(&mut text, iri, profile, &loader, |quad| {
            if collector.accept_unchecked(quad.clone())?.is_err() {
                let warning = match quad.predicate.as_str().contains(':') {
                    true => "a statement with a bad IRI or language tag is left out",
                    false => "a key that is not in the context is left out",
                };
                collector.warn(warning, &quad);
                collector.dropped += 1;
            }
            Ok(())
        });
        read = text
            .fault
            .filter(|_| lock().failure.is_none())
            .map_or(read, Err);
    }
    collector.missing_context = lock().missing.take();
    collector.stand_ins.append(&mut lock().stand_ins);
    read
}

fn parse(
    text: impl Read,
    iri: &str,
    profile: JsonLdProfileSet,
    loader: &Arc<Mutex<Loader>>,
    mut accept: impl FnMut(Quad) -> Result,
) -> Result {
    let parser = RdfParser::from_format(RdfFormat::JsonLd { profile }).with_base_iri(iri);
    // JSON-LD drops statements that are not valid RDF, and a strict parser would do so silently.
    let quads = parser.map_err(io::Error::other)?.lenient().for_reader(text);
    let shared = AssertUnwindSafe(Arc::clone(loader));
    let check = || {
        loader
            .lock()
            .failure
            .as_ref()
            .map_or(Ok(()), |why| Err(ReadError::from(LoadError::new(why))))
    };
    for quad in quads.with_document_loader(move |url| Ok(shared.lock().load(url))) {
        check()?;
        accept(quad?)?;
    }
    check()
}

impl Loader {
    fn of(settings: &LoadSettings) -> Self {
        Self {
            contexts: settings.contexts.clone(),
            missing: None,
            failure: None,
            stand_ins: BTreeSet::new(),
        }
    }

    /// The parser panics if a context within a context fails to load, so an empty one takes its place,
    /// and the failure is noted.
    fn load(&mut self, url: &str) -> LoadedDocument {
        let (source, document) = self.find(url).unwrap_or_else(|why| {
            self.failure
                .get_or_insert(format!("the context <{url}> {why}"));
            (url.to_owned(), r#"{"@context": {}}"#.to_owned())
        });
        LoadedDocument {
            url: source,
            content: document.into(),
            format: RdfFormat::JsonLd {
                profile: JsonLdProfileSet::empty(),
            },
        }
    }

    fn find(&mut self, url: &str) -> Result<(String, String), String> {
        let given = self
            .contexts
            .as_ref()
            .map(|contexts| contexts.iter().find(|context| context.url == url));
        match given.map(|context| context.map(|context| &context.document)) {
            Some(None) => {
                self.missing.get_or_insert(url.to_owned());
                Err("is missing".to_owned())
            }
            Some(Some(Some((source, document)))) => {
                match serde_json::from_str::<serde_json::Value>(document) {
                    Ok(json) if json.get("@context").is_some() => {
                        Ok((source.clone(), document.clone()))
                    }
                    Ok(_) => Err("has no key @context".to_owned()),
                    Err(error) => Err(format!("is not JSON: {error}")),
                }
            }
            _ => {
                let stand_in = valise_extractors::json_ld_context(url)
                    .ok_or("is not fetched here; put it in the file")?;
                self.stand_ins.extend(given.map(|_| url.to_owned()));
                Ok((url.to_owned(), stand_in.to_owned()))
            }
        }
    }
}
