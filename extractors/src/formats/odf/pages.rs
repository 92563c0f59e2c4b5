//! Finds the sheets of a spreadsheet, and the slides of a presentation or pages of a drawing.
//!
//! A body can be gigabytes of XML, so it is streamed, with entities left unexpanded.

use std::io::BufRead;

use quick_xml::events::{BytesStart, Event};
use quick_xml::{Reader, XmlVersion};

use crate::error::{Error, Result};
use crate::facts::Facts;
use crate::vocab::{schema, valise};
use oxrdf::Literal;

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Sheets,
    Slides,
}

pub(super) fn describe(content: impl BufRead, facts: &mut Facts<'_>) -> Result<()> {
    let mut body = Body {
        reader: Reader::from_reader(content),
        buffer: Vec::new(),
    };
    let Some(kind) = body.enter()? else {
        return Ok(());
    };
    let (element_name, fragment, class) = match kind {
        Kind::Sheets => ("table", "sheet", valise::SHEET),
        Kind::Slides => ("page", "slide", valise::SLIDE),
    };

    let mut file = facts.file();
    let mut count = 0_u64;
    while let Some(child) = body.next_child()? {
        if child.local_name().into_inner() == element_name {
            count += 1;
            let mut part = file.part(class, fragment, count);
            part.add_text(schema::NAME, attribute(&child, "name"));
        }
        body.skip(&child)?;
    }
    if kind == Kind::Slides && count > 0 {
        file.add(schema::NUMBER_OF_PAGES, [Literal::from(count)]);
    }
    Ok(())
}

pub(super) fn attribute(element: &BytesStart<'_>, name: &str) -> Option<String> {
    let found = element
        .attributes()
        .flatten()
        .find(|attribute| attribute.key.local_name().into_inner() == name)?;
    Some(
        found
            .normalized_value(XmlVersion::Implicit1_0)
            .ok()?
            .into_owned(),
    )
}

struct Body<R> {
    reader: Reader<R>,
    buffer: Vec<u8>,
}

impl<R: BufRead> Body<R> {
    /// Moves into the element that holds the sheets or slides, if the document has such.
    fn enter(&mut self) -> Result<Option<Kind>> {
        self.reader.config_mut().expand_empty_elements = true;
        let root = self
            .next_child()?
            .filter(|root| root.local_name().into_inner().starts_with("document"));
        let root = root.ok_or_else(|| Error::Malformed("not an OpenDocument file".into()))?;
        loop {
            match self.next_child()? {
                Some(child) if child.local_name().into_inner() == "body" => break,
                Some(child) => self.skip(&child)?,
                None => return Ok(None),
            }
        }
        // StarOffice names the kind on the root; OpenDocument wraps the content in it.
        let class = match attribute(&root, "class") {
            Some(class) => Some(class),
            None => self
                .next_child()?
                .map(|child| child.local_name().into_inner().to_owned()),
        };
        Ok(match class.as_deref() {
            Some("spreadsheet") => Some(Kind::Sheets),
            Some("presentation" | "drawing") => Some(Kind::Slides),
            _ => None,
        })
    }

    /// Moves into the next child, or with `None` out of the current element.
    fn next_child(&mut self) -> Result<Option<BytesStart<'static>>> {
        loop {
            self.buffer.clear();
            match self
                .reader
                .read_event_into(&mut self.buffer)
                .map_err(damaged)?
            {
                Event::Start(element) => return Ok(Some(element.into_owned())),
                Event::End(_) => return Ok(None),
                Event::Eof => return Err(damaged("unexpected end of file")),
                _ => {}
            }
        }
    }

    fn skip(&mut self, element: &BytesStart<'_>) -> Result<()> {
        self.reader
            .read_to_end_into(element.name(), &mut self.buffer)
            .map_err(damaged)?;
        Ok(())
    }
}

fn damaged(cause: impl std::fmt::Display) -> Error {
    Error::damaged("the document's body", cause)
}
