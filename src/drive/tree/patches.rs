//! Patches: small changes to a file that are stored in the catalog, and written out to a blob later.
//! The drive does not know what their text means.

use super::content::VERSION_DIGITS;
use crate::catalog::Writer;
use crate::history::name_reuse::SAVE_WINDOW_SECONDS;
use crate::sql::params;
use crate::{Content, Counter, Drive, DrivePath, NewBlob, Reader, Resource, Result};

/// Selects the patches that no file or revision needs.
const UNNEEDED: &str = "tag NOT IN (
    WITH RECURSIVE needed (tag, remaining) AS (
        SELECT tag, patches FROM resources WHERE patches > 0
        UNION SELECT tag, patches FROM revisions WHERE tag IS NOT NULL AND patches > 0
        UNION SELECT p.previous, n.remaining - 1 FROM patches p JOIN needed n ON p.tag = n.tag
        WHERE n.remaining > 1)
    SELECT tag FROM needed)";

pub struct NewPatch {
    pub text: String,
    /// An estimate of how much larger it makes the file.
    pub growth: u64,
}

pub struct StoredPatch {
    /// The version that it applies to.
    pub previous: String,
    pub text: String,
}

impl Reader<'_> {
    /// Returns the patch that made a version, if it is still kept.
    pub fn patch(&self, version: &str) -> Result<Option<StoredPatch>> {
        self.one(
            "SELECT previous, patch FROM patches WHERE tag = ?1",
            [version],
            |row| {
                Ok(StoredPatch {
                    previous: row.get(0)?,
                    text: row.get(1)?,
                })
            },
        )
    }

    /// Returns the total size of the patches that have yet to be written out.
    pub fn patch_bytes(&self, content: &Content) -> Result<u64> {
        if content.patches == 0 {
            return Ok(0);
        }
        let sql = "SELECT chain_bytes FROM patches WHERE tag = ?1";
        Ok(self
            .one(sql, [content.version()], |row| row.get(0))?
            .unwrap_or(0))
    }

    /// Returns the files that have patches to be written out.
    pub fn patched_files(&self) -> Result<Vec<Resource>> {
        let mut files = self.resources("r.patches > 0", ())?;
        files.retain(|file| file.deleted.is_none());
        Ok(files)
    }

    /// Returns the content with its patches written out, if that has been done.
    pub fn written_out(&self, content: &Content) -> Result<Option<Content>> {
        let sql = "SELECT blob, size, declared_type, tag, patches FROM resources WHERE tag = ?1 AND patches = 0
                   UNION ALL
                   SELECT blob, size, declared_type, tag, patches FROM revisions WHERE tag = ?1 AND patches = 0";
        let found = self.all(sql, [content.version()], |row| {
            Content::from_row(row, [0, 1, 2, 3, 4])
        })?;
        let declared_type = content.declared_type.clone();
        Ok(found.into_iter().flatten().next().map(|written| Content {
            declared_type,
            ..written
        }))
    }
}

impl Drive {
    /// Stores the bytes of patched content, for every file and revision that has it. This makes no
    /// new version, and no quota can refuse it.
    pub fn store_written_out(&self, content: &Content, mut blob: NewBlob) -> Result<Content> {
        self.stage_blob(&mut blob)?;
        self.write(|writer| {
            let written = match writer.written_out(content)? {
                Some(written) => written,
                None => {
                    let (id, size) = (blob.id.clone(), blob.size);
                    self.commit_blob(writer, blob)?;
                    Content { blob: id, size, patches: 0, ..content.clone() }
                }
            };
            let (tag, blob, size) = (written.version(), written.blob.as_str(), written.size);
            for file in writer.resources("r.tag = ?1 AND r.patches > 0", [tag])? {
                // The position of a deleted row says what was deleted with it.
                let (position, total) = match file.deleted {
                    None => (writer.advance(Counter::Position)?, Some("used")),
                    Some(_) => (file.position, (!file.scratch).then_some("discarded")),
                };
                let sql = "UPDATE resources SET blob = ?2, size = ?3, patches = 0, position = ?4 WHERE id = ?1";
                writer.execute(sql, params![file.id, blob, size, position])?;
                if let Some(total) = total {
                    let sql = format!("UPDATE users SET {total} = {total} + ?2 WHERE name = ?1");
                    writer.execute(&sql, params![file.path.owner(), size.cast_signed() - file.size().cast_signed()])?;
                }
            }
            let sql = "UPDATE revisions SET blob = ?2, size = ?3, patches = 0 WHERE tag = ?1 AND patches > 0";
            writer.execute(sql, params![tag, blob, size])?;
            Ok(written)
        })
    }
}

impl Writer<'_> {
    /// Stores a patch, and returns the content that it makes of `old`.
    pub(crate) fn add_patch(
        &self,
        path: &DrivePath,
        old: &Content,
        patch: &NewPatch,
    ) -> Result<Content> {
        let hash = blake3::Hasher::new()
            .update(old.version().as_bytes())
            .update(patch.text.as_bytes())
            .finalize();
        let (tag, size) = (
            hash.to_hex()[..VERSION_DIGITS].to_owned(),
            patch.text.len() as u64,
        );
        self.execute(
            "INSERT INTO patches VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7)
             ON CONFLICT (tag) DO UPDATE SET time = ?4, chain_bytes = ?6",
            params![
                tag,
                old.version(),
                path.owner(),
                self.now,
                size,
                self.patch_bytes(old)? + size,
                patch.text
            ],
        )?;
        Ok(Content {
            size: old.size + patch.growth,
            tag: Some(tag),
            patches: old.patches + 1,
            ..old.clone()
        })
    }

    /// Removes a home's patches that no file or revision needs, however new they are.
    pub(crate) fn drop_unneeded_patches(&self, home: &str) -> Result<()> {
        self.execute(
            &format!("DELETE FROM patches WHERE home = ?1 AND {UNNEEDED}"),
            [home],
        )
        .map(drop)
    }

    /// Removes the patches that are written out, once the feed has no use for them or they take more
    /// space than their home's quota. The newest stay, for the indexes to apply.
    pub(crate) fn trim_patches(&self) -> Result<()> {
        let sql = format!(
            "DELETE FROM patches WHERE time < ?1 AND (time < ?2 OR home IN (
                 SELECT home FROM patches JOIN users ON name = home GROUP BY home, quota HAVING SUM(size) > quota))
             AND {UNNEEDED}"
        );
        let kept_for = self.policy.history_seconds.min(self.policy.changes_seconds);
        self.execute(
            &sql,
            [self.now - 2 * SAVE_WINDOW_SECONDS, self.now - kept_for],
        )
        .map(drop)
    }
}
