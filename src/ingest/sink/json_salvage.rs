//! Reads JSON up to its first syntax error, and then closes what is open. The JSON-LD parser emits
//! nothing of an object before its end.

use std::io::{self, Read};

use json_event_parser::{JsonEvent, JsonParseError, ReaderJsonParser, WriterJsonSerializer};
use valise_rdf::outcome::TextPosition;

use super::error::{LoadError, ReadError};

pub(super) struct Salvaged<R: Read> {
    parser: ReaderJsonParser<R>,
    /// The bracket that closes each open array and object.
    closers: Vec<u8>,
    /// What comes before the next value: a comma, a key or both. It is dropped if no value follows.
    lead: Vec<u8>,
    output: io::Cursor<Vec<u8>>,
    has_ended: bool,
    pub fault: Option<ReadError>,
}

impl<R: Read> Salvaged<R> {
    pub fn new(text: R) -> Self {
        Self {
            parser: ReaderJsonParser::new(text),
            closers: Vec::new(),
            lead: Vec::new(),
            output: <_>::default(),
            has_ended: false,
            fault: None,
        }
    }

    fn copy_event(&mut self) -> io::Result<()> {
        let output = self.output.get_mut();
        match self.parser.parse_next() {
            Ok(JsonEvent::Eof) => self.has_ended = true,
            Ok(JsonEvent::ObjectKey(key)) => {
                WriterJsonSerializer::new(&mut self.lead)
                    .serialize_event(JsonEvent::String(key))?;
                self.lead.push(b':');
            }
            Ok(event @ (JsonEvent::StartArray | JsonEvent::StartObject)) => {
                let brackets = if event == JsonEvent::StartArray {
                    b"[]"
                } else {
                    b"{}"
                };
                output.extend(self.lead.drain(..).chain([brackets[0]]));
                self.closers.push(brackets[1]);
            }
            Ok(event) => {
                match event {
                    JsonEvent::EndArray | JsonEvent::EndObject => output.extend(self.closers.pop()),
                    value => {
                        output.append(&mut self.lead);
                        WriterJsonSerializer::new(output).serialize_event(value)?;
                    }
                }
                self.lead.clear();
                self.lead.push(b',');
            }
            Err(error) => {
                output.extend(self.closers.drain(..).rev());
                self.has_ended = true;
                self.fault = Some(match error {
                    JsonParseError::Io(error) => error.into(),
                    JsonParseError::Syntax(error) => {
                        let start = error.location().start;
                        LoadError::new(error.message())
                            .at(TextPosition {
                                line: start.line + 1,
                                column: start.column + 1,
                            })
                            .into()
                    }
                });
            }
        }
        Ok(())
    }
}

impl<R: Read> Read for Salvaged<R> {
    fn read(&mut self, bytes: &mut [u8]) -> io::Result<usize> {
        if self.output.position() == self.output.get_ref().len() as u64 {
            self.output = <_>::default();
            while !self.has_ended && self.output.get_ref().len() < bytes.len() {
                self.copy_event()?;
            }
        }
        self.output.read(bytes)
    }
}
