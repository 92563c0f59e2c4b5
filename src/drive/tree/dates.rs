//! Decides whether the date in a conditional request identifies a file's current content. Clients
//! can set dates, and one second can hold many writes, so comparing with `modified` is not enough.

use crate::catalog::Writer;
use crate::{DrivePath, Reader, Resource, Result};

impl Resource {
    /// Returns whether a client that saw this path at `date` has its current content.
    pub fn is_unchanged_since(&self, date: i64) -> bool {
        (date == self.modified || date >= self.modified.max(self.saved))
            && self.earlier_date.is_none_or(|earlier| date > earlier)
    }

    /// Returns the latest date that a client may associate with the current or any earlier content.
    pub(crate) fn latest_date(&self) -> i64 {
        (self.earlier_date.unwrap_or(i64::MIN)).max(self.modified.max(self.saved))
    }

    pub(crate) fn set_modified(&mut self, date: i64) {
        // `saved` does not cover a date in the future, so that must be remembered separately.
        if self.modified > self.saved.max(date) {
            self.earlier_date = self.earlier_date.max(Some(self.modified));
        }
        self.modified = date;
    }
}

impl Writer<'_> {
    /// Returns the latest date that a client may associate with anything that has left this path or
    /// one of its ancestors.
    pub(crate) fn latest_date_at(&self, path: &DrivePath) -> Result<Option<i64>> {
        let above = path.ancestors().take_while(|above| !above.is_home());
        let paths = Vec::from_iter(above.chain([path.clone()]).map(|path| path.to_string()));
        let sql = "SELECT MAX(latest_date) FROM departures WHERE path IN (keys)";
        let dates = self.all_by_keys(sql, &paths, |row| row.get::<Option<i64>>(0))?;
        Ok(dates.into_iter().flatten().max())
    }

    pub(crate) fn latest_date_beneath(&self, path: &DrivePath) -> Result<Option<i64>> {
        let sql = "SELECT MAX(latest_date) FROM departures WHERE path > ?1 AND path < ?2";
        Ok(self
            .one(sql, path.range_beneath(), |row| row.get(0))?
            .flatten())
    }
}

impl Reader<'_> {
    /// Like [`Resource::latest_date`], but includes a folder's descendants.
    pub(crate) fn latest_date_within(&self, resource: &Resource) -> Result<i64> {
        let mut latest = resource.latest_date();
        if resource.is_folder() {
            let sql = "SELECT MAX(modified), MAX(saved), MAX(earlier_date) FROM resources
                       WHERE path > ?1 AND path < ?2 AND deleted IS NULL";
            let dates = self.one(sql, resource.path.range_beneath(), |row| {
                Ok([row.get::<Option<i64>>(0)?, row.get(1)?, row.get(2)?])
            })?;
            latest = dates.into_iter().flatten().flatten().fold(latest, i64::max);
        }
        Ok(latest)
    }
}
