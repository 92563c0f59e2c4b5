//! `valise lint` checks local RDF files for errors and likely mistakes.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Context;
use clap::Args;
use valise_ingest::sink::{LoadSettings, OnError, Syntax};
use valise_ingest::worker::{Task, TaskKind, WorkerPool};
use valise_rdf::outcome::{Outcome, Status, counted};

use super::settings::ExtractionSettings;
use super::{escape_controls, file_iri};

#[derive(Args)]
pub struct Lint {
    /// RDF files, compressed or not
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Fail on warnings as well as errors
    #[arg(long)]
    strict: bool,
    #[command(flatten)]
    workers: ExtractionSettings,
}

impl Lint {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        let (workers, mut code) = (self.workers.extraction().workers(), ExitCode::SUCCESS);
        for file in &self.files {
            let say = |line: &str| {
                writeln!(
                    io::stdout(),
                    "{}",
                    escape_controls(&format!("{}: {line}", file.display()))
                )
            };
            let mut outcome = check(&workers, file)
                .unwrap_or_else(|error| Outcome::failed("", format!("{error:#}")));
            if let Status::Failed | Status::Unsupported = outcome.status {
                let cause = outcome
                    .message
                    .unwrap_or_else(|| "it holds no RDF".to_owned());
                (outcome.errors, outcome.skipped) = (vec![cause], 1);
            }
            (outcome.errors.iter()).try_for_each(|error| say(&format!("error: {error}")))?;
            (outcome.warnings.iter())
                .try_for_each(|warning| say(&format!("warning: {warning}")))?;
            let (errors, warnings) = (outcome.skipped, outcome.warnings.len() as u64);
            say(&format!(
                "{}, {}",
                counted(errors, "error"),
                counted(warnings, "warning")
            ))?;
            if errors > 0 || (self.strict && warnings > 0) {
                code = ExitCode::FAILURE;
            }
        }
        Ok(code)
    }
}

fn check(workers: &WorkerPool, file: &Path) -> anyhow::Result<Outcome> {
    let (iri, name) = file_iri(file)?;
    let syntax = Syntax::of_name(&name)
        .context("its extension is not that of a supported RDF syntax, such as .ttl or .nq.gz")?;
    let loading = LoadSettings {
        on_error: OnError::Skip,
        ..LoadSettings::plain(syntax)
    };
    let task = Task::new(file, iri.as_str(), TaskKind::Check(loading));
    workers.run(&task, |_| Ok(()))
}
