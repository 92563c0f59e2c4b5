//! Extracts the links of a page.

use oxrdf::{NamedNode, NamedNodeRef};

use super::page::{ElementExt, Page};
use super::parse;
use crate::facts::Facts;

/// A link on a web page.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Link {
    /// The URL, resolved against the page's base.
    pub target: NamedNode,
    /// Whether the link comes from an `<a>`, an `<area>` or a frame, rather than from a `<link>`.
    pub is_navigable: bool,
    /// The `rel` attribute, or empty.
    pub relations: String,
    /// The `type` attribute.
    pub media_type: Option<String>,
}

pub(crate) fn page_links(
    bytes: &[u8],
    iri: NamedNodeRef<'_>,
    media_type: &str,
    charset: Option<&str>,
) -> Vec<Link> {
    // Warnings are discarded here, because metadata extraction already reports them.
    let discard = &mut |_: oxrdf::TripleRef<'_>| Ok(());
    let mut facts = Facts::new(iri, media_type, 0, discard).with_declared_charset(charset);
    let Ok(document) = parse::document(bytes, &mut facts) else {
        return Vec::new();
    };
    let page = Page::new(&document, iri, bytes.len());
    let links = page.elements().filter_map(|element| {
        let attribute = match element.tag() {
            "a" | "area" | "link" => "href",
            "frame" | "iframe" => "src",
            _ => return None,
        };
        Some(Link {
            target: page.link(element, attribute)?,
            is_navigable: element.tag() != "link",
            relations: element.get("rel").unwrap_or_default().to_owned(),
            media_type: element.get("type").map(Into::into),
        })
    });
    links.collect()
}
