use valise_store::quads::IndexError;
use valise_system::budget::BudgetExceeded;

pub type Result<T, E = QueryError> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum QueryError {
    /// The query is wrong, or exceeds a fixed limit.
    #[error("{0}")]
    Invalid(String),
    #[error("{0}")]
    Unsupported(String),
    #[error(transparent)]
    Budget(#[from] BudgetExceeded),
    #[error(transparent)]
    Index(IndexError),
}

impl From<IndexError> for QueryError {
    fn from(error: IndexError) -> Self {
        match error {
            IndexError::Budget(exceeded) => Self::Budget(exceeded),
            other => Self::Index(other),
        }
    }
}
