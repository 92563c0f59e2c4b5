//! `valise check`

use std::io::{self, Write};
use std::process::ExitCode;

use clap::Args;

use crate::drive::Damage;
use crate::indexer;
use crate::settings::DataSettings;

#[derive(Args)]
pub struct Check {
    #[command(flatten)]
    data: DataSettings,
}

impl Check {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        let drive = self.data.open_existing_drive()?;
        let of_catalog = drive.read(|reader| reader.damage())?.into_iter();
        let mut findings = Vec::from_iter(
            of_catalog.map(|it| format!("the catalog is damaged, and needs a backup: {it}")),
        );
        if findings.is_empty() {
            findings = describe(with_progress("Checking", |it| drive.damaged_contents(it))?);
        }
        let of_index = indexer::damage_to_index(&self.data.data)?;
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

/// A line for each file that has lost something.
pub fn describe(damage: Vec<Damage>) -> Vec<String> {
    let lines = damage.iter().flat_map(|Damage { cause, users }| {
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
