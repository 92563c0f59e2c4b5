//! Extracts metadata and text from any bytes, as a file with the first of the extensions in `FORMAT`.
//!
//! `extract` catches panics, but libFuzzer's panic hook aborts before it can.

#![no_main]

use std::env;
use std::io::Cursor;
use std::sync::LazyLock;

use libfuzzer_sys::{Corpus, fuzz_target};
use oxrdf::{Literal, NamedNode, NamedNodeRef, TermRef};
use valise_extractors::{Limits, Source, body, extract, media_type};

const FILE: NamedNodeRef<'_> = NamedNodeRef::new_unchecked("http://example.org/file");

static MEDIA_TYPES: LazyLock<Vec<String>> = LazyLock::new(|| {
    let extensions = env::var("FORMAT").expect("FORMAT should list extensions, as in `mp4,mov`");
    let names = extensions.split(',').map(|extension| format!("file.{extension}"));
    names.map(|name| media_type(&name, None)).collect()
});

fuzz_target!(|bytes: &[u8]| -> Corpus {
    let mut content = Cursor::new(bytes);
    let source = Source::new(&mut content, "", FILE).with_declared_type(Some(&MEDIA_TYPES[0]));
    let report = extract(source, &Limits::default(), &mut |triple| {
        check(triple.subject.into());
        check(triple.predicate.into());
        check(triple.object);
        Ok(())
    });
    let report = report.expect("bytes in memory can always be read");
    body(&mut content, &report.media_type, &Limits::default()).expect("it is in memory");

    // Content overrules the declared type, so a run would otherwise drift to other formats.
    if MEDIA_TYPES.contains(&report.media_type) {
        Corpus::Keep
    } else {
        Corpus::Reject
    }
});

/// One malformed term would break every query result that holds it.
fn check(term: TermRef<'_>) {
    let is_valid = match term {
        TermRef::NamedNode(iri) => NamedNode::new(iri.as_str()).is_ok(),
        TermRef::BlankNode(_) => true,
        TermRef::Literal(literal) => {
            check(literal.datatype().into());
            let is_tag = |tag| Literal::new_language_tagged_literal("", tag).is_ok();
            literal.language().is_none_or(is_tag) && literal.value().chars().all(fits_in_xml)
        }
    };
    assert!(is_valid, "{term}");
}

fn fits_in_xml(character: char) -> bool {
    matches!(character, '\t' | '\n' | '\r' | ' '..='\u{FFFD}' | '\u{10000}'..)
}
