//! Finds the items in a page, following the microformats2 parsing specification.

use ego_tree::NodeId;
use oxrdf::NamedNode;
use scraper::ElementRef;

use super::classes::{self, Classic, Kind};
use super::{implied, values};
use crate::formats::html::page::{ElementExt, Page};
use crate::formats::html::parse::MAX_DEPTH;

pub(super) struct Item<'d> {
    pub element: ElementRef<'d>,
    pub types: Vec<&'d str>,
    /// The item's classic vocabularies. This is empty for a microformats 2 item.
    pub classics: Vec<&'static Classic>,
    pub properties: Vec<Property<'d>>,
    /// The items within this one, whether they are the values of properties or not.
    pub nested: Vec<Item<'d>>,
}

pub(super) struct Property<'d> {
    pub name: &'d str,
    pub kind: Kind,
    pub value: String,
    /// The element that the value was read from.
    pub element: ElementRef<'d>,
    /// An index into [`Item::nested`], if the value is an item too.
    pub item: Option<usize>,
}

impl<'d> Item<'d> {
    pub fn is(&self, class: &str) -> bool {
        self.types.contains(&class)
    }

    pub fn all(&self, name: &str) -> impl Iterator<Item = &Property<'d>> {
        self.properties
            .iter()
            .filter(move |property| property.name == name)
    }

    pub fn item_of(&self, property: &Property<'_>) -> Option<&Self> {
        self.nested.get(property.item?)
    }
}

/// Returns the top-level items, and whether includes exceeded the depth limit.
pub(super) fn items<'d>(page: &Page<'d>) -> (Vec<Item<'d>>, bool) {
    let mut parser = Parser {
        page,
        open: Vec::new(),
        is_too_deep: false,
    };
    let mut items = Vec::new();
    let mut unread = vec![page.root];
    while let Some(element) = unread.pop() {
        match parser.item(element, false) {
            _ if page.is_over_budget() => break,
            Some(item) => items.push(item),
            None => unread.extend(element.children().rev().filter_map(ElementRef::wrap)),
        }
    }
    (items, parser.is_too_deep)
}

/// Each link that has a `rel`, with its target.
pub(super) fn links<'d>(page: &Page<'d>) -> impl Iterator<Item = (ElementRef<'d>, NamedNode)> {
    page.elements()
        .filter(|element| {
            matches!(element.tag(), "a" | "area" | "link") && element.tokens("rel").next().is_some()
        })
        .filter_map(|link| Some((link, page.link(link, "href")?)))
}

struct Parser<'p, 'd> {
    page: &'p Page<'d>,
    /// The elements being read. Including one of them would cause a loop.
    open: Vec<NodeId>,
    is_too_deep: bool,
}

impl<'d> Parser<'_, 'd> {
    fn item(&mut self, element: ElementRef<'d>, is_reviewed: bool) -> Option<Item<'d>> {
        let mut types = classes::types(element);
        let mut classics = Vec::new();
        if types.is_empty() {
            classics = classes::classics(element);
            if classics.is_empty() && is_reviewed {
                classics.push(classes::REVIEWED);
            }
            types = classics.iter().map(|classic| classic.name).collect();
            types.sort_unstable();
            types.dedup();
        }
        if types.is_empty() {
            return None;
        }
        let mut item = Item {
            element,
            types,
            classics,
            properties: Vec::new(),
            nested: Vec::new(),
        };
        self.content(element, &mut item);
        if item.classics.is_empty() {
            implied::add(&mut item, self.page);
        }
        Some(item)
    }

    /// Reads what lies within `element`, and what it includes from elsewhere in the page.
    fn content(&mut self, element: ElementRef<'d>, item: &mut Item<'d>) {
        if self.open.len() >= MAX_DEPTH {
            self.is_too_deep = true;
            return;
        }
        self.open.push(element.id());
        for child in element.children().filter_map(ElementRef::wrap) {
            self.element(child, item);
        }
        if !item.classics.is_empty() {
            for included in included(element, self.page) {
                let holds_item = item
                    .element
                    .ancestors()
                    .any(|ancestor| ancestor.id() == included.id());
                if !holds_item && !self.open.contains(&included.id()) {
                    self.element(included, item);
                }
            }
        }
        self.open.pop();
    }

    fn element(&mut self, element: ElementRef<'d>, item: &mut Item<'d>) {
        if !self.page.visit(element) {
            return;
        }
        let names = classes::properties(element, &item.classics);
        let is_reviewed = !item.classics.is_empty() && names.contains(&(Kind::Text, "item"));
        let nested = self.item(element, is_reviewed);
        for (kind, name) in names {
            let main = match kind {
                Kind::Text => "name",
                Kind::Url => "url",
                Kind::Date | Kind::Html => "",
            };
            let own = nested
                .iter()
                .flat_map(|nested| nested.all(main))
                .find(|property| property.kind == kind);
            let value = match own {
                Some(own) => own.value.clone(),
                None => values::read(element, kind, name, item, self.page),
            };
            if !self.page.charge(size_of::<Property<'_>>() + value.len()) {
                return;
            }
            item.properties.push(Property {
                name,
                kind,
                value,
                element,
                item: nested.as_ref().map(|_| item.nested.len()),
            });
        }
        match nested {
            Some(nested) if self.page.charge(size_of::<Item<'_>>()) => item.nested.push(nested),
            Some(_) => {}
            None => self.content(element, item),
        }
    }
}

/// Returns the elements that the classic include pattern refers to, in any of its four forms.
pub(super) fn included<'d>(element: ElementRef<'_>, page: &Page<'d>) -> Vec<ElementRef<'d>> {
    let link = element.get("href").or_else(|| element.get("data"));
    let link = link.filter(|_| element.has_class("include"));
    (link.and_then(|link| link.strip_prefix('#')).into_iter())
        .chain(element.tokens("itemref"))
        .chain(element.tokens("headers"))
        .filter_map(|id| page.by_id(id))
        .collect()
}
