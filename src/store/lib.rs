//! The two indexes: quads in LMDB and full text in tantivy. They know nothing of users or paths.

pub mod quads;
pub mod text;
