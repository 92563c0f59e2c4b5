//! Reads one resource and prepares its graphs for the writer.

use std::cell::Cell;
use std::time::{Duration, Instant};

use oxrdf::NamedNode;
use valise_drive::{Counter, Property, Resource};
use valise_ingest::address::META;
use valise_ingest::describe;
use valise_ingest::published::Published;
use valise_ingest::worker::TaskKind;
use valise_rdf::outcome::{Outcome, Status};
use valise_rdf::terms::Triples;
use valise_store::quads::Family;

use crate::bodies::BodySource;
use crate::entry::{Data, Entry, Fingerprint};
use crate::graph_loader::GraphLoader;
use crate::source::Source;
use crate::tracker::Job;
use crate::writer::{PendingCommit, Reading};
use crate::{Indexer, IndexerError};

/// A larger file in a sink is left to the bulk lane.
const QUICK_FILE_BYTES: u64 = 1 << 20;
const BETWEEN_NOTES: Duration = Duration::from_secs(1);

pub enum Stop {
    /// The resource has changed since the job began.
    Superseded,
    TooLarge,
    Failed(IndexerError),
}

impl<E: Into<IndexerError>> From<E> for Stop {
    fn from(error: E) -> Self {
        Self::Failed(error.into())
    }
}

pub struct Work<'a> {
    pub indexer: &'a Indexer,
    pub job: &'a Job,
    pub resource: &'a Resource,
    pub iri: NamedNode,
    pub published: Published,
    properties: &'a [Property],
    sha256: Option<String>,
    pub in_bulk_lane: bool,
    /// When its progress was last told.
    noted: Cell<Option<Instant>>,
}

pub fn prepare(indexer: &Indexer, job: &Job, in_bulk_lane: bool) -> Result<PendingCommit, Stop> {
    let (as_of, resource, properties) = indexer.drive.read(|reader| {
        Ok((
            reader.counter(Counter::Position)?,
            reader.find_by_id(job.id)?,
            reader.properties(job.id)?,
        ))
    })?;
    let resource = resource.filter(|it| !it.scratch).ok_or(Stop::Superseded)?;
    let was_pending = job.earlier.as_ref().is_some_and(|it| it.pending.is_some());
    let work = Work {
        indexer,
        job,
        resource: &resource,
        iri: indexer.base.iri(&resource),
        published: Published::of(&properties),
        properties: &properties,
        sha256: indexer.readers.sha256(&resource)?,
        in_bulk_lane,
        noted: Cell::new(was_pending.then(Instant::now)),
    };

    let (mut data, mut reading, mut listed_as, mut barren) = (None, None, None, None);
    let mut body = None;
    if let Some(content) = &resource.content {
        let source = Source::new(&indexer.readers, &resource.path, content)?;
        let loaded = source.load_task()?.map(|kind| work.load(&source, kind));
        (data, reading) = loaded.transpose()?.flatten().unzip();
        if reading.is_none() {
            let mut filler = GraphLoader::new(&work, None);
            let outcome;
            (outcome, barren) = source.extract(job.recipe, job.earlier.as_ref(), &mut filler)?;
            // An extractor that is switched off says so, where one that is lacking says nothing.
            let is_read = match outcome.status {
                Status::Unsupported => outcome.message.is_none(),
                status => matches!(status, Status::Extracted | Status::Partial),
            };
            body = (is_read && valise_extractors::has_body(&outcome.media_type))
                .then(|| BodySource::new(&content.blob, &outcome.media_type, job.recipe));
            if let Some(body) = &body {
                // Its text gets another try, since this write may have mended the content.
                indexer.tracker.lock().bodies.broken.remove(&body.key);
            }
            reading = Some(filler.finish(outcome)?);
        }
        if let Some(reading) = reading
            .as_mut()
            .filter(|_| source.options.fetched.is_some())
        {
            source.warn_of_transformations(&mut reading.outcome);
            // The graph of a URL holds what is there, and nothing of our copy.
            data.get_or_insert_with(|| Data {
                family: reading.family.clone(),
                source: Fingerprint::default(),
                uses_base: true,
            });
        }
        listed_as = source.listed_as(data.is_some());
    }
    if work.noted.get().is_some()
        && let Err(error) = indexer.drive.note_indexed(job.id)
    {
        tracing::warn!("the change feed could not be told of a load's end: {error}");
    }
    let shared_graph = reading
        .as_ref()
        .filter(|_| data.is_none())
        .map(|it| it.family.main);
    let credit = describe::credit(&resource, &indexer.base);
    let entry = Entry {
        stamp: work.stamp(),
        recipe: job.recipe,
        iri: Some(Fingerprint::of(work.iri.as_str())),
        description: shared_graph.unwrap_or_else(|| indexer.index.new_graph()),
        credit: (credit.size() > 0).then(|| indexer.index.new_graph()),
        has_claims: reading.as_ref().is_some_and(|reading| reading.has_claims),
        has_given_name: listed_as.is_some(),
        data,
        outcome: reading.as_ref().map(|it| it.outcome.clone()),
        barren,
        body,
        triples: 0,
        pending: None,
    };
    Ok(PendingCommit {
        id: job.id,
        as_of,
        entry,
        description: work.description(),
        credit,
        reading,
        listed_as,
        iri: work.iri,
    })
}

impl Work<'_> {
    /// Says in the file's description that it is loading, while its earlier data stays in place.
    pub fn note_progress(&self, media_type: &str, done: f64) -> Result<(), IndexerError> {
        let (indexer, earlier) = (self.indexer, self.job.earlier.as_ref());
        // Where a file is only read again, its description still holds.
        let is_described = earlier.is_some_and(|it| it.stamp == self.stamp());
        if is_described || (self.noted.get()).is_some_and(|it| it.elapsed() < BETWEEN_NOTES) {
            return Ok(());
        }
        self.noted.set(Some(Instant::now()));
        let mut outcome = Outcome::new(Status::Pending, media_type);
        outcome.progress = (done * 100.0).min(99.0) as u8;
        let mut description = self.description();
        describe::outcome(self.iri.as_ref(), &outcome, 0, &mut description);
        let family = earlier.and_then(|it| Some(it.data.as_ref()?.family.clone()));
        let entry = Entry {
            stamp: Fingerprint::default(),
            recipe: self.job.recipe,
            iri: earlier.and_then(|it| it.iri),
            description: indexer.index.new_graph(),
            credit: None,
            has_claims: earlier.is_some_and(|entry| entry.has_claims),
            has_given_name: family.is_some() && earlier.is_some_and(|entry| entry.has_given_name),
            data: Some(Data {
                family: family.unwrap_or_else(|| Family::of(indexer.index.new_graph())),
                source: Fingerprint::default(),
                uses_base: true,
            }),
            outcome: Some(outcome),
            barren: None,
            body: None,
            triples: 0,
            pending: Some(self.stamp()),
        };
        let mut batch = indexer.index.batch()?;
        batch.add(&mut Family::of(entry.description), &description)?;
        batch.name(entry.description, &format!("{}{META}", self.iri.as_str()))?;
        batch.put_record(self.job.id, &postcard::to_stdvec(&entry)?)?;
        batch.commit()?;
        let mut tracker = indexer.tracker.lock();
        tracker.note(self.job.id, entry);
        indexer.announce(&tracker);
        Ok(())
    }

    /// `None` if the file turns out to hold no data.
    fn load(&self, source: &Source<'_>, kind: TaskKind) -> Result<Option<(Data, Reading)>, Stop> {
        let (base, content) = (&self.indexer.base, source.content);
        let may_be_listed = source.options.check_graph(base).is_ok();
        let source_url = source.options.fetched.as_ref().map(|it| &it.source);
        let method = (&kind, may_be_listed, source_url, self.job.recipe);
        let fingerprint = Fingerprint::of((&content.blob, base.as_str(), method));
        if let Some((data, outcome)) = self.loaded_before(fingerprint) {
            let reading = Reading {
                family: data.family.clone(),
                rest: Triples::default(),
                has_claims: (self.job.earlier.as_ref()).is_some_and(|entry| entry.has_claims),
                outcome: outcome.clone(),
            };
            return Ok(Some((data.clone(), reading)));
        }
        let (media_type, is_mapped) = (kind.media_type(), matches!(kind, TaskKind::Map { .. }));
        let media_type = media_type.to_owned();
        let mut filler = GraphLoader::new(self, Some(media_type.clone()));
        let loaded = match content.size <= QUICK_FILE_BYTES || self.in_bulk_lane {
            true => source.load(kind, &mut filler),
            false => Err(Stop::TooLarge),
        };
        if let Err(Stop::TooLarge) = loaded {
            self.noted.set(None);
            self.note_progress(&media_type, 0.0)?;
        }
        let Some(outcome) = loaded? else {
            return Ok(None);
        };
        // A name that is refused here may be the file's own elsewhere.
        let uses_base = filler.uses_base || is_mapped || outcome.status == Status::Failed;
        let reading = filler.finish(outcome)?;
        let data = Data {
            family: reading.family.clone(),
            source: fingerprint,
            uses_base,
        };
        Ok(Some((data, reading)))
    }

    /// A graph outlives a move or a new tag, unless its triples depend on where the file is.
    fn loaded_before(&self, source: Fingerprint) -> Option<(&Data, &Outcome)> {
        let earlier = self
            .job
            .earlier
            .as_ref()
            .filter(|earlier| !earlier.was_interrupted())?;
        let same_place = earlier.iri == Some(Fingerprint::of(self.iri.as_str()));
        let fits = |data: &&Data| data.source == source && (same_place || !data.uses_base);
        earlier
            .data
            .as_ref()
            .filter(fits)
            .zip(earlier.outcome.as_ref())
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
