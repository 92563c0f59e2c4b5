//! Maps contact details: email addresses, telephone numbers, postal addresses and URLs.

use calcard::vcard::{VCard, VCardEntry, VCardParameterName as Parameter};
use oxrdf::vocab::{rdf, rdfs};
use oxrdf::{Literal, NamedNode, NamedNodeRef};

use super::{field, lines, texts};
use crate::facts::Node;
use crate::value;
use crate::vocab::{valise, vcard};

const LINKS: &[(&str, NamedNodeRef<'_>)] = &[
    ("IMPP", vcard::HAS_INSTANT_MESSAGE),
    ("PHOTO", vcard::HAS_PHOTO),
    ("LOGO", vcard::HAS_LOGO),
];

const TYPES: &[(&str, NamedNodeRef<'_>)] = &[
    ("home", vcard::HOME),
    ("work", vcard::WORK),
    ("cell", vcard::CELL),
    ("fax", vcard::FAX),
    ("pager", vcard::PAGER),
    ("text", vcard::TEXT),
    ("textphone", vcard::TEXT_PHONE),
    ("video", vcard::VIDEO),
    ("voice", vcard::VOICE),
];

/// The fields of `ADR`, in the order that they are written.
const ADDRESS_FIELDS: [NamedNodeRef<'_>; 7] = [
    vcard::POST_OFFICE_BOX,
    vcard::EXTENDED_ADDRESS,
    vcard::STREET_ADDRESS,
    vcard::LOCALITY,
    vcard::REGION,
    vcard::POSTAL_CODE,
    vcard::COUNTRY_NAME,
];

pub(super) fn describe(card: &VCard, node: &mut Node<'_, '_>) {
    for written in texts(card, "EMAIL").flat_map(mailboxes) {
        match value::mailto(written) {
            Some(address) => node.add(vcard::HAS_EMAIL, [address]),
            None => node.warn(format_args!("EMAIL {written:?} is not an address")),
        }
    }
    for (index, line) in lines(card, "EMAIL").enumerate() {
        let is_known = |written: &str| type_class(written).is_some();
        let is_described =
            line.group.is_some() || preference(line).is_some() || types(line).any(is_known);
        if let Some(address) = field(line, 0)
            .first()
            .and_then(|written| value::mailto(written))
            .filter(|_| is_described)
        {
            let mut mailbox = node.child(valise::MAILBOX, "email", index + 1);
            mailbox.add(vcard::HAS_VALUE, [address]);
            describe_types(card, line, &mut mailbox);
        }
    }
    for (index, line) in lines(card, "TEL").enumerate() {
        if let [written] = field(line, 0)[..] {
            let mut telephone = node.child(vcard::HAS_TELEPHONE, "tel", index + 1);
            telephone.add(vcard::HAS_VALUE, tel_iri(written));
            telephone.add_text(rdf::VALUE, [written.trim_start_matches("tel:")]);
            describe_types(card, line, &mut telephone);
        }
    }
    for (index, line) in lines(card, "ADR").enumerate() {
        describe_address(card, line, index + 1, node);
    }
    node.add(
        vcard::HAS_URL,
        texts(card, "URL").filter_map(value::web_address),
    );
    for &(name, predicate) in LINKS {
        node.add(
            predicate,
            texts(card, name)
                .filter(|link| !link.starts_with("data:"))
                .filter_map(value::iri),
        );
    }
    if let Some((latitude, longitude)) = texts(card, "GEO").find_map(position) {
        node.add_position(latitude, longitude);
    }
}

/// Splits a field that holds several addresses. A single one may have a comma in its display name.
fn mailboxes(written: &str) -> Vec<&str> {
    let listed: Vec<_> = written
        .split([',', ';'])
        .filter(|address| address.contains('@'))
        .collect();
    if listed.is_empty() {
        vec![written]
    } else {
        listed
    }
}

fn describe_address(card: &VCard, line: &VCardEntry, number: usize, node: &mut Node<'_, '_>) {
    // Before vCard 3, commas are not escaped, so an apparent list is usually one value.
    let fields: Vec<_> = (0..ADDRESS_FIELDS.len())
        .map(|index| field(line, index).join(", "))
        .collect();
    let label = line
        .parameters(&Parameter::Label)
        .find_map(|label| label.as_text());
    if label.is_none() && fields.iter().all(String::is_empty) {
        return;
    }
    let mut address = node.child(vcard::HAS_ADDRESS, "address", number);
    address.add_type(vcard::ADDRESS);
    for (predicate, text) in ADDRESS_FIELDS.into_iter().zip(fields) {
        address.add_text(predicate, [text]);
    }
    address.add_text(rdf::VALUE, label);
    describe_types(card, line, &mut address);
}

/// Adds the `TYPE` of a telephone number or address, and the label from its property group.
fn describe_types(card: &VCard, line: &VCardEntry, node: &mut Node<'_, '_>) {
    node.add(rdf::TYPE, types(line).filter_map(type_class));
    node.add(valise::PREFERENCE, preference(line).map(Literal::from));
    if line.group.is_some() {
        let labels = lines(card, "X-ABLABEL").filter(|label| label.group == line.group);
        // Apple wraps its built-in labels like `_$!<Main>!$_`.
        let labels = labels.flat_map(|label| field(label, 0));
        node.add_text(
            rdfs::LABEL,
            labels.map(|label| label.trim_start_matches("_$!<").trim_end_matches(">!$_")),
        );
    }
}

fn types(line: &VCardEntry) -> impl Iterator<Item = &str> {
    line.parameters(&Parameter::Type)
        .filter_map(|parameter| parameter.as_text())
}

/// vCard 4 gives a rank, vCard 3 the type `pref`, and vCard 2.1 a bare `PREF`.
fn preference(line: &VCardEntry) -> Option<i64> {
    let rank = line.parameters(&Parameter::Pref).next().map(|rank| {
        rank.as_integer()
            .and_then(|rank| rank.into_iana())
            .map_or(1, i64::from)
    });
    rank.or(types(line)
        .any(|written| written.eq_ignore_ascii_case("pref"))
        .then_some(1))
}

/// The class for a `TYPE`, such as `work` or `fax`.
pub(crate) fn type_class(written: &str) -> Option<NamedNodeRef<'static>> {
    let known = TYPES
        .iter()
        .find(|(name, _)| name.eq_ignore_ascii_case(written));
    known.map(|(_, class)| *class)
}

/// The number as a `tel:` IRI without its punctuation, unless it holds words or a pause.
pub(crate) fn tel_iri(written: &str) -> Option<NamedNode> {
    let (number, parameters) = written.split_at(written.find(';').unwrap_or(written.len()));
    // In `+44 (0)20`, the zero is dialled only without the country code.
    let number = number.trim_start_matches("tel:");
    let number = if number.starts_with('+') {
        number.replace("(0)", "")
    } else {
        number.to_owned()
    };
    let is_more_than_a_number =
        number.contains(|character: char| character.is_alphabetic() || character == ',');
    if is_more_than_a_number || !number.contains(|character: char| character.is_ascii_digit()) {
        return None;
    }
    let digits: String = number
        .chars()
        .filter(|character| matches!(character, '0'..='9' | '+' | '*' | '#'))
        .collect();
    value::iri(&format!("tel:{}{parameters}", digits.replace('#', "%23")))
}

/// vCard 4 writes `geo:48.2,16.4`, and earlier versions `48.2;16.4`.
fn position(written: &str) -> Option<(f64, f64)> {
    let mut numbers = written
        .trim_start_matches("geo:")
        .split([',', ';'])
        .map(|number| number.trim().parse().ok());
    numbers.next()?.zip(numbers.next()?)
}
