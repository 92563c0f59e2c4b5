//! The change log, and what callers may learn from it.

pub mod delta;
pub mod events;
pub mod feed;
pub mod log;
