//! `valise migrate` copies the drive to another catalog and blob store.

use std::fs;
use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, ensure};
use clap::{ArgGroup, Args};
use valise_indexer::LAST_BASE_URL;

use super::check;
use super::settings::{self, DataSettings};

#[derive(Args)]
#[command(group = ArgGroup::new("destination").required(true).multiple(true))]
pub struct Migrate {
    /// An empty PostgreSQL database [default: a file in --to-data]
    #[arg(
        long,
        env = "VALISE_TO_CATALOG",
        hide_env_values = true,
        value_name = "URL",
        group = "destination"
    )]
    to_catalog: Option<String>,
    /// s3://BUCKET/PREFIX, or a shared folder [default: in --to-data]
    #[arg(long, value_name = "PLACE", value_parser = settings::blobs, group = "destination")]
    to_blobs: Option<String>,
    /// The new data directory [default: the current one]
    #[arg(long, value_name = "DIR", group = "destination")]
    to_data: Option<PathBuf>,
    #[command(flatten)]
    data: DataSettings,
}

impl Migrate {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        let old = self.data.open_drive()?;
        ensure!(
            !self.data.is_served(&old)?,
            "a server is using the drive; stop it first"
        );
        let destination = DataSettings {
            data: self.to_data.unwrap_or_else(|| self.data.data.clone()),
            catalog: self.to_catalog,
            blobs: self.to_blobs,
            ..self.data.clone()
        };
        let is_here = destination.data == self.data.data;
        ensure!(
            !is_here || (destination.catalog.is_some() && destination.blobs.is_some()),
            "both the catalog and the content are copied; give --to-catalog and --to-blobs, or a new --to-data"
        );
        if !is_here {
            destination.check_folder_owner()?;
        }
        let new = destination
            .open_or_create_drive()
            .context("in the destination")?;
        let checked = check::with_progress("Copying", |progress| old.migrate_to(&new, progress))?;
        destination.mark_external_catalog()?;
        let [from, to] =
            [&self.data, &destination].map(|settings| settings.data.join(LAST_BASE_URL));
        if from.exists() && !to.exists() {
            fs::copy(from, to)?;
        }
        writeln!(
            io::stdout(),
            "Migrated. Serve it with the new settings; the old copy is left as it was"
        )?;
        check::report(&check::describe(&checked))
    }
}
