//! Generates previews of a file: its text, a thumbnail or an excerpt.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Cursor, Read, Seek};

use image::codecs::jpeg::JpegEncoder;
use image::{DynamicImage, ImageDecoder, ImageReader, ImageResult, Rgba, RgbaImage, imageops};
use serde::{Deserialize, Serialize};
use valise_extractors::Limits;
use valise_rdf::outcome::{Outcome, Status, TextPosition};

use crate::sink;

const THUMBNAIL_PIXELS: u32 = 480;
const JPEG_QUALITY: u8 = 80;
const IMAGE_SUBTYPES: [&str; 5] = ["jpeg", "png", "gif", "webp", "tiff"];
/// The path of the first page's thumbnail in an OpenDocument file.
const FIRST_PAGE: &str = "Thumbnails/thumbnail.png";
const MAX_FIRST_PAGE_BYTES: u64 = 16 << 20;

#[derive(Clone, Copy, Debug, Hash, Serialize, Deserialize)]
pub enum Preview {
    /// The file's body text, in UTF-8.
    Body,
    /// A JPEG thumbnail.
    Thumbnail,
    /// The line around a position, which is marked by an inserted newline.
    Excerpt(TextPosition),
}

pub fn has_thumbnail(media_type: &str) -> bool {
    is_document(media_type)
        || (media_type.strip_prefix("image/"))
            .is_some_and(|subtype| IMAGE_SUBTYPES.contains(&subtype))
}

fn is_document(media_type: &str) -> bool {
    media_type.starts_with("application/vnd.oasis.opendocument.") && !media_type.ends_with("xml")
}

pub(super) fn derive(
    mut content: &File,
    media_type: &str,
    product: Preview,
    limits: &Limits,
) -> io::Result<(Vec<u8>, Outcome)> {
    let mut outcome = Outcome::new(Status::Extracted, media_type);
    let bytes = match product {
        Preview::Body => {
            let body = valise_extractors::body(&mut content, media_type, limits)?;
            outcome.message = body.message;
            Ok(body.text.into_bytes())
        }
        Preview::Thumbnail if is_document(media_type) => {
            first_page(content).map_err(Into::into).and_then(thumbnail)
        }
        Preview::Thumbnail => thumbnail(BufReader::new(content)),
        Preview::Excerpt(place) => Ok(sink::excerpt(content, media_type, place, limits)?),
    };
    Ok(match bytes {
        Ok(bytes) => (bytes, outcome),
        Err(error) => (Vec::new(), Outcome::failed(media_type, error.to_string())),
    })
}

fn first_page(content: &File) -> io::Result<Cursor<Vec<u8>>> {
    let (mut archive, mut bytes) = (zip::ZipArchive::new(BufReader::new(content))?, Vec::new());
    (archive.by_name(FIRST_PAGE)?.take(MAX_FIRST_PAGE_BYTES)).read_to_end(&mut bytes)?;
    Ok(Cursor::new(bytes))
}

fn thumbnail(picture: impl BufRead + Seek) -> ImageResult<Vec<u8>> {
    let mut decoder = ImageReader::new(picture)
        .with_guessed_format()?
        .into_decoder()?;
    let orientation = decoder.orientation()?;
    let mut picture = DynamicImage::from_decoder(decoder)?;
    if picture.width().max(picture.height()) > THUMBNAIL_PIXELS {
        picture = picture.thumbnail(THUMBNAIL_PIXELS, THUMBNAIL_PIXELS);
    }
    picture.apply_orientation(orientation);
    // JPEG has no transparency.
    let mut on_white = RgbaImage::from_pixel(picture.width(), picture.height(), Rgba([255; 4]));
    imageops::overlay(&mut on_white, &picture.into_rgba8(), 0, 0);
    let mut bytes = Vec::new();
    JpegEncoder::new_with_quality(&mut bytes, JPEG_QUALITY).encode_image(&on_white)?;
    Ok(bytes)
}
