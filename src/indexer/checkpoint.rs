//! What a clean stop leaves for the next start: the tracker, and a record of the files as it left them.
//! Without these, a start verifies the index and compares it with every row of the catalog.

use std::fs;
use std::io::{self, Write};
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use serde::{Deserialize, Serialize};
use valise_drive::{Drive, Position};
use valise_ingest::address::BaseUrl;
use valise_store::quads::Index;
use valise_system::disk;

use crate::entry::Fingerprint;
use crate::recipe::Recipe;
use crate::tracker::SavedTracker;
use crate::{IndexLock, Indexer, IndexerError};

/// The tracker, after its hash.
const CHECKPOINT: &str = "checkpoint";
/// A line for each file that was in good order at the stop.
const STOPPED: &str = "stopped";
/// Makes the next start verify the index, however the server stops.
const DAMAGED: &str = "damaged";

#[derive(Serialize, Deserialize)]
struct Checkpoint {
    /// Tells this catalog from a copy that has since gone its own way.
    last_change: Fingerprint,
    tracker: SavedTracker,
}

/// Returns whether the last stop was clean, and nothing has touched a file since.
pub fn is_as_stopped(index: &Path, file: &Path) -> bool {
    let (stopped, now) = (fs::read_to_string(index.join(STOPPED)), identity(file));
    !index.join(DAMAGED).exists()
        && stopped.is_ok_and(|stopped| now.is_ok_and(|now| stopped.lines().any(|line| line == now)))
}

impl Indexer {
    /// Stops indexing for good, and saves what makes the next start quick. Call it last: any later
    /// use of the indexer blocks.
    pub fn stop(&self) {
        if let Err(error) = self.save() {
            tracing::warn!(
                "the next start will verify the index, as its state was not saved: {error}"
            );
        }
    }

    fn save(&self) -> Result<(), IndexerError> {
        self.index.freeze()?;
        let tracker = parking_lot::MutexGuard::leak(self.tracker.lock());
        let checkpoint = Checkpoint {
            last_change: last_change(&self.drive, tracker.position)?,
            tracker: tracker.save()?,
        };
        let (directory, bytes) = (&self.lock.directory, postcard::to_stdvec(&checkpoint)?);
        let mut file = fs::File::create(directory.join(CHECKPOINT))?;
        file.write_all(seal(&bytes, &self.base, &tracker.recipe).as_bytes())?;
        file.write_all(&bytes)?;
        let files = [Index::file_in(directory)]
            .into_iter()
            .chain(self.drive.catalog_file());
        let lines = files
            .map(|file| identity(&file))
            .collect::<io::Result<Vec<_>>>()?;
        Ok(fs::write(directory.join(STOPPED), lines.join("\n"))?)
    }
}

pub fn mark_damaged(index: &Path) -> io::Result<()> {
    fs::write(index.join(DAMAGED), "")
}

/// Returns the saved tracker, if it fits the catalog and the settings. The index must be as it was stopped.
pub fn read(
    lock: &IndexLock,
    drive: &Drive,
    base: &BaseUrl,
    recipe: &Recipe,
) -> Result<Option<SavedTracker>, IndexerError> {
    let saved = fs::read(lock.directory.join(CHECKPOINT)).unwrap_or_default();
    let sealed = saved
        .split_first_chunk()
        .filter(|(hash, bytes)| seal(bytes, base, recipe) == **hash);
    let Some(Ok(Checkpoint {
        last_change: known,
        tracker,
    })) = sealed.map(|(_, bytes)| postcard::from_bytes(bytes))
    else {
        return Ok(None);
    };
    let is_resumable = drive
        .read(|reader| reader.resumable_position(tracker.position))?
        .is_some();
    Ok((is_resumable && known == last_change(drive, tracker.position)?).then_some(tracker))
}

/// Removes what the last stop left. It must be gone before the index is written again.
pub fn remove(lock: &IndexLock) -> io::Result<()> {
    let files = [STOPPED, CHECKPOINT, DAMAGED].map(|name| lock.directory.join(name));
    for file in files.iter().filter(|file| file.exists()) {
        fs::remove_file(file)?;
        disk::sync(&lock.directory)?;
    }
    Ok(())
}

/// Hashes a checkpoint with all that it holds good for.
fn seal(bytes: &[u8], base: &BaseUrl, recipe: &Recipe) -> blake3::Hash {
    let setting = Fingerprint::of((env!("CARGO_PKG_VERSION"), base.as_str(), recipe.whole));
    blake3::Hasher::new()
        .update(setting.to_hex().as_bytes())
        .update(bytes)
        .finalize()
}

fn last_change(drive: &Drive, position: Position) -> Result<Fingerprint, IndexerError> {
    Ok(Fingerprint::of(
        drive.read(|reader| reader.change_at(position))?,
    ))
}

/// Any write, copy or replacement changes this.
fn identity(file: &Path) -> io::Result<String> {
    let file = fs::metadata(file)?;
    Ok(format!(
        "{} {} {}.{}",
        file.ino(),
        file.size(),
        file.ctime(),
        file.ctime_nsec()
    ))
}
