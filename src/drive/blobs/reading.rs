//! Reading content, and checking it against the hash that names it.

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

/// The blobs that were found damaged, each with the version of its file or object at that time.
/// A client that resumes a broken download must not be given the rest.
pub(super) type KnownDamage = Arc<Mutex<HashMap<BlobId, String>>>;

/// A file on this machine, whose content has been checked.
pub enum LocalBlob {
    InPlace(PathBuf),
    Copied(TempPath),
}

/// Content that has the right size. Its reader must have the check verify the rest.
pub enum OpenBlob {
    File(File, HashCheck),
    /// Only the range that was asked for.
    Chunks(Chunks, HashCheck),
}

pub struct HashCheck {
    id: BlobId,
    version: String,
    known_damage: KnownDamage,
    /// Where this machine's copy is, if that is read in place of the bucket's object.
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
    /// `found` is the hash of all the content.
    pub fn verify(&self, found: blake3::Hash) -> Result<()> {
        if found.to_hex().as_str() == self.id.as_str() {
            return Ok(());
        }
        match &self.copy {
            // The bucket serves the next request, and may have it whole.
            Some(copy) => drop(fs::remove_file(copy)),
            None => drop((self.known_damage.lock()).insert(self.id.clone(), self.version.clone())),
        }
        Err(DriveError::damaged())
    }

    /// Whether the store itself may have it whole, should this check fail.
    pub fn is_of_a_copy(&self) -> bool {
        self.copy.is_some()
    }

    /// Reads the file from where its offset is, which must be the start.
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

    /// `size` is what all of it should have.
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

    /// From the store itself, and never from a copy. Damage shows only once all is written.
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

/// It changes when the file is mended, whether in place or by a new one.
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
