//! Extracts the visible text of a page.

use ego_tree::iter::Edge;
use oxrdf::NamedNodeRef;
use scraper::Node;

use super::{HTML, XHTML, parse};
use crate::body::BodyWriter;
use crate::error::Result;
use crate::facts::Facts;

const HIDDEN: &[&str] = &["head", "script", "style", "template", "noscript", "iframe"];
/// Any other element ends a line.
const INLINE: &[&str] = &[
    "a", "abbr", "b", "bdi", "bdo", "big", "cite", "code", "data", "del", "dfn", "em", "font", "i",
    "ins", "kbd", "mark", "q", "s", "samp", "small", "span", "strong", "sub", "sup", "time", "tt",
    "u", "var", "wbr",
];

pub(crate) fn push_page(bytes: &[u8], writer: &mut BodyWriter<'_>) -> Result<()> {
    let media_type = if writer.media_type.ends_with("xml") || writer.media_type.ends_with("zip") {
        XHTML
    } else {
        HTML
    };
    // Warnings are discarded here, because metadata extraction already reports them.
    let (no_iri, discard) = (
        NamedNodeRef::new_unchecked(""),
        &mut |_: oxrdf::TripleRef<'_>| Ok(()),
    );
    let document = parse::document(bytes, &mut Facts::new(no_iri, media_type, 0, discard))?;
    let mut hidden_depth = 0;
    for edge in document.tree.root().traverse() {
        let (node, step) = match edge {
            Edge::Open(node) => (node, 1),
            Edge::Close(node) => (node, -1),
        };
        match node.value() {
            Node::Element(element) if HIDDEN.contains(&element.name()) => hidden_depth += step,
            Node::Element(element) if !INLINE.contains(&element.name()) => writer.end_line(),
            Node::Text(text) if step == 1 && hidden_depth == 0 => writer.push_collapsed(text),
            _ => {}
        }
    }
    Ok(())
}
