//! Runs one task inside a worker.

use std::fs::File;
use std::io::{self, Write};
use std::mem;

use oxrdf::{GraphNameRef, NamedNodeRef, QuadRef};
use valise_extractors::{Limits, Source};
use valise_rdf::outcome::{Outcome, Scan, Status};
use valise_rdf::terms::Triples;

use super::scans::PictureFacts;
use super::{Task, TaskKind, WorkerSettings, frames, links, mapping, previews, validation};
use crate::{published, sink};

const FRAME_BYTES: usize = 64 << 10;
/// During a check, an empty frame is sent after this many triples to show progress.
const TRIPLES_PER_HEARTBEAT: u64 = 10_000;

pub fn run_task(
    task: &Task,
    mut content: &File,
    settings: &WorkerSettings,
    mut parent: &mut dyn Write,
) -> io::Result<Outcome> {
    let mut limits = Limits::default();
    limits.triples = settings.extraction_triples;
    if let TaskKind::Extract { switched_off, .. } | TaskKind::Text { switched_off, .. } = &task.kind
    {
        limits.disabled_extractors.clone_from(switched_off);
    }
    if let TaskKind::Text { media_type, .. } = &task.kind {
        let body = valise_extractors::body(&mut content, media_type, &limits)?;
        frames::write_bytes(&mut parent, body.text.as_bytes())?;
        let scan = (!body.scanned_pages.is_empty()).then_some(Scan::Pages(body.scanned_pages));
        return Ok(Outcome {
            message: body.message,
            scan,
            ..Outcome::new(Status::Extracted, media_type)
        });
    }
    if let TaskKind::Derive { product, .. } = task.kind {
        let (bytes, outcome) = previews::derive(content, task.media_type(), product, &limits)?;
        frames::write_bytes(&mut parent, &bytes)?;
        return Ok(outcome);
    }
    if let TaskKind::Links(search) = &task.kind {
        let links = match links::find(content, &task.iri, search, &limits)? {
            Ok(links) => postcard::to_stdvec(&links).map_err(io::Error::other)?,
            Err(cause) => return Ok(Outcome::failed(task.media_type(), cause)),
        };
        frames::write_bytes(&mut parent, &links)?;
        return Ok(Outcome::new(Status::Extracted, task.media_type()));
    }
    if let TaskKind::Validate {
        rules,
        max_findings,
    } = &task.kind
    {
        return validation::validate(content, &task.iri, rules, *max_findings, parent);
    }
    if let TaskKind::Heading(syntax) = task.kind {
        let heading = sink::read_heading(content, &task.iri, syntax, &limits)?;
        frames::write_bytes(
            &mut parent,
            &postcard::to_stdvec(&heading).map_err(io::Error::other)?,
        )?;
        return Ok(Outcome::new(Status::Extracted, task.media_type()));
    }
    let mut output = Output {
        task,
        settings,
        parent,
        frame: Triples::default(),
        count: 0,
        bytes: 0,
        exceeded_limit: None,
        withheld: None,
    };
    let read = read(task, content, &limits, &mut |quad| output.push(quad));
    if let Some(limit) = output.exceeded_limit {
        let message = format!("its metadata passed the limit of {limit}");
        // The triples already sent must be discarded, as after a crash.
        return Ok(Outcome::interrupted(task.media_type(), message));
    }
    let mut outcome = read?;
    if output.frame.size() > 0 {
        frames::write_triples(&mut output.parent, &output.frame)?;
    }
    if outcome.status == Status::Loaded {
        let is_load = task.kind.is_load();
        let note = match &task.kind {
            TaskKind::Map { mapping, .. } if is_load && output.count == 0 => {
                Some(format!("the mapping {} matched nothing", mapping.name))
            }
            _ => output.withheld,
        };
        outcome.add_to_message(note);
        outcome.status = match outcome.message {
            _ if is_load => Status::Loaded,
            Some(_) => Status::Partial,
            None => Status::Extracted,
        };
    }
    Ok(outcome)
}

fn read(
    task: &Task,
    mut content: &File,
    limits: &Limits,
    emit: sink::Emit<'_>,
) -> io::Result<Outcome> {
    let (iri, media_type) = (task.iri.as_str(), task.media_type());
    match &task.kind {
        TaskKind::Load(loading) | TaskKind::Check(loading) => {
            sink::load(content, media_type, iri, loading, limits, emit)
        }
        TaskKind::Map {
            mapping, tables, ..
        } => mapping::map(content, media_type, iri, mapping, tables, limits, emit),
        TaskKind::ReadOutput { syntax, .. } => {
            Ok(match sink::parse_output(content, *syntax, iri, emit)? {
                Some(cause) => Outcome::failed(media_type, cause),
                None => Outcome::new(Status::Loaded, media_type),
            })
        }
        TaskKind::Text { .. }
        | TaskKind::Derive { .. }
        | TaskKind::Links(_)
        | TaskKind::Heading(_)
        | TaskKind::Validate { .. } => {
            unreachable!("it gives no triples")
        }
        TaskKind::Extract { served_type, .. } => {
            let source = Source::new(&mut content, "", NamedNodeRef::new_unchecked(iri))
                .with_declared_type(served_type.as_deref().or(Some(media_type)));
            let mut picture = PictureFacts::default();
            let report = valise_extractors::extract(source, limits, &mut |triple| {
                picture.note(triple);
                emit(triple.in_graph(GraphNameRef::DefaultGraph))
            })?;
            Ok(Outcome {
                scan: picture
                    .scan(&report.media_type)
                    .filter(|_| report.status == valise_extractors::Status::Extracted),
                message: report.message,
                ..Outcome::new(report.status.into(), &report.media_type)
            })
        }
    }
}

/// Sends triples to the parent, and enforces the limits on metadata.
struct Output<'a> {
    task: &'a Task,
    settings: &'a WorkerSettings,
    parent: &'a mut dyn Write,
    frame: Triples,
    count: u64,
    bytes: u64,
    exceeded_limit: Option<String>,
    /// A message about the first reserved triple that was dropped.
    withheld: Option<String>,
}

impl Output<'_> {
    fn push(&mut self, quad: QuadRef<'_>) -> io::Result<()> {
        self.count += 1;
        let kind = &self.task.kind;
        if !kind.is_load() {
            self.check_limits()?;
        }
        let file = NamedNodeRef::new_unchecked(&self.task.iri);
        let is_user_defined = !kind.is_load() && !matches!(kind, TaskKind::Extract { .. });
        if is_user_defined && published::is_reserved_triple(quad.into(), file) {
            let why = "was left out, because only the server may set it on a file";
            (self.withheld).get_or_insert_with(|| format!("{} {why}", quad.predicate));
            return Ok(());
        }
        let is_full = if let TaskKind::Check(_) = kind {
            self.count.is_multiple_of(TRIPLES_PER_HEARTBEAT)
        } else {
            self.frame.push_quad(quad);
            self.frame.size() >= FRAME_BYTES
        };
        if is_full {
            self.bytes += self.frame.size() as u64;
            frames::write_triples(&mut self.parent, &mem::take(&mut self.frame))?;
        }
        Ok(())
    }

    fn check_limits(&mut self) -> io::Result<()> {
        let (triples, memory) = (
            self.settings.extraction_triples,
            self.settings.extraction_memory,
        );
        self.exceeded_limit = Some(if self.count > triples {
            format!("{triples} triples (--extraction-triples)")
        } else if self.bytes > u64::from(memory) << 20 {
            format!("{memory} MiB (--extraction-memory)")
        } else {
            return Ok(());
        });
        Err(io::ErrorKind::QuotaExceeded.into())
    }
}
