//! Text from parts, scans and programs, and the status of a file whose text is incomplete.

use std::io::Cursor;

use crate::external::shell;
use crate::registry::{config_folder, script_extractor, serve_with_config};
use crate::support::*;

pub fn found(client: &Client, words: &str) -> Vec<String> {
    client.select(&format!(
        "SELECT ?name {{ ?file valise:matches '{words}' ; rdfs:label ?name }}"
    ))
}

fn outcome(client: &Client, path: &str) -> String {
    ["valise:status", "valise:message"]
        .map(|property| client.metadata_values(path, property).concat())
        .join(": ")
}

/// Returns a PDF of one page, with the font `/F` and the picture `/I`.
fn pdf(content: &str, jpeg: &[u8]) -> Vec<u8> {
    let (width, height) =
        image::load_from_memory(jpeg).map_or((1, 1), |picture| (picture.width(), picture.height()));
    let start = format!(
        "%PDF-1.4\n1 0 obj <</Type/Catalog/Pages 2 0 R>> endobj\n2 0 obj <</Type/Pages/Kids[3 0 R]/Count 1>> endobj\n\
         3 0 obj <</Type/Page/Parent 2 0 R/MediaBox[0 0 595 842]/Contents 4 0 R/Resources<</XObject<</I 5 0 R>>\
         /Font<</F<</Type/Font/Subtype/Type1/BaseFont/Times-Roman>>>>>>>> endobj\n\
         4 0 obj <</Length {}>> stream\n{content}\nendstream endobj\n\
         5 0 obj <</Subtype/Image/Width {width}/Height {height}/ColorSpace/DeviceRGB/BitsPerComponent 8/Filter/DCTDecode/Length {}>> stream\n",
        content.len(),
        jpeg.len()
    );
    let mut bytes = [start.as_bytes(), jpeg, b"\nendstream endobj\n"].concat();
    let offsets = (1..=5).map(|number| {
        bytes
            .windows(8)
            .position(|window| window == format!("\n{number} 0 obj").as_bytes())
            .unwrap()
            + 1
    });
    let table = String::from_iter(offsets.map(|offset| format!("{offset:010} 00000 n \n")));
    bytes.extend(format!("xref\n0 6\n0000000000 65535 f \n{table}trailer <</Size 6/Root 1 0 R>>\nstartxref\n{}\n%%EOF", bytes.len()).bytes());
    bytes
}

fn scanned_pdf(jpeg: &[u8]) -> Vec<u8> {
    pdf("595 0 0 842 0 0 cm /I Do", jpeg)
}

#[test]
fn attachments_and_members_are_found_by_their_text_and_metadata() {
    let server = TestServer::start();
    let demo = server.user("demo");
    let mail = "From: desk@port.example\r\nSubject: Papers\r\nMIME-Version: 1.0\r\nContent-Type: multipart/mixed; boundary=b\r\n\r\n\
        --b\r\n\r\nSee inside.\r\n--b\r\nContent-Type: text/html; charset=iso-8859-1\r\nContent-Disposition: attachment; filename=a.html\r\n\
        Content-Transfer-Encoding: quoted-printable\r\n\r\n<meta charset=3Dlatin1><title>Inner</title><p>Br=FCcke\
        <p about=3D'urn:x:other' property=3D'urn:x:p'>Forged\r\n--b--\r\n";
    demo.put("a.eml", mail);
    demo.put("b.tar.gz", fixture("tar/papers.tar.gz"));
    demo.put("c.msg", fixture("outlook/berths.msg"));
    assert_eq!(found(&demo, "brücke desk@port.example"), ["a.eml"]);
    assert_eq!(found(&demo, "windlass"), ["b.tar.gz", "c.msg"]);
    assert_eq!(demo.select("SELECT ?title { [] schema:messageAttachment [ schema:name 'a.html' ; dc:title ?title ] }"), ["Inner"]);
    assert_eq!(demo.select("SELECT ?o { <urn:x:other> ?p ?o }"), NONE);
    assert_eq!(
        demo.select("SELECT ?o { ?s ?p ?o . ?o bif:contains '\"desk port\"' FILTER isIRI(?o) }"),
        NONE
    );
}

#[test]
fn text_that_is_not_read_makes_a_file_partial() {
    let server = TestServer::start();
    let demo = server.user("demo");
    demo.put("scan.pdf", scanned_pdf(b""));
    assert_eq!(
        outcome(&demo, "scan.pdf"),
        "partial: the text on 1 page may be only a picture: OCR is off (--ocr-languages)"
    );
    let stamp =
        "BT /F 9 Tf (This content was downloaded on a day in March, subject to the terms) Tj ET";
    demo.put(
        "stamped.pdf",
        pdf(&format!("{stamp} 595 0 0 842 0 0 cm /I Do"), b""),
    );
    assert!(outcome(&demo, "stamped.pdf").starts_with("partial"));
    demo.put("long.txt", format!("first{}last", " ".repeat(32 << 20)));
    demo.move_to("long.txt", "moved.txt");
    assert!(outcome(&demo, "moved.txt").starts_with("partial: only the first 33554432 bytes"));
    assert_eq!(found(&demo, "first -last"), ["moved.txt"]);

    for (name, size, expected) in [
        (
            "page.png",
            (850, 1100),
            "partial: it looks like a scanned page",
        ),
        ("wide.png", (1100, 850), "extracted: "),
    ] {
        let mut png = Cursor::new(Vec::new());
        image::GrayImage::new(size.0, size.1)
            .write_to(&mut png, image::ImageFormat::Png)
            .unwrap();
        demo.put(name, png.into_inner());
        assert!(outcome(&demo, name).starts_with(expected), "{name}");
    }
}

#[test]
fn a_program_supplies_text() {
    let config = config_folder(
        &(script_extractor("tape", "tr a-z n-za-m", "output = 'text'")
            + &script_extractor("bad", "exit 3", "output = 'text'")),
    );
    let mut server = serve_with_config(config.path(), &[]);
    let demo = server.user("demo");
    demo.put("tape.txt", "uneobhe");
    demo.put("bad.txt", "lantern");
    assert_eq!(found(&demo, "harbour uneobhe"), ["tape.txt"]);
    assert_eq!(found(&demo, "lantern"), ["bad.txt"]);
    assert!(
        outcome(&demo, "bad.txt").starts_with("partial: its text was not read: the extractor bad")
    );

    server.kill();
    std::fs::remove_dir_all(server.data().join("index/words")).unwrap();
    server.restart();
    eventually("the text is indexed again", || {
        (server
            .signed_in("demo")
            .query_when_indexed("ASK { ?file valise:matches 'harbour' }")
            .text()
            .contains("true"))
        .then_some(())
    });
}

#[test]
#[ignore = "needs tesseract and pdftoppm"]
fn a_scan_is_found_by_its_words() {
    let server = TestServer::start_with(&["--ocr-languages", "eng+xyz"]);
    let demo = server.user("demo");
    std::fs::write(
        server.temp_path("typed.pdf"),
        pdf(
            "BT /F 14 Tf 72 700 Td (The lighthouse keeper ordered paraffin.) Tj ET",
            b"",
        ),
    )
    .unwrap();
    shell(&server, "pdftoppm -r 150 -jpeg -singlefile typed.pdf scan");
    let jpeg = std::fs::read(server.temp_path("scan.jpg")).unwrap();
    demo.put("scan.pdf", scanned_pdf(&jpeg));
    assert!(outcome(&demo, "scan.pdf").ends_with("no model for the language xyz"));

    let server = TestServer::start_with(&["--ocr-languages", "eng"]);
    let demo = server.user("demo");
    demo.put("scan.jpg", &jpeg);
    demo.put("scan.pdf", scanned_pdf(&jpeg));
    for name in ["scan.jpg", "scan.pdf"] {
        eventually("OCR has run", || {
            (outcome(&demo, name) == "extracted: ").then_some(())
        });
    }
    assert_eq!(
        found(&demo, "lighthouse paraffin"),
        ["scan.jpg", "scan.pdf"]
    );
    demo.copy("scan.pdf", "copy.pdf");
    assert_eq!(outcome(&demo, "copy.pdf"), "extracted: ");

    // Another user cannot tell from the status that the scan has been read before.
    let other = server.user("other");
    other.put("scan.pdf", scanned_pdf(&jpeg));
    assert!(outcome(&other, "scan.pdf").ends_with("waiting for OCR"));
}
