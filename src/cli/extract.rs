//! `valise extract`

use std::fs::File;
use std::io::{self, BufWriter};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::ensure;
use clap::{Args, ValueEnum};
use oxrdfio::{JsonLdProfileSet, RdfFormat};

use crate::outcome::{Outcome, Status};
use crate::registry::{Mapping, Plan, Step};
use crate::settings::WorkerSettings;
use crate::terms::{Triples, relabel};
use crate::worker::Workers;
use crate::{describe, vocab};

#[derive(Args)]
pub struct Extract {
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// The syntax to print
    #[arg(long, value_enum, default_value = "turtle")]
    format: Format,
    /// Print only what this CONSTRUCT query makes of each file's generic RDF
    #[arg(long, value_name = "FILE.rq")]
    mapping: Option<PathBuf>,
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
        let mapping =
            (self.mapping).map(|it| Mapping::read(it.display().to_string(), File::open(it)));
        let workers = Workers::new(self.workers);
        let mut output = vocab::serializer(format).for_writer(BufWriter::new(io::stdout().lock()));
        let mut code = ExitCode::SUCCESS;
        for (number, file) in self.files.iter().enumerate() {
            let fault = match extract(&workers, file, mapping.as_ref()) {
                Ok((triples, outcome)) => {
                    for mut quad in triples.quads() {
                        // Labels are unique only within a file, and all are printed as one document.
                        relabel(&mut quad, |label| format!("f{number}_{label}"));
                        output.serialize_quad(&quad)?;
                    }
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

fn extract(
    workers: &Workers,
    file: &Path,
    mapping: Option<&Mapping>,
) -> anyhow::Result<(Triples, Outcome)> {
    let (iri, name) = super::file_iri(file)?;
    let media_type = valise_extractors::media_type(&name, None);

    let plan = match mapping {
        Some(mapping) => {
            ensure!(
                Mapping::reads(&media_type),
                "a mapping reads tables and trees, not {media_type}"
            );
            let steps = vec![Step::Mapping(mapping.clone())];
            Plan { media_type, steps }
        }
        None => workers
            .settings()
            .registry()
            .plan(media_type, iri.as_str(), None),
    };
    let mut triples = Triples::default();
    let outcome = plan.run(workers, file, iri.as_str(), |more| {
        triples.append(&more);
        io::Result::Ok(())
    })?;
    if outcome.status == Status::Failed {
        triples = Triples::default();
    }
    let count = triples.encoded().count() as u64;
    describe::outcome(iri.as_ref(), &outcome, count, &mut triples);
    Ok((triples, outcome))
}
