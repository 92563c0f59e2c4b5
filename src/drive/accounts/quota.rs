//! Storage usage and quotas of homes.

use bytesize::ByteSize;

use crate::catalog::Writer;
use crate::sql::params;
use crate::{Drive, DriveError, Reader, Resource, Result};

/// Deleted files are never purged early, so their size beyond this multiple of the quota counts as
/// used.
const DELETED_ALLOWANCE_FACTOR: u64 = 2;

#[derive(Clone, Copy, Default)]
pub struct Usage {
    pub used: u64,
    pub quota: Option<u64>,
    /// The total size of the deleted files that can be restored.
    pub deleted: u64,
}

/// The bytes that a transaction adds to a home's live files and to its deleted files.
#[derive(Default, PartialEq)]
pub(crate) struct UsageDelta {
    used: i64,
    deleted: i64,
}

impl Usage {
    /// Returns the bytes left under the quota, or `None` if there is no quota.
    pub fn available_bytes(self) -> Option<u64> {
        self.quota.map(|quota| quota.saturating_sub(self.charged()))
    }

    /// Returns how many bytes of deleted files count against the quota.
    pub fn charged_deleted_bytes(self) -> u64 {
        let free = self.quota.map_or(u64::MAX, |quota| {
            quota.saturating_mul(DELETED_ALLOWANCE_FACTOR)
        });
        self.deleted.saturating_sub(free)
    }

    fn charged(self) -> u64 {
        self.used + self.charged_deleted_bytes()
    }
}

/// Parses a size such as `500MB`, or `none` for no quota.
pub fn parse_quota(text: &str) -> Result<Option<u64>> {
    let size = (text != "none")
        .then(|| text.parse::<ByteSize>())
        .transpose();
    let invalid =
        |_| DriveError::Invalid("a quota is a size, such as 500MB or 2GiB, or none".into());
    Ok(size.map_err(invalid)?.map(|size| size.as_u64()))
}

/// Formats a quota so that [`parse_quota`] gives the same number back.
pub fn format_quota(bytes: u64) -> String {
    let units = [
        ("TiB", 1 << 40),
        ("TB", 10_u64.pow(12)),
        ("GiB", 1 << 30),
        ("GB", 10_u64.pow(9)),
        ("MiB", 1 << 20),
        ("MB", 1_000_000),
        ("KiB", 1 << 10),
        ("kB", 1_000),
    ];
    let exact = units
        .into_iter()
        .find(|(_, size)| bytes > 0 && bytes.is_multiple_of(*size));
    let (unit, size) = exact.unwrap_or(("B", 1));
    format!("{} {unit}", bytes / size)
}

impl Drive {
    /// Sets the quota of a user or a space. A home that already exceeds it can only shrink.
    pub fn set_quota(&self, user: &str, quota: Option<u64>) -> Result<()> {
        self.write(|writer| {
            writer.require_owner(user)?;
            let quota = quota.map(|quota| i64::try_from(quota).unwrap_or(i64::MAX));
            writer.execute(
                "UPDATE users SET quota = ?2 WHERE name = ?1",
                params![user, quota],
            )?;
            Ok(())
        })
    }
}

impl Reader<'_> {
    /// Returns the bytes used by all homes together.
    pub fn total_usage(&self) -> Result<u64> {
        let sql = "SELECT CAST(COALESCE(SUM(used), 0) AS BIGINT) FROM users";
        Ok(self.one(sql, (), |row| row.get(0))?.unwrap_or(0))
    }

    pub fn usage(&self, user: &str) -> Result<Usage> {
        let sql = "SELECT used, quota, discarded FROM users WHERE name = ?1";
        let usage = self.one(sql, [user], |row| {
            Ok(Usage {
                used: row.get(0)?,
                quota: row.get(1)?,
                deleted: row.get(2)?,
            })
        })?;
        Ok(usage.unwrap_or_default())
    }
}

impl Writer<'_> {
    /// Records how storing this row will change the usage of the homes involved.
    pub(crate) fn track_usage(&self, earlier: Option<&Resource>, later: &Resource) {
        let mut homes = self.growth.borrow_mut();
        for (row, sign) in earlier.map(|row| (row, -1)).into_iter().chain([(later, 1)]) {
            let growth = homes
                .entry(row.path.owner().unwrap_or_default().to_owned())
                .or_default();
            let bytes = sign * row.size().cast_signed();
            match (row.deleted.is_some(), row.scratch) {
                (false, _) => growth.used += bytes,
                (true, false) => growth.deleted += bytes,
                (true, true) => {}
            }
        }
    }

    /// Applies the recorded usage changes, and fails if one takes a home over its quota. It runs at
    /// the end of a transaction, so that only the net effect counts.
    pub(crate) fn enforce_quotas(&self) -> Result<()> {
        for (user, growth) in self.growth.take() {
            if growth == UsageDelta::default() {
                continue;
            }
            let before = self.usage(&user)?;
            let after = Usage {
                used: before.used.saturating_add_signed(growth.used),
                deleted: before.deleted.saturating_add_signed(growth.deleted),
                ..before
            };
            if after.charged() > before.charged().max(before.quota.unwrap_or(u64::MAX)) {
                return Err(DriveError::OverQuota(user));
            }
            self.submit(
                "UPDATE users SET used = ?2, discarded = ?3 WHERE name = ?1",
                params![user, after.used, after.deleted],
            )?;
        }
        Ok(())
    }

    /// Recomputes each home's total of deleted files, after rows have changed in bulk.
    pub(crate) fn recount_deleted_bytes(&self) -> Result<()> {
        let home =
            "CASE WHEN users.name LIKE '%/%' THEN '/DAV/' ELSE '/DAV/home/' END || users.name";
        let sql = format!(
            "UPDATE users SET discarded = (
            SELECT COALESCE(SUM(size), 0) FROM resources WHERE deleted IS NOT NULL AND NOT scratch
                AND path > {home} || '/' AND path < {home} || '0')"
        );
        self.execute(&sql, ()).map(drop)
    }
}
