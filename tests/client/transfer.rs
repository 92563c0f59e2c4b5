//! `valise import` and `valise export`.

use std::fs::{self, File};
use std::path::Path;
use std::time::{Duration, SystemTime};

use crate::support::*;

const LONG_AGO: Duration = Duration::from_secs(1_000_000_000);

fn write(path: &Path, content: impl AsRef<[u8]>) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, content).unwrap();
    File::open(path)
        .unwrap()
        .set_modified(SystemTime::UNIX_EPOCH + LONG_AGO)
        .unwrap();
}

#[test]
fn import_keeps_times_says_what_failed_and_copies_only_changes() {
    let mut server = TestServer::start();
    let demo = server.user("demo");
    let source = server.temp_path("source");
    write(&source.join("good.pdf"), fixture("pdf/titled.pdf"));
    write(&source.join("deep/er/bad.pdf"), fixture("pdf/damaged.pdf"));
    write(&source.join("rdf_sink/a.ttl"), title_triple("One"));
    let import = |server: &TestServer| {
        server.command(
            &["import", source.to_str().unwrap(), "/DAV/home/demo/new/in"],
            "",
        )
    };

    let said = import(&server);
    let lines: Vec<_> = said.lines().collect();
    assert_eq!(
        [lines[0], lines[2]],
        [
            "3 files copied, 0 unchanged",
            "1 extracted, 1 failed, 1 loaded"
        ]
    );
    assert!(
        lines[1].starts_with("failed: /DAV/home/demo/new/in/deep/er/bad.pdf: "),
        "{said}"
    );
    assert_eq!(
        demo.metadata_values("new/in/good.pdf", "dcterms:modified"),
        ["2001-09-09T01:46:40Z"]
    );

    // The same size and time, and no server.
    write(&source.join("rdf_sink/a.ttl"), title_triple("Two"));
    server.kill();
    let said = import(&server);
    assert!(
        said.starts_with("1 file copied, 2 unchanged") && said.ends_with("1 loaded\n"),
        "{said}"
    );
    server.restart();
    assert!(
        server
            .signed_in("demo")
            .titles()
            .contains(&"Two".to_owned())
    );
}

#[test]
fn import_goes_on_past_what_it_cannot_copy_and_then_fails() {
    let server = TestServer::start();
    let demo = server.user("demo");
    let source = server.temp_path("source");
    for name in ["caf\u{e9}", "cafe\u{301}", "locked", "z"] {
        write(&source.join(name), name);
    }
    std::os::unix::fs::symlink("nowhere", source.join("link")).unwrap();
    demo.lock("Public/locked");

    let output = server.try_command(
        &[
            "import",
            source.to_str().unwrap(),
            "/DAV/home/demo/Public",
            "--public",
            "--overwrite",
        ],
        "",
    );
    let errors = String::from_utf8_lossy(&output.stderr);
    assert!(!output.status.success());
    assert!(
        ["same name", "link cannot be followed", "is locked"]
            .iter()
            .all(|cause| errors.contains(cause)),
        "{errors}"
    );
    assert_eq!(demo.list("Public/"), ["cafe%CC%81", "locked", "z"]);
    let homeless = server.try_command(
        &["import", source.to_str().unwrap(), "/DAV/home/nobody/a"],
        "",
    );
    assert!(String::from_utf8_lossy(&homeless.stderr).contains("valise user add nobody"));
}

#[test]
fn what_is_exported_is_plain_files_and_imports_whole() {
    let servers = [TestServer::start(), TestServer::start()];
    let [old, new] = servers.each_ref().map(|server| {
        server.user("ann");
        server.user("demo")
    });
    old.with("X-OC-Mtime", "1000000000")
        .put("Public/e%CC%81te%CC%81.pdf", fixture("pdf/titled.pdf"))
        .assert_status(201);
    old.with("Content-Type", "text/turtle")
        .put("rdf_sink/data", title_triple("Data"))
        .assert_status(201);
    old.put("Public/secret", "secret").assert_status(201);
    old.mkcol("empty").assert_status(201);
    old.set_mode("Public/secret", PRIVATE);
    old.set_virt_property("empty", "virtpublictags", Some("a,b"));
    old.set_virt_property("Public/secret", "note", Some("<V:b>kept</V:b>"));
    servers[0].command(&["share", "/DAV/home/demo/rdf_sink", "--write=ann"], "");

    let folder = servers[0].temp_path("out");
    let export = ["export", "/DAV/home/demo", folder.to_str().unwrap()];
    servers[0].command(&export, "");
    let exported = folder.join("Public/e\u{301}te\u{301}.pdf");
    assert_eq!(fs::read(&exported).unwrap(), fixture("pdf/titled.pdf"));
    assert_eq!(
        exported.metadata().unwrap().modified().unwrap(),
        SystemTime::UNIX_EPOCH + LONG_AGO
    );
    assert!(!servers[0].try_command(&export, "").status.success());
    servers[1].command(
        &[
            "import",
            folder.to_str().unwrap(),
            "/DAV/home/demo",
            "--public",
        ],
        "",
    );

    let asked = "<D:getetag/><D:getcontenttype/><D:creationdate/><V:virtpermissions/><V:virtpublictags/>\
                 <V:note/><writers xmlns='urn:valise:'/>";
    assert_eq!(
        new.propfind("", "infinity", asked).text(),
        old.propfind("", "infinity", asked).text()
    );
    assert_eq!(new.titles(), old.titles());
    assert_eq!(new.titles().len(), 2);
}
