//! Checks triples against shapes. They wait in a temporary file, which a worker then reads.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Seek};
use std::path::Path;

use valise_rdf::outcome::{Outcome, Status};
use valise_rdf::terms::Triples;
use valise_rdf::validation::Report;
use valise_schema::{Data, Rules};

use super::frames::{self, WorkerMessage};
use super::{Task, TaskKind, WorkerPool};
use crate::sink::{LoadSettings, Syntax};

const MAX_SCHEMA_MIB: usize = 64;
const FRAME_BYTES: usize = 64 << 10;

/// The triples of one file, on their way to be checked.
pub struct Validation {
    spool: File,
    frame: Triples,
    /// Whether the spool must be emptied before the next frame is written.
    is_cleared: bool,
}

impl Validation {
    pub fn new(folder: &Path) -> io::Result<Self> {
        Ok(Self {
            spool: tempfile::tempfile_in(folder)?,
            frame: Triples::default(),
            is_cleared: false,
        })
    }

    pub fn add(&mut self, add: impl FnOnce(&mut Triples)) -> io::Result<()> {
        add(&mut self.frame);
        if self.frame.size() < FRAME_BYTES {
            Ok(())
        } else {
            self.flush()
        }
    }

    pub fn clear(&mut self) {
        (self.frame, self.is_cleared) = (Triples::default(), true);
    }

    pub fn run(
        mut self,
        workers: &WorkerPool,
        iri: &str,
        rules: Vec<Rules>,
        max_findings: usize,
    ) -> io::Result<Report> {
        self.flush()?;
        self.spool.rewind()?;
        let task = Task::new(
            Path::new(""),
            iri,
            TaskKind::Validate {
                rules,
                max_findings,
            },
        );
        let outcome = workers.run_on(&task, &self.spool, |_| io::Result::Ok(()))?;
        Ok(outcome.validation.map_or_else(
            || Report::failed(outcome.message.unwrap_or_default()),
            |report| *report,
        ))
    }

    fn flush(&mut self) -> io::Result<()> {
        if std::mem::take(&mut self.is_cleared) {
            self.spool.set_len(0)?;
            self.spool.rewind()?;
        }
        frames::write_triples(&mut self.spool, &std::mem::take(&mut self.frame))
    }
}

/// Parses a schema. The inner `Err` says why it cannot be used.
pub fn read_schema(
    workers: &WorkerPool,
    file: &Path,
    iri: &str,
    syntax: Option<Syntax>,
) -> io::Result<Result<Triples, String>> {
    let Some(syntax) = syntax.filter(|syntax| !syntax.is_converted() || *syntax == Syntax::Json)
    else {
        return Ok(Err(
            "its extension is not that of an RDF syntax, such as .ttl".to_owned(),
        ));
    };
    let mut triples = Triples::default();
    let outcome = workers.run(
        &Task::new(file, iri, TaskKind::Load(LoadSettings::plain(syntax))),
        |more| {
            triples.append(&more);
            if triples.size() > MAX_SCHEMA_MIB << 20 {
                Err(io::Error::from(io::ErrorKind::FileTooLarge))
            } else {
                Ok(())
            }
        },
    );
    Ok(match outcome {
        Err(error) if error.kind() == io::ErrorKind::FileTooLarge => Err(format!(
            "its triples pass the limit of {MAX_SCHEMA_MIB} MiB"
        )),
        outcome => match outcome? {
            outcome if outcome.is_incomplete() => Err(outcome.message.unwrap_or_default()),
            _ => Ok(triples),
        },
    })
}

/// This runs in the worker.
pub(super) fn validate(
    spool: &File,
    iri: &str,
    rules: &[Rules],
    max_findings: usize,
    mut parent: &mut dyn io::Write,
) -> io::Result<Outcome> {
    let (mut spool, mut data) = (BufReader::new(spool), Data::default());
    while !spool.fill_buf()?.is_empty()
        && let WorkerMessage::Triples(triples) = WorkerMessage::read(&mut spool)?
    {
        data.add(&triples);
    }
    // If the parent has gone, the last message fails too.
    let report = data.validate(iri, rules, max_findings, &mut || {
        frames::write_bytes(&mut parent, &[]).unwrap_or_default()
    });
    Ok(Outcome {
        validation: Some(report.into()),
        ..Outcome::new(Status::Extracted, "")
    })
}
