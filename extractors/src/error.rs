use std::fmt::Display;
use std::io;

/// Why a file, or a part of it, could not be understood.
///
/// I/O errors are not reported this way, because parsers confuse them with invalid data.
/// [`Input`](crate::input::Input) records them separately.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Error {
    #[error("{0}")]
    Malformed(String),
    #[error("the document is encrypted and needs a password")]
    NeedsPassword,
    #[error("the file is too large to read in the memory allowed")]
    TooLarge,
    #[error("compressed data unpacks past the limit of {0} bytes")]
    UnpackLimit(u64),
    #[error("XML entities expand past the limit of {0} bytes")]
    EntityLimit(u64),
}

pub(crate) type Result<T> = std::result::Result<T, Error>;

impl Error {
    pub fn damaged(what: &str, cause: impl Display) -> Self {
        Self::Malformed(format!("{what} is damaged: {cause}"))
    }
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::UnexpectedEof => Self::Malformed("the file is truncated".into()),
            io::ErrorKind::OutOfMemory => Self::TooLarge,
            _ => Self::damaged("the file", error),
        }
    }
}
