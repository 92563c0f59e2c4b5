//! Content, named by its BLAKE3 hash, in a folder or a bucket.

mod bucket;
mod cache;
pub mod checksums;
pub mod contents;
mod folder;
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

/// Where they are in a data directory.
pub const FOLDER: &str = "blobs";
/// The folder of uploads under way.
pub const INCOMING: &str = "incoming";
/// Names the catalog that a store belongs to.
pub const MARKER: &str = "catalog";
const BATCH_SIZE: usize = 500;
/// An object that was sent longer ago may have been collected since, and is looked for.
const RECHECK_AFTER: Duration = Duration::from_secs(1);
/// Enough more than that, as the collector counts whole seconds.
const MIN_BUCKET_GRACE: Duration = Duration::from_secs(3);

type Chunks = BoxStream<'static, io::Result<Bytes>>;
/// Is given each name, and a way to learn when it was written.
type ListVisitor<'a> = &'a mut dyn FnMut(&str, &dyn Fn() -> SystemTime) -> Result<()>;

pub(crate) struct BlobStore {
    store: Backend,
    /// On this machine.
    pub scratch: PathBuf,
    /// For a folder, on the same disk.
    pub incoming: PathBuf,
    known_damage: KnownDamage,
    _directory_lock: Option<File>,
}

enum Backend {
    Folder(Folder),
    Bucket(Box<Bucket>, BlobCache),
}

impl BlobStore {
    /// With no `place`, they are in the data directory. Nothing is created.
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
            _directory_lock: None,
        })
    }

    /// Likewise, but ready to be written to. No backup is restored to `directory` while it lasts.
    pub fn open(directory: &Path, location: Option<&str>) -> Result<Self> {
        disk::create_private_folder(directory)?;
        let lock = File::open(directory)?;
        // Not every file system can lock a folder.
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

    /// How long a blob must have been unused before it is removed.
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
        Upload::new(&self.incoming, !self.is_bucket())
    }

    /// Does the slow part of [`Self::commit`] ahead of the transaction, for which all writes queue.
    /// `reprieve` makes the collector begin anew to count how long the blob is unused.
    pub fn stage(
        &self,
        blob: &mut NewBlob,
        reset_grace_period: impl FnOnce(&BlobId) -> Result<()>,
    ) -> Result<()> {
        match &self.store {
            // If this fails, it is moved later.
            Backend::Folder(folder) => {
                blob.sent = folder
                    .link(&blob.id.name(), blob.path())
                    .ok()
                    .map(|()| Instant::now());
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

    /// Called inside the write transaction that will refer to the blob, which keeps the collector
    /// away. It replaces a blob of the same name, so uploading a file again mends a damaged one.
    pub fn commit(&self, blob: NewBlob) -> Result<()> {
        let name = blob.id.name();
        match &self.store {
            Backend::Folder(folder) => folder.put(&name, blob.path()),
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

    /// Gives a blob of another store a second name in this one. Returns whether that could be done.
    pub fn link_from(&self, other: &Self, id: &BlobId) -> bool {
        let (Backend::Folder(ours), Backend::Folder(theirs)) = (&self.store, &other.store) else {
            return false;
        };
        let name = id.name();
        ours.link(&name, &theirs.root.join(&name)).is_ok()
    }

    /// Where a blob is, for the operator.
    pub fn address(&self, id: &BlobId) -> String {
        format!("{self}/{}", id.name())
    }

    pub fn has(&self, id: &BlobId) -> Result<bool> {
        match &self.store {
            Backend::Folder(folder) => Ok(folder.path(&id.name())?.exists()),
            Backend::Bucket(bucket, _) => bucket.has(&id.name()),
        }
    }

    /// Whether it holds no blob. It lists the whole store, which need not be marked yet.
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

    /// Visits all blobs, some at a time.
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

    /// Removes uploads that a killed process left behind, and old copies.
    pub fn remove_abandoned(&self, untouched_for: Duration) -> Result<()> {
        for folder in [&self.scratch, &self.incoming] {
            for entry in fs::read_dir(folder)?.flatten() {
                let modified = entry.metadata().and_then(|metadata| metadata.modified());
                if modified.is_ok_and(|time| time.elapsed().is_ok_and(|age| age > untouched_for)) {
                    fs::remove_file(entry.path())?;
                }
            }
        }
        match &self.store {
            Backend::Folder(_) => Ok(()),
            Backend::Bucket(_, cache) => Ok(cache.trim()?),
        }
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

    /// Returns whether there is anything of that name.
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
        let mut upload = Upload::new(&self.incoming, !self.is_bucket())?;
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
