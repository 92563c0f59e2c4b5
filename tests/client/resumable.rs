//! Uploads that resume, by the tus protocol.

use std::io::Write;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;

use crate::external::shell;
use crate::support::*;

fn create(client: &Client, folder: &str, name: &str, length: usize) -> Response {
    (client
        .with("Tus-Resumable", "1.0.0")
        .with("Upload-Length", &length.to_string()))
    .with(
        "Upload-Metadata",
        &format!("filetype eA==,filename {}", BASE64_STANDARD.encode(name)),
    )
    .send("POST", folder, "")
}

fn address(created: Response) -> String {
    created
        .assert_status(201)
        .header("location")
        .unwrap()
        .to_owned()
}

fn at_offset(client: &Client, offset: usize) -> Client {
    (client
        .with("Tus-Resumable", "1.0.0")
        .with("Content-Type", "application/offset+octet-stream"))
    .with("Upload-Offset", &offset.to_string())
}

fn offset(client: &Client, upload: &str) -> Option<usize> {
    at_offset(client, 0)
        .send("HEAD", upload, "")
        .header("upload-offset")
        .map(|text| text.parse().unwrap())
}

#[test]
fn an_upload_keeps_what_arrived_and_is_only_its_owners() {
    let server = TestServer::start();
    let (demo, ann) = (server.user("demo"), server.user("ann"));
    server.share("", "--write ann");
    let upload = &address(create(&demo, "", "é 1.txt", 10));
    let mut cut = at_offset(&demo, 0)
        .with("Content-Length", "10")
        .begin("PATCH", upload);
    cut.write_all(b"0123").unwrap();
    drop(cut);
    eventually("the piece is kept", || {
        (offset(&demo, upload) == Some(4)).then_some(())
    });
    assert!(offset(&ann, upload).is_none() && !demo.can_read("%C3%A9%201.txt"));
    at_offset(&demo, 0)
        .send("PATCH", upload, "0123456789")
        .assert_status(409);
    at_offset(&demo, 4)
        .send("PATCH", upload, "456789 and more")
        .assert_status(413);

    let lock = ann.in_home_of("demo").lock("");
    at_offset(&demo, 4)
        .send("PATCH", upload, "456789")
        .assert_status(423);
    ann.in_home_of("demo").unlock("", &lock);
    assert_eq!(
        at_offset(&demo, 4)
            .send("PATCH", upload, "456789")
            .assert_status(204)
            .header("upload-offset"),
        Some("10")
    );
    assert_eq!(
        (
            demo.get("%C3%A9%201.txt").text().as_str(),
            offset(&demo, upload)
        ),
        ("0123456789", Some(10))
    );
    address(create(&demo, "", "empty", 0));
    assert!(demo.can_read("empty"));
    create(&ann, "/DAV/home/admin/", "a", 1).assert_status(403);
    create(&server.anonymous(), "Public/", "a", 1).assert_status(401);
    server.assert_undamaged();
}

#[test]
fn an_upload_that_was_refused_never_looks_complete() {
    let server = TestServer::start();
    let demo = server.user("demo");
    let upload = &address(create(&demo, "rdf_sink/", "a.ttl", 4));
    at_offset(&demo, 0)
        .send("PATCH", upload, "oops")
        .assert_status(422);
    assert_eq!(offset(&demo, upload), Some(3));
    at_offset(&demo, 3)
        .with("Prefer", "handling=lenient")
        .send("PATCH", upload, "s")
        .assert_status(204);
    assert_eq!(demo.get("rdf_sink/a.ttl").text(), "oops");
}

#[test]
fn unfinished_uploads_count_against_the_quota_also_through_a_link() {
    let server = TestServer::start();
    let demo = server.user("demo");
    server.run("user quota demo 100B");
    let link = server.link("", "--upload-only");
    create(&link, "", "a", 101).assert_status(507);
    create(&server.link("", ""), "", "a", 1).assert_status(405);
    let first = &address(create(&link, "", "a", 80));
    at_offset(&link, 0)
        .send("PATCH", first, [0; 70])
        .assert_status(204);
    create(&link, "", "b", 80).assert_status(507);
    at_offset(&link, 0).delete(first).assert_status(204);
    at_offset(&link, 0)
        .send("PATCH", &address(create(&link, "", "b", 80)), [0; 80])
        .assert_status(204);
    assert_eq!(demo.list(""), ["Public/", "b", "rdf_sink/"]);
}

#[test]
#[ignore = "needs Python's tuspy"]
fn tuspy_resumes_across_a_restart() {
    let mut server = TestServer::start();
    server.user("demo");
    let content = Vec::from_iter(std::iter::repeat_with(|| fastrand::u8(..)).take(3_000_000));
    std::fs::write(server.temp_path("large.bin"), &content).unwrap();
    let script = project_path("tests/tus_client.py");
    let upload = shell(
        &server,
        &format!("python3 '{}' {}", script.display(), server.address),
    );
    server.restart();
    shell(
        &server,
        &format!(
            "python3 '{}' {} '{}'",
            script.display(),
            server.address,
            upload.trim()
        ),
    );
    assert!(server.signed_in("demo").get("large.bin").body == content);
}
