//! The change log, and the sync deltas and the feed that callers get from it.

pub mod delta;
pub mod events;
pub mod feed;
pub mod log;
