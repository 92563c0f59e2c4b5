//! ASF, the container of WMA and WMV: the objects in its header, each named by a GUID.

use oxrdf::vocab::rdfs;

use super::{content, little_endian};
use crate::date_value::DateValue;
use crate::encoding;
use crate::error::{Error, Result};
use crate::formats::media_info::{MediaInfo, Tag};
use crate::input::Input;
use crate::vocab::{dc, schema, valise};

pub(super) const HEADER: &[u8] =
    b"\x30\x26\xB2\x75\x8E\x66\xCF\x11\xA6\xD9\x00\xAA\x00\x62\xCE\x6C";
/// The first four bytes of a GUID tell the standard ones apart.
const FILE_PROPERTIES: u64 = 0x8CAB_DCA1;
const STREAM_PROPERTIES: u64 = 0xB7DC_0791;
const VIDEO_STREAM: u64 = 0xBC19_EFC0;
const DESCRIPTION: u64 = 0x75B2_2633;
const EXTENDED_DESCRIPTION: u64 = 0xD2D0_A440;
const TICKS_PER_SECOND: u64 = 10_000_000;

pub(super) fn read(input: &mut Input<'_>, media_info: &mut MediaInfo) -> Result<()> {
    let damaged = || Error::damaged("the header", "an object has an invalid size");
    let (mut at, end) = (
        30,
        little_endian(&content(input, &(16..24))?, 0, 8).ok_or_else(damaged)?,
    );
    while at < end {
        let header = content(input, &(at..at.saturating_add(24)))?;
        let next = little_endian(&header, 16, 8)
            .filter(|size| *size >= 24)
            .and_then(|size| at.checked_add(size))
            .ok_or_else(damaged)?;
        let read: fn(&[u8], &mut MediaInfo) -> Option<()> = match little_endian(&header, 0, 4) {
            Some(FILE_PROPERTIES) => read_file_properties,
            Some(STREAM_PROPERTIES) => read_stream,
            Some(DESCRIPTION) => read_description,
            Some(EXTENDED_DESCRIPTION) => read_attributes,
            _ => {
                at = next;
                continue;
            }
        };
        read(&content(input, &(at + 24..next))?, media_info).ok_or_else(damaged)?;
        at = next;
    }
    Ok(())
}

fn read_file_properties(object: &[u8], media_info: &mut MediaInfo) -> Option<()> {
    let field = |at| little_endian(object, at, 8);
    // Writers that know no date put the start of 1970.
    let created = DateValue::from_epoch(1601, (field(24)? / TICKS_PER_SECOND) as i64);
    media_info.created =
        created.filter(|created| !created.to_string().starts_with("1970-01-01T00:00:00"));
    // The length includes the milliseconds that a player buffers first.
    media_info.seconds = field(40)? as f64 / TICKS_PER_SECOND as f64 - field(56)? as f64 / 1e3;
    Some(())
}

fn read_stream(object: &[u8], media_info: &mut MediaInfo) -> Option<()> {
    if little_endian(object, 0, 4)? == VIDEO_STREAM {
        media_info.size = Some((little_endian(object, 54, 4)?, little_endian(object, 58, 4)?));
    }
    Some(())
}

fn read_description(object: &[u8], media_info: &mut MediaInfo) -> Option<()> {
    let mut texts = object.get(10..)?;
    for (index, term) in [dc::TITLE, dc::CREATOR, dc::RIGHTS, rdfs::COMMENT]
        .into_iter()
        .enumerate()
    {
        media_info.push(
            Tag::Text(term),
            &text(texts.split_off(..little_endian(object, 2 * index, 2)? as usize)?),
        );
    }
    Some(())
}

fn read_attributes(object: &[u8], media_info: &mut MediaInfo) -> Option<()> {
    const TEXT: &[u8] = &[0, 0];
    let mut rest = object.get(2..)?;
    for _ in 0..little_endian(object, 0, 2)? {
        let (name, kind, value) = (
            text(sized(&mut rest)?),
            rest.split_off(..2)?,
            sized(&mut rest)?,
        );
        let tag = match name.as_str() {
            "WM/AlbumTitle" => Tag::Album,
            "WM/AlbumArtist" => Tag::AlbumArtist,
            "WM/Genre" => Tag::Text(schema::GENRE),
            "WM/ToolName" | "WM/EncodingSettings" => Tag::Text(valise::GENERATOR),
            "WM/TrackNumber" => Tag::Track,
            "WM/Year" => Tag::Date,
            "WM/Category" => Tag::Keywords,
            _ => continue,
        };
        media_info.push(
            tag,
            &if kind == TEXT {
                text(value)
            } else {
                little_endian(value, 0, value.len().min(8))?.to_string()
            },
        );
    }
    Some(())
}

/// Takes bytes that follow their length.
fn sized<'a>(rest: &mut &'a [u8]) -> Option<&'a [u8]> {
    let length = little_endian(rest.split_off(..2)?, 0, 2)?;
    rest.split_off(..length as usize)
}

fn text(bytes: &[u8]) -> String {
    encoding::decode(bytes, Some("UTF-16LE"))
        .text
        .trim_end_matches('\0')
        .to_owned()
}
