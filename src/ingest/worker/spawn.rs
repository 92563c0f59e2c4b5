//! Starts another instance of this binary, as a child that inherits nothing.

use std::os::fd::RawFd;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::{fs, io};

const FIRST_AFTER_STANDARD_STREAMS: RawFd = 3;

/// Returns a command that inherits no environment variables, open files or working directory.
pub fn child_command(subcommand: &str) -> io::Result<Command> {
    let mut command = Command::new(current_binary()?);
    command
        .arg0("valise")
        .arg(subcommand)
        .env_clear()
        .current_dir("/")
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(Stdio::null());
    // LMDB opens its file without O_CLOEXEC, and our parent may have left other descriptors open.
    // They are marked close-on-exec, not closed, since the standard library reports a failed exec
    // through one of them.
    let one_by_one = match set_cloexec_from(RawFd::MAX) {
        true => None,
        false => Some(open_descriptors()?),
    };
    let mark = move || match &one_by_one {
        None if set_cloexec_from(FIRST_AFTER_STANDARD_STREAMS) => Ok(()),
        None => Err(io::Error::last_os_error()),
        Some(descriptors) => {
            for descriptor in descriptors {
                // SAFETY: it touches no memory, and fails only if the file has been closed since.
                unsafe { libc::fcntl(*descriptor, libc::F_SETFD, libc::FD_CLOEXEC) };
            }
            Ok(())
        }
    };
    // SAFETY: it only makes system calls, and neither allocates nor takes a lock.
    unsafe { command.pre_exec(mark) };
    Ok(command)
}

/// Sets close-on-exec on every descriptor from `first` on. Returns `false` if the system cannot, as
/// before Linux 5.11.
#[cfg(target_os = "linux")]
fn set_cloexec_from(first: RawFd) -> bool {
    let (last, flags) = (libc::c_uint::MAX, libc::CLOSE_RANGE_CLOEXEC);
    // SAFETY: it takes only numbers, and closes nothing in this process.
    unsafe { libc::syscall(libc::SYS_close_range, first, last, flags) == 0 }
}

#[cfg(not(target_os = "linux"))]
fn set_cloexec_from(_: RawFd) -> bool {
    false
}

fn open_descriptors() -> io::Result<Vec<RawFd>> {
    let entries = fs::read_dir("/proc/self/fd").or_else(|_| fs::read_dir("/dev/fd"))?;
    let numbers = entries.filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok());
    Ok(numbers
        .filter(|number| *number >= FIRST_AFTER_STANDARD_STREAMS)
        .collect())
}

fn current_binary() -> io::Result<PathBuf> {
    // This link leads to the running program even after an upgrade has replaced its file.
    let link = PathBuf::from("/proc/self/exe");
    if link.exists() {
        Ok(link)
    } else {
        std::env::current_exe()
    }
}
