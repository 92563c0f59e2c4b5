//! Microformats, classic and version 2, in the terms that the other extractors use.

mod card;
mod classes;
mod dates;
mod event;
mod implied;
mod parser;
mod post;
#[cfg(test)]
mod suite;
mod values;

use oxrdf::{NamedNode, NamedNodeRef};

use self::parser::{Item, Property};
use super::page::{ElementExt, Page, collapse_whitespace};
use super::parse::MAX_DEPTH;
use crate::facts::{Facts, Node};
use crate::value;
use crate::vocab::dc;

const XFN: &str = "http://gmpg.org/xfn/11#";
const XFN_RELATIONS: &str = "acquaintance child co-resident co-worker colleague contact crush date \
    friend kin me met muse neighbor parent sibling spouse sweetheart";

pub(super) fn describe(page: &Page<'_>, facts: &mut Facts<'_>) {
    for (link, target) in parser::links(page) {
        for relation in XFN_RELATIONS
            .split(' ')
            .filter(|relation| link.has_rel(relation))
        {
            let term = NamedNode::new_unchecked(format!("{XFN}{relation}"));
            facts.file().add(term.as_ref(), [target.as_ref()]);
        }
        if link.has_rel("tag") {
            facts.file().add_text(dc::SUBJECT, values::tag(link));
        }
    }

    let (items, is_too_deep) = parser::items(page);
    if is_too_deep {
        facts.warn(format_args!(
            "microformats nest deeper than {MAX_DEPTH} levels"
        ));
    }
    // Nested items also become direct parts of the file, as the cards of a vCard file do.
    let mut unread: Vec<_> = items.iter().rev().collect();
    while let Some(item) = unread.pop().filter(|_| !facts.is_closed()) {
        let file = &mut facts.file();
        for class in item.types.iter().filter(|_| !item.properties.is_empty()) {
            match *class {
                "h-card" => card::describe(item, file),
                "h-event" => event::describe(item, file),
                "h-review" | "h-review-aggregate" => post::describe_review(item, file),
                "h-entry" => post::describe_entry(item, file),
                _ => {}
            }
        }
        unread.extend(item.nested.iter().rev());
    }
}

/// The values of a property that are not blank, each on one line.
fn texts(item: &Item<'_>, name: &str) -> Vec<String> {
    let texts = item
        .all(name)
        .map(|property| collapse_whitespace(&property.value));
    texts.filter(|text| !text.is_empty()).collect()
}

fn first_text(item: &Item<'_>, name: &str) -> Option<String> {
    texts(item, name).into_iter().next()
}

fn links(item: &Item<'_>, name: &str) -> Vec<NamedNode> {
    let addresses = item
        .all(name)
        .filter(|property| !property.value.starts_with("data:"));
    addresses.filter_map(link).collect()
}

/// In text content, `www.example.org` is a host name and not a relative URL.
fn link(property: &Property<'_>) -> Option<NamedNode> {
    let is_text = !["href", "src", "data"]
        .iter()
        .any(|attribute| property.element.has(attribute));
    match is_text.then(|| raw_value(property)) {
        Some(written) if written.starts_with("www.") => value::web_address(&written),
        _ => value::iri(&property.value),
    }
}

fn add_texts(item: &Item<'_>, terms: &[(&str, NamedNodeRef<'_>)], node: &mut Node<'_, '_>) {
    for &(name, term) in terms {
        node.add_text(term, texts(item, name));
    }
}

fn add_date(item: &Item<'_>, name: &str, term: NamedNodeRef<'_>, node: &mut Node<'_, '_>) {
    if let Some(written) = first_text(item, name) {
        match dates::date_value(&written) {
            Some(date_value) => node.add(term, [date_value]),
            None => node.warn(format_args!("{written:?} is not a valid date")),
        }
    }
}

/// Returns the text of a `u-` property before the parser resolved it as a relative URL.
fn raw_value(property: &Property<'_>) -> String {
    let element = property.element;
    let marked = element
        .descendent_elements()
        .find(|inner| inner.has_class("value"));
    let element = marked.unwrap_or(element);
    let stated = element
        .get("value")
        .or(element.get("title").filter(|_| element.tag() == "abbr"));
    collapse_whitespace(&stated.map_or_else(|| element.text().collect(), str::to_owned))
}

fn mailbox(property: &Property<'_>) -> Option<NamedNode> {
    value::mailto(&property.value).or_else(|| value::mailto(&raw_value(property)))
}
