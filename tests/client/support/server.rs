//! Starts the `valise` binary as a server, and runs commands on its data directory.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdout, Command, ExitStatus, Output, Stdio};

use rustix::process::{Pid, Resource, Rlimit, Signal, kill_process, setrlimit};
use tempfile::TempDir;

use super::{Client, Storage};

/// Every server runs under these limits, so that a test fails if one of Valise's own limits does
/// not hold. The memory limit includes the stack that each query reserves.
const RESOURCE_LIMITS: [(Resource, u64); 2] = [(Resource::Data, 4 << 30), (Resource::Cpu, 300)];

/// The real binary on a loopback port of its own, with a data directory of its own.
pub struct TestServer {
    process: Child,
    stdout: BufReader<ChildStdout>,
    directory: TempDir,
    flags: Vec<String>,
    storage: Storage,
    /// The URL at which the server listens.
    pub address: String,
    /// The base URL of its graph names, which stays the same across restarts.
    pub base: String,
}

/// Returns a command that runs the binary with an environment of its own.
pub fn valise() -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_valise"));
    // Results must not depend on whether tesseract is installed.
    command.env_clear().env("VALISE_OCR_LANGUAGES", "off");
    command
}

/// Runs a command to its end, with `input` on its stdin.
pub fn run(command: &mut Command, input: &str) -> Output {
    let piped = command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
    let mut child = piped
        .spawn()
        .unwrap_or_else(|error| panic!("{piped:?}: {error}"));
    // A command that fails early may not read its input.
    let _ = child.stdin.take().unwrap().write_all(input.as_bytes());
    child.wait_with_output().unwrap()
}

impl TestServer {
    pub fn start() -> Self {
        Self::start_with(&[])
    }

    pub fn start_with(flags: &[&str]) -> Self {
        Self::start_on(Storage::from_env(), flags)
    }

    pub fn start_on(storage: Storage, flags: &[&str]) -> Self {
        Self::start_prepared_on(storage, flags, |_| {})
    }

    /// Starts a server on `storage`, after calling `prepare` with the path of its future data
    /// directory.
    pub fn start_prepared_on(
        storage: Storage,
        flags: &[&str],
        prepare: impl FnOnce(&Path),
    ) -> Self {
        let mut command = valise();
        command.envs(&storage.0);
        let mut server = Self::start_prepared(flags, |data| {
            prepare(data);
            command
        });
        server.storage = storage;
        server
    }

    /// Starts a server after calling `prepare` with the path of its future data directory.
    /// `prepare` returns the command that runs the binary.
    pub fn start_prepared(flags: &[&str], prepare: impl FnOnce(&Path) -> Command) -> Self {
        let directory = TempDir::new().unwrap();
        let mut flags: Vec<_> = flags.iter().map(|flag| (*flag).to_owned()).collect();
        let command = prepare(&directory.path().join("data"));
        let (process, stdout, address) = launch(command, &directory, &flags);
        let given = flags
            .iter()
            .find_map(|flag| flag.strip_prefix("--base-url="));
        let base = given.map_or(address.replace("127.0.0.1", "localhost"), str::to_owned);
        if given.is_none() {
            flags.push(format!("--base-url={base}"));
        }
        Self {
            process,
            stdout,
            directory,
            flags,
            storage: Storage::default(),
            address,
            base,
        }
    }

    /// Returns the flag that lets another server fetch from this one.
    pub fn allow_fetch_flag(&self) -> String {
        self.address.replace("http://", "--allow-fetch=")
    }

    pub fn data(&self) -> PathBuf {
        self.directory.path().join("data")
    }

    /// Returns a path for a test's own files, beside the data directory.
    pub fn temp_path(&self, name: &str) -> PathBuf {
        self.directory.path().join(name)
    }

    /// Backs this server up, and starts another on the backup with the same base URL.
    pub fn start_from_backup(&self) -> Self {
        Self::start_prepared(&[&format!("--base-url={}", self.base)], |data| {
            self.command(&["backup", data.to_str().unwrap()], "");
            valise()
        })
    }

    /// Returns the path of the blob that stores this content.
    pub fn blob_path(&self, content: impl AsRef<[u8]>) -> PathBuf {
        let hash = blake3::hash(content.as_ref()).to_string();
        // Tests damage the blob next, which its entry in the journal would undo.
        if let Ok(catalog) = rusqlite::Connection::open_with_flags(
            self.data().join("catalog.sqlite"),
            rusqlite::OpenFlags::SQLITE_OPEN_READ_WRITE,
        ) {
            let _ = catalog.execute("DELETE FROM blob_journal WHERE blob = ?1", [&hash]);
        }
        self.data().join("blobs").join(&hash[..2]).join(hash)
    }

    #[track_caller]
    pub fn assert_undamaged(&self) {
        let report = self.command(&["check"], "");
        assert_eq!(Vec::from_iter(report.lines().skip(1)), ["No damage found"]);
    }

    /// Returns a value from `/metrics`, given its name and labels.
    pub fn metric(&self, name: &str) -> u64 {
        let (page, start) = (
            self.admin().get("/metrics").text(),
            format!("valise_{name} "),
        );
        let value = page.lines().find_map(|line| line.strip_prefix(&start));
        value.expect(&page).parse().unwrap()
    }

    /// Waits until every file is indexed, including its full text.
    pub fn await_index(&self) {
        super::eventually("all is indexed", || {
            (self.metric("pending_resources") == 0).then_some(())
        });
    }

    pub fn pid(&self) -> Pid {
        Pid::from_child(&self.process)
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(self.pid(), signal).unwrap();
    }

    pub fn wait(&mut self) -> ExitStatus {
        self.process.wait().unwrap()
    }

    /// Kills the server with SIGKILL.
    pub fn kill(&mut self) {
        self.process.kill().unwrap();
        self.process.wait().unwrap();
    }

    /// Stops the server cleanly.
    pub fn stop(&mut self) {
        self.signal(Signal::TERM);
        assert!(self.process.wait().unwrap().success());
    }

    /// Kills the server and starts it on another port, so existing clients stop working.
    pub fn restart(&mut self) {
        self.kill();
        (self.process, self.stdout, self.address) =
            launch(self.cli(), &self.directory, &self.flags);
    }

    /// Like [`Self::restart`], but writes the log to a file.
    pub fn restart_logging_to(&mut self, log: &Path) {
        self.kill();
        let mut command = self.cli();
        command.stderr(fs::File::create(log).unwrap());
        (self.process, self.stdout, self.address) = launch(command, &self.directory, &self.flags);
    }

    /// Restarts the server with additional space-separated flags.
    pub fn restart_with(&mut self, flags: &str) {
        self.flags.extend(flags.split(' ').map(str::to_owned));
        self.restart();
    }

    /// Restarts the server under another base URL.
    pub fn restart_under(&mut self, base: &str) {
        self.flags.retain(|flag| !flag.starts_with("--base-url="));
        self.flags.push(format!("--base-url={base}"));
        self.base = base.to_owned();
        self.restart();
    }

    /// Reads the server's stdout up to the next line that starts with `start`.
    pub fn next_line_starting_with(&mut self, start: &str) -> String {
        (&mut self.stdout)
            .lines()
            .map(Result::unwrap)
            .find(|line| line.starts_with(start))
            .unwrap()
    }

    /// Returns a command that runs the binary on this server's drive.
    pub fn cli(&self) -> Command {
        let mut command = valise();
        command
            .envs(&self.storage.0)
            .env("VALISE_DATA", self.data());
        command
    }

    pub fn try_command(&self, arguments: &[&str], input: &str) -> Output {
        run(self.cli().args(arguments), input)
    }

    /// Runs a command that must succeed, and returns its stdout.
    #[track_caller]
    pub fn command(&self, arguments: &[&str], input: &str) -> String {
        let output = self.try_command(arguments, input);
        assert!(
            output.status.success(),
            "{}{}",
            String::from_utf8_lossy(&output.stdout),
            String::from_utf8_lossy(&output.stderr)
        );
        String::from_utf8(output.stdout).unwrap()
    }

    /// Runs `valise share` on a path, which is in demo's home unless it starts with a slash.
    #[track_caller]
    pub fn share(&self, path: &str, flags: &str) -> String {
        let path = self.anonymous().path(path);
        self.command(
            &Vec::from_iter(["share", &path].into_iter().chain(flags.split_whitespace())),
            "",
        )
    }

    /// Adds a user, whose password is the name.
    pub fn user(&self, name: &str) -> Client {
        self.command(
            &["user", "add", name, "--password-stdin"],
            &format!("{name}\n"),
        );
        self.signed_in(name)
    }

    pub fn signed_in(&self, name: &str) -> Client {
        Client::new(self, name).with_password(name, name)
    }

    pub fn admin(&self) -> Client {
        self.signed_in("admin")
    }

    /// Returns a client without credentials, whose relative paths are in demo's home.
    pub fn anonymous(&self) -> Client {
        Client::new(self, "demo")
    }

    /// Returns the ids of the server's child processes.
    pub fn child_pids(&self) -> Vec<i32> {
        let threads = fs::read_dir(format!("/proc/{}/task", self.process.id())).unwrap();
        let lists = threads
            .filter_map(|thread| fs::read_to_string(thread.ok()?.path().join("children")).ok());
        lists
            .collect::<String>()
            .split_whitespace()
            .map(|id| id.parse().unwrap())
            .collect()
    }

    /// Stops the workers once they are idle, so that the next write stays out of the index until
    /// [`Self::resume_workers`].
    pub fn freeze_workers(&self) {
        self.await_index();
        self.signal_children(Signal::STOP);
    }

    pub fn resume_workers(&self) {
        self.signal_children(Signal::CONT);
    }

    fn signal_children(&self, signal: Signal) {
        for child in self.child_pids().into_iter().filter_map(Pid::from_raw) {
            kill_process(child, signal).unwrap();
        }
    }

    pub fn threads_named(&self, name: &str) -> usize {
        let threads = fs::read_dir(format!("/proc/{}/task", self.process.id())).unwrap();
        let names =
            threads.filter_map(|thread| fs::read_to_string(thread.ok()?.path().join("comm")).ok());
        names
            .filter(|thread_name| thread_name.trim() == name)
            .count()
    }
}

impl Drop for TestServer {
    fn drop(&mut self) {
        self.kill();
    }
}

fn launch(
    mut command: Command,
    directory: &TempDir,
    flags: &[String],
) -> (Child, BufReader<ChildStdout>, String) {
    let set_limit = |(resource, max)| {
        let (current, maximum) = (Some(max), Some(max));
        Ok(setrlimit(resource, Rlimit { current, maximum })?)
    };
    // SAFETY: the closure only makes system calls.
    unsafe { command.pre_exec(move || RESOURCE_LIMITS.into_iter().try_for_each(set_limit)) };
    command.args(["serve", "--listen=127.0.0.1:0"]).args(flags);
    command
        .arg("--data")
        .arg(directory.path().join("data"))
        .env("VALISE_ADMIN_PASSWORD", "admin");
    let mut process = command.stdout(Stdio::piped()).spawn().unwrap();
    let mut stdout = BufReader::new(process.stdout.take().unwrap());
    let mut line = String::new();
    stdout.read_line(&mut line).unwrap();
    let address = line
        .trim()
        .strip_prefix("listening on ")
        .expect("the server starts")
        .to_owned();
    (process, stdout, address)
}
