//! Maps a component's dates, times and durations.

use calcard::icalendar::{
    ICalendarComponent, ICalendarComponentType as Kind, ICalendarDuration, ICalendarEntry,
    ICalendarParameterName as Parameter, ICalendarPeriod, ICalendarProperty as Property,
    ICalendarValue,
};
use jiff::{SignedDuration, Span};
use oxrdf::{Literal, NamedNodeRef};

use super::values;
use super::zones::{Zone, Zones};
use crate::date_value::DateValue;
use crate::facts::Node;
use crate::formats::content_lines::{date_value, name_of};
use crate::value;
use crate::vocab::{ical, valise};

const TIMES: &[(Property, NamedNodeRef<'_>)] = &[
    (Property::Dtstart, ical::DTSTART),
    (Property::Dtend, ical::DTEND),
    (Property::Due, ical::DUE),
    (Property::Completed, ical::COMPLETED),
    (Property::RecurrenceId, ical::RECURRENCE_ID),
    (Property::Exdate, ical::EXDATE),
    (Property::Rdate, ical::RDATE),
    (Property::Created, ical::CREATED),
    (Property::LastModified, ical::LAST_MODIFIED),
    (Property::Dtstamp, ical::DTSTAMP),
    (Property::Trigger, ical::TRIGGER),
];

pub(super) fn describe(component: &ICalendarComponent, zones: &mut Zones, node: &mut Node<'_, '_>) {
    for (property, predicate) in TIMES {
        for line in component.properties(property) {
            describe_line(line, *predicate, zones, node);
        }
    }
    let start = component.property(&Property::Dtstart);
    node.add_text(ical::TZID, start.and_then(ICalendarEntry::tz_id));
    if component.has_property(&Property::Rrule) {
        node.add_text(
            valise::TIME_ZONE,
            start.and_then(|start| zones.get(start.tz_id()?)?.portable_name()),
        );
    }
    let trigger = component.property(&Property::Trigger);
    node.add_text(
        ical::RELATED,
        trigger.and_then(|line| line.parameter(&Parameter::Related)?.as_text()),
    );

    let length = match values(component, &Property::Duration).next() {
        Some(ICalendarValue::Duration(length)) => length,
        Some(ICalendarValue::Text(written)) if !written.trim().is_empty() => {
            return node.warn(format_args!("DURATION {written:?} is not a duration"));
        }
        _ => return,
    };
    node.add(ical::DURATION, duration(length));
    // Compute the end from the duration, so that queries can rely on it.
    let (stated, predicate) = match component.component_type {
        Kind::VTodo => (Property::Due, ical::DUE),
        _ => (Property::Dtend, ical::DTEND),
    };
    if let Some(start) = start.filter(|_| !component.has_property(&stated)) {
        let zone = start.tz_id().and_then(|name| zones.get(name));
        let start = start.values.first().and_then(read);
        node.add(predicate, start.and_then(|start| end(start, length, zone)));
    }
}

/// A date or time, or the start of a period.
pub(super) fn read(written: &ICalendarValue) -> Option<DateValue> {
    match written {
        ICalendarValue::Text(text) => DateValue::parse(text),
        ICalendarValue::Period(
            ICalendarPeriod::Range { start, .. } | ICalendarPeriod::Duration { start, .. },
        ) => date_value(start),
        _ => date_value(written.as_partial_date_time()?),
    }
}

/// Removes fractions of a second. In `093000.000Z`, `calcard` would stop at the point and lose the
/// zone.
pub(super) fn without_fractions(block: &str) -> String {
    let is_time = |line| {
        let name = name_of(line);
        TIMES
            .iter()
            .any(|(property, _)| property.as_str().eq_ignore_ascii_case(name))
    };
    let ends_in_clock = |text: &str| {
        let before = text.trim_end_matches(|character: char| character.is_ascii_digit());
        before.ends_with('T') && text.len() - before.len() == 6
    };
    let mut repaired = String::with_capacity(block.len());
    for line in block.split_inclusive('\n') {
        match line.rsplit_once('.') {
            Some((clock, rest)) if ends_in_clock(clock) && is_time(line) => {
                repaired.extend([
                    clock,
                    rest.trim_start_matches(|character: char| character.is_ascii_digit()),
                ]);
            }
            _ => repaired.push_str(line),
        }
    }
    repaired
}

fn describe_line(
    line: &ICalendarEntry,
    predicate: NamedNodeRef<'_>,
    zones: &mut Zones,
    node: &mut Node<'_, '_>,
) {
    for written in &line.values {
        let parsed = match written {
            ICalendarValue::Duration(length) => {
                node.add(predicate, duration(length));
                continue;
            }
            ICalendarValue::Text(text) if text.trim().is_empty() => continue,
            _ => read(written),
        };
        match (parsed, line.tz_id()) {
            (Some(DateValue::Time(clock, None)), Some(name)) => {
                let offset = zones.get(name).map(|zone| zone.offset_at(clock));
                if offset.is_none() {
                    node.warn(format_args!(
                        "the time zone {name:?} is unknown, so its times have no offset"
                    ));
                }
                node.add(predicate, [DateValue::Time(clock, offset)]);
            }
            (Some(parsed), _) => node.add(predicate, [parsed]),
            (None, _) => node.warn(format_args!("a {} is not a valid date", line.name.as_str())),
        }
    }
}

/// Adds days as calendar days and hours as elapsed time. The two differ across a daylight saving
/// change.
fn end(start: DateValue, length: &ICalendarDuration, zone: Option<&Zone>) -> Option<DateValue> {
    let (days, seconds) = days_and_seconds(length);
    let sign = if length.neg { -1 } else { 1 };
    let days = Span::new().try_days(sign * days).ok()?;
    let elapsed = SignedDuration::from_secs(sign * seconds);
    match (start, zone) {
        (DateValue::Day(date), _) => Some(DateValue::Day(
            date.checked_add(days).ok()?.checked_add(elapsed).ok()?,
        )),
        (DateValue::Time(clock, None), Some(zone)) => {
            let clock = clock.checked_add(days).ok()?;
            let unadjusted = clock.checked_add(elapsed).ok()?;
            let (before, after) = (zone.offset_at(clock), zone.offset_at(unadjusted));
            Some(DateValue::Time(
                unadjusted.checked_add(after.duration_since(before)).ok()?,
                Some(after),
            ))
        }
        (DateValue::Time(clock, offset), _) => Some(DateValue::Time(
            clock.checked_add(days).ok()?.checked_add(elapsed).ok()?,
            offset,
        )),
        _ => None,
    }
    .filter(DateValue::is_in_common_era)
}

fn duration(length: &ICalendarDuration) -> Option<Literal> {
    let (days, seconds) = days_and_seconds(length);
    value::duration(&format!(
        "{}P{days}DT{seconds}S",
        if length.neg { "-" } else { "" }
    ))
}

fn days_and_seconds(length: &ICalendarDuration) -> (i64, i64) {
    let [weeks, days, hours, minutes, seconds] = [
        length.weeks,
        length.days,
        length.hours,
        length.minutes,
        length.seconds,
    ]
    .map(i64::from);
    (weeks * 7 + days, hours * 3600 + minutes * 60 + seconds)
}
