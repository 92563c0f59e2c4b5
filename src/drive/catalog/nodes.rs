//! Coordination between processes that share a drive, on one machine or several.

use std::fs::{File, TryLockError};
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use super::Database;
use crate::sql::{Connection, Postgres};
use crate::{Drive, Result, random_secret};

const LOCK_POLL_INTERVAL: Duration = Duration::from_millis(250);
const RECONNECT_DELAY: Duration = Duration::from_secs(1);

/// A task that processes coordinate through a lock. The discriminants are PostgreSQL advisory lock
/// numbers, on which nodes of all versions must agree.
#[derive(Clone, Copy)]
pub enum NodeTask {
    /// Removing blobs. Backups, checks and migrations hold this lock shared, to prevent removals.
    GarbageCollection = 1,
    /// Removing expired rows and looking for unreferenced blobs.
    Cleanup = 2,
    Crawling = 3,
    /// Running a server. Every node holds this lock shared.
    Serving = 4,
    /// Checking all content against its hashes, on a schedule.
    Fixity = 5,
}

/// The lock of a [`NodeTask`], held until it is dropped or its connection is lost.
pub struct TaskLock(LockHandle);

enum LockHandle {
    File { _file: File },
    Advisory(Box<Postgres>),
}

impl TaskLock {
    pub fn is_held(&self) -> bool {
        match &self.0 {
            LockHandle::File { .. } => true,
            LockHandle::Advisory(connection) => connection.run("SELECT 1").is_ok(),
        }
    }
}

impl Drive {
    /// Returns whether other machines may be using the catalog.
    pub fn is_multi_node(&self) -> bool {
        matches!(self.catalog.database, Database::Server(..))
    }

    /// Takes a task's lock exclusively. Returns `None` if anyone else holds it, even shared.
    pub fn try_lock_task(&self, task: NodeTask) -> Result<Option<TaskLock>> {
        let lock = self.lock_for(task)?;
        let acquired = match &lock {
            LockHandle::Advisory(connection) => connection.try_lock(task as u8)?,
            LockHandle::File { _file: file } => match file.try_lock() {
                Err(TryLockError::Error(error)) => return Err(error.into()),
                locked => locked.is_ok(),
            },
        };
        Ok(acquired.then_some(TaskLock(lock)))
    }

    /// Takes a task's lock exclusively, waiting for all other holders.
    pub(crate) fn lock_task(&self, task: NodeTask) -> Result<TaskLock> {
        loop {
            match self.try_lock_task(task)? {
                Some(lock) => return Ok(lock),
                None => thread::sleep(LOCK_POLL_INTERVAL),
            }
        }
    }

    /// Takes a task's lock shared, waiting for any exclusive holder.
    pub(crate) fn lock_task_shared(&self, task: NodeTask) -> Result<TaskLock> {
        let lock = self.lock_for(task)?;
        match &lock {
            LockHandle::Advisory(connection) => connection.share_lock(task as u8)?,
            LockHandle::File { _file: file } => file.lock_shared()?,
        }
        Ok(TaskLock(lock))
    }

    fn lock_for(&self, task: NodeTask) -> Result<LockHandle> {
        Ok(match &self.catalog.database {
            Database::Server(url, _) => LockHandle::Advisory(Box::new(Postgres::connect(url)?)),
            Database::File(_) => {
                let name = ["hold", "tidying", "crawling", "serving", "fixity"][task as usize - 1];
                LockHandle::File {
                    _file: File::create(self.directory.join(name))?,
                }
            }
        })
    }

    /// Makes writes by other processes wake [`Self::wait_for_write`] too, if the catalog is in
    /// PostgreSQL. A server also takes the [`NodeTask::Serving`] lock.
    pub fn listen(self: &Arc<Self>, is_server: bool) -> Result<()> {
        let Database::Server(url, _) = self.catalog.database.clone() else {
            return Ok(());
        };
        let connect = move || {
            let connection = Postgres::connect(&url)?;
            if is_server {
                connection.share_lock(NodeTask::Serving as u8)?;
            }
            Ok(connection)
        };
        let (drive, mut connection) = (Arc::clone(self), Ok(connect()?));
        thread::spawn(move || {
            loop {
                // Errors are ignored: during an outage, followers poll and report it.
                let _: Result<()> =
                    connection.and_then(|connection| connection.listen(|| drive.notify_write()));
                thread::sleep(RECONNECT_DELAY);
                connection = connect();
            }
        });
        Ok(())
    }

    /// Returns a named random value, the same for all who share the catalog. It is created on first
    /// use.
    pub fn shared_secret(&self, name: &str) -> Result<String> {
        self.catalog.write(|writer| {
            let sql = "INSERT INTO installation VALUES (?1, ?2) ON CONFLICT DO NOTHING";
            writer.execute(sql, [name, &random_secret()?])?;
            let sql = "SELECT value FROM installation WHERE name = ?1";
            Ok(writer
                .one(sql, [name], |row| row.get(0))?
                .unwrap_or_default())
        })
    }
}
