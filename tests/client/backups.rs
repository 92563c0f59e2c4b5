//! Backups, and restoring them.
