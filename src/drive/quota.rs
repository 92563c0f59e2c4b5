//! How much each home holds, and may hold.

use bytesize::ByteSize;

use super::catalog::Writer;
use super::sql::params;
use super::{Drive, DriveError, DrivePath, Reader, Resource, Result};

#[derive(Clone, Copy, Default)]
pub struct Usage {
    pub used: u64,
    pub quota: Option<u64>,
}

impl Usage {
    /// `None` if there is no quota.
    pub fn room(self) -> Option<u64> {
        self.quota.map(|quota| quota.saturating_sub(self.used))
    }
}

/// Reads a size as people write it; `none` is no quota.
pub fn parse_quota(text: &str) -> Result<Option<u64>> {
    let size = (text != "none")
        .then(|| text.parse::<ByteSize>())
        .transpose();
    let fault = |_| DriveError::Invalid("a quota is a size, such as 500MB or 2GiB, or none".into());
    Ok(size.map_err(fault)?.map(|it| it.as_u64()))
}

impl Drive {
    /// A home that is already past it can only shrink.
    pub fn set_quota(&self, user: &str, quota: Option<u64>) -> Result<()> {
        self.write(|writer| {
            writer.known_user(user)?;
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
    /// Of all homes.
    pub fn total_usage(&self) -> Result<u64> {
        let sql = "SELECT CAST(COALESCE(SUM(used), 0) AS BIGINT) FROM users";
        Ok(self.one(sql, (), |row| row.get(0))?.unwrap_or(0))
    }

    pub fn usage(&self, user: &str) -> Result<Usage> {
        let sql = "SELECT used, quota FROM users WHERE name = ?1";
        let usage = self.one(sql, [user], |row| {
            Ok(Usage {
                used: row.get(0)?,
                quota: row.get(1)?,
            })
        })?;
        Ok(usage.unwrap_or_default())
    }
}

impl Writer<'_> {
    /// Notes what storing this row does to the size of homes.
    pub(super) fn account_for(&self, resource: &Resource) -> Result<()> {
        let sql = "SELECT path, size FROM resources WHERE id = ?1 AND deleted IS NULL";
        let old = self.one(sql, [resource.id], |row| {
            Ok((row.get::<DrivePath>(0)?, -row.get::<i64>(1)?))
        })?;
        let new = resource
            .deleted
            .is_none()
            .then(|| (resource.path.clone(), resource.size().cast_signed()));
        for (path, bytes) in old.into_iter().chain(new) {
            if let Some(owner) = path.owner() {
                *self
                    .growth
                    .borrow_mut()
                    .entry(owner.to_owned())
                    .or_default() += bytes;
            }
        }
        Ok(())
    }

    /// Comes last in a transaction, so that only its net effect counts.
    pub(super) fn settle_quotas(&self) -> Result<()> {
        for (user, growth) in self
            .growth
            .take()
            .into_iter()
            .filter(|(_, growth)| *growth != 0)
        {
            let room = self.usage(&user)?.room();
            if room.is_some_and(|room| growth > room.cast_signed()) {
                return Err(DriveError::OverQuota(user));
            }
            self.execute(
                "UPDATE users SET used = used + ?2 WHERE name = ?1",
                params![user, growth],
            )?;
        }
        Ok(())
    }
}
