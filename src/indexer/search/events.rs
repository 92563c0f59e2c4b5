//! Reads events from their triples, and joins each series with the events that replace parts of it.

use std::collections::BTreeMap;

use jiff::tz::{TimeZone, TimeZoneDatabase};
use oxrdf::vocab::rdf;
use oxrdf::{NamedNodeRef, Term};
use roaring::RoaringBitmap;
use rustc_hash::FxHashMap;
use valise_extractors::vocab::valise;
use valise_ingest::address::{BaseUrl, IriScope};
use valise_rdf::terms;
use valise_rdf::vocab::ical;
use valise_store::quads::{GraphId, TermId};

use super::Result;
use super::recurrence::{Schedule, Time};
use crate::View;

const PROPERTIES: [NamedNodeRef<'_>; 13] = [
    ical::DTSTART,
    ical::DTEND,
    ical::RRULE,
    rdf::VALUE,
    ical::RDATE,
    ical::EXDATE,
    ical::RECURRENCE_ID,
    ical::UID,
    ical::SEQUENCE,
    ical::STATUS,
    ical::SUMMARY,
    ical::LOCATION,
    valise::TIME_ZONE,
];

pub struct Event {
    pub term: Term,
    pub graph: GraphId,
    pub summary: String,
    pub location: String,
    pub schedule: Schedule,
}

/// Returns the events that are not cancelled or outdated, from those of `graphs` that the caller trusts.
/// Versions of an event are compared within each calendar, or with `in_homes`, within each home.
pub fn events(
    view: &View,
    graphs: RoaringBitmap,
    in_homes: Option<&BaseUrl>,
) -> Result<Vec<Event>> {
    let (snapshot, trusted) = (&view.snapshot, |graphs| {
        view.trust_filter.union(graphs, &RoaringBitmap::new())
    });
    let mut subjects = Vec::new();
    snapshot.for_each_with_object(
        &trusted(graphs),
        snapshot.term_id(ical::VEVENT.into())?,
        |[subject, ..], graph| {
            subjects.push((graph, subject));
            Ok(())
        },
    )?;
    let (graphs, mut objects) = (
        trusted(subjects.iter().map(|(graph, _)| *graph).collect()),
        FxHashMap::<_, Vec<TermId>>::default(),
    );
    for (index, property) in PROPERTIES.into_iter().enumerate() {
        snapshot.for_each_with_property(&graphs, property, |subject, object, graph| {
            objects
                .entry((graph, subject, index))
                .or_default()
                .push(object)
        })?;
    }
    let ids = |graph, subject, property| {
        let index = PROPERTIES.iter().position(|known| *known == property);
        index
            .and_then(|index| objects.get(&(graph, subject, index)))
            .into_iter()
            .flatten()
            .copied()
    };
    let texts_of = |graph, subject, property| -> Result<Vec<String>> {
        ids(graph, subject, property)
            .map(|id| Ok(terms::text(&snapshot.term(id)?).into_owned()))
            .collect()
    };
    // For each series, the latest version of its first event, and of each that replaces an occurrence.
    let mut versions = BTreeMap::<_, BTreeMap<Option<String>, (i64, bool, Event)>>::new();
    for (graph, subject) in subjects {
        let text = |property| Result::Ok(texts_of(graph, subject, property)?.into_iter().min());
        let times = |property| {
            Result::Ok(Vec::from_iter(
                texts_of(graph, subject, property)?
                    .iter()
                    .filter_map(|text| Time::parse(text)),
            ))
        };
        let Some(start) = times(ical::DTSTART)?.pop() else {
            continue;
        };
        let (term, replaced) = (snapshot.term(subject)?, text(ical::RECURRENCE_ID)?);
        let rules = ids(graph, subject, ical::RRULE)
            .map(|rule| texts_of(graph, rule, rdf::VALUE))
            .collect::<Result<Vec<_>>>()?
            .concat();
        let schedule = Schedule {
            start,
            end: times(ical::DTEND)?.pop(),
            zone: text(valise::TIME_ZONE)?.and_then(|name| {
                TimeZoneDatabase::bundled()
                    .get(&name)
                    .or_else(|_| TimeZone::posix(&name))
                    .ok()
            }),
            // A replacement may carry a copy of its series' rule.
            rules: if replaced.is_some() {
                Vec::new()
            } else {
                rules
            },
            added: times(ical::RDATE)?,
            removed: times(ical::EXDATE)?,
        };
        // A file may hold several calendars, as attachments or members.
        let iri = terms::text(&term).into_owned();
        let (graph_key, place) = match in_homes.and_then(|base| base.scope_of(&iri)) {
            // A file could name an event as if it lay in another home.
            Some(IriScope::Home(owner))
                if iri.split('#').next() == Some(snapshot.name(graph)?.as_str()) =>
            {
                (None, owner.to_owned())
            }
            _ => (
                Some(graph),
                iri.rfind(['#', '/'])
                    .map_or("", |end| &iri[..end])
                    .to_owned(),
            ),
        };
        let series = versions
            .entry((graph_key, place, text(ical::UID)?.unwrap_or(iri)))
            .or_default();
        let sequence = text(ical::SEQUENCE)?
            .and_then(|number| number.parse().ok())
            .unwrap_or(0);
        let is_cancelled =
            text(ical::STATUS)?.is_some_and(|status| status.eq_ignore_ascii_case("cancelled"));
        let event = Event {
            term,
            graph,
            summary: text(ical::SUMMARY)?.unwrap_or_default(),
            location: text(ical::LOCATION)?.unwrap_or_default(),
            schedule,
        };
        // Some programs give all their events the same UID, so only a later version replaces another.
        match series.get(&replaced) {
            Some((known, ..)) if sequence < *known => {}
            Some((known, _, other))
                if sequence == *known
                    && replaced.is_none()
                    && (other.schedule.start != start || other.summary != event.summary) =>
            {
                series.insert(
                    Some(event.term.to_string()),
                    (sequence, is_cancelled, event),
                );
            }
            Some((known, true, _)) if sequence == *known => {}
            _ => drop(series.insert(replaced, (sequence, is_cancelled, event))),
        }
    }
    let mut events = Vec::new();
    for mut series in versions.into_values() {
        let replaced = Vec::from_iter(series.keys().flatten().filter_map(|text| Time::parse(text)));
        if let Some((sequence, is_cancelled, mut first)) = series.remove(&None) {
            if is_cancelled && !first.schedule.rules.is_empty() {
                continue;
            }
            // An occurrence that was moved may have been deleted since.
            let is_removed = |text: &str| {
                Time::parse(text).is_some_and(|time| first.schedule.removed.contains(&time))
            };
            series.retain(|replaced, (own, ..)| {
                *own >= sequence || !replaced.as_deref().is_some_and(is_removed)
            });
            first.schedule.removed.extend(replaced);
            events.extend((!is_cancelled).then_some(first));
        }
        events.extend(
            series
                .into_values()
                .filter(|(_, is_cancelled, _)| !is_cancelled)
                .map(|(.., event)| event),
        );
    }
    Ok(events)
}
