//! The audit trail: who wrote, moved, deleted or shared what, who used a link, and when.

use crate::access::denied;
use crate::catalog::Writer;
use crate::sql::params;
use crate::{Caller, Credential, DrivePath, Reader, Resource, Result};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum AuditAction {
    Created,
    Wrote,
    Edited,
    Copied,
    Moved,
    Deleted,
    Restored,
    Erased,
    Shared,
    Revoked,
    Listed,
    Downloaded,
}

pub struct AuditEntry {
    pub id: u64,
    pub time: i64,
    /// The user, or `None` for a command or a visitor with a link.
    pub author: Option<String>,
    /// The token, the link or the command that was used.
    pub via: Option<String>,
    pub action: String,
    pub path: DrivePath,
    /// The path that it was moved or copied from, if that is in the same home.
    pub origin: Option<DrivePath>,
    pub detail: Option<String>,
}

impl AuditAction {
    fn word(self) -> &'static str {
        match self {
            Self::Created => "created",
            Self::Wrote => "wrote",
            Self::Edited => "edited",
            Self::Copied => "copied",
            Self::Moved => "moved",
            Self::Deleted => "deleted",
            Self::Restored => "restored",
            Self::Erased => "erased",
            Self::Shared => "shared",
            Self::Revoked => "revoked",
            Self::Listed => "listed",
            Self::Downloaded => "downloaded",
        }
    }
}

impl Reader<'_> {
    /// Returns up to `limit` entries older than the id `before`, newest first. They concern the path,
    /// what is beneath it, and the earlier names of what is there now.
    pub fn audit_trail(
        &self,
        caller: &Caller,
        path: &DrivePath,
        before: Option<u64>,
        limit: u64,
    ) -> Result<Vec<AuditEntry>> {
        if !caller.owns(path) {
            return Err(denied("see the audit trail of", path));
        }
        // The earlier names may lie beyond a token's bounds.
        let resource = self
            .find(path)?
            .filter(|_| caller.bounds().path.is_none())
            .map(|found| found.id);
        let sql = "SELECT id, time, author, via, action, path, origin, detail FROM audit WHERE id < ?1
            AND (resource = ?2 OR path = ?3 OR origin = ?3 OR (path > ?4 AND path < ?5) OR (origin > ?4 AND origin < ?5))
            ORDER BY id DESC LIMIT ?6";
        let ((low, high), before) = (
            path.range_beneath(),
            before.unwrap_or(u64::MAX).min(i64::MAX as u64),
        );
        self.all(
            sql,
            params![before, resource, path.as_str(), low, high, limit],
            |row| {
                let (path, origin): (DrivePath, Option<DrivePath>) = (row.get(5)?, row.get(6)?);
                let mut paths = [Some(path), origin]
                    .into_iter()
                    .flatten()
                    .filter(|path| caller.reaches(path));
                Ok(AuditEntry {
                    id: row.get(0)?,
                    time: row.get(1)?,
                    author: row.get(2)?,
                    via: row.get(3)?,
                    action: row.get(4)?,
                    path: paths.next().unwrap_or_default(),
                    origin: paths.next(),
                    detail: row.get(7)?,
                })
            },
        )
    }
}

impl Writer<'_> {
    /// Adds an entry, unless it would be about a scratch file.
    pub(crate) fn audit(
        &self,
        caller: &Caller,
        action: AuditAction,
        resource: &Resource,
        detail: Option<&str>,
    ) -> Result<()> {
        match resource.scratch
            && !matches!(caller, Caller::Link(_))
            && action != AuditAction::Erased
        {
            true => Ok(()),
            false => self.add_entry(caller, action, resource, None, detail),
        }
    }

    /// An entry names no path in another home, since its owner may not know of that.
    pub(crate) fn audit_transfer(
        &self,
        caller: &Caller,
        is_move: bool,
        from: &Resource,
        to: &Resource,
    ) -> Result<()> {
        let action = if is_move {
            AuditAction::Moved
        } else {
            AuditAction::Copied
        };
        if from.path.owner() != to.path.owner() {
            self.audit(caller, action, from, Some("to another home"))?;
            self.audit(caller, action, to, Some("from another home"))
        } else if from.scratch && to.scratch {
            Ok(())
        } else {
            self.add_entry(caller, action, to, Some(&from.path), None)
        }
    }

    fn add_entry(
        &self,
        caller: &Caller,
        action: AuditAction,
        resource: &Resource,
        origin: Option<&DrivePath>,
        detail: Option<&str>,
    ) -> Result<()> {
        let via = match (caller, caller.user().map(|user| &user.credential)) {
            (Caller::Link(opened), _) => {
                Some(format!("link {} from {}", opened.link.id, opened.client))
            }
            (_, Some(Credential::Token { label, .. })) => Some(format!("token {label}")),
            (_, Some(Credential::CommandLine)) => Some("command".to_owned()),
            (_, Some(Credential::Account)) => Some("crawl".to_owned()),
            _ => None,
        };
        // A command acts in the owner's name, but is not the owner's doing.
        let author = caller
            .user()
            .filter(|user| !matches!(user.credential, Credential::CommandLine))
            .map(|user| &user.name);
        self.submit(
            "INSERT INTO audit VALUES ((SELECT COALESCE(MAX(id), 0) + 1 FROM audit), ?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8)",
            params![self.now, author, via, action.word(), resource.id, resource.path.as_str(), origin.map(DrivePath::as_str), detail.filter(|detail| !detail.is_empty())],)
    }

    pub(crate) fn trim_audit_trail(&self) -> Result<()> {
        let first_kept = "SELECT id FROM audit WHERE time >= ?1 ORDER BY id LIMIT 1";
        let first_kept = self.one(first_kept, [self.now - self.policy.audit_seconds], |row| {
            row.get(0)
        })?;
        self.execute(
            "DELETE FROM audit WHERE id < ?1",
            [first_kept.unwrap_or(i64::MAX)],
        )
        .map(drop)
    }
}
