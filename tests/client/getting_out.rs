//! Zip downloads, BagIt exports, and the reports on space and duplicates.

use std::fs;

use crate::external::shell;
use crate::support::*;

#[test]
fn a_zip_holds_what_the_caller_may_read_under_names_that_stay_in_the_folder() {
    let server = TestServer::start();
    let (demo, ann) = (server.user("demo"), server.user("ann").in_home_of("demo"));
    for folder in ["rdf_sink/empty", "rdf_sink/closed"] {
        demo.mkcol(folder);
    }
    let large = Vec::from_iter(std::iter::repeat_with(|| fastrand::u8(..)).take(3 << 20));
    demo.put("rdf_sink/%C3%A9.bin", &large);
    for name in ["..%5Cx", ".._x", "closed/secret"] {
        demo.put(&format!("rdf_sink/{name}"), name);
    }
    demo.put("rdf_sink/a.ttl", "");
    demo.update(&format!(
        "INSERT DATA {{ GRAPH <{}> {{ <urn:x:a> <urn:x:b> 'patched' }} }}",
        demo.iri("rdf_sink/a.ttl")
    ))
    .assert_success();
    server.share("rdf_sink", "--read ann");
    server.share("rdf_sink/closed", "--private");

    let files = ann.get("rdf_sink/?zip").unzip();
    assert_eq!(
        Vec::from_iter(files.keys()),
        [".._x", "_.._x", "a.ttl", "empty/", "é.bin"]
    );
    assert!(
        files["é.bin"] == large && String::from_utf8_lossy(&files["a.ttl"]).contains("patched")
    );
    let ticked = |user, name| {
        server.browser(user).in_home_of("demo").submit(
            "rdf_sink/?do",
            &[
                ("action", "zip-chosen"),
                ("chosen", "a.ttl"),
                ("chosen", name),
            ],
        )
    };
    assert_eq!(
        ticked("demo", "closed").zip_names(),
        ["a.ttl", "closed/", "closed/secret"]
    );
    ticked("ann", "closed").assert_status(404);
    server.anonymous().get("rdf_sink/?zip").assert_status(401);
}

#[test]
fn damaged_content_breaks_a_zip_visibly() {
    let server = TestServer::start_on(Storage::default(), &[]);
    let demo = server.user("demo");
    demo.put("a.txt", "intact");
    fs::write(server.blob_path("intact"), "broken").unwrap();
    assert!(demo.try_send("GET", "?zip", &[]).is_err());
}

#[test]
#[ignore = "needs Python's bagit"]
fn pythons_bagit_accepts_an_export() {
    let server = TestServer::start();
    let demo = server.user("demo");
    demo.put(
        "Public/%C3%A9t%C3%A9%20%0Aa.jpg",
        fixture("image/photo.jpg"),
    );
    demo.put("empty", "");
    for (bag, version) in [("bag", "1.0"), ("second", "0.97")] {
        server.run(&format!(
            "export --bagit /DAV/home/demo {}",
            server.temp_path(bag).display()
        ));
        shell(
            &server,
            &format!(
                "python3 -m bagit --validate {bag} && grep -q 'Version: {version}' {bag}/bagit.txt"
            ),
        );
        demo.put("100%25.txt", "all");
    }
    shell(
        &server,
        "echo x >> bag/data/empty; if python3 -m bagit --validate bag; then exit 1; fi",
    );
}

#[test]
fn space_and_duplicates_count_only_what_the_caller_may_read() {
    let server = TestServer::start();
    let (demo, ann) = (server.user("demo"), server.user("ann").in_home_of("demo"));
    for (path, content) in [
        ("Public/a", "twice"),
        ("Public/b", "old"),
        ("Public/b", "twice"),
        ("c", "twice"),
        ("d", "the largest"),
        ("gone", "1234"),
    ] {
        demo.put(path, content);
    }
    demo.delete("gone");
    let space = demo.get("?space").json();
    assert_eq!(
        ["bytes", "files", "version_bytes", "deleted_bytes"]
            .map(|key| space[key].as_u64().unwrap()),
        [26, 4, 3, 4]
    );
    assert_eq!(
        (&space["parts"][1]["path"], &space["parts"][1]["bytes"]),
        (&"/DAV/home/demo/Public".into(), &10.into())
    );
    let space = ann.get("?space").json();
    assert!(space["bytes"] == 10 && space["deleted_bytes"].is_null());
    assert_eq!(
        [&demo, &ann].map(
            |user| user.get("?duplicates").json()["duplicates"][0]["paths"]
                .as_array()
                .unwrap()
                .len()
        ),
        [3, 2]
    );
    assert_eq!(
        server
            .browser("demo")
            .page("?duplicates")
            .select_text("section li"),
        ["demo/Public/a", "demo/Public/b", "demo/c"]
    );
    assert!(
        server
            .run("usage /DAV/home/demo")
            .ends_with("26 B in 4 files, 3 B in earlier versions, and 4 B in deleted files\n")
    );
}
