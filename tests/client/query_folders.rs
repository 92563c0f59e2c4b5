//! Folders that list what a query or a search finds.

use crate::support::*;

const TEXTS: &str = "SELECT ?file ?size { ?file dc:format 'text/plain' ; dcterms:extent ?size }";

pub fn set_query(client: &Client, folder: &str, query: &str) -> String {
    let property = format!(
        "<query xmlns='urn:valise:'>{}</query>",
        query.replace('&', "&amp;")
    );
    client.proppatch(folder, "set", &property).text()
}

pub fn server_with_query_folder() -> (TestServer, Client) {
    let server = TestServer::start();
    let demo = server.user("demo");
    for folder in ["one", "two", "texts"] {
        demo.mkcol(folder);
    }
    for (file, text) in [
        ("one/a.txt", "harbour"),
        ("two/b.txt", "quay"),
        ("two/%C3%A9.txt", "pier"),
        ("q.rq", TEXTS),
    ] {
        demo.put(file, text).assert_status(201);
    }
    assert!(set_query(&demo, "texts", "/DAV/home/demo/q.rq").contains("200 OK"));
    (server, demo)
}

fn contents(client: &Client, folder: &str) -> Vec<String> {
    let names = client
        .list(folder)
        .into_iter()
        .filter(|name| name != "results.csv");
    let mut texts = Vec::from_iter(names.map(|name| {
        client
            .get(&format!("{folder}{name}"))
            .assert_status(200)
            .text()
    }));
    texts.sort();
    texts
}

#[test]
fn it_lists_the_files_that_are_found_under_names_that_stay() {
    let (_server, demo) = server_with_query_folder();
    assert_eq!(contents(&demo, "texts/"), ["harbour", "pier", "quay"]);
    assert_eq!(demo.get("texts/a.txt").text(), "harbour");
    demo.propfind("texts/a.txt", "0", "<getcontentlength xmlns='DAV:'/>")
        .assert_contains(">7<");
    let table = demo.get("texts/results.csv");
    let rows = ["one/a.txt\",7", "two/%C3%A9.txt\",4", "two/b.txt\",4"]
        .map(|row| format!("\"{}{row}\r\n", demo.iri("")));
    assert_eq!(
        table.text(),
        format!("\u{feff}file,size\r\n{}", rows.concat())
    );
    demo.propfind(
        "texts/results.csv",
        "0",
        "<getcontentlength xmlns='DAV:'/><checksums xmlns='http://owncloud.org/ns'/>",
    )
    .assert_contains(&format!(">{}<", table.text().len()));
    assert_eq!(
        demo.with("Range", "bytes=3-6")
            .get("texts/results.csv")
            .text(),
        "file"
    );
    let unchanged = demo.with("If-None-Match", table.header("etag").unwrap());
    unchanged.get("texts/results.csv").assert_status(304);
    let zip = demo.get("texts/?zip").unzip();
    assert_eq!(
        (zip.len(), &zip["é.txt"][..], &zip["results.csv"][..]),
        (4, &b"pier"[..], table.text().as_bytes())
    );

    demo.put("A.txt", "third");
    let twins = demo.list("texts/");
    assert!(!twins.contains(&"a.txt".to_owned()), "{twins:?}");
    demo.put("two/a.txt", "fourth");
    demo.with("Content-Type", "text/plain")
        .put("results.csv", "own");
    let names = demo.list("texts/");
    assert!(twins.iter().all(|name| names.contains(name)));
    assert_eq!(
        contents(&demo, "texts/"),
        ["fourth", "harbour", "own", "pier", "quay", "third"]
    );
    unchanged.get("texts/results.csv").assert_status(200);
    demo.delete("two/%C3%A9.txt");
    demo.get("texts/%C3%A9.txt").assert_status(404);
}

#[test]
fn it_takes_no_writes_and_its_copy_or_deletion_touches_no_file() {
    let (_server, demo) = server_with_query_folder();
    let quads = demo.all_quads();
    for answer in [
        demo.put("texts/new.txt", ""),
        demo.put("texts/a.txt", ""),
        demo.mkcol("texts/inner"),
        demo.delete("texts/a.txt"),
        demo.move_to("texts/a.txt", "b.txt"),
        demo.move_to("q.rq", "texts/q.rq"),
        demo.try_lock("texts/a.txt", "exclusive"),
        demo.proppatch("texts/a.txt", "set", "<V:note>x</V:note>"),
    ] {
        answer
            .assert_status(403)
            .assert_contains("texts is a query folder");
    }
    demo.list("texts/");
    assert_eq!(demo.all_quads(), quads);
    demo.copy("texts", "again").assert_status(201);
    demo.delete("texts").assert_status(204);
    assert_eq!(contents(&demo, "again/"), ["harbour", "pier", "quay"]);
    demo.copy("again/a.txt", "kept").assert_status(201);
    assert_eq!(demo.get("kept").text(), "harbour");

    assert!(set_query(&demo, "one", "/DAV/home/demo/q.rq").contains("only on an empty folder"));
    assert!(set_query(&demo, "again", "../q.rq").contains("cannot be a name"));
    assert!(set_query(&demo, "again", "/search?q=a#b").contains("%23"));
    assert!(set_query(&demo, "again", "/search?autor=a").contains("does not take autor=a"));
    assert!(!demo.all_quads().concat().contains("urn:valise:query"));
    demo.put("q.rq", "SELECT {");
    demo.get("again/")
        .assert_status(409)
        .assert_contains("line 1");
    demo.delete("q.rq");
    demo.get("again/")
        .assert_status(409)
        .assert_contains("moved or deleted");
}

#[test]
fn each_reader_gets_what_they_may_read() {
    let (server, demo) = server_with_query_folder();
    let own = server.user("ann");
    let ann = own.in_home_of("demo");
    ann.get("texts/a.txt").assert_status(403);
    server.share("texts", "--write ann");
    assert_eq!(ann.list("texts/"), ["results.csv"]);
    server.share("two", "--read ann");
    own.put("mine.txt", "hers");
    assert_eq!(contents(&ann, "texts/"), ["hers", "pier", "quay"]);
    assert!(!ann.get("texts/results.csv").text().contains("one/"));
    assert_eq!(contents(&demo, "texts/"), ["harbour", "pier", "quay"]);
    server.share("two", "--revoke ann");
    assert!(!ann.can_read("texts/b.txt"));
    assert_eq!(
        ann.get("texts/?zip").zip_names(),
        ["mine.txt", "results.csv"]
    );
    assert_eq!(
        server
            .token("demo", "--path /DAV/home/demo/texts")
            .list("texts/"),
        ["results.csv"]
    );

    // The query itself stays private.
    assert!(set_query(&ann, "texts", "/search?q=a").contains("may not set the query"));
    own.mkcol("mine");
    assert!(!set_query(&own, "mine", "/DAV/home/demo/q.rq").contains("200 OK"));
    ann.copy("texts", "/DAV/home/ann/copy").assert_status(201);
    own.get("copy/").assert_status(409);
    server.share("one", "--write ann");
    own.copy("copy", "/DAV/home/demo/one/back")
        .assert_status(403);
    demo.put("q.rq", "SELECT hushed");
    assert!(
        !ann.get("texts/")
            .assert_status(409)
            .text()
            .contains("hushed")
    );
}

#[test]
fn a_link_gets_what_is_public_or_within_it() {
    let (server, demo) = server_with_query_folder();
    demo.move_to("texts", "two/texts");
    demo.put("Public/open.txt", "open");
    server.share("two/é.txt", "--private");
    server.await_index();
    let link = server.link("two", "");
    assert_eq!(contents(&link, "texts/"), ["open", "quay"]);
    assert_eq!(link.get("texts/results.csv").text().lines().count(), 3);
    assert_eq!(
        link.get("texts/?zip").zip_names(),
        ["b.txt", "open.txt", "results.csv"]
    );
    let page = link
        .with("Accept", "text/html,application/xhtml+xml")
        .get("texts/");
    assert_eq!(
        page.select_text(".listing .name"),
        ["b.txt", "open.txt", "results.csv"]
    );
    assert_eq!(contents(&server.link("two/texts", ""), ""), ["open"]);
    demo.submit("two/texts?link", &[("upload-only", "true")])
        .assert_status(403);
    assert!(
        !server
            .link("two", "--upload-only")
            .can_read("texts/results.csv")
    );
}

#[test]
fn the_pages_save_a_search_or_a_query_as_a_folder() {
    let (server, demo) = server_with_query_folder();
    let browser = server.browser("demo");
    let save = |name, field, value| {
        browser.submit(
            "?do",
            &[("action", "query-folder"), ("name", name), (field, value)],
        )
    };
    let search = browser
        .page("/search?q=quay&folder=/DAV/home/demo/two/")
        .attributes("[name=search]", "value")
        .remove(0);
    save("Quays", "search", &search).assert_status(303);
    assert_eq!(contents(&demo, "Quays/"), ["quay"]);
    assert_eq!(
        browser.page("Quays/").select_text(".listing .name"),
        ["b.txt"]
    );
    assert_eq!(
        browser
            .page("Quays/")
            .select_text("[data-upload], [name=chosen]"),
        NONE
    );

    save("Sizes", "query", TEXTS).assert_status(303);
    assert_eq!(demo.get("Sizes.rq").text(), TEXTS);
    assert!(set_query(&demo, "Sizes", "/DAV/home/demo/Sizes.rq?$size=7").contains("200 OK"));
    assert_eq!(contents(&demo, "Sizes/"), ["harbour"]);
    save("q", "query", "SELECT * {}").assert_status(409);
    save("Other", "query", "ASK {}").assert_status(400);
    demo.get("Other.rq").assert_status(404);
    demo.delete("Sizes.rq");
    browser.page("Sizes/").assert_contains("moved or deleted");
}

#[test]
fn an_import_over_webdav_takes_the_query_and_not_its_results() {
    let (server, demo) = server_with_query_folder();
    demo.move_to("texts", "two/texts");
    let report = server.run(&format!(
        "import {}/DAV/home/demo/two/ /DAV/home/demo/three --user demo:demo",
        server.address
    ));
    assert!(report.contains("2 files copied"), "{report}");
    assert_eq!(
        contents(&demo, "three/texts/"),
        ["harbour", "pier", "pier", "quay", "quay"]
    );
}
