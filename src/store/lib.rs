//! The two indexes: quads in LMDB and words in tantivy. They know nothing of users or paths.

pub mod quads;
pub mod text;
