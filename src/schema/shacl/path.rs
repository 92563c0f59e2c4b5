//! Reads and follows SHACL's property paths.

use oxrdf::vocab::rdf;
use valise_rdf::validation::Path;
use valise_rdf::vocab::sh;

use crate::graph::{Graph, Id, reachable};

/// This also ends a path that contains itself.
const MAX_STEPS: usize = 200;

pub fn read(schema: &Graph<'_>, node: Id) -> Result<Path<Id>, String> {
    read_part(schema, node, &mut 0)
        .ok_or_else(|| format!("a sh:path is malformed, or has more than {MAX_STEPS} steps"))
}

fn read_part(schema: &Graph<'_>, node: Id, steps: &mut usize) -> Option<Path<Id>> {
    *steps = Some(*steps + 1).filter(|steps| *steps <= MAX_STEPS)?;
    let mut members = |list| -> Option<Vec<_>> {
        schema
            .list(list)?
            .into_iter()
            .map(|member| read_part(schema, member, steps))
            .collect()
    };
    if schema.terms.iri(node).is_some() {
        return Some(Path::Property(node));
    } else if schema.value(node, rdf::FIRST).is_some() {
        return members(node).map(Path::Sequence);
    } else if let Some(list) = schema.value(node, sh::ALTERNATIVE_PATH) {
        return members(list).map(Path::Alternative);
    }
    let kinds: [(_, fn(_) -> _); 4] = [
        (sh::INVERSE_PATH, Path::Inverse),
        (sh::ZERO_OR_MORE_PATH, Path::ZeroOrMore),
        (sh::ONE_OR_MORE_PATH, Path::OneOrMore),
        (sh::ZERO_OR_ONE_PATH, Path::ZeroOrOne),
    ];
    let (inner, kind) = kinds
        .into_iter()
        .find_map(|(property, kind)| Some((schema.value(node, property)?, kind)))?;
    Some(kind(Box::new(read_part(schema, inner, steps)?)))
}

/// Returns the distinct nodes that a path leads to, sorted.
pub fn follow(data: &Graph<'_>, path: &Path<Id>, starts: &[Id], is_inverse: bool) -> Vec<Id> {
    let closure = |inner, starts: Vec<Id>| {
        Vec::from_iter(reachable(starts, |node| {
            follow(data, inner, &[node], is_inverse)
        }))
    };
    let mut ends = match path {
        Path::Property(property) if is_inverse => starts
            .iter()
            .flat_map(|node| data.subjects(*property, *node))
            .collect(),
        Path::Property(property) => starts
            .iter()
            .flat_map(|node| data.objects(*node, *property))
            .collect(),
        Path::Inverse(inner) => follow(data, inner, starts, !is_inverse),
        Path::Sequence(steps) => {
            let step = |nodes: Vec<Id>, step| follow(data, step, &nodes, is_inverse);
            if is_inverse {
                steps.iter().rfold(starts.to_vec(), step)
            } else {
                steps.iter().fold(starts.to_vec(), step)
            }
        }
        Path::Alternative(choices) => choices
            .iter()
            .flat_map(|choice| follow(data, choice, starts, is_inverse))
            .collect(),
        Path::ZeroOrMore(inner) => closure(inner, starts.to_vec()),
        Path::OneOrMore(inner) => closure(inner, follow(data, inner, starts, is_inverse)),
        Path::ZeroOrOne(inner) => [starts, &follow(data, inner, starts, is_inverse)].concat(),
    };
    ends.sort_unstable();
    ends.dedup();
    ends
}
