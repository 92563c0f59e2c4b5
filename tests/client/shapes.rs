//! Folders whose files must satisfy SHACL shapes.

use crate::support::*;

const PREFIXES: &str = "PREFIX : <x:> PREFIX sh: <http://www.w3.org/ns/shacl#> PREFIX xsd: <http://www.w3.org/2001/XMLSchema#>
    PREFIX dc: <http://purl.org/dc/elements/1.1/> PREFIX valise: <urn:valise:>\n";
const BOOKS: &str =
    ":Shape sh:targetClass :Book ; sh:property [ sh:path :title ; sh:minCount 1 ; sh:maxCount 1 ] ,
    [ sh:path :year ; sh:datatype xsd:integer ; sh:severity sh:Warning ] .";
const GOOD: &str = "<x:a> a <x:Book> ; <x:title> 'Ash' .";
const BAD: &str = "<x:b> a <x:Book> .";

fn with_shapes(client: &Client, folder: &str, name: &str, shapes: &str) {
    client
        .put(name, [PREFIXES, shapes].concat())
        .assert_success();
    client.set_load_property(folder, "shapes", &client.path(name));
}

fn server_with(shapes: &str) -> (TestServer, Client) {
    let server = TestServer::start();
    let demo = server.user("demo");
    with_shapes(&demo, "rdf_sink", "shapes.ttl", shapes);
    (server, demo)
}

fn lenient(client: &Client) -> Client {
    client.with("Prefer", "handling=lenient")
}

fn verdict(client: &Client, path: &str) -> String {
    client.metadata_values(path, "valise:validation").concat()
}

#[test]
fn a_strict_upload_is_refused_and_a_lenient_one_holds_its_report() {
    let (server, demo) = server_with(BOOKS);
    demo.put("rdf_sink/a.ttl", GOOD)
        .assert_status(201)
        .assert_contains("it satisfies its shapes");
    let refusal = demo.put("rdf_sink/a.ttl", BAD).assert_status(422);
    assert_eq!(
        refusal.text().trim(),
        "Not stored: it has 1 violation of its shapes\n<x:b>: <x:title> is missing"
    );
    assert_eq!(demo.get("rdf_sink/a.ttl").text(), GOOD);
    demo.put("rdf_sink/w.ttl", format!("{GOOD} <x:a> <x:year> 'late' ."))
        .assert_status(201)
        .assert_contains("warning: <x:a>: <x:year> has \"late\"");
    demo.put("rdf_sink/n.ttl", title_triple("t"))
        .assert_status(201)
        .assert_contains("none of its shapes has a target in it");

    lenient(&demo).put("rdf_sink/b.ttl", BAD).assert_status(201);
    let report = "SELECT ?conforms ?node ?path ?component { [] valise:validation 'invalid' ; valise:report [ sh:conforms ?conforms ;
        sh:result [ sh:focusNode ?node ; sh:resultPath ?path ; sh:sourceConstraintComponent ?component ] ] }";
    assert_eq!(
        demo.select(report),
        ["false x:b x:title http://www.w3.org/ns/shacl#MinCountConstraintComponent"]
    );
    assert_eq!(demo.objects(&demo.iri("rdf_sink/b.ttl")), ["x:Book"]);
    assert_eq!(
        server
            .browser("demo")
            .page("rdf_sink/b.ttl?info")
            .select_text("#validation li"),
        ["<x:b>: <x:title> is missing"]
    );
    let (code, problems) = code_and_output(
        server.try_command(&["status", "--problems", "/DAV/home/demo/rdf_sink"], ""),
    );
    assert_eq!(
        (code, problems.as_str()),
        (
            1,
            "loaded: /DAV/home/demo/rdf_sink/b.ttl: 1 triple; invalid by its shapes\n4 loaded\n"
        )
    );
}

#[test]
fn an_update_is_judged_by_the_whole_file_that_it_leaves() {
    let (_server, demo) = server_with(BOOKS);
    demo.put(
        "rdf_sink/a.ttl",
        format!("{GOOD} _:n a <x:Book> ; <x:title> 'Nameless' ."),
    )
    .assert_status(201);
    let update = |client: &Client, operations: &str| {
        client.update(&format!(
            "{PREFIXES}{}",
            operations.replace("G ", "GRAPH </DAV/home/demo/rdf_sink/a.ttl> ")
        ))
    };
    update(&demo, "INSERT DATA { G { :a :title 'Second' } }")
        .assert_status(422)
        .assert_contains("<x:a>: <x:title> has 2 values");
    update(&demo, "DELETE DATA { G { :a :title 'Ash' } }").assert_status(422);
    update(&demo, "DELETE WHERE { G { ?book :title 'Nameless' } }").assert_status(422);
    update(&demo, "DELETE { G { ?b :title ?t } } INSERT { G { ?b :title 'New' } } WHERE { G { ?b :title ?t } }").assert_status(200);
    assert_eq!(verdict(&demo, "rdf_sink/a.ttl"), "valid");
    let graph_store = format!(
        "/sparql-graph-crud?{}",
        form(&[("graph", &demo.iri("rdf_sink/a.ttl"))])
    );
    for method in ["POST", "PUT"] {
        demo.with("Content-Type", "text/turtle")
            .send(method, &graph_store, BAD)
            .assert_status(422);
    }
    assert_eq!(
        demo.select("SELECT ?title { [] <x:title> ?title }"),
        ["New", "New"]
    );

    update(&lenient(&demo), "DELETE DATA { G { :a :title 'New' } }").assert_status(200);
    assert_eq!(verdict(&demo, "rdf_sink/a.ttl"), "invalid");
    update(&demo, "INSERT DATA { G { :a :title 'Again' } }").assert_status(200);
    assert_eq!(verdict(&demo, "rdf_sink/a.ttl"), "valid");
    update(&demo, "DROP G ").assert_status(200);
}

#[test]
fn a_table_names_its_rows_and_a_mapping_is_checked_by_what_it_makes() {
    let rows = ":Row sh:targetClass valise:Row ; sh:property [ sh:path :town ; sh:minCount 1 ], [ sh:path :price ; sh:minInclusive 0 ] .";
    let (_server, demo) = server_with(&[rows, BOOKS].concat());
    demo.set_load_property("rdf_sink", "columns", "x:");
    let refusal = demo
        .put(
            "rdf_sink/prices.csv",
            "town;price\r\nLeith;4\r\n\r\nOban;-1\r\n;9\r\n",
        )
        .assert_status(422)
        .text();
    assert_eq!(
        Vec::from_iter(refusal.lines().skip(1)),
        [
            "row 4: <x:price> has \"-1\"^^xsd:integer, which is not at least \"0\"^^xsd:integer",
            "row 5: <x:town> is missing"
        ]
    );
    demo.put("rdf_sink/prices.csv", "town,price\nLeith,4\n")
        .assert_status(201);

    demo.mkcol("rdf_sink/mapped").assert_status(201);
    demo.put("rdf_sink/mapped/map.rq", "CONSTRUCT { ?row a <x:Book> ; <x:title> ?name } { ?row :id ?id OPTIONAL { ?row :name ?name } }").assert_status(201);
    demo.set_load_property("rdf_sink/mapped", "mapping", "map.rq");
    demo.put("rdf_sink/mapped/books.csv", "id,name\n1,Ash\n2,\n")
        .assert_status(422)
        .assert_contains("row 3: <x:title> is missing");
}

#[test]
fn a_photo_is_checked_with_its_description_and_its_properties() {
    let server = TestServer::start();
    let demo = server.user("demo");
    demo.mkcol("Photos").assert_status(201);
    let shapes = "[] sh:targetClass <http://rdfs.org/sioc/ns#Item> ; sh:property [ sh:path dc:format ; sh:in ('image/jpeg') ],
        [ sh:path <http://www.w3.org/2003/01/geo/wgs84_pos#lat> ; sh:maxCount 0 ; sh:message 'Remove the position' ] .";
    with_shapes(&demo, "Photos", "Photos/shapes.ttl", shapes);
    demo.put("Photos/a.pdf", fixture("pdf/titled.pdf"))
        .assert_status(422)
        .assert_contains("the file: dc:format has \"application/pdf\"");
    demo.put("Photos/a.jpg", fixture("image/photo.jpg"))
        .assert_status(422)
        .assert_contains("(Remove the position)");
    demo.with("User-Agent", "davfs2/1.6")
        .put("Photos/a.jpg", fixture("image/photo.jpg"))
        .assert_status(201);
    assert_eq!(verdict(&demo, "Photos/a.jpg"), "invalid");

    demo.proppatch(
        "Photos/a.jpg",
        "set",
        "<lat xmlns='http://www.w3.org/2003/01/geo/wgs84_pos#'/>",
    )
    .assert_status(207);
    assert_eq!(verdict(&demo, "Photos/a.jpg"), "valid");
    demo.put("Photos/a.jpg", fixture("image/photo.jpg"))
        .assert_status(200)
        .assert_contains("Stored, and it satisfies its shapes");
    assert_eq!(verdict(&demo, "Photos/shapes.ttl"), "");
}

#[test]
fn changed_shapes_check_the_folder_again() {
    let (mut server, demo) = server_with(BOOKS);
    // This file is large enough to be checked from the index.
    let many =
        String::from_iter((0..30_000).map(|n| format!("_:b{n} a <x:Book> ; <x:title> {n} .\n")));
    demo.put("rdf_sink/a.ttl", many + GOOD).assert_status(201);
    assert_eq!(verdict(&demo, "rdf_sink/a.ttl"), "valid");

    demo.put(
        "shapes.ttl",
        [
            PREFIXES,
            BOOKS,
            ":Shape sh:property [ sh:path :title ; sh:maxExclusive 29000 ] .",
        ]
        .concat(),
    )
    .assert_status(204);
    let summary = "valise:report/rdfs:comment";
    assert_eq!(
        demo.metadata_values("rdf_sink/a.ttl", summary),
        ["it has 1001 violations of its shapes"]
    );
    assert_eq!(
        demo.metadata_values("rdf_sink/a.ttl", "valise:report/sh:result")
            .len(),
        100
    );

    demo.move_to("shapes.ttl", "elsewhere.ttl")
        .assert_status(201);
    assert_eq!(verdict(&demo, "rdf_sink/a.ttl"), "unchecked");
    demo.put("rdf_sink/b.ttl", GOOD)
        .assert_status(422)
        .assert_contains("shapes.ttl cannot be used: there is no such file");
    demo.put("shapes.ttl", "not Turtle").assert_status(201);
    assert!(
        demo.metadata_values("rdf_sink/a.ttl", summary)
            .concat()
            .contains("line 1")
    );

    server.restart();
    let demo = demo.via_node(&server);
    demo.put("shapes.ttl", [PREFIXES, BOOKS].concat())
        .assert_status(204);
    assert_eq!(verdict(&demo, "rdf_sink/a.ttl"), "valid");
    assert_eq!(demo.try_set_load_property("rdf_sink", "shapes", None), 200);
    assert_eq!(verdict(&demo, "rdf_sink/a.ttl"), "");
}

#[test]
fn a_writer_can_neither_escape_the_shapes_nor_read_a_private_file_through_them() {
    let (server, demo) = server_with(BOOKS);
    let ann = server.user("ann");
    server.share("/DAV/home/demo/rdf_sink", "--write ann");
    let (guest, set) = (
        ann.in_home_of("demo"),
        |client: &Client, path: &str, value: &str| {
            client.proppatch(
                path,
                "set",
                &format!("<shapes xmlns='urn:valise:'>{value}</shapes>"),
            )
        },
    );
    guest.put("rdf_sink/b.ttl", BAD).assert_status(422);
    guest
        .proppatch("rdf_sink", "remove", "<shapes xmlns='urn:valise:'/>")
        .assert_status(403);
    assert_eq!(
        ann.try_set_load_property("rdf_sink", "shapes", Some(&demo.path("shapes.ttl"))),
        ann.try_set_load_property("rdf_sink", "shapes", Some(&demo.path("absent.ttl")))
    );
    assert_eq!(
        ann.propfind("rdf_sink", "0", "<shapes xmlns='urn:valise:'/>")
            .property("shapes")
            .0,
        404
    );

    ann.mkcol("mine").assert_status(201);
    with_shapes(
        &ann,
        "mine",
        "lax.ttl",
        ":Shape sh:targetClass :Nothing ; sh:deactivated true .",
    );
    ann.copy("mine", &demo.path("rdf_sink/mine"))
        .assert_status(403)
        .assert_contains("has the property shapes");
    demo.mkcol("rdf_sink/inner").assert_status(201);
    with_shapes(
        &demo,
        "rdf_sink/inner",
        "lax.ttl",
        ":Shape sh:targetClass :Nothing ; sh:deactivated true .",
    );
    guest.put("rdf_sink/inner/b.ttl", BAD).assert_status(422);

    lenient(&guest)
        .put("rdf_sink/b.ttl", BAD)
        .assert_status(201);
    ann.mkcol("copy").assert_status(201);
    ann.copy(&demo.path("rdf_sink"), "copy/rdf_sink")
        .assert_status(201);
    assert_eq!(verdict(&ann, "copy/rdf_sink/b.ttl"), "unchecked");

    for (shapes, cause) in [
        (
            ":S a sh:NodeShape ; sh:targetclass :Book .",
            "the nearest term is &lt;http://www.w3.org/ns/shacl#targetClass&gt;",
        ),
        (
            ":S sh:targetClass :Book ; sh:sparql [ sh:select 'SELECT $this {}' ] .",
            "beyond SHACL Core",
        ),
        (
            ":S sh:targetClass :Book ; sh:property [ sh:path :p ; sh:minCount 'many' ] .",
            "takes a whole number",
        ),
        (
            ":S sh:property [ sh:path :p ; sh:minCount 1 ] .",
            "no shape with a target",
        ),
    ] {
        demo.put("wrong.ttl", [PREFIXES, shapes].concat())
            .assert_success();
        assert_eq!(
            set(&demo, "Public", &demo.path("wrong.ttl"))
                .assert_contains(cause)
                .property("shapes")
                .0,
            409
        );
    }
}

#[test]
fn a_file_that_no_shape_targets_is_not_called_valid() {
    let (_server, demo) = server_with(BOOKS);
    demo.put("rdf_sink/a.ttl", "<x:a> a <x:book> .")
        .assert_status(201);
    assert_eq!(verdict(&demo, "rdf_sink/a.ttl"), "untargeted");
}
