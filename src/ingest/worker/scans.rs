//! Tells from a picture's metadata whether it may be a scan.

use oxrdf::{TermRef, TripleRef};
use valise_rdf::outcome::Scan;
use valise_rdf::vocab::exif;

/// The formats that tesseract reads.
const SUBTYPES: [&str; 7] = ["bmp", "gif", "jp2", "jpeg", "png", "tiff", "webp"];
/// Smaller pictures are icons.
const MIN_PIXELS: (f64, f64) = (200.0, 40.0);
const MIN_PAGE_WIDTH: f64 = 800.0;
/// The height of A4 and of US Letter, for a width of 1.
const PAGE_SHAPES: [f64; 2] = [297.0 / 210.0, 11.0 / 8.5];

#[derive(Default)]
pub(super) struct PictureFacts {
    width: f64,
    height: f64,
    has_exposure: bool,
}

impl PictureFacts {
    pub fn note(&mut self, triple: TripleRef<'_>) {
        let number = || match triple.object {
            TermRef::Literal(literal) => literal.value().parse().unwrap_or(0.0),
            _ => 0.0,
        };
        match triple.predicate {
            exif::WIDTH => self.width = number(),
            exif::HEIGHT => self.height = number(),
            exif::EXPOSURE_TIME | exif::F_NUMBER => self.has_exposure = true,
            _ => {}
        }
    }

    pub fn scan(&self, media_type: &str) -> Option<Scan> {
        let is_readable = SUBTYPES.contains(&media_type.strip_prefix("image/")?);
        let is_page = self.width >= MIN_PAGE_WIDTH
            && PAGE_SHAPES
                .iter()
                .any(|shape| (self.height / self.width - shape).abs() < 0.02);
        (is_readable
            && !self.has_exposure
            && self.width >= MIN_PIXELS.0
            && self.height >= MIN_PIXELS.1)
            .then_some(if is_page { Scan::Page } else { Scan::Picture })
    }
}
