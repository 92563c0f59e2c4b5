//! Editing titles, dates and tags: on the pages, by command and through a spreadsheet.

use crate::support::*;

fn server_with_scans() -> (TestServer, Client) {
    let server = TestServer::start();
    let demo = server.user("demo");
    demo.mkcol("box");
    demo.put("box/a.pdf", fixture("pdf/titled.pdf"));
    demo.put("box/007", "b");
    demo.put("box/%3Dc%3B%C3%A9.txt", "c");
    (server, demo)
}

#[test]
fn a_form_changes_only_what_was_typed_and_an_edit_can_be_undone() {
    let (server, demo) = server_with_scans();
    let browser = server.browser("demo");
    assert_eq!(
        browser
            .page("box/a.pdf?info")
            .attributes("[name=title]", "value"),
        ["Harbour Survey"]
    );
    let save = |fields: &[(&str, &str)]| {
        browser.notice_after(
            "box/a.pdf?do",
            &[&[("action", "describe")], fields].concat(),
        )
    };
    assert_eq!(
        save(&[("title", "Harbour Survey"), ("was title", "Harbour Survey")]),
        "Nothing was changed."
    );
    assert_eq!(
        save(&[
            ("title", "<Quay> & pier"),
            ("was title", "Harbour Survey"),
            ("creator", "A; B"),
            ("date", "6.5.1923"),
            ("tags", "one")
        ]),
        "Saved the title, creator, date, tags."
    );
    assert_eq!(
        save(&[
            ("title", "Harbour Survey"),
            ("was title", "Harbour Survey"),
            ("tags", "two")
        ]),
        "Saved the tags."
    );
    let stale = [
        ("action", "describe"),
        ("title", "Mine"),
        ("was title", "Harbour Survey"),
    ];
    browser
        .submit("box/a.pdf?do", &stale)
        .assert_status(409)
        .assert_contains("since this page was loaded");
    assert_eq!(demo.titles(), ["<Quay> & pier"]);
    assert_eq!(demo.metadata_values("box/a.pdf", "dc:creator"), ["A", "B"]);
    assert_eq!(
        demo.select("SELECT ?date { ?file dc:date ?date FILTER (?date < '1924-01-01'^^xsd:date) }"),
        ["1923-05-06"]
    );
    assert_eq!(demo.virt_property("box/a.pdf", "virtpublictags"), "one,two");
    browser
        .submit(
            "box/a.pdf?do",
            &[("action", "describe"), ("date", "05/06/1923")],
        )
        .assert_status(400)
        .assert_contains("could be 1923-06-05 or 1923-05-06");

    let edits = demo.get("box/a.pdf?history").json()["edits"].clone();
    assert_eq!(edits[0]["changes"][0], "tags added: two");
    let ann = server.user("ann").in_home_of("demo");
    server.share("box", "--write ann");
    assert_eq!(
        ann.get("box/a.pdf?history").json()["edits"],
        serde_json::json!([])
    );
    let undo = format!("box/a.pdf?undo={}", edits[1]["edit"]);
    ann.submit(&undo, &[]).assert_status(404);
    server.run("metadata set /DAV/home/demo/box/a.pdf title=Later");
    demo.submit(&undo, &[]).assert_status(409);
    let later = server
        .run("history /DAV/home/demo/box/a.pdf")
        .lines()
        .nth(1)
        .unwrap()
        .split('\t')
        .next()
        .unwrap()
        .to_owned();
    server.run(&format!("metadata undo /DAV/home/demo/box/a.pdf {later}"));
    demo.submit(&undo, &[]).assert_status(200);
    assert_eq!(demo.titles(), ["Harbour Survey"]);
    assert_eq!(demo.virt_property("box/a.pdf", "virtpublictags"), "two");
}

#[test]
fn ticked_files_are_edited_and_undone_together() {
    let (server, demo) = server_with_scans();
    let fields = [
        ("action", "describe-chosen"),
        ("chosen", "a.pdf"),
        ("chosen", "007"),
        ("title", ""),
        ("rights", "CC0"),
        ("tags", "x"),
    ];
    assert_eq!(
        server.browser("demo").notice_after("box/?do", &fields),
        "Changed 2 items."
    );
    let described = "SELECT ?rights { ?file dc:rights ?rights ; sioc:topic ?tag }";
    assert_eq!(
        (demo.select(described), demo.titles()),
        (vec!["CC0".to_owned(); 2], vec!["Harbour Survey".to_owned()])
    );
    let edit = &demo.get("box/?history").json()["edits"][0]["edit"];
    demo.submit(&format!("box/?undo={edit}"), &[])
        .assert_contains("2 files");
    assert_eq!(demo.select(described), NONE);
}

#[test]
fn a_corrected_sheet_changes_what_was_corrected_and_names_each_row_that_cannot_apply() {
    let (server, demo) = server_with_scans();
    for name in ["d", "e", "f"] {
        demo.put(&format!("box/{name}"), name);
    }
    server.command(
        &[
            "metadata",
            "set",
            "/DAV/home/demo/box/007",
            "title==1+1",
            "date=1923-05-06",
            "rights=007",
        ],
        "",
    );
    server.await_index();
    let sheet = demo.get("box/?metadata").assert_status(200).text();
    assert_eq!(sheet, server.run("metadata export /DAV/home/demo/box"));
    assert!(
        sheet.contains(r#""./007","'=1+1","","","1923-05-06","007""#),
        "{sheet}"
    );
    assert_eq!(
        demo.send("POST", "box/?metadata", &sheet).text(),
        "0 files changed.\n"
    );

    server.run("metadata set /DAV/home/demo/box/d title=Theirs");
    server.run("metadata set /DAV/home/demo/box/e title=Theirs");
    // A spreadsheet also rewrites the dates and numbers that were left alone.
    let corrected = (sheet
        .replace("1923-05-06", "5/6/23")
        .replace(r#""007""#, "7"))
    .replace("Harbour Survey", "Étude du port")
    .replace(r#""./e","""#, r#""./e","Mine""#)
    .replace(r#""./f","","","","""#, r#""./f","","","","31/02/2020""#)
        + "./gone,Title\r\n../a,Title\r\n";
    let report = demo
        .send("POST", "box/?metadata&preview", &corrected)
        .assert_status(422)
        .text();
    let lines = [
        r#"row 4, ./a.pdf: title: "Harbour Survey" → "Étude du port""#,
        "row 6, ./e: cannot apply: its title has been changed to “Theirs” since the download",
        "row 7, ./f: cannot apply: there is no date 31/02/2020",
        "row 8, ./gone: cannot apply: there is no such file; it may have been renamed",
        r#"row 9, ../a: cannot apply: ".." cannot be a name"#,
        "1 file would change; 4 rows cannot apply.",
    ];
    assert_eq!(Vec::from_iter(report.lines()), lines);
    assert_eq!(
        demo.titles(),
        ["=1+1", "Harbour Survey", "Theirs", "Theirs"]
    );
    demo.send("POST", "box/?metadata", &corrected)
        .assert_contains("1 file changed");
    assert_eq!(demo.titles(), ["=1+1", "Theirs", "Theirs", "Étude du port"]);

    let ann = server.user("ann").in_home_of("demo");
    server.share("box", "--read ann");
    server.share("box/d", "--private");
    assert!(!ann.get("box/?metadata").text().contains("./d"));
    let report = ann
        .send("POST", "box/?metadata", "path,title\nd,X\ne,X\n")
        .assert_status(422)
        .text();
    assert!(
        report.contains("d: cannot apply: there is no such file")
            && report.contains("e: cannot apply: you may not write"),
        "{report}"
    );
}

#[test]
fn a_sheet_is_read_as_spreadsheets_save_it() {
    let (_server, demo) = server_with_scans();
    let utf16 = |text: &str| Vec::from_iter(text.encode_utf16().flat_map(u16::to_le_bytes));
    let sheets = [
        b"sep=;\r\nPath;Title;Notes\r\n\r\n\"./=c;\xe9.txt\";Caf\xe9 pr\xe8s de l'\xe9glise, \xe9t\xe9;x\r\n;;\r\n".to_vec(),
        utf16("\u{feff}title\tpath\nCafé près de l'église, été\t=c;é.txt\n"),
    ];
    for sheet in sheets {
        demo.send("POST", "box/?metadata&preview", sheet)
            .assert_status(200)
            .assert_contains(r#"title: "" → "Café près de l'église, été""#);
    }
    demo.send("POST", "box/?metadata", "name,title\na,b")
        .assert_status(400)
        .assert_contains("no column headed");
    demo.send(
        "POST",
        "box/?metadata",
        "path,title\n007,\"Open\na.pdf,Next\n",
    )
    .assert_status(400)
    .assert_contains("quotation mark");
}

#[test]
fn properties_of_ones_own_are_published_searched_and_in_the_sheet() {
    let (_server, demo) = server_with_scans();
    let properties = "<shelf xmlns='http://example.org/archive'>Mezzanine</shelf><Win32FileAttributes xmlns='urn:schemas-microsoft-com:'>00000020</Win32FileAttributes>";
    demo.proppatch("box/007", "set", properties)
        .assert_status(207);
    let shelf = "<http://example.org/archive#shelf>";
    assert_eq!(demo.metadata_values("box/007", shelf), ["Mezzanine"]);
    assert_eq!(
        demo.select("SELECT ?file { ?file valise:matches 'mezzanine' }"),
        [demo.iri("box/007")]
    );
    assert!(!demo.all_quads().concat().contains("00000020"));
    demo.send(
        "POST",
        "box/?metadata",
        demo.get("box/?metadata")
            .text()
            .replace("Mezzanine", "Cellar"),
    )
    .assert_status(200);
    assert_eq!(demo.metadata_values("box/007", shelf), ["Cellar"]);

    let disguised = demo.proppatch(
        "box/007",
        "set",
        "<has_owner xmlns='http://rdfs.org/sioc/ns'>eve</has_owner>",
    );
    assert_eq!(disguised.property("has_owner").0, 403);
}

#[test]
fn a_cell_that_was_only_reformatted_is_no_correction() {
    let (server, demo) = server_with_scans();
    for (field, stored, cell, outcome) in [
        ("date", "1923-05-06", "8527", "0 files would change."),
        ("date", "1923-05-06", "6-May-23", "0 files would change."),
        ("date", "1923-05-06", "May 6, 1923", "0 files would change."),
        ("date", "1923-05", "May-23", "0 files would change."),
        ("title", "1.10", "1,1", "0 files would change."),
        ("title", "1.10", "01-Oct", "0 files would change."),
        ("title", "é a", "e\u{301}\u{a0}a", "0 files would change."),
        ("title", "Łódź", "?ód?", "save the sheet as CSV in UTF-8"),
        ("title", "Café", "Cafè", "→ \"Cafè\""),
        ("date", "1923-05-06", "5.6.1923", "→ \"1923-06-05\""),
        ("date", "1923-05-06", "5 June 1923", "→ \"5 June 1923\""),
        ("date", "1923-05-06", "19240607", "→ \"1924-06-07\""),
        ("date", "1923-05-06", "45000", "there is no date 45000"),
    ] {
        server.command(
            &[
                "metadata",
                "set",
                "/DAV/home/demo/box/007",
                &format!("{field}={stored}"),
            ],
            "",
        );
        demo.send(
            "POST",
            "box/?metadata&preview",
            format!("path,{field}\n007,\"{cell}\"\n"),
        )
        .assert_contains(outcome);
    }
    demo.send("POST", "box/?metadata", "path,title\n007\n")
        .assert_contains("the row ends before its title");
}

#[test]
fn a_correction_keeps_a_list_and_a_language() {
    let (_server, demo) = server_with_scans();
    let list = |last: &str| {
        format!(
            "<shelf xmlns='urn:x:' xml:lang='de'><Bag xmlns='http://www.w3.org/1999/02/22-rdf-syntax-ns#'><li>Ost</li><li>{last}</li></Bag></shelf>"
        )
    };
    let sheet = "path,urn:x:shelf\n007,Nord; West\n";
    demo.proppatch("box/007", "set", &list("a; b"));
    demo.send("POST", "box/?metadata", sheet).assert_status(422);
    demo.proppatch("box/007", "set", &list("West"));
    demo.send("POST", "box/?metadata", sheet).assert_status(200);
    assert_eq!(
        demo.select("SELECT ?shelf { ?file <urn:x:shelf> ?shelf FILTER (LANG(?shelf) = 'de') }"),
        ["Nord", "West"]
    );
}
