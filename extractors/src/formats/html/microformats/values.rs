//! Reads a property's value from its element.

use percent_encoding::percent_decode_str;
use scraper::{ElementRef, Node};

use super::classes::{self, Kind};
use super::dates;
use super::parser::{Item, included};
use crate::formats::html::page::{ElementExt, NODE_COST, Page};

pub(super) fn read(
    element: ElementRef<'_>,
    kind: Kind,
    name: &str,
    item: &Item<'_>,
    page: &Page<'_>,
) -> String {
    let parts = || value_class_parts(element, kind, item, page);
    let joined = || {
        Some(parts())
            .filter(|parts| !parts.is_empty())
            .map(|parts| parts.concat())
    };
    let stated = |sources| attribute(element, sources).map(str::to_owned);
    let is_classic = !item.classics.is_empty();
    let value = match kind {
        Kind::Text if is_classic && name == "category" && !element.has_class(name) => tag(element),
        Kind::Text => joined()
            .or_else(|| stated("abbr:title link:title data:value input:value img:alt area:alt")),
        Kind::Url => {
            let links = "a:href area:href link:href img:src audio:src video:src source:src \
                         iframe:src video:poster object:data";
            let written = stated(links)
                .or_else(joined)
                .or_else(|| stated("abbr:title data:value input:value"));
            return url(&written.unwrap_or_else(|| text(element, page)), page);
        }
        Kind::Date => {
            let written = dates::join(&parts()).or_else(|| {
                stated("time:datetime ins:datetime del:datetime abbr:title data:value input:value")
            });
            let written = written.unwrap_or_else(|| text(element, page));
            let start = (name == "end").then(|| item.all("start").next()).flatten();
            return start
                .and_then(|start| dates::on_day_of(&start.value, &written))
                .unwrap_or(written);
        }
        Kind::Html => None,
    };
    value.unwrap_or_else(|| {
        let mut whole = untrimmed_text(element, page);
        // A table cell includes the properties of its headers, but not their text.
        if is_classic && !element.has("headers") {
            let others = included(element, page).into_iter();
            let others = others.take_while(|_| page.charge(NODE_COST));
            whole.extend(others.map(|other| untrimmed_text(other, page)));
        }
        whole.trim().to_owned()
    })
}

pub(super) fn url(written: &str, page: &Page<'_>) -> String {
    page.resolve(written)
        .map_or_else(|| written.to_owned(), |iri| iri.into_string())
}

/// A tag is the last segment of the link's path, whatever the link's text.
pub(super) fn tag(link: ElementRef<'_>) -> Option<String> {
    let path = link.get("href")?.split(['?', '#']).next()?;
    let segment = path
        .trim_end_matches('/')
        .rsplit('/')
        .next()?
        .replace('+', " ");
    let tag = percent_decode_str(&segment)
        .decode_utf8_lossy()
        .into_owned();
    Some(tag).filter(|tag| !tag.is_empty())
}

/// The text without scripts and styles, and with pictures replaced by their description.
pub(super) fn text(element: ElementRef<'_>, page: &Page<'_>) -> String {
    untrimmed_text(element, page).trim().to_owned()
}

fn untrimmed_text(element: ElementRef<'_>, page: &Page<'_>) -> String {
    let mut text = String::new();
    for node in element.descendants().skip(1) {
        let length = text.len();
        let parent = node.parent().and_then(ElementRef::wrap);
        match (node.value(), ElementRef::wrap(node)) {
            _ if parent.is_some_and(|parent| matches!(parent.tag(), "script" | "style")) => {}
            (Node::Text(words), _) => text += words,
            (_, Some(picture)) if picture.tag() == "img" => {
                let source = || Some(format!(" {} ", url(picture.get("src")?, page)));
                text.extend(picture.get("alt").map(str::to_owned).or_else(source));
            }
            _ => {}
        }
        if !page.charge(NODE_COST + text.len() - length) {
            break;
        }
    }
    text
}

/// The first attribute that the element has, of a list of `tag:attribute`.
fn attribute<'d>(element: ElementRef<'d>, sources: &str) -> Option<&'d str> {
    let mut sources = sources
        .split(' ')
        .filter_map(|source| source.split_once(':'));
    sources.find_map(|(tag, attribute)| element.get(attribute).filter(|_| tag == element.tag()))
}

/// The value class pattern: the parts of an element that are marked as its value.
fn value_class_parts(
    element: ElementRef<'_>,
    kind: Kind,
    item: &Item<'_>,
    page: &Page<'_>,
) -> Vec<String> {
    let mut parts = Vec::new();
    // A value inside another property belongs to that property, even one of a nested item.
    let classics = [item.classics.clone(), classes::classics(element)].concat();
    let mut unread: Vec<_> = element
        .children()
        .rev()
        .filter_map(ElementRef::wrap)
        .collect();
    while let Some(inner) = unread.pop().filter(|inner| page.visit(*inner)) {
        if inner.has_class("value-title") {
            parts.push(inner.get("title").unwrap_or_default().to_owned());
        } else if inner.has_class("value") {
            let time = attribute(inner, "time:datetime ins:datetime del:datetime");
            let stated = attribute(inner, "img:alt area:alt data:value abbr:title");
            let stated = stated.or(time.filter(|_| kind == Kind::Date));
            parts.push(stated.map_or_else(|| text(inner, page), str::to_owned));
        } else if !classes::is_root(inner) && classes::properties(inner, &classics).is_empty() {
            unread.extend(inner.children().rev().filter_map(ElementRef::wrap));
        }
    }
    parts
}
