//! Warnings, from `valise lint` and in descriptions.

use std::fs;

use crate::support::*;

const PREFIXES: &str = "@prefix xsd: <http://www.w3.org/2001/XMLSchema#> .
    @prefix foaf: <http://xmlns.com/foaf/0.1/> . @prefix schema: <http://schema.org/> .
    @prefix rdf: <http://www.w3.org/1999/02/22-rdf-syntax-ns#> . @prefix : <urn:x:> .\n";

fn lint(name: &str, content: impl AsRef<[u8]>, flags: &[&str]) -> (i32, String) {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join(name), content).unwrap();
    code_and_output(run(
        valise()
            .current_dir(&folder)
            .args(["lint", name])
            .args(flags),
        "",
    ))
}

#[test]
fn each_kind_of_mistake_gives_a_warning_and_the_file_still_loads() {
    let server = TestServer::start();
    let demo = server.user("demo");
    let cases = [
        (
            ":p 'ten'^^xsd:integer, ' 1'^^xsd:integer",
            "not a valid <http://www.w3.org/2001/XMLSchema#integer>, 2 times",
        ),
        (":p '300'^^xsd:byte", "XMLSchema#byte>, in <urn:x:s>"),
        (":p '2023-02-30'^^xsd:date", "XMLSchema#date>"),
        (":p '1,5'^^xsd:decimal", "XMLSchema#decimal>"),
        (":p 'a'@english", "@english is not a valid language tag"),
        (
            ":p 'a'@zh-Classical",
            "@zh-classical is not a valid language tag",
        ),
        (
            "foaf:nmae 'a'",
            "the nearest term is <http://xmlns.com/foaf/0.1/name>",
        ),
        (
            "a foaf:person",
            "the nearest term is <http://xmlns.com/foaf/0.1/Person>",
        ),
        (
            ":p '1'^^xsd:datetime",
            "the nearest term is <http://www.w3.org/2001/XMLSchema#dateTime>",
        ),
        (
            "schema:datePublishd 1",
            "the nearest term is <http://schema.org/datePublished>",
        ),
        (
            "<https://www.w3.org/2000/01/rdf-schema#label> 1",
            "near miss of <http://www.w3.org/2000/01/rdf-schema#>",
        ),
        (
            "<http://xmlns.com/foaf/0.1#name> 1",
            "near miss of <http://xmlns.com/foaf/0.1/>",
        ),
        (
            "<http://purl.org/dc/term/title> 1",
            "near miss of <http://purl.org/dc/terms/>",
        ),
        (
            "<http://www.w3.org/2002/07/owlsameAs> :o",
            "near miss of <http://www.w3.org/2002/07/owl#>",
        ),
    ];
    for (statement, expected) in cases {
        demo.put(
            "rdf_sink/a.ttl",
            format!("{PREFIXES} :s {statement} ; :q 1 ."),
        )
        .assert_contains("has 1 warning.");
        assert_eq!(
            demo.metadata_values("rdf_sink/a.ttl", "valise:status"),
            ["loaded"]
        );
        let warnings = demo.metadata_values("rdf_sink/a.ttl", "valise:warning");
        assert!(warnings[0].contains(expected), "{warnings:?}");
        assert_eq!(
            demo.select("ASK { ?s ?p ?o ; <urn:x:q> 1 FILTER (?p != <urn:x:q>) }"),
            ["true"]
        );
    }
}

#[test]
fn a_locale_style_language_tag_in_xml_is_repaired() {
    let server = TestServer::start();
    let demo = server.user("demo");
    let xml = "<rdf:RDF xmlns:rdf='http://www.w3.org/1999/02/22-rdf-syntax-ns#' xmlns='urn:x:'>\
               <rdf:Description><p xml:lang='en_US'>a</p><p xml:lang=''>b</p></rdf:Description></rdf:RDF>";
    demo.put("rdf_sink/a.rdf", xml)
        .assert_contains("has 1 warning");
    assert_eq!(
        demo.select("SELECT ?o (LANG(?o) AS ?tag) { ?s <urn:x:p> ?o }"),
        ["a en-us", "b "]
    );
}

#[test]
fn correct_data_gets_no_warning() {
    let fine = format!(
        "{PREFIXES} :s a foaf:Person, schema:NotYetAWellKnownClass ; rdf:_12 'a'@de-CH, 'b'@sr-Latn, 'c'@x-mine ;
         <http://example.org/name> {}, '-0'^^xsd:nonNegativeInteger, '.5'^^xsd:decimal, '-INF'^^xsd:double,
         1e400, '1'^^xsd:boolean, '-0044-03-15'^^xsd:date, 'any'^^:type, foaf:notATerm .",
        "9".repeat(50)
    );
    assert_eq!(
        lint("a.ttl", fine, &["--strict"]),
        (0, "a.ttl: 0 errors, 0 warnings\n".to_owned())
    );
    for schema in ["valise.ttl", "extraction.ttl"] {
        let (code, printed) = lint(
            schema,
            fs::read(project_path("schemas").join(schema)).unwrap(),
            &["--strict"],
        );
        assert_eq!(code, 0, "{printed}");
    }
}

#[test]
fn the_command_fails_on_errors_and_on_warnings_only_if_strict() {
    let misspelled = format!("{PREFIXES}:s foaf:nmae 1 .\n");
    assert_eq!(lint("a.ttl", &misspelled, &[]).0, 0);
    assert_eq!(lint("a.ttl", &misspelled, &["--strict"]).0, 1);

    let (code, printed) = lint(
        "a.ttl.gz",
        gzip(misspelled + ":s :p .\n:s :p 1 .\n  :s y:p 1 ."),
        &[],
    );
    let starts = [
        "a.ttl.gz: error: read as Turtle, line 5, column 7",
        "a.ttl.gz: error: read as Turtle, line 7, column 6",
        "a.ttl.gz: warning: <http://xmlns.com/foaf/0.1/nmae> is not defined",
        "a.ttl.gz: 2 errors, 1 warning",
    ];
    assert_eq!((code, printed.lines().count()), (1, 4), "{printed}");
    assert!(
        printed
            .lines()
            .zip(starts)
            .all(|(line, start)| line.starts_with(start)),
        "{printed}"
    );
    assert_eq!(lint("a.txt", "a", &[]).0, 1);
}
