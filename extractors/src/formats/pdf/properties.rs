//! Maps the Info dictionary and XMP. Where they disagree Info wins, as more tools update it.

use lopdf::xref::XrefRecovery;
use lopdf::{Dictionary, Document};

use super::{dictionary, string};
use crate::date_value::DateValue;
use crate::facts::Node;
use crate::value;
use crate::vocab::{dc, schema, valise};
use crate::xmp::{BASIC, DC, PDF, Xmp};

const STANDARD_KEYS: &[&str] = &[
    "Author",
    "CreationDate",
    "Creator",
    "Keywords",
    "ModDate",
    "Producer",
    "Subject",
    "Title",
    "Trapped",
];

pub(super) fn describe(document: &Document, xmp: &Xmp, file: &mut Node<'_, '_>) {
    let no_info = Dictionary::new();
    let info = find_info(document).unwrap_or(&no_info);
    let field = |key: &str| string(document, info, key.as_bytes());
    let date = |key| DateValue::parse(field(key)?.trim_start_matches("D:"));

    for (predicate, key, name) in [
        (dc::TITLE, "Title", "title"),
        (dc::DESCRIPTION, "Subject", "description"),
    ] {
        file.add_text(
            predicate,
            field(key).as_deref().or(xmp.default_text(DC, name)),
        );
        file.add(predicate, xmp.translations(DC, name));
    }

    // Info has a single string for all authors, so a list in XMP is preferred.
    let listed = xmp.all(DC, "creator");
    match field("Author") {
        Some(author) if listed.len() < 2 => file.add_text(dc::CREATOR, [author]),
        _ => file.add_text(dc::CREATOR, listed),
    }

    let keywords = field("Keywords");
    file.add_text(
        dc::SUBJECT,
        value::keywords(keywords.as_deref().or(xmp.first(PDF, "Keywords"))),
    );
    file.add_text(dc::SUBJECT, value::keywords(xmp.all(DC, "subject")));

    let language = document
        .catalog()
        .ok()
        .and_then(|catalog| string(document, catalog, b"Lang"));
    let languages = language
        .as_deref()
        .into_iter()
        .chain(xmp.all(DC, "language"));
    file.add_text(dc::LANGUAGE, languages.filter_map(value::language_tag));

    file.add_text(dc::CONTRIBUTOR, xmp.all(DC, "contributor"));
    file.add_text(dc::PUBLISHER, xmp.all(DC, "publisher"));
    file.add_text(dc::RIGHTS, xmp.default_text(DC, "rights"));
    file.add(dc::RIGHTS, xmp.translations(DC, "rights"));
    file.add(
        schema::DATE_CREATED,
        DateValue::first_with_offset([date("CreationDate"), xmp.date_value(BASIC, "CreateDate")]),
    );
    file.add(
        schema::DATE_MODIFIED,
        DateValue::first_with_offset([date("ModDate"), xmp.date_value(BASIC, "ModifyDate")]),
    );
    file.add_text(
        valise::GENERATOR,
        field("Creator")
            .as_deref()
            .or(xmp.first(BASIC, "CreatorTool")),
    );
    file.add_text(
        valise::PRODUCER,
        field("Producer").as_deref().or(xmp.first(PDF, "Producer")),
    );

    for (key, _) in info {
        let name = String::from_utf8_lossy(key);
        if !STANDARD_KEYS.contains(&&*name)
            && let Some(content) = string(document, info, key).as_deref().and_then(value::text)
        {
            file.add_custom_field(&name, content);
        }
    }
}

/// A truncated file loses its trailer, but the Info dictionary can often still be found.
fn find_info(document: &Document) -> Option<&Dictionary> {
    dictionary(document, &document.trailer, b"Info").or_else(|| {
        document
            .xref_recovery
            .filter(|recovery| *recovery == XrefRecovery::Reconstructed)?;
        let mut newest_first = document
            .objects
            .values()
            .rev()
            .flat_map(|object| object.as_dict());
        newest_first.find(|candidate| {
            !candidate.has(b"Type") && (candidate.has(b"Producer") || candidate.has(b"Author"))
        })
    })
}
