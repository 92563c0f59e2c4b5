//! What the RDF/XML parser does not check: that the file is whole, and that its entities stay
//! within bounds.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, BufReader};

use quick_xml::Reader;
use quick_xml::events::Event;
use valise_extractors::Limits;

use super::parse::{Fault, size_of};
use super::xml_text::xml_text;

pub(super) fn check_xml(content: &File, limits: &Limits) -> io::Result<Option<Fault>> {
    let allowed = size_of(content)?
        .saturating_mul(limits.entity_ratio)
        .max(limits.entity_floor);
    let mut reader = Reader::from_reader(BufReader::new(xml_text(content)?));
    let (mut buffer, mut entities) = (Vec::new(), Entities::default());
    let (mut open_elements, mut has_root) = (0_u64, false);
    let cause = loop {
        buffer.clear();
        match reader.read_event_into(&mut buffer) {
            Ok(Event::DocType(declarations)) => entities.declare(&declarations),
            Ok(Event::GeneralRef(name)) => entities.expand(&format!("&{};", &*name)),
            Ok(Event::Empty(element)) => {
                has_root = true;
                entities.expand(element.attributes_raw());
            }
            Ok(Event::Start(element)) => {
                has_root = true;
                open_elements += 1;
                entities.expand(element.attributes_raw());
            }
            Ok(Event::End(_)) => open_elements = open_elements.saturating_sub(1),
            Ok(Event::Eof) if open_elements > 0 => {
                break "the file ends inside an element; was it cut short?".to_owned();
            }
            Ok(Event::Eof) if !has_root => {
                return Fault::at_offset("there is no XML element in it".to_owned(), content, 0);
            }
            Ok(Event::Eof) => return Ok(None),
            Ok(_) => {}
            Err(quick_xml::Error::Io(error)) => return Err(io::Error::new(error.kind(), error)),
            Err(quick_xml::Error::Encoding(_)) => {
                break "it is not UTF-8, and declares no other encoding".to_owned();
            }
            Err(error) => {
                return Fault::at_offset(error.to_string(), content, reader.error_position());
            }
        }
        if entities.expanded > allowed {
            break format!(
                "its entities expand past the limit of {} times the file's size",
                limits.entity_ratio
            );
        }
    };
    Fault::at_offset(cause, content, reader.buffer_position())
}

/// Adds up what entities would expand to, without expanding them.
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
