//! Photoshop's files, and its image resources, which JPEG and TIFF files carry too.

use std::iter;

use super::MetadataBlocks;
use super::bytes::ByteCursor;
use crate::error::Result;
use crate::input::{Input, read_array, read_exactly};

pub(super) const IPTC: u64 = 0x0404;
const EXIF: u64 = 0x0422;
const XMP: u64 = 0x0424;

pub(super) fn read(input: &mut Input<'_>, blocks: &mut MetadataBlocks) -> Result<()> {
    let header: [u8; 26] = read_array(input)?;
    let mut size = ByteCursor(&header[14..]);
    blocks.size = size
        .number(4)
        .zip(size.number(4))
        .map(|(height, width)| (width, height));
    let palette = u32::from_be_bytes(read_array(input)?);
    input.seek_relative(palette.into())?;
    let length = u32::from_be_bytes(read_array(input)?);
    let resources = read_exactly(input, length.into())?;
    let copy = |id| resource(&resources, id).map(<[u8]>::to_vec);
    (blocks.exif, blocks.xmp, blocks.iptc) =
        (copy(EXIF), copy(XMP), copy(IPTC).unwrap_or_default());
    Ok(())
}

pub(super) fn resource(resources: &[u8], wanted: u64) -> Option<&[u8]> {
    let mut resources = ByteCursor(resources);
    let mut each = iter::from_fn(|| {
        let _signature = resources.take(4)?;
        let (id, name_length) = (resources.number(2)?, resources.number(1)?);
        // The name with its length byte, and the content, are each padded to an even size.
        resources.take(name_length | 1)?;
        let length = resources.number(4)?;
        let content = resources.take(length)?;
        resources.take(length % 2);
        Some((id, content))
    });
    each.find(|(id, _)| *id == wanted)
        .map(|(_, content)| content)
}
