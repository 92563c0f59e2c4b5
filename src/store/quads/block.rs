//! A block of consecutive keys, stored as one LMDB value under the last of them.
//!
//! Each id is stored as its offset from the minimum of its column, in as few bytes as that column
//! needs. All rows therefore have the same length, and a block can be searched without decoding it.
//! The rows are followed by the four minimums, the four widths and the number of rows.

use super::keys::{Key, sortable};
use super::{IndexError, Result};

/// A typical block with this many keys takes less than half a page.
pub const MAX_KEYS: usize = 112;
const TRAILER_BYTES: usize = size_of::<Key>() + 4 + 1;

#[derive(Clone, Copy, Default)]
pub struct Block<'a> {
    bytes: &'a [u8],
    length: usize,
    row_bytes: usize,
    columns: [Column; 4],
}

#[derive(Clone, Copy, Default)]
struct Column {
    min: u64,
    offset: usize,
    mask: u64,
}

/// Returns the LMDB key of a block that ends with `key`.
pub fn lmdb_key(key: &Key) -> [u8; 32] {
    bytemuck::cast(key.map(u64::to_be_bytes))
}

/// Encodes between one and [`MAX_KEYS`] sorted keys into `bytes`.
pub fn encode(keys: &[Key], bytes: &mut Vec<u8>) {
    let (mut min, mut max) = (keys[0], keys[0]);
    for key in keys {
        for column in 0..4 {
            min[column] = min[column].min(key[column]);
            max[column] = max[column].max(key[column]);
        }
    }
    let widths =
        [0, 1, 2, 3].map(|column| 8 - (max[column] - min[column]).leading_zeros() as u8 / 8);
    let row_bytes: usize = widths.into_iter().map(usize::from).sum();
    bytes.clear();
    bytes.resize(keys.len() * row_bytes + 8, 0);
    let mut at = 0;
    for key in keys {
        for column in 0..4 {
            // The zeros beyond the column's width are overwritten by the next value.
            bytes[at..at + 8].copy_from_slice(&(key[column] - min[column]).to_le_bytes());
            at += usize::from(widths[column]);
        }
    }
    bytes.truncate(at);
    bytes.extend_from_slice(min.map(u64::to_le_bytes).as_flattened());
    bytes.extend_from_slice(&widths);
    bytes.push(keys.len() as u8);
}

impl<'a> Block<'a> {
    pub fn read(bytes: &'a [u8]) -> Result<Self> {
        let damaged = || IndexError::Damaged("a block of quads has the wrong length");
        let (rows, trailer) = (bytes.split_last_chunk::<TRAILER_BYTES>()).ok_or_else(damaged)?;
        let (min, rest) = trailer.as_chunks::<8>();
        let mut block = Self {
            bytes,
            length: rest[4].into(),
            ..Self::default()
        };
        for ((column, min), &width) in block.columns.iter_mut().zip(min).zip(rest) {
            *column = Column {
                min: u64::from_le_bytes(*min),
                offset: block.row_bytes,
                mask: !u64::MAX.unbounded_shl(8 * u32::from(width)),
            };
            block.row_bytes += usize::from(width);
        }
        match block.length > 0 && rows.len() == block.length * block.row_bytes {
            true => Ok(block),
            false => Err(damaged()),
        }
    }

    pub fn len(&self) -> usize {
        self.length
    }

    #[inline(always)]
    pub fn key(&self, row: usize) -> Key {
        // The trailer makes it safe to read eight bytes at any offset in any row.
        let bytes = &self.bytes[row * self.row_bytes..];
        let id = |column: &Column| {
            let eight = bytes[column.offset..].first_chunk().unwrap_or(&[0; 8]);
            (column.min).wrapping_add(u64::from_le_bytes(*eight) & column.mask)
        };
        let [a, b, c, d] = &self.columns;
        [id(a), id(b), id(c), id(d)]
    }

    pub fn keys(&self) -> impl Iterator<Item = Key> {
        (0..self.length).map(|row| self.key(row))
    }

    pub fn last(&self) -> Key {
        self.key(self.length - 1)
    }

    /// Returns how many of the block's keys are less than `key`.
    pub fn rank(&self, key: &Key) -> usize {
        let (wanted, mut low, mut high) = (sortable(key), 0, self.length);
        while low < high {
            let middle = (low + high) / 2;
            match sortable(&self.key(middle)) < wanted {
                true => low = middle + 1,
                false => high = middle,
            }
        }
        low
    }
}
