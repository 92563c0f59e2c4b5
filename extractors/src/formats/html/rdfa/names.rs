//! Expands the terms, CURIEs and IRIs in RDFa's attributes.

use std::collections::HashMap;

use oxrdf::{BlankNode, NamedNode, NamedOrBlankNode};
use scraper::ElementRef;

use crate::formats::html::head::OPEN_GRAPH;
use crate::formats::html::page::{ElementExt, Page};
use crate::value;
use crate::vocab::{dc, dcterms, schema, sioc, vcard, void};

const XHTML_VOCABULARY: &str = "http://www.w3.org/1999/xhtml/vocab#";

/// RDFa's initial context, and then the prefixes of Open Graph, which pages seldom declare.
const PREFIXES: &[(&str, &str)] = &[
    ("", XHTML_VOCABULARY),
    ("as", "https://www.w3.org/ns/activitystreams#"),
    ("cc", "http://creativecommons.org/ns#"),
    ("csvw", "http://www.w3.org/ns/csvw#"),
    ("ctag", "http://commontag.org/ns#"),
    ("dc", dcterms::NAMESPACE),
    ("dc11", dc::NAMESPACE),
    ("dcat", "http://www.w3.org/ns/dcat#"),
    ("dcterms", dcterms::NAMESPACE),
    ("dqv", "http://www.w3.org/ns/dqv#"),
    ("duv", "https://www.w3.org/ns/duv#"),
    ("foaf", "http://xmlns.com/foaf/0.1/"),
    ("gr", "http://purl.org/goodrelations/v1#"),
    ("grddl", "http://www.w3.org/2003/g/data-view#"),
    ("ical", "http://www.w3.org/2002/12/cal/icaltzd#"),
    ("jsonld", "http://www.w3.org/ns/json-ld#"),
    ("ldp", "http://www.w3.org/ns/ldp#"),
    ("ma", "http://www.w3.org/ns/ma-ont#"),
    ("oa", "http://www.w3.org/ns/oa#"),
    ("odrl", "http://www.w3.org/ns/odrl/2/"),
    ("og", OPEN_GRAPH),
    ("org", "http://www.w3.org/ns/org#"),
    ("owl", "http://www.w3.org/2002/07/owl#"),
    ("prov", "http://www.w3.org/ns/prov#"),
    ("qb", "http://purl.org/linked-data/cube#"),
    ("rdf", "http://www.w3.org/1999/02/22-rdf-syntax-ns#"),
    ("rdfa", "http://www.w3.org/ns/rdfa#"),
    ("rdfs", "http://www.w3.org/2000/01/rdf-schema#"),
    ("rev", "http://purl.org/stuff/rev#"),
    ("rif", "http://www.w3.org/2007/rif#"),
    ("rr", "http://www.w3.org/ns/r2rml#"),
    ("schema", schema::NAMESPACE),
    ("sd", "http://www.w3.org/ns/sparql-service-description#"),
    ("sioc", sioc::NAMESPACE),
    ("skos", "http://www.w3.org/2004/02/skos/core#"),
    ("skosxl", "http://www.w3.org/2008/05/skos-xl#"),
    ("sosa", "http://www.w3.org/ns/sosa/"),
    ("ssn", "http://www.w3.org/ns/ssn/"),
    ("time", "http://www.w3.org/2006/time#"),
    ("v", "http://rdf.data-vocabulary.org/#"),
    ("vcard", vcard::NAMESPACE),
    ("void", void::NAMESPACE),
    ("wdr", "http://www.w3.org/2007/05/powder#"),
    ("wdrs", "http://www.w3.org/2007/05/powder-s#"),
    ("xhv", XHTML_VOCABULARY),
    ("xml", "http://www.w3.org/XML/1998/namespace"),
    ("xsd", "http://www.w3.org/2001/XMLSchema#"),
    ("article", "http://ogp.me/ns/article#"),
    ("book", "http://ogp.me/ns/book#"),
    ("fb", "http://ogp.me/ns/fb#"),
    ("music", "http://ogp.me/ns/music#"),
    ("product", "http://ogp.me/ns/product#"),
    ("profile", "http://ogp.me/ns/profile#"),
    ("video", "http://ogp.me/ns/video#"),
];

const TERMS: &[(&str, &str)] = &[
    ("describedby", "wdrs:describedby"),
    ("license", "xhv:license"),
    ("role", "xhv:role"),
];

pub(super) struct CurieResolver<'p> {
    page: &'p Page<'p>,
    /// For each prefix, the namespaces that the open elements give it, innermost last.
    prefixes: HashMap<String, Vec<&'p str>>,
    blank_nodes: HashMap<String, BlankNode>,
}

impl<'p> CurieResolver<'p> {
    pub fn new(page: &'p Page<'p>) -> Self {
        let initial = PREFIXES
            .iter()
            .map(|&(prefix, iri)| (prefix.to_owned(), vec![iri]));
        Self {
            page,
            prefixes: initial.collect(),
            blank_nodes: HashMap::new(),
        }
    }

    pub fn enter(&mut self, element: ElementRef<'p>) {
        for (prefix, namespace) in declarations(element) {
            self.prefixes.entry(prefix).or_default().push(namespace);
        }
    }

    pub fn leave(&mut self, element: ElementRef<'p>) {
        for (prefix, _) in declarations(element) {
            self.prefixes.entry(prefix).or_default().pop();
        }
    }

    /// Resolves the value of `about` or `resource`.
    pub fn resource(&mut self, written: &str) -> Option<NamedOrBlankNode> {
        let written = written.trim();
        match written
            .strip_prefix('[')
            .and_then(|rest| rest.strip_suffix(']'))
        {
            Some(safe) => self.curie(safe),
            None => (self.curie(written)).or_else(|| Some(self.page.resolve(written)?.into())),
        }
    }

    /// Resolves one token of `typeof`, `property`, `rel`, `rev` or `datatype`.
    pub fn term(&mut self, word: &str, vocabulary: Option<&NamedNode>) -> Option<NamedOrBlankNode> {
        if word.contains(':') {
            return self.curie(word).or_else(|| Some(value::iri(word)?.into()));
        }
        let is_name = word
            .starts_with(|character: char| character.is_alphabetic() || character == '_')
            && word
                .chars()
                .all(|character| character.is_alphanumeric() || "_-./".contains(character));
        match vocabulary {
            _ if !is_name => None,
            Some(vocabulary) => self.join(vocabulary.as_str(), word),
            None => self.curie(
                TERMS
                    .iter()
                    .find(|term| term.0.eq_ignore_ascii_case(word))?
                    .1,
            ),
        }
    }

    fn curie(&mut self, written: &str) -> Option<NamedOrBlankNode> {
        let (prefix, name) = written
            .split_once(':')
            .filter(|parts| !parts.1.starts_with("//"))?;
        if prefix == "_" {
            let blank = self.blank_nodes.entry(name.to_owned());
            return Some(
                blank
                    .or_insert_with(|| self.page.blank_node())
                    .clone()
                    .into(),
            );
        }
        self.join(self.prefixes.get(&prefix.to_lowercase())?.last()?, name)
    }

    fn join(&self, namespace: &str, name: &str) -> Option<NamedOrBlankNode> {
        if self.page.is_over_budget() {
            return None;
        }
        Some(self.page.resolve(&format!("{namespace}{name}"))?.into())
    }
}

fn declarations(element: ElementRef<'_>) -> Vec<(String, &str)> {
    let attributes = element.value().attrs();
    let mut declared: Vec<_> = attributes
        .filter_map(|(name, iri)| Some((name.strip_prefix("xmlns:")?, iri.trim())))
        .collect();
    let mut words = element.tokens("prefix");
    while let Some(prefix) = words.find_map(|word| word.strip_suffix(':')) {
        declared.extend(words.next().map(|iri| (prefix, iri)));
    }
    declared
        .into_iter()
        .filter(|(prefix, iri)| !prefix.is_empty() && !iri.is_empty())
        .map(|(prefix, iri)| (prefix.to_lowercase(), iri))
        .collect()
}
