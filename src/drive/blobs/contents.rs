//! The content of files, and what extractors have made of it for all nodes.

use std::io::{self, BufReader, Read, Write};
use std::ops::Range;
use std::path::Path;
use std::time::Duration;

use valise_system::disk;

use super::{LocalBlob, OpenBlob, Upload};
use crate::{BlobId, Content, Drive, NewBlob, Result};

const EXTRACTIONS_PREFIX: &str = "extracted/";
/// What other recipes made is kept this long, since nodes are upgraded one by one.
const OTHER_RECIPES_MAX_AGE: Duration = Duration::from_secs(7 * 24 * 3600);

impl Drive {
    pub fn begin_upload(&self) -> Result<Upload> {
        self.blobs.begin_upload().map(Upload::with_checksums)
    }

    /// Stores all that `content` gives.
    pub fn upload(&self, content: impl Read) -> Result<NewBlob> {
        let mut upload = self.begin_upload()?;
        io::copy(&mut BufReader::with_capacity(1 << 20, content), &mut upload)?;
        upload.finish()
    }

    /// Before the transaction that is to refer to it.
    pub(crate) fn stage_blob(&self, blob: &mut NewBlob) -> Result<()> {
        self.blobs.stage(blob, |id| self.reset_grace_period(id))
    }

    /// A place for what is needed only on the way to an upload.
    pub fn spool_folder(&self) -> &Path {
        &self.blobs.scratch
    }

    /// How many more bytes of content the disk can take.
    pub fn free_space(&self) -> Result<u64> {
        Ok(disk::room(&self.blobs.incoming)?)
    }

    /// As a file on this machine, for which it may have to be fetched. All of it is checked.
    pub fn local_blob(&self, id: &BlobId) -> Result<LocalBlob> {
        self.blobs.local(id)
    }

    pub fn open_blob(&self, content: &Content, range: Range<u64>) -> Result<OpenBlob> {
        self.blobs.open_range(&content.blob, content.size, range)
    }

    /// If it fails, what was written is not to be used.
    pub fn copy_blob(&self, id: &BlobId, destination: &mut dyn Write) -> Result<()> {
        self.blobs.copy_to(id, destination)
    }

    /// In doubt, it is.
    pub fn is_in_use(&self, blob: &BlobId) -> bool {
        self.read(|reader| reader.refers_to(blob)).unwrap_or(true)
    }

    /// Whether extractions are kept beside the blobs, for other nodes.
    pub fn shares_extractions(&self) -> bool {
        self.has_nodes() && self.blobs.is_external()
    }

    /// `name` is a recipe, a slash, a blob's id, a hyphen and more. Returns whether there is one.
    pub fn shared_extraction(&self, name: &str, destination: &mut dyn Write) -> Result<bool> {
        self.blobs
            .get(&format!("{EXTRACTIONS_PREFIX}{name}"), destination)
    }

    pub fn share_extraction(&self, name: &str, content: impl Read) -> Result<()> {
        self.blobs
            .put(&format!("{EXTRACTIONS_PREFIX}{name}"), content)
    }

    /// Removes those of content that is gone, and old ones of other recipes.
    pub(crate) fn prune_extractions(&self, recipe: &str) -> Result<()> {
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
            match (made_by != recipe && is_old()) || blob.is_some_and(|blob| !self.is_in_use(&blob))
            {
                true => self.blobs.remove(name),
                false => Ok(()),
            }
        })
    }
}
