//! Maps the names, organisation and other identifying properties of a card.

use calcard::vcard::VCard;
use oxrdf::{NamedNodeRef, Term};

use super::{contact, dates, field, lines, texts};
use crate::date_value::format_offset;
use crate::facts::Node;
use crate::formats::content_lines::offset;
use crate::value;
use crate::vocab::{dcterms, vcard};

const TEXTS: &[(&str, NamedNodeRef<'_>)] = &[
    ("NICKNAME", vcard::NICKNAME),
    ("TITLE", vcard::TITLE),
    ("ROLE", vcard::ROLE),
    ("NOTE", vcard::NOTE),
    ("CATEGORIES", vcard::CATEGORY),
    ("LANG", vcard::LANGUAGE),
    ("TZ", vcard::TZ),
];

/// Properties whose value names a card.
const IDENTIFIERS: &[(&str, NamedNodeRef<'_>)] = &[
    ("UID", vcard::HAS_UID),
    ("MEMBER", vcard::HAS_MEMBER),
    ("X-ADDRESSBOOKSERVER-MEMBER", vcard::HAS_MEMBER),
    ("RELATED", vcard::HAS_RELATED),
];

/// The fields of `N`, in the order that they are written.
const NAME_FIELDS: [NamedNodeRef<'_>; 5] = [
    vcard::FAMILY_NAME,
    vcard::GIVEN_NAME,
    vcard::ADDITIONAL_NAME,
    vcard::HONORIFIC_PREFIX,
    vcard::HONORIFIC_SUFFIX,
];
const SPOKEN_ORDER: [usize; 5] = [3, 1, 2, 0, 4];

pub(super) fn describe(card: &VCard, written: &str, file: &mut Node<'_, '_>) {
    let names = formatted_names(card);
    let key = texts(card, "UID")
        .next()
        .or(names.first().map(String::as_str))
        .unwrap_or_default();
    let mut node = file.child(
        dcterms::HAS_PART,
        "card",
        key.trim_start_matches("urn:uuid:"),
    );
    node.add_type(class(card));
    node.add_text(vcard::FN, &names);

    for line in lines(card, "N") {
        if (0..NAME_FIELDS.len()).any(|index| !field(line, index).is_empty()) {
            let mut name = node.child(vcard::HAS_NAME, "name", "");
            name.add_type(vcard::NAME);
            for (index, predicate) in NAME_FIELDS.into_iter().enumerate() {
                name.add_text(predicate, field(line, index));
            }
        }
    }
    for line in lines(card, "ORG") {
        node.add_text(vcard::ORGANIZATION_NAME, field(line, 0));
        node.add_text(
            vcard::ORGANIZATION_UNIT,
            (1..line.values.len()).flat_map(|index| field(line, index)),
        );
    }
    for &(name, predicate) in TEXTS {
        node.add_text(predicate, texts(card, name));
    }
    dates::describe(written, &mut node);
    for &(name, predicate) in IDENTIFIERS {
        node.add(predicate, texts(card, name).filter_map(identifier));
    }
    let zone =
        lines(card, "TZ").find_map(|line| offset(line.values.first()?.as_partial_date_time()?));
    node.add_text(vcard::TZ, zone.map(format_offset));
    node.add(
        vcard::HAS_GENDER,
        texts(card, "GENDER").next().and_then(gender),
    );
    contact::describe(card, &mut node);
}

/// vCard 2.1 does not require `FN`, so a missing one is built from the name or the organisation.
fn formatted_names(card: &VCard) -> Vec<String> {
    let stated: Vec<_> = texts(card, "FN").map(str::to_owned).collect();
    if !stated.is_empty() {
        return stated;
    }
    let spoken = lines(card, "N").map(|line| {
        SPOKEN_ORDER
            .map(|index| field(line, index))
            .concat()
            .join(" ")
    });
    let organisation = texts(card, "ORG").map(str::to_owned);
    spoken
        .chain(organisation)
        .filter(|name| !name.is_empty())
        .take(1)
        .collect()
}

fn class(card: &VCard) -> NamedNodeRef<'static> {
    let kind = ["KIND", "X-ADDRESSBOOKSERVER-KIND"]
        .iter()
        .find_map(|name| texts(card, name).next());
    match kind.map(str::to_ascii_lowercase).as_deref() {
        Some("group") => vcard::GROUP,
        Some("org") => vcard::ORGANIZATION,
        Some("location") => vcard::LOCATION,
        _ => vcard::INDIVIDUAL,
    }
}

/// Normalises an identifier such as a UUID, so that a group's members can be joined to their cards.
pub(crate) fn identifier(written: &str) -> Option<Term> {
    let lower = written.to_ascii_lowercase();
    let uuid = lower.trim_start_matches("urn:uuid:");
    let is_uuid = uuid.split('-').map(str::len).eq([8, 4, 4, 4, 12]);
    let iri = if is_uuid {
        value::iri(&format!("urn:uuid:{uuid}"))
    } else if lower.starts_with("mailto:") {
        value::mailto(written)
    } else {
        value::iri(written)
    };
    iri.map(Term::from)
        .or_else(|| value::text(written).map(Term::from))
}

fn gender(sex: &str) -> Option<NamedNodeRef<'static>> {
    match sex {
        "F" => Some(vcard::FEMALE),
        "M" => Some(vcard::MALE),
        "N" => Some(vcard::NONE),
        "O" => Some(vcard::OTHER),
        "U" => Some(vcard::UNKNOWN),
        _ => None,
    }
}
