//! What became of a file when it was read.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Status {
    Extracted,
    Loaded,
    Partial,
    Failed,
    Unsupported,
    Empty,
}

impl Status {
    /// The value of `valise:status`.
    pub fn word(self) -> &'static str {
        match self {
            Self::Extracted => "extracted",
            Self::Loaded => "loaded",
            Self::Partial => "partial",
            Self::Failed => "failed",
            Self::Unsupported => "unsupported",
            Self::Empty => "empty",
        }
    }
}

impl From<valise_extractors::Status> for Status {
    fn from(status: valise_extractors::Status) -> Self {
        use valise_extractors::Status as Extractor;
        match status {
            Extractor::Extracted => Self::Extracted,
            Extractor::Partial => Self::Partial,
            Extractor::Unsupported => Self::Unsupported,
            Extractor::Empty => Self::Empty,
            _ => Self::Failed,
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Outcome {
    pub status: Status,
    pub media_type: String,
    pub message: Option<String>,
    pub place: Option<Place>,
    /// The file was not read to a verdict: a crash, a time or memory limit, failed I/O. Another
    /// try may end otherwise.
    pub interrupted: bool,
}

/// Counted from 1.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Place {
    pub line: u64,
    pub column: u64,
}

impl Outcome {
    pub fn new(status: Status, media_type: &str) -> Self {
        Self {
            status,
            media_type: media_type.to_owned(),
            message: None,
            place: None,
            interrupted: false,
        }
    }

    pub fn add_to_message(&mut self, more: Option<String>) {
        self.message = match (self.message.take(), more) {
            (Some(first), Some(more)) => Some(format!("{first}; {more}")),
            (first, more) => first.or(more),
        };
    }

    pub fn failed(media_type: &str, message: String) -> Self {
        Self {
            message: Some(message),
            ..Self::new(Status::Failed, media_type)
        }
    }

    pub fn interrupted(media_type: &str, message: String) -> Self {
        Self {
            interrupted: true,
            ..Self::failed(media_type, message)
        }
    }
}
