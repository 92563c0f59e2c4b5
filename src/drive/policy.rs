//! The server settings stored in the catalog, so that commands follow them too.

use serde::{Deserialize, Serialize};
use wildmatch::WildMatch;

use crate::changes::events::Cause;
use crate::sql::{json_column, params};
use crate::{Counter, Drive, DrivePath, Reader, Result};

/// The default scratch file patterns. One that ends in a slash also matches all descendants.
pub const DEFAULT_SCRATCH: &str = "._*,.DS_Store,Thumbs.db,desktop.ini,~$*,*.tmp,.~lock.*#,\
                                   .*.sw?,*~,4913,*.partial,.goutputstream-*,*.sb-*/";

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Policy {
    pub scratch: Vec<String>,
    /// How long earlier revisions and deleted files are kept.
    pub history_seconds: i64,
    /// How long change feed events are kept.
    pub changes_seconds: i64,
    /// How long the audit trail is kept.
    pub audit_seconds: i64,
    /// Whether passwords are also stored in the weaker form that HTTP Digest needs.
    pub digest: bool,
}
json_column!(Policy);

impl Default for Policy {
    fn default() -> Self {
        let scratch = DEFAULT_SCRATCH.split(',').map(str::to_owned).collect();
        Self {
            scratch,
            history_seconds: 30 * 24 * 3600,
            changes_seconds: 30 * 24 * 3600,
            audit_seconds: 365 * 24 * 3600,
            digest: false,
        }
    }
}

/// Recognizes scratch files: the temporary and metadata files of editors and operating systems.
pub struct ScratchMatcher {
    files: Vec<WildMatch>,
    trees: Vec<WildMatch>,
}

impl ScratchMatcher {
    pub fn of(policy: &Policy) -> Self {
        let (mut files, mut trees) = (Vec::new(), Vec::new());
        for pattern in &policy.scratch {
            let list = if pattern.ends_with('/') {
                &mut trees
            } else {
                &mut files
            };
            list.push(WildMatch::new_case_insensitive(
                pattern.trim_end_matches('/'),
            ));
        }
        Self { files, trees }
    }

    pub fn matches(&self, path: &DrivePath, is_folder: bool) -> bool {
        let any =
            |patterns: &[WildMatch], name| patterns.iter().any(|pattern| pattern.matches(name));
        (!is_folder && any(&self.files, path.name()))
            || path.names_in_home().any(|name| any(&self.trees, name))
    }
}

/// Returns whether this is the name of an editor's lock file, which holds no draft.
pub(crate) fn is_lock_file(name: &str) -> bool {
    name.starts_with("~$") || (name.starts_with(".~lock.") && name.ends_with('#'))
}

/// Returns the names of the lock and swap files that editors keep beside an open file.
pub(crate) fn editor_files_of(name: &str) -> impl Iterator<Item = String> {
    // Word drops up to two leading characters of a long name.
    let office_files =
        (0..3).map(move |skipped| format!("~${}", String::from_iter(name.chars().skip(skipped))));
    let visible = name.strip_prefix('.').unwrap_or(name);
    let vim_files = ('a'..='p').map(move |letter| format!(".{visible}.sw{letter}"));
    let others = [
        format!(".~lock.{name}#"),
        format!(".#{name}"),
        format!(".{name}.kate-swp"),
    ];
    office_files.chain(vim_files).chain(others)
}

impl Reader<'_> {
    pub fn policy(&self) -> Result<Policy> {
        Ok(self
            .one("SELECT policy FROM policy", (), |row| row.get(0))?
            .unwrap_or_default())
    }
}

impl Drive {
    /// Stores the policy, and applies it to existing files and users.
    pub fn set_policy(&self, policy: &Policy) -> Result<()> {
        let old = self.read(|reader| reader.policy())?;
        if old == *policy {
            return Ok(());
        }
        self.write(|writer| {
            writer.execute("DELETE FROM policy", ())?;
            writer.execute("INSERT INTO policy VALUES (?1)", [policy])?;
            if !policy.digest {
                writer.execute("UPDATE users SET digest_hash = NULL", ())?;
            }
            if old.scratch == policy.scratch {
                return Ok(());
            }
            let (scratch, position) = (ScratchMatcher::of(policy), writer.advance(Counter::Position)?);
            let mut changed = Vec::new();
            writer.each_changed(None, |resource| {
                changed.extend((scratch.matches(&resource.path, resource.is_folder()) != resource.scratch).then_some(resource.id));
            })?;
            for id in changed {
                writer.touch(id, Cause::Write)?;
                writer.execute(
                    "UPDATE resources SET scratch = NOT scratch,
                         position = CASE WHEN deleted IS NULL THEN ?2 ELSE position END WHERE id = ?1",
                    params![id, position],
                )?;
            }
            writer.recount_deleted_bytes()?;
            // Read access has changed in a way that the log does not record, so clients must
            // resync.
            writer.set_counter(Counter::LogTrimmed, position)
        })
    }
}
