//! `valise export` writes part of the drive as plain files, with a manifest.

use std::collections::HashMap;
use std::fs::{self, DirBuilder, File};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::{Duration, SystemTime};

use anyhow::{Context, ensure};
use clap::Args;
use valise_drive::{Drive, Resource};
use valise_ingest::sink;
use valise_ingest::worker::WorkerPool;
use valise_rdf::outcome::counted;

use super::bagit;
use super::manifest::{self, Details, Manifest};
use super::place::PathArgs;
use super::settings::ExtractionSettings;

#[derive(Args)]
pub struct Export {
    #[command(flatten)]
    place: PathArgs,
    /// A folder that is new or empty
    #[arg(value_name = "DEST")]
    destination: PathBuf,
    /// Write a BagIt bag, with the files in its data/ folder
    #[arg(long)]
    bagit: bool,
    #[command(flatten)]
    workers: ExtractionSettings,
}

impl Export {
    /// Runs the export. It continues after a file fails, and then exits with an error.
    pub fn run(self) -> anyhow::Result<ExitCode> {
        let (drive, destination) = (self.place.open_drive()?, &self.destination);
        let (mut manifest, workers) = (Manifest::new(), self.workers.extraction().workers());
        let resources = self.list(&drive, &mut manifest)?;
        ensure!(
            !manifest.resources.contains_key(manifest::NAME),
            "the manifest would replace the file {}; export the folder above",
            manifest::NAME
        );
        create_folder(destination)
            .with_context(|| format!("cannot create {}", destination.display()))?;
        ensure!(
            fs::read_dir(destination)?.next().is_none(),
            "{} is not empty",
            destination.display()
        );
        let (top, payload) = (destination, destination.join(bagit::PAYLOAD));
        let destination = if self.bagit { &payload } else { top };
        create_folder(destination)?;
        manifest.write(create_file(&destination.join(manifest::NAME))?)?;

        let bar = super::progress_bar("Exporting", resources.len() as u64);
        let (mut files, mut code) = (0, ExitCode::SUCCESS);
        for (relative, resource) in bar.wrap_iter(resources.iter()) {
            match write(&drive, &workers, resource, &destination.join(relative)) {
                Ok(()) => files += u64::from(!resource.is_folder()),
                Err(error) => {
                    bar.suspend(|| eprintln!("valise: {}: {error:#}", resource.path));
                    code = ExitCode::FAILURE;
                }
            }
        }
        // Folder times are set last, since writing into a folder changes its time.
        for (relative, resource) in resources
            .iter()
            .filter(|(_, resource)| resource.is_folder())
        {
            File::open(destination.join(relative))?.set_modified(time(resource))?;
        }
        bar.finish_and_clear();
        if self.bagit {
            // A valid bag would hide that files are missing.
            ensure!(
                code == ExitCode::SUCCESS,
                "no bag was made, as some files could not be exported"
            );
            let files = resources
                .iter()
                .filter(|(_, resource)| !resource.is_folder())
                .map(|(relative, _)| relative.as_str());
            let source = valise_indexer::last_base_url(&self.place.data.data).iri(&resources[0].1);
            bagit::write_tag_files(top, files.chain([manifest::NAME]), source.as_str())?;
        }
        writeln!(
            io::stdout(),
            "Exported {} to {}",
            counted(files, "file"),
            top.display()
        )?;
        Ok(code)
    }

    /// Lists the resources in one transaction, each with its path relative to the destination, and
    /// fills the manifest.
    fn list(
        &self,
        drive: &Drive,
        manifest: &mut Manifest,
    ) -> anyhow::Result<Vec<(String, Resource)>> {
        Ok(drive.read(|reader| {
            let top = reader.readable(&self.place.operator(), self.place.path())?;
            let mut folders = HashMap::from([(Some(top.id), String::new())]);
            let beneath = reader.descendants(&top.path)?;
            let mut listed = vec![(
                if top.is_folder() {
                    String::new()
                } else {
                    top.name.clone()
                },
                top,
            )];
            for resource in beneath {
                let relative = format!("{}{}", folders[&resource.parent], resource.name);
                if resource.is_folder() {
                    folders.insert(Some(resource.id), format!("{relative}/"));
                }
                listed.push((relative, resource));
            }
            for (index, (relative, resource)) in listed.iter().enumerate() {
                let details = Details {
                    access: (index == 0).then(|| resource.access.clone()),
                    ..Details::of(resource, reader)?
                };
                manifest.resources.insert(relative.clone(), details);
            }
            Ok(listed)
        })?)
    }
}

fn write(
    drive: &Drive,
    workers: &WorkerPool,
    resource: &Resource,
    target: &Path,
) -> anyhow::Result<()> {
    let Some(content) = &resource.content else {
        return Ok(create_folder(target)?);
    };
    let content = sink::write_out(drive, workers, content)?;
    // On a case-insensitive disk two names may collide, and neither may be overwritten silently.
    let mut file = create_file(target)?;
    if let Err(error) = drive.copy_blob(&content.blob, &mut file) {
        // A damaged or partial file must not be mistaken for the real one.
        fs::remove_file(target)?;
        return Err(error.into());
    }
    file.set_modified(time(resource))?;
    Ok(())
}

/// Creates a private folder, since other accounts on the machine have no right to the exported
/// files.
fn create_folder(path: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(path)
}

pub fn create_file(path: &Path) -> io::Result<File> {
    let mut options = File::options();
    options.write(true).create_new(true).mode(0o600).open(path)
}

fn time(resource: &Resource) -> SystemTime {
    let distance = Duration::from_secs(resource.modified.unsigned_abs());
    match resource.modified < 0 {
        true => SystemTime::UNIX_EPOCH - distance,
        false => SystemTime::UNIX_EPOCH + distance,
    }
}
