//! The blob store: file content, named by its BLAKE3 hash, in a folder or an S3 bucket.

mod bucket;
mod cache;
pub mod checksums;
pub mod contents;
mod folder;
mod journal;
pub mod partial;
mod reading;
mod upload;

use std::fmt;
use std::fs::{self, File, TryLockError};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

use bytes::Bytes;
use futures_util::stream::BoxStream;
use valise_system::disk;

pub use reading::{HashCheck, LocalBlob, OpenBlob};
pub use upload::{BlobId, NewBlob, Upload};

use crate::{DriveError, Result};
use bucket::Bucket;
use cache::BlobCache;
use folder::Folder;
use reading::KnownDamage;

/// The folder of blobs in a data directory.
pub const FOLDER: &str = "blobs";
/// The folder of uploads in progress.
pub const INCOMING: &str = "incoming";
/// The file that identifies the catalog to which a store belongs.
pub const MARKER: &str = "catalog";
const BATCH_SIZE: usize = 500;
/// An object staged longer ago than this may have been collected, so its existence is rechecked.
const RECHECK_AFTER: Duration = Duration::from_secs(1);
/// The minimum grace period in a bucket. It exceeds [`RECHECK_AFTER`] by a margin, since the
/// collector counts whole seconds.
const MIN_BUCKET_GRACE: Duration = Duration::from_secs(3);

type Chunks = BoxStream<'static, io::Result<Bytes>>;
/// A callback that receives each name, and a function that returns its modification time.
type ListVisitor<'a> = &'a mut dyn FnMut(&str, &dyn Fn() -> SystemTime) -> Result<()>;

pub(crate) struct BlobStore {
    store: Backend,
    /// A local folder for temporary files.
    pub scratch: PathBuf,
    /// The folder of uploads in progress. With the folder backend, it is on the store's disk.
    pub incoming: PathBuf,
    known_damage: KnownDamage,
    journal_room: journal::Room,
    _directory_lock: Option<File>,
}

enum Backend {
    Folder(Folder),
    Bucket(Box<Bucket>, BlobCache),
}

impl BlobStore {
    /// Returns the store at `location`, or by default in the data directory. It creates nothing.
    pub fn at(directory: &Path, location: Option<&str>) -> Result<Self> {
        let scratch = directory.join(INCOMING);
        let (store, incoming) = match location {
            Some(url) if url.starts_with("s3://") => {
                let cache = BlobCache::new(directory.join("copies"));
                (
                    Backend::Bucket(Box::new(Bucket::open(url)?), cache),
                    scratch.clone(),
                )
            }
            Some(root) => {
                let (root, is_external) = (PathBuf::from(root), true);
                let incoming = root.join(INCOMING);
                (Backend::Folder(Folder { root, is_external }), incoming)
            }
            None => {
                let (root, is_external) = (directory.join(FOLDER), false);
                (
                    Backend::Folder(Folder { root, is_external }),
                    scratch.clone(),
                )
            }
        };
        Ok(Self {
            store,
            scratch,
            incoming,
            known_damage: KnownDamage::default(),
            journal_room: journal::Room::default(),
            _directory_lock: None,
        })
    }

    /// Like [`Self::at`], but prepares the store for writing. It holds a lock that keeps a backup
    /// from being restored to `directory`.
    pub fn open(directory: &Path, location: Option<&str>) -> Result<Self> {
        disk::create_private_folder(directory)?;
        let lock = File::open(directory)?;
        // Other errors are ignored, since not every file system can lock a folder.
        if let Err(TryLockError::WouldBlock) = lock.try_lock_shared() {
            let why = format!("`valise restore-backup` is using {}", directory.display());
            return Err(DriveError::Invalid(why));
        }
        let blobs = Self {
            _directory_lock: Some(lock),
            ..Self::at(directory, location)?
        };
        let stored = match &blobs.store {
            Backend::Folder(folder) => &folder.root,
            Backend::Bucket(_, cache) => &cache.folder,
        };
        for folder in [&blobs.scratch, &blobs.incoming, stored] {
            disk::create_private_folder(folder)?;
        }
        Ok(blobs)
    }

    pub fn is_external(&self) -> bool {
        !matches!(&self.store, Backend::Folder(folder) if !folder.is_external)
    }

    pub fn is_bucket(&self) -> bool {
        matches!(self.store, Backend::Bucket(..))
    }

    /// Returns how long a blob must be unreferenced before it is removed.
    pub fn grace(&self, requested: Duration) -> Duration {
        match self.store {
            Backend::Folder(_) => requested,
            Backend::Bucket(..) => requested.max(MIN_BUCKET_GRACE),
        }
    }

    pub fn begin_upload(&self) -> Result<Upload> {
        if let Backend::Folder(folder) = &self.store {
            folder.path("")?;
        }
        match self.journal_room.is_left() {
            true => Upload::new(&self.incoming, journal::MAX_BYTES + 1),
            false => self.begin_synced_upload(),
        }
    }

    /// A bucket makes its own copy, so the local file need not last.
    fn begin_synced_upload(&self) -> Result<Upload> {
        Upload::new(&self.incoming, if self.is_bucket() { u64::MAX } else { 0 })
    }

    /// Does the slow part of [`Self::commit`] before the transaction, which blocks all other
    /// writes. `reset_grace_period` must restart the collector's grace period for the blob.
    pub fn stage(
        &self,
        blob: &mut NewBlob,
        reset_grace_period: impl FnOnce(&BlobId) -> Result<()>,
    ) -> Result<()> {
        match &self.store {
            Backend::Folder(folder) => {
                let name = blob.id.name();
                // Linking never replaces a blob, so one that is not synced cannot take the place of one that is.
                let is_journaled = !blob.is_synced
                    && self.journal_room.take()
                    && folder.link_unsynced(&name, blob.path()).is_ok();
                if !is_journaled {
                    blob.sync()?;
                    // If linking fails, `commit` moves the file instead.
                    folder.link(&name, blob.path()).unwrap_or_default();
                }
            }
            Backend::Bucket(bucket, _) => {
                let began = Instant::now();
                reset_grace_period(&blob.id)?;
                bucket.put(&blob.id.name(), blob.path())?;
                blob.sent = Some(began);
            }
        }
        Ok(())
    }

    /// Returns whether a blob was staged without a sync, and is still in place.
    pub fn needs_journal(&self, blob: &NewBlob) -> bool {
        !blob.is_synced
            && matches!(&self.store, Backend::Folder(folder) if folder.is_linked(&blob.id.name(), blob.path()))
    }

    /// Adds a blob to the store. Call it inside the write transaction that refers to the blob,
    /// which excludes the collector. It replaces a blob of the same name, so uploading a file again
    /// repairs damaged content.
    pub fn commit(&self, mut blob: NewBlob) -> Result<()> {
        let name = blob.id.name();
        match &self.store {
            Backend::Folder(folder) if blob.is_synced && folder.is_linked(&name, blob.path()) => {
                Ok(())
            }
            Backend::Folder(folder) => blob.sync().and_then(|()| folder.put(&name, blob.path())),
            Backend::Bucket(bucket, cache) => {
                match blob.sent {
                    Some(began) if began.elapsed() < RECHECK_AFTER || bucket.has(&name)? => {}
                    _ => bucket.put(&name, blob.path())?,
                }
                cache.add(&blob.id, blob.path(), blob.size);
                Ok(())
            }
        }
    }

    fn sync_intact(&self, blobs: &[BlobId]) -> Result<Vec<BlobId>> {
        match &self.store {
            Backend::Folder(folder) => folder.sync_intact(blobs),
            Backend::Bucket(..) => Ok(Vec::new()),
        }
    }

    /// Hard-links a blob of another store into this one, and returns whether that succeeded.
    pub fn link_from(&self, other: &Self, id: &BlobId) -> bool {
        let (Backend::Folder(ours), Backend::Folder(theirs)) = (&self.store, &other.store) else {
            return false;
        };
        let name = id.name();
        ours.link(&name, &theirs.root.join(&name)).is_ok()
    }

    /// Returns a blob's path or URL, for messages to the operator.
    pub fn address(&self, id: &BlobId) -> String {
        format!("{self}/{}", id.name())
    }

    pub fn has(&self, id: &BlobId) -> Result<bool> {
        match &self.store {
            Backend::Folder(folder) => Ok(folder.path(&id.name())?.exists()),
            Backend::Bucket(bucket, _) => bucket.has(&id.name()),
        }
    }

    /// Returns whether the store holds no blob. It lists the whole store, which needs no marker
    /// yet.
    pub fn is_empty(&self) -> Result<bool> {
        let mut is_empty = true;
        let visit: ListVisitor<'_> = &mut |name, _| {
            is_empty &= BlobId::from_name(name).is_none();
            Ok(())
        };
        match &self.store {
            Backend::Folder(folder) => folder.list(visit)?,
            Backend::Bucket(bucket, _) => bucket.list(visit)?,
        }
        Ok(is_empty)
    }

    pub fn remove_blob(&self, id: &BlobId) -> Result<()> {
        self.remove(&id.name())
    }

    /// Visits all blobs in batches.
    pub fn for_each_batch(&self, mut visit: impl FnMut(Vec<BlobId>) -> Result<()>) -> Result<()> {
        let mut batch = Vec::new();
        self.list(&mut |name, _| {
            batch.extend(BlobId::from_name(name));
            match batch.len() {
                ..BATCH_SIZE => Ok(()),
                _ => visit(std::mem::take(&mut batch)),
            }
        })?;
        visit(batch)
    }

    /// Removes uploads that a killed process left behind, and trims the cache.
    pub fn remove_abandoned(&self, untouched_for: Duration) -> Result<()> {
        for folder in [&self.scratch, &self.incoming] {
            for entry in fs::read_dir(folder)?.flatten() {
                let modified = entry.metadata().and_then(|metadata| metadata.modified());
                if modified.is_ok_and(|time| time.elapsed().is_ok_and(|age| age > untouched_for)) {
                    match fs::remove_file(entry.path()) {
                        // Another node may have removed it first.
                        Err(error) if error.kind() == io::ErrorKind::NotFound => {}
                        removed => removed?,
                    }
                }
            }
        }
        match &self.store {
            Backend::Folder(_) => Ok(()),
            Backend::Bucket(_, cache) => Ok(cache.trim()?),
        }
    }

    /// Removes the local copies of a bucket's blobs, except those to keep.
    pub fn retain_cached(&self, keep: impl Fn(&BlobId) -> bool) -> Result<()> {
        let Backend::Bucket(_, cache) = &self.store else {
            return Ok(());
        };
        for entry in fs::read_dir(&cache.folder)? {
            let entry = entry?;
            if entry
                .file_name()
                .to_str()
                .and_then(|name| name.parse().ok())
                .is_some_and(|blob| !keep(&blob))
            {
                fs::remove_file(entry.path())?;
            }
        }
        Ok(())
    }

    pub fn marker(&self) -> Result<Option<String>> {
        self.text(MARKER)
    }

    pub fn text(&self, name: &str) -> Result<Option<String>> {
        let mut bytes = Vec::new();
        let exists = self.get(name, &mut bytes)?;
        Ok(exists.then(|| String::from_utf8_lossy(&bytes).into_owned()))
    }

    pub fn set_marker(&self, mark: &str) -> Result<()> {
        self.put(MARKER, mark.as_bytes())
    }

    /// Writes the named entry to `destination`, and returns whether it exists.
    pub fn get(&self, name: &str, destination: &mut dyn Write) -> Result<bool> {
        match &self.store {
            Backend::Bucket(bucket, _) => bucket.copy_to(name, destination),
            Backend::Folder(folder) => {
                let file = folder
                    .open(name)?
                    .map(|file| io::BufReader::with_capacity(256 << 10, file));
                Ok(file
                    .map(|mut reader| io::copy(&mut reader, destination))
                    .transpose()?
                    .is_some())
            }
        }
    }

    pub fn put(&self, name: &str, mut content: impl io::Read) -> Result<()> {
        let mut upload = self.begin_synced_upload()?;
        io::copy(&mut content, &mut upload)?;
        match (&self.store, upload.finish()?) {
            (Backend::Folder(folder), blob) => folder.put(name, blob.path()),
            (Backend::Bucket(bucket, _), blob) => bucket.put(name, blob.path()),
        }
    }

    pub fn remove(&self, name: &str) -> Result<()> {
        match &self.store {
            Backend::Folder(folder) => folder.remove(name),
            Backend::Bucket(bucket, _) => bucket.remove(name),
        }
    }

    pub fn list(&self, visit: ListVisitor<'_>) -> Result<()> {
        match &self.store {
            Backend::Folder(folder) => folder.path("").and_then(|_| folder.list(visit)),
            Backend::Bucket(bucket, _) => bucket.list(visit),
        }
    }
}

impl fmt::Display for BlobStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.store {
            Backend::Folder(folder) => folder.root.display().fmt(f),
            Backend::Bucket(bucket, _) => f.write_str(&bucket.url),
        }
    }
}
