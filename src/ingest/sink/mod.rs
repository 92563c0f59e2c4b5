//! Which folders are sinks, which files in them hold data, and how those are read and written.

mod archive;
mod collector;
mod compression;
mod content;
mod error;
mod excerpt;
mod fetch_record;
mod heading;
mod hints;
mod json_ld;
mod json_salvage;
mod load;
mod options;
mod patch;
mod properties;
mod rdf_xml;
mod renames;
mod splitter;
mod sqlite;
mod sqlite_image;
mod syntax;
mod turtle;
mod write;
mod write_out;
mod xml_check;
mod xml_root;
mod xml_text;

pub use archive::is_packed;
pub use collector::check_terms;
pub use compression::Compression;
pub use content::decompression_limit;
pub use excerpt::excerpt;
pub use fetch_record::{FetchRecord, fetched_file};
pub use heading::Heading;
pub(crate) use heading::read_heading;
pub use load::{load, parse_output};
pub use options::{Context, LoadSettings, OnError, SinkOptions, TableSettings};
pub use patch::{Changes, Patch, is_generated_label, stable_label};
pub use properties::{NAMESPACE, SinkProperty, VIRTUOSO};
pub use renames::written_name;
pub use syntax::Syntax;
pub use write_out::{serialize, write_out};
pub use xml_root::root_attribute;

use valise_drive::DrivePath;

/// The folder in a home for graphs that are written over the SPARQL protocols under external names.
pub const GRAPHS: &str = "Graphs";
/// The folder in a home for files fetched from the web.
pub const SPONGED: &str = "Sponged";
/// How much of an IRI appears in the name of its file.
const MAX_SLUG_BYTES: usize = 80;

pub type Emit<'a> = &'a mut dyn FnMut(oxrdf::QuadRef<'_>) -> std::io::Result<()>;

/// Returns whether a folder is a sink or is inside one.
pub fn is_sink(folder: &DrivePath) -> bool {
    let mut names = folder.names_in_home().peekable();
    matches!(names.peek(), Some(&(GRAPHS | SPONGED))) || names.any(|name| name == "rdf_sink")
}

pub fn is_in_sink(file: &DrivePath) -> bool {
    file.parent().is_some_and(|folder| is_sink(&folder))
}

/// Returns the file name for an external IRI, without an extension. The hash of `key` makes it
/// unique. These names are stored, so the scheme must never change.
pub fn file_stem(iri: &str, key: &str) -> String {
    let address = iri.split_once("://").map_or(iri, |(_, address)| address);
    let words = address.split(|c: char| !c.is_ascii_alphanumeric());
    let mut slug = Vec::from_iter(words.filter(|word| !word.is_empty())).join("-");
    slug.truncate(MAX_SLUG_BYTES);
    format!("{slug}-{}", &blake3::hash(key.as_bytes()).to_hex()[..16])
}
