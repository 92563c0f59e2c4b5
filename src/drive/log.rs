//! The change log, and the other counters that processes share.

use super::catalog::Writer;
use super::sql::params;
use super::{Caller, Drive, Reader, Resource, Result};

/// A place in the change log. Each write takes the next one, and marks the rows that it touches.
pub type Position = u64;

#[derive(Clone, Copy, Debug)]
pub enum Counter {
    Position,
    Resource,
    /// The log tells nothing up to this position.
    Trimmed,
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
}

impl Counter {
    fn name(self) -> &'static str {
        match self {
            Self::Position => "position",
            Self::Resource => "resource",
            Self::Trimmed => "trimmed",
            Self::Purged => "purged",
            Self::Event => "event",
            Self::EventsTrimmed => "events_trimmed",
            Self::RebuildsAsked => "rebuilds_asked",
            Self::RebuildsDone => "rebuilds_done",
            Self::RebuildRemaining => "rebuild_remaining",
            Self::Crawl => "crawl",
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) enum ChangeKind {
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

impl Drive {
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
    pub fn log(&self, kind: ChangeKind, author: &Caller, resource: &Resource) -> Result<Position> {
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

    pub fn relabel_change(&self, position: Position, kind: ChangeKind) -> Result<()> {
        self.execute(
            "UPDATE changes SET kind = ?2 WHERE position = ?1",
            params![position, kind.name()],
        )
        .map(drop)
    }

    /// Records that the change at `position` takes a resource away from its path.
    pub fn log_departure(&self, resource: &Resource, position: Position) -> Result<()> {
        let Resource {
            path,
            name,
            id,
            scratch,
            permissions,
            ..
        } = resource;
        self.execute(
            "INSERT INTO departures (position, path, name, resource, is_folder, scratch, permissions)
             VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7)", params![position, path.as_str(), name, id, resource.is_folder(), scratch, permissions],
        )?;
        Ok(())
    }
}
