//! Validates an upload before it is stored, and spools its triples so that it is not parsed twice.

use std::io::{self, Seek};

use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use tempfile::SpooledTempFile;
use valise_drive::{DrivePath, NewBlob};
use valise_ingest::sink::{SinkOptions, Syntax};
use valise_ingest::worker::{Task, TaskKind, frames};
use valise_rdf::outcome::{Outcome, Status};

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

impl Indexer {
    /// Parses `content` as if it were stored at `path`.
    pub fn check(
        &self,
        path: &DrivePath,
        content: &NewBlob,
        syntax: Syntax,
    ) -> Result<CheckedUpload<'_>, IndexerError> {
        let options = self.drive.read(|reader| SinkOptions::of(path, reader))?;
        let kind = TaskKind::Load(options.load_settings(syntax, &self.base));
        let iri = options.base_iri(path, &self.base);
        let key = Fingerprint::of((&content.id, iri.as_str(), &kind));
        let mut spool = Some(tempfile::spooled_tempfile_in(
            MAX_MEMORY_BYTES,
            self.drive.spool_folder(),
        ));
        let mut room = self.drive.free_space()? / FREE_SPACE_DIVISOR;
        let task = Task::new(content.path(), iri.as_str(), kind);
        let outcome = self.workers().run(&task, |triples| {
            room = room.saturating_sub(triples.size() as u64);
            spool.take_if(|spool| room == 0 || frames::write_triples(spool, &triples).is_err());
            Ok::<_, io::Error>(())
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
    /// again.
    pub fn replay<R: TripleReceiver>(
        &self,
        key: Fingerprint,
        receiver: &mut R,
    ) -> Result<Option<Outcome>, R::Error> {
        let Some(mut spool) = self.0.lock().remove(&key) else {
            return Ok(None);
        };
        let (size, mut read) = (spool.stream_position()?, 0);
        spool.rewind()?;
        let outcome = frames::replay(spool, |triples| {
            read += triples.size();
            receiver.push(triples, read as f64 / size as f64)
        })?;
        if outcome.is_none() {
            receiver.discard();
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
