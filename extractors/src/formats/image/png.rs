//! Walks a PNG's chunks, seeking past the pixels.

use std::io::{Seek, SeekFrom};

use flate2::read::ZlibDecoder;

use super::{MetadataBlocks, photoshop};
use crate::error::{Error, Result};
use crate::input::{Input, read_array, read_exactly, read_up_to};
use crate::{Limits, encoding};

const CHECKSUM_SIZE: i64 = 4;

pub(super) fn read(
    input: &mut Input<'_>,
    limits: &Limits,
    blocks: &mut MetadataBlocks,
) -> Result<()> {
    input.seek(SeekFrom::Start(8))?;
    // The limit applies to all chunks together, or many small ones could add up to any size.
    let limit = limits.unpacked_size(input.get_ref().size());
    let mut texts = TextChunkReader { limit, unpacked: 0 };
    let mut outcome = Ok(());
    loop {
        let length = u32::from_be_bytes(read_array(input)?);
        match &read_array(input)? {
            b"IEND" => return outcome,
            b"eXIf" => blocks.exif = Some(read_exactly(input, length.into())?),
            kind @ (b"tEXt" | b"zTXt" | b"iTXt") => {
                match texts.parse(kind, &read_exactly(input, length.into())?) {
                    Ok((keyword, text)) => store(keyword, text, blocks),
                    Err(error @ Error::UnpackLimit(_)) => return Err(error),
                    Err(error) => outcome = Err(error),
                }
            }
            _ => input.seek_relative(length.into())?,
        }
        input.seek_relative(CHECKSUM_SIZE)?;
    }
}

struct TextChunkReader {
    limit: u64,
    unpacked: u64,
}

impl TextChunkReader {
    /// Returns a chunk's keyword and text.
    fn parse(&mut self, kind: &[u8; 4], chunk: &[u8]) -> Result<(String, String)> {
        let malformed = || Error::damaged("a text chunk", "a field is missing");
        let (keyword, rest) = split_at_nul(chunk).ok_or_else(malformed)?;
        let (is_packed, content) = match (kind, rest) {
            (b"tEXt", _) => (false, rest),
            (b"zTXt", [_method, content @ ..]) => (true, content),
            (b"iTXt", [flag, _method, rest @ ..]) => {
                let (_language, rest) = split_at_nul(rest).ok_or_else(malformed)?;
                let (_translated_keyword, content) = split_at_nul(rest).ok_or_else(malformed)?;
                (*flag != 0, content)
            }
            _ => return Err(malformed()),
        };
        let content = if is_packed {
            self.unpack(content)?
        } else {
            content.to_vec()
        };
        // The standard says Latin-1 for the older chunks, but many writers put UTF-8 there.
        let label = str::from_utf8(&content).map_or("ISO-8859-1", |_| "UTF-8");
        let text = encoding::decode(&content, Some(label)).text.into_owned();
        Ok((String::from_utf8_lossy(keyword).into_owned(), text))
    }

    fn unpack(&mut self, packed: &[u8]) -> Result<Vec<u8>> {
        let allowance = (self.limit - self.unpacked).saturating_add(1);
        let content = read_up_to(ZlibDecoder::new(packed), allowance)
            .map_err(|error| Error::damaged("a text chunk", error))?;
        self.unpacked += content.len() as u64;
        if self.unpacked > self.limit {
            return Err(Error::UnpackLimit(self.limit));
        }
        Ok(content)
    }
}

fn store(keyword: String, text: String, blocks: &mut MetadataBlocks) {
    match keyword.as_str() {
        "XML:com.adobe.xmp" => blocks.xmp = Some(text.into_bytes()),
        "Raw profile type xmp" => blocks.xmp = blocks.xmp.take().or(raw_profile(&text)),
        "Raw profile type exif" | "Raw profile type APP1" => {
            let profile = raw_profile(&text).filter(|profile| !profile.starts_with(b"http"));
            blocks.exif = blocks.exif.take().or(profile);
        }
        "Raw profile type iptc" | "Raw profile type 8bim" => {
            let profile = raw_profile(&text).unwrap_or_default();
            blocks
                .iptc
                .extend(photoshop::resource(&profile, photoshop::IPTC).unwrap_or(&profile));
        }
        _ => blocks.text_fields.push((keyword, text)),
    }
}

/// Decodes an ImageMagick raw profile, which has a name, a length, and then lines of hex digits.
fn raw_profile(text: &str) -> Option<Vec<u8>> {
    let digits: String = text
        .trim_start()
        .split_once('\n')?
        .1
        .split_whitespace()
        .skip(1)
        .collect();
    let pairs = digits.as_bytes().chunks_exact(2);
    pairs
        .map(|pair| u8::from_str_radix(str::from_utf8(pair).ok()?, 16).ok())
        .collect()
}

fn split_at_nul(bytes: &[u8]) -> Option<(&[u8], &[u8])> {
    let nul = bytes.iter().position(|byte| *byte == 0)?;
    Some((&bytes[..nul], &bytes[nul + 1..]))
}
