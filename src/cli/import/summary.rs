//! What an import copied, and what became of it.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Write};
use std::path::Path;
use std::process::ExitCode;
use std::sync::Arc;

use valise_drive::{Drive, DrivePath, GrantedRight, ResourceId};
use valise_indexer::StatusProbe;
use valise_ingest::registry::ExtractionConfig;
use valise_rdf::outcome::counted;

use super::Options;
use super::plan::Conflict;
use super::survey::Entry;
use crate::cli::status_report::{StatusCounts, StatusLine};
use crate::cli::{escape_controls, progress_bar};

/// Of scratch files with the same name, so many are listed.
const MAX_LISTED_PER_NAME: usize = 5;

#[derive(Default)]
pub struct Summary {
    copied: u64,
    unchanged: u64,
    files: Vec<ResourceId>,
    /// The scratch files that were copied, by name.
    scratch: BTreeMap<String, Vec<DrivePath>>,
    conflicts: Vec<(String, Conflict)>,
    /// A dry run lists these, so that they can be reviewed.
    published_files: Vec<DrivePath>,
    published_folders: u64,
    /// How many files `--public` would publish.
    pub held_back: u64,
    /// A message for each item that could not be imported.
    pub errors: Vec<String>,
    /// A message for each item or grant that was left out on purpose.
    pub notes: BTreeSet<String>,
}

impl Summary {
    /// A file has no `id` if a dry run would make it. `scratch` is its path, if it is a scratch file.
    pub fn add_file(
        &mut self,
        id: Option<ResourceId>,
        is_copied: bool,
        scratch: Option<&DrivePath>,
    ) {
        self.files.extend(id);
        self.copied += u64::from(is_copied);
        self.unchanged += u64::from(!is_copied);
        if let Some(path) = scratch.filter(|_| is_copied) {
            // A Mac leaves one of these beside every file.
            let is_sidecar = path.name().starts_with("._");
            let name = if is_sidecar { "._*" } else { path.name() };
            let alike = self.scratch.entry(name.to_owned()).or_default();
            alike.push(path.clone());
        }
    }

    pub fn add_published(&mut self, path: &DrivePath, is_file: bool) {
        self.published_files.extend(is_file.then(|| path.clone()));
        self.published_folders += u64::from(!is_file);
    }

    pub fn add_conflict(&mut self, entry: &Entry<'_>, conflict: Conflict) {
        let slash = if entry.item.content.is_none() {
            "/"
        } else {
            ""
        };
        let place = format!("{}{slash}", entry.location.path);
        self.conflicts.push((place, conflict));
    }

    pub fn note_withheld(&mut self, rights: &BTreeSet<GrantedRight>) {
        self.notes.extend(rights.iter().map(|right| {
            let grantee = right.grantee();
            format!("what is new is not shared with {grantee} where that was revoked on the drive")
        }));
    }

    /// Waits for the index. A file that is stored but cannot be read is no failure of the import.
    pub fn report(
        self,
        options: Options,
        drive: &Arc<Drive>,
        data: &Path,
        workers: ExtractionConfig,
    ) -> anyhow::Result<ExitCode> {
        let mut out = io::stdout();
        for line in self.lines(options) {
            writeln!(out, "{}", escape_controls(&line))?;
        }
        for line in self.notes.iter().chain(&self.errors) {
            eprintln!("valise: {}", escape_controls(line));
        }
        match options.dry_run {
            true => writeln!(out, "This was a dry run: nothing was changed")?,
            false if self.files.is_empty() => {}
            false => await_index(&StatusProbe::open(drive, data, workers)?, &self.files)?,
        }
        Ok(match self.errors.is_empty() && self.conflicts.is_empty() {
            true => ExitCode::SUCCESS,
            false => ExitCode::FAILURE,
        })
    }

    fn lines(&self, options: Options) -> Vec<String> {
        let copied = counted(self.copied, "file");
        let would = if options.dry_run { "would be " } else { "" };
        let mut lines = vec![format!(
            "{copied} {would}copied, {} unchanged",
            self.unchanged
        )];
        if !self.conflicts.is_empty() {
            lines[0] += &format!(", {}", counted(self.conflicts.len() as u64, "conflict"));
        }
        if options.public {
            let files = counted(self.published_files.len() as u64, "file");
            let folders = counted(self.published_folders, "folder");
            lines.push(format!("{files} and {folders} {would}published"));
            if options.dry_run {
                lines.extend(
                    self.published_files
                        .iter()
                        .map(|path| format!("public: {path}")),
                );
            }
        } else if self.held_back > 0 {
            let files = counted(self.held_back, "file");
            lines.push(format!(
                "{files} kept from the public; to publish, run this again with --public"
            ));
        }
        for (place, conflict) in &self.conflicts {
            lines.push(format!("conflict: {place}: {conflict}"));
        }
        if (self.conflicts.iter()).any(|(_, conflict)| conflict.yields_to_overwrite()) {
            lines
                .push("Conflicts are left as they are; --overwrite takes the source's side".into());
        }
        for (name, paths) in &self.scratch {
            let listed = paths.iter().take(MAX_LISTED_PER_NAME);
            lines.extend(listed.map(|path| format!("scratch: {path}")));
            if paths.len() > MAX_LISTED_PER_NAME {
                let more = paths.len() - MAX_LISTED_PER_NAME;
                lines.push(format!("scratch: {more} more named {name}"));
            }
        }
        if !self.scratch.is_empty() {
            lines.push(
                "Scratch files are hidden from other users, are not indexed and keep no earlier versions. \
                 Rename any that is real data, or take its pattern out of `valise serve --scratch`"
                    .into(),
            );
        }
        lines
    }
}

fn await_index(onlooker: &StatusProbe<'_>, files: &[ResourceId]) -> anyhow::Result<()> {
    let (mut out, mut status_counts) = (io::stdout(), StatusCounts::default());
    let bar = progress_bar("Indexing", files.len() as u64);
    for id in bar.wrap_iter(files.iter()) {
        let Some(status_line) = onlooker.await_outcome(*id)?.map(StatusLine::from) else {
            continue;
        };
        status_counts.add(&status_line.status, 1);
        if status_line.needs_attention() {
            bar.suspend(|| writeln!(out, "{status_line}"))?;
        }
    }
    bar.finish_and_clear();
    Ok(writeln!(out, "{status_counts}")?)
}
