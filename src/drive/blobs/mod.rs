//! Content, named by its BLAKE3 hash, in a folder or a bucket.

mod bucket;
mod copies;
mod folder;
mod upload;

use std::fmt;
use std::fs::{self, DirBuilder, File};
use std::io::{self, Write};
use std::ops::{Deref, Range};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

use bytes::Bytes;
use futures_util::stream::BoxStream;
use tempfile::TempPath;

pub use upload::{BlobId, NewBlob, Upload};

use super::Result;
use bucket::Bucket;
use copies::Copies;
use folder::Folder;

/// Names the catalog that a store belongs to.
const MARK: &str = "catalog";
const GROUP: usize = 500;
/// An object that was sent longer ago may have been collected since, and is looked for.
const SURELY_KEPT: Duration = Duration::from_secs(1);
/// Enough more than that, as the collector counts whole seconds.
const SHORTEST_GRACE_IN_A_BUCKET: Duration = Duration::from_secs(3);

type Chunks = BoxStream<'static, io::Result<Bytes>>;
/// Is given each name, and a way to learn when it was written.
type Visit<'a> = &'a mut dyn FnMut(&str, &dyn Fn() -> SystemTime) -> Result<()>;

pub(super) struct Blobs {
    store: Store,
    /// On this machine.
    pub scratch: PathBuf,
    /// For a folder, on the same disk.
    pub incoming: PathBuf,
}

enum Store {
    Folder(Folder),
    Bucket(Box<Bucket>, Copies),
}

/// A file on this machine. If the content is lost, there is nothing at its path.
pub enum LocalBlob {
    InPlace(PathBuf),
    Copied(TempPath),
}

pub enum Opened {
    File(File),
    /// Only the range that was asked for.
    Chunks(Chunks),
}

impl Deref for LocalBlob {
    type Target = Path;

    fn deref(&self) -> &Path {
        match self {
            Self::InPlace(path) => path,
            Self::Copied(path) => path,
        }
    }
}

impl Blobs {
    /// With no `place`, they are in the data directory.
    pub fn open(directory: &Path, place: Option<&str>) -> Result<Self> {
        let made = |folder: PathBuf| {
            // Other accounts on the machine must not read past the drive's permissions.
            let mut builder = DirBuilder::new();
            builder
                .recursive(true)
                .mode(0o700)
                .create(&folder)
                .map(|()| folder)
        };
        let scratch = made(directory.join("incoming"))?;
        let (store, incoming) = match place {
            Some(url) if url.starts_with("s3://") => {
                let copies = Copies::new(made(directory.join("copies"))?);
                (
                    Store::Bucket(Box::new(Bucket::open(url)?), copies),
                    scratch.clone(),
                )
            }
            Some(root) => {
                let incoming = made(Path::new(root).join("incoming"))?;
                (
                    Store::Folder(Folder {
                        root: root.into(),
                        is_outside: true,
                    }),
                    incoming,
                )
            }
            None => {
                let root = made(directory.join("blobs"))?;
                (
                    Store::Folder(Folder {
                        root,
                        is_outside: false,
                    }),
                    scratch.clone(),
                )
            }
        };
        Ok(Self {
            store,
            scratch,
            incoming,
        })
    }

    pub fn is_outside(&self) -> bool {
        !matches!(&self.store, Store::Folder(folder) if !folder.is_outside)
    }

    pub fn is_a_bucket(&self) -> bool {
        matches!(self.store, Store::Bucket(..))
    }

    /// How long a blob must have been unused before it is removed.
    pub fn grace(&self, asked: Duration) -> Duration {
        match self.store {
            Store::Folder(_) => asked,
            Store::Bucket(..) => asked.max(SHORTEST_GRACE_IN_A_BUCKET),
        }
    }

    pub fn begin_upload(&self) -> Result<Upload> {
        if let Store::Folder(folder) = &self.store {
            folder.path("")?;
        }
        Upload::new(&self.incoming, !self.is_a_bucket())
    }

    /// Does the slow part of [`Self::keep`] ahead of the transaction, for which all writes queue.
    /// `reprieve` makes the collector begin anew to count how long the blob is unused.
    pub fn send(
        &self,
        blob: &mut NewBlob,
        reprieve: impl FnOnce(&BlobId) -> Result<()>,
    ) -> Result<()> {
        match &self.store {
            // If this fails, it is moved later.
            Store::Folder(folder) => {
                blob.sent = folder
                    .link(&blob.id.name(), blob.path())
                    .ok()
                    .map(|()| Instant::now());
            }
            Store::Bucket(bucket, _) => {
                let began = Instant::now();
                reprieve(&blob.id)?;
                bucket.put(&blob.id.name(), blob.path())?;
                blob.sent = Some(began);
            }
        }
        Ok(())
    }

    /// Called inside the write transaction that will refer to the blob, which keeps the collector
    /// away. It replaces a blob of the same name, so uploading a file again mends a damaged one.
    pub fn keep(&self, blob: NewBlob) -> Result<()> {
        let name = blob.id.name();
        match &self.store {
            Store::Folder(folder) => folder.put(&name, blob.path()),
            Store::Bucket(bucket, copies) => {
                match blob.sent {
                    Some(began) if began.elapsed() < SURELY_KEPT || bucket.has(&name)? => {}
                    _ => bucket.put(&name, blob.path())?,
                }
                copies.add(&blob.id, blob.path(), blob.size);
                Ok(())
            }
        }
    }

    pub fn local(&self, id: &BlobId) -> Result<LocalBlob> {
        let (bucket, copies) = match &self.store {
            Store::Folder(folder) => return Ok(LocalBlob::InPlace(folder.path(&id.name())?)),
            Store::Bucket(bucket, copies) => (bucket, copies),
        };
        if let Some(copy) = copies.hold(id, &self.scratch) {
            return Ok(LocalBlob::Copied(copy));
        }
        let mut download = self.begin_upload()?;
        if !bucket.copy_to(&id.name(), &mut download)? {
            return Ok(LocalBlob::InPlace(self.scratch.join(id.as_str())));
        }
        let copy = download.finish()?;
        if copy.id == *id {
            copies.add(id, copy.path(), copy.size);
        }
        Ok(LocalBlob::Copied(copy.file))
    }

    /// `None` if it is lost.
    pub fn open_range(&self, id: &BlobId, range: Range<u64>) -> Result<Option<Opened>> {
        Ok(match &self.store {
            Store::Folder(folder) => folder.open(&id.name())?.map(Opened::File),
            Store::Bucket(_, copies) if let Some(copy) = copies.open(id) => {
                Some(Opened::File(copy))
            }
            Store::Bucket(bucket, _) => {
                let range = Some(range).filter(|it| !it.is_empty());
                bucket.chunks(&id.name(), range)?.map(Opened::Chunks)
            }
        })
    }

    /// From the store itself, and never from a copy.
    pub fn copy_to(&self, id: &BlobId, destination: &mut dyn Write) -> Result<()> {
        match self.get(&id.name(), destination)? {
            true => Ok(()),
            false => Err(io::Error::new(io::ErrorKind::NotFound, "it is missing").into()),
        }
    }

    pub fn remove_blob(&self, id: &BlobId) -> Result<()> {
        self.remove(&id.name())
    }

    /// Visits all blobs, some at a time.
    pub fn each_group(&self, mut visit: impl FnMut(Vec<BlobId>) -> Result<()>) -> Result<()> {
        let mut group = Vec::new();
        self.list(&mut |name, _| {
            let id = name
                .rsplit('/')
                .next()
                .and_then(|it| it.parse::<BlobId>().ok());
            group.extend(id.filter(|it| it.name() == name));
            match group.len() {
                ..GROUP => Ok(()),
                _ => visit(std::mem::take(&mut group)),
            }
        })?;
        visit(group)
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
            Store::Folder(_) => Ok(()),
            Store::Bucket(_, copies) => Ok(copies.trim()?),
        }
    }

    pub fn mark(&self) -> Result<Option<String>> {
        let mut bytes = Vec::new();
        let is_there = self.get(MARK, &mut bytes)?;
        Ok(is_there.then(|| String::from_utf8_lossy(&bytes).into_owned()))
    }

    pub fn set_mark(&self, mark: &str) -> Result<()> {
        self.put(MARK, mark.as_bytes())
    }

    /// Returns whether there is anything of that name.
    pub fn get(&self, name: &str, destination: &mut dyn Write) -> Result<bool> {
        match &self.store {
            Store::Bucket(bucket, _) => bucket.copy_to(name, destination),
            Store::Folder(folder) => {
                let file = folder
                    .open(name)?
                    .map(|it| io::BufReader::with_capacity(256 << 10, it));
                Ok(file
                    .map(|mut it| io::copy(&mut it, destination))
                    .transpose()?
                    .is_some())
            }
        }
    }

    pub fn put(&self, name: &str, mut content: impl io::Read) -> Result<()> {
        let mut upload = Upload::new(&self.incoming, !self.is_a_bucket())?;
        io::copy(&mut content, &mut upload)?;
        match (&self.store, upload.finish()?) {
            (Store::Folder(folder), whole) => folder.put(name, whole.path()),
            (Store::Bucket(bucket, _), whole) => bucket.put(name, whole.path()),
        }
    }

    pub fn remove(&self, name: &str) -> Result<()> {
        match &self.store {
            Store::Folder(folder) => folder.remove(name),
            Store::Bucket(bucket, _) => bucket.remove(name),
        }
    }

    pub fn list(&self, visit: Visit<'_>) -> Result<()> {
        match &self.store {
            Store::Folder(folder) => folder.list(visit),
            Store::Bucket(bucket, _) => bucket.list(visit),
        }
    }
}

impl fmt::Display for Blobs {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.store {
            Store::Folder(folder) => folder.root.display().fmt(f),
            Store::Bucket(bucket, _) => f.write_str(&bucket.url),
        }
    }
}
