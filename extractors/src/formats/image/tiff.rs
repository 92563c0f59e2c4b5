//! Gathers the tags of a TIFF or BigTIFF into a small Exif block.
//!
//! The Exif parser wants its whole input in memory, and a scan can be gigabytes with its tags
//! scattered anywhere among the pixels.

use std::io::{Seek, SeekFrom};

use super::{MetadataBlocks, photoshop};
use crate::error::{Error, Result};
use crate::input::{Input, read_array, read_exactly};

pub(super) const PANASONIC: &[u8] = b"IIU\0";
/// The type of a text in UTF-8, which Exif 3 added.
pub(super) const UTF_8: u16 = 129;

/// The top, left, bottom and right of the picture on the sensor.
const PANASONIC_BORDERS: [u64; 4] = [4, 5, 6, 7];
const SUBFILE_TYPE: u64 = 254;
const WIDTH: u64 = 256;
const HEIGHT: u64 = 257;
const SUBDIRECTORIES: u64 = 330;
const XMP: u64 = 700;
const IPTC: u64 = 33723;
const PHOTOSHOP: u64 = 34377;
const EXIF_DIRECTORY: u64 = 34665;
const GPS_DIRECTORY: u64 = 34853;
const INTEROPERABILITY_DIRECTORY: u64 = 40965;

const LONG: u64 = 4;
const MAX_SUBDIRECTORIES: u64 = 8;
const MAX_ENTRIES: u64 = 1_000;
/// Longer values are colour profiles, layers and tables of strips.
const MAX_VALUE_BYTES: u64 = 64 * 1024;

pub(super) fn read(input: &mut Input<'_>, blocks: &mut MetadataBlocks) -> Result<()> {
    let header: [u8; 4] = read_array(input)?;
    let word = if header.contains(&43) { 8 } else { 4 };
    let mut tiff = Tiff {
        input,
        is_little_endian: header[0] == b'I',
        word,
    };
    tiff.input.seek(SeekFrom::Start(word))?;
    let first = tiff.number(word)?;
    let entries = tiff.directory(first)?;
    let find = |tag| entries.iter().find(|entry| entry.tag == tag);

    // The first image in a raw file is usually a preview, which this bit marks.
    let mut integer = |tag| tiff.integer(find(tag)?).ok();
    if header == PANASONIC
        && let [Some(top), Some(left), Some(bottom), Some(right)] =
            PANASONIC_BORDERS.map(&mut integer)
    {
        blocks.size = right.checked_sub(left).zip(bottom.checked_sub(top));
    } else if integer(SUBFILE_TYPE).is_none_or(|flags| flags & 1 == 0) {
        blocks.size = integer(WIDTH).zip(integer(HEIGHT));
    }

    if blocks.size.is_none() {
        blocks.size = find(SUBDIRECTORIES).and_then(|list| tiff.full_size(list).ok()?);
    }

    let mut block = Vec::from(if tiff.is_little_endian {
        *b"II*\0\0\0\0\0"
    } else {
        *b"MM\0*\0\0\0\0"
    });
    let mut damage = None;
    let start = tiff.copy_directory(&entries, true, &mut block, &mut damage);
    block[4..8].copy_from_slice(&tiff.encode(start, 4));
    blocks.exif = Some(block);

    blocks.xmp = find(XMP).map(|entry| tiff.value(entry)).transpose()?;
    if let Some(entry) = find(IPTC).or(find(PHOTOSHOP)) {
        let value = tiff.value(entry)?;
        blocks.iptc = photoshop::resource(&value, photoshop::IPTC)
            .unwrap_or(&value)
            .to_vec();
    }
    damage.map_or(Ok(()), Err)
}

struct Entry {
    tag: u64,
    kind: u64,
    count: u64,
    /// The position of the value, or of its offset if the value is longer than a word.
    field: u64,
}

impl Entry {
    fn unit(&self) -> u64 {
        match self.kind {
            3 | 8 => 2,
            4 | 9 | 11 | 13 => 4,
            5 | 10 | 12 | 16..=18 => 8,
            _ => 1,
        }
    }

    fn length(&self) -> u64 {
        self.unit().saturating_mul(self.count)
    }
}

struct Tiff<'i, 'a> {
    input: &'i mut Input<'a>,
    is_little_endian: bool,
    /// The size of an offset.
    word: u64,
}

impl Tiff<'_, '_> {
    fn directory(&mut self, offset: u64) -> Result<Vec<Entry>> {
        self.input.seek(SeekFrom::Start(offset))?;
        let count = self.number(if self.word == 8 { 8 } else { 2 })?;
        if count == 0 || count > MAX_ENTRIES {
            return Err(Error::damaged(
                "a TIFF directory",
                format_args!("it claims {count} entries"),
            ));
        }
        let mut entries = Vec::new();
        for _ in 0..count {
            let (tag, kind, count) = (self.number(2)?, self.number(2)?, self.number(self.word)?);
            entries.push(Entry {
                tag,
                kind,
                count,
                field: self.input.stream_position()?,
            });
            self.number(self.word)?;
        }
        Ok(entries)
    }

    /// Finds the size of the picture that is not a preview, among those in a list of directories.
    fn full_size(&mut self, list: &Entry) -> Result<Option<(u64, u64)>> {
        self.seek_value(list)?;
        let offsets = (0..list.count.min(MAX_SUBDIRECTORIES))
            .map(|_| self.number(list.unit()))
            .collect::<Result<Vec<_>>>()?;
        for offset in offsets {
            let entries = self.directory(offset)?;
            let mut integer = |tag| {
                self.integer(entries.iter().find(|entry| entry.tag == tag)?)
                    .ok()
            };
            if integer(SUBFILE_TYPE) == Some(0) {
                return Ok(integer(WIDTH).zip(integer(HEIGHT)));
            }
        }
        Ok(None)
    }

    /// Appends the values and then their directory to `block`, and gives the directory's offset.
    fn copy_directory(
        &mut self,
        entries: &[Entry],
        is_first: bool,
        block: &mut Vec<u8>,
        damage: &mut Option<Error>,
    ) -> u64 {
        let mut copies = Vec::new();
        for entry in entries {
            let copy = match entry.tag {
                EXIF_DIRECTORY | GPS_DIRECTORY if is_first => self
                    .integer(entry)
                    .and_then(|offset| self.directory(offset))
                    .map(|children| {
                        let offset = self.copy_directory(&children, false, block, damage);
                        (LONG, 1, self.encode(offset, 4))
                    }),
                EXIF_DIRECTORY | GPS_DIRECTORY | INTEROPERABILITY_DIRECTORY => continue,
                _ if entry.length() > MAX_VALUE_BYTES
                    || !((1..=12).contains(&entry.kind) || entry.kind == u64::from(UTF_8)) =>
                {
                    continue;
                }
                _ => self
                    .copy_value(entry, block)
                    .map(|field| (entry.kind, entry.count, field)),
            };
            match copy {
                Ok((kind, count, field)) => copies.push(
                    [
                        self.encode(entry.tag, 2),
                        self.encode(kind, 2),
                        self.encode(count, 4),
                        field,
                    ]
                    .concat(),
                ),
                Err(error) => *damage = Some(error),
            }
        }
        let start = block.len() as u64;
        block.extend(self.encode(copies.len() as u64, 2));
        block.extend(copies.concat());
        block.extend([0; 4]);
        start
    }

    /// Copies a value, and returns the four bytes for its directory entry: the value or its offset.
    fn copy_value(&mut self, entry: &Entry, block: &mut Vec<u8>) -> Result<Vec<u8>> {
        let mut value = self.value(entry)?;
        if value.len() <= 4 {
            value.resize(4, 0);
            return Ok(value);
        }
        let offset = self.encode(block.len() as u64, 4);
        block.extend(value);
        Ok(offset)
    }

    fn value(&mut self, entry: &Entry) -> Result<Vec<u8>> {
        self.seek_value(entry)?;
        Ok(read_exactly(self.input, entry.length())?)
    }

    fn integer(&mut self, entry: &Entry) -> Result<u64> {
        self.seek_value(entry)?;
        self.number(entry.unit())
    }

    fn seek_value(&mut self, entry: &Entry) -> Result<()> {
        self.input.seek(SeekFrom::Start(entry.field))?;
        if entry.length() > self.word {
            let offset = self.number(self.word)?;
            self.input.seek(SeekFrom::Start(offset))?;
        }
        Ok(())
    }

    fn number(&mut self, size: u64) -> Result<u64> {
        let mut bytes = read_exactly(self.input, size)?;
        if self.is_little_endian {
            bytes.reverse();
        }
        Ok(bytes
            .iter()
            .fold(0, |number, byte| number << 8 | u64::from(*byte)))
    }

    fn encode(&self, number: u64, size: usize) -> Vec<u8> {
        if self.is_little_endian {
            number.to_le_bytes()[..size].to_vec()
        } else {
            number.to_be_bytes()[8 - size..].to_vec()
        }
    }
}
