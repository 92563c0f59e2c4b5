//! Loading RDF dumps as they are published: compressed, archived, or under a misleading name.

use std::io::{Cursor, Write};

use crate::support::*;

const RDF_XML: &str = "<rdf:RDF xmlns:rdf='http://www.w3.org/1999/02/22-rdf-syntax-ns#' \
    xmlns:dc='http://purl.org/dc/elements/1.1/'><rdf:Description rdf:about='urn:x:thing'>\
    <dc:title>XML</dc:title></rdf:Description></rdf:RDF>";

fn compress(extension: &str, text: &str) -> Vec<u8> {
    match extension {
        "gz" => gzip(text),
        "bz2" => read_all(bzip2::read::BzEncoder::new(text.as_bytes(), <_>::default())),
        "zst" => zstd::encode_all(text.as_bytes(), 0).unwrap(),
        _ => {
            let options = lzma_rust2::XzOptions::with_preset(0);
            let mut writer = lzma_rust2::XzWriter::new(Vec::new(), options).unwrap();
            writer.write_all(text.as_bytes()).unwrap();
            writer.finish().unwrap()
        }
    }
}

fn zip(members: &[(&str, &[u8])]) -> Vec<u8> {
    let mut archive = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (name, bytes) in members {
        archive
            .start_file(*name, zip::write::SimpleFileOptions::default())
            .unwrap();
        archive.write_all(bytes).unwrap();
    }
    archive.finish().unwrap().into_inner()
}

#[test]
fn each_compression_format_loads_all_members_and_is_rejected_when_truncated() {
    let server = TestServer::start();
    let demo = server.user("demo");
    for extension in ["gz", "bz2", "xz", "zst"] {
        let path = format!("rdf_sink/a.NT.{extension}");
        let first = format!("\u{feff}{}", title_triple("One"));
        let members = [
            compress(extension, &first),
            compress(extension, &title_triple("Two")),
        ]
        .concat();
        demo.put(&path, &members).assert_status(201);
        assert_eq!(demo.get(&path).body, members);

        let whole = compress(extension, &numbered_triples(500, "cut"));
        demo.put(&path, &whole[..whole.len() - 3])
            .assert_status(422)
            .assert_contains("truncated");
        assert_eq!(
            demo.objects(&demo.iri(&path)),
            ["One", "Two"],
            "{extension}"
        );

        demo.update(&format!(
            "INSERT DATA {{ GRAPH <{}> {{ <urn:x:s> <urn:x:p> 'Three' }} }}",
            demo.iri(&path)
        ))
        .assert_status(200);
        assert_eq!(demo.objects(&demo.iri(&path)), ["One", "Three", "Two"]);
        assert_eq!(demo.get(&path).body[..2], members[..2]);
    }
    assert_eq!(
        demo.metadata_values("rdf_sink/a.NT.gz", "dc:format"),
        ["application/gzip"]
    );
}

#[test]
fn compression_and_the_syntax_of_owl_and_xml_files_are_detected_from_content() {
    let server = TestServer::start();
    let demo = server.user("demo");
    let cases = [
        ("packed.ttl", gzip(title_triple("A")), "A"),
        ("unpacked.ttl.gz", title_triple("B").into(), "B"),
        ("a.rdf.gz", gzip(RDF_XML), "XML"),
        ("a.xml.gz", gzip(RDF_XML), "XML"),
        ("xml.owl", RDF_XML.into(), "XML"),
        ("turtle.owl", title_triple("C").into(), "C"),
        (
            "prefixed.owl",
            "# An ontology\n@prefix : <urn:x:> . :s :p 'D' .".into(),
            "D",
        ),
        ("plain.n3", "@prefix : <urn:x:> . :s :p 'E' .".into(), "E"),
    ];
    for (name, content, object) in cases {
        let path = format!("rdf_sink/{name}");
        demo.put(&path, content).assert_status(201);
        assert_eq!(demo.objects(&demo.iri(&path)), [object], "{name}");
    }
    demo.put("rdf_sink/a.csv.gz", gzip("name\nÉté\n"))
        .assert_status(201);
    assert!(
        demo.objects(&demo.iri("rdf_sink/a.csv.gz"))
            .contains(&"Été".to_owned())
    );
    demo.put("rdf_sink/dump.gz", gzip(title_triple("F")))
        .assert_contains("needs both extensions");
}

#[test]
fn a_file_in_another_syntax_than_its_name_says_gets_a_hint() {
    let server = TestServer::start();
    let demo = server.user("demo");
    let prefixed = "<urn:x:s> <urn:x:p> <urn:x:o> .\n@prefix x: <urn:x:> .\n";
    let cases = [
        ("a.nq", prefixed, "read as N-Quads, line 2, column 1"),
        ("a.nq", prefixed, "prefixes need TriG"),
        ("a.nt", prefixed, "prefixes need Turtle"),
        (
            "a.nt",
            "<urn:x:s> <urn:x:p> <urn:x:o> <urn:x:g> .",
            "needs N-Quads",
        ),
        ("a.ttl", "<urn:x:g> { <urn:x:s> <urn:x:p> 1 }", "need TriG"),
        (
            "a.n3",
            "{ ?a <urn:x:p> ?b } => { ?b <urn:x:p> ?a } .",
            "N3's formulas",
        ),
        ("a.ttl", RDF_XML, "looks like RDF/XML"),
        (
            "a.ttl",
            "<!DOCTYPE html>\n<title>Not Found</title>",
            "a web page",
        ),
        (
            "a.owl",
            "<Ontology xmlns='http://www.w3.org/2002/07/owl#'></Ontology>",
            "it is OWL/XML",
        ),
        (
            "a.owl",
            "Prefix(:=<urn:x:>)\nOntology(<urn:x:o>)",
            "save it as RDF/XML or Turtle",
        ),
        (
            "a.trig",
            "<urn:x:g> { <urn:x:s> <urn:x:p> 1 .",
            "ends inside a graph",
        ),
    ];
    for (name, text, hint) in cases {
        demo.put(&format!("rdf_sink/{name}"), text)
            .assert_status(422)
            .assert_contains(hint);
    }
}

#[test]
fn every_rdf_member_of_a_zip_loads_with_blank_nodes_of_its_own() {
    let server = TestServer::start();
    let demo = server.user("demo");
    let archive = zip(&[
        ("README.txt", b"Hello"),
        ("data/a.ttl", b"_:b <urn:x:p> 'A' ."),
        ("data/b.nt.gz", &gzip("_:b <urn:x:p> \"B\" .")),
        ("data/c.xml", RDF_XML.as_bytes()),
        ("data/empty.rdf", b""),
        ("__MACOSX/data/._a.ttl", b"\0\x05\x16\x07"),
    ]);
    demo.put("rdf_sink/a.zip", archive)
        .assert_contains("Loaded 3 triples")
        .assert_contains("skipped as not RDF: README.txt.");
    assert_eq!(demo.objects(&demo.iri("rdf_sink/a.zip")), ["A", "B", "XML"]);
    assert_eq!(
        demo.select("SELECT (COUNT(DISTINCT ?s) AS ?n) { ?s <urn:x:p> ?o }"),
        ["2"]
    );

    demo.put(
        "rdf_sink/a.zip",
        zip(&[("a.ttl", b"<a> <b> 1 ."), ("in/b.ttl", b"\n<a> <b> .")]),
    )
    .assert_status(422)
    .assert_contains("in/b.ttl read as Turtle, line 2");
    demo.put("rdf_sink/other.zip", zip(&[("a.txt", b"Hello")]))
        .assert_contains("not loaded as RDF");
    assert_eq!(
        demo.metadata_values("rdf_sink/other.zip", "valise:status"),
        ["failed"]
    );
}

#[test]
fn decompression_is_limited() {
    let server = TestServer::start();
    let demo = server.user("demo");
    let comments = format!("#{}\n", " ".repeat(1 << 20));
    demo.put("rdf_sink/a.nt.zst", compress("zst", &comments.repeat(101)))
        .assert_status(422)
        .assert_contains("limit of 1000 times its size");
}

#[test]
fn a_gzip_content_encoding_is_decoded_unless_the_name_ends_in_gz() {
    let server = TestServer::start();
    let demo = server.user("demo").with("Content-Encoding", "gzip");
    let compressed = gzip(title_triple("A"));
    for path in ["rdf_sink/a.ttl", "a.txt"] {
        demo.put(path, &compressed).assert_status(201);
        assert_eq!(demo.get(path).text(), title_triple("A"));
    }
    for sent in [compressed.clone(), gzip(&compressed)] {
        demo.put("rdf_sink/b.ttl.gz", sent)
            .assert_contains("Loaded 1 triple");
        assert_eq!(demo.get("rdf_sink/b.ttl.gz").body, compressed);
    }
    demo.put("a.txt", "plain text, and not gzip")
        .assert_status(400);
    demo.put("a.txt", &compressed[..compressed.len() - 1])
        .assert_status(400);
    demo.with("Content-Encoding", "br")
        .put("a.txt", "b")
        .assert_status(415);
    assert_eq!(demo.get("a.txt").text(), title_triple("A"));
}

#[test]
fn json_ld_has_the_common_contexts_and_warns_of_dropped_values() {
    let server = TestServer::start_with(&["--no-fetch"]);
    let demo = server.user("demo");
    let page = r#"{"@context": "https://schema.org", "@id": "urn:x:a", "name": "Wine",
                   "url": "http://example.org/a b"}"#;
    demo.put("rdf_sink/a.jsonld", page)
        .assert_contains("Loaded 1 triple")
        .assert_contains("stand-in");
    assert_eq!(
        demo.select("SELECT ?name { <urn:x:a> schema:name ?name }"),
        ["Wine"]
    );
    assert!(demo.metadata_values("rdf_sink/a.jsonld", "valise:warning")[0].contains("is left out"));

    let note = r#"{"@context": "https://www.w3.org/ns/activitystreams", "type": "Note"}"#;
    demo.put("rdf_sink/b.jsonld", note).assert_status(201);
    let class = "https://www.w3.org/ns/activitystreams#Note";
    assert_eq!(demo.objects(&demo.iri("rdf_sink/b.jsonld")), [class]);
}

#[test]
fn large_json_ld_is_streamed_where_its_keys_allow_and_loads_either_way() {
    let server = TestServer::start_with(&["--extraction-memory=48"]);
    let demo = server.user("demo");
    let text = "x".repeat(4_000);
    let nodes = |count| {
        Vec::from_iter((0..count).map(|n| format!(r#"{{"@id": "urn:x:{n}", "p": "{text}"}}"#)))
            .join(",")
    };
    let context = r#""@context": {"p": "urn:x:p"}"#;
    demo.put(
        "rdf_sink/a.jsonld",
        format!(r#"{{{context}, "@graph": [{}]}}"#, nodes(15_000)),
    )
    .assert_contains("Loaded 15000 triples");
    demo.put(
        "rdf_sink/b.jsonld",
        format!(r#"{{"@graph": [{}], {context}}}"#, nodes(300)),
    )
    .assert_contains("Loaded 300 triples");
}

fn tar(members: &[(&str, &[u8])]) -> Vec<u8> {
    let mut archive = tar::Builder::new(Vec::new());
    for (name, content) in members {
        let mut header = tar::Header::new_gnu();
        header.set_size(content.len() as u64);
        archive.append_data(&mut header, name, *content).unwrap();
    }
    archive.into_inner().unwrap()
}

#[test]
fn a_tar_archive_loads_like_a_zip() {
    let server = TestServer::start();
    let demo = server.user("demo");
    // This member is read in two passes, and is too long to be held for them.
    let long = format!(
        "<r:RDF xmlns:r='http://www.w3.org/1999/02/22-rdf-syntax-ns#'>{}<r:Description><r:value>Long</r:value></r:Description></r:RDF>",
        format!("<!--{}-->", " ".repeat(1 << 20)).repeat(17)
    );
    let (long_name, packed) = (
        format!("{}/b.ttl", "folder".repeat(30)),
        gzip(title_triple("Packed")),
    );
    let members: [(&str, &[u8]); 5] = [
        ("dump/a.rdf", long.as_bytes()),
        ("README", b"Hello"),
        (&long_name, b"[] <p> 'Short' ."),
        ("c.nt.gz", &packed),
        ("d.rdf", long.as_bytes()),
    ];
    let (plain, small) = (tar(&members), tar(&members[1..4]));
    demo.put("rdf_sink/all.tar.gz", gzip(plain))
        .assert_contains("Loaded 4 triples")
        .assert_contains("skipped as not RDF: README");
    assert_eq!(
        demo.objects(&demo.iri("rdf_sink/all.tar.gz")),
        ["Long", "Long", "Packed", "Short"]
    );
    demo.put("rdf_sink/a.tar", &small)
        .assert_contains("Loaded 2 triples");
    demo.put("rdf_sink/a.tgz", gzip(&small))
        .assert_contains("Loaded 2 triples");
    demo.put("rdf_sink/cut.tar", &small[..small.len() - 1_520])
        .assert_status(422)
        .assert_contains("cut short");
    demo.put("rdf_sink/bad.tar", tar(&[("x.ttl", b"<a> .")]))
        .assert_status(422)
        .assert_contains("x.ttl read as Turtle, line 1");
}

#[test]
fn a_packed_file_from_which_nothing_loads_is_a_problem() {
    let server = TestServer::start();
    let (demo, members) = (server.user("demo"), [("README", &b"Hello"[..])]);
    for (name, content) in [
        ("a.zip", zip(&members)),
        ("a.tar", tar(&members)),
        ("dump.gz", gzip(title_triple("A"))),
        ("a.7z", b"7z\xBC\xAF\x27\x1C".to_vec()),
    ] {
        demo.put(&format!("rdf_sink/{name}"), content)
            .assert_contains("not loaded");
        let (code, output) = code_and_output(server.try_command(
            &[
                "status",
                "--wait",
                "--problems",
                &demo.path(&format!("rdf_sink/{name}")),
            ],
            "",
        ));
        assert!(
            code == 1 && output.contains("nothing was loaded"),
            "{name}: {output}"
        );
    }
    demo.move_to("rdf_sink/a.zip", "a.zip");
    assert_eq!(
        demo.metadata_values("a.zip", "valise:status"),
        ["extracted"]
    );
}

#[test]
fn a_tar_archive_that_is_cut_between_members_is_refused() {
    let server = TestServer::start();
    let triple = title_triple("One");
    let archive = tar(&[("a.ttl", triple.as_bytes()), ("b.ttl", triple.as_bytes())]);
    server
        .user("demo")
        .put("rdf_sink/a.tar", &archive[..1024])
        .assert_status(422)
        .assert_contains("cut short");
}
