//! Which folders are sinks, which files in them hold data, and how those are read.

mod parse;
mod sqlite;
mod sqlite_image;
mod syntax;
mod xml_check;
mod xml_text;

pub use parse::{Emit, parse_as, parse_output};
pub use syntax::Syntax;

use crate::drive::DrivePath;

/// Whether a folder is a sink or lies in one.
pub fn is_sink(folder: &DrivePath) -> bool {
    let mut names = folder.names_in_home().peekable();
    matches!(names.peek(), Some(&("Graphs" | "Sponged"))) || names.any(|name| name == "rdf_sink")
}

pub fn holds(file: &DrivePath) -> bool {
    file.parent().is_some_and(|folder| is_sink(&folder))
}
