//! Opens the index, and compares it with the catalog to find the remaining work.

use std::fmt::Display;
use std::fs::{self, File, TryLockError};
use std::io;
use std::path::Path;

use rustc_hash::FxHashMap;
use valise_drive::{Counter, Drive, ResourceId};
use valise_ingest::address::BaseUrl;
use valise_ingest::registry::{Ocr, Registry};
use valise_ingest::worker::WorkerSettings;
use valise_store::quads::Index;

use crate::entry::{Fingerprint, IndexEntry};
use crate::tracker::Tracker;
use crate::{IndexerError, LOW_WATER};
pub(super) use valise_drive::INDEX_FOLDER;

/// The key of the catalog's position when the index was created. An older resource with no entry
/// counts as missing because of a rebuild, not as newly written.
const BUILT_FROM: &str = "built_from";
/// The file in the data directory that holds the last base URL.
pub const LAST_BASE_URL: &str = "base-url";
/// Raise this to have every file read again, when previously derived data cannot be trusted.
const READING_VERSION: u32 = 4;
const LOCK: &str = "lock";

/// The exclusive right to write a data directory's index, held until it is dropped or the process
/// exits.
pub struct IndexLock {
    _file: File,
    pub(crate) directory: std::path::PathBuf,
}

impl IndexLock {
    /// Takes the lock, or returns `None` if another process holds it.
    pub fn take(data: &Path) -> io::Result<Option<Self>> {
        let file = File::create(data.join(LOCK))?;
        match file.try_lock() {
            Ok(()) => Ok(Some(Self {
                _file: file,
                directory: data.join(INDEX_FOLDER),
            })),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(error),
        }
    }

    pub fn was_ever_taken(data: &Path) -> bool {
        data.join(LOCK).exists()
    }

    pub fn remove_index(&self) -> io::Result<()> {
        if self.directory.exists() {
            fs::remove_dir_all(&self.directory)
        } else {
            Ok(())
        }
    }
}

/// Returns the base URL that the index was last written with, for commands that run without a
/// server.
pub fn last_base_url(data: &Path) -> BaseUrl {
    let last = fs::read_to_string(data.join(LAST_BASE_URL))
        .ok()
        .and_then(|url| url.parse().ok());
    last.unwrap_or_else(|| "http://localhost:8890".parse().expect("it is a URL"))
}

/// Fingerprints everything other than a file's row that determines its triples.
pub fn recipe(
    settings: &WorkerSettings,
    registry: &Registry,
    ocr: &Ocr,
    rebuilds: u64,
) -> Fingerprint {
    let versions = valise_extractors::versions();
    Fingerprint::of((
        env!("CARGO_PKG_VERSION"),
        READING_VERSION,
        versions,
        settings.extraction_triples,
        registry,
        ocr,
        rebuilds,
    ))
}

/// Opens the index and builds the tracker. A damaged index is rebuilt, since it is derived entirely
/// from the files.
pub fn open(
    lock: &IndexLock,
    drive: &Drive,
    base: &BaseUrl,
    recipe: Fingerprint,
) -> Result<(Index, Tracker), IndexerError> {
    let data = lock.directory.with_file_name("");
    // Write only on a change, so that a full disk does not stop the server from starting.
    if last_base_url(&data).as_str() != base.as_str() {
        fs::write(data.join(LAST_BASE_URL), base.as_str())?;
    }
    let discard = |cause: &dyn Display| {
        tracing::warn!("{cause}; it is being rebuilt from the files");
        lock.remove_index()
    };
    crate::find_index_damage(&data)?.map_or(Ok(()), |damage| discard(&damage))?;
    let attempt = || {
        let is_new = !lock.directory.exists();
        let index = Index::open(&lock.directory)?;
        if is_new {
            crate::eraser::write_position(
                &lock.directory,
                drive.read(|reader| reader.counter(Counter::ErasedFromStorage))?,
            )?;
        }
        let tracker = reconcile(&index, drive, base, recipe)?;
        Ok((index, tracker))
    };
    attempt().or_else(|error| match error {
        IndexerError::Index(_) | IndexerError::Record(_) => {
            discard(&error)?;
            attempt()
        }
        other => Err(other),
    })
}

fn reconcile(
    index: &Index,
    drive: &Drive,
    base: &BaseUrl,
    recipe: Fingerprint,
) -> Result<Tracker, IndexerError> {
    let snapshot = index.snapshot()?;
    let mut entries = FxHashMap::<ResourceId, IndexEntry>::default();
    for record in snapshot.records()? {
        let (id, bytes) = record?;
        entries.insert(id, postcard::from_bytes(bytes)?);
    }
    let (low_water, built_from) = (snapshot.number(LOW_WATER)?, snapshot.number(BUILT_FROM)?);

    let mut tracker = drive.read(|reader| {
        let position = reader.counter(Counter::Position)?;
        // An index ahead of the catalog comes from another copy of the data directory.
        let low_water = low_water
            .filter(|low_water| *low_water <= position)
            .unwrap_or(0);
        let mut tracker = Tracker::new(base.clone(), low_water, recipe);
        reader.each_changed(None, |resource| {
            if resource.deleted.is_none() && !resource.scratch {
                let entry = entries.remove(&resource.id);
                tracker.restore(&resource, entry, built_from.unwrap_or(position));
            }
        })?;
        tracker.check_sidecars();
        (tracker.position, tracker.erased) = (position, reader.counter(Counter::Erased)?);
        Ok(tracker)
    })?;

    tracker.garbage.records.extend(entries.into_keys());
    tracker.garbage.graphs = snapshot.graphs()?;
    for entry in tracker
        .nodes
        .values()
        .filter_map(|node| node.entry.as_ref())
    {
        tracker.garbage.graphs -= entry.graphs();
    }
    if built_from.is_none() {
        let mut batch = index.batch()?;
        batch.set_number(BUILT_FROM, tracker.position)?;
        batch.commit()?;
    }
    Ok(tracker)
}
