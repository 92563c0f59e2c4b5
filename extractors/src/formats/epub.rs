//! EPUB 2 and 3, by the metadata of the package document.

use std::collections::HashMap;

use percent_encoding::percent_decode_str;

use super::{Descriptor, Extractor, html};
use crate::body::{BodyReader, BodyWriter};
use crate::error::{Error, Result};
use crate::facts::{Facts, Node};
use crate::input::{Input, read_up_to};
use crate::package::{Package, ZIP_SIGNATURE};
use crate::vocab::{dc, schema};
use crate::xml::Element;
use crate::{Limits, text, value};

const MEDIA_TYPE: &str = "application/epub+zip";

pub(super) struct Epub;

impl Extractor for Epub {
    fn descriptor(&self) -> Descriptor {
        Descriptor {
            name: "epub",
            version: 2,
            media_types: &[MEDIA_TYPE],
        }
    }

    fn detect_container(
        &self,
        head: &[u8],
        input: &mut Input<'_>,
        limits: &Limits,
    ) -> Option<&'static str> {
        head.strip_prefix(ZIP_SIGNATURE)?;
        let root = root_file(&mut Package::open(input, limits).ok()?).ok()?;
        root.ends_with(".opf").then_some(MEDIA_TYPE)
    }

    fn detect_signature(&self, head: &[u8], _: Option<&'static str>) -> Option<&'static str> {
        let stated = head
            .strip_prefix(ZIP_SIGNATURE)?
            .get(26..)?
            .strip_prefix(b"mimetype")?;
        stated
            .starts_with(MEDIA_TYPE.as_bytes())
            .then_some(MEDIA_TYPE)
    }

    fn body_reader(&self) -> Option<BodyReader> {
        Some(read_body)
    }

    fn extract(&self, input: &mut Input<'_>, limits: &Limits, facts: &mut Facts<'_>) -> Result<()> {
        let mut package = Package::open(input, limits)?;
        let path = root_file(&mut package)?;
        let metadata = package.element(&path, "metadata")?.ok_or_else(|| {
            Error::damaged("the book", format_args!("it has no metadata at {path}"))
        })?;
        describe(
            metadata.child("dc-metadata").unwrap_or(&metadata),
            &mut facts.file(),
        );
        Ok(())
    }
}

fn root_file(package: &mut Package<'_, '_>) -> Result<String> {
    package
        .element("META-INF/container.xml", "rootfile")?
        .and_then(|root| Some(member(package, root.attribute("full-path")?)))
        .ok_or_else(|| Error::damaged("the book", "it names no package document"))
}

/// Resolves a path to a zip member's name. Some writers percent-encode paths and others do not.
fn member(package: &Package<'_, '_>, path: &str) -> String {
    match package.has(path) {
        true => path.to_owned(),
        false => percent_decode_str(path).decode_utf8_lossy().into_owned(),
    }
}

/// Reads the text of the chapters, in the order of the spine.
fn read_body(input: &mut Input<'_>, writer: &mut BodyWriter<'_>) -> Result<()> {
    let mut package = Package::open(input, writer.limits)?;
    let path = root_file(&mut package)?;
    let folder = &path[..path.rfind('/').map_or(0, |slash| slash + 1)];
    let (manifest, spine) = (
        package.element(&path, "manifest")?,
        package.element(&path, "spine")?,
    );
    let items = manifest
        .iter()
        .flat_map(|manifest| manifest.children_named("item"));
    let links = HashMap::<_, _>::from_iter(
        items.map(|item| (item.attribute("id"), item.attribute("href"))),
    );
    for chapter in spine
        .iter()
        .flat_map(|spine| spine.children_named("itemref"))
    {
        if let Some(Some(link)) = links
            .get(&chapter.attribute("idref"))
            .filter(|_| !writer.is_full)
        {
            let name = member(&package, &format!("{folder}{link}"));
            package.read(&name, |page| {
                html::push_page(&read_up_to(page, u64::MAX)?, writer)
            })?;
        }
    }
    Ok(())
}

fn describe(metadata: &Element, file: &mut Node<'_, '_>) {
    for term in [
        dc::TITLE,
        dc::CREATOR,
        dc::CONTRIBUTOR,
        dc::PUBLISHER,
        dc::RIGHTS,
        dc::SUBJECT,
        dc::IDENTIFIER,
        dc::COVERAGE,
    ] {
        file.add_text(term, metadata.texts(&term.as_str()[dc::NAMESPACE.len()..]));
    }
    file.add_text(
        dc::DESCRIPTION,
        metadata.texts("description").map(text::strip_html),
    );
    file.add_text(
        dc::LANGUAGE,
        metadata.texts("language").filter_map(value::language_tag),
    );
    // Calibre writes the year 101 for a date that it does not know.
    for date in metadata
        .children_named("date")
        .filter(|date| !date.text.starts_with("0101"))
    {
        let predicate = match date.attribute("event") {
            Some("creation") => schema::DATE_CREATED,
            Some("modification" | "conversion") => schema::DATE_MODIFIED,
            _ => schema::DATE_PUBLISHED,
        };
        file.add_date(predicate, Some(&date.text));
    }
    for meta in metadata
        .children_named("meta")
        .filter(|meta| meta.attribute("refines").is_none())
    {
        match meta.attribute("property") {
            Some("dcterms:created") => file.add_date(schema::DATE_CREATED, Some(&meta.text)),
            Some("dcterms:modified") => file.add_date(schema::DATE_MODIFIED, Some(&meta.text)),
            _ => {}
        }
    }
}
