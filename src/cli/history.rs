//! `valise history` lists earlier versions of a file, and `valise restore` brings one back.

use std::io::{self, Write};

use clap::Args;
use jiff::Timestamp;
use valise_drive::WriteAction;

use super::place::PathArgs;

#[derive(Args)]
pub struct History {
    #[command(flatten)]
    place: PathArgs,
    /// List deleted scratch files too
    #[arg(long)]
    all: bool,
}

#[derive(Args)]
pub struct Restore {
    #[command(flatten)]
    place: PathArgs,
    /// The number that `valise history` gives [default: the newest]
    #[arg(long, value_name = "N")]
    version: Option<u64>,
}

impl History {
    pub fn run(self) -> anyhow::Result<()> {
        let place = &self.place;
        let drive = place.open_drive()?;
        let versions = drive.read(|reader| reader.history(&place.operator(), place.path()))?;
        let mut out = io::stdout().lock();
        writeln!(out, "version\tstate\tsince\tby\tauthor\tbytes\tpath")?;
        for version in versions
            .iter()
            .filter(|version| self.all || !version.is_scratch())
        {
            let state = if version.is_moved_away() {
                "moved"
            } else if version.is_deleted() {
                "deleted"
            } else {
                "replaced"
            };
            let since = Timestamp::from_second(version.ended)?;
            let by = version.ended_by.as_deref().unwrap_or_default();
            let author = version.author.as_deref().unwrap_or_default();
            let size = version
                .content
                .as_ref()
                .map_or("folder".to_owned(), |content| {
                    content
                        .if_written()
                        .map_or("updated".to_owned(), |content| content.size.to_string())
                });
            let path = super::escape_controls(version.path.as_str());
            writeln!(
                out,
                "{}\t{state}\t{since}\t{by}\t{author}\t{size}\t{path}",
                version.id
            )?;
        }
        drop(out);
        for edit in drive.read(|reader| reader.edits(&place.operator(), place.path(), true))? {
            let (author, changes) = (
                edit.author.unwrap_or_default(),
                edit.changes.describe().join("; "),
            );
            super::print_row(&[
                &edit.id.to_string(),
                "edited",
                &super::timestamp(edit.time),
                &author,
                &author,
                "",
                edit.path.as_str(),
                &changes,
            ])?;
        }
        Ok(())
    }
}

impl Restore {
    pub fn run(self) -> anyhow::Result<()> {
        let place = &self.place;
        let written = place.open_drive()?.restore(
            WriteAction::plain(&place.operator()),
            &place.location,
            self.version,
        )?;
        Ok(writeln!(
            io::stdout(),
            "{}",
            super::escape_controls(&written.restore_message(place.path()))
        )?)
    }
}
