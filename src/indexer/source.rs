//! Reads a file's content, in the way that its place on the drive calls for.

use std::fs::File;
use std::io::Seek;

use oxrdf::NamedNode;
use rustc_hash::FxHashSet;

use super::cache::ANY_FILE;
use super::entry::{Entry, Fingerprint};
use super::{Indexer, IndexerError};
use crate::drive::{Content, DrivePath};
use crate::outcome::{Outcome, Status};
use crate::registry::{Mapping, Plan};
use crate::sink::{Options, Syntax};
use crate::terms::Triples;
use crate::worker::{Task, TaskKind};

pub struct Source<'a> {
    indexer: &'a Indexer,
    path: &'a DrivePath,
    pub content: &'a Content,
    pub iri: NamedNode,
    pub options: Options,
}

/// Takes a file's triples as they come.
pub trait Receiver {
    type Error: From<IndexerError> + From<std::io::Error>;

    /// `read` is the share of the file that has been read, as far as is known.
    fn push(&mut self, triples: Triples, read: f64) -> Result<(), Self::Error>;

    /// Forgets what came so far.
    fn discard(&mut self);
}

impl<'a> Source<'a> {
    pub fn new(
        indexer: &'a Indexer,
        path: &'a DrivePath,
        content: &'a Content,
    ) -> Result<Self, IndexerError> {
        Ok(Self {
            indexer,
            path,
            content,
            iri: indexer.base.iri_of_path(path, false),
            options: indexer.drive.read(|reader| Options::of(path, reader))?,
        })
    }

    /// `None` unless it is data in a sink.
    pub fn load_task(&self) -> Result<Option<TaskKind>, IndexerError> {
        let blob = self.indexer.drive.blob_path(&self.content.blob);
        let declared = self.content.declared_type.as_deref();
        let Some(syntax) = Syntax::in_sink(self.path, declared, &blob) else {
            return Ok(None);
        };
        let media_type = syntax.media_type().to_owned();
        Ok(Some(
            match self.plan(media_type.clone())?.into_first_mapping() {
                Some(mapping) => TaskKind::Map {
                    media_type,
                    mapping,
                    in_sink: true,
                },
                None => TaskKind::Load(self.options.loading(syntax, &self.indexer.base)),
            },
        ))
    }

    /// `None` if it turns out to hold no data, and is to be extracted.
    pub fn load<R: Receiver>(
        &self,
        kind: TaskKind,
        receiver: &mut R,
    ) -> Result<Option<Outcome>, R::Error> {
        let blob = self.indexer.drive.blob_path(&self.content.blob);
        let checked = Fingerprint::of((&self.content.blob, self.iri.as_str(), &kind));
        let task = Task::new(&blob, self.iri.as_str(), kind);
        if let Err(cause) = self.options.check_graph(&self.indexer.base) {
            return Ok(Some(Outcome::failed(task.media_type(), cause)));
        }
        if let Some(outcome) = self.indexer.spools.replay(checked, receiver)? {
            return Ok(Some(outcome));
        }
        let file = match task.open() {
            Ok(file) => file,
            Err(outcome) => return Ok(Some(*outcome)),
        };
        let outcome = self.indexer.workers.run_on(&task, &file, |triples| {
            // The worker shares the file's offset.
            let offset = (&file).stream_position().unwrap_or_default();
            receiver.push(triples, offset as f64 / self.content.size as f64)
        })?;
        Ok(Some(outcome).filter(|it| it.status != Status::Unsupported))
    }

    /// The fingerprint is for [`Entry::barren`].
    pub fn extract<R: Receiver>(
        &self,
        recipe: Fingerprint,
        earlier: Option<&Entry>,
        receiver: &mut R,
    ) -> Result<(Outcome, Option<Fingerprint>), R::Error> {
        let declared = self.content.declared_type.as_deref();
        let media_type = valise_extractors::media_type(self.path.name(), declared);
        if self.options.no_extraction {
            let mut outcome = Outcome::new(Status::Unsupported, &media_type);
            outcome.message = Some("it is not read, as rdf_sponger is off in its sink".to_owned());
            return Ok((outcome, None));
        }
        let plan = self.plan(media_type)?;
        let iri = if plan.needs_url() {
            self.iri.as_str()
        } else {
            ANY_FILE
        };
        let slot = (self.indexer.cache).slot(recipe, &self.content.blob, (&plan, iri));
        let ours = |triples: Triples| triples.rebased(ANY_FILE, self.iri.as_str());

        let barren = Some(slot.fingerprint());
        if let Some(outcome) = earlier
            .filter(|it| it.barren == barren)
            .and_then(|it| it.outcome.clone())
        {
            return Ok((outcome, barren));
        }
        if let Some(outcome) = slot.replay(|triples| receiver.push(ours(triples), 0.0))? {
            return Ok((outcome, None));
        }
        receiver.discard();
        let mut recording = slot.record();
        let blob = self.indexer.drive.blob_path(&self.content.blob);
        let outcome = plan.run(&self.indexer.workers, &blob, iri, |triples| {
            recording.add(&triples);
            receiver.push(ours(triples), 0.0)
        })?;
        let barren = barren.filter(|_| recording.is_empty() && !outcome.interrupted);
        recording.finish(&outcome);
        Ok((outcome, barren))
    }

    fn plan(&self, media_type: String) -> Result<Plan, IndexerError> {
        let drive = &self.indexer.drive;
        let of_folder = match Mapping::reads(&media_type) {
            true => drive.read(|reader| reader.mapping_of(self.path))?,
            false => None,
        };
        let of_folder = of_folder.map(|it| match it.blob {
            Some(blob) => Mapping::read(it.name, File::open(drive.blob_path(&blob))),
            None => Mapping {
                name: it.name,
                query: Err("its folder has no such file".to_owned()),
            },
        });
        let registry = self.indexer.registry();
        Ok(registry.plan(media_type, self.iri.as_str(), of_folder))
    }
}

/// Why the triples of a content cannot be listed.
pub enum Unlisted {
    TooMany,
    /// It is no longer kept, or reading it came to no verdict.
    Unreadable,
    Failed(IndexerError),
}

impl<E: Into<IndexerError>> From<E> for Unlisted {
    fn from(error: E) -> Self {
        Self::Failed(error.into())
    }
}

struct Listing {
    lines: FxHashSet<String>,
    bytes_left: usize,
}

impl Receiver for Listing {
    type Error = Unlisted;

    fn push(&mut self, triples: Triples, _: f64) -> Result<(), Unlisted> {
        self.bytes_left = (self.bytes_left.checked_sub(triples.size())).ok_or(Unlisted::TooMany)?;
        (self.lines).extend(triples.quads().map(|quad| format!("{quad} .")));
        Ok(())
    }

    fn discard(&mut self) {
        self.lines.clear();
    }
}

impl Indexer {
    /// What a content gives at a path, as lines of N-Quads. It need not be there any more.
    pub fn statements(
        &self,
        path: &DrivePath,
        content: &Content,
        most_bytes: usize,
    ) -> Result<FxHashSet<String>, Unlisted> {
        let source = Source::new(self, path, content)?;
        let mut listing = Listing {
            lines: FxHashSet::default(),
            bytes_left: most_bytes,
        };
        let loaded = source.load_task()?.map(|it| source.load(it, &mut listing));
        let recipe = self.ledger.lock().recipe;
        let outcome = match loaded.transpose()?.flatten() {
            Some(outcome) => outcome,
            None => source.extract(recipe, None, &mut listing)?.0,
        };
        match outcome.status {
            _ if outcome.interrupted => Err(Unlisted::Unreadable),
            Status::Failed => Ok(FxHashSet::default()),
            _ => Ok(listing.lines),
        }
    }
}
