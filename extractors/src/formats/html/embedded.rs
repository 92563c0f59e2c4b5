//! Collects the triples embedded in a page, and publishes those that are permitted.

use oxrdf::vocab::{rdf, xsd};
use oxrdf::{Literal, NamedNode, NamedNodeRef, NamedOrBlankNode, Term, Triple};
use oxsdatatypes::{Date, DateTime, Duration, GYear, GYearMonth, Time};

use super::head::OPEN_GRAPH;
use super::page::{NODE_COST, Page, collapse_whitespace};
use super::reserved;
use crate::date_value::DateValue;
use crate::facts::Facts;
use crate::vocab::{dc, dcterms, schema};
use crate::{json_ld_contexts, value};

/// Buffers triples, and charges each to the page's budget.
pub(super) struct TripleBuffer<'p> {
    page: &'p Page<'p>,
    pub triples: Vec<Triple>,
}

impl<'p> TripleBuffer<'p> {
    pub fn new(page: &'p Page<'p>) -> Self {
        Self {
            page,
            triples: Vec::new(),
        }
    }

    pub fn add(
        &mut self,
        subject: &NamedOrBlankNode,
        predicate: NamedNodeRef<'_>,
        object: impl Into<Term>,
    ) {
        if self.page.is_over_budget() {
            return;
        }
        let triple = Triple::new(subject.clone(), predicate, object);
        if self.page.charge(NODE_COST + triple.to_string().len()) {
            self.triples.push(triple);
        }
    }

    pub fn publish(self, facts: &mut Facts<'_>) {
        let file = facts.iri();
        for triple in self.triples {
            publish(triple, &file, facts);
        }
    }
}

fn publish(triple: Triple, file: &NamedNode, facts: &mut Facts<'_>) {
    let Some(triple) = reserved::permitted(triple, file) else {
        return;
    };
    let is_about_file = triple.subject.as_ref() == file.as_ref().into();
    let predicate = normalise_schema_iri(triple.predicate);
    let object: Term = match triple.object {
        Term::NamedNode(iri) if iri.as_str().starts_with("mailto:") => {
            value::mailto(iri.as_str()).unwrap_or(iri).into()
        }
        Term::NamedNode(iri) => normalise_schema_iri(iri).into(),
        Term::Literal(text) if text.value().trim().is_empty() && predicate != rdf::FIRST => return,
        Term::Literal(text) => normalise_literal(&text, &predicate).into(),
        blank => blank,
    };
    // RDFa's `dc:` prefix means DC Terms. Other extractors use DC Elements, so add those as well.
    if is_about_file
        && let Term::Literal(text) = &object
        && let Some(name) = predicate.as_str().strip_prefix(dcterms::NAMESPACE)
    {
        let shared = [dc::TITLE, dc::CREATOR, dc::SUBJECT, dc::DESCRIPTION];
        for element in shared {
            if element.as_str().strip_prefix(dc::NAMESPACE) == Some(name) {
                facts
                    .file()
                    .add_text(element, [collapse_whitespace(text.value())]);
            }
        }
    }
    facts.insert(Triple::new(triple.subject, predicate, object).as_ref());
}

/// Normalises the spellings of the schema.org namespace, so that a query needs only one.
fn normalise_schema_iri(iri: NamedNode) -> NamedNode {
    [
        "https://schema.org/",
        "http://www.schema.org/",
        "https://www.schema.org/",
    ]
    .iter()
    .find_map(|namespace| iri.as_str().strip_prefix(namespace))
    .map(|name| NamedNode::new_unchecked(format!("{}{name}", schema::NAMESPACE)))
    .unwrap_or(iri)
}

/// Cleans the text, and gives schema.org's dates the XSD type that their form has.
fn normalise_literal(literal: &Literal, predicate: &NamedNode) -> Literal {
    let text = value::clean(literal.value());
    let name = predicate.as_str().strip_prefix(schema::NAMESPACE);
    let is_untyped = literal.language().is_some()
        || literal.datatype() == xsd::STRING
        || literal.datatype().as_str().starts_with(schema::NAMESPACE);
    if is_untyped && name.is_some_and(json_ld_contexts::is_schema_date) {
        return match DateValue::parse_lenient(&text).map(Term::from) {
            Some(Term::Literal(date)) => date,
            _ => temporal_literal(&text).unwrap_or_else(|| text.into()),
        };
    }
    let is_open_graph = predicate
        .as_str()
        .starts_with(OPEN_GRAPH.trim_end_matches('#'));
    match literal.language() {
        // Open Graph values include URLs and codes, which should not inherit the page's language.
        _ if is_untyped && is_open_graph => collapse_whitespace(&text).into(),
        Some(language) => plain(text, Some(language)),
        None => Literal::new_typed_literal(text, literal.datatype()),
    }
}

/// Builds a literal from unchanged text, with its language if that is a valid tag.
pub(super) fn plain(text: String, language: Option<&str>) -> Literal {
    match language.and_then(value::language_tag) {
        Some(tag) => Literal::new_language_tagged_literal_unchecked(text, tag),
        None => text.into(),
    }
}

/// The value of a `<time>`, if it has the form of an XSD type.
pub(super) fn temporal_literal(text: &str) -> Option<Literal> {
    let forms = [
        (text.parse::<DateTime>().is_ok(), xsd::DATE_TIME),
        (text.parse::<Date>().is_ok(), xsd::DATE),
        (text.parse::<Time>().is_ok(), xsd::TIME),
        (text.parse::<GYearMonth>().is_ok(), xsd::G_YEAR_MONTH),
        (text.parse::<GYear>().is_ok(), xsd::G_YEAR),
        (text.parse::<Duration>().is_ok(), xsd::DURATION),
    ];
    let (_, datatype) = forms.into_iter().find(|form| form.0)?;
    Some(Literal::new_typed_literal(text, datatype))
}
