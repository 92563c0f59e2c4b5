//! The PostgreSQL backend of the catalog.

use std::cell::RefCell;
use std::error::Error;
use std::pin::pin;
use std::sync::Arc;

use bytes::BytesMut;
use futures_util::TryStreamExt;
use futures_util::future::try_join_all;
use rustc_hash::FxHashMap;
use tokio::task::block_in_place;
use tokio_postgres::Statement;
use tokio_postgres::error::SqlState;
use tokio_postgres::types::{FromSql, IsNull, ToSql, Type, to_sql_checked};

use super::postgres_prefetch::Prefetched;
use super::postgres_session::Session;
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
const IS_BOOTSTRAPPED: &str = "SELECT EXISTS (SELECT 1 FROM pg_tables
    WHERE schemaname = current_schema() AND tablename = 'catalog_format')";
/// The first key of every advisory lock, which separates catalogs that share a database.
const LOCK_NAMESPACE: &str = "CAST(CAST(CAST('counters' AS regclass) AS oid) AS integer)";

pub struct Postgres {
    session: Session,
    statements: RefCell<FxHashMap<String, Statement>>,
    prefetched: RefCell<Prefetched>,
}

impl Postgres {
    pub fn connect(url: &PostgresUrl) -> Result<Self> {
        let connection = Self {
            session: Session::connect(url)?,
            statements: RefCell::default(),
            prefetched: RefCell::default(),
        };
        connection.run(SESSION_SETUP).map(|()| connection)
    }

    /// Tries to take an exclusive advisory lock, which lasts as long as the connection.
    pub fn try_lock(&self, number: u8) -> Result<bool> {
        let sql = format!("SELECT pg_try_advisory_lock({LOCK_NAMESPACE}, {number})");
        Ok(self.query_one(&sql)?.try_get(0)?)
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
        self.session.for_each_notification(wake)
    }

    /// Like [`Connection::run`], but waits only to learn that the connection works.
    fn start(&self, statement: &'static str) -> Result<()> {
        self.prefetched.take();
        let client = Arc::clone(self.session.client());
        self.session
            .send(async move { client.batch_execute(statement).await })?;
        self.session.flush()
    }

    fn query_one(&self, sql: &str) -> Result<tokio_postgres::Row> {
        self.session.wait(self.session.client().query_one(sql, &[]))
    }

    fn is_bootstrapped(&self) -> Result<bool> {
        Ok(self.query_one(IS_BOOTSTRAPPED)?.try_get(0)?)
    }

    fn prepared(&self, sql: &str) -> Result<Statement> {
        let mut statements = self.statements.borrow_mut();
        if let Some(known) = statements.get(sql) {
            return Ok(known.clone());
        }
        let text = sql.replace('?', "$");
        let statement = self.session.wait(self.session.client().prepare(&text))?;
        statements.insert(sql.to_owned(), statement.clone());
        Ok(statement)
    }

    fn apply_migrations(&self, migrations: &[&str]) -> Result<usize> {
        // Several nodes may start concurrently.
        self.run("SELECT pg_advisory_xact_lock(hashtext('valise'))")?;
        if !self.is_bootstrapped()? {
            self.run(BOOTSTRAP)?;
        }
        let found = self.format_version()?;
        for migration in migrations.iter().skip(found) {
            // Descendants are looked up as a range of paths, which needs byte order.
            self.run(&migration.replace(" TEXT", " TEXT COLLATE \"C\""))?;
            self.run("UPDATE catalog_format SET number = number + 1")?;
        }
        if found == 0 {
            // Without statistics, the planner assumes that a partial index is tiny and scans all
            // of it.
            self.run("ANALYZE resources")?;
        }
        Ok(found)
    }
}

impl Connection for Postgres {
    fn query(&self, sql: &str, values: &[Value<'_>], visit: Visit<'_>) -> Result<()> {
        let known = self.prefetched.borrow_mut().answer(sql, values);
        if let Some(rows) = known {
            for row in rows.iter() {
                if visit(&Row(row))?.is_break() {
                    break;
                }
            }
            return Ok(());
        }
        // One blocking section for all rows is cheaper than one for each.
        block_in_place(|| {
            let (session, statement) = (&self.session, self.prepared(sql)?);
            let mut rows = pin!(session.wait(session.client().query_raw(&statement, values))?);
            while let Some(row) = session.wait(rows.try_next())?
                && visit(&Row(&row))?.is_continue()
            {}
            Ok(())
        })
    }

    fn execute(&self, sql: &str, values: &[Value<'_>]) -> Result<u64> {
        self.prefetched.borrow_mut().invalidate(sql);
        let (session, statement) = (&self.session, self.prepared(sql)?);
        session.wait(session.client().execute_raw(&statement, values))
    }

    fn submit(&self, sql: &str, values: &[Value<'_>]) -> Result<()> {
        self.prefetched.borrow_mut().invalidate(sql);
        let (client, statement) = (Arc::clone(self.session.client()), self.prepared(sql)?);
        let values = Vec::from_iter(values.iter().map(Value::to_static));
        self.session
            .send(async move { client.execute_raw(&statement, values).await.map(drop) })
    }

    fn prefetch(&self, rehearse: &dyn Fn()) -> Result<()> {
        // Within a rehearsal, these queries just join the others.
        if self.prefetched.borrow().wanted.is_some() {
            return Ok(());
        }
        self.prefetched.borrow_mut().wanted = Some(Vec::new());
        rehearse();
        let wanted = self
            .prefetched
            .borrow_mut()
            .wanted
            .take()
            .unwrap_or_default();
        if wanted.is_empty() {
            return Ok(());
        }
        let statements = wanted
            .iter()
            .map(|query| self.prepared(&query.sql))
            .collect::<Result<Vec<_>>>()?;
        let answers = wanted
            .iter()
            .zip(&statements)
            .map(|(query, statement)| async {
                let rows = self
                    .session
                    .client()
                    .query_raw(statement, &query.values)
                    .await?;
                rows.try_collect::<Vec<_>>().await.map(Arc::from)
            });
        let answers = self.session.wait(try_join_all(answers))?;
        self.prefetched
            .borrow_mut()
            .answers
            .extend(wanted.into_iter().zip(answers));
        Ok(())
    }

    fn run(&self, statement: &str) -> Result<()> {
        self.prefetched.take();
        self.session
            .wait(self.session.client().batch_execute(statement))
    }

    fn end_reading(&self) -> Result<()> {
        self.start("ROLLBACK")
    }

    fn begin_reading(&self) -> Result<()> {
        self.start("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY")
    }

    /// With `READ COMMITTED`, each statement after the lock sees every earlier commit.
    fn begin_writing(&self) -> Result<()> {
        self.start(
            "BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL lock_timeout = '60s';
             SET LOCAL idle_in_transaction_session_timeout = '60s';
             SELECT 1 FROM counters WHERE name = 'position' FOR UPDATE",
        )
    }

    fn commit(&self) -> Result<()> {
        self.run("NOTIFY valise; COMMIT")
    }

    fn migrate(&self, migrations: &[&str]) -> Result<usize> {
        self.run("BEGIN ISOLATION LEVEL READ COMMITTED")?;
        match self.apply_migrations(migrations) {
            Ok(found) => self.run("COMMIT").map(|()| found),
            Err(error) => {
                self.run("ROLLBACK").unwrap_or_default();
                Err(error)
            }
        }
    }

    fn format_version(&self) -> Result<usize> {
        if !self.is_bootstrapped()? {
            return Ok(0);
        }
        let row = self.query_one("SELECT number FROM catalog_format")?;
        Ok(row.try_get::<_, i64>(0)? as usize)
    }

    /// The server's files and its write-ahead log are its operator's.
    fn wipe_free_space(&self) -> Result<()> {
        Ok(())
    }

    /// Reports nothing, since PostgreSQL has its own tools for checking its files.
    fn integrity_errors(&self, _: bool) -> Result<Vec<String>> {
        Ok(Vec::new())
    }
}

type Converted<T> = std::result::Result<T, Box<dyn Error + Sync + Send>>;

impl Columns for tokio_postgres::Row {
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
pub fn error_message(error: &tokio_postgres::Error) -> String {
    match (error.as_db_error(), error.source()) {
        (Some(db_error), _) => db_error.message().to_owned(),
        (None, Some(cause)) => format!("{error}: {cause}"),
        (None, None) => error.to_string(),
    }
}

pub(super) fn unavailable(error: &tokio_postgres::Error) -> DriveError {
    DriveError::Unavailable("database", error_message(error))
}

impl From<tokio_postgres::Error> for DriveError {
    fn from(error: tokio_postgres::Error) -> Self {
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
