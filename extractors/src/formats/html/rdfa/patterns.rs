//! Implements property copying: `rdfa:copy` is replaced by the properties of an `rdfa:Pattern`.

use std::collections::{HashMap, HashSet};

use oxrdf::vocab::rdf;
use oxrdf::{NamedNodeRef, TermRef, Triple};

use crate::formats::html::embedded::TripleBuffer;
use crate::formats::html::page::{NODE_COST, Page};

const COPY: NamedNodeRef<'_> = NamedNodeRef::new_unchecked("http://www.w3.org/ns/rdfa#copy");
const PATTERN: NamedNodeRef<'_> = NamedNodeRef::new_unchecked("http://www.w3.org/ns/rdfa#Pattern");

pub(super) fn expand(statements: &mut TripleBuffer<'_>, page: &Page<'_>) {
    if page.is_over_budget()
        || !statements
            .triples
            .iter()
            .any(|triple| triple.predicate == COPY)
    {
        return;
    }
    let triples = std::mem::take(&mut statements.triples);
    let declares =
        |triple: &Triple| triple.predicate == rdf::TYPE && triple.object.as_ref() == PATTERN.into();
    let copies = triples.iter().filter(|triple| triple.predicate == COPY);
    let copied: HashSet<_> = copies.map(|copy| copy.object.as_ref()).collect();
    let mut patterns: HashMap<TermRef<'_>, Vec<&Triple>> = triples
        .iter()
        .filter(|triple| declares(triple) && copied.contains(&triple.subject.as_ref().into()))
        .map(|triple| (triple.subject.as_ref().into(), Vec::new()))
        .collect();
    let mut others = Vec::new();
    for triple in &triples {
        match patterns.get_mut(&triple.subject.as_ref().into()) {
            Some(_) if declares(triple) => {}
            Some(pattern) => pattern.push(triple),
            None => others.push(triple),
        }
    }

    let pattern_of = |triple: &Triple| {
        let mut found = patterns.get(&triple.object.as_ref());
        found.take_if(|_| triple.predicate == COPY).cloned()
    };
    for triple in others {
        let Some(mut unread) = pattern_of(triple) else {
            statements.triples.push(triple.clone());
            continue;
        };
        let mut seen = HashSet::from([&triple.object]);
        while let Some(next) = unread.pop().filter(|_| page.charge(NODE_COST)) {
            if next.predicate != COPY {
                statements.add(
                    &triple.subject,
                    next.predicate.as_ref(),
                    next.object.clone(),
                );
            } else if seen.insert(&next.object) {
                unread.extend(pattern_of(next).unwrap_or_default());
            }
        }
    }
}
