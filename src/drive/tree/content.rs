//! One version of a file's content.

use serde::{Deserialize, Serialize};

use crate::sql::Row;
use crate::{BlobId, Result};

/// The length of a version's identifier, in hexadecimal digits.
pub(crate) const VERSION_DIGITS: usize = 32;

/// Two values are equal if they are the same version, whether or not its patches are written out.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Content {
    /// The bytes, without the effect of `patches`.
    pub blob: BlobId,
    /// The number of bytes, which is an estimate while there are patches.
    pub size: u64,
    /// The media type declared by the upload.
    pub declared_type: Option<String>,
    /// The version's identifier, if an update made it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tag: Option<String>,
    /// The number of patches that have yet to be written out.
    #[serde(default)]
    pub patches: u64,
}

impl Content {
    /// Returns what tells this version from others, whether or not its patches are written out.
    pub fn identity(&self) -> (&str, Option<&str>) {
        (self.version(), self.declared_type.as_deref())
    }

    /// Returns what stands in the feed for erased content. No blob has its id.
    pub(crate) fn erased() -> Self {
        Self {
            blob: BlobId("0".repeat(2 * blake3::OUT_LEN)),
            size: 0,
            declared_type: None,
            tag: None,
            patches: 0,
        }
    }

    /// Describes bytes that are not stored.
    pub fn in_memory(bytes: &[u8], media_type: &str) -> Self {
        Self {
            blob: BlobId(blake3::hash(bytes).to_string()),
            size: bytes.len() as u64,
            declared_type: Some(media_type.to_owned()),
            tag: None,
            patches: 0,
        }
    }

    pub fn is_erased(&self) -> bool {
        self.blob == Self::erased().blob
    }

    pub fn version(&self) -> &str {
        self.tag
            .as_deref()
            .unwrap_or(&self.blob.as_str()[..VERSION_DIGITS])
    }

    /// Returns the quoted ETag. Only a change of the content affects it.
    pub fn etag(&self) -> String {
        format!("\"{}\"", self.version())
    }

    /// Returns itself if its blob and size are those of the whole content.
    pub fn if_written(&self) -> Option<&Self> {
        (self.patches == 0).then_some(self)
    }

    pub(crate) fn has_same_bytes(&self, other: &Self) -> bool {
        self.version() == other.version()
            || (self.blob == other.blob && self.patches + other.patches == 0)
    }

    /// Reads the fields, in their order, from the given columns.
    pub(crate) fn from_row(row: &Row<'_>, columns: [usize; 5]) -> Result<Option<Self>> {
        let [blob, size, declared_type, tag, patches] = columns;
        let Some(blob) = row.get(blob)? else {
            return Ok(None);
        };
        Ok(Some(Self {
            blob: BlobId(blob),
            size: row.get(size)?,
            declared_type: row.get(declared_type)?,
            tag: row.get(tag)?,
            patches: row.get(patches)?,
        }))
    }
}

impl PartialEq for Content {
    fn eq(&self, other: &Self) -> bool {
        self.version() == other.version() && self.declared_type == other.declared_type
    }
}

impl Eq for Content {}
