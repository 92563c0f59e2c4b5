//! Reads the `meta` box of HEIF and AVIF, which lists the file's items and where they lie.

use std::io::{Seek, SeekFrom};

use super::MetadataBlocks;
use super::boxes::{boxes, child, read_next};
use super::bytes::ByteCursor;
use crate::error::{Error, Result};
use crate::input::{Input, read_exactly};

/// The most specific brands come first.
const BRANDS: &[(&[u8; 4], &str)] = &[
    (b"avif", "image/avif"),
    (b"avis", "image/avif"),
    (b"heic", "image/heic"),
    (b"heix", "image/heic"),
    (b"mif1", "image/heif"),
];

pub(super) fn media_type(head: &[u8]) -> Option<&'static str> {
    let (_, file_type) = boxes(ByteCursor(head))
        .next()
        .filter(|(kind, _)| kind == b"ftyp")?;
    let brands = file_type.0.as_chunks().0;
    BRANDS
        .iter()
        .find(|(brand, _)| brands.contains(*brand))
        .map(|(_, media_type)| *media_type)
}

pub(super) fn read(input: &mut Input<'_>, blocks: &mut MetadataBlocks) -> Result<()> {
    let (_, meta) = read_next(input, &[b"meta"])?.ok_or_else(damaged)?;
    let meta = ByteCursor(meta.get(4..).unwrap_or_default());
    blocks.size = primary_size(meta);

    if let Some(item) = find_item(meta, b"Exif", b"") {
        let content = read_item(input, meta, item)?;
        let mut exif = ByteCursor(&content);
        exif.number(4)
            .and_then(|offset| exif.take(offset))
            .ok_or_else(damaged)?;
        blocks.exif = Some(exif.0.to_vec());
    }
    if let Some(item) = find_item(meta, b"mime", b"application/rdf+xml") {
        blocks.xmp = Some(read_item(input, meta, item)?);
    }
    blocks.size.map(drop).ok_or_else(damaged)
}

fn damaged() -> Error {
    Error::damaged("the image header", "its list of items cannot be read")
}

/// Reads the version and flags that many boxes begin with.
fn version_and_flags(content: &mut ByteCursor<'_>) -> Option<(u64, u64)> {
    Some((content.number(1)?, content.number(3)?))
}

/// Later versions of a box widen its item numbers and counts.
fn id_size(version: u64, widened_in: u64) -> u64 {
    if version < widened_in { 2 } else { 4 }
}

/// The size of the main picture, as opposed to its tiles and thumbnails.
fn primary_size(meta: ByteCursor<'_>) -> Option<(u64, u64)> {
    let mut primary = child(meta, b"pitm")?;
    let (version, _) = version_and_flags(&mut primary)?;
    let primary = primary.number(id_size(version, 1))?;

    let item_properties = child(meta, b"iprp")?;
    let properties: Vec<_> = boxes(child(item_properties, b"ipco")?).collect();
    let mut associations = child(item_properties, b"ipma")?;
    let (version, flags) = version_and_flags(&mut associations)?;
    let (index_size, index_mask) = if flags & 1 == 0 {
        (1, 0x7F)
    } else {
        (2, 0x7FFF)
    };
    for _ in 0..associations.number(4)? {
        let item = associations.number(id_size(version, 1))?;
        for _ in 0..associations.number(1)? {
            let index = (associations.number(index_size)? & index_mask) as usize;
            let property = index.checked_sub(1).and_then(|index| properties.get(index));
            if item == primary
                && let Some(&(b"ispe", mut extent)) = property
            {
                version_and_flags(&mut extent)?;
                return extent.number(4).zip(extent.number(4));
            }
        }
    }
    None
}

/// Finds the first item of a kind. Later ones belong to auxiliary images such as depth maps.
fn find_item(meta: ByteCursor<'_>, kind: &[u8], content_type: &[u8]) -> Option<u64> {
    let mut list = child(meta, b"iinf")?;
    let (version, _) = version_and_flags(&mut list)?;
    list.number(id_size(version, 1))?;
    boxes(list).find_map(|(_, mut info)| {
        let (version, _) = version_and_flags(&mut info)?;
        let item = info.number(id_size(version, 3))?;
        let _protection = info.number(2)?;
        let found_kind = info.take(4)?;
        let found_type = info.0.split(|byte| *byte == 0).nth(1).unwrap_or_default();
        (found_kind == kind && found_type.starts_with(content_type)).then_some(item)
    })
}

fn read_item(input: &mut Input<'_>, meta: ByteCursor<'_>, item: u64) -> Result<Vec<u8>> {
    let location = locate(meta, item).ok_or_else(damaged)?;
    let mut content = Vec::new();
    for (offset, length) in location.extents {
        // Extents may overlap, so a small file could otherwise claim any amount.
        if length.saturating_add(content.len() as u64) > input.get_ref().size() {
            return Err(damaged());
        } else if location.is_in_meta {
            let mut data = child(meta, b"idat").ok_or_else(damaged)?;
            content.extend(
                data.take(offset)
                    .and_then(|_| data.take(length))
                    .ok_or_else(damaged)?,
            );
        } else {
            input.seek(SeekFrom::Start(offset))?;
            content.extend(read_exactly(input, length)?);
        }
    }
    Ok(content)
}

struct Location {
    is_in_meta: bool,
    /// The offset and length of each extent.
    extents: Vec<(u64, u64)>,
}

fn locate(meta: ByteCursor<'_>, wanted: u64) -> Option<Location> {
    let mut table = child(meta, b"iloc")?;
    let (version, _) = version_and_flags(&mut table)?;
    let sizes = table.number(2)?;
    let [offset_size, length_size, base_size, index_size] =
        [12, 8, 4, 0].map(|shift| sizes >> shift & 0xF);
    let (method_size, index_size) = if version == 0 {
        (0, 0)
    } else {
        (2, index_size)
    };
    for _ in 0..table.number(id_size(version, 2))? {
        let item = table.number(id_size(version, 2))?;
        let is_in_meta = table.number(method_size)? & 0xF == 1;
        let _data_reference = table.number(2)?;
        let base = table.number(base_size)?;
        let count = table.number(2)?;
        let mut entries = ByteCursor(table.take(count * (index_size + offset_size + length_size))?);
        if item == wanted {
            let extents = (0..count).map(|_| {
                entries.take(index_size)?;
                Some((
                    base.checked_add(entries.number(offset_size)?)?,
                    entries.number(length_size)?,
                ))
            });
            return Some(Location {
                is_in_meta,
                extents: extents.collect::<Option<_>>()?,
            });
        }
    }
    None
}
