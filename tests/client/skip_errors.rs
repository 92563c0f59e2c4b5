//! The `skipErrors` property, which loads the valid statements of a file that has invalid ones.

use crate::support::*;

fn server_that_skips_errors() -> (TestServer, Client) {
    let server = TestServer::start();
    let demo = server.user("demo");
    demo.set_load_property("rdf_sink", "skipErrors", "on");
    (server, demo)
}

#[test]
fn the_property_applies_to_a_file_that_has_failed() {
    let server = TestServer::start();
    let demo = server.user("demo");
    let bad_lines = "<urn:x:a b> <urn:x:p> \"bad\" .\r\n".repeat(12);
    let text = numbered_triples(3_000, "good") + &bad_lines + &title_triple("Last");
    demo.put("rdf_sink/a.nt", &text).assert_status(422);
    demo.with("Prefer", "handling=lenient")
        .put("rdf_sink/a.nt", &text);
    assert_eq!(
        demo.metadata_values("rdf_sink/a.nt", "valise:status"),
        ["failed"]
    );

    demo.set_load_property("rdf_sink", "skipErrors", "on");
    let about = |property| demo.metadata_values("rdf_sink/a.nt", property);
    let facts = [
        "valise:status",
        "valise:triples",
        "valise:skipped",
        "valise:line",
    ]
    .map(about);
    assert_eq!(facts.concat(), ["partial", "3001", "12", "3001"]);
    let errors = about("valise:error");
    assert_eq!(errors.len(), 10);
    assert!(
        errors[9].starts_with("read as N-Triples, line 3010, column 1: "),
        "{errors:?}"
    );
    demo.put("rdf_sink/b.nt", &text)
        .assert_status(201)
        .assert_contains("12 bad statements were skipped");
}

#[test]
fn a_bad_statement_is_skipped_whole_and_its_neighbours_are_kept() {
    let (_server, demo) = server_that_skips_errors();
    let bad = [
        "x:s x:p .",
        "x:s x:p 'half', y:unknown .",
        "x:s x:p \"unclosed .",
        "x:s x:p <urn:x:unclosed .",
        "x:s x:p 'half' ;\n  x:q [ x:r <a b> ] .",
        "x:s x:p 'bad \\q escape' .",
    ];
    for statement in bad {
        let body = format!("x:s x:p 'before' .\n{statement}\nx:s x:p 'after. # not a comment' .\n");
        let turtle = format!("PREFIX x: <urn:x:>\n{body}");
        let trig = format!("@prefix x: <urn:x:> . GRAPH x:g {{\n{body}}}");
        for (path, text, graph) in [
            ("rdf_sink/a.ttl", turtle, &*demo.iri("rdf_sink/a.ttl")),
            ("rdf_sink/a.trig", trig, "urn:x:g"),
        ] {
            demo.put(path, text)
                .assert_contains("1 bad statement was skipped");
            assert_eq!(
                demo.objects(graph),
                ["after. # not a comment", "before"],
                "{statement}"
            );
            let line = 3 + statement.matches('\n').count();
            assert_eq!(
                demo.metadata_values(path, "valise:line"),
                [line.to_string()],
                "{statement}"
            );
        }
    }
}

#[test]
fn the_statements_of_a_graph_with_a_bad_name_are_skipped() {
    let (_server, demo) = server_that_skips_errors();
    let text = format!(
        "<urn:a b> {{ {} }} <urn:g> {{ {} }}",
        title_triple("Lost"),
        title_triple("Kept")
    );
    demo.put("rdf_sink/a.trig", text)
        .assert_contains("2 bad statements");
    assert_eq!(demo.titles_by_graph(), ["urn:g Kept"]);
}

#[test]
fn rdf_xml_loses_just_the_triples_with_bad_iris() {
    let (_server, demo) = server_that_skips_errors();
    let xml = "<rdf:RDF xmlns:rdf='http://www.w3.org/1999/02/22-rdf-syntax-ns#' xmlns='urn:x:'>\
               <rdf:Description rdf:about='urn:x:s'><p rdf:resource='urn:a b'/><p>kept</p>\
               </rdf:Description></rdf:RDF>";
    demo.put("rdf_sink/a.rdf", xml)
        .assert_contains("<urn:a b> is not a valid IRI");
    assert_eq!(demo.objects(&demo.iri("rdf_sink/a.rdf")), ["kept"]);
    demo.put("rdf_sink/a.rdf", &xml[..xml.len() - 10])
        .assert_status(422);
}

#[test]
fn a_statement_too_long_to_buffer_is_still_read() {
    let server = TestServer::start();
    let demo = server.user("demo");
    let objects: String = (0..1_100)
        .map(|n| format!("'{n}{}',\n", "x".repeat(4_000)))
        .collect();
    let text = format!(
        "<urn:g> {{ <urn:x:s> <urn:x:p> {objects} 'last' }}\n{}",
        title_triple("After")
    );
    demo.put("rdf_sink/a.trig", &text)
        .assert_contains("Loaded 1102 triples");
    demo.put("rdf_sink/a.trig", text + "  bad .")
        .assert_contains("line 1103, column 3");
}
