//! `valise backup`

use std::fs;
use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, ensure};
use clap::Args;

use super::check;
use crate::indexer::{IndexLock, LAST_BASE_URL};
use crate::settings::DataSettings;

/// A file that tells a backup from any other folder.
const MARK: &str = "backup";

#[derive(Args)]
pub struct Backup {
    /// A new folder, or one with an earlier backup. To restore, serve it with --data
    #[arg(value_name = "DEST")]
    destination: PathBuf,
    #[command(flatten)]
    data: DataSettings,
}

impl Backup {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        let drive = self.data.open_existing_drive()?;
        let (destination, name) = (&self.destination, self.destination.display());
        let unwritable = || format!("cannot write the backup {name}");
        fs::create_dir_all(destination).with_context(unwritable)?;
        ensure!(
            destination.join(MARK).exists() || fs::read_dir(destination)?.next().is_none(),
            "{name} is neither empty nor an earlier backup"
        );
        ensure!(
            !IndexLock::was_ever_taken(destination),
            "{name} has been served since it was a backup, and may hold newer files; choose another"
        );
        let mark = fs::File::create(destination.join(MARK)).with_context(unwritable)?;
        ensure!(
            mark.try_lock().is_ok(),
            "another backup is writing to {name}"
        );
        let base_url = self.data.data.join(LAST_BASE_URL);
        if base_url.exists() {
            fs::copy(base_url, destination.join(LAST_BASE_URL)).with_context(unwritable)?;
        }

        let damage = check::with_progress("Copying", |it| drive.back_up(destination, it));
        let findings = check::describe(damage.with_context(unwritable)?);
        writeln!(io::stdout(), "Backed up to {name}")?;
        check::report(&findings)
    }
}
