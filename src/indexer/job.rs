//! Reads one resource and prepares its graphs for the writer.

use std::fs::File;
use std::mem;
use std::sync::atomic::Ordering;
use std::sync::mpsc::{self, Receiver};

use oxrdf::NamedNode;

use super::cache::ANY_FILE;
use super::entry::{Data, Entry, Fingerprint};
use super::ledger::Job;
use super::writer::{Landing, Order, Reading};
use super::{Indexer, IndexerError};
use crate::describe;
use crate::drive::{Content, Counter, Resource};
use crate::graph::GraphId;
use crate::outcome::{Outcome, Status};
use crate::published::Published;
use crate::registry::{Mapping, Plan};
use crate::sink::Syntax;
use crate::terms::Triples;
use crate::worker::{Task, TaskKind};

/// RDF larger than this is left to the bulk lane.
const QUICK_LOAD_BYTES: u64 = 1 << 20;
/// What one transaction takes of a large graph. A small file may wait for one such.
const FILL_BYTES: usize = 4 << 20;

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

pub fn prepare(indexer: &Indexer, job: &Job, in_bulk_lane: bool) -> Result<Landing, Stop> {
    let (as_of, resource, properties) = indexer.drive.read(|reader| {
        Ok((
            reader.counter(Counter::Position)?,
            reader.find_by_id(job.id)?,
            reader.properties(job.id)?,
        ))
    })?;
    let resource = resource.filter(|it| !it.scratch).ok_or(Stop::Superseded)?;
    let published = Published::of(&properties);
    let iri = indexer.base.iri(&resource);
    let work = Work {
        indexer,
        job,
        resource: &resource,
        iri: &iri,
        in_bulk_lane,
    };

    let (mut data, mut reading) = (None, None);
    if let Some(content) = &resource.content {
        let blob = indexer.drive.blob_path(&content.blob);
        if let Some(syntax) =
            Syntax::in_sink(&resource.path, content.declared_type.as_deref(), &blob)
        {
            (data, reading) = Some(work.load(content, syntax)?).unzip();
        } else {
            reading = Some(work.extract(content, &published)?);
        }
    }
    let shared_graph = reading
        .as_ref()
        .filter(|_| data.is_none())
        .map(|it| it.graph);
    let entry = Entry {
        stamp: Fingerprint::stamp(&resource, &indexer.base),
        recipe: job.recipe,
        iri: Fingerprint::of(iri.as_str()),
        description: shared_graph.unwrap_or_else(|| indexer.index.new_graph()),
        data,
        outcome: reading.as_ref().map(|it| it.outcome.clone()),
        triples: 0,
    };
    let mut description = Triples::default();
    describe::resource(&resource, &indexer.base, &mut description);
    published.describe(iri.as_ref(), &mut description);
    Ok(Landing {
        id: job.id,
        as_of,
        iri,
        entry,
        description,
        reading,
    })
}

struct Work<'a> {
    indexer: &'a Indexer,
    job: &'a Job,
    resource: &'a Resource,
    iri: &'a NamedNode,
    in_bulk_lane: bool,
}

impl Work<'_> {
    fn load(&self, content: &Content, syntax: Syntax) -> Result<(Data, Reading), Stop> {
        let base = &self.indexer.base;
        let media_type = syntax.media_type().to_owned();
        let mapping = self.plan(media_type.clone())?.into_first_mapping();
        let method = (syntax, &mapping, self.job.recipe);
        let source = Fingerprint::of((&content.blob, base.as_str(), method));
        if let Some((data, outcome)) = self.loaded_before(source) {
            let (graph, outcome) = (data.graph, outcome.clone());
            return Ok((
                data.clone(),
                Reading {
                    graph,
                    rest: Triples::default(),
                    outcome,
                },
            ));
        }
        if content.size > QUICK_LOAD_BYTES && !self.in_bulk_lane {
            return Err(Stop::TooLarge);
        }
        let (mut filler, mut uses_base) = (self.filler(), mapping.is_some());
        let blob = self.indexer.drive.blob_path(&content.blob);
        let kind = mapping.map_or(TaskKind::Load(syntax), |mapping| TaskKind::Map {
            media_type,
            mapping,
            in_sink: true,
        });
        let task = Task::new(&blob, self.iri.as_str(), kind);
        let outcome = self.indexer.workers.run(&task, |triples| {
            uses_base = uses_base || triples.mentions(base.origin());
            filler.push(&triples)
        })?;
        let reading = filler.finish(outcome)?;

        Ok((
            Data {
                graph: reading.graph,
                source,
                uses_base,
            },
            reading,
        ))
    }

    /// A graph outlives a move or a new tag, unless its triples depend on where the file is.
    fn loaded_before(&self, source: Fingerprint) -> Option<(&Data, &Outcome)> {
        let earlier = self
            .job
            .earlier
            .as_ref()
            .filter(|earlier| !earlier.was_interrupted())?;
        let same_place = earlier.iri == Fingerprint::of(self.iri.as_str());
        let fits = |data: &&Data| data.source == source && (same_place || !data.uses_base);
        earlier
            .data
            .as_ref()
            .filter(fits)
            .zip(earlier.outcome.as_ref())
    }

    fn extract(&self, content: &Content, published: &Published) -> Result<Reading, Stop> {
        let declared = content.declared_type.as_deref();
        let media_type = valise_extractors::media_type(self.resource.path.name(), declared);
        let plan = self.plan(media_type)?;
        let iri = if plan.needs_url() {
            self.iri.as_str()
        } else {
            ANY_FILE
        };
        let slot = (self.indexer.cache).slot(self.job.recipe, &content.blob, (&plan, iri));
        let ours = |triples: Triples| {
            published.overrule(
                self.iri.as_ref(),
                triples.rebased(ANY_FILE, self.iri.as_str()),
            )
        };

        let mut filler = self.filler();
        if let Some(outcome) = slot.replay(|triples| filler.push(&ours(triples)))? {
            return filler.finish(outcome);
        }
        filler.discard();
        let mut recording = slot.record();
        let blob = self.indexer.drive.blob_path(&content.blob);
        let outcome = plan.run(&self.indexer.workers, &blob, iri, |triples| {
            recording.add(&triples);
            filler.push(&ours(triples))
        })?;
        recording.finish(&outcome);
        filler.finish(outcome)
    }

    fn plan(&self, media_type: String) -> Result<Plan, Stop> {
        let drive = &self.indexer.drive;
        let of_folder = match Mapping::reads(&media_type) {
            true => drive.read(|reader| reader.mapping_of(&self.resource.path))?,
            false => None,
        };
        let of_folder = of_folder.map(|it| match it.blob {
            Some(blob) => Mapping::read(it.name, File::open(drive.blob_path(&blob))),
            None => Mapping {
                name: it.name,
                query: Err("its folder has no such file".to_owned()),
            },
        });
        let registry = self.indexer.workers.settings().registry();
        Ok(registry.plan(media_type, self.iri.as_str(), of_folder))
    }

    fn filler(&self) -> Filler<'_> {
        Filler {
            work: self,
            graph: None,
            buffer: Triples::default(),
            in_flight: None,
        }
    }
}

/// Fills a graph that no one sees yet. Dropped unfinished, it has that graph swept.
struct Filler<'a> {
    work: &'a Work<'a>,
    /// Once a part has gone to the writer.
    graph: Option<GraphId>,
    buffer: Triples,
    /// Hears when the last part is committed. Parsing goes on meanwhile.
    in_flight: Option<Receiver<()>>,
}

impl Filler<'_> {
    fn push(&mut self, triples: &Triples) -> Result<(), Stop> {
        self.buffer.append(triples);
        if self.buffer.size() < FILL_BYTES {
            return Ok(());
        }
        if self.work.job.superseded.load(Ordering::Relaxed) {
            return Err(Stop::Superseded);
        }
        self.await_commit()?;
        let indexer = self.work.indexer;
        let graph = *self.graph.get_or_insert_with(|| indexer.index.new_graph());
        let (committed, in_flight) = mpsc::channel();
        self.in_flight = Some(in_flight);
        Ok(indexer.order(Order::Fill {
            graph,
            triples: mem::take(&mut self.buffer),
            committed,
        })?)
    }

    /// A file that failed gives no triples, whatever came before the fault.
    fn finish(mut self, outcome: Outcome) -> Result<Reading, Stop> {
        if outcome.status == Status::Failed {
            self.discard();
        }
        self.await_commit()?;
        let graph = self
            .graph
            .take()
            .unwrap_or_else(|| self.work.indexer.index.new_graph());
        Ok(Reading {
            graph,
            rest: mem::take(&mut self.buffer),
            outcome,
        })
    }

    fn discard(&mut self) {
        // Whether or not the last part was committed, the sweep must come after it.
        let _ = self.await_commit();
        self.buffer = Triples::default();
        if let Some(graph) = self.graph.take() {
            self.work.indexer.ledger.lock().chores.graphs.insert(graph);
        }
    }

    fn await_commit(&mut self) -> Result<(), IndexerError> {
        let heard = self
            .in_flight
            .take()
            .map_or(Ok(()), |in_flight| in_flight.recv());
        heard.map_err(|_| IndexerError::NotWritten)
    }
}

impl Drop for Filler<'_> {
    fn drop(&mut self) {
        self.discard();
    }
}
