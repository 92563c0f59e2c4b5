//! Local disk helpers: free space, private folders, syncing and ownership checks.

use std::fs::{self, DirBuilder, File};
use std::io;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::Path;

/// The space that uploads and large loads leave for small writes, since deleting needs space too.
const RESERVED_BYTES: u64 = 16 << 20;
/// On a small disk, the reserve is at most its size divided by this.
const RESERVED_DIVISOR: u64 = 16;

/// Returns the free bytes on the disk that holds `path`, less the reserve.
pub fn available_bytes(path: &Path) -> io::Result<u64> {
    let disk = rustix::fs::statvfs(path)?;
    let bytes = |blocks: u64| blocks.saturating_mul(disk.f_frsize);
    let reserved = RESERVED_BYTES.min(bytes(disk.f_blocks) / RESERVED_DIVISOR);
    Ok(bytes(disk.f_bavail).saturating_sub(reserved))
}

/// Creates a folder that only its owner can open, so that other local accounts cannot bypass the
/// drive's permissions.
pub fn create_private_folder(path: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(path)
}

/// Flushes a file's content or a folder's entries to disk.
pub fn sync(path: &Path) -> io::Result<()> {
    File::open(path)?.sync_all()
}

/// Writes all that is pending on the file system that holds `path`, which makes syncing many of its files cheap.
/// It does not replace that, as some file systems ignore it.
#[cfg(target_os = "linux")]
pub fn write_back(path: &Path) {
    let _ = File::open(path).map(rustix::fs::syncfs);
}

#[cfg(not(target_os = "linux"))]
pub fn write_back(_: &Path) {}

/// Fails if files that this process creates in `folder` would not belong to the owner of
/// `reference`.
pub fn check_owner(reference: &Path, folder: &Path) -> io::Result<()> {
    let Ok(owner) = fs::metadata(reference).map(|reference| reference.uid()) else {
        return Ok(());
    };
    // A network file system may assign new files a different owner.
    let new_file = || tempfile::tempfile_in(folder)?.metadata();
    if owner == rustix::process::geteuid().as_raw()
        || new_file().is_ok_and(|file| file.uid() == owner)
    {
        return Ok(());
    }
    Err(io::Error::other(format!(
        "{} belongs to another user, who could not use what this would write; \
         run it as that user (sudo -u '#{owner}' valise …), or change the owner",
        reference.display()
    )))
}

/// Reads only what is in the page cache, without waiting for the disk. Returns the bytes read.
#[cfg(target_os = "linux")]
pub fn read_cached(file: &File, bytes: &mut [u8], offset: u64) -> usize {
    use rustix::io::{ReadWriteFlags, preadv2};
    let buffers = &mut [io::IoSliceMut::new(bytes)];
    preadv2(file, buffers, offset, ReadWriteFlags::NOWAIT).unwrap_or(0)
}

#[cfg(not(target_os = "linux"))]
pub fn read_cached(_: &File, _: &mut [u8], _: u64) -> usize {
    0
}
