//! Adds the implied `name`, `photo` and `url` properties of microformats 2.

use scraper::ElementRef;

use super::classes::{self, Kind};
use super::parser::{Item, Property};
use super::values;
use crate::formats::html::page::{ElementExt, Page};

pub(super) fn add<'d>(item: &mut Item<'d>, page: &Page<'d>) {
    if !item.nested.is_empty() {
        return;
    }
    let has = |kind| item.properties.iter().any(|property| property.kind == kind);
    let (has_text, has_url) = (has(Kind::Text) || has(Kind::Html), has(Kind::Url));
    let root = item.element;
    let mut imply = |name, kind, found: Option<(ElementRef<'d>, String)>| {
        if let Some((element, value)) = found.filter(|_| item.all(name).next().is_none()) {
            item.properties.push(Property {
                name,
                kind,
                value,
                element,
                item: None,
            });
        }
    };
    if !has_text {
        imply("name", Kind::Text, Some((root, name(root, page))));
    }
    if !has_url {
        imply(
            "photo",
            Kind::Url,
            link(root, [("img", "src"), ("object", "data")], page),
        );
        imply(
            "url",
            Kind::Url,
            link(root, [("a", "href"), ("area", "href")], page),
        );
    }
}

fn name(root: ElementRef<'_>, page: &Page<'_>) -> String {
    let mut lone =
        std::iter::successors(Some(root), |parent| only(parent.child_elements())).take(3);
    let label = lone.find_map(|element| {
        let label = match element.tag() {
            "img" | "area" => element.get("alt"),
            "abbr" => element.get("title"),
            _ => None,
        };
        label.filter(|label| element == root || !label.is_empty())
    });
    label.map_or_else(|| values::text(root, page), |label| label.trim().to_owned())
}

/// Finds the link on the root, else on its only matching child, else on that of its only child.
fn link<'d>(
    root: ElementRef<'d>,
    sources: [(&str, &str); 2],
    page: &Page<'d>,
) -> Option<(ElementRef<'d>, String)> {
    let read = |element: ElementRef<'d>| {
        let (_, attribute) = sources.iter().find(|source| source.0 == element.tag())?;
        Some((element, values::url(element.get(attribute)?, page)))
    };
    let among_children = |parent: ElementRef<'d>| {
        sources.iter().find_map(|(tag, _)| {
            read(only(
                parent.child_elements().filter(|child| child.tag() == *tag),
            )?)
        })
    };
    read(root)
        .or_else(|| among_children(root))
        .or_else(|| among_children(only(root.child_elements())?))
}

fn only<'d>(mut elements: impl Iterator<Item = ElementRef<'d>>) -> Option<ElementRef<'d>> {
    let first = elements
        .next()
        .filter(|element| !classes::is_root(*element));
    first.filter(|_| elements.next().is_none())
}
