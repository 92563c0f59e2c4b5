//! Parses and validates an `[[extractor]]` entry of the config file.

use std::collections::BTreeMap;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, bail, ensure};
use serde::Deserialize;
use wildmatch::WildMatch;

use super::program::Program;
use super::request_rules::RequestRules;
use super::{ExtractionStep, FileInfo, Mapping, Secrets};
use crate::sink::Syntax;

#[derive(Default, Deserialize, PartialEq)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct EntryConfig {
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
    output: Option<String>,
    #[serde(default)]
    transformations: Vec<String>,
    fetch: Option<String>,
    #[serde(default)]
    headers: BTreeMap<String, String>,
}

#[derive(Clone, Debug, serde::Serialize)]
pub struct ExtractorEntry {
    pub name: String,
    pub enabled: bool,
    pub media_types: Vec<String>,
    pub urls: Vec<String>,
    /// Whether later extractors run too.
    pub continues: bool,
    /// The GRDDL transformations that this entry implements.
    pub transformations: Vec<String>,
    /// The step to run, or `None` if the entry only rewrites requests.
    pub step: Option<ExtractionStep>,
    /// How a file was fetched does not affect how it is read.
    #[serde(skip)]
    pub request_rules: Option<RequestRules>,
}

impl EntryConfig {
    /// Returns whether an entry that names a built-in extractor enables it.
    pub(super) fn enables_built_in(self) -> anyhow::Result<bool> {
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

    pub(super) fn check(self, folder: &Path) -> anyhow::Result<ExtractorEntry> {
        ensure!(
            !self.media_types.is_empty()
                || !self.urls.is_empty()
                || !self.transformations.is_empty(),
            "give `media-types` or `urls`; `valise extractors` lists the built-in names"
        );
        let enabled = self.enabled.unwrap_or(true);
        let keys = Secrets(self.keys);
        let request_rules = (self.fetch.is_some() || !self.headers.is_empty())
            .then(|| {
                RequestRules::new(
                    &self.urls,
                    self.fetch.as_deref(),
                    &self.headers,
                    keys.clone(),
                )
            })
            .transpose()?;
        let step = match (&self.mapping, self.command.is_empty()) {
            (Some(path), true) => {
                let path = folder.join(path);
                let mapping = Mapping::read(self.name.clone(), File::open(&path));
                if let (Err(cause), true) = (&mapping.query, enabled) {
                    bail!("{}: {cause}", path.display());
                }
                Some(ExtractionStep::Mapping(mapping))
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
                    keys,
                    output: match self.output.as_deref() {
                        None | Some("turtle") => Some(Syntax::Turtle),
                        Some("rdf+xml") => Some(Syntax::RdfXml),
                        Some("text") => None,
                        Some(other) => {
                            bail!("`output` must be turtle, rdf+xml or text, not {other:?}")
                        }
                    },
                    reads: self.reads.iter().map(|path| folder.join(path)).collect(),
                    network: self.network,
                    version: Vec::new(),
                };
                if enabled {
                    program.find_files()?;
                }
                Some(ExtractionStep::Program(Arc::new(program)))
            }
            (None, true) if request_rules.is_some() => None,
            _ => bail!("give either `command` or `mapping`"),
        };
        Ok(ExtractorEntry {
            name: self.name,
            enabled,
            media_types: self.media_types,
            urls: self.urls,
            continues: self.continues || self.output.as_deref() == Some("text"),
            transformations: self.transformations,
            step,
            request_rules,
        })
    }
}

impl ExtractorEntry {
    /// Returns whether the entry applies to a file. If it has several kinds of pattern, one of each
    /// kind must match.
    pub(super) fn reads(
        &self,
        FileInfo {
            media_type,
            url,
            transformations,
        }: &FileInfo<'_>,
    ) -> bool {
        let any = |patterns: &[String], text: &str| {
            let matches = |pattern: &String| WildMatch::new_case_insensitive(pattern).matches(text);
            patterns.is_empty() || patterns.iter().any(matches)
        };
        let is_supported =
            !matches!(self.step, Some(ExtractionStep::Mapping(_))) || Mapping::reads(media_type);
        let is_named = self.transformations.is_empty()
            || self
                .transformations
                .iter()
                .any(|iri| transformations.contains(iri));
        self.enabled
            && is_supported
            && is_named
            && any(&self.media_types, media_type)
            && any(&self.urls, url)
    }
}

/// Formats a config file value as it would be typed on a command line.
pub fn as_text(value: &toml::Value) -> anyhow::Result<String> {
    Ok(match value {
        toml::Value::String(text) => text.clone(),
        toml::Value::Integer(number) => number.to_string(),
        toml::Value::Float(number) => number.to_string(),
        toml::Value::Boolean(truth) => truth.to_string(),
        toml::Value::Datetime(moment) => moment.to_string(),
        toml::Value::Array(items) => {
            let items: anyhow::Result<Vec<_>> = items.iter().map(as_text).collect();
            items?.join(",")
        }
        toml::Value::Table(_) => anyhow::bail!("expected a value, not a table"),
    })
}
