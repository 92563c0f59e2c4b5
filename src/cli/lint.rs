//! `valise lint` checks local files for errors and likely mistakes, and against shapes or an ontology.

use std::env;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, anyhow};
use clap::{ArgGroup, Args};
use oxrdf::vocab::{rdf, rdfs};
use oxrdf::{Literal, NamedNode, TripleRef};
use oxrdfio::RdfFormat;
use valise_ingest::registry::Registry;
use valise_ingest::sink::{LoadSettings, OnError, Syntax};
use valise_ingest::worker::{self, Task, TaskKind, Validation, WorkerPool};
use valise_rdf::outcome::{Outcome, Status, counted};
use valise_rdf::terms::{Triples, relabel};
use valise_rdf::validation::Report;
use valise_rdf::vocab::{self, dcterms, foaf, sioc};
use valise_schema::Rules;

use super::settings::ExtractionSettings;
use super::{escape_controls, extract, file_iri};

const MAX_FINDINGS: usize = 10_000;

#[derive(Args)]
#[command(group = ArgGroup::new("rules").multiple(true))]
pub struct Lint {
    /// RDF files or tables, compressed or not; with --shapes or --schema, any files
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Fail on warnings as well as errors
    #[arg(long)]
    strict: bool,
    /// Also validate each file against these SHACL shapes
    #[arg(long, value_name = "FILE", group = "rules")]
    shapes: Vec<PathBuf>,
    /// Also report the cardinalities, domains and ranges of this RDFS or OWL schema that the data breaks
    #[arg(long, value_name = "FILE", group = "rules")]
    schema: Vec<PathBuf>,
    /// Put this IRI before the name of each column of a table, as the property `columns` does
    #[arg(long, value_name = "IRI", value_parser = |iri: &str| NamedNode::new(iri))]
    columns: Option<NamedNode>,
    /// Print SHACL validation reports in Turtle, and the usual lines to standard error
    #[arg(long, requires = "rules")]
    report: bool,
    #[command(flatten)]
    workers: ExtractionSettings,
}

impl Lint {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        let extraction = self.workers.extraction();
        let (workers, mut code) = (extraction.workers(), ExitCode::SUCCESS);
        let named = self
            .shapes
            .iter()
            .map(|file| (file, false))
            .chain(self.schema.iter().map(|file| (file, true)));
        let rules = named.map(|(file, is_ontology)| {
            Ok(Rules {
                name: file.display().to_string(),
                is_ontology,
                triples: read_schema(&workers, file)?.as_bytes().to_vec(),
            })
        });
        let rules: Vec<_> = rules.collect::<anyhow::Result<_>>()?;
        for (number, file) in self.files.iter().enumerate() {
            let say = |line: &str| {
                let line = escape_controls(&format!("{}: {line}", file.display()));
                if self.report {
                    writeln!(io::stderr(), "{line}")
                } else {
                    writeln!(io::stdout(), "{line}")
                }
            };
            let mut outcome = self
                .check(&workers, &extraction.registry, file, &rules)
                .unwrap_or_else(|error| Outcome::failed("", format!("{error:#}")));
            if outcome.validation.is_none()
                && let Status::Failed | Status::Unsupported = outcome.status
            {
                let cause = outcome
                    .message
                    .unwrap_or_else(|| "it holds no RDF".to_owned());
                (outcome.errors, outcome.skipped) = (vec![cause], 1);
            }
            (outcome.errors.iter()).try_for_each(|error| say(&format!("error: {error}")))?;
            (outcome.warnings.iter())
                .try_for_each(|warning| say(&format!("warning: {warning}")))?;
            let (mut errors, mut warnings) = (outcome.skipped, outcome.warnings.len() as u64);
            if let Some(report) = &outcome.validation {
                let remarks = remarks(report);
                let findings = report
                    .findings
                    .iter()
                    .map(|finding| (finding.is_mild, &finding.text));
                for (is_mild, text) in findings
                    .chain(report.failure.iter().map(|cause| (false, cause)))
                    .chain(remarks.iter().map(|remark| (true, remark)))
                {
                    say(&format!(
                        "{}: {text}",
                        if is_mild { "warning" } else { "error" }
                    ))?;
                }
                if report.unlisted() > 0 {
                    say(&format!(
                        "{} more findings are not listed",
                        report.unlisted()
                    ))?;
                }
                errors += report.violations + u64::from(report.failure.is_some());
                warnings += report.warnings + remarks.len() as u64;
                if self.report {
                    print_report(report, file, number)?;
                }
            }
            say(&format!(
                "{}, {}",
                counted(errors, "error"),
                counted(warnings, "warning")
            ))?;
            if errors > 0 || (self.strict && warnings > 0) {
                code = ExitCode::FAILURE;
            }
        }
        Ok(code)
    }

    fn check(
        &self,
        workers: &WorkerPool,
        registry: &Registry,
        file: &Path,
        rules: &[Rules],
    ) -> anyhow::Result<Outcome> {
        let (iri, name) = file_iri(file)?;
        let loading = Syntax::of_name(&name).map(|syntax| {
            let mut loading = LoadSettings {
                on_error: OnError::Skip,
                ..LoadSettings::plain(syntax)
            };
            loading.tables.namespace = self.columns.clone().map(NamedNode::into_string);
            loading
        });
        if rules.is_empty() {
            let loading = loading.context(
                "its extension is not that of a supported RDF syntax, such as .ttl or .nq.gz",
            )?;
            return workers.run(
                &Task::new(file, iri.as_str(), TaskKind::Check(loading)),
                |_| Ok(()),
            );
        }
        let mut validation = Validation::new(&env::temp_dir())?;
        let mut add = |more: Triples| validation.add(|triples| triples.append(&more));
        let mut outcome = match loading {
            Some(loading) => {
                workers.run(&Task::new(file, iri.as_str(), TaskKind::Load(loading)), add)?
            }
            None => {
                let (mut triples, outcome) = extract::extract(workers, registry, file, None)?;
                // These are the parts of a description that do not depend on a drive.
                [sioc::ITEM, foaf::DOCUMENT]
                    .into_iter()
                    .for_each(|class| triples.push(TripleRef::new(&iri, rdf::TYPE, class)));
                triples.push(TripleRef::new(&iri, rdfs::LABEL, &Literal::from(name)));
                triples.push(TripleRef::new(
                    &iri,
                    dcterms::EXTENT,
                    &Literal::from(file.metadata()?.len()),
                ));
                add(triples).map(|()| outcome)?
            }
        };
        if outcome.status != Status::Failed {
            outcome.validation = Some(
                validation
                    .run(workers, iri.as_str(), rules.to_vec(), MAX_FINDINGS)?
                    .into(),
            );
        }
        Ok(outcome)
    }
}

pub fn read_schema(workers: &WorkerPool, file: &Path) -> anyhow::Result<Triples> {
    let read = || {
        let (iri, name) = file_iri(file)?;
        worker::read_schema(workers, file, iri.as_str(), Syntax::of_name(&name))?
            .map_err(|cause| anyhow!(cause))
    };
    read().with_context(|| format!("{} cannot be used", file.display()))
}

fn remarks(report: &Report) -> Vec<String> {
    let is_vacuous = report.focus_nodes == 0 && report.is_valid();
    report
        .notes
        .iter()
        .cloned()
        .chain(is_vacuous.then(|| "no shape or class applies to anything in it".to_owned()))
        .collect()
}

fn print_report(report: &Report, file: &Path, number: usize) -> anyhow::Result<()> {
    let (mut triples, node) = (
        Triples::default(),
        NamedNode::new_unchecked(format!("{}?meta#report", file_iri(file)?.0.as_str())),
    );
    report.describe(node.as_ref(), &mut triples);
    let mut output =
        vocab::serializer(RdfFormat::Turtle).for_writer(io::BufWriter::new(io::stdout().lock()));
    for mut quad in triples.quads() {
        // Labels are unique only within a report, and all are printed as one document.
        relabel(&mut quad, |label| format!("f{number}_{label}"));
        output.serialize_quad(&quad)?;
    }
    Ok(output.finish()?.flush()?)
}
