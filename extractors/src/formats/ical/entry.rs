//! Maps an event, to-do or journal entry, with its people and alarms.

use calcard::icalendar::{
    ICalendar, ICalendarComponent, ICalendarComponentType as Kind, ICalendarEntry,
    ICalendarParameterName as Parameter, ICalendarProperty as Property, ICalendarValue,
};
use oxrdf::{Literal, NamedNodeRef};

use super::zones::Zones;
use super::{recurrence, text, times, values};
use crate::facts::Node;
use crate::value;
use crate::vocab::{dcterms, ical};

const TEXTS: &[(Property, NamedNodeRef<'_>)] = &[
    (Property::Uid, ical::UID),
    (Property::Summary, ical::SUMMARY),
    (Property::Description, ical::DESCRIPTION),
    (Property::Location, ical::LOCATION),
    (Property::Comment, ical::COMMENT),
    (Property::Contact, ical::CONTACT),
    (Property::Categories, ical::CATEGORIES),
    (Property::Resources, ical::RESOURCES),
    (Property::RelatedTo, ical::RELATED_TO),
    (Property::Status, ical::STATUS),
    (Property::Class, ical::CLASS),
    (Property::Transp, ical::TRANSP),
    (Property::Action, ical::ACTION),
];

const INTEGERS: &[(Property, NamedNodeRef<'_>)] = &[
    (Property::Priority, ical::PRIORITY),
    (Property::Sequence, ical::SEQUENCE),
    (Property::PercentComplete, ical::PERCENT_COMPLETE),
    (Property::Repeat, ical::REPEAT),
];

const PERSON_PARAMETERS: &[(Parameter, NamedNodeRef<'_>)] = &[
    (Parameter::Cn, ical::CN),
    (Parameter::Role, ical::ROLE),
    (Parameter::Partstat, ical::PARTSTAT),
    (Parameter::Cutype, ical::CUTYPE),
    (Parameter::Rsvp, ical::RSVP),
];

pub(super) fn describe(tree: &ICalendar, zones: &mut Zones, file: &mut Node<'_, '_>) {
    let Some((entry, nested)) = tree.components.split_first() else {
        return;
    };
    let (kind, class) = match entry.component_type {
        Kind::VEvent => ("event", ical::VEVENT),
        Kind::VTodo => ("todo", ical::VTODO),
        Kind::VJournal => ("journal", ical::VJOURNAL),
        _ => return,
    };
    let mut node = file.child(dcterms::HAS_PART, kind, key(entry));
    node.add_type(class);
    describe_component(entry, zones, &mut node);

    let alarms = nested
        .iter()
        .filter(|component| component.component_type == Kind::VAlarm);
    for (index, alarm) in alarms.enumerate() {
        let mut node = node.child(ical::COMPONENT, "alarm", index + 1);
        node.add_type(ical::VALARM);
        describe_component(alarm, zones, &mut node);
    }
}

/// An override has the UID of its series, so its key includes the occurrence that it replaces.
fn key(entry: &ICalendarComponent) -> String {
    let uid = text(entry, &Property::Uid).unwrap_or_default().trim();
    let replaced = values(entry, &Property::RecurrenceId).find_map(times::read);
    match replaced {
        Some(replaced) => format!("{uid}_{}", replaced.to_string().replace(['-', ':'], "")),
        None => uid.to_owned(),
    }
}

fn describe_component(component: &ICalendarComponent, zones: &mut Zones, node: &mut Node<'_, '_>) {
    for (property, predicate) in TEXTS {
        node.add_text(
            *predicate,
            values(component, property).filter_map(ICalendarValue::as_text),
        );
    }
    for (property, predicate) in INTEGERS {
        node.add(
            *predicate,
            values(component, property)
                .find_map(ICalendarValue::as_integer)
                .map(Literal::from),
        );
    }
    node.add(
        ical::URL,
        text(component, &Property::Url).and_then(value::web_address),
    );
    node.add(
        ical::ATTACH,
        values(component, &Property::Attach)
            .filter_map(|attachment| value::iri(attachment.as_text()?)),
    );
    let position: Vec<_> = values(component, &Property::Geo)
        .filter_map(ICalendarValue::as_float)
        .collect();
    if let [latitude, longitude] = position[..] {
        node.add_position(latitude, longitude);
    }

    times::describe(component, zones, node);
    for line in &component.entries {
        match line.name {
            Property::Organizer => describe_person(line, ical::ORGANIZER, "organizer", node),
            Property::Attendee => describe_person(line, ical::ATTENDEE, "attendee", node),
            Property::Rrule => recurrence::describe(line, node),
            _ => {}
        }
    }
}

fn describe_person(
    line: &ICalendarEntry,
    link: NamedNodeRef<'_>,
    kind: &str,
    node: &mut Node<'_, '_>,
) {
    let parameter = |name| {
        line.parameter(name)
            .and_then(|parameter| parameter.as_text())
    };
    let written = line
        .values
        .first()
        .and_then(ICalendarValue::as_text)
        .unwrap_or_default();
    // Apple's servers write an account's URL here, and the address as a parameter.
    let address = value::mailto(written)
        .or_else(|| value::mailto(parameter(&Parameter::Email)?))
        .or_else(|| value::iri(written).filter(|iri| !iri.as_str().ends_with(':')));
    let key = address
        .as_ref()
        .map(|iri| iri.as_str().trim_start_matches("mailto:"));
    let Some(key) = key.or(parameter(&Parameter::Cn)) else {
        return;
    };

    let mut person = node.child(link, kind, key);
    person.add(ical::CAL_ADDRESS, address.clone());
    for (name, predicate) in PERSON_PARAMETERS {
        // The parser splits an unquoted name at its commas.
        let parts: Vec<_> = line
            .parameters(name)
            .filter_map(|parameter| parameter.as_text())
            .collect();
        person.add_text(*predicate, [parts.join(", ")]);
    }
}
