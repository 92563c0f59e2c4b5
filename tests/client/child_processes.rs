//! What child processes inherit, and how they are confined.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io;
use std::net::UdpSocket;
use std::os::unix::net::UnixListener;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

use seccompiler::{BpfProgram, SeccompAction, SeccompFilter};
use tempfile::TempDir;

use crate::registry::{config_folder, script_extractor, serve_with_config};
use crate::support::*;

const TITLE: &str = "<http://purl.org/dc/elements/1.1/title>";

/// Returns a command that runs the binary as if the kernel lacked this system call.
fn valise_without(call: libc::c_long) -> Command {
    let filter = SeccompFilter::new(
        BTreeMap::from([(call, Vec::new())]),
        SeccompAction::Allow,
        SeccompAction::Errno(libc::ENOSYS.cast_unsigned()),
        std::env::consts::ARCH.try_into().unwrap(),
    );
    let (filter, mut command) = (BpfProgram::try_from(filter.unwrap()).unwrap(), valise());
    let apply = move || seccompiler::apply_filter(&filter).map_err(|_| io::Error::last_os_error());
    // SAFETY: the closure only makes system calls.
    unsafe { command.pre_exec(apply) };
    command
}

fn config_flag(config: &TempDir) -> String {
    format!("--config={}", config.path().join("valise.toml").display())
}

#[test]
fn no_child_inherits_the_servers_files_or_environment() {
    let config = config_folder(&script_extractor("slow", "exec sleep 60", ""));
    for mut command in [valise(), valise_without(libc::SYS_close_range)] {
        // Whoever starts the server may also leak a file descriptor to it.
        let leak_fd = || {
            // SAFETY: this system call takes only integers.
            unsafe { libc::dup2(1, 77) };
            Ok(())
        };
        // SAFETY: the closure only makes a system call.
        unsafe { command.pre_exec(leak_fd) };
        command.env("AWS_SECRET_ACCESS_KEY", "hush");
        let server = TestServer::start_prepared(
            &[&config_flag(&config), "--allow-unconfined-programs"],
            |_| command,
        );
        server.user("demo").put("slow", "content");

        let proc_path =
            |child: i32, name: &str| Path::new("/proc").join(child.to_string()).join(name);
        let command_of = |child| fs::read(proc_path(child, "cmdline")).unwrap_or_default();
        let [program, worker] = [&b"sleep\0"[..], b"valise\0worker\0"].map(|start| {
            eventually("the child runs", || {
                (server.child_pids().into_iter())
                    .find(|child| command_of(*child).starts_with(start))
            })
        });
        let server_fd = |number| {
            fs::read_link(proc_path(
                server.pid().as_raw_pid(),
                &format!("fd/{number}"),
            ))
        };
        let leaked = server_fd(77).unwrap();
        for child in [program, worker] {
            let open = fs::read_dir(proc_path(child, "fd")).unwrap().flatten();
            let open = open.filter_map(|entry| fs::read_link(entry.path()).ok());
            let inherited = open.filter(|file| {
                *file == leaked
                    || (file.starts_with(server.data()) && *file != server.blob_path("content"))
            });
            assert_eq!(Vec::from_iter(inherited), [] as [&Path; 0]);
            let variables = fs::read_to_string(proc_path(child, "environ")).unwrap();
            assert!(!variables.contains("hush") && !variables.contains("VALISE"));
        }
        assert_eq!(
            fs::read_link(proc_path(worker, "cwd")).unwrap(),
            Path::new("/")
        );
    }
}

#[test]
fn without_landlock_a_program_runs_only_if_the_operator_allows_it() {
    let config = config_folder(&script_extractor(
        "a",
        &format!("echo '<> {TITLE} \"Ran\" .'"),
        "",
    ));
    let (config_flag, log) = (config_flag(&config), config.path().join("log"));
    let start = |flags: &[&str]| {
        let mut command = valise_without(libc::SYS_landlock_create_ruleset);
        command.stderr(File::create(&log).unwrap());
        let server = TestServer::start_prepared(flags, |_| command);
        let demo = server.user("demo");
        demo.put("a", "x").assert_status(201);
        let result = (
            demo.titles(),
            demo.metadata_values("a", "valise:message").concat(),
        );
        (result.0, result.1, fs::read_to_string(&log).unwrap())
    };

    let (titles, message, logged) = start(&[&config_flag]);
    assert_eq!(titles, NONE);
    assert_eq!(
        message,
        "the extractor a: it did not run, as this system has no Landlock to confine external \
         programs (see --allow-unconfined-programs)"
    );
    assert!(logged.contains("so they do not run"), "{logged}");

    let (titles, _, logged) = start(&[&config_flag, "--allow-unconfined-programs"]);
    assert_eq!(titles, ["Ran"]);
    assert!(
        logged.contains("with --allow-unconfined-programs they run"),
        "{logged}"
    );
}

#[test]
#[ignore = "needs Python, and Linux with Landlock"]
fn a_program_reaches_udp_and_unix_sockets_only_if_it_is_given_the_network() {
    let folder = TempDir::new().unwrap();
    let path = folder.path().join("socket");
    let (udp, _unix) = (
        UdpSocket::bind("127.0.0.1:0").unwrap(),
        UnixListener::bind(&path).unwrap(),
    );
    let (port, path) = (udp.local_addr().unwrap().port(), path.display());
    let attempts = format!(
        r#"try() {{ /usr/bin/python3 -c "from socket import *; $2" && echo "<> {TITLE} \"$1\" ."; true; }}
        try pair "socketpair()"
        try udp "socket(AF_INET, SOCK_DGRAM).sendto(b'x', ('127.0.0.1', {port}))"
        try unix "socket(AF_UNIX).connect('{path}')""#
    );
    let config = config_folder(
        &(script_extractor("plain", &attempts, "")
            + &script_extractor("given", &attempts, "network = true")),
    );
    let server = serve_with_config(config.path(), &[]);
    let demo = server.user("demo");
    demo.put("plain", "x").assert_status(201);
    demo.put("given", "x").assert_status(201);
    assert_eq!(demo.metadata_values("plain", "dc:title"), ["pair"]);
    assert_eq!(
        demo.metadata_values("given", "dc:title"),
        ["pair", "udp", "unix"]
    );
}
