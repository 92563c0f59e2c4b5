//! Explains an empty result: which IRIs of a query occur nowhere that the caller may read, and what does.

use std::collections::BTreeMap;
use std::time::Duration;

use oxrdf::vocab::rdf;
use oxrdf::{NamedNode, Term};
use spargebra::Query;
use spargebra::algebra::{GraphPattern, PropertyPathExpression as Path};
use spargebra::term::{NamedNodePattern, TermPattern};
use valise_query::Results;
use valise_query::parse::{self, walk};
use valise_rdf::vocab::valise;

use super::evaluate::dataset::DatasetNames;
use super::evaluate::{self, snapshot::QuerySnapshot};
use super::protocol::Request;
use super::results::output::Output;
use crate::exchange::{HttpError, Result};

const MAX_HINTS: usize = 4;
const SEARCH_TIME: Duration = Duration::from_millis(500);
/// Two IRIs are near if this many edits turn one into the other, or if they end in the same name.
const MAX_EDITS: usize = 3;
const MAX_IRI_BYTES: usize = 500;

pub struct Hint {
    pub role: Role,
    pub iri: String,
    pub nearest: Option<String>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    Graph,
    Property,
    Class,
    Resource,
}

pub fn absent_terms(
    snapshot: &QuerySnapshot<'_>,
    mut query: Query,
    names: &DatasetNames,
    output: &mut Output,
) -> Result<Vec<Hint>> {
    let (mut absent, all) = (
        Vec::new(),
        snapshot.view.read(snapshot.view.readable.clone()),
    );
    for name in names.all() {
        if snapshot.graphs(&snapshot.resolve(name))?.is_empty()
            && !absent.contains(&(Role::Graph, name.to_owned()))
        {
            absent.push((Role::Graph, name.to_owned()));
        }
    }
    for (iri, role) in mentioned(&mut query) {
        let mut is_absent = !iri.as_str().starts_with("bif:")
            && ![valise::MATCHES, valise::OCCURS_BETWEEN].contains(&iri.as_ref());
        for position in 0..3 {
            is_absent = is_absent
                && all
                    .matching(
                        [0, 1, 2].map(|at| (at == position).then_some((&iri).into())),
                        1,
                    )?
                    .is_empty();
        }
        absent.extend(is_absent.then(|| (role, iri.into_string())));
    }
    let hint = |(role, iri): (Role, String)| {
        let mut nearest = None;
        // If the time runs out, the nearest so far must do.
        let _ = output.within_limits(snapshot.ctx, Some(SEARCH_TIME), |_| {
            find_nearest(snapshot, role, &iri, &mut nearest)
        });
        Hint {
            role,
            iri,
            nearest: nearest.map(|(_, iri)| iri),
        }
    };
    Ok(absent.into_iter().take(MAX_HINTS).map(hint).collect())
}

fn mentioned(query: &mut Query) -> BTreeMap<NamedNode, Role> {
    let mut found = BTreeMap::new();
    walk::each_pattern(walk::pattern_of(query), &mut |pattern, _| {
        let mut note = |term: &TermPattern, role| {
            if let TermPattern::NamedNode(iri) = term {
                found.entry(iri.clone()).or_insert(role);
            }
        };
        match pattern {
            GraphPattern::Bgp { patterns } => {
                for triple in patterns {
                    let is_type = matches!(&triple.predicate, NamedNodePattern::NamedNode(iri) if *iri == rdf::TYPE);
                    note(&triple.subject, Role::Resource);
                    note(&triple.predicate.clone().into(), Role::Property);
                    note(
                        &triple.object,
                        if is_type { Role::Class } else { Role::Resource },
                    );
                }
            }
            GraphPattern::Path {
                subject,
                path,
                object,
            } => {
                [subject, object]
                    .into_iter()
                    .for_each(|end| note(end, Role::Resource));
                each_property(path, &mut |iri| note(&iri.clone().into(), Role::Property));
            }
            GraphPattern::Values { bindings, .. } => {
                bindings
                    .iter()
                    .flatten()
                    .flatten()
                    .take(100)
                    .for_each(|term| note(&Term::from(term.clone()).into(), Role::Resource));
            }
            _ => {}
        }
    });
    found
}

fn each_property(path: &Path, visit: &mut dyn FnMut(&NamedNode)) {
    match path {
        Path::NamedNode(iri) => visit(iri),
        Path::Reverse(inner)
        | Path::ZeroOrMore(inner)
        | Path::OneOrMore(inner)
        | Path::ZeroOrOne(inner) => each_property(inner, visit),
        Path::Sequence(a, b) | Path::Alternative(a, b) => [a, b]
            .into_iter()
            .for_each(|part| each_property(part, visit)),
        Path::NegatedPropertySet(_) => {}
    }
}

fn find_nearest(
    snapshot: &QuerySnapshot<'_>,
    role: Role,
    wanted: &str,
    nearest: &mut Option<(usize, String)>,
) -> Result<()> {
    let candidates = match role {
        Role::Graph => "{ ?term a sioc:Container } UNION { GRAPH ?term {} }",
        Role::Property => "?s ?term ?o",
        Role::Class => "?s a ?term",
        Role::Resource => "{ ?term ?p ?o } UNION { ?s ?p ?term FILTER isIRI(?term) }",
    };
    let mut query = parse::query(
        &format!("SELECT DISTINCT ?term {{ {candidates} }}"),
        &format!("{}/", snapshot.ctx.state.base),
    )?;
    let (names, graphs) = (
        evaluate::names_in(&mut query, &Request::default())?,
        snapshot.read_only(),
    );
    let Results::Solutions(rows) = evaluate::execute(&query, &names, &graphs, <_>::default())?
    else {
        return Ok(());
    };
    rows.for_each(|mut row| {
        if let Some(Some(Term::NamedNode(iri))) = row.pop()
            && let Some(distance) = distance(wanted, iri.as_str())
        {
            *nearest = nearest
                .take()
                .into_iter()
                .chain([(distance, iri.into_string())])
                .min();
        }
        Ok::<_, HttpError>(())
    })
}

/// Returns `None` if the two are not near.
fn distance(wanted: &str, other: &str) -> Option<usize> {
    let [name, other_name] = [wanted, other].map(|iri| {
        iri.rsplit(['#', '/', ':'])
            .find(|name| !name.is_empty())
            .unwrap_or_default()
    });
    let is_namesake = name.eq_ignore_ascii_case(other_name);
    if wanted.len().max(other.len()) > MAX_IRI_BYTES
        || (!is_namesake && wanted.len().abs_diff(other.len()) > MAX_EDITS)
    {
        return None;
    }
    let shared = wanted.floor_char_boundary(
        wanted
            .bytes()
            .zip(other.bytes())
            .take_while(|(a, b)| a == b)
            .count(),
    );
    let edits = strsim::osa_distance(&wanted[shared..], &other[shared..]);
    (is_namesake || edits <= MAX_EDITS.min(name.len().div_ceil(3))).then_some(edits)
}
