//! How bytes become text.

use std::io::{Cursor, Read};

use oxrdf::Triple;
use valise_extractors::encoding::{UTF_8, decode, decode_stream};
use valise_extractors::{Limits, Report, Source, Status, convert};

use crate::sample::{FILE, Sample};

const GERMAN: &str = "Grüße aus Köln";
const GERMAN_IN_LATIN_1: &[u8] = b"Gr\xFC\xDFe aus K\xF6ln";

fn streamed(bytes: &[u8], label: Option<&str>) -> Vec<u8> {
    let mut text = Vec::new();
    let mut reader = decode_stream(bytes, label).unwrap();
    reader.read_to_end(&mut text).unwrap();
    text
}

#[track_caller]
fn check(bytes: &[u8], label: Option<&str>, expected: &str) {
    assert!(decode(bytes, label).text == expected, "as a slice");
    assert!(streamed(bytes, label) == expected.as_bytes(), "as a stream");
}

fn converted(declared_type: &str, bytes: &[u8]) -> (Report, Vec<Triple>) {
    let mut content = Cursor::new(bytes);
    let source = Source::new(&mut content, "", FILE).with_declared_type(Some(declared_type));
    let mut triples = Vec::new();
    let report = convert(source, &Limits::default(), &mut |triple| {
        triples.push(triple.into_owned());
        Ok(())
    });
    (report.unwrap(), triples)
}

/// The text in UTF-8 with a byte order mark, in UTF-16 with one, and in Latin-1.
fn in_other_encodings(text: &str) -> [Vec<u8>; 3] {
    let marked = format!("\u{FEFF}{text}");
    let utf_16 = marked.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let latin_1 = text.chars().map(|character| character as u8).collect();
    [marked.into(), utf_16, latin_1]
}

#[test]
fn a_byte_order_mark_overrules_the_label() {
    check(b"\xEF\xBB\xBF\xC3\xA9", Some("latin1"), "é");
    check(b"\xFF\xFE\xE9\0", UTF_8, "é");
    check(b"\xFE\xFF\0\xE9", None, "é");
    check(b"\xFF\xFE", None, "");
}

#[test]
fn a_known_label_overrules_the_detector() {
    check("é".as_bytes(), Some("latin1"), "Ã©");
    check(GERMAN_IN_LATIN_1, Some("no-such-encoding"), GERMAN);
}

#[test]
fn detection_waits_for_the_first_byte_that_is_not_ascii() {
    for length in [0, 128 * 1024, 1_000_000] {
        let start = "x".repeat(length);
        let expected = format!("{start}{GERMAN}");
        check(expected.as_bytes(), None, &expected);
        check(
            &[start.as_bytes(), GERMAN_IN_LATIN_1].concat(),
            None,
            &expected,
        );
    }
}

#[test]
fn invalid_utf_8_is_flagged_in_a_slice_and_left_in_a_stream() {
    assert!(decode(GERMAN_IN_LATIN_1, UTF_8).has_errors);
    assert_eq!(streamed(GERMAN_IN_LATIN_1, UTF_8), GERMAN_IN_LATIN_1);
}

#[test]
fn a_file_gives_the_same_metadata_in_any_encoding() {
    for (name, text) in [
        ("notes.md", format!("# {GERMAN}")),
        ("page.html", format!("<title>{GERMAN}</title>")),
        ("logo.svg", format!("<svg><title>{GERMAN}</title></svg>")),
        (
            "news.rss",
            format!("<rss><channel><title>{GERMAN}</title></channel></rss>"),
        ),
        ("note.eml", format!("Subject: {GERMAN}\n\nHello")),
        ("desk.vcf", format!("BEGIN:VCARD\nFN:{GERMAN}\nEND:VCARD")),
    ] {
        let clean = Sample {
            name: name.into(),
            bytes: text.clone().into(),
        };
        let expected = clean.extract().triples;
        assert!(format!("{expected:?}").contains(GERMAN), "{name}");
        for bytes in in_other_encodings(&text) {
            assert_eq!(
                clean.with_bytes(bytes).extract().triples,
                expected,
                "{name}"
            );
        }
    }
}

#[test]
fn a_file_converts_to_the_same_triples_in_any_encoding() {
    for (media_type, template) in [
        ("text/csv", "words\nTEXT\n"),
        ("application/json", "[\"TEXT\"]"),
        ("application/xml", "<a>TEXT</a>"),
        ("text/html", "<p>TEXT"),
    ] {
        let text = template.replace("TEXT", GERMAN);
        let expected = converted(media_type, text.as_bytes());
        assert_eq!(expected.0.status, Status::Extracted, "{media_type}");
        for bytes in in_other_encodings(&text) {
            assert_eq!(converted(media_type, &bytes).1, expected.1);
        }

        // The euro sign of ISO-8859-15 is the currency sign of Latin-1, so only a label can tell.
        let [.., bytes] = in_other_encodings(&template.replace("TEXT", "5 ¤"));
        assert_eq!(
            converted(&format!("{media_type}; charset=ISO-8859-15"), &bytes),
            converted(media_type, template.replace("TEXT", "5 €").as_bytes())
        );
    }
}

#[test]
fn converters_report_the_line_that_is_not_in_the_declared_encoding() {
    for (media_type, bytes) in [
        ("text/csv", &b"town\nK\xC3\xB6ln\n\xC9vry\n"[..]),
        ("application/json", b"[\n\"K\xC3\xB6ln\",\n\"\xC9vry\"]"),
        (
            "application/xml",
            b"<a>\n<b>K\xC3\xB6ln</b>\n<b>\xC9vry</b></a>",
        ),
    ] {
        let (report, _) = converted(&format!("{media_type}; charset=utf-8"), bytes);
        assert_eq!(report.status, Status::Failed, "{media_type}");
        assert_eq!(
            report.position.map(|(line, _)| line),
            Some(3),
            "{media_type}"
        );
    }
}

#[test]
fn converters_report_a_guessed_encoding_and_the_line_that_caused_it() {
    let long_table = [&b"town\n"[..], &b"Bath\n".repeat(40_000), b"K\xF6ln\n"].concat();
    for (media_type, bytes, line) in [
        ("text/csv", &b"town\nK\xC3\xB6ln\n\xC9vry\n"[..], 3),
        ("text/csv", &long_table, 40_002),
        ("application/json", b"[\n\"K\xF6ln\"]", 2),
        ("application/jsonl", b"1\n\"K\xF6ln\"\n", 2),
        ("application/xml", b"<a>\n<b>K\xF6ln</b></a>", 2),
    ] {
        let message = converted(media_type, bytes).0.message.unwrap_or_default();
        let expected = format!("line {line} is not UTF-8, so the whole file was read as ");
        assert!(message.starts_with(&expected), "{media_type}: {message}");
    }
}

#[test]
fn words_are_counted_past_a_stray_byte() {
    let text = |middle: &[u8]| {
        let words = "é ".repeat(100_000);
        let bytes = [words.as_bytes(), middle, words.as_bytes()].concat();
        let name = "notes.txt".into();
        Sample { name, bytes }.extract()
    };
    assert_eq!(text(b"\xE9 "), text(b"e "));
}
