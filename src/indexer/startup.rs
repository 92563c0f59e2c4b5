//! Opens the index, and compares it with the catalog to find the remaining work.

use std::fmt::Display;
use std::fs::{self, File, TryLockError};
use std::io;
use std::path::Path;
use std::sync::Arc;

use roaring::RoaringTreemap;
use valise_drive::{Counter, Drive};
use valise_ingest::address::BaseUrl;
use valise_store::quads::Index;

use crate::entry::IndexEntry;
use crate::recipe::Recipe;
use crate::tracker::Tracker;
use crate::{IndexerError, LOW_WATER, checkpoint};
pub(super) use valise_drive::INDEX_FOLDER;

/// The key of the catalog's position when the index was created. An older resource with no entry
/// counts as missing because of a rebuild, not as newly written.
const BUILT_FROM: &str = "built_from";
/// The file in the data directory that holds the last base URL.
pub const LAST_BASE_URL: &str = "base-url";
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

/// Opens the index and builds the tracker. A damaged index is rebuilt, since it is derived entirely
/// from the files.
pub fn open(
    lock: &IndexLock,
    drive: &Drive,
    base: &BaseUrl,
    recipe: &Arc<Recipe>,
) -> Result<(Arc<Index>, Tracker), IndexerError> {
    let data = lock.directory.with_file_name("");
    // Write only on a change, so that a full disk does not stop the server from starting.
    if last_base_url(&data).as_str() != base.as_str() {
        fs::write(data.join(LAST_BASE_URL), base.as_str())?;
    }
    let discard = |cause: &dyn Display| {
        tracing::warn!("{cause}; it is being rebuilt from the files");
        lock.remove_index()
    };
    let mut saved = None;
    if checkpoint::is_as_stopped(&lock.directory, &Index::file_in(&lock.directory)) {
        saved = checkpoint::read(lock, drive, base, recipe)?;
    } else if let Some(damage) = crate::find_index_damage(&data)? {
        discard(&damage)?;
    }
    checkpoint::remove(lock)?;
    let mut attempt = || {
        let is_new = !lock.directory.exists();
        let index = Arc::new(Index::open(&lock.directory)?);
        if is_new {
            crate::eraser::write_position(
                &lock.directory,
                drive.read(|reader| reader.counter(Counter::ErasedFromStorage))?,
            )?;
        }
        let mut tracker = Tracker::new(base.clone(), Arc::clone(&index), Arc::clone(recipe));
        match saved.take() {
            Some(saved) => tracker.resume(saved),
            None => reconcile(&mut tracker, &index, drive)?,
        }
        tracker.erased = drive.read(|reader| reader.counter(Counter::Erased))?;
        tracker.garbage.graphs = index.snapshot()?.graphs()? - tracker.graph_sets.all();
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

/// Fills a new tracker by comparing every row with its record.
fn reconcile(tracker: &mut Tracker, index: &Index, drive: &Drive) -> Result<(), IndexerError> {
    let snapshot = index.snapshot()?;
    let (low_water, built_from) = (snapshot.number(LOW_WATER)?, snapshot.number(BUILT_FROM)?);
    let (mut live, mut restored) = (RoaringTreemap::new(), Ok(()));
    let position = drive.read(|reader| {
        let position = reader.counter(Counter::Position)?;
        // An index ahead of the catalog comes from another copy of the data directory.
        tracker.position = low_water
            .filter(|low_water| *low_water <= position)
            .unwrap_or(0);
        reader.each_changed(None, |resource| {
            if resource.deleted.is_none()
                && !resource.scratch
                && restored.is_ok()
                && live.insert(resource.id)
            {
                restored = IndexEntry::read(&snapshot, resource.id)
                    .map(|entry| tracker.restore(&resource, entry, built_from.unwrap_or(position)));
            }
        })?;
        Ok(position)
    })?;
    restored?;
    tracker.check_sidecars()?;
    tracker.position = position;
    for record in snapshot.records()? {
        tracker
            .garbage
            .records
            .extend(Some(record?.0).filter(|id| !live.contains(*id)));
    }
    if built_from.is_none() {
        let mut batch = index.batch()?;
        batch.set_number(BUILT_FROM, tracker.position)?;
        batch.commit()?;
    }
    Ok(())
}
