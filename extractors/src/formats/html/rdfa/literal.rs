//! The literal that an element with a `property` gives.

use ego_tree::iter::Edge;
use oxrdf::vocab::rdf;
use oxrdf::{Literal, NamedNode};
use quick_xml::escape::{escape, partial_escape};
use scraper::{ElementRef, Node};

use crate::formats::html::embedded::{plain, temporal_literal};
use crate::formats::html::page::{ElementExt, NODE_COST, Page};

pub(super) fn read(
    element: ElementRef<'_>,
    datatype: Option<NamedNode>,
    page: &Page<'_>,
) -> Literal {
    let text = || {
        let stated = element.get("content").or_else(|| element.get("datetime"));
        stated.map_or_else(|| page.text(element), str::to_owned)
    };
    let is_time = element.tag() == "time" || element.has("datetime");
    match datatype {
        _ if page.is_over_budget() => "".into(),
        Some(datatype) if datatype == rdf::XML_LITERAL => {
            Literal::new_typed_literal(inner_xml(element, page), datatype)
        }
        Some(datatype) if datatype == rdf::HTML => {
            let html = element.inner_html();
            page.charge(html.len());
            Literal::new_typed_literal(html, datatype)
        }
        Some(datatype) if datatype != rdf::LANG_STRING => {
            Literal::new_typed_literal(text(), datatype)
        }
        _ => {
            let text = text();
            let has_own_type = is_time && !element.has("content") && !element.has("datatype");
            let typed = has_own_type.then(|| temporal_literal(&text)).flatten();
            typed.unwrap_or_else(|| plain(text, element.language()))
        }
    }
}

/// The content as XML. Attributes with a prefix are left out, since it would be undeclared.
fn inner_xml(element: ElementRef<'_>, page: &Page<'_>) -> String {
    let mut xml = String::new();
    for edge in element.children().flat_map(|child| child.traverse()) {
        let (Edge::Open(node) | Edge::Close(node)) = edge;
        let piece = match (edge, node.value()) {
            (Edge::Open(_), Node::Text(text)) => partial_escape(&**text).into_owned(),
            (Edge::Open(_), Node::Element(inner)) => {
                let outer = node.parent().filter(|parent| parent.id() != element.id());
                let outer = outer.and_then(|parent| parent.value().as_element());
                let is_inherited = outer.is_some_and(|outer| outer.name.ns == inner.name.ns);
                let namespace = (!is_inherited).then_some(("xmlns", &*inner.name.ns));
                let own = inner.attrs().filter(|(name, _)| {
                    *name != "xmlns" && (!name.contains(':') || name.starts_with("xml:"))
                });
                let attributes: String = (namespace.into_iter().chain(own))
                    .map(|(name, text)| format!(" {name}=\"{}\"", escape(text)))
                    .collect();
                format!("<{}{attributes}>", inner.name())
            }
            (Edge::Close(_), Node::Element(inner)) => format!("</{}>", inner.name()),
            _ => String::new(),
        };
        if !page.charge(NODE_COST + piece.len()) {
            break;
        }
        xml += &piece;
    }
    xml
}
