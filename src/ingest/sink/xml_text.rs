//! Normalizes XML for the RDF/XML parser: it is converted to UTF-8, and entity values get double
//! quotes. Every character keeps its line and column.

use std::io::{self, Cursor, Read};

use quick_xml::Reader;
use quick_xml::events::Event;
use valise_extractors::encoding::{UTF_8, decode_stream};
use valise_extractors::xml_encoding;

use super::compression::read_prefix;

/// The maximum size of what precedes the root element.
pub(super) const PROLOGUE_BYTES: u64 = 1 << 20;
const DECLARATION_BYTES: u64 = 256;

pub(super) fn xml_text(mut bytes: impl Read) -> io::Result<impl Read> {
    let start = read_prefix(&mut bytes, DECLARATION_BYTES)?;
    let label = xml_encoding(&start).or(UTF_8);
    let mut text = decode_stream(Cursor::new(start).chain(bytes), label)?;
    let mut prologue = read_prefix(&mut text, PROLOGUE_BYTES)?;
    normalize_prologue(&mut prologue);
    Ok(Cursor::new(prologue).chain(text))
}

fn normalize_prologue(prologue: &mut [u8]) {
    let original = prologue.to_vec();
    let (mut reader, mut buffer) = (Reader::from_reader(original.as_slice()), Vec::new());
    loop {
        let start = reader.buffer_position() as usize;
        let event = reader.read_event_into(&mut buffer);
        let markup = &mut prologue[start..reader.buffer_position() as usize];
        match event {
            // Blank out the declaration, which may name an encoding that the text is no longer in.
            Ok(Event::Decl(_)) => {
                markup
                    .iter_mut()
                    .filter(|byte| !byte.is_ascii_whitespace())
                    .for_each(|byte| *byte = b' ');
            }
            Ok(Event::DocType(_)) => requote(markup),
            Ok(Event::Text(_) | Event::Comment(_) | Event::PI(_)) => {}
            _ => return,
        }
    }
}

fn requote(doctype: &mut [u8]) {
    let declarations = doctype.split_mut(|byte| *byte == b'<');
    for entity in
        declarations.filter(|markup| markup.starts_with(b"!ENTITY") && !markup.contains(&b'"'))
    {
        entity
            .iter_mut()
            .filter(|byte| **byte == b'\'')
            .for_each(|byte| *byte = b'"');
    }
}
