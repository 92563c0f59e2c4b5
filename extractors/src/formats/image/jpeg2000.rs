//! JPEG 2000, in boxes or as a bare codestream.

use std::io::BufRead;

use super::MetadataBlocks;
use super::boxes::{XMP_UUID, child, read_next};
use super::bytes::ByteCursor;
use crate::error::{Error, Result};
use crate::input::Input;

pub(super) const CODESTREAM: &[u8] = b"\xFF\x4F\xFF\x51";
const EXIF_UUID: &[u8] = b"JpgTiffExif->JP2";

pub(super) fn read(input: &mut Input<'_>, blocks: &mut MetadataBlocks) -> Result<()> {
    if let Some(header) = input.fill_buf()?.strip_prefix(CODESTREAM) {
        blocks.size = codestream_size(ByteCursor(header));
    } else {
        while let Some((kind, content)) = read_next(input, &[b"jp2h", b"uuid"])? {
            if kind == *b"jp2h" {
                let size = child(ByteCursor(&content), b"ihdr")
                    .and_then(|mut header| header.number(4).zip(header.number(4)));
                blocks.size = size.map(|(height, width)| (width, height));
            } else if let Some(packet) = content.strip_prefix(XMP_UUID) {
                blocks.xmp = Some(packet.to_vec());
            } else if let Some(block) = content.strip_prefix(EXIF_UUID) {
                blocks.exif = Some(block.to_vec());
            }
        }
    }
    blocks
        .size
        .map(drop)
        .ok_or_else(|| Error::damaged("the image header", "it gives no size"))
}

/// The picture lies on a grid, between an offset and the grid's far corner.
fn codestream_size(mut header: ByteCursor<'_>) -> Option<(u64, u64)> {
    header.take(4)?;
    let (right, bottom) = (header.number(4)?, header.number(4)?);
    right
        .checked_sub(header.number(4)?)
        .zip(bottom.checked_sub(header.number(4)?))
}
