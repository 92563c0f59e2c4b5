//! Backups, and catalogs that are lost or older than their content.

mod restoring;

use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::os::unix::fs::MetadataExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use tempfile::TempDir;

use crate::support::*;

const CATALOG: [&str; 3] = ["catalog.sqlite", "catalog.sqlite-wal", "catalog.sqlite-shm"];
const SERVE: [&str; 2] = ["serve", "--listen=127.0.0.1:0"];

fn as_str(path: &Path) -> &str {
    path.to_str().unwrap()
}

fn run_on(data: &Path, arguments: &[&str]) -> (i32, String) {
    run_expecting_exit(valise().args(arguments).arg("--data").arg(data))
}

/// Runs a command, and returns its exit code and output. If it starts a server, the server is
/// killed and the test fails instead of hanging.
fn run_expecting_exit(command: &mut Command) -> (i32, String) {
    if command
        .get_args()
        .next()
        .is_none_or(|first| first != "serve")
    {
        return code_and_output(run(command, "password"));
    }
    let piped = command.stdout(Stdio::piped()).stderr(Stdio::piped());
    let (mut server, mut line) = (piped.spawn().unwrap(), String::new());
    BufReader::new(server.stdout.take().unwrap())
        .read_line(&mut line)
        .unwrap();
    if !line.is_empty() {
        server.kill().unwrap();
    }
    let output = server.wait_with_output().unwrap();
    assert_eq!(line, "", "the server started");
    code_and_output(output)
}

#[track_caller]
fn assert_fails_with((code, printed): (i32, String), expected: &str) {
    assert!(code == 1 && printed.contains(expected), "{code}: {printed}");
}

#[track_caller]
fn assert_succeeds_with((code, printed): (i32, String), expected: &str) {
    assert!(code == 0 && printed.contains(expected), "{code}: {printed}");
}

fn back_up(server: &TestServer, name: &str) -> PathBuf {
    let backup = server.temp_path(name);
    server.command(&["backup", as_str(&backup)], "");
    backup
}

fn blob_in(directory: &Path, server: &TestServer, content: &str) -> PathBuf {
    directory.join(
        server
            .blob_path(content)
            .strip_prefix(server.data())
            .unwrap(),
    )
}

fn blobs_of(directory: &Path) -> Vec<PathBuf> {
    let entries = walkdir::WalkDir::new(directory.join("blobs"))
        .min_depth(2)
        .sort_by_file_name();
    Vec::from_iter(entries.into_iter().map(|entry| entry.unwrap().into_path()))
}

fn replace_catalog(from: &Path, to: &Path) {
    fs::create_dir_all(to).unwrap();
    for name in CATALOG {
        let _ = fs::remove_file(to.join(name));
        let _ = fs::copy(from.join(name), to.join(name));
    }
}

fn unpack_release(data: &Path) {
    let archive = File::open(project_path("tests/releases/catalog-5.tar.gz")).unwrap();
    tar::Archive::new(flate2::read::GzDecoder::new(archive))
        .unpack(data)
        .unwrap();
}

/// Waits until garbage collection has visited every blob. Two removals in turn prove that a full
/// pass has run.
fn await_collection(server: &TestServer) {
    for content in ["unused", "unused too"] {
        server
            .signed_in("demo")
            .put("a.tmp", content)
            .assert_success();
        server.signed_in("demo").put("a.tmp", "");
        eventually("content is collected", || {
            (!server.blob_path(content).exists()).then_some(())
        });
    }
}

#[test]
fn a_lost_catalog_is_an_error_and_a_backup_restores_it() {
    let mut server = TestServer::start();
    server
        .user("demo")
        .put("rdf_sink/a.ttl", title_triple("Kept"));
    let backup = back_up(&server, "backup");
    server.kill();
    let (release_data, other) = (server.temp_path("release"), server.temp_path("other"));
    unpack_release(&release_data);
    fs::remove_dir_all(release_data.join("index")).unwrap();

    for data in [server.data(), release_data] {
        let (before, catalog) = (blobs_of(&data), data.join(CATALOG[0]));
        let empty = || drop(File::create(&catalog).unwrap());
        let remove = || {
            CATALOG
                .iter()
                .for_each(|name| drop(fs::remove_file(data.join(name))))
        };
        let corrupt = || fs::write(&catalog, [7; 8192]).unwrap();
        for destroy in [&empty as &dyn Fn(), &remove, &corrupt] {
            destroy();
            for command in [
                &["check"][..],
                &["backup", as_str(&backup)],
                &["backup", as_str(&other)],
                &["user", "add", "new", "--password-stdin"],
                &SERVE,
            ] {
                assert_fails_with(run_on(&data, command), "valise restore-backup");
            }
        }
        assert_eq!(blobs_of(&data), before);
    }
    server.command(&["restore-backup", as_str(&backup)], "");
    server.restart();
    assert_eq!(server.signed_in("demo").titles(), ["Kept"]);
}

#[test]
fn a_catalog_with_damaged_pages_is_neither_served_nor_backed_up() {
    let mut server = TestServer::start();
    server.user("demo").put("a", "a");
    let backup = back_up(&server, "backup");
    server.kill();
    let file = server.data().join(CATALOG[0]);
    let catalog = rusqlite::Connection::open(&file).unwrap();
    let sql = "SELECT rootpage FROM sqlite_schema WHERE name = 'revisions_by_blob'";
    let page: usize = catalog.query_row(sql, [], |row| row.get(0)).unwrap();
    drop(catalog);
    let mut bytes = fs::read(&file).unwrap();
    bytes[(page - 1) * 4096..][..4096].fill(7);
    fs::write(&file, bytes).unwrap();
    for command in [&["check"][..], &["backup", as_str(&backup)], &SERVE] {
        assert_fails_with(run_on(&server.data(), command), "valise restore-backup");
    }
    assert_succeeds_with(run_on(&backup, &["check"]), "2 users, 1 file");
}

#[test]
fn only_serve_and_user_add_create_a_drive_and_they_say_so() {
    let folder = TempDir::new().unwrap();
    let (data, other) = (folder.path().join("data"), TempDir::new().unwrap());
    for command in [
        "user list",
        "user quota demo",
        "group add team",
        "token list",
        "share /DAV/home/demo",
        "history /DAV/home/demo",
        "status",
        "import . /DAV/home/demo",
        "export /DAV/home/demo out",
        "crawl list",
        "reindex",
        "check",
        "backup out",
        "migrate --to-data out",
    ] {
        for data in [&data, folder.path()] {
            let mut cli = valise();
            cli.args(command.split(' ')).arg("--data").arg(data);
            assert_fails_with(
                run_expecting_exit(cli.current_dir(&other)),
                "there is no drive",
            );
        }
    }
    assert_succeeds_with(run_on(&data, &["extractors"]), "built-in");
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 0);

    let add = |name| run_on(&data, &["user", "add", name, "--password-stdin"]);
    assert_succeeds_with(
        add("ann"),
        &format!("Created a new drive in {}\n", data.display()),
    );
    assert_eq!(add("bob").1, "Added bob, whose home is /DAV/home/bob/\n");
    let mut server = TestServer::start();
    let expected = format!("Created a new drive in {}", server.data().display());
    assert_eq!(server.next_line_starting_with("Created"), expected);
}

#[test]
fn a_damaged_blob_in_a_backup_is_copied_again_and_an_intact_one_is_kept() {
    let server = TestServer::start();
    let demo = server.user("demo");
    demo.put("a", "first");
    demo.put("b", "other");
    let backup = back_up(&server, "backup");
    fs::write(blob_in(&backup, &server, "first"), "FIRST").unwrap();
    fs::write(server.blob_path("other"), "OTHER").unwrap();

    let (from, to) = (server.data().display().to_string(), as_str(&backup));
    assert_eq!(
        server.command(&["backup", to], ""),
        format!("Backed up {from} to {to}: 2 users, 2 files, 10 B in 2 blobs; 1 copied\n")
    );
    let report = format!("Checked {to}: 2 users, 2 files, 10 B in 2 blobs\nNo damage found\n");
    assert_eq!(run_on(&backup, &["check"]), (0, report));
    // Checking a backup must not prevent later updates to it.
    demo.put("c", "third");
    back_up(&server, "backup");
    assert_succeeds_with(run_on(&backup, &["check"]), "3 files");
}

#[test]
fn another_drive_cannot_overwrite_a_backup() {
    let (server, other) = (TestServer::start(), TestServer::start());
    server.user("demo").put("a", "ours");
    other.user("demo").put("a", "theirs");
    let backup = back_up(&server, "backup");
    assert_fails_with(
        run_on(&other.data(), &["backup", as_str(&backup)]),
        "another drive",
    );

    fs::write(backup.join(CATALOG[0]), "").unwrap();
    assert_fails_with(
        run_on(&other.data(), &["backup", as_str(&backup)]),
        "another drive",
    );
    assert_eq!(blobs_of(&backup), [blob_in(&backup, &server, "ours")]);
    back_up(&server, "backup");
    assert_succeeds_with(run_on(&backup, &["check"]), "1 file");
}

#[test]
fn an_older_catalog_erases_neither_a_newer_backup_nor_newer_content() {
    let mut server = TestServer::start_with(&["--blob-grace=0"]);
    server.user("demo").put("a", "earlier");
    let (backup, older) = (back_up(&server, "backup"), server.temp_path("older"));
    server.kill();
    replace_catalog(&server.data(), &older);
    server.restart();
    server.signed_in("demo").put("b", "later");
    back_up(&server, "backup");
    server.kill();

    replace_catalog(&older, &server.data());
    server.restart();
    // These writes take the older catalog past the backup's position in the change log.
    await_collection(&server);
    assert_fails_with(
        run_on(&server.data(), &["backup", as_str(&backup)]),
        "a later state",
    );
    assert!(blob_in(&backup, &server, "later").exists());
    assert!(server.command(&["check"], "").contains("It keeps 1 blob "));
    let orphans = server.command(&["check", "--orphans=list"], "");
    assert_eq!(fs::read_to_string(orphans.trim()).unwrap(), "later");

    server.command(&["check", "--orphans=release"], "");
    eventually("it is collected", || {
        (!server.blob_path("later").exists()).then_some(())
    });
}

#[test]
fn the_catalog_of_a_backup_or_of_another_drive_does_not_take_over_the_content() {
    let (mut server, mut other) = (TestServer::start(), TestServer::start());
    let backup = back_up(&server, "backup");
    server.user("demo").put("a", "later");
    server.kill();
    other.kill();
    for source in [backup, other.data()] {
        replace_catalog(&source, &server.data());
        assert_fails_with(
            run_on(&server.data(), &SERVE),
            "holds the content of another catalog",
        );
    }
}

#[test]
#[ignore = "needs root"]
fn root_leaves_nothing_in_the_drive_of_another_user() {
    const NOBODY: u32 = 65534;
    let folder = TempDir::new().unwrap();
    let [data, backup, empty, binary] =
        ["data", "backup", "empty", "valise"].map(|name| folder.path().join(name));
    // The binary is copied because that user may not be able to read the build directory.
    let mut copy = Command::new("cp");
    assert!(
        copy.arg(env!("CARGO_BIN_EXE_valise"))
            .arg(&binary)
            .status()
            .unwrap()
            .success()
    );
    fs::create_dir(&empty).unwrap();
    for path in [folder.path(), &empty] {
        std::os::unix::fs::chown(path, Some(NOBODY), Some(NOBODY)).unwrap();
    }
    let as_owner = |arguments: &[&str]| {
        let mut command = Command::new(&binary);
        command.env_clear().uid(NOBODY).gid(NOBODY);
        run_expecting_exit(command.args(arguments).arg("--data").arg(&data))
    };
    assert_succeeds_with(
        as_owner(&["user", "add", "demo", "--password-stdin"]),
        "Added",
    );
    assert_succeeds_with(as_owner(&["backup", as_str(&backup)]), "Backed up");

    let (add, restore) = (
        ["user", "add", "ann", "--password-stdin"],
        ["restore-backup", as_str(&backup)],
    );
    for command in [
        &["import", as_str(&backup), "/DAV/home/demo"][..],
        &["backup", as_str(&empty)],
        &["check"],
        &["reindex"],
        &["status"],
        &["crawl", "list"],
        &add,
        &restore,
        &SERVE,
    ] {
        assert_fails_with(run_on(&data, command), "sudo -u '#65534'");
    }
    for command in [&add[..], &restore] {
        assert_fails_with(run_on(&empty, command), "sudo -u '#65534'");
    }
    for entry in [data, empty].iter().flat_map(walkdir::WalkDir::new) {
        let entry = entry.unwrap();
        assert_eq!(
            fs::metadata(entry.path()).unwrap().uid(),
            NOBODY,
            "{entry:?}"
        );
    }
}
