//! `valise restore-backup`.

use super::*;

#[test]
fn restoring_after_a_kill_gives_the_backups_state_and_keeps_what_it_replaces() {
    let mut server = TestServer::start();
    let demo = server.user("demo");
    demo.put("rdf_sink/a.ttl", title_triple("A"));
    demo.put("rdf_sink/b.ttl", title_triple("B"));
    let (before, backup) = (demo.all_quads(), back_up(&server, "backup"));
    demo.put("rdf_sink/c.ttl", title_triple("C"));
    let newer = back_up(&server, "newer");
    let (data, restore) = (server.data(), ["restore-backup", as_str(&backup)]);
    assert_fails_with(run_on(&data, &restore), "stop it first");

    // The drive and the backup each have an intact copy of the blob that is damaged in the other.
    fs::write(server.blob_path(title_triple("A")), title_triple("X")).unwrap();
    fs::write(
        blob_in(&backup, &server, &title_triple("B")),
        title_triple("X"),
    )
    .unwrap();
    server.command(&["reindex"], "");
    server.kill();
    assert!(fs::metadata(data.join(CATALOG[1])).unwrap().len() > 0);
    let replaced = data.join("replaced-1");
    assert_succeeds_with(
        run_on(&data, &restore),
        &format!("What it replaced is in {};", replaced.display()),
    );
    server.restart();
    assert_eq!(server.signed_in("demo").all_quads(), before);
    server.assert_undamaged();
    back_up(&server, "backup");
    assert_fails_with(run_on(&data, &["backup", as_str(&newer)]), "a later state");

    server.kill();
    assert_succeeds_with(
        run_on(&data, &["restore-backup", as_str(&replaced)]),
        "replaced-2",
    );
    server.restart();
    assert_eq!(server.signed_in("demo").titles(), ["A", "B", "C"]);
}

#[test]
fn a_restore_that_cannot_be_done_changes_nothing() {
    let mut server = TestServer::start();
    server.user("demo").put("a", "kept");
    let (data, backup) = (server.data(), back_up(&server, "backup"));
    let restore = ["restore-backup", as_str(&backup)];
    server.kill();

    // The command has the drive open while it waits for the password.
    let mut cli = server.cli();
    cli.args(["user", "passwd", "demo", "--password-stdin"]);
    let mut waiting = cli.stdin(Stdio::piped()).spawn().unwrap();
    eventually("it has opened the drive", || {
        let open = fs::read_dir(format!("/proc/{}/fd", waiting.id()))
            .unwrap()
            .flatten();
        open.map(|entry| fs::read_link(entry.path()).unwrap_or_default())
            .find(|target| *target == data)?;
        let locks = fs::read_to_string("/proc/locks").unwrap();
        let ours = format!(" {} ", waiting.id());
        (locks.lines())
            .any(|lock| lock.contains("FLOCK") && lock.contains(&ours))
            .then_some(())
    });
    let rejected = run_on(&data, &restore);
    waiting.kill().unwrap();
    waiting.wait().unwrap();
    assert_fails_with(rejected, "stop it first");

    assert_fails_with(
        run_on(&backup, &["restore-backup", as_str(&data)]),
        "is itself a backup",
    );
    assert_fails_with(
        run_on(&data, &["restore-backup", as_str(&data)]),
        "the same folder",
    );
    assert_fails_with(
        run_on(&data, &["restore-backup", as_str(&data.join("blobs"))]),
        "is not a backup",
    );
    assert_fails_with(
        run_on(
            &data,
            &["restore-backup", as_str(&backup), "--blobs=elsewhere"],
        ),
        "migrate",
    );
    for damaged in [&[][..], &[7; 8192]] {
        fs::write(backup.join(CATALOG[0]), damaged).unwrap();
        assert_fails_with(run_on(&data, &restore), "the backup's catalog is damaged");
    }
    server.restart();
    assert_eq!(server.signed_in("demo").get("a").text(), "kept");
}

#[test]
fn an_interrupted_restore_is_not_served_and_can_be_repeated() {
    let mut server = TestServer::start();
    server.user("demo").put("a", "saved");
    let (data, backup) = (server.data(), back_up(&server, "backup"));
    server.signed_in("demo").put("b", "later");
    server.kill();

    // A file in place of the index folder makes the restore fail as the swap begins.
    fs::remove_dir_all(data.join("index")).unwrap();
    fs::write(data.join("index"), "").unwrap();
    let restore = ["restore-backup", as_str(&backup)];
    assert_fails_with(run_on(&data, &restore), "cannot restore");
    fs::remove_file(data.join("index")).unwrap();
    // A kill could have come one step later, with the catalog moved away from its write-ahead log.
    let moved = data.join("restore.unfinished/old").join(CATALOG[0]);
    fs::rename(data.join(CATALOG[0]), moved).unwrap();
    assert_fails_with(run_on(&data, &SERVE), "has not finished");

    assert_succeeds_with(run_on(&data, &restore), "replaced-1");
    assert_succeeds_with(run_on(&data.join("replaced-1"), &["check"]), "2 files");
    server.restart();
    assert_eq!(
        server.signed_in("demo").list(""),
        ["Public/", "a", "rdf_sink/"]
    );
}

#[test]
fn a_backup_by_the_last_release_can_be_restored_and_only_its_own_drive_updates_it() {
    let server = TestServer::start_prepared(&[], |data| {
        unpack_release(data);
        valise()
    });
    let backup = server.temp_path("backup");
    unpack_release(&backup);
    fs::remove_dir_all(backup.join("index")).unwrap();
    fs::rename(backup.join("lock"), backup.join("backup")).unwrap();

    let restored = TestServer::start_prepared(&[], |data| {
        assert_succeeds_with(
            run_on(data, &["restore-backup", as_str(&backup)]),
            "2 users",
        );
        valise()
    });
    assert_eq!(
        restored.signed_in("demo").titles(),
        ["Named", "Public", "Second"]
    );
    let other = TestServer::start();
    assert_fails_with(
        run_on(&other.data(), &["backup", as_str(&backup)]),
        "another drive",
    );
    server
        .signed_in("demo")
        .put("new", "new")
        .assert_status(201);
    assert_succeeds_with(
        run_on(&server.data(), &["backup", as_str(&backup)]),
        "; 1 copied",
    );
}
