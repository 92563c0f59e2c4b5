//! Keeps a catalog from collecting blobs that it does not know.
//!
//! A catalog and its blob store hold the same random marker, so another drive's catalog is
//! rejected. They also hold a generation number, which rises as the drive is written to, so an
//! older copy of the right catalog is detected. The blobs that such a copy does not know are kept
//! as orphans.

use super::RESTORE_HINT;
use crate::sql::params;
use crate::{BlobId, Drive, DriveError, Reader, Result};

/// The row of `installation` that holds the marker. [`IS_MARKED`] exists once the store has it too.
pub(crate) const MARKER: &str = "mark";
const IS_MARKED: &str = "is_marked";
/// The name of both a row of `installation` and a file in the store.
const GENERATION: &str = "generation";
/// Orphans count as unreferenced since this far-future time, so their grace period never ends.
const NEVER: i64 = 1 << 60;

impl Drive {
    pub(super) fn pair_with_blob_store(&self) -> Result<()> {
        let found = self.blobs.marker()?;
        let (ours, is_marked, some_blob, had_users) = self.read(|reader| {
            let sql = "SELECT blob FROM resources WHERE blob IS NOT NULL LIMIT 1";
            Ok((
                reader.installation(MARKER)?,
                reader.installation(IS_MARKED)?.is_some(),
                reader.one(sql, (), |row| row.get(0).map(BlobId))?,
                reader.has_ever_had_users()?,
            ))
        })?;
        let reject = |why: &str, flags: &str| {
            let message = format!("{} {why}; see {flags}, or {RESTORE_HINT}", self.blobs);
            Err(DriveError::Invalid(message))
        };
        let foreign = || {
            reject(
                "holds the content of another catalog",
                "--catalog and --blobs",
            )
        };
        match found {
            Some(_) if found != ours => foreign(),
            Some(_) if is_marked => self.keep_orphans_if_older(),
            // Another process may have just written the marker.
            None if is_marked && self.blobs.marker()? == ours => Ok(()),
            None if is_marked => reject("is not where this catalog's content is", "--blobs"),
            None if some_blob.is_some() && (self.is_multi_node() || self.blobs.is_external()) => {
                let why = "lacks this catalog's content; move it with `valise migrate`";
                Err(DriveError::Invalid(format!("{} {why}", self.blobs)))
            }
            None if !had_users && !self.blobs.is_empty()? => foreign(),
            _ => match self.write_markers(some_blob) {
                // The drive must open so that space can be freed. The next open writes the marker.
                Err(DriveError::DiskFull) if had_users => Ok(()),
                marked => marked,
            },
        }
    }

    fn write_markers(&self, some_blob: Option<BlobId>) -> Result<()> {
        self.blobs.set_marker(&self.shared_secret(MARKER)?)?;
        // This is the only evidence that the store's existing blobs came from this catalog.
        let has_our_blob = some_blob.is_some_and(|blob| self.blobs.has(&blob).unwrap_or(false));
        if !has_our_blob {
            self.keep_orphans()?;
        }
        self.shared_secret(IS_MARKED).map(drop)
    }

    /// Increments the generation, so that every earlier copy of the catalog is detectably older
    /// than the store.
    pub fn advance_generation(&self) -> Result<()> {
        self.keep_orphans_if_older()?;
        let next = self.raise_generation(|current| current + 1)?;
        self.blobs.put(GENERATION, next.to_string().as_bytes())
    }

    pub fn keep_orphans_if_older(&self) -> Result<()> {
        // The catalog's generation is raised first and read last, so a current one never appears
        // behind.
        let store_generation = self.blobs.text(GENERATION)?;
        let store_generation = store_generation
            .and_then(|text| text.parse().ok())
            .unwrap_or(0);
        if self.read(|reader| reader.generation())? < store_generation {
            tracing::warn!("the catalog is older than the content in {}", self.blobs);
            self.keep_orphans()?;
            self.raise_generation(|current| current.max(store_generation))?;
        }
        Ok(())
    }

    fn raise_generation(&self, next: impl FnOnce(u64) -> u64) -> Result<u64> {
        self.catalog.write(|writer| {
            let next = next(writer.generation()?);
            writer.execute(
                "INSERT INTO installation VALUES (?1, ?2) ON CONFLICT (name) DO UPDATE SET value = ?2",
                [GENERATION, &next.to_string()],
            )?;
            Ok(next)
        })
    }

    fn keep_orphans(&self) -> Result<()> {
        let mut count = 0;
        self.blobs.for_each_batch(|blobs| {
            self.catalog.write(|writer| {
                for blob in writer.unreferenced(blobs)? {
                    count += writer.execute(
                        "INSERT INTO unreferenced_blobs VALUES (?1, ?2)
                         ON CONFLICT (blob) DO UPDATE SET since = ?2",
                        params![blob.as_str(), NEVER],
                    )?;
                }
                Ok(())
            })
        })?;
        if count > 0 {
            tracing::warn!(
                count,
                "blobs that the catalog does not know are kept; see `valise check --orphans`"
            );
        }
        Ok(())
    }

    /// Returns the addresses of the blobs that are kept although the catalog does not know them.
    pub fn orphans(&self) -> Result<Vec<String>> {
        let sql = "SELECT blob FROM unreferenced_blobs WHERE since = ?1 ORDER BY blob";
        let blobs = self.read(|reader| {
            reader.unreferenced(reader.all(sql, [NEVER], |row| row.get(0).map(BlobId))?)
        })?;
        Ok(blobs.iter().map(|blob| self.blobs.address(blob)).collect())
    }

    /// Lets the garbage collector remove the orphans.
    pub fn release_orphans(&self) -> Result<()> {
        let sql = "DELETE FROM unreferenced_blobs WHERE since = ?1";
        self.catalog
            .write(|writer| writer.execute(sql, [NEVER]).map(drop))
    }
}

impl Reader<'_> {
    fn installation(&self, name: &str) -> Result<Option<String>> {
        let sql = "SELECT value FROM installation WHERE name = ?1";
        self.one(sql, [name], |row| row.get(0))
    }

    fn generation(&self) -> Result<u64> {
        let text = self.installation(GENERATION)?;
        Ok(text.and_then(|text| text.parse().ok()).unwrap_or(0))
    }
}
