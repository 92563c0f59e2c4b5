//! Any XML file as the RDF/XML parser needs it: in UTF-8, and with its entities in double quotes.
//! Every character keeps its line and column.

use std::io::{self, Cursor, Read};

use encoding_rs::{Encoding, UTF_8};
use encoding_rs_io::DecodeReaderBytesBuilder;
use quick_xml::Reader;
use quick_xml::events::Event;

use super::compression::start_of;

/// How much may come before the root element.
pub(super) const PROLOGUE_BYTES: u64 = 1 << 20;
const DECLARATION_BYTES: u64 = 256;

pub(super) fn xml_text(mut bytes: impl Read) -> io::Result<impl Read> {
    let start = start_of(&mut bytes, DECLARATION_BYTES)?;
    let declared = declared_encoding(&start);
    let mut decoder = DecodeReaderBytesBuilder::new();
    decoder
        .encoding(declared)
        .bom_override(true)
        .utf8_passthru(true)
        .strip_bom(true);
    let mut text = decoder.build(Cursor::new(start).chain(bytes));
    let mut prologue = start_of(&mut text, PROLOGUE_BYTES)?;
    mend(&mut prologue);
    Ok(Cursor::new(prologue).chain(text))
}

/// `None` for UTF-8, and for UTF-16, which a declaration that reads as ASCII cannot be in.
fn declared_encoding(start: &[u8]) -> Option<&'static Encoding> {
    let mut buffer = Vec::new();
    let Ok(Event::Decl(declaration)) = Reader::from_reader(start).read_event_into(&mut buffer)
    else {
        return None;
    };
    let encoding = Encoding::for_label(declaration.encoding()?.ok()?.as_bytes())?;
    Some(encoding).filter(|encoding| encoding.output_encoding() != UTF_8)
}

fn mend(prologue: &mut [u8]) {
    let original = prologue.to_vec();
    let (mut reader, mut buffer) = (Reader::from_reader(original.as_slice()), Vec::new());
    loop {
        let start = reader.buffer_position() as usize;
        let event = reader.read_event_into(&mut buffer);
        let markup = &mut prologue[start..reader.buffer_position() as usize];
        match event {
            // It may name an encoding that the text is no longer in.
            Ok(Event::Decl(_)) => {
                markup
                    .iter_mut()
                    .filter(|it| !it.is_ascii_whitespace())
                    .for_each(|it| *it = b' ');
            }
            Ok(Event::DocType(_)) => requote(markup),
            Ok(Event::Text(_) | Event::Comment(_) | Event::PI(_)) => {}
            _ => return,
        }
    }
}

fn requote(doctype: &mut [u8]) {
    let declarations = doctype.split_mut(|byte| *byte == b'<');
    for entity in declarations.filter(|it| it.starts_with(b"!ENTITY") && !it.contains(&b'"')) {
        entity
            .iter_mut()
            .filter(|byte| **byte == b'\'')
            .for_each(|byte| *byte = b'"');
    }
}
