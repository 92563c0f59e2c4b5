//! Reading blobs, and verifying them against their hashes.

use std::collections::HashMap;
use std::fs::{self, File, Metadata};
use std::io::{self, Write};
use std::ops::{Deref, Range};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;
use tempfile::TempPath;

use super::{Backend, BlobId, BlobStore, Chunks};
use crate::{DriveError, Result};

/// The blobs found to be damaged, each with the version of its file or object at the time. A client
/// that resumes a failed download must not receive the rest of such a blob.
pub(super) type KnownDamage = Arc<Mutex<HashMap<BlobId, String>>>;

/// A local file with a blob's verified content.
pub enum LocalBlob {
    InPlace(PathBuf),
    Copied(TempPath),
}

/// An open blob of the expected size. The reader must verify the content with the [`HashCheck`].
pub enum OpenBlob {
    File(File, HashCheck),
    /// A stream of only the requested range.
    Chunks(Chunks, HashCheck),
}

pub struct HashCheck {
    id: BlobId,
    version: String,
    known_damage: KnownDamage,
    /// The path of the cached copy, if that is being read instead of the bucket's object.
    copy: Option<PathBuf>,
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

impl HashCheck {
    /// Compares `found`, the hash of the whole content, with the blob's id.
    pub fn verify(&self, found: blake3::Hash) -> Result<()> {
        if found.to_hex().as_str() == self.id.as_str() {
            return Ok(());
        }
        match &self.copy {
            // The next request goes to the bucket, whose object may be intact.
            Some(copy) => drop(fs::remove_file(copy)),
            None => drop((self.known_damage.lock()).insert(self.id.clone(), self.version.clone())),
        }
        Err(DriveError::damaged())
    }

    /// Returns whether a cached copy is being read, so that the store may be intact even if this
    /// check fails.
    pub fn is_cached_copy(&self) -> bool {
        self.copy.is_some()
    }

    /// Hashes and verifies a file, whose offset must be at the start.
    pub fn verify_file(&self, file: &File) -> Result<()> {
        let mut hasher = blake3::Hasher::new();
        hasher.update_reader(file).map_err(DriveError::unreadable)?;
        self.verify(hasher.finalize())
    }
}

impl BlobStore {
    pub fn local(&self, id: &BlobId) -> Result<LocalBlob> {
        let (bucket, cache) = match &self.store {
            Backend::Folder(folder) => {
                let path = folder.path(&id.name())?;
                let file = File::open(&path).map_err(DriveError::unreadable)?;
                self.hash_check(id, version(&file.metadata()?))
                    .verify_file(&file)?;
                return Ok(LocalBlob::InPlace(path));
            }
            Backend::Bucket(bucket, cache) => (bucket, cache),
        };
        let is_intact = |copy: &TempPath| BlobId::of_file(copy).is_ok_and(|found| found == *id);
        if let Some(copy) = cache.pin(id, &self.scratch).filter(is_intact) {
            return Ok(LocalBlob::Copied(copy));
        }
        let mut download = self.begin_upload()?;
        if !bucket.copy_to(&id.name(), &mut download)? {
            return Err(DriveError::missing());
        }
        let copy = download.finish()?;
        if copy.id != *id {
            return Err(DriveError::damaged());
        }
        cache.add(id, copy.path(), copy.size);
        Ok(LocalBlob::Copied(copy.file))
    }

    /// Opens a blob to read `range`. `size` is the expected size of the whole blob.
    pub fn open_range(&self, id: &BlobId, size: u64, range: Range<u64>) -> Result<OpenBlob> {
        let checked = |found_size: u64, version: String| {
            let is_known = self.known_damage.lock().get(id) == Some(&version);
            match found_size != size || is_known {
                true => Err(DriveError::damaged()),
                false => Ok(self.hash_check(id, version)),
            }
        };
        match &self.store {
            Backend::Folder(folder) => {
                let file = folder.open(&id.name())?.ok_or_else(DriveError::missing)?;
                let metadata = file.metadata()?;
                Ok(OpenBlob::File(
                    file,
                    checked(metadata.len(), version(&metadata))?,
                ))
            }
            Backend::Bucket(_, cache)
                if let Ok(file) = File::open(cache.path(id))
                    && file.metadata()?.len() == size =>
            {
                let check = HashCheck {
                    copy: Some(cache.path(id)),
                    ..self.hash_check(id, String::new())
                };
                Ok(OpenBlob::File(file, check))
            }
            Backend::Bucket(bucket, _) => {
                let part = Some(range).filter(|range| *range != (0..size));
                let (chunks, object) =
                    (bucket.chunks(&id.name(), part)?).ok_or_else(DriveError::missing)?;
                let version = format!("{:?} {}", object.e_tag, object.last_modified);
                Ok(OpenBlob::Chunks(chunks, checked(object.size, version)?))
            }
        }
    }

    /// Copies a blob from the store itself, bypassing the cache. Damage is detected only after
    /// everything has been written.
    pub fn copy_to(&self, id: &BlobId, destination: &mut dyn Write) -> Result<()> {
        let mut hashing = HashingWriter(blake3::Hasher::new(), destination);
        match self.get(&id.name(), &mut hashing)? {
            false => Err(DriveError::missing()),
            true if hashing.0.finalize().to_hex().as_str() == id.as_str() => Ok(()),
            true => Err(DriveError::damaged()),
        }
    }

    fn hash_check(&self, id: &BlobId, version: String) -> HashCheck {
        HashCheck {
            id: id.clone(),
            version,
            known_damage: Arc::clone(&self.known_damage),
            copy: None,
        }
    }
}

/// Returns a value that changes when the file is repaired, whether in place or by replacement.
fn version(file: &Metadata) -> String {
    format!("{} {} {}", file.ino(), file.ctime(), file.ctime_nsec())
}

struct HashingWriter<'a>(blake3::Hasher, &'a mut dyn Write);

impl Write for HashingWriter<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let length = self.1.write(bytes)?;
        self.0.update(&bytes[..length]);
        Ok(length)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.1.flush()
    }
}
