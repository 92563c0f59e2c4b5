//! The local disk: how much of it may still be filled, and its folders.

use std::fs::{self, DirBuilder, File};
use std::io;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::Path;

/// Uploads and large loads leave this much for small writes, since deleting takes room too.
const RESERVED_BYTES: u64 = 16 << 20;
/// Or this part of a small disk.
const RESERVED_DIVISOR: u64 = 16;

/// In bytes, on the disk that holds `path`.
pub fn room(path: &Path) -> io::Result<u64> {
    let disk = rustix::fs::statvfs(path)?;
    let bytes = |blocks: u64| blocks.saturating_mul(disk.f_frsize);
    let reserved = RESERVED_BYTES.min(bytes(disk.f_blocks) / RESERVED_DIVISOR);
    Ok(bytes(disk.f_bavail).saturating_sub(reserved))
}

/// Other accounts on the machine must not read past the drive's permissions.
pub fn create_private_folder(path: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(path)
}

/// Puts a file's content, or a folder's names, on the disk.
pub fn sync(path: &Path) -> io::Result<()> {
    File::open(path)?.sync_all()
}

/// Fails if the files that this process makes in `folder` would not belong to the owner of `model`.
pub fn check_owner(reference: &Path, folder: &Path) -> io::Result<()> {
    let Ok(owner) = fs::metadata(reference).map(|reference| reference.uid()) else {
        return Ok(());
    };
    // A network disk may give its files an owner of its own choosing.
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

/// Reads as much as the system has in memory, without waiting for the disk.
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
