//! Detects compressed files by their first bytes, and decompresses them as they are read.

use std::io::{self, BufRead, BufReader, Read, Write};

use valise_extractors::encoding::{UTF_8, decode_stream};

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
