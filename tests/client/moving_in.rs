//! `valise import` in place of Virtuoso's bulk loader, and from a WebDAV server.

use std::fs;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::thread;

use crate::support::*;

fn import(server: &TestServer, arguments: &[&str]) -> (i32, String) {
    code_and_output(server.try_command(&[&["import"], arguments].concat(), ""))
}

#[test]
fn a_mask_picks_the_files_and_a_graph_holds_just_those() {
    let server = TestServer::start();
    let demo = server.user("demo");
    let source = server.temp_path("dump");
    for folder in ["deep", "other"] {
        fs::create_dir_all(source.join(folder)).unwrap();
    }
    let files = [
        ("a.nt", title_triple("A").into_bytes()),
        ("deep/b.nt.gz", gzip(title_triple("B"))),
        ("deep/b.nt.graph", "\u{feff}urn:beside\r\n".into()),
        ("other/c.ttl", title_triple("C").into()),
    ];
    for (name, content) in files {
        fs::write(source.join(name), content).unwrap();
    }
    let (source, sink) = (source.to_str().unwrap(), "/DAV/home/demo/rdf_sink");

    let masked = import(
        &server,
        &[
            source,
            sink,
            "--mask=*.nt",
            "--mask=*.gz",
            "--graph=urn:first",
        ],
    );
    assert_eq!(
        masked,
        (0, "2 files copied, 0 unchanged\n2 loaded\n".to_owned())
    );
    assert_eq!(demo.list("rdf_sink/"), ["a.nt", "deep/"]);
    import(
        &server,
        &[source, sink, "--mask=*.ttl", "--graph=urn:second"],
    );
    assert_eq!(
        demo.titles_by_graph(),
        ["urn:beside B", "urn:first A", "urn:second C"]
    );

    for (to, flag) in [
        ("/DAV/home/demo/plain", "--graph=urn:g"),
        (sink, "--graph=urn:dav:x"),
        (sink, "--mask=*.typo"),
    ] {
        assert_eq!(import(&server, &[source, to, flag]).0, 1, "{flag}");
    }
}

#[test]
fn reserved_graphs_load_under_new_names_and_the_file_stays_as_it_is() {
    let server = TestServer::start();
    let demo = server.user("demo");
    let quad = |title, graph: &str| title_triple(title).replace(" .", &format!(" <{graph}> ."));
    let text = quad("A", "urn:dav:home:demo:rdf_sink")
        + &quad("B", &demo.iri("b.ttl"))
        + &quad("C", "urn:kept");
    let dump = server.temp_path("dump.nq");
    fs::write(&dump, &text).unwrap();
    let plain = [dump.to_str().unwrap(), "/DAV/home/demo/rdf_sink"];
    assert!(import(&server, &plain).1.contains("--rename-graphs"));

    let of_server = format!(
        "--rename-graphs={}/DAV/=http://old.example/?path=",
        server.base
    );
    import(
        &server,
        &[
            &plain[..],
            &[&of_server, "--rename-graphs=urn:dav:=urn:old:"],
        ]
        .concat(),
    );
    let expected = [
        "http://old.example/?path=home/demo/b.ttl B",
        "urn:kept C",
        "urn:old:home:demo:rdf_sink A",
    ];
    assert_eq!(demo.titles_by_graph(), expected);
    assert_eq!(demo.get("rdf_sink/dump.nq").text(), text);
}

#[test]
fn a_webdav_tree_comes_with_times_permissions_tags_and_properties() {
    let (old, new) = (TestServer::start(), TestServer::start());
    let (before, after) = (
        old.user("demo").with("X-OC-Mtime", "1000000000"),
        new.user("demo"),
    );
    before.put("Public/%C3%A9%20&.txt", "open");
    before.put("Public/hidden.txt", "hidden");
    before.put("rdf_sink/a.ttl", title_triple("A"));
    before.set_mode("Public/hidden.txt", PRIVATE);
    before.set_virt_property("Public/hidden.txt", "virtpublictags", Some("cat,a &amp; b"));
    before.proppatch(
        "Public/hidden.txt",
        "set",
        "<note xmlns='urn:x'>kept</note>",
    );
    before.set_load_property("rdf_sink", "rdf_graph", "urn:g");

    let arguments = [
        &before.url(""),
        "/DAV/home/demo",
        "--user=demo:demo",
        "--public",
    ];
    let (code, printed) = import(&new, &arguments);
    assert!(
        code == 0 && printed.starts_with("3 files copied, 0 unchanged"),
        "{printed}"
    );
    let asked = "<D:getlastmodified/><D:creationdate/><V:virtpermissions/><V:virtpublictags/><note xmlns='urn:x'/>";
    for path in [
        "Public/%C3%A9%20&.txt",
        "Public/hidden.txt",
        "rdf_sink/a.ttl",
    ] {
        assert_eq!(
            after.propfind(path, "0", asked).text(),
            before.propfind(path, "0", asked).text()
        );
    }
    assert_eq!(after.titles_by_graph(), ["urn:g A"]);
    assert!(
        import(&new, &arguments)
            .1
            .starts_with("0 files copied, 3 unchanged")
    );

    // What inherited goes on inheriting, and what was private is not published by its new place.
    after.set_mode("Public", PRIVATE);
    new.anonymous()
        .get("Public/%C3%A9%20&.txt")
        .assert_status(401);
    import(
        &new,
        &[
            &before.url("rdf_sink/a.ttl"),
            "/DAV/home/admin/Public",
            "--user=demo:demo",
        ],
    );
    new.admin().get("Public/a.ttl").assert_status(200);
    new.anonymous()
        .get("/DAV/home/admin/Public/a.ttl")
        .assert_status(401);
    assert!(import(&new, &arguments[..2]).1.contains("401"));
}

/// Answers as Virtuoso 7.2 does: names that are no XML, a link among the files, tags withheld.
fn virtuoso_like() -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}/DAV/home/old/", listener.local_addr().unwrap());
    let response = |name: &str, properties: &str| {
        format!(
            "<D:response><D:href>/DAV/home/old/{name}</D:href><D:propstat><D:prop>{properties}</D:prop>\
                 <D:status>HTTP/1.1 200 OK</D:status></D:propstat></D:response>"
        )
    };
    let odd_name = format!("V:{VIRT}:virtpublictags");
    let folder = response("", "<D:resourcetype><D:collection/></D:resourcetype>");
    let files = response(
        "été%201.txt",
        &format!(
            "<D:creationdate>2001-09-09T01:46:40.25</D:creationdate><V:virtpermissions>110100100RM</V:virtpermissions>\
         <V:virtowneruid>dba</V:virtowneruid><V:virtownergid>nogroup</V:virtownergid>\
         <{odd_name}><![CDATA[<n0:virtpublictags xmlns:n0='{VIRT}'>cat,dog</n0:virtpublictags>]]></{odd_name}>"
        ),
    ) + &response("link.RDF", "<V:redirectref/>")
        + &response("tagged.txt", "");
    let tagged = response("tagged.txt", "<V::virtpublictags/>");
    thread::spawn(move || {
        for stream in listener.incoming() {
            let mut stream = BufReader::new(stream.unwrap());
            let head = Vec::from_iter(
                (&mut stream)
                    .lines()
                    .map(Result::unwrap)
                    .take_while(|line| !line.is_empty()),
            );
            let length = head
                .iter()
                .find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
            let asked =
                String::from_utf8(read_all((&mut stream).take(length.unwrap_or(0)))).unwrap();
            let members = if asked.contains("xmlns=':'") {
                &tagged
            } else {
                &files
            };
            let (status, body) = match head[0].starts_with("GET") {
                true => (200, "content".to_owned()),
                false => (
                    207,
                    format!("<D:multistatus xmlns:D='DAV:'>{folder}{members}</D:multistatus>"),
                ),
            };
            let length = body.len();
            write!(stream.get_mut(), "HTTP/1.1 {status} OK\r\nConnection: close\r\nContent-Length: {length}\r\n\r\n{body}").unwrap();
        }
    });
    url
}

#[test]
fn virtuosos_listings_are_understood() {
    let server = TestServer::start();
    let demo = server.user("demo");
    let (code, printed) = import(
        &server,
        &[&virtuoso_like(), "/DAV/home/demo/old", "--public"],
    );
    assert!(
        code == 1 && printed.contains("tagged.txt: Virtuoso does not hand out its tags"),
        "{printed}"
    );
    assert!(printed.contains("link.RDF: left out"), "{printed}");

    let path = "old/%C3%A9t%C3%A9%201.txt";
    assert_eq!(server.anonymous().get(path).text(), "content");
    assert_eq!(demo.virt_property(path, "virtpublictags"), "cat,dog");
    assert_eq!(
        demo.metadata_values(path, "sioc:has_creator/sioc:name"),
        ["dba"]
    );
    assert_eq!(
        demo.metadata_values(path, "dcterms:created"),
        ["2001-09-09T01:46:40Z"]
    );
}
