//! Checks a file's graph against its shapes: that of an upload before it is stored, and that of a job.

use std::sync::Arc;

use oxrdf::{LiteralRef, NamedNodeRef, TripleRef};
use parking_lot::Mutex;
use rustc_hash::{FxHashMap, FxHashSet};
use valise_drive::{Caller, DriveError, DrivePath, NewBlob, Property, Resource, Uploaders};
use valise_ingest::published::Published;
use valise_ingest::sink::Syntax;
use valise_ingest::worker::{Validation, read_schema};
use valise_ingest::{describe, shapes};
use valise_rdf::outcome::{Outcome, Status};
use valise_rdf::terms::Triples;
use valise_rdf::validation::Report;
use valise_rdf::vocab::dc;
use valise_schema::Rules;
use valise_store::quads::Snapshot;

use crate::entry::Fingerprint;
use crate::source::{Source, TripleReceiver};
use crate::writer::ParsedContent;
use crate::{IndexerError, Pipeline};

const MAX_FINDINGS: usize = 100;
const MAX_CACHED_BYTES: usize = 32 << 20;

/// The parsed shapes files, by their path and version.
#[derive(Default)]
pub(crate) struct ShapesCache(Mutex<FxHashMap<Fingerprint, Arc<Rules>>>);

/// The shapes that one file must satisfy, each with its file if that can be used.
pub type ShapesFiles = Vec<(DrivePath, Option<Resource>)>;

/// Collects a file's triples, to check them against its shapes.
pub struct ShapesCheck<'a> {
    pipeline: &'a Pipeline,
    shapes: ShapesFiles,
    pub triples: Validation,
}

impl Pipeline {
    /// Returns `None` if the file has no shapes.
    pub fn shapes_check(&self, file: &DrivePath) -> Result<Option<ShapesCheck<'_>>, IndexerError> {
        self.check_against(self.drive.read(|reader| shapes::of_file(reader, file))?)
    }

    pub fn check_against(
        &self,
        shapes: ShapesFiles,
    ) -> Result<Option<ShapesCheck<'_>>, IndexerError> {
        let triples = (!shapes.is_empty())
            .then(|| Validation::new(self.drive.spool_folder()))
            .transpose()?;
        Ok(triples.map(|triples| ShapesCheck {
            pipeline: self,
            shapes,
            triples,
        }))
    }

    /// The inner `Err` says why the file cannot be used.
    fn rules(
        &self,
        path: &DrivePath,
        file: Option<&Resource>,
    ) -> Result<Result<Arc<Rules>, String>, IndexerError> {
        let Some(content) = file.and_then(|file| file.content.as_ref()) else {
            return Ok(Err(
                "there is no such file that the owner may read".to_owned()
            ));
        };
        let key = Fingerprint::of((path, content.identity()));
        if let Some(rules) = self.shapes_cache.0.lock().get(&key) {
            return Ok(Ok(Arc::clone(rules)));
        }
        let blob = match self
            .write_out(content)
            .and_then(|content| self.drive.local_blob(&content.blob))
        {
            Err(DriveError::Damaged { cause, .. }) => return Ok(Err(cause)),
            blob => blob?,
        };
        let syntax = Syntax::of_file(path, content.declared_type.as_deref(), &blob);
        Ok(read_schema(
            &self.workers,
            &blob,
            self.base.iri_of_path(path, false).as_str(),
            syntax,
        )?
        .map(|triples| {
            let rules = Arc::new(Rules {
                name: path.to_string(),
                is_ontology: false,
                triples: triples.as_bytes().to_vec(),
            });
            let mut cache = self.shapes_cache.0.lock();
            if cache
                .values()
                .map(|rules| rules.triples.len())
                .sum::<usize>()
                > MAX_CACHED_BYTES
            {
                cache.clear();
            }
            cache.insert(key, Arc::clone(&rules));
            rules
        }))
    }
}

impl ShapesCheck<'_> {
    /// Checks the triples so far. `iri` is the file's.
    pub fn run(self, iri: NamedNodeRef<'_>) -> Result<Report, IndexerError> {
        let mut all = Vec::new();
        for (path, file) in &self.shapes {
            match self.pipeline.rules(path, file.as_ref())? {
                Ok(rules) => all.push(Rules::clone(&rules)),
                Err(cause) => return Ok(Report::failed(format!("{path} cannot be used: {cause}"))),
            }
        }
        Ok(self
            .triples
            .run(&self.pipeline.workers, iri.as_str(), all, MAX_FINDINGS)?)
    }

    /// Checks content that is about to be stored as `file`.
    pub fn run_on_upload(
        mut self,
        file: &Resource,
        properties: &[Property],
        blob: &NewBlob,
        caller: &Caller,
    ) -> Result<Report, IndexerError> {
        let content = file.content.as_ref().expect("an upload is a file");
        let mut source = Source::new(self.pipeline, &file.path, content, Uploaders::of(caller))?;
        source.upload = Some(blob.path());
        let loaded = source
            .load_task()?
            .map(|kind| source.load(kind, &mut self))
            .transpose()?
            .flatten();
        if let Some(outcome) = loaded {
            return self.finish(file, None, &outcome);
        }
        let (plan, published) = (source.plan(source.named_type())?, Published::of(properties));
        let outcome = match source.options.no_extraction {
            true => Outcome::new(Status::Unsupported, &plan.media_type),
            false => plan.run(
                &self.pipeline.workers,
                blob.path(),
                source.iri.as_str(),
                |triples| {
                    self.push(
                        published.remove_overridden(source.iri.as_ref(), triples),
                        0.0,
                    )
                },
            )?,
        };
        self.finish(file, Some(properties), &outcome)
    }

    /// Checks what a job has read. Some of it may be in the index already.
    pub(crate) fn run_on_parsed(
        mut self,
        snapshot: &Snapshot,
        file: &Resource,
        properties: Option<&[Property]>,
        parsed: &ParsedContent,
    ) -> Result<Report, IndexerError> {
        let removed = FxHashSet::from_iter(
            parsed
                .removed
                .iter()
                .flat_map(Triples::encoded)
                .map(|quad| (quad.graph, quad.terms)),
        );
        for graph in parsed.family.graphs() {
            let name = (!removed.is_empty() && graph != parsed.family.main)
                .then(|| snapshot.name(graph))
                .transpose()?;
            snapshot.for_each_encoded(&parsed.family, graph, |terms| {
                match removed.contains(&(name.as_ref().map(|name| name.as_str().as_bytes()), terms))
                {
                    true => Ok::<_, IndexerError>(()),
                    false => Ok(self.triples.add(|triples| triples.push_encoded(terms))?),
                }
            })?;
        }
        self.triples.add(|triples| triples.append(&parsed.rest))?;
        self.finish(file, properties, &parsed.outcome)
    }

    /// With `properties`, the file's description is part of its graph, as for any file that is not loaded as data.
    pub(crate) fn finish(
        mut self,
        file: &Resource,
        properties: Option<&[Property]>,
        outcome: &Outcome,
    ) -> Result<Report, IndexerError> {
        let iri = self.pipeline.base.iri(file);
        if outcome.status == Status::Failed {
            return Ok(Report::failed(format!(
                "it could not be read: {}",
                outcome.message.as_deref().unwrap_or_default()
            )));
        } else if let Some(properties) = properties {
            let description = describe::stored(file, properties, None, &self.pipeline.base);
            self.triples.add(|triples| {
                triples.append(&description);
                Triples::push(
                    triples,
                    TripleRef::new(
                        &iri,
                        dc::FORMAT,
                        LiteralRef::new_simple_literal(&outcome.media_type),
                    ),
                );
            })?;
        }
        self.run(iri.as_ref())
    }
}

impl TripleReceiver for ShapesCheck<'_> {
    type Error = IndexerError;

    fn push(&mut self, more: Triples, _: f64) -> Result<(), IndexerError> {
        Ok(self.triples.add(|triples| triples.append(&more))?)
    }

    fn discard(&mut self) {
        self.triples.clear();
    }
}
