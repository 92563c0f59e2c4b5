//! iCalendar: events, to-dos and journal entries, in the W3C's RDF Calendar vocabulary.

mod entry;
mod recurrence;
mod times;
mod zones;

use calcard::icalendar::{
    ICalendar, ICalendarComponent, ICalendarProperty as Property, ICalendarValue,
};
use calcard::{Entry, Parser};

use self::zones::Zones;
use super::content_lines::{self, Blocks};
use super::{Descriptor, Extractor};
use crate::Limits;
use crate::error::{Error, Result};
use crate::facts::Facts;
use crate::input::{Input, read_all};
use crate::vocab::{dc, valise};

const MEDIA_TYPE: &str = "text/calendar";
const ZONE: &str = "VTIMEZONE";

pub(super) struct Calendar;

impl Extractor for Calendar {
    fn descriptor(&self) -> Descriptor {
        Descriptor {
            name: "ical",
            version: 3,
            media_types: &[MEDIA_TYPE, "application/ics", "text/x-vcalendar"],
        }
    }

    fn detect_signature(&self, head: &[u8], _: Option<&'static str>) -> Option<&'static str> {
        content_lines::begins_with(head, "VCALENDAR").then_some(MEDIA_TYPE)
    }

    fn extract(&self, input: &mut Input<'_>, _: &Limits, facts: &mut Facts<'_>) -> Result<()> {
        let blocks = Blocks::read(
            read_all(input)?,
            &["VEVENT", "VTODO", "VJOURNAL", ZONE],
            facts,
        );
        let count = |keyword| {
            let names = blocks
                .outside
                .lines()
                .filter_map(|line| content_lines::value_of(line, keyword));
            names
                .filter(|name| name.eq_ignore_ascii_case("VCALENDAR"))
                .count()
        };
        if count("BEGIN") == 0 && blocks.inside.is_empty() {
            return Err(Error::Malformed(
                "not a calendar: it has no BEGIN:VCALENDAR".into(),
            ));
        } else if count("BEGIN") > count("END") {
            facts.warn("the calendar is truncated: it has no END:VCALENDAR");
        }
        for calendar in parse(&blocks.outside) {
            calendar
                .components
                .iter()
                .take(1)
                .for_each(|root| describe_calendar(root, facts));
        }

        let (definitions, entries): (Vec<_>, _) = blocks
            .inside
            .into_iter()
            .partition(|block| block.name == ZONE);
        let mut zones = Zones::new(definitions.iter().flat_map(|block| parse(&block.text)));
        for block in entries {
            if facts.is_closed() {
                break;
            }
            for tree in parse(&times::without_fractions(&block.text)) {
                entry::describe(&tree, &mut zones, &mut facts.file());
            }
        }
        Ok(())
    }
}

/// Yields a tree for each top-level component. Nested components follow it in `components`.
fn parse(text: &str) -> impl Iterator<Item = ICalendar> {
    let mut parser = Parser::new(text);
    let entries =
        std::iter::repeat_with(move || parser.entry()).take_while(|entry| *entry != Entry::Eof);
    entries.filter_map(|entry| match entry {
        Entry::ICalendar(tree) => Some(tree),
        _ => None,
    })
}

fn describe_calendar(calendar: &ICalendarComponent, facts: &mut Facts<'_>) {
    let standard = |property| text(calendar, &property).map(str::to_owned);
    let mut file = facts.file();
    file.add_text(
        dc::TITLE,
        standard(Property::Name).or_else(|| extension(calendar, "X-WR-CALNAME")),
    );
    file.add_text(
        dc::DESCRIPTION,
        standard(Property::Description).or_else(|| extension(calendar, "X-WR-CALDESC")),
    );
    file.add_text(valise::GENERATOR, standard(Property::Prodid));
}

fn values<'a>(
    component: &'a ICalendarComponent,
    property: &Property,
) -> impl Iterator<Item = &'a ICalendarValue> {
    component
        .entries
        .iter()
        .filter(move |line| line.name == *property)
        .flat_map(|line| &line.values)
}

fn text<'a>(component: &'a ICalendarComponent, property: &Property) -> Option<&'a str> {
    values(component, property).find_map(ICalendarValue::as_text)
}

/// The text of an `X-` property, which `calcard` splits at semicolons.
fn extension(component: &ICalendarComponent, name: &str) -> Option<String> {
    let is_named = |property: &Property| matches!(property, Property::Other(other) if other.eq_ignore_ascii_case(name));
    let line = component.entries.iter().find(|line| is_named(&line.name))?;
    Some(
        line.values
            .iter()
            .filter_map(ICalendarValue::as_text)
            .collect::<Vec<_>>()
            .join(";"),
    )
}
