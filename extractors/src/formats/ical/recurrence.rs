//! Maps a recurrence rule. Its occurrences are expanded only when they are asked for, as they may have no end.

use calcard::common::IanaString;
use calcard::icalendar::{ICalendarEntry, ICalendarValue};
use oxrdf::Literal;
use oxrdf::vocab::rdf;

use crate::facts::Node;
use crate::formats::content_lines::date_value;
use crate::vocab::ical;

pub(super) fn describe(line: &ICalendarEntry, entry: &mut Node<'_, '_>) {
    let rule = match line.values.first() {
        Some(ICalendarValue::RecurrenceRule(rule)) => rule,
        Some(ICalendarValue::Text(written)) if !written.trim().is_empty() => {
            return entry.warn(format_args!("RRULE {written:?} is not a recurrence rule"));
        }
        _ => return,
    };
    let mut node = entry.child(ical::RRULE, "rule", "");
    node.add_text(rdf::VALUE, [rule.to_string()]);
    node.add_text(ical::FREQ, [rule.freq.as_str()]);
    node.add(ical::INTERVAL, integers(&[rule.interval.unwrap_or(1)]));
    node.add(ical::COUNT, integers(rule.count.as_slice()));
    node.add(ical::UNTIL, rule.until.as_ref().and_then(date_value));
    node.add_text(ical::BYDAY, rule.byday.iter().map(ToString::to_string));
    node.add(
        ical::BYMONTH,
        rule.bymonth
            .iter()
            .map(|month| Literal::from(i64::from(month.month()))),
    );
    node.add(ical::BYMONTHDAY, integers(&rule.bymonthday));
    node.add(ical::BYYEARDAY, integers(&rule.byyearday));
    node.add(ical::BYWEEKNO, integers(&rule.byweekno));
    node.add(ical::BYHOUR, integers(&rule.byhour));
    node.add(ical::BYMINUTE, integers(&rule.byminute));
    node.add(ical::BYSECOND, integers(&rule.bysecond));
    node.add(ical::BYSETPOS, integers(&rule.bysetpos));
    node.add_text(ical::WKST, rule.wkst.map(|day| day.as_str()));
}

fn integers<T: Copy + Into<i64>>(numbers: &[T]) -> impl Iterator<Item = Literal> {
    numbers.iter().map(|number| Literal::from((*number).into()))
}
