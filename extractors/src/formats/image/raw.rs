//! The raw formats that are not TIFF files inside: Fujifilm's RAF and Canon's CR3.

use std::io::{Cursor, Seek, SeekFrom};
use std::iter;

use super::boxes::{XMP_UUID, boxes, child, read_next};
use super::bytes::ByteCursor;
use super::{MetadataBlocks, jpeg, tiff};
use crate::error::{Error, Result};
use crate::input::{ContentReader, Input, read_array, read_up_to};

const CANON_UUID: &[u8] = b"\x85\xC0\xB6\x87\x82\x0F\x11\xE0\x81\x11\xF4\xCE\x46\x2B\x6A\x48";
const FUJI_OFFSETS: u64 = 84;
const FUJI_CROPPED_SIZE: u64 = 0x0111;

/// The metadata is that of the JPEG preview, except for the size.
pub(super) fn read_fuji(input: &mut Input<'_>, blocks: &mut MetadataBlocks) -> Result<()> {
    input.seek(SeekFrom::Start(FUJI_OFFSETS))?;
    let mut number = || read_array(input).map(|bytes| u64::from(u32::from_be_bytes(bytes)));
    let (preview, _, directory, length) = (number()?, number()?, number()?, number()?);
    input.seek(SeekFrom::Start(directory))?;
    let directory = read_up_to(&mut *input, length.min(1 << 20))?;
    let mut entries = ByteCursor(directory.get(4..).unwrap_or_default());
    let mut each = iter::from_fn(|| {
        Some((
            entries.number(2)?,
            entries.number(2).and_then(|length| entries.take(length))?,
        ))
    });
    let mut size = ByteCursor(
        each.find(|(tag, _)| *tag == FUJI_CROPPED_SIZE)
            .unwrap_or_default()
            .1,
    );
    input.seek(SeekFrom::Start(preview))?;
    let read = jpeg::read(input, blocks);
    blocks.size = size
        .number(2)
        .zip(size.number(2))
        .map(|(height, width)| (width, height));
    read
}

/// Each directory of tags is a small TIFF file in a box of its own.
pub(super) fn read_canon(input: &mut Input<'_>, blocks: &mut MetadataBlocks) -> Result<()> {
    while let Some((kind, content)) = read_next(input, &[b"moov", b"uuid"])? {
        if kind == *b"uuid" {
            blocks.xmp = blocks
                .xmp
                .take()
                .or(content.strip_prefix(XMP_UUID).map(<[u8]>::to_vec));
        } else if let Some(canon) =
            boxes(ByteCursor(&content)).find_map(|(_, inner)| inner.0.strip_prefix(CANON_UUID))
        {
            let copy = |kind| child(ByteCursor(canon), kind).map(|block| block.0.to_vec());
            let mut first = Cursor::new(copy(b"CMT1").unwrap_or_default());
            tiff::read(&mut Input::new(ContentReader::new(&mut first)?), blocks)?;
            (blocks.camera, blocks.gps) = (copy(b"CMT2"), copy(b"CMT4"));
        }
    }
    blocks
        .exif
        .as_ref()
        .map(drop)
        .ok_or_else(|| Error::damaged("the image header", "it has no tags"))
}
