//! The running text of files.

use std::io::{Cursor, Write};

use valise_extractors::{Body, Limits, body, has_body};

use crate::sample::Sample;

const WORD: &str = "application/vnd.openxmlformats-officedocument.wordprocessingml.document";

fn read(bytes: &[u8], media_type: &str) -> Body {
    body(&mut Cursor::new(bytes), media_type, &Limits::default()).unwrap()
}

#[track_caller]
fn text(bytes: &[u8], media_type: &str) -> String {
    let body = read(bytes, media_type);
    assert_eq!(body.message, None);
    body.text
}

fn package(members: &[(&str, &str)]) -> Vec<u8> {
    let mut archive = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (name, content) in members {
        archive
            .start_file(*name, zip::write::SimpleFileOptions::default())
            .unwrap();
        archive.write_all(content.as_bytes()).unwrap();
    }
    archive.finish().unwrap().into_inner()
}

#[test]
fn samples_give_their_text() {
    for (name, expected) in [
        ("odf/report.odt", "The harbour stayed open"),
        ("office/report.doc", "The harbour stayed open"),
        (
            "rtf/letter.rtf",
            "Café – Гавань 港 😀\nSee the chart\nA footnote\n\nA\tB",
        ),
        (
            "outlook/berths.msg",
            "Berth 4 is free.\nThe windlass was mended\nAn earlier message",
        ),
        (
            "tar/papers.tar.gz",
            "The windlass was mended\nThe harbour stayed open",
        ),
        ("gzip/log.txt.gz", "The windlass was mended"),
    ] {
        let sample = Sample::named(name);
        assert_eq!(
            text(&sample.bytes, &sample.extract().report.media_type),
            expected
        );
    }
    assert!(has_body("text/x-rust") && !has_body("image/png") && !has_body("text/turtle"));
}

#[test]
fn a_word_split_into_runs_is_whole_and_parts_come_in_order() {
    let document = "<w:p><w:r><w:t>Har</w:t></w:r><w:r><w:instrText>PAGE</w:instrText><w:t>bour &amp;</w:t>\
                    <w:tab/><w:t>caf&#233;</w:t></w:r></w:p><w:p><w:t>Next</w:t></w:p>";
    let parts = [
        ("word/footer1.xml", "<t>Foot</t>"),
        ("word/document.xml", document),
    ];
    assert_eq!(text(&package(&parts), WORD), "Harbour & café\nNext\nFoot");
    let slides = [
        ("ppt/slides/slide10.xml", "<t>Ten</t>"),
        ("ppt/slides/slide9.xml", "<t>Nine</t>"),
    ];
    assert_eq!(text(&package(&slides), WORD), "Nine\nTen");
}

#[test]
fn charts_diagrams_and_comments_are_read() {
    let parts = [
        (
            "word/document.xml",
            "<p><t>Coast</t><noBreakHyphen/><t>guard</t><cr/><t>Next</t></p>",
        ),
        (
            "word/charts/chart1.xml",
            "<ser><v>Tonnage</v><v>4711</v></ser>",
        ),
        ("word/diagrams/data1.xml", "<p><t>Pilot</t></p>"),
        ("ppt/comments/comment1.xml", "<cm><text>Check</text></cm>"),
    ];
    assert_eq!(
        text(&package(&parts), WORD),
        "Coast guard\nNext\nPilot\nTonnage 4711\nCheck"
    );
}

#[test]
fn a_member_that_cannot_be_read_is_named_and_the_rest_is_read() {
    let archive = package(&[("a.docx", "PK\u{3}\u{4}"), ("b.txt", "Kept")]);
    let damaged = read(&archive, "application/zip");
    assert_eq!(damaged.text, "Kept");
    assert!(damaged.message.unwrap().starts_with("a.docx: "));

    let mut limits = Limits::default();
    limits.part_bytes = 3;
    let archive = package(&[("a.txt", "Read"), ("b.txt", "Left")]);
    let cut = body(&mut Cursor::new(archive), "application/zip", &limits).unwrap();
    assert_eq!(cut.text, "Read");
    assert!(
        cut.message
            .unwrap()
            .contains("first 3 bytes of the files in it")
    );
}

#[test]
fn pdfs_give_the_words_that_a_reader_sees() {
    for (name, words) in [
        ("cjk-gbk", "港口"),
        ("cmap-wrapped-end", "harbour"),
        ("filled-form", "Quillfeather"),
        ("font-without-type", "lantern"),
        ("ligature-names", "specification setting offline"),
        ("placed-by-cm", "heading"),
        ("rtl-hebrew", "חשבונית"),
        ("soft-hyphen", "lighthouse breakwater"),
        ("tex-accent", "Brücke"),
    ] {
        let text = text(
            &Sample::named(&format!("pdf/{name}.pdf")).bytes,
            "application/pdf",
        );
        let has = |word: &str| {
            text.split(|c: char| !c.is_alphabetic()).any(|found| {
                found.eq_ignore_ascii_case(word) || (name == "cjk-gbk" && found.contains(word))
            })
        };
        assert!(words.split(' ').all(has), "{name}: {text}");
    }
}

#[test]
fn a_book_is_read_by_its_spine() {
    let book = package(&[
        (
            "META-INF/container.xml",
            "<container><rootfile full-path='book/a.opf'/></container>",
        ),
        (
            "book/a.opf",
            "<package><manifest><item id='a' href='last.xhtml'/><item id='b' href='the%20first.xhtml'/></manifest>\
             <spine><itemref idref='b'/><itemref idref='a'/></spine></package>",
        ),
        (
            "book/last.xhtml",
            "<html><head><title/></head><body>Last</body></html>",
        ),
        (
            "book/the first.xhtml",
            "<html><body><p>First</p></body></html>",
        ),
    ]);
    assert_eq!(text(&book, "application/epub+zip"), "First\nLast");
}

#[test]
fn old_slides_give_both_kinds_of_text_and_not_the_masters() {
    let record = |flags: u16, kind: u16, content: &[u8]| {
        [
            &flags.to_le_bytes()[..],
            &kind.to_le_bytes(),
            &(content.len() as u32).to_le_bytes(),
            content,
        ]
        .concat()
    };
    let slide = [
        record(0, 0x0FA8, b"Caf\xe9"),
        record(0, 0x0FA0, b"\x2f\x04"),
    ]
    .concat();
    let master = record(0xF, 0x03F8, &record(0, 0x0FA8, b"Click to edit"));
    let mut file = cfb::CompoundFile::create(Cursor::new(Vec::new())).unwrap();
    let records = [master, record(0xF, 0x03EE, &slide)].concat();
    file.create_stream("PowerPoint Document")
        .unwrap()
        .write_all(&records)
        .unwrap();
    assert_eq!(
        text(file.into_inner().get_ref(), "application/vnd.ms-powerpoint"),
        "Café\nЯ"
    );
}

#[test]
fn a_pdf_gets_its_spaces_from_where_the_text_is_put() {
    let stream = |dictionary: &str, content: &str| {
        format!(
            "<< {dictionary} /Length {} >>\nstream\n{content}\nendstream",
            content.len()
        )
    };
    let objects = [
        "<< /Type /Catalog /Pages 2 0 R >>".to_owned(),
        "<< /Type /Pages /Kids [3 0 R] /Count 1 >>".to_owned(),
        "<< /Type /Page /Parent 2 0 R /Contents 4 0 R /Resources << /Font << /F 5 0 R >> /XObject << /X 6 0 R >> >> >>".to_owned(),
        stream(
            "",
            "BT /F 10 Tf 0 100 Td [(W) 80 (ide) -300 (wa)] TJ 32.2 0 Td (ter) Tj 25 0 Td (at the har-) Tj \
             -57 -12 Td (bour) Tj 0.2 0 Td (bour) Tj ET /X Do",
        ),
        "<< /Type /Font /Subtype /Type1 /BaseFont /Helvetica /Encoding /WinAnsiEncoding >>".to_owned(),
        stream("/Subtype /Form /BBox [0 0 99 99]", "BT /F 10 Tf (Caf\\351) Tj ET"),
    ];
    let objects = (1..)
        .zip(objects)
        .map(|(number, object)| format!("{number} 0 obj\n{object}\nendobj\n"));
    let pdf = format!(
        "%PDF-1.4\n{}trailer\n<< /Root 1 0 R >>\n%%EOF",
        String::from_iter(objects)
    );
    assert_eq!(
        text(pdf.as_bytes(), "application/pdf"),
        "Wide water at the harbour\nCafé"
    );
}

#[test]
fn text_past_the_limit_or_a_damage_is_left_out_with_a_word() {
    let mut limits = Limits::default();
    limits.body_bytes = 5;
    let within = |text: &str| body(&mut Cursor::new(text), "text/plain", &limits).unwrap();
    assert_eq!(within("12345").message, None);
    let cut = within("1234é");
    assert_eq!(cut.text, "1234");
    assert!(cut.message.unwrap().contains("first 5 bytes"));

    let damaged = read(
        &package(&[("word/document.xml", "<p><t>Kept</t></q>")]),
        WORD,
    );
    assert_eq!(damaged.text, "Kept");
    assert!(damaged.message.unwrap().contains("damaged"));
}

#[test]
fn no_damage_makes_a_reader_panic() {
    for sample in Sample::all()
        .iter()
        .filter(|sample| !sample.bytes.is_empty())
    {
        let (media_type, mut random) = (
            sample.extract().report.media_type,
            fastrand::Rng::with_seed(7),
        );
        for _ in 0..if has_body(&media_type) { 40 } else { 0 } {
            let mut bytes = sample.bytes.clone();
            for _ in 0..4 {
                let index = random.usize(..bytes.len());
                bytes[index] ^= random.u8(1..);
            }
            let message = read(&bytes, &media_type).message.unwrap_or_default();
            assert!(!message.contains("panicked"), "{}", sample.name);
        }
    }
}
