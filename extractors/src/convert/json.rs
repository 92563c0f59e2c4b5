//! Any JSON: an object is a node, and its keys are properties.

use std::io::{BufRead, BufReader, ErrorKind, Read};

use json_event_parser::{JsonEvent, JsonParseError, ReaderJsonParser};
use oxrdf::vocab::{rdf, xsd};
use oxrdf::{Literal, NamedNode, NamedOrBlankNode};

use super::output::{ConvertError, Output, property};
use super::{MAX_DEPTH, MAX_VALUE_BYTES};
use crate::Limits;
use crate::encoding::decode_stream;
use crate::input::Input;
use crate::vocab::{key, schema, valise};

/// An open object or array, with the node and property that its next value is attached to.
struct Container {
    node: NamedOrBlankNode,
    property: NamedNode,
    /// The number of items so far in an array, or `None` in an object.
    items: Option<u64>,
}

pub(super) fn convert(
    input: &mut Input<'_>,
    _: &Limits,
    output: &mut Output<'_>,
) -> Result<(), ConvertError> {
    let mut text = decode_stream(input, output.declared_charset)?;
    read(&mut text, 1, &mut Vec::new(), output)?;
    output.warn_of_guess(text.guess());
    Ok(())
}

/// Converts JSON Lines as if the lines were the items of one array.
pub(super) fn convert_lines(
    input: &mut Input<'_>,
    _: &Limits,
    output: &mut Output<'_>,
) -> Result<(), ConvertError> {
    let mut text = BufReader::new(decode_stream(input, output.declared_charset)?);
    let mut open = vec![Container::array(output.file.into_owned().into(), None)];
    let mut line = Vec::new();
    for number in 1.. {
        line.clear();
        match (text.by_ref().take(MAX_VALUE_BYTES as u64)).read_until(b'\n', &mut line)? {
            0 => break,
            MAX_VALUE_BYTES => {
                let cause = "this line is longer than the limit of 16 MiB";
                return Err(ConvertError::at(number, 1, cause));
            }
            _ if line.trim_ascii().is_empty() => {}
            _ => read(line.trim_ascii_end(), number, &mut open, output)?,
        }
    }
    output.warn_of_guess(text.get_ref().guess());
    Ok(())
}

fn read(
    text: impl Read,
    first_line: u64,
    open: &mut Vec<Container>,
    output: &mut Output<'_>,
) -> Result<(), ConvertError> {
    let mut parser = ReaderJsonParser::new(text);
    loop {
        let value = match parser
            .parse_next()
            .map_err(|error| syntax_error(error, first_line))?
        {
            JsonEvent::Eof => return Ok(()),
            JsonEvent::StartObject | JsonEvent::StartArray if open.len() == MAX_DEPTH => {
                return Err(ConvertError::too_deep());
            }
            JsonEvent::StartObject => {
                let node = new_node(open.last_mut(), output)?;
                open.push(Container::object(node));
                continue;
            }
            JsonEvent::StartArray => {
                let array = match open.last_mut() {
                    Some(object) if object.items.is_none() => {
                        Container::array(object.node.clone(), Some(object.property.clone()))
                    }
                    outer => Container::array(new_node(outer, output)?, None),
                };
                open.push(array);
                continue;
            }
            JsonEvent::EndObject | JsonEvent::EndArray => {
                open.pop();
                continue;
            }
            JsonEvent::ObjectKey(name) => {
                if name == "@context" && open.len() == 1 {
                    output.warn("it has a @context; to load it as JSON-LD, name it .jsonld");
                }
                if let Some(object) = open.last_mut() {
                    object.property = property(key::NAMESPACE, &name);
                }
                continue;
            }
            JsonEvent::Null => None,
            JsonEvent::Boolean(truth) => Some(Literal::from(truth)),
            JsonEvent::String(text) => Some(Literal::from(text.into_owned())),
            JsonEvent::Number(written) => Some(number(&written)),
        };
        match (open.last_mut(), value) {
            (Some(object), Some(value)) if object.items.is_none() => {
                output.add(&object.node, &object.property, &value)?;
            }
            (outer, Some(value)) => {
                let node = new_node(outer, output)?;
                output.add(&node, rdf::VALUE, &value)?;
            }
            (Some(outer), None) => outer.items = outer.items.map(|count| count + 1),
            (None, None) => {}
        }
    }
}

impl Container {
    fn object(node: NamedOrBlankNode) -> Self {
        Self {
            items: None,
            ..Self::array(node, None)
        }
    }

    /// The items of an array are attached to the enclosing object, with its key as the property.
    fn array(node: NamedOrBlankNode, key: Option<NamedNode>) -> Self {
        Self {
            node,
            property: key.unwrap_or_else(|| valise::ITEM.into_owned()),
            items: Some(0),
        }
    }
}

/// Creates the node for the next value in `outer`. The outermost value is the file itself.
fn new_node(
    outer: Option<&mut Container>,
    output: &mut Output<'_>,
) -> Result<NamedOrBlankNode, ConvertError> {
    let Some(outer) = outer else {
        return Ok(output.file.into_owned().into());
    };
    let node = output.blank_node();
    output.add(&outer.node, &outer.property, &node)?;
    if let Some(count) = &mut outer.items {
        *count += 1;
        output.add(&node, schema::POSITION, &Literal::from(*count))?;
    }
    Ok(node)
}

/// Gives a number the datatype that Turtle would give it, and keeps every digit.
fn number(written: &str) -> Literal {
    let datatype = match written {
        _ if written.contains(['e', 'E']) => xsd::DOUBLE,
        _ if written.contains('.') => xsd::DECIMAL,
        _ => xsd::INTEGER,
    };
    Literal::new_typed_literal(written, datatype)
}

fn syntax_error(error: JsonParseError, first_line: u64) -> ConvertError {
    match error {
        JsonParseError::Syntax(error) => {
            let start = error.location().start;
            ConvertError::at(first_line + start.line, start.column + 1, error.message())
        }
        JsonParseError::Io(error) if error.kind() == ErrorKind::OutOfMemory => {
            ConvertError::new("one value is longer than the limit of 16 MiB")
        }
        JsonParseError::Io(error) => error.into(),
    }
}
