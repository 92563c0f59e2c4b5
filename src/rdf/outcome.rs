//! The result of extracting or loading a file.

use oxrdf::Literal;
use serde::{Deserialize, Serialize};

use crate::validation::Report;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Status {
    Extracted,
    Loaded,
    Partial,
    Failed,
    Unsupported,
    Empty,
    /// The file is large, so its description is indexed before its load finishes.
    Pending,
}

impl Status {
    /// Returns the value of `valise:status`.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Extracted => "extracted",
            Self::Loaded => "loaded",
            Self::Partial => "partial",
            Self::Failed => "failed",
            Self::Unsupported => "unsupported",
            Self::Empty => "empty",
            Self::Pending => "pending",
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
    pub place: Option<TextPosition>,
    /// The number of bad statements that were skipped. `errors` describes the first few.
    pub skipped: u64,
    pub errors: Vec<String>,
    pub warnings: Vec<String>,
    /// The percentage loaded so far, while the status is `Pending`.
    pub progress: u8,
    /// Whether reading was cut short by a crash, a time or memory limit, or an I/O error. A retry
    /// may succeed.
    pub interrupted: bool,
    /// The first columns, if the file is a table.
    pub columns: Vec<Column>,
    /// The URL of a JSON-LD context that must be supplied for the file to load.
    pub missing_context: Option<String>,
    pub scan: Option<Scan>,
    /// The result of checking the file against its shapes, if it has any.
    pub validation: Option<Box<Report>>,
}

/// What only OCR can read of a file.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Scan {
    /// These pages of a PDF, counted from 1.
    Pages(Vec<u32>),
    /// A picture with the shape of a page.
    Page,
    /// Another picture that no camera took, which may or may not show text.
    Picture,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Column {
    pub sheet: Option<String>,
    pub name: String,
    pub property: String,
    /// The name of its cells' type.
    pub kind: String,
}

impl From<valise_extractors::Column> for Column {
    fn from(column: valise_extractors::Column) -> Self {
        Self {
            sheet: column.sheet,
            name: column.name,
            property: column.property.into_string(),
            kind: column.kind.as_str().to_owned(),
        }
    }
}

/// A line and column in a text, both counted from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct TextPosition {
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
            skipped: 0,
            errors: Vec::new(),
            warnings: Vec::new(),
            progress: 0,
            interrupted: false,
            columns: Vec::new(),
            missing_context: None,
            scan: None,
            validation: None,
        }
    }

    /// Returns whether a data file's graphs lack some of its statements.
    pub fn is_incomplete(&self) -> bool {
        matches!(self.status, Status::Failed | Status::Partial)
    }

    pub fn add_to_message(&mut self, more: Option<String>) {
        self.message = match (self.message.take(), more) {
            (Some(first), Some(more)) => Some(format!("{first}; {more}")),
            (first, more) => first.or(more),
        };
    }

    /// Records that some of the file's text cannot be searched, unless the message has that cause already.
    pub fn add_text_gap(&mut self, causes: &str) {
        self.status = Status::Partial;
        for cause in causes.split("; ") {
            if !self
                .message
                .as_ref()
                .is_some_and(|message| message.contains(cause))
            {
                self.add_to_message(Some(cause.to_owned()));
            }
        }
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

/// Formats a count with its noun, such as `1 triple` or `2 triples`.
pub fn counted(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// Replaces unprintable characters. A message may quote a damaged file, and must still be valid in
/// XML results.
pub fn printable(message: &str) -> Literal {
    let unprintable = |c: char| c.is_control() || "\u{fffe}\u{ffff}".contains(c);
    message.replace(unprintable, "\u{fffd}").into()
}
