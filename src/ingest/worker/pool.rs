//! The worker pool. It starts workers on demand, enforces timeouts, and stops idle workers.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Seek};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::Child;
use std::sync::Once;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use valise_rdf::outcome::Outcome;
use valise_rdf::terms::Triples;
use valise_system::memory;

use super::frames::{self, WorkerMessage};
use super::{COMMAND, Task, WorkerSettings, child_command, fd_passing};

const IDLE_TIMEOUT: Duration = Duration::from_secs(10);
const START_TIMEOUT: Duration = Duration::from_secs(60);

/// A pool of worker processes. It has no size limit, so callers must limit concurrent tasks.
pub struct WorkerPool {
    settings: WorkerSettings,
    idle: Mutex<Vec<(Worker, Instant)>>,
    tasks_started: AtomicU64,
}

struct Worker {
    process: Child,
    socket: BufReader<UnixStream>,
}

impl WorkerPool {
    pub fn new(settings: WorkerSettings) -> Self {
        Self {
            settings,
            idle: Mutex::default(),
            tasks_started: AtomicU64::new(0),
        }
    }

    pub fn settings(&self) -> &WorkerSettings {
        &self.settings
    }

    pub fn tasks_started(&self) -> u64 {
        self.tasks_started.load(Ordering::Relaxed)
    }

    /// Runs a task, and passes its triples to `receive` as they arrive. Problems with the file are
    /// reported in the outcome. `Err` comes from `receive`, or means that no worker could be
    /// started.
    pub fn run<E: From<io::Error>>(
        &self,
        task: &Task,
        receive: impl FnMut(Triples) -> Result<(), E>,
    ) -> Result<Outcome, E> {
        match task.open() {
            Ok(content) => self.run_on(task, &content, receive),
            Err(outcome) => Ok(*outcome),
        }
    }

    /// Runs a task that returns bytes instead of triples.
    pub fn run_for_bytes(&self, task: &Task) -> io::Result<(Vec<u8>, Outcome)> {
        let mut bytes = Vec::new();
        let outcome = self.run(task, |frame| {
            bytes.extend_from_slice(frame.as_bytes());
            io::Result::Ok(())
        })?;
        Ok((bytes, outcome))
    }

    /// Like [`Self::run`], but reads `content` instead of the task's file.
    pub fn run_on<E: From<io::Error>>(
        &self,
        task: &Task,
        mut content: &File,
        mut receive: impl FnMut(Triples) -> Result<(), E>,
    ) -> Result<Outcome, E> {
        let mut worker = self.assign(task, content)?;
        let mut time_left = self.settings.extraction_timeout;
        loop {
            let asked = Instant::now();
            let offset = content.stream_position().ok();
            match worker.read_message(time_left) {
                // The worker shares the file offset, so a pass that emits no triples still shows
                // progress.
                Ok(None) if task.kind.is_load() && content.stream_position().ok() != offset => {}
                Ok(None) => {
                    let message = self.timeout_message();
                    return Ok(Outcome::interrupted(task.media_type(), message));
                }
                Ok(Some(WorkerMessage::Triples(triples))) => {
                    // A load may be of any size, so its timeout applies only to time without
                    // progress.
                    if !task.kind.is_load() {
                        time_left = time_left.saturating_sub(asked.elapsed());
                    }
                    receive(triples)?;
                }
                Ok(Some(WorkerMessage::Done(outcome))) => {
                    if !outcome.interrupted {
                        self.idle.lock().push((worker, Instant::now()));
                    }
                    return Ok(outcome);
                }
                Err(error) => {
                    return Ok(Outcome::interrupted(
                        task.media_type(),
                        self.explain(&error, worker),
                    ));
                }
            }
        }
    }

    pub fn stop_idle(&self) {
        self.idle
            .lock()
            .retain(|(_, since)| since.elapsed() < IDLE_TIMEOUT);
    }

    fn assign(&self, task: &Task, content: &File) -> io::Result<Worker> {
        self.tasks_started.fetch_add(1, Ordering::Relaxed);
        loop {
            let idle = self.idle.lock().pop();
            let Some((worker, _)) = idle else { break };
            // This fails if the worker was killed while it was idle.
            if fd_passing::send(worker.socket.get_ref(), task, content).is_ok() {
                return Ok(worker);
            }
        }
        let worker = Worker::start(&self.settings)?;
        fd_passing::send(worker.socket.get_ref(), task, content)?;
        Ok(worker)
    }

    pub fn timeout_message(&self) -> String {
        let seconds = self.settings.extraction_timeout.as_secs_f64();
        format!("reading it passed the time limit of {seconds} s (--extraction-timeout)")
    }

    fn explain(&self, error: &io::Error, mut worker: Worker) -> String {
        if is_timeout(error) {
            return self.timeout_message();
        }
        let extraction_memory = self.settings.extraction_memory;
        match worker.stop() {
            Ok(status) if status.code() == Some(memory::OUT_OF_MEMORY_EXIT_CODE) => format!(
                "reading it passed the memory limit of {extraction_memory} MiB (--extraction-memory)"
            ),
            Ok(status) => format!("the process reading it crashed ({status})"),
            Err(_) => format!("the process reading it was lost: {error}"),
        }
    }
}

impl Worker {
    fn start(settings: &WorkerSettings) -> io::Result<Self> {
        let (ours, theirs) = UnixStream::pair()?;
        let process = child_command(COMMAND)?
            .arg(format!(
                "--extraction-memory={}",
                settings.extraction_memory
            ))
            .arg(format!(
                "--extraction-triples={}",
                settings.extraction_triples
            ))
            // Keep Ctrl-C from reaching the worker, or the parent would report a crash.
            .process_group(0)
            .stdin(OwnedFd::from(theirs))
            .spawn()?;
        ours.set_read_timeout(Some(START_TIMEOUT))?;
        let mut worker = Self {
            process,
            socket: BufReader::new(ours),
        };
        if let Some(cause) = frames::read_value::<Option<String>>(&mut worker.socket)? {
            static WARNED: Once = Once::new();
            WARNED.call_once(|| tracing::warn!("extractors run without a sandbox: {cause}"));
        }
        Ok(worker)
    }

    /// Reads the next message. Returns `None` on timeout.
    fn read_message(&mut self, time_left: Duration) -> io::Result<Option<WorkerMessage>> {
        if time_left.is_zero() {
            return Ok(None);
        }
        self.socket.get_ref().set_read_timeout(Some(time_left))?;
        match self.socket.fill_buf() {
            Err(error) if is_timeout(&error) => Ok(None),
            _ => WorkerMessage::read(&mut self.socket).map(Some),
        }
    }

    fn stop(&mut self) -> io::Result<std::process::ExitStatus> {
        self.process.kill()?;
        self.process.wait()
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        let _ = self.stop();
    }
}

fn is_timeout(error: &io::Error) -> bool {
    use io::ErrorKind::{TimedOut, WouldBlock};
    matches!(error.kind(), WouldBlock | TimedOut)
}
