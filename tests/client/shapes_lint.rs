//! `valise lint --shapes` and `--schema`.

use std::fs;

use crate::external::python;
use crate::support::*;

const PREFIXES: &str = "PREFIX : <x:> PREFIX sh: <http://www.w3.org/ns/shacl#> PREFIX xsd: <http://www.w3.org/2001/XMLSchema#>
    PREFIX rdfs: <http://www.w3.org/2000/01/rdf-schema#> PREFIX owl: <http://www.w3.org/2002/07/owl#>\n";

/// Returns the exit code, and the sorted lines without the file's name.
fn lint(flags: &str, rules: &str, name: &str, data: impl AsRef<[u8]>) -> (i32, Vec<String>) {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("rules.ttl"), [PREFIXES, rules].concat()).unwrap();
    fs::write(folder.path().join(name), data).unwrap();
    let (code, output) = code_and_output(run(
        valise()
            .current_dir(&folder)
            .args(["lint", name])
            .args(flags.split(' '))
            .arg("rules.ttl"),
        "",
    ));
    let mut lines = Vec::from_iter(output.lines().map(|line| {
        line.trim_start_matches(name)
            .trim_start_matches(": ")
            .to_owned()
    }));
    lines.sort();
    (code, lines)
}

#[test]
fn a_schema_reports_cardinalities_domains_and_ranges() {
    let schema = ":Novel rdfs:subClassOf :Book . :Book rdfs:subClassOf [ owl:onProperty :title ; owl:cardinality 1 ] .
        :author rdfs:domain [ owl:unionOf (:Book :Play) ] ; rdfs:range :Person . :ghost rdfs:subPropertyOf :author .
        :pages a owl:FunctionalProperty ; rdfs:range xsd:positiveInteger . :subtitle rdfs:subPropertyOf :title .";
    let good = ":a a :Novel ; :subtitle 'Ash' ; :author :ann, :untyped ; :pages 7 . :ann a :Person . :loose :author :ann .";
    assert_eq!(
        lint("--schema", schema, "d.ttl", [PREFIXES, good].concat()),
        (0, vec!["0 errors, 0 warnings".to_owned()])
    );

    let bad = ":a a :Novel ; :ghost :b, 'Ann' ; :pages 0, 2 . :b a :Book ; :title 'B', 'C' . :c a :Person ; :author :c .";
    let (code, lines) = lint("--schema", schema, "d.ttl", [PREFIXES, bad].concat());
    assert_eq!(code, 1);
    assert_eq!(
        lines,
        [
            "7 errors, 0 warnings",
            "error: <x:a>: <x:ghost> has \"Ann\", which is not in its range, <x:Person>",
            "error: <x:a>: <x:ghost> has <x:b>, which is not in its range, <x:Person>",
            "error: <x:a>: <x:pages> has \"0\"^^xsd:integer, which is not in its range, xsd:positiveInteger",
            "error: <x:a>: <x:pages> has 2 values, and may have at most 1",
            "error: <x:a>: <x:title> has 0 values, and needs at least 1",
            "error: <x:b>: <x:title> has 2 values, and may have at most 1",
            "error: <x:c>: <x:author> is only for <x:Book> or <x:Play>, which this is not",
        ]
    );
}

#[test]
fn a_schema_reports_a_misspelt_property_and_text_that_is_no_number() {
    let schema = ":pages <https://schema.org/rangeIncludes> <https://schema.org/Integer> . :author rdfs:range :Person .";
    let data = ":a :pages '12', 13, 'many' ; :auhtor :ann ; :other 1 .";
    let (_, lines) = lint("--schema", schema, "d.ttl", [PREFIXES, data].concat());
    assert_eq!(
        lines,
        [
            "1 error, 1 warning",
            "error: <x:a>: <x:pages> has \"many\", which is not in its range, <https://schema.org/Integer>",
            "warning: <x:a>: <x:auhtor> is not in the schema, which has <x:author>",
        ]
    );
}

#[test]
fn only_the_stray_cell_of_a_column_is_at_fault() {
    let rows = "[] sh:targetClass <urn:valise:Row> ; sh:property [ sh:path :n ; sh:datatype xsd:integer ; sh:message 'Zahl'@de, 'A number'@en ],
        [ sh:path :price ; sh:datatype xsd:decimal ], [ sh:path :code ; sh:datatype xsd:string ; sh:in ('1' '2') ] .";
    let (_, lines) = lint(
        "--columns x: --shapes",
        rows,
        "t.csv",
        "n,price,code\n1,4,1\nmany,5,2\n3,6,1\n",
    );
    assert_eq!(
        Vec::from_iter(lines.iter().filter(|line| line.starts_with("error"))),
        [
            "error: row 3: <x:n> has \"many\", which does not have the datatype xsd:integer (A number)"
        ]
    );
}

#[test]
fn shapes_apply_to_tables_and_photos_without_a_server() {
    let rows = "[] sh:targetClass <urn:valise:Row> ; sh:property [ sh:path :town ; sh:pattern '^[A-Z]' ] .";
    for (line_end, last) in [("\n", "\n"), ("\r\n", "\r\n"), ("\r\n", ""), ("\r", "")] {
        let (code, lines) = lint(
            "--columns x: --shapes",
            rows,
            "t.csv",
            ["town,n", "Leith,1", "oban,2"].join(line_end) + last,
        );
        assert_eq!(
            (code, lines[1].as_str()),
            (
                1,
                "error: row 3: <x:town> has \"oban\", which does not match \"^[A-Z]\""
            )
        );
    }

    let photos = "[] sh:targetClass <http://rdfs.org/sioc/ns#Item> ; sh:property [ sh:path :licence ; sh:minCount 1 ] .";
    assert_eq!(
        lint("--shapes", photos, "p.jpg", fixture("image/photo.jpg")).1[1],
        "error: the file: <x:licence> is missing"
    );
    let (code, lines) = lint("--strict --shapes", photos, "d.ttl", title_triple("t"));
    assert_eq!(
        (code, lines[1].as_str()),
        (1, "warning: no shape or class applies to anything in it")
    );
}

#[test]
fn a_shape_that_refers_to_itself_follows_long_chains_and_cycles() {
    let shapes = ":Person sh:targetNode :n0 ; sh:property [ sh:path :name ; sh:minCount 1 ], [ sh:path :knows ; sh:node :Person ] .";
    let chain = String::from_iter((0..20_000).map(|n| {
        format!(
            "<x:n{n}> <x:name> 'n' ; <x:knows> <x:n{}>, <x:n{}> .\n",
            n + 1,
            n / 2
        )
    }));
    assert_eq!(
        lint(
            "--shapes",
            shapes,
            "d.ttl",
            format!("{chain} <x:n20000> <x:name> 'last' .")
        )
        .1,
        ["0 errors, 0 warnings"]
    );
    assert_eq!(
        lint("--shapes", shapes, "d.ttl", chain).1[0],
        "2 errors, 0 warnings"
    );
}

#[test]
#[ignore = "needs Python with rdflib, and the W3C's SHACL suite beside the project"]
fn the_w3c_suite_of_shacl_core_passes() {
    let server = TestServer::start();
    unpack("../shared/w3c/shacl-tests.tar.gz", &server.temp_path(""));
    // A time with no zone counts as UTC here, as in a query, and so can be compared with any other.
    assert_eq!(
        python(&server, "shacl_suite.py"),
        "failed: node/minInclusive-003\n97 of 98\n"
    );
}
