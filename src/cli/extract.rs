//! `valise extract` prints the triples of local files, without a server.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::ensure;
use clap::{Args, ValueEnum};
use oxrdfio::RdfFormat;
use valise_http::exchange::JSON_LD;
use valise_ingest::describe;
use valise_ingest::registry::{ExtractionPlan, ExtractionStep, FileInfo, Registry};
use valise_ingest::worker::{Mapping, Task, TaskKind, WorkerPool};
use valise_rdf::outcome::{Outcome, Scan, Status, counted};
use valise_rdf::terms::{Triples, relabel};
use valise_rdf::vocab;

use super::settings::ExtractionSettings;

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
    /// Print the text that a search would find, without OCR, in place of the triples
    #[arg(long, conflicts_with_all = ["format", "mapping"])]
    text: bool,
    #[command(flatten)]
    workers: ExtractionSettings,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Format {
    #[value(alias = "ttl", alias = "n3")]
    Turtle,
    Ntriples,
    Jsonld,
    #[value(name = "rdf+xml")]
    RdfXml,
}

impl From<Format> for RdfFormat {
    fn from(format: Format) -> Self {
        match format {
            Format::Turtle => Self::Turtle,
            Format::Ntriples => Self::NTriples,
            Format::Jsonld => JSON_LD,
            Format::RdfXml => Self::RdfXml,
        }
    }
}

impl Extract {
    /// Prints each file's triples. It continues after a file fails, and then exits with an error.
    pub fn run(self) -> anyhow::Result<ExitCode> {
        if self.text {
            return self.print_texts();
        }
        let format = self.format.into();
        let mapping =
            (self.mapping).map(|path| Mapping::read(path.display().to_string(), File::open(path)));
        let extraction = self.workers.extraction();
        let workers = extraction.workers();
        let mut output = vocab::serializer(format).for_writer(BufWriter::new(io::stdout().lock()));
        let mut code = ExitCode::SUCCESS;
        for (number, file) in self.files.iter().enumerate() {
            let failure = match extract(&workers, &extraction.registry, file, mapping.as_ref()) {
                Ok((triples, outcome)) => {
                    for mut quad in triples.quads() {
                        // Labels are unique only within a file, and all are printed as one document.
                        relabel(&mut quad, |label| format!("f{number}_{label}"));
                        valise_rdf::xml::check_writable(&quad, format)?;
                        output.serialize_quad(&quad)?;
                    }
                    outcome.message.filter(|_| outcome.status == Status::Failed)
                }
                Err(error) => Some(format!("{error:#}")),
            };
            if let Some(failure) = failure {
                eprintln!("valise: {}: {failure}", file.display());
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

    /// Prints each file's text, and a form feed after it.
    fn print_texts(self) -> anyhow::Result<ExitCode> {
        let extraction = self.workers.extraction();
        let (workers, mut code) = (extraction.workers(), ExitCode::SUCCESS);
        for file in &self.files {
            let (_, mut outcome) = extract(&workers, &extraction.registry, file, None)?;
            let mut text = Vec::new();
            if outcome.status != Status::Failed {
                let kind = TaskKind::Text {
                    media_type: outcome.media_type,
                    switched_off: extraction.registry.switched_off.clone(),
                };
                (text, outcome) = workers.run_for_bytes(&Task::new(file, "", kind))?;
            }
            io::stdout().write_all(&[&text[..], b"\n\x0C"].concat())?;
            if let Some(Scan::Pages(pages)) = &outcome.scan {
                outcome.add_to_message(Some(format!(
                    "only OCR can read {}",
                    counted(pages.len() as u64, "page")
                )));
            }
            outcome
                .message
                .iter()
                .for_each(|gap| eprintln!("valise: {}: {gap}", file.display()));
            if outcome.status == Status::Failed {
                code = ExitCode::FAILURE;
            }
        }
        Ok(code)
    }
}

pub fn extract(
    workers: &WorkerPool,
    registry: &Registry,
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
            let steps = vec![ExtractionStep::Mapping(mapping.clone())];
            ExtractionPlan {
                media_type,
                served_type: None,
                steps,
            }
        }
        None => {
            let subject = FileInfo {
                media_type,
                url: iri.as_str(),
                transformations: &[],
            };
            registry.plan(subject, None)
        }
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
