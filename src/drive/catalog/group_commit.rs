//! Group commit: concurrent writes share one transaction, and so one sync. Each write is still
//! atomic, and none returns before it is on disk.

use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::Database;
use crate::sql::Connection;
use crate::{DriveError, Result};

/// The age after which a transaction accepts no more writes.
const MAX_BATCH_AGE: Duration = Duration::from_millis(10);

pub(crate) struct GroupCommitter {
    state: Mutex<WriterState>,
    /// The number of writes waiting for `state`.
    queued: AtomicUsize,
}

struct WriterState {
    sql: Box<dyn Connection>,
    open: Option<Arc<Batch>>,
}

struct Batch {
    began: Instant,
    outcome: OnceLock<Result<()>>,
}

impl GroupCommitter {
    pub fn new(sql: Box<dyn Connection>) -> Self {
        Self {
            state: Mutex::new(WriterState { sql, open: None }),
            queued: AtomicUsize::new(0),
        }
    }

    pub fn write<T>(
        &self,
        database: &Database,
        work: impl FnOnce(&dyn Connection) -> Result<T>,
    ) -> Result<T> {
        self.queued.fetch_add(1, Ordering::SeqCst);
        let mut state = self.state.lock();
        self.queued.fetch_sub(1, Ordering::SeqCst);
        let WriterState { sql, open } = &mut *state;
        if open.is_none()
            && let Err(error) = sql.begin_writing()
        {
            // The connection may have been lost while idle, so reconnect once.
            let DriveError::Unavailable(..) = error else {
                return Err(error);
            };
            *sql = database.for_writing()?;
            sql.begin_writing()?;
        }
        let batch = Arc::clone(open.get_or_insert_with(|| {
            Arc::new(Batch {
                began: Instant::now(),
                outcome: OnceLock::new(),
            })
        }));

        let result = panic::catch_unwind(AssertUnwindSafe(|| {
            sql.submit("SAVEPOINT write", &[])?;
            work(&**sql)
        }));
        let undone = match &result {
            Ok(Ok(_)) => Ok(()),
            _ => sql.run("ROLLBACK TO write"),
        };
        let is_last =
            self.queued.load(Ordering::SeqCst) == 0 || batch.began.elapsed() > MAX_BATCH_AGE;
        // This fails if SQLite has aborted the whole transaction, as it may on a full disk. The next write
        // must not inherit an error, so only the last one leaves that to the commit.
        let ended = undone.and_then(|()| match is_last {
            true => sql.submit("RELEASE write", &[]),
            false => sql.run("RELEASE write"),
        });
        if is_last || ended.is_err() {
            let mut outcome = ended.and_then(|()| sql.commit());
            if outcome.is_err() {
                sql.run("ROLLBACK").unwrap_or_default();
                if let Ok(Err(DriveError::DiskFull)) = result {
                    outcome = Err(DriveError::DiskFull);
                }
            }
            batch.outcome.get_or_init(|| outcome);
            *open = None;
        }
        drop(state);

        let outcome = batch.outcome.wait();
        let value = result.unwrap_or_else(|payload| panic::resume_unwind(payload))?;
        match outcome {
            Ok(()) => Ok(value),
            Err(DriveError::DiskFull) => Err(DriveError::DiskFull),
            Err(DriveError::Unavailable(what, cause)) => {
                Err(DriveError::Unavailable(what, cause.clone()))
            }
            Err(error) => Err(std::io::Error::other(error.to_string()).into()),
        }
    }
}
