//! Detects compressed files by their first bytes, and decompresses them as they are read.

use std::cell::Cell;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom, Write};
use std::rc::Rc;

use valise_extractors::Limits;
use valise_extractors::encoding::{UTF_8, decode_stream};
use zip::ZipArchive;

const READ_BYTES: usize = 64 << 10;
/// Allows the window of `zstd --long=31`. The worker's memory limit still applies.
const ZSTD_WINDOW_BITS: u32 = 31;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Compression {
    Gzip,
    Bzip2,
    Xz,
    Zstd,
}

impl Compression {
    /// Returns the compression that a file name's extension indicates, and the name without it.
    pub fn in_name(name: &str) -> Option<(Self, &str)> {
        let (rest, extension) = name.rsplit_once('.')?;
        let compression = match extension.to_ascii_lowercase().as_str() {
            "gz" | "gzip" => Self::Gzip,
            "bz2" => Self::Bzip2,
            "xz" => Self::Xz,
            "zst" | "zstd" => Self::Zstd,
            _ => return None,
        };
        Some((compression, rest))
    }

    pub fn of_content(start: &[u8]) -> Option<Self> {
        Some(match start {
            [0x1f, 0x8b, ..] => Self::Gzip,
            [b'B', b'Z', b'h', b'1'..=b'9', 0x31, 0x41, ..]
            | [b'B', b'Z', b'h', b'1'..=b'9', 0x17, 0x72, ..] => Self::Bzip2,
            [0xfd, b'7', b'z', b'X', b'Z', 0, ..] => Self::Xz,
            // pzstd output starts with a skippable frame.
            [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => Self::Zstd,
            _ => return None,
        })
    }

    pub fn media_type(self) -> &'static str {
        match self {
            Self::Gzip => "application/gzip",
            Self::Bzip2 => "application/x-bzip2",
            Self::Xz => "application/x-xz",
            Self::Zstd => "application/zstd",
        }
    }

    /// Decompresses every member of the stream, since parallel compressors write several.
    pub fn decompress<'a>(self, compressed: impl BufRead + 'a) -> io::Result<Box<dyn Read + 'a>> {
        Ok(match self {
            Self::Gzip => Box::new(flate2::bufread::MultiGzDecoder::new(compressed)),
            Self::Bzip2 => Box::new(bzip2::bufread::MultiBzDecoder::new(compressed)),
            Self::Xz => Box::new(lzma_rust2::XzReader::new(compressed, true)),
            Self::Zstd => {
                let mut decoder = zstd::Decoder::with_buffer(compressed)?;
                decoder.window_log_max(ZSTD_WINDOW_BITS)?;
                Box::new(decoder)
            }
        })
    }

    pub fn compress(self, plain: impl Read, compressed: &mut impl Write) -> io::Result<()> {
        let mut plain = BufReader::new(plain);
        match self {
            Self::Gzip => {
                let mut encoder = flate2::bufread::GzEncoder::new(plain, <_>::default());
                io::copy(&mut encoder, compressed).map(drop)
            }
            Self::Bzip2 => {
                let mut encoder = bzip2::bufread::BzEncoder::new(plain, <_>::default());
                io::copy(&mut encoder, compressed).map(drop)
            }
            Self::Xz => {
                let options = lzma_rust2::XzOptions::with_preset(1);
                let mut encoder = lzma_rust2::XzWriter::new(compressed, options)?;
                io::copy(&mut plain, &mut encoder)?;
                encoder.finish().map(drop)
            }
            Self::Zstd => zstd::stream::copy_encode(plain, compressed, 0),
        }
    }
}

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
    /// The file opened as an archive, and the index of the member to read.
    pub member: Option<(ZipArchive<&'a File>, usize)>,
    /// The stored size of the file.
    pub size: u64,
    limit: SizeLimit,
}

#[derive(Clone)]
struct SizeLimit {
    max_bytes: u64,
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
            size,
            limit: SizeLimit {
                max_bytes,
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
        let Some((archive, number)) = &mut self.member else {
            return self.limit.open(self.file);
        };
        let member = archive
            .by_index(*number)
            .map_err(|error| damaged(error.into()))?;
        self.limit.decompress(member)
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

/// Decodes as UTF-8, which every RDF syntax other than RDF/XML requires.
pub(super) fn text(bytes: impl Read) -> io::Result<impl Read> {
    decode_stream(bytes, UTF_8)
}

pub(super) fn read_prefix(input: impl Read, length: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    input.take(length).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// Treats any error that did not come from the operating system as damage to the file.
pub(super) fn damaged(error: io::Error) -> io::Error {
    if error.raw_os_error().is_some() {
        return error;
    }
    let cause = format!("it cannot be decompressed ({error}); it may be damaged or truncated");
    io::Error::new(io::ErrorKind::InvalidData, cause)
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
