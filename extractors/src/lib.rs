//! Reads the metadata of a file and describes it in RDF: bytes in, triples out.
//!
//! ```
//! use std::io::Cursor;
//!
//! use oxrdf::{Graph, NamedNodeRef};
//! use valise_extractors::{Limits, Source, Status, extract};
//!
//! let mut content = Cursor::new("BEGIN:VCARD\r\nVERSION:4.0\r\nFN:Front Desk\r\nEND:VCARD\r\n");
//! let iri = NamedNodeRef::new("http://example.org/desk.vcf")?;
//!
//! let mut graph = Graph::new();
//! let source = Source::new(&mut content, "desk.vcf", iri);
//! let report = extract(source, &Limits::default(), &mut |triple| {
//!     graph.insert(triple);
//!     Ok(())
//! })?;
//!
//! assert_eq!(report.media_type, "text/vcard");
//! assert_eq!(report.status, Status::Extracted);
//! assert_eq!(graph.len(), 3);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod body;
mod convert;
mod date_value;
mod detect;
pub mod encoding;
mod error;
mod extract;
mod facts;
mod formats;
pub mod geometry;
mod input;
mod json_ld_contexts;
mod limits;
mod package;
mod parts;
mod report;
mod text;
mod value;
pub mod vocab;
mod xml;
mod xmp;

pub use body::{Body, body, has_body};
pub use convert::{Column, ColumnType, TableOptions, convert, row_number};
pub use detect::media_type;
pub use extract::{Source, extract, links, sniff};
pub use formats::links::Link;
pub use formats::{built_in, versions};
pub use json_ld_contexts::json_ld_context;
pub use limits::Limits;
pub use report::{Report, Status};
pub use xml::xml_encoding;
