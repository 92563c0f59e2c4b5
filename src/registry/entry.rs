//! An `[[extractor]]` of the config file.

use std::collections::BTreeMap;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, bail, ensure};
use serde::Deserialize;
use wildmatch::WildMatch;

use super::program::Program;
use super::{Mapping, Step};
use crate::config::as_text;

#[derive(Default, Deserialize, PartialEq)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct WrittenEntry {
    pub name: String,
    enabled: Option<bool>,
    #[serde(default)]
    media_types: Vec<String>,
    #[serde(default)]
    urls: Vec<String>,
    #[serde(default, rename = "continue")]
    continues: bool,
    mapping: Option<PathBuf>,
    #[serde(default)]
    command: Vec<String>,
    #[serde(default)]
    options: toml::Table,
    #[serde(default)]
    keys: BTreeMap<String, String>,
    #[serde(default)]
    reads: Vec<PathBuf>,
    #[serde(default)]
    network: bool,
}

#[derive(Clone, Debug, Hash)]
pub struct Entry {
    pub name: String,
    pub enabled: bool,
    pub media_types: Vec<String>,
    pub urls: Vec<String>,
    /// Whether later extractors run too.
    pub continues: bool,
    pub step: Step,
}

impl WrittenEntry {
    /// For an entry that names a built-in extractor.
    pub(super) fn switches_on(self) -> anyhow::Result<bool> {
        let bare = Self {
            name: self.name.clone(),
            enabled: self.enabled,
            ..Self::default()
        };
        ensure!(
            self == bare,
            "that name is built in, and takes only `enabled`"
        );
        Ok(self.enabled.unwrap_or(true))
    }

    pub(super) fn check(self, folder: &Path) -> anyhow::Result<Entry> {
        ensure!(
            !self.media_types.is_empty() || !self.urls.is_empty(),
            "give `media-types` or `urls`; `valise extractors` lists the built-in names"
        );
        let enabled = self.enabled.unwrap_or(true);
        let step = match (&self.mapping, self.command.is_empty()) {
            (Some(path), true) => {
                let path = folder.join(path);
                let mapping = Mapping::read(self.name.clone(), File::open(&path));
                if let (Err(cause), true) = (&mapping.query, enabled) {
                    bail!("{}: {cause}", path.display());
                }
                Step::Mapping(mapping)
            }
            (None, false) => {
                let options = self.options.iter().map(|(name, value)| {
                    let text = as_text(value).with_context(|| format!("in the option {name}"))?;
                    Ok((name.clone(), text))
                });
                let mut program = Program {
                    name: self.name.clone(),
                    command: self.command,
                    folder: folder.to_owned(),
                    options: options.collect::<anyhow::Result<_>>()?,
                    keys: self.keys.into(),
                    reads: self.reads.iter().map(|it| folder.join(it)).collect(),
                    network: self.network,
                    version: Vec::new(),
                };
                if enabled {
                    program.find_files()?;
                }
                Step::Program(Arc::new(program))
            }
            _ => bail!("give either `command` or `mapping`"),
        };
        Ok(Entry {
            name: self.name,
            enabled,
            media_types: self.media_types,
            urls: self.urls,
            continues: self.continues,
            step,
        })
    }
}

impl Entry {
    /// Where both kinds of pattern are given, one of each must match.
    pub(super) fn reads(&self, media_type: &str, url: &str) -> bool {
        let any = |patterns: &[String], text| {
            let matches = |it: &String| WildMatch::new_case_insensitive(it).matches(text);
            patterns.is_empty() || patterns.iter().any(matches)
        };
        let can = !matches!(self.step, Step::Mapping(_)) || Mapping::reads(media_type);
        self.enabled && can && any(&self.media_types, media_type) && any(&self.urls, url)
    }
}
