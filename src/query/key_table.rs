//! Numbers the distinct rows of some columns. Grouping, `DISTINCT`, hash joins and paths use it.

use std::borrow::Cow;
use std::sync::LazyLock;

use valise_store::quads::TermId;

/// The number of a key that is not in the table.
pub const MISSING: u32 = u32::MAX;
const EMPTY: Slot = Slot {
    tag: 0,
    number: MISSING,
};
const MIN_SLOTS: usize = 16;
const PREFETCHED_ROWS: usize = 64;
/// A table of this size stays in the processor's cache.
const CACHED_SLOTS: usize = 1 << 15;
/// Numbers are inlined in ids, so with a fixed hash a file could be made of values that collide.
static SEED: LazyLock<u64> = LazyLock::new(|| fastrand::u64(..));

#[derive(Default)]
pub struct KeyTable {
    /// Open addressing, at most half full.
    slots: Vec<Slot>,
    pub len: usize,
    /// The keys, in the order of their numbers.
    pub columns: Vec<Vec<TermId>>,
}

#[derive(Clone, Copy)]
#[repr(C, packed(4))]
struct Slot {
    /// The key itself if it has one column, or else its hash.
    tag: u64,
    number: u32,
}

impl KeyTable {
    /// Returns the number of each of `len` keys. A new key gets the next number.
    pub fn insert(&mut self, keys: &[impl AsRef<[TermId]>], len: usize) -> Vec<u32> {
        if keys.is_empty() {
            self.len = self.len.max(len.min(1));
            return vec![0; len];
        }
        self.columns.resize(keys.len(), Vec::new());
        let (seed, mut numbers) = (*SEED, Vec::with_capacity(len));
        let tags = tags(keys);
        for (row, &tag) in tags.iter().enumerate() {
            self.prefetch(&tags, row, seed);
            if self.len * 2 >= self.slots.len() {
                self.grow(len - row);
            }
            let place = self.place(tag, seed, keys, row);
            if self.slots[place].number == MISSING {
                self.slots[place] = Slot {
                    tag,
                    number: self.len as u32,
                };
                self.columns
                    .iter_mut()
                    .zip(keys)
                    .for_each(|(column, ids)| column.push(ids.as_ref()[row]));
                self.len += 1;
            }
            numbers.push(self.slots[place].number);
        }
        numbers
    }

    /// Inserts the keys, and returns the rows that were new.
    pub fn insert_new(&mut self, keys: &[impl AsRef<[TermId]>], len: usize) -> Vec<u32> {
        let mut next = self.len as u32;
        let numbers = self.insert(keys, len);
        crate::batch::rows_where(len, |row| {
            let is_new = numbers[row] == next;
            next += u32::from(is_new);
            is_new
        })
    }

    /// Returns the number of each of `len` keys, or [`MISSING`].
    pub fn find(&self, keys: &[impl AsRef<[TermId]>], len: usize) -> Vec<u32> {
        if keys.is_empty() || self.len == 0 {
            return vec![if self.len == 0 { MISSING } else { 0 }; len];
        }
        let (seed, tags) = (*SEED, tags(keys));
        let number = |(row, tag): (usize, &u64)| {
            self.prefetch(&tags, row, seed);
            self.slots[self.place(*tag, seed, keys, row)].number
        };
        tags.iter().enumerate().map(number).collect()
    }

    /// Reads the slots of the next rows all at once, so that their cache misses overlap.
    #[inline(always)]
    fn prefetch(&self, tags: &[u64], row: usize, seed: u64) {
        if row.is_multiple_of(PREFETCHED_ROWS) && self.slots.len() > CACHED_SLOTS {
            let slots = tags[row..]
                .iter()
                .take(PREFETCHED_ROWS)
                .map(|tag| self.slots[mix(tag ^ seed) as usize & (self.slots.len() - 1)]);
            std::hint::black_box(slots.fold(0, |all, slot| all ^ slot.number));
        }
    }

    /// Returns the slot that has the key, or the empty one where it belongs.
    #[inline(always)]
    fn place(&self, tag: u64, seed: u64, keys: &[impl AsRef<[TermId]>], row: usize) -> usize {
        let mask = self.slots.len() - 1;
        let mut place = mix(tag ^ seed) as usize & mask;
        loop {
            let slot = self.slots[place];
            let is_same = || {
                // Given the other columns, the tag determines the last.
                let mut pairs = self.columns.iter().zip(&keys[..keys.len() - 1]);
                keys.len() == 1
                    || pairs.all(|(column, ids)| column[slot.number as usize] == ids.as_ref()[row])
            };
            if slot.number == MISSING || (slot.tag == tag && is_same()) {
                return place;
            }
            place = (place + 1) & mask;
        }
    }

    #[cold]
    fn grow(&mut self, expected: usize) {
        let factor = if self.slots.len() < 1 << 20 { 4 } else { 2 };
        let size = (self.slots.len() * factor)
            .max(MIN_SLOTS)
            .max(expected.min(4_096).next_power_of_two());
        let (old, seed) = (std::mem::replace(&mut self.slots, vec![EMPTY; size]), *SEED);
        for slot in old.into_iter().filter(|slot| slot.number != MISSING) {
            let mut place = mix(slot.tag ^ seed) as usize & (size - 1);
            while self.slots[place].number != MISSING {
                place = (place + 1) & (size - 1);
            }
            self.slots[place] = slot;
        }
    }
}

/// Rows, sorted by the number that each has.
pub struct Buckets {
    starts: Vec<u32>,
    rows: Vec<u32>,
}

impl Buckets {
    /// Every number must be less than `count`.
    pub fn of(numbers: &[u32], count: usize) -> Self {
        let mut starts = vec![0_u32; count + 2];
        numbers
            .iter()
            .for_each(|number| starts[*number as usize + 2] += 1);
        (2..starts.len()).for_each(|number| starts[number] += starts[number - 1]);
        let mut rows = vec![0; numbers.len()];
        for (row, number) in numbers.iter().enumerate() {
            let next = &mut starts[*number as usize + 1];
            rows[*next as usize] = row as u32;
            *next += 1;
        }
        Self { starts, rows }
    }

    #[inline]
    pub fn rows(&self, number: u32) -> &[u32] {
        &self.rows[self.starts[number as usize] as usize..self.starts[number as usize + 1] as usize]
    }

    pub fn all_rows(&self) -> &[u32] {
        &self.rows
    }
}

fn tags(keys: &[impl AsRef<[TermId]>]) -> Cow<'_, [u64]> {
    let (mut tags, seed) = (Cow::Borrowed(keys[0].as_ref()), *SEED);
    for column in &keys[1..] {
        let pairs = tags.to_mut().iter_mut().zip(column.as_ref());
        pairs.for_each(|(tag, id)| *tag = mix(*tag ^ seed).wrapping_add(*id));
    }
    tags
}

#[inline(always)]
fn mix(value: u64) -> u64 {
    let product = u128::from(value) * 0x9E37_79B9_7F4A_7C15;
    (product >> 64) as u64 ^ product as u64
}
