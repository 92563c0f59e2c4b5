//! Which folders are sinks, which files in them hold data, and how those are read and written.

mod excerpt;
mod fault;
mod hints;
mod intake;
mod json_ld;
mod load;
mod options;
mod packing;
mod rdf_xml;
mod sqlite;
mod sqlite_image;
mod statements;
mod syntax;
mod turtle;
mod write;
mod xml_check;
mod xml_text;

pub use excerpt::excerpt;
pub use load::{load, parse_output};
pub use options::{Loading, Options};
pub use packing::{Packing, unpacking_limit};
pub use syntax::Syntax;
pub use write::Writer;

use crate::drive::DrivePath;

/// The folder in a home for the graphs that are written by protocol under outside names.
pub const GRAPHS: &str = "Graphs";

pub type Emit<'a> = &'a mut dyn FnMut(oxrdf::QuadRef<'_>) -> std::io::Result<()>;

/// Whether a folder is a sink or lies in one.
pub fn is_sink(folder: &DrivePath) -> bool {
    let mut names = folder.names_in_home().peekable();
    matches!(names.peek(), Some(&(GRAPHS | "Sponged"))) || names.any(|name| name == "rdf_sink")
}

pub fn holds(file: &DrivePath) -> bool {
    file.parent().is_some_and(|folder| is_sink(&folder))
}
