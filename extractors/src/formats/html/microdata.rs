//! Microdata, mapped as in the W3C's note "Microdata to RDF".

use std::collections::{HashMap, HashSet, VecDeque};

use ego_tree::NodeId;
use oxrdf::vocab::{rdf, xsd};
use oxrdf::{Literal, NamedNode, NamedOrBlankNode, Term};
use scraper::ElementRef;

use super::embedded::{TripleBuffer, plain, temporal_literal};
use super::page::{ElementExt, Page};
use crate::date_value::DateValue;
use crate::facts::Facts;
use crate::value;

pub(super) fn describe(page: &Page<'_>, facts: &mut Facts<'_>) {
    let mut reader = Reader {
        page,
        statements: TripleBuffer::new(page),
        subjects: HashMap::new(),
        pending: VecDeque::new(),
    };
    // Top-level items are read first, because a nested item may inherit its owner's vocabulary.
    let items = page.elements().filter(|element| element.has("itemscope"));
    let (owned, free): (Vec<_>, Vec<_>) = items.partition(|item| item.has("itemprop"));
    for item in free.into_iter().chain(owned) {
        reader.subject(item, None);
        while let Some((item, subject, vocabulary)) = reader.pending.pop_front() {
            reader.item(item, &subject, vocabulary, facts);
        }
    }
    reader.statements.publish(facts);
}

struct Reader<'p> {
    page: &'p Page<'p>,
    statements: TripleBuffer<'p>,
    subjects: HashMap<NodeId, NamedOrBlankNode>,
    /// Items that have a subject but have not been read yet, each with its inherited vocabulary.
    pending: VecDeque<(ElementRef<'p>, NamedOrBlankNode, Option<&'p str>)>,
}

impl<'p> Reader<'p> {
    /// Returns an item's subject, and queues the item the first time that it is seen.
    fn subject(&mut self, item: ElementRef<'p>, vocabulary: Option<&'p str>) -> NamedOrBlankNode {
        let subject = self.subjects.entry(item.id()).or_insert_with(|| {
            let subject: NamedOrBlankNode = match self.page.link(item, "itemid") {
                Some(iri) => iri.into(),
                None => self.page.blank_node().into(),
            };
            self.pending.push_back((item, subject.clone(), vocabulary));
            subject
        });
        subject.clone()
    }

    fn item(
        &mut self,
        item: ElementRef<'p>,
        subject: &NamedOrBlankNode,
        inherited: Option<&'p str>,
        facts: &mut Facts<'_>,
    ) {
        let mut own = None;
        for written in item.tokens("itemtype") {
            match value::iri(written) {
                Some(class) => {
                    self.statements.add(subject, rdf::TYPE, class);
                    let end = written.find('#').or_else(|| written.rfind(['/', ':']));
                    own = own.or(end.map(|end| &written[..=end]));
                }
                None => facts.warn(format_args!("the itemtype {written:?} is not a full URL")),
            }
        }
        let vocabulary = own.or(inherited);

        let referred = item.tokens("itemref").filter_map(|id| self.page.by_id(id));
        let mut unread: Vec<_> = item.child_elements().chain(referred).collect();
        unread.reverse();
        let mut seen = HashSet::from([item.id()]);
        while let Some(element) = unread.pop().filter(|element| self.page.visit(*element)) {
            if !seen.insert(element.id()) {
                continue;
            }
            self.property(element, subject, vocabulary);
            if !element.has("itemscope") {
                unread.extend(element.children().rev().filter_map(ElementRef::wrap));
            }
        }
    }

    fn property(
        &mut self,
        element: ElementRef<'p>,
        subject: &NamedOrBlankNode,
        vocabulary: Option<&'p str>,
    ) {
        if !element.has("itemprop") && !element.has("itemprop-reverse") {
            return;
        }
        let object = if element.has("itemscope") {
            Some(self.subject(element, vocabulary).into())
        } else {
            content(element, self.page)
        };
        let Some(object) = object else {
            return;
        };
        let page = self.page;
        let predicates = |attribute| {
            let names = element
                .tokens(attribute)
                .take_while(|_| !page.is_over_budget());
            names.filter_map(|name| predicate(name, vocabulary, page))
        };
        for predicate in predicates("itemprop") {
            self.statements
                .add(subject, predicate.as_ref(), object.clone());
        }
        if let Ok(object) = NamedOrBlankNode::try_from(object) {
            for predicate in predicates("itemprop-reverse") {
                self.statements
                    .add(&object, predicate.as_ref(), subject.clone());
            }
        }
    }
}

fn predicate(name: &str, vocabulary: Option<&str>, page: &Page<'_>) -> Option<NamedNode> {
    value::iri(name).or_else(|| page.resolve(&format!("{}{name}", vocabulary.unwrap_or("#"))))
}

fn content(element: ElementRef<'_>, page: &Page<'_>) -> Option<Term> {
    let text = |attribute| {
        element
            .get(attribute)
            .map_or_else(|| page.text(element), str::to_owned)
    };
    let literal = match element.tag() {
        _ if element.has("content") => plain(text("content"), element.language()),
        "a" | "area" | "link" => return page.link(element, "href").map(Term::from),
        "audio" | "embed" | "iframe" | "img" | "source" | "track" | "video" => {
            return page.link(element, "src").map(Term::from);
        }
        "object" => return page.link(element, "data").map(Term::from),
        "data" | "meter" => match text("value") {
            number if number.parse::<i64>().is_ok() => {
                Literal::new_typed_literal(number, xsd::INTEGER)
            }
            number if number.parse().is_ok_and(f64::is_finite) => {
                Literal::new_typed_literal(number, xsd::DOUBLE)
            }
            other => other.into(),
        },
        "time" => {
            let written = text("datetime");
            // HTML allows a space for the `T`, and no seconds.
            match (temporal_literal(written.trim()), DateValue::parse(&written)) {
                (Some(typed), _) => typed,
                (None, Some(date_value @ DateValue::Time(..))) => return Some(date_value.into()),
                _ => plain(written, element.language()),
            }
        }
        _ => plain(page.text(element), element.language()),
    };
    Some(literal.into())
}
