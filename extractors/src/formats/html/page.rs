//! A parsed page, with what every reader of it needs: links, ids, text and blank nodes.

use std::cell::Cell;
use std::collections::HashMap;
use std::str::SplitAsciiWhitespace;

use oxiri::Iri;
use oxrdf::{BlankNode, NamedNode, NamedNodeRef};
use scraper::{ElementRef, Html, Node};

/// Each reader may process this many times the size of the page, plus [`BUDGET_FLOOR`] bytes.
const BUDGET_RATIO: usize = 32;
const BUDGET_FLOOR: usize = 4 << 20;
/// The bytes charged for visiting a node, in addition to its content.
pub(super) const NODE_COST: usize = 8;

pub(super) struct Page<'d> {
    pub root: ElementRef<'d>,
    /// The bytes that each reader may process. References and nested properties would otherwise let
    /// a small page expand without limit.
    pub budget: usize,
    spent: Cell<usize>,
    base: Iri<String>,
    ids: HashMap<&'d str, ElementRef<'d>>,
    blank_nodes: Cell<u64>,
}

impl<'d> Page<'d> {
    pub fn new(document: &'d Html, address: NamedNodeRef<'_>, size: usize) -> Self {
        let root = document.root_element();
        let mut ids = HashMap::new();
        for element in root.descendent_elements() {
            if let Some(id) = element.get("id") {
                ids.entry(id).or_insert(element);
            }
        }
        let mut page = Self {
            root,
            budget: size * BUDGET_RATIO + BUDGET_FLOOR,
            spent: Cell::new(0),
            base: Iri::parse_unchecked(address.as_str().to_owned()),
            ids,
            blank_nodes: Cell::new(0),
        };
        let stated = page.all("base").find_map(|base| base.get("href"));
        if let Some(base) = stated.and_then(|href| page.resolve(href.split('#').next()?)) {
            page.base = Iri::parse_unchecked(base.into_string());
        }
        page
    }

    pub fn base(&self) -> NamedNode {
        NamedNode::new_unchecked(self.base.as_str())
    }

    /// Resolves a link to an absolute IRI, and escapes the invalid characters that browsers accept.
    pub fn resolve(&self, link: &str) -> Option<NamedNode> {
        if !self.charge(link.len() + self.base.len()) {
            return None;
        }
        let link = link.trim();
        let resolved = self.base.resolve(link);
        let resolved = resolved.or_else(|_| self.base.resolve(&escaped(link)));
        Some(NamedNode::new_unchecked(resolved.ok()?.into_inner()))
    }

    pub fn link(&self, element: ElementRef<'_>, attribute: &str) -> Option<NamedNode> {
        self.resolve(element.get(attribute)?)
    }

    pub fn elements(&self) -> impl Iterator<Item = ElementRef<'d>> + use<'d> {
        self.root.descendent_elements()
    }

    pub fn all(&self, tag: &'static str) -> impl Iterator<Item = ElementRef<'d>> + use<'d> {
        self.elements().filter(move |element| element.tag() == tag)
    }

    pub fn by_id(&self, id: &str) -> Option<ElementRef<'d>> {
        self.ids.get(id).copied()
    }

    /// All the text within an element, as written.
    pub fn text(&self, element: ElementRef<'_>) -> String {
        let texts = element.descendants().map(|node| match node.value() {
            Node::Text(text) => &**text,
            _ => "",
        });
        texts
            .take_while(|text| self.charge(NODE_COST + text.len()))
            .collect()
    }

    /// Creates a blank node. Labels are sequential, so the same page always gets the same ones.
    pub fn blank_node(&self) -> BlankNode {
        self.blank_nodes.set(self.blank_nodes.get() + 1);
        BlankNode::new_unchecked(format!("n{}", self.blank_nodes.get()))
    }

    /// Charges bytes to the budget, and returns whether it still holds.
    pub fn charge(&self, bytes: usize) -> bool {
        self.spent.set(self.spent.get().saturating_add(bytes));
        !self.is_over_budget()
    }

    /// Like [`Self::charge`], for reading an element's attributes and listing its children.
    pub fn visit(&self, element: ElementRef<'_>) -> bool {
        let attributes = element.value().attrs().map(|(_, value)| 1 + value.len());
        self.charge(NODE_COST + attributes.sum::<usize>() + element.children().count())
    }

    pub fn is_over_budget(&self) -> bool {
        self.spent.get() > self.budget
    }

    pub fn reset_budget(&self) {
        self.spent.set(0);
    }
}

/// Convenience methods for reading an element.
pub(super) trait ElementExt<'d>: Copy {
    fn tag(self) -> &'d str;

    /// An attribute's value. Unlike `ElementRef::attr`, this does not intern the name.
    fn get(self, attribute: &str) -> Option<&'d str>;

    /// The element's own or inherited language.
    fn language(self) -> Option<&'d str>;

    fn has(self, attribute: &str) -> bool {
        self.get(attribute).is_some()
    }

    fn tokens(self, attribute: &str) -> SplitAsciiWhitespace<'d> {
        let list = self.get(attribute).unwrap_or_default();
        list.split_ascii_whitespace()
    }

    fn has_class(self, class: &str) -> bool {
        self.tokens("class").any(|word| word == class)
    }

    fn has_rel(self, relation: &str) -> bool {
        self.tokens("rel")
            .any(|word| word.eq_ignore_ascii_case(relation))
    }
}

impl<'d> ElementExt<'d> for ElementRef<'d> {
    fn tag(self) -> &'d str {
        self.value().name()
    }

    fn get(self, attribute: &str) -> Option<&'d str> {
        let mut attributes = self.value().attrs();
        attributes
            .find(|pair| pair.0 == attribute)
            .map(|pair| pair.1)
    }

    fn language(self) -> Option<&'d str> {
        std::iter::successors(Some(self), |element| ElementRef::wrap(element.parent()?))
            .find_map(|element| element.get("xml:lang").or_else(|| element.get("lang")))
    }
}

/// Collapses white space, including no-break spaces, to single spaces and trims the ends.
pub(super) fn collapse_whitespace(text: &str) -> String {
    let words = text.split(|character: char| {
        character.is_ascii_whitespace() || matches!(character, '\u{A0}' | '\u{202F}')
    });
    Vec::from_iter(words.filter(|word| !word.is_empty())).join(" ")
}

fn escaped(link: &str) -> String {
    let mut escaped = String::new();
    let fragment = link.find('#');
    for (index, byte) in link.bytes().enumerate() {
        let is_allowed = match byte {
            b'\t' | b'\n' | b'\r' => continue,
            b'#' => Some(index) == fragment,
            b'%' => (link.as_bytes().get(index + 1..index + 3))
                .is_some_and(|digits| digits.iter().all(u8::is_ascii_hexdigit)),
            _ => byte.is_ascii_alphanumeric() || b"-._~:/?@!$&'()*+,;=".contains(&byte),
        };
        if is_allowed {
            escaped.push(byte.into());
        } else {
            escaped += percent_encoding::percent_encode_byte(byte);
        }
    }
    escaped
}
