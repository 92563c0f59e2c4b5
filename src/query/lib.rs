//! The SPARQL engine. It knows nothing of users or paths: a query sees the [`Dataset`] that it is
//! given, and the index confines every scan to that.
//!
//! [`parse`] turns text into algebra, `plan` turns that into steps, and `execute` pushes batches of
//! term ids through the steps. `expression` and `functions` work on the values behind the ids.

mod batch;
mod context;
mod dataset;
mod error;
mod execute;
mod explain;
mod expression;
mod functions;
mod key_table;
pub mod parse;
mod plan;
mod results;
mod table;
mod template;
mod terms;
mod text_search;

pub use dataset::{Dataset, MemoryStore, Row, ServiceResults};
pub use error::{QueryError, Result};
pub use execute::STACK_BYTES;
pub use functions::{Regex, compare_terms};
pub use results::{Results, Solutions, Triples, delete_insert, execute, explain, for_each_quad};
pub use template::QuadChanges;
pub use text_search::TextSearch;
