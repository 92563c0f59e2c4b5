//! The two databases, behind one way of running statements.
//!
//! Statements are written for both, with parameters as `?1`. They may call `unixepoch` and
//! `json_quote`, which PostgreSQL is taught.

mod postgres;
mod postgres_tls;
mod postgres_url;
mod sqlite;
mod value;

use std::ops::ControlFlow;

pub use self::postgres::Postgres;
pub use crate::{json_column, params};
pub use postgres_url::PostgresUrl;
pub use sqlite::Sqlite;
pub use value::{FromValue, Params, Row, ToValue, Value};

use crate::Result;

pub type Visit<'a> = &'a mut dyn FnMut(&Row<'_>) -> Result<ControlFlow<()>>;

pub trait Connection: Send {
    /// Visits rows as they come. `visit` must not use the connection.
    fn query(&self, sql: &str, values: &[Value<'_>], visit: Visit<'_>) -> Result<()>;

    /// Returns the number of rows changed.
    fn execute(&self, sql: &str, values: &[Value<'_>]) -> Result<u64>;

    /// For a statement about the transaction.
    fn run(&self, statement: &str) -> Result<()>;

    /// All that is read until it is rolled back is of one moment.
    fn begin_reading(&self) -> Result<()>;

    /// Waits until no one else is writing, so that writes commit in the order of their positions.
    fn begin_writing(&self) -> Result<()>;

    fn commit(&self) -> Result<()>;

    /// Applies those that are missing, all or none. Returns how many had been applied before.
    fn migrate(&self, migrations: &[&str]) -> Result<usize>;

    /// How many migrations have been applied. It changes nothing, even in an empty database.
    fn format_version(&self) -> Result<usize>;

    /// What the database finds wrong with its own files. Being thorough takes several times as long.
    fn integrity_errors(&self, thorough: bool) -> Result<Vec<String>>;
}
