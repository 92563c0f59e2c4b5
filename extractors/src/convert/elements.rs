//! Any XML or HTML: an element is a node, and its attributes and children are properties.

use std::io::BufReader;

use ::xml::attribute::OwnedAttribute;
use ::xml::common::{Position, TextPosition};
use ::xml::name::OwnedName;
use ::xml::reader::{ErrorKind, XmlEvent};
use ::xml::{Encoding, ParserConfig};
use ego_tree::iter::Edge;
use oxrdf::vocab::rdf;
use oxrdf::{Literal, NamedNode, NamedOrBlankNode};
use scraper::Node;

use super::output::{ConvertError, Output, property};
use super::{MAX_DEPTH, MAX_VALUE_BYTES};
use crate::error::Error;
use crate::facts::Facts;
use crate::input::{Input, read_all};
use crate::vocab::{attribute, element, schema};
use crate::{Limits, formats, xml};

/// The maximum length of the text that is concatenated from an element's descendants.
const MAX_JOINED_BYTES: usize = 1 << 20;

pub(super) fn convert_xml(
    input: &mut Input<'_>,
    limits: &Limits,
    output: &mut Output<'_>,
) -> Result<(), ConvertError> {
    let allowed = limits.expanded_size(input.get_ref().size());
    let mut reader = ParserConfig::new()
        .override_encoding(Some(Encoding::Utf8))
        .ignore_invalid_encoding_declarations(true)
        .allow_multiple_root_elements(false)
        .cdata_to_characters(true)
        .whitespace_to_characters(true)
        .coalesce_characters(false)
        .max_data_length(MAX_VALUE_BYTES)
        .max_attribute_length(MAX_VALUE_BYTES)
        .create_reader(BufReader::new(xml::decode_file(
            input,
            output.declared_charset,
        )?));
    let mut tree = TreeWriter::new(output, false);
    let mut expanded = 0;
    while expanded as u64 <= allowed {
        match reader
            .next()
            .map_err(|error| syntax_error(&error, reader.position()))?
        {
            XmlEvent::StartElement {
                name, attributes, ..
            } => {
                expanded += name.local_name.len();
                tree.open(&name_iri(element::NAMESPACE, &name))?;
                for OwnedAttribute { name, value } in attributes {
                    expanded += value.len();
                    tree.attribute(&name_iri(attribute::NAMESPACE, &name), &value)?;
                }
            }
            XmlEvent::Characters(text) => {
                expanded += text.len();
                tree.text(&text);
            }
            XmlEvent::EndElement { .. } => tree.close()?,
            XmlEvent::EndDocument => {
                output.warn_of_guess(reader.source().get_ref().guess());
                return Ok(());
            }
            _ => {}
        }
    }
    Err(Error::EntityLimit(allowed).into())
}

pub(super) fn convert_html(
    input: &mut Input<'_>,
    _: &Limits,
    output: &mut Output<'_>,
) -> Result<(), ConvertError> {
    let mut no_triples = |_: oxrdf::TripleRef<'_>| Ok(());
    let mut facts = Facts::new(output.file, output.media_type, 0, &mut no_triples)
        .with_declared_charset(output.declared_charset);
    let page = formats::html_document(&read_all(input)?, &mut facts)?;
    if let (_, Some(damage)) = facts.finish()? {
        output.warn(damage);
    }
    let mut tree = TreeWriter::new(output, true);
    for edge in page.tree.root().traverse() {
        match edge {
            Edge::Open(node) => match node.value() {
                Node::Element(tag) => {
                    tree.open(&property(element::NAMESPACE, tag.name()))?;
                    for (name, value) in tag.attrs() {
                        tree.attribute(&property(attribute::NAMESPACE, name), value)?;
                    }
                }
                Node::Text(text) => tree.text(text),
                _ => {}
            },
            Edge::Close(node) if node.value().is_element() => tree.close()?,
            Edge::Close(_) => {}
        }
    }
    Ok(())
}

/// Builds the IRI of a name from its XML namespace, or from `ours` if that gives no valid IRI.
fn name_iri(ours: &str, name: &OwnedName) -> NamedNode {
    let own = name.namespace.as_deref().map(|namespace| {
        let is_ended = namespace.ends_with(['#', '/', ':']);
        let namespace = format!("{namespace}{}", if is_ended { "" } else { "#" });
        property(&namespace, &name.local_name).into_string()
    });
    own.and_then(|iri| NamedNode::new(iri).ok())
        .unwrap_or_else(|| property(ours, &name.local_name))
}

fn syntax_error(error: &::xml::reader::Error, last_event: TextPosition) -> ConvertError {
    let message = error.to_string();
    let cause = message.strip_prefix(&format!("{} ", error.position()));
    // The parser puts every decoding error at the start of the file.
    let position = match error.kind() {
        ErrorKind::Utf8(_) => last_event,
        _ => error.position(),
    };
    ConvertError::at(
        position.row + 1,
        position.column + 1,
        cause.unwrap_or(&message),
    )
}

struct OpenElement {
    node: NamedOrBlankNode,
    children: u64,
    /// The element's text, including that of its descendants up to [`MAX_JOINED_BYTES`].
    text: String,
    has_own_text: bool,
    has_all_descendant_text: bool,
}

impl OpenElement {
    fn new(node: NamedOrBlankNode) -> Self {
        Self {
            node,
            children: 0,
            text: String::new(),
            has_own_text: false,
            has_all_descendant_text: true,
        }
    }
}

struct TreeWriter<'o, 'a> {
    output: &'o mut Output<'a>,
    file: OpenElement,
    open: Vec<OpenElement>,
    /// In HTML, white space is collapsed, and an element also gets the text of its descendants.
    is_html: bool,
}

impl<'o, 'a> TreeWriter<'o, 'a> {
    fn new(output: &'o mut Output<'a>, is_html: bool) -> Self {
        Self {
            file: OpenElement::new(output.file.into_owned().into()),
            output,
            open: Vec::new(),
            is_html,
        }
    }

    fn open(&mut self, name: &NamedNode) -> Result<(), ConvertError> {
        if self.open.len() == MAX_DEPTH {
            return Err(ConvertError::too_deep());
        }
        let node = self.output.blank_node();
        let parent = self.open.last_mut().unwrap_or(&mut self.file);
        parent.children += 1;
        self.output.add(&parent.node, name, &node)?;
        let position = Literal::from(parent.children);
        self.output.add(&node, schema::POSITION, &position)?;
        self.open.push(OpenElement::new(node));
        Ok(())
    }

    fn attribute(&mut self, name: &NamedNode, value: &str) -> Result<(), ConvertError> {
        let element = self.open.last().unwrap_or(&self.file);
        self.output.add(&element.node, name, &Literal::from(value))
    }

    fn text(&mut self, text: &str) {
        let Some(element) = self.open.last_mut() else {
            return;
        };
        let is_blank = text.trim().is_empty();
        element.has_own_text |= !is_blank;
        if !is_blank || element.has_own_text || element.has_all_descendant_text {
            element.text.push_str(text);
        }
    }

    fn close(&mut self) -> Result<(), ConvertError> {
        let Some(element) = self.open.pop() else {
            return Ok(());
        };
        let text = element.text.trim();
        if element.has_own_text
            || (self.is_html && element.has_all_descendant_text && !text.is_empty())
        {
            let value = match self.is_html {
                true => text.split_whitespace().collect::<Vec<_>>().join(" "),
                false => text.replace("\r\n", "\n"),
            };
            (self.output).add(&element.node, rdf::VALUE, &Literal::from(value))?;
        }
        if let Some(parent) = self.open.last_mut() {
            parent.has_all_descendant_text &= element.has_all_descendant_text
                && parent.text.len() + element.text.len() <= MAX_JOINED_BYTES;
            if parent.has_all_descendant_text {
                parent.text.push_str(&element.text);
            }
        }
        Ok(())
    }
}
