//! Embedded RDF (eRDF), in pages whose `<head>` names its profile.

use oxrdf::vocab::{rdf, rdfs};
use oxrdf::{NamedNode, NamedOrBlankNode, Term};
use scraper::ElementRef;

use super::embedded::{TripleBuffer, plain};
use super::head::{Schemas, schemas};
use super::page::{ElementExt, Page, collapse_whitespace};
use crate::facts::Facts;
use crate::value;

const PROFILE: &str = "://purl.org/net/erdf/profile";

pub(super) fn describe(page: &Page<'_>, facts: &mut Facts<'_>) {
    let mut profiles = page.all("head").flat_map(|head| head.tokens("profile"));
    if !profiles.any(|profile| profile.to_ascii_lowercase().contains(PROFILE)) {
        return;
    }
    let mut reader = Reader {
        page,
        schemas: schemas(page),
        statements: TripleBuffer::new(page),
    };
    for element in page.root.child_elements() {
        reader.element(element, &facts.iri().into());
    }
    reader.statements.publish(facts);
}

struct Reader<'p> {
    page: &'p Page<'p>,
    schemas: Schemas,
    statements: TripleBuffer<'p>,
}

impl Reader<'_> {
    /// `subject` is the nearest ancestor that has an id, or else the page.
    fn element(&mut self, element: ElementRef<'_>, subject: &NamedOrBlankNode) {
        if !self.page.visit(element) {
            return;
        }
        let id = element.get("id");
        let own = id.and_then(|id| self.page.resolve(&format!("#{id}")));
        self.properties(element, subject, own.as_ref());
        let own = own.map(NamedOrBlankNode::from);
        for child in element.child_elements() {
            self.element(child, own.as_ref().unwrap_or(subject));
        }
    }

    fn properties(
        &mut self,
        element: ElementRef<'_>,
        subject: &NamedOrBlankNode,
        own: Option<&NamedNode>,
    ) {
        let page = self.page;
        let (href, source) = (page.link(element, "href"), page.link(element, "src"));
        let text = || {
            let stated = ["content", "title", "alt"]
                .iter()
                .find_map(|attribute| element.get(attribute));
            let text = stated.map_or_else(|| page.text(element), str::to_owned);
            plain(collapse_whitespace(&text), element.language())
        };
        let names = element.tokens("name").filter(|_| element.tag() == "meta");
        for name in names.chain(element.tokens("class")) {
            if let Some(class) = name.strip_prefix('-').and_then(|name| self.term(name)) {
                let typed = own.or(href.as_ref()).or(source.as_ref());
                let typed = typed.map_or_else(|| subject.clone(), |iri| iri.clone().into());
                self.statements.add(&typed, rdf::TYPE, class);
            } else if let Some(predicate) = self.term(name) {
                let resource = source.as_ref().or(own).cloned();
                let object = resource.map_or_else(|| text().into(), Term::from);
                self.statements.add(subject, predicate.as_ref(), object);
            }
        }

        let Some(target) = href.map(NamedOrBlankNode::from) else {
            return;
        };
        for (attribute, from, to) in [("rel", subject, &target), ("rev", &target, subject)] {
            for name in element.tokens(attribute) {
                if let Some(predicate) = self.term(name) {
                    self.statements.add(from, predicate.as_ref(), to.clone());
                    self.statements.add(&target, rdfs::LABEL, text());
                }
            }
        }
    }

    /// Expands `prefix.name` or `prefix-name`.
    fn term(&self, written: &str) -> Option<NamedNode> {
        let (prefix, name) = written.split_once(['.', '-'])?;
        let namespace = self.schemas.get(&prefix.to_ascii_lowercase())?;
        self.page.charge(namespace.as_str().len()).then_some(())?;
        value::iri(&format!("{}{name}", namespace.as_str()))
    }
}
