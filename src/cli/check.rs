//! `valise check` looks for damage to the catalog, the content and the index.

use std::io::{self, Write};
use std::process::ExitCode;

use bytesize::ByteSize;
use clap::{Args, ValueEnum};
use valise_drive::{CheckReport, Damage, Drive};
use valise_rdf::outcome::counted;

use super::settings::DataSettings;

#[derive(Args)]
pub struct Check {
    /// Only handle orphans: blobs that were kept because an older catalog did not list them
    #[arg(long, value_name = "ACTION")]
    orphans: Option<OrphanAction>,
    #[command(flatten)]
    data: DataSettings,
}

#[derive(Clone, Copy, ValueEnum)]
enum OrphanAction {
    /// Print the location of each orphan
    List,
    /// Let the server remove them, after --blob-grace
    Release,
}

impl OrphanAction {
    fn run(self, drive: &Drive) -> anyhow::Result<()> {
        let (orphans, mut out) = (drive.orphans()?, io::stdout());
        match self {
            Self::List => (orphans.iter()).try_for_each(|orphan| writeln!(out, "{orphan}"))?,
            Self::Release => {
                drive.release_orphans()?;
                writeln!(out, "Released {}", counted(orphans.len() as u64, "orphan"))?;
            }
        }
        Ok(())
    }
}

impl Check {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        let drive = self.data.open_drive()?;
        if let Some(action) = self.orphans {
            return action.run(&drive).map(|()| ExitCode::SUCCESS);
        }
        let checked = with_progress("Checking", |progress| drive.check(progress))?;
        writeln!(
            io::stdout(),
            "Checked {}: {}",
            self.data.place(),
            counts(&checked)
        )?;
        if let count @ 1.. = drive.orphans()?.len() as u64 {
            let blobs = counted(count, "blob");
            writeln!(
                io::stdout(),
                "It keeps {blobs} that the catalog does not know; see --orphans"
            )?;
        }
        let mut findings = describe(&checked);
        let of_index = valise_indexer::find_index_damage(&self.data.data)?;
        findings.extend(
            of_index.map(|damage| format!("{damage}; the server rebuilds it when it next starts")),
        );
        if findings.is_empty() {
            writeln!(io::stdout(), "No damage found")?;
        }
        report(&findings)
    }
}

pub fn with_progress<T>(label: &'static str, work: impl FnOnce(&dyn Fn(u64, u64)) -> T) -> T {
    let bar = super::progress_bar(label, 0);
    let result = work(&|done, total| {
        bar.set_length(total);
        bar.set_position(done);
    });
    bar.finish_and_clear();
    result
}

pub fn counts(checked: &CheckReport) -> String {
    format!(
        "{}, {}, {} in {}",
        counted(checked.users, "user"),
        counted(checked.files, "file"),
        ByteSize(checked.bytes),
        counted(checked.blobs, "blob")
    )
}

/// Returns a line for each file with damaged content.
pub fn describe(checked: &CheckReport) -> Vec<String> {
    let lines = checked.damage.iter().flat_map(|Damage { cause, users }| {
        users.iter().map(move |user| match user.is_history {
            true => format!("{} (in its history): {cause}", user.path),
            false => format!("{}: {cause}", user.path),
        })
    });
    let mut lines: Vec<_> = lines.collect();
    lines.sort();
    lines
}

/// Prints the findings, and returns a failure code if there are any.
pub fn report(findings: &[String]) -> anyhow::Result<ExitCode> {
    for finding in findings {
        writeln!(io::stdout(), "{}", super::escape_controls(finding))?;
    }
    Ok(match findings {
        [] => ExitCode::SUCCESS,
        _ => ExitCode::FAILURE,
    })
}
