//! `valise status` and `valise query`.

use crate::support::*;

fn asking(server: &TestServer, arguments: &[&str]) -> (i32, String) {
    let mut command = valise();
    command
        .env("VALISE_SERVER", &server.address)
        .env("VALISE_USER", "demo:demo");
    code_and_output(run(command.args(arguments), "ASK {}"))
}

#[test]
fn status_says_the_same_from_the_data_directory_and_from_afar() {
    let mut server = TestServer::start();
    let demo = server.user("demo").with("Prefer", "handling=lenient");
    demo.mkcol("rdf_sink/in");
    demo.put("rdf_sink/a.nt", numbered_triples(40_000, "large"));
    demo.put("rdf_sink/a.tmp", "scratch");
    demo.put("rdf_sink/in/%C3%A9%20&.ttl", "<a> <b> .");

    let arguments = ["status", "--wait", "/DAV/home/demo/rdf_sink"];
    let (code, printed) = asking(&server, &arguments);
    let lines: Vec<_> = printed.lines().collect();
    assert_eq!((code, lines.len()), (1, 4), "{printed}");
    assert_eq!(
        lines[0],
        "loaded: /DAV/home/demo/rdf_sink/a.nt: 40000 triples"
    );
    assert_eq!(lines[1], "scratch: /DAV/home/demo/rdf_sink/a.tmp");
    assert!(
        lines[2].starts_with("failed: /DAV/home/demo/rdf_sink/in/é &.ttl: read as Turtle, line 1")
    );
    assert_eq!(lines[3], "1 failed, 1 loaded, 1 scratch");
    assert_eq!(
        code_and_output(server.try_command(&arguments, "")),
        (1, printed)
    );

    demo.delete("rdf_sink/in");
    assert_eq!(
        asking(&server, &["status", "--problems", &demo.url("")]),
        (0, "1 loaded, 1 scratch\n".to_owned())
    );
    assert_eq!(
        asking(&server, &["status", &demo.url("rdf_sink/a.nt")])
            .1
            .lines()
            .count(),
        2
    );
    server.kill();
    assert!(
        server
            .command(&["status"], "")
            .ends_with("\n1 loaded, 1 scratch\n")
    );
}

#[test]
fn status_fails_where_it_cannot_look() {
    let server = TestServer::start();
    server.user("demo");
    let cases = [
        (["status", "/DAV/home/demo/typo", "--wait"], "404"),
        (["status", "/DAV/home/admin/rdf_sink", "--wait"], "403"),
        (["status", "/DAV/home/demo", "--user=demo:wrong"], "401"),
    ];
    for (arguments, status) in cases {
        let (code, printed) = asking(&server, &arguments);
        assert!(code == 1 && printed.contains(status), "{printed}");
    }
    assert_eq!(
        code_and_output(server.try_command(&["status", "/DAV/home/demo/typo"], "")).0,
        1
    );
}

#[test]
fn query_prints_a_table_or_the_format_asked_for() {
    let server = TestServer::start();
    server.user("demo");
    let insert = r"INSERT DATA { GRAPH <urn:g> { <urn:x:a> dc:title '酒'@ja . <urn:x:bb> dc:title 'a\n\u001B[2J' } }";
    assert!(
        asking(&server, &["query", insert])
            .1
            .contains("now holds 2 triples")
    );

    let select = "SELECT ?title ?thing { ?thing dc:title ?title } ORDER BY ?thing";
    let table = "title         thing\n------------  --------\n酒 @ja        urn:x:a\na\\n\\u{1b}[2J  urn:x:bb\n(2 rows)\n";
    assert_eq!(asking(&server, &["query", select]), (0, table.to_owned()));
    assert!(
        asking(&server, &["query", "--format=csv", select])
            .1
            .starts_with("title,thing\r\n")
    );
    assert_eq!(asking(&server, &["query", "-"]), (0, "true\n".to_owned()));
    let (code, printed) = asking(&server, &["query", "SELEKT"]);
    assert!(code == 1 && printed.contains("line 1"), "{printed}");
}
