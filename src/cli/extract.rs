//! `valise extract`

use std::io::{self, BufWriter};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, ensure};
use clap::{Args, ValueEnum};
use oxrdf::NamedNode;
use oxrdfio::{JsonLdProfileSet, RdfFormat};

use crate::outcome::{Outcome, Status};
use crate::settings::WorkerSettings;
use crate::terms::Triples;
use crate::worker::{Task, TaskKind, Workers};
use crate::{address, describe, vocab};

#[derive(Args)]
pub struct Extract {
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// The syntax to print
    #[arg(long, value_enum, default_value = "turtle")]
    format: Format,
    #[command(flatten)]
    workers: WorkerSettings,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    Turtle,
    Ntriples,
    Jsonld,
}

impl Extract {
    /// Goes on past a file that fails, and fails in the end.
    pub fn run(self) -> anyhow::Result<ExitCode> {
        let format = match self.format {
            Format::Turtle => RdfFormat::Turtle,
            Format::Ntriples => RdfFormat::NTriples,
            Format::Jsonld => RdfFormat::JsonLd {
                profile: JsonLdProfileSet::empty(),
            },
        };
        let workers = Workers::new(self.workers);
        let mut output = vocab::serializer(format).for_writer(BufWriter::new(io::stdout().lock()));
        let mut code = ExitCode::SUCCESS;
        for file in &self.files {
            let fault = match extract(&workers, file) {
                Ok((triples, outcome)) => {
                    triples
                        .decoded()
                        .try_for_each(|triple| output.serialize_triple(&triple))?;
                    outcome.message.filter(|_| outcome.status == Status::Failed)
                }
                Err(error) => Some(format!("{error:#}")),
            };
            if let Some(fault) = fault {
                eprintln!("valise: {}: {fault}", file.display());
                code = ExitCode::FAILURE;
            }
        }
        output
            .finish()?
            .into_inner()
            .map(drop)
            .map_err(io::Error::from)?;
        Ok(code)
    }
}

fn extract(workers: &Workers, file: &Path) -> anyhow::Result<(Triples, Outcome)> {
    ensure!(file.metadata()?.is_file(), "it is not a file");
    let path = std::path::absolute(file)?;
    let names: Vec<_> = path
        .iter()
        .skip(1)
        .map(|name| name.to_string_lossy())
        .collect();
    let iri = NamedNode::new_unchecked(format!("file://{}", address::encode_path(&names)));
    let media_type = valise_extractors::media_type(names.last().context("it has no name")?, None);

    let mut triples = Triples::default();
    let task = Task::new(&path, iri.as_str(), TaskKind::Extract { media_type });
    let outcome = workers.run(&task, |more| {
        triples.append(&more);
        io::Result::Ok(())
    })?;
    if outcome.status == Status::Failed {
        triples = Triples::default();
    }
    let count = triples.terms().count() as u64 / 3;
    describe::outcome(iri.as_ref(), &outcome, count, &mut triples);
    Ok((triples, outcome))
}
