//! Errors from fetching a resource or storing it.

use std::fmt::Display;
use std::io;
use std::sync::Arc;

use valise_drive::DriveError;
use valise_indexer::IndexerError;

pub type Result<T, E = FetchError> = std::result::Result<T, E>;

#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct FetchError {
    pub kind: FetchErrorKind,
    /// A message that is safe to show to the user who made the request.
    pub message: String,
}

#[derive(Clone, Debug)]
pub enum FetchErrorKind {
    /// The request is malformed.
    Invalid,
    /// The operator, or a site's robots.txt, does not allow it.
    Forbidden,
    NotSignedIn,
    /// The request conflicts with something on the drive.
    Conflict,
    /// The remote site or the network failed.
    Remote,
    Timeout,
    /// The site asked for a retry after this many seconds.
    Busy(u64),
    /// The crawl that made the request has been stopped.
    Cancelled,
    Drive(Arc<DriveError>),
    Internal,
}

impl FetchError {
    pub fn new(kind: FetchErrorKind, message: impl Into<String>) -> Self {
        let message = message.into();
        Self { kind, message }
    }

    pub fn invalid(message: impl Into<String>) -> Self {
        Self::new(FetchErrorKind::Invalid, message)
    }

    pub fn forbidden(message: impl Into<String>) -> Self {
        Self::new(FetchErrorKind::Forbidden, message)
    }

    pub fn not_signed_in() -> Self {
        Self::new(FetchErrorKind::NotSignedIn, "sign in first")
    }

    /// Creates an internal error, and logs it for the operator.
    pub fn internal(error: impl Display) -> Self {
        tracing::error!("a request failed: {error}");
        Self::new(FetchErrorKind::Internal, error.to_string())
    }

    /// Returns whether the remote site caused the error, so that an older copy may be used instead.
    pub fn is_remote(&self) -> bool {
        use FetchErrorKind::{Busy, Remote, Timeout};
        matches!(self.kind, Remote | Timeout | Busy(_))
    }

    /// Returns whether this server's storage is temporarily unavailable.
    pub fn is_outage(&self) -> bool {
        matches!(&self.kind, FetchErrorKind::Drive(error) if matches!(**error, DriveError::Unavailable(..)))
    }

    /// Returns whether every other fetch would fail in the same way, as on a full disk.
    pub fn is_fatal(&self) -> bool {
        use DriveError::{DiskFull, OverQuota, Unavailable};
        match &self.kind {
            FetchErrorKind::Drive(error) => {
                error.is_internal() || matches!(**error, Unavailable(..) | DiskFull | OverQuota(_))
            }
            kind => matches!(kind, FetchErrorKind::Internal),
        }
    }
}

impl From<DriveError> for FetchError {
    fn from(error: DriveError) -> Self {
        let message = error.report();
        Self::new(FetchErrorKind::Drive(Arc::new(error)), message)
    }
}

impl From<IndexerError> for FetchError {
    fn from(error: IndexerError) -> Self {
        match error {
            IndexerError::Drive(error) => error.into(),
            IndexerError::Io(error) => error.into(),
            other => Self::internal(other),
        }
    }
}

impl From<io::Error> for FetchError {
    fn from(error: io::Error) -> Self {
        DriveError::from(error).into()
    }
}
