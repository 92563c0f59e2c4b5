//! WebDAV write locks. A lock applies to a path, and only the user who took it can use its token.

use std::collections::BTreeSet;

use crate::access::denied;
use crate::catalog::Writer;
use crate::sql::{Row, params};
use crate::{
    Caller, Drive, DriveError, DrivePath, Location, NewFile, Reader, Result, WriteAction, now,
    random_secret,
};

const MAX_LOCKS_PER_RESOURCE: usize = 256;
const SELECT: &str =
    "SELECT token, path, is_folder, deep, exclusive, holder, note, expires FROM locks";

#[derive(Clone, Debug)]
pub struct Lock {
    pub token: String,
    pub path: DrivePath,
    pub is_folder: bool,
    pub options: LockOptions,
    pub holder: String,
}

#[derive(Clone, Debug)]
pub struct LockOptions {
    /// Whether the lock also covers all descendants.
    pub deep: bool,
    pub exclusive: bool,
    /// The client's description of the lock's owner, as XML.
    pub owner_xml: Option<String>,
    /// The time left until the lock expires.
    pub seconds: i64,
}

impl Lock {
    fn from_row(row: &Row<'_>) -> Result<Self> {
        let options = LockOptions {
            deep: row.get(3)?,
            exclusive: row.get(4)?,
            owner_xml: row.get(6)?,
            seconds: row.get::<i64>(7)? - now(),
        };
        Ok(Self {
            token: row.get(0)?,
            path: row.get(1)?,
            is_folder: row.get(2)?,
            options,
            holder: row.get(5)?,
        })
    }

    pub fn covers(&self, path: &DrivePath) -> bool {
        self.path == *path || (self.options.deep && self.path.contains(path))
    }

    fn is_held_in(&self, action: WriteAction<'_>) -> bool {
        action.caller.name() == Some(&self.holder) && action.lock_tokens.contains(&self.token)
    }
}

impl Drive {
    /// Locks a path, creating an empty file if nothing is there. Also returns whether it created
    /// one.
    pub fn lock(
        &self,
        action: WriteAction<'_>,
        location: &Location,
        options: LockOptions,
    ) -> Result<(Lock, bool)> {
        let path = &location.path;
        self.write_as(action, |writer, action| {
            let existing = writer.find_as(action.caller, path)?;
            let is_folder = match &existing {
                Some(resource) if !resource.writable_by(action.caller) => {
                    return Err(denied("write", path));
                }
                Some(resource) => action
                    .check_precondition(writer)
                    .map(|()| resource.is_folder())?,
                None => {
                    let file = NewFile::of(self.begin_upload()?.finish()?);
                    self.put_within(writer, action, location, file)
                        .map(|_| false)?
                }
            };
            writer.check_lockable(path, &options)?;
            let holder = action.caller.name().unwrap_or_default().to_owned();
            let lock = Lock {
                token: new_token()?,
                path: path.clone(),
                is_folder,
                options,
                holder,
            };
            let LockOptions {
                deep,
                exclusive,
                owner_xml,
                seconds,
            } = &lock.options;
            writer.execute(
                "INSERT INTO locks VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8)",
                params![
                    lock.token,
                    path.as_str(),
                    is_folder,
                    deep,
                    exclusive,
                    lock.holder,
                    owner_xml,
                    writer.now + seconds
                ],
            )?;
            Ok((lock, existing.is_none()))
        })
    }

    /// Renews the lock on `path` whose token is in `action`.
    pub fn refresh_lock(
        &self,
        action: WriteAction<'_>,
        path: &DrivePath,
        seconds: i64,
    ) -> Result<Lock> {
        self.write_as(action, |writer, action| {
            writer.writable(action.caller, path)?;
            action.check_precondition(writer)?;
            let held = writer
                .locks_on(path)?
                .into_iter()
                .find(|lock| lock.is_held_in(action));
            let mut lock = held.ok_or(DriveError::PreconditionFailed)?;
            lock.options.seconds = seconds;
            writer.execute(
                "UPDATE locks SET expires = ?2 WHERE token = ?1",
                params![lock.token, writer.now + seconds],
            )?;
            Ok(lock)
        })
    }

    /// Removes a lock. The owner and administrators may also remove other users' locks.
    pub fn unlock(&self, caller: &Caller, path: &DrivePath, token: &str) -> Result<()> {
        self.write_as(
            WriteAction::plain(caller),
            |writer, WriteAction { caller, .. }| {
                let lock = writer
                    .locks_on(path)?
                    .into_iter()
                    .find(|lock| lock.token == token);
                match lock {
                    Some(lock)
                        if (caller.name() == Some(&lock.holder) && caller.reaches(path))
                            || caller.owns(path) =>
                    {
                        writer
                            .execute("DELETE FROM locks WHERE token = ?1", [token])
                            .map(drop)
                    }
                    Some(_) => Err(denied("remove another user's lock on", path)),
                    None => writer
                        .writable(caller, path)
                        .and(Err(DriveError::NoSuchLock(path.clone()))),
                }
            },
        )
    }
}

impl Reader<'_> {
    /// Returns the locks that cover a path.
    pub fn locks_on(&self, path: &DrivePath) -> Result<Vec<Lock>> {
        self.locks_on_any(&[path])
    }

    /// Returns the locks that cover any of the paths, nearest first.
    pub fn locks_on_any(&self, paths: &[&DrivePath]) -> Result<Vec<Lock>> {
        let candidates: BTreeSet<_> = (paths.iter())
            .flat_map(|&path| path.ancestors().chain([path.clone()]))
            .filter(|ancestor| ancestor.owner().is_some())
            .collect();
        let candidates = Vec::from_iter(candidates.iter().map(DrivePath::as_str));
        let sql = format!("{SELECT} WHERE path IN (keys)");
        let mut locks = unexpired(self.all_by_keys(&sql, &candidates, Lock::from_row)?);
        locks.retain(|lock| paths.iter().any(|path| lock.covers(path)));
        locks.sort_by(|one, other| other.path.cmp(&one.path));
        Ok(locks)
    }

    pub fn locks_beneath(&self, path: &DrivePath) -> Result<Vec<Lock>> {
        let sql = format!("{SELECT} WHERE path > ?1 AND path < ?2");
        self.all(&sql, path.range_beneath(), Lock::from_row)
            .map(unexpired)
    }

    /// Checks the locks for a change to a file's content, a resource's properties or a folder's
    /// entries.
    pub(crate) fn check_unlocked(&self, action: WriteAction<'_>, path: &DrivePath) -> Result<()> {
        let locks = self.locks_on(path)?;
        match locks.first() {
            Some(lock) if !locks.iter().any(|lock| lock.is_held_in(action)) => {
                Err(DriveError::Locked(lock.path.clone()))
            }
            _ => Ok(()),
        }
    }

    /// Checks the locks for creating a resource at `path`, or removing the whole tree there.
    pub(crate) fn check_tree_unlocked(
        &self,
        action: WriteAction<'_>,
        path: &DrivePath,
    ) -> Result<()> {
        self.check_unlocked(action, &path.parent().unwrap_or_default())?;
        self.check_unlocked(action, path)?;
        self.locks_beneath(path)?
            .iter()
            .try_for_each(|lock| self.check_unlocked(action, &lock.path))
    }

    fn check_lockable(&self, path: &DrivePath, options: &LockOptions) -> Result<()> {
        let mut others = self.locks_on(path)?;
        if others.len() >= MAX_LOCKS_PER_RESOURCE {
            return Err(DriveError::Forbidden(format!(
                "a resource is limited to {MAX_LOCKS_PER_RESOURCE} locks"
            )));
        }
        if options.deep {
            others.extend(self.locks_beneath(path)?);
        }
        match others
            .into_iter()
            .find(|other| other.options.exclusive || options.exclusive)
        {
            Some(other) => Err(DriveError::Locked(other.path)),
            None => Ok(()),
        }
    }
}

fn unexpired(mut locks: Vec<Lock>) -> Vec<Lock> {
    locks.retain(|lock| lock.options.seconds >= 0);
    locks
}

impl Writer<'_> {
    pub(crate) fn drop_locks_beneath(&self, path: &DrivePath) -> Result<()> {
        self.execute(
            "DELETE FROM locks WHERE path > ?1 AND path < ?2",
            path.range_beneath(),
        )
        .map(drop)
    }

    pub(crate) fn drop_locks(&self, path: &DrivePath) -> Result<()> {
        self.execute("DELETE FROM locks WHERE path = ?1", [path.as_str()])?;
        self.drop_locks_beneath(path)
    }
}

/// Returns a random UUID in the `opaquelocktoken` scheme, which even the oldest clients accept.
fn new_token() -> Result<String> {
    let hex = random_secret()?;
    Ok(format!(
        "opaquelocktoken:{}-{}-4{}-8{}-{}",
        &hex[..8],
        &hex[8..12],
        &hex[13..16],
        &hex[17..20],
        &hex[20..]
    ))
}
