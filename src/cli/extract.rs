//! `valise extract`

use std::fs::File;
use std::io::{self, BufWriter};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, ensure};
use clap::{Args, ValueEnum};
use oxrdf::{BlankNode, NamedNode, NamedOrBlankNode, Term, Triple};
use oxrdfio::{JsonLdProfileSet, RdfFormat};

use crate::outcome::{Outcome, Status};
use crate::registry::{Mapping, Plan, Step};
use crate::settings::WorkerSettings;
use crate::terms::Triples;
use crate::worker::Workers;
use crate::{address, describe, vocab};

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
                    triples
                        .decoded()
                        .map(|triple| with_blank_nodes_of(number, triple))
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

fn extract(
    workers: &Workers,
    file: &Path,
    mapping: Option<&Mapping>,
) -> anyhow::Result<(Triples, Outcome)> {
    ensure!(file.metadata()?.is_file(), "it is not a file");
    let path = std::path::absolute(file)?;
    let names: Vec<_> = path
        .iter()
        .skip(1)
        .map(|name| name.to_string_lossy())
        .collect();
    let iri = NamedNode::new_unchecked(format!("file://{}", address::encode_path(&names)));
    let media_type = valise_extractors::media_type(names.last().context("it has no name")?, None);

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
    let outcome = plan.run(workers, &path, iri.as_str(), |more| {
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

/// Labels are unique only within a file, and all files are printed as one document.
fn with_blank_nodes_of(file: usize, mut triple: Triple) -> Triple {
    let rename = |node: &mut BlankNode| {
        *node = BlankNode::new_unchecked(format!("f{file}_{}", node.as_str()));
    };
    if let NamedOrBlankNode::BlankNode(node) = &mut triple.subject {
        rename(node);
    }
    if let Term::BlankNode(node) = &mut triple.object {
        rename(node);
    }
    triple
}
