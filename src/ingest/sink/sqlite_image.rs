//! Opens a SQLite database of any size from an open file, since a worker cannot open paths.

use std::ffi::c_void;
use std::fs::File;
use std::io::{self, Seek, SeekFrom};
use std::{ptr, slice};

use rusqlite::config::DbConfig;
use rusqlite::{Connection, MAIN_DB};
use rustix::mm::{MapFlags, MprotectFlags, ProtFlags, mmap, mprotect, munmap};

/// The offsets of the header bytes that say which kind of journal is needed to write and to read.
const JOURNAL_KINDS: [usize; 2] = [18, 19];
const ROLLBACK_JOURNAL: u8 = 1;

/// A private memory map of the file, which does not count towards the worker's memory limit.
pub(super) struct MappedDatabase {
    start: *mut c_void,
    length: usize,
}

impl MappedDatabase {
    /// Maps a file, which must not be empty.
    pub fn of(mut file: &File) -> io::Result<Self> {
        let length = usize::try_from(file.seek(SeekFrom::End(0))?).map_err(io::Error::other)?;
        let (anywhere, private) = (ptr::null_mut(), MapFlags::PRIVATE);
        // SAFETY: the kernel chooses a free address, and stored content never changes.
        let start = unsafe { mmap(anywhere, length, ProtFlags::READ, private, file, 0)? };
        let image = Self { start, length };
        // SAFETY: a mapping has at least its first page, and the offsets lie in that.
        unsafe {
            mprotect(start, 1, MprotectFlags::READ | MprotectFlags::WRITE)?;
            // SQLite cannot deserialize a database whose header says that it uses a write-ahead
            // log.
            for offset in JOURNAL_KINDS {
                start.cast::<u8>().add(offset).write(ROLLBACK_JOURNAL);
            }
        }
        Ok(image)
    }

    pub fn read<T, E: From<rusqlite::Error>>(
        &self,
        read: impl FnOnce(&Connection) -> Result<T, E>,
    ) -> Result<T, E> {
        let mut database = Connection::open_in_memory()?;
        // SAFETY: only the connection holds the bytes, and it closes before this borrow ends.
        let bytes = unsafe { slice::from_raw_parts(self.start.cast(), self.length) };
        // An application may define its own collations. Rows are only scanned and matched, never
        // sorted, so any order will do.
        database.collation_needed(|database, name| database.create_collation(name, str::cmp))?;
        database.deserialize_bytes(MAIN_DB, bytes)?;
        database.set_db_config(DbConfig::SQLITE_DBCONFIG_DEFENSIVE, true)?;
        database.set_db_config(DbConfig::SQLITE_DBCONFIG_TRUSTED_SCHEMA, false)?;
        database.execute_batch("PRAGMA temp_store = MEMORY; PRAGMA cell_size_check = ON")?;
        read(&database)
    }
}

impl Drop for MappedDatabase {
    fn drop(&mut self) {
        // SAFETY: this is the whole mapping, and nothing borrows it any more.
        let _ = unsafe { munmap(self.start, self.length) };
    }
}
