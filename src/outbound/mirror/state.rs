//! The mirror's SQLite database: what has been read and what is still to be sent. Each step is
//! durable before the next begins.

use std::path::Path;

use anyhow::Result;
use rusqlite::{Connection, OptionalExtension, Transaction, params};
use valise_drive::{Position, ResourceId};

const TABLES: &str = "
    PRAGMA journal_mode = WAL;
    PRAGMA synchronous = FULL;
    -- How far the log is taken in, and for whom and with what extractors.
    CREATE TABLE IF NOT EXISTS progress (position INTEGER NOT NULL, terms TEXT NOT NULL);
    CREATE TABLE IF NOT EXISTS unread (resource INTEGER PRIMARY KEY, is_gone INTEGER NOT NULL);
    CREATE INDEX IF NOT EXISTS unread_by_urgency ON unread (is_gone DESC, resource);
    CREATE TABLE IF NOT EXISTS stamps (resource INTEGER PRIMARY KEY, stamp TEXT NOT NULL);
    -- N-Triples in zstd. A graph that several files share is sent anew without reading them again.
    CREATE TABLE IF NOT EXISTS pieces (
        graph TEXT NOT NULL, resource INTEGER NOT NULL, has_blanks INTEGER NOT NULL,
        is_sent INTEGER NOT NULL, lines BLOB NOT NULL);
    CREATE INDEX IF NOT EXISTS pieces_by_graph ON pieces (graph, is_sent);
    CREATE INDEX IF NOT EXISTS pieces_by_resource ON pieces (resource);
    CREATE TABLE IF NOT EXISTS unsent (
        graph TEXT PRIMARY KEY, must_replace INTEGER NOT NULL,
        failures INTEGER NOT NULL DEFAULT 0, not_before INTEGER NOT NULL DEFAULT 0);
    UPDATE unsent SET not_before = 0;
";
const MAX_BACKOFF_SECONDS: u32 = 60;

pub struct MirrorState(Connection);

/// A set of changes that are committed together.
pub struct StateTransaction<'a>(Transaction<'a>);

/// A graph with changes that the target has not accepted yet.
pub struct UnsentGraph {
    pub graph: String,
    /// Whether the graph must be replaced. If not, it has only gained triples.
    pub must_replace: bool,
}

impl MirrorState {
    pub fn open(file: &Path) -> Result<Self> {
        let connection = Connection::open(file)?;
        connection.execute_batch(TABLES)?;
        Ok(Self(connection))
    }

    pub fn transaction(&mut self) -> Result<StateTransaction<'_>> {
        Ok(StateTransaction(self.0.transaction()?))
    }

    /// Returns the log position reached, or `None` if the last run had a different user, base URL
    /// or recipe.
    pub fn position(&self, settings_key: &str) -> Result<Option<Position>> {
        let sql = "SELECT position FROM progress WHERE terms = ?1";
        Ok(self
            .0
            .query_row(sql, [settings_key], |row| row.get(0))
            .optional()?)
    }

    /// Lists the resources to read, withdrawn ones first.
    pub fn unread(&self, limit: u32) -> Result<Vec<ResourceId>> {
        let sql = "SELECT resource FROM unread ORDER BY is_gone DESC, resource LIMIT ?1";
        let mut statement = self.0.prepare_cached(sql)?;
        Ok(statement
            .query_map([limit], |row| row.get(0))?
            .collect::<Result<_, _>>()?)
    }

    /// Returns the graphs that are due and hold no withdrawn triples. They are marked to be
    /// replaced next time, in case sending is interrupted.
    pub fn take_unsent(&mut self, limit: u32) -> Result<Vec<UnsentGraph>> {
        let transaction = self.0.transaction()?;
        let sql = "SELECT graph, must_replace FROM unsent WHERE not_before <= unixepoch()
                   AND NOT EXISTS (SELECT 1 FROM pieces JOIN unread USING (resource)
                                   WHERE pieces.graph = unsent.graph AND is_gone)
                   ORDER BY failures LIMIT ?1";
        let read = |row: &rusqlite::Row<'_>| {
            Ok(UnsentGraph {
                graph: row.get(0)?,
                must_replace: row.get(1)?,
            })
        };
        let due: Vec<_> = transaction
            .prepare_cached(sql)?
            .query_map([limit], read)?
            .collect::<Result<_, _>>()?;
        for unsent in due.iter().filter(|unsent| !unsent.must_replace) {
            transaction.execute(
                "UPDATE unsent SET must_replace = TRUE WHERE graph = ?1",
                [&unsent.graph],
            )?;
        }
        Ok(transaction.commit().map(|()| due)?)
    }

    pub fn count_unsent(&self) -> Result<u64> {
        Ok(self
            .0
            .query_row("SELECT COUNT(*) FROM unsent", [], |row| row.get(0))?)
    }

    /// Calls `visit` with each piece of the graph to send, and whether it contains blank nodes.
    pub fn each_piece(
        &self,
        unsent: &UnsentGraph,
        mut visit: impl FnMut(&[u8], bool) -> Result<()>,
    ) -> Result<()> {
        let sql = "SELECT lines, has_blanks FROM pieces WHERE graph = ?1 AND is_sent <= ?2";
        let mut statement = self.0.prepare_cached(sql)?;
        let mut rows = statement.query(params![unsent.graph, unsent.must_replace])?;
        while let Some(row) = rows.next()? {
            visit(&zstd::decode_all(row.get_ref(0)?.as_blob()?)?, row.get(1)?)?;
        }
        Ok(())
    }
}

impl StateTransaction<'_> {
    pub fn commit(self) -> Result<()> {
        Ok(self.0.commit()?)
    }

    pub fn set_position(&self, position: Position, settings_key: &str) -> Result<()> {
        self.execute("DELETE FROM progress", [])?;
        self.execute(
            "INSERT INTO progress VALUES (?1, ?2)",
            params![position, settings_key],
        )
    }

    /// Queues a resource unless it was already read with this stamp. `None` means that the resource
    /// must not be mirrored.
    pub fn expect(&self, resource: ResourceId, stamp: Option<&str>) -> Result<()> {
        let mut statement = self
            .0
            .prepare_cached("SELECT stamp FROM stamps WHERE resource = ?1")?;
        let known: Option<String> = statement
            .query_row([resource], |row| row.get(0))
            .optional()?;
        match known.as_deref() == stamp {
            true => self.execute("DELETE FROM unread WHERE resource = ?1", [resource]),
            false => self.execute(
                "REPLACE INTO unread VALUES (?1, ?2)",
                params![resource, stamp.is_none()],
            ),
        }
    }

    /// Marks every resource as gone, until [`Self::expect`] says otherwise.
    pub fn mark_all_gone(&self) -> Result<()> {
        self.execute("REPLACE INTO unread SELECT resource, TRUE FROM stamps", [])
    }

    /// Removes a resource and its pieces, and marks its graphs to be replaced.
    pub fn withdraw(&self, resource: ResourceId) -> Result<()> {
        self.execute(
            "INSERT INTO unsent (graph, must_replace)
             SELECT DISTINCT graph, TRUE FROM pieces WHERE resource = ?1
             ON CONFLICT (graph) DO UPDATE SET must_replace = TRUE, not_before = 0",
            [resource],
        )?;
        self.discard_pieces(resource)?;
        self.execute("DELETE FROM stamps WHERE resource = ?1", [resource])?;
        self.execute("DELETE FROM unread WHERE resource = ?1", [resource])
    }

    pub fn discard_pieces(&self, resource: ResourceId) -> Result<()> {
        self.execute("DELETE FROM pieces WHERE resource = ?1", [resource])
    }

    pub fn add_piece(
        &self,
        resource: ResourceId,
        graph: &str,
        has_blanks: bool,
        lines: &[u8],
    ) -> Result<()> {
        let values = params![graph, resource, has_blanks, zstd::bulk::compress(lines, 3)?];
        self.execute("INSERT INTO pieces VALUES (?1, ?2, ?3, FALSE, ?4)", values)
    }

    /// Records that a resource has been read, after its pieces were added. A graph's first triples
    /// replace whatever the target has under that name.
    pub fn record_read(&self, resource: ResourceId, stamp: &str) -> Result<()> {
        self.execute(
            "INSERT OR IGNORE INTO unsent (graph, must_replace)
             SELECT graph, NOT EXISTS (SELECT 1 FROM pieces old WHERE old.graph = new.graph AND is_sent = 1)
             FROM pieces new WHERE resource = ?1 GROUP BY graph",
            [resource],
        )?;
        self.execute(
            "INSERT INTO stamps VALUES (?1, ?2)",
            params![resource, stamp],
        )
    }

    pub fn record_sent(&self, graph: &str) -> Result<()> {
        self.execute(
            "UPDATE pieces SET is_sent = TRUE WHERE graph = ?1 AND is_sent = 0",
            [graph],
        )?;
        self.execute("DELETE FROM unsent WHERE graph = ?1", [graph])
    }

    pub fn record_rejected(&self, graph: &str) -> Result<()> {
        let sql = "UPDATE unsent SET failures = failures + 1,
                   not_before = unixepoch() + min(2 << min(failures, 8), ?2) WHERE graph = ?1";
        self.execute(sql, params![graph, MAX_BACKOFF_SECONDS])
    }

    fn execute(&self, sql: &str, values: impl rusqlite::Params) -> Result<()> {
        Ok(self.0.prepare_cached(sql)?.execute(values).map(drop)?)
    }
}
