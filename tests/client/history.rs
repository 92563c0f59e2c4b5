//! Earlier revisions and deleted files.

use crate::support::*;

fn deleted_in(client: &Client, path: &str) -> Vec<String> {
    let url = |version: &serde_json::Value| {
        version["url"]
            .as_str()
            .unwrap()
            .replace(&client.iri(path), "")
    };
    client.history(path).iter().map(url).collect()
}

#[test]
fn a_revision_is_listed_read_and_restored_and_is_in_no_graph() {
    let server = TestServer::start();
    let demo = server.user("demo");
    for title in ["One", "Two", "Two", "Three"] {
        demo.put("rdf_sink/a.ttl", title_triple(title));
    }
    demo.move_to("rdf_sink/a.ttl", "rdf_sink/b.ttl")
        .assert_status(201);
    assert_eq!(
        demo.earlier_contents("rdf_sink/b.ttl"),
        ["Two", "One"].map(title_triple)
    );
    assert_eq!(demo.titles(), ["Three"]);

    let oldest = &demo.history("rdf_sink/b.ttl")[1];
    assert_eq!(
        (&oldest["state"], &oldest["author"]),
        (&"replaced".into(), &"demo".into())
    );
    demo.send(
        "POST",
        &format!("rdf_sink/b.ttl?restore={}", oldest["version"]),
        "",
    )
    .assert_status(204);
    assert_eq!(demo.titles(), ["One"]);
    assert_eq!(
        demo.earlier_contents("rdf_sink/b.ttl"),
        ["Three", "Two", "One"].map(title_triple)
    );
}

#[test]
fn a_deleted_folder_comes_back_whole_or_a_file_at_a_time() {
    let server = TestServer::start();
    let demo = server.user("demo");
    demo.mkcol("Public/rdf_sink").assert_status(201);
    for name in ["a", "b", "earlier"] {
        demo.put(&format!("Public/rdf_sink/{name}.ttl"), title_triple(name))
            .assert_status(201);
    }
    demo.set_mode("Public/rdf_sink", PRIVATE);
    demo.delete("Public/rdf_sink/earlier.ttl")
        .assert_status(204);
    demo.delete("Public/rdf_sink").assert_status(204);
    assert_eq!(demo.titles(), NONE);
    assert_eq!(
        deleted_in(&demo, "Public/rdf_sink/"),
        ["", "a.ttl", "b.ttl", "earlier.ttl"]
    );

    demo.restore("Public/rdf_sink").assert_status(201);
    assert_eq!(demo.titles(), ["a", "b"]);
    demo.delete("Public/rdf_sink").assert_status(204);
    demo.restore("Public/rdf_sink/earlier.ttl")
        .assert_status(201);
    assert_eq!(demo.titles(), ["earlier"]);
    assert_eq!(server.anonymous().titles(), NONE);

    demo.move_to("Public/rdf_sink", "moved").assert_status(201);
    assert_eq!(deleted_in(&demo, "moved/"), ["a.ttl", "b.ttl"]);
    demo.restore("never").assert_status(404);
}

#[test]
fn a_file_that_rclone_deletes_after_a_failed_upload_is_locked_or_restorable() {
    let server = TestServer::start();
    let demo = server.user("demo");
    let rclone = demo.with("User-Agent", "rclone/v1.60.1");
    demo.put("a", "precious").assert_status(201);

    let token = demo.lock("a");
    assert_eq!(
        [rclone.put("a", "new").status, rclone.delete("a").status],
        [423, 423]
    );
    demo.unlock("a", &token).assert_status(204);
    rclone
        .with("OC-Checksum", "MD5:0")
        .put("a", "new")
        .assert_status(400);
    rclone.delete("a").assert_status(204);

    let listed = server.command(&["history", &demo.path("")], "");
    assert!(
        listed
            .lines()
            .nth(1)
            .unwrap()
            .ends_with("\tdemo\t8\t/DAV/home/demo/a"),
        "{listed}"
    );
    server.command(&["restore", &demo.path("a")], "");
    assert_eq!(demo.get("a").text(), "precious");
}

#[test]
fn history_is_only_for_those_who_may_write() {
    let server = TestServer::start();
    let (demo, other) = (server.user("demo"), server.user("other").in_home_of("demo"));
    for (name, text) in [("a", "1"), ("a", "2"), ("open", "3"), ("closed", "4")] {
        demo.put(&format!("Public/{name}"), text);
    }
    demo.set_mode("Public/closed", PRIVATE);
    let version = format!(
        "Public/a?version={}",
        demo.history("Public/a")[0]["version"]
    );

    for (client, status) in [(&other, 403), (&server.anonymous(), 401)] {
        let responses = [
            client.get("Public/a?history"),
            client.get(&version),
            client.restore("Public/a"),
        ];
        assert_eq!(responses.map(|response| response.status), [status; 3]);
    }
    other
        .get(&version.replace("Public/a", "/DAV/home/other/a"))
        .assert_status(404);

    server.command(&["share", &demo.path("Public"), "--write=other"], "");
    other.get(&version).assert_status(200);
    demo.delete("Public/open").assert_status(204);
    demo.delete("Public/closed").assert_status(204);
    assert_eq!(deleted_in(&other, "Public/"), ["open"]);
    other.restore("Public/closed").assert_status(404);
    server.command(&["share", &demo.path("Public"), "--revoke=other"], "");
    other.get("Public/open?version").assert_status(403);
}

#[test]
fn expired_content_is_removed_from_disk_and_kept_content_stays() {
    let mut server = TestServer::start_with(&["--blob-grace=0"]);
    let demo = server.user("demo");
    let is_stored = |server: &TestServer, text: &str| {
        let hash = blake3::hash(text.as_bytes()).to_string();
        server
            .data()
            .join("blobs")
            .join(&hash[..2])
            .join(hash)
            .exists()
    };
    for (name, text) in [
        ("a", "earlier"),
        ("a", "present"),
        ("a.tmp", "scratch"),
        ("a.tmp", ""),
    ] {
        demo.put(name, text).assert_success();
    }
    eventually("unused content goes", || {
        (!is_stored(&server, "scratch")).then_some(())
    });
    assert_eq!(demo.earlier_contents("a"), ["earlier"]);

    server.restart_with("--history-days=0");
    assert_eq!(server.signed_in("demo").earlier_contents("a"), NONE);
    eventually("the revision goes", || {
        (!is_stored(&server, "earlier")).then_some(())
    });
    assert_eq!(server.signed_in("demo").get("a").text(), "present");
}

#[test]
fn content_is_not_lost_by_way_of_a_scratch_name() {
    let server = TestServer::start();
    let demo = server.user("demo");
    demo.mkcol("folder");
    for path in ["a.txt", "folder/b.txt", "c.txt"] {
        demo.put(path, "the only copy").assert_status(201);
    }
    for (real, scratch, file) in [("a.txt", "a.tmp", ""), ("folder", "f.sb-1", "/b.txt")] {
        demo.move_to(real, scratch).assert_status(201);
        for content in ["junk", "more junk"] {
            demo.put(&format!("{scratch}{file}"), content)
                .assert_status(204);
        }
        demo.move_to(scratch, real).assert_status(201);
        assert_eq!(
            demo.earlier_contents(&format!("{real}{file}")),
            ["the only copy"]
        );
    }

    demo.move_to("c.txt", "c.txt~").assert_status(201);
    demo.delete("c.txt~").assert_status(204);
    assert_eq!(demo.earlier_contents("c.txt~"), ["the only copy"]);
}
