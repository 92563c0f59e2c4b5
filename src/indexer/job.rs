//! Reads one resource and prepares its graphs for the writer.

use std::cell::Cell;
use std::time::{Duration, Instant};

use oxrdf::NamedNode;
use valise_drive::{Counter, Property, Resource};
use valise_ingest::address::{IriScope, META};
use valise_ingest::published::Published;
use valise_ingest::worker::TaskKind;
use valise_ingest::{describe, shapes};
use valise_rdf::outcome::{Outcome, Status};
use valise_rdf::terms::{self, Triples};
use valise_store::quads::GraphFamily;

use crate::entry::{Fingerprint, IndexEntry, SinkData};
use crate::graph_loader::GraphLoader;
use crate::sidecars::SidecarTriples;
use crate::source::Source;
use crate::tracker::Job;
use crate::writer::{ParsedContent, PendingCommit};
use crate::{Indexer, IndexerError, ShapesCheck, sidecars};

/// A sink file larger than this is moved to the bulk lane.
pub const QUICK_FILE_BYTES: u64 = 1 << 20;
const PROGRESS_INTERVAL: Duration = Duration::from_secs(1);

/// The reason why a job ended without a commit.
pub enum JobError {
    /// The resource has changed since the job began.
    Superseded,
    TooLarge,
    Failed(IndexerError),
}

impl<E: Into<IndexerError>> From<E> for JobError {
    fn from(error: E) -> Self {
        Self::Failed(error.into())
    }
}

/// The state of one running job.
pub struct JobContext<'a> {
    pub indexer: &'a Indexer,
    pub job: &'a Job,
    pub resource: &'a Resource,
    pub iri: NamedNode,
    pub published: Published,
    properties: &'a [Property],
    sha256: Option<String>,
    pub in_bulk_lane: bool,
    /// When load progress was last reported.
    last_report: Cell<Option<Instant>>,
}

pub fn prepare(
    indexer: &Indexer,
    job: &Job,
    in_bulk_lane: bool,
) -> Result<PendingCommit, JobError> {
    let (as_of, shapes, sidecar, resource, properties) = indexer.drive.read(|reader| {
        let (as_of, resource) = (
            reader.counter(Counter::Position)?,
            reader.find_by_id(job.id)?,
        );
        let file = resource.as_ref().filter(|resource| !resource.is_folder());
        Ok((
            as_of,
            file.map_or(Ok(Vec::new()), |file| shapes::of_file(reader, &file.path))?,
            resource
                .as_ref()
                .map_or(Ok(None), |resource| sidecars::find(reader, resource))?,
            resource,
            reader.properties(job.id)?,
        ))
    })?;
    let resource = resource
        .filter(|resource| !resource.scratch)
        .ok_or(JobError::Superseded)?;
    let was_pending = job
        .earlier
        .as_ref()
        .is_some_and(|entry| entry.pending.is_some());
    let work = JobContext {
        indexer,
        job,
        resource: &resource,
        iri: indexer.base.iri(&resource),
        published: Published::of(&properties),
        properties: &properties,
        sha256: indexer.pipeline.sha256(&resource)?,
        in_bulk_lane,
        last_report: Cell::new(was_pending.then(Instant::now)),
    };

    let (mut data, mut reading, mut graph_name, mut empty_extraction) = (None, None, None, None);
    let (mut body, mut awaits_ocr, mut named_type) = (None, None, None);
    if let Some(content) = &resource.content {
        let source = Source::new(
            &indexer.pipeline,
            &resource.path,
            content,
            resource.uploaders(),
        )?;
        let loaded = source.load_task()?.map(|kind| work.load(&source, kind));
        (data, reading) = loaded.transpose()?.flatten().unzip();
        if reading.is_none() {
            work.write_out(&source)?;
            let mut loader = GraphLoader::new(&work, None);
            let mut outcome;
            (outcome, empty_extraction) =
                source.extract(job.recipe.common, job.earlier.as_ref(), &mut loader)?;
            let text = source.plan_text(job.recipe.common, &mut outcome)?;
            empty_extraction = empty_extraction.filter(|_| !text.has_changed_outcome);
            (body, awaits_ocr) = (text.body, text.awaits_ocr.then(|| content.blob.clone()));
            if let Some(body) = &body {
                let bodies = &mut indexer.tracker.lock().bodies;
                // Try the body again, since this write may have repaired the content.
                bodies.failed.remove(&body.key);
                source
                    .text
                    .take()
                    .into_iter()
                    .for_each(|text| bodies.hold(body.key, text));
            }
            let extracted = reading.insert(loader.finish(outcome)?);
            if source.fail_if_packed(&mut extracted.outcome) {
                empty_extraction = None;
            }
        }
        if let Some(reading) = reading
            .as_mut()
            .filter(|_| source.options.fetched.is_some())
        {
            source.warn_of_unregistered_transformations(&mut reading.outcome);
            // A fetched URL's graph holds only what the URL serves, not the description of the
            // local copy.
            data.get_or_insert_with(|| SinkData::of(reading.family.clone()));
        }
        if let Some(reading) = &mut reading {
            let validate = |check: ShapesCheck<'_>| {
                check.run_on_parsed(
                    &indexer.index.snapshot()?,
                    &resource,
                    data.is_none().then_some(&properties[..]),
                    reading,
                )
            };
            reading.outcome.validation = indexer
                .pipeline
                .check_against(shapes)?
                .map(validate)
                .transpose()?
                .map(Box::new);
        }
        graph_name = source.graph_name(data.is_some());
        named_type = source
            .options
            .fetched
            .is_none()
            .then(|| source.named_type());
    }
    if work.last_report.get().is_some()
        && let Err(error) = indexer.drive.record_indexed(job.id)
    {
        tracing::warn!("the end of a load could not be recorded in the change feed: {error}");
    }
    let shared_graph = reading
        .as_ref()
        .filter(|_| data.is_none())
        .map(|reading| reading.family.main);
    let (sidecar, from_sidecar) = sidecar
        .map(|file| work.read_sidecar(&file))
        .transpose()?
        .unzip();
    let from_sidecar = from_sidecar
        .zip(reading.as_mut().filter(|_| data.is_none()))
        .map(|(added, reading)| SidecarTriples::replacing(added, &mut reading.rest));
    let credit = describe::credit(&resource, &indexer.base);
    let mut entry = IndexEntry {
        stamp: work.stamp(),
        path: resource.path.clone(),
        root: resource.root,
        readers: Fingerprint::default(),
        named_type,
        recipe: job.recipe.common,
        iri: Some(Fingerprint::of(work.iri.as_str())),
        description: shared_graph.unwrap_or_else(|| indexer.index.new_graph()),
        credit: (credit.size() > 0).then(|| indexer.index.new_graph()),
        has_foreign_iris: reading
            .as_ref()
            .is_some_and(|reading| reading.has_foreign_iris),
        has_custom_name: graph_name.is_some(),
        data,
        outcome: reading.as_ref().map(|reading| reading.outcome.clone()),
        empty_extraction,
        body,
        awaits_ocr,
        sidecar,
        triples: 0,
        pending: None,
    };
    entry.readers = job.recipe.readers(&entry);
    Ok(PendingCommit {
        id: job.id,
        as_of,
        entry,
        description: work.description(),
        credit,
        from_sidecar: from_sidecar.unwrap_or_default(),
        reading,
        graph_name,
        iri: work.iri,
    })
}

impl JobContext<'_> {
    /// Commits a description that shows the file as loading. Its previous data stays in place.
    pub fn report_progress(&self, media_type: &str, done: f64) -> Result<(), IndexerError> {
        let (indexer, earlier) = (self.indexer, self.job.earlier.as_ref());
        // If the file is only being reindexed, its description is still correct.
        let is_described = earlier.is_some_and(|entry| entry.stamp == self.stamp());
        if is_described
            || (self.last_report.get()).is_some_and(|last| last.elapsed() < PROGRESS_INTERVAL)
        {
            return Ok(());
        }
        self.last_report.set(Some(Instant::now()));
        let mut outcome = Outcome::new(Status::Pending, media_type);
        outcome.progress = (done * 100.0).min(99.0) as u8;
        let mut description = self.description();
        describe::outcome(self.iri.as_ref(), &outcome, 0, &mut description);
        let family = earlier.and_then(|entry| Some(entry.data.as_ref()?.family.clone()));
        let entry = IndexEntry {
            stamp: Fingerprint::default(),
            path: self.resource.path.clone(),
            root: self.resource.root,
            readers: Fingerprint::default(),
            named_type: None,
            recipe: self.job.recipe.common,
            iri: earlier.and_then(|entry| entry.iri),
            description: indexer.index.new_graph(),
            credit: None,
            has_foreign_iris: earlier.is_some_and(|entry| entry.has_foreign_iris),
            has_custom_name: family.is_some() && earlier.is_some_and(|entry| entry.has_custom_name),
            data: Some(SinkData::of(
                family.unwrap_or_else(|| GraphFamily::of(indexer.index.new_graph())),
            )),
            outcome: Some(outcome),
            empty_extraction: None,
            body: None,
            awaits_ocr: None,
            sidecar: None,
            triples: 0,
            pending: Some(self.stamp()),
        };
        let mut batch = indexer.index.batch()?;
        batch.add(&mut GraphFamily::of(entry.description), &description)?;
        batch.name(entry.description, &format!("{}{META}", self.iri.as_str()))?;
        batch.put_record(self.job.id, &postcard::to_stdvec(&entry)?)?;
        batch.commit()?;
        let mut tracker = indexer.tracker.lock();
        tracker.record_progress(self.job.id, entry);
        indexer.notify_progress(&tracker);
        Ok(())
    }

    /// Loads the file as data. Returns `None` if it turns out to hold none.
    fn load(
        &self,
        source: &Source<'_>,
        kind: TaskKind,
    ) -> Result<Option<(SinkData, ParsedContent)>, JobError> {
        let (base, content) = (&self.indexer.base, source.content);
        let may_be_listed = source.options.check_graph(base).is_ok();
        let source_url = source.options.fetched.as_ref().map(|record| &record.source);
        let method = Fingerprint::of((
            base.as_str(),
            &kind,
            may_be_listed,
            source_url,
            &source.options.contexts,
            self.job.recipe.common,
        ));
        if let Some(reused) = self.reuse(source, method)? {
            return Ok(Some(reused));
        }
        let (media_type, is_mapped) = (kind.media_type(), matches!(kind, TaskKind::Map { .. }));
        let media_type = media_type.to_owned();
        let mut loader = GraphLoader::new(self, Some(media_type.clone()));
        let loaded = match content.size <= QUICK_FILE_BYTES || self.in_bulk_lane {
            true => self
                .write_out(source)
                .and_then(|()| source.load(kind, &mut loader)),
            false => Err(JobError::TooLarge),
        };
        if let Err(JobError::TooLarge) = loaded {
            self.last_report.set(None);
            self.report_progress(&media_type, 0.0)?;
        }
        let Some(outcome) = loaded? else {
            return Ok(None);
        };
        // A graph name that is rejected here may be the file's own IRI at another path.
        let contexts = source.drive_contexts.take();
        let uses_base = loader.uses_base
            || is_mapped
            || outcome.status == Status::Failed
            || !contexts.is_empty()
            || !outcome.columns.is_empty();
        let reading = loader.finish(outcome)?;
        let data = SinkData {
            family: reading.family.clone(),
            version: Fingerprint::of(content.version()),
            method,
            setting: Fingerprint::setting(self.resource, base),
            is_patched: false,
            contexts,
            uses_base,
        };
        Ok(Some((data, reading)))
    }

    /// Writes out the patches of content that has to be read. That changes the row, and so ends the job.
    fn write_out(&self, source: &Source<'_>) -> Result<(), JobError> {
        match source.content.patches > 0 && source.write_out()?.is_some() {
            true => Err(JobError::Superseded),
            false => Ok(()),
        }
    }

    /// Returns whether any subject or object is a tag, or lies in another user's home. Inference can make an object a subject.
    pub fn has_foreign_iris(&self, triples: &Triples) -> bool {
        let home = self.resource.path.owner().map(IriScope::Home);
        let ends = triples
            .encoded()
            .flat_map(|quad| [quad.terms[0], quad.terms[2]]);
        ends.filter_map(terms::iri).any(|iri| {
            self.indexer
                .base
                .scope_of(iri)
                .is_some_and(|topic| Some(topic) != home)
        })
    }

    fn stamp(&self) -> Fingerprint {
        Fingerprint::stamp(self.resource, &self.indexer.base)
    }

    fn description(&self) -> Triples {
        describe::stored(
            self.resource,
            self.properties,
            self.sha256.as_deref(),
            &self.indexer.base,
        )
    }
}
