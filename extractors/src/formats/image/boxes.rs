//! The boxes of ISO base media files, which HEIF, CR3 and JPEG 2000 are made of.

use std::io::BufRead;
use std::iter;

use super::bytes::ByteCursor;
use crate::error::{Error, Result};
use crate::input::{Input, read_array, read_exactly};

/// What a `uuid` box with an XMP packet begins with.
pub(super) const XMP_UUID: &[u8] =
    b"\xBE\x7A\xCF\xCB\x97\xA9\x42\xE8\x9C\x71\x99\x94\x91\xE3\xAF\xAC";

/// Reads the next top-level box of one of these kinds, and skips the others.
pub(super) fn read_next(
    input: &mut Input<'_>,
    kinds: &[&[u8; 4]],
) -> Result<Option<([u8; 4], Vec<u8>)>> {
    let damaged = || Error::damaged("the image", "a box has an invalid size");
    while !input.fill_buf()?.is_empty() {
        let (size, kind) = (u32::from_be_bytes(read_array(input)?), read_array(input)?);
        let length = match size {
            // The last box may run to the end of the file.
            0 => break,
            1 => u64::from_be_bytes(read_array(input)?).checked_sub(16),
            _ => u64::from(size).checked_sub(8),
        };
        let length = length.ok_or_else(damaged)?;
        if kinds.contains(&&kind) {
            return Ok(Some((kind, read_exactly(input, length)?)));
        }
        input.seek_relative(length.try_into().map_err(|_| damaged())?)?;
    }
    Ok(None)
}

pub(super) fn boxes(mut parent: ByteCursor<'_>) -> impl Iterator<Item = (&[u8], ByteCursor<'_>)> {
    iter::from_fn(move || {
        let length = parent.number(4)?.checked_sub(8)?;
        Some((parent.take(4)?, ByteCursor(parent.take(length)?)))
    })
}

pub(super) fn child<'a>(parent: ByteCursor<'a>, kind: &[u8]) -> Option<ByteCursor<'a>> {
    boxes(parent)
        .find(|(found, _)| *found == kind)
        .map(|(_, content)| content)
}
