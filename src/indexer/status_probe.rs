//! Reports the indexing status of files to a command, whether or not a server is running.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use crate::cataloguing::Record;
use crate::startup::INDEX_FOLDER;
use parking_lot::Mutex;
use valise_drive::{Drive, DrivePath, ResourceId};
use valise_ingest::address::BaseUrl;
use valise_ingest::registry::ExtractionConfig;
use valise_rdf::outcome::{Outcome, Status};
use valise_store::quads::{Index, Snapshot};

use crate::entry::{Fingerprint, IndexEntry};
use crate::{IndexLock, Indexer, IndexerError, last_base_url};

const POLL_INTERVAL: Duration = Duration::from_millis(50);

pub struct StatusProbe<'a> {
    drive: &'a Drive,
    base: BaseUrl,
    owner: IndexOwner,
}

pub struct FileReport {
    pub path: DrivePath,
    /// The result of reading the file, or `None` for a scratch file, which is never read.
    pub outcome: Option<Outcome>,
    pub triples: u64,
}

enum IndexOwner {
    /// A running server writes the index, and this process only reads it.
    Server {
        index: Mutex<Option<Index>>,
        data: PathBuf,
    },
    ThisProcess(Arc<Indexer>),
}

impl<'a> StatusProbe<'a> {
    pub fn open(
        drive: &'a Arc<Drive>,
        data: &Path,
        workers: ExtractionConfig,
    ) -> Result<Self, IndexerError> {
        let base = last_base_url(data);
        let owner = match IndexLock::take(data)? {
            Some(lock) => IndexOwner::ThisProcess(Indexer::start(
                lock,
                Arc::clone(drive),
                base.clone(),
                workers,
                None,
            )?),
            None => IndexOwner::Server {
                index: Mutex::new(Some(Index::open(&data.join(INDEX_FOLDER))?)),
                data: data.to_owned(),
            },
        };
        Ok(Self { drive, base, owner })
    }

    /// Returns a file's status, or `None` for a folder or a deleted file. A file that is not
    /// indexed yet is pending.
    pub fn status(&self, id: ResourceId) -> Result<Option<FileReport>, IndexerError> {
        let file = self.drive.read(|reader| reader.find_by_id(id))?;
        let Some(file) = file.filter(|found| !found.is_folder()) else {
            return Ok(None);
        };
        if file.scratch {
            return Ok(Some(FileReport {
                path: file.path,
                outcome: None,
                triples: 0,
            }));
        }
        let entry = IndexEntry::read(&self.snapshot()?, id)?;
        let entry = entry.filter(|entry| entry.describes(Fingerprint::stamp(&file, &self.base)));
        let (outcome, triples) = entry.map_or((None, 0), |entry| (entry.outcome, entry.triples));
        Ok(Some(FileReport {
            path: file.path,
            triples,
            outcome: outcome.or_else(|| Some(Outcome::new(Status::Pending, ""))),
        }))
    }

    /// Returns a resource's metadata once it is indexed, or `None` if it is gone.
    pub fn await_record(&self, id: ResourceId) -> Result<Option<Record>, IndexerError> {
        loop {
            let Some(resource) = self
                .drive
                .read(|reader| reader.find_by_id(id))?
                .filter(|found| !found.scratch)
            else {
                return Ok(None);
            };
            let (snapshot, stamp) = (self.snapshot()?, Fingerprint::stamp(&resource, &self.base));
            if let Some(entry) =
                IndexEntry::read(&snapshot, id)?.filter(|entry| entry.describes(stamp))
            {
                let graphs = entry
                    .sidecar_graphs()
                    .take(1)
                    .chain([entry.description])
                    .collect();
                let properties = self.drive.read(|reader| reader.properties(id))?;
                return Record::read(resource, properties, &snapshot, &graphs, &self.base)
                    .map(Some);
            }
            drop(snapshot);
            self.pause()?;
        }
    }

    /// Like [`Self::status`], but waits until the file is no longer pending.
    pub fn await_outcome(&self, id: ResourceId) -> Result<Option<FileReport>, IndexerError> {
        loop {
            match self.status(id)? {
                Some(FileReport {
                    outcome: Some(outcome),
                    ..
                }) if outcome.status == Status::Pending => {}
                settled => return Ok(settled),
            }
            self.pause()?;
        }
    }

    fn pause(&self) -> Result<(), IndexerError> {
        if let IndexOwner::Server { data, .. } = &self.owner
            && IndexLock::take(data)?.is_some()
        {
            return Err(IndexerError::ServerStopped);
        }
        thread::sleep(POLL_INTERVAL);
        Ok(())
    }

    fn snapshot(&self) -> Result<Snapshot, IndexerError> {
        match &self.owner {
            IndexOwner::ThisProcess(indexer) => Ok(indexer.index.snapshot()?),
            IndexOwner::Server { index, data } => {
                let mut open = index.lock();
                // The server rewrites the index after an erasure.
                let current = open
                    .take()
                    .filter(|index| index.is_replaced().is_ok_and(|is_replaced| !is_replaced));
                let current = current.map_or_else(|| Index::open(&data.join(INDEX_FOLDER)), Ok)?;
                Ok(open.insert(current).snapshot()?)
            }
        }
    }
}

impl Drop for StatusProbe<'_> {
    fn drop(&mut self) {
        if let IndexOwner::ThisProcess(indexer) = &self.owner {
            indexer.stop();
        }
    }
}
