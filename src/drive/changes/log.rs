//! The change log, and the other counters that processes share.

use crate::catalog::Writer;
use crate::sql::params;
use crate::{Access, Caller, Drive, DrivePath, Reader, Resource, ResourceId, Result};

/// A place in the change log. Each write takes the next one, and marks the rows that it touches.
pub type Position = u64;

#[derive(Clone, Copy, Debug)]
pub enum Counter {
    Position,
    Resource,
    /// The log tells nothing up to this position.
    LogTrimmed,
    /// A follower that is not yet here has missed a deletion whose row is gone.
    Purged,
    /// The end of the change feed, and the last of its events that is no longer kept.
    Event,
    EventsTrimmed,
    /// How often a rebuild of the index was asked for.
    RebuildsAsked,
    /// The last of those that is complete.
    RebuildsDone,
    /// Resources that the rebuild under way has yet to reach.
    RebuildRemaining,
    /// The last number that a crawl was given.
    Crawl,
    /// 1 while the permissions of an earlier storage format are yet to be converted.
    UnconvertedPermissions,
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
            Self::RebuildsAsked => "rebuilds_asked",
            Self::RebuildsDone => "rebuilds_done",
            Self::RebuildRemaining => "rebuild_remaining",
            Self::Crawl => "crawl",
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
    /// Its permissions changed, and perhaps more.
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

/// A resource as it was taken away from a path.
pub(crate) struct Departure {
    pub resource: ResourceId,
    pub position: Position,
    pub time: i64,
    pub author: Option<String>,
    pub access: Access,
    /// Whether that author held a lock on it.
    pub was_locked: bool,
}

impl Drive {
    /// Notes that the author of these writes is told that they are still loading.
    pub fn defer(&self, positions: &[Position]) -> Result<()> {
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
    /// `None` if the rows do not tell all that has happened since.
    pub fn followable(&self, since: Position) -> Result<Option<Position>> {
        let on_record = self.counter(Counter::Purged)?..=self.counter(Counter::Position)?;
        Ok(on_record.contains(&since).then_some(since))
    }

    /// A user's writes from a position on, but for the deferred ones, each with its resource.
    pub fn writes_by(&self, user: &str, from: Position) -> Result<Vec<(Position, ResourceId)>> {
        let sql = "SELECT position, resource FROM changes
                   WHERE position >= ?1 AND author = ?2 AND NOT is_deferred";
        self.all(sql, params![from, user], |row| {
            Ok((row.get(0)?, row.get(1)?))
        })
    }

    pub(crate) fn last_departure(&self, path: &DrivePath) -> Result<Option<Departure>> {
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
        self.execute(
            "INSERT INTO counters VALUES (?1, ?2) ON CONFLICT (name) DO UPDATE SET value = ?2",
            params![counter.name(), value],
        )?;
        Ok(())
    }

    /// Adds the transaction's one entry to the log.
    pub(crate) fn log(
        &self,
        kind: ChangeKind,
        author: &Caller,
        resource: &Resource,
    ) -> Result<Position> {
        let position = self.advance(Counter::Position)?;
        self.execute(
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

    /// Records that the change at `position` takes a resource away from its path.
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
