//! Tests that need another program, or files from outside the project. `.ci/run` runs them.

use std::process::Command;

use crate::docs::code_blocks;
use crate::support::*;

/// Runs a script as a user would paste it, and returns what it printed.
#[track_caller]
pub fn shell(server: &TestServer, script: &str) -> String {
    let mut bash = Command::new("bash");
    bash.args(["-e", "-o", "pipefail", "-c", script])
        .current_dir(server.temp_path(""));
    bash.env("VALISE_ADMIN_PASSWORD", "admin")
        .env("VALISE_DATA", server.data());
    let output = run(
        bash.env("HOME", server.temp_path("")).env("no_proxy", "*"),
        "",
    );
    let (out, errors) = (
        String::from_utf8_lossy(&output.stdout),
        String::from_utf8_lossy(&output.stderr),
    );
    assert!(output.status.success(), "{script}\n{out}\n{errors}");
    out.into_owned()
}

/// Runs one of the Python scripts in `tests/`, with the server's address and the binary as its arguments.
#[track_caller]
pub fn python(server: &TestServer, script: &str) -> String {
    let script = project_path("tests").join(script);
    shell(
        server,
        &format!(
            "python3 {} {} {}",
            script.display(),
            server.address,
            env!("CARGO_BIN_EXE_valise")
        ),
    )
}

#[test]
#[ignore = "needs curl"]
fn the_two_commands_printed_on_first_run_work() {
    let mut server = TestServer::start();
    let (upload, query) = (
        server.next_line_starting_with("curl "),
        server.next_line_starting_with("curl "),
    );

    assert!(shell(&server, &upload).starts_with("Loaded 1 triple"));
    let file = server.admin().iri("rdf_sink/hello.ttl");
    let expected = format!("file,thing,title\r\n{file},{file}#hello,\"Hello, Valise\"\r\n");
    assert_eq!(shell(&server, &query), expected);
}

#[test]
#[ignore = "needs curl"]
fn the_readmes_commands_print_what_it_shows() {
    let server = TestServer::start();
    std::os::unix::fs::symlink(project_path("fixtures"), server.temp_path("fixtures")).unwrap();
    let localize = |text: &str| {
        let text = text.replace("http://localhost:8890", &server.base);
        text.replace("target/release/valise", env!("CARGO_BIN_EXE_valise"))
    };

    let sessions = code_blocks("README.md", "console");
    assert!(!sessions.is_empty());
    for step in format!("\n{}", sessions.concat()).split("\n$ ").skip(1) {
        let step = localize(&step.replace("\\\n", ""));
        let (command, shown) = step.split_once('\n').unwrap_or((&step, ""));
        assert_eq!(
            shell(&server, command).replace('\r', "").trim(),
            shown.trim(),
            "{command}"
        );
    }
}

#[test]
#[ignore = "needs Python, and the corpus of real files beside the project"]
fn real_files_give_their_expected_values() {
    let mut check = Command::new(project_path("../shared/checks/corpus"));
    check
        .args(["--at-least", "99"])
        .current_dir(project_path(""));
    let output = run(check.env("VALISE", env!("CARGO_BIN_EXE_valise")), "");
    assert!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&[output.stdout, output.stderr].concat())
    );
}
