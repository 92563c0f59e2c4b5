//! Maps RSS 0.9 to 2.0 and Atom to a SIOC forum and its posts. [`crate::xml`] does the parsing.
//!
//! `feed-rs` 3.0 is not used because it converts every date to UTC, drops RSS 1.0 items that have
//! no link, and returns nothing from a truncated feed.

use oxiri::Iri;
use oxrdf::NamedNode;

use super::{Descriptor, Extractor};
use crate::error::{Error, Result};
use crate::facts::{Facts, Node};
use crate::input::Input;
use crate::vocab::{dc, dcterms, schema, sioc, valise, vcard};
use crate::xml::{self, Element};
use crate::{Limits, text, value};

const RSS: &str = "application/rss+xml";
const ATOM: &str = "application/atom+xml";

/// Elements in these namespaces mean the same as the feed's own elements of the same name.
const EXTENSION_NAMESPACES: &[&str] = &[
    dc::NAMESPACE,
    dcterms::NAMESPACE,
    "http://www.w3.org/2005/Atom",
    "http://purl.org/rss/1.0/modules/content/",
    "http://www.itunes.com/dtds/podcast-1.0.dtd",
];

pub(super) struct Feed;

impl Extractor for Feed {
    fn descriptor(&self) -> Descriptor {
        Descriptor {
            name: "feed",
            version: 2,
            media_types: &[RSS, ATOM],
        }
    }

    fn detect_signature(&self, head: &[u8], _: Option<&'static str>) -> Option<&'static str> {
        let mentions = |words: &[&str]| {
            words
                .iter()
                .any(|word| text::head_as_text(head).contains(word))
        };
        match xml::root_name(head)?.as_str() {
            "rss" => Some(RSS),
            "RDF"
                if mentions(&["purl.org/rss/1.0/", "my.netscape.com/rdf"])
                    && mentions(&["<channel", ":channel "]) =>
            {
                Some(RSS)
            }
            "feed" | "entry" if mentions(&["/2005/Atom", "purl.org/atom/ns"]) => Some(ATOM),
            "feed" if mentions(&["<entry"]) => Some(ATOM),
            _ => None,
        }
    }

    fn extract(&self, input: &mut Input<'_>, limits: &Limits, facts: &mut Facts<'_>) -> Result<()> {
        let root = Element::document(input, &[], limits, facts)?;
        let channel = match root.local_name() {
            "feed" | "entry" => &root,
            _ => root
                .child("channel")
                .ok_or_else(|| Error::Malformed("not a feed: it has no channel".into()))?,
        };
        let iri = facts.iri();
        let mut file = facts.file();
        let feed = Entry::new(channel, Entry::new(&root, None).base.as_ref());
        feed.describe(&mut file);
        let mut items: Vec<_> = channel
            .children_named("item")
            .chain(root.children_named("item"))
            .chain(root.children_named("entry"))
            .collect();
        if root.local_name() == "entry" {
            items.push(&root);
        } else {
            file.add_type(sioc::FORUM);
        }
        for (index, item) in items.into_iter().enumerate() {
            let entry = Entry::new(item, feed.base.as_ref());
            let id = entry
                .first(&["guid", "id"])
                .or(item.attribute("about").map(str::to_owned));
            let key = id.clone().unwrap_or_else(|| (index + 1).to_string());
            let mut post = file.child(dcterms::HAS_PART, "post", key);
            post.add_type(sioc::POST);
            post.add(sioc::HAS_CONTAINER, [iri.as_ref()]);
            post.add_text(dc::IDENTIFIER, id);
            post.add(sioc::LINK, entry.link("alternate"));
            post.add_text(sioc::CONTENT, entry.plain_text(&["encoded", "content"]));
            let enclosures = item
                .children_named("enclosure")
                .filter_map(|enclosure| entry.resolve(enclosure.attribute("url")?));
            post.add(
                schema::ASSOCIATED_MEDIA,
                enclosures.chain(entry.link("enclosure")),
            );
            entry.describe(&mut post);
        }
        // On the file, `sioc:link` is its address on the drive.
        file.add(schema::URL, feed.link("alternate"));
        Ok(())
    }
}

/// A feed or one of its items, which have most fields in common.
struct Entry<'a> {
    element: &'a Element,
    base: Option<Iri<String>>,
}

impl<'a> Entry<'a> {
    fn new(element: &'a Element, outer: Option<&Iri<String>>) -> Self {
        let own = element.attribute("base").and_then(|base| match outer {
            Some(outer) => outer.resolve(base).ok(),
            None => Iri::parse(base.to_owned()).ok(),
        });
        let mut entry = Self {
            element,
            base: own.or(outer.cloned()),
        };
        if entry.base.is_none() {
            let address = entry.link("self").or_else(|| entry.link("alternate"));
            entry.base = address.and_then(|address| Iri::parse(address.into_string()).ok());
        }
        entry
    }

    fn describe(&self, node: &mut Node<'_, '_>) {
        let title = self
            .fields(&["title"])
            .map(construct_text)
            .find(|title| !title.trim().is_empty());
        node.add_text(dc::TITLE, title);
        node.add_text(
            dc::DESCRIPTION,
            self.plain_text(&["description", "subtitle", "tagline", "summary"]),
        );
        node.add_text(dc::RIGHTS, self.plain_text(&["copyright", "rights"]));
        node.add_text(dc::PUBLISHER, self.first(&["publisher"]));
        node.add_text(valise::GENERATOR, self.first(&["generator"]));
        let language = self
            .first(&["language"])
            .or(self.element.attribute("lang").map(str::to_owned));
        node.add_text(
            dc::LANGUAGE,
            language.as_deref().and_then(value::language_tag),
        );
        node.add_date(
            schema::DATE_CREATED,
            self.first(&["pubDate", "published", "issued", "created", "date"])
                .as_deref(),
        );
        node.add_date(
            schema::DATE_MODIFIED,
            self.first(&["lastBuildDate", "updated", "modified"])
                .as_deref(),
        );
        let topics = self.fields(&["category", "subject"]);
        node.add_text(
            dc::SUBJECT,
            topics.map(|topic| {
                topic
                    .attribute("term")
                    .or(topic.attribute("text"))
                    .unwrap_or(&topic.text)
            }),
        );
        for author in self.fields(&["author", "creator", "managingEditor"]) {
            // RSS writes `desk@example.org (Front Desk)`.
            let written = author.text.trim();
            let (address, name) = written
                .strip_suffix(')')
                .and_then(|rest| rest.split_once('('))
                .filter(|(address, _)| address.contains('@'))
                .unwrap_or((written, written));
            node.add_text(dc::CREATOR, [author.first_text("name").unwrap_or(name)]);
            node.add(
                vcard::HAS_EMAIL,
                value::mailto(author.first_text("email").unwrap_or(address)),
            );
        }
    }

    /// The children with those names, in the order of `names`, the feed's own before extensions'.
    fn fields(&self, names: &'a [&'a str]) -> impl Iterator<Item = &'a Element> {
        let element = self.element;
        let named = move || names.iter().flat_map(|name| element.children_named(name));
        let is_own = |field: &&Element| {
            field.name.prefix.is_none() || field.name.namespace == element.name.namespace
        };
        let is_extension = |field: &&Element| {
            field
                .name
                .namespace
                .as_deref()
                .is_some_and(|namespace| EXTENSION_NAMESPACES.contains(&namespace))
        };
        named()
            .filter(is_own)
            .chain(named().filter(move |field| !is_own(field) && is_extension(field)))
    }

    fn first(&self, names: &'a [&'a str]) -> Option<String> {
        self.fields(names)
            .find_map(|field| Some(value::clean(&field.text)).filter(|text| !text.is_empty()))
    }

    /// Returns a field as plain text. RSS does not declare whether a field is HTML.
    fn plain_text(&self, names: &'a [&'a str]) -> Option<String> {
        let read = |field: &Element| match field.attribute("type") {
            None => text::strip_html(&field.text_content()),
            Some(_) => construct_text(field),
        };
        self.fields(names)
            .map(read)
            .find(|text| !text.trim().is_empty())
    }

    fn link(&self, relation: &str) -> Option<NamedNode> {
        self.fields(&["link"])
            .filter(|link| link.attribute("rel").unwrap_or("alternate") == relation)
            .find_map(|link| self.resolve(link.attribute("href").unwrap_or(&link.text)))
    }

    fn resolve(&self, written: &str) -> Option<NamedNode> {
        let written = Some(written.trim()).filter(|link| !link.is_empty())?;
        value::iri(written)
            .or_else(|| value::iri(self.base.as_ref()?.resolve(written).ok()?.as_str()))
    }
}

fn construct_text(construct: &Element) -> String {
    match construct.attribute("type") {
        Some("html" | "text/html") => {
            mail_parser::decoders::html::html_to_text(&construct.text_content())
        }
        _ => construct.text_content(),
    }
}
