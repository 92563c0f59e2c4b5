//! Turns files into triples, without an index. Both the indexer and the mirror use it.

use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use oxrdf::{GraphName, NamedNode, Quad};
use parking_lot::Mutex;
use rustc_hash::FxHashSet;
use valise_drive::{Caller, Counter, Drive, Property, Resource};
use valise_ingest::address::{BaseUrl, META};
use valise_ingest::describe;
use valise_ingest::published::Published;
use valise_ingest::registry::{ExtractionConfig, Registry};
use valise_ingest::worker::WorkerPool;
use valise_rdf::outcome::Status;
use valise_rdf::terms::Triples;

use crate::cache::Cache;
use crate::entry::Fingerprint;
use crate::source::{Source, TripleReceiver};
use crate::spools::Spools;
use crate::startup;

pub struct Pipeline {
    pub(crate) drive: Arc<Drive>,
    pub base: BaseUrl,
    pub(crate) cache: Cache,
    pub(crate) spools: Spools,
    pub(crate) workers: WorkerPool,
    pub(crate) extraction: ExtractionConfig,
    config: Mutex<ActiveRegistry>,
}

struct ActiveRegistry {
    /// The number of rebuilds that had been requested when this was read from the catalog.
    rebuilds: u64,
    registry: Arc<Registry>,
    recipe: Fingerprint,
}

/// Receives quads, each in the graph that `GRAPH ?g` would list it under.
pub trait QuadSink {
    fn push(&mut self, quad: Quad) -> anyhow::Result<()>;

    /// Discards all quads received so far.
    fn discard(&mut self) -> anyhow::Result<()>;
}

impl ActiveRegistry {
    fn of(drive: &Drive, settings: &ExtractionConfig) -> valise_drive::Result<Self> {
        let (rebuilds, adjustments) = drive.read(|reader| {
            Ok((
                reader.counter(Counter::RebuildsRequested)?,
                valise_ingest::registry::read_overrides(reader)?,
            ))
        })?;
        let registry = settings.registry.with_overrides(&adjustments);
        Ok(Self {
            rebuilds,
            recipe: startup::recipe(&settings.limits, &registry, rebuilds),
            registry: Arc::new(registry),
        })
    }
}

impl Pipeline {
    pub fn new(
        drive: Arc<Drive>,
        base: BaseUrl,
        cache: PathBuf,
        settings: ExtractionConfig,
    ) -> valise_drive::Result<Self> {
        Ok(Self {
            config: Mutex::new(ActiveRegistry::of(&drive, &settings)?),
            cache: Cache::new(
                cache,
                drive.shares_extractions().then(|| Arc::clone(&drive)),
            ),
            spools: Spools::default(),
            workers: settings.workers(),
            extraction: settings,
            drive,
            base,
        })
    }

    /// Returns the registry from the config file, with administrators' overrides applied.
    pub fn registry(&self) -> Arc<Registry> {
        Arc::clone(&self.config.lock().registry)
    }

    /// Reloads administrators' overrides if they may have changed, and returns the current recipe.
    pub fn refresh(&self) -> valise_drive::Result<Fingerprint> {
        let asked = self
            .drive
            .read(|reader| reader.counter(Counter::RebuildsRequested))?;
        if self.config.lock().rebuilds != asked {
            *self.config.lock() = ActiveRegistry::of(&self.drive, &self.extraction)?;
        }
        self.workers.stop_idle();
        Ok(self.config.lock().recipe)
    }

    /// Returns the content's SHA-256, or `None` for a folder or damaged content.
    pub(crate) fn sha256(&self, resource: &Resource) -> valise_drive::Result<Option<String>> {
        (resource.content.as_ref()).map_or(Ok(None), |content| self.drive.sha256(&content.blob))
    }

    /// Returns a value that changes whenever the resource's graphs may change.
    pub fn stamp(&self, resource: &Resource, recipe: Fingerprint) -> String {
        Fingerprint::of((Fingerprint::stamp(resource, &self.base), recipe)).to_hex()
    }

    pub fn clear_cache(&self, recipe: Fingerprint) -> io::Result<()> {
        self.cache.clean_up(recipe, |_| false)
    }

    /// Sends `sink` every quad that the index would hold for a resource. Returns `false` if reading
    /// was interrupted, so that another attempt may give a different result.
    pub fn emit_quads(
        &self,
        resource: &Resource,
        properties: &[Property],
        recipe: Fingerprint,
        caller: &Caller,
        sink: &mut dyn QuadSink,
    ) -> anyhow::Result<bool> {
        let iri = self.base.iri(resource);
        let sha256 = self.sha256(resource)?;
        let mut description = describe::stored(resource, properties, sha256.as_deref(), &self.base);
        if caller.user().is_some() {
            description.append(&describe::credit(resource, &self.base));
        }
        let (mut name, mut is_final) = (
            NamedNode::new_unchecked(format!("{}{META}", iri.as_str())),
            true,
        );
        if let Some(content) = &resource.content {
            let source = Source::new(self, &resource.path, content)?;
            let listed = |is_data| {
                source
                    .graph_name(is_data)
                    .map_or(iri.clone(), NamedNode::new_unchecked)
            };
            let mut forwarder = QuadForwarder {
                sink,
                name: listed(true),
                overrides: None,
                seen: FxHashSet::default(),
                discard_result: Ok(()),
            };
            let loaded = source
                .load_task()?
                .map(|kind| source.load(kind, &mut forwarder));
            let mut outcome = match loaded.transpose()?.flatten() {
                Some(outcome) => outcome,
                None => {
                    let is_data = source.options.fetched.is_some();
                    (forwarder.name, forwarder.overrides) =
                        (listed(is_data), Some((Published::of(properties), &iri)));
                    if !is_data {
                        name = forwarder.name.clone();
                    }
                    source.extract(recipe, None, &mut forwarder)?.0
                }
            };
            if outcome.status == Status::Failed {
                forwarder.discard();
            }
            source.warn_of_unregistered_transformations(&mut outcome);
            describe::outcome(
                iri.as_ref(),
                &outcome,
                forwarder.seen.len() as u64,
                &mut description,
            );
            is_final = !outcome.interrupted;
            forwarder.discard_result?;
        }
        for triple in description.decoded() {
            sink.push(triple.in_graph(name.clone()))?;
        }
        Ok(is_final)
    }
}

/// Forwards a file's triples to a [`QuadSink`], and counts the distinct ones.
struct QuadForwarder<'a> {
    sink: &'a mut dyn QuadSink,
    /// The graph for triples that the file does not put in a named graph.
    name: NamedNode,
    overrides: Option<(Published, &'a NamedNode)>,
    /// The hashes of the quads so far, because a description counts distinct triples.
    seen: FxHashSet<u64>,
    discard_result: anyhow::Result<()>,
}

impl TripleReceiver for QuadForwarder<'_> {
    type Error = anyhow::Error;

    fn push(&mut self, mut triples: Triples, _: f64) -> anyhow::Result<()> {
        if let Some((published, file)) = &self.overrides {
            triples = published.remove_overridden(file.as_ref(), triples);
        }
        for mut quad in triples.quads() {
            self.seen.insert(Fingerprint::of(&quad).to_u64());
            if quad.graph_name == GraphName::DefaultGraph {
                quad.graph_name = self.name.clone().into();
            }
            self.sink.push(quad)?;
        }
        Ok(())
    }

    fn discard(&mut self) {
        self.seen.clear();
        if self.discard_result.is_ok() {
            self.discard_result = self.sink.discard();
        }
    }
}
