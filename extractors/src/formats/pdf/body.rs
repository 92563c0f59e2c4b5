//! The text of a PDF's pages, forms and annotations. `hayro` interprets the pages.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use hayro_interpret::font::{Glyph, GlyphRun, PositionedGlyph};
use hayro_interpret::hayro_cmap::{BfString, WritingMode};
use hayro_interpret::hayro_syntax::object::{self, Array, Dict, Name};
use hayro_interpret::hayro_syntax::page::Page;
use hayro_interpret::hayro_syntax::{LoadPdfError, Pdf};
use hayro_interpret::kurbo::{Affine, BezPath, Point, Rect, Vec2};
use hayro_interpret::{
    BlendMode, ClipPath, Context, Device, DrawMode, DrawProps, Image, ImageDrawProps,
    InterpreterCache, InterpreterSettings, InterpreterWarning, SoftMask, interpret_page,
};

use super::decode_string;
use super::lines::{Lines, Placement};
use crate::body::BodyWriter;
use crate::error::{Error, Result};
use crate::input::{Input, read_all};

const UNITS_PER_EM: f64 = 1000.0;
/// A page with fewer characters may have only a number added to its scan.
const MIN_CHARACTERS: usize = 50;
/// The same for a stamp, where the picture fills an upright page. Slides often look so too.
const MAX_STAMP_CHARACTERS: usize = 400;
/// So many shapes on a page without text are probably the outlines of letters.
const MIN_OUTLINES: usize = 200;
/// Fewer unknown glyphs in a row are probably symbols.
const MIN_UNKNOWN_WORD: usize = 5;

struct TextDevice<'w, 'l> {
    lines: Lines<'w, 'l>,
    /// For each open sequence of marked content, whether it has an `ActualText`.
    marks: Vec<bool>,
    /// The text that replaces the glyphs, while such a sequence is open.
    actual_text: Option<String>,
    seen: PageContent,
}

#[derive(Default)]
struct PageContent {
    characters: usize,
    unknown: usize,
    unknown_in_a_row: usize,
    has_unknown_word: bool,
    /// OCR leaves such text over a scan.
    has_invisible_text: bool,
    shapes: usize,
    picture_area: f64,
}

pub(super) fn read(input: &mut Input<'_>, writer: &mut BodyWriter<'_>) -> Result<()> {
    let pdf = Pdf::new(read_all(input)?).map_err(|error| match error {
        LoadPdfError::Decryption(_) => Error::NeedsPassword,
        LoadPdfError::Invalid => Error::damaged("the PDF", "its pages cannot be found"),
    })?;
    let (cache, lacks_font) = (InterpreterCache::new(), Arc::new(AtomicBool::new(false)));
    let flag = Arc::clone(&lacks_font);
    let settings = InterpreterSettings {
        warning_sink: Arc::new(move |warning| {
            flag.fetch_or(
                matches!(warning, InterpreterWarning::UnsupportedFont),
                Ordering::Relaxed,
            );
        }),
        ..InterpreterSettings::default()
    };
    let (mut with_unknown_words, mut damaged) = (Vec::new(), Vec::new());
    for (page, number) in pdf.pages().iter().zip(1..) {
        let (width, height) = page.base_dimensions();
        let bounds = Rect::new(0.0, 0.0, width.into(), height.into());
        let mut device = TextDevice {
            lines: Lines::new(writer),
            marks: Vec::new(),
            actual_text: None,
            seen: PageContent::default(),
        };
        interpret_page(
            page,
            &mut Context::new(
                Affine::IDENTITY,
                bounds,
                &cache,
                pdf.xref(),
                settings.clone(),
            ),
            &mut device,
        );
        let TextDevice { lines, seen, .. } = device;
        lines.finish();
        push_annotations(page, writer);
        let has_drawn_text = seen.picture_area > bounds.area() / 2.0
            || (seen.shapes >= MIN_OUTLINES && seen.characters == 0);
        let is_stamped_scan = seen.picture_area > 0.85 * bounds.area()
            && height > width
            && seen.characters < MAX_STAMP_CHARACTERS;
        if (!seen.has_invisible_text
            && (is_stamped_scan || (seen.characters < MIN_CHARACTERS && has_drawn_text)))
            || (seen.has_unknown_word && seen.unknown > seen.characters)
        {
            writer.scanned_pages.push(number);
        } else if lacks_font.swap(false, Ordering::Relaxed) || seen.has_unknown_word {
            with_unknown_words.push(number);
        }
        damaged.extend(
            (page.raw().get::<object::Stream<'_>>(b"Contents").is_some()
                && page.page_stream().is_none())
            .then_some(number),
        );
        if writer.is_full {
            break;
        }
    }
    for (pages, what) in [
        (
            with_unknown_words,
            "some text is in a font that has no Unicode mapping",
        ),
        (damaged, "the content is damaged"),
    ] {
        match pages[..] {
            [] => {}
            [page] => writer.note_gap(format_args!("{what}, on page {page}")),
            [first, ..] => writer.note_gap(format_args!(
                "{what}, on {} pages from page {first}",
                pages.len()
            )),
        }
    }
    Ok(())
}

/// Appends comments, and the values of form fields that the page does not draw.
fn push_annotations(page: &Page<'_>, writer: &mut BodyWriter<'_>) {
    let annotations = page.raw().get::<Array<'_>>(b"Annots");
    for annotation in annotations.iter().flat_map(Array::filter_iter::<Dict<'_>>) {
        let text = match annotation
            .get::<Name<'_>>(b"Subtype")
            .as_ref()
            .map(Name::as_str)
        {
            Some("Link" | "Popup") => None,
            Some("Widget" | "FreeText") if annotation.contains_key(b"AP") => None,
            Some("Widget") => {
                text_of(&annotation, b"V").or_else(|| text_of(&annotation.get(b"Parent")?, b"V"))
            }
            _ => text_of(&annotation, b"Contents"),
        };
        writer.push(&text.unwrap_or_default());
        writer.end_line();
    }
}

fn text_of(owner: &Dict<'_>, key: &[u8]) -> Option<String> {
    decode_string(owner.get::<object::String<'_>>(key)?.as_bytes())
}

/// TeX's bitmap fonts have no names for their glyphs, but nearly all follow ASCII, with these ligatures.
fn bitmap_character(glyph: &Glyph<'_>) -> Option<char> {
    match matches!(glyph, Glyph::Type3(_)).then(|| glyph.char_code())? {
        code @ 0x0B..=0x0F => char::from_u32(0xFB00 + code - 0x0B),
        code @ 0x1B..=0x1F => char::from_u32(0xFB00 + code - 0x1B),
        code @ 0x20..0x7F => char::from_u32(code),
        _ => None,
    }
}

impl<'a> Device<'a> for TextDevice<'_, '_> {
    fn draw_glyph_run(&mut self, run: &GlyphRun<'_, 'a>, props: DrawProps<'a>, mode: &DrawMode) {
        self.seen.has_invisible_text |= matches!(mode, DrawMode::Invisible);
        let is_vertical = run.writing_mode() == WritingMode::Vertical;
        // A font that is not embedded has each glyph stretched to its width, which hides the text's own scale.
        let scale_of = |glyph: &PositionedGlyph<'_>| glyph.transform().determinant();
        let is_stretched = run
            .glyphs()
            .windows(2)
            .any(|pair| scale_of(&pair[0]) != scale_of(&pair[1]));
        for glyph in run.glyphs() {
            let width = match &**glyph {
                Glyph::Outline(outline) => outline.advance_width(),
                Glyph::Type3(bitmap) => bitmap.advance_width(),
            };
            let text = match self.actual_text.as_mut() {
                Some(text) => Some(BfString::String(std::mem::take(text))),
                None => glyph
                    .as_unicode()
                    .or_else(|| bitmap_character(glyph).map(BfString::Char)),
            };
            let seen = &mut self.seen;
            match text {
                Some(_) => (seen.characters, seen.unknown_in_a_row) = (seen.characters + 1, 0),
                None => {
                    (seen.unknown, seen.unknown_in_a_row) =
                        (seen.unknown + 1, seen.unknown_in_a_row + 1)
                }
            }
            seen.has_unknown_word |= seen.unknown_in_a_row >= MIN_UNKNOWN_WORD;
            let transform = props.transform * glyph.transform();
            let [a, b, c, d, ..] = transform.as_coeffs();
            let (forward, width) = match is_vertical {
                true => (Vec2::new(-c, -d), UNITS_PER_EM),
                false => (Vec2::new(a, b), width.map_or(UNITS_PER_EM / 2.0, f64::from)),
            };
            let scale = if is_stretched {
                c.hypot(d)
            } else {
                forward.length()
            };
            let placement = Placement {
                origin: transform * Point::ZERO,
                direction: forward.normalize(),
                width: width * scale,
                em: UNITS_PER_EM * scale,
                is_bitmap: matches!(**glyph, Glyph::Type3(_)),
            };
            match text {
                Some(BfString::Char(character)) => self
                    .lines
                    .push(character.encode_utf8(&mut [0; 4]), &placement),
                Some(BfString::String(text)) => self.lines.push(&text, &placement),
                None => self.lines.push(" ", &placement),
            }
        }
    }

    fn begin_marked_content(&mut self, _: &[u8], properties: Option<&Dict<'_>>) {
        let text = properties
            .filter(|_| self.actual_text.is_none())
            .and_then(|properties| text_of(properties, b"ActualText"));
        self.marks.push(text.is_some());
        self.actual_text = self.actual_text.take().or(text);
    }

    fn end_marked_content(&mut self) {
        if self.marks.pop() == Some(true) {
            self.actual_text = None;
        }
    }

    fn draw_image(&mut self, image: Image<'a, '_>, props: ImageDrawProps<'a>) {
        self.seen.picture_area += props.transform.determinant().abs()
            * f64::from(image.width())
            * f64::from(image.height());
    }

    fn draw_path(&mut self, path: &BezPath, _: DrawProps<'a>, mode: &DrawMode) {
        self.seen.shapes +=
            usize::from(matches!(mode, DrawMode::Fill(_)) && path.elements().len() > 8);
    }

    fn draw_rect(&mut self, _: &Rect, _: DrawProps<'a>, _: &DrawMode) {}

    fn push_clip_path(&mut self, _: &ClipPath) {}

    fn pop_clip(&mut self) {}

    fn push_transparency_group(
        &mut self,
        _: f32,
        _: Option<SoftMask<'a>>,
        _: BlendMode,
        _: bool,
        _: bool,
    ) {
    }

    fn pop_transparency_group(&mut self) {}
}
