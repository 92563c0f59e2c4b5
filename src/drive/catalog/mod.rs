//! Read and write transactions on the catalog, in SQLite or PostgreSQL.

pub mod copy;
pub mod group_commit;
pub mod nodes;
pub mod pool;

use std::cell::{Cell, RefCell};
use std::collections::{BTreeSet, HashMap};
use std::num::NonZeroUsize;
use std::ops::{ControlFlow, Deref};
use std::path::PathBuf;

use crate::accounts::quota::UsageDelta;
use crate::changes::events::TouchedResources;
use crate::hooks::PropertyHooks;
use crate::policy::ScratchMatcher;
use crate::sql::{Connection, Params, Postgres, PostgresUrl, Row, Sqlite, ToValue};
use crate::{Counter, DriveError, Policy, ResourceId, Result, now};
use group_commit::GroupCommitter;
use pool::Pool;

/// The schema migrations, each written for both databases. Never edit a released one; add another.
pub(crate) const MIGRATIONS: &[&str] = &[
    include_str!("migrations/001_drive.sql"),
    include_str!("migrations/002_feed.sql"),
    include_str!("migrations/003_pages.sql"),
    include_str!("migrations/004_crawls.sql"),
    include_str!("migrations/005_nodes.sql"),
    include_str!("migrations/006_grants.sql"),
    include_str!("migrations/007_imports.sql"),
    include_str!("migrations/008_updates.sql"),
    include_str!("migrations/009_teams.sql"),
    include_str!("migrations/010_shapes.sql"),
    include_str!("migrations/011_journal.sql"),
];

/// The tables included in a copy of the catalog, each after those that it refers to.
pub(crate) const TABLES: &[&str] = &[
    "counters",
    "policy",
    "adjustments",
    "users",
    "user_groups",
    "memberships",
    "tokens",
    "sessions",
    "resources",
    "properties",
    "mappings",
    "shapes",
    "rewrites",
    "revisions",
    "locks",
    "changes",
    "departures",
    "events",
    "unreferenced_blobs",
    "checksums",
    "crawls",
    "crawl_pages",
    "imports",
    "patches",
    "contexts",
    "context_documents",
    "sources",
    "source_runs",
    "spaces",
    "identities",
    "links",
    "edits",
    "audit",
    "fixity",
    "damaged_blobs",
    "backups",
];

/// The maximum number of keys that one statement looks up.
pub const KEYS_PER_STATEMENT: usize = 64;

#[derive(Clone)]
pub(crate) enum Database {
    File(PathBuf),
    /// A PostgreSQL database, and the maximum number of read connections.
    Server(Box<PostgresUrl>, NonZeroUsize),
}

pub(crate) struct Catalog {
    pub database: Database,
    writer: GroupCommitter,
    readers: Pool,
    hooks: &'static dyn PropertyHooks,
}

/// A consistent snapshot of the catalog.
pub struct Reader<'a> {
    pub(crate) sql: &'a dyn Connection,
    /// The counters that a write transaction has read or set.
    pub(crate) counters: RefCell<Vec<(Counter, u64)>>,
}

/// The catalog inside a write transaction.
pub struct Writer<'a> {
    reader: Reader<'a>,
    pub now: i64,
    pub(crate) hooks: &'static dyn PropertyHooks,
    pub(crate) policy: Policy,
    pub(crate) scratch: ScratchMatcher,
    /// The transaction's change to the usage of each user's home.
    pub(crate) growth: RefCell<HashMap<String, UsageDelta>>,
    /// The users whose history has grown in this transaction.
    pub(crate) histories_to_trim: RefCell<BTreeSet<String>>,
    pub(crate) touched: RefCell<TouchedResources>,
    /// The id that the transaction's metadata edits share, once it has made one.
    pub(crate) edit_id: Cell<Option<u64>>,
    /// The newest resource, until it has a row.
    pub(crate) unstored: Cell<Option<ResourceId>>,
}

impl Database {
    pub fn for_reading(&self) -> Result<Box<dyn Connection>> {
        match self {
            Self::File(path) => Ok(Box::new(Sqlite::for_reading(path)?)),
            Self::Server(..) => self.for_writing(),
        }
    }

    pub fn for_writing(&self) -> Result<Box<dyn Connection>> {
        Ok(match self {
            Self::File(path) => Box::new(Sqlite::for_writing(path)?),
            Self::Server(url, _) => Box::new(Postgres::connect(url)?),
        })
    }
}

impl Catalog {
    pub fn open(database: Database, hooks: &'static dyn PropertyHooks) -> Result<Self> {
        let (writer, known) = (database.for_writing()?, MIGRATIONS.len());
        let found = writer.migrate(MIGRATIONS)?;
        if found > known {
            return Err(DriveError::NewerFormat { found, known });
        }
        let catalog = Self {
            writer: GroupCommitter::new(writer),
            readers: Pool::for_database(&database),
            database,
            hooks,
        };
        catalog.convert_permissions().map(|()| catalog)
    }

    pub fn read<T>(&self, work: impl FnOnce(&Reader<'_>) -> Result<T>) -> Result<T> {
        (self.readers).read(&self.database, |sql| work(&Reader::new(sql)))
    }

    pub fn write<T>(&self, work: impl FnOnce(&Writer<'_>) -> Result<T>) -> Result<T> {
        (self.writer).write(&self.database, |sql| {
            Writer::perform(Reader::new(sql), self.hooks, work)
        })
    }
}

impl<'a> Writer<'a> {
    fn perform<T>(
        reader: Reader<'a>,
        hooks: &'static dyn PropertyHooks,
        work: impl FnOnce(&Self) -> Result<T>,
    ) -> Result<T> {
        let read = || {
            [Counter::Position, Counter::Resource, Counter::Event]
                .map(|counter| reader.counter(counter).map(|value| (counter, value)))
        };
        reader.prefetch(|| (reader.policy(), read()))?;
        let (policy, counters) = (reader.policy()?, read().into_iter().collect::<Result<_>>()?);
        reader.counters.replace(counters);

        let (scratch, growth) = (ScratchMatcher::of(&policy), RefCell::default());
        let writer = Writer {
            reader,
            now: now(),
            hooks,
            policy,
            scratch,
            growth,
            histories_to_trim: RefCell::default(),
            touched: RefCell::default(),
            edit_id: Cell::default(),
            unstored: Cell::default(),
        };
        let before = writer.counter(Counter::Position)?;
        let result = work(&writer)?;
        hooks.before_commit(&writer, before)?;
        writer.enforce_quotas()?;
        writer.trim_histories()?;
        writer.record_events()?;
        Ok(result)
    }

    /// Runs a statement and returns the number of rows changed.
    pub fn execute(&self, sql: &str, parameters: impl Params) -> Result<u64> {
        if sql.contains("counters") {
            self.counters.take();
        }
        self.sql.execute(sql, &parameters.values())
    }

    /// Runs a statement without waiting for it. If it fails, so does the transaction.
    pub(crate) fn submit(&self, sql: &str, parameters: impl Params) -> Result<()> {
        self.sql.submit(sql, &parameters.values())
    }
}

impl<'a> Reader<'a> {
    pub(crate) fn new(sql: &'a dyn Connection) -> Self {
        Self {
            sql,
            counters: RefCell::default(),
        }
    }

    /// See [`Connection::prefetch`]. What `rehearse` returns is dropped.
    pub(crate) fn prefetch<T>(&self, rehearse: impl Fn() -> T) -> Result<()> {
        self.sql.prefetch(&|| drop(rehearse()))
    }

    /// Runs a query and maps its first row, if any.
    pub fn one<T>(
        &self,
        sql: &str,
        parameters: impl Params,
        read: impl FnOnce(&Row<'_>) -> Result<T>,
    ) -> Result<Option<T>> {
        let (mut read, mut found) = (Some(read), None);
        self.sql.query(sql, &parameters.values(), &mut |row| {
            found = read.take().map(|read| read(row)).transpose()?;
            Ok(ControlFlow::Break(()))
        })?;
        Ok(found)
    }

    /// Runs a query and maps all of its rows.
    pub fn all<T>(
        &self,
        sql: &str,
        parameters: impl Params,
        mut read: impl FnMut(&Row<'_>) -> Result<T>,
    ) -> Result<Vec<T>> {
        let mut all = Vec::new();
        self.each(sql, parameters, |row| {
            read(row).map(|value| all.push(value))
        })?;
        Ok(all)
    }

    /// Runs a statement containing `IN (keys)` over batches of keys, since each run may cost a
    /// round trip.
    pub fn all_by_keys<T>(
        &self,
        sql: &str,
        keys: &[impl ToValue],
        mut read: impl FnMut(&Row<'_>) -> Result<T>,
    ) -> Result<Vec<T>> {
        let mut all = Vec::new();
        for keys in keys.chunks(KEYS_PER_STATEMENT) {
            // Pad to a power of two by repeating keys, so that there are few statements to prepare.
            let count = keys.len().next_power_of_two();
            let values = keys.iter().cycle().take(count);
            let values = Vec::from_iter(values.map(|key| key as &dyn ToValue));
            let placeholders =
                Vec::from_iter((1..=count).map(|number| format!("?{number}"))).join(",");
            let sql = sql.replace("(keys)", &format!("({placeholders})"));
            all.extend(self.all(&sql, &values[..], &mut read)?);
        }
        Ok(all)
    }

    /// Visits rows one at a time, for results too large to collect. `visit` must not run queries.
    pub(crate) fn each(
        &self,
        sql: &str,
        parameters: impl Params,
        mut visit: impl FnMut(&Row<'_>) -> Result<()>,
    ) -> Result<()> {
        let visit = &mut |row: &Row<'_>| visit(row).map(ControlFlow::Continue);
        self.sql.query(sql, &parameters.values(), visit)
    }

    pub fn exists(&self, sql: &str, parameters: impl Params) -> Result<bool> {
        Ok(self.one(sql, parameters, |_| Ok(()))?.is_some())
    }
}

impl<'a> Deref for Writer<'a> {
    type Target = Reader<'a>;

    fn deref(&self) -> &Self::Target {
        &self.reader
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    #[test]
    fn every_table_is_copied() {
        let sql = super::MIGRATIONS.concat();
        let made = sql
            .split("CREATE TABLE ")
            .skip(1)
            .filter_map(|rest| rest.split(' ').next())
            .filter(|table| !sql.contains(&format!("DROP TABLE {table};")));
        let known = super::TABLES
            .iter()
            .copied()
            .chain(["installation", "blob_journal"]);
        assert_eq!(BTreeSet::from_iter(made), BTreeSet::from_iter(known));
    }
}
