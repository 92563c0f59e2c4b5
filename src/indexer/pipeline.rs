//! Turns files into triples, without an index. Both the indexer and the mirror use it.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use oxrdf::{GraphName, NamedNode, Quad};
use parking_lot::Mutex;
use rustc_hash::{FxHashMap, FxHashSet};
use valise_drive::{BlobId, Caller, Content, Counter, Drive, Property, Resource};
use valise_ingest::address::{BaseUrl, META};
use valise_ingest::describe;
use valise_ingest::published::Published;
use valise_ingest::registry::{self, ExtractionConfig, Ocr, Registry, RegistryOverrides};
use valise_ingest::sink;
use valise_ingest::worker::WorkerPool;
use valise_rdf::terms::Triples;

use crate::cache::Cache;
use crate::contexts::{FetchContext, WebContexts};
use crate::entry::Fingerprint;
use crate::recipe::Recipe;
use crate::source::{Source, TripleReceiver, keeps_triples};
use crate::spools::Spools;
use crate::validation::{ShapesCache, ShapesCheck};

pub struct Pipeline {
    pub(crate) drive: Arc<Drive>,
    pub base: BaseUrl,
    pub(crate) cache: Cache,
    pub(crate) spools: Spools,
    pub(crate) shapes_cache: ShapesCache,
    pub(crate) workers: WorkerPool,
    pub(crate) extraction: ExtractionConfig,
    pub(crate) web_contexts: WebContexts,
    pub(crate) ocr: Ocr,
    /// Why OCR failed on each of these blobs. The next start tries again.
    pub(crate) ocr_failures: Mutex<FxHashMap<(BlobId, Fingerprint), String>>,
    /// The recipe, with the choices in the catalog that it was made from.
    recipe: Mutex<(Choices, Arc<Recipe>)>,
}

/// The number of rebuilds requested, and administrators' overrides.
type Choices = (u64, RegistryOverrides);

/// Receives quads, each in the graph that `GRAPH ?g` would list it under.
pub trait QuadSink {
    fn push(&mut self, quad: Quad) -> anyhow::Result<()>;

    /// Discards all quads received so far.
    fn discard(&mut self) -> anyhow::Result<()>;
}

fn read_choices(drive: &Drive) -> valise_drive::Result<Choices> {
    drive.read(|reader| {
        Ok((
            reader.counter(Counter::RebuildsRequested)?,
            registry::read_overrides(reader)?,
        ))
    })
}

fn recipe_of(
    (rebuilds, overrides): &Choices,
    settings: &ExtractionConfig,
    ocr: &Ocr,
    base: &BaseUrl,
) -> Arc<Recipe> {
    let registry = settings.registry.with_overrides(overrides);
    Arc::new(Recipe::new(
        &settings.limits,
        registry,
        ocr,
        *rebuilds,
        base.clone(),
    ))
}

impl Pipeline {
    pub fn new(
        drive: Arc<Drive>,
        base: BaseUrl,
        cache: PathBuf,
        settings: ExtractionConfig,
        fetch_context: Option<FetchContext>,
    ) -> valise_drive::Result<Self> {
        let workers = settings.workers();
        let ocr = Ocr::find(&workers);
        let choices = read_choices(&drive)?;
        let recipe = recipe_of(&choices, &settings, &ocr, &base);
        Ok(Self {
            web_contexts: WebContexts::new(fetch_context),
            recipe: Mutex::new((choices, recipe)),
            ocr,
            ocr_failures: Mutex::default(),
            cache: Cache::new(
                cache,
                drive.shares_extractions().then(|| Arc::clone(&drive)),
            ),
            spools: Spools::default(),
            shapes_cache: ShapesCache::default(),
            workers,
            extraction: settings,
            drive,
            base,
        })
    }

    /// Returns the registry from the config file, with administrators' overrides applied.
    pub fn registry(&self) -> Arc<Registry> {
        Arc::clone(&self.recipe.lock().1.registry)
    }

    /// Reloads administrators' overrides, and returns the current recipe.
    pub fn refresh(&self) -> valise_drive::Result<Arc<Recipe>> {
        let choices = read_choices(&self.drive)?;
        self.workers.stop_idle();
        let mut current = self.recipe.lock();
        if current.0 != choices {
            let recipe = recipe_of(&choices, &self.extraction, &self.ocr, &self.base);
            *current = (choices, recipe);
        }
        Ok(Arc::clone(&current.1))
    }

    /// Returns the content's SHA-256, or `None` for a folder, or for content that is patched or damaged.
    pub(crate) fn sha256(&self, resource: &Resource) -> valise_drive::Result<Option<String>> {
        (resource.content.as_ref().and_then(Content::if_written))
            .map_or(Ok(None), |content| self.drive.sha256(&content.blob))
    }

    pub(crate) fn write_out(&self, content: &Content) -> valise_drive::Result<Content> {
        sink::write_out(&self.drive, &self.workers, content)
    }

    /// Returns a value that changes whenever the resource's graphs may change.
    pub fn stamp(&self, resource: &Resource, recipe: &Recipe) -> String {
        Fingerprint::of((Fingerprint::stamp(resource, &self.base), recipe.whole)).to_hex()
    }

    pub fn clear_cache(&self, recipe: &Recipe) -> io::Result<()> {
        self.cache.clean_up(recipe.common, |_| false)
    }

    /// Sends `sink` every quad that the index would hold for a resource. Returns `false` if reading
    /// was interrupted, so that another attempt may give a different result.
    pub fn emit_quads(
        &self,
        resource: &Resource,
        properties: &[Property],
        recipe: &Recipe,
        caller: &Caller,
        sink: &mut dyn QuadSink,
    ) -> anyhow::Result<bool> {
        let (iri, mut resource) = (self.base.iri(resource), resource.clone());
        if let Some(content) = &mut resource.content {
            match self.write_out(content) {
                Err(valise_drive::DriveError::Damaged { .. }) => return Ok(false),
                written => *content = written?,
            }
        }
        let resource = &resource;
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
            let source = Source::new(self, &resource.path, content, resource.uploaders())?;
            let listed = |is_data| {
                source
                    .graph_name(is_data)
                    .map_or(iri.clone(), NamedNode::new_unchecked)
            };
            let mut forwarder = QuadForwarder {
                sink,
                name: listed(true),
                overrides: None,
                check: self.shapes_check(&resource.path)?,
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
                    source.extract(recipe.common, None, &mut forwarder)?.0
                }
            };
            let is_loaded = forwarder.overrides.is_none();
            if !keeps_triples(&outcome, is_loaded) {
                forwarder.discard();
            }
            if !is_loaded {
                source.fail_if_packed(&mut outcome);
            }
            source.warn_of_unregistered_transformations(&mut outcome);
            let described = (!is_loaded && source.options.fetched.is_none()).then_some(properties);
            outcome.validation = forwarder
                .check
                .take()
                .map(|check| check.finish(resource, described, &outcome))
                .transpose()?
                .map(Box::new);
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
    check: Option<ShapesCheck<'a>>,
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
        if let Some(check) = &mut self.check {
            check.triples.add(|all| all.append(&triples))?;
        }
        for mut quad in triples.quads() {
            self.seen
                .insert(BuildHasherDefault::<DefaultHasher>::new().hash_one(&quad));
            if quad.graph_name == GraphName::DefaultGraph {
                quad.graph_name = self.name.clone().into();
            }
            self.sink.push(quad)?;
        }
        Ok(())
    }

    fn discard(&mut self) {
        self.check.iter_mut().for_each(ShapesCheck::discard);
        if !std::mem::take(&mut self.seen).is_empty() && self.discard_result.is_ok() {
            self.discard_result = self.sink.discard();
        }
    }
}
