//! Works out when an event takes place. `rrule` repeats the time on the clock, and the event's zone then
//! gives each its instant.

use std::collections::BTreeSet;
use std::fmt;
use std::ops::Range;

use chrono::TimeZone as _;
use jiff::civil::{Date, DateTime};
use jiff::fmt::temporal::Pieces;
use jiff::tz::{Offset, TimeZone};
use jiff::{SignedDuration, Timestamp};
use rrule::{Frequency, RRule, Unvalidated};
use valise_system::budget::{self, BudgetExceeded};

/// A rule is followed for this many occurrences from its start: every hour for over 20 years.
const MAX_OCCURRENCES: usize = 200_000;
/// `rrule` lists all the times in a year at once, so a day may not have more.
const MAX_TIMES_OF_DAY: usize = 300;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Time {
    Day(Date),
    /// A time that is the same on the clock in every zone.
    Floating(DateTime),
    Fixed(DateTime, Offset),
}

pub struct Schedule {
    pub start: Time,
    pub end: Option<Time>,
    pub zone: Option<TimeZone>,
    pub rules: Vec<String>,
    pub added: Vec<Time>,
    pub removed: Vec<Time>,
}

/// The occurrences in a period, and the nearest on each side of it.
#[derive(Default)]
pub struct Occurrences {
    pub before: Option<Range<Time>>,
    pub within: Vec<Range<Time>>,
    pub after: Option<Range<Time>>,
    /// Why some may be missing.
    pub problem: Option<String>,
}

impl Time {
    /// Reads an `xsd:date` or `xsd:dateTime`, or the same without punctuation.
    pub fn parse(text: &str) -> Option<Self> {
        let pieces = Pieces::parse(text).ok()?;
        Some(
            match (
                pieces.time().map(|time| pieces.date().to_datetime(time)),
                pieces.to_numeric_offset(),
            ) {
                (None, _) => Self::Day(pieces.date()),
                (Some(clock), None) => Self::Floating(clock),
                (Some(clock), Some(offset)) => Self::Fixed(clock, offset),
            },
        )
    }

    pub fn clock(self) -> DateTime {
        match self {
            Self::Day(date) => date.into(),
            Self::Floating(clock) | Self::Fixed(clock, _) => clock,
        }
    }

    /// `zone` is that of a time that has none of its own.
    pub fn instant(self, zone: &TimeZone) -> Timestamp {
        let instant = match self {
            Self::Fixed(clock, offset) => offset.to_timestamp(clock),
            _ => zone.to_timestamp(self.clock()),
        };
        instant.unwrap_or(if self.clock().year() > 0 {
            Timestamp::MAX
        } else {
            Timestamp::MIN
        })
    }
}

impl fmt::Display for Time {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Day(date) => write!(out, "{date}"),
            Self::Floating(clock) => write!(out, "{clock}"),
            Self::Fixed(clock, Offset::UTC) => write!(out, "{clock}Z"),
            Self::Fixed(clock, offset) => {
                write!(out, "{}", Pieces::from(clock).with_offset(offset))
            }
        }
    }
}

impl Schedule {
    /// `reader` is the zone of days and of floating times.
    pub fn occurrences(
        &self,
        period: &Range<Timestamp>,
        reader: &TimeZone,
    ) -> Result<Occurrences, BudgetExceeded> {
        let zone = &match self.start {
            Time::Fixed(_, offset) => self.zone.clone().unwrap_or(TimeZone::fixed(offset)),
            _ => reader.clone(),
        };
        let (days, times): (Vec<Time>, Vec<Time>) = self
            .removed
            .iter()
            .partition(|time| matches!((time, self.start), (Time::Day(_), _) | (_, Time::Day(_))));
        let (days, instants) = (
            BTreeSet::from_iter(days.iter().map(|day| day.clock().date())),
            BTreeSet::from_iter(times.iter().map(|time| time.instant(zone))),
        );
        let is_kept = |start: &Time| {
            !days.contains(&start.clock().date()) && !instants.contains(&start.instant(zone))
        };
        let (mut found, mut starts) = (Occurrences::default(), vec![self.start]);
        starts.extend(self.added.iter().map(|time| match time {
            Time::Day(date) => self.like_start(date.to_datetime(self.start.clock().time()), zone),
            time => *time,
        }));
        for rule in &self.rules {
            let mut last_before = None;
            let expanded = self.each_start(rule, zone, &mut |start| {
                match start.instant(zone) {
                    _ if !is_kept(&start) => return true,
                    _ if self.end_of(start, zone).instant(zone) < period.start => {
                        last_before = Some(start)
                    }
                    instant => {
                        starts.push(start);
                        return instant < period.end;
                    }
                }
                true
            })?;
            starts.extend(last_before);
            found.problem = found.problem.or(expanded.err());
        }
        starts.retain(is_kept);
        starts.sort_by_key(|start| start.instant(zone));
        starts.dedup_by_key(|start| start.instant(zone));
        for start in starts {
            let occurrence = start..self.end_of(start, zone);
            let (start, end) = (start.instant(zone), occurrence.end.instant(zone));
            if start >= period.end {
                found.after.get_or_insert(occurrence);
            } else if end > period.start || start >= period.start {
                found.within.push(occurrence);
            } else {
                found.before = Some(occurrence);
            }
        }
        Ok(found)
    }

    /// Visits a rule's occurrences until `visit` returns false. The inner `Err` says why it could not.
    fn each_start(
        &self,
        rule: &str,
        zone: &TimeZone,
        visit: &mut dyn FnMut(Time) -> bool,
    ) -> Result<Result<(), String>, BudgetExceeded> {
        // `rrule` would compare the end with clock times.
        let (until, parts): (Vec<_>, Vec<_>) =
            rule.split(';').partition(|part| part.starts_with("UNTIL="));
        let until = until
            .first()
            .and_then(|part| Time::parse(&part["UNTIL=".len()..]));
        let is_over = |start: Time| match (until, start) {
            (Some(Time::Day(last)), _) => start.clock().date() > last,
            (Some(until), Time::Day(date)) => date > until.clock().date(),
            _ => until.is_some_and(|until| start.instant(zone) > until.instant(zone)),
        };
        let epoch = DateTime::constant(1970, 1, 1, 0, 0, 0, 0);
        let first = rrule::Tz::UTC
            .timestamp_opt(self.start.clock().duration_since(epoch).as_secs(), 0)
            .single();
        let rule = parts
            .join(";")
            .parse::<RRule<Unvalidated>>()
            .map_err(|error| error.to_string())
            .and_then(|rule| {
                let times_of_day = [
                    rule.get_by_hour(),
                    rule.get_by_minute(),
                    rule.get_by_second(),
                ]
                .map(|list| list.len().max(1));
                match rule.get_freq() == Frequency::Secondly
                    || times_of_day.iter().product::<usize>() > MAX_TIMES_OF_DAY
                {
                    true => Err("it repeats too often".to_owned()),
                    false => rule
                        .build(first.ok_or("its start is out of range")?)
                        .map_err(|error| error.to_string()),
                }
            });
        let set = match rule {
            Ok(set) => set.limit(),
            Err(cause) => return Ok(Err(cause)),
        };
        for (count, time) in set.into_iter().enumerate() {
            budget::tick()?;
            let start = self.like_start(
                epoch.saturating_add(SignedDuration::from_secs(time.timestamp())),
                zone,
            );
            if count == MAX_OCCURRENCES {
                return Ok(Err(format!(
                    "it repeats more than {MAX_OCCURRENCES} times before then"
                )));
            } else if is_over(start) || !visit(start) {
                break;
            }
        }
        Ok(Ok(()))
    }

    /// Returns a time on the clock as the kind of time that the start is.
    fn like_start(&self, clock: DateTime, zone: &TimeZone) -> Time {
        match self.start {
            Time::Day(_) => Time::Day(clock.date()),
            Time::Floating(_) => Time::Floating(clock),
            Time::Fixed(..) => at(Time::Floating(clock).instant(zone), zone),
        }
    }

    fn end_of(&self, start: Time, zone: &TimeZone) -> Time {
        let end = self.end.unwrap_or(self.start);
        if let Time::Fixed(..) = start {
            let length = end
                .instant(zone)
                .duration_since(self.start.instant(zone))
                .max(SignedDuration::ZERO);
            return at(
                start
                    .instant(zone)
                    .checked_add(length)
                    .unwrap_or(Timestamp::MAX),
                zone,
            );
        }
        let least = SignedDuration::from_hours(if let Time::Day(_) = start { 24 } else { 0 });
        let clock = start
            .clock()
            .saturating_add(end.clock().duration_since(self.start.clock()).max(least));
        if let Time::Day(_) = start {
            Time::Day(clock.date())
        } else {
            Time::Floating(clock)
        }
    }
}

fn at(instant: Timestamp, zone: &TimeZone) -> Time {
    Time::Fixed(zone.to_datetime(instant), zone.to_offset(instant))
}
