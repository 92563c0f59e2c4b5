//! Reads the metadata of MP4, QuickTime and 3GP files from the boxes in `moov`.
//!
//! No crate reads both the tags and the location. `nom-exif` 3.8 has no title. `mp4-atom` 0.17,
//! `mp4` 0.14, `re_mp4` 0.5, `mp4parse` 0.17 and Symphonia 0.6 skip the `loci` and `©xyz` boxes.

use std::ops::Range;

use oxrdf::vocab::rdfs;

use super::{big_endian, content, seek_to, truncated};
use crate::date_value::DateValue;
use crate::encoding;
use crate::error::{Error, Result};
use crate::formats::media_info::{MediaInfo, Tag};
use crate::input::{Input, read_array};
use crate::text;
use crate::vocab::{dc, exif, schema, valise};

const MAX_DEPTH: u8 = 8;

pub(super) fn media_type(head: &[u8]) -> Option<&'static str> {
    match (head.get(4..8)?, head.get(8..12)?) {
        // These brands are still images that use the same container.
        (b"ftyp", [b'h', b'e', ..] | b"crx " | b"msf1" | b"mif1" | b"avif" | b"avis") => None,
        (b"ftyp", b"qt  ") => Some("video/quicktime"),
        (b"ftyp", [b'3', b'g', ..]) => Some("video/3gpp"),
        (b"ftyp", _) => Some("video/mp4"),
        (b"moov" | b"mdat" | b"wide" | b"free" | b"skip" | b"pnot", _) if head.contains(&0) => {
            Some("video/quicktime")
        }
        _ => None,
    }
}

pub(super) fn read(input: &mut Input<'_>, media_info: &mut MediaInfo) -> Result<()> {
    Movie::new(input, media_info).read()
}

pub(super) fn is_audio_only(input: &mut Input<'_>) -> bool {
    let mut media_info = MediaInfo::default();
    let mut movie = Movie::new(input, &mut media_info);
    movie.read().is_ok() && movie.has_audio && media_info.size.is_none()
}

struct Movie<'a, 'i> {
    input: &'a mut Input<'i>,
    media_info: &'a mut MediaInfo,
    has_header: bool,
    has_audio: bool,
    is_in_video_track: bool,
    /// The tags that the numbered items of the next `ilst` box refer to.
    keys: Vec<Option<Tag>>,
}

impl<'a, 'i> Movie<'a, 'i> {
    fn new(input: &'a mut Input<'i>, media_info: &'a mut MediaInfo) -> Self {
        Self {
            input,
            media_info,
            has_header: false,
            has_audio: false,
            is_in_video_track: false,
            keys: Vec::new(),
        }
    }

    fn read(&mut self) -> Result<()> {
        self.walk(0..self.input.get_ref().size(), b"file", 0)?;
        if self.has_header {
            Ok(())
        } else {
            Err(Error::damaged("the video", "it has no movie header"))
        }
    }

    fn walk(&mut self, mut rest: Range<u64>, parent: &[u8; 4], depth: u8) -> Result<()> {
        while rest.end.saturating_sub(rest.start) >= 8 && depth < MAX_DEPTH {
            seek_to(self.input, rest.start)?;
            let size = u32::from_be_bytes(read_array(self.input)?);
            let kind: [u8; 4] = read_array(self.input)?;
            let (header, size) = match size {
                0 => (8, rest.end - rest.start),
                1 => (16, u64::from_be_bytes(read_array(self.input)?)),
                _ => (8, size.into()),
            };
            let end = rest.start.saturating_add(size);
            if size < header || end > rest.end {
                // Cameras append private data to the file, and pad `udta` with it.
                let is_needed = matches!(&kind, b"moov" | b"mdat" | b"trak" | b"mdia");
                return match depth {
                    _ if self.has_header && !is_needed && matches!(parent, b"file" | b"udta") => {
                        Ok(())
                    }
                    0 => Err(truncated()),
                    _ => Err(Error::damaged(
                        "the video",
                        "a box does not fit in its parent",
                    )),
                };
            }
            self.visit(parent, &kind, rest.start + header..end, depth + 1)?;
            rest.start = end;
        }
        Ok(())
    }

    fn visit(
        &mut self,
        parent: &[u8; 4],
        kind: &[u8; 4],
        body: Range<u64>,
        depth: u8,
    ) -> Result<()> {
        match (parent, kind) {
            (b"ilst", _) => {
                let numbered = (big_endian(kind) as usize)
                    .checked_sub(1)
                    .and_then(|index| *self.keys.get(index)?);
                if let Some(tag) = numbered.or_else(|| tag(kind)) {
                    let item = content(self.input, &body)?;
                    self.media_info
                        .push(tag, &item_text(&item).unwrap_or_default());
                }
            }
            (_, b"moov" | b"trak" | b"mdia" | b"minf" | b"stbl" | b"udta" | b"ilst") => {
                self.walk(body, kind, depth)?
            }
            (_, b"meta") => {
                // MP4 has a version here, and QuickTime does not.
                let start = content(self.input, &(body.start..body.end.min(body.start + 4)))?;
                let skipped = if start == [0; 4] { 4 } else { 0 };
                self.keys.clear();
                self.walk(body.start + skipped..body.end, kind, depth)?;
            }
            (b"moov", b"mvhd") => {
                let header = content(self.input, &body)?;
                self.has_header = read_header(&header, self.media_info).is_some();
            }
            (b"mdia", b"hdlr") => {
                let handler = content(self.input, &body)?;
                self.is_in_video_track = handler.get(8..12) == Some(b"vide");
                self.has_audio |= handler.get(8..12) == Some(b"soun");
            }
            (b"stbl", b"stsd") if self.is_in_video_track && self.media_info.size.is_none() => {
                let entry = content(self.input, &body)?;
                self.media_info.size = entry
                    .get(40..44)
                    .map(|size| (big_endian(&size[..2]), big_endian(&size[2..])));
            }
            (b"meta", b"keys") => self.keys = keys(&content(self.input, &body)?),
            (b"udta", b"loci") => {
                let position = position(&content(self.input, &body)?);
                self.media_info
                    .push(Tag::Position, &position.unwrap_or_default());
            }
            (b"udta", _) if let Some(tag) = tag(kind) => {
                let data = content(self.input, &body)?;
                self.media_info
                    .push(tag, &user_text(kind, &data).unwrap_or_default());
            }
            _ => {}
        }
        Ok(())
    }
}

const SECONDS_TO_1970: i64 = 2_082_844_800;

fn read_header(header: &[u8], media_info: &mut MediaInfo) -> Option<()> {
    let width = if *header.first()? == 1 { 8 } else { 4 };
    let field = |start: usize, width: usize| header.get(start..start + width).map(big_endian);
    // No video is from before 1970, but some writers count from then and not from 1904.
    let seconds = field(4, width)?.try_into().ok()?;
    media_info.created = DateValue::from_epoch(
        if seconds < SECONDS_TO_1970 {
            1970
        } else {
            1904
        },
        seconds,
    )
    .filter(|_| seconds != SECONDS_TO_1970);
    let (scale, length) = (field(4 + 2 * width, 4)?, field(8 + 2 * width, width)?);
    let is_known = scale > 0 && length != u64::MAX >> (64 - 8 * width);
    media_info.seconds = if is_known {
        length as f64 / scale as f64
    } else {
        0.0
    };
    Some(())
}

fn keys(table: &[u8]) -> Vec<Option<Tag>> {
    let mut rest = table.get(8..).unwrap_or_default();
    std::iter::from_fn(|| {
        let size = big_endian(rest.get(..4)?) as usize;
        let name = rest.split_off(..size)?.get(8..)?;
        let prefixes: [&[u8]; 3] = [b"com.apple.quicktime.", b"com.android.", b""];
        prefixes
            .iter()
            .find_map(|prefix| name.strip_prefix(*prefix))
            .map(tag)
    })
    .collect()
}

/// An item of `ilst` holds a `data` box: a type, a locale and the value.
fn item_text(item: &[u8]) -> Option<String> {
    let data = item.get(..big_endian(item.get(..4)?) as usize)?;
    match (data.get(4..12)?, data.get(16..)?) {
        (b"data\0\0\0\x01", text) => Some(text::decode_terminated(text)),
        (b"data\0\0\0\x02", text) => {
            Some(encoding::decode(text, Some("UTF-16BE")).text.into_owned())
        }
        _ => None,
    }
}

/// QuickTime puts a length and a language before the text, and 3GP a version and a language.
fn user_text(kind: &[u8; 4], data: &[u8]) -> Option<String> {
    if data.get(4..8) == Some(b"data") {
        return item_text(data);
    }
    if kind[0] != 0xA9 {
        return encoding::decode(data.get(6..)?, None)
            .text
            .split('\0')
            .next()
            .map(str::to_owned);
    }
    let counted = data.get(4..)?.get(..big_endian(&data[..2]) as usize);
    Some(counted.map_or_else(
        || text::decode_terminated(data),
        |bytes| encoding::decode(bytes, None).text.into_owned(),
    ))
}

/// After the place's name and role come its longitude and latitude, in 65,536ths of a degree.
fn position(location: &[u8]) -> Option<String> {
    let after_name = location.get(6..)?.splitn(2, |byte| *byte == 0).nth(1)?;
    let degrees = |at: usize| {
        Some(f64::from(i32::from_be_bytes(*after_name.get(at..)?.first_chunk()?)) / 65536.0)
    };
    Some(format!("{:+.5}{:+.5}", degrees(5)?, degrees(1)?))
}

fn tag(name: &[u8]) -> Option<Tag> {
    Some(match name {
        b"\xA9nam" | b"titl" | b"title" => Tag::Text(dc::TITLE),
        b"\xA9ART" | b"\xA9aut" | b"auth" | b"perf" | b"artist" | b"author" => {
            Tag::Text(dc::CREATOR)
        }
        b"\xA9des" | b"desc" | b"dscp" | b"description" => Tag::Text(dc::DESCRIPTION),
        b"\xA9cpy" | b"cprt" | b"copyright" => Tag::Text(dc::RIGHTS),
        b"\xA9cmt" | b"comment" => Tag::Text(rdfs::COMMENT),
        b"\xA9gen" | b"genre" => Tag::Text(schema::GENRE),
        b"\xA9too" | b"\xA9swr" | b"software" | b"encoder" => Tag::Text(valise::GENERATOR),
        b"\xA9mak" | b"make" | b"manufacturer" => Tag::Text(exif::MAKE),
        b"\xA9mod" | b"model" => Tag::Text(exif::MODEL),
        b"\xA9alb" | b"albm" | b"album" => Tag::Album,
        b"aART" => Tag::AlbumArtist,
        b"\xA9day" | b"creationdate" | b"date" => Tag::Date,
        b"\xA9xyz" | b"location.ISO6709" | b"location" => Tag::Position,
        b"keyw" | b"keywords" => Tag::Keywords,
        _ => return None,
    })
}
