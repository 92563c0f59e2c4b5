//! Reads the small XML trees that hold metadata.

mod document;

use std::io::{self, Read, Seek};

use ::xml::ParserConfig;
use ::xml::attribute::OwnedAttribute;
use ::xml::name::OwnedName;
use ::xml::reader::XmlEvent;

pub(crate) use self::document::root_name;
pub use self::document::xml_encoding;
use crate::encoding::{TextReader, decode_stream};
use crate::error::{Error, Result};
use crate::input::read_up_to;

const MAX_DEPTH: usize = 256;
/// The XML declaration is looked for in this many bytes.
const DECLARATION_SIZE: usize = 256;

pub(crate) struct Element {
    pub name: OwnedName,
    pub attributes: Vec<OwnedAttribute>,
    pub children: Vec<Element>,
    pub text: String,
    /// The position of this element in its parent's `text`.
    offset: usize,
}

impl Element {
    /// Reads the first element of that local name, and nothing after it.
    ///
    /// Returns `None` at the end of the document, or at an element named `stop_at`. `limit` is the
    /// maximum size of the text after entity expansion.
    pub fn find(
        document: impl Read,
        wanted: &str,
        stop_at: Option<&str>,
        limit: u64,
    ) -> Result<Option<Self>> {
        Self::read(document, wanted, stop_at, limit, &[], &mut Vec::new())
    }

    /// After an error, `open` holds the elements that were begun. If `kept` names any, the other
    /// children of the wanted element are dropped as they are read.
    fn read(
        document: impl Read,
        wanted: &str,
        stop_at: Option<&str>,
        limit: u64,
        kept: &[&str],
        open: &mut Vec<Self>,
    ) -> Result<Option<Self>> {
        let longest = usize::try_from(limit).unwrap_or(usize::MAX);
        let mut reader = ParserConfig::new()
            .cdata_to_characters(true)
            .whitespace_to_characters(true)
            .coalesce_characters(false)
            .replace_unknown_entity_references(true)
            .max_data_length(longest)
            .max_attribute_length(longest)
            .create_reader(document);
        let mut expanded = 0;
        while expanded <= longest {
            match reader
                .next()
                .map_err(|error| convert_error(&error, limit))?
            {
                XmlEvent::StartElement {
                    name, attributes, ..
                } => {
                    expanded += name.local_name.len();
                    expanded += attributes
                        .iter()
                        .map(|attribute| attribute.value.len())
                        .sum::<usize>();
                    if open.len() == MAX_DEPTH {
                        return Err(Error::Malformed(format!(
                            "XML nests deeper than {MAX_DEPTH} levels"
                        )));
                    } else if !open.is_empty() || name.local_name == wanted {
                        open.push(Self {
                            name,
                            attributes,
                            children: Vec::new(),
                            text: String::new(),
                            offset: open.last().map_or(0, |parent| parent.text.len()),
                        });
                    } else if stop_at == Some(&name.local_name) {
                        return Ok(None);
                    }
                }
                XmlEvent::Characters(text) => {
                    expanded += text.len();
                    if let Some(element) = open.last_mut() {
                        element.text.push_str(&text);
                    }
                }
                XmlEvent::EndElement { .. }
                    if !kept.is_empty()
                        && open
                            .get(1)
                            .is_some_and(|child| !kept.contains(&child.local_name())) =>
                {
                    open.pop();
                }
                XmlEvent::EndElement { .. } => match (open.pop(), open.last_mut()) {
                    (Some(element), Some(parent)) => parent.children.push(element),
                    (Some(element), None) => return Ok(Some(element)),
                    (None, _) => {}
                },
                XmlEvent::EndDocument => return Ok(None),
                _ => {}
            }
        }
        Err(Error::EntityLimit(limit))
    }

    /// The children of that local name, in any namespace.
    pub fn children_named<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a Self> {
        self.children
            .iter()
            .filter(move |child| child.name.local_name == name)
    }

    pub fn local_name(&self) -> &str {
        &self.name.local_name
    }

    pub fn child<'a>(&'a self, name: &'a str) -> Option<&'a Self> {
        self.children_named(name).next()
    }

    /// The texts of the children of that local name, where they are not blank.
    pub fn texts<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a str> {
        self.children_named(name)
            .map(|child| child.text.trim())
            .filter(|text| !text.is_empty())
    }

    pub fn first_text<'a>(&'a self, name: &'a str) -> Option<&'a str> {
        self.texts(name).next()
    }

    /// Returns the text of the element and all its descendants, in document order.
    pub fn text_content(&self) -> String {
        let mut text = String::new();
        let mut done = 0;
        for child in &self.children {
            text.push_str(&self.text[done..child.offset]);
            text.push_str(&child.text_content());
            done = child.offset;
        }
        text + &self.text[done..]
    }

    /// The attribute of that local name, in any namespace.
    pub fn attribute(&self, name: &str) -> Option<&str> {
        let attribute = self
            .attributes
            .iter()
            .find(|attribute| attribute.name.local_name == name)?;
        Some(&attribute.value)
    }
}

/// Streams a whole XML file as UTF-8. `charset`, from a `Content-Type`, overrules its declaration.
pub(crate) fn decode_file<R: Read + Seek>(
    mut input: R,
    charset: Option<&str>,
) -> io::Result<TextReader<R>> {
    input.rewind()?;
    let declared = xml_encoding(&read_up_to(&mut input, DECLARATION_SIZE as u64)?);
    input.rewind()?;
    decode_stream(input, charset.or(declared))
}

fn convert_error(error: &::xml::reader::Error, limit: u64) -> Error {
    // The parser's limit errors can be told from its other errors only by their message.
    let message = error.to_string();
    if message.contains("larger/more complex than allowed") || message.contains("Entity too big") {
        Error::EntityLimit(limit)
    } else {
        Error::damaged("the XML metadata", message)
    }
}
