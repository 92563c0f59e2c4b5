//! Chooses the media type and file extension for fetched content. They determine how it is read.

use std::fs::File;
use std::io;
use std::path::Path;

use valise_extractors::media_type;
use valise_ingest::sink::{Compression, Syntax};

/// The extensions to choose from when the URL has none that fits the content.
const COMMON_EXTENSIONS: &[&str] = &[
    "html", "xhtml", "pdf", "txt", "md", "jpg", "png", "gif", "webp", "svg", "rss", "atom", "ics",
    "vcf", "mp3", "mp4", "odt", "docx", "epub",
];
const UNKNOWN: &str = "application/octet-stream";

pub struct StoredFormat {
    pub declared_type: Option<String>,
    /// The extension with its dot, or an empty string.
    pub extension: String,
}

impl StoredFormat {
    /// Detects the format of `content`. `name` is the last segment of the URL's path.
    pub fn of(content: &Path, name: &str, served: Option<&str>) -> io::Result<Self> {
        let (claimed, named) = (media_type(name, served), Syntax::of_name(name));
        if let (Some((compression, _)), Some(syntax)) = (Compression::in_name(name), named)
            && claimed != "text/html"
        {
            return Ok(Self {
                declared_type: Some(compression.media_type().to_owned()),
                extension: format!(".{}{}", syntax.extension(), extension_of(name)),
            });
        }
        let (by_name, is_named_rdf) = (media_type(name, None), named.is_some_and(Syntax::is_rdf));
        // Many servers send these generic types, so a more specific extension wins.
        let found = match claimed.as_str() {
            "text/plain" | "binary/octet-stream" if by_name != UNKNOWN => by_name.clone(),
            "application/json" | "application/xml" | "text/xml" if is_named_rdf => by_name.clone(),
            _ => claimed.clone(),
        };
        let found = match found.as_str() {
            "application/xml" | "text/xml" | UNKNOWN => {
                valise_extractors::sniff(&mut File::open(content)?, &found)?
            }
            _ => found,
        };
        let is_for = |extension: &&str| media_type(&format!(".{extension}"), None) == found;
        let usual = (Syntax::from_media_type(&found).map(Syntax::extension))
            .or_else(|| COMMON_EXTENSIONS.iter().copied().find(is_for))
            .or(found.ends_with("+json").then_some("json"));
        Ok(Self {
            extension: match by_name == found && found != UNKNOWN {
                true => extension_of(name),
                false => usual
                    .map(|extension| format!(".{extension}"))
                    .unwrap_or_default(),
            },
            // Prefer the served value, which may name a charset.
            declared_type: served
                .filter(|_| media_type("", served) == found)
                .map(Into::into)
                .or(Some(found)),
        })
    }
}

fn extension_of(name: &str) -> String {
    let dot = name.rfind('.').unwrap_or(name.len());
    name[dot..].to_ascii_lowercase()
}
