//! `valise extractors`

use std::io::{self, Write};

use clap::Args;

use crate::config::Config;
use crate::registry::Step;

#[derive(Args)]
pub struct Extractors {
    #[arg(from_global)]
    config: Option<Config>,
}

impl Extractors {
    pub fn run(self) -> io::Result<()> {
        let registry = self.config.map(|it| it.registry).unwrap_or_default();
        let mut out = io::stdout().lock();
        let mut row = |name: &str, kind: &str, state: &str, then: &str, reads: &str| {
            writeln!(out, "{name:<14} {kind:<9} {state:<6} {then:<9} {reads}")
        };
        let state = |enabled| if enabled { "on" } else { "off" };
        row("NAME", "KIND", "STATE", "THEN", "READS")?;
        for entry in &registry.entries {
            let kind = match entry.step {
                Step::Mapping(_) => "mapping",
                _ => "program",
            };
            let then = if entry.continues { "continue" } else { "stop" };
            let reads = [&entry.media_types[..], &entry.urls].concat().join(" ");
            row(&entry.name, kind, state(entry.enabled), then, &reads)?;
        }
        for (name, media_types) in valise_extractors::built_in() {
            let state = state(!registry.switched_off.iter().any(|it| it == name));
            row(name, "built-in", state, "stop", &media_types.join(" "))?;
        }
        Ok(())
    }
}
