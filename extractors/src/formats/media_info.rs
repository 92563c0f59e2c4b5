//! The tags that audio and video share, whatever their container calls them.

use oxrdf::{Literal, NamedNodeRef};

use crate::date_value::DateValue;
use crate::facts::Facts;
use crate::value;
use crate::vocab::{dc, exif, geo, mo, schema};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Tag {
    /// Text that is published as it is.
    Text(NamedNodeRef<'static>),
    Album,
    AlbumArtist,
    Date,
    Keywords,
    /// A position in ISO 6709 notation, such as `+51.5-000.12+011.0/`.
    Position,
    Track,
}

#[derive(Default)]
pub(super) struct MediaInfo {
    /// The tags, with those from the most reliable source first.
    pub tags: Vec<(Tag, String)>,
    pub seconds: f64,
    /// Width and height as stored, before any rotation.
    pub size: Option<(u64, u64)>,
    /// When the container was written.
    pub created: Option<DateValue>,
}

impl MediaInfo {
    pub fn push(&mut self, tag: Tag, text: &str) {
        let texts = text
            .split('\0')
            .map(value::clean)
            .filter(|text| !text.is_empty());
        self.tags.extend(texts.map(|text| (tag, text)));
    }

    pub fn has(&self, tag: Tag) -> bool {
        self.all(tag).next().is_some()
    }

    pub fn describe(&self, facts: &mut Facts<'_>) {
        let iri = facts.iri();
        let mut file = facts.file();
        for (tag, text) in &self.tags {
            match *tag {
                Tag::Text(exif::MAKE | exif::MODEL) if self.all(*tag).next() != Some(text) => {}
                Tag::Text(predicate) => file.add_text(predicate, [text]),
                _ => {}
            }
        }
        file.add_text(dc::SUBJECT, value::keywords(self.all(Tag::Keywords)));
        let date = self.all(Tag::Date).find_map(DateValue::parse_lenient);
        file.add(schema::DATE_CREATED, date.or(self.created));
        file.add(schema::DURATION, value::seconds(self.seconds));
        let track = self
            .all(Tag::Track)
            .find_map(|track| value::integer(track.split('/').next()?));
        file.add(mo::TRACK_NUMBER, track);
        if let Some((width @ 1.., height @ 1..)) = self.size {
            file.add(exif::WIDTH, [Literal::from(width)]);
            file.add(exif::HEIGHT, [Literal::from(height)]);
        }
        if self.has(Tag::Text(exif::MODEL)) {
            file.add(exif::DATE_TIME_ORIGINAL, date.or(self.created));
        }
        if let Some((latitude, longitude, altitude)) = self.all(Tag::Position).find_map(position) {
            file.add_position_with_geometry(latitude, longitude);
            file.add(geo::ALT, altitude.and_then(value::decimal));
        }
        if self.has(Tag::Album) {
            let mut album = file.child(schema::IN_ALBUM, "album", "");
            album.add_type(mo::RECORD);
            album.add_text(dc::TITLE, self.all(Tag::Album));
            album.add_text(dc::CREATOR, self.all(Tag::AlbumArtist));
            album.add(mo::TRACK, [iri]);
        } else if !self.has(Tag::Text(dc::CREATOR)) {
            file.add_text(dc::CREATOR, self.all(Tag::AlbumArtist));
        }
    }

    fn all(&self, wanted: Tag) -> impl Iterator<Item = &str> {
        self.tags
            .iter()
            .filter(move |(tag, _)| *tag == wanted)
            .map(|(_, text)| text.as_str())
    }
}

fn position(written: &str) -> Option<(f64, f64, Option<f64>)> {
    let mut numbers = written.match_indices(['+', '-']).map(|(start, sign)| {
        let digits = written[start + 1..]
            .split(|character: char| !character.is_ascii_digit() && character != '.')
            .next();
        (
            if sign == "-" { -1.0 } else { 1.0 },
            digits.unwrap_or_default(),
        )
    });
    // Two more digits before the point are minutes, and four more are minutes and seconds.
    let mut angle = |width: usize| {
        let (sign, digits) = numbers.next()?;
        let number: f64 = digits.parse().ok()?;
        let degrees = match digits.split('.').next()?.len().saturating_sub(width) {
            2 => (number / 100.0).trunc() + number % 100.0 / 60.0,
            4 => {
                (number / 1e4).trunc()
                    + (number % 1e4 / 100.0).trunc() / 60.0
                    + number % 100.0 / 3600.0
            }
            _ => number,
        };
        Some(sign * degrees)
    };
    let (latitude, longitude) = (angle(2)?, angle(3)?);
    let altitude = numbers
        .next()
        .and_then(|(sign, digits)| Some(sign * digits.parse::<f64>().ok()?));
    Some((latitude, longitude, altitude))
}
