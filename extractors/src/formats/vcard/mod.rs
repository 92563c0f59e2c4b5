//! vCard 2.1 to 4, in the W3C's vCard ontology.

mod card;
mod contact;
mod dates;

use calcard::vcard::{VCard, VCardEntry, VCardProperty as Property, VCardValue};
use calcard::{Entry, Parser};

pub(super) use self::card::identifier;
pub(super) use self::contact::{tel_iri, type_class};
pub(super) use self::dates::date;
use super::content_lines::{self, Blocks};
use super::{Descriptor, Extractor};
use crate::Limits;
use crate::error::{Error, Result};
use crate::facts::Facts;
use crate::input::{Input, read_all};

const MEDIA_TYPE: &str = "text/vcard";

pub(super) struct AddressBook;

impl Extractor for AddressBook {
    fn descriptor(&self) -> Descriptor {
        Descriptor {
            name: "vcard",
            version: 3,
            media_types: &[MEDIA_TYPE, "text/directory", "text/x-vcard"],
        }
    }

    fn detect_signature(&self, head: &[u8], _: Option<&'static str>) -> Option<&'static str> {
        content_lines::begins_with(head, "VCARD").then_some(MEDIA_TYPE)
    }

    fn extract(&self, input: &mut Input<'_>, _: &Limits, facts: &mut Facts<'_>) -> Result<()> {
        let blocks = Blocks::read(read_all(input)?, &["VCARD"], facts);
        if blocks.inside.is_empty() {
            return Err(Error::Malformed(
                "not a vCard: it has no BEGIN:VCARD".into(),
            ));
        }
        for block in blocks.inside {
            if facts.is_closed() {
                break;
            }
            if let Entry::VCard(card) = Parser::new(&block.text).entry() {
                card::describe(&card, &block.text, &mut facts.file());
            }
        }
        Ok(())
    }
}

/// The lines of a property, standard or `X-`, in whatever case it is written.
fn lines<'a>(card: &'a VCard, name: &str) -> impl Iterator<Item = &'a VCardEntry> {
    card.entries.iter().filter(move |line| match &line.name {
        Property::Other(other) => other.eq_ignore_ascii_case(name),
        standard => standard.as_str() == name,
    })
}

/// Every value of a property that is not blank.
fn texts<'a>(card: &'a VCard, name: &str) -> impl Iterator<Item = &'a str> {
    let values = lines(card, name).flat_map(|line| &line.values);
    values
        .filter_map(VCardValue::as_text)
        .map(str::trim)
        .filter(|text| !text.is_empty())
}

/// One field of a structured value, which may be a list.
fn field(line: &VCardEntry, index: usize) -> Vec<&str> {
    let items = match line.values.get(index) {
        Some(VCardValue::Component(items)) => items.as_slice(),
        Some(VCardValue::Text(item)) => std::slice::from_ref(item),
        _ => &[],
    };
    items
        .iter()
        .map(|item| item.trim())
        .filter(|item| !item.is_empty())
        .collect()
}
