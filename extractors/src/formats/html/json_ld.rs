//! JSON-LD in `<script>` elements.

use std::collections::HashMap;

use oxrdf::{BlankNode, Literal, NamedNode, NamedOrBlankNode, Quad, Term};
use oxrdfio::{JsonLdProfileSet, RdfFormat, RdfParser};

use super::embedded::TripleBuffer;
use super::page::{ElementExt, Page};
use crate::facts::Facts;
use crate::{json_ld_contexts, value};

/// The parser is recursive, and a debug build uses 60 KiB of stack for each level.
const MAX_DEPTH: usize = 24;
/// Each context that a block names is parsed anew, which costs about this many bytes.
const CONTEXT_COST: usize = 2000;
/// Pages wrap scripts in these to hide them from XML parsers and old browsers.
const WRAPPERS: &[&str] = &["/*", "*/", "//", "<![CDATA[", "]]>", "<!--", "-->", ";"];

pub(super) fn describe(page: &Page<'_>, facts: &mut Facts<'_>) {
    let blocks = page.all("script").filter(|script| {
        let essence = script
            .get("type")
            .and_then(|declared| declared.split(';').next());
        essence.is_some_and(|essence| essence.trim().eq_ignore_ascii_case("application/ld+json"))
    });
    for (index, script) in blocks.enumerate() {
        let mut statements = TripleBuffer::new(page);
        if let Err(cause) = read(strip_wrappers(&page.text(script)), page, &mut statements) {
            let number = index + 1;
            facts.warn(format_args!(
                "JSON-LD block {number} cannot be read: {cause}"
            ));
        }
        statements.publish(facts);
    }
}

fn read(block: &str, page: &Page<'_>, statements: &mut TripleBuffer<'_>) -> Result<(), String> {
    let contexts = block.matches("\"@context\"").count();
    if matches!(block, "" | "{}" | "[]") || !page.charge(contexts * CONTEXT_COST) {
        return Ok(());
    }
    let json = repair_json(block)?;
    let format = RdfFormat::JsonLd {
        profile: JsonLdProfileSet::empty(),
    };
    // In strict mode the parser silently drops an IRI that has a space. Terms are validated below.
    let quads = RdfParser::from_format(format)
        .lenient()
        .with_base_iri(page.base().as_str())
        .map_err(|error| error.to_string())?
        .for_slice(&json)
        .with_document_loader(json_ld_contexts::load);
    let mut names = TermResolver {
        page,
        blank_nodes: HashMap::new(),
    };
    for quad in quads.take_while(|_| !page.is_over_budget()) {
        let Quad {
            subject,
            predicate,
            object,
            ..
        } = quad.map_err(|error| error.to_string())?;
        // A key that the context does not define is not a property.
        if let Some(predicate) = value::iri(predicate.as_str()) {
            let subject = names.subject(subject);
            statements.add(&subject, predicate.as_ref(), names.object(object));
        }
    }
    if contexts == 0 && statements.triples.is_empty() {
        return Err("it has no @context".into());
    }
    Ok(())
}

/// Replaces the parser's random blank nodes and unchecked IRIs.
struct TermResolver<'p> {
    page: &'p Page<'p>,
    blank_nodes: HashMap<String, BlankNode>,
}

impl TermResolver<'_> {
    fn subject(&mut self, subject: NamedOrBlankNode) -> NamedOrBlankNode {
        if let NamedOrBlankNode::NamedNode(iri) = &subject
            && let Some(iri) = self.iri(iri)
        {
            return iri.into();
        }
        let blank = self.blank_nodes.entry(subject.to_string());
        blank
            .or_insert_with(|| self.page.blank_node())
            .clone()
            .into()
    }

    fn object(&mut self, object: Term) -> Term {
        match object {
            Term::NamedNode(iri) => match self.iri(&iri) {
                Some(iri) => iri.into(),
                None => Literal::from(iri.into_string()).into(),
            },
            Term::BlankNode(blank) => self.subject(blank.into()).into(),
            Term::Literal(text) if NamedNode::new(text.datatype().as_str()).is_err() => {
                Literal::from(text.value()).into()
            }
            other => other,
        }
    }

    fn iri(&self, unchecked: &NamedNode) -> Option<NamedNode> {
        self.page.resolve(unchecked.as_str())
    }
}

fn strip_wrappers(script: &str) -> &str {
    let mut block = script.trim();
    while let Some(inner) = WRAPPERS.iter().find_map(|wrapper| {
        block
            .strip_prefix(wrapper)
            .or_else(|| block.strip_suffix(wrapper))
    }) {
        block = inner.trim();
    }
    block
}

/// Fixes two errors that templates often make: line breaks in strings, and trailing commas. Fails
/// if the JSON is nested too deeply.
fn repair_json(block: &str) -> Result<String, String> {
    let mut json = String::with_capacity(block.len());
    let (mut depth, mut in_string, mut is_escaped) = (0_usize, false, false);
    for character in block.chars() {
        match character {
            _ if is_escaped => is_escaped = false,
            '\\' => is_escaped = in_string,
            '"' => in_string = !in_string,
            '\0'..' ' if in_string => {
                json += &format!("\\u{:04x}", u32::from(character));
                continue;
            }
            _ if in_string => {}
            '{' | '[' if depth == MAX_DEPTH => {
                return Err(format!("it nests deeper than {MAX_DEPTH} levels"));
            }
            '{' | '[' => depth += 1,
            '}' | ']' => {
                depth = depth.saturating_sub(1);
                if let Some(before) = json.trim_end().strip_suffix(',') {
                    json.remove(before.len());
                }
            }
            _ => {}
        }
        json.push(character);
    }
    Ok(json)
}
