//! The query page's hints, saved queries and views.

use crate::support::*;

fn page(browser: &Client, query: &str) -> Response {
    browser.page(&format!("/sparql?{}", form(&[("query", query)])))
}

#[test]
fn an_empty_result_names_what_occurs_nowhere_and_the_nearest_that_the_reader_may_see() {
    let server = TestServer::start();
    let data = "<http://example.org/ash> a <https://schema.org/Book> ; <http://example.org/secretTitle> 'Ash' .";
    server
        .user("demo")
        .put("rdf_sink/books.ttl", data)
        .assert_status(201);
    let (demo, visitor) = (server.browser("demo"), server.anonymous_browser());
    let absent = "occurs in nothing that you may read.";
    for (pattern, hint) in [
        (
            "{ ?s <http://example.org/secretTitel> ?o }",
            format!(
                "The property <http://example.org/secretTitel> {absent} The nearest is <http://example.org/secretTitle>."
            ),
        ),
        (
            "{ ?s a schema:book }",
            format!("The class schema:book {absent} The nearest is <https://schema.org/Book>."),
        ),
        (
            "{ <http://example.org/Ash> ?p ?o }",
            format!(
                "The IRI <http://example.org/Ash> {absent} The nearest is <http://example.org/ash>."
            ),
        ),
        (
            "{ ?s <x:unlike>/rdfs:label ?o }",
            format!("The property <x:unlike> {absent}"),
        ),
        (
            "FROM </DAV/home/demo/books.ttl> { ?s ?p ?o }",
            format!(
                "There is no graph <{}> that you may read. The nearest is <{}>.",
                demo.iri("books.ttl"),
                demo.iri("rdf_sink/books.ttl")
            ),
        ),
        (
            "{ ?s rdfs:label 'nothing' ; valise:matches 'word' }",
            String::new(),
        ),
    ] {
        assert_eq!(
            page(&demo, &format!("SELECT * {pattern}"))
                .select_text("#hints p")
                .concat(),
            hint
        );
        assert!(
            !page(&visitor, &format!("SELECT * {pattern}"))
                .text()
                .contains("nearest"),
            "{pattern}"
        );
    }
    let hints = page(
        &visitor,
        "SELECT * { ?s <http://example.org/secretTitle> ?o }",
    )
    .select_text("#hints p");
    assert_eq!(
        hints,
        [format!(
            "The property <http://example.org/secretTitle> {absent}"
        )]
    );
}

#[test]
fn a_saved_query_is_a_file_that_opens_without_running() {
    let server = TestServer::start();
    let (files, _) = (server.user("demo"), server.user("ann"));
    let (demo, ann) = (server.browser("demo"), server.browser("ann"));
    let save = |replaces, query| {
        demo.submit(
            "?do",
            &[
                ("action", "save-query"),
                ("name", "A & b"),
                ("replaces", replaces),
                ("query", query),
            ],
        )
    };
    let saved = save("", "ASK {\r\n}").assert_status(303);
    let opened = demo.page(saved.header("location").unwrap());
    assert_eq!(
        (
            opened.select_text("textarea"),
            opened.select_text("#saved a")
        ),
        (vec!["ASK { }".to_owned()], vec!["A & b".to_owned()])
    );
    assert_eq!(opened.select_text("table"), NONE);

    save("", "ASK { ?s ?p ?o }").assert_status(409);
    assert_eq!(files.get("Queries/A%20%26%20b.rq").text(), "ASK {\n}");
    save("A & b", "SELECT * {}").assert_status(303);
    assert_eq!(files.get("Queries/A%20%26%20b.rq").text(), "SELECT * {}");

    assert_eq!(ann.page("/sparql").select_text("#saved a"), NONE);
    assert!(ann.get(saved.header("location").unwrap()).status >= 400);
    server.share("/DAV/home/demo/Queries", "--read ann");
    server.await_index();
    assert_eq!(
        ann.page("/sparql").select_text("#saved a"),
        ["A & b demo/Queries"]
    );
}

#[test]
fn numbers_get_bars_and_files_get_thumbnails() {
    let server = TestServer::start();
    server
        .user("demo")
        .put("photo.jpg", fixture("image/photo.jpg"))
        .assert_status(201);
    let demo = server.browser("demo");
    let chart = page(
        &demo,
        "SELECT * { VALUES (?year ?sum) { (2020 30) (2021 -10) (2022 UNDEF) } }",
    );
    assert_eq!(chart.select_text(".bar span"), ["2020", "2021", "2022"]);
    assert_eq!(chart.attributes("rect", "x"), ["25%", "0%", "25%"]);
    assert_eq!(chart.attributes("rect", "width"), ["75%", "25%", "0%"]);

    let files = page(&demo, "SELECT ?file ?p { ?file exif:model [] ; ?p [] }");
    assert_eq!(files.attributes("[name=view]", "value"), ["table", "files"]);
    assert_eq!(
        files.attributes(".grid img", "src"),
        ["/DAV/home/demo/photo.jpg?thumbnail"]
    );
}
