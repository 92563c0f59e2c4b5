//! The main loop of a worker process. Its standard input is a socket to the parent.

use std::fs::File;
use std::io;
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::panic::{self, AssertUnwindSafe};
use std::sync::mpsc;
use std::{process, thread};

use rustix::process::Resource;
use valise_rdf::outcome::Outcome;
use valise_system::memory;

use super::run_task::run_task;
use super::sandbox::{self, lower_limit};
use super::{Task, WorkerSettings, fd_passing, frames};

pub fn serve_tasks(settings: &WorkerSettings) -> io::Result<()> {
    let mut parent = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    lower_limit(Resource::Core, 0)?;
    lower_limit(Resource::Data, u64::from(settings.extraction_memory) << 20)?;
    let tasks = listen(parent.try_clone()?);
    memory::exit_on_out_of_memory();
    frames::write_value(&mut parent, &sandbox::confine_thread().err())?;

    for (task, content) in tasks {
        let attempt = panic::catch_unwind(AssertUnwindSafe(|| {
            run_task(&task, &content, settings, &mut parent)
        }));
        let interrupted = |message| Outcome::interrupted(task.media_type(), message);
        let outcome = match attempt {
            Ok(Ok(outcome)) => outcome,
            Ok(Err(error)) => interrupted(format!("the file could not be read: {error}")),
            Err(_) => interrupted("the parser for this format crashed".to_owned()),
        };
        frames::write_value(&mut parent, &outcome)?;
    }
    Ok(())
}

/// Receives tasks on a separate thread, so that even a hung worker exits with its parent.
fn listen(parent: UnixStream) -> mpsc::Receiver<(Task, File)> {
    let (sender, tasks) = mpsc::channel();
    thread::spawn(move || {
        // The main thread reports to the parent if confinement fails.
        let _ = sandbox::confine_thread();
        while fd_passing::receive(&parent).is_ok_and(|task| sender.send(task).is_ok()) {}
        process::exit(0);
    });
    tasks
}
