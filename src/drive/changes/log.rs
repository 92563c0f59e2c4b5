//! The change log, and the other counters that processes share.

use crate::catalog::Writer;
use crate::sql::params;
use crate::{Access, Caller, Drive, DrivePath, Reader, Resource, ResourceId, Result};

/// A position in the change log. Each write takes the next one and stamps it on the rows it
/// touches.
pub type Position = u64;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Counter {
    Position,
    Resource,
    /// The position up to which the log has been trimmed or invalidated.
    LogTrimmed,
    /// The position of the last purged deletion. A follower that is behind it has missed a
    /// deletion.
    Purged,
    /// The id of the newest feed event.
    Event,
    /// The id of the last feed event that has been trimmed.
    EventsTrimmed,
    /// The number of index rebuilds requested.
    RebuildsRequested,
    /// The number of the last completed rebuild request.
    RebuildsDone,
    /// The number of resources that the current rebuild has yet to process.
    RebuildRemaining,
    /// The last id given to a crawl.
    Crawl,
    /// Set to 1 until the permissions of an earlier storage format have been converted.
    UnconvertedPermissions,
    /// The last id given to a link.
    Link,
    /// The position of the last erasure.
    Erased,
    /// The position of the last erasure that has left no trace in the catalog and the blob store.
    ErasedFromStorage,
}

impl Counter {
    fn name(self) -> &'static str {
        match self {
            Self::Position => "position",
            Self::Resource => "resource",
            Self::LogTrimmed => "trimmed",
            Self::Purged => "purged",
            Self::Event => "event",
            Self::EventsTrimmed => "events_trimmed",
            Self::RebuildsRequested => "rebuilds_asked",
            Self::RebuildsDone => "rebuilds_done",
            Self::RebuildRemaining => "rebuild_remaining",
            Self::Crawl => "crawl",
            Self::Link => "link",
            Self::Erased => "erased",
            Self::ErasedFromStorage => "erased_from_storage",
            Self::UnconvertedPermissions => "unconverted_permissions",
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum ChangeKind {
    Written,
    Copied,
    Moved,
    Deleted,
    Edited,
    /// The permissions changed, possibly along with other things.
    Shared,
    Restored,
}

impl ChangeKind {
    pub fn name(self) -> &'static str {
        match self {
            Self::Written => "written",
            Self::Copied => "copied",
            Self::Moved => "moved",
            Self::Deleted => "deleted",
            Self::Edited => "edited",
            Self::Shared => "shared",
            Self::Restored => "restored",
        }
    }
}

/// The record of a resource leaving a path, by deletion or by a move.
pub(crate) struct Departure {
    pub resource: ResourceId,
    pub position: Position,
    pub time: i64,
    pub author: Option<String>,
    pub access: Access,
    /// Whether the author held a lock on the resource.
    pub was_locked: bool,
}

impl Drive {
    /// Marks writes as deferred: their author has been told that they are still loading.
    pub fn mark_deferred(&self, positions: &[Position]) -> Result<()> {
        let sql = "UPDATE changes SET is_deferred = TRUE WHERE position = ?1";
        self.catalog.write(|writer| {
            (positions.iter()).try_for_each(|position| writer.execute(sql, [position]).map(drop))
        })
    }

    pub fn advance_counter(&self, counter: Counter) -> Result<u64> {
        self.write(|writer| writer.advance(counter))
    }

    pub fn set_counter(&self, counter: Counter, value: u64) -> Result<()> {
        self.catalog
            .write(|writer| writer.set_counter(counter, value))
    }
}

impl Reader<'_> {
    /// Returns `since` if the rows still show every change after it, and otherwise `None`.
    pub fn resumable_position(&self, since: Position) -> Result<Option<Position>> {
        let on_record = self.counter(Counter::Purged)?..=self.counter(Counter::Position)?;
        Ok(on_record.contains(&since).then_some(since))
    }

    /// Returns the time and path of a change, while the log has it.
    pub fn change_at(&self, position: Position) -> Result<Option<(i64, String)>> {
        let sql = "SELECT time, path FROM changes WHERE position = ?1";
        self.one(sql, [position], |row| Ok((row.get(0)?, row.get(1)?)))
    }

    /// Returns the position and resource of a user's writes, starting at `from`, except deferred
    /// ones.
    pub fn writes_by(&self, user: &str, from: Position) -> Result<Vec<(Position, ResourceId)>> {
        let sql = "SELECT position, resource FROM changes
                   WHERE position >= ?1 AND author = ?2 AND NOT is_deferred";
        self.all(sql, params![from, user], |row| {
            Ok((row.get(0)?, row.get(1)?))
        })
    }

    pub(crate) fn last_departure(&self, path: &DrivePath) -> Result<Option<Departure>> {
        // Unlike the join, this can be fetched before the write logs its change.
        if !self.exists(
            "SELECT 1 FROM departures WHERE path = ?1 LIMIT 1",
            [path.as_str()],
        )? {
            return Ok(None);
        }
        let sql = "SELECT d.resource, position, c.time, c.author, d.permissions, d.was_locked
                   FROM departures d JOIN changes c USING (position)
                   WHERE d.path = ?1 AND NOT d.scratch ORDER BY position DESC LIMIT 1";
        self.one(sql, [path.as_str()], |row| {
            Ok(Departure {
                resource: row.get(0)?,
                position: row.get(1)?,
                time: row.get(2)?,
                author: row.get(3)?,
                access: row.get(4)?,
                was_locked: row.get(5)?,
            })
        })
    }

    pub fn counter(&self, counter: Counter) -> Result<u64> {
        if let Some((_, value)) = self
            .counters
            .borrow()
            .iter()
            .find(|(known, _)| *known == counter)
        {
            return Ok(*value);
        }
        let sql = "SELECT value FROM counters WHERE name = ?1";
        Ok(self
            .one(sql, [counter.name()], |row| row.get(0))?
            .unwrap_or(0))
    }
}

impl Writer<'_> {
    pub fn advance(&self, counter: Counter) -> Result<u64> {
        let value = self.counter(counter)? + 1;
        self.set_counter(counter, value)?;
        Ok(value)
    }

    pub fn set_counter(&self, counter: Counter, value: u64) -> Result<()> {
        self.counters
            .borrow_mut()
            .retain(|(known, _)| *known != counter);
        self.counters.borrow_mut().push((counter, value));
        self.submit(
            "INSERT INTO counters VALUES (?1, ?2) ON CONFLICT (name) DO UPDATE SET value = ?2",
            params![counter.name(), value],
        )
    }

    /// Appends the transaction's single log entry, and returns its position.
    pub(crate) fn log(
        &self,
        kind: ChangeKind,
        author: &Caller,
        resource: &Resource,
    ) -> Result<Position> {
        let position = self.advance(Counter::Position)?;
        self.submit(
            "INSERT INTO changes (position, time, kind, author, resource, path)
             VALUES (?1, ?2, ?3, ?4, ?5, ?6)",
            params![
                position,
                self.now,
                kind.name(),
                author.name(),
                resource.id,
                resource.path.as_str()
            ],
        )?;
        Ok(position)
    }

    pub(crate) fn relabel_change(&self, position: Position, kind: ChangeKind) -> Result<()> {
        self.execute(
            "UPDATE changes SET kind = ?2 WHERE position = ?1",
            params![position, kind.name()],
        )
        .map(drop)
    }

    /// Records that the change at `position` removes a resource from its path.
    pub(crate) fn log_departure(
        &self,
        resource: &Resource,
        caller: &Caller,
        position: Position,
    ) -> Result<()> {
        let left = self.departure_of(resource, caller, position)?;
        self.execute(
            "INSERT INTO departures (position, path, name, resource, is_folder, scratch,
                 permissions, was_locked, placed_by, latest_date)
             VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10)",
            params![
                position,
                resource.path.as_str(),
                resource.name,
                resource.id,
                resource.is_folder(),
                resource.scratch,
                left.access,
                left.was_locked,
                resource.placed_by,
                self.latest_date_within(resource)?,
            ],
        )?;
        Ok(())
    }

    pub(crate) fn departure_of(
        &self,
        resource: &Resource,
        caller: &Caller,
        position: Position,
    ) -> Result<Departure> {
        let sql = "SELECT 1 FROM locks WHERE path = ?1 AND holder = ?2 AND expires >= ?3";
        Ok(Departure {
            resource: resource.id,
            position,
            time: self.now,
            author: caller.name().map(str::to_owned),
            access: resource.access.clone(),
            was_locked: self.exists(
                sql,
                params![resource.path.as_str(), caller.name(), self.now],
            )?,
        })
    }
}
