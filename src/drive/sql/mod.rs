//! A common interface to SQLite and PostgreSQL.
//!
//! Statements are written for both, with parameters as `?1`. They may call `unixepoch` and
//! `json_quote`, which the catalog defines in PostgreSQL.

mod postgres;
mod postgres_prefetch;
mod postgres_session;
mod postgres_tls;
mod postgres_url;
mod postgres_watchdog;
mod sqlite;
mod value;

use std::ops::ControlFlow;

pub use self::postgres::{Postgres, error_message};
pub use crate::{json_column, params};
pub use postgres_url::PostgresUrl;
pub use sqlite::Sqlite;
pub use value::{FromValue, Params, Row, ToValue, Value};

use crate::Result;

pub type Visit<'a> = &'a mut dyn FnMut(&Row<'_>) -> Result<ControlFlow<()>>;

pub trait Connection: Send {
    /// Visits rows as they arrive. `visit` must not use the connection.
    fn query(&self, sql: &str, values: &[Value<'_>], visit: Visit<'_>) -> Result<()>;

    /// Runs a statement and returns the number of rows changed.
    fn execute(&self, sql: &str, values: &[Value<'_>]) -> Result<u64>;

    /// Like [`Self::execute`], but need not wait. An error may then come from a later call in the transaction.
    fn submit(&self, sql: &str, values: &[Value<'_>]) -> Result<()> {
        self.execute(sql, values).map(drop)
    }

    /// Fetches in one round trip what `rehearse` asks for, so that the transaction can repeat those queries for free.
    /// They return no rows to `rehearse`. A local database ignores this.
    fn prefetch(&self, _rehearse: &dyn Fn()) -> Result<()> {
        Ok(())
    }

    /// Runs a statement without parameters or results, such as transaction control.
    fn run(&self, statement: &str) -> Result<()>;

    /// Begins a transaction that reads from one snapshot until it is rolled back.
    fn begin_reading(&self) -> Result<()>;

    fn end_reading(&self) -> Result<()> {
        self.run("ROLLBACK")
    }

    /// Begins a write transaction once no other is open, so that writes commit in position order.
    fn begin_writing(&self) -> Result<()>;

    fn commit(&self) -> Result<()>;

    /// Applies the missing migrations atomically. Returns how many had been applied before.
    fn migrate(&self, migrations: &[&str]) -> Result<usize>;

    /// Returns how many migrations have been applied. It writes nothing, even to an empty database.
    fn format_version(&self) -> Result<usize>;

    /// Rewrites the database's files without the bytes of deleted rows, where that is in our hands.
    fn wipe_free_space(&self) -> Result<()>;

    /// Returns the problems that the database finds in its own files. A thorough check takes
    /// several times as long.
    fn integrity_errors(&self, thorough: bool) -> Result<Vec<String>>;
}
