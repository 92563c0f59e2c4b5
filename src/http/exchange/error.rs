//! The HTTP error type, and the one place that maps other errors to status codes.

use std::fmt::Display;
use std::io;

use http::header::RETRY_AFTER;
use http::{HeaderName, StatusCode};
use valise_drive::{Caller, DriveError};
use valise_indexer::IndexerError;
use valise_outbound::fetch::{FetchError, FetchErrorKind};
use valise_outbound::openid::OpenIdError;
use valise_query::QueryError;
use valise_store::quads::IndexError;
use valise_store::text::TextError;
use valise_system::budget::BudgetExceeded;

use super::{HttpResponse, WithHeader};

#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct HttpError {
    pub status: StatusCode,
    pub message: String,
    /// Advice for programs and their users, which a browser's user is spared.
    hint: Option<&'static str>,
    headers: Vec<(HeaderName, String)>,
}

impl HttpError {
    pub fn new(status: StatusCode, message: impl Into<String>) -> Self {
        Self {
            status,
            message: message.into(),
            hint: None,
            headers: Vec::new(),
        }
    }

    pub fn bad_request(message: impl Into<String>) -> Self {
        Self::new(StatusCode::BAD_REQUEST, message)
    }

    pub fn forbidden(message: impl Into<String>) -> Self {
        Self::new(StatusCode::FORBIDDEN, message)
    }

    pub fn conflict(message: impl Into<String>) -> Self {
        Self::new(StatusCode::CONFLICT, message)
    }

    pub fn sign_in() -> Self {
        Self::new(StatusCode::UNAUTHORIZED, "sign in first")
            .with_hint("with curl, use -u NAME:PASSWORD")
    }

    pub fn not_allowed(message: impl Into<String>, allowed: &str) -> Self {
        Self::new(StatusCode::METHOD_NOT_ALLOWED, message).with(http::header::ALLOW, allowed)
    }

    /// Returns a 500 error, and logs it for the operator.
    pub fn internal(error: impl Display) -> Self {
        tracing::error!("a request failed: {error}");
        Self::new(StatusCode::INTERNAL_SERVER_ERROR, error.to_string())
    }

    fn from_drive(error: &DriveError, message: String) -> Self {
        use DriveError::*;
        let status = match error {
            Denied { .. } | Forbidden(_) => StatusCode::FORBIDDEN,
            NotFound(_) | NoSuchVersion(_) | NoSuchRow(..) => StatusCode::NOT_FOUND,
            NoParent(_) => return Self::conflict(message).with_hint("create it first with MKCOL"),
            Conflict(_) | IsFile(_) | PathOccupied(_) | ConcurrentChange(_) | NoSuchLock(_) => {
                StatusCode::CONFLICT
            }
            Locked(_) => StatusCode::LOCKED,
            Exists(_) | IsFolder(_) => StatusCode::METHOD_NOT_ALLOWED,
            PreconditionFailed => StatusCode::PRECONDITION_FAILED,
            Invalid(_) => StatusCode::BAD_REQUEST,
            DiskFull | OverQuota(_) => StatusCode::INSUFFICIENT_STORAGE,
            Unavailable(..) => {
                return Self::new(StatusCode::SERVICE_UNAVAILABLE, message).with(RETRY_AFTER, "2");
            }
            Damaged { .. } | NewerFormat { .. } | Io(_) | Catalog(_) => {
                StatusCode::INTERNAL_SERVER_ERROR
            }
        };
        Self::new(status, message)
    }

    /// Turns a 403 into a 401 for an anonymous caller, who may have access after signing in.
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

    pub fn with_hint(self, hint: &'static str) -> Self {
        Self {
            hint: Some(hint),
            ..self
        }
    }

    pub fn without_hint(self) -> Self {
        Self { hint: None, ..self }
    }

    pub fn into_response(self) -> HttpResponse {
        let hint = self
            .hint
            .map(|hint| format!("; {hint}"))
            .unwrap_or_default();
        let response = super::text(self.status, &format!("{}{hint}", self.message));
        self.add_headers_to(response)
    }

    pub fn add_headers_to(self, response: HttpResponse) -> HttpResponse {
        self.headers
            .into_iter()
            .fold(response, |response, (name, value)| {
                response.with(name, value)
            })
    }
}

impl From<DriveError> for HttpError {
    fn from(error: DriveError) -> Self {
        Self::from_drive(&error, error.report())
    }
}

impl From<FetchError> for HttpError {
    fn from(FetchError { kind, message }: FetchError) -> Self {
        let status = match kind {
            FetchErrorKind::Invalid => StatusCode::BAD_REQUEST,
            FetchErrorKind::Forbidden => StatusCode::FORBIDDEN,
            FetchErrorKind::NotSignedIn => return Self::sign_in(),
            FetchErrorKind::Conflict | FetchErrorKind::Cancelled => StatusCode::CONFLICT,
            FetchErrorKind::Remote => StatusCode::BAD_GATEWAY,
            FetchErrorKind::Timeout => StatusCode::GATEWAY_TIMEOUT,
            FetchErrorKind::Busy(seconds) => {
                let busy = Self::new(StatusCode::SERVICE_UNAVAILABLE, message);
                return busy.with(RETRY_AFTER, seconds.to_string());
            }
            FetchErrorKind::Drive(error) => return Self::from_drive(&error, message),
            FetchErrorKind::Internal => StatusCode::INTERNAL_SERVER_ERROR,
        };
        Self::new(status, message)
    }
}

impl From<OpenIdError> for HttpError {
    fn from(error: OpenIdError) -> Self {
        match error {
            OpenIdError::NotAdmitted => Self::forbidden(error.to_string()),
            OpenIdError::Provider(_) => {
                tracing::warn!("a sign-in failed: {error}");
                Self::new(StatusCode::BAD_GATEWAY, error.to_string())
            }
        }
    }
}

impl From<IndexerError> for HttpError {
    fn from(error: IndexerError) -> Self {
        match error {
            IndexerError::Drive(error) => error.into(),
            IndexerError::Io(error) => error.into(),
            IndexerError::Index(IndexError::Budget(exceeded))
            | IndexerError::Text(TextError::Budget(exceeded)) => exceeded.into(),
            other => Self::internal(other),
        }
    }
}

impl From<IndexError> for HttpError {
    fn from(error: IndexError) -> Self {
        IndexerError::from(error).into()
    }
}

impl From<QueryError> for HttpError {
    fn from(error: QueryError) -> Self {
        match error {
            QueryError::Invalid(message) => Self::bad_request(message),
            QueryError::Unsupported(message) => Self::new(StatusCode::NOT_IMPLEMENTED, message),
            QueryError::Budget(exceeded) => exceeded.into(),
            QueryError::Index(error) => error.into(),
        }
    }
}

impl From<BudgetExceeded> for HttpError {
    fn from(exceeded: BudgetExceeded) -> Self {
        Self::new(StatusCode::SERVICE_UNAVAILABLE, exceeded.to_string())
    }
}

impl From<TextError> for HttpError {
    fn from(error: TextError) -> Self {
        IndexerError::from(error).into()
    }
}

impl From<io::Error> for HttpError {
    fn from(error: io::Error) -> Self {
        DriveError::from(error).into()
    }
}
