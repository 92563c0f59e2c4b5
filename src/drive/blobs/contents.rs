//! The drive's interface to file content, and to the extraction results that nodes share.

use std::io::{self, BufReader, Read, Write};
use std::ops::Range;
use std::path::Path;
use std::time::Duration;

use valise_system::disk;

use super::{LocalBlob, OpenBlob, Upload};
use crate::{BlobId, Content, Drive, DrivePath, NewBlob, Result};

const EXTRACTIONS_PREFIX: &str = "extracted/";
/// How long the extractions of other recipes are kept, since nodes are upgraded one at a time.
const OTHER_RECIPES_MAX_AGE: Duration = Duration::from_secs(7 * 24 * 3600);

impl Drive {
    pub fn begin_upload(&self) -> Result<Upload> {
        self.blobs.begin_upload().map(Upload::with_checksums)
    }

    /// Reads `content` to its end into a new blob.
    pub fn upload(&self, content: impl Read) -> Result<NewBlob> {
        let mut upload = self.begin_upload()?;
        io::copy(&mut BufReader::with_capacity(1 << 20, content), &mut upload)?;
        upload.finish()
    }

    /// Stages a blob in the store. Call it before the transaction that will refer to the blob.
    pub(crate) fn stage_blob(&self, blob: &mut NewBlob) -> Result<()> {
        self.blobs.stage(blob, |id| self.reset_grace_period(id))
    }

    /// Returns a local folder for temporary files needed while preparing an upload.
    pub fn spool_folder(&self) -> &Path {
        &self.blobs.scratch
    }

    /// Returns how many more bytes of content the disk can take.
    pub fn free_space(&self) -> Result<u64> {
        Ok(disk::available_bytes(&self.blobs.incoming)?)
    }

    /// Returns a blob as a local file, downloading it if needed. Its whole content is verified.
    pub fn local_blob(&self, id: &BlobId) -> Result<LocalBlob> {
        self.blobs.local(id)
    }

    /// Checks stored content against its hash, before it replaces a file that may be intact.
    pub(crate) fn verify_content(&self, content: &Content, path: &DrivePath) -> Result<()> {
        self.copy_blob(&content.blob, &mut std::io::sink())
            .map_err(|error| error.in_file(path))
    }

    pub fn open_blob(&self, content: &Content, range: Range<u64>) -> Result<OpenBlob> {
        self.blobs.open_range(&content.blob, content.size, range)
    }

    /// Writes a blob to `destination`. After an error, the bytes written must not be used.
    pub fn copy_blob(&self, id: &BlobId, destination: &mut dyn Write) -> Result<()> {
        self.blobs.copy_to(id, destination)
    }

    /// Returns whether a resource or revision refers to the blob, or `true` if the lookup fails.
    pub fn is_in_use(&self, blob: &BlobId) -> bool {
        self.read(|reader| reader.refers_to(blob)).unwrap_or(true)
    }

    /// Returns whether extractions are stored beside the blobs for other nodes to use.
    pub fn shares_extractions(&self) -> bool {
        self.is_multi_node() && self.blobs.is_external()
    }

    /// Writes a shared extraction to `destination`, and returns whether it exists. `name` has the
    /// form `RECIPE/BLOB_ID-SUFFIX`.
    pub fn shared_extraction(&self, name: &str, destination: &mut dyn Write) -> Result<bool> {
        self.blobs
            .get(&format!("{EXTRACTIONS_PREFIX}{name}"), destination)
    }

    pub fn share_extraction(&self, name: &str, content: impl Read) -> Result<()> {
        self.blobs
            .put(&format!("{EXTRACTIONS_PREFIX}{name}"), content)
    }

    /// Removes the extractions of unreferenced blobs, and old extractions of recipes other than a given one.
    pub(crate) fn prune_extractions(&self, recipe: Option<&str>) -> Result<()> {
        self.blobs.list(&mut |name, written| {
            let parts = name
                .strip_prefix(EXTRACTIONS_PREFIX)
                .and_then(|rest| rest.split_once('/'));
            let Some((made_by, rest)) = parts else {
                return Ok(());
            };
            let is_old = || {
                written()
                    .elapsed()
                    .is_ok_and(|age| age > OTHER_RECIPES_MAX_AGE)
            };
            let blob = rest.split('-').next().and_then(|id| id.parse().ok());
            match (recipe.is_some_and(|recipe| made_by != recipe) && is_old())
                || blob.is_some_and(|blob| !self.is_in_use(&blob))
            {
                true => self.blobs.remove(name),
                false => Ok(()),
            }
        })
    }
}
