//! The rows of sources and their runs in the catalog.

use serde::{Deserialize, Serialize};
use valise_drive::sql::{json_column, params};
use valise_drive::{Drive, DriveError, DrivePath, Reader, Result};

const KEPT_RUNS: i64 = 20;

pub struct Source {
    pub name: String,
    /// The connection URL. It may hold a password, so it must never be shown.
    pub url: String,
    pub path: DrivePath,
    /// The tables to copy. With none, all are copied.
    pub tables: Vec<String>,
    pub seconds: u64,
    pub next_run: i64,
}

pub struct Run {
    pub started: i64,
    /// Whether it succeeded, or `None` if it has not ended.
    pub succeeded: Option<bool>,
    pub message: String,
}

#[derive(Serialize, Deserialize)]
struct Tables(Vec<String>);
json_column!(Tables);

impl Source {
    /// Names the database without its password.
    pub fn database(&self) -> String {
        self.url
            .parse::<valise_drive::PostgresUrl>()
            .map_or_else(|cause| cause, |url| url.to_string())
    }
}

impl Run {
    pub fn state(&self) -> &'static str {
        match self.succeeded {
            Some(true) => "done",
            Some(false) => "failed",
            None => "unfinished",
        }
    }
}

pub fn add(drive: &Drive, source: &Source) -> Result<()> {
    let Source {
        name,
        url,
        path,
        tables,
        seconds,
        next_run,
    } = source;
    drive.write(|writer| {
        if let Some(other) = list(writer)?
            .iter()
            .find(|other| other.name == *name || other.path == *path)
        {
            return Err(DriveError::Invalid(format!(
                "the source {} already writes to {}",
                other.name, other.path
            )));
        } else if writer.find(path)?.is_some() {
            return Err(DriveError::Exists(path.clone()));
        }
        let values = params![
            name,
            url,
            path.as_str(),
            Tables(tables.clone()),
            seconds,
            next_run
        ];
        writer
            .execute(
                "INSERT INTO sources VALUES (?1, ?2, ?3, ?4, ?5, ?6)",
                values,
            )
            .map(drop)
    })
}

pub fn remove(drive: &Drive, name: &str) -> Result<()> {
    drive.write(|writer| {
        find(writer, name)
            .and(writer.execute("DELETE FROM sources WHERE name = ?1", [name]))
            .map(drop)
    })
}

pub fn list(reader: &Reader<'_>) -> Result<Vec<Source>> {
    reader.all(
        "SELECT name, url, path, tables, seconds, next_run FROM sources ORDER BY name",
        (),
        |row| {
            Ok(Source {
                name: row.get(0)?,
                url: row.get(1)?,
                path: row.get(2)?,
                tables: row.get::<Tables>(3)?.0,
                seconds: row.get(4)?,
                next_run: row.get(5)?,
            })
        },
    )
}

pub fn find(reader: &Reader<'_>, name: &str) -> Result<Source> {
    let found = list(reader)?.into_iter().find(|source| source.name == name);
    found.ok_or_else(|| DriveError::Invalid(format!("there is no source {name}")))
}

/// Returns a source's last runs, newest first.
pub fn runs(reader: &Reader<'_>, name: &str) -> Result<Vec<Run>> {
    let sql = "SELECT started, succeeded, COALESCE(message, '') FROM source_runs WHERE source = ?1 ORDER BY number DESC";
    reader.all(sql, [name], |row| {
        Ok(Run {
            started: row.get(0)?,
            succeeded: row.get(1)?,
            message: row.get(2)?,
        })
    })
}

/// Schedules the next run, and returns whether this process is to make the one that is due.
pub(super) fn claim_if_due(drive: &Drive, source: &Source) -> Result<bool> {
    let (sql, now) = (
        "UPDATE sources SET next_run = seconds + ?2 WHERE name = ?1 AND next_run <= ?2",
        jiff::Timestamp::now().as_second(),
    );
    Ok(source.next_run <= now
        && drive.write(|writer| writer.execute(sql, params![source.name, now]))? > 0)
}

pub(super) fn begin_run(drive: &Drive, name: &str) -> Result<i64> {
    drive.write(|writer| {
        let sql = "SELECT COALESCE(MAX(number), 0) + 1 FROM source_runs WHERE source = ?1";
        let number = writer.one(sql, [name], |row| row.get(0))?.unwrap_or(1);
        writer.execute(
            "INSERT INTO source_runs (source, number, started) VALUES (?1, ?2, ?3)",
            params![name, number, writer.now],
        )?;
        writer.execute(
            "DELETE FROM source_runs WHERE source = ?1 AND number <= ?2",
            params![name, number - KEPT_RUNS],
        )?;
        Ok(number)
    })
}

pub(super) fn end_run(
    drive: &Drive,
    name: &str,
    number: i64,
    succeeded: bool,
    message: &str,
) -> Result<()> {
    let sql = "UPDATE source_runs SET finished = ?3, succeeded = ?4, message = ?5 WHERE source = ?1 AND number = ?2";
    drive.write(|writer| {
        writer
            .execute(sql, params![name, number, writer.now, succeeded, message])
            .map(drop)
    })
}
