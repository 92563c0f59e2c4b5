//! What an import copied, and what became of it.

use std::io::{self, Write};
use std::path::Path;
use std::process::ExitCode;
use std::sync::Arc;

use crate::cli::tally::{Tally, Verdict};
use crate::cli::{on_one_line, progress_bar};
use crate::drive::{Drive, ResourceId};
use crate::indexer::Onlooker;
use crate::outcome::counted;
use crate::registry::Extraction;

#[derive(Default)]
pub struct Summary {
    pub copied: Vec<ResourceId>,
    pub unchanged: Vec<ResourceId>,
    /// What could not be brought in.
    pub faults: Vec<String>,
    /// What was left out on purpose.
    pub notes: Vec<String>,
}

impl Summary {
    /// Waits for the index. A file that is stored but cannot be read is no failure of the import.
    pub fn report(
        self,
        drive: &Arc<Drive>,
        data: &Path,
        workers: Extraction,
    ) -> anyhow::Result<ExitCode> {
        let mut out = io::stdout();
        let copied = counted(self.copied.len() as u64, "file");
        writeln!(out, "{copied} copied, {} unchanged", self.unchanged.len())?;
        for line in self.notes.iter().chain(&self.faults) {
            eprintln!("valise: {}", on_one_line(line));
        }

        let onlooker = Onlooker::open(drive, data, workers)?;
        let files = [self.copied, self.unchanged].concat();
        let (bar, mut tally) = (
            progress_bar("Indexing", files.len() as u64),
            Tally::default(),
        );
        for id in bar.wrap_iter(files.into_iter()) {
            let Some(verdict) = onlooker.await_outcome(id)?.map(Verdict::from) else {
                continue;
            };
            tally.add(&verdict.status, 1);
            if verdict.needs_attention() {
                bar.suspend(|| writeln!(out, "{verdict}"))?;
            }
        }
        bar.finish_and_clear();
        writeln!(out, "{tally}")?;
        Ok(if self.faults.is_empty() {
            ExitCode::SUCCESS
        } else {
            ExitCode::FAILURE
        })
    }
}
