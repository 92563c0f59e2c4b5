//! A block of consecutive keys, stored by column as one LMDB value under the last of them.
//!
//! A column packs its ids into codes of one width, so any row can be read without decoding the
//! others. The lowest codes select from a table, which holds the column's few distinct ids or its
//! outliers. The others are offsets from a base. The columns are followed by a trailer with their
//! layouts and the block's counts.

use std::ops::Range;

use super::keys::Key;
use super::{IndexError, Result};

pub const MAX_KEYS: usize = 256;
/// LMDB gives a larger value a page of its own.
pub const MAX_BYTES: usize = 1_990;
/// A base, a width and the length of a table.
const LAYOUT_BYTES: usize = 8 + 1 + 1;
/// Four layouts, the last row's number, and three counts of changes.
const TRAILER_BYTES: usize = 4 * LAYOUT_BYTES + 4;
/// An id that is further above its column's minimum is an outlier.
const OFFSET_BITS: u32 = 48;
const FEW_DISTINCT: usize = 24;

#[derive(Clone, Copy, Default)]
pub struct Block<'a> {
    length: usize,
    /// How many rows differ from the previous one in their first one, two and three columns.
    changes: [u8; 3],
    pub columns: [Column<'a>; 4],
}

#[derive(Clone, Copy, Default)]
pub struct Column<'a> {
    table: &'a [[u8; 8]],
    /// The codes and the rest of the block, so that eight bytes can be read at any code.
    codes: &'a [u8],
    base: u64,
    width: usize,
    mask: u64,
}

/// Returns the LMDB key of a block that ends with `key`.
pub fn lmdb_key(key: &Key) -> [u8; 32] {
    bytemuck::cast(key.map(u64::to_be_bytes))
}

/// Encodes between one and [`MAX_KEYS`] sorted keys into `bytes`.
pub fn encode(keys: &[Key], bytes: &mut Vec<u8>) {
    bytes.clear();
    let (mut trailer, mut ids) = ([0; TRAILER_BYTES], [0; MAX_KEYS]);
    let (layouts, counts) = trailer.as_chunks_mut::<LAYOUT_BYTES>();
    for (column, layout) in layouts.iter_mut().enumerate() {
        let ids = &mut ids[..keys.len()];
        ids.iter_mut()
            .zip(keys)
            .for_each(|(id, key)| *id = key[column]);
        *layout = encode_column(ids, bytes);
    }
    counts[0] = (keys.len() - 1) as u8;
    for [before, key] in keys.array_windows() {
        let mut differs = false;
        for column in 0..3 {
            differs |= before[column] != key[column];
            counts[1 + column] += u8::from(differs);
        }
    }
    bytes.extend_from_slice(&trailer);
}

/// Replaces the ids with their codes, appends the column, and returns its layout.
fn encode_column(ids: &mut [u64], bytes: &mut Vec<u8>) -> [u8; LAYOUT_BYTES] {
    let extremes = |(min, max): (u64, u64), id: &u64| (min.min(*id), max.max(*id));
    let (min, max) = ids.iter().fold((u64::MAX, 0), extremes);
    let mut table = Vec::new();
    if bits(max - min) > 8 && fill_table(ids, bits(max - min), &mut table) {
        // The ids are codes now.
    } else if bits(max - min) > OFFSET_BITS {
        let is_outlier = |id: &u64| bits(id - min) > OFFSET_BITS;
        table.extend(ids.iter().copied().filter(is_outlier));
        let mut outliers = 0..;
        for id in ids.iter_mut() {
            let place = if is_outlier(id) {
                outliers.next()
            } else {
                None
            };
            *id = place.unwrap_or_else(|| *id - min + table.len() as u64);
        }
    } else {
        ids.iter_mut().for_each(|id| *id -= min);
    }
    bytes.extend(table.iter().flat_map(|id| id.to_le_bytes()));
    let width = bits(ids.iter().fold(0, |all, code| all | code));
    pack(ids, width, bytes);
    let mut layout = [0; LAYOUT_BYTES];
    layout[..8].copy_from_slice(&min.wrapping_sub(table.len() as u64).to_le_bytes());
    (layout[8], layout[9]) = (width as u8, table.len() as u8);
    layout
}

/// Replaces the ids with places in a table of the distinct ones, if that takes less room than
/// offsets of `plain_width` bits.
fn fill_table(ids: &mut [u64], plain_width: u32, table: &mut Vec<u64>) -> bool {
    let limit = FEW_DISTINCT.min(ids.len() * (plain_width as usize - 5) / 64);
    let (mut codes, mut slots) = ([0; MAX_KEYS], [0_u8; 256]);
    for (code, id) in codes.iter_mut().zip(ids.iter()) {
        let slot = &mut slots[(id.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 56) as usize];
        if table.get(usize::from(*slot)) != Some(id) {
            *slot = table
                .iter()
                .position(|known| known == id)
                .unwrap_or_else(|| {
                    table.push(*id);
                    table.len() - 1
                }) as u8;
            if table.len() > limit {
                table.clear();
                return false;
            }
        }
        *code = *slot;
    }
    ids.iter_mut()
        .zip(codes)
        .for_each(|(id, code)| *id = code.into());
    true
}

fn pack(codes: &[u64], width: u32, bytes: &mut Vec<u8>) {
    if width == 0 {
        return;
    }
    let (mut pending, mut filled) = (0_u64, 0);
    for code in codes {
        pending |= code << filled;
        filled += width;
        if filled >= 64 {
            bytes.extend_from_slice(&pending.to_le_bytes());
            filled -= 64;
            pending = code >> (width - filled);
        }
    }
    bytes.extend_from_slice(&pending.to_le_bytes()[..filled.div_ceil(8) as usize]);
}

fn bits(value: u64) -> u32 {
    64 - value.leading_zeros()
}

impl<'a> Block<'a> {
    #[inline]
    pub fn read(bytes: &'a [u8]) -> Result<Self> {
        Self::parse(bytes).ok_or(IndexError::Damaged("a block has the wrong length"))
    }

    #[inline]
    fn parse(bytes: &'a [u8]) -> Option<Self> {
        let (layouts, counts) = bytes
            .last_chunk::<TRAILER_BYTES>()?
            .as_chunks::<LAYOUT_BYTES>();
        let mut block = Self {
            length: usize::from(counts[0]) + 1,
            changes: [counts[1], counts[2], counts[3]],
            columns: <_>::default(),
        };
        let mut rest = bytes;
        for (column, layout) in block.columns.iter_mut().zip(layouts) {
            let width = Some(usize::from(layout[8])).filter(|width| *width <= 56)?;
            let (table, codes) = rest.split_at_checked(8 * usize::from(layout[9]))?;
            rest = codes.get((block.length * width).div_ceil(8)..)?;
            *column = Column {
                table: table.as_chunks().0,
                codes,
                base: u64::from_le_bytes(*layout.first_chunk()?),
                width,
                mask: (1 << width) - 1,
            };
        }
        (rest.len() == TRAILER_BYTES).then_some(block)
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.length
    }

    /// Returns how many distinct values the first `depth` columns have together.
    #[inline]
    pub fn distinct(&self, depth: usize) -> usize {
        match depth {
            0 => 1,
            1..=3 => usize::from(self.changes[depth - 1]) + 1,
            _ => self.length,
        }
    }

    #[inline(always)]
    pub fn key(&self, row: usize) -> Key {
        let [a, b, c, d] = &self.columns;
        [a.get(row), b.get(row), c.get(row), d.get(row)]
    }

    pub fn keys(&self) -> impl Iterator<Item = Key> {
        (0..self.length).map(|row| self.key(row))
    }

    pub fn last(&self) -> Key {
        self.key(self.length - 1)
    }

    /// Returns the rows from `from` on that start with `prefix`, or else the place where they would
    /// be. It is fastest if they are near `from`.
    #[inline(always)]
    pub fn rows_starting_with(&self, prefix: &[u64], from: usize) -> Range<usize> {
        let (mut start, mut end) = (from, self.length);
        for (column, &id) in self.columns.iter().zip(prefix) {
            if column.constant() != Some(id) {
                start = column.partition_point(start..end, |found| found < id);
                end = column.partition_point(start..end, |found| found <= id);
            }
        }
        start..end
    }
}

impl Column<'_> {
    #[inline(always)]
    pub fn get(&self, row: usize) -> u64 {
        let code = self.code(row);
        match self.table.get(code as usize) {
            Some(id) => u64::from_le_bytes(*id),
            None => self.base.wrapping_add(code),
        }
    }

    #[inline(always)]
    fn code(&self, row: usize) -> u64 {
        let bit = row * self.width;
        let eight = self
            .codes
            .get(bit / 8..bit / 8 + 8)
            .and_then(|bytes| bytes.first_chunk());
        u64::from_le_bytes(*eight.unwrap_or(&[0; 8])) >> (bit % 8) & self.mask
    }

    /// Appends the ids of these rows.
    #[inline]
    pub fn read(&self, rows: impl ExactSizeIterator<Item = usize>, ids: &mut Vec<u64>) {
        let column = *self;
        match self.constant() {
            Some(id) => ids.resize(ids.len() + rows.len(), id),
            None if self.table.is_empty() => {
                ids.extend(rows.map(|row| column.base.wrapping_add(column.code(row))))
            }
            None => ids.extend(rows.map(|row| column.get(row))),
        }
    }

    /// Returns the id that every row has, if they all have the same.
    #[inline(always)]
    pub fn constant(&self) -> Option<u64> {
        (self.width == 0).then_some(self.base)
    }

    /// Returns bounds on the column's ids, if its layout gives any.
    pub fn bounds(&self) -> Option<(u64, u64)> {
        (self.table.is_empty()).then(|| (self.base, self.base.saturating_add(self.mask)))
    }

    /// Finds the first of the sorted rows that fails the test, by steps that double.
    #[inline(always)]
    fn partition_point(&self, rows: Range<usize>, is_before: impl Fn(u64) -> bool) -> usize {
        let (mut low, mut high, mut step) = (rows.start, rows.end, 1);
        while low + step <= high {
            if !is_before(self.get(low + step - 1)) {
                high = low + step - 1;
                break;
            }
            low += step;
            step = (low - rows.start).max(1);
        }
        while low < high {
            let middle = (low + high) / 2;
            match is_before(self.get(middle)) {
                true => low = middle + 1,
                false => high = middle,
            }
        }
        low
    }
}
