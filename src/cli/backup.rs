//! `valise backup` copies a consistent snapshot of the drive to a folder.

use std::fs;
use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, ensure};
use clap::Args;
use valise_drive::{BACKUP_MARKER, check_owner};
use valise_indexer::{IndexLock, LAST_BASE_URL};
use valise_system::disk;

use super::check;
use super::settings::DataSettings;

#[derive(Args)]
pub struct Backup {
    /// A new folder, or one with an earlier backup of this drive. See restore-backup
    #[arg(value_name = "DEST")]
    destination: PathBuf,
    #[command(flatten)]
    data: DataSettings,
}

impl Backup {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        let drive = self.data.open_drive()?;
        let destination = &std::path::absolute(&self.destination)?;
        let name = destination.display();
        let unwritable = || format!("cannot write the backup {name}");
        check_owner(destination, None).with_context(unwritable)?;
        disk::create_private_folder(destination).with_context(unwritable)?;
        ensure!(
            destination.join(BACKUP_MARKER).exists() || fs::read_dir(destination)?.next().is_none(),
            "{name} is neither empty nor an earlier backup"
        );
        ensure!(
            !IndexLock::was_ever_taken(destination),
            "{name} has been served since it was a backup, and may hold newer files; choose another"
        );
        let checked =
            check::with_progress("Copying", |progress| drive.back_up(destination, progress))
                .with_context(unwritable)?;
        let base_url = self.data.data.join(LAST_BASE_URL);
        if base_url.exists() {
            fs::copy(base_url, destination.join(LAST_BASE_URL)).with_context(unwritable)?;
        }
        let (place, counts, copied) = (self.data.place(), check::counts(&checked), checked.copied);
        writeln!(
            io::stdout(),
            "Backed up {place} to {name}: {counts}; {copied} copied"
        )?;
        check::report(&check::describe(&checked))
    }
}
