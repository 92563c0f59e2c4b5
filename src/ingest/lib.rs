//! Turns files into RDF: their IRIs, their descriptions, extracted metadata and loaded data.

pub mod address;
pub mod describe;
pub mod hooks;
pub mod named_file;
pub mod published;
pub mod query_folder;
pub mod registry;
pub mod shapes;
pub mod sink;
pub mod worker;
