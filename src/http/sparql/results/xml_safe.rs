//! Filters out the characters that XML does not allow even when escaped. A single one would make
//! the whole result unparsable.

use std::io::{self, Write};

/// A writer that replaces those characters with U+FFFD if `is_xml` is set.
pub struct XmlSafe<W> {
    pub output: W,
    pub is_xml: bool,
}

impl<W: Write> Write for XmlSafe<W> {
    /// Relies on the serializers never splitting a character across writes.
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match self.is_xml.then(|| str::from_utf8(bytes)) {
            Some(Ok(text)) if text.contains(is_forbidden) => {
                let safe = text.replace(is_forbidden, "\u{FFFD}");
                self.output.write_all(safe.as_bytes())?;
            }
            _ => self.output.write_all(bytes)?,
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.output.flush()
    }
}

fn is_forbidden(character: char) -> bool {
    !matches!(character, '\t' | '\n' | '\r' | ' '..='\u{FFFD}' | '\u{10000}'..)
}
