//! Extracts video metadata. The containers are trees of sized blocks, so frames are skipped by
//! seeking.

mod asf;
mod avi;
mod matroska;
mod mp4;

use std::io::{BufRead, Seek, SeekFrom};
use std::ops::Range;

use super::media_info::MediaInfo;
use super::{Descriptor, Extractor};
use crate::Limits;
use crate::error::{Error, Result};
use crate::facts::Facts;
use crate::input::{Input, read_exactly};

/// Real metadata values are far smaller. Cover images and sample tables are never read.
const MAX_VALUE_BYTES: u64 = 1 << 20;

const MEDIA_TYPES: &[&str] = &[
    "audio/webm",
    "audio/x-matroska",
    "audio/x-ms-wma",
    "video/3gpp",
    "video/mp4",
    "video/quicktime",
    "video/webm",
    "video/x-m4v",
    "video/x-matroska",
    "video/x-ms-asf",
    "video/x-ms-wmv",
    "video/x-msvideo",
];

pub(super) struct Video;

impl Extractor for Video {
    fn descriptor(&self) -> Descriptor {
        Descriptor {
            name: "video",
            version: 4,
            media_types: MEDIA_TYPES,
        }
    }

    fn detect_container(
        &self,
        head: &[u8],
        input: &mut Input<'_>,
        _: &Limits,
    ) -> Option<&'static str> {
        if head.starts_with(asf::HEADER) {
            let mut media_info = MediaInfo::default();
            asf::read(input, &mut media_info).ok()?;
            return Some(
                media_info
                    .size
                    .map_or("audio/x-ms-wma", |_| "video/x-ms-wmv"),
            );
        }
        mp4::media_type(head)?;
        mp4::is_audio_only(input).then_some("audio/mp4")
    }

    fn detect_signature(&self, head: &[u8], named: Option<&'static str>) -> Option<&'static str> {
        let sound =
            named.filter(|named| named.starts_with("audio/") && MEDIA_TYPES.contains(named));
        mp4::media_type(head)
            .or(avi::has_signature(head).then_some("video/x-msvideo"))
            .or_else(|| matroska::media_type(head).map(|found| sound.unwrap_or(found)))
    }

    fn extract(&self, input: &mut Input<'_>, _: &Limits, facts: &mut Facts<'_>) -> Result<()> {
        let mut media_info = MediaInfo::default();
        let head = input.fill_buf()?;
        let read = if matroska::media_type(head).is_some() {
            matroska::read(input, &mut media_info)
        } else if mp4::media_type(head).is_some() {
            mp4::read(input, &mut media_info)
        } else if avi::has_signature(head) {
            avi::read(input, &mut media_info)
        } else if head.starts_with(asf::HEADER) {
            asf::read(input, &mut media_info)
        } else {
            Err(Error::Malformed(
                "not a video: it has no known signature".into(),
            ))
        };
        media_info.describe(facts);
        read
    }
}

fn content(input: &mut Input<'_>, range: &Range<u64>) -> Result<Vec<u8>> {
    let length = range.end.saturating_sub(range.start);
    if length > MAX_VALUE_BYTES {
        return Err(Error::Malformed(format!(
            "a value is longer than the limit of {MAX_VALUE_BYTES} bytes"
        )));
    }
    seek_to(input, range.start)?;
    Ok(read_exactly(input, length)?)
}

/// Seeks without discarding the buffer if possible, because most seeks are short.
fn seek_to(input: &mut Input<'_>, position: u64) -> Result<()> {
    match position.checked_signed_diff(input.stream_position()?) {
        Some(step) => input.seek_relative(step)?,
        None => drop(input.seek(SeekFrom::Start(position))?),
    }
    Ok(())
}

fn big_endian(bytes: &[u8]) -> u64 {
    bytes
        .iter()
        .fold(0, |number, byte| number << 8 | u64::from(*byte))
}

/// Reads a number of `size` bytes at a position.
fn little_endian(bytes: &[u8], at: usize, size: usize) -> Option<u64> {
    let digits = bytes.get(at..)?.get(..size)?.iter().rev();
    Some(digits.fold(0, |number, byte| number << 8 | u64::from(*byte)))
}

fn truncated() -> Error {
    Error::Malformed("the file is truncated".into())
}
