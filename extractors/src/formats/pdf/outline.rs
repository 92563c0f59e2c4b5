//! Walks the outline (the bookmarks). In a damaged file its links can form cycles.

use std::collections::{BTreeMap, HashMap, HashSet};

use lopdf::{Dictionary, Document, Object, ObjectId};
use oxrdf::Literal;

use super::{dictionary, string};
use crate::facts::Node;
use crate::vocab::{dcterms, schema, valise};

const MAX_DEPTH: usize = 32;

pub(super) fn describe(
    document: &Document,
    pages: &BTreeMap<u32, ObjectId>,
    file: &mut Node<'_, '_>,
) {
    let Ok(catalog) = document.catalog() else {
        return;
    };
    let Some(root) = dictionary(document, catalog, b"Outlines") else {
        return;
    };
    let mut outline = Outline {
        document,
        page_numbers: pages.iter().map(|(number, id)| (*id, *number)).collect(),
        destinations: named_destinations(document, catalog),
        visited: HashSet::new(),
    };
    outline.describe_children(root, file, 1);
}

struct Outline<'a> {
    document: &'a Document,
    page_numbers: HashMap<ObjectId, u32>,
    destinations: HashMap<&'a [u8], &'a Object>,
    visited: HashSet<ObjectId>,
}

impl<'a> Outline<'a> {
    fn describe_children(&mut self, parent: &'a Dictionary, node: &mut Node<'_, '_>, depth: usize) {
        let mut next = self.follow(parent, b"First");
        if next.is_some() && depth > MAX_DEPTH {
            return node.warn(format_args!(
                "the outline nests deeper than {MAX_DEPTH} levels"
            ));
        }
        let mut position = 0_u64;
        while let Some(item) = next {
            position += 1;
            let mut section = node.child(dcterms::HAS_PART, "section", position);
            section.add_type(valise::SECTION);
            section.add(schema::POSITION, [Literal::from(position)]);
            section.add_text(schema::NAME, string(self.document, item, b"Title"));
            section.add(
                schema::PAGE_START,
                self.page_number(item).map(Literal::from),
            );
            self.describe_children(item, &mut section, depth + 1);
            next = self.follow(item, b"Next");
        }
    }

    fn follow(&mut self, item: &Dictionary, link: &[u8]) -> Option<&'a Dictionary> {
        let id = item
            .get(link)
            .ok()?
            .as_reference()
            .ok()
            .filter(|id| self.visited.insert(*id))?;
        self.document.get_dictionary(id).ok()
    }

    fn page_number(&self, item: &'a Dictionary) -> Option<u32> {
        let document = self.document;
        let target = item.get_deref(b"Dest", document).ok().or_else(|| {
            let action = dictionary(document, item, b"A").filter(|action| !action.has(b"F"))?;
            action.get_deref(b"D", document).ok()
        })?;
        let destination = match target {
            Object::Name(name) | Object::String(name, _) => {
                document
                    .dereference(self.destinations.get(name.as_slice())?)
                    .ok()?
                    .1
            }
            explicit => explicit,
        };
        let view = match destination {
            Object::Dictionary(wrapper) => wrapper.get_deref(b"D", document).ok()?,
            view => view,
        };
        let page = view.as_array().ok()?.first()?.as_reference().ok()?;
        self.page_numbers.get(&page).copied()
    }
}

/// Gathers the dictionary of PDF 1.1 and the name tree that replaced it.
fn named_destinations<'a>(
    document: &'a Document,
    catalog: &'a Dictionary,
) -> HashMap<&'a [u8], &'a Object> {
    let old = dictionary(document, catalog, b"Dests")
        .into_iter()
        .flatten();
    let mut destinations: HashMap<_, _> = old
        .map(|(name, target)| (name.as_slice(), target))
        .collect();

    let names = dictionary(document, catalog, b"Names");
    let mut pending = Vec::from_iter(names.and_then(|names| dictionary(document, names, b"Dests")));
    let mut visited = HashSet::new();
    while let Some(node) = pending.pop() {
        let array = |key| {
            node.get_deref(key, document)
                .and_then(Object::as_array)
                .map_or(&[][..], Vec::as_slice)
        };
        for [name, target] in array(b"Names").as_chunks().0 {
            destinations.extend(name.as_str().map(|name| (name, target)));
        }
        let kids = array(b"Kids")
            .iter()
            .flat_map(Object::as_reference)
            .filter(|id| visited.insert(*id));
        pending.extend(kids.flat_map(|id| document.get_dictionary(id)));
    }
    destinations
}
