//! OpenDocument, zipped or flat, and the StarOffice 6 formats that it grew from.

mod meta;
mod pages;

use std::io::{BufRead, Seek};

use quick_xml::events::Event;

use super::{Descriptor, Extractor};
use crate::Limits;
use crate::body::{BodyReader, BodyWriter, TextElements};
use crate::error::{Error, Result};
use crate::facts::Facts;
use crate::input::Input;
use crate::package::{Package, ZIP_SIGNATURE};
use crate::xml::Element;

const FLAT: &str = "-flat-xml";

const MEDIA_TYPES: &[&str] = &[
    "application/vnd.oasis.opendocument.text",
    "application/vnd.oasis.opendocument.text-flat-xml",
    "application/vnd.oasis.opendocument.text-master",
    "application/vnd.oasis.opendocument.text-template",
    "application/vnd.oasis.opendocument.text-web",
    "application/vnd.oasis.opendocument.spreadsheet",
    "application/vnd.oasis.opendocument.spreadsheet-flat-xml",
    "application/vnd.oasis.opendocument.spreadsheet-template",
    "application/vnd.oasis.opendocument.presentation",
    "application/vnd.oasis.opendocument.presentation-flat-xml",
    "application/vnd.oasis.opendocument.presentation-template",
    "application/vnd.oasis.opendocument.graphics",
    "application/vnd.oasis.opendocument.graphics-flat-xml",
    "application/vnd.oasis.opendocument.graphics-template",
    "application/vnd.oasis.opendocument.chart",
    "application/vnd.oasis.opendocument.formula",
    "application/vnd.oasis.opendocument.image",
    "application/vnd.oasis.opendocument.base",
    "application/vnd.sun.xml.writer",
    "application/vnd.sun.xml.writer.global",
    "application/vnd.sun.xml.writer.template",
    "application/vnd.sun.xml.calc",
    "application/vnd.sun.xml.calc.template",
    "application/vnd.sun.xml.impress",
    "application/vnd.sun.xml.impress.template",
    "application/vnd.sun.xml.draw",
    "application/vnd.sun.xml.draw.template",
    "application/vnd.sun.xml.math",
];

pub(super) struct OpenDocument;

impl Extractor for OpenDocument {
    fn descriptor(&self) -> Descriptor {
        Descriptor {
            name: "odf",
            version: 2,
            media_types: MEDIA_TYPES,
        }
    }

    fn detect_signature(&self, head: &[u8], named: Option<&'static str>) -> Option<&'static str> {
        if !head.starts_with(ZIP_SIGNATURE) {
            return flat_type(head);
        }
        // StarOffice and some tools do not put `mimetype` first, so fall back to the file name.
        package_type(head)
            .or(named.filter(|named| MEDIA_TYPES.contains(named) && !named.ends_with(FLAT)))
    }

    fn body_reader(&self) -> Option<BodyReader> {
        Some(read_body)
    }

    fn extract(&self, input: &mut Input<'_>, limits: &Limits, facts: &mut Facts<'_>) -> Result<()> {
        if input.fill_buf()?.starts_with(ZIP_SIGNATURE) {
            describe_package(input, limits, facts)
        } else {
            describe_flat(input, limits, facts)
        }
    }
}

/// A package begins with the member `mimetype`, uncompressed so that it can be read in place.
fn package_type(head: &[u8]) -> Option<&'static str> {
    let extra_length = u16::from_le_bytes(*head.get(28..)?.first_chunk()?);
    let content = head
        .get(30..)?
        .strip_prefix(b"mimetype")?
        .get(extra_length.into()..)?;
    let matching = MEDIA_TYPES
        .iter()
        .filter(|known| content.starts_with(known.as_bytes()));
    matching.max_by_key(|known| known.len()).copied()
}

fn flat_type(head: &[u8]) -> Option<&'static str> {
    let mut reader = quick_xml::Reader::from_reader(head);
    let mut buffer = Vec::new();
    loop {
        match reader.read_event_into(&mut buffer).ok()? {
            Event::Start(root) if root.local_name().into_inner() == "document" => {
                let stated = pages::attribute(&root, "mimetype")?;
                let stated = Some(stated.trim_end_matches("-template"));
                return MEDIA_TYPES
                    .iter()
                    .copied()
                    .find(|known| known.strip_suffix(FLAT) == stated);
            }
            Event::Start(_) | Event::Eof => return None,
            Event::Text(text) if !text.trim().is_empty() => return None,
            _ => {}
        }
    }
}

fn describe_flat(input: &mut Input<'_>, limits: &Limits, facts: &mut Facts<'_>) -> Result<()> {
    let limit = limits.expanded_size(input.get_ref().size());
    if let Some(meta) = Element::find(&mut *input, "meta", Some("body"), limit)? {
        meta::describe(&meta, facts);
    }
    input.rewind()?;
    pages::describe(input, facts)
}

fn describe_package(input: &mut Input<'_>, limits: &Limits, facts: &mut Facts<'_>) -> Result<()> {
    let mut package = Package::open(input, limits)?;
    if package.has("encrypted-package") {
        return Err(Error::NeedsPassword);
    }
    if !package.has("content.xml") && !package.has("meta.xml") {
        return Err(Error::Malformed(
            "not an OpenDocument file: it has no content.xml".into(),
        ));
    }

    let meta = package.element("meta.xml", "meta");
    if let Some(Some(meta)) =
        facts.or_warn(meta.map_err(|error| password_error_or(&mut package, error)))
    {
        meta::describe(&meta, facts);
    }
    let content = package.read("content.xml", |xml| pages::describe(xml, facts));
    content
        .map(drop)
        .map_err(|error| password_error_or(&mut package, error))
}

/// An encrypted member looks like invalid XML, so this checks the manifest for encryption.
fn password_error_or(package: &mut Package<'_, '_>, error: Error) -> Error {
    match package.element("META-INF/manifest.xml", "encryption-data") {
        Ok(Some(_)) => Error::NeedsPassword,
        _ => error,
    }
}

fn read_body(input: &mut Input<'_>, writer: &mut BodyWriter<'_>) -> Result<()> {
    const TEXT_ELEMENTS: TextElements = TextElements {
        within: &["body", "master-styles"],
        skipped: &[
            "binary-data",
            "tracked-changes",
            "date",
            "meta",
            "page-number",
            "page-count",
            "sheet-name",
            "ruby-text",
        ],
        line_ends: &["p", "h", "line-break", "creator"],
        spaces: &["s", "tab", "note-citation", "p"],
    };
    if !input.fill_buf()?.starts_with(ZIP_SIGNATURE) {
        return writer.push_xml(input, &TEXT_ELEMENTS);
    }
    let mut package = Package::open(input, writer.limits)?;
    // Headers and footers are among the styles, and each chart or formula has a folder.
    let objects = package
        .names()
        .into_iter()
        .filter(|name| name.ends_with("/content.xml"));
    for name in ["content.xml", "styles.xml"]
        .map(String::from)
        .into_iter()
        .chain(objects)
    {
        let read = package.read(&name, |xml| writer.push_xml(xml, &TEXT_ELEMENTS));
        read.map_err(|error| password_error_or(&mut package, error))?;
    }
    Ok(())
}
