//! Files and folders, and the operations on them.

pub mod content;
pub mod contexts;
pub mod dates;
pub mod files;
pub mod imports;
pub mod listing;
pub mod locks;
pub mod operations;
pub mod patches;
pub mod properties;
pub mod query_folders;
pub mod resource;
pub mod rewrites;
pub mod space_used;
