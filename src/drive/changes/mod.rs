//! The change log, the sync deltas and the feed that callers get from it, and the audit trail.

pub mod audit;
pub mod delta;
pub mod events;
pub mod feed;
pub mod log;
