//! Reads the SPARQL Query Results JSON Format.

use json_event_parser::{JsonEvent, SliceJsonParser};
use valise_system::budget;

use super::{RawRow, RawTerm, ReadError, Visit, check_depth, malformed};

type Result<T> = std::result::Result<T, ReadError>;

struct Reader<'a>(SliceJsonParser<'a>);

pub fn read(bytes: &[u8], visit: Visit<'_>) -> Result<()> {
    let (mut reader, mut has_rows) = (Reader(SliceJsonParser::new(bytes)), false);
    let start = reader.next()?;
    reader.members(start, |reader, key, value| match key {
        "boolean" => Err(ReadError::Boolean),
        "results" => reader.members(value, |reader, key, value| {
            if key != "bindings" || value != JsonEvent::StartArray {
                return reader.skip(value);
            }
            has_rows = true;
            loop {
                match reader.next()? {
                    JsonEvent::EndArray => return Ok(()),
                    start => visit(reader.row(start, 0)?).map_err(ReadError::Stopped)?,
                }
            }
        }),
        _ => reader.skip(value),
    })?;
    // The parser rejects anything after the end, such as an error message.
    reader.next()?;
    has_rows
        .then_some(())
        .ok_or_else(|| malformed("there are no bindings"))
}

impl<'a> Reader<'a> {
    fn next(&mut self) -> Result<JsonEvent<'a>> {
        budget::tick()?;
        self.0.parse_next().map_err(malformed)
    }

    /// Visits each key of an object with the start of its value. `visit` must read the rest.
    fn members(
        &mut self,
        start: JsonEvent<'a>,
        mut visit: impl FnMut(&mut Self, &str, JsonEvent<'a>) -> Result<()>,
    ) -> Result<()> {
        if start != JsonEvent::StartObject {
            return Err(malformed("an object is missing"));
        }
        while let JsonEvent::ObjectKey(key) = self.next()? {
            let value = self.next()?;
            visit(self, &key, value)?;
        }
        Ok(())
    }

    fn row(&mut self, start: JsonEvent<'a>, depth: usize) -> Result<RawRow> {
        check_depth(depth)?;
        let mut row = Vec::new();
        self.members(start, |reader, name, start| {
            row.push((name.to_owned(), reader.term(start, depth)?));
            Ok(())
        })?;
        Ok(row)
    }

    fn term(&mut self, start: JsonEvent<'a>, depth: usize) -> Result<RawTerm> {
        let mut term = RawTerm::default();
        self.members(start, |reader, key, value| {
            match (key, value) {
                ("type", JsonEvent::String(text)) => term.kind = text.into(),
                ("value", JsonEvent::String(text) | JsonEvent::Number(text)) => {
                    term.value = text.into();
                }
                ("value", JsonEvent::Boolean(value)) => term.value = value.to_string(),
                ("value", start) => term.parts = reader.row(start, depth + 1)?,
                ("xml:lang", JsonEvent::String(text)) => term.language = Some(text.into()),
                ("its:dir", JsonEvent::String(text)) => term.direction = Some(text.into()),
                ("datatype", JsonEvent::String(text)) => term.datatype = Some(text.into()),
                (_, value) => reader.skip(value)?,
            }
            Ok(())
        })?;
        Ok(term)
    }

    fn skip(&mut self, mut event: JsonEvent<'a>) -> Result<()> {
        let mut depth = 0;
        loop {
            match event {
                JsonEvent::StartObject | JsonEvent::StartArray => depth += 1,
                JsonEvent::EndObject | JsonEvent::EndArray => depth -= 1,
                _ => {}
            }
            if depth == 0 {
                return Ok(());
            }
            event = self.next()?;
        }
    }
}
