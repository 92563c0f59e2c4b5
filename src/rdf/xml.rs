//! What RDF/XML cannot express. Its serializer would write such a triple as malformed XML.

use std::io;

use oxrdf::vocab::rdf;
use oxrdf::{Quad, Term};
use oxrdfio::RdfFormat;

use crate::terms;

/// Fails if the format is RDF/XML, and a property or a class does not end with an XML name.
pub fn check_writable(quad: &Quad, format: RdfFormat) -> io::Result<()> {
    if format != RdfFormat::RdfXml {
        return Ok(());
    }
    let nested = terms::nested(&quad.object).map(|triple| (&triple.predicate, &triple.object));
    let mut elements = [(&quad.predicate, &quad.object)]
        .into_iter()
        .chain(nested)
        .map(|parts| match parts {
            (property, Term::NamedNode(class)) if *property == rdf::TYPE => class,
            (property, _) => property,
        });
    match elements.find(|iri| !ends_with_name(iri.as_str())) {
        Some(iri) => Err(io::Error::new(
            io::ErrorKind::InvalidInput,
            format!("{iri} does not end with an XML name, which RDF/XML needs; use Turtle"),
        )),
        None => Ok(()),
    }
}

/// The ranges are those of `NameChar` and `NameStartChar` in XML 1.0.
fn ends_with_name(iri: &str) -> bool {
    let cannot_start = |c| matches!(c, '-' | '.' | '0'..='9' | '\u{B7}' | '\u{300}'..='\u{36F}' | '\u{203F}' | '\u{2040}');
    iri.trim_end_matches(cannot_start).ends_with(|c| {
        matches!(c,
            'A'..='Z' | '_' | 'a'..='z' | '\u{C0}'..='\u{D6}' | '\u{D8}'..='\u{F6}' | '\u{F8}'..='\u{2FF}'
            | '\u{370}'..='\u{37D}' | '\u{37F}'..='\u{1FFF}' | '\u{200C}' | '\u{200D}' | '\u{2070}'..='\u{218F}'
            | '\u{2C00}'..='\u{2FEF}' | '\u{3001}'..='\u{D7FF}' | '\u{F900}'..='\u{FDCF}'
            | '\u{FDF0}'..='\u{FFFD}' | '\u{10000}'..='\u{EFFFF}')
    })
}
