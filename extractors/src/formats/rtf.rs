//! Rich Text Format: its text, and the fields of its `\info` group.
//!
//! The RTF crates ignore the code pages of fonts, and so garble all text but Western European.

use std::collections::HashMap;
use std::mem;

use oxrdf::NamedNodeRef;

use super::{Descriptor, Extractor};
use crate::body::{BodyReader, BodyWriter};
use crate::date_value::DateValue;
use crate::error::{Error, Result};
use crate::facts::Facts;
use crate::input::{Input, read_all};
use crate::vocab::{dc, schema, valise};
use crate::{Limits, encoding, value};

const MEDIA_TYPE: &str = "application/rtf";
const SIGNATURE: &[u8] = b"{\\rtf";
const MAX_DEPTH: usize = 10_000;

const FIELDS: &[(&str, NamedNodeRef<'_>)] = &[
    ("title", dc::TITLE),
    ("subject", schema::ABOUT),
    ("author", dc::CREATOR),
    ("keywords", dc::SUBJECT),
    ("doccomm", dc::DESCRIPTION),
    ("company", dc::PUBLISHER),
    ("generator", valise::GENERATOR),
    ("creatim", schema::DATE_CREATED),
    ("revtim", schema::DATE_MODIFIED),
];
const DATE_PARTS: [&str; 5] = ["yr", "mo", "dy", "hr", "min"];
/// Groups that hold no text for the reader, although they are not marked `\*`.
const HIDDEN: &[&str] = &[
    "fonttbl",
    "colortbl",
    "stylesheet",
    "info",
    "pict",
    "fldinst",
    "listtext",
    "pntext",
    "sn",
    "sv",
    "nonshppict",
    "shprslt",
    "deleted",
];
/// Groups that hold text beside the main text, even if they are marked `\*`.
const SHOWN: &[&str] = &[
    "annotation",
    "footnote",
    "shpinst",
    "shptxt",
    "do",
    "header",
    "headerl",
    "headerr",
    "headerf",
    "footer",
    "footerl",
    "footerr",
    "footerf",
];
/// The code page for each `\fcharset`.
const CHARSETS: &[(i32, u16)] = &[
    (0, 1252),
    (77, 10000),
    (128, 932),
    (129, 949),
    (134, 936),
    (136, 950),
    (161, 1253),
    (162, 1254),
    (163, 1258),
    (177, 1255),
    (178, 1256),
    (186, 1257),
    (204, 1251),
    (222, 874),
    (238, 1250),
];
const SYMBOLS: &[(&str, &str)] = &[
    ("par", "\n"),
    ("line", "\n"),
    ("row", "\n"),
    ("sect", "\n"),
    ("page", "\n"),
    ("cell", "\t"),
    ("nestcell", "\t"),
    ("tab", "\t"),
    ("emdash", "—"),
    ("endash", "–"),
    ("bullet", "•"),
    ("lquote", "‘"),
    ("rquote", "’"),
    ("ldblquote", "“"),
    ("rdblquote", "”"),
    ("emspace", " "),
    ("enspace", " "),
];

pub(super) struct Rtf;

impl Extractor for Rtf {
    fn descriptor(&self) -> Descriptor {
        Descriptor {
            name: "rtf",
            version: 1,
            media_types: &[MEDIA_TYPE, "text/rtf"],
        }
    }

    fn detect_signature(&self, head: &[u8], _: Option<&'static str>) -> Option<&'static str> {
        head.starts_with(SIGNATURE).then_some(MEDIA_TYPE)
    }

    fn body_reader(&self) -> Option<BodyReader> {
        Some(|input, writer| push_text(&read_all(input)?, writer))
    }

    fn extract(&self, input: &mut Input<'_>, _: &Limits, facts: &mut Facts<'_>) -> Result<()> {
        let (mut parser, mut file) = (Parser::default(), facts.file());
        let read = parser.read(&read_all(input)?);
        for (index, (_, term)) in FIELDS.iter().enumerate() {
            let text = parser
                .texts
                .get(&Target::Field(index))
                .map(|text| String::from_utf16_lossy(text));
            match (*term, parser.dates.get(&index)) {
                (_, Some([year, month, day, hour, minute])) => file.add(
                    *term,
                    DateValue::parse(&format!(
                        "{year:04}-{month:02}-{day:02}T{hour:02}:{minute:02}"
                    )),
                ),
                (dc::SUBJECT, _) => file.add_text(*term, value::keywords(text.as_deref())),
                _ => file.add_text(
                    *term,
                    text.as_deref()
                        .map(|text| text.trim().trim_end_matches(';')),
                ),
            }
        }
        read
    }
}

pub(super) fn push_text(bytes: &[u8], writer: &mut BodyWriter<'_>) -> Result<()> {
    let mut parser = Parser::default();
    let read = parser.read(bytes);
    writer.push(&String::from_utf16_lossy(
        parser.texts.entry(Target::Body).or_default(),
    ));
    read
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
enum Target {
    #[default]
    Body,
    /// An index into [`FIELDS`].
    Field(usize),
    Nothing,
}

#[derive(Clone, Copy, Default)]
struct Group {
    target: Target,
    font: i32,
    /// The depth at which the innermost header, note or text box began.
    aside_depth: usize,
    /// How many bytes follow each `\u` for older readers, if not one.
    fallback: Option<usize>,
}

#[derive(Default)]
struct Parser {
    group: Group,
    outer: Vec<Group>,
    /// In UTF-16, since `\u` gives each half of a surrogate pair by itself.
    texts: HashMap<Target, Vec<u16>>,
    dates: HashMap<usize, [i32; 5]>,
    code_page: Option<u16>,
    default_font: i32,
    font_code_pages: HashMap<i32, u16>,
    /// Bytes that are not decoded yet, since a character may take two.
    pending: Vec<u8>,
    to_skip: usize,
    is_starred: bool,
}

impl Parser {
    fn read(&mut self, mut rest: &[u8]) -> Result<()> {
        if !rest.starts_with(SIGNATURE) {
            return Err(Error::Malformed("not RTF: it has no signature".into()));
        }
        while let Some(&byte) = rest.split_off_first() {
            match byte {
                b'{' if self.outer.len() == MAX_DEPTH => {
                    return Err(Error::Malformed(format!(
                        "groups are nested more than {MAX_DEPTH} deep"
                    )));
                }
                b'{' => self.outer.push(self.group),
                b'}' => {
                    self.flush();
                    if self.group.aside_depth == self.outer.len() {
                        self.push("\n".encode_utf16());
                    }
                    (self.group, self.to_skip) = (self.outer.pop().unwrap_or_default(), 0);
                    if self.outer.is_empty() {
                        return Ok(());
                    }
                }
                b'\\' => self.control(&mut rest),
                b'\r' | b'\n' => {}
                _ => self.byte(byte),
            }
        }
        self.flush();
        Err(Error::Malformed("the file is truncated".into()))
    }

    fn control(&mut self, rest: &mut &[u8]) {
        let word = take_while(rest, u8::is_ascii_alphabetic);
        if word.is_empty() {
            return match rest.split_off_first() {
                Some(b'\'') => {
                    let digits = rest
                        .split_off(..2)
                        .and_then(|digits| str::from_utf8(digits).ok());
                    self.byte(
                        digits
                            .and_then(|digits| u8::from_str_radix(digits, 16).ok())
                            .unwrap_or(b'?'),
                    );
                }
                Some(b'*') => self.is_starred = true,
                Some(b'~') => self.byte(b' '),
                Some(b'_') => self.byte(b'-'),
                Some(b'\r' | b'\n') => self.byte(b'\n'),
                Some(&byte @ (b'\\' | b'{' | b'}')) => self.byte(byte),
                _ => {}
            };
        }
        let is_negative =
            matches!(rest, [b'-', b'0'..=b'9', ..]) && rest.split_off_first().is_some();
        let number = take_while(rest, u8::is_ascii_digit)
            .parse()
            .ok()
            .map(|number: i32| if is_negative { -number } else { number });
        *rest = rest.strip_prefix(b" ").unwrap_or(rest);
        self.flush();
        let is_starred = mem::take(&mut self.is_starred);
        match (word, number) {
            ("bin", Some(length @ 0..)) => *rest = rest.get(length as usize..).unwrap_or_default(),
            ("u", Some(unit)) => {
                self.push([unit as u16]);
                self.to_skip = self.group.fallback.unwrap_or(1);
            }
            ("uc", Some(count @ 0..)) => self.group.fallback = Some(count as usize),
            ("ansicpg", Some(page)) => self.code_page = Some(page as u16),
            ("deff", Some(font)) => (self.default_font, self.group.font) = (font, font),
            ("plain", _) => self.group.font = self.default_font,
            ("f", Some(font)) => self.group.font = font,
            ("fcharset", Some(charset)) => {
                let page = CHARSETS.iter().find(|known| known.0 == charset);
                self.font_code_pages
                    .extend(page.map(|(_, page)| (self.group.font, *page)));
            }
            ("deleted", Some(0)) => self.group.target = Target::Body,
            _ if let Some(index) = FIELDS.iter().position(|field| field.0 == word) => {
                self.group.target = Target::Field(index)
            }
            (_, Some(number))
                if let Target::Field(index) = self.group.target
                    && let Some(part) = DATE_PARTS.iter().position(|part| *part == word) =>
            {
                self.dates.entry(index).or_default()[part] = number;
            }
            _ if SHOWN.contains(&word) => {
                self.group.aside_depth = self.outer.len();
                self.push("\n".encode_utf16());
            }
            _ if is_starred || HIDDEN.contains(&word) => self.group.target = Target::Nothing,
            _ if let Some((_, text)) = SYMBOLS.iter().find(|symbol| symbol.0 == word) => {
                self.push(text.encode_utf16())
            }
            _ => {}
        }
    }

    fn byte(&mut self, byte: u8) {
        match self.to_skip.checked_sub(1) {
            Some(left) => self.to_skip = left,
            None if self.group.target == Target::Nothing => {}
            None => self.pending.push(byte),
        }
    }

    fn flush(&mut self) {
        if self.pending.is_empty() {
            return;
        }
        let page = self
            .font_code_pages
            .get(&self.group.font)
            .copied()
            .or(self.code_page);
        let label = codepage::to_encoding_no_replacement(page.unwrap_or(1252))
            .map(encoding_rs::Encoding::name);
        let bytes = mem::take(&mut self.pending);
        self.push(encoding::decode(&bytes, label).text.encode_utf16());
    }

    fn push(&mut self, units: impl IntoIterator<Item = u16>) {
        if self.group.target != Target::Nothing {
            self.texts
                .entry(self.group.target)
                .or_default()
                .extend(units);
        }
    }
}

/// Takes the ASCII characters of a kind from the start.
fn take_while<'a>(rest: &mut &'a [u8], is_wanted: fn(&u8) -> bool) -> &'a str {
    let length = rest.iter().take_while(|byte| is_wanted(byte)).count();
    rest.split_off(..length)
        .and_then(|taken| str::from_utf8(taken).ok())
        .unwrap_or_default()
}
