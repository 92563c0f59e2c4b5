//! Validates an upload before it is stored, and spools its triples so that it is not parsed twice.

use std::io::Seek;

use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use tempfile::SpooledTempFile;
use valise_drive::{Caller, DrivePath, NewBlob, Uploaders};
use valise_ingest::sink::{OnError, SinkOptions, Syntax};
use valise_ingest::worker::{Task, TaskKind, frames};
use valise_rdf::outcome::{Outcome, Status};

use crate::contexts::ContextSearch;
use crate::entry::Fingerprint;
use crate::source::TripleReceiver;
use crate::{Indexer, IndexerError};

const MAX_MEMORY_BYTES: usize = 256 << 10;
/// A spool may use the free disk space divided by this. A larger file is parsed again.
const FREE_SPACE_DIVISOR: u64 = 16;

/// Spooled triples, keyed by the content, its IRI and its load task.
#[derive(Default)]
pub(crate) struct Spools(Mutex<FxHashMap<Fingerprint, SpooledTempFile>>);

/// A validated upload. Its triples stay spooled until a load takes them or this is dropped.
pub struct CheckedUpload<'a> {
    pub outcome: Outcome,
    spools: &'a Spools,
    key: Fingerprint,
}

/// Content that is about to be stored.
pub struct NewUpload<'a> {
    pub path: &'a DrivePath,
    pub blob: &'a NewBlob,
    pub syntax: Syntax,
    pub declared_type: Option<&'a str>,
    pub caller: &'a Caller,
}

impl Indexer {
    /// Parses an upload as if it were stored, and stops at the first error that is not skipped.
    pub fn check(&self, upload: &NewUpload<'_>) -> Result<CheckedUpload<'_>, IndexerError> {
        let NewUpload { path, blob, .. } = *upload;
        let options = self.drive.read(|reader| SinkOptions::of(path, reader))?;
        let mut settings = options.load_settings(upload.syntax, upload.declared_type, &self.base);
        let iri = options.base_iri(path, &self.base);
        let key = Fingerprint::of((&blob.id, iri.as_str(), TaskKind::Load(settings.clone())));
        if settings.on_error == OnError::Salvage {
            settings.on_error = OnError::Stop;
        }
        let mut spool = Some(tempfile::spooled_tempfile_in(
            MAX_MEMORY_BYTES,
            self.drive.spool_folder(),
        ));
        let mut room = self.drive.free_space()? / FREE_SPACE_DIVISOR;
        let uploaders = &Uploaders::of(upload.caller);
        let search = ContextSearch {
            pipeline: &self.pipeline,
            path,
            blob: &blob.id,
            options: &options,
            uploaders,
            may_fetch: true,
        };
        let (outcome, _) = search.load(&mut settings, |settings| {
            // The load must look for the contexts itself, to know what the file depends on.
            spool.take_if(|_| {
                settings
                    .contexts
                    .as_ref()
                    .is_some_and(|contexts| !contexts.is_empty())
            });
            let task = Task::new(blob.path(), iri.as_str(), TaskKind::Load(settings.clone()));
            self.workers().run(&task, |triples| {
                room = room.saturating_sub(triples.size() as u64);
                spool.take_if(|spool| room == 0 || frames::write_triples(spool, &triples).is_err());
                Ok::<_, IndexerError>(())
            })
        })?;
        if let Some(mut spool) = spool
            && matches!(outcome.status, Status::Loaded | Status::Partial)
            && frames::write_value(&mut spool, &outcome).is_ok()
        {
            self.pipeline.spools.0.lock().insert(key, spool);
        }
        Ok(CheckedUpload {
            outcome,
            spools: &self.pipeline.spools,
            key,
        })
    }
}

impl Spools {
    /// Passes the spooled triples to `receiver`. Returns `None` if the content must be parsed
    /// again. With `is_kept`, they can be replayed once more.
    pub fn replay<R: TripleReceiver>(
        &self,
        key: Fingerprint,
        is_kept: bool,
        receiver: &mut R,
    ) -> Result<Option<Outcome>, R::Error> {
        let Some(mut spool) = self.0.lock().remove(&key) else {
            return Ok(None);
        };
        let (size, mut read) = (spool.stream_position()?, 0);
        spool.rewind()?;
        let outcome = frames::replay(&mut spool, |triples| {
            read += triples.size();
            receiver.push(triples, read as f64 / size as f64)
        })?;
        if outcome.is_none() {
            receiver.discard();
        } else if is_kept {
            self.0.lock().insert(key, spool);
        }
        Ok(outcome)
    }
}

impl Drop for CheckedUpload<'_> {
    fn drop(&mut self) {
        // Freeing a large file takes time, so it is dropped outside the lock.
        let unused = self.spools.0.lock().remove(&self.key);
        drop(unused);
    }
}
