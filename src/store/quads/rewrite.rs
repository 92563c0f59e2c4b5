//! Copies the index into a new file. LMDB leaves deleted entries in its free pages, and between the
//! entries of pages in use, so nothing less removes their bytes.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::sync::Arc;

use heed::PutFlags;
use valise_system::disk;

use super::{DATA_FILE, DataFile, Index, LOCK_FILE, Result, Table, Tables};

const FOLDER_PREFIX: &str = "rewrite-";
/// A transaction holds its pages in memory.
const TRANSACTION_BYTES: usize = 32 << 20;

impl Index {
    /// Writes wait for this. Snapshots that are open keep reading the old file, which has no name by then.
    pub fn rewrite(&self) -> Result<()> {
        let _write_lock = self.write_lock.lock();
        for entry in fs::read_dir(&self.directory)? {
            let entry = entry?;
            if entry
                .file_name()
                .to_string_lossy()
                .starts_with(FOLDER_PREFIX)
            {
                fs::remove_dir_all(entry.path())?;
            }
        }
        let (old, folder) = (
            self.file(),
            tempfile::TempDir::with_prefix_in(FOLDER_PREFIX, &self.directory)?,
        );
        let new = DataFile::open(folder.path(), old.tables.hasher)?;
        let (reading, mut writing, mut bytes) = (old.env.read_txn()?, new.env.write_txn()?, 0);
        for (from, to) in old.tables.all().zip(new.tables.all()) {
            for entry in from.iter(&reading)? {
                let (key, value) = entry?;
                to.put_with_flags(&mut writing, PutFlags::APPEND, key, value)?;
                bytes += key.len() + value.len();
                if bytes > TRANSACTION_BYTES {
                    writing.commit()?;
                    (writing, bytes) = (new.env.write_txn()?, 0);
                }
            }
        }
        writing.commit()?;
        new.env.force_sync()?;
        let mut file = self.file.write();
        fs::rename(
            folder.path().join(DATA_FILE),
            self.directory.join(DATA_FILE),
        )?;
        *file = Arc::new(new);
        drop(file);
        fs::rename(
            folder.path().join(LOCK_FILE),
            self.directory.join(LOCK_FILE),
        )?;
        Ok(disk::sync(&self.directory)?)
    }

    /// Returns whether another process has rewritten the index since this one opened it.
    pub fn is_replaced(&self) -> Result<bool> {
        let open = self.file().env.try_clone_inner_file()?.metadata()?;
        Ok(open.ino() != fs::metadata(self.directory.join(DATA_FILE))?.ino())
    }
}

impl Tables {
    fn all(self) -> impl Iterator<Item = Table> {
        let Self {
            hasher: _,
            term_ids,
            terms,
            quads,
            sizes,
            names,
            named,
            records,
            numbers,
        } = self;
        quads
            .into_iter()
            .chain([term_ids, terms, sizes, names, named, records, numbers])
    }
}
