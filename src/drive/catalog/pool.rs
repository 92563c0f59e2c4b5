//! Connections for reading, made when they are needed.

use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};

use super::Database;
use crate::sql::Connection;
use crate::{DriveError, Result};

/// A file bears any number, but each that is kept has a cache.
const IDLE_FOR_A_FILE: usize = 8;
const LONGEST_WAIT: Duration = Duration::from_secs(30);

pub(crate) struct Pool {
    most: usize,
    most_idle: usize,
    state: Mutex<State>,
    returned: Condvar,
}

#[derive(Default)]
struct State {
    idle: Vec<Box<dyn Connection>>,
    lent: usize,
}

/// A place among those that are lent, which is given back even after a panic.
struct Loan<'a>(&'a Pool);

impl Pool {
    pub fn for_database(database: &Database) -> Self {
        let (most, most_idle) = match database {
            Database::File(_) => (usize::MAX, IDLE_FOR_A_FILE),
            Database::Server(_, connections) => (connections.get(), connections.get()),
        };
        Self {
            most,
            most_idle,
            state: Mutex::default(),
            returned: Condvar::new(),
        }
    }

    /// Runs `work` within a transaction that only reads.
    pub fn read<T>(
        &self,
        database: &Database,
        work: impl FnOnce(&dyn Connection) -> Result<T>,
    ) -> Result<T> {
        let (_loan, idle) = self.borrow()?;
        // One that has lain idle may have been cut off meanwhile.
        let connection = match idle.filter(|it| it.begin_reading().is_ok()) {
            Some(connection) => connection,
            None => {
                let connection = database.for_reading()?;
                connection.begin_reading().map(|()| connection)?
            }
        };
        let result = work(&*connection);
        if connection.run("ROLLBACK").is_ok() {
            let mut state = self.state.lock();
            if state.idle.len() < self.most_idle {
                state.idle.push(connection);
            }
        }
        result
    }

    fn borrow(&self) -> Result<(Loan<'_>, Option<Box<dyn Connection>>)> {
        let mut state = self.state.lock();
        if state.lent >= self.most {
            let until = Instant::now() + LONGEST_WAIT;
            let is_full = |state: &mut State| state.lent >= self.most;
            let waited = tokio::task::block_in_place(|| {
                self.returned.wait_while_until(&mut state, is_full, until)
            });
            if waited.timed_out() {
                let cause = "all connections are in use (--catalog-connections)".to_owned();
                return Err(DriveError::Unavailable("database", cause));
            }
        }
        state.lent += 1;
        Ok((Loan(self), state.idle.pop()))
    }
}

impl Drop for Loan<'_> {
    fn drop(&mut self) {
        self.0.state.lock().lent -= 1;
        self.0.returned.notify_one();
    }
}
