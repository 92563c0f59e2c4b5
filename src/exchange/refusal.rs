//! Why a request is not carried out, and the one place where our errors become statuses.

use std::fmt::Display;
use std::io;

use http::{HeaderName, StatusCode};

use super::{Reply, WithHeader};
use crate::drive::{Caller, DriveError};
use crate::graph::IndexError;
use crate::indexer::IndexerError;
use crate::text::TextError;

#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct Refusal {
    pub status: StatusCode,
    pub message: String,
    /// Our own storage is unavailable, and not some site.
    pub is_outage: bool,
    headers: Vec<(HeaderName, String)>,
}

impl Refusal {
    pub fn new(status: StatusCode, message: impl Into<String>) -> Self {
        Self {
            status,
            message: message.into(),
            is_outage: false,
            headers: Vec::new(),
        }
    }

    pub fn bad(message: impl Into<String>) -> Self {
        Self::new(StatusCode::BAD_REQUEST, message)
    }

    pub fn forbidden(message: impl Into<String>) -> Self {
        Self::new(StatusCode::FORBIDDEN, message)
    }

    pub fn conflict(message: impl Into<String>) -> Self {
        Self::new(StatusCode::CONFLICT, message)
    }

    pub fn sign_in() -> Self {
        Self::new(
            StatusCode::UNAUTHORIZED,
            "sign in first, with curl by -u NAME:PASSWORD",
        )
    }

    pub fn not_allowed(message: impl Into<String>, allowed: &str) -> Self {
        Self::new(StatusCode::METHOD_NOT_ALLOWED, message).with(http::header::ALLOW, allowed)
    }

    /// A fault of ours, which the operator must hear of too.
    pub fn internal(error: impl Display) -> Self {
        tracing::error!("a request failed: {error}");
        Self::new(StatusCode::INTERNAL_SERVER_ERROR, error.to_string())
    }

    /// What is forbidden to an anonymous caller may be open to them once they sign in.
    pub fn for_caller(self, caller: &Caller) -> Self {
        match self.status {
            StatusCode::FORBIDDEN if caller.user().is_none() => Self::sign_in(),
            _ => self,
        }
    }

    pub fn with(mut self, name: HeaderName, value: impl Into<String>) -> Self {
        self.headers.push((name, value.into()));
        self
    }

    pub fn into_reply(self) -> Reply {
        let reply = super::text(self.status, &self.message);
        self.add_headers_to(reply)
    }

    pub fn add_headers_to(self, reply: Reply) -> Reply {
        self.headers
            .into_iter()
            .fold(reply, |reply, (name, value)| reply.with(name, value))
    }
}

impl From<DriveError> for Refusal {
    fn from(error: DriveError) -> Self {
        let status = match &error {
            DriveError::Denied { .. } | DriveError::Refused(_) => StatusCode::FORBIDDEN,
            DriveError::NotFound(_) | DriveError::NoSuchVersion(_) | DriveError::NoSuchCrawl(_) => {
                StatusCode::NOT_FOUND
            }
            DriveError::NoParent(_)
            | DriveError::IsFile(_)
            | DriveError::InTheWay(_)
            | DriveError::ChangedMeanwhile(_)
            | DriveError::NoSuchLock(_) => StatusCode::CONFLICT,
            DriveError::Locked(_) => StatusCode::LOCKED,
            DriveError::Exists(_) | DriveError::IsFolder(_) => StatusCode::METHOD_NOT_ALLOWED,
            DriveError::PreconditionFailed => StatusCode::PRECONDITION_FAILED,
            DriveError::Invalid(_) => StatusCode::BAD_REQUEST,
            DriveError::DiskFull | DriveError::OverQuota(_) => StatusCode::INSUFFICIENT_STORAGE,
            // The cause names hosts, and is for the operator.
            DriveError::Away(what, _) => {
                tracing::error!("a request failed: {error}");
                let message = format!("the {what} is unavailable; try again soon");
                let mut refusal = Self::new(StatusCode::SERVICE_UNAVAILABLE, message);
                refusal.is_outage = true;
                return refusal.with(http::header::RETRY_AFTER, "2");
            }
            DriveError::Damaged { .. } => {
                return Self::internal(format!(
                    "{error}; upload the file again, or take it from a backup"
                ));
            }
            DriveError::NewerFormat { .. } | DriveError::Io(_) | DriveError::Catalog(_) => {
                return Self::internal(error);
            }
        };
        Self::new(status, error.to_string())
    }
}

impl From<IndexerError> for Refusal {
    fn from(error: IndexerError) -> Self {
        match error {
            IndexerError::Drive(error) => error.into(),
            IndexerError::Io(error) => error.into(),
            other => Self::internal(other),
        }
    }
}

impl From<IndexError> for Refusal {
    fn from(error: IndexError) -> Self {
        Self::internal(error)
    }
}

impl From<TextError> for Refusal {
    fn from(error: TextError) -> Self {
        IndexerError::from(error).into()
    }
}

impl From<io::Error> for Refusal {
    fn from(error: io::Error) -> Self {
        DriveError::from(error).into()
    }
}
