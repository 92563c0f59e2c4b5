//! Generates previews of a file: a thumbnail or an excerpt.

use std::fs::File;
use std::io;

use serde::{Deserialize, Serialize};
use valise_extractors::Limits;
use valise_rdf::outcome::{Outcome, Status, TextPosition};

use super::thumbnails;
use crate::sink;

#[derive(Clone, Copy, Debug, Hash, Serialize, Deserialize)]
pub enum Preview {
    /// A JPEG thumbnail.
    Thumbnail,
    /// The line around a position, which is marked by an inserted newline.
    Excerpt(TextPosition),
}

pub(super) fn derive(
    content: &File,
    media_type: &str,
    product: Preview,
    limits: &Limits,
) -> io::Result<(Vec<u8>, Outcome)> {
    let bytes = match product {
        Preview::Thumbnail => thumbnails::make(content, media_type, limits),
        Preview::Excerpt(place) => Ok(sink::excerpt(content, media_type, place, limits)?),
    };
    Ok(match bytes {
        Ok(bytes) => (bytes, Outcome::new(Status::Extracted, media_type)),
        Err(error) => (Vec::new(), Outcome::failed(media_type, error.to_string())),
    })
}
