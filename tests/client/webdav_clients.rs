//! Real WebDAV clients, real mounts, and a real proxy.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use crate::external::shell;
use crate::support::*;

const TITLES: &str = "SELECT ?file ?title { GRAPH ?file { ?thing dc:title ?title } }";

/// Creates a local folder `tree` with RDF files, to upload to a sink.
fn make_tree(server: &TestServer) {
    fs::create_dir_all(server.temp_path("tree/sub folder")).unwrap();
    fs::write(server.temp_path("tree/a.ttl"), title_triple("A")).unwrap();
    fs::write(server.temp_path("tree/sub folder/é.ttl"), title_triple("B")).unwrap();
}

/// Waits for these titles, because a mount uploads a file some time after it is closed.
#[track_caller]
fn expect_titles(client: &Client, expected: &[(&str, &str)]) {
    let expected = expected
        .iter()
        .map(|(path, title)| format!("{}{path} {title}", client.iri("rdf_sink/")));
    let expected: Vec<_> = expected.collect();
    eventually(&format!("the titles are {expected:?}"), || {
        (client.select(TITLES) == expected).then_some(())
    });
}

fn rclone(server: &TestServer) -> String {
    format!(
        "export RCLONE_WEBDAV_URL={}/DAV/home/demo RCLONE_WEBDAV_VENDOR=owncloud RCLONE_WEBDAV_USER=demo \
         RCLONE_WEBDAV_PASS=$(rclone obscure demo); rclone",
        server.address
    )
}

#[test]
#[ignore = "needs litmus"]
fn every_litmus_test_passes() {
    let server = TestServer::start();
    let printed = shell(
        &server,
        &format!("litmus {} demo demo", server.user("demo").url("")),
    );
    let summaries = printed
        .lines()
        .filter(|line| line.starts_with("<- summary"));
    let passed = summaries.map(|line| {
        line.split(' ')
            .skip_while(|word| *word != "run:")
            .nth(1)
            .unwrap()
            .parse::<u32>()
            .unwrap()
    });
    assert_eq!(passed.sum::<u32>(), 104, "{printed}");
    // hyper drops a fragment from the request line, where HTTP allows none, before we see it.
    let mut warnings = printed.lines().filter(|line| line.contains("WARNING"));
    assert!(
        warnings.all(|line| line.contains("delete_fragment")),
        "{printed}"
    );
}

#[test]
#[ignore = "needs cadaver"]
fn cadaver_uploads_locks_moves_and_downloads() {
    let server = TestServer::start();
    let demo = server.user("demo");
    make_tree(&server);
    fs::write(
        server.temp_path(".netrc"),
        "machine 127.0.0.1 login demo password demo\n",
    )
    .unwrap();
    let commands = "mkcol in\nput tree/a.ttl in/a.ttl\nlock in/a.ttl\nput tree/a.ttl in/a.ttl\nunlock in/a.ttl\n\
                    move in out\npropset out/a.ttl note hello\npropget out/a.ttl note\nget out/a.ttl got\n";

    let printed = shell(
        &server,
        &format!("cadaver {} <<EOF\n{commands}EOF", demo.url("rdf_sink/")),
    );
    assert!(
        printed.contains("hello") && !printed.contains("failed"),
        "{printed}"
    );
    assert_eq!(
        fs::read_to_string(server.temp_path("got")).unwrap(),
        title_triple("A")
    );
    expect_titles(&demo, &[("out/a.ttl", "A")]);
}

#[test]
#[ignore = "needs rclone"]
fn rclone_copies_syncs_and_checks() {
    let server = TestServer::start();
    let (demo, rclone) = (server.user("demo"), rclone(&server));
    make_tree(&server);

    shell(
        &server,
        &format!("touch -d @1000000000 tree/a.ttl; {rclone} copy tree :webdav:rdf_sink"),
    );
    expect_titles(&demo, &[("a.ttl", "A"), ("sub%20folder/%C3%A9.ttl", "B")]);
    assert_eq!(
        demo.metadata_values("rdf_sink/a.ttl", "dcterms:modified"),
        ["2001-09-09T01:46:40Z"]
    );
    fs::write(server.temp_path("tree/a.ttl"), title_triple("C")).unwrap();
    fs::write(server.temp_path("tree/broken.ttl"), "broken").unwrap();
    shell(
        &server,
        &format!("rm -r tree/sub*; {rclone} sync tree :webdav:rdf_sink"),
    );
    expect_titles(&demo, &[("a.ttl", "C")]);
    shell(
        &server,
        &format!("{rclone} check --download tree :webdav:rdf_sink"),
    );

    fs::write(server.temp_path("tree/a.ttl"), title_triple("D")).unwrap();
    shell(
        &server,
        &format!("{rclone} sync --checksum tree :webdav:rdf_sink"),
    );
    expect_titles(&demo, &[("a.ttl", "D")]);
}

/// Unmounts on drop, even if the test panics.
struct Mount(PathBuf);

impl Drop for Mount {
    fn drop(&mut self) {
        let _ = Command::new("umount")
            .args(["--lazy", "--internal-only"])
            .arg(&self.0)
            .status();
    }
}

/// Copies, moves, edits and deletes files on a mount. `mount` is a shell command that mounts demo's
/// home at `home`.
fn work_on_a_mount(server: &TestServer, demo: &Client, mount: &str) {
    make_tree(server);
    let _mount = Mount(server.temp_path("home"));
    shell(server, &format!("mkdir home; {mount}"));
    eventually("it is mounted", || {
        server.temp_path("home/rdf_sink").exists().then_some(())
    });
    let other = ("tree/sub%20folder/%C3%A9.ttl", "B");

    shell(server, "cp -r tree home/rdf_sink/");
    expect_titles(demo, &[("tree/a.ttl", "A"), other]);
    shell(server, "mv home/rdf_sink/tree/a.ttl home/rdf_sink/b.ttl");
    expect_titles(demo, &[("b.ttl", "A"), other]);

    demo.set_mode("rdf_sink/b.ttl", PUBLIC);
    demo.set_virt_property("rdf_sink/b.ttl", "virtpublictags", Some("kept"));
    let edit =
        "vim -u NONE -N -es -c 'set backup backupcopy=no backupskip=' -c 's/\"A\"/\"Vim\"/' -c wq";
    shell(server, &format!("{edit} home/rdf_sink/b.ttl"));
    expect_titles(&server.anonymous(), &[("b.ttl", "Vim")]);
    expect_titles(demo, &[("b.ttl", "Vim"), other]);
    assert_eq!(demo.earlier_contents("rdf_sink/b.ttl"), [title_triple("A")]);
    assert_eq!(
        demo.virt_property("rdf_sink/b.ttl", "virtpublictags"),
        "kept"
    );

    shell(server, "rm -r home/rdf_sink/tree home/rdf_sink/b.ttl");
    expect_titles(demo, &[]);
    // The mount locks this upload as it does for a save, but it is a new file and must not be
    // public.
    shell(server, "cp tree/a.ttl home/rdf_sink/b.ttl");
    expect_titles(demo, &[("b.ttl", "A")]);
    assert_eq!(server.anonymous().titles(), NONE);
}

#[test]
#[ignore = "needs davfs2, vim, FUSE and root"]
fn a_davfs2_mount_behaves_like_a_disk() {
    let server = TestServer::start();
    let demo = server.user("demo");
    // davfs2 gives up root, and must still reach its mount point and its cache.
    let settings = "chmod 755 .; printf 'buf_size 64\\ndelay_upload 0\\n' > davfs2.conf";
    let mount = format!(
        "echo demo | mount -t davfs -o conf=$PWD/davfs2.conf,username=demo {} home",
        demo.url("")
    );
    work_on_a_mount(
        &server,
        &demo,
        &format!("{settings}; {mount} > mount.log 2>&1"),
    );
}

#[test]
#[ignore = "needs rclone, vim, FUSE and root"]
fn an_rclone_mount_behaves_like_a_disk() {
    let server = TestServer::start();
    // With no delay, rclone uploads vim's trial swap file while vim deletes it, and vim then takes
    // the file to be open elsewhere.
    let mount = format!(
        "{} mount :webdav: home --vfs-cache-mode writes --vfs-write-back 1s",
        rclone(&server)
    );
    work_on_a_mount(
        &server,
        &server.user("demo"),
        &format!("{mount} > mount.log 2>&1 &"),
    );
}

#[test]
#[ignore = "needs curl and openssl"]
fn https_and_digest_work_with_curl() {
    let mut server = TestServer::start_with(&["--digest"]);
    server.user("demo");
    make_tree(&server);
    let certify = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key.pem \
                   -out cert.pem -subj /CN=test -addext subjectAltName=IP:127.0.0.1";
    shell(&server, certify);
    let file = |name| server.temp_path(name).display().to_string();
    server.restart_with(&format!(
        "--tls-cert={} --tls-key={}",
        file("cert.pem"),
        file("key.pem")
    ));

    assert!(server.address.starts_with("https://"));
    let curl = format!(
        "curl -sSf --cacert cert.pem -u demo:demo {}",
        server.signed_in("demo").url("rdf_sink/a.ttl")
    );
    assert!(
        shell(&server, &format!("{curl} --digest -T tree/a.ttl")).starts_with("Loaded 1 triple")
    );
    assert_eq!(shell(&server, &curl), title_triple("A"));
}

#[test]
#[ignore = "needs nginx and rclone"]
fn the_manuals_nginx_settings_serve_a_drive_under_a_prefix() {
    let proxy = format!("127.0.0.1:{}", free_port());
    let server = TestServer::start_with(&[
        &format!("--base-url=http://{proxy}/drive"),
        "--behind-proxy",
    ]);
    let demo = server.user("demo");
    make_tree(&server);
    let location = crate::docs::code_blocks("docs/operating.md", "nginx")
        .concat()
        .replace("http://127.0.0.1:8890", &server.address);
    let folders = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"]
        .map(|kind| format!("{kind}_temp_path {kind};"))
        .concat();
    let settings = format!(
        "pid nginx.pid; events {{}} http {{ access_log off; {folders} server {{ listen {proxy}; {location} }} }}"
    );
    fs::write(server.temp_path("nginx.conf"), settings).unwrap();

    let rclone = rclone(&server).replace(&server.address, &server.base);
    let script = format!(
        "/usr/sbin/nginx -p $PWD -c nginx.conf -e error.log; trap 'kill $(cat nginx.pid)' EXIT
         {rclone} copy tree :webdav:rdf_sink/in; rclone moveto :webdav:rdf_sink/in :webdav:rdf_sink/out
         rclone check --download tree :webdav:rdf_sink/out"
    );
    shell(&server, &script);
    expect_titles(
        &demo,
        &[("out/a.ttl", "A"), ("out/sub%20folder/%C3%A9.ttl", "B")],
    );
}

#[test]
#[ignore = "needs rclone, FUSE and root"]
fn rclone_mounts_a_link_and_reaches_a_space_from_the_top() {
    let server = TestServer::start();
    let demo = server.user("demo");
    server.run("space add lab --write demo");
    demo.put("Public/%C3%A9%201.txt", "linked");
    let link = server.command(
        &["link", "add", "/DAV/home/demo", "--password-stdin"],
        "sesame",
    );
    let _mounts = [("link", link.trim(), "sesame"), ("top", "/DAV/", "demo")].map(|(folder, path, password)| {
        let remote = format!("--webdav-url {}{path} --webdav-user demo --webdav-pass $(rclone obscure {password})", server.address);
        shell(&server, &format!("mkdir {folder}; rclone mount :webdav: {folder} {remote} --vfs-cache-mode writes --vfs-write-back 0s > {folder}.log 2>&1 &"));
        Mount(server.temp_path(folder))
    });
    eventually("both are mounted", || {
        ["link/Public", "top/spaces/lab"]
            .iter()
            .all(|path| server.temp_path(path).exists())
            .then_some(())
    });
    shell(&server, "cp 'link/Public/é 1.txt' top/spaces/lab/copy.txt");
    eventually("it is stored", || {
        (demo.get("/DAV/spaces/lab/copy.txt").text() == "linked").then_some(())
    });
    demo.mkcol("in");
    let inbox = server.run("link add /DAV/home/demo/in --upload-only");
    shell(
        &server,
        &format!(
            "echo form > form.txt; rclone copy form.txt :webdav: --webdav-url {}{}",
            server.address,
            inbox.trim()
        ),
    );
    assert_eq!(demo.list("in/"), ["form.txt"]);
}

#[test]
#[ignore = "needs rclone, FUSE, root and pandas"]
fn a_mount_and_pandas_read_a_query_folder_before_and_after_an_upload_and_a_withdrawal() {
    let (server, demo) = crate::query_folders::server_with_query_folder();
    server.user("ann");
    for folder in ["texts", "one"] {
        server.share(folder, "--read ann");
    }
    let remote = format!(
        "--webdav-url {}/DAV/home/demo/texts --webdav-vendor owncloud --webdav-user ann --webdav-pass $(rclone obscure ann)",
        server.address
    );
    shell(
        &server,
        &format!(
            "mkdir texts; rclone mount :webdav: texts {remote} --dir-cache-time 0s --attr-timeout 0s > mount.log 2>&1 &"
        ),
    );
    let _mount = Mount(server.temp_path("texts"));
    eventually("it is mounted", || {
        server.temp_path("texts/a.txt").exists().then_some(())
    });
    let expect = |text: &str, sizes: &str| {
        server.await_index();
        shell(
            &server,
            &format!("test \"$(cat texts/*.txt 2>/dev/null)\" = '{text}'"),
        );
        shell(
            &server,
            &format!(
                "python3 -c \"import pandas; assert list(pandas.read_csv('texts/results.csv')['size']) == {sizes}\""
            ),
        );
    };
    expect("harbour", "[7]");
    demo.put("one/b.txt", "master");
    expect("harbourmaster", "[7, 6]");
    server.share("one", "--revoke ann");
    expect("", "[]");
}
