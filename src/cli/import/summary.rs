//! What an import copied, and what became of it.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::path::Path;
use std::process::ExitCode;
use std::sync::Arc;

use crate::cli::{on_one_line, progress_bar};
use crate::drive::{Drive, ResourceId};
use crate::indexer::Onlooker;
use crate::outcome::Status;
use crate::settings::WorkerSettings;

#[derive(Default)]
pub struct Summary {
    pub copied: Vec<ResourceId>,
    pub unchanged: Vec<ResourceId>,
    /// What could not be brought in.
    pub faults: Vec<String>,
}

impl Summary {
    /// Waits for the index. A file that is stored but cannot be read is no failure of the import.
    pub fn report(
        self,
        drive: &Arc<Drive>,
        data: &Path,
        workers: WorkerSettings,
    ) -> anyhow::Result<ExitCode> {
        let mut out = io::stdout();
        writeln!(
            out,
            "{} {} copied, {} unchanged",
            self.copied.len(),
            if self.copied.len() == 1 {
                "file"
            } else {
                "files"
            },
            self.unchanged.len()
        )?;
        self.faults
            .iter()
            .for_each(|fault| eprintln!("valise: {}", on_one_line(fault)));

        let onlooker = Onlooker::open(drive, data, workers)?;
        let files = [self.copied, self.unchanged].concat();
        let (bar, mut counts) = (
            progress_bar("Indexing", files.len() as u64),
            BTreeMap::new(),
        );
        for id in bar.wrap_iter(files.into_iter()) {
            let Some((path, outcome)) = onlooker.await_outcome(id)? else {
                continue;
            };
            *counts.entry(outcome.status.word()).or_insert(0_u64) += 1;
            if let Status::Failed | Status::Partial = outcome.status {
                let line = format!(
                    "{}: {path}: {}",
                    outcome.status.word(),
                    outcome.message.unwrap_or_default()
                );
                bar.suspend(|| writeln!(out, "{}", on_one_line(&line)))?;
            }
        }
        bar.finish_and_clear();
        let counts: Vec<_> = counts
            .iter()
            .map(|(status, count)| format!("{count} {status}"))
            .collect();
        writeln!(out, "{}", counts.join(", "))?;
        Ok(if self.faults.is_empty() {
            ExitCode::SUCCESS
        } else {
            ExitCode::FAILURE
        })
    }
}
