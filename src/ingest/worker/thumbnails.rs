//! Makes a thumbnail from a picture, or from the preview that a file holds.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Cursor, Read, Seek};

use hayro_jpeg2000::integration::Jp2Decoder;
use image::codecs::jpeg::{JpegDecoder, JpegEncoder};
use image::metadata::Orientation;
use image::{DynamicImage, ImageDecoder, ImageReader, ImageResult, Rgba, RgbaImage, imageops};
use oxrdf::{NamedNodeRef, TermRef};
use valise_extractors::{Limits, Source};
use valise_rdf::vocab::exif;

const PIXELS: u32 = 480;
const JPEG_QUALITY: u8 = 80;
const SUBTYPES: [&str; 7] = ["bmp", "gif", "jp2", "jpeg", "png", "tiff", "webp"];
/// The path of the first page's thumbnail in an OpenDocument file.
const FIRST_PAGE: &str = "Thumbnails/thumbnail.png";
/// A preview lies within this much of a file's start.
const MAX_SEARCHED_BYTES: u64 = 32 << 20;
const MAX_CANDIDATES: usize = 64;
const MAX_HEADER_BYTES: usize = 256 << 10;

/// Returns whether a thumbnail can be made without another program.
pub(crate) fn has_own_thumbnail(media_type: &str) -> bool {
    is_document(media_type)
        || holds_jpeg(media_type)
        || media_type
            .strip_prefix("image/")
            .is_some_and(|subtype| SUBTYPES.contains(&subtype))
}

fn is_document(media_type: &str) -> bool {
    media_type.starts_with("application/vnd.oasis.opendocument.") && !media_type.ends_with("xml")
}

/// Raw photos and Photoshop's files do.
fn holds_jpeg(media_type: &str) -> bool {
    let is_read =
        || valise_extractors::built_in().any(|(_, media_types)| media_types.contains(&media_type));
    media_type == "image/vnd.adobe.photoshop" || (media_type.starts_with("image/x-") && is_read())
}

pub(super) fn make(content: &File, media_type: &str, limits: &Limits) -> ImageResult<Vec<u8>> {
    match media_type {
        "image/jp2" => shrink(Jp2Decoder::new(BufReader::new(content))?, None),
        _ if is_document(media_type) => of_picture(first_page(content)?),
        _ if holds_jpeg(media_type) => of_embedded_jpeg(content, media_type, limits),
        _ => of_picture(BufReader::new(content)),
    }
}

fn first_page(content: &File) -> io::Result<Cursor<Vec<u8>>> {
    let (mut archive, mut bytes) = (zip::ZipArchive::new(BufReader::new(content))?, Vec::new());
    archive
        .by_name(FIRST_PAGE)?
        .take(MAX_SEARCHED_BYTES)
        .read_to_end(&mut bytes)?;
    Ok(Cursor::new(bytes))
}

fn of_picture(picture: impl BufRead + Seek) -> ImageResult<Vec<u8>> {
    shrink(
        ImageReader::new(picture)
            .with_guessed_format()?
            .into_decoder()?,
        None,
    )
}

/// Each maker notes the place of its previews in another way, so they are found by their signature.
fn of_embedded_jpeg(mut content: &File, media_type: &str, limits: &Limits) -> ImageResult<Vec<u8>> {
    let mut bytes = Vec::new();
    content.take(MAX_SEARCHED_BYTES).read_to_end(&mut bytes)?;
    let mut orientation = None;
    let source = Source::new(
        &mut content,
        "",
        NamedNodeRef::new_unchecked("urn:valise:file"),
    )
    .with_declared_type(Some(media_type));
    valise_extractors::extract(source, limits, &mut |triple| {
        if let (exif::ORIENTATION, TermRef::Literal(number)) = (triple.predicate, triple.object) {
            orientation = number.value().parse().ok().and_then(Orientation::from_exif);
        }
        Ok(())
    })?;
    let starts = memchr::memmem::find_iter(&bytes, b"\xFF\xD8\xFF").take(MAX_CANDIDATES);
    let mut previews = Vec::from_iter(starts.filter_map(|start| {
        let (width, height) = JpegDecoder::new(Cursor::new(
            &bytes[start..bytes.len().min(start + MAX_HEADER_BYTES)],
        ))
        .ok()?
        .dimensions();
        Some((width.max(height), start))
    }));
    // The smallest that is large enough is the fastest to decode.
    previews.sort_by_key(|(size, _)| (*size < PIXELS, size.abs_diff(PIXELS)));
    let made = previews.iter().find_map(|(_, start)| {
        shrink(
            JpegDecoder::new(Cursor::new(&bytes[*start..])).ok()?,
            orientation,
        )
        .ok()
    });
    made.ok_or_else(|| io::Error::other("it holds no preview").into())
}

fn shrink(
    mut decoder: impl ImageDecoder,
    orientation: Option<Orientation>,
) -> ImageResult<Vec<u8>> {
    let orientation = orientation.map_or_else(|| decoder.orientation(), Ok)?;
    let mut picture = DynamicImage::from_decoder(decoder)?;
    if picture.width().max(picture.height()) > PIXELS {
        picture = picture.thumbnail(PIXELS, PIXELS);
    }
    picture.apply_orientation(orientation);
    // JPEG has no transparency.
    let mut on_white = RgbaImage::from_pixel(picture.width(), picture.height(), Rgba([255; 4]));
    imageops::overlay(&mut on_white, &picture.into_rgba8(), 0, 0);
    let mut bytes = Vec::new();
    JpegEncoder::new_with_quality(&mut bytes, JPEG_QUALITY).encode_image(&on_white)?;
    Ok(bytes)
}
