//! Connections, transactions and migrations.

use std::cell::RefCell;
use std::collections::HashMap;
use std::fs::{File, OpenOptions};
use std::ops::Deref;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use parking_lot::Mutex;
use rusqlite::{Connection, OptionalExtension, Params, Row, TransactionBehavior};

use super::commit::Committer;
use super::events::Touched;
use super::policy::Scratch;
use super::{DriveError, Policy, Result, now};

/// Never edit one that has been released: add the next.
const MIGRATIONS: &[&str] = &[
    include_str!("migrations/001_drive.sql"),
    include_str!("migrations/002_feed.sql"),
    include_str!("migrations/003_pages.sql"),
    include_str!("migrations/004_crawls.sql"),
];
const IDLE_READERS: usize = 8;

pub(super) struct Catalog {
    path: PathBuf,
    writer: Committer,
    readers: Mutex<Vec<Connection>>,
}

/// One consistent state of the catalog.
pub struct Reader<'a> {
    sql: &'a Connection,
}

/// The catalog inside a write transaction.
pub(super) struct Writer<'a> {
    reader: Reader<'a>,
    pub now: i64,
    pub policy: Policy,
    pub scratch: Scratch,
    /// By how many bytes the transaction has grown each user's home.
    pub growth: RefCell<HashMap<String, i64>>,
    pub touched: RefCell<Touched>,
}

impl Catalog {
    pub fn open(path: &Path) -> Result<Self> {
        create_private(path)?;
        let mut writer = connect(path)?;
        writer.pragma_update(None, "journal_mode", "WAL")?;
        writer.pragma_update(None, "journal_size_limit", 16 << 20)?;
        writer.pragma_update(None, "synchronous", "FULL")?;
        writer.pragma_update(None, "foreign_keys", true)?;
        // What a savepoint may have to undo would else go to a file outside the data directory.
        writer.pragma_update(None, "temp_store", "MEMORY")?;
        migrate(&mut writer)?;
        Ok(Self {
            path: path.to_owned(),
            writer: Committer::new(writer),
            readers: Mutex::default(),
        })
    }

    pub fn read<T>(&self, work: impl FnOnce(&Reader<'_>) -> Result<T>) -> Result<T> {
        let idle = self.readers.lock().pop();
        let connection = idle.map_or_else(|| connect(&self.path), Ok)?;
        run(&connection, "BEGIN")?;
        let result = work(&Reader { sql: &connection });
        let ended = run(&connection, "ROLLBACK");
        let mut readers = self.readers.lock();
        if ended.is_ok() && readers.len() < IDLE_READERS {
            readers.push(connection);
        }
        result
    }

    /// Writes one consistent state to a file, in place of what is there.
    pub fn copy_to(&self, path: &Path) -> Result<()> {
        let file = create_private(path)?;
        file.set_len(0)?;
        let sql = "VACUUM INTO CAST(?1 AS TEXT)";
        connect(&self.path)?.execute(
            sql,
            [std::path::absolute(path)?.as_os_str().as_encoded_bytes()],
        )?;
        Ok(file.sync_all()?)
    }

    pub fn write<T>(&self, work: impl FnOnce(&Writer<'_>) -> Result<T>) -> Result<T> {
        self.writer
            .write(|sql| Writer::perform(Reader { sql }, work))
    }
}

impl<'a> Writer<'a> {
    fn perform<T>(reader: Reader<'a>, work: impl FnOnce(&Self) -> Result<T>) -> Result<T> {
        let policy = reader.policy()?;
        let (scratch, growth) = (Scratch::of(&policy), RefCell::default());
        let writer = Writer {
            reader,
            now: now(),
            policy,
            scratch,
            growth,
            touched: RefCell::default(),
        };
        let before = writer.counter(super::Counter::Position)?;
        let result = work(&writer)?;
        writer.settle_mappings(before)?;
        writer.settle_quotas()?;
        writer.record_events()?;
        Ok(result)
    }
}

impl Reader<'_> {
    pub(super) fn one<T>(
        &self,
        sql: &str,
        parameters: impl Params,
        read: impl FnOnce(&Row<'_>) -> rusqlite::Result<T>,
    ) -> Result<Option<T>> {
        Ok(self
            .sql
            .prepare_cached(sql)?
            .query_row(parameters, read)
            .optional()?)
    }

    pub(super) fn all<T>(
        &self,
        sql: &str,
        parameters: impl Params,
        read: impl FnMut(&Row<'_>) -> rusqlite::Result<T>,
    ) -> Result<Vec<T>> {
        let mut statement = self.sql.prepare_cached(sql)?;
        Ok(statement
            .query_map(parameters, read)?
            .collect::<Result<_, _>>()?)
    }

    /// Visits rows one at a time, where there may be too many to hold.
    pub(super) fn each(
        &self,
        sql: &str,
        parameters: impl Params,
        mut visit: impl FnMut(&Row<'_>) -> Result<()>,
    ) -> Result<()> {
        let mut statement = self.sql.prepare_cached(sql)?;
        let mut rows = statement.query(parameters)?;
        while let Some(row) = rows.next()? {
            visit(row)?;
        }
        Ok(())
    }

    pub(super) fn exists(&self, sql: &str, parameters: impl Params) -> Result<bool> {
        Ok(self.sql.prepare_cached(sql)?.exists(parameters)?)
    }
}

impl Writer<'_> {
    /// Returns the number of rows changed.
    pub fn execute(&self, sql: &str, parameters: impl Params) -> Result<usize> {
        Ok(self.sql.prepare_cached(sql)?.execute(parameters)?)
    }
}

impl<'a> Deref for Writer<'a> {
    type Target = Reader<'a>;

    fn deref(&self) -> &Self::Target {
        &self.reader
    }
}

/// For a statement that is run too often to parse each time.
pub(super) fn run(sql: &Connection, statement: &str) -> Result<()> {
    Ok(sql.prepare_cached(statement)?.execute([]).map(drop)?)
}

/// Reads what [`Catalog::copy_to`] wrote.
pub(super) fn read_copy<T>(path: &Path, work: impl FnOnce(&Reader<'_>) -> Result<T>) -> Result<T> {
    work(&Reader {
        sql: &connect(path)?,
    })
}

/// A catalog holds the hashes of passwords, and SQLite gives its other files the same mode.
fn create_private(path: &Path) -> Result<File> {
    Ok(OpenOptions::new()
        .create(true)
        .append(true)
        .mode(0o600)
        .open(path)?)
}

fn connect(path: &Path) -> Result<Connection> {
    let connection = Connection::open(path)?;
    connection.busy_timeout(Duration::from_secs(60))?;
    connection.set_prepared_statement_cache_capacity(128);
    Ok(connection)
}

fn migrate(connection: &mut Connection) -> Result<()> {
    let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
    let found: usize = transaction.pragma_query_value(None, "user_version", |row| row.get(0))?;
    let Some(missing) = MIGRATIONS.get(found..) else {
        return Err(DriveError::NewerFormat {
            found,
            known: MIGRATIONS.len(),
        });
    };
    for (number, migration) in (found + 1..).zip(missing) {
        transaction.execute_batch(migration)?;
        transaction.pragma_update(None, "user_version", number)?;
    }
    Ok(transaction.commit()?)
}

/// Stores a type in a column as JSON.
macro_rules! json_column {
    ($type:ty) => {
        impl rusqlite::ToSql for $type {
            fn to_sql(&self, column: rusqlite::types::Assign<'_>) -> rusqlite::Result<()> {
                serde_json::to_string(self)
                    .map_err(|error| rusqlite::Error::ToSqlConversionFailure(error.into()))?
                    .to_sql(column)
            }
        }

        impl rusqlite::types::FromSql for $type {
            fn column_result(
                value: rusqlite::types::ValueRef<'_>,
            ) -> rusqlite::types::FromSqlResult<Self> {
                serde_json::from_str(value.as_str()?).map_err(rusqlite::types::FromSqlError::other)
            }
        }
    };
}
pub(super) use json_column;
