//! Finds the offset that a `TZID` implies.

use std::collections::HashMap;

use calcard::common::timezone::Tz;
use calcard::icalendar::{
    ICalendar, ICalendarComponent, ICalendarDay, ICalendarProperty as Property,
    ICalendarRecurrenceRule, ICalendarValue, ICalendarWeekday,
};
use jiff::civil::{Date, DateTime, Time, Weekday};
use jiff::tz::{AmbiguousOffset, Offset, TimeZone, TimeZoneDatabase};

use super::{text, values};
use crate::date_value::DateValue;
use crate::formats::content_lines::{date_value, offset};

/// The zones of one file, by name.
pub(super) struct Zones(HashMap<String, Option<Zone>>);

impl Zones {
    /// Uses the file's own definitions, except for IANA names: exporters often include only the
    /// rule that is currently in force.
    pub fn new(definitions: impl Iterator<Item = ICalendar>) -> Self {
        let zones = definitions.filter_map(|tree| {
            let (definition, observances) = tree.components.split_first()?;
            let name = text(definition, &Property::Tzid)?;
            let observances: Vec<_> = observances.iter().filter_map(Observance::new).collect();
            // Without a slash, a name like `EST` may mean anything.
            let zone = iana(name)
                .filter(|_| name.contains('/'))
                .or((!observances.is_empty()).then_some(Zone::Defined(observances)))
                .or_else(|| iana(&definition.timezone()?.1.name()?))?;
            Some((unquoted(name).to_owned(), Some(zone)))
        });
        Self(zones.collect())
    }

    pub fn get(&mut self, name: &str) -> Option<&Zone> {
        let name = unquoted(name);
        // `calcard` knows the Windows names, and IANA names behind a vendor's prefix.
        let look_up = || iana(name).or_else(|| iana(&name.parse::<Tz>().ok()?.name()?));
        self.0
            .entry(name.to_owned())
            .or_insert_with(look_up)
            .as_ref()
    }
}

fn unquoted(name: &str) -> &str {
    name.trim().trim_matches('"')
}

/// Looks a zone up in the bundled database, so that every machine gives the same answer.
fn iana(name: &str) -> Option<Zone> {
    TimeZoneDatabase::bundled()
        .get(name)
        .ok()
        .filter(|zone| !zone.is_unknown())
        .map(Zone::Iana)
}

pub(super) enum Zone {
    Iana(TimeZone),
    Defined(Vec<Observance>),
}

impl Zone {
    /// Returns the IANA name, or else the latest rules in POSIX's notation, if it can express them.
    pub fn portable_name(&self) -> Option<String> {
        let observances = match self {
            Self::Iana(zone) => return zone.iana_name().map(Into::into),
            Self::Defined(observances) => observances,
        };
        let latest = |is_summer: bool| {
            let of_kind = observances
                .iter()
                .filter(|observance| (observance.to > observance.from) == is_summer);
            of_kind.max_by_key(|observance| observance.start)
        };
        let (winter, summer) = (latest(false)?, latest(true)?);
        // POSIX counts offsets to the west.
        let offset = |observance: &Observance| {
            let minutes = -observance.to.seconds() / 60;
            format!(
                "{}{}:{:02}",
                if minutes < 0 { "-" } else { "" },
                minutes.abs() / 60,
                minutes.abs() % 60
            )
        };
        Some(format!(
            "STD{}DST{},{},{}",
            offset(winter),
            offset(summer),
            summer.posix_onset()?,
            winter.posix_onset()?
        ))
    }

    /// A time in a daylight saving gap or overlap takes the earlier offset, as RFC 5545 says.
    pub fn offset_at(&self, clock: DateTime) -> Offset {
        match self {
            Self::Iana(zone) => match zone.to_ambiguous_timestamp(clock).offset() {
                AmbiguousOffset::Unambiguous { offset } => offset,
                AmbiguousOffset::Gap { before, .. } | AmbiguousOffset::Fold { before, .. } => {
                    before
                }
            },
            Self::Defined(observances) => {
                let begun = observances
                    .iter()
                    .filter_map(|observance| Some((observance.last_onset(clock)?, observance.to)));
                let current = begun
                    .max_by_key(|(onset, _)| *onset)
                    .map(|(_, offset)| offset);
                let original = observances
                    .iter()
                    .min_by_key(|observance| observance.start)
                    .map(|observance| observance.from);
                current.or(original).unwrap_or(Offset::UTC)
            }
        }
    }
}

/// A `STANDARD` or `DAYLIGHT` block: an offset, and the local times at which it takes effect.
pub(super) struct Observance {
    from: Offset,
    to: Offset,
    start: DateTime,
    further_onsets: Vec<DateTime>,
    yearly: Option<ICalendarRecurrenceRule>,
}

impl Observance {
    fn new(block: &ICalendarComponent) -> Option<Self> {
        let times =
            |property| values(block, property).filter_map(ICalendarValue::as_partial_date_time);
        let to = times(&Property::Tzoffsetto).find_map(offset)?;
        Some(Self {
            from: times(&Property::Tzoffsetfrom)
                .find_map(offset)
                .unwrap_or(to),
            to,
            start: times(&Property::Dtstart)
                .find_map(|start| clock(date_value(start)?))
                .unwrap_or(DateTime::ZERO),
            further_onsets: times(&Property::Rdate)
                .filter_map(|onset| clock(date_value(onset)?))
                .collect(),
            yearly: values(block, &Property::Rrule).find_map(|value| match value {
                ICalendarValue::RecurrenceRule(rule) => Some((**rule).clone()),
                _ => None,
            }),
        })
    }

    fn posix_onset(&self) -> Option<String> {
        let rule = self.yearly.as_ref().filter(|rule| rule.until.is_none())?;
        // Over 28 years, the rule's day shows whether it is the fourth of its kind or the last.
        let days = (2021..2049)
            .map(|year| self.day_in(year, rule))
            .collect::<Option<Vec<_>>>()?;
        let week = days.iter().map(|day| (day.day() - 1) / 7 + 1).max()?;
        let weekday = Some(days[0].weekday())
            .filter(|first| days.iter().all(|day| day.weekday() == *first))?;
        Some(format!(
            "M{}.{week}.{}/{}",
            days[0].month(),
            weekday.to_sunday_zero_offset(),
            self.start.time()
        ))
    }

    fn last_onset(&self, clock: DateTime) -> Option<DateTime> {
        let skipped = self.to.max(self.from).duration_since(self.from);
        let latest = clock.saturating_sub(skipped);
        let listed = self.further_onsets.iter().copied().chain([self.start]);
        listed
            .filter(|onset| *onset <= latest)
            .chain(self.last_yearly_onset(latest))
            .max()
    }

    fn last_yearly_onset(&self, mut latest: DateTime) -> Option<DateTime> {
        let rule = self.yearly.as_ref()?;
        latest = latest.min(match rule.until.as_ref().and_then(date_value) {
            Some(DateValue::Time(until, Some(offset))) => {
                until.saturating_add(self.from.duration_since(offset))
            }
            Some(DateValue::Time(until, None)) => until,
            Some(DateValue::Day(until)) => until.to_datetime(Time::MAX),
            _ => DateTime::MAX,
        });
        let repeats = rule
            .count
            .and_then(|count| i16::try_from(count).ok())
            .map_or(i16::MAX, |count| count - 1);
        let last_year = latest.year().min(self.start.year().saturating_add(repeats));
        [last_year, last_year - 1]
            .into_iter()
            .filter_map(|year| Some(self.day_in(year, rule)?.to_datetime(self.start.time())))
            .find(|onset| (self.start..=latest).contains(onset))
    }

    fn day_in(&self, year: i16, rule: &ICalendarRecurrenceRule) -> Option<Date> {
        let month = rule
            .bymonth
            .first()
            .map_or(Ok(self.start.month()), |month| month.month().try_into())
            .ok()?;
        if rule.byday.is_empty() && rule.bymonthday.is_empty() {
            return Date::new(year, month, self.start.day()).ok();
        }
        let days = (1..=31).filter_map(|day| Date::new(year, month, day).ok());
        let matching: Vec<_> = days
            .filter(|date| {
                rule.byday.is_empty() || rule.byday.iter().any(|day| falls_on(*date, day))
            })
            .filter(|date| {
                let numbers = [date.day(), date.day() - date.days_in_month() - 1];
                rule.bymonthday.is_empty()
                    || numbers
                        .iter()
                        .any(|number| rule.bymonthday.contains(number))
            })
            .collect();
        let index = match rule.bysetpos.first().copied().unwrap_or(1) {
            position @ 1.. => position as usize - 1,
            position => matching
                .len()
                .checked_sub(position.unsigned_abs() as usize)?,
        };
        matching.get(index).copied()
    }
}

/// Whether the date is, say, the second or the last Sunday of its month.
fn falls_on(date: Date, day: &ICalendarDay) -> bool {
    let weekday = match day.weekday {
        ICalendarWeekday::Monday => Weekday::Monday,
        ICalendarWeekday::Tuesday => Weekday::Tuesday,
        ICalendarWeekday::Wednesday => Weekday::Wednesday,
        ICalendarWeekday::Thursday => Weekday::Thursday,
        ICalendarWeekday::Friday => Weekday::Friday,
        ICalendarWeekday::Saturday => Weekday::Saturday,
        ICalendarWeekday::Sunday => Weekday::Sunday,
    };
    let from_start = i16::from((date.day() - 1) / 7 + 1);
    let from_end = -i16::from((date.days_in_month() - date.day()) / 7 + 1);
    // Windows calls the last week the fifth.
    let week = day.ordwk.map(|week| if week == 5 { -1 } else { week });
    date.weekday() == weekday && week.is_none_or(|week| week == from_start || week == from_end)
}

fn clock(date_value: DateValue) -> Option<DateTime> {
    match date_value {
        DateValue::Time(clock, _) => Some(clock),
        DateValue::Day(date) => Some(date.into()),
        _ => None,
    }
}
