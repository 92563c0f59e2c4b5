//! Extracts the full text of a file for the search index. It is not published as triples.

use std::fmt::Display;
use std::io::{self, BufRead, Read, Seek};
use std::mem;
use std::panic::{AssertUnwindSafe, catch_unwind};

use quick_xml::events::Event;

use crate::error::{Error, Result};
use crate::input::{ContentReader, Input};
use crate::parts::{self, Part, Unpacker};
use crate::{Limits, formats};

const MAX_GAPS: usize = 5;

/// The text of a file, with a line for each paragraph where the format has those.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Body {
    pub text: String,
    /// The reason why the text is incomplete, if it is.
    pub message: Option<String>,
    /// The pages of a PDF that only OCR can read, counted from 1.
    pub scanned_pages: Vec<u32>,
}

/// Whether [`body`] reads files of this media type.
pub fn has_body(media_type: &str) -> bool {
    formats::body_reader(media_type).is_some()
}

/// Reads the text of a file of the type that [`extract`](crate::extract) reported.
///
/// ```
/// use std::io::Cursor;
///
/// let mut page = Cursor::new("<p>High <b>water</b><script>at(6)</script><p>Low water");
/// let body = valise_extractors::body(&mut page, "text/html", &Default::default())?;
/// assert_eq!(body.text, "High water\nLow water");
/// # Ok::<(), std::io::Error>(())
/// ```
///
/// # Errors
///
/// Only when reading the content fails. A malformed file gives what came before the damage.
pub fn body(
    content: &mut (impl Read + Seek),
    media_type: &str,
    limits: &Limits,
) -> io::Result<Body> {
    let Some(read) = formats::body_reader(media_type) else {
        return Ok(Body::default());
    };
    let mut input = Input::new(ContentReader::new(content)?);
    let mut writer = BodyWriter {
        media_type,
        limits,
        text: String::new(),
        is_full: false,
        gaps: Vec::new(),
        scanned_pages: Vec::new(),
        unpacker: Unpacker::default(),
    };
    writer.read(read, &mut input);
    if writer.is_full {
        writer.gaps.insert(
            0,
            format!(
                "only the first {} bytes of its text are searched",
                limits.body_bytes
            ),
        );
    } else if writer.unpacker.is_spent(limits) {
        writer.gaps.insert(0, parts::limit_message(limits));
    }
    input.into_inner().finish()?;
    writer.text.truncate(writer.text.trim_end().len());
    Ok(Body {
        text: writer.text,
        message: Some(writer.gaps.join("; ")).filter(|message| !message.is_empty()),
        scanned_pages: writer.scanned_pages,
    })
}

pub(crate) type BodyReader = fn(&mut Input<'_>, &mut BodyWriter<'_>) -> Result<()>;

/// Collects a file's text, up to [`Limits::body_bytes`].
pub(crate) struct BodyWriter<'a> {
    pub media_type: &'a str,
    pub limits: &'a Limits,
    text: String,
    pub is_full: bool,
    gaps: Vec<String>,
    pub scanned_pages: Vec<u32>,
    unpacker: Unpacker,
}

/// Lists, by local name, the elements that structure an XML format's text.
pub(crate) struct TextElements {
    /// Only text inside one of these elements is collected.
    pub within: &'static [&'static str],
    pub skipped: &'static [&'static str],
    pub line_ends: &'static [&'static str],
    /// The elements that separate words.
    pub spaces: &'static [&'static str],
}

impl BodyWriter<'_> {
    /// Records why some of the text is missing.
    pub fn note_gap(&mut self, cause: impl Display) {
        let gap = self.unpacker.locate(&cause.to_string());
        if self.gaps.len() < MAX_GAPS && !self.gaps.contains(&gap) {
            self.gaps.push(gap);
        }
    }

    /// Returns whether no further attachment or member will be read.
    pub fn is_done_with_parts(&self) -> bool {
        self.is_full || self.unpacker.is_spent(self.limits)
    }

    /// Appends the text of an attachment or an archive member.
    pub fn push_part(&mut self, part: Part<'_>) {
        if self.is_done_with_parts() {
            return;
        }
        let outer = (self.media_type, mem::take(&mut self.scanned_pages));
        self.unpacker.open.push(part.name.to_owned());
        match self.unpacker.unpack(part, self.limits, has_body) {
            Ok(Some(mut unpacked)) => {
                self.end_line();
                self.media_type = formats::known_type(&unpacked.media_type).unwrap_or_default();
                unpacked
                    .cut
                    .take()
                    .into_iter()
                    .for_each(|cut| self.note_gap(cut));
                if let Some((read, Ok(mut input))) =
                    formats::body_reader(&unpacked.media_type).map(|read| (read, unpacked.input()))
                {
                    self.read(read, &mut input);
                }
                self.end_line();
            }
            Ok(None) => {}
            Err(error) => self.note_gap(error),
        }
        if !self.scanned_pages.is_empty() {
            self.note_gap("it has scanned pages, which OCR reads only in a file of its own");
        }
        self.unpacker.open.pop();
        (self.media_type, self.scanned_pages) = outer;
    }

    fn read(&mut self, read: BodyReader, input: &mut Input<'_>) {
        match catch_unwind(AssertUnwindSafe(|| read(input, self))) {
            Ok(Err(error)) if !self.is_full => self.note_gap(error),
            Ok(_) => {}
            Err(_) => self.note_gap("the text extractor panicked on this file"),
        }
    }

    pub fn push(&mut self, text: &str) {
        let room = (self.limits.body_bytes as usize).saturating_sub(self.text.len());
        let fitting = &text[..text.floor_char_boundary(room)];
        if !self.is_full {
            let is_shown =
                |character: &char| !character.is_control() || matches!(character, '\n' | '\t');
            let text = fitting
                .replace("\r\n", "\n")
                .replace(['\r', '\u{b}', '\u{c}'], "\n");
            self.text.extend(text.chars().filter(is_shown));
        }
        self.is_full |= fitting.len() < text.len();
    }

    /// Appends text, and collapses each run of white space to one space.
    pub fn push_collapsed(&mut self, text: &str) {
        for (number, word) in text
            .split(|character: char| character.is_ascii_whitespace())
            .enumerate()
        {
            if number > 0 {
                self.space();
            }
            self.push(word);
        }
    }

    pub fn space(&mut self) {
        if self
            .text
            .ends_with(|character: char| !character.is_whitespace())
        {
            self.push(" ");
        }
    }

    pub fn end_line(&mut self) {
        self.text.truncate(self.text.trim_end_matches(' ').len());
        if self.text.ends_with(|character| character != '\n') {
            self.push("\n");
        }
    }

    /// Ends a printed line. If a word is hyphenated across the break, joins it instead.
    pub fn wrap_line_before(&mut self, next: &str) {
        self.text.truncate(self.text.trim_end_matches(' ').len());
        let goes_on = |word: &str| {
            (word.ends_with(char::is_uppercase) && next.starts_with(char::is_uppercase))
                || (word.ends_with(char::is_alphabetic) && next.starts_with(char::is_lowercase))
        };
        match self.text.strip_suffix(['-', '\u{2010}', '\u{ad}']) {
            Some(word) if goes_on(word) || self.text.ends_with('\u{ad}') => {
                self.text.pop();
            }
            _ => self.end_line(),
        }
    }

    /// Appends the text of an XML document. Entities that the document declares are not expanded.
    pub fn push_xml(&mut self, xml: impl BufRead, elements: &TextElements) -> Result<()> {
        let (mut reader, mut buffer) = (quick_xml::Reader::from_reader(xml), Vec::new());
        reader.config_mut().expand_empty_elements = true;
        let (mut within, mut skipped) = (0_usize, 0_usize);
        while !self.is_full {
            buffer.clear();
            let event = reader.read_event_into(&mut buffer);
            match event.map_err(|error| Error::damaged("its text", error))? {
                Event::Start(element) => {
                    let name = element.local_name().into_inner();
                    within += usize::from(elements.within.contains(&name));
                    skipped += usize::from(elements.skipped.contains(&name));
                    if elements.spaces.contains(&name) {
                        self.space();
                    }
                }
                Event::End(element) => {
                    let name = element.local_name().into_inner();
                    within = within.saturating_sub(elements.within.contains(&name).into());
                    skipped = skipped.saturating_sub(elements.skipped.contains(&name).into());
                    if elements.line_ends.contains(&name) {
                        self.end_line();
                    }
                }
                Event::Eof => break,
                _ if within == 0 || skipped > 0 => {}
                Event::Text(text) => self.push_collapsed(&text),
                Event::CData(text) => self.push_collapsed(&text),
                Event::GeneralRef(name) => {
                    let written = format!("&{};", &*name);
                    self.push(&quick_xml::escape::unescape(&written).unwrap_or(" ".into()));
                }
                _ => {}
            }
        }
        self.end_line();
        Ok(())
    }
}
