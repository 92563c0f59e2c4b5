//! `valise check`

use std::io::{self, Write};
use std::process::ExitCode;

use bytesize::ByteSize;
use clap::{Args, ValueEnum};
use valise_drive::{CheckReport, Damage, Drive};
use valise_rdf::outcome::counted;

use super::settings::DataSettings;

#[derive(Args)]
pub struct Check {
    /// Only deal with the blobs that are kept because an older catalog did not know them
    #[arg(long, value_name = "ACTION")]
    orphans: Option<OrphanAction>,
    #[command(flatten)]
    data: DataSettings,
}

#[derive(Clone, Copy, ValueEnum)]
enum OrphanAction {
    /// Print where each is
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
        let survey = with_progress("Checking", |progress| drive.check(progress))?;
        writeln!(
            io::stdout(),
            "Checked {}: {}",
            self.data.place(),
            counts(&survey)
        )?;
        if let count @ 1.. = drive.orphans()?.len() as u64 {
            let blobs = counted(count, "blob");
            writeln!(
                io::stdout(),
                "It keeps {blobs} that the catalog does not know; see --orphans"
            )?;
        }
        let mut findings = describe(&survey);
        let of_index = valise_indexer::damage_to_index(&self.data.data)?;
        findings
            .extend(of_index.map(|it| format!("{it}; the server rebuilds it when it next starts")));
        if findings.is_empty() {
            writeln!(io::stdout(), "No damage found")?;
        }
        report(&findings)
    }
}

pub fn with_progress<T>(doing: &'static str, work: impl FnOnce(&dyn Fn(u64, u64)) -> T) -> T {
    let bar = super::progress_bar(doing, 0);
    let result = work(&|done, total| {
        bar.set_length(total);
        bar.set_position(done);
    });
    bar.finish_and_clear();
    result
}

pub fn counts(survey: &CheckReport) -> String {
    format!(
        "{}, {}, {} in {}",
        counted(survey.users, "user"),
        counted(survey.files, "file"),
        ByteSize(survey.bytes),
        counted(survey.blobs, "blob")
    )
}

/// A line for each file that has lost something.
pub fn describe(survey: &CheckReport) -> Vec<String> {
    let lines = survey.damage.iter().flat_map(|Damage { cause, users }| {
        users.iter().map(move |user| match user.is_history {
            true => format!("{} (in its history): {cause}", user.path),
            false => format!("{}: {cause}", user.path),
        })
    });
    let mut lines: Vec<_> = lines.collect();
    lines.sort();
    lines
}

/// Fails if there are any.
pub fn report(findings: &[String]) -> anyhow::Result<ExitCode> {
    for finding in findings {
        writeln!(io::stdout(), "{}", super::on_one_line(finding))?;
    }
    Ok(match findings {
        [] => ExitCode::SUCCESS,
        _ => ExitCode::FAILURE,
    })
}
