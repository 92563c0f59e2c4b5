//! Makes a small upload durable with the catalog's commit alone. Its content goes into that transaction as well as into
//! its blob. The blob is synced later, with many others, and is rewritten if a power cut came first.

use std::fs;
use std::sync::atomic::{AtomicUsize, Ordering};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use crate::{BlobId, Drive, DriveError, NewBlob, Result, Writer};

/// Writing a larger blob twice costs more than syncing it.
pub(super) const MAX_BYTES: u64 = 64 << 10;
/// Beyond this many entries, uploads sync their own blobs, so a slow disk never falls far behind.
const MAX_ENTRIES: usize = 8_192;

/// How many more entries the journal takes. It is zero in a process that does not flush it.
#[derive(Default)]
pub(super) struct Room(AtomicUsize);

impl Room {
    pub fn is_left(&self) -> bool {
        self.0.load(Ordering::Relaxed) > 0
    }

    pub fn take(&self) -> bool {
        self.0
            .fetch_update(Ordering::Relaxed, Ordering::Relaxed, |room| {
                room.checked_sub(1)
            })
            .is_ok()
    }
}

impl Drive {
    /// Flushes the journal, and lets uploads use it. A server calls this every few seconds.
    pub fn renew_journal(&self) -> Result<()> {
        // Other nodes could not read a blob that is not synced.
        if !self.is_multi_node() && !self.blobs.is_external() {
            self.flush_journal()?;
            self.blobs
                .journal_room
                .0
                .store(MAX_ENTRIES, Ordering::Relaxed);
        }
        Ok(())
    }

    /// Puts every blob of the journal on disk, and drops its entry.
    pub(crate) fn flush_journal(&self) -> Result<()> {
        let blobs: Vec<BlobId> =
            self.read(|reader| reader.all("SELECT blob FROM blob_journal", (), |row| row.get(0)))?;
        if blobs.is_empty() {
            return Ok(());
        }
        let broken = self.blobs.sync_intact(&blobs)?;
        self.catalog.write(|writer| {
            // An entry that has gone since belongs to a blob that was collected.
            for blob in &broken {
                let sql = "SELECT content FROM blob_journal WHERE blob = ?1";
                if let Some(content) =
                    writer.one(sql, [blob.as_str()], |row| row.get::<String>(0))?
                {
                    let content = STANDARD
                        .decode(content)
                        .map_err(|error| DriveError::Catalog(error.to_string()))?;
                    self.blobs.put(&blob.name(), &content[..])?;
                }
            }
            blobs
                .iter()
                .try_for_each(|blob| writer.drop_from_journal(blob))
        })
    }
}

impl Writer<'_> {
    pub(crate) fn add_to_journal(&self, blob: &NewBlob) -> Result<()> {
        let (sql, content) = (
            "INSERT INTO blob_journal VALUES (?1, ?2) ON CONFLICT DO NOTHING",
            STANDARD.encode(fs::read(blob.path())?),
        );
        self.submit(sql, [blob.id.as_str(), &content])
    }

    pub(crate) fn drop_from_journal(&self, blob: &BlobId) -> Result<()> {
        self.submit("DELETE FROM blob_journal WHERE blob = ?1", [blob.as_str()])
    }
}
