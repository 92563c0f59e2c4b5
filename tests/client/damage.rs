//! Content that is no longer what was stored.
