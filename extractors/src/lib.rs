//! Reads the metadata of a file and describes it in RDF: bytes in, triples out.

mod detect;
mod error;
mod facts;
mod formats;
mod input;
mod limits;
mod moment;
mod report;
mod run;
mod value;
pub mod vocab;
mod xml;

pub use detect::media_type;
pub use formats::versions;
pub use limits::Limits;
pub use report::{Report, Status};
pub use run::{Source, extract};
