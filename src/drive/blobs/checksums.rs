//! The SHA-256, SHA-1 and MD5 checksums by which sync clients and archives identify content.

use std::collections::HashMap;
use std::io::{self, Write};
use std::thread;

use md5::{Digest, Md5};
use sha1::Sha1;
use sha2::Sha256;

use crate::catalog::Writer;
use crate::{BlobId, Drive, DriveError, Result};

/// The smallest buffer for which a second hashing thread pays off.
const PARALLEL_MIN_BYTES: usize = 128 << 10;

/// A blob's checksums, in lower-case hexadecimal.
#[derive(Clone)]
pub struct Checksums {
    pub sha256: String,
    pub sha1: String,
    pub md5: String,
}

#[derive(Default)]
pub(crate) struct ChecksumWriter {
    sha256: Sha256,
    sha1: Sha1,
    md5: Md5,
}

impl ChecksumWriter {
    pub fn update(&mut self, bytes: &[u8]) {
        let Self { sha256, sha1, md5 } = self;
        // MD5 takes as long as the other two together.
        let md5_is_done = thread::scope(|scope| {
            let md5_thread = (bytes.len() >= PARALLEL_MIN_BYTES).then(move || {
                thread::Builder::new().spawn_scoped(scope, move || md5.update(bytes))
            });
            sha256.update(bytes);
            sha1.update(bytes);
            md5_thread.is_some_and(|spawned| spawned.is_ok())
        });
        if !md5_is_done {
            self.md5.update(bytes);
        }
    }

    pub fn finish(self) -> Checksums {
        Checksums {
            sha256: hex::encode(self.sha256.finalize()),
            sha1: hex::encode(self.sha1.finalize()),
            md5: hex::encode(self.md5.finalize()),
        }
    }
}

impl Write for ChecksumWriter {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.update(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Drive {
    /// Returns the checksums of the blobs. Any that an earlier storage format did not record are
    /// computed now and stored. A blob found to be damaged is left out.
    pub fn checksums(&self, blobs: &[&BlobId]) -> Result<HashMap<BlobId, Checksums>> {
        let names = Vec::from_iter(blobs.iter().map(|blob| blob.as_str()));
        let sql = "SELECT blob, sha256, sha1, md5 FROM checksums WHERE blob IN (keys)";
        let known = self.read(|reader| {
            reader.all_by_keys(sql, &names, |row| {
                let (sha256, sha1, md5) = (row.get(1)?, row.get(2)?, row.get(3)?);
                Ok((BlobId(row.get(0)?), Checksums { sha256, sha1, md5 }))
            })
        })?;
        let mut all = HashMap::from_iter(known);
        for &blob in blobs {
            if all.contains_key(blob) {
                continue;
            }
            let mut hasher = ChecksumWriter::default();
            match self.copy_blob(blob, &mut hasher) {
                Err(DriveError::Damaged { .. }) => continue,
                copied => copied?,
            }
            let sums = hasher.finish();
            match (self.catalog).write(|writer| writer.store_checksums(blob, &sums)) {
                // The checksums are still correct, and a full disk must not prevent reads.
                Err(DriveError::DiskFull) => {}
                kept => kept?,
            }
            all.insert(blob.clone(), sums);
        }
        Ok(all)
    }

    pub fn sha256(&self, blob: &BlobId) -> Result<Option<String>> {
        Ok(self
            .checksums(&[blob])?
            .remove(blob)
            .map(|sums| sums.sha256))
    }
}

impl Writer<'_> {
    pub(crate) fn store_checksums(&self, blob: &BlobId, sums: &Checksums) -> Result<()> {
        let sql = "INSERT INTO checksums VALUES (?1, ?2, ?3, ?4) ON CONFLICT DO NOTHING";
        self.submit(sql, [blob.as_str(), &sums.sha256, &sums.sha1, &sums.md5])
    }
}
