//! One module a format, and the registry that orders them.

mod content_lines;
mod ical;
mod image;
mod odf;
mod pdf;
mod vcard;

use crate::Limits;
use crate::error::Result;
use crate::facts::Facts;
use crate::input::Input;

/// The first extractor that claims a file gets it.
const REGISTRY: &[&dyn Extractor] = &[
    &odf::OpenDocument,
    &image::Picture,
    &pdf::Pdf,
    &ical::Calendar,
    &vcard::AddressBook,
];

pub(crate) trait Extractor {
    fn descriptor(&self) -> Descriptor;

    /// The media type, if a file that begins with `head` is certainly of this format. `named` is
    /// the type that its extension suggests, or else the declared one.
    fn recognise(&self, head: &[u8], named: Option<&'static str>) -> Option<&'static str>;

    /// Describes one file. Facts that were added before an error are kept.
    fn extract(&self, input: &mut Input<'_>, limits: &Limits, facts: &mut Facts<'_>) -> Result<()>;
}

pub(crate) struct Descriptor {
    name: &'static str,
    /// Raise it whenever a file could give other triples: that marks cached output as stale.
    version: u32,
    media_types: &'static [&'static str],
}

/// The names and versions of all extractors, in order. Output is stale once this has changed.
pub fn versions() -> String {
    let descriptors = REGISTRY.iter().map(|extractor| extractor.descriptor());
    let versions: Vec<_> = descriptors
        .map(|it| format!("{}/{}", it.name, it.version))
        .collect();
    versions.join(" ")
}

pub(crate) fn recognise(head: &[u8], named: Option<&'static str>) -> Option<&'static str> {
    REGISTRY
        .iter()
        .find_map(|extractor| extractor.recognise(head, named))
}

/// The registry's own copy of a media type that an extractor reads.
pub(crate) fn known_type(media_type: &str) -> Option<&'static str> {
    let mut known = REGISTRY.iter().flat_map(|it| it.descriptor().media_types);
    known.find(|known| **known == media_type).copied()
}

pub(crate) fn for_media_type(media_type: &str) -> Option<&'static dyn Extractor> {
    REGISTRY
        .iter()
        .copied()
        .find(|it| it.descriptor().media_types.contains(&media_type))
}
