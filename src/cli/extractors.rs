//! `valise extractors` lists the extractors in the order they are tried.

use std::io::{self, Write};

use clap::Args;
use valise_ingest::registry::RegistryOverrides;

use super::config::Config;
use super::settings::DataSettings;

#[derive(Args)]
pub struct Extractors {
    #[arg(from_global)]
    config: Option<Config>,
    #[command(flatten)]
    data: DataSettings,
}

impl Extractors {
    pub fn run(self) -> anyhow::Result<()> {
        let adjustments = match self.data.has_drive()? {
            true => self
                .data
                .open_drive()?
                .read(valise_ingest::registry::read_overrides)?,
            false => RegistryOverrides::default(),
        };
        let registry = self
            .config
            .map(|config| config.registry)
            .unwrap_or_default();
        let mut out = io::stdout().lock();
        let mut row = |name: &str, kind: &str, state: &str, then: &str, reads: &str| {
            writeln!(out, "{name:<14} {kind:<9} {state:<6} {then:<9} {reads}")
        };
        row("NAME", "KIND", "STATE", "THEN", "READS")?;
        for extractor in registry.with_overrides(&adjustments).listing() {
            let then = if extractor.continues {
                "continue"
            } else {
                "stop"
            };
            row(
                &extractor.name,
                extractor.kind,
                if extractor.is_on { "on" } else { "off" },
                then,
                &extractor.reads,
            )?;
        }
        Ok(())
    }
}
