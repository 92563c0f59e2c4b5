//! `valise restore-backup` replaces the drive with a backup.

use std::fs;
use std::io::{self, Write};
use std::path::{self, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, ensure};
use clap::Args;
use valise_drive::{BACKUP_MARKER, Drive};
use valise_indexer::{IndexLock, LAST_BASE_URL};

use super::check;
use super::settings::DataSettings;

#[derive(Args)]
pub struct RestoreBackup {
    /// A folder that `valise backup` wrote
    #[arg(value_name = "SRC")]
    source: PathBuf,
    #[command(flatten)]
    data: DataSettings,
}

impl RestoreBackup {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        let directory = &path::absolute(&self.data.data)?;
        let (name, was_served) = (directory.display(), IndexLock::was_ever_taken(directory));
        ensure!(
            self.data.is_embedded(),
            "this drive is not all in its data directory; restore to a new --data with no --catalog \
             or --blobs, and move that with `valise migrate`"
        );
        ensure!(
            was_served || !directory.join(BACKUP_MARKER).exists(),
            "{name} is itself a backup; SRC is the backup, and --data the place to restore it to"
        );
        self.data.check_folder_owner()?;
        let in_use = || format!("a server is using {name}; stop it first");
        let lock = was_served.then(|| IndexLock::take(directory)).transpose()?;
        let _lock = lock.map(|lock| lock.with_context(in_use)).transpose()?;

        let restore =
            |progress: &dyn Fn(u64, u64)| Drive::restore_backup(&self.source, directory, progress);
        let restored = check::with_progress("Restoring", restore)
            .with_context(|| format!("cannot restore to {name}"))?;
        let [from, to] = [&self.source, directory].map(|folder| folder.join(LAST_BASE_URL));
        if from.exists() && !to.exists() {
            fs::write(to, fs::read(from)?)?;
        }
        let (source, counts) = (self.source.display(), check::counts(&restored.report));
        writeln!(io::stdout(), "Restored {source} to {name}: {counts}")?;
        for folder in &restored.replaced {
            let folder = folder.display();
            writeln!(
                io::stdout(),
                "What it replaced is in {folder}; remove that once all is well"
            )?;
        }
        check::report(&check::describe(&restored.report))
    }
}
