//! The text that a page shows.

use ego_tree::iter::Edge;
use oxrdf::NamedNodeRef;
use scraper::Node;

use super::{HTML, XHTML, parse};
use crate::body::Words;
use crate::error::Result;
use crate::facts::Facts;

const UNSEEN: &[&str] = &["head", "script", "style", "template", "noscript", "iframe"];
/// Any other element ends a line.
const INLINE: &[&str] = &[
    "a", "abbr", "b", "bdi", "bdo", "big", "cite", "code", "data", "del", "dfn", "em", "font", "i",
    "ins", "kbd", "mark", "q", "s", "samp", "small", "span", "strong", "sub", "sup", "time", "tt",
    "u", "var", "wbr",
];

pub(crate) fn push_page(bytes: &[u8], words: &mut Words<'_>) -> Result<()> {
    let media_type = if words.media_type.ends_with("xml") || words.media_type.ends_with("zip") {
        XHTML
    } else {
        HTML
    };
    // What is wrong with the page is told with its metadata.
    let (nowhere, unheard) = (
        NamedNodeRef::new_unchecked(""),
        &mut |_: oxrdf::TripleRef<'_>| Ok(()),
    );
    let document = parse::document(bytes, &mut Facts::new(nowhere, media_type, 0, unheard))?;
    let mut unseen = 0;
    for edge in document.tree.root().traverse() {
        let (node, step) = match edge {
            Edge::Open(node) => (node, 1),
            Edge::Close(node) => (node, -1),
        };
        match node.value() {
            Node::Element(element) if UNSEEN.contains(&element.name()) => unseen += step,
            Node::Element(element) if !INLINE.contains(&element.name()) => words.end_line(),
            Node::Text(text) if step == 1 && unseen == 0 => words.push_flowing(text),
            _ => {}
        }
    }
    Ok(())
}
