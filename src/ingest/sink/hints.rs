//! Hints for a file that fails to parse because it is not in the syntax that its name says.

use oxrdfio::{RdfFormat, RdfParser};

use super::splitter::is_directive;

pub(super) const OTHER_OWL: &str = "only the RDF syntaxes of OWL can be loaded, so save \
                                    it as RDF/XML or Turtle";

pub(super) fn for_statement(statement: &[u8], format: RdfFormat) -> Option<&'static str> {
    let text = statement.trim_ascii_start();
    let starts = |starts: &[&str]| {
        starts
            .iter()
            .any(|prefix| text.starts_with(prefix.as_bytes()))
    };
    let declares = starts(&["@prefix", "@base"]) || is_directive(text);
    let is_quad = || {
        let mut quads = RdfParser::from_format(RdfFormat::NQuads).for_slice(text);
        quads
            .next()
            .is_some_and(|quad| quad.is_ok_and(|quad| !quad.graph_name.is_default_graph()))
    };
    Some(match format {
        _ if starts(&["Prefix(", "Ontology(", "Prefix:", "Ontology:"]) => OTHER_OWL,
        _ if starts(&["<?xml", "<rdf:RDF"]) => "it looks like RDF/XML (.rdf)",
        _ if starts(&["<!DOCTYPE html", "<!doctype html", "<html"]) => "it looks like a web page",
        RdfFormat::NQuads if declares => "prefixes need TriG (.trig)",
        RdfFormat::NTriples if declares => "prefixes need Turtle (.ttl)",
        RdfFormat::NQuads => return None,
        _ if is_quad() => "a fourth term needs N-Quads (.nq)",
        RdfFormat::Turtle | RdfFormat::NTriples if opens_braces(text) => {
            "graphs in braces need TriG (.trig), JSON-LD is .jsonld, and N3's formulas are not RDF"
        }
        _ => return None,
    })
}

fn opens_braces(text: &[u8]) -> bool {
    let mut before_any_string = text.iter().take_while(|byte| !b"\"'#".contains(byte));
    before_any_string.any(|byte| *byte == b'{')
}
