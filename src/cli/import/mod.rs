//! `valise import`

mod copier;
mod summary;

use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::Context;
use clap::Args;
use walkdir::WalkDir;

use super::manifest::{self, Manifest};
use super::place::Place;
use crate::settings::WorkerSettings;
use copier::Copier;
use summary::Summary;

#[derive(Args)]
pub struct Import {
    /// A folder, whose contents go into DAV_PATH, or one file
    #[arg(value_name = "SRC")]
    source: PathBuf,
    #[command(flatten)]
    place: Place,
    #[command(flatten)]
    workers: WorkerSettings,
}

impl Import {
    /// Goes on past a file that fails, and fails in the end.
    pub fn run(self) -> anyhow::Result<ExitCode> {
        let source = &self.source;
        let is_folder = source
            .metadata()
            .with_context(|| format!("cannot read {}", source.display()))?
            .is_dir();
        let top = if is_folder {
            source
        } else {
            source.parent().unwrap_or(source)
        };
        let manifest = Manifest::read(top)?;
        let drive = Arc::new(self.place.open_drive()?);
        let mut copier = Copier::new(&drive, manifest, &self.place.location)?;

        // The data directory may well lie in what is imported.
        let data = self.place.data.data.canonicalize()?;
        let walk = WalkDir::new(source)
            .follow_links(true)
            .sort_by_file_name()
            .into_iter();
        let walk = walk.filter_entry(|entry| {
            let is_data = entry.file_type().is_dir()
                && entry.path().canonicalize().is_ok_and(|it| it == data);
            !is_data && entry.path() != top.join(manifest::NAME)
        });
        let entries: Vec<_> = walk.collect();

        let mut summary = Summary::default();
        let bar = super::progress_bar("Copying", entries.len() as u64);
        for entry in bar.wrap_iter(entries.into_iter()) {
            match entry {
                Ok(entry) => {
                    copier.copy(entry.path(), entry.path().strip_prefix(top)?, &mut summary)?
                }
                Err(error) => summary.faults.push(error.to_string()),
            }
        }
        bar.finish_and_clear();
        summary.report(&drive, &self.place.data.data, self.workers)
    }
}
