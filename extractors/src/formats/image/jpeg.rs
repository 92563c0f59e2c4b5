//! Walks a JPEG's segments, up to the first scan.

use std::io::BufRead;

use super::{MetadataBlocks, photoshop};
use crate::error::Result;
use crate::input::{Input, read_array, read_exactly};
use crate::text;

const START_OF_SCAN: u8 = 0xDA;
const END_OF_IMAGE: u8 = 0xD9;
const APP1: u8 = 0xE1;
const APP13: u8 = 0xED;
const COMMENT: u8 = 0xFE;

pub(super) fn read(input: &mut Input<'_>, blocks: &mut MetadataBlocks) -> Result<()> {
    // Photoshop's resources may span several segments.
    let mut resources = Vec::new();
    let walked = read_segments(input, blocks, &mut resources);
    blocks.iptc = photoshop::resource(&resources, photoshop::IPTC)
        .unwrap_or_default()
        .to_vec();
    walked
}

fn read_segments(
    input: &mut Input<'_>,
    blocks: &mut MetadataBlocks,
    resources: &mut Vec<u8>,
) -> Result<()> {
    loop {
        let marker = next_marker(input)?;
        if matches!(marker, START_OF_SCAN | END_OF_IMAGE) {
            return Ok(());
        }
        let length = u16::from_be_bytes(read_array(input)?).saturating_sub(2);
        if !matches!(marker, APP1 | APP13 | COMMENT) && !starts_frame(marker) {
            input.seek_relative(length.into())?;
            continue;
        }
        let segment = read_exactly(input, length.into())?;
        match (marker, segment.as_slice()) {
            (APP1, [b'E', b'x', b'i', b'f', 0, _, exif @ ..]) => {
                blocks.exif.get_or_insert_with(|| exif.to_vec());
            }
            (APP1, _) => {
                let packet = segment.strip_prefix(b"http://ns.adobe.com/xap/1.0/\0");
                blocks.xmp = blocks.xmp.take().or(packet.map(<[u8]>::to_vec));
            }
            (APP13, _) => {
                resources.extend(segment.strip_prefix(b"Photoshop 3.0\0").unwrap_or_default())
            }
            (COMMENT, _) => blocks
                .text_fields
                .push(("Comment".into(), text::decode_terminated(&segment))),
            (_, &[_precision, h1, h0, w1, w0, ..]) => {
                let (width, height) = (u16::from_be_bytes([w1, w0]), u16::from_be_bytes([h1, h0]));
                blocks.size.get_or_insert((width.into(), height.into()));
            }
            _ => {}
        }
    }
}

fn starts_frame(marker: u8) -> bool {
    matches!(marker, 0xC0..=0xCF) && !matches!(marker, 0xC4 | 0xC8 | 0xCC)
}

/// Skips stray bytes, padding and the markers that have no segment, as decoders do.
fn next_marker(input: &mut Input<'_>) -> Result<u8> {
    input.skip_until(0xFF)?;
    loop {
        match read_array(input)? {
            [0xFF] => {}
            [0x00 | 0x01 | 0xD0..=0xD8] => drop(input.skip_until(0xFF)?),
            [marker] => return Ok(marker),
        }
    }
}
