//! `valise codegen`.

use std::fs;

use crate::external::python;
use crate::support::*;

#[test]
fn a_file_with_no_classes_or_a_syntax_error_is_refused() {
    let folder = tempfile::tempdir().unwrap();
    for (schema, cause) in [
        (title_triple("t"), "it defines no class"),
        ("<a> <b>".to_owned(), "line 1"),
    ] {
        fs::write(folder.path().join("schema.ttl"), schema).unwrap();
        let (code, output) = code_and_output(run(
            valise()
                .current_dir(&folder)
                .args(["codegen", "schema.ttl"]),
            "",
        ));
        assert!(code == 1 && output.contains(cause), "{output}");
    }
}

#[test]
#[ignore = "needs Python with rdflib and mypy"]
fn generated_classes_pass_mypy_and_read_and_write_through_the_server() {
    let server = TestServer::start();
    let demo = server.user("demo");
    python(&server, "generated_code.py");
    let stored = demo.select("SELECT ?title ?year (DATATYPE(?year) AS ?type) ?name { [] <x:title> ?title ; <x:year> ?year ; <x:writtenBy>/<x:name> ?name }");
    assert_eq!(
        stored,
        ["Ash \"and\" Birch 1921 http://www.w3.org/2001/XMLSchema#int Ann"]
    );
}
