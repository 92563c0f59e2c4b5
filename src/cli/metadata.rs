//! `valise metadata` corrects the fields of one file, or of a folder's files through a spreadsheet.

use std::fs::File;
use std::io::{self, Read, Write};
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::{Context, anyhow, ensure};
use clap::{Args, Subcommand};
use valise_drive::{Drive, DriveError, Edit, WriteAction, parse_comma_list};
use valise_indexer::StatusProbe;
use valise_indexer::cataloguing::Field;
use valise_indexer::cataloguing::sheet::{self, MAX_SHEET_MIB, Sheet};
use valise_rdf::outcome::counted;

use super::place::PathArgs;
use super::print_lines;
use super::settings::ExtractionSettings;

#[derive(Args)]
pub struct Metadata {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Set fields of a file or folder
    Set {
        #[command(flatten)]
        place: PathArgs,
        /// Such as title="Annual report"; a field is title, description, creator, date, rights, tags or an IRI
        #[arg(value_name = "FIELD=VALUE", required = true, value_parser = assignment)]
        fields: Vec<Edit>,
    },
    /// Print the fields of all in a folder, as CSV
    Export(Folder),
    /// Apply a corrected CSV file; exit with an error if any row cannot apply
    Import {
        #[command(flatten)]
        folder: Folder,
        file: PathBuf,
        /// Only show what would change
        #[arg(long)]
        dry_run: bool,
    },
    /// Undo an edit, at and beneath a path
    Undo {
        #[command(flatten)]
        place: PathArgs,
        /// The number that `valise history` gives
        edit: u64,
    },
}

#[derive(Args)]
struct Folder {
    #[command(flatten)]
    place: PathArgs,
    #[command(flatten)]
    workers: ExtractionSettings,
}

impl Metadata {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        match self.command {
            Command::Set { place, fields } => drop(place.open_drive()?.edit(
                WriteAction::plain(&place.operator()),
                place.path(),
                &fields,
            )?),
            Command::Undo { place, edit } => {
                let count = place.open_drive()?.undo_edit(
                    WriteAction::plain(&place.operator()),
                    place.path(),
                    edit,
                )?;
                print_lines([format!("Undone for {}.", counted(count as u64, "file"))])?;
            }
            Command::Export(folder) => {
                let (drive, place) = (folder.open()?, &folder.place);
                let probe =
                    StatusProbe::open(&drive, &place.data.data, folder.workers.extraction())?;
                let resources = drive
                    .read(|reader| sheet::resources(reader, &place.operator(), place.path()))?;
                let records = resources
                    .iter()
                    .filter_map(|(resource, _)| probe.await_record(resource.id).transpose());
                io::stdout().write_all(
                    sheet::write(place.path(), &records.collect::<Result<Vec<_>, _>>()?).as_bytes(),
                )?;
            }
            Command::Import {
                folder,
                file,
                dry_run,
            } => {
                let (drive, place, mut bytes) = (folder.open()?, &folder.place, Vec::new());
                let read = File::open(&file).and_then(|file| {
                    file.take((MAX_SHEET_MIB << 20) as u64 + 1)
                        .read_to_end(&mut bytes)
                });
                ensure!(
                    read.with_context(|| format!("cannot read {}", file.display()))?
                        <= MAX_SHEET_MIB << 20,
                    "a sheet is limited to {MAX_SHEET_MIB} MiB"
                );
                let (sheet, caller) = (
                    Sheet::parse(&bytes, place.path()).map_err(|why| anyhow!(why))?,
                    &place.operator(),
                );
                let probe =
                    StatusProbe::open(&drive, &place.data.data, folder.workers.extraction())?;
                let mut plans = sheet.plan(&drive, caller, |path| {
                    drive
                        .read(|reader| reader.find(path))?
                        .map_or(Ok(None), |found| probe.await_record(found.id))
                })?;
                if !dry_run {
                    sheet::apply(&drive, caller, &mut plans)?;
                }
                print_lines(sheet::report(&plans, &sheet.ignored, !dry_run))?;
                return Ok(u8::from(plans.iter().any(|plan| plan.problem.is_some())).into());
            }
        }
        Ok(ExitCode::SUCCESS)
    }
}

impl Folder {
    fn open(&self) -> anyhow::Result<Arc<Drive>> {
        let (drive, path) = (self.place.open_drive()?, self.place.path());
        ensure!(
            drive
                .read(|reader| reader.readable(&self.place.operator(), path))?
                .is_folder(),
            DriveError::IsFile(path.clone())
        );
        Ok(Arc::new(drive))
    }
}

fn assignment(text: &str) -> Result<Edit, String> {
    let (name, value) = text.split_once('=').ok_or("expected FIELD=VALUE")?;
    match Field::named(name).ok_or_else(|| format!("there is no field {name:?}"))? {
        Field::Tags => Ok(Edit::Tags(parse_comma_list(value))),
        field => field.set(value),
    }
}
