//! hCard and h-card, mapped like a vCard.

use oxrdf::vocab::rdf;
use oxrdf::{NamedNodeRef, Term};

use super::parser::{Item, Property};
use super::{add_texts, first_text, links, mailbox, raw_value, texts};
use crate::facts::Node;
use crate::formats::html::head;
use crate::formats::html::page::{ElementExt, collapse_whitespace};
use crate::formats::vcard::{date, identifier, tel_iri, type_class};
use crate::value;
use crate::vocab::{dcterms, vcard};

const TEXTS: &[(&str, NamedNodeRef<'_>)] = &[
    ("nickname", vcard::NICKNAME),
    ("job-title", vcard::TITLE),
    ("role", vcard::ROLE),
    ("note", vcard::NOTE),
    ("category", vcard::CATEGORY),
    ("tz", vcard::TZ),
    ("organization-unit", vcard::ORGANIZATION_UNIT),
];
const LINKS: &[(&str, NamedNodeRef<'_>)] = &[
    ("url", vcard::HAS_URL),
    ("photo", vcard::HAS_PHOTO),
    ("logo", vcard::HAS_LOGO),
    ("impp", vcard::HAS_INSTANT_MESSAGE),
];
const DATES: &[(&str, NamedNodeRef<'_>)] = &[
    ("bday", vcard::BDAY),
    ("anniversary", vcard::ANNIVERSARY),
    ("rev", vcard::REV),
];
/// The parts of a name, in display order.
const NAME_FIELDS: &[(&str, NamedNodeRef<'_>)] = &[
    ("honorific-prefix", vcard::HONORIFIC_PREFIX),
    ("given-name", vcard::GIVEN_NAME),
    ("additional-name", vcard::ADDITIONAL_NAME),
    ("family-name", vcard::FAMILY_NAME),
    ("honorific-suffix", vcard::HONORIFIC_SUFFIX),
];
const ADDRESS_FIELDS: &[(&str, NamedNodeRef<'_>)] = &[
    ("post-office-box", vcard::POST_OFFICE_BOX),
    ("extended-address", vcard::EXTENDED_ADDRESS),
    ("street-address", vcard::STREET_ADDRESS),
    ("locality", vcard::LOCALITY),
    ("region", vcard::REGION),
    ("postal-code", vcard::POSTAL_CODE),
    ("country-name", vcard::COUNTRY_NAME),
];

pub(super) fn describe(card: &Item<'_>, file: &mut Node<'_, '_>) {
    let stated = first_text(card, "name");
    let spoken =
        Vec::from_iter(NAME_FIELDS.iter().flat_map(|field| texts(card, field.0))).join(" ");
    let organisations = Some(texts(card, "organization-name"))
        .filter(|names| !names.is_empty())
        .unwrap_or_else(|| texts(card, "org"));
    let name = stated
        .or(Some(spoken.clone()).filter(|name| !name.is_empty()))
        .or(organisations.first().cloned());

    let mut node = file.child(
        dcterms::HAS_PART,
        "card",
        name.as_deref().unwrap_or_default(),
    );
    // A card describes an organisation if its name equals its `org`.
    let is_organisation = name
        .as_ref()
        .is_some_and(|name| organisations.contains(name));
    node.add_type(if is_organisation {
        vcard::ORGANIZATION
    } else {
        vcard::INDIVIDUAL
    });
    node.add_text(vcard::FN, name);
    if !spoken.is_empty() {
        let mut name = node.child(vcard::HAS_NAME, "name", "");
        name.add_type(vcard::NAME);
        add_texts(card, NAME_FIELDS, &mut name);
    }
    node.add_text(vcard::ORGANIZATION_NAME, organisations);
    add_texts(card, TEXTS, &mut node);
    for &(name, term) in LINKS {
        node.add(term, links(card, name));
    }
    for &(name, term) in DATES {
        node.add(term, first_text(card, name).and_then(|text| date(&text)));
    }
    node.add(vcard::HAS_UID, card.all("uid").filter_map(uid));
    for email in card.all("email") {
        match (mailbox(email), raw_value(email)) {
            (Some(address), _) => node.add(vcard::HAS_EMAIL, [address]),
            (None, written) if written.is_empty() => {}
            (None, written) => node.warn(format_args!("the email {written:?} is not an address")),
        }
    }
    for (number, line) in (1..).zip(card.all("tel").filter(|line| !line.value.is_empty())) {
        let written = match value::iri(&line.value) {
            Some(_) if !line.value.starts_with("tel:") => raw_value(line),
            _ => collapse_whitespace(&line.value.replace("%20", " ")),
        };
        let mut telephone = node.child(vcard::HAS_TELEPHONE, "tel", number);
        telephone.add(vcard::HAS_VALUE, tel_iri(&written));
        telephone.add_text(rdf::VALUE, [written.trim_start_matches("tel:")]);
        add_types(line, &mut telephone);
    }
    add_addresses(card, &mut node);
    add_position(card, &mut node);
}

fn uid(property: &Property<'_>) -> Option<Term> {
    if property.element.has("href") {
        identifier(&property.value)
    } else {
        identifier(&raw_value(property))
    }
}

fn add_addresses(card: &Item<'_>, node: &mut Node<'_, '_>) {
    let has_fields = |item: &Item<'_>| {
        ADDRESS_FIELDS
            .iter()
            .any(|field| first_text(item, field.0).is_some())
    };
    // Microformats 2 also allows the address fields directly on the card.
    let own = has_fields(card).then_some((Some(card), None));
    let marked = card
        .all("adr")
        .map(|property| (card.item_of(property), Some(property)));
    for (number, (fields, property)) in (1..).zip(own.into_iter().chain(marked)) {
        let mut address = node.child(vcard::HAS_ADDRESS, "address", number);
        address.add_type(vcard::ADDRESS);
        match fields.filter(|fields| has_fields(fields)) {
            Some(fields) => add_texts(fields, ADDRESS_FIELDS, &mut address),
            None => address.add_text(
                rdf::VALUE,
                property.map(|property| collapse_whitespace(&property.value)),
            ),
        }
        if let Some(property) = property {
            add_types(property, &mut address);
        }
    }
}

/// Adds the type of a telephone number or address, such as `work`, from its `type` elements.
fn add_types(property: &Property<'_>, node: &mut Node<'_, '_>) {
    for marked in property
        .element
        .descendent_elements()
        .filter(|element| element.has_class("type"))
    {
        let written = marked.get("title").or_else(|| marked.text().next());
        node.add(rdf::TYPE, written.and_then(|text| type_class(text.trim())));
    }
}

/// Adds the position of a card or an event, on the item or on a place within it.
pub(super) fn add_position(item: &Item<'_>, node: &mut Node<'_, '_>) {
    let places = || {
        ["geo", "location", "adr"]
            .into_iter()
            .flat_map(|name| item.all(name))
    };
    let mut holders = [item]
        .into_iter()
        .chain(places().filter_map(|place| item.item_of(place)));
    let apart = holders.find_map(|holder| {
        Some(format!(
            "{};{}",
            first_text(holder, "latitude")?,
            first_text(holder, "longitude")?
        ))
    });
    let joined = || {
        let is_position = |place: &&Property<'_>| {
            place.name == "geo" || item.item_of(place).is_some_and(|nested| nested.is("h-geo"))
        };
        places()
            .find(is_position)
            .map(|place| collapse_whitespace(&place.value))
    };
    if let Some(written) = apart.or_else(joined).filter(|text| !text.is_empty()) {
        head::add_position(&written, node);
    }
}
