//! Content, in files named by their BLAKE3 hash.

use std::fs::{self, DirBuilder, File};
use std::io::{self, BufReader, Read, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tempfile::{NamedTempFile, TempPath};

use super::{Drive, Result};
use crate::disk;

/// A hash in hexadecimal.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct BlobId(pub(super) String);

impl BlobId {
    /// The name that a file's content would have.
    pub fn of_file(path: &Path) -> io::Result<Self> {
        Ok(Self(
            blake3::Hasher::new()
                .update_reader(File::open(path)?)?
                .finalize()
                .to_string(),
        ))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl std::str::FromStr for BlobId {
    type Err = blake3::HexError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        blake3::Hash::from_hex(text).map(|_| Self(text.to_owned()))
    }
}

pub(super) struct Blobs {
    stored: PathBuf,
    incoming: PathBuf,
}

/// Content on its way in. Dropping it leaves no trace.
pub struct Upload {
    file: NamedTempFile,
    hasher: blake3::Hasher,
}

/// Content that is whole and on disk, but not yet in the drive.
pub struct NewBlob {
    file: TempPath,
    is_linked: bool,
    pub id: BlobId,
    pub size: u64,
}

impl Drive {
    pub fn begin_upload(&self) -> Result<Upload> {
        self.blobs.begin_upload()
    }

    /// Stores all that `content` gives.
    pub fn upload(&self, content: impl Read) -> Result<NewBlob> {
        let mut upload = self.begin_upload()?;
        io::copy(&mut BufReader::with_capacity(1 << 20, content), &mut upload)?;
        upload.finish()
    }

    /// A place for what is needed only on the way to an upload.
    pub fn incoming(&self) -> &Path {
        &self.blobs.incoming
    }

    /// How many more bytes of content the disk can take.
    pub fn free_space(&self) -> Result<u64> {
        Ok(disk::room(&self.blobs.incoming)?)
    }

    pub fn blob_path(&self, id: &BlobId) -> PathBuf {
        self.blobs.path(id)
    }
}

impl Write for Upload {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let length = self.file.write(bytes)?;
        self.hasher.update(&bytes[..length]);
        Ok(length)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush()
    }
}

impl Upload {
    pub fn finish(self) -> Result<NewBlob> {
        self.file.as_file().sync_data()?;
        Ok(NewBlob {
            file: self.file.into_temp_path(),
            is_linked: false,
            id: BlobId(self.hasher.finalize().to_string()),
            size: self.hasher.count(),
        })
    }
}

impl NewBlob {
    pub fn path(&self) -> &Path {
        &self.file
    }
}

impl Blobs {
    pub fn open(directory: &Path) -> Result<Self> {
        let blobs = Self {
            stored: directory.join("blobs"),
            incoming: directory.join("incoming"),
        };
        for folder in [&blobs.stored, &blobs.incoming] {
            // Other accounts on the machine must not read past the drive's permissions.
            DirBuilder::new()
                .recursive(true)
                .mode(0o700)
                .create(folder)?;
        }
        Ok(blobs)
    }

    pub fn begin_upload(&self) -> Result<Upload> {
        Ok(Upload {
            file: NamedTempFile::new_in(&self.incoming)?,
            hasher: blake3::Hasher::new(),
        })
    }

    pub fn path(&self, id: &BlobId) -> PathBuf {
        self.stored.join(&id.0[..2]).join(&id.0)
    }

    /// Does the slow part of [`Self::keep`] ahead of the transaction, for which all writes queue.
    /// It fails if the blob is there already, or the disk has no hard links.
    pub fn link(&self, blob: &mut NewBlob) -> io::Result<()> {
        self.in_its_folder(&blob.id, |path| fs::hard_link(&blob.file, path))?;
        blob.is_linked = true;
        Ok(())
    }

    /// Called inside the write transaction that will refer to the blob, which keeps the collector
    /// away. It replaces a blob of the same name, so uploading a file again mends a damaged one.
    pub fn keep(&self, blob: NewBlob) -> Result<()> {
        let inode = |path: &Path| fs::metadata(path).map(|it| it.ino()).ok();
        if blob.is_linked && inode(&self.path(&blob.id)) == inode(&blob.file) {
            return Ok(());
        }
        Ok(self.in_its_folder(&blob.id, |path| fs::rename(&blob.file, path))?)
    }

    /// Has `put` make the blob's name, and syncs that.
    fn in_its_folder(
        &self,
        id: &BlobId,
        put: impl FnOnce(&Path) -> io::Result<()>,
    ) -> io::Result<()> {
        let folder = self.stored.join(&id.0[..2]);
        if !folder.is_dir() {
            fs::create_dir_all(&folder)?;
            File::open(&self.stored)?.sync_all()?;
        }
        put(&self.path(id))?;
        File::open(folder)?.sync_all()
    }

    pub fn remove(&self, id: &BlobId) -> Result<()> {
        match fs::remove_file(self.path(id)) {
            Err(error) if error.kind() != io::ErrorKind::NotFound => Err(error.into()),
            _ => Ok(()),
        }
    }

    /// Visits all blobs, a folder at a time.
    pub fn each_group(&self, mut visit: impl FnMut(Vec<BlobId>) -> Result<()>) -> Result<()> {
        for folder in fs::read_dir(&self.stored)? {
            let folder = folder?.path();
            if folder.is_dir() {
                let names = fs::read_dir(folder)?.flatten();
                let names = names.filter_map(|entry| entry.file_name().into_string().ok());
                visit(names.filter_map(|name| name.parse().ok()).collect())?;
            }
        }
        Ok(())
    }

    /// Removes uploads that a killed process left behind.
    pub fn remove_abandoned(&self, untouched_for: Duration) -> Result<()> {
        for entry in fs::read_dir(&self.incoming)?.flatten() {
            let modified = entry.metadata().and_then(|metadata| metadata.modified());
            if modified.is_ok_and(|time| time.elapsed().is_ok_and(|age| age > untouched_for)) {
                fs::remove_file(entry.path())?;
            }
        }
        Ok(())
    }
}
