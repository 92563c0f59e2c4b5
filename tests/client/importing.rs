//! Importing again, and what an import publishes, hides or leaves out.

use std::fs::{self, File};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use crate::support::*;

/// A folder with these files, each of which holds its own name.
fn tree(server: &TestServer, names: &[&str]) -> PathBuf {
    let top = server.temp_path("source");
    for name in names {
        let path = top.join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, name).unwrap();
    }
    top
}

/// `to` is a path in the home of `demo`, and may be followed by flags.
fn import(server: &TestServer, source: &Path, to: &str) -> (i32, String) {
    let rest = format!("/DAV/home/demo/{to}");
    let mut arguments = vec!["import", source.to_str().unwrap()];
    arguments.extend(rest.split(' '));
    code_and_output(server.try_command(&arguments, ""))
}

fn conflicts(report: &str) -> Vec<&str> {
    let lines = report.lines();
    lines
        .filter_map(|line| line.strip_prefix("conflict: /DAV/home/demo/"))
        .collect()
}

#[test]
fn nothing_is_published_without_the_flag() {
    let server = TestServer::start();
    let (demo, visitor) = (server.user("demo"), server.anonymous());
    let paths = ["Public/a.txt", "Public/deep/b.txt", "c.txt"];
    let source = tree(&server, &paths);

    let (code, report) = import(&server, &source, "");
    assert!(
        code == 0 && report.contains("2 files kept from the public"),
        "{report}"
    );
    assert_eq!(paths.map(|path| demo.can_read(path)), [true; 3]);
    assert_eq!(paths.map(|path| visitor.can_read(path)), [false; 3]);

    let (code, report) = import(&server, &source, " --public");
    assert!(
        code == 0 && report.contains("2 files and 1 folder published"),
        "{report}"
    );
    assert_eq!(
        paths.map(|path| visitor.can_read(path)),
        [true, true, false]
    );

    fs::write(source.join(paths[0]), "a secret").unwrap();
    let (code, report) = import(&server, &source, " --overwrite");
    assert_eq!((code, conflicts(&report).len()), (1, 1), "{report}");
    assert_eq!(visitor.get(paths[0]).text(), paths[0]);
}

#[test]
fn a_manifest_publishes_only_with_the_flag_and_grants_only_to_known_users() {
    let (old, new) = (TestServer::start(), TestServer::start());
    let demo = old.user("demo");
    old.user("ann");
    old.user("eve");
    new.user("demo");
    let ann = new.user("ann").in_home_of("demo");
    demo.mkcol("work");
    demo.put("work/open.txt", "open");
    demo.put("work/team.txt", "team");
    old.share("work/open.txt", "--public");
    old.share("work/team.txt", "--read=ann --read=eve");
    let folder = old.temp_path("out");
    old.command(
        &["export", "/DAV/home/demo/work", folder.to_str().unwrap()],
        "",
    );
    let mode = |path: &Path| path.metadata().unwrap().permissions().mode() & 0o777;
    assert_eq!(
        [mode(&folder), mode(&folder.join("team.txt"))],
        [0o700, 0o600]
    );

    let (code, report) = import(&new, &folder, "work");
    assert!(
        code == 1 && report.contains("not shared with eve"),
        "{report}"
    );
    assert!(!new.anonymous().can_read("work/open.txt"));
    assert!(ann.can_read("work/team.txt") && !ann.can_read("work/open.txt"));

    import(&new, &folder, "work --public");
    assert!(new.anonymous().can_read("work/open.txt"));
    assert!(!new.anonymous().can_read("work/team.txt"));
}

#[test]
fn access_that_was_withdrawn_on_the_drive_stays_withdrawn() {
    let (old, new) = (TestServer::start(), TestServer::start());
    for server in [&old, &new] {
        server.user("demo");
        server.user("eve");
    }
    let (demo, eve) = (
        old.signed_in("demo"),
        new.signed_in("eve").in_home_of("demo"),
    );
    demo.mkcol("work");
    demo.put("work/a.txt", "a");
    old.share("work", "--read=eve");
    let folder = old.temp_path("out");
    old.command(&["export", "/DAV/home/demo", folder.to_str().unwrap()], "");
    import(&new, &folder, "");
    assert!(eve.can_read("work/a.txt"));

    new.share("work", "--revoke=eve");
    fs::write(folder.join("work/b.txt"), "b").unwrap();
    let (_, report) = import(&new, &folder, "");
    assert!(new.signed_in("demo").can_read("work/b.txt"), "{report}");
    assert!(!eve.can_read("work/a.txt") && !eve.can_read("work/b.txt"));
}

#[test]
fn links_out_of_the_tree_are_named_and_followed_only_on_request() {
    let server = TestServer::start();
    let demo = server.user("demo");
    let (source, outside) = (tree(&server, &["a.txt"]), server.temp_path("outside"));
    fs::create_dir(&outside).unwrap();
    fs::write(outside.join("secret"), "secret").unwrap();
    symlink("a.txt", source.join("inner")).unwrap();
    symlink("../outside/secret", source.join("file")).unwrap();
    symlink(&outside, source.join("folder")).unwrap();

    let (code, report) = import(&server, &source, "in");
    let named = report.lines().filter(|line| line.contains("left out"));
    assert_eq!((code, named.count()), (0, 2), "{report}");
    assert_eq!(demo.list("in/"), ["a.txt", "inner"]);

    assert_eq!(import(&server, &source, "in --follow-links").0, 0);
    assert_eq!(demo.list("in/"), ["a.txt", "file", "folder/", "inner"]);
    assert_eq!(demo.get("in/folder/secret").text(), "secret");
}

#[test]
fn a_second_import_reports_what_was_done_on_the_drive_and_leaves_it() {
    // The record of an import outlasts the history.
    let server = TestServer::start_with(&["--history-days=0"]);
    let demo = server.user("demo");
    let names = ["both", "deleted", "edited", "gone/a", "moved", "newer"];
    let source = tree(&server, &names);
    import(&server, &source, "in");
    for name in ["in/both", "in/edited"] {
        demo.put(name, "from the drive");
    }
    for name in ["both", "newer", "foreign"] {
        fs::write(source.join(name), "from the source").unwrap();
    }
    demo.put("in/foreign", "from the drive");
    demo.delete("in/deleted");
    demo.delete("in/gone");
    demo.move_to("in/moved", "elsewhere");

    let state = || demo.propfind("", "infinity", "<D:getetag/>").text();
    let before = state();
    let (dry_code, dry_report) = import(&server, &source, "in --dry-run");
    assert_eq!(state(), before);
    let (code, report) = import(&server, &source, "in");
    assert_eq!(
        conflicts(&report),
        [
            "in/both: it was edited on the drive",
            "in/deleted: it was deleted or moved away on the drive",
            "in/edited: it was edited on the drive",
            "in/foreign: it differs from the source, and is not known to have come from an import",
            "in/gone/: it was deleted or moved away on the drive",
            "in/moved: it was deleted or moved away on the drive",
        ]
    );
    assert_eq!((dry_code, code), (1, 1));
    assert_eq!(conflicts(&dry_report), conflicts(&report));
    assert!(
        dry_report.starts_with("1 file would be copied, 0 unchanged, 6 conflicts"),
        "{dry_report}"
    );
    assert!(
        report.starts_with("1 file copied, 0 unchanged, 6 conflicts"),
        "{report}"
    );
    assert_eq!(demo.list("in/"), ["both", "edited", "foreign", "newer"]);
    assert_eq!(demo.get("in/both").text(), "from the drive");
    assert_eq!(demo.get("in/newer").text(), "from the source");

    assert_eq!(import(&server, &source, "in --overwrite").0, 0);
    assert_eq!(demo.get("in/both").text(), "from the source");
    assert_eq!(demo.get("in/gone/a").text(), "gone/a");
    let (code, report) = import(&server, &source, "in");
    assert!(
        code == 0 && report.starts_with("0 files copied, 7 unchanged\n"),
        "{report}"
    );
}

#[test]
fn files_with_scratch_names_are_named_by_import_and_status() {
    let server = TestServer::start();
    let demo = server.user("demo");
    let source = tree(&server, &["4913", "a.txt", "station7.tmp", "thesis.tex~"]);
    let scratch = |report: &str| {
        let lines = report.lines();
        let names = lines.filter_map(|line| line.strip_prefix("scratch: /DAV/home/demo/in/"));
        Vec::from_iter(names.map(str::to_owned))
    };
    let expected = ["4913", "station7.tmp", "thesis.tex~"];
    assert_eq!(scratch(&import(&server, &source, "in").1), expected);
    assert_eq!(
        scratch(&server.command(&["status", "/DAV/home/demo/in"], "")),
        expected
    );
    assert_eq!(demo.get("in/station7.tmp").text(), "station7.tmp");
}

#[test]
fn a_time_before_1970_survives_import_and_export() {
    let server = TestServer::start();
    let demo = server.user("demo");
    let source = tree(&server, &["letter.txt"]);
    let time = SystemTime::UNIX_EPOCH - Duration::from_secs(365 * 86_400);
    let file = File::open(source.join("letter.txt")).unwrap();
    file.set_modified(time).unwrap();
    import(&server, &source, "in");
    assert_eq!(
        demo.metadata_values("in/letter.txt", "dcterms:modified"),
        ["1969-01-01T00:00:00Z"]
    );

    let folder = server.temp_path("out");
    server.command(
        &["export", "/DAV/home/demo/in", folder.to_str().unwrap()],
        "",
    );
    let exported = folder.join("letter.txt").metadata().unwrap();
    assert_eq!(exported.modified().unwrap(), time);
}

#[test]
fn a_manifest_of_format_1_gives_the_access_that_it_stood_for() {
    let server = TestServer::start();
    server.user("demo");
    let [ann, eve] = ["ann", "eve"].map(|name| server.user(name).in_home_of("demo"));
    let paths = ["team/a", "team/narrow/b"];
    let source = tree(&server, &paths);
    // In that format, a resource's permissions replaced those above it.
    let only = |user| serde_json::json!({"permissions": {"mode": "110000000", "readers": [user]}});
    let manifest = serde_json::json!({
        "format": 1,
        "resources": {"team": only("ann"), "team/narrow": only("eve")},
    });
    fs::write(source.join(".valise-manifest.json"), manifest.to_string()).unwrap();

    let (code, report) = import(&server, &source, "");
    assert_eq!(code, 0, "{report}");
    assert_eq!(paths.map(|path| ann.can_read(path)), [true, false]);
    assert_eq!(paths.map(|path| eve.can_read(path)), [false, true]);
}

#[test]
fn what_was_made_private_after_an_import_is_not_published_by_the_next() {
    let server = TestServer::start();
    let (demo, visitor) = (server.user("demo"), server.anonymous());
    let paths = ["Public/a", "Public/b", "Public/c/d", "Public/open"];
    let source = tree(&server, &paths);
    import(&server, &source, "");
    server.share("Public/a", "--private");
    demo.set_mode("Public/b", PRIVATE);
    server.share("Public/c", "--private");

    let (_, report) = import(&server, &source, " --public --dry-run");
    let listed = report.lines().filter(|line| line.starts_with("public: "));
    assert_eq!(
        Vec::from_iter(listed),
        ["public: /DAV/home/demo/Public/open"]
    );
    for _ in 0..2 {
        import(&server, &source, " --public");
        assert_eq!(
            paths.map(|path| visitor.can_read(path)),
            [false, false, false, true]
        );
    }
}

#[test]
fn a_manifest_applies_to_a_part_of_its_export_and_inside_a_larger_tree() {
    let server = TestServer::start();
    let (demo, visitor) = (server.user("demo"), server.anonymous());
    demo.mkcol("Public/site");
    demo.put("Public/site/open", "open");
    demo.put("Public/site/draft", "draft");
    server.share("Public/site/draft", "--private");
    let exports = server.temp_path("exports");
    let export = exports.join("one");
    server.command(
        &["export", "/DAV/home/demo/Public", export.to_str().unwrap()],
        "",
    );

    for (source, to, site) in [
        (export.join("site"), "Public/part", "Public/part"),
        (exports, "Public/all", "Public/all/one/site"),
    ] {
        assert_eq!(import(&server, &source, &format!("{to} --public")).0, 0);
        let paths = ["open", "draft"].map(|name| format!("{site}/{name}"));
        assert_eq!(paths.each_ref().map(|path| demo.can_read(path)), [true; 2]);
        assert_eq!(paths.map(|path| visitor.can_read(&path)), [true, false]);
    }
    assert_eq!(demo.list("Public/all/one/"), ["site/"]);
    import(&server, &export.join("site/draft"), "Public --public");
    assert!(demo.can_read("Public/draft") && !visitor.can_read("Public/draft"));
}
