//! System services for all other crates: memory, disk, query budgets, TLS and logging.

pub mod budget;
pub mod crypto;
pub mod disk;
pub mod logging;
pub mod memory;
pub mod parallel;
pub mod seconds;
