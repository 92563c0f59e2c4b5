//! Decides which extractors read a file, and in what order: its folder's mapping, then the entries
//! of the config file, then the built-in extractor for its format.

mod entry;
mod extraction;
pub mod folder_mapping;
mod ocr;
mod overrides;
mod plan;
mod program;
mod request_rules;
mod secrets;
pub mod thumbnails;

use std::collections::HashSet;
use std::path::Path;

use anyhow::{Context, ensure};
use serde::Serialize;

pub use entry::{EntryConfig, ExtractorEntry, as_text};
pub use extraction::ExtractionConfig;
pub use folder_mapping::{mapping_of, mapping_property};
pub use ocr::Ocr;
pub use overrides::{RegistryOverrides, read_overrides, update_overrides};
pub use plan::{ExtractionPlan, ExtractionStep, built_in_versions};
pub use request_rules::Rewrite;
pub use secrets::Secrets;

use crate::worker::Mapping;

#[derive(Debug, Default, Serialize)]
pub struct Registry {
    pub entries: Vec<ExtractorEntry>,
    /// The names of the disabled built-in extractors.
    pub switched_off: Vec<String>,
}

/// The facts about a file that decide which extractors read it.
pub struct FileInfo<'a> {
    /// The media type according to the file's name and upload.
    pub media_type: String,
    pub url: &'a str,
    /// The GRDDL transformations that the file names.
    pub transformations: &'a [String],
}

/// An extractor, as shown to users.
pub struct ExtractorInfo {
    pub name: String,
    pub kind: &'static str,
    pub is_on: bool,
    /// Whether later extractors run too.
    pub continues: bool,
    /// The media types, URL patterns and GRDDL transformations that it matches.
    pub reads: String,
}

impl Registry {
    pub fn new(written: Vec<EntryConfig>, folder: &Path) -> anyhow::Result<Self> {
        let (mut registry, mut names) = (Self::default(), HashSet::new());
        for entry in written {
            let name = entry.name.clone();
            ensure!(
                names.insert(name.clone()),
                "two extractors are named {name}"
            );
            let in_entry = || format!("in the extractor {name}");
            if !valise_extractors::built_in().any(|(built_in, _)| built_in == name) {
                let entry = entry.check(folder).with_context(in_entry)?;
                registry.entries.push(entry);
            } else if !entry.enables_built_in().with_context(in_entry)? {
                registry.switched_off.push(name);
            }
        }
        Ok(registry)
    }

    /// Applies administrators' overrides. An extractor that the config file disables stays
    /// disabled.
    pub fn with_overrides(&self, overrides: &RegistryOverrides) -> Self {
        let RegistryOverrides {
            switched_off,
            order,
        } = overrides;
        let mut entries = self.entries.clone();
        entries.sort_by_key(|entry| {
            order
                .iter()
                .position(|name| *name == entry.name)
                .unwrap_or(usize::MAX)
        });
        entries
            .iter_mut()
            .for_each(|entry| entry.enabled &= !switched_off.contains(&entry.name));
        let switched_off = self
            .switched_off
            .iter()
            .chain(switched_off)
            .cloned()
            .collect();
        Self {
            entries,
            switched_off,
        }
    }

    /// Lists the extractors in the order in which they are tried.
    pub fn listing(&self) -> Vec<ExtractorInfo> {
        let configured = self.entries.iter().map(|entry| ExtractorInfo {
            name: entry.name.clone(),
            kind: match entry.step {
                Some(ExtractionStep::Mapping(_)) => "mapping",
                Some(_) => "program",
                None => "request",
            },
            is_on: entry.enabled,
            continues: entry.continues,
            reads: [&entry.media_types[..], &entry.urls, &entry.transformations]
                .concat()
                .join(" "),
        });
        let built_in = valise_extractors::built_in().map(|(name, media_types)| ExtractorInfo {
            name: name.to_owned(),
            kind: "built-in",
            is_on: !self.switched_off.iter().any(|disabled| disabled == name),
            continues: false,
            reads: media_types.join(" "),
        });
        configured.chain(built_in).collect()
    }

    /// Chooses the steps for a file. The folder's mapping, if given, must support the file's type.
    pub fn plan(&self, subject: FileInfo<'_>, folder_mapping: Option<Mapping>) -> ExtractionPlan {
        let mut steps: Vec<_> = folder_mapping
            .map(ExtractionStep::Mapping)
            .into_iter()
            .collect();
        let reading = self
            .entries
            .iter()
            .filter(|entry| entry.step.is_some() && entry.reads(&subject));
        let mut reading = reading.inspect(|entry| steps.extend(entry.step.clone()));
        if reading.all(|entry| entry.continues) {
            steps.push(ExtractionStep::BuiltIn(self.switched_off.clone()));
        }
        ExtractionPlan {
            media_type: subject.media_type,
            served_type: None,
            steps,
        }
    }

    /// Returns how the first entry that matches `url` rewrites its request. `Err` says why the URL
    /// cannot be used.
    pub fn rewrite_request(&self, url: &str) -> Result<Option<Rewrite<'_>>, String> {
        let enabled = self.entries.iter().filter(|entry| entry.enabled);
        let mut rewriters = enabled.filter_map(|entry| entry.request_rules.as_ref());
        let first = rewriters.find_map(|rewriter| rewriter.rewrite(url).transpose());
        first.transpose()
    }

    fn has_program(&self) -> bool {
        (self.entries.iter())
            .any(|entry| entry.enabled && matches!(entry.step, Some(ExtractionStep::Program(_))))
    }

    pub fn has_transformation(&self, iri: &String) -> bool {
        (self.entries.iter()).any(|entry| entry.enabled && entry.transformations.contains(iri))
    }
}
