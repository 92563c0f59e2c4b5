//! The dictionary: the text of each stored term by its number, and its id by its hash.
//!
//! Texts lie in blocks of consecutive numbers, each under its first number. A block holds the texts,
//! then where each starts, then their count. A removed term leaves an empty text. The hashes lie in
//! blocks like those of quads, as keys of two half hashes and the id.

use std::ops::Bound;

use heed::types::Bytes;
use heed::{RoRange, RoTxn, RwTxn};

use super::cursor::Cursor;
use super::ids::{self, TermId};
use super::keys::Key;
use super::{IndexError, Result, Snapshot, Table, Tables, to_array};

/// Two blocks of this size fill a page.
const MAX_BYTES: usize = 2_020;

/// Stepping over more blocks than this is slower than a search.
const STEPS_BEFORE_SEARCH: usize = 4;

/// 96 bits of a term's keyed hash.
pub(super) type TermHash = [u64; 2];

#[derive(Clone, Copy, Default)]
pub(super) struct TextBlock<'a> {
    first: u64,
    texts: &'a [u8],
    starts: &'a [[u8; 2]],
}

/// Reads the texts of stored terms. It is fastest if their ids come in ascending order.
pub struct TermReader<'a> {
    snapshot: &'a Snapshot,
    block: TextBlock<'a>,
    /// The blocks after it, once the reader has moved to a near one.
    following: Option<RoRange<'a, Bytes, Bytes>>,
}

/// A block that is being written.
#[derive(Default)]
pub(super) struct TextBlockBuilder {
    first: u64,
    texts: Vec<u8>,
    starts: Vec<u16>,
}

impl Tables {
    pub(super) fn term_hash(&self, term: &[u8]) -> TermHash {
        let hash = self.hasher.hash(term);
        [hash.h1 >> 16, hash.h2 >> 16]
    }
}

pub(super) fn hash_key(hash: TermHash, id: TermId) -> Key {
    [hash[0], hash[1], id, 0]
}

/// Looks a hash up through a cursor on the table of hashes.
pub(super) fn find_id(hashes: &mut Cursor<'_>, hash: &TermHash) -> Result<Option<TermId>> {
    Ok(hashes.find(hash)?.map(|key| key[2]))
}

impl<'a> TextBlock<'a> {
    pub fn read((key, bytes): (&[u8], &'a [u8])) -> Result<Self> {
        let split = bytes.split_last().and_then(|(count, rest)| {
            rest.split_at_checked(rest.len().checked_sub(2 * usize::from(*count))?)
        });
        let (texts, starts) = split.ok_or(IndexError::Damaged("a block of terms is too short"))?;
        Ok(Self {
            first: u64::from_be_bytes(to_array(key)?),
            texts,
            starts: starts.as_chunks().0,
        })
    }

    /// Returns the block in which this number belongs, or an empty one.
    pub fn holding(table: Table, txn: &'a RoTxn<'_>, number: u64) -> Result<Self> {
        let entry = table.get_lower_than_or_equal_to(txn, &number.to_be_bytes())?;
        entry.map_or(Ok(Self::default()), Self::read)
    }

    #[inline]
    pub fn text(&self, number: u64) -> Option<&'a [u8]> {
        let start_of = |place| Some(usize::from(u16::from_le_bytes(*self.starts.get(place)?)));
        let place = number.wrapping_sub(self.first) as usize;
        let start = start_of(place)?;
        let text = self
            .texts
            .get(start..start_of(place + 1).unwrap_or(self.texts.len()))?;
        (!text.is_empty()).then_some(text)
    }

    pub fn terms(self) -> impl Iterator<Item = (TermId, &'a [u8])> {
        (self.first..self.first.saturating_add(self.starts.len() as u64)).filter_map(
            move |number| {
                let text = self.text(number)?;
                Some((ids::numbered(number, ids::kind_of_encoded(text)), text))
            },
        )
    }
}

/// Returns the terms whose id is `id` or greater.
pub(super) fn terms_from<'a>(
    table: Table,
    txn: &'a RoTxn<'_>,
    id: TermId,
) -> Result<impl Iterator<Item = Result<(TermId, &'a [u8])>> + use<'a>> {
    let first = TextBlock::holding(table, txn, ids::number(id))?
        .first
        .to_be_bytes();
    let blocks = table.range(txn, &(Bound::Included(first.as_slice()), Bound::Unbounded))?;
    Ok(blocks.flat_map(move |entry| {
        let (block, error) = match entry.map_err(Into::into).and_then(TextBlock::read) {
            Ok(block) => (block, None),
            Err(error) => (TextBlock::default(), Some(Err(error))),
        };
        block
            .terms()
            .filter(move |(found, _)| *found >= id)
            .map(Ok)
            .chain(error)
    }))
}

/// Removes the texts of terms, given in ascending order.
pub(super) fn remove_texts(table: Table, txn: &mut RwTxn<'_>, mut terms: &[TermId]) -> Result<()> {
    while let Some(first) = terms.first() {
        let block = TextBlock::holding(table, txn, ids::number(*first))?;
        let end = block.first + block.starts.len() as u64;
        let removed;
        (removed, terms) =
            terms.split_at(terms.partition_point(|id| ids::number(*id) < end).max(1));
        let is_kept = |number| {
            removed
                .binary_search_by_key(&number, |id| ids::number(*id))
                .is_err()
        };
        TextBlockBuilder::copy_of(block, is_kept).write(table, txn)?;
    }
    Ok(())
}

impl TextBlockBuilder {
    fn copy_of(block: TextBlock<'_>, is_kept: impl Fn(u64) -> bool) -> Self {
        let mut copy = Self {
            first: block.first,
            ..Self::default()
        };
        for number in (block.first..).take(block.starts.len()) {
            copy.push(
                block
                    .text(number)
                    .filter(|_| is_kept(number))
                    .unwrap_or_default(),
            );
        }
        copy
    }

    /// Adds a term under the next number. It is stored by the time that [`Self::write`] returns.
    pub fn append(
        &mut self,
        table: Table,
        txn: &mut RwTxn<'_>,
        number: u64,
        term: &[u8],
    ) -> Result<()> {
        if self.starts.is_empty() {
            let last = TextBlock::holding(table, txn, number)?;
            let is_open = last.first + last.starts.len() as u64 == number;
            if is_open && has_room(last.starts.len(), last.texts.len() + term.len()) {
                *self = Self::copy_of(last, |_| true);
            }
        } else if !has_room(self.starts.len(), self.texts.len() + term.len()) {
            self.write(table, txn)?;
        }
        self.first = number - self.starts.len() as u64;
        self.push(term);
        Ok(())
    }

    /// Stores the block, and leaves the builder empty.
    pub fn write(&mut self, table: Table, txn: &mut RwTxn<'_>) -> Result<()> {
        let key = self.first.to_be_bytes();
        if !self.texts.is_empty() {
            self.texts
                .extend(self.starts.iter().flat_map(|start| start.to_le_bytes()));
            self.texts.push(self.starts.len() as u8);
            // Appending fills pages completely.
            let is_last = table
                .last(txn)?
                .is_none_or(|(last, _)| last < key.as_slice());
            let flags = if is_last {
                heed::PutFlags::APPEND
            } else {
                heed::PutFlags::empty()
            };
            table.put_with_flags(txn, flags, &key, &self.texts)?;
        } else if !self.starts.is_empty() {
            table.delete(txn, &key)?;
        }
        self.texts.clear();
        self.starts.clear();
        Ok(())
    }

    fn push(&mut self, term: &[u8]) {
        self.starts.push(self.texts.len() as u16);
        self.texts.extend_from_slice(term);
    }
}

/// Returns whether a block of `count` terms can take one more, and then hold `bytes` of text.
fn has_room(count: usize, bytes: usize) -> bool {
    count < usize::from(u8::MAX) && bytes + 2 * (count + 1) < MAX_BYTES
}

impl Snapshot {
    pub fn term_reader(&self) -> TermReader<'_> {
        TermReader {
            snapshot: self,
            block: TextBlock::default(),
            following: None,
        }
    }

    /// Returns the id of an encoded term, if it is inline or stored.
    pub fn id_of_encoded(&self, term: &[u8]) -> Result<Option<TermId>> {
        if let Some(id) = ids::inline(term) {
            return Ok(Some(id));
        }
        let mut hashes = Cursor::new(self.tables.term_ids, &self.txn);
        find_id(&mut hashes, &self.tables.term_hash(term))
    }

    /// Returns a stored term's encoding, or `None` if the dictionary has no such id.
    pub(super) fn encoded(&self, id: TermId) -> Result<Option<&[u8]>> {
        if ids::tag(id) != ids::STORED {
            return Ok(None);
        }
        let number = ids::number(id);
        Ok(TextBlock::holding(self.tables.terms, &self.txn, number)?.text(number))
    }
}

impl<'a> TermReader<'a> {
    /// Returns the encoding of a stored term.
    #[inline]
    pub fn encoded(&mut self, id: TermId) -> Result<&'a [u8]> {
        match self.block.text(ids::number(id)) {
            Some(text) => Ok(text),
            None => self.load(ids::number(id)),
        }
    }

    fn load(&mut self, number: u64) -> Result<&'a [u8]> {
        let (table, txn) = (self.snapshot.tables.terms, &self.snapshot.txn);
        if number.wrapping_sub(self.block.first)
            <= (self.block.starts.len() * STEPS_BEFORE_SEARCH) as u64
        {
            let following = match &mut self.following {
                Some(following) => following,
                none => {
                    let first = self.block.first.to_be_bytes();
                    none.insert(
                        table.range(txn, &(Bound::Excluded(first.as_slice()), Bound::Unbounded))?,
                    )
                }
            };
            for entry in following.take(2 * STEPS_BEFORE_SEARCH) {
                self.block = TextBlock::read(entry?)?;
                if let Some(text) = self.block.text(number) {
                    return Ok(text);
                }
            }
        }
        (self.block, self.following) = (TextBlock::holding(table, txn, number)?, None);
        self.block
            .text(number)
            .ok_or(IndexError::Damaged("a term is missing"))
    }
}
