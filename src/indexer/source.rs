//! Reads a file's content into triples, by loading or extraction, depending on where the file is.

use std::cell::{OnceCell, RefCell};
use std::fs::File;
use std::io::Seek;
use std::path::Path;

use oxrdf::NamedNode;
use valise_drive::{BlobId, Content, DriveError, DrivePath, LocalBlob, Uploaders};
use valise_ingest::registry::{self, ExtractionPlan, FileInfo};
use valise_ingest::sink::{self, SinkOptions, Syntax};
use valise_ingest::worker::{Mapping, Task, TaskKind};
use valise_rdf::outcome::{Outcome, Status};
use valise_rdf::terms::Triples;

use crate::cache::PLACEHOLDER_IRI;
use crate::contexts::{ContextSearch, DriveContext};
use crate::entry::{Fingerprint, IndexEntry};
use crate::{IndexerError, Pipeline, texts};

pub struct Source<'a> {
    pub pipeline: &'a Pipeline,
    pub path: &'a DrivePath,
    pub content: &'a Content,
    /// The file's IRI, or the source URL of a fetched file.
    pub iri: NamedNode,
    pub options: SinkOptions,
    /// The damage found in the file's blob or in its mapping's blob, if any.
    damage: OnceCell<String>,
    uploaders: Uploaders,
    pub may_fetch: bool,
    /// Where the content is, if it is not stored yet.
    pub upload: Option<&'a Path>,
    /// The contexts on the drive that the last load looked for.
    pub drive_contexts: RefCell<Vec<DriveContext>>,
    /// The text that the last extraction read, unless that was cached.
    pub text: RefCell<Option<Vec<u8>>>,
}

/// Returns whether the triples that came before an outcome count. A data file keeps those that could
/// be read, unless another attempt might read more.
pub fn keeps_triples(outcome: &Outcome, is_data: bool) -> bool {
    outcome.status != Status::Failed || (is_data && !outcome.interrupted)
}

/// Receives a file's triples as they are produced.
pub trait TripleReceiver {
    type Error: From<IndexerError> + From<std::io::Error>;

    /// Takes a batch of triples. `read` is the fraction of the file read so far, if known, or else
    /// 0.
    fn push(&mut self, triples: Triples, read: f64) -> Result<(), Self::Error>;

    /// Discards all triples received so far.
    fn discard(&mut self);
}

impl<'a> Source<'a> {
    pub fn new(
        pipeline: &'a Pipeline,
        path: &'a DrivePath,
        content: &'a Content,
        uploaders: Uploaders,
    ) -> Result<Self, IndexerError> {
        let options = pipeline
            .drive
            .read(|reader| SinkOptions::of(path, reader))?;
        Ok(Self {
            pipeline,
            path,
            content,
            iri: options.base_iri(path, &pipeline.base),
            options,
            damage: OnceCell::new(),
            uploaders,
            may_fetch: true,
            upload: None,
            drive_contexts: RefCell::default(),
            text: RefCell::default(),
        })
    }

    /// Returns the task that loads the file, or `None` unless it is data that is in a sink or was
    /// fetched.
    pub fn load_task(&self) -> Result<Option<TaskKind>, IndexerError> {
        let (declared, fetched) = (self.content.declared_type.as_deref(), &self.options.fetched);
        let syntax = match (fetched.as_ref())
            .map_or_else(|| sink::is_in_sink(self.path), |record| !record.is_unread)
        {
            true if let Some(upload) = self.upload => Syntax::of_file(self.path, declared, upload),
            true => {
                let syntax = Syntax::of_stored(&self.pipeline.drive, self.path, self.content);
                self.unless_damaged(syntax, &self.content.blob, self.path.as_str())?
                    .flatten()
            }
            false => None,
        };
        let Some(syntax) = syntax else {
            return Ok(None);
        };
        // The served media type says which kind of JSON or XML this is.
        let served = fetched
            .as_ref()
            .map(|_| valise_extractors::media_type("", declared));
        let media_type = served.filter(|served| syntax.is_converted() && Mapping::reads(served));
        let media_type = media_type.unwrap_or_else(|| syntax.media_type().to_owned());
        let plan = self.plan(media_type.clone())?;
        if fetched.is_some() && syntax.is_converted() && plan.has_program() {
            return Ok(None);
        }
        Ok(Some(match plan.into_first_mapping() {
            Some(mapping) => TaskKind::Map {
                media_type,
                mapping,
                in_sink: true,
                tables: self.options.tables(declared),
            },
            None => TaskKind::Load(self.options.load_settings(
                syntax,
                declared,
                &self.pipeline.base,
            )),
        }))
    }

    /// Writes out the content's patches. Returns `None` if it is damaged, which then fails any reading.
    pub fn write_out(&self) -> Result<Option<Content>, IndexerError> {
        self.unless_damaged(
            self.pipeline.write_out(self.content),
            &self.content.blob,
            self.path.as_str(),
        )
    }

    pub fn context_search(&self) -> ContextSearch<'_> {
        ContextSearch {
            pipeline: self.pipeline,
            path: self.path,
            blob: &self.content.blob,
            options: &self.options,
            uploaders: &self.uploaders,
            may_fetch: self.may_fetch,
        }
    }

    /// Fails an archive or a compressed file in a sink that was not loaded, and returns whether it did.
    pub fn fail_if_packed(&self, outcome: &mut Outcome) -> bool {
        let is_unloaded = sink::is_in_sink(self.path)
            && self.options.fetched.is_none()
            && sink::is_packed(self.path.name())
            && self.content.size > 0;
        if is_unloaded {
            outcome.status = Status::Failed;
            outcome.add_to_message(Some(
                "nothing was loaded from it: a sink loads the RDF files in a zip or tar archive, and compressed data \
                 whose name has both extensions, as in dump.nt.gz".to_owned(),
            ));
        }
        is_unloaded
    }

    /// Adds a warning for each GRDDL transformation that the file names but that is not registered.
    pub fn warn_of_unregistered_transformations(&self, outcome: &mut Outcome) {
        let named = self
            .options
            .fetched
            .iter()
            .flat_map(|record| &record.transformations);
        for name in named.filter(|name| !self.pipeline.registry().has_transformation(name)) {
            let warning =
                format!("its GRDDL transformation <{name}> is not registered, and did not run");
            if !outcome.warnings.contains(&warning) {
                outcome.warnings.push(warning);
            }
        }
    }

    /// Returns the graph name that the file's triples are listed under instead of its IRI, if any.
    pub fn graph_name(&self, is_data: bool) -> Option<String> {
        let options = &self.options;
        let may_be =
            options.check_graph(&self.pipeline.base).is_ok() && (is_data || !options.no_extraction);
        options.graph.clone().filter(|_| may_be)
    }

    /// Loads the file as data. Returns `None` if it turns out to hold none and should be extracted.
    pub fn load<R: TripleReceiver>(
        &self,
        kind: TaskKind,
        receiver: &mut R,
    ) -> Result<Option<Outcome>, R::Error> {
        let checked = Fingerprint::of((&self.content.blob, self.iri.as_str(), &kind));
        if let Err(cause) = self.options.check_graph(&self.pipeline.base) {
            return Ok(Some(Outcome::failed(kind.media_type(), cause)));
        }
        if let Some(outcome) =
            self.pipeline
                .spools
                .replay(checked, self.upload.is_some(), receiver)?
        {
            return Ok(Some(outcome));
        }
        let stored = match self
            .upload
            .is_none()
            .then(|| self.blob(kind.media_type()))
            .transpose()?
            .transpose()
        {
            Ok(stored) => stored,
            Err(failure) => return Ok(Some(*failure)),
        };
        let blob = self
            .upload
            .or(stored.as_deref())
            .expect("it is stored unless it is an upload");
        let mut run = |kind: TaskKind| {
            receiver.discard();
            let task = Task::new(blob, self.iri.as_str(), kind);
            let file = match task.open() {
                Ok(file) => file,
                Err(outcome) => return Ok(*outcome),
            };
            self.pipeline.workers.run_on(&task, &file, |triples| {
                // The worker shares the file's offset.
                let offset = (&file).stream_position().unwrap_or_default();
                receiver.push(triples, offset as f64 / self.content.size as f64)
            })
        };
        let outcome = match kind {
            TaskKind::Load(mut settings) => {
                let (outcome, contexts) =
                    self.context_search().load(&mut settings, |settings| {
                        run(TaskKind::Load(settings.clone()))
                    })?;
                self.drive_contexts.replace(contexts);
                outcome
            }
            // A mapping that fails has no statements to salvage.
            other => {
                let outcome = run(other)?;
                if outcome.status == Status::Failed {
                    receiver.discard();
                }
                outcome
            }
        };
        Ok(Some(outcome).filter(|outcome| outcome.status != Status::Unsupported))
    }

    /// Runs the extractors, or replays their cached result. Returns the outcome and the value for
    /// [`IndexEntry::empty_extraction`].
    pub fn extract<R: TripleReceiver>(
        &self,
        recipe: Fingerprint,
        earlier: Option<&IndexEntry>,
        receiver: &mut R,
    ) -> Result<(Outcome, Option<Fingerprint>), R::Error> {
        let declared = self.content.declared_type.as_deref();
        let media_type = self.named_type();
        let fetched = self.options.fetched.as_ref();
        let switched_off = match fetched.is_some_and(|record| record.is_unread) {
            true => Some("its crawl has extraction off"),
            false => (self.options.no_extraction).then_some("rdf_sponger is off in its sink"),
        };
        if let Some(why) = switched_off {
            let mut outcome = Outcome::new(Status::Unsupported, &media_type);
            outcome.message = Some(format!("it is not read, as {why}"));
            return Ok((outcome, None));
        }
        let mut plan = self.plan(media_type)?;
        if let Some(failure) = self.failure(&plan.media_type) {
            return Ok((failure, None));
        }
        plan.served_type = fetched.and(declared).map(Into::into);
        let iri = if plan.needs_url() || fetched.is_some() {
            self.iri.as_str()
        } else {
            PLACEHOLDER_IRI
        };
        let slot = (self.pipeline.cache).slot(recipe, &self.content.blob, (plan.version(), iri));
        let rebase = |triples: Triples| triples.rebased(PLACEHOLDER_IRI, self.iri.as_str());

        let empty_extraction = Some(slot.fingerprint());
        if let Some(outcome) = earlier
            .filter(|entry| entry.empty_extraction == empty_extraction)
            .and_then(|entry| entry.outcome.clone())
        {
            return Ok((outcome, empty_extraction));
        }
        if let Some(outcome) = slot.replay(|triples| receiver.push(rebase(triples), 0.0))? {
            return Ok((outcome, None));
        }
        receiver.discard();
        let blob = match self.blob(&plan.media_type)? {
            Ok(blob) => blob,
            Err(failure) => return Ok((*failure, None)),
        };
        let mut recording = slot.record();
        let mut outcome = plan.run(&self.pipeline.workers, &blob, iri, |triples| {
            recording.add(&triples);
            receiver.push(rebase(triples), 0.0)
        })?;
        // The text is read now, because the status tells whether all of it could be.
        if texts::is_read(&outcome) && valise_extractors::has_body(&outcome.media_type) {
            let (text, read) =
                self.pipeline
                    .built_in_text(recipe, &self.content.blob, &outcome.media_type)?;
            texts::add_gaps(&mut outcome, read);
            self.text.replace(Some(text));
        }
        // The slot's name tells only of the extractors for the type that the file claims.
        let of_plan = valise_extractors::versions(Some(&plan.media_type));
        let used = valise_extractors::versions(Some(&outcome.media_type));
        if !used.iter().all(|extractor| of_plan.contains(extractor)) {
            return Ok((outcome, None));
        }
        let empty_extraction =
            empty_extraction.filter(|_| recording.is_empty() && !outcome.interrupted);
        recording.finish(&outcome);
        Ok((outcome, empty_extraction))
    }

    /// Returns the local blob. The inner `Err` is the outcome for a file that is damaged and must
    /// not be read.
    fn blob(&self, media_type: &str) -> Result<Result<LocalBlob, Box<Outcome>>, IndexerError> {
        let id = &self.content.blob;
        let blob = self.pipeline.drive.local_blob(id);
        let blob = self.unless_damaged(blob, id, self.path.as_str())?;
        Ok(match self.failure(media_type) {
            Some(failure) => Err(failure.into()),
            None => Ok(blob.expect("only damage keeps it back")),
        })
    }

    /// Records damage as this file's failure and returns `None`, since an immediate retry would not
    /// help.
    fn unless_damaged<T>(
        &self,
        read: valise_drive::Result<T>,
        blob: &BlobId,
        name: &str,
    ) -> Result<Option<T>, IndexerError> {
        let Err(DriveError::Damaged { cause, .. }) = &read else {
            return Ok(Some(read?));
        };
        let message = format!("{name}: {cause}");
        // The missing blob of an expired version is not damage.
        if self.damage.set(message.clone()).is_ok() && self.pipeline.drive.is_in_use(blob) {
            tracing::error!(path = %self.path, "a file was not read: {message}");
        }
        Ok(None)
    }

    /// Returns the outcome for a damaged file. It counts as interrupted, so it is neither cached
    /// nor reused.
    fn failure(&self, media_type: &str) -> Option<Outcome> {
        (self.damage.get()).map(|message| Outcome::interrupted(media_type, message.clone()))
    }

    /// Returns the media type that the name and the upload give.
    pub fn named_type(&self) -> String {
        valise_extractors::media_type(self.path.name(), self.content.declared_type.as_deref())
    }

    pub fn plan(&self, media_type: String) -> Result<ExtractionPlan, IndexerError> {
        let drive = &self.pipeline.drive;
        let of_folder = match Mapping::reads(&media_type) {
            true => drive.read(|reader| registry::mapping_of(reader, self.path))?,
            false => None,
        };
        let of_folder = of_folder.map(|named| self.mapping(named.name, named.blob.as_ref()));
        let of_folder = of_folder.transpose()?;
        let subject = FileInfo {
            media_type,
            url: self.iri.as_str(),
            transformations: (self.options.fetched.as_ref())
                .map_or(&[], |record| &record.transformations),
        };
        Ok(self.pipeline.registry().plan(subject, of_folder))
    }

    fn mapping(&self, name: String, blob: Option<&BlobId>) -> Result<Mapping, IndexerError> {
        let message = match blob {
            None => "its folder has no such file",
            Some(blob) => {
                let file = self.pipeline.drive.local_blob(blob);
                match self.unless_damaged(file, blob, &format!("the mapping {name}"))? {
                    Some(file) => return Ok(Mapping::read(name, File::open(&*file))),
                    None => "it is damaged",
                }
            }
        };
        let query = Err(message.to_owned());
        Ok(Mapping { name, query })
    }
}
