//! The types of a table's columns, and tables as people save them.

use crate::conversion::{load_and_query, ods, xlsx};
use crate::support::*;

/// Returns each cell of the column `v` with its datatype.
const CELLS: &str =
    "SELECT (STR(?v) AS ?text) (STRAFTER(STR(DATATYPE(?v)), '#') AS ?type) { [] :v ?v }";

#[test]
fn a_column_gets_the_one_type_that_fits_all_its_cells() {
    let server = TestServer::start();
    let demo = server.user("demo");
    let cases = [
        ("999|-1000", "-1000|999", "integer", ""),
        ("1,234,567|1,000", "1000|1234567", "integer", ""),
        ("1.50|2", "1.50|2", "decimal", ""),
        ("1.234,5|−2,25|1 000", "-2.25|1000|1234.5", "decimal", ""),
        (
            "0.30000000000000004|1.234",
            "0.30000000000000004|1.234",
            "decimal",
            "",
        ),
        ("1e-3|2", "1e-3|2", "double", ""),
        ("12E4|13E5", "12E4|13E5", "string", ""),
        ("TRUE|false", "false|true", "boolean", ""),
        ("03/04/2020|13/04/2020", "2020-04-03|2020-04-13", "date", ""),
        ("3/4/2020|4/13/2020", "2020-03-04|2020-04-13", "date", ""),
        (
            "14 Mar 2022|1-SEPT-2021",
            "2021-09-01|2022-03-14",
            "date",
            "",
        ),
        (
            "March 14, 2022|Dec. 1 2021",
            "2021-12-01|2022-03-14",
            "date",
            "",
        ),
        (
            "$1,200.50|$3",
            "$1,200.50|$3",
            "string",
            "in row 2 has a currency or percent sign",
        ),
        (
            "14/03/22|15/03/22",
            "14/03/22|15/03/22",
            "string",
            "in row 2 has a year of two digits",
        ),
        ("03.04.2020|1.1.2021", "2020-04-03|2021-01-01", "date", ""),
        (
            "2020-01-31|2020-02-01 9:30+0100",
            "2020-01-31T00:00:00|2020-02-01T09:30:00+01:00",
            "dateTime",
            "",
        ),
        ("9:05 PM|12:00:01.5", "12:00:01.5|21:05:00", "time", ""),
        (
            "09:00-12:00|10:00-11:00",
            "09:00-12:00|10:00-11:00",
            "string",
            "",
        ),
        (
            "01234|99999",
            "01234|99999",
            "string",
            "\"01234\" in row 2 is a code",
        ),
        ("+4930|+4940", "+4930|+4940", "string", ""),
        (
            "1234567890123456|1234567890123457",
            "1234567890123456|1234567890123457",
            "string",
            "",
        ),
        (
            "192.168.100.101|192.168.100.102",
            "192.168.100.101|192.168.100.102",
            "string",
            "",
        ),
        (
            "03/04/2020|05/06/2020",
            "03/04/2020|05/06/2020",
            "string",
            "\"03/04/2020\" in row 2 can be read as a date in two ways",
        ),
        (
            "1,234|5",
            "1,234|5",
            "string",
            "\"1,234\" in row 2 can be read as a number in two ways",
        ),
        (
            "1|n/a|3",
            "1|3|n/a",
            "string",
            "\"n/a\" in row 3 is not a number",
        ),
        (
            "2021-02-28|2021-02-29",
            "2021-02-28|2021-02-29",
            "string",
            "\"2021-02-29\" in row 3 is not a date",
        ),
    ];
    for (cells, values, datatype, why) in cases {
        let table = String::from_iter(cells.split('|').map(|cell| format!("a;{cell}\n")));
        let expected = Vec::from_iter(values.split('|').map(|value| format!("{value} {datatype}")));
        assert_eq!(
            load_and_query(&demo, "a.csv", format!("k;v\n{table}"), CELLS),
            expected
        );
        let message = demo
            .metadata_values("rdf_sink/a.csv", "valise:message")
            .concat();
        assert!(
            message.contains(why)
                && message.contains("the column \"v\" stays text") != why.is_empty(),
            "{cells}: {message}"
        );
    }
}

#[test]
fn tables_are_read_as_people_save_them() {
    let server = TestServer::start();
    let demo = server.user("demo");
    let cases: [(&str, &str, &[&str], &str); 17] = [
        (
            "a.csv",
            "Name, Vorname;v\nMüller, Hans;1,50\nKurz, Eva;-2,25\n",
            &["-2.25", "1.50"],
            "",
        ),
        (
            "a.csv",
            "v\nMüller, Hans\nKurz, Eva\n",
            &["Kurz, Eva", "Müller, Hans"],
            "single column",
        ),
        (
            "a.csv",
            "v\n1,50\n2\n3,25\n",
            &["1.50", "2", "3.25"],
            "single column",
        ),
        (
            "a.csv",
            "Report\nk,v\na,1\nb,2\n",
            &["1", "2"],
            "row 2 is the header",
        ),
        (
            "a.csv",
            "k,v,,,\na,1,x,y,z\nb,2,x,y,z\n",
            &["1", "2"],
            "gives no name to #_col.3",
        ),
        (
            "a.csv",
            "site,v\n,°C\na,1.5\nb,2\n",
            &["1.5", "2"],
            "row 2 holds units",
        ),
        (
            "a.csv",
            "site,v\na,closed\nb,1\nc,2\n",
            &["1", "2", "closed"],
            "stays text",
        ),
        (
            "a.csv",
            "k;v\na;1,5\nb;2\nSumme;3,5\n",
            &["1.5", "2"],
            "row 4 holds totals",
        ),
        (
            "a.csv",
            "firm,v\nShell,1\nBP,2\nTotal,7\n",
            &["1", "2", "7"],
            "was kept",
        ),
        ("a.csv", "k,v\na,1\nb,2\nc,3\n", &["1", "2", "3"], ""),
        ("a.csv", "k,v\na,0\nb,5\n,5\n", &["0", "5", "5"], ""),
        (
            "a.csv",
            "k,v\nShirt,m\na,1\nb,2\n",
            &["1", "2", "m"],
            "stays text",
        ),
        (
            "a.csv",
            "# made, by, R\nk,v\na,1\nb,2\n",
            &["1", "2"],
            "row 2 is the header",
        ),
        (
            "a.tsv",
            "k\tv\nr1\ta\t1\nr2\tb\t2\n",
            &["1", "2"],
            "#_col.1",
        ),
        (
            "a.tsv",
            "k\tv\na\t\"Giliap\nb\tRolling 12\"\n",
            &["\"Giliap", "Rolling 12\""],
            "",
        ),
        (
            "a.tsv",
            "k\tv\na\t\"Weird Al\" Yankovic\nb\tx, y\n",
            &["\"Weird Al\" Yankovic", "x, y"],
            "",
        ),
        (
            "a.tsv",
            "k\tv\na\t\"two\nlines\"\nb\t\"12\"\"\"\n",
            &["12\"", "two\nlines"],
            "",
        ),
    ];
    for (name, table, values, note) in cases {
        assert_eq!(
            load_and_query(&demo, name, table, "SELECT ?v { [] :v ?v }"),
            values,
            "{table}"
        );
        let message = demo
            .metadata_values(&format!("rdf_sink/{name}"), "valise:message")
            .concat();
        assert!(
            message.contains(note) && message.is_empty() == note.is_empty(),
            "{table}: {message}"
        );
    }
    let declared = demo.with("Content-Type", "text/csv; charset=windows-1250");
    declared
        .put("rdf_sink/towns.csv", b"v\n\xA3\xF3d\x9F\n")
        .assert_status(201);
    assert_eq!(demo.objects(&demo.iri("rdf_sink/towns.csv")), ["Łódź"]);
}

#[test]
fn properties_switch_types_off_and_give_tables_common_columns() {
    let server = TestServer::start();
    let demo = server.user("demo");
    demo.put("rdf_sink/a.csv", "v\n1\n");
    demo.put("rdf_sink/b.csv", "v\n2\n");
    demo.set_load_property("rdf_sink/", "columns", "urn:x:");
    demo.set_load_property("rdf_sink/b.csv", "columnTypes", "off");
    assert_eq!(
        demo.select(&format!("PREFIX : <urn:x:> {CELLS}")),
        ["1 integer", "2 string"]
    );
    assert_ne!(
        demo.try_set_load_property("rdf_sink/", "columns", Some("no IRI")),
        200
    );
}

#[test]
fn a_workbook_keeps_the_zeros_of_codes_and_tells_of_formulas_without_a_result() {
    let server = TestServer::start();
    let demo = server.user("demo");
    let styles = "<numFmts><numFmt numFmtId='164' formatCode='00000'/></numFmts><cellXfs><xf numFmtId='0'/><xf numFmtId='164'/><xf numFmtId='22'/></cellXfs>";
    let rows = "<row r='1'><c r='A1' t='str'><v>v</v></c><c r='B1' t='str'><v>at</v></c><c r='C1' t='str'><v>sum</v></c></row>\
        <row r='2'><c r='A2' s='1'><v>1234</v></c><c r='B2' s='2'><v>45351</v></c><c r='C2'><f>A2+1</f><v/></c></row>\
        <row r='3'><c r='A3' s='1'><v>99999</v></c><c r='B3' s='2'><v>45351.5</v></c></row>";
    let number = |value, shown| {
        format!(
            "<table:table-cell office:value-type='float' office:value='{value}'><text:p>{shown}</text:p></table:table-cell>"
        )
    };
    let open_rows = format!(
        "<table:table-row><table:table-cell office:value-type='string'><text:p>v</text:p></table:table-cell></table:table-row>\
         <table:table-row>{}<table:table-cell table:formula='of:=1'/></table:table-row><table:table-row>{}</table:table-row>",
        number("1234", "01234"),
        number("99999", "99999"),
    );
    for (name, content) in [("a.ods", ods(&open_rows)), ("a.xlsx", xlsx(styles, rows))] {
        assert_eq!(
            load_and_query(&demo, name, content, CELLS),
            ["01234 string", "99999 string"]
        );
        assert!(
            demo.metadata_values(&format!("rdf_sink/{name}"), "valise:message")[0]
                .contains("no saved result were left empty: 1, first in row 2")
        );
    }
    let times = load_and_query(
        &demo,
        "a.xlsx",
        xlsx(styles, rows),
        &CELLS.replace(":v ", ":at "),
    );
    assert_eq!(
        times,
        [
            "2024-02-29T00:00:00 dateTime",
            "2024-02-29T12:00:00 dateTime"
        ]
    );
    let early = xlsx(styles, &rows.replace("45351.5", "-18198"));
    let dates = load_and_query(&demo, "a.xlsx", early, &CELLS.replace(":v ", ":at "));
    assert_eq!(dates, ["1850-03-04 date", "2024-02-29 date"]);
}

#[test]
fn a_tables_page_lists_its_columns_and_offers_a_query_for_them() {
    let server = TestServer::start();
    let demo = server.user("demo");
    demo.put(
        "rdf_sink/a.csv",
        "row,unit price,Größe m²,%,No.\n1,4.50,a,,x\n,2,b,c,\n",
    );
    let browser = server.browser("demo");
    let page = browser.page("rdf_sink/a.csv?info");
    assert_eq!(
        page.select_text("td[title] + td")[..3],
        ["integer", "decimal", "text"]
    );
    let link = page
        .attributes("a.button[href*='/sparql?query']", "href")
        .remove(0);
    let mut rows = demo.get(&link).rows();
    rows.sort();
    assert_eq!(rows, ["1 4.50 a x", "2 b c"]);
}
