//! The drive's error type.

use std::io;

use valise_system::memory::is_exhaustion;

use crate::DrivePath;

pub type Result<T, E = DriveError> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum DriveError {
    /// Access is denied. The message is the same whether or not the resource exists.
    #[error("you may not {verb} {path}")]
    Denied { verb: &'static str, path: DrivePath },
    #[error("{0} does not exist")]
    NotFound(DrivePath),
    #[error("the folder {0}/ does not exist")]
    NoParent(DrivePath),
    #[error("{0} already exists")]
    Exists(DrivePath),
    #[error("{0}/ is a folder")]
    IsFolder(DrivePath),
    #[error("{0} is a file, not a folder")]
    IsFile(DrivePath),
    #[error("{0} is now taken by another file or folder; move that away first")]
    PathOccupied(DrivePath),
    #[error("{0} changed during the request, so nothing was written; send it again")]
    ConcurrentChange(DrivePath),
    #[error("the history of {0} has no such version")]
    NoSuchVersion(DrivePath),
    /// A numbered row that a higher layer keeps in the catalog does not exist.
    #[error("there is no {0} {1}")]
    NoSuchRow(&'static str, u64),
    /// The request cannot be applied to things as they now are.
    #[error("{0}")]
    Conflict(String),
    #[error("{0} is locked")]
    Locked(DrivePath),
    #[error("there is no lock with that token on {0}")]
    NoSuchLock(DrivePath),
    #[error(
        "this would exceed the quota of {0}; delete files, or erase deleted ones if there are very many"
    )]
    OverQuota(String),
    #[error("the request's precondition failed")]
    PreconditionFailed,
    /// The operation is not allowed, whatever the caller's permissions.
    #[error("{0}")]
    Forbidden(String),
    #[error("{0}")]
    Invalid(String),
    /// Stored content is missing, unreadable or corrupt.
    #[error("{}{cause}", .file.as_ref().map(|file| format!("{file}: ")).unwrap_or_default())]
    Damaged {
        file: Option<DrivePath>,
        cause: String,
    },
    #[error("the disk is full")]
    DiskFull,
    #[error("the catalog has format {found}, and this Valise reads up to {known}; upgrade Valise")]
    NewerFormat { found: usize, known: usize },
    #[error("{0}")]
    Io(io::Error),
    #[error("the catalog failed: {0}")]
    Catalog(String),
    /// A backend is temporarily unreachable: its name, and the cause. A write that fails this way
    /// may still have been committed.
    #[error("the {0} is unavailable: {1}")]
    Unavailable(&'static str, String),
}

impl DriveError {
    pub fn damaged() -> Self {
        Self::content_error("is damaged")
    }

    pub fn missing() -> Self {
        Self::content_error("is missing")
    }

    pub fn unreadable(error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::NotFound => Self::missing(),
            _ if is_exhaustion(&error) => error.into(),
            _ => Self::content_error(&format!("cannot be read: {error}")),
        }
    }

    /// Adds the file's path to a [`Self::Damaged`] error, since the blob store does not know it.
    pub fn in_file(self, path: &DrivePath) -> Self {
        match self {
            Self::Damaged { cause, .. } => Self::Damaged {
                file: Some(path.clone()),
                cause,
            },
            other => other,
        }
    }

    /// Returns whether the server caused the error, rather than the request.
    pub fn is_internal(&self) -> bool {
        use DriveError::{Catalog, Damaged, Io, NewerFormat};
        matches!(
            self,
            Damaged { .. } | NewerFormat { .. } | Io(_) | Catalog(_)
        )
    }

    /// Logs the error if the server or its storage caused it, and returns a message for the user.
    pub fn report(&self) -> String {
        if self.is_internal() || matches!(self, Self::Unavailable(..)) {
            tracing::error!("a request failed: {self}");
        }
        match self {
            // The cause may name hosts, so only the operator sees it.
            Self::Unavailable(what, _) => format!("the {what} is unavailable; try again soon"),
            Self::Damaged { .. } => {
                format!("{self}; upload the file again, or restore it from a backup")
            }
            _ => self.to_string(),
        }
    }

    fn content_error(reason: &str) -> Self {
        Self::Damaged {
            file: None,
            cause: format!("its stored content {reason}"),
        }
    }
}

impl From<io::Error> for DriveError {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => Self::DiskFull,
            _ if is_exhaustion(&error) => Self::Unavailable("machine", error.to_string()),
            _ => Self::Io(error),
        }
    }
}
