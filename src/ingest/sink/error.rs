//! Load errors, and tracking of the line and column that they refer to.

use std::io;

use oxrdfio::RdfParseError;
use valise_rdf::outcome::TextPosition;

const MAX_CAUSE_CHARS: usize = 500;

pub type Result<T = (), E = ReadError> = std::result::Result<T, E>;

pub struct LoadError {
    pub cause: String,
    pub place: Option<TextPosition>,
}

pub enum ReadError {
    LoadError(LoadError),
    /// An I/O error, which does not imply that the file is invalid.
    Io(io::Error),
}

impl LoadError {
    pub fn new(cause: impl ToString) -> Self {
        Self {
            cause: cause.to_string(),
            place: None,
        }
    }

    pub fn at(self, place: TextPosition) -> Self {
        let place = Some(place);
        Self { place, ..self }
    }

    pub fn to_message(&self, prefix: &str) -> String {
        let at = (self.place)
            .map(|TextPosition { line, column }| format!(", line {line}, column {column}"));
        let cause: String = self.cause.chars().take(MAX_CAUSE_CHARS).collect();
        format!("{prefix}{}: {cause}", at.unwrap_or_default())
    }
}

impl From<LoadError> for ReadError {
    fn from(error: LoadError) -> Self {
        Self::LoadError(error)
    }
}

impl From<io::Error> for ReadError {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            // This is how the parsers report a token that exceeds their limit.
            io::ErrorKind::OutOfMemory => {
                LoadError::new("one term is longer than the limit of 16 MiB").into()
            }
            io::ErrorKind::InvalidData => LoadError::new(error).into(),
            _ => Self::Io(error),
        }
    }
}

impl From<RdfParseError> for ReadError {
    fn from(error: RdfParseError) -> Self {
        let error = match error {
            RdfParseError::Io(error) => return error.into(),
            RdfParseError::Syntax(error) => error,
        };
        // The parsers start a message with the position, in a format of their own.
        let message = error.to_string();
        let rest = message.strip_prefix("Parser error ");
        let cause = rest.and_then(|rest| rest.split_once(": "));
        Self::LoadError(LoadError {
            cause: cause.map_or(&*message, |(_, cause)| cause).to_owned(),
            place: error.location().map(|range| TextPosition {
                line: range.start.line + 1,
                column: range.start.column + 1,
            }),
        })
    }
}

/// Tracks the line and column through text that arrives in pieces.
#[derive(Clone, Copy)]
pub struct PositionTracker {
    pub place: TextPosition,
    after_return: bool,
}

impl PositionTracker {
    pub const START: Self = Self {
        place: TextPosition { line: 1, column: 1 },
        after_return: false,
    };

    pub fn after(mut self, text: &[u8]) -> Self {
        let mut line_start = 0;
        for at in memchr::memchr2_iter(b'\n', b'\r', text) {
            let after_return = at
                .checked_sub(1)
                .map_or(self.after_return, |previous| text[previous] == b'\r');
            self.place.line += u64::from(text[at] == b'\r' || !after_return);
            (self.place.column, line_start) = (1, at + 1);
        }
        let starts_character = |byte: &&u8| !matches!(byte, 0x80..=0xbf);
        self.place.column += text[line_start..].iter().filter(starts_character).count() as u64;
        self.after_return = text.last().map_or(self.after_return, |byte| *byte == b'\r');
        self
    }
}
