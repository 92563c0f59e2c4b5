//! RDFa 1.1 in HTML. The steps are those of section 7.5 of RDFa Core.

mod literal;
mod names;
mod patterns;

use std::collections::BTreeMap;

use oxrdf::vocab::rdf;
use oxrdf::{NamedNode, NamedNodeRef, NamedOrBlankNode as Resource, Term};
use scraper::ElementRef;

use self::names::CurieResolver;
use super::embedded::TripleBuffer;
use super::page::{ElementExt, Page};
use crate::facts::Facts;

const USES_VOCABULARY: NamedNodeRef<'_> =
    NamedNodeRef::new_unchecked("http://www.w3.org/ns/rdfa#usesVocabulary");

pub(super) fn describe(page: &Page<'_>, facts: &mut Facts<'_>) {
    read(page).publish(facts);
}

pub(super) fn read<'p>(page: &'p Page<'p>) -> TripleBuffer<'p> {
    let mut reader = Reader {
        page,
        names: CurieResolver::new(page),
        statements: TripleBuffer::new(page),
        lists: vec![(page.base().into(), BTreeMap::new())],
    };
    let context = Context {
        subject: &page.base().into(),
        object: &page.base().into(),
        incomplete: &[],
        vocabulary: None,
    };
    reader.element(page.root, context);
    reader.close_lists(0);
    patterns::expand(&mut reader.statements, page);
    reader.statements
}

struct Reader<'p> {
    page: &'p Page<'p>,
    names: CurieResolver<'p>,
    statements: TripleBuffer<'p>,
    /// The subjects of the open elements, each with the members of its lists so far.
    lists: Vec<(Resource, BTreeMap<NamedNode, Vec<Term>>)>,
}

/// The evaluation context that an element inherits.
#[derive(Clone, Copy)]
struct Context<'c> {
    subject: &'c Resource,
    object: &'c Resource,
    /// The incomplete triples of `subject`, which a descendant completes.
    incomplete: &'c [(NamedNode, Direction)],
    vocabulary: Option<&'c NamedNode>,
}

#[derive(Clone, Copy)]
enum Direction {
    Forward,
    Reverse,
    /// The object is appended to a list of the subject at this index of [`Reader::lists`].
    List(usize),
}

/// The resources that an element's attributes refer to.
struct Resources {
    subject: Resource,
    object: Option<Resource>,
    typed: Option<Resource>,
    /// The value of `resource`, `href` or `src`.
    target: Option<Resource>,
    incomplete: Vec<(NamedNode, Direction)>,
}

impl<'p> Reader<'p> {
    /// Processes an element and its descendants. It is recursive, so keep its stack frame small.
    fn element(&mut self, element: ElementRef<'p>, inherited: Context<'_>) {
        if !self.page.visit(element) {
            return;
        }
        self.names.enter(element);
        let vocabulary = self.vocabulary(element);
        let mut context = inherited;
        if element.has("vocab") {
            context.vocabulary = vocabulary.as_ref();
        }
        let open_lists = self.lists.len();
        let found = self.statements_of(element, context);
        if let Some(found) = &found {
            context.subject = &found.subject;
            context.object = found.object.as_ref().unwrap_or(&found.subject);
            context.incomplete = &found.incomplete;
            self.open_lists(context.object);
        }
        for child in element.children().filter_map(ElementRef::wrap) {
            self.element(child, context);
        }
        self.close_lists(open_lists);
        self.names.leave(element);
    }

    fn vocabulary(&mut self, element: ElementRef<'_>) -> Option<NamedNode> {
        let written = element.get("vocab").filter(|iri| !iri.trim().is_empty())?;
        let vocabulary = self.page.resolve(written)?;
        let document = self.page.base().into();
        self.statements
            .add(&document, USES_VOCABULARY, vocabulary.clone());
        Some(vocabulary)
    }

    /// Performs steps 7 to 12. Returns `None` if the element passes its context on unchanged.
    fn statements_of(
        &mut self,
        element: ElementRef<'p>,
        context: Context<'_>,
    ) -> Option<Resources> {
        // If the element has `property`, a plain `rel` token such as `nofollow` is not RDFa.
        let counts = |word: &&str| word.contains(':') || !element.has("property");
        let has_relation = ["rel", "rev"].iter().any(|attribute| {
            element.has(attribute)
                && (!element.has("property") || element.tokens(attribute).any(|word| counts(&word)))
        });
        let mut found = self.resources(element, has_relation, context)?;
        if let Some(typed) = &found.typed {
            for word in element.tokens("typeof") {
                if let Some(class) = self.names.term(word, context.vocabulary) {
                    self.statements.add(typed, rdf::TYPE, class);
                }
            }
        }

        self.open_lists(&found.subject);
        let forward = if element.has("inlist") {
            Direction::List(self.lists.len() - 1)
        } else {
            Direction::Forward
        };
        for (attribute, direction) in [("rel", forward), ("rev", Direction::Reverse)] {
            for predicate in self.predicates(element.tokens(attribute).filter(counts), context) {
                if let Some(object) = &found.object {
                    self.relate(&found.subject, &predicate, direction, object.clone().into());
                    continue;
                }
                if let Direction::List(index) = direction {
                    self.lists[index].1.entry(predicate.clone()).or_default();
                }
                found.incomplete.push((predicate, direction));
            }
        }
        if !found.incomplete.is_empty() {
            found.object = Some(self.page.blank_node().into());
        }

        let properties = self.predicates(element.tokens("property"), context);
        if !properties.is_empty() {
            let value = self.value(element, has_relation, &found, context);
            for predicate in properties
                .iter()
                .take_while(|_| !self.page.is_over_budget())
            {
                self.relate(&found.subject, predicate, forward, value.clone());
            }
        }
        for (predicate, direction) in context
            .incomplete
            .iter()
            .take_while(|_| !self.page.is_over_budget())
        {
            self.relate(
                context.subject,
                predicate,
                *direction,
                found.subject.clone().into(),
            );
        }
        Some(found)
    }

    /// Establishes the subject and the object (steps 5 and 6).
    fn resources(
        &mut self,
        element: ElementRef<'p>,
        has_relation: bool,
        context: Context<'_>,
    ) -> Option<Resources> {
        let page = self.page;
        let about = element
            .get("about")
            .and_then(|written| self.names.resource(written));
        let root = (element.id() == page.root.id()).then(|| page.base().into());
        let target = element
            .get("resource")
            .and_then(|written| self.names.resource(written));
        let link = |attribute| page.link(element, attribute).map(Resource::from);
        let target = target.or_else(|| link("href")).or_else(|| link("src"));
        let has_type = element.has("typeof");
        let is_chained =
            element.has("property") && !element.has("content") && !element.has("datatype");

        let (subject, object, typed);
        if has_relation || is_chained {
            let about = about.or(root);
            let anonymous = || page.blank_node().into();
            typed = has_type.then(|| about.clone().or(target.clone()).unwrap_or_else(anonymous));
            let typed_object = typed.clone().filter(|_| about.is_none());
            object = typed_object.or(target.clone().filter(|_| has_relation));
            subject = about.unwrap_or_else(|| context.object.clone());
        } else {
            subject = match about.or(target.clone()).or(root) {
                Some(named) => named,
                None if matches!(element.tag(), "head" | "body") => context.object.clone(),
                None if has_type => page.blank_node().into(),
                None if element.has("property") => context.object.clone(),
                None => return None,
            };
            (object, typed) = (None, has_type.then(|| subject.clone()));
        }
        Some(Resources {
            subject,
            object,
            typed,
            target,
            incomplete: Vec::new(),
        })
    }

    /// Determines the value of a `property` (step 11).
    fn value(
        &mut self,
        element: ElementRef<'p>,
        has_relation: bool,
        found: &Resources,
        context: Context<'_>,
    ) -> Term {
        let is_literal = ["content", "datatype", "datetime"]
            .iter()
            .any(|attribute| element.has(attribute));
        let target = found.target.as_ref().filter(|_| !has_relation);
        let typed = found.typed.as_ref().filter(|_| !element.has("about"));
        if !is_literal && let Some(resource) = target.or(typed) {
            return resource.clone().into();
        }
        let datatype = self.predicates(element.tokens("datatype"), context).pop();
        literal::read(element, datatype, self.page).into()
    }

    fn predicates<'w>(
        &mut self,
        words: impl Iterator<Item = &'w str>,
        context: Context<'_>,
    ) -> Vec<NamedNode> {
        let iris = words.filter_map(|word| match self.names.term(word, context.vocabulary)? {
            Resource::NamedNode(iri) => Some(iri),
            Resource::BlankNode(_) => None,
        });
        iris.collect()
    }

    fn relate(
        &mut self,
        subject: &Resource,
        predicate: &NamedNode,
        direction: Direction,
        object: Term,
    ) {
        match direction {
            Direction::Forward => self.statements.add(subject, predicate.as_ref(), object),
            Direction::Reverse => {
                if let Ok(object) = Resource::try_from(object) {
                    self.statements
                        .add(&object, predicate.as_ref(), subject.clone());
                }
            }
            Direction::List(index) => {
                if self
                    .page
                    .charge(predicate.as_str().len() + object.to_string().len())
                {
                    let members = self.lists[index].1.entry(predicate.clone()).or_default();
                    members.push(object);
                }
            }
        }
    }

    /// Starts a new list mapping if the subject has changed (step 8).
    fn open_lists(&mut self, subject: &Resource) {
        if self.lists.last().is_none_or(|open| open.0 != *subject) {
            self.lists.push((subject.clone(), BTreeMap::new()));
        }
    }

    /// Emits the lists of all but the first `kept` subjects (step 14).
    fn close_lists(&mut self, kept: usize) {
        for (subject, lists) in self.lists.split_off(kept) {
            for (predicate, members) in lists {
                let (mut holder, mut link) = (subject.clone(), predicate.as_ref());
                for member in members {
                    let cell = Resource::from(self.page.blank_node());
                    self.statements.add(&holder, link, cell.clone());
                    self.statements.add(&cell, rdf::FIRST, member);
                    (holder, link) = (cell, rdf::REST);
                }
                self.statements.add(&holder, link, rdf::NIL);
            }
        }
    }
}
