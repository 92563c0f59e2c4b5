//! The text on a PDF's pages, in the order in which it is drawn.
//!
//! A PDF need not contain spaces or line breaks. They are inferred from the gap between each string
//! and the end of the previous one, which is computed from glyph widths.

use std::collections::HashMap;
use std::rc::Rc;

use lopdf::content::Content;
use lopdf::{Dictionary, Document, Encoding, Object, ObjectId};

use super::{convert_error, dictionary, load, unpack_limit};
use crate::body::BodyWriter;
use crate::error::{Error, Result};
use crate::input::{Input, read_all};

/// A gap of this many ems separates words. Kerning is smaller.
const WORD_GAP: f32 = 0.15;
const LINE_GAP: f32 = 0.5;
/// The glyph width, in thousandths of an em, for a font that specifies none.
const DEFAULT_WIDTH: f32 = 500.0;
const MAX_FORM_DEPTH: usize = 8;

struct Font<'a> {
    encoding: Encoding<'a>,
    /// The length of each character code in bytes.
    bytes: usize,
    widths: HashMap<i64, f32>,
    default_width: f32,
}

struct TextInterpreter<'a, 'w, 'l> {
    document: &'a Document,
    limit: usize,
    writer: &'w mut BodyWriter<'l>,
    fonts: HashMap<*const Dictionary, Option<Rc<Font<'a>>>>,
    font: Option<Rc<Font<'a>>>,
    size: f32,
    letter_spacing: f32,
    /// The text matrix at the start of the line. `advance` is the distance moved along the line.
    line: [f32; 6],
    advance: f32,
    /// The position at which the previous string ended.
    end: (f32, f32),
    last_codes: Vec<u8>,
    has_unreadable_text: bool,
}

pub(super) fn read(input: &mut Input<'_>, writer: &mut BodyWriter<'_>) -> Result<()> {
    let bytes = read_all(input)?;
    let document = load(&bytes, writer.limits, drop_images)?;
    let mut interpreter = TextInterpreter {
        document: &document,
        limit: unpack_limit(&bytes, writer.limits),
        writer,
        fonts: HashMap::new(),
        font: None,
        size: 1.0,
        letter_spacing: 0.0,
        line: IDENTITY,
        advance: 0.0,
        end: (0.0, 0.0),
        last_codes: Vec::new(),
        has_unreadable_text: false,
    };
    for page in document.page_iter() {
        let content = document.get_page_content_with_limit(page, interpreter.limit);
        let (own, inherited) = document.get_page_resources(page).unwrap_or_default();
        let inherited = inherited
            .iter()
            .filter_map(|id| document.get_dictionary(*id).ok());
        interpreter.draw(
            &content.map_err(convert_error)?,
            &Vec::from_iter(own.into_iter().chain(inherited)),
            0,
        );
        interpreter.writer.end_line();
        if interpreter.writer.is_full {
            break;
        }
    }
    match interpreter.has_unreadable_text {
        true => Err(Error::Malformed(
            "some text is in a font that has no Unicode mapping".into(),
        )),
        false => Ok(()),
    }
}

const IDENTITY: [f32; 6] = [1.0, 0.0, 0.0, 1.0, 0.0, 0.0];

fn drop_images(id: ObjectId, object: &mut Object) -> Option<(ObjectId, Object)> {
    let subtype = object
        .as_stream()
        .and_then(|stream| stream.dict.get(b"Subtype")?.as_name());
    (subtype.ok() != Some(b"Image")).then(|| (id, object.clone()))
}

impl<'a> TextInterpreter<'a, '_, '_> {
    fn draw(&mut self, content: &[u8], resources: &[&'a Dictionary], depth: usize) {
        let document = self.document;
        let resource = |kind: &[u8], name: &Object| {
            let mut of_kind = resources
                .iter()
                .filter_map(|owner| dictionary(document, owner, kind));
            of_kind.find_map(|named| named.get_deref(name.as_name().ok()?, document).ok())
        };
        for operation in Content::decode_iter(content).map_while(|operation| operation.ok()) {
            let numbers = Vec::from_iter(
                operation
                    .operands
                    .iter()
                    .filter_map(|operand| operand.as_float().ok()),
            );
            match (
                operation.operator.as_str(),
                &operation.operands[..],
                &numbers[..],
            ) {
                ("BT", ..) => (self.line, self.advance) = (IDENTITY, 0.0),
                ("Tm", _, &[a, b, c, d, e, f]) => {
                    (self.line, self.advance) = ([a, b, c, d, e, f], 0.0)
                }
                ("Td" | "TD", _, &[x, y]) => self.move_by(x, y),
                ("T*", ..) => self.move_by(0.0, -self.size),
                ("Tc", _, &[spacing]) => self.letter_spacing = spacing,
                ("Tf", [name, _], &[size]) => {
                    let font = resource(b"Font", name).and_then(|font| font.as_dict().ok());
                    (self.font, self.size) = (font.and_then(|font| self.font_of(font)), size);
                }
                ("Tj", pieces, _) => self.show(pieces),
                ("TJ", [Object::Array(pieces)], _) => self.show(pieces),
                ("'" | "\"", [.., piece], _) => {
                    self.move_by(0.0, -self.size);
                    self.show(std::slice::from_ref(piece));
                }
                ("Do", [name], _) if depth < MAX_FORM_DEPTH && !self.writer.is_full => {
                    if let Some(Object::Stream(form)) = resource(b"XObject", name)
                        && let Ok(content) = form.get_plain_content_with_limit(self.limit)
                    {
                        let own = dictionary(document, &form.dict, b"Resources");
                        self.draw(
                            &content,
                            own.as_ref().map_or(resources, std::slice::from_ref),
                            depth + 1,
                        );
                    }
                }
                _ => {}
            }
        }
    }

    fn move_by(&mut self, x: f32, y: f32) {
        let [a, b, c, d, e, f] = self.line;
        (self.line, self.advance) = ([a, b, c, d, e + x * a + y * c, f + x * b + y * d], 0.0);
    }

    fn position(&self) -> (f32, f32) {
        let [a, b, _, _, e, f] = self.line;
        (e + self.advance * a, f + self.advance * b)
    }

    fn show(&mut self, pieces: &[Object]) {
        let Some(font) = self.font.clone() else {
            self.has_unreadable_text = true;
            return;
        };
        for piece in pieces {
            let Object::String(codes, _) = piece else {
                self.advance -= piece.as_float().unwrap_or(0.0) / 1000.0 * self.size;
                continue;
            };
            let ([a, b, ..], (x, y)) = (self.line, self.position());
            let (right, up, em) = (x - self.end.0, y - self.end.1, (a * a + b * b) * self.size);
            let (along, across) = ((right * a + up * b) / em, (up * a - right * b) / em);
            // Writers simulate bold by drawing the same string again at a tiny offset.
            let is_overprint =
                across.abs() < WORD_GAP && along < -WORD_GAP && *codes == self.last_codes;
            self.last_codes.clone_from(codes);
            match Document::decode_text(&font.encoding, codes) {
                Ok(_) if is_overprint => {}
                Ok(text) => {
                    if across.abs() > LINE_GAP {
                        self.writer.wrap_line_before(&text);
                    } else if !(-1.0..WORD_GAP).contains(&along) {
                        self.writer.space();
                    }
                    self.writer.push_collapsed(&text);
                }
                Err(_) => self.has_unreadable_text = true,
            }
            for code in codes.chunks(font.bytes) {
                let code = code.iter().fold(0, |sum, byte| sum << 8 | i64::from(*byte));
                let width = font.widths.get(&code).unwrap_or(&font.default_width);
                self.advance += width / 1000.0 * self.size + self.letter_spacing;
            }
            self.end = self.position();
        }
    }

    fn font_of(&mut self, font: &'a Dictionary) -> Option<Rc<Font<'a>>> {
        let read = || Font::read(font, self.document, self.limit).map(Rc::new);
        self.fonts.entry(font).or_insert_with(read).clone()
    }
}

impl<'a> Font<'a> {
    fn read(font: &'a Dictionary, document: &'a Document, limit: usize) -> Option<Self> {
        let get = |owner: &'a Dictionary, key: &[u8]| owner.get_deref(key, document).ok();
        let items = |array: Option<&'a Object>| {
            let items = array
                .and_then(|array| array.as_array().ok())
                .into_iter()
                .flatten();
            Vec::from_iter(items.filter_map(|item| Some(document.dereference(item).ok()?.1)))
        };
        let number = |object: &Object| object.as_float().unwrap_or(0.0);
        let mut read = Self {
            encoding: font.get_font_encoding_with_limit(document, limit).ok()?,
            bytes: 1,
            widths: HashMap::new(),
            default_width: DEFAULT_WIDTH,
        };
        let Some(Object::Dictionary(inner)) = items(get(font, b"DescendantFonts")).first() else {
            let first = get(font, b"FirstChar").map_or(0, |first| number(first) as u8);
            // Only a Type 3 font defines its own glyph units.
            let unit = items(get(font, b"FontMatrix"))
                .first()
                .map_or(1.0, |scale| number(scale) * 1000.0);
            let widths = items(get(font, b"Widths"))
                .into_iter()
                .map(|width| number(width) * unit);
            read.widths.extend((first.into()..).zip(widths));
            return Some(read);
        };
        (read.bytes, read.default_width) = (2, get(inner, b"DW").map_or(1000.0, number));
        let mut runs = items(get(inner, b"W")).into_iter();
        while let Some((first, next)) = runs.next().zip(runs.next()) {
            let first = i64::from(number(first) as u16);
            if let Object::Array(_) = next {
                read.widths
                    .extend((first..).zip(items(Some(next)).into_iter().map(number)));
            } else {
                let (last, width) = (number(next) as u16, runs.next().map_or(0.0, number));
                read.widths
                    .extend((first..=last.into()).map(|code| (code, width)));
            }
        }
        Some(read)
    }
}
