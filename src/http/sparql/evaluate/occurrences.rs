//! `(?event ?start ?end) valise:occursBetween (from until)`, which lists the occurrences of events.

use std::ops::Range;

use jiff::Timestamp;
use jiff::tz::TimeZone;
use oxrdf::vocab::{rdf, xsd};
use oxrdf::{Literal, Term, Variable};
use spargebra::algebra::GraphPattern;
use spargebra::term::{GroundTerm, TermPattern, TriplePattern};
use valise_indexer::View;
use valise_indexer::search::{self, Time};
use valise_query::parse::walk;
use valise_rdf::vocab::{ical, valise};

use crate::exchange::{HttpError, Result};

pub fn is_asked(pattern: &TriplePattern) -> bool {
    pattern.predicate == valise::OCCURS_BETWEEN.into_owned().into()
}

/// Replaces each such pattern by its rows. Returns a warning for each event that may lack some.
pub fn expand(pattern: &mut GraphPattern, view: Option<&View>) -> Result<Vec<String>> {
    let (mut warnings, mut expanded) = (Vec::new(), Ok(()));
    walk::each_pattern(pattern, &mut |pattern, _| {
        if let GraphPattern::Bgp { patterns } = pattern
            && let Some(index) = patterns.iter().position(is_asked)
        {
            let asked = patterns.remove(index);
            match rows(asked, patterns, view, &mut warnings) {
                Ok(rows) => {
                    *pattern = GraphPattern::Join {
                        left: Box::new(rows),
                        right: Box::new(std::mem::take(pattern)),
                    }
                }
                Err(error) => expanded = Err(error),
            }
        }
    });
    expanded.map(|()| warnings)
}

fn rows(
    asked: TriplePattern,
    patterns: &mut Vec<TriplePattern>,
    view: Option<&View>,
    warnings: &mut Vec<String>,
) -> Result<GraphPattern> {
    let view =
        view.ok_or_else(|| HttpError::bad_request("valise:occursBetween works only in a query"))?;
    let (variables, (period, zone)) = variables(take_list(asked.subject, patterns)).zip(period(&take_list(asked.object, patterns))).ok_or_else(|| {
        HttpError::bad_request("write (?event ?start ?end) valise:occursBetween (\"2025-01-01\" \"2025-02-01\"), with two constant dates or times")
    })?;
    // This confines the events to the graph that the pattern is in.
    patterns.push(TriplePattern {
        subject: variables[0].clone().into(),
        predicate: rdf::TYPE.into_owned().into(),
        object: ical::VEVENT.into_owned().into(),
    });
    let literal = |time: Time| {
        Some(GroundTerm::from(Literal::new_typed_literal(
            time.to_string(),
            if let Time::Day(_) = time {
                xsd::DATE
            } else {
                xsd::DATE_TIME
            },
        )))
    };
    let mut bindings = Vec::new();
    for event in search::events(view, view.readable.clone(), None)? {
        let Term::NamedNode(iri) = &event.term else {
            continue;
        };
        let found = event.schedule.occurrences(&period, &zone)?;
        warnings.extend(
            found
                .problem
                .map(|cause| format!("the occurrences of {iri} may be incomplete: {cause}")),
        );
        bindings.extend(found.within.into_iter().map(|times| {
            vec![
                Some(iri.clone().into()),
                literal(times.start),
                literal(times.end),
            ]
        }));
    }
    Ok(GraphPattern::Values {
        variables,
        bindings,
    })
}

/// Removes the patterns that the parser made of a list, and returns its members.
fn take_list(mut node: TermPattern, patterns: &mut Vec<TriplePattern>) -> Vec<TermPattern> {
    let mut take = |node: &TermPattern, property: oxrdf::NamedNodeRef<'_>| {
        let index = patterns.iter().position(|pattern| {
            pattern.subject == *node && pattern.predicate == property.into_owned().into()
        })?;
        Some(patterns.remove(index).object)
    };
    let mut members = Vec::new();
    while let Some((first, rest)) = take(&node, rdf::FIRST).zip(take(&node, rdf::REST)) {
        members.push(first);
        node = rest;
    }
    members
}

fn variables(members: Vec<TermPattern>) -> Option<Vec<Variable>> {
    match &members[..] {
        [
            TermPattern::Variable(a),
            TermPattern::Variable(b),
            TermPattern::Variable(c),
        ] if a != b && b != c && a != c => Some(vec![a.clone(), b.clone(), c.clone()]),
        _ => None,
    }
}

/// Returns the period, and the zone of its start, in which days and floating times are placed.
fn period(members: &[TermPattern]) -> Option<(Range<Timestamp>, TimeZone)> {
    let [TermPattern::Literal(from), TermPattern::Literal(until)] = members else {
        return None;
    };
    let (from, until) = (Time::parse(from.value())?, Time::parse(until.value())?);
    let zone = if let Time::Fixed(_, offset) = from {
        TimeZone::fixed(offset)
    } else {
        TimeZone::UTC
    };
    Some((from.instant(&zone)..until.instant(&zone), zone))
}
