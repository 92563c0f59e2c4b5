//! hCalendar and h-event, mapped like an iCalendar event.

use jiff::Span;
use oxrdf::NamedNodeRef;

use super::parser::Item;
use super::{add_date, add_texts, card, dates, first_text, links, mailbox, texts};
use crate::date_value::DateValue;
use crate::facts::Node;
use crate::formats::html::page::{ElementExt, collapse_whitespace};
use crate::value;
use crate::vocab::{dcterms, ical};

const TEXTS: &[(&str, NamedNodeRef<'_>)] = &[
    ("uid", ical::UID),
    ("name", ical::SUMMARY),
    ("category", ical::CATEGORIES),
    ("contact", ical::CONTACT),
];

pub(super) fn describe(event: &Item<'_>, file: &mut Node<'_, '_>) {
    let key = first_text(event, "uid").or_else(|| first_text(event, "name"));
    let mut node = file.child(dcterms::HAS_PART, "event", key.unwrap_or_default());
    node.add_type(ical::VEVENT);
    add_texts(event, TEXTS, &mut node);
    let description = ["description", "content", "summary"]
        .iter()
        .find_map(|name| first_text(event, name));
    node.add_text(ical::DESCRIPTION, description);
    node.add_text(
        ical::STATUS,
        texts(event, "status")
            .iter()
            .map(|status| status.to_uppercase()),
    );
    let places = event.all("location").filter(|location| {
        event
            .item_of(location)
            .is_none_or(|place| place.types != ["h-geo"])
    });
    node.add_text(
        ical::LOCATION,
        places.map(|place| collapse_whitespace(&place.value)),
    );
    card::add_position(event, &mut node);
    node.add(ical::URL, links(event, "url"));

    add_date(event, "start", ical::DTSTART, &mut node);
    add_date(event, "end", ical::DTEND, &mut node);
    if let Some(length) = first_text(event, "duration") {
        match value::duration(&length) {
            Some(duration) => node.add(ical::DURATION, [duration]),
            None => node.warn(format_args!("{length:?} is not a valid duration")),
        }
        if first_text(event, "end").is_none() {
            node.add(ical::DTEND, end(event, &length));
        }
    }

    for (role, link) in [("organizer", ical::ORGANIZER), ("attendee", ical::ATTENDEE)] {
        for property in event.all(role) {
            let mut emails = event
                .item_of(property)
                .into_iter()
                .flat_map(|card| card.all("email"));
            let address = emails
                .find_map(mailbox)
                .or_else(|| value::mailto(property.element.get("href")?));
            let name = collapse_whitespace(&property.value);
            let key = address
                .as_ref()
                .map_or(&*name, |iri| iri.as_str().trim_start_matches("mailto:"));
            let mut person = node.child(link, role, key);
            person.add(ical::CAL_ADDRESS, address);
            person.add_text(ical::CN, [name]);
        }
    }
}

/// Computes the end from the start and the duration, so that queries can rely on `ical:dtend`.
fn end(event: &Item<'_>, length: &str) -> Option<DateValue> {
    let length: Span = length.parse().ok()?;
    let end = match dates::date_value(&first_text(event, "start")?)? {
        DateValue::Day(day) => DateValue::Day(day.checked_add(length).ok()?),
        DateValue::Time(clock, offset) => DateValue::Time(clock.checked_add(length).ok()?, offset),
        _ => return None,
    };
    Some(end).filter(DateValue::is_in_common_era)
}
