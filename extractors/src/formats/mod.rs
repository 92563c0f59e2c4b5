//! There is one module for each format, and a registry that orders them.

mod archive;
mod audio;
mod bookmarks;
mod content_lines;
mod epub;
mod feed;
mod html;
mod ical;
mod image;
mod mail;
mod media_info;
mod odf;
mod office;
mod outlook;
mod pdf;
mod plain_text;
mod rdf;
mod rtf;
mod svg;
mod vcard;
mod video;

pub(crate) use self::html::{document as html_document, links};

use std::io::Seek;

use crate::Limits;
use crate::body::BodyReader;
use crate::error::Result;
use crate::facts::Facts;
use crate::input::Input;

/// The first extractor that claims a file gets it.
const REGISTRY: &[&dyn Extractor] = &[
    &odf::OpenDocument,
    &image::Image,
    &pdf::Pdf,
    &ical::Calendar,
    &vcard::AddressBook,
    &office::Office,
    &outlook::Outlook,
    &rtf::Rtf,
    &epub::Epub,
    &archive::Zip,
    &archive::Tar,
    &archive::Gzip,
    &audio::Audio,
    &video::Video,
    &feed::Feed,
    &bookmarks::Bookmarks,
    &svg::Svg,
    &rdf::Rdf,
    &mail::Mail,
    &html::WebPage,
    &plain_text::PlainText,
];

pub(crate) trait Extractor {
    fn descriptor(&self) -> Descriptor;

    /// Returns the media type if `head` has this format's signature. `named` is the type that the
    /// extension suggests, or else the declared one.
    fn detect_signature(&self, _head: &[u8], _named: Option<&'static str>) -> Option<&'static str> {
        None
    }

    /// Like [`Self::detect_signature`], for a container whose first bytes do not tell what it holds.
    fn detect_container(
        &self,
        _head: &[u8],
        _input: &mut Input<'_>,
        _limits: &Limits,
    ) -> Option<&'static str> {
        None
    }

    /// Guesses the media type of a text. The guess is used only if no better type is declared.
    fn guess_from_text(&self, _start: &str) -> Option<&'static str> {
        None
    }

    /// Describes one file. Facts that were added before an error are kept.
    fn extract(&self, input: &mut Input<'_>, limits: &Limits, facts: &mut Facts<'_>) -> Result<()>;

    /// Returns the function that reads the full text, if the format has any.
    fn body_reader(&self) -> Option<BodyReader> {
        None
    }
}

pub(crate) struct Descriptor {
    pub name: &'static str,
    /// Increase this whenever a file could give different triples. That marks cached output as
    /// stale.
    version: u32,
    media_types: &'static [&'static str],
}

/// The extractors that hand the files within a file to the others.
const CONTAINERS: [&dyn Extractor; 6] = [
    &office::Office,
    &outlook::Outlook,
    &archive::Zip,
    &archive::Tar,
    &archive::Gzip,
    &mail::Mail,
];

/// The names and versions of the extractors that may read a file of some type, or of all. Its
/// output is stale once they have changed.
pub fn versions(media_type: Option<&str>) -> Vec<(&'static str, u32)> {
    let version =
        |extractor: &dyn Extractor| (extractor.descriptor().name, extractor.descriptor().version);
    let own = media_type
        .filter(|media_type| *media_type != "application/octet-stream")
        .map(|media_type| version(for_media_type(media_type).unwrap_or(&plain_text::PlainText)))
        .filter(|own| !CONTAINERS.map(version).contains(own));
    own.map_or_else(
        || REGISTRY.iter().copied().map(version).collect(),
        |own| vec![own],
    )
}

pub(crate) fn detect_signature(head: &[u8], named: Option<&'static str>) -> Option<&'static str> {
    REGISTRY
        .iter()
        .find_map(|extractor| extractor.detect_signature(head, named))
}

pub(crate) fn detect_container(
    head: &[u8],
    input: &mut Input<'_>,
    limits: &Limits,
) -> Option<&'static str> {
    REGISTRY.iter().find_map(|extractor| {
        input.rewind().ok()?;
        extractor.detect_container(head, input, limits)
    })
}

pub(crate) fn guess_from_text(start: &str) -> Option<&'static str> {
    REGISTRY
        .iter()
        .find_map(|extractor| extractor.guess_from_text(start))
}

/// Returns the media type as a static string, if an extractor supports it.
pub(crate) fn known_type(media_type: &str) -> Option<&'static str> {
    let mut known = REGISTRY
        .iter()
        .flat_map(|extractor| extractor.descriptor().media_types);
    known.find(|known| **known == media_type).copied()
}

pub(crate) fn for_media_type(media_type: &str) -> Option<&'static dyn Extractor> {
    REGISTRY
        .iter()
        .copied()
        .find(|extractor| extractor.descriptor().media_types.contains(&media_type))
}

/// Text that has no extractor, such as source code or CSV, is read as plain text.
pub(crate) fn body_reader(media_type: &str) -> Option<BodyReader> {
    let is_text = media_type.starts_with("text/")
        || [
            "json",
            "jsonl",
            "xml",
            "yaml",
            "toml",
            "x-sh",
            "x-tex",
            "javascript",
        ]
        .iter()
        .any(|subtype| media_type.strip_prefix("application/") == Some(subtype));
    match for_media_type(media_type) {
        Some(extractor) => extractor.body_reader(),
        None => is_text.then_some(plain_text::read_body),
    }
}

/// The name of each extractor, with the media types that it reads.
pub fn built_in() -> impl Iterator<Item = (&'static str, &'static [&'static str])> {
    let descriptors = REGISTRY.iter().map(|extractor| extractor.descriptor());
    descriptors.map(|descriptor| (descriptor.name, descriptor.media_types))
}
