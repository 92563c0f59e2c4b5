//! Reads the metadata of Matroska and WebM files from the elements before the first cluster, and
//! from those that the seek head points to.
//!
//! The crates for this fail on damaged or large files. `matroska-demuxer` 0.8 returns nothing if
//! the cues at the end of a file are missing. `matroska` 0.30 allocates whatever size an element
//! claims. It and Symphonia 0.6 load every attachment into memory.

use std::collections::BTreeSet;
use std::io::Seek;
use std::ops::Range;

use oxrdf::vocab::rdfs;

use super::{big_endian, content, seek_to, truncated};
use crate::date_value::DateValue;
use crate::error::{Error, Result};
use crate::formats::media_info::{MediaInfo, Tag};
use crate::input::{Input, read_array, read_exactly};
use crate::text;
use crate::vocab::{dc, exif, schema, valise};

const SEGMENT: u64 = 0x1853_8067;
const SEEK_HEAD: u64 = 0x114D_9B74;
const SEEK_ID: u64 = 0x53AB;
const SEEK_POSITION: u64 = 0x53AC;
const CLUSTER: u64 = 0x1F43_B675;
const INFO: u64 = 0x1549_A966;
const TIMESTAMP_SCALE: u64 = 0x2A_D7B1;
const DURATION: u64 = 0x4489;
const DATE: u64 = 0x4461;
const TITLE: u64 = 0x7BA9;
const WRITING_APP: u64 = 0x5741;
const TRACKS: u64 = 0x1654_AE6B;
const VIDEO: u64 = 0xE0;
const PIXEL_WIDTH: u64 = 0xB0;
const PIXEL_HEIGHT: u64 = 0xBA;
const TAGS: u64 = 0x1254_C367;
const TARGETS: u64 = 0x63C0;
/// The IDs that target a tag at a track, an edition, a chapter or an attachment.
const TARGET_UIDS: [u64; 4] = [0x63C5, 0x63C9, 0x63C4, 0x63C6];
const SIMPLE_TAG: u64 = 0x67C8;
const TAG_NAME: u64 = 0x45A3;
const TAG_STRING: u64 = 0x4487;

type Elements = Vec<(u64, Range<u64>)>;

pub(super) fn media_type(head: &[u8]) -> Option<&'static str> {
    let header = head.strip_prefix(b"\x1A\x45\xDF\xA3")?;
    let is_webm = header.windows(4).take(64).any(|window| window == b"webm");
    Some(if is_webm {
        "video/webm"
    } else {
        "video/x-matroska"
    })
}

pub(super) fn read(input: &mut Input<'_>, media_info: &mut MediaInfo) -> Result<()> {
    let size = input.get_ref().size();
    let mut next = 0;
    let segment = loop {
        match element(input, next)? {
            (SEGMENT, body) => break body,
            (_, body) => next = body.end,
        }
    };

    let mut seen = BTreeSet::new();
    let mut waiting = BTreeSet::from([segment.start]);
    while let Some(start) = waiting.pop_first() {
        if start >= segment.end.min(size) || !seen.insert(start) {
            continue;
        }
        let (id, body) = element(input, start)?;
        match id {
            CLUSTER => continue,
            SEEK_HEAD => {
                for (_, entry) in children(input, &body)? {
                    let entry = children(input, &entry).unwrap_or_default();
                    if let Some(INFO | TRACKS | TAGS | SEEK_HEAD) = number(input, &entry, SEEK_ID)?
                    {
                        let offset = number(input, &entry, SEEK_POSITION)?;
                        waiting.extend(offset.map(|offset| segment.start.saturating_add(offset)));
                    }
                }
            }
            INFO => read_info(input, &body, media_info)?,
            TRACKS => read_tracks(input, &body, media_info)?,
            TAGS => read_tags(input, &body, media_info)?,
            _ => {}
        }
        waiting.insert(body.end);
    }
    if segment.end > size {
        Err(truncated())
    } else {
        Ok(())
    }
}

fn read_info(input: &mut Input<'_>, body: &Range<u64>, media_info: &mut MediaInfo) -> Result<()> {
    let info = children(input, body)?;
    media_info.push(Tag::Text(dc::TITLE), &string(input, &info, TITLE)?);
    media_info.push(
        Tag::Text(valise::GENERATOR),
        &string(input, &info, WRITING_APP)?,
    );
    let nanoseconds = number(input, &info, DATE)?.map(u64::cast_signed);
    media_info.created =
        nanoseconds.and_then(|count| DateValue::from_epoch(2001, count / 1_000_000_000));
    let ticks = match field(input, &info, DURATION)? {
        Some(bytes) if bytes.len() == 4 => f32::from_bits(big_endian(&bytes) as u32).into(),
        Some(bytes) => f64::from_bits(big_endian(&bytes)),
        None => 0.0,
    };
    let scale = number(input, &info, TIMESTAMP_SCALE)?.unwrap_or(1_000_000);
    media_info.seconds = ticks * scale as f64 / 1e9;
    Ok(())
}

fn read_tracks(input: &mut Input<'_>, body: &Range<u64>, media_info: &mut MediaInfo) -> Result<()> {
    for (_, track) in children(input, body)? {
        for video in named(&children(input, &track)?, VIDEO) {
            let video = children(input, video)?;
            let size =
                number(input, &video, PIXEL_WIDTH)?.zip(number(input, &video, PIXEL_HEIGHT)?);
            media_info.size = media_info.size.or(size);
        }
    }
    Ok(())
}

fn read_tags(input: &mut Input<'_>, body: &Range<u64>, media_info: &mut MediaInfo) -> Result<()> {
    'groups: for (_, group) in children(input, body)? {
        let group = children(input, &group)?;
        for targets in named(&group, TARGETS) {
            let targets = children(input, targets)?;
            for id in TARGET_UIDS {
                if number(input, &targets, id)?.is_some_and(|uid| uid != 0) {
                    continue 'groups;
                }
            }
        }
        for simple in named(&group, SIMPLE_TAG) {
            let simple = children(input, simple)?;
            if let Some(tag) = tag(&string(input, &simple, TAG_NAME)?) {
                media_info.push(tag, &string(input, &simple, TAG_STRING)?);
            }
        }
    }
    Ok(())
}

fn tag(name: &str) -> Option<Tag> {
    Some(match name.to_ascii_uppercase().as_str() {
        "TITLE" => Tag::Text(dc::TITLE),
        "ARTIST" | "DIRECTOR" => Tag::Text(dc::CREATOR),
        "DESCRIPTION" | "SUMMARY" | "SYNOPSIS" => Tag::Text(dc::DESCRIPTION),
        "COPYRIGHT" => Tag::Text(dc::RIGHTS),
        "PUBLISHER" => Tag::Text(dc::PUBLISHER),
        "COMMENT" => Tag::Text(rdfs::COMMENT),
        "GENRE" => Tag::Text(schema::GENRE),
        "MAKE" => Tag::Text(exif::MAKE),
        "MODEL" => Tag::Text(exif::MODEL),
        "ALBUM" => Tag::Album,
        "ALBUM_ARTIST" => Tag::AlbumArtist,
        "DATE" | "DATE_RECORDED" | "DATE_RELEASED" => Tag::Date,
        "KEYWORDS" => Tag::Keywords,
        "LOCATION" => Tag::Position,
        "PART_NUMBER" => Tag::Track,
        _ => return None,
    })
}

/// The ID of the element at `start`, and where its body lies.
fn element(input: &mut Input<'_>, start: u64) -> Result<(u64, Range<u64>)> {
    seek_to(input, start)?;
    let (id, _) = variable_integer(input)?;
    let (marked, marker) = variable_integer(input)?;
    let start = input.stream_position()?;
    // A live recording has unknown sizes, which are written as all ones.
    let end = match marked - marker {
        size if size == marker - 1 => input.get_ref().size(),
        size => start.saturating_add(size),
    };
    Ok((id, start..end))
}

/// Reads an EBML variable-length integer, and returns it with its length marker bit.
fn variable_integer(input: &mut Input<'_>) -> Result<(u64, u64)> {
    let [first @ 1..=255] = read_array(input)? else {
        return Err(Error::damaged("the video", "an element has no length"));
    };
    let more = first.leading_zeros();
    let rest = big_endian(&read_exactly(input, more.into())?);
    Ok((u64::from(first) << (8 * more) | rest, 1 << (7 * (more + 1))))
}

/// Lists the children of an element, without padding and checksums.
fn children(input: &mut Input<'_>, parent: &Range<u64>) -> Result<Elements> {
    let mut children = Vec::new();
    let mut next = parent.start;
    while next < parent.end {
        let (id, body) = element(input, next)?;
        next = body.end;
        if !matches!(id, 0xEC | 0xBF) {
            children.push((id, body));
        }
    }
    Ok(children)
}

fn named(elements: &Elements, wanted: u64) -> impl Iterator<Item = &Range<u64>> {
    elements
        .iter()
        .filter(move |(id, _)| *id == wanted)
        .map(|(_, body)| body)
}

fn field(input: &mut Input<'_>, elements: &Elements, id: u64) -> Result<Option<Vec<u8>>> {
    named(elements, id)
        .next()
        .map(|body| content(input, body))
        .transpose()
}

fn number(input: &mut Input<'_>, elements: &Elements, id: u64) -> Result<Option<u64>> {
    Ok(field(input, elements, id)?.as_deref().map(big_endian))
}

fn string(input: &mut Input<'_>, elements: &Elements, id: u64) -> Result<String> {
    Ok(text::decode_terminated(
        &field(input, elements, id)?.unwrap_or_default(),
    ))
}
