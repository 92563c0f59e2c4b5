//! Converting CSV, JSON, XML, workbooks and SQLite databases in a sink to RDF.

use std::io::{Cursor, Write};

use zip::ZipWriter;
use zip::write::SimpleFileOptions;

use crate::support::*;

/// Uploads a file and queries its graph, in which `:` stands for `<file#>`.
pub fn load_and_query(
    client: &Client,
    name: &str,
    content: impl AsRef<[u8]>,
    query: &str,
) -> Vec<String> {
    let path = format!("rdf_sink/{name}");
    client.put(&path, content).assert_contains("Loaded");
    let file = client.iri(&path);
    let query = query.replacen('{', &format!("FROM <{file}> {{"), 1);
    client.select(&format!("BASE <{file}/> PREFIX : <{file}#> {query}"))
}

#[test]
fn a_table_gives_the_same_rows_however_it_was_saved() {
    let server = TestServer::start();
    let demo = server.user("demo");
    let clean = "town,unit price\nKöln,\"1,5\"\nBath,\nÉvry,3\n";
    let utf16 = |text: &str| text.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let latin = |text: &str| text.chars().map(|character| character as u8).collect();
    let saved: [Vec<u8>; 7] = [
        clean.into(),
        format!("\u{feff}{}", clean.replace('\n', "\r\n")).into(),
        latin("town;unit price\nKöln;1,5\nBath;\nÉvry;3"),
        utf16("\u{feff}town\tunit price\r\nKöln\t1,5\r\nBath\t\r\nÉvry\t3\r\n"),
        "sep=|\ntown|unit price\nKöln|1,5\nBath\nÉvry|3\n".into(),
        "\n town , unit price ,\n\nKöln,\"1,5\",\nBath,,\n Évry ,3,\n,,\n".into(),
        format!("Prices by town\n\n{clean}").into(),
    ];
    let query = "SELECT ?t ?p { ?row :town ?t OPTIONAL { ?row :unit%20price ?p } }";
    let expected = load_and_query(&demo, "clean.csv", clean, query);
    assert_eq!(expected, ["Bath", "Köln 1.5", "Évry 3"]);
    for (number, content) in saved.iter().enumerate() {
        let rows = load_and_query(&demo, &format!("{number}.csv"), content, query);
        assert_eq!(rows, expected, "{number}");
    }
    assert_eq!(
        load_and_query(&demo, "tabs.tsv", &saved[3], query),
        expected
    );
}

#[test]
fn no_cell_of_an_uneven_table_is_lost_or_skipped_silently() {
    let server = TestServer::start();
    let demo = server.user("demo");
    let uneven = "a,a,,b\n1,2,3,4,5\n";
    let query = "SELECT * { [] :a ?a ; :a_col.2 ?b ; :_col.3 ?c ; :b ?d ; :_col.5 ?e }";
    assert_eq!(
        load_and_query(&demo, "uneven.csv", uneven, query),
        ["1 2 3 4 5"]
    );
    let response = demo.put("rdf_sink/long.csv", uneven);
    response.assert_contains("row 2 is the first with more cells than the header");
    let response = demo.put("rdf_sink/titled.csv", "Stock\na,b\n1,2\n");
    response.assert_contains("row 2 is the header, and the text above it was skipped");
    let response = demo.put("rdf_sink/two.csv", "Place,,Size,\nname,town,w,h\na,b,1,2\n");
    response.assert_contains("row 1 alone is the header, and gives no name to #_col.2");
    let response = demo.put("rdf_sink/bare.csv", "a,b\n");
    response.assert_contains("no rows follow it");
    // Windows gives every CSV this type.
    let from_windows = demo.with("Content-Type", "application/vnd.ms-excel");
    let response = from_windows.put("rdf_sink/windows.csv", "a\n1\n");
    response.assert_contains("Loaded 1 triple");
}

#[test]
fn a_malformed_table_or_tree_is_rejected_with_the_errors_position() {
    let server = TestServer::start();
    let demo = server.user("demo");
    let laughs = (1..9).map(|n| format!("<!ENTITY e{n} '{}'>", format!("&e{};", n - 1).repeat(9)));
    let laughs: String = laughs.collect();
    let laughs = format!("<!DOCTYPE a [<!ENTITY e0 'laughing'>{laughs}]><a>&e8;</a>");
    let deep = "[".repeat(2000);
    for (name, content, cause) in [
        (
            "a.csv",
            "a,b\n1,2\n3,\"open\n5,6\n",
            "line 3, column 1: a quote",
        ),
        (
            "a.json",
            "{\"a\": 1,\n \"b\": oops}",
            "read as JSON, line 2",
        ),
        ("a.jsonl", "{}\n\n{\"a\":\n", "read as JSON Lines, line 3"),
        ("a.xml", "<a>\n<b></a>", "read as XML, line 2"),
        ("laughs.xml", &laughs, "ntit"),
        ("deep.json", &deep, "limit of 1000 levels"),
        ("a.xlsx", "a,b\n", "name it .csv"),
        ("a.sqlite", "a,b\n", "not a database"),
    ] {
        let response = demo.put(&format!("rdf_sink/{name}"), content);
        response.assert_status(422).assert_contains(cause);
    }
}

#[test]
fn json_keeps_its_types_its_order_and_its_repeats() {
    let server = TestServer::start();
    let demo = server.user("demo");
    let json = r#"{"lab name": "North", "open": true, "big": 12345678901234567890.10, "none": null,
        "runs": [{"id": 7}, {"id": 8}], "readings": [2, null, 2], "grid": [[5, 6]]}"#;
    let load_and_query = |query| load_and_query(&demo, "lab.json", json, query);
    let scalars = "SELECT ?n ?b { ?f key:lab%20name ?n ; key:open true ; key:big ?b }";
    assert_eq!(load_and_query(scalars), ["North 12345678901234567890.10"]);
    let runs = "SELECT ?n { ?f key:runs [ key:id 8 ; schema:position ?n ] }";
    assert_eq!(load_and_query(runs), ["2"]);
    let readings = "SELECT ?n { ?f key:readings [ rdf:value 2 ; schema:position ?n ] }";
    assert_eq!(load_and_query(readings), ["1", "3"]);
    let grid = "SELECT ?v { ?f key:grid/valise:item [ schema:position 2 ; rdf:value ?v ] }";
    assert_eq!(load_and_query(grid), ["6"]);

    let query = "SELECT ?id { ?f valise:item [ schema:position 2 ; key:id ?id ] }";
    let lines = "{\"id\": \"a\"}\r\n\r\n{\"id\": \"b\"}";
    assert_eq!(
        self::load_and_query(&demo, "log.jsonl", lines, query),
        ["b"]
    );
}

#[test]
fn xml_gives_its_elements_attributes_and_text() {
    let server = TestServer::start();
    let demo = server.user("demo");
    let xml = "<?xml version='1.0' encoding='ISO-8859-1'?>
        <shelf xmlns:dc='http://purl.org/dc/elements/1.1/'>
          <book id='b1'><dc:title>Caf\u{e9} <em>noir</em> &amp; co</dc:title></book>
          <book id='b2'><dc:title><![CDATA[a < b]]></dc:title></book>
        </shelf>";
    let latin: Vec<_> = xml.chars().map(|character| character as u8).collect();
    let query = "SELECT ?n ?id ?title { ?f element:shelf/element:book
        [ schema:position ?n ; attribute:id ?id ; dc:title/rdf:value ?title ] }";
    let books = load_and_query(&demo, "shelf.xml", latin, query);
    assert_eq!(books, ["1 b1 Café noir & co", "2 b2 a < b"]);
}

#[test]
fn a_workbook_gives_typed_cells_by_sheet_and_row() {
    let server = TestServer::start();
    let demo = server.user("demo");
    let text = |value| {
        format!(
            "<table:table-cell office:value-type='string'><text:p>{value}</text:p></table:table-cell>"
        )
    };
    let ods = ods(&format!(
        "<table:table-row>{}{}{}</table:table-row><table:table-row>{}\
         <table:table-cell office:value-type='float' office:value='12'/>\
         <table:table-cell office:value-type='date' office:date-value='2024-02-29'/></table:table-row>",
        text("part"),
        text("count"),
        text("due"),
        text("bolt"),
    ));
    let text = |at, value| format!("<c r='{at}' t='inlineStr'><is><t>{value}</t></is></c>");
    let rows = format!(
        "<row r='1'>{}{}{}</row><row r='2'>{}<c r='B2'><v>12</v></c><c r='C2' s='1'><v>45351</v></c></row>",
        text("A1", "part"),
        text("B1", "count"),
        text("C1", "due"),
        text("A2", "bolt"),
    );
    let xlsx = xlsx(
        "<cellXfs><xf numFmtId='0'/><xf numFmtId='14'/></cellXfs>",
        &rows,
    );
    let query = "SELECT ?sheet ?row ?part { [] valise:inSheet ?sheet ; schema:position ?row ;
        :part ?part ; :count 12 ; :due '2024-02-29'^^xsd:date }";
    assert_eq!(
        load_and_query(&demo, "stock.ods", ods, query),
        ["Stock 2 bolt"]
    );
    assert_eq!(
        load_and_query(&demo, "stock.xlsx", xlsx, query),
        ["Stock 2 bolt"]
    );
}

#[test]
fn a_workbook_that_is_a_zip_bomb_is_rejected() {
    let server = TestServer::start();
    let bomb = zip_of(&[("xl/workbook.xml", &" ".repeat(120 << 20))]);
    let response = server.user("demo").put("rdf_sink/bomb.xlsx", bomb);
    response
        .assert_status(422)
        .assert_contains("unpacks past the limit");
}

/// Returns an OpenDocument workbook with one sheet, named Stock.
pub fn ods(rows: &str) -> Vec<u8> {
    let namespaces = ["office", "table", "text"]
        .map(|name| format!("xmlns:{name}='urn:oasis:names:tc:opendocument:xmlns:{name}:1.0'"));
    let content = format!(
        "<office:document-content {}><office:body><office:spreadsheet><table:table table:name='Stock'>\
         {rows}</table:table></office:spreadsheet></office:body></office:document-content>",
        namespaces.join(" ")
    );
    zip_of(&[
        ("mimetype", "application/vnd.oasis.opendocument.spreadsheet"),
        ("META-INF/manifest.xml", "<manifest:manifest/>"),
        ("content.xml", &content),
    ])
}

/// Returns an Excel workbook with one sheet, named Stock.
pub fn xlsx(styles: &str, rows: &str) -> Vec<u8> {
    let relation = |kind, target| {
        let kinds = "http://schemas.openxmlformats.org/officeDocument/2006/relationships";
        format!(
            "<Relationships><Relationship Id='r1' Type='{kinds}/{kind}' Target='{target}'/></Relationships>"
        )
    };
    zip_of(&[
        (
            "_rels/.rels",
            &relation("officeDocument", "xl/workbook.xml"),
        ),
        (
            "xl/_rels/workbook.xml.rels",
            &relation("worksheet", "worksheets/sheet1.xml"),
        ),
        (
            "xl/workbook.xml",
            "<workbook><sheets><sheet name='Stock' r:id='r1'/></sheets></workbook>",
        ),
        (
            "xl/styles.xml",
            &format!("<styleSheet>{styles}</styleSheet>"),
        ),
        (
            "xl/worksheets/sheet1.xml",
            &format!("<worksheet><sheetData>{rows}</sheetData></worksheet>"),
        ),
    ])
}

fn zip_of(members: &[(&str, &str)]) -> Vec<u8> {
    let mut zip = ZipWriter::new(Cursor::new(Vec::new()));
    for (name, content) in members {
        zip.start_file(*name, SimpleFileOptions::default()).unwrap();
        zip.write_all(content.as_bytes()).unwrap();
    }
    zip.finish().unwrap().into_inner()
}

#[test]
fn a_database_follows_the_direct_mapping() {
    let server = TestServer::start();
    let demo = server.user("demo");
    let path = server.temp_path("lab.db");
    let database = rusqlite::Connection::open(&path).unwrap();
    let schema = "PRAGMA journal_mode = WAL;
        CREATE TABLE \"cold room\" (site TEXT, door INTEGER, PRIMARY KEY (site, door)) WITHOUT ROWID;
        CREATE TABLE label (code TEXT UNIQUE);
        CREATE TABLE sample (id INTEGER PRIMARY KEY, mass REAL, frozen BOOLEAN, taken DATETIME,
            raw BLOB, note TEXT, code REFERENCES label (code), site, door,
            FOREIGN KEY (site, door) REFERENCES \"cold room\");
        CREATE VIEW heavy AS SELECT * FROM sample;
        INSERT INTO \"cold room\" VALUES ('Köln/2', 4);
        INSERT INTO label VALUES ('x');
        INSERT INTO sample VALUES (7, 80.25, 1, '2024-02-29 10:00:00', x'00ff', NULL, 'x', 'Köln/2', 4);";
    database.execute_batch(schema).unwrap();
    drop(database);
    let content = std::fs::read(path).unwrap();

    let query = "SELECT ?code { <sample/id=7> a <sample> ; <sample#id> 7 ; <sample#mass> 8.025E1 ;
        <sample#frozen> true ; <sample#taken> '2024-02-29T10:00:00'^^xsd:dateTime ;
        <sample#raw> '00FF'^^xsd:hexBinary ; <sample#ref-code> [ a <label> ; <label#code> ?code ] ;
        <sample#ref-site;door> <cold%20room/site=Köln%2F2;door=4> .
        FILTER NOT EXISTS { ?any <sample#note> ?note } }";
    assert_eq!(load_and_query(&demo, "lab.db", &content, query), ["x"]);
    let response = demo.put("rdf_sink/lab.sqlite", &content);
    response
        .assert_contains("Loaded 16 triples")
        .assert_contains("skipped: heavy");
}

#[test]
fn a_database_with_its_own_collation_keeps_its_references() {
    let server = TestServer::start();
    let path = server.temp_path("notes.sqlite");
    let database = rusqlite::Connection::open(&path).unwrap();
    database
        .create_collation("BACKWARDS", |a, b| b.cmp(a))
        .unwrap();
    database
        .execute_batch(
            "CREATE TABLE tag (name TEXT COLLATE BACKWARDS PRIMARY KEY);
         CREATE TABLE note (id INTEGER PRIMARY KEY, tag TEXT REFERENCES tag (name));
         INSERT INTO tag VALUES ('a'), ('b'), ('c'); INSERT INTO note VALUES (1, 'a'), (2, 'c')",
        )
        .unwrap();
    drop(database);
    let query = "SELECT ?name { [] <note#ref-tag>/<tag#name> ?name }";
    assert_eq!(
        load_and_query(
            &server.user("demo"),
            "notes.sqlite",
            std::fs::read(path).unwrap(),
            query
        ),
        ["a", "c"]
    );
}
