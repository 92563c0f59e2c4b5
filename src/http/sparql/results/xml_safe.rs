//! Filters out the characters that XML does not allow even when escaped. A single one would make
//! the whole result unparsable.

use std::io::{self, Write};

use super::output::Output;

const WARNING: &str =
    "characters that XML does not allow were replaced with U+FFFD; other formats keep them";

/// A writer that replaces those characters with U+FFFD if `is_xml` is set.
pub struct XmlSafe<'a> {
    pub output: &'a mut Output,
    pub is_xml: bool,
}

impl Write for XmlSafe<'_> {
    /// Relies on the serializers never splitting a character across writes.
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match self.is_xml.then(|| str::from_utf8(bytes)) {
            Some(Ok(text)) if text.contains(is_forbidden) => {
                if self
                    .output
                    .warnings
                    .last()
                    .is_none_or(|last| last != WARNING)
                {
                    self.output.warnings.push(WARNING.to_owned());
                }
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
