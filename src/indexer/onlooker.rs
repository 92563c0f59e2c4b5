//! Lets a command learn what became of files, whether or not a server is running.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use super::entry::{Entry, Fingerprint};
use super::{IndexLock, Indexer, IndexerError, last_base_url};
use crate::address::BaseUrl;
use crate::drive::{Drive, DrivePath, ResourceId};
use crate::graph::Index;
use crate::outcome::Outcome;
use crate::settings::WorkerSettings;

const POLL: Duration = Duration::from_millis(50);

pub struct Onlooker<'a> {
    drive: &'a Drive,
    base: BaseUrl,
    writer: Writer,
}

enum Writer {
    /// The server's index, which is only read here.
    Server {
        index: Box<Index>,
        data: PathBuf,
    },
    ThisProcess(Arc<Indexer>),
}

impl<'a> Onlooker<'a> {
    pub fn open(
        drive: &'a Arc<Drive>,
        data: &Path,
        workers: WorkerSettings,
    ) -> Result<Self, IndexerError> {
        let base = last_base_url(data);
        let writer = match IndexLock::take(data)? {
            Some(lock) => Writer::ThisProcess(Indexer::start(
                lock,
                Arc::clone(drive),
                base.clone(),
                workers,
            )?),
            None => Writer::Server {
                index: Box::new(Index::open(&data.join("index"))?),
                data: data.to_owned(),
            },
        };
        Ok(Self {
            drive,
            base,
            writer,
        })
    }

    /// `None` for what has no outcome: a folder, a scratch file, or a file that is gone.
    pub fn await_outcome(
        &self,
        id: ResourceId,
    ) -> Result<Option<(DrivePath, Outcome)>, IndexerError> {
        let index = match &self.writer {
            Writer::Server { index, .. } => index,
            Writer::ThisProcess(indexer) => &indexer.index,
        };
        loop {
            let resource = self.drive.read(|reader| reader.find_by_id(id))?;
            let Some(resource) = resource.filter(|it| !it.scratch) else {
                return Ok(None);
            };
            let entry = index
                .snapshot()?
                .record(id)?
                .map(postcard::from_bytes::<Entry>)
                .transpose()?;
            if let Some(entry) =
                entry.filter(|it| it.stamp == Fingerprint::stamp(&resource, &self.base))
            {
                return Ok(entry.outcome.map(|outcome| (resource.path, outcome)));
            }
            if let Writer::Server { data, .. } = &self.writer
                && IndexLock::take(data)?.is_some()
            {
                return Err(IndexerError::ServerStopped);
            }
            thread::sleep(POLL);
        }
    }
}
