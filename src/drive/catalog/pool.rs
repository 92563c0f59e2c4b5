//! A pool of read connections, opened on demand.
//!
//! `docs/architecture.md` says why no pool crate is used.

use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};

use super::Database;
use crate::sql::Connection;
use crate::{DriveError, Result};

/// SQLite allows any number of connections, but each idle one keeps a cache.
const MAX_IDLE_SQLITE: usize = 8;
const CHECKOUT_TIMEOUT: Duration = Duration::from_secs(30);

pub(crate) struct Pool {
    max_size: usize,
    max_idle: usize,
    state: Mutex<PoolState>,
    returned: Condvar,
}

#[derive(Default)]
struct PoolState {
    idle: Vec<Box<dyn Connection>>,
    in_use: usize,
}

/// A slot in the pool, released on drop, even after a panic.
struct Permit<'a>(&'a Pool);

impl Pool {
    pub fn for_database(database: &Database) -> Self {
        let (max_size, max_idle) = match database {
            Database::File(_) => (usize::MAX, MAX_IDLE_SQLITE),
            Database::Server(_, connections) => (connections.get(), connections.get()),
        };
        Self {
            max_size,
            max_idle,
            state: Mutex::default(),
            returned: Condvar::new(),
        }
    }

    /// Runs `work` in a read-only transaction.
    pub fn read<T>(
        &self,
        database: &Database,
        work: impl FnOnce(&dyn Connection) -> Result<T>,
    ) -> Result<T> {
        let (_permit, idle) = self.check_out()?;
        // An idle connection may have been lost in the meantime.
        let connection = match idle.filter(|connection| connection.begin_reading().is_ok()) {
            Some(connection) => connection,
            None => {
                let connection = database.for_reading()?;
                connection.begin_reading().map(|()| connection)?
            }
        };
        let result = work(&*connection);
        if connection.end_reading().is_ok() {
            let mut state = self.state.lock();
            if state.idle.len() < self.max_idle {
                state.idle.push(connection);
            }
        }
        result
    }

    fn check_out(&self) -> Result<(Permit<'_>, Option<Box<dyn Connection>>)> {
        let mut state = self.state.lock();
        if state.in_use >= self.max_size {
            let deadline = Instant::now() + CHECKOUT_TIMEOUT;
            let is_full = |state: &mut PoolState| state.in_use >= self.max_size;
            let waited = tokio::task::block_in_place(|| {
                self.returned
                    .wait_while_until(&mut state, is_full, deadline)
            });
            if waited.timed_out() {
                let cause = "all connections are in use (--catalog-connections)".to_owned();
                return Err(DriveError::Unavailable("database", cause));
            }
        }
        state.in_use += 1;
        Ok((Permit(self), state.idle.pop()))
    }
}

impl Drop for Permit<'_> {
    fn drop(&mut self) {
        self.0.state.lock().in_use -= 1;
        self.0.returned.notify_one();
    }
}
