//! The worker process itself. Its standard input is a socket to the parent.

use std::fs::File;
use std::io::{self, Write};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::panic::{self, AssertUnwindSafe};
use std::sync::mpsc;
use std::{process, thread};

use oxrdf::{NamedNodeRef, TripleRef};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use valise_extractors::{Limits, Source};

use super::{Task, TaskKind, frames, handover, sandbox};
use crate::outcome::Outcome;
use crate::settings::WorkerSettings;
use crate::terms::Triples;
use crate::{memory, sink};

const FRAME_BYTES: usize = 64 << 10;
/// While checking, an empty frame after this many triples shows that the work goes on.
const TRIPLES_BETWEEN_SIGNS_OF_LIFE: u64 = 10_000;

pub fn serve_tasks(settings: &WorkerSettings) -> io::Result<()> {
    let mut parent = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    lower_limit(Resource::Core, 0)?;
    lower_limit(Resource::Data, u64::from(settings.extraction_memory) << 20)?;
    let tasks = listen(parent.try_clone()?);
    memory::exit_when_exhausted();
    frames::write_value(&mut parent, &sandbox::confine_thread().err())?;
    let mut limits = Limits::default();
    limits.triples = settings.extraction_triples;

    for (task, content) in tasks {
        let attempt = panic::catch_unwind(AssertUnwindSafe(|| {
            perform(&task, &content, &limits, &mut parent)
        }));
        let interrupted = |message| Outcome::interrupted(task.media_type(), message);
        let outcome = match attempt {
            Ok(Ok(outcome)) => outcome,
            Ok(Err(error)) => interrupted(format!("the file could not be read: {error}")),
            Err(_) => interrupted("the reader of this format crashed".to_owned()),
        };
        frames::write_value(&mut parent, &outcome)?;
    }
    Ok(())
}

/// Listens on a thread of its own, so that even a hung worker ends with its parent.
fn listen(parent: UnixStream) -> mpsc::Receiver<(Task, File)> {
    let (sender, tasks) = mpsc::channel();
    thread::spawn(move || {
        // The other thread tells the parent if this fails.
        let _ = sandbox::confine_thread();
        while handover::receive(&parent).is_ok_and(|task| sender.send(task).is_ok()) {}
        process::exit(0);
    });
    tasks
}

fn lower_limit(resource: Resource, value: u64) -> io::Result<()> {
    let value = Some(
        getrlimit(resource)
            .current
            .map_or(value, |current| current.min(value)),
    );
    Ok(setrlimit(
        resource,
        Rlimit {
            current: value,
            maximum: value,
        },
    )?)
}

fn perform(
    task: &Task,
    mut content: &File,
    limits: &Limits,
    parent: &mut impl Write,
) -> io::Result<Outcome> {
    let (mut frame, mut count) = (Triples::default(), 0_u64);
    let mut emit = |triple: TripleRef<'_>| {
        count += 1;
        let full = if let TaskKind::Check(_) = task.kind {
            count.is_multiple_of(TRIPLES_BETWEEN_SIGNS_OF_LIFE)
        } else {
            frame.push(triple);
            frame.size() >= FRAME_BYTES
        };
        if full {
            frames::write_triples(parent, &std::mem::take(&mut frame))
        } else {
            Ok(())
        }
    };
    let outcome = match &task.kind {
        TaskKind::Load(syntax) | TaskKind::Check(syntax) => {
            sink::parse(content, *syntax, &task.iri, limits, &mut emit)?
        }
        TaskKind::Extract { media_type } => {
            let source = Source::new(&mut content, "", NamedNodeRef::new_unchecked(&task.iri));
            let source = source.with_declared_type(Some(media_type));
            let report = valise_extractors::extract(source, limits, &mut emit)?;
            Outcome {
                message: report.message,
                ..Outcome::new(report.status.into(), &report.media_type)
            }
        }
    };
    if frame.size() > 0 {
        frames::write_triples(parent, &frame)?;
    }
    Ok(outcome)
}
