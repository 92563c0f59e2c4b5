//! Live PostgreSQL databases, which are kept in step with files in a sink.

use crate::support::*;

const PASSWORD: &str = "hunter2";
const SHOP: &str = "
    CREATE TABLE shelf (aisle TEXT, number INT, PRIMARY KEY (aisle, number));
    CREATE TABLE item (id SERIAL PRIMARY KEY, name TEXT, price NUMERIC(30, 2), mass FLOAT8, sold BOOLEAN, day DATE,
        seen TIMESTAMPTZ, code BYTEA, aisle TEXT, shelf INT, FOREIGN KEY (aisle, shelf) REFERENCES shelf);
    CREATE SCHEMA staff; CREATE TABLE staff.\"Pay Roll\" (note TEXT);
    CREATE VIEW names AS SELECT name FROM item;
    INSERT INTO shelf VALUES ('A', 1); INSERT INTO staff.\"Pay Roll\" VALUES ('private');
    INSERT INTO item VALUES (7, 'Bolt', 12345678901234567890.10, 1.5, true, '2024-02-29', '2024-02-29 13:00+01', '\\x0aff', 'A', 1)";

fn shop() -> (Service, postgres::Client, String) {
    let service = Service::postgresql();
    let url = format!(
        "postgres://postgres:{PASSWORD}@127.0.0.1:{}/postgres",
        service.port
    );
    let mut database = postgres::Client::connect(&url, postgres::NoTls).unwrap();
    database.batch_execute(SHOP).unwrap();
    (service, database, url)
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_database_is_published_and_followed() {
    let (mut service, mut database, url) = shop();
    let server = TestServer::start();
    let (demo, path) = (server.user("demo"), "rdf_sink/shop.sqlite");
    let added = server.command(
        &[
            "source",
            "add",
            "shop",
            &url,
            &demo.path(path),
            "--every",
            "1s",
        ],
        "",
    );
    assert!(added.contains("copied 3 rows in 3 tables"), "{added}");
    let select = |query: &str| demo.select(&format!("BASE <{}/> {query}", demo.iri(path)));
    let typed = "ASK { <item/id=7> a <item> ; <item#price> 12345678901234567890.10 ; <item#mass> 1.5E0 ; <item#sold> true ;
        <item#day> '2024-02-29'^^xsd:date ; <item#seen> '2024-02-29T12:00:00+00:00'^^xsd:dateTime ;
        <item#code> '0AFF'^^xsd:hexBinary ; <item#ref-aisle;shelf> <shelf/aisle=A;number=1> . [] <staff.Pay%20Roll#note> 'private' }";
    assert_eq!(select(typed), ["true"]);
    assert!(
        server
            .command(&["source", "run", "shop"], "")
            .contains("unchanged")
    );

    database
        .batch_execute("UPDATE item SET name = 'Nut'")
        .unwrap();
    let names = || select("SELECT ?name { [] <item#name> ?name }");
    eventually("the change arrives", || (names() == ["Nut"]).then_some(()));

    drop(database);
    service.stop();
    let listed = eventually("a run fails", || {
        Some(server.command(&["source", "list"], "")).filter(|listed| listed.contains("failed"))
    });
    let page = server
        .browser("admin")
        .page("/admin")
        .assert_contains("cannot read the PostgreSQL database postgres")
        .text();
    assert!(!listed.contains(PASSWORD) && !page.contains(PASSWORD));
    server.command(&["source", "remove", "shop"], "");
    assert_eq!(names(), ["Nut"]);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_source_can_be_limited_to_tables_mapped_or_written_as_rdf() {
    let (_service, _database, url) = shop();
    let server = TestServer::start();
    let demo = server.user("demo");
    let add = |name, path, tables| {
        code_and_output(server.try_command(
            &[
                "source",
                "add",
                name,
                &url,
                &demo.path(path),
                "--tables",
                tables,
            ],
            "",
        ))
    };
    assert!(
        add("a", "rdf_sink/a.nt", "item,nothing")
            .1
            .contains("it has no table nothing")
    );
    assert_eq!(add("a", "rdf_sink/a.nt", "item,names").0, 0);
    let text = demo
        .get("rdf_sink/a.nt")
        .assert_contains("a.nt/names#name> \"Bolt\"")
        .text();
    assert!(!text.contains("private") && !text.contains("ref-"));

    demo.mkcol("rdf_sink/mapped/");
    demo.put("rdf_sink/mapped/map.rq", "CONSTRUCT { ?item dc:title ?name } WHERE { ?item ?p ?name FILTER (STRENDS(STR(?p), 'item#name')) }");
    demo.set_load_property("rdf_sink/mapped/", "mapping", "map.rq");
    assert_eq!(add("b", "rdf_sink/mapped/shop", "item").0, 0);
    assert_eq!(demo.titles(), ["Bolt"]);
}

#[test]
fn a_source_that_cannot_work_is_not_added_and_its_password_is_not_shown() {
    let server = TestServer::start();
    let demo = server.user("demo");
    demo.put("rdf_sink/taken.sqlite", "");
    let closed = format!("postgres://shop:{PASSWORD}@127.0.0.1:{}/shop", free_port());
    for (url, path, why) in [
        (
            &closed,
            "rdf_sink/a.sqlite",
            "cannot read the PostgreSQL database shop",
        ),
        (
            &closed.replace("postgres:", "mysql:"),
            "rdf_sink/a.sqlite",
            "expected postgres://",
        ),
        (&closed, "a.sqlite", "not in a sink"),
        (&closed, "rdf_sink/a.csv", "must end in .sqlite"),
        (&closed, "rdf_sink/taken.sqlite", "already exists"),
    ] {
        let (code, output) = code_and_output(
            server.try_command(&["source", "add", "shop", url, &demo.path(path)], ""),
        );
        assert!(
            code == 1 && output.contains(why) && !output.contains(PASSWORD),
            "{output}"
        );
    }
    assert_eq!(server.command(&["source", "list"], ""), "");
}
