//! Verifies the index in a child process, because LMDB trusts its file and may crash on a damaged
//! one.

use std::io::{self, Write};
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::Stdio;

use rustix::process::{Resource, Rlimit, setrlimit};
use valise_ingest::worker;
use valise_store::quads::{Index, IndexError};

use crate::IndexEntry;

/// The hidden subcommand that the child runs.
pub const VERIFY_COMMAND: &str = "verify-index";
const CRASHES: [i32; 5] = [
    libc::SIGSEGV,
    libc::SIGBUS,
    libc::SIGABRT,
    libc::SIGFPE,
    libc::SIGILL,
];
const PANICKED: i32 = 101;

/// Describes the damage to a data directory's index. Returns `None` if the index is intact or
/// absent. After damage, the next start verifies the index even if the stop was clean.
pub fn find_index_damage(data: &Path) -> io::Result<Option<String>> {
    let directory = data.join(crate::startup::INDEX_FOLDER);
    let damage = verify_in_child(&directory)?;
    // Where the mark cannot be written, no clean stop can be recorded either.
    let _ = damage
        .as_ref()
        .map(|_| crate::checkpoint::mark_damaged(&directory));
    Ok(damage)
}

fn verify_in_child(directory: &Path) -> io::Result<Option<String>> {
    if !Index::is_in(directory) {
        return Ok(None);
    }
    let child = worker::child_command(VERIFY_COMMAND)?
        .arg(std::path::absolute(directory)?)
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .output()?;
    let text_of = |bytes| String::from_utf8_lossy(bytes).trim().to_owned();
    let is_crash = child
        .status
        .signal()
        .is_some_and(|signal| CRASHES.contains(&signal));
    match child.status.code() {
        Some(0) => Ok(Some(text_of(&child.stdout)).filter(|damage| !damage.is_empty())),
        code if is_crash || code == Some(PANICKED) => Ok(Some(format!(
            "the index is damaged: reading it crashed ({})",
            child.status
        ))),
        _ => Err(io::Error::other(format!(
            "the index could not be verified ({}): {}",
            child.status,
            text_of(&child.stderr)
        ))),
    }
}

/// Verifies the index and prints the damage, if any. `Err` means that it could not be checked.
pub fn verify_in_process(directory: &Path) -> io::Result<()> {
    let (current, maximum) = (Some(0), Some(0));
    setrlimit(Resource::Core, Rlimit { current, maximum })?;
    let graphs_of = |record: &[u8]| match postcard::from_bytes::<IndexEntry>(record) {
        Ok(entry) => Ok(entry.graphs()),
        Err(_) => Err(IndexError::Damaged("a record cannot be read")),
    };
    match Index::open(directory).and_then(|index| index.snapshot()?.verify(graphs_of)) {
        Ok(()) => Ok(()),
        Err(IndexError::Io(error) | IndexError::Lmdb(heed::Error::Io(error))) => Err(error),
        Err(IndexError::Damaged(how)) => writeln!(io::stdout(), "the index is damaged: {how}"),
        Err(damage) => writeln!(io::stdout(), "{damage}"),
    }
}
