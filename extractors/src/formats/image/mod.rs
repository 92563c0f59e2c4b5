//! Extracts image metadata. A module for each container finds its Exif, XMP and IPTC blocks.

mod boxes;
mod bytes;
mod camera;
mod caption;
mod heif;
mod iptc;
mod jpeg;
mod jpeg2000;
mod photoshop;
mod png;
mod raw;
mod tags;
mod tiff;
mod webp;

use std::io::{BufRead, Seek};

use ::exif::Tag;
use oxrdf::Literal;

use self::iptc::Iptc;
use self::tags::Tags;
use super::{Descriptor, Extractor};
use crate::Limits;
use crate::error::{Error, Result};
use crate::facts::Facts;
use crate::input::{Input, read_all};
use crate::vocab::exif;
use crate::xmp::Xmp;

const SIDECAR: &str = "application/x-xmp";
const MEDIA_TYPES: &[&str] = &[
    "image/avif",
    "image/bmp",
    "image/gif",
    "image/heic",
    "image/heif",
    "image/jp2",
    "image/jpeg",
    "image/png",
    "image/tiff",
    "image/vnd.adobe.photoshop",
    "image/webp",
    SIDECAR,
    "image/x-canon-cr3",
    "image/x-fuji-raf",
    "image/x-olympus-orf",
    "image/x-panasonic-rw2",
    // Raw formats that are TIFF files inside.
    "image/x-adobe-dng",
    "image/x-canon-cr2",
    "image/x-nikon-nef",
    "image/x-pentax-pef",
    "image/x-sony-arw",
];

pub(super) struct Image;

impl Extractor for Image {
    fn descriptor(&self) -> Descriptor {
        Descriptor {
            name: "image",
            version: 4,
            media_types: MEDIA_TYPES,
        }
    }

    fn detect_signature(&self, head: &[u8], named: Option<&'static str>) -> Option<&'static str> {
        let raw = named.filter(|raw| raw.starts_with("image/x-") && MEDIA_TYPES.contains(raw));
        match container(head) {
            Some(("image/tiff", _)) if raw.is_some() => raw,
            Some((SIDECAR, _)) if named != Some(SIDECAR) && !is_wrapped_packet(head) => None,
            found => found.map(|(media_type, _)| media_type),
        }
    }

    fn extract(&self, input: &mut Input<'_>, limits: &Limits, facts: &mut Facts<'_>) -> Result<()> {
        let (_, read) = container(input.fill_buf()?)
            .ok_or_else(|| Error::Malformed("not an image: it has no known signature".into()))?;
        let mut blocks = MetadataBlocks::default();
        facts.or_warn(read(input, limits, &mut blocks));

        let tags = Tags::parse(
            blocks.exif.into_iter().chain(blocks.camera),
            blocks.gps,
            facts,
        );
        // Canon does not mark its preview as one.
        if facts.media_type() == "image/x-canon-cr2" {
            let stated = [Tag::PixelXDimension, Tag::PixelYDimension]
                .map(|tag| tags.integer(tag).map(u64::from));
            blocks.size = stated[0].zip(stated[1]).or(blocks.size);
        }
        if let Some((width @ 1.., height @ 1..)) = blocks.size {
            facts.file().add(exif::WIDTH, [Literal::from(width)]);
            facts.file().add(exif::HEIGHT, [Literal::from(height)]);
        }
        let xmp = blocks
            .xmp
            .and_then(|packet| facts.or_warn(Xmp::parse(&packet, limits)));
        let metadata = Metadata {
            tags,
            xmp: xmp.unwrap_or_default(),
            iptc: Iptc::parse(&blocks.iptc),
            text_fields: blocks.text_fields,
        };
        caption::describe(&metadata, &mut facts.file());
        camera::describe(&metadata, &mut facts.file());
        Ok(())
    }
}

/// The unparsed metadata of an image.
#[derive(Default)]
struct MetadataBlocks {
    /// Width and height as stored, before any rotation.
    size: Option<(u64, u64)>,
    exif: Option<Vec<u8>>,
    /// The Exif and GPS directories, where each is a block of its own.
    camera: Option<Vec<u8>>,
    gps: Option<Vec<u8>>,
    xmp: Option<Vec<u8>>,
    iptc: Vec<u8>,
    /// The container's own text fields, named by their PNG keywords.
    text_fields: Vec<(String, String)>,
}

struct Metadata {
    tags: Tags,
    xmp: Xmp,
    iptc: Iptc,
    text_fields: Vec<(String, String)>,
}

impl Metadata {
    fn text_field(&self, name: &str) -> Option<&str> {
        let (_, text) = self
            .text_fields
            .iter()
            .find(|(key, _)| key.eq_ignore_ascii_case(name))?;
        Some(text.as_str()).filter(|text| !text.trim().is_empty())
    }
}

/// Fills the blocks as far as the file can be read.
type Reader = fn(&mut Input<'_>, &Limits, &mut MetadataBlocks) -> Result<()>;

/// Returns the media type that a signature shows, and the reader for it.
fn container(head: &[u8]) -> Option<(&'static str, Reader)> {
    let has = |at: usize, signature: &[u8]| {
        head.get(at..)
            .is_some_and(|rest| rest.starts_with(signature))
    };
    let has_any = |signatures: &[&[u8]]| signatures.iter().any(|signature| has(0, signature));
    let only_size: Reader = |input, _, blocks| with_size(Ok(()), input, blocks);
    let tiff: Reader = |input, _, blocks| tiff::read(input, blocks);
    Some(match head {
        _ if has_any(&[b"GIF87a", b"GIF89a"]) => ("image/gif", only_size),
        [
            b'B',
            b'M',
            _,
            _,
            _,
            _,
            _,
            _,
            _,
            _,
            _,
            _,
            _,
            _,
            12 | 40 | 52 | 56 | 64 | 108 | 124,
            0,
            0,
            0,
            ..,
        ] => ("image/bmp", only_size),
        [0xFF, 0xD8, 0xFF, ..] => ("image/jpeg", |input, _, blocks| {
            with_size(jpeg::read(input, blocks), input, blocks)
        }),
        _ if has(0, b"\x89PNG") => ("image/png", |input, limits, blocks| {
            with_size(png::read(input, limits, blocks), input, blocks)
        }),
        _ if has(0, b"RIFF") && has(8, b"WEBP") => ("image/webp", |input, _, blocks| {
            with_size(webp::read(input, blocks), input, blocks)
        }),
        _ if has_any(&[b"II*\0", b"II+\0", b"MM\0*", b"MM\0+"]) => ("image/tiff", tiff),
        _ if has_any(&[b"IIRO\x08", b"IIRS\x08", b"MMOR\0"]) => ("image/x-olympus-orf", tiff),
        _ if has(0, tiff::PANASONIC) => ("image/x-panasonic-rw2", tiff),
        _ if has(0, b"FUJIFILMCCD-RAW") => ("image/x-fuji-raf", |input, _, blocks| {
            raw::read_fuji(input, blocks)
        }),
        _ if has(4, b"ftypcrx ") => ("image/x-canon-cr3", |input, _, blocks| {
            raw::read_canon(input, blocks)
        }),
        _ if has_any(&[b"8BPS\0\x01", b"8BPS\0\x02"]) => {
            ("image/vnd.adobe.photoshop", |input, _, blocks| {
                photoshop::read(input, blocks)
            })
        }
        _ if has(4, b"jP  \r\n") || has(0, jpeg2000::CODESTREAM) => {
            ("image/jp2", |input, _, blocks| {
                jpeg2000::read(input, blocks)
            })
        }
        _ if let Some(media_type) = heif::media_type(head) => {
            (media_type, |input, _, blocks| heif::read(input, blocks))
        }
        _ if crate::text::head_as_text(head)
            .trim_start()
            .starts_with('<') =>
        {
            (SIDECAR, |input, _, blocks| {
                blocks.xmp = Some(read_all(input)?);
                Ok(())
            })
        }
        _ => return None,
    })
}

/// Returns whether the first element is the wrapper of an XMP packet.
fn is_wrapped_packet(head: &[u8]) -> bool {
    let text = crate::text::head_as_text(head);
    let root = text
        .split('<')
        .skip(1)
        .find(|tag| !tag.starts_with(['?', '!']));
    root.is_some_and(|root| root.starts_with("x:xmpmeta") || root.starts_with("x:xapmeta"))
}

/// Adds the size, unless the container's reader has found it.
fn with_size(walked: Result<()>, input: &mut Input<'_>, blocks: &mut MetadataBlocks) -> Result<()> {
    if blocks.size.is_some() {
        return walked;
    }
    input.rewind()?;
    let size =
        imagesize::reader_size(input).map_err(|error| Error::damaged("the image header", error));
    // A bitmap that is stored from the top down has a negative height.
    blocks.size = size.as_ref().ok().map(|size| {
        (
            size.width as u64,
            u64::from((size.height as i32).unsigned_abs()),
        )
    });
    walked.and(size.map(drop))
}
