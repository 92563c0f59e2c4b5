//! What can go wrong on the drive.

use std::io;

use crate::DrivePath;

pub type Result<T, E = DriveError> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum DriveError {
    /// Said alike whether the resource exists or not.
    #[error("you may not {verb} {path}")]
    Denied { verb: &'static str, path: DrivePath },
    #[error("{0} does not exist")]
    NotFound(DrivePath),
    #[error("the folder {0}/ does not exist; create it first with MKCOL")]
    NoParent(DrivePath),
    #[error("{0} already exists")]
    Exists(DrivePath),
    #[error("{0}/ is a folder")]
    IsFolder(DrivePath),
    #[error("{0} is a file, not a folder")]
    IsFile(DrivePath),
    #[error("something is at {0} now; move it away first")]
    InTheWay(DrivePath),
    #[error("{0} changed while the request was at work, and nothing was written; send it again")]
    ChangedMeanwhile(DrivePath),
    #[error("no such version of {0} is kept")]
    NoSuchVersion(DrivePath),
    /// A numbered row that a higher part keeps in the catalog.
    #[error("there is no {0} {1}")]
    NoSuchRow(&'static str, u64),
    #[error("{0} is locked")]
    Locked(DrivePath),
    #[error("there is no lock with that token on {0}")]
    NoSuchLock(DrivePath),
    #[error(
        "this would take the home of {0} past its quota; deleted files count too, as far as they take more than twice the quota"
    )]
    OverQuota(String),
    #[error("the request's precondition does not hold")]
    PreconditionFailed,
    /// Something that no one may do.
    #[error("{0}")]
    Refused(String),
    #[error("{0}")]
    Invalid(String),
    /// Content that cannot be had as it was stored, and how so.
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
    /// What cannot be reached for now, and why. A write that ends so may have been made.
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
            _ => Self::content_error(&format!("cannot be read: {error}")),
        }
    }

    /// Has damage name the file whose content it is. A blob does not know that.
    pub fn in_file(self, path: &DrivePath) -> Self {
        match self {
            Self::Damaged { cause, .. } => Self::Damaged {
                file: Some(path.clone()),
                cause,
            },
            other => other,
        }
    }

    /// Whether the server is at fault, and not the request.
    pub fn is_internal(&self) -> bool {
        use DriveError::{Catalog, Damaged, Io, NewerFormat};
        matches!(
            self,
            Damaged { .. } | NewerFormat { .. } | Io(_) | Catalog(_)
        )
    }

    /// Logs a fault of the server or its storage, and returns what the user may be told.
    pub fn report(&self) -> String {
        if self.is_internal() || matches!(self, Self::Unavailable(..)) {
            tracing::error!("a request failed: {self}");
        }
        match self {
            // The cause names hosts, and is for the operator.
            Self::Unavailable(what, _) => format!("the {what} is unavailable; try again soon"),
            Self::Damaged { .. } => {
                format!("{self}; upload the file again, or take it from a backup")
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
            _ => Self::Io(error),
        }
    }
}
