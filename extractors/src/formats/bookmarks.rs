//! Trees of links: OPML outlines and subscription lists, and XBEL bookmarks.

use super::{Descriptor, Extractor};
use crate::error::{Error, Result};
use crate::facts::{Facts, Node};
use crate::input::Input;
use crate::vocab::{dc, schema, sioc, sioct, valise, vcard};
use crate::xml::{self, Element};
use crate::{Limits, value};

const OPML: &str = "text/x-opml";
const XBEL: &str = "application/x-xbel+xml";

pub(super) struct Bookmarks;

impl Extractor for Bookmarks {
    fn descriptor(&self) -> Descriptor {
        Descriptor {
            name: "bookmarks",
            version: 2,
            media_types: &[OPML, XBEL],
        }
    }

    fn detect_signature(&self, head: &[u8], _: Option<&'static str>) -> Option<&'static str> {
        match xml::root_name(head)?.as_str() {
            "opml" => Some(OPML),
            "xbel" => Some(XBEL),
            _ => None,
        }
    }

    fn extract(&self, input: &mut Input<'_>, limits: &Limits, facts: &mut Facts<'_>) -> Result<()> {
        let root = Element::document(input, &[], limits, facts)?;
        let mut file = facts.file();
        match root.local_name() {
            "opml" => describe_opml(&root, &mut file),
            "xbel" => {
                file.add_type(sioct::BOOKMARK_FOLDER);
                describe_xbel(&root, &mut file);
            }
            other => {
                return Err(Error::Malformed(format!(
                    "neither OPML nor XBEL: its root is <{other}>"
                )));
            }
        }
        Ok(())
    }
}

fn describe_opml(root: &Element, file: &mut Node<'_, '_>) {
    if let Some(head) = root.child("head") {
        file.add_text(dc::TITLE, head.texts("title"));
        file.add_text(dc::CREATOR, head.texts("ownerName"));
        file.add(
            vcard::HAS_EMAIL,
            head.texts("ownerEmail").filter_map(value::mailto),
        );
        file.add_date(schema::DATE_CREATED, head.first_text("dateCreated"));
        file.add_date(schema::DATE_MODIFIED, head.first_text("dateModified"));
    }
    if add_outlines(root.child("body").unwrap_or(root), file) {
        file.add_type(sioct::SUBSCRIPTION_LIST);
    }
}

/// Adds the outlines under `parent`, and returns whether any of them links to a feed.
fn add_outlines(parent: &Element, node: &mut Node<'_, '_>) -> bool {
    let mut has_feed = false;
    for (position, outline) in (1..).zip(parent.children_named("outline")) {
        // Exporters disagree on the case of these names.
        let field = |name| {
            let found = outline
                .attributes
                .iter()
                .find(|attribute| attribute.name.local_name.eq_ignore_ascii_case(name));
            found
                .map(|attribute| attribute.value.trim())
                .filter(|text| !text.is_empty())
        };
        let mut part = node.part(valise::OUTLINE, "outline", position);
        part.add_text(dc::TITLE, field("text").or(field("title")));
        part.add_text(dc::DESCRIPTION, field("description").or(field("_note")));
        part.add_text(dc::SUBJECT, value::keywords(field("category")));
        part.add(sioc::FEED, field("xmlUrl").and_then(value::web_address));
        part.add(
            sioc::LINK,
            field("htmlUrl")
                .or(field("url"))
                .and_then(value::web_address),
        );
        part.add_date(schema::DATE_CREATED, field("created"));
        has_feed |= add_outlines(outline, &mut part) || field("xmlUrl").is_some();
    }
    has_feed
}

fn describe_xbel(element: &Element, node: &mut Node<'_, '_>) {
    node.add_text(dc::TITLE, element.texts("title"));
    node.add_text(dc::DESCRIPTION, element.texts("desc"));
    node.add(
        sioc::LINK,
        element.attribute("href").and_then(value::web_address),
    );
    node.add_date(schema::DATE_CREATED, element.attribute("added"));
    node.add_date(schema::DATE_MODIFIED, element.attribute("modified"));
    let parts = element
        .children
        .iter()
        .filter_map(|child| match child.local_name() {
            "folder" => Some((sioct::BOOKMARK_FOLDER, child)),
            "bookmark" => Some((valise::BOOKMARK, child)),
            _ => None,
        });
    for (position, (class, child)) in (1..).zip(parts) {
        describe_xbel(child, &mut node.part(class, child.local_name(), position));
    }
}
