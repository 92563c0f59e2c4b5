//! Loads a file's triples into graphs that are not visible yet. If the loader is dropped
//! unfinished, its graphs are marked as garbage.

use std::mem;
use std::sync::atomic::Ordering;

use valise_rdf::outcome::Outcome;
use valise_rdf::terms::Triples;
use valise_store::quads::{BulkLoad, GraphFamily};

use crate::job::{JobContext, JobError};
use crate::source::{TripleReceiver, keeps_triples};
use crate::writer::ParsedContent;

/// Up to this size, a file's triples are written in the same transaction as its description.
const SMALL_BYTES: usize = 1 << 20;
/// A small file that expands to more than this is moved to the bulk lane.
const QUICK_LOAD_BYTES: usize = 8 << 20;
/// The fraction of a load's time that is spent parsing. The rest is spent writing the quads.
const PARSE_FRACTION: f64 = 0.6;

pub struct GraphLoader<'a> {
    work: &'a JobContext<'a>,
    /// The media type, if the file is loaded as data rather than extracted.
    loading: Option<String>,
    /// Whether any IRI received so far may depend on the file's path.
    pub uses_base: bool,
    has_foreign_iris: bool,
    buffer: Triples,
    load: Option<BulkLoad<'a>>,
    bytes: usize,
}

impl<'a> GraphLoader<'a> {
    pub fn new(work: &'a JobContext<'a>, loading: Option<String>) -> Self {
        Self {
            work,
            loading,
            uses_base: false,
            has_foreign_iris: false,
            buffer: Triples::default(),
            load: None,
            bytes: 0,
        }
    }

    /// Completes the load.
    pub fn finish(mut self, outcome: Outcome) -> Result<ParsedContent, JobError> {
        if !keeps_triples(&outcome, self.loading.is_some()) {
            self.discard();
        }
        let (work, loading) = (self.work, self.loading.take());
        if let Some(load) = &mut self.load {
            load.finish(|written| {
                let done = PARSE_FRACTION + (1.0 - PARSE_FRACTION) * written;
                checkpoint(work, loading.as_deref(), done)
            })?;
        }
        let family = match self.load.take() {
            Some(load) => load.family.clone(),
            None => GraphFamily::of(work.indexer.index.new_graph()),
        };
        Ok(ParsedContent {
            family,
            rest: mem::take(&mut self.buffer),
            removed: None,
            has_foreign_iris: self.has_foreign_iris,
            outcome,
        })
    }
}

fn checkpoint(work: &JobContext<'_>, loading: Option<&str>, done: f64) -> Result<(), JobError> {
    if work.job.superseded.load(Ordering::Relaxed) {
        return Err(JobError::Superseded);
    }
    match loading.filter(|_| work.in_bulk_lane) {
        Some(media_type) => Ok(work.report_progress(media_type, done)?),
        None => Ok(()),
    }
}

impl TripleReceiver for GraphLoader<'_> {
    type Error = JobError;

    fn push(&mut self, mut triples: Triples, read: f64) -> Result<(), JobError> {
        let work = self.work;
        self.bytes += triples.size();
        if self.loading.is_none() {
            triples = work.published.remove_overridden(work.iri.as_ref(), triples);
        } else if self.bytes > QUICK_LOAD_BYTES && !work.in_bulk_lane {
            return Err(JobError::TooLarge);
        } else {
            self.uses_base = self.uses_base || triples.mentions(work.indexer.base.origin());
        }
        self.has_foreign_iris = self.has_foreign_iris || work.has_foreign_iris(&triples);
        checkpoint(work, self.loading.as_deref(), PARSE_FRACTION * read)?;
        if let Some(load) = &mut self.load {
            return Ok(load.push(&triples)?);
        }
        self.buffer.append(&triples);
        if self.buffer.size() > SMALL_BYTES {
            let load = self.load.insert(work.indexer.index.begin_load()?);
            load.push(&mem::take(&mut self.buffer))?;
        }
        Ok(())
    }

    fn discard(&mut self) {
        self.buffer = Triples::default();
        if let Some(graphs) = self.load.take().map(|load| load.family.graphs()) {
            self.work.indexer.tracker.lock().garbage.graphs |= graphs;
        }
    }
}

impl Drop for GraphLoader<'_> {
    fn drop(&mut self) {
        self.discard();
    }
}
