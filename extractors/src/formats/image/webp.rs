//! Walks a WebP's chunks, seeking past the pixels.

use std::io::{Seek, SeekFrom};

use super::MetadataBlocks;
use crate::error::Result;
use crate::input::{Input, read_array, read_exactly};

pub(super) fn read(input: &mut Input<'_>, blocks: &mut MetadataBlocks) -> Result<()> {
    input.seek(SeekFrom::Start(4))?;
    let end = 8 + u64::from(u32::from_le_bytes(read_array(input)?));
    let mut position = 12;
    while position + 8 <= end {
        input.seek(SeekFrom::Start(position))?;
        let kind = read_array(input)?;
        let length = u64::from(u32::from_le_bytes(read_array(input)?));
        match &kind {
            b"EXIF" => blocks.exif = Some(read_exactly(input, length)?),
            b"XMP " => blocks.xmp = Some(read_exactly(input, length)?),
            _ => {}
        }
        position += 8 + length.next_multiple_of(2);
    }
    Ok(())
}
