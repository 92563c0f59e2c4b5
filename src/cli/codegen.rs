//! `valise codegen` writes typed Python classes for a schema.

use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::anyhow;
use clap::Args;

use super::lint::read_schema;
use super::settings::ExtractionSettings;

#[derive(Args)]
pub struct Codegen {
    /// An RDF file with a schema in RDFS, OWL or SHACL
    schema: PathBuf,
    #[command(flatten)]
    workers: ExtractionSettings,
}

impl Codegen {
    pub fn run(self) -> anyhow::Result<()> {
        let triples = read_schema(&self.workers.extraction().workers(), &self.schema)?;
        let name = self
            .schema
            .file_name()
            .unwrap_or_default()
            .to_string_lossy();
        let module = valise_schema::python_module(&name, &triples)
            .map_err(|cause| anyhow!("{} cannot be used: {cause}", self.schema.display()))?;
        Ok(io::stdout().write_all(module.as_bytes())?)
    }
}
