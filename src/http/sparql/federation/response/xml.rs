//! Reads the SPARQL Query Results XML Format.

use quick_xml::XmlVersion;
use quick_xml::escape::unescape;
use quick_xml::events::{BytesStart, Event};
use valise_system::budget;

use super::{RawRow, RawTerm, ReadError, Visit, check_depth, malformed};

type Result<T> = std::result::Result<T, ReadError>;

struct Reader<'a>(quick_xml::Reader<&'a [u8]>);

pub fn read(bytes: &[u8], visit: Visit<'_>) -> Result<()> {
    let mut reader = Reader(quick_xml::Reader::from_reader(bytes));
    reader.0.config_mut().expand_empty_elements = true;
    let mut has_rows = false;
    // This enters the root element.
    reader.child()?;
    while let Some(section) = reader.child()? {
        match section.local_name().into_inner() {
            "boolean" => return Err(ReadError::Boolean),
            "results" => {
                has_rows = true;
                while reader.child()?.is_some() {
                    visit(reader.row(0)?).map_err(ReadError::Stopped)?;
                }
            }
            _ => _ = reader.0.read_to_end(section.name()).map_err(malformed)?,
        }
    }
    has_rows
        .then_some(())
        .ok_or_else(|| malformed("there is no results element"))
}

impl<'a> Reader<'a> {
    fn next(&mut self) -> Result<Event<'a>> {
        budget::tick()?;
        match self.0.read_event().map_err(malformed)? {
            Event::Eof => Err(malformed("the document ends too early")),
            event => Ok(event),
        }
    }

    /// Enters the next child of the current element, or leaves that element if there is none.
    fn child(&mut self) -> Result<Option<BytesStart<'a>>> {
        loop {
            match self.next()? {
                Event::Start(element) => return Ok(Some(element)),
                Event::End(_) => return Ok(None),
                _ => {}
            }
        }
    }

    /// Reads the children of `result` or of `triple`, each of which wraps a term.
    fn row(&mut self, depth: usize) -> Result<RawRow> {
        check_depth(depth)?;
        let mut row = Vec::new();
        while let Some(wrapper) = self.child()? {
            let name = attribute(&wrapper, "name")?;
            let name = name.unwrap_or_else(|| wrapper.local_name().into_inner().to_owned());
            while let Some(element) = self.child()? {
                row.push((name.clone(), self.term(&element, depth)?));
            }
        }
        Ok(row)
    }

    fn term(&mut self, element: &BytesStart<'_>, depth: usize) -> Result<RawTerm> {
        let mut term = RawTerm {
            kind: element.local_name().into_inner().to_owned(),
            language: attribute(element, "lang")?,
            direction: attribute(element, "dir")?,
            datatype: attribute(element, "datatype")?,
            ..RawTerm::default()
        };
        match term.kind.as_str() {
            "triple" => term.parts = self.row(depth + 1)?,
            "literal" => term.value = self.text()?,
            _ => term.value = self.text()?.trim().to_owned(),
        }
        Ok(term)
    }

    fn text(&mut self) -> Result<String> {
        let mut text = String::new();
        loop {
            match self.next()? {
                Event::Text(part) => text.push_str(&part.xml10_content()),
                Event::CData(part) => text.push_str(&part.xml10_content()),
                Event::GeneralRef(name) => {
                    let reference = format!("&{};", name.xml10_content());
                    text.push_str(&unescape(&reference).map_err(malformed)?);
                }
                Event::Start(_) => return Err(malformed("a term contains an element")),
                Event::End(_) => return Ok(text),
                _ => {}
            }
        }
    }
}

fn attribute(element: &BytesStart<'_>, local_name: &str) -> Result<Option<String>> {
    for attribute in element.attributes() {
        let attribute = attribute.map_err(malformed)?;
        if attribute.key.local_name().into_inner() == local_name {
            let value = attribute.normalized_value(XmlVersion::Implicit1_0);
            return Ok(Some(value.map_err(malformed)?.into_owned()));
        }
    }
    Ok(None)
}
