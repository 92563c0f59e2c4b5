//! Runs PostgreSQL, SeaweedFS and Oxigraph on loopback, each in a temporary folder.

use std::fs::{self, File};
use std::net::{TcpListener, TcpStream};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command};

use rustix::process::{Pid, Signal, geteuid, kill_process};
use tempfile::TempDir;

use super::{Client, code_and_output, eventually, run};

const NOBODY: u32 = 65534;
pub const S3_KEYS: [(&str, &str); 2] = [
    ("AWS_ACCESS_KEY_ID", "valise"),
    ("AWS_SECRET_ACCESS_KEY", "only-for-tests"),
];

/// A third-party server, which can be stopped and started again on the same port.
pub struct Service {
    command: Command,
    process: Option<Child>,
    /// The signal that ends the server and its children immediately.
    signal: Signal,
    is_ready: Box<dyn Fn() -> bool + Send + Sync>,
    pub port: u16,
    pub folder: TempDir,
}

/// Picks a port for a server that cannot report which one it bound. The range is below the
/// ephemeral ports, so that no connection takes the port while its server is stopped.
pub fn free_port() -> u16 {
    let ports = std::iter::repeat_with(|| fastrand::u16(10_000..30_000));
    ports
        .take(100)
        .find(|port| TcpListener::bind(("127.0.0.1", *port)).is_ok())
        .unwrap()
}

impl Service {
    /// Starts PostgreSQL after calling `prepare` with its data folder. Its databases use English
    /// collation, not byte order.
    pub fn postgresql_prepared(prepare: impl FnOnce(&std::path::Path)) -> Self {
        let (folder, port) = (TempDir::new().unwrap(), free_port());
        let program = |name: &str| {
            let mut command = Command::new(postgresql_programs().join(name));
            if geteuid().is_root() {
                command.uid(NOBODY).gid(NOBODY);
            }
            command.current_dir(&folder).args(["-D", "."]);
            command
        };
        chown_to_nobody(folder.path());
        let settings = "--no-sync --auth=trust -U postgres -E UTF8 --locale=C --locale-provider=icu --icu-locale=en";
        let (code, output) = code_and_output(run(program("initdb").args(settings.split(' ')), ""));
        assert_eq!(code, 0, "{output}");
        prepare(folder.path());
        chown_to_nobody(folder.path());
        let mut command = program("postgres");
        command.args(["-h", "127.0.0.1", "-k", "", "-p", &port.to_string()]);
        let url = format!("postgres://postgres@127.0.0.1:{port}/postgres");
        let is_ready = move || postgres::Client::connect(&url, postgres::NoTls).is_ok();
        Self::launch(command, Signal::QUIT, is_ready, port, folder)
    }

    pub fn postgresql() -> Self {
        Self::postgresql_prepared(|_| {})
    }

    /// Starts SeaweedFS with the bucket `drive`.
    pub fn s3() -> Self {
        let (folder, port, filer) = (TempDir::new().unwrap(), free_port(), free_port());
        let mut command = Command::new("weed");
        let settings = "server -dir=. -ip=127.0.0.1 -ip.bind=127.0.0.1 -master.telemetry=false -s3 \
            -s3.port.iceberg=0 -master.volumeSizeLimitMB=1000 -volume.max=20 -volume.minFreeSpace=0 \
            -filer.localSocket=filer.socket -s3.localSocket=s3.socket";
        command
            .args(settings.split_whitespace())
            .current_dir(&folder)
            .envs(S3_KEYS);
        command.args([format!("-s3.port={port}"), format!("-filer.port={filer}")]);
        for name in
            "master.port master.port.grpc volume.port volume.port.grpc filer.port.grpc s3.port.grpc"
                .split(' ')
        {
            command.arg(format!("-{name}={}", free_port()));
        }
        // Storing a file makes the bucket, and shows that there is a volume for it.
        let filer = Client::at(&format!("http://127.0.0.1:{filer}"));
        let stores = move || filer.try_send("PUT", "/buckets/drive/first", &[0; 9000]);
        let is_ready =
            move || is_listening(port) && stores().is_ok_and(|response| response.status < 300);
        Self::launch(command, Signal::KILL, is_ready, port, folder)
    }

    /// Replaces the object at `s3://drive/…`, to simulate damage.
    pub fn overwrite(&self, url: &str, content: Vec<u8>) {
        let mut flags = self.command.get_args().filter_map(|flag| flag.to_str());
        let port = flags
            .find_map(|flag| flag.strip_prefix("-filer.port="))
            .unwrap();
        Client::at(&format!("http://127.0.0.1:{port}"))
            .put(&url.replace("s3://", "/buckets/"), content)
            .assert_status(201);
    }

    pub fn oxigraph() -> Self {
        let (folder, port) = (TempDir::new().unwrap(), free_port());
        let mut command = Command::new("oxigraph");
        command.args([
            "serve",
            "--location=store",
            &format!("--bind=127.0.0.1:{port}"),
        ]);
        command.current_dir(&folder);
        Self::launch(
            command,
            Signal::KILL,
            move || is_listening(port),
            port,
            folder,
        )
    }

    pub fn openid_provider() -> Self {
        let (folder, port) = (TempDir::new().unwrap(), free_port());
        let mut command = Command::new("oidc-provider-mock");
        command.args(["--require-nonce=true", &format!("--port={port}")]);
        Self::launch(
            command,
            Signal::KILL,
            move || is_listening(port),
            port,
            folder,
        )
    }

    pub fn url(&self) -> String {
        format!("http://127.0.0.1:{}", self.port)
    }

    pub fn start(&mut self) {
        let log = self.folder.path().join("log");
        let file = File::create(&log).unwrap();
        let command = self.command.stdout(file.try_clone().unwrap()).stderr(file);
        let process = command
            .spawn()
            .unwrap_or_else(|error| panic!("{command:?}: {error}"));
        let process = self.process.insert(process);
        eventually("a server is ready", || {
            assert_eq!(
                process.try_wait().unwrap(),
                None,
                "{}",
                fs::read_to_string(&log).unwrap()
            );
            (self.is_ready)().then_some(())
        });
    }

    /// Suspends the server and its children until the result is dropped.
    pub fn freeze(&self) -> Frozen {
        let parent = Pid::from_child(self.process.as_ref().unwrap());
        kill_process(parent, Signal::STOP).unwrap();
        let children = format!("/proc/{0}/task/{0}/children", parent.as_raw_pid());
        let children = fs::read_to_string(children).unwrap();
        let children = children
            .split_whitespace()
            .filter_map(|id| Pid::from_raw(id.parse().ok()?));
        let frozen = Frozen(children.chain([parent]).collect());
        frozen.signal(Signal::STOP);
        frozen
    }

    /// Stops the server without a clean shutdown.
    pub fn stop(&mut self) {
        if let Some(mut process) = self.process.take() {
            let _ = kill_process(Pid::from_child(&process), self.signal);
            process.wait().unwrap();
        }
    }

    fn launch(
        command: Command,
        signal: Signal,
        is_ready: impl Fn() -> bool + Send + Sync + 'static,
        port: u16,
        folder: TempDir,
    ) -> Self {
        let mut service = Self {
            command,
            process: None,
            signal,
            is_ready: Box::new(is_ready),
            port,
            folder,
        };
        service.start();
        service
    }
}

impl Drop for Service {
    fn drop(&mut self) {
        self.stop();
    }
}

pub struct Frozen(Vec<Pid>);

impl Frozen {
    fn signal(&self, signal: Signal) {
        for process in &self.0 {
            // A child may have exited.
            let _ = kill_process(*process, signal);
        }
    }
}

impl Drop for Frozen {
    fn drop(&mut self) {
        self.signal(Signal::CONT);
    }
}

fn is_listening(port: u16) -> bool {
    TcpStream::connect(("127.0.0.1", port)).is_ok()
}

/// Returns the folder of PostgreSQL's programs, which Debian keeps off the `PATH`.
fn postgresql_programs() -> PathBuf {
    let versions = fs::read_dir("/usr/lib/postgresql").into_iter().flatten();
    versions
        .map(|version| version.unwrap().path().join("bin"))
        .max()
        .unwrap_or_default()
}

/// Gives a folder to `nobody` if the tests run as root, because PostgreSQL will not run as root.
fn chown_to_nobody(folder: &std::path::Path) {
    for entry in walkdir::WalkDir::new(folder)
        .into_iter()
        .filter(|_| geteuid().is_root())
    {
        std::os::unix::fs::chown(entry.unwrap().path(), Some(NOBODY), Some(NOBODY)).unwrap();
    }
}
