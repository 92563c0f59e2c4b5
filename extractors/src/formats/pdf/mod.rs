//! PDF: the Info dictionary, XMP, the page count and the outline.

mod body;
mod lines;
mod outline;
mod properties;

use lopdf::xref::XrefRecovery;
use lopdf::{DecompressError, Dictionary, Document, LoadOptions, Object, ObjectId};
use oxrdf::Literal;

use super::{Descriptor, Extractor};
use crate::body::BodyReader;
use crate::encoding::{self, UTF_8};
use crate::error::{Error, Result};
use crate::facts::Facts;
use crate::input::{Input, read_all};
use crate::vocab::schema;
use crate::xmp::Xmp;
use crate::{Limits, value};

const MEDIA_TYPE: &str = "application/pdf";

pub(super) struct Pdf;

impl Extractor for Pdf {
    fn descriptor(&self) -> Descriptor {
        Descriptor {
            name: "pdf",
            version: 2,
            media_types: &[MEDIA_TYPE, "application/x-pdf"],
        }
    }

    fn detect_signature(&self, head: &[u8], named: Option<&'static str>) -> Option<&'static str> {
        // PDF readers allow junk before the header, but a text file may also just mention `%PDF-`.
        let start = head.windows(5).position(|window| window == b"%PDF-")?;
        (head[..start].trim_ascii().is_empty() || named == Some(MEDIA_TYPE)).then_some(MEDIA_TYPE)
    }

    fn body_reader(&self) -> Option<BodyReader> {
        Some(body::read)
    }

    fn extract(&self, input: &mut Input<'_>, limits: &Limits, facts: &mut Facts<'_>) -> Result<()> {
        let document = load(&read_all(input)?, limits)?;
        if document.xref_recovery == Some(XrefRecovery::Reconstructed) {
            facts.warn("the cross-reference table is damaged, and was rebuilt");
        }
        let xmp = facts
            .or_warn(read_xmp(&document, limits))
            .unwrap_or_default();
        properties::describe(&document, &xmp, &mut facts.file());

        let pages = document.get_pages();
        if pages.is_empty() {
            return Err(Error::damaged("the PDF", "it has no readable pages"));
        }
        facts
            .file()
            .add(schema::NUMBER_OF_PAGES, [Literal::from(pages.len() as u64)]);
        outline::describe(&document, &pages, &mut facts.file());
        Ok(())
    }
}

fn load(bytes: &[u8], limits: &Limits) -> Result<Document> {
    let attempt = |force_reconstruct| {
        let options = LoadOptions {
            filter: Some(drop_content),
            max_decompressed_size: Some(unpack_limit(bytes, limits)),
            force_reconstruct,
            ..LoadOptions::default()
        };
        match Document::load_mem_with_options(bytes, options).map_err(convert_error)? {
            // `lopdf` has already tried the empty password.
            document if document.trailer.has(b"Encrypt") => Err(Error::NeedsPassword),
            document => Ok(document),
        }
    };
    let document = attempt(false)?;
    let found = completeness(&document);
    if found.is_whole && found.pages > 0 {
        return Ok(document);
    }
    // The cross-reference table can be well-formed and still have wrong offsets.
    Ok(attempt(true)
        .ok()
        .filter(|rebuilt| completeness(rebuilt) > found)
        .unwrap_or(document))
}

#[derive(PartialEq, PartialOrd)]
struct Completeness {
    pages: usize,
    is_whole: bool,
}

fn completeness(document: &Document) -> Completeness {
    let pages = document
        .page_iter()
        .filter(|page| document.has_object(*page))
        .count();
    let catalog = document.catalog().ok();
    let tree = catalog.and_then(|catalog| dictionary(document, catalog, b"Pages"));
    let stated = tree.and_then(|tree| tree.get_deref(b"Count", document).ok()?.as_i64().ok());
    let dangles =
        |owner: &Dictionary, key| owner.has(key) && owner.get_deref(key, document).is_err();
    let is_whole = stated == Some(pages as i64)
        && !dangles(&document.trailer, b"Info")
        && !catalog.is_some_and(|catalog| dangles(catalog, b"Metadata"));
    Completeness { pages, is_whole }
}

/// Keeps images, fonts and page content, which are most of a file, out of memory.
fn drop_content(id: ObjectId, object: &mut Object) -> Option<(ObjectId, Object)> {
    let is_needed = object.as_stream().ok().is_none_or(|stream| {
        let subtype = stream.dict.get(b"Subtype").and_then(Object::as_name).ok();
        stream.dict.has_type(b"ObjStm")
            || stream.dict.has_type(b"Metadata")
            || subtype == Some(b"XML")
    });
    is_needed.then(|| (id, object.clone()))
}

fn read_xmp(document: &Document, limits: &Limits) -> Result<Xmp> {
    let metadata = document
        .catalog()
        .and_then(|catalog| catalog.get_deref(b"Metadata", document));
    let Ok(stream) = metadata.and_then(Object::as_stream) else {
        return Ok(Xmp::default());
    };
    let packet = stream.get_plain_content_with_limit(unpack_limit(&stream.content, limits));
    Xmp::parse(&packet.map_err(convert_error)?, limits)
}

fn unpack_limit(packed: &[u8], limits: &Limits) -> usize {
    usize::try_from(limits.unpacked_size(packed.len() as u64)).unwrap_or(usize::MAX)
}

fn convert_error(error: lopdf::Error) -> Error {
    match error {
        lopdf::Error::InvalidPassword => Error::NeedsPassword,
        lopdf::Error::Decompress(DecompressError::MemoryLimitExceeded { limit }) => {
            Error::UnpackLimit(limit as u64)
        }
        _ => Error::damaged("the PDF", error),
    }
}

fn dictionary<'a>(
    document: &'a Document,
    owner: &'a Dictionary,
    key: &[u8],
) -> Option<&'a Dictionary> {
    owner.get_deref(key, document).ok()?.as_dict().ok()
}

/// Decodes a text string, and returns `None` if it is blank.
fn string(document: &Document, owner: &Dictionary, key: &[u8]) -> Option<String> {
    let text = decode_string(owner.get_deref(key, document).ok()?.as_str().ok()?)?;
    Some(value::clean(&text)).filter(|text| !text.is_empty())
}

fn decode_string(bytes: &[u8]) -> Option<String> {
    // The standard's PDFDocEncoding has no label, and many writers use UTF-8 in its place.
    let decoded = encoding::decode(bytes, UTF_8);
    let text = if decoded.has_errors && Some(decoded.encoding) == UTF_8 {
        lopdf::decode_text_string(&Object::string_literal(bytes)).ok()?
    } else {
        decoded.text.into_owned()
    };
    // A pair of escapes encloses a language code.
    Some(text.split('\u{1B}').step_by(2).collect())
}
