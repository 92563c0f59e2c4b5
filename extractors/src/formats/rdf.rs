//! Describes an RDF file without publishing its triples: their syntax, number and ontology.

use std::collections::HashMap;
use std::io::{BufRead, BufReader, Read};

use oxrdf::vocab::{rdf, rdfs};
use oxrdf::{Literal, NamedNodeRef, NamedOrBlankNode, Quad, Term};
use oxrdfio::{RdfFormat, RdfParser};

use super::{Descriptor, Extractor};
use crate::encoding::decode_stream;
use crate::error::{Error, Result};
use crate::facts::Facts;
use crate::input::Input;
use crate::vocab::{dc, dcterms, schema, void};
use crate::{Limits, json_ld_contexts, value, xml};

const RDF_XML: &str = "application/rdf+xml";
const TURTLE: &str = "text/turtle";
const MEDIA_TYPES: &[&str] = &[
    RDF_XML,
    TURTLE,
    "application/ld+json",
    "application/n-quads",
    "application/n-triples",
    "application/trig",
    "text/n3",
];

/// This placeholder is the base IRI, so that the output does not depend on the file's location.
const BASE: &str = "http://base.invalid/";
const ONTOLOGY_CLASSES: &[&str] = &[
    "http://www.w3.org/2002/07/owl#Ontology",
    "http://www.w3.org/2004/02/skos/core#ConceptScheme",
];
const MAX_ANNOTATIONS: usize = 1000;

pub(super) struct Rdf;

impl Extractor for Rdf {
    fn descriptor(&self) -> Descriptor {
        Descriptor {
            name: "rdf",
            version: 3,
            media_types: MEDIA_TYPES,
        }
    }

    fn detect_signature(&self, head: &[u8], _: Option<&'static str>) -> Option<&'static str> {
        (xml::root_name(head)? == "RDF").then_some(RDF_XML)
    }

    fn guess_from_text(&self, start: &str) -> Option<&'static str> {
        let format = syntax(start)?;
        MEDIA_TYPES
            .iter()
            .copied()
            .find(|known| *known == format.media_type())
    }

    fn extract(&self, input: &mut Input<'_>, limits: &Limits, facts: &mut Facts<'_>) -> Result<()> {
        let format = RdfFormat::from_media_type(facts.media_type()).unwrap_or(RdfFormat::Turtle);
        let content = if format == RdfFormat::RdfXml {
            let limit = limits.expanded_size(input.get_ref().size());
            check_entities(xml::decode_file(&mut *input, None)?, limit)?;
            Box::new(without_declaration(xml::decode_file(input, None)?)?) as Box<dyn Read>
        } else {
            Box::new(decode_stream(input, None)?)
        };
        let parser = RdfParser::from_format(format)
            .with_base_iri(BASE)
            .map_err(|error| Error::damaged("the base IRI", error))?;
        facts.file().add(void::FEATURE, value::iri(format.iri()));

        let mut ontology = Ontology::default();
        let count = parser
            .for_reader(content)
            .with_document_loader(json_ld_contexts::load)
            .try_fold(0_u64, |count, quad| {
                quad.map(|quad| ontology.observe(quad)).map(|()| count + 1)
            });
        ontology.describe(facts);
        let count = count.map_err(|error| {
            Error::Malformed(format!("cannot be read as {}: {error}", format.name()))
        })?;
        facts.file().add(void::TRIPLES, [Literal::from(count)]);
        Ok(())
    }
}

/// Guesses the RDF syntax of a text from its first statement.
fn syntax(start: &str) -> Option<RdfFormat> {
    let first = start
        .lines()
        .map(str::trim)
        .find(|line| !line.is_empty() && !line.starts_with('#'))?;
    if first.starts_with(['{', '[']) {
        return RdfFormat::from_extension("jsonld").filter(|_| start.contains("\"@context\""));
    }
    let parses = |format, text: &str| {
        RdfParser::from_format(format)
            .for_slice(text)
            .next()
            .is_some_and(|quad| quad.is_ok())
    };
    if first.starts_with("@prefix") || first.starts_with("@base") {
        let has_graphs = start.lines().any(|line| line.trim_end().ends_with('{'));
        return Some(if has_graphs {
            RdfFormat::TriG
        } else {
            RdfFormat::Turtle
        });
    }
    [RdfFormat::NTriples, RdfFormat::NQuads]
        .into_iter()
        .find(|format| parses(*format, first))
        .or_else(|| parses(RdfFormat::Turtle, start).then_some(RdfFormat::Turtle))
}

/// The parser expands entities without a limit, so their total size is checked first.
fn check_entities(document: impl Read, limit: u64) -> Result<()> {
    let mut sizes = HashMap::<String, u64>::new();
    let mut total = 0_u64;
    for piece in BufReader::new(document).split(b'<') {
        let piece = piece?;
        let piece = String::from_utf8_lossy(&piece);
        let references = piece
            .split('&')
            .skip(1)
            .filter_map(|reference| sizes.get(reference.split_once(';')?.0));
        let expanded = references.fold(0, |sum: u64, size| sum.saturating_add(*size));
        total = total.saturating_add(expanded);
        if total > limit {
            return Err(Error::EntityLimit(limit));
        }
        let declared = piece.strip_prefix("!ENTITY").map(|rest| rest.trim_start());
        let declared = declared.map(|rest| rest.strip_prefix('%').unwrap_or(rest).trim_start());
        if let Some((name, rest)) = declared
            .and_then(|rest| rest.split_once(|character: char| character.is_ascii_whitespace()))
        {
            let size = sizes.entry(name.to_owned()).or_default();
            *size = expanded.saturating_add(rest.len() as u64).max(*size);
        }
    }
    Ok(())
}

/// Removes the XML declaration. The text is now UTF-8, and the parser rejects any other declared
/// encoding.
fn without_declaration(document: impl Read) -> Result<impl Read> {
    let mut document = BufReader::new(document);
    let mut first_tag = Vec::new();
    document.read_until(b'>', &mut first_tag)?;
    if first_tag.trim_ascii_start().starts_with(b"<?xml ") {
        first_tag.clear();
    }
    Ok(std::io::Cursor::new(first_tag).chain(document))
}

/// What a file says about the first ontology in it.
#[derive(Default)]
struct Ontology {
    subject: Option<NamedOrBlankNode>,
    /// The ontology's annotations. Until it is found, these are the latest subject's, because a
    /// title may come before the type.
    annotations: Vec<(NamedOrBlankNode, NamedNodeRef<'static>, Literal)>,
}

impl Ontology {
    fn observe(
        &mut self,
        Quad {
            subject,
            predicate,
            object,
            ..
        }: Quad,
    ) {
        match &self.subject {
            Some(ontology) if *ontology != subject => return,
            None if self
                .annotations
                .first()
                .is_some_and(|annotation| annotation.0 != subject) =>
            {
                self.annotations.clear()
            }
            _ => {}
        }
        match object {
            Term::NamedNode(class)
                if predicate == rdf::TYPE && ONTOLOGY_CLASSES.contains(&class.as_str()) =>
            {
                self.subject = Some(subject)
            }
            Term::Literal(text) if self.annotations.len() < MAX_ANNOTATIONS => {
                self.annotations
                    .extend(published_as(predicate.as_str()).map(|term| (subject, term, text)));
            }
            _ => {}
        }
    }

    fn describe(self, facts: &mut Facts<'_>) {
        let Some(subject) = self.subject else {
            return;
        };
        let mut file = facts.file();
        if let NamedOrBlankNode::NamedNode(iri) = subject
            && !iri.as_str().starts_with(BASE)
        {
            file.add(schema::ABOUT, [iri]);
        }
        let has = |term| {
            self.annotations
                .iter()
                .any(|annotation| annotation.1 == term)
        };
        for (_, term, text) in &self.annotations {
            let term = match *term {
                rdfs::LABEL if !has(dc::TITLE) => dc::TITLE,
                rdfs::COMMENT if !has(dc::DESCRIPTION) => dc::DESCRIPTION,
                rdfs::LABEL | rdfs::COMMENT => continue,
                term => term,
            };
            file.add(term, value::text_in(text.value(), text.language()));
        }
    }
}

fn published_as(predicate: &str) -> Option<NamedNodeRef<'static>> {
    let name = predicate.strip_prefix(dcterms::NAMESPACE);
    [
        dc::TITLE,
        dc::DESCRIPTION,
        dc::CREATOR,
        dc::PUBLISHER,
        dc::RIGHTS,
        rdfs::LABEL,
        rdfs::COMMENT,
    ]
    .into_iter()
    .find(|term| {
        term.as_str() == predicate
            || (name.is_some() && term.as_str().strip_prefix(dc::NAMESPACE) == name)
    })
}
