//! `valise history` lists earlier versions of a file, and `valise restore` brings one back.

use std::io::{self, Write};

use clap::Args;
use jiff::Timestamp;
use valise_drive::Action;

use super::place::Place;

#[derive(Args)]
pub struct History {
    #[command(flatten)]
    place: Place,
    /// List deleted scratch files too
    #[arg(long)]
    all: bool,
}

#[derive(Args)]
pub struct Restore {
    #[command(flatten)]
    place: Place,
    /// The number that `valise history` gives [default: the newest]
    #[arg(long, value_name = "N")]
    version: Option<u64>,
}

impl History {
    pub fn run(self) -> anyhow::Result<()> {
        let place = &self.place;
        let versions = place
            .open_drive()?
            .read(|reader| reader.history(&place.operator(), place.path()))?;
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
                .map_or("folder".to_owned(), |content| content.size.to_string());
            let path = super::on_one_line(version.path.as_str());
            writeln!(
                out,
                "{}\t{state}\t{since}\t{by}\t{author}\t{size}\t{path}",
                version.id
            )?;
        }
        Ok(())
    }
}

impl Restore {
    pub fn run(self) -> anyhow::Result<()> {
        let place = &self.place;
        let written = place.open_drive()?.restore(
            Action::plain(&place.operator()),
            &place.location,
            self.version,
        )?;
        Ok(writeln!(
            io::stdout(),
            "{}",
            super::on_one_line(&written.restoration(place.path()))
        )?)
    }
}
