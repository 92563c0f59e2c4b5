//! Runs an external program that reads a file, and writes RDF, text or a picture.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom};
use std::os::fd::OwnedFd;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, ExitStatus, Stdio};
use std::time::{Duration, Instant};
use std::{env, thread};

use anyhow::{Context, ensure};
use rustix::process::{Pid, Signal, WaitId, WaitIdOptions, kill_process_group, waitid};
use tempfile::{NamedTempFile, TempDir};
use valise_rdf::outcome::{Outcome, Status};
use valise_rdf::terms::Triples;

use super::Secrets;
use crate::sink::Syntax;
use crate::worker::{Confinement, Task, TaskKind, WorkerPool};

/// How much of the end of a failed program's standard error is reported.
const MAX_STDERR_CHARS: usize = 300;
const MAX_STDERR_BYTES: u64 = 64 << 10;

#[derive(Clone, Debug)]
pub struct Program {
    pub name: String,
    pub command: Vec<String>,
    /// The working directory, which is that of the config file.
    pub folder: PathBuf,
    pub options: BTreeMap<String, String>,
    pub keys: Secrets,
    pub reads: Vec<PathBuf>,
    pub network: bool,
    /// The syntax of the RDF that it writes, or `None` if it writes something else.
    pub output: Option<Syntax>,
    /// The hashes of the files that the command names, so that editing a script triggers
    /// re-extraction.
    pub version: Vec<blake3::Hash>,
}

/// Writes what the program's output depends on. That includes the names of its keys, but not their values.
impl serde::Serialize for Program {
    fn serialize<S: serde::Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        let Self {
            name,
            command,
            folder,
            options,
            keys,
            reads,
            network,
            output,
            version,
        } = self;
        let paths = Vec::from_iter(reads.iter().chain([folder]).map(|path| path.as_os_str()));
        let (keys, files) = (
            Vec::from_iter(keys.0.keys()),
            Vec::from_iter(version.iter().map(blake3::Hash::as_bytes)),
        );
        (name, command, options, paths, keys, network, output, files).serialize(to)
    }
}

impl Program {
    pub(super) fn find_files(&mut self) -> anyhow::Result<()> {
        let named = self
            .command
            .iter()
            .map(|argument| self.folder.join(argument));
        let named: Vec<_> = named.filter(|path| path.is_file()).collect();
        for path in &named {
            let mut hasher = blake3::Hasher::new();
            let read = File::open(path).and_then(|file| hasher.update_reader(file).map(drop));
            read.with_context(|| format!("cannot read {}", path.display()))?;
            self.version.push(hasher.finalize());
        }
        for path in &self.reads {
            ensure!(path.exists(), "{} does not exist", path.display());
        }
        let program = &self.command[0];
        let found = match program.contains('/') {
            true => Some(self.folder.join(program)).filter(|path| is_executable(path)),
            false => find_installed(program),
        };
        let found = found
            .with_context(|| format!("there is no program {program}, or it is not executable"))?;
        self.reads.extend(named.into_iter().chain([found]));
        Ok(())
    }

    pub fn needs_url(&self) -> bool {
        self.command.iter().any(|argument| argument == "{url}")
    }

    /// Returns a program that is installed on this system, or `None` if it is not.
    pub(super) fn installed(command: &[&str]) -> Option<Self> {
        Some(Self {
            name: command[0].to_owned(),
            reads: vec![find_installed(command[0])?],
            command: command
                .iter()
                .map(|argument| (*argument).to_owned())
                .collect(),
            folder: "/".into(),
            options: BTreeMap::new(),
            keys: Secrets(BTreeMap::new()),
            network: false,
            output: None,
            version: Vec::new(),
        })
    }

    /// Runs the program to its end, and returns what it wrote to `{picture}`, or else to its standard
    /// output. The inner `Err` says why it failed.
    pub(super) fn output_for(
        &self,
        workers: &WorkerPool,
        task: &Task,
        timeout: Duration,
    ) -> io::Result<Result<NamedTempFile, String>> {
        let mut output = NamedTempFile::new()?;
        let Started {
            mut running,
            scratch,
            mut stderr_file,
        } = match self.start(workers, task, output.reopen()?.into())? {
            Ok(started) => started,
            Err(cause) => return Ok(Err(cause)),
        };
        match running.wait_until(Instant::now() + timeout)? {
            Some(status) if status.success() => {}
            Some(status) => {
                return Ok(Err(format!(
                    "it ended with {status}{}",
                    self.stderr_tail(&mut stderr_file)?
                )));
            }
            None => {
                return Ok(Err(format!(
                    "it passed the time limit of {} s",
                    timeout.as_secs_f64()
                )));
            }
        }
        if self.command.iter().any(|argument| argument == "{picture}") {
            // A program numbers the files if there are several pictures. A link could lead anywhere.
            let written = fs::read_dir(scratch.path())?
                .flatten()
                .filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_file()));
            let Some(first) = written
                .map(|entry| entry.path())
                .min_by_key(|path| (path.as_os_str().len(), path.clone()))
            else {
                return Ok(Err("it made no picture".to_owned()));
            };
            io::copy(&mut File::open(first)?, &mut output)?;
        }
        Ok(Ok(output))
    }

    /// Runs a program that writes the text of a file. After a failure, the outcome says why.
    pub fn read_text(
        &self,
        workers: &WorkerPool,
        content: &Path,
        iri: &str,
        media_type: &str,
    ) -> io::Result<(Vec<u8>, Outcome)> {
        let text_task = |content, media_type: &str| {
            Task::new(
                content,
                iri,
                TaskKind::Text {
                    media_type: media_type.to_owned(),
                    switched_off: Vec::new(),
                },
            )
        };
        let task = text_task(content, media_type);
        match self.output_for(workers, &task, workers.settings().extraction_timeout)? {
            Ok(output) => workers.run_for_bytes(&text_task(output.path(), "text/plain")),
            Err(cause) => Ok((Vec::new(), self.failure(&task, &cause))),
        }
    }

    fn start(
        &self,
        workers: &WorkerPool,
        task: &Task,
        stdout: Stdio,
    ) -> io::Result<Result<Started, String>> {
        let (scratch, stderr_file) = (tempfile::tempdir()?, tempfile::tempfile()?);
        let content = std::path::absolute(&task.content)?;
        let confinement = Confinement {
            memory: workers.settings().extraction_memory,
            reads: self
                .reads
                .iter()
                .cloned()
                .chain([content.clone()])
                .collect(),
            writes: scratch.path().to_owned(),
            network: self.network,
            allow_unconfined: workers.settings().allow_unconfined_programs,
            command: self.arguments(task, &content, scratch.path()),
        };
        if let Err(cause) = confinement.check() {
            return Ok(Err(cause));
        }
        let process = confinement
            .launcher()?
            .current_dir(&self.folder)
            .env("PATH", search_path())
            .envs([("HOME", scratch.path()), ("TMPDIR", scratch.path())])
            .env("LANG", "C.UTF-8")
            .envs(self.options.iter().chain(&self.keys.0))
            .process_group(0)
            .stdin(File::open(&content)?)
            .stdout(stdout)
            .stderr(stderr_file.try_clone()?)
            .spawn()?;
        Ok(Ok(Started {
            running: ProcessGuard(process),
            scratch,
            stderr_file,
        }))
    }

    /// Runs a program that writes RDF. `task` names the file, and has a worker parse the output.
    pub(super) fn run<E: From<io::Error>>(
        &self,
        workers: &WorkerPool,
        task: &Task,
        receive: impl FnMut(Triples) -> Result<(), E>,
    ) -> Result<Outcome, E> {
        let (output, program_end) = io::pipe()?;
        let Started {
            scratch: _scratch,
            mut running,
            mut stderr_file,
        } = match self.start(workers, task, program_end.into())? {
            Ok(started) => started,
            Err(cause) => return Ok(self.failure(task, &cause)),
        };
        let deadline = Instant::now() + workers.settings().extraction_timeout;
        // Keep the pipe open, so that a program whose output was rejected does not appear to crash.
        let output = File::from(OwnedFd::from(output));
        let outcome = workers.run_on(task, &output, receive)?;
        let exit_deadline = match outcome.status {
            Status::Failed => Instant::now() + Duration::from_millis(100),
            _ => deadline,
        };
        let cause = match (running.wait_until(exit_deadline)?, &outcome.message) {
            (Some(status), _) if !status.success() => {
                format!(
                    "it ended with {status}{}",
                    self.stderr_tail(&mut stderr_file)?
                )
            }
            (_, Some(cause)) if outcome.status == Status::Failed => cause.clone(),
            (Some(_), _) => return Ok(outcome),
            (None, _) => workers.timeout_message(),
        };
        Ok(self.failure(task, &cause))
    }

    fn failure(&self, task: &Task, cause: &str) -> Outcome {
        let mut message = format!("the extractor {}: {cause}", self.name);
        self.keys.redact(&mut message);
        // Report an interruption, since what the program depends on may be fixed before a retry.
        Outcome::interrupted(task.media_type(), message)
    }

    /// Fills in the placeholders. Each is a whole argument, so no file name can become an option.
    fn arguments(&self, task: &Task, content: &Path, scratch: &Path) -> Vec<OsString> {
        let filled = self.command.iter().map(|argument| match argument.as_str() {
            "{file}" => content.into(),
            "{picture}" => scratch.join("picture.jpg").into(),
            "{url}" => (&task.iri).into(),
            "{media-type}" => task.media_type().into(),
            _ => argument.into(),
        });
        filled.collect()
    }

    fn stderr_tail(&self, stderr_file: &mut File) -> io::Result<String> {
        let start = stderr_file
            .metadata()?
            .len()
            .saturating_sub(MAX_STDERR_BYTES);
        stderr_file.seek(SeekFrom::Start(start))?;
        let mut bytes = Vec::new();
        stderr_file.take(MAX_STDERR_BYTES).read_to_end(&mut bytes)?;
        let mut text = String::from_utf8_lossy(&bytes).into_owned();
        // Redact before truncating, or part of a key could remain.
        self.keys.redact(&mut text);
        let text = text.split_whitespace().collect::<Vec<_>>().join(" ");
        let cut = text.char_indices().nth_back(MAX_STDERR_CHARS);
        Ok(match &text[cut.map_or(0, |(index, _)| index)..] {
            "" => String::new(),
            end => format!(": {end}"),
        })
    }
}

struct Started {
    running: ProcessGuard,
    scratch: TempDir,
    stderr_file: File,
}

fn find_installed(name: &str) -> Option<PathBuf> {
    env::split_paths(&search_path())
        .map(|directory| directory.join(name))
        .find(|path| is_executable(path))
}

fn is_executable(path: &Path) -> bool {
    path.metadata()
        .is_ok_and(|metadata| metadata.is_file() && metadata.permissions().mode() & 0o111 != 0)
}

fn search_path() -> OsString {
    env::var_os("PATH").unwrap_or_else(|| "/usr/local/bin:/usr/bin:/bin".into())
}

/// Kills the program and its process group when dropped.
struct ProcessGuard(Child);

impl ProcessGuard {
    /// Waits for the program to exit. Returns `None` if it is still running at the deadline.
    fn wait_until(&mut self, deadline: Instant) -> io::Result<Option<ExitStatus>> {
        while !self.has_ended()? {
            if Instant::now() >= deadline {
                return Ok(None);
            }
            thread::sleep(Duration::from_millis(2));
        }
        self.stop().map(Some)
    }

    /// Checks for exit without reaping, so that the pid still names the process group. Fails once
    /// the process has been reaped.
    fn has_ended(&self) -> io::Result<bool> {
        let peek = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
        Ok(waitid(WaitId::Pid(Pid::from_child(&self.0)), peek)?.is_some())
    }

    fn stop(&mut self) -> io::Result<ExitStatus> {
        if self.has_ended().is_ok() {
            let _ = kill_process_group(Pid::from_child(&self.0), Signal::KILL);
            self.0.kill()?;
        }
        self.0.wait()
    }
}

impl Drop for ProcessGuard {
    fn drop(&mut self) {
        let _ = self.stop();
    }
}
