/// The result of extracting or converting a file.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Report {
    /// The detected type, in lower case and without parameters.
    pub media_type: String,
    pub status: Status,
    /// The cause, when the status is [`Status::Partial`] or [`Status::Failed`].
    pub message: Option<String>,
    /// The line and column of the error, counted from 1, if they are known.
    pub position: Option<(u64, u64)>,
    /// The first 200 columns, if the file was converted as a table.
    pub columns: Vec<crate::Column>,
}

/// How much of a file was understood.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Status {
    /// The file was read without trouble, though it may hold no metadata.
    Extracted,
    /// There are triples, but something was damaged, left out or over a limit.
    Partial,
    /// The file is of a known format, and nothing could be read from it.
    Failed,
    /// No extractor reads this format.
    Unsupported,
    /// The file has no bytes.
    Empty,
}

impl Status {
    /// The word that is published as `valise:status`.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Extracted => "extracted",
            Self::Partial => "partial",
            Self::Failed => "failed",
            Self::Unsupported => "unsupported",
            Self::Empty => "empty",
        }
    }
}
