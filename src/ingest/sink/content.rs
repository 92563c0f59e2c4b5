//! Reads a file, or a member of an archive, any number of times and within the limit on unpacking.

use std::cell::Cell;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};
use std::ops::Range;
use std::rc::Rc;

use valise_extractors::Limits;
use zip::ZipArchive;

use super::compression::{Compression, damaged, read_prefix, text};

const READ_BYTES: usize = 64 << 10;

/// Returns the maximum decompressed size for a compressed size, and the message for exceeding it.
pub fn decompression_limit(compressed: u64, limits: &Limits) -> (u64, String) {
    let ratio = limits.unpack_ratio;
    (
        compressed.saturating_mul(ratio).max(limits.unpack_floor),
        format!("it unpacks past the limit of {ratio} times its size"),
    )
}

/// A document that can be read from its start any number of times.
pub(super) struct Content<'a> {
    file: &'a File,
    /// The member to read, if the file is an archive.
    pub member: Option<Member<'a>>,
    /// One for each pass over the long members of a tar archive, so that none starts over.
    streams: Vec<Stream<'a>>,
    /// The stored size of the file.
    pub size: u64,
    limit: SizeLimit,
}

pub(super) enum Member<'a> {
    Zip(ZipArchive<&'a File>, usize),
    /// The first bytes, and the place of the others in the unpacked archive.
    Tar(Vec<u8>, Range<u64>),
}

#[derive(Clone)]
struct SizeLimit {
    /// What is left of `total_bytes` for the current member.
    max_bytes: u64,
    total_bytes: u64,
    limit_message: String,
    /// The number of bytes decompressed since the content was last opened.
    decompressed: Rc<Cell<u64>>,
}

impl<'a> Content<'a> {
    pub fn of(mut file: &'a File, limits: &Limits) -> io::Result<Self> {
        // The sandbox does not let a worker call `fstat`.
        let size = file.seek(SeekFrom::End(0))?;
        let (max_bytes, limit_message) = decompression_limit(size, limits);
        Ok(Self {
            file,
            member: None,
            streams: Vec::new(),
            size,
            limit: SizeLimit {
                max_bytes,
                total_bytes: max_bytes,
                limit_message,
                decompressed: Rc::default(),
            },
        })
    }

    /// Returns the first bytes of the file as stored.
    pub fn signature(&mut self) -> io::Result<Vec<u8>> {
        self.file.rewind()?;
        read_prefix(self.file, 8)
    }

    pub fn open(&mut self) -> io::Result<Box<dyn Read + '_>> {
        match &mut self.member {
            None => self.limit.open(self.file),
            Some(Member::Zip(archive, number)) => {
                let member = archive
                    .by_index(*number)
                    .map_err(|error| damaged(error.into()))?;
                self.limit.decompress(member)
            }
            Some(Member::Tar(start, rest)) => {
                if rest.is_empty() {
                    return self.limit.decompress(&start[..]);
                }
                let behind = self
                    .streams
                    .iter()
                    .position(|stream| stream.position <= rest.start);
                if behind.is_none() {
                    self.streams.push(self.limit.stream(self.file)?);
                }
                let index = behind.unwrap_or(self.streams.len() - 1);
                let stream = &mut self.streams[index];
                let between = rest.start - stream.position;
                io::copy(&mut stream.take(between), &mut io::sink())?;
                self.limit
                    .decompress(start[..].chain(stream.take(rest.end - rest.start)))
            }
        }
    }

    /// Opens the whole file, unpacked, to be read alongside its members.
    pub fn stream(&self) -> io::Result<Stream<'a>> {
        self.limit.stream(self.file)
    }

    /// Opens the content as UTF-8 without a byte order mark. Invalid bytes pass through, so that
    /// the parser can report their position.
    pub fn text(&mut self) -> io::Result<impl Read> {
        self.open().and_then(text)
    }

    /// Deducts the member just read from the size limit, which all members of an archive share.
    pub fn end_member(&mut self) {
        let limit = &mut self.limit;
        limit.max_bytes = limit.max_bytes.saturating_sub(limit.decompressed.take());
    }

    /// Returns a seekable reader. Seeking backwards decompresses from the start, so it should be
    /// rare.
    pub fn seekable(&self) -> io::Result<impl Read + Seek> {
        Ok(ReopeningReader {
            content: self,
            reader: self.limit.open(self.file)?,
        })
    }
}

impl SizeLimit {
    fn stream<'r>(&self, file: &'r File) -> io::Result<Stream<'r>> {
        let own = Self {
            max_bytes: self.total_bytes,
            decompressed: Rc::default(),
            ..self.clone()
        };
        Ok(Stream {
            reader: own.decompress(FileCursor(file, 0))?,
            position: 0,
        })
    }

    fn open<'r>(&self, mut file: &'r File) -> io::Result<Box<dyn Read + 'r>> {
        file.rewind()?;
        self.decompress(file)
    }

    fn decompress<'r>(&self, stored: impl Read + 'r) -> io::Result<Box<dyn Read + 'r>> {
        let mut stored = BufReader::with_capacity(READ_BYTES, stored);
        let inner = match Compression::of_content(stored.fill_buf().map_err(damaged)?) {
            Some(compression) => compression.decompress(stored)?,
            None => Box::new(stored),
        };
        self.decompressed.set(0);
        let limit = self.clone();
        Ok(Box::new(LimitedReader { inner, limit }))
    }
}

struct LimitedReader<'a> {
    inner: Box<dyn Read + 'a>,
    limit: SizeLimit,
}

impl Read for LimitedReader<'_> {
    fn read(&mut self, bytes: &mut [u8]) -> io::Result<usize> {
        let length = self.inner.read(bytes).map_err(damaged)?;
        let SizeLimit {
            max_bytes,
            limit_message,
            decompressed,
            ..
        } = &self.limit;
        decompressed.set(decompressed.get() + length as u64);
        match decompressed.get() > *max_bytes {
            true => Err(io::Error::new(
                io::ErrorKind::InvalidData,
                limit_message.clone(),
            )),
            false => Ok(length),
        }
    }
}

struct ReopeningReader<'c, 'a> {
    content: &'c Content<'a>,
    reader: Box<dyn Read + 'a>,
}

impl Read for ReopeningReader<'_, '_> {
    fn read(&mut self, bytes: &mut [u8]) -> io::Result<usize> {
        self.reader.read(bytes)
    }
}

impl Seek for ReopeningReader<'_, '_> {
    fn seek(&mut self, target: SeekFrom) -> io::Result<u64> {
        let position = &self.content.limit.decompressed;
        let target = match target {
            SeekFrom::Start(offset) => offset,
            SeekFrom::Current(step) => position.get().saturating_add_signed(step),
            SeekFrom::End(step) => {
                io::copy(&mut self.reader, &mut io::sink())?;
                position.get().saturating_add_signed(step)
            }
        };
        if target < position.get() {
            self.reader = self.content.limit.open(self.content.file)?;
        }
        let between = target - position.get();
        io::copy(&mut (&mut self.reader).take(between), &mut io::sink())?;
        Ok(position.get())
    }
}

/// A place in the unpacked file, which only moves forward.
pub(super) struct Stream<'a> {
    reader: Box<dyn Read + 'a>,
    position: u64,
}

impl Read for Stream<'_> {
    fn read(&mut self, bytes: &mut [u8]) -> io::Result<usize> {
        self.reader
            .read(bytes)
            .inspect(|length| self.position += *length as u64)
    }
}

/// Reads a file from an offset of its own, since a worker cannot open it twice.
struct FileCursor<'a>(&'a File, u64);

impl Read for FileCursor<'_> {
    fn read(&mut self, bytes: &mut [u8]) -> io::Result<usize> {
        self.0.seek(SeekFrom::Start(self.1))?;
        self.0
            .read(bytes)
            .inspect(|length| self.1 += *length as u64)
    }
}
