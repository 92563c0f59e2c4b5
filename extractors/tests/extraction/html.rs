use oxrdf::{Literal, NamedNodeRef, Term};
use valise_extractors::vocab::{dc, void};
use valise_extractors::{Limits, Status};

use crate::sample::{Outcome, Sample};

fn extract(name: &str, declared_type: Option<&str>, bytes: impl Into<Vec<u8>>) -> Outcome {
    let sample = Sample {
        name: name.into(),
        bytes: bytes.into(),
    };
    sample.extract_as(name, declared_type, &Limits::default())
}

fn objects(outcome: &Outcome, predicate: NamedNodeRef<'_>) -> Vec<Term> {
    let matching = outcome
        .triples
        .iter()
        .filter(|triple| triple.predicate == predicate);
    matching.map(|triple| triple.object.clone()).collect()
}

/// Checks that a page with this body keeps its title, and says what it lost.
#[track_caller]
fn check_partial(body: &str, cause: &str) {
    let outcome = extract("page.html", None, format!("<title>Kept</title>{body}"));
    assert_eq!(objects(&outcome, dc::TITLE), [Literal::from("Kept").into()]);
    assert_eq!(outcome.report.status, Status::Partial);
    let message = outcome.report.message.unwrap();
    assert!(message.contains(cause), "{message}");
}

#[test]
fn deep_nesting_is_cut_off() {
    for tag in [
        "<div>",
        "<form><div></form>",
        "<div class='h-card p-org'>",
        "<div class='vcard agent'>",
        "<div rel=dc:relation typeof=foaf:Agent>",
        "<div itemscope itemprop=part>",
    ] {
        check_partial(&tag.repeat(3000), "HTML nests deeper than 256 levels");
    }
}

#[test]
fn json_ld_is_read_to_its_depth_limit() {
    let block = |depth| {
        let (open, close) = (r#"{"about":"#.repeat(depth), "}".repeat(depth));
        format!(
            r#"<script type=application/ld+json>{{"about":{open}1{close},"@context":"http://schema.org"}}</script>"#
        )
    };
    assert_eq!(extract("page.html", None, block(23)).triples.len(), 24);
    check_partial(&block(24), "it nests deeper than 24 levels");
}

#[test]
fn includes_that_multiply_or_chain_are_stopped() {
    let page = |count, copies| {
        let links = (0..count).map(|id| {
            format!(
                "<p id=p{id} itemref='{}'></p>",
                format!("p{} ", id + 1).repeat(copies)
            )
        });
        format!("<p class=vcard itemref=p0></p>{}", String::from_iter(links))
    };
    check_partial(&page(60, 2), "reading microformats stopped at the limit");
    check_partial(&page(3000, 1), "microformats nest deeper than 256 levels");
}

#[test]
fn content_that_is_repeated_by_reference_is_bounded() {
    let (long, many) = ("x".repeat(50_000), 500);
    let items = "<p itemscope itemref=a></p>".repeat(many);
    check_partial(
        &format!("{items}<p id=a itemprop=a>{long}"),
        "reading microdata stopped",
    );

    let copies = "<p typeof=''><link property=rdfa:copy href=#a></p>".repeat(many);
    let pattern = format!("<p resource=#a typeof=rdfa:Pattern><b property=rdf:value>{long}");
    check_partial(&(copies + &pattern), "reading RDFa stopped");

    let unclosed = String::from_iter((0..100).map(|id| format!("<b id={id}>")));
    check_partial(
        &format!("<p>{unclosed}{}", "<p>x".repeat(many)),
        "too many unclosed tags",
    );
}

#[test]
fn a_script_that_swallows_the_page_is_reported() {
    check_partial(
        "<script><meta name=author content=Lost>",
        "<script> is never closed",
    );
}

#[test]
fn the_encoding_may_be_declared_anywhere() {
    let title = b"<title>\xA4 5</title>".as_slice();
    let late = [
        b"<!--",
        &[b'.'; 2000][..],
        b"-->",
        title,
        b"<meta charset=iso-8859-15>",
    ]
    .concat();
    let xml = [b"<?xml version='1.0' encoding='ISO-8859-15'?><html>", title].concat();
    let wide = "\u{FEFF}<title>€ 5</title>"
        .encode_utf16()
        .flat_map(u16::to_le_bytes);
    for outcome in [
        extract(
            "page.html",
            Some("text/html; charset=\"ISO-8859-15\""),
            title,
        ),
        extract("page.html", None, late),
        extract("page.xhtml", None, xml),
        extract("page.html", None, Vec::from_iter(wide)),
        extract(
            "page.html",
            None,
            "\u{FEFF}<meta charset=latin1><title>€ 5</title>",
        ),
        extract(
            "page.html",
            None,
            b"<meta charset=latin1><title>\x80 5</title>",
        ),
    ] {
        assert_eq!(objects(&outcome, dc::TITLE), [Literal::from("€ 5").into()]);
    }
}

#[test]
fn a_json_ld_file_may_name_a_built_in_context() {
    let json = r#"{"@context": "https://schema.org/", "type": "Place", "name": "Quay"}"#;
    let outcome = extract("place.jsonld", None, json);
    assert_eq!(outcome.report.status, Status::Extracted);
    assert_eq!(objects(&outcome, void::TRIPLES), [Literal::from(2).into()]);
}
