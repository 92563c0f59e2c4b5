//! Uploads that arrive in pieces. Each is a file beside the other uploads in progress, so it survives
//! a restart, and is removed with them when it has been abandoned.

use std::fs::{self, File};
use std::io::{self, BufReader, Write};
use std::path::PathBuf;

use valise_system::disk;

use super::checksums::ChecksumWriter;
use super::{BlobId, NewBlob};
use crate::{Drive, DriveError, DrivePath, Result};

pub struct PartialUpload {
    file: PathBuf,
    /// The start of the file names of all partial uploads to the same home.
    home_prefix: String,
    pub length: u64,
}

impl Drive {
    /// Returns the place of an upload, which may not exist. `key` must tell it from all others.
    pub fn partial_upload(&self, destination: &DrivePath, key: &str, length: u64) -> PartialUpload {
        let digest = |text: &str| blake3::hash(text.as_bytes()).to_hex()[..32].to_owned();
        let home_prefix = format!(
            "partial-{}-",
            digest(destination.owner().unwrap_or_default())
        );
        PartialUpload {
            file: self.blobs.incoming.join(format!(
                "{home_prefix}{}",
                digest(&format!("{length} {key}"))
            )),
            home_prefix,
            length,
        }
    }
}

impl PartialUpload {
    pub fn create(&self) -> Result<()> {
        File::create_new(&self.file)?;
        Ok(disk::sync(self.folder())?)
    }

    /// Returns the number of bytes that have arrived, or `None` if there is no such upload.
    pub fn received(&self) -> Result<Option<u64>> {
        match fs::metadata(&self.file) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            found => Ok(Some(found?.len())),
        }
    }

    pub fn is_stored(&self) -> bool {
        self.receipt().exists()
    }

    /// Returns the bytes that the home's other partial uploads take, which count against its quota.
    pub fn others_in_home(&self) -> Result<u64> {
        let entries = fs::read_dir(self.folder())?.flatten();
        let others = entries.filter(|entry| {
            entry
                .file_name()
                .to_string_lossy()
                .starts_with(&self.home_prefix)
                && entry.path() != self.file
        });
        Ok(others
            .filter_map(|entry| entry.metadata().ok())
            .map(|metadata| metadata.len())
            .sum())
    }

    /// Appends bytes at `offset`. It fails if another request has written there, so a client that
    /// resumes takes over from a connection that still seems open.
    pub fn append(&self, offset: u64, bytes: &[u8], sync: bool) -> Result<()> {
        let mut file = File::options().append(true).open(&self.file)?;
        file.lock()?;
        if file.metadata()?.len() != offset {
            return Err(DriveError::Conflict(
                "another request has continued this upload".to_owned(),
            ));
        }
        file.write_all(bytes)?;
        if sync {
            file.sync_data()?;
        }
        Ok(())
    }

    /// Returns the complete content as a new blob. The upload stays until it is [closed](Self::close).
    pub fn to_blob(&self) -> Result<NewBlob> {
        let link = tempfile::Builder::new().make_in(self.folder(), |name| {
            fs::hard_link(&self.file, name).or_else(|_| fs::copy(&self.file, name).map(drop))
        })?;
        let (file, mut sums) = (link.into_temp_path(), ChecksumWriter::default());
        let content = File::open(&file)?;
        content.sync_data()?;
        let size = io::copy(&mut BufReader::with_capacity(1 << 20, content), &mut sums)?;
        Ok(NewBlob {
            id: BlobId::of_file(&file)?,
            file,
            sent: None,
            is_synced: true,
            checksums: Some(sums.finish()),
            size,
        })
    }

    /// Removes the upload. If it was stored, a receipt tells that to a client which missed the answer.
    pub fn close(&self, is_stored: bool) -> Result<()> {
        if is_stored {
            File::create(self.receipt())?;
        }
        match fs::remove_file(&self.file) {
            Err(error) if error.kind() != io::ErrorKind::NotFound => Err(error.into()),
            _ => Ok(()),
        }
    }

    fn receipt(&self) -> PathBuf {
        self.file.with_extension("stored")
    }

    fn folder(&self) -> &std::path::Path {
        self.file.parent().unwrap_or(&self.file)
    }
}
