//! Extracts image metadata. A module for each container finds its Exif, XMP and IPTC blocks.

mod bytes;
mod camera;
mod caption;
mod heif;
mod iptc;
mod jpeg;
mod png;
mod tags;
mod tiff;
mod webp;

use std::io::{BufRead, Seek};

use oxrdf::Literal;

use self::iptc::Iptc;
use self::tags::Tags;
use super::{Descriptor, Extractor};
use crate::Limits;
use crate::error::{Error, Result};
use crate::facts::Facts;
use crate::input::Input;
use crate::vocab::exif;
use crate::xmp::Xmp;

const MEDIA_TYPES: &[&str] = &[
    "image/avif",
    "image/gif",
    "image/heic",
    "image/heif",
    "image/jpeg",
    "image/png",
    "image/tiff",
    "image/webp",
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
            version: 2,
            media_types: MEDIA_TYPES,
        }
    }

    fn detect_signature(&self, head: &[u8], named: Option<&'static str>) -> Option<&'static str> {
        Some(match Container::of(head)? {
            Container::Gif => "image/gif",
            Container::Heif(media_type) => media_type,
            Container::Jpeg => "image/jpeg",
            Container::Png => "image/png",
            Container::Tiff => named
                .filter(|raw| raw.starts_with("image/x-") && MEDIA_TYPES.contains(raw))
                .unwrap_or("image/tiff"),
            Container::Webp => "image/webp",
        })
    }

    fn extract(&self, input: &mut Input<'_>, limits: &Limits, facts: &mut Facts<'_>) -> Result<()> {
        let container = Container::of(input.fill_buf()?)
            .ok_or_else(|| Error::Malformed("not an image: it has no known signature".into()))?;
        let mut blocks = MetadataBlocks::default();
        facts.or_warn(container.read(input, limits, &mut blocks));

        if let Some((width, height)) = blocks
            .size
            .filter(|&(width, height)| width > 0 && height > 0)
        {
            facts.file().add(exif::WIDTH, [Literal::from(width)]);
            facts.file().add(exif::HEIGHT, [Literal::from(height)]);
        }
        let xmp = blocks
            .xmp
            .and_then(|packet| facts.or_warn(Xmp::parse(&packet, limits)));
        let metadata = Metadata {
            tags: blocks
                .exif
                .map(|block| Tags::parse(block, facts))
                .unwrap_or_default(),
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

#[derive(Clone, Copy)]
enum Container {
    Gif,
    Heif(&'static str),
    Jpeg,
    Png,
    Tiff,
    Webp,
}

impl Container {
    fn of(head: &[u8]) -> Option<Self> {
        match head {
            [b'G', b'I', b'F', b'8', b'7' | b'9', b'a', ..] => Some(Self::Gif),
            [0xFF, 0xD8, 0xFF, ..] => Some(Self::Jpeg),
            [0x89, b'P', b'N', b'G', ..] => Some(Self::Png),
            [b'I', b'I', 42 | 43, 0, ..] | [b'M', b'M', 0, 42 | 43, ..] => Some(Self::Tiff),
            [
                b'R',
                b'I',
                b'F',
                b'F',
                _,
                _,
                _,
                _,
                b'W',
                b'E',
                b'B',
                b'P',
                ..,
            ] => Some(Self::Webp),
            _ => heif::media_type(head).map(Self::Heif),
        }
    }

    /// Fills `blocks` as far as the file can be read.
    fn read(
        self,
        input: &mut Input<'_>,
        limits: &Limits,
        blocks: &mut MetadataBlocks,
    ) -> Result<()> {
        let walked = match self {
            // `imagesize` would return the rotated size for HEIF, and a thumbnail's size for TIFF.
            Self::Heif(_) => return heif::read(input, blocks),
            Self::Tiff => return tiff::read(input, blocks),
            Self::Gif => Ok(()),
            Self::Jpeg => jpeg::read(input, blocks),
            Self::Png => png::read(input, limits, blocks),
            Self::Webp => webp::read(input, blocks),
        };
        if blocks.size.is_some() {
            return walked;
        }
        input.rewind()?;
        let size = imagesize::reader_size(input)
            .map_err(|error| Error::damaged("the image header", error));
        blocks.size = size
            .as_ref()
            .ok()
            .map(|size| (size.width as u64, size.height as u64));
        walked.and(size.map(drop))
    }
}
