//! The config file: defaults for the flags of `serve`, and the operator's extractors and resolvers.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Context;
use serde::Deserialize;
use toml::{Table, Value};
use valise_ingest::registry::{EntryConfig, Registry, as_text};
use valise_outbound::sponger::Resolvers;

#[derive(Clone, Debug)]
pub struct Config {
    /// The folder that relative paths in the file are resolved against.
    folder: PathBuf,
    settings: Table,
    pub registry: Arc<Registry>,
    pub resolvers: Resolvers,
}

#[derive(Deserialize)]
struct ConfigFile {
    #[serde(default)]
    extractor: Vec<EntryConfig>,
    #[serde(default)]
    resolvers: BTreeMap<String, String>,
    #[serde(flatten)]
    settings: Table,
}

impl Config {
    pub fn read(path: &Path) -> anyhow::Result<Self> {
        let file: ConfigFile = toml::from_str(&fs::read_to_string(path)?)?;
        let mut folder = std::path::absolute(path)?;
        folder.pop();
        Ok(Self {
            registry: Arc::new(Registry::new(file.extractor, &folder)?),
            resolvers: Resolvers::new(file.resolvers)?,
            settings: file.settings,
            folder,
        })
    }

    /// Converts each setting to the environment variable of the flag with the same name in
    /// `command`.
    pub fn variables(&self, command: &clap::Command) -> anyhow::Result<Vec<(OsString, OsString)>> {
        let variable = |(key, value): (&String, &Value)| {
            let flag = command
                .get_arguments()
                .find(|arg| arg.get_long() == Some(key));
            let (flag, name) = flag
                .and_then(|flag| Some((flag, flag.get_env()?)))
                .with_context(|| format!("{key:?} is not a setting; see `valise serve --help`"))?;
            let text = as_text(value).with_context(|| format!("cannot read the setting {key}"))?;
            let value = match flag.get_value_names() {
                Some([kind]) if kind == "FILE" || kind == "DIR" => self.folder.join(text).into(),
                Some([kind]) if kind == "PLACE" && !text.contains("://") => {
                    self.folder.join(text).into()
                }
                _ => text.into(),
            };
            Ok((name.to_owned(), value))
        };
        // An empty variable would be parsed as a list with one empty item.
        let is_set = |setting: &(&String, &Value)| {
            !["allow-fetch", "allow-origin"].contains(&setting.0.as_str())
                || setting.1.as_array().is_none_or(|items| !items.is_empty())
        };
        self.settings.iter().filter(is_set).map(variable).collect()
    }
}
