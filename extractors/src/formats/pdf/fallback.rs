//! Finds the character of a glyph for which the PDF gives none.

use std::collections::HashMap;

use hayro_interpret::font::{Glyph, OutlineGlyph};
use skrifa::{FontRef, MetadataProvider};

/// For each embedded font that was needed, the character of each glyph.
#[derive(Default)]
pub(super) struct Fallback(HashMap<u128, HashMap<u32, char>>);

impl Fallback {
    pub fn character(&mut self, glyph: &Glyph<'_>) -> Option<char> {
        match glyph {
            Glyph::Outline(outline) => {
                let characters = self
                    .0
                    .entry(outline.identifier().font_key())
                    .or_insert_with(|| font_characters(outline).unwrap_or_default());
                characters.get(&outline.glyph_id().to_u32()).copied()
            }
            // TeX's bitmap fonts have no names for their glyphs, but nearly all follow ASCII, with these ligatures.
            Glyph::Type3(bitmap) => match bitmap.char_code() {
                code @ 0x0B..=0x0F => char::from_u32(0xFB00 + code - 0x0B),
                code @ 0x1B..=0x1F => char::from_u32(0xFB00 + code - 0x1B),
                code @ 0x20..0x7F => char::from_u32(code),
                _ => None,
            },
        }
    }
}

/// Inverts the font's own map from Unicode to glyphs.
fn font_characters(glyph: &OutlineGlyph) -> Option<HashMap<u32, char>> {
    let data = glyph.font_data()?.data;
    let map = FontRef::new((*data).as_ref()).ok()?.charmap();
    let mut characters = HashMap::new();
    for (code, glyph) in map
        .mappings()
        .filter(|(code, _)| !map.is_symbol() && !(0xE000..0xF900).contains(code))
    {
        characters
            .entry(glyph.to_u32())
            .or_insert(char::from_u32(code)?);
    }
    Some(characters)
}
