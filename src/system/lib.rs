//! What every part needs from the machine: memory, disk, time limits, TLS and logging.

pub mod budget;
pub mod crypto;
pub mod disk;
pub mod logging;
pub mod memory;
pub mod parallel;
pub mod seconds;
