//! `valise usage` shows what takes up a folder's space.

use bytesize::ByteSize;
use clap::Args;
use valise_rdf::outcome::counted;

use super::place::PathArgs;
use super::{print_lines, print_row};

#[derive(Args)]
pub struct Usage {
    #[command(flatten)]
    place: PathArgs,
    /// List the sets of identical files instead
    #[arg(long)]
    duplicates: bool,
}

impl Usage {
    pub fn run(self) -> anyhow::Result<()> {
        let (drive, caller, path) = (
            self.place.open_drive()?,
            &self.place.operator(),
            self.place.path(),
        );
        if self.duplicates {
            print_row(&["set", "bytes", "path"])?;
            for (number, set) in (1..).zip(drive.read(|reader| reader.duplicates(caller, path))?) {
                set.paths.iter().try_for_each(|path| {
                    print_row(&[&format!("{number}"), &set.size.to_string(), path.as_str()])
                })?;
            }
            return Ok(());
        }
        let used = drive.read(|reader| reader.space_used(caller, path))?;
        for part in &used.parts {
            print_row(&[
                &ByteSize(part.bytes).to_string(),
                &counted(part.files, "file"),
                part.path.as_str(),
            ])?;
        }
        let (versions, deleted) = used.history.unwrap_or_default();
        print_lines([format!(
            "{} in {}, {} in earlier versions, and {} in deleted files",
            ByteSize(used.bytes),
            counted(used.files, "file"),
            ByteSize(versions),
            ByteSize(deleted)
        )])
    }
}
