//! Limits the size of the history in homes that have a quota.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap};

use crate::catalog::Writer;
use crate::sql::params;
use crate::{DrivePath, Position, Result};

const DELETED_SCRATCH: &str = "FROM resources WHERE path > ?2 AND path < ?3
                               AND deleted IS NOT NULL AND scratch AND blob IS NOT NULL";

/// A revision, or a deleted scratch file.
struct HistoryEntry {
    id: u64,
    size: u64,
    position: Position,
}

impl Writer<'_> {
    pub(crate) fn schedule_history_trim(&self, path: &DrivePath) {
        let owner = path.owner().map(str::to_owned);
        self.histories_to_trim.borrow_mut().extend(owner);
    }

    /// Trims each grown history to the size of the home's quota, at the end of a transaction. The
    /// file with the most revisions loses its oldest first. A home's deleted scratch files count as
    /// the revisions of one file.
    pub(crate) fn trim_histories(&self) -> Result<()> {
        for user in self.histories_to_trim.take() {
            if let Some(quota) = self.usage(&user)?.quota {
                self.trim_history(&user, quota)?;
            }
        }
        Ok(())
    }

    fn trim_history(&self, user: &str, max_bytes: u64) -> Result<()> {
        let (low, high) = DrivePath::home_of(user)?.range_beneath();
        let sizes = format!(
            "SELECT CAST(COALESCE(SUM(size), 0) AS BIGINT) FROM revisions WHERE home = ?1
             UNION ALL SELECT CAST(COALESCE(SUM(size), 0) AS BIGINT) {DELETED_SCRATCH}"
        );
        let sizes = self.all(&sizes, [user, &low, &high], |row| row.get::<u64>(0))?;
        let mut total: u64 = sizes.into_iter().sum();
        if total <= max_bytes {
            return Ok(());
        }
        let newest_first = format!(
            "SELECT id, size, position, lineage FROM revisions WHERE home = ?1
             UNION ALL SELECT id, size, position, NULL {DELETED_SCRATCH} ORDER BY position DESC"
        );
        let mut files = HashMap::<Option<u64>, Vec<HistoryEntry>>::new();
        self.each(&newest_first, [user, &low, &high], |row| {
            let (id, size, position) = (row.get(0)?, row.get(1)?, row.get(2)?);
            files
                .entry(row.get(3)?)
                .or_default()
                .push(HistoryEntry { id, size, position });
            Ok(())
        })?;
        let rank = |lineage, entries: &[HistoryEntry]| {
            Some((entries.len(), Reverse(entries.last()?.position), lineage))
        };
        let ranks = files
            .iter()
            .filter_map(|(lineage, entries)| rank(*lineage, entries));
        let mut ranks = BinaryHeap::from_iter(ranks);
        while total > max_bytes
            && let Some((.., lineage)) = ranks.pop()
            && let Some(entries) = files.get_mut(&lineage)
            && let Some(oldest) = entries.pop()
        {
            let sql = match lineage {
                Some(_) => "DELETE FROM revisions WHERE id = ?1",
                // The row stays so that followers see the deletion.
                None => {
                    "UPDATE resources SET blob = NULL, size = 0, patches = 0, lineage = NULL WHERE id = ?1"
                }
            };
            self.execute(sql, params![oldest.id])?;
            total -= oldest.size;
            ranks.extend(rank(lineage, entries));
        }
        Ok(())
    }
}
