//! Joins glyphs into words and lines.
//!
//! A PDF need not contain spaces or line breaks, so they are inferred from the gaps between glyphs.
//! Distances are in ems.

use std::ops::Range;

use hayro_interpret::kurbo::{Point, Vec2};
use unicode_bidi::{BidiClass, bidi_class};
use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;

use crate::body::BodyWriter;

/// Kerning is smaller than this.
const WORD_GAP: f64 = 0.13;
const LINE_GAP: f64 = 0.5;
/// A sign that is raised or lowered by this much, in another size, is an index or a footnote's mark.
const INDEX_SHIFT: f64 = 0.12;
/// How many earlier glyphs are searched for one that is drawn over.
const LOOK_BACK: usize = 200;
/// Accents that stand by themselves, each with the mark that combines with a letter.
const ACCENTS: &[(char, char)] = &[
    ('`', '\u{300}'),
    ('´', '\u{301}'),
    ('ˆ', '\u{302}'),
    ('^', '\u{302}'),
    ('˜', '\u{303}'),
    ('~', '\u{303}'),
    ('¯', '\u{304}'),
    ('ˉ', '\u{304}'),
    ('˘', '\u{306}'),
    ('˙', '\u{307}'),
    ('¨', '\u{308}'),
    ('˚', '\u{30A}'),
    ('˝', '\u{30B}'),
    ('ˇ', '\u{30C}'),
    ('¸', '\u{327}'),
    ('˛', '\u{328}'),
];

/// Where a glyph is drawn, in the page's units.
pub(super) struct Placement {
    pub origin: Point,
    /// The direction of writing, with a length of 1.
    pub direction: Vec2,
    pub width: f64,
    pub em: f64,
    /// Whether the font has units of its own, so that `em` means little.
    pub is_bitmap: bool,
}

/// A glyph on the current line. Positions are along the line and above it.
struct Glyph {
    text: Range<usize>,
    start: f64,
    end: f64,
    rise: f64,
    em: f64,
}

pub(super) struct Lines<'w, 'l> {
    writer: &'w mut BodyWriter<'l>,
    direction: Vec2,
    glyphs: Vec<Glyph>,
    /// The texts of the glyphs.
    texts: String,
    /// How far the line has been drawn.
    reach: f64,
}

impl<'w, 'l> Lines<'w, 'l> {
    pub fn new(writer: &'w mut BodyWriter<'l>) -> Self {
        Self {
            writer,
            direction: Vec2::ZERO,
            glyphs: Vec::new(),
            texts: String::new(),
            reach: f64::MIN,
        }
    }

    pub fn push(&mut self, text: &str, placement: &Placement) {
        let Placement {
            origin,
            direction,
            width,
            mut em,
            is_bitmap,
        } = *placement;
        let (start, rise) = (
            direction.dot(origin.to_vec2()),
            direction.cross(origin.to_vec2()),
        );
        if !(start + rise + width + em).is_finite() {
            return;
        } else if is_bitmap && !(0.2..1.5).contains(&(width / em)) {
            // A letter is about half an em wide, and the widest ones tell most.
            em = self
                .glyphs
                .last()
                .map_or(2.0 * width.abs(), |last| last.em.max(1.3 * width.abs()));
        }
        let is_new_line = self.glyphs.last().is_some_and(|last| {
            (rise - last.rise).abs() > LINE_GAP * em.max(last.em)
                || direction.dot(self.direction) < 0.9
        });
        if is_new_line {
            self.write_line();
        }
        // Writers simulate bold by drawing the same text again at a tiny offset.
        let is_same = |old: &Glyph| {
            (old.start - start).abs() < width.min(em / 3.0) / 3.0
                && (old.rise - rise).abs() < em / 8.0
                && self.texts[old.text.clone()] == *text
        };
        if start + width / 2.0 < self.reach && self.glyphs.iter().rev().take(LOOK_BACK).any(is_same)
        {
            return;
        }
        let first = self.texts.len();
        self.texts.push_str(text);
        self.glyphs.push(Glyph {
            text: first..self.texts.len(),
            start,
            end: start + width,
            rise,
            em,
        });
        (self.direction, self.reach) = (direction, self.reach.max(start + width));
    }

    pub fn finish(mut self) {
        self.write_line();
        self.writer.end_line();
    }

    fn write_line(&mut self) {
        let has_right_to_left = !self.texts.is_ascii() && self.texts.chars().any(is_right_to_left);
        self.attach_marks();
        if has_right_to_left {
            self.glyphs.sort_by(|a, b| a.start.total_cmp(&b.start));
        }
        let mut pieces = Vec::with_capacity(2 * self.glyphs.len());
        for (index, glyph) in self.glyphs.iter().enumerate() {
            let before = index.checked_sub(1).map(|index| &self.glyphs[index]);
            pieces.extend(
                before
                    .filter(|before| self.are_apart(before, glyph))
                    .map(|_| " "),
            );
            // A space that takes no room only keeps two Persian letters from joining.
            let is_closed_up = || {
                before
                    .zip(self.glyphs.get(index + 1))
                    .is_some_and(|(before, next)| !self.are_apart(before, next))
            };
            pieces.push(match &self.texts[glyph.text.clone()] {
                " " if has_right_to_left && is_closed_up() => "\u{200C}",
                text => text,
            });
        }
        if has_right_to_left {
            into_reading_order(&mut pieces);
        }
        let mut line = pieces.concat();
        if !line.is_ascii() {
            // Ligatures and the joined forms of Arabic letters stand for plain letters.
            let mut plain = String::with_capacity(line.len());
            for character in line.chars() {
                match character {
                    '\u{FB00}'..='\u{FDFF}' | '\u{FE70}'..='\u{FEFC}' => {
                        plain.extend(character.nfkc())
                    }
                    _ => plain.push(character),
                }
            }
            line = plain.nfc().collect();
        }
        if !line.trim().is_empty() {
            self.writer.wrap_line_before(line.trim_start());
            self.writer.push_collapsed(line.trim());
        }
        self.glyphs.clear();
        self.texts.clear();
        self.reach = f64::MIN;
    }

    fn are_apart(&self, before: &Glyph, glyph: &Glyph) -> bool {
        let em = before.em.min(glyph.em);
        let is_index = (glyph.rise - before.rise).abs() > INDEX_SHIFT * em
            && before.em.max(glyph.em) > 1.15 * em;
        let is_letter =
            |glyph: &Glyph| self.texts[glyph.text.clone()].starts_with(char::is_alphabetic);
        (is_index && !(is_letter(before) && is_letter(glyph)))
            || glyph.start - before.end > WORD_GAP * em
            || glyph.end < before.start - em / 2.0
    }

    /// Moves each accent or vowel sign that is drawn by itself to the letter that it lies on.
    fn attach_marks(&mut self) {
        let mut kept: Vec<Glyph> = Vec::with_capacity(self.glyphs.len());
        let mut glyphs = std::mem::take(&mut self.glyphs).into_iter().peekable();
        while let Some(glyph) = glyphs.next() {
            let mut characters = self.texts[glyph.text.clone()].chars();
            let only = characters
                .next()
                .filter(|first| !first.is_ascii_alphanumeric() && characters.next().is_none());
            let accent = only
                .and_then(|only| ACCENTS.iter().find(|accent| accent.0 == only))
                .map(|accent| accent.1);
            let Some(mark) =
                accent.or(only.filter(|only| is_combining_mark(*only) && *only < '\u{900}'))
            else {
                kept.push(glyph);
                continue;
            };
            let middle = glyph.start.midpoint(glyph.end);
            let is_beneath = |letter: &&mut Glyph| {
                (letter.start..=letter.end).contains(&middle)
                    && self.texts[letter.text.clone()].starts_with(char::is_alphabetic)
            };
            // A mark without a width belongs to the letter before it, unless it lies within the next.
            let next = glyphs
                .peek_mut()
                .filter(is_beneath)
                .filter(|next| middle > next.start + next.em / 50.0);
            let Some(letter) = next.or(kept
                .last_mut()
                .filter(|last| accent.is_none() || is_beneath(last)))
            else {
                kept.push(glyph);
                continue;
            };
            let marked = format!(
                "{}{mark}",
                self.texts[letter.text.clone()].replace('ı', "i")
            );
            letter.text = self.texts.len()..self.texts.len() + marked.len();
            self.texts.push_str(&marked);
        }
        self.glyphs = kept;
    }
}

fn is_right_to_left(character: char) -> bool {
    matches!(bidi_class(character), BidiClass::R | BidiClass::AL)
}

/// Reorders the glyphs of a line from left-to-right into the order in which they are read.
fn into_reading_order(pieces: &mut [&str]) {
    let is_rtl = |piece: &str| piece.chars().any(is_right_to_left);
    let is_letter = |piece: &str| {
        piece
            .chars()
            .any(|character| bidi_class(character) == BidiClass::L)
    };
    let is_ltr = |piece: &str| !is_rtl(piece) && piece.chars().any(char::is_alphanumeric);
    let count =
        |is_kind: &dyn Fn(&str) -> bool| pieces.iter().filter(|piece| is_kind(piece)).count();
    if count(&is_rtl) >= count(&is_letter) {
        pieces.reverse();
        reverse_runs(pieces, &is_ltr, &is_rtl);
    } else {
        reverse_runs(pieces, &is_rtl, &is_ltr);
    }
}

/// Reverses each stretch that begins and ends with a member, and has no breaker within it.
fn reverse_runs(
    pieces: &mut [&str],
    is_member: &dyn Fn(&str) -> bool,
    is_breaker: &dyn Fn(&str) -> bool,
) {
    for stretch in pieces.split_mut(|piece| is_breaker(piece)) {
        let first = stretch.iter().position(|piece| is_member(piece));
        if let Some((first, last)) = first.zip(stretch.iter().rposition(|piece| is_member(piece))) {
            stretch[first..=last].reverse();
        }
    }
}
