//! Runs the extractors of one file in turn.

use std::io;
use std::path::Path;
use std::sync::Arc;

use serde::Serialize;
use valise_rdf::outcome::{Outcome, Status};
use valise_rdf::terms::Triples;

use super::Mapping;
use super::program::Program;
use crate::worker::{Task, TaskKind, WorkerPool};

#[derive(Clone, Debug, Serialize)]
pub enum ExtractionStep {
    Mapping(Mapping),
    Program(Arc<Program>),
    /// The built-in extractors, except the disabled ones named here.
    BuiltIn(Vec<String>),
}

pub struct ExtractionPlan {
    pub media_type: String,
    /// The `Content-Type` of a fetched file. Only a site's charset is trusted, because sync clients
    /// guess.
    pub served_type: Option<String>,
    pub steps: Vec<ExtractionStep>,
}

/// Returns the built-in extractors that may read a type, each with its version unless it is off.
pub fn built_in_versions(
    media_type: &str,
    switched_off: &[String],
) -> Vec<(&'static str, Option<u32>)> {
    let is_on = |name| !switched_off.iter().any(|off| off == name);
    let versions = valise_extractors::versions(Some(media_type)).into_iter();
    versions
        .map(|(name, version)| (name, is_on(name).then_some(version)))
        .collect()
}

impl ExtractionPlan {
    /// Returns all that the output depends on, for a file that has the type that it claims.
    pub fn version(&self) -> impl Serialize {
        let steps = self.steps.iter().map(|step| match step {
            ExtractionStep::BuiltIn(off) => Err(built_in_versions(&self.media_type, off)),
            configured => Ok(configured),
        });
        (&self.media_type, &self.served_type, Vec::from_iter(steps))
    }

    /// Returns whether the output depends on the file's IRI. If not, the plan can run with a
    /// placeholder IRI, and its triples serve every copy of the file.
    pub fn needs_url(&self) -> bool {
        self.steps.iter().any(|step| match step {
            ExtractionStep::Mapping(_) => true,
            ExtractionStep::Program(program) => program.needs_url(),
            ExtractionStep::BuiltIn(_) => false,
        })
    }

    pub fn has_program(&self) -> bool {
        self.steps.iter().any(
            |step| matches!(step, ExtractionStep::Program(program) if program.output.is_some()),
        )
    }

    /// Returns the programs that supply text instead of triples.
    pub fn text_programs(&self) -> impl Iterator<Item = &Program> {
        self.steps.iter().filter_map(|step| match step {
            ExtractionStep::Program(program) if program.output.is_none() => Some(&**program),
            _ => None,
        })
    }

    /// Returns the mapping through which a table or tree in a sink is loaded.
    pub fn into_first_mapping(self) -> Option<Mapping> {
        self.steps.into_iter().find_map(|step| match step {
            ExtractionStep::Mapping(mapping) => Some(mapping),
            _ => None,
        })
    }

    /// Runs each step like [`WorkerPool::run`]. After a failure, the caller must discard the triples.
    pub fn run<E: From<io::Error>>(
        &self,
        workers: &WorkerPool,
        content: &Path,
        iri: &str,
        mut receive: impl FnMut(Triples) -> Result<(), E>,
    ) -> Result<Outcome, E> {
        let mut so_far: Option<Outcome> = None;
        for step in &self.steps {
            let media_type = self.media_type.clone();
            let mut run = |kind| workers.run(&Task::new(content, iri, kind), &mut receive);
            let outcome = match step.clone() {
                ExtractionStep::BuiltIn(switched_off) => run(TaskKind::Extract {
                    media_type,
                    served_type: self.served_type.clone(),
                    switched_off,
                })?,
                ExtractionStep::Mapping(mapping) => run(TaskKind::Map {
                    media_type,
                    mapping,
                    in_sink: false,
                    tables: crate::sink::TableSettings::default()
                        .with_declared_type(self.served_type.as_deref()),
                })?,
                ExtractionStep::Program(program) => {
                    let Some(syntax) = program.output else {
                        continue;
                    };
                    let task = Task::new(content, iri, TaskKind::ReadOutput { media_type, syntax });
                    program.run(workers, &task, &mut receive)?
                }
            };
            // A built-in extractor that fails without being interrupted has emitted no triples.
            let is_harmless = matches!(step, ExtractionStep::BuiltIn(_)) && !outcome.interrupted;
            if outcome.status == Status::Failed && !is_harmless {
                return Ok(outcome);
            }
            so_far = Some(match so_far {
                Some(earlier) => merge_outcomes(earlier, outcome),
                None => outcome,
            });
        }
        Ok(so_far.unwrap_or_else(|| Outcome::new(Status::Unsupported, &self.media_type)))
    }
}

fn merge_outcomes(mut earlier: Outcome, later: Outcome) -> Outcome {
    match later.status {
        Status::Unsupported => return earlier,
        Status::Failed | Status::Partial => earlier.status = Status::Partial,
        _ => {}
    }
    earlier.media_type = later.media_type;
    earlier.add_to_message(later.message);
    earlier
}
