//! Replays the requests with which editors and mounts save a file. Every sequence must keep the
//! file's permissions, properties and history.

use crate::support::*;

const FOLDER: &str = "rdf_sink";

fn in_sink(name: &str) -> String {
    format!("{FOLDER}/{name}")
}

/// Checks the file after `save` has written the title `New` to `rdf_sink/a.ttl`, as the user
/// `other` with `agent` as its User-Agent.
fn assert_save_keeps_file(agent: &str, save: impl Fn(&Client)) {
    let server = TestServer::start();
    let (demo, other) = (server.user("demo"), server.user("other").in_home_of("demo"));
    let file = in_sink("a.ttl");
    server.command(&["share", &demo.path(FOLDER), "--write=other"], "");
    demo.put(&file, title_triple("First")).assert_status(201);
    demo.put(&file, title_triple("Old")).assert_status(200);
    demo.set_mode(&file, PUBLIC);
    demo.set_virt_property(&file, "virtpublictags", Some("budget"));
    demo.set_virt_property(&file, "note", Some("kept"));

    save(&other.with("User-Agent", agent));

    let everywhere = "SELECT ?g ?t { GRAPH ?g { ?s dc:title ?t } }";
    for client in [&demo, &server.anonymous()] {
        assert_eq!(
            client.select(everywhere),
            [format!("{} New", demo.iri(&file))]
        );
        assert_eq!(
            client.select("SELECT ?name { ?f a sioc:Item ; rdfs:label ?name }"),
            ["a.ttl"]
        );
    }
    let properties =
        ["virtpermissions", "virtpublictags", "note"].map(|name| demo.virt_property(&file, name));
    assert_eq!(properties, [PUBLIC, "budget", "kept"]);
    assert_eq!(
        demo.metadata_values(&file, "sioc:has_creator/sioc:name"),
        ["demo"]
    );
    assert_eq!(
        demo.earlier_contents(&file),
        [title_triple("Old"), title_triple("First")]
    );
    assert_eq!(demo.history(FOLDER), [] as [serde_json::Value; 0]);
    assert_eq!(
        demo.propfind(FOLDER, "infinity", "<D:lockdiscovery/>")
            .dav_texts("activelock"),
        NONE
    );
    other
        .put(&file, title_triple("Still writable"))
        .assert_status(200);
}

#[test]
fn finder_overwrites_after_an_empty_upload() {
    assert_save_keeps_file("WebDAVFS/3.0.0 (03008000) Darwin/23.0.0", |finder| {
        let quota = finder.propfind(FOLDER, "0", "<D:quota-available-bytes/>");
        assert_eq!(quota.property("quota-available-bytes").0, 200);
        assert_eq!(
            finder.send("OPTIONS", FOLDER, "").header("dav"),
            Some("1, 2")
        );
        finder.put(&in_sink("a.ttl"), "").assert_status(204);
        finder
            .put(&in_sink("._a.ttl"), [0, 5, 22, 7])
            .assert_status(201);
        let token = finder.lock(&in_sink("a.ttl"));
        let size = title_triple("New").len().to_string();
        let chunked = finder
            .with_lock_token(&token)
            .with("Transfer-Encoding", "chunked");
        chunked
            .with("X-Expected-Entity-Length", &size)
            .put(&in_sink("a.ttl"), title_triple("New"))
            .assert_status(204);
        finder.unlock(&in_sink("a.ttl"), &token).assert_status(204);
        finder.put(&in_sink(".DS_Store"), "Bud1").assert_status(201);
    });
}

#[test]
fn a_mac_editor_saves_through_a_folder_of_its_own() {
    assert_save_keeps_file("WebDAVFS/3.0.0", |editor| {
        let (work, draft) = (
            in_sink("a.ttl.sb-1f2e-AbC"),
            in_sink("a.ttl.sb-1f2e-AbC/a.ttl"),
        );
        editor.mkcol(&work).assert_status(201);
        editor.put(&draft, "").assert_status(201);
        let token = editor.lock(&draft);
        editor
            .with_lock_token(&token)
            .put(&draft, title_triple("New"))
            .assert_status(204);
        assert_eq!(editor.titles(), ["Old"]);
        editor
            .move_to(&in_sink("a.ttl"), &in_sink("a.ttl.sb-1f2e-XyZ"))
            .assert_status(201);
        editor
            .with_lock_token(&token)
            .move_to(&draft, &in_sink("a.ttl"))
            .assert_status(201);
        editor
            .delete(&in_sink("a.ttl.sb-1f2e-XyZ"))
            .assert_status(204);
        editor.delete(&work).assert_status(204);
    });
}

#[test]
fn windows_deletes_what_it_has_locked_and_uploads_again() {
    assert_save_keeps_file("Microsoft-WebDAV-MiniRedir/10.0.19045", |windows| {
        let file = in_sink("a.ttl");
        let token = windows.lock(&file);
        windows
            .with_lock_token(&token)
            .put(&file, "")
            .assert_status(204);
        windows
            .with_lock_token(&token)
            .delete(&file)
            .assert_status(204);
        windows.put(&file, title_triple("New")).assert_status(201);

        let names = [
            "CreationTime",
            "LastAccessTime",
            "LastModifiedTime",
            "FileAttributes",
        ];
        let time = "Wed, 02 Oct 2024 08:30:15 GMT";
        let properties = names
            .iter()
            .zip([time, time, time, "00000020"])
            .map(|(name, value)| {
                format!(
                    "<Z:Win32{name} xmlns:Z='urn:schemas-microsoft-com:'>{value}</Z:Win32{name}>"
                )
            });
        let response = windows.proppatch(&file, "set", &properties.collect::<String>());
        assert_eq!(
            names.map(|name| response.property(&format!("Win32{name}")).0),
            [200; 4]
        );
        assert_eq!(windows.get(&file).header("last-modified"), Some(time));
        assert_eq!(
            windows.metadata_values(&file, "dcterms:modified"),
            ["2024-10-02T08:30:15Z"]
        );
    });
}

#[test]
fn office_saves_through_two_temporary_names() {
    assert_save_keeps_file("Microsoft Office Excel 2014", |office| {
        let token = office.lock(&in_sink("a.ttl"));
        office
            .put(&in_sink("~%24a.ttl"), "owner")
            .assert_status(201);
        office
            .put(&in_sink("5D1A9C3E.tmp"), title_triple("New"))
            .assert_status(201);
        office
            .with_lock_token(&token)
            .move_to(&in_sink("a.ttl"), &in_sink("77B0E412.TMP"))
            .assert_status(201);
        office
            .move_to(&in_sink("5D1A9C3E.tmp"), &in_sink("a.ttl"))
            .assert_status(201);
        office.delete(&in_sink("77B0E412.TMP")).assert_status(204);
        office.delete(&in_sink("~%24a.ttl")).assert_status(204);
    });
}

#[test]
fn libreoffice_deletes_the_file_and_creates_it_again() {
    assert_save_keeps_file("LibreOffice", |writer| {
        writer
            .put(&in_sink(".~lock.a.ttl%23"), ",user,host")
            .assert_status(201);
        writer.delete(&in_sink("a.ttl")).assert_status(204);
        let token = writer.lock(&in_sink("a.ttl"));
        writer
            .with_lock_token(&token)
            .put(&in_sink("a.ttl"), title_triple("New"))
            .assert_status(204);
        writer.unlock(&in_sink("a.ttl"), &token).assert_status(204);
    });
}

#[test]
fn vim_moves_the_file_to_a_backup_and_writes_a_new_one() {
    assert_save_keeps_file("davfs2/1.6.1 neon/0.32.5", |vim| {
        vim.put(&in_sink(".a.ttl.swp"), "b0VIM").assert_status(201);
        let token = vim.lock(&in_sink("4913"));
        vim.with_lock_token(&token)
            .delete(&in_sink("4913"))
            .assert_status(204);
        vim.move_to(&in_sink("a.ttl"), &in_sink("a.ttl~"))
            .assert_status(201);
        vim.put(&in_sink("a.ttl"), title_triple("New"))
            .assert_status(201);
    });
}

#[test]
fn gnome_moves_a_temporary_file_over_the_locked_original() {
    assert_save_keeps_file("gvfs/1.50.3", |gedit| {
        let token = gedit.lock(&in_sink("a.ttl"));
        gedit
            .put(&in_sink(".goutputstream-X1Y2Z3"), title_triple("New"))
            .assert_status(201);
        gedit
            .with_lock_token(&token)
            .move_to(&in_sink(".goutputstream-X1Y2Z3"), &in_sink("a.ttl"))
            .assert_status(204);
        gedit.unlock(&in_sink("a.ttl"), &token).assert_status(204);
    });
}

#[test]
fn a_copy_over_a_file_is_a_save() {
    assert_save_keeps_file("cadaver/0.24", |client| {
        client
            .put("/DAV/home/other/draft.ttl", title_triple("New"))
            .assert_status(201);
        client
            .copy("/DAV/home/other/draft.ttl", &in_sink("a.ttl"))
            .assert_status(204);
    });
}

#[test]
fn only_the_same_user_takes_over_a_vacated_name_and_a_rename_vacates_nothing() {
    let server = TestServer::start();
    let demo = server.user("demo");
    let publish = |name| {
        demo.put(name, "old").assert_status(201);
        demo.set_mode(name, PUBLIC);
    };

    publish("deleted");
    demo.delete("deleted").assert_status(204);
    server
        .admin()
        .in_home_of("demo")
        .put("deleted", "new")
        .assert_status(201);
    publish("renamed");
    demo.move_to("renamed", "elsewhere").assert_status(201);
    demo.put("renamed", "new").assert_status(201);
    publish("outranked");
    demo.put("own", "new").assert_status(201);
    demo.set_mode("own", PRIVATE);
    demo.move_to("own", "outranked").assert_status(204);

    let modes = ["deleted", "renamed", "outranked", "elsewhere"]
        .map(|path| demo.virt_property(path, "virtpermissions"));
    assert_eq!(modes, [PRIVATE, PRIVATE, PRIVATE, PUBLIC]);
    assert_eq!(demo.earlier_contents("outranked"), ["old"]);
}

#[test]
fn scratch_files_are_for_those_who_may_write_the_folder() {
    let mut server = TestServer::start();
    let demo = server.user("demo");
    demo.put("Public/a.txt", "public").assert_status(201);
    demo.set_mode("Public/a.txt", PUBLIC);
    demo.copy("Public/a.txt", "Public/a.txt~")
        .assert_status(201);
    demo.put("Public/b.bak", "backup").assert_status(201);
    let names = "SELECT ?name { ?file a sioc:Item ; rdfs:label ?name }";

    assert_eq!(demo.list("Public/"), ["a.txt", "a.txt~", "b.bak"]);
    assert_eq!(demo.select(names), ["a.txt", "b.bak"]);
    assert_eq!(server.anonymous().list("Public/"), ["a.txt", "b.bak"]);
    server.anonymous().get("Public/a.txt~").assert_status(401);

    server.restart_with("--scratch=*.bak");
    assert_eq!(server.anonymous().list("Public/"), ["a.txt", "a.txt~"]);
    assert_eq!(server.signed_in("demo").select(names), ["a.txt", "a.txt~"]);
}

#[test]
fn a_sync_clients_time_is_kept_and_its_checksum_verified() {
    let server = TestServer::start();
    let demo = server.user("demo");
    let response = demo
        .with("X-OC-Mtime", "1000000000.25")
        .put("a", "abc")
        .assert_status(201);
    assert_eq!(response.header("x-oc-mtime"), Some("accepted"));
    assert_eq!(
        demo.get("a").header("last-modified"),
        Some("Sun, 09 Sep 2001 01:46:40 GMT")
    );

    for sum in [
        "SHA1:A9993E364706816ABA3E25717850C26C9CD0D89D",
        "MD5:900150983cd24fb0d6963f7d28e17f72",
        "Adler32:24d0127",
        "SHA256:ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad",
    ] {
        demo.with("OC-Checksum", sum)
            .put("a", "abc")
            .assert_status(204);
        demo.with("OC-Checksum", sum)
            .put("a", "abd")
            .assert_status(400)
            .assert_contains("checksum");
    }
    assert_eq!(demo.get("a").text(), "abc");
}
