//! The manual's queries work, and every term in Valise's namespace is defined.

use std::fs;

use crate::support::*;

/// Returns the contents of a page's code blocks in one language.
pub fn code_blocks(page: &str, language: &str) -> Vec<String> {
    let text = fs::read_to_string(project_path(page)).unwrap();
    let fenced = text.split("```").skip(1).step_by(2);
    fenced
        .filter_map(|block| Some(block.strip_prefix(language)?.strip_prefix('\n')?.to_owned()))
        .collect()
}

fn server_with_every_fixture() -> (TestServer, Client) {
    let server = TestServer::start();
    let demo = server.user("demo");
    for folder in fs::read_dir(project_path("fixtures"))
        .unwrap()
        .map(|entry| entry.unwrap().path())
    {
        for file in fs::read_dir(&folder)
            .into_iter()
            .flatten()
            .map(|entry| entry.unwrap().path())
        {
            let name = file.file_name().unwrap().to_str().unwrap();
            if !name.contains(".expected.") {
                demo.put(&format!("Public/{name}"), fs::read(&file).unwrap());
            }
        }
    }
    (server, demo)
}

#[test]
fn each_query_on_the_vocabulary_and_search_pages_finds_something() {
    let (_server, demo) = server_with_every_fixture();
    let queries = ["docs/vocabulary.md", "docs/search.md"]
        .map(|page| code_blocks(page, "sparql"))
        .concat();
    assert!(queries.len() >= 5);
    for query in queries {
        assert_ne!(demo.select(&query), NONE, "{query}");
    }
}

#[test]
fn every_valise_term_in_use_is_defined() {
    let (server, demo) = server_with_every_fixture();
    demo.with("Prefer", "handling=lenient")
        .put("rdf_sink/bad.ttl", "bad")
        .assert_status(201);
    let schemas = server.anonymous().get("/schemas/").assert_status(200);
    demo.put("rdf_sink/schemas.ttl", schemas.body)
        .assert_status(201);

    let own_terms =
        "{ ?s ?term ?o } UNION { ?s a ?term } FILTER STRSTARTS(STR(?term), STR(valise:))";
    assert!(
        demo.select(&format!("SELECT DISTINCT ?term {{ {own_terms} }}"))
            .len()
            >= 5
    );
    let defined = "?term a ?kind ; rdfs:label ?label ; rdfs:comment ?comment";
    let undefined =
        format!("SELECT DISTINCT ?term {{ {own_terms} FILTER NOT EXISTS {{ {defined} }} }}");
    assert_eq!(demo.select(&undefined), NONE);
}
