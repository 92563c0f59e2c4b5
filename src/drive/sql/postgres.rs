//! The PostgreSQL backend of the catalog.

use std::cell::RefCell;
use std::error::Error;

use bytes::BytesMut;
use postgres::error::SqlState;
use postgres::fallible_iterator::FallibleIterator;
use postgres::types::{FromSql, IsNull, ToSql, Type, to_sql_checked};
use postgres::{Client, Statement};
use rustc_hash::FxHashMap;
use tokio::task::block_in_place;

use super::value::Columns;
use super::{Connection, PostgresUrl, Row, Value, Visit};
use crate::{DriveError, Result};

/// Settings for each connection. Keepalives release the locks of a vanished node, and synchronous
/// commit makes acknowledged writes durable. Sequential scans are discouraged so that a plan made
/// for a small table still works when it is large.
const SESSION_SETUP: &str = "
    SET tcp_keepalives_idle = 5; SET tcp_keepalives_interval = 5; SET tcp_keepalives_count = 3;
    SET client_min_messages = warning; SET jit = off; SET enable_seqscan = off;
    SELECT set_config('synchronous_commit', 'on', false)
    WHERE current_setting('synchronous_commit') = 'off'";
const BOOTSTRAP: &str = "
    CREATE TABLE catalog_format (number BIGINT NOT NULL);
    INSERT INTO catalog_format VALUES (0);
    CREATE FUNCTION unixepoch() RETURNS BIGINT LANGUAGE SQL
        AS 'SELECT CAST(floor(extract(epoch FROM now())) AS BIGINT)';
    CREATE FUNCTION json_quote(TEXT) RETURNS TEXT LANGUAGE SQL
        AS $$SELECT COALESCE(CAST(to_json($1) AS TEXT), 'null')$$";
const IS_BOOTSTRAPPED: &str =
    "SELECT 1 FROM pg_tables WHERE schemaname = current_schema() AND tablename = 'catalog_format'";
/// The first key of every advisory lock, which separates catalogs that share a database.
const LOCK_NAMESPACE: &str = "CAST(CAST(CAST('counters' AS regclass) AS oid) AS integer)";

pub struct Postgres {
    /// The client, which is `None` only during drop.
    client: RefCell<Option<Client>>,
    statements: RefCell<FxHashMap<String, Statement>>,
}

impl Postgres {
    pub fn connect(url: &PostgresUrl) -> Result<Self> {
        // Every connection failure, even a wrong password, can be fixed, so all count as temporary.
        let client = block_in_place(|| url.connect()).map_err(|error| unavailable(&error))?;
        let connection = Self {
            client: RefCell::new(Some(client)),
            statements: RefCell::default(),
        };
        connection.run(SESSION_SETUP).map(|()| connection)
    }

    /// Tries to take an exclusive advisory lock, which lasts as long as the connection.
    pub fn try_lock(&self, number: u8) -> Result<bool> {
        let sql = format!("SELECT pg_try_advisory_lock({LOCK_NAMESPACE}, {number})");
        self.with_client(|client| Ok(client.query_one(&sql, &[])?.try_get(0)?))
    }

    /// Waits for a shared advisory lock, which lasts as long as the connection.
    pub fn share_lock(&self, number: u8) -> Result<()> {
        self.run(&format!(
            "SELECT pg_advisory_lock_shared({LOCK_NAMESPACE}, {number})"
        ))
    }

    /// Calls `wake` immediately, and after every commit by any process, until the connection is
    /// lost.
    pub fn listen(&self, wake: impl Fn()) -> Result<()> {
        self.run("LISTEN valise")?;
        wake();
        self.with_client(|client| {
            Ok(client.notifications().blocking_iter().for_each(|_| {
                wake();
                Ok(())
            })?)
        })
    }

    /// Runs `work` in a blocking section, since the client's own runtime cannot nest in the
    /// server's.
    fn with_client<T>(&self, work: impl FnOnce(&mut Client) -> Result<T>) -> Result<T> {
        block_in_place(|| {
            work(
                self.client
                    .borrow_mut()
                    .as_mut()
                    .expect("the client is only taken on drop"),
            )
        })
    }

    fn prepared(&self, client: &mut Client, sql: &str) -> Result<Statement> {
        let mut statements = self.statements.borrow_mut();
        if let Some(known) = statements.get(sql) {
            return Ok(known.clone());
        }
        let statement = client.prepare(&sql.replace('?', "$"))?;
        statements.insert(sql.to_owned(), statement.clone());
        Ok(statement)
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        block_in_place(|| drop(self.client.take()));
    }
}

impl Connection for Postgres {
    fn query(&self, sql: &str, values: &[Value<'_>], visit: Visit<'_>) -> Result<()> {
        self.with_client(|client| {
            let statement = self.prepared(client, sql)?;
            let mut rows = client.query_raw(&statement, values)?;
            while let Some(row) = rows.next()?
                && visit(&Row(&row))?.is_continue()
            {}
            Ok(())
        })
    }

    fn execute(&self, sql: &str, values: &[Value<'_>]) -> Result<u64> {
        let values = Vec::from_iter(values.iter().map(|value| value as &(dyn ToSql + Sync)));
        self.with_client(|client| {
            let statement = self.prepared(client, sql)?;
            Ok(client.execute(&statement, &values)?)
        })
    }

    fn run(&self, statement: &str) -> Result<()> {
        self.with_client(|client| Ok(client.batch_execute(statement)?))
    }

    fn begin_reading(&self) -> Result<()> {
        self.run("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY")
    }

    /// With `READ COMMITTED`, each statement after the lock sees every earlier commit.
    fn begin_writing(&self) -> Result<()> {
        self.run(
            "BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL lock_timeout = '60s';
             SET LOCAL idle_in_transaction_session_timeout = '60s';
             SELECT 1 FROM counters WHERE name = 'position' FOR UPDATE",
        )
    }

    fn commit(&self) -> Result<()> {
        self.run("NOTIFY valise; COMMIT")
    }

    fn migrate(&self, migrations: &[&str]) -> Result<usize> {
        self.with_client(|client| {
            let mut transaction = client.transaction()?;
            // Several nodes may start concurrently.
            transaction.batch_execute("SET TRANSACTION ISOLATION LEVEL READ COMMITTED; SELECT pg_advisory_xact_lock(hashtext('valise'))")?;
            if transaction.query_opt(IS_BOOTSTRAPPED, &[])?.is_none() {
                transaction.batch_execute(BOOTSTRAP)?;
            }
            let found: i64 = transaction.query_one("SELECT number FROM catalog_format", &[])?.try_get(0)?;
            for migration in migrations.iter().skip(found as usize) {
                // Descendants are looked up as a range of paths, which needs byte order.
                transaction.batch_execute(&migration.replace(" TEXT", " TEXT COLLATE \"C\""))?;
                transaction.batch_execute("UPDATE catalog_format SET number = number + 1")?;
            }
            if found == 0 {
                // Without statistics, the planner assumes that a partial index is tiny and scans
                // all of it.
                transaction.batch_execute("ANALYZE resources")?;
            }
            Ok(transaction.commit().map(|()| found as usize)?)
        })
    }

    fn format_version(&self) -> Result<usize> {
        self.with_client(|client| {
            if client.query_opt(IS_BOOTSTRAPPED, &[])?.is_none() {
                return Ok(0);
            }
            let row = client.query_one("SELECT number FROM catalog_format", &[])?;
            Ok(row.try_get::<_, i64>(0)? as usize)
        })
    }

    /// Reports nothing, since PostgreSQL has its own tools for checking its files.
    /// The server's files and its write-ahead log are its operator's.
    fn wipe_free_space(&self) -> Result<()> {
        Ok(())
    }

    fn integrity_errors(&self, _: bool) -> Result<Vec<String>> {
        Ok(Vec::new())
    }
}

type Converted<T> = std::result::Result<T, Box<dyn Error + Sync + Send>>;

impl Columns for postgres::Row {
    fn count(&self) -> usize {
        self.len()
    }

    fn value(&self, column: usize) -> Result<Value<'_>> {
        Ok(self.try_get(column)?)
    }
}

impl<'a> FromSql<'a> for Value<'a> {
    fn from_sql(kind: &Type, bytes: &'a [u8]) -> Converted<Self> {
        Ok(match *kind {
            Type::BOOL => Self::Integer(bool::from_sql(kind, bytes)?.into()),
            Type::INT4 => Self::Integer(i32::from_sql(kind, bytes)?.into()),
            Type::INT8 => Self::Integer(i64::from_sql(kind, bytes)?),
            _ => Self::Text(<&str>::from_sql(kind, bytes)?.into()),
        })
    }

    fn from_sql_null(_: &Type) -> Converted<Self> {
        Ok(Self::Null)
    }

    fn accepts(kind: &Type) -> bool {
        matches!(*kind, Type::BOOL | Type::INT4 | Type::INT8 | Type::TEXT)
    }
}

impl ToSql for Value<'_> {
    fn to_sql(&self, kind: &Type, bytes: &mut BytesMut) -> Converted<IsNull> {
        match self {
            Self::Null => Ok(IsNull::Yes),
            Self::Integer(number) if *kind == Type::BOOL => (*number != 0).to_sql(kind, bytes),
            Self::Integer(number) => number.to_sql_checked(kind, bytes),
            // PostgreSQL text cannot hold NUL. No resource name contains it.
            Self::Text(text) => text.replace('\0', "\u{fffd}").to_sql_checked(kind, bytes),
        }
    }

    fn accepts(_: &Type) -> bool {
        true
    }

    to_sql_checked!();
}

/// Formats an error with its cause, which the library's own message omits.
pub fn error_message(error: &postgres::Error) -> String {
    match (error.as_db_error(), error.source()) {
        (Some(db_error), _) => db_error.message().to_owned(),
        (None, Some(cause)) => format!("{error}: {cause}"),
        (None, None) => error.to_string(),
    }
}

fn unavailable(error: &postgres::Error) -> DriveError {
    DriveError::Unavailable("database", error_message(error))
}

impl From<postgres::Error> for DriveError {
    fn from(error: postgres::Error) -> Self {
        let is_network_error = error
            .source()
            .is_some_and(<dyn Error>::is::<std::io::Error>);
        match error.code() {
            Some(&SqlState::DISK_FULL) => Self::DiskFull,
            Some(&SqlState::PROGRAM_LIMIT_EXCEEDED) => Self::Invalid(
                "with PostgreSQL, a path or a property's name is limited to about 2,700 bytes"
                    .to_owned(),
            ),
            // These SQLSTATE classes cover a lost connection, a standby, a conflict, a lack of
            // resources, a lock timeout and a shutdown.
            Some(state) if ["08", "25", "40", "53", "55", "57"].contains(&&state.code()[..2]) => {
                unavailable(&error)
            }
            None if error.is_closed() || is_network_error => unavailable(&error),
            _ => Self::Catalog(error_message(&error)),
        }
    }
}
