//! Checksums, dates and parameters that sync clients rely on to avoid losing data.

use crate::support::*;

const CHECKSUMS: &str = "<checksums xmlns='http://owncloud.org/ns'/>";

#[test]
fn checksums_follow_the_content_and_no_one_can_set_them() {
    let server = TestServer::start();
    let demo = server.user("demo");
    demo.put("a", "abd");
    demo.put("a", "abc");
    let time_and_sum = "<D:lastmodified>5</D:lastmodified>\
        <checksums xmlns='http://owncloud.org/ns'><checksum>SHA1:0</checksum></checksums>";
    assert_eq!(
        demo.proppatch("a", "set", time_and_sum)
            .property("lastmodified")
            .0,
        200
    );
    assert_eq!(
        demo.proppatch("a", "set", "<sha256 xmlns='http://schema.org/'>0</sha256>")
            .property("sha256")
            .0,
        403
    );

    let sha256 = "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad";
    let sums = format!(
        "SHA1:a9993e364706816aba3e25717850c26c9cd0d89d MD5:900150983cd24fb0d6963f7d28e17f72 SHA256:{sha256}"
    );
    assert_eq!(
        demo.propfind("a", "0", CHECKSUMS).property("checksums"),
        (200, sums)
    );
    assert_eq!(demo.metadata_values("a", "schema:sha256"), [sha256]);

    // The checksums of a million `a`s are among the algorithms' published test vectors.
    demo.put("large", vec![b'a'; 1_000_000]);
    assert!(
        demo.propfind("large", "0", CHECKSUMS)
            .property("checksums")
            .1
            .starts_with(
                "SHA1:34aa973cd4c4daa4f61eeb2bdbad27316534016f MD5:7707d6ae4e027c70eea2a935c2296f21"
            )
    );
}

#[test]
fn times_before_1970_are_kept() {
    let server = TestServer::start();
    let demo = server.user("demo");
    let date = "Fri, 01 Jan 1960 00:00:00 GMT";
    demo.with("X-OC-Mtime", "-315619200").put("a", "x");
    demo.put("b", "x");
    let element = format!(
        "<Win32LastModifiedTime xmlns='urn:schemas-microsoft-com:'>{date}</Win32LastModifiedTime>"
    );
    demo.proppatch("b", "set", &element).assert_status(207);
    for path in ["a", "b"] {
        assert_eq!(demo.get(path).header("last-modified"), Some(date));
        assert_eq!(
            demo.metadata_values(path, "dcterms:modified"),
            ["1960-01-01T00:00:00Z"]
        );
        demo.with("If-Modified-Since", date)
            .get(path)
            .assert_status(304);
    }
}

#[test]
fn a_date_never_validates_other_content() {
    let server = TestServer::start();
    let demo = server.user("demo");
    let statuses = |path: &str, date: &str| {
        [
            demo.with("If-Modified-Since", date).get(path).status,
            demo.with("If-Range", date)
                .with("Range", "bytes=2-")
                .get(path)
                .status,
            demo.with("If-Unmodified-Since", date).get(path).status,
        ]
    };
    type Replace = fn(&Client, &str);
    let replacements: [Replace; 4] = [
        |client, path| drop(client.put(path, "bbbb")),
        |client, path| drop((client.delete(path), client.put(path, "bbbb"))),
        |client, path| drop((client.put("other", "bbbb"), client.move_to("other", path))),
        |client, path| {
            let folder = path.split_once('/').unwrap().0;
            client.move_to(folder, "away").assert_status(201);
            drop((
                client.delete("away"),
                client.mkcol(folder),
                client.put(path, "bbbb"),
            ));
        },
    ];
    let mut number = 0;
    for replace in replacements {
        for (first, second) in [
            ("1000", "1000"),
            ("2000", "1000"),
            ("4000000000", "4000000000"),
            ("", ""),
        ] {
            let dated = |time: &str| {
                if time.is_empty() {
                    demo.clone()
                } else {
                    demo.with("X-OC-Mtime", time)
                }
            };
            number += 1;
            let path = &format!("{number}/a");
            demo.mkcol(&number.to_string());
            dated(first).put(path, "aaaa").assert_status(201);
            let date = demo.get(path).header("last-modified").unwrap().to_owned();
            assert_eq!(statuses(path, &date), [304, 206, 200], "{path}");

            replace(&dated(second), path);
            assert_eq!(statuses(path, &date), [200, 200, 412], "{path}");
            demo.with("If-Unmodified-Since", &date)
                .put(path, "cccc")
                .assert_status(412);
        }
    }
}

#[test]
fn a_write_with_a_parameter_that_it_does_not_take_is_rejected() {
    let server = TestServer::start();
    let demo = server.user("demo");
    demo.put("rdf_sink/a.ttl", title_triple("One"));
    demo.put("rdf_sink/a.ttl", title_triple("Two"));
    let version = format!(
        "rdf_sink/a.ttl?version={}",
        demo.history("rdf_sink/a.ttl")[0]["version"]
    );
    let graph = format!(
        "/sparql-graph-crud?graph={}&version=1",
        demo.iri("rdf_sink/a.ttl")
    );
    for response in [
        demo.delete("rdf_sink/a.ttl?history"),
        demo.put(&version, ""),
        demo.put("rdf_sink/a.ttl?meta", ""),
        demo.move_to(&version, "b"),
        demo.copy(&version, "b"),
        demo.copy("Public", &version),
        demo.mkcol("b?c"),
        demo.proppatch(&version, "set", "<V:note>x</V:note>"),
        demo.try_lock(&version, "exclusive"),
        demo.send("POST", &format!("{version}&restore"), ""),
        demo.submit(&format!("{version}&do"), &[("action", "delete")]),
        demo.delete(&graph),
    ] {
        response
            .assert_status(400)
            .assert_contains("takes no parameter");
    }
    assert_eq!(demo.titles(), ["Two"]);

    let with_user = demo.url("b").replace("://", "://demo@");
    demo.with("Destination", &with_user)
        .send("COPY", "rdf_sink/a.ttl", "")
        .assert_status(201);
}
