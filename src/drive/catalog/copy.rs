//! Copies a catalog, within or between SQLite and PostgreSQL.

use std::fs;
use std::io;
use std::path::Path;

use super::{Catalog, Database, TABLES, Writer};
use crate::hooks::NoHooks;
use crate::sql::Sqlite;
use crate::{Reader, Result};

const ROWS_PER_STATEMENT: usize = 200;

impl Catalog {
    /// Writes a consistent snapshot to an SQLite file, replacing any file at `path`.
    pub fn copy_to(&self, path: &Path) -> Result<Self> {
        remove_with_logs(path)?;
        if let Database::File(original) = &self.database {
            Sqlite::for_reading(original)?.copy_to(path)?;
        }
        let copy = Self::open(Database::File(path.to_owned()), &NoHooks)?;
        match self.database {
            Database::File(_) => copy.detach_blob_store()?,
            Database::Server(..) => self.read(|original| copy.replace_rows_from(original))?,
        }
        Ok(copy)
    }

    /// Removes from a copied catalog what it knows about the original's blob store.
    pub fn detach_blob_store(&self) -> Result<()> {
        self.write(|writer| {
            writer.execute("DELETE FROM installation", ())?;
            writer
                .execute("DELETE FROM unreferenced_blobs", ())
                .map(drop)
        })
    }

    /// Replaces this catalog's rows with those of `original`, in one transaction.
    pub fn replace_rows_from(&self, original: &Reader<'_>) -> Result<()> {
        self.write(|writer| {
            for table in TABLES.iter().rev() {
                writer.execute(&format!("DELETE FROM {table}"), ())?;
            }
            // Unreferenced blobs are not copied, so neither are their rows.
            let mut tables = TABLES
                .iter()
                .filter(|table| **table != "unreferenced_blobs");
            tables.try_for_each(|table| copy_table(table, original, writer))
        })
    }
}

fn copy_table(table: &str, original: &Reader<'_>, writer: &Writer<'_>) -> Result<()> {
    let mut rows = Vec::new();
    let insert = |rows: &mut Vec<Vec<_>>| {
        let mut numbers = (1..).map(|number| format!("?{number}"));
        let mut placeholders =
            |row: &Vec<_>| Vec::from_iter(numbers.by_ref().take(row.len())).join(", ");
        let placeholders = Vec::from_iter(rows.iter().map(&mut placeholders)).join("), (");
        let values = Vec::from_iter(rows.drain(..).flatten());
        match values.is_empty() {
            true => Ok(()),
            false => writer
                .execute(
                    &format!("INSERT INTO {table} VALUES ({placeholders})"),
                    &values[..],
                )
                .map(drop),
        }
    };
    original.each(&format!("SELECT * FROM {table}"), (), |row| {
        rows.push(row.values()?);
        match rows.len() {
            ..ROWS_PER_STATEMENT => Ok(()),
            _ => insert(&mut rows),
        }
    })?;
    insert(&mut rows)
}

fn remove_with_logs(catalog: &Path) -> io::Result<()> {
    remove_logs(catalog)?;
    if catalog.exists() {
        fs::remove_file(catalog)?;
    }
    Ok(())
}

/// Removes a catalog's write-ahead log files, which SQLite would apply to any file that takes the
/// catalog's name.
pub(crate) fn remove_logs(catalog: &Path) -> io::Result<()> {
    for suffix in ["-wal", "-shm"] {
        let mut log = catalog.as_os_str().to_owned();
        log.push(suffix);
        if Path::new(&log).exists() {
            fs::remove_file(log)?;
        }
    }
    Ok(())
}
