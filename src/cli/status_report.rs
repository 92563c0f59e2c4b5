//! Formats the indexing status of files: a line for each, and a count for each status.

use std::collections::BTreeMap;
use std::fmt;

use valise_indexer::FileReport;
use valise_rdf::outcome::{Status, counted};

use super::escape_controls;

#[derive(Default)]
pub struct StatusCounts(BTreeMap<String, u64>);

/// One file's status, as its description gives it.
pub struct StatusLine {
    pub path: String,
    /// The value of `valise:status`, or `scratch`.
    pub status: String,
    pub triples: Option<u64>,
    pub progress: Option<u64>,
    pub message: Option<String>,
    /// The value of `valise:validation`.
    pub validation: Option<String>,
}

impl StatusCounts {
    pub fn add(&mut self, status: &str, count: u64) {
        if count > 0 {
            *self.0.entry(status.to_owned()).or_default() += count;
        }
    }

    pub fn has(&self, status: Status) -> bool {
        self.0.contains_key(status.as_str())
    }
}

impl fmt::Display for StatusCounts {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let counts = self
            .0
            .iter()
            .map(|(status, count)| format!("{count} {status}"));
        match Vec::from_iter(counts).join(", ").as_str() {
            "" => f.write_str("no files"),
            counts => f.write_str(&escape_controls(counts)),
        }
    }
}

impl StatusLine {
    /// Creates the line for a scratch file, which has no description.
    pub fn for_scratch_file(path: String) -> Self {
        Self {
            path,
            status: "scratch".to_owned(),
            triples: None,
            progress: None,
            message: None,
            validation: None,
        }
    }

    pub fn is_invalid(&self) -> bool {
        self.validation
            .as_ref()
            .is_some_and(|verdict| !["valid", "untargeted"].contains(&verdict.as_str()))
    }

    pub fn needs_attention(&self) -> bool {
        self.is_invalid()
            || [Status::Failed, Status::Partial, Status::Pending]
                .iter()
                .any(|status| status.as_str() == self.status)
    }
}

impl From<FileReport> for StatusLine {
    fn from(
        FileReport {
            path,
            outcome,
            triples,
        }: FileReport,
    ) -> Self {
        let Some(outcome) = outcome else {
            return Self::for_scratch_file(path.to_string());
        };
        let is_pending = outcome.status == Status::Pending;
        Self {
            path: path.to_string(),
            status: outcome.status.as_str().to_owned(),
            triples: (!is_pending).then_some(triples),
            progress: is_pending.then_some(outcome.progress.into()),
            message: outcome.message,
            validation: outcome.validation.map(|report| report.verdict().to_owned()),
        }
    }
}

impl fmt::Display for StatusLine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let triples = self
            .triples
            .filter(|count| *count > 0)
            .map(|count| counted(count, "triple"));
        let progress = self.progress.map(|percent| format!("{percent}%"));
        let validation = self
            .validation
            .as_ref()
            .map(|verdict| format!("{verdict} by its shapes"));
        let details = [progress, triples, validation, self.message.clone()]
            .into_iter()
            .flatten();
        let line = [
            self.status.clone(),
            self.path.clone(),
            Vec::from_iter(details).join("; "),
        ];
        f.write_str(&escape_controls(line.join(": ").trim_end_matches(": ")))
    }
}
