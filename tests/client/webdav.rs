//! The methods of WebDAV, and HTTP's ranges and conditions.

use std::io::{Read, Write};
use std::net::Shutdown;

use crate::support::*;

#[test]
fn a_file_comes_back_whole_or_in_ranges() {
    let server = TestServer::start();
    let demo = server.user("demo");
    let mut random = fastrand::Rng::with_seed(1);
    let bytes: Vec<_> = (0..1_000_000).map(|_| random.u8(..)).collect();
    demo.with("Content-Type", "text/plain; charset=koi8-r")
        .put("a", &bytes)
        .assert_status(201);

    let whole = demo.get("a");
    assert!(whole.body == bytes);
    assert_eq!(
        whole.header("content-type"),
        Some("text/plain; charset=koi8-r")
    );
    assert_eq!(
        demo.send("HEAD", "a", "").header("content-length"),
        Some("1000000")
    );
    let ranged = |range| demo.with("Range", range).get("a");
    assert!(ranged("bytes=300000-900000").assert_status(206).body == bytes[300_000..=900_000]);
    assert_eq!(
        ranged("bytes=-3").header("content-range"),
        Some("bytes 999997-999999/1000000")
    );
    assert!(ranged("bytes=999998-2000000").assert_status(206).body == bytes[999_998..]);
    for beyond in ["bytes=1000000-", "bytes=-0"] {
        let rejected = ranged(beyond).assert_status(416);
        assert_eq!(rejected.header("content-range"), Some("bytes */1000000"));
    }
    for all in ["bytes=-2000000", "bytes=0-1,5-6", "bytes=5-1", "lines=1-2"] {
        assert!(ranged(all).body == bytes, "{all}");
    }
    let modified = whole.header("last-modified").unwrap();
    demo.with("If-Modified-Since", modified)
        .get("a")
        .assert_status(304);
    demo.with("If-Match", "\"other\"")
        .get("a")
        .assert_status(412);
    let resuming = demo.with("If-Range", whole.header("etag").unwrap());
    resuming
        .with("Range", "bytes=1-")
        .get("a")
        .assert_status(206);
    demo.with("If-Range", "\"other\"")
        .with("Range", "bytes=0-1")
        .get("a")
        .assert_status(200);
}

#[test]
fn conditions_guard_reads_and_writes() {
    let server = TestServer::start();
    let demo = server.user("demo");
    let first = demo
        .with("If-None-Match", "*")
        .put("a", "1")
        .assert_status(201);
    let tag = first.header("etag").unwrap();

    assert_eq!(
        demo.propfind("a", "0", "<D:getetag/>")
            .property("getetag")
            .1,
        tag
    );
    demo.with("If-None-Match", tag).get("a").assert_status(304);
    demo.with("If-None-Match", "*")
        .put("a", "2")
        .assert_status(412);
    demo.with("If-Match", "*").put("b", "2").assert_status(412);
    demo.with("If-Match", tag).put("a", "2").assert_status(204);
    demo.with("If-Match", tag).put("a", "3").assert_status(412);
    demo.with("If-Match", tag).delete("a").assert_status(412);
    demo.with("If-Unmodified-Since", "Mon, 01 Jan 2001 00:00:00 GMT")
        .put("a", "3")
        .assert_status(412);
    assert_eq!(demo.get("a").text(), "2");
}

#[test]
fn a_condition_is_tested_again_when_the_upload_ends() {
    let server = TestServer::start();
    let demo = server.user("demo");
    let waiting = demo
        .with("If-None-Match", "*")
        .with("Content-Length", "4")
        .with("Expect", "100-continue");
    let mut slow = waiting.begin("PUT", "a");
    slow.read_exact(&mut [0; "HTTP/1.1 100 Continue\r\n\r\n".len()])
        .unwrap();

    demo.put("a", "fast").assert_status(201);
    slow.write_all(b"slow").unwrap();
    assert!(
        std::io::read_to_string(slow)
            .unwrap()
            .starts_with("HTTP/1.1 412")
    );
    assert_eq!(demo.get("a").text(), "fast");
}

#[test]
fn an_upload_that_is_cut_off_leaves_the_old_file() {
    let server = TestServer::start();
    let demo = server.user("demo");
    demo.put("a", "old").assert_status(201);
    let chunked = demo.with("Transfer-Encoding", "chunked");
    let upload = |client: &Client, sent: &str| {
        let mut connection = client.begin("PUT", "a");
        connection.write_all(sent.as_bytes()).unwrap();
        if !sent.ends_with("0\r\n\r\n") {
            connection.shutdown(Shutdown::Write).unwrap();
        }
        std::io::read_to_string(connection).unwrap_or_default()
    };

    for (client, sent) in [
        (demo.with("Content-Length", "10"), "new"),
        (chunked.clone(), "3\r\nnew\r\n"),
        (
            chunked.with("X-Expected-Entity-Length", "10"),
            "3\r\nnew\r\n0\r\n\r\n",
        ),
    ] {
        assert!(!upload(&client, sent).starts_with("HTTP/1.1 2"));
        assert_eq!(demo.get("a").text(), "old");
    }
    assert!(upload(&chunked, "3\r\nnew\r\n2\r\ner\r\n0\r\n\r\n").starts_with("HTTP/1.1 204"));
    assert_eq!(demo.get("a").text(), "newer");
    // The indexer's results pass through there too.
    eventually("no upload is left", || {
        std::fs::read_dir(server.data().join("incoming"))
            .unwrap()
            .next()
            .is_none()
            .then_some(())
    });
}

#[test]
fn an_upload_to_a_bad_path_is_rejected_with_the_cause() {
    let server = TestServer::start();
    let demo = server.user("demo");

    demo.put("rdf_sink", "a")
        .assert_status(405)
        .assert_contains("trailing slash");
    demo.put("rdf_sink/", "a")
        .assert_status(405)
        .assert_contains("trailing slash");
    demo.put("absent/a", vec![0; 4 << 20])
        .assert_status(409)
        .assert_contains("/DAV/home/demo/absent/");
    demo.put(&"n".repeat(256), "a")
        .assert_status(400)
        .assert_contains("255 bytes");
    demo.put(&["n"; 200].join("/"), "a")
        .assert_status(400)
        .assert_contains("128 levels");
    for name in ["a%2Fb", "%2E%2E/other/a", "a%00", "%FF"] {
        demo.put(name, "a").assert_status(400);
    }
    demo.with("Content-Range", "bytes 0-0/2")
        .put("a", "a")
        .assert_status(400);
    assert_eq!(demo.list(""), ["Public/", "rdf_sink/"]);
}

#[test]
fn copy_and_move_respect_overwrite_depth_and_their_own_tree() {
    let server = TestServer::start();
    let demo = server.user("demo");
    demo.mkcol("a").assert_status(201);
    demo.mkcol("a/b").assert_status(201);
    demo.put("a/b/c", "c").assert_status(201);
    demo.mkcol("a").assert_status(405);

    demo.with("Depth", "0")
        .copy("a", "shallow")
        .assert_status(201);
    assert_eq!(demo.list("shallow/"), NONE);
    demo.with("Overwrite", "F")
        .copy("a", "shallow")
        .assert_status(412);
    demo.copy("a", "shallow").assert_status(204);
    demo.move_to("a/b", "a").assert_status(403);
    demo.move_to("a", "a/b/d").assert_status(403);
    demo.move_to("a", "absent/a").assert_status(409);
    demo.move_to("absent", "a").assert_status(404);
    demo.with("Destination", "http://example.org/a")
        .send("MOVE", "a", "")
        .assert_status(502);
    assert_eq!(
        [demo.get("a/b/c").text(), demo.get("shallow/b/c").text()],
        ["c", "c"]
    );
}

#[test]
fn a_name_has_one_file_for_all_its_spellings_and_is_listed_as_uploaded() {
    let server = TestServer::start();
    let demo = server.user("demo");
    demo.put("Public/cafe%CC%81%20%26%20%3C%F0%9F%8E%92%3E%0A", "1")
        .assert_status(201);
    demo.put("Public/caf%C3%A9%20&%20%3C%F0%9F%8E%92%3E%0A", "2")
        .assert_status(204);

    assert_eq!(
        demo.list("Public/"),
        ["cafe%CC%81%20%26%20%3C%F0%9F%8E%92%3E%0A"]
    );
    let files = demo.select("SELECT ?file { ?file a sioc:Item }");
    assert_eq!(
        files,
        [demo.iri("Public/caf%C3%A9%20%26%20%3C%F0%9F%8E%92%3E%0A")]
    );
}

#[test]
fn propfind_returns_existing_properties_and_404_for_the_rest() {
    let server = TestServer::start();
    let demo = server.user("demo");
    demo.put("Public/a.txt", "four").assert_status(201);
    let requested = "<D:getcontentlength/><D:creationdate/><D:getlastmodified/><D:virtpermissions/><V:unknown/>";
    let response = demo.propfind("Public/a.txt", "0", requested);

    assert_eq!(response.property("getcontentlength"), (200, "4".to_owned()));
    assert_eq!(
        response.property("virtpermissions"),
        (200, PUBLIC.to_owned())
    );
    assert_eq!(demo.virt_property("", "virtpermissions"), PRIVATE);
    assert_eq!(response.property("unknown").0, 404);
    let created = response.property("creationdate").1;
    let time: jiff::Timestamp = created.parse().unwrap();
    assert_eq!(created, time.strftime("%Y-%m-%dT%H:%M:%SZ").to_string());
    assert_eq!(
        response.property("getlastmodified").1,
        time.strftime("%a, %d %b %Y %H:%M:%S GMT").to_string()
    );
    let tree = ["", "Public/", "Public/a.txt", "rdf_sink/"].map(|path| demo.path(path));
    assert_eq!(demo.send("PROPFIND", "", "").hrefs(), tree);
}

#[test]
fn dead_properties_are_kept_exactly() {
    let server = TestServer::start();
    let demo = server.user("demo");
    demo.put("a", "a").assert_status(201);
    let value = " <y:b y:n='1&quot;'>🎒 &lt;&amp;</y:b><![CDATA[<c>]]>&#13;";
    let request = format!(
        "<propertyupdate xmlns='DAV:' xmlns:y='urn:y' xml:lang='fr'><set><prop>\
         <note xmlns='urn:x'>{value}</note><bare xmlns=''/></prop></set></propertyupdate>"
    );
    assert_eq!(demo.send("PROPPATCH", "a", request).property("note").0, 200);
    demo.copy("a", "b").assert_status(201);

    let text = demo.with("Depth", "0").send("PROPFIND", "b", "").text();
    let document = roxmltree::Document::parse(&text).unwrap();
    let note = document
        .descendants()
        .find(|node| node.has_tag_name(("urn:x", "note")))
        .unwrap();
    assert!(text[note.range()].ends_with(&format!(">{value}</note>")));
    assert_eq!(note.attribute((roxmltree::NS_XML_URI, "lang")), Some("fr"));
    assert_eq!(
        note.first_element_child()
            .unwrap()
            .attribute(("urn:y", "n")),
        Some("1\"")
    );
    let bare = document
        .descendants()
        .find(|node| node.has_tag_name("bare"))
        .unwrap();
    assert_eq!(bare.tag_name().namespace().unwrap_or_default(), "");
}

#[test]
fn proppatch_is_all_or_nothing_and_bounded() {
    let server = TestServer::start();
    let demo = server.user("demo");

    let mixed = demo.proppatch(
        "Public",
        "set",
        "<V:note>a</V:note><D:getetag>b</D:getetag>",
    );
    assert_eq!(
        (mixed.property("note").0, mixed.property("getetag").0),
        (424, 403)
    );
    assert_eq!(
        demo.propfind("Public", "0", "<V:note/>").property("note").0,
        404
    );
    let deep = format!("{}{}", "<a>".repeat(50_000), "</a>".repeat(50_000));
    demo.proppatch("Public", "set", &deep)
        .assert_status(400)
        .assert_contains("64 levels");
    let large = format!("<a>{}</a>", "x".repeat(1 << 20));
    demo.proppatch("Public", "set", &large)
        .assert_status(413)
        .assert_contains("1 MiB");
    demo.send(
        "PROPFIND",
        "Public",
        "<!DOCTYPE a [<!ENTITY b 'c'>]><a>&b;</a>",
    )
    .assert_status(400);
}

#[test]
fn options_challenges_a_drive_and_lets_a_preflight_pass() {
    let server = TestServer::start();
    let (demo, anyone) = (server.user("demo"), server.anonymous());

    for path in ["/", "", "absent"] {
        anyone.send("OPTIONS", path, "").assert_status(401);
        assert_eq!(
            demo.send("OPTIONS", path, "").header("ms-author-via"),
            Some("DAV")
        );
    }
    let browser = anyone
        .with("Origin", "https://example.org")
        .with("Access-Control-Request-Method", "GET");
    assert_eq!(
        browser
            .send("OPTIONS", "", "")
            .assert_status(204)
            .header("access-control-allow-origin"),
        Some("*")
    );
}

#[test]
fn a_path_prefix_may_be_kept_or_taken_off_by_the_proxy() {
    let server = TestServer::start_with(&["--base-url=https://example.org/drive"]);
    let demo = server.user("demo");
    demo.put("/drive/DAV/home/demo/a", "a").assert_status(201);

    let to = demo.with(
        "Destination",
        "https://example.org/drive/DAV/home/demo/Public/b",
    );
    to.send("MOVE", "/DAV/home/demo/a", "").assert_status(201);
    let listed = demo.propfind("/DAV/home/demo/Public/", "1", "").hrefs();
    assert_eq!(
        listed,
        [
            "/drive/DAV/home/demo/Public/",
            "/drive/DAV/home/demo/Public/b"
        ]
    );
    demo.get("/drivex/DAV/home/demo/Public/b")
        .assert_status(404);
}

#[test]
fn lastmodified_takes_an_http_date_or_seconds() {
    let server = TestServer::start();
    let demo = server.user("demo");
    demo.put("a", "content");
    let date = "Sun, 09 Sep 2001 01:46:40 GMT";
    for (value, status, expected) in [
        ("0", 200, "Thu, 01 Jan 1970 00:00:00 GMT"),
        (date, 200, date),
        ("soon", 409, date),
    ] {
        let response = demo.proppatch(
            "a",
            "set",
            &format!("<D:lastmodified>{value}</D:lastmodified>"),
        );
        assert_eq!(response.property("lastmodified").0, status);
        assert_eq!(demo.get("a").header("last-modified"), Some(expected));
    }
}

#[test]
fn a_listing_of_several_pages_has_each_readable_file_once() {
    let server = TestServer::start();
    let (demo, visitor) = (server.user("demo"), server.anonymous().in_home_of("demo"));
    demo.mkcol("Public/all").assert_status(201);
    for number in 0..2_100 {
        demo.put(&format!("Public/all/{number}.tmp"), "")
            .assert_status(201);
    }
    for name in ["open", "secret"] {
        demo.put(&format!("Public/all/{name}"), name)
            .assert_status(201);
    }
    demo.set_mode("Public/all/secret", PRIVATE);

    let listed = demo.list("Public/all/");
    assert_eq!(
        (
            listed.len(),
            std::collections::HashSet::<_>::from_iter(&listed).len()
        ),
        (2_102, 2_102)
    );
    assert_eq!(visitor.list("Public/all/"), ["open"]);
}
