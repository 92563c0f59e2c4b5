//! AVI: the RIFF chunks of its header and of its list of tags.

use std::ops::Range;

use oxrdf::vocab::rdfs;

use super::{content, little_endian, truncated};
use crate::error::Result;
use crate::formats::media_info::{MediaInfo, Tag};
use crate::input::Input;
use crate::text;
use crate::vocab::{dc, schema, valise};

const MAX_DEPTH: usize = 3;

pub(super) fn has_signature(head: &[u8]) -> bool {
    head.starts_with(b"RIFF") && head.get(8..12) == Some(b"AVI ")
}

pub(super) fn read(input: &mut Input<'_>, media_info: &mut MediaInfo) -> Result<()> {
    let (size, stated) = (
        input.get_ref().size(),
        little_endian(&content(input, &(4..8))?, 0, 4).unwrap_or(0) + 8,
    );
    read_list(input, 12..stated.min(size), 0, &mut 0.0, media_info)?;
    if stated > size {
        Err(truncated())
    } else {
        Ok(())
    }
}

fn read_list(
    input: &mut Input<'_>,
    mut rest: Range<u64>,
    depth: usize,
    frame_seconds: &mut f64,
    media_info: &mut MediaInfo,
) -> Result<()> {
    while rest.start + 8 <= rest.end {
        let header = content(input, &(rest.start..rest.start + 8))?;
        let length = little_endian(&header, 4, 4).unwrap_or(0);
        let chunk = rest.start + 8..rest.start + 8 + length;
        rest.start = chunk.end + length % 2;
        match &header[..4] {
            b"LIST"
                if depth < MAX_DEPTH
                    && content(input, &(chunk.start..chunk.start + 4))? != b"movi" =>
            {
                read_list(
                    input,
                    chunk.start + 4..chunk.end.min(rest.end),
                    depth + 1,
                    frame_seconds,
                    media_info,
                )?;
            }
            b"avih" => {
                let main = content(input, &chunk)?;
                let field = |at| little_endian(&main, at, 4);
                *frame_seconds = field(0).unwrap_or(0) as f64 / 1e6;
                media_info.seconds = *frame_seconds * field(16).unwrap_or(0) as f64;
                media_info.size = field(32).zip(field(36));
            }
            // The main header counts only the frames in the first gigabyte.
            b"dmlh" if let Some(frames @ 1..) = little_endian(&content(input, &chunk)?, 0, 4) => {
                media_info.seconds = *frame_seconds * frames as f64
            }
            name if let Some(tag) = tag(name) => {
                media_info.push(tag, &text::decode_terminated(&content(input, &chunk)?))
            }
            _ => {}
        }
    }
    Ok(())
}

fn tag(name: &[u8]) -> Option<Tag> {
    Some(match name {
        b"INAM" => Tag::Text(dc::TITLE),
        b"IART" => Tag::Text(dc::CREATOR),
        b"ISBJ" => Tag::Text(dc::DESCRIPTION),
        b"ICOP" => Tag::Text(dc::RIGHTS),
        b"ICMT" => Tag::Text(rdfs::COMMENT),
        b"IGNR" => Tag::Text(schema::GENRE),
        b"ISFT" => Tag::Text(valise::GENERATOR),
        b"IDIT" | b"ICRD" => Tag::Date,
        b"IKEY" => Tag::Keywords,
        _ => return None,
    })
}
