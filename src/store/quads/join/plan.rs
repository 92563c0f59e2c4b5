//! Orders a join's patterns by how many quads each actually matches.

use std::mem;
use std::rc::Rc;

use oxrdf::{BlankNode, TermRef, Variable};
use spargebra::term::{NamedNodePattern, TermPattern, TriplePattern};

use super::executor::{Executor, JoinStep, Slot};
use super::{Join, column};
use crate::quads::scan::{Duplicates, Pattern};
use crate::quads::{GraphSet, Result, Snapshot};

/// Matches are counted up to each limit in turn, until some pattern has clearly fewer.
const COUNT_LIMITS: [u64; 3] = [1 << 10, 1 << 18, 1 << 22];
/// The factor by which a filter is assumed to reduce the number of rows.
const FILTER_REDUCTION: u64 = 4;

pub enum PatternTerm<'a> {
    Term(TermRef<'a>),
    Variable(&'a Variable),
    Blank(&'a BlankNode),
}

struct Candidate {
    constants: Pattern,
    /// The column for each position that is not a constant.
    columns: [Option<usize>; 3],
    graphs: Rc<GraphSet>,
    count: u64,
}

pub fn places(pattern: &TriplePattern) -> [PatternTerm<'_>; 3] {
    let predicate = match &pattern.predicate {
        NamedNodePattern::NamedNode(iri) => PatternTerm::Term(iri.into()),
        NamedNodePattern::Variable(variable) => PatternTerm::Variable(variable),
    };
    let [subject, object] = [&pattern.subject, &pattern.object].map(|term| match term {
        TermPattern::NamedNode(iri) => PatternTerm::Term(iri.into()),
        TermPattern::Literal(literal) => PatternTerm::Term(literal.into()),
        TermPattern::Variable(variable) => PatternTerm::Variable(variable),
        TermPattern::BlankNode(node) => PatternTerm::Blank(node),
    });
    [subject, predicate, object]
}

/// Plans a join. Its rows have a column for each of `variables`, then one for each blank node.
pub fn plan<'a>(
    join: &Join,
    variables: &[&Variable],
    snapshot: &'a Snapshot,
    graphs: Vec<Rc<GraphSet>>,
) -> Result<Executor<'a>> {
    let Some(mut candidates) = candidates(join, variables, snapshot, graphs)? else {
        return Ok(Executor::new(Vec::new(), 1));
    };
    if candidates.len() > 1 {
        count(&mut candidates, snapshot)?;
    }
    let filters = join
        .filters
        .iter()
        .map(|filter| filter.prepare(variables, snapshot));
    let mut filters = filters.collect::<Result<Vec<_>>>()?;
    let columns = candidates
        .iter()
        .flat_map(|candidate| candidate.columns)
        .flatten();
    let mut bound = vec![false; columns.max().unwrap_or(0) + 1];
    let mut steps = Vec::new();
    while let Some(next) = (0..candidates.len()).min_by_key(|number| {
        let Candidate { columns, count, .. } = &candidates[*number];
        let is_filtered = (filters.iter()).any(|filter| {
            filter.can_run(|column| bound[column] || columns.contains(&Some(column)))
        });
        let mut open = columns.iter().flatten().map(|column| !bound[*column]);
        let (adds_column, is_disconnected) = (
            open.clone().any(|is_unbound| is_unbound),
            open.all(|is_unbound| is_unbound),
        );
        let count = if is_filtered {
            count / FILTER_REDUCTION
        } else {
            *count
        };
        (adds_column, is_disconnected, count)
    }) {
        let candidate = candidates.remove(next);
        let before = bound.clone();
        let slots = [0, 1, 2].map(|place| match candidate.columns[place] {
            None => Slot::Constant(candidate.constants[place].unwrap_or_default()),
            Some(column) if before[column] => Slot::Known(column),
            Some(column) if mem::replace(&mut bound[column], true) => Slot::Repeated(column),
            Some(column) => Slot::New(column),
        });
        let known = slots.map(|slot| matches!(slot, Slot::Constant(_) | Slot::Known(_)));
        let scan = snapshot.scan_for(known, candidate.graphs, Duplicates::One);
        let ready = filters.extract_if(.., |filter| filter.can_run(|column| bound[column]));
        steps.push(JoinStep::new(slots, scan, ready.collect()));
    }
    Ok(Executor::new(steps, bound.len()))
}

/// Resolves the patterns' terms to ids. Returns `None` if a term is not in the index.
fn candidates(
    join: &Join,
    variables: &[&Variable],
    snapshot: &Snapshot,
    graphs: Vec<Rc<GraphSet>>,
) -> Result<Option<Vec<Candidate>>> {
    let (mut candidates, mut blanks) = (Vec::new(), Vec::new());
    for ((pattern, _), graphs) in join.patterns.iter().zip(graphs) {
        let (mut constants, mut columns) = ([None; 3], [None; 3]);
        for (number, place) in places(pattern).into_iter().enumerate() {
            match place {
                PatternTerm::Term(term) => match snapshot.term_id(term)? {
                    None => return Ok(None),
                    id => constants[number] = id,
                },
                PatternTerm::Variable(variable) => {
                    columns[number] = Some(column(variables, variable))
                }
                PatternTerm::Blank(node) => {
                    blanks.extend(Some(node).filter(|node| !blanks.contains(node)));
                    let place = blanks.iter().position(|blank| *blank == node);
                    columns[number] = place.map(|index| variables.len() + index);
                }
            }
        }
        candidates.push(Candidate {
            constants,
            columns,
            graphs,
            count: 0,
        });
    }
    Ok(Some(candidates))
}

fn count(candidates: &mut [Candidate], snapshot: &Snapshot) -> Result<()> {
    for limit in COUNT_LIMITS {
        for candidate in candidates.iter_mut() {
            candidate.count = snapshot
                .estimate_cost(candidate.constants, &candidate.graphs, limit)?
                .min(limit);
        }
        if candidates
            .iter()
            .any(|candidate| candidate.count < limit / FILTER_REDUCTION)
        {
            break;
        }
    }
    Ok(())
}
