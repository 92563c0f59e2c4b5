//! The agenda: the occurrences of events, by day, in the reader's zone.

use std::ops::Range;

use jiff::civil::Date;
use jiff::tz::{TimeZone, TimeZoneDatabase};
use jiff::{Span, Timestamp, ToSpan};
use rustc_hash::FxHashMap;
use valise_indexer::search::{self, Item, Time};

use super::links::{Link, Links};
use super::paging::Pagination;
use crate::exchange::{Form, HttpError, Result};
use crate::sparql::QuerySnapshot;

/// The list shows every occurrence for this many days, and then only the next of each event.
const LISTED_DAYS: i64 = 31;
const MAX_PROBLEMS: usize = 5;

#[derive(Default)]
pub struct Agenda {
    pub title: String,
    pub zone: String,
    /// The links to the list, the week and the month. The current one has a note.
    pub spans: Vec<Link>,
    /// The links to the previous, the current and the next week or month.
    pub steps: Vec<Link>,
    pub days: Vec<Day>,
    pub problems: Vec<String>,
    /// The start and the end of the period whose occurrences are all shown.
    pub period: [String; 2],
    pub total: usize,
}

pub struct Day {
    pub date: String,
    pub is_past: bool,
    pub events: Vec<Entry>,
}

pub struct Entry {
    pub time: String,
    pub summary: Link,
    pub location: String,
    /// How often the event repeats.
    pub rule: String,
    pub file: Link,
}

impl Agenda {
    pub fn of(
        snapshot: &QuerySnapshot<'_>,
        items: &[Item],
        fields: &Form,
        pages: &Pagination,
        links: &Links,
    ) -> Result<Self> {
        let name = Some(fields.get("tz"))
            .filter(|name| !name.is_empty())
            .unwrap_or("UTC");
        let zone = TimeZoneDatabase::bundled().get(name).map_err(|_| {
            HttpError::bad_request(format!("{name:?} is not a time zone, such as Europe/Paris"))
        })?;
        let today = zone.to_datetime(Timestamp::now()).date();
        let (mut agenda, days) = Self::frame(fields, today)?;
        let is_list = agenda.steps.is_empty();
        let period = Time::Day(days.start).instant(&zone)..Time::Day(days.end).instant(&zone);
        let files = FxHashMap::from_iter(
            items
                .iter()
                .map(|item| ((item.graph, &item.term), &item.file)),
        );
        let events = search::events(
            &snapshot.view,
            items.iter().map(|item| item.graph).collect(),
            Some(&snapshot.ctx.state.base),
        )?;
        let mut shown = Vec::new();
        for event in &events {
            let Some(file) = files.get(&(event.graph, &event.term)) else {
                continue;
            };
            let found = event.schedule.occurrences(&period, &zone)?;
            agenda.problems.extend(
                found.problem.map(|cause| {
                    format!("“{}” may be missing on some days: {cause}", event.summary)
                }),
            );
            let nearest = found
                .after
                .or(found.before)
                .filter(|_| is_list && found.within.is_empty());
            // What is under way belongs to the first day.
            let within = found
                .within
                .into_iter()
                .map(|times| (day_of(times.start, &zone).max(days.start), times));
            let all = within.chain(nearest.map(|times| (day_of(times.start, &zone), times)));
            shown.extend(all.map(|(day, times)| (day, times, event, *file)));
        }
        // In the list, the past comes last, with its latest day first.
        shown.sort_by_cached_key(|(day, times, event, _)| {
            let distance = day.duration_since(days.start);
            (
                distance.is_negative(),
                distance.abs(),
                !matches!(times.start, Time::Day(_)),
                times.start.instant(&zone),
                event.summary.clone(),
                event.term.to_string(),
            )
        });
        for (day, times, event, file) in shown.iter().skip(pages.skipped()).take(pages.length) {
            let entry = Entry {
                time: describe_times(*day, times, &zone),
                summary: Link::new(
                    if event.summary.is_empty() {
                        "(untitled)"
                    } else {
                        &event.summary
                    },
                    links.term(&event.term).href,
                ),
                location: event.location.clone(),
                rule: event
                    .schedule
                    .rules
                    .first()
                    .map(|rule| describe_rule(rule))
                    .unwrap_or_default(),
                file: links.term(file),
            };
            let date = day.strftime("%A, %-d %B %Y").to_string();
            match agenda.days.last_mut().filter(|last| last.date == date) {
                Some(last) => last.events.push(entry),
                None => agenda.days.push(Day {
                    date,
                    is_past: is_list && *day < today,
                    events: vec![entry],
                }),
            }
        }
        agenda.problems.truncate(MAX_PROBLEMS);
        let period = [period.start, period.end].map(|instant| {
            instant
                .display_with_offset(zone.to_offset(instant))
                .to_string()
        });
        Ok(Self {
            zone: name.to_owned(),
            period,
            total: shown.len(),
            ..agenda
        })
    }

    /// Returns the title and the links, and the days that the parameters ask for.
    fn frame(fields: &Form, today: Date) -> Result<(Self, Range<Date>)> {
        let (span, others) = (fields.get("span"), fields.clone().without("page"));
        let date = match fields.get("date") {
            "" => today,
            text => text
                .parse()
                .ok()
                .filter(|date: &Date| (1..9999).contains(&date.year()))
                .ok_or_else(|| {
                    HttpError::bad_request(format!("{text:?} is not a date, such as 2025-01-31"))
                })?,
        };
        let (first, length, title): (Date, Span, _) = match span {
            "week" => (
                date - date.weekday().to_monday_zero_offset().days(),
                1.week(),
                "Week of %-d %B %Y",
            ),
            "month" => (date.first_of_month(), 1.month(), "%B %Y"),
            "" => (today, LISTED_DAYS.days(), "From today"),
            other => {
                return Err(HttpError::bad_request(format!(
                    "span must be week or month, not {other:?}"
                )));
            }
        };
        let spans =
            [("List", ""), ("Week", "week"), ("Month", "month")].map(|(text, name)| {
                Link::new(text, others.clone().set("span", name).query())
                    .with_note(if name == span { "page" } else { "" })
            });
        let steps = [
            ("Previous", first - length),
            ("Today", today),
            ("Next", first + length),
        ]
        .map(|(text, date)| Link::new(text, others.clone().set("date", &date.to_string()).query()));
        let agenda = Self {
            title: first.strftime(title).to_string(),
            spans: spans.into(),
            steps: if span.is_empty() {
                Vec::new()
            } else {
                steps.into()
            },
            ..Self::default()
        };
        Ok((agenda, first..first + length))
    }
}

fn clock_of(time: Time, zone: &TimeZone) -> jiff::civil::DateTime {
    match time {
        Time::Fixed(..) => zone.to_datetime(time.instant(zone)),
        _ => time.clock(),
    }
}

fn day_of(time: Time, zone: &TimeZone) -> Date {
    clock_of(time, zone).date()
}

/// Says when an occurrence begins and ends, for someone who knows the day that it is listed under.
fn describe_times(day: Date, times: &Range<Time>, zone: &TimeZone) -> String {
    let (start, end) = (clock_of(times.start, zone), clock_of(times.end, zone));
    let shown = |clock: jiff::civil::DateTime| {
        clock
            .strftime(if clock.date() == day {
                "%R"
            } else {
                "%-d %b %R"
            })
            .to_string()
    };
    match (times.start, end.date().yesterday()) {
        (Time::Day(_), Ok(last)) if last > day => last.strftime("Until %-d %B").to_string(),
        (Time::Day(_), _) => "All day".to_owned(),
        _ if start == end => shown(start),
        _ => format!("{}–{}", shown(start), shown(end)),
    }
}

pub fn describe_rule(rule: &str) -> String {
    let part = |name| rule.split(';').find_map(|part| part.strip_prefix(name));
    let frequency = part("FREQ=").unwrap_or_default().to_lowercase();
    match part("INTERVAL=").filter(|interval| *interval != "1") {
        Some(interval) => format!(
            "every {interval} {}s",
            frequency.trim_end_matches("ly").replace("dai", "day")
        ),
        None => frequency,
    }
}
