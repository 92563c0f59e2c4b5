//! The vocabulary page that `/schemas/` shows to a browser.

use std::collections::BTreeMap;

use askama::Template;
use oxrdf::vocab::rdfs;
use valise_rdf::{terms, vocab};

use super::layout::Layout;
use super::links;
use crate::exchange::{RequestContext, Result};

#[derive(Template)]
#[template(path = "schemas.html")]
struct Schemas<'a> {
    layout: &'a Layout,
    /// The definitions, keyed by IRI.
    terms: BTreeMap<String, Definition>,
    prefixes: &'a [(&'a str, &'a str)],
    files: Vec<&'a str>,
}

#[derive(Default)]
struct Definition {
    name: String,
    comment: String,
    range: String,
}

pub fn show(ctx: &RequestContext) -> Result {
    let mut definitions = BTreeMap::<String, Definition>::new();
    for quad in vocab::schemas().filter(|quad| quad.subject.is_named_node()) {
        let (iri, text) = (
            terms::text(&quad.subject.into()).into_owned(),
            &*terms::text(&quad.object),
        );
        let definition = definitions.entry(iri.clone()).or_default();
        definition.name = links::short(&iri);
        if quad.predicate == rdfs::COMMENT {
            definition.comment = text.to_owned();
        } else if quad.predicate == rdfs::RANGE && quad.object.is_named_node() {
            definition.range = links::short(text);
        }
    }
    let layout = &Layout::of(ctx)?;
    layout.render(&Schemas {
        layout,
        terms: definitions,
        prefixes: vocab::PREFIXES,
        files: vocab::SCHEMAS.iter().map(|schema| schema.0).collect(),
    })
}
