//! Uploads in progress, and blob ids.

use std::fs::File;
use std::io::{self, Write};
use std::path::Path;
use std::time::Instant;

use serde::{Deserialize, Serialize};
use tempfile::{NamedTempFile, TempPath};

use super::Result;
use super::checksums::{ChecksumWriter, Checksums};
use crate::sql::{FromValue, Value};

/// The BLAKE3 hash of a blob, in hexadecimal.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct BlobId(pub(crate) String);

impl BlobId {
    /// Computes the id of a file's content.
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

    /// Parses a name in the store. Returns `None` for entries that are not blobs.
    pub(super) fn from_name(name: &str) -> Option<Self> {
        let id: Self = name.rsplit('/').next()?.parse().ok()?;
        (id.name() == name).then_some(id)
    }

    /// Returns the blob's name in the store.
    pub(super) fn name(&self) -> String {
        format!("{}/{}", &self.0[..2], self.0)
    }
}

impl std::str::FromStr for BlobId {
    type Err = blake3::HexError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        blake3::Hash::from_hex(text).map(|_| Self(text.to_owned()))
    }
}

impl FromValue for BlobId {
    fn from_value(value: Value<'_>) -> Option<Self> {
        value.text()?.parse().ok()
    }
}

/// A blob being written to a temporary file, which is removed on drop.
pub struct Upload {
    file: NamedTempFile,
    hasher: blake3::Hasher,
    /// Checksums are computed only for content that is new to the drive.
    sums: Option<Box<ChecksumWriter>>,
    /// The file is synced if it has at least this many bytes.
    min_synced_bytes: u64,
}

/// A finished upload that is not yet part of the drive.
pub struct NewBlob {
    pub(super) file: TempPath,
    /// When staging began, set once it has succeeded.
    pub(super) sent: Option<Instant>,
    pub(super) is_synced: bool,
    pub(crate) checksums: Option<Checksums>,
    pub id: BlobId,
    pub size: u64,
}

impl Write for Upload {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let length = self.file.write(bytes)?;
        self.hasher.update(&bytes[..length]);
        self.sums
            .iter_mut()
            .for_each(|sums| sums.update(&bytes[..length]));
        Ok(length)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush()
    }
}

impl Upload {
    pub(super) fn new(folder: &Path, min_synced_bytes: u64) -> Result<Self> {
        Ok(Self {
            file: NamedTempFile::new_in(folder)?,
            hasher: blake3::Hasher::new(),
            sums: None,
            min_synced_bytes,
        })
    }

    pub(crate) fn with_checksums(self) -> Self {
        let sums = Some(Box::default());
        Self { sums, ..self }
    }

    pub fn finish(self) -> Result<NewBlob> {
        let is_synced = self.hasher.count() >= self.min_synced_bytes;
        if is_synced {
            self.file.as_file().sync_data()?;
        }
        Ok(NewBlob {
            file: self.file.into_temp_path(),
            sent: None,
            is_synced,
            checksums: self.sums.map(|sums| sums.finish()),
            id: BlobId(self.hasher.finalize().to_string()),
            size: self.hasher.count(),
        })
    }
}

impl NewBlob {
    pub(super) fn sync(&mut self) -> Result<()> {
        if !self.is_synced {
            valise_system::disk::sync(&self.file)?;
            self.is_synced = true;
        }
        Ok(())
    }

    pub fn path(&self) -> &Path {
        &self.file
    }
}
