//! The SQLite backend of the catalog.

use std::fs::{File, OpenOptions};
use std::ops::ControlFlow;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::time::Duration;

use rusqlite::types::{Assign, Null, ValueRef};
use rusqlite::{ErrorCode, OpenFlags, ToSql, params_from_iter};

use super::value::Columns;
use super::{Connection, Row, Value, Visit};
use crate::open::RESTORE_HINT;
use crate::{DriveError, Result};

pub struct Sqlite(rusqlite::Connection);

impl Sqlite {
    pub fn for_reading(path: &Path) -> Result<Self> {
        let flags = OpenFlags::default() - OpenFlags::SQLITE_OPEN_CREATE;
        let connection = rusqlite::Connection::open_with_flags(path, flags)?;
        connection.busy_timeout(Duration::from_secs(60))?;
        connection.set_prepared_statement_cache_capacity(128);
        Ok(Self(connection))
    }

    pub fn for_writing(path: &Path) -> Result<Self> {
        create_private(path)?;
        let Self(connection) = Self::for_reading(path)?;
        connection.pragma_update(None, "journal_mode", "WAL")?;
        connection.pragma_update(None, "journal_size_limit", 16 << 20)?;
        connection.pragma_update(None, "synchronous", "FULL")?;
        connection.pragma_update(None, "foreign_keys", true)?;
        // In KiB. A write to a large tree would otherwise spill its pages, and read them again.
        connection.pragma_update(None, "cache_size", -16_384)?;
        // Otherwise, savepoint journals would go to a file outside the data directory.
        connection.pragma_update(None, "temp_store", "MEMORY")?;
        Ok(Self(connection))
    }

    /// Writes a consistent snapshot to a new file.
    pub fn copy_to(&self, path: &Path) -> Result<()> {
        let (file, name) = (create_private(path)?, std::path::absolute(path)?);
        let sql = "VACUUM INTO CAST(?1 AS TEXT)";
        self.0.execute(sql, [name.as_os_str().as_encoded_bytes()])?;
        Ok(file.sync_all()?)
    }
}

impl Connection for Sqlite {
    fn query(&self, sql: &str, values: &[Value<'_>], visit: Visit<'_>) -> Result<()> {
        let mut statement = self.0.prepare_cached(sql)?;
        let mut rows = statement.query(params_from_iter(values))?;
        while let Some(row) = rows.next()?
            && visit(&Row(row))?.is_continue()
        {}
        Ok(())
    }

    fn execute(&self, sql: &str, values: &[Value<'_>]) -> Result<u64> {
        Ok(self
            .0
            .prepare_cached(sql)?
            .execute(params_from_iter(values))? as u64)
    }

    fn run(&self, statement: &str) -> Result<()> {
        self.execute(statement, &[]).map(drop)
    }

    fn begin_reading(&self) -> Result<()> {
        self.run("BEGIN")
    }

    fn begin_writing(&self) -> Result<()> {
        self.run("BEGIN IMMEDIATE")
    }

    fn commit(&self) -> Result<()> {
        self.run("COMMIT")
    }

    fn migrate(&self, migrations: &[&str]) -> Result<usize> {
        self.begin_writing()?;
        let found = self.format_version()?;
        for (number, migration) in (1_usize..).zip(migrations).skip(found) {
            self.0.execute_batch(migration)?;
            self.0.pragma_update(None, "user_version", number)?;
        }
        self.commit().map(|()| found)
    }

    fn format_version(&self) -> Result<usize> {
        Ok((self.0).pragma_query_value(None, "user_version", |row| row.get(0))?)
    }

    fn wipe_free_space(&self) -> Result<()> {
        // The copy that this makes may not fit in memory.
        self.0.execute_batch("PRAGMA temp_store = FILE; VACUUM")?;
        match self
            .0
            .query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |row| row.get(0))?
        {
            true => Err(DriveError::Unavailable(
                "catalog",
                "a long read keeps its log from being emptied".to_owned(),
            )),
            false => Ok(()),
        }
    }

    fn integrity_errors(&self, thorough: bool) -> Result<Vec<String>> {
        let sql = match thorough {
            true => "PRAGMA integrity_check",
            false => "PRAGMA quick_check",
        };
        let mut findings = Vec::new();
        self.query(sql, &[], &mut |row| {
            findings.extend(Some(row.get::<String>(0)?).filter(|finding| finding != "ok"));
            Ok(ControlFlow::Continue(()))
        })?;
        Ok(findings)
    }
}

impl Columns for rusqlite::Row<'_> {
    fn count(&self) -> usize {
        self.as_ref().column_count()
    }

    fn value(&self, column: usize) -> Result<Value<'_>> {
        Ok(match self.get_ref(column)? {
            ValueRef::Null => Value::Null,
            ValueRef::Integer(number) => Value::Integer(number),
            other => Value::Text(other.as_str().map_err(rusqlite::Error::from)?.into()),
        })
    }
}

impl ToSql for Value<'_> {
    fn to_sql(&self, column: Assign<'_>) -> rusqlite::Result<()> {
        match self {
            Self::Null => Null.to_sql(column),
            Self::Integer(number) => number.to_sql(column),
            Self::Text(text) => (**text).to_sql(column),
        }
    }
}

impl From<rusqlite::Error> for DriveError {
    fn from(error: rusqlite::Error) -> Self {
        match error.sqlite_error_code() {
            Some(ErrorCode::DiskFull) => Self::DiskFull,
            Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase) => {
                Self::Catalog(format!("{error}; {RESTORE_HINT}"))
            }
            _ => Self::Catalog(error.to_string()),
        }
    }
}

/// Creates a file that only its owner can read, since a catalog holds password hashes. SQLite gives
/// its other files the same mode.
fn create_private(path: &Path) -> Result<File> {
    let mut options = OpenOptions::new();
    Ok(options.create(true).append(true).mode(0o600).open(path)?)
}
