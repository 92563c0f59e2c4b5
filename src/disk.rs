//! How much of a disk may still be filled.

use std::io;
use std::path::Path;

/// Uploads and large loads leave this much for small writes, since deleting takes room too.
const RESERVED_BYTES: u64 = 16 << 20;
/// Or this part of a small disk.
const RESERVED_PART: u64 = 16;

/// In bytes, on the disk that holds `path`.
pub fn room(path: &Path) -> io::Result<u64> {
    let disk = rustix::fs::statvfs(path)?;
    let bytes = |blocks: u64| blocks.saturating_mul(disk.f_frsize);
    let reserved = RESERVED_BYTES.min(bytes(disk.f_blocks) / RESERVED_PART);
    Ok(bytes(disk.f_bavail).saturating_sub(reserved))
}
