//! Checks what the RDF/XML parser does not: that the file is complete, and that entity expansion
//! stays within its limit.

use std::collections::HashMap;
use std::io::{self, BufRead, BufReader, Read};

use language_tags::LanguageTag;
use quick_xml::Reader;
use quick_xml::events::{BytesStart, Event};
use valise_extractors::Limits;

use super::content::Content;
use super::error::{LoadError, PositionTracker, ReadError, Result};
use super::hints;
use super::xml_text::xml_text;

#[derive(Default)]
pub(super) struct Findings {
    pub has_bad_language: bool,
    /// Why the XML is malformed, and at which offset.
    pub fault: Option<(String, u64)>,
    /// How much of the text is safe to parse.
    pub sound_bytes: u64,
}

pub(super) fn check_xml(content: &mut Content<'_>, limits: &Limits) -> Result<Findings> {
    let stored_size = content.size;
    let mut reader = Reader::from_reader(BufReader::new(xml_text(content.open()?)?));
    let (mut buffer, mut entities) = (Vec::new(), Entities::default());
    let (mut open_elements, mut has_root, mut findings) = (0_u64, false, Findings::default());
    let (mut is_refused, mut checked) = (false, 0);
    let (cause, offset) = loop {
        buffer.clear();
        let event = reader.read_event_into(&mut buffer);
        let here = reader.buffer_position();
        open_elements += u64::from(matches!(event, Ok(Event::Start(_))));
        match event {
            Ok(Event::DocType(declarations)) => entities.declare(&declarations),
            Ok(Event::GeneralRef(name)) => entities.expand(&format!("&{};", &*name)),
            Ok(Event::Start(root)) if !has_root && is_owl_xml(&root) => {
                is_refused = true;
                break (format!("it is OWL/XML; {}", hints::OTHER_OWL), here);
            }
            Ok(Event::Start(element) | Event::Empty(element)) => {
                has_root = true;
                entities.expand(element.attributes_raw());
                findings.has_bad_language |= has_bad_language(&element);
            }
            Ok(Event::End(_)) => open_elements = open_elements.saturating_sub(1),
            Ok(Event::Eof) if open_elements > 0 => {
                break (
                    "the file ends inside an element; was it cut short?".into(),
                    here,
                );
            }
            Ok(Event::Eof) if !has_root => break ("there is no XML element in it".into(), 0),
            Ok(Event::Eof) => {
                return Ok(Findings {
                    sound_bytes: u64::MAX,
                    ..findings
                });
            }
            Ok(_) => {}
            Err(quick_xml::Error::Io(error)) => {
                return Err(io::Error::new(error.kind(), error).into());
            }
            Err(quick_xml::Error::Encoding(_)) => {
                break (
                    "it is not UTF-8, and declares no other encoding".into(),
                    here,
                );
            }
            Err(error) => break (error.to_string(), reader.error_position()),
        }
        // The real size of a compressed file is known only as it is read.
        let (size, ratio) = (stored_size.max(here), limits.entity_ratio);
        if entities.expanded > size.saturating_mul(ratio).max(limits.entity_floor) {
            let cause =
                format!("its entities expand past the limit of {ratio} times the file's size");
            is_refused = true;
            break (cause, here);
        }
        checked = here;
    };
    drop(reader);
    match is_refused {
        true => Err(error_at(cause, content, offset)),
        false => Ok(Findings {
            fault: Some((cause, offset)),
            sound_bytes: checked,
            ..findings
        }),
    }
}

/// Builds an error with the line and column of `offset`, since the parsers report only byte
/// offsets.
pub(super) fn error_at(cause: impl ToString, content: &mut Content<'_>, offset: u64) -> ReadError {
    let mut place = || {
        let mut before = BufReader::new(xml_text(content.open()?)?.take(offset));
        let mut position = PositionTracker::START;
        while let bytes @ [_, ..] = before.fill_buf()? {
            let length = bytes.len();
            position = position.after(bytes);
            before.consume(length);
        }
        io::Result::Ok(position.place)
    };
    place().map_or_else(ReadError::from, |place| {
        LoadError::new(cause).at(place).into()
    })
}

/// Detects OWL/XML. RDF/XML may also have `owl:Ontology` as its root, but then has `rdf:about`.
fn is_owl_xml(root: &BytesStart<'_>) -> bool {
    let attributes = root.attributes_raw();
    root.local_name().into_inner() == "Ontology"
        && (attributes.contains("ontologyIRI") || !attributes.contains(":about"))
}

fn has_bad_language(element: &BytesStart<'_>) -> bool {
    element.attributes_raw().contains("xml:lang")
        && matches!(element.try_get_attribute("xml:lang"),
            Ok(Some(tag)) if LanguageTag::parse(&tag.value).is_err())
}

/// Adds up the size that entities would expand to, without expanding them.
#[derive(Default)]
struct Entities {
    sizes: HashMap<String, u64>,
    expanded: u64,
}

impl Entities {
    fn declare(&mut self, declarations: &str) {
        for declaration in declarations.split("<!ENTITY").skip(1) {
            let declaration = declaration
                .trim_start()
                .trim_start_matches('%')
                .trim_start();
            let Some((name, value)) = declaration.split_once(char::is_whitespace) else {
                continue;
            };
            let value = value.split('<').next().unwrap_or_default();
            let size = self
                .size_of_references(value)
                .saturating_add(value.len() as u64);
            self.sizes.insert(name.to_owned(), size);
            self.expanded = self.expanded.saturating_add(size);
        }
    }

    fn expand(&mut self, text: &str) {
        self.expanded = self.expanded.saturating_add(self.size_of_references(text));
    }

    fn size_of_references(&self, text: &str) -> u64 {
        let names = text
            .split('&')
            .skip(1)
            .filter_map(|rest| Some(rest.split_once(';')?.0));
        names
            .filter_map(|name| self.sizes.get(name))
            .fold(0, |sum, size| sum.saturating_add(*size))
    }
}
