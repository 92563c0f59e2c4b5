//! Searching for words in a query: `?literal bif:contains "words"`, also as a function, and
//! `?file valise:matches "words"`.

use std::mem;

use http::StatusCode;
use oxrdf::{Literal, NamedNodeRef, Term};
use spareval::QueryEvaluator;
use spargebra::algebra::{Expression, Function, GraphPattern};
use spargebra::term::{NamedNodePattern, TermPattern, TriplePattern};
use valise_indexer::{View, search};
use valise_rdf::vocab::valise;
use valise_store::quads::{Hits, Placeholder};
use valise_store::text::{Dialect, Query};

use crate::exchange::{HttpError, Result};
use crate::sparql::parse::walk;

const CONTAINS: NamedNodeRef<'_> = NamedNodeRef::new_unchecked("bif:contains");

pub struct Matching {
    pub is_of_files: bool,
    query: Query,
}

impl Matching {
    /// `None` for a pattern that is no search.
    fn of(pattern: &TriplePattern) -> Option<Result<Self>> {
        let NamedNodePattern::NamedNode(property) = &pattern.predicate else {
            return None;
        };
        let is_of_files = *property == valise::MATCHES;
        Some(match &pattern.object {
            TermPattern::Literal(words) if is_of_files || *property == CONTAINS => {
                let dialect = if is_of_files {
                    Dialect::People
                } else {
                    Dialect::Virtuoso
                };
                parse(words, dialect).map(|query| Self { is_of_files, query })
            }
            _ if is_of_files || *property == CONTAINS => Err(HttpError::bad(format!(
                "{} takes its words as a string",
                property.as_str()
            ))),
            // As a plain property it would match nothing, and say nothing.
            _ if property.as_str().starts_with("bif:") => {
                let message = format!("{} is not supported; use FILTER", property.as_str());
                Err(HttpError::new(StatusCode::NOT_IMPLEMENTED, message))
            }
            _ => return None,
        })
    }

    pub fn hits(&self, view: &View) -> Result<Hits> {
        Ok(match self.is_of_files {
            true => Hits::Files(search::files(view, &self.query)?),
            false => Hits::Literals(search::literals(view, &self.query)?),
        })
    }
}

fn parse(words: &Literal, dialect: Dialect) -> Result<Query> {
    let fault = |cause| HttpError::bad(format!("cannot search for {words}: {cause}"));
    Query::parse(words.value(), dialect).map_err(fault)
}

/// Refuses a search that cannot be run.
pub fn check(pattern: &mut GraphPattern) -> Result<()> {
    let mut checked = Ok(());
    walk::each_pattern(pattern, &mut |pattern, _| {
        if let GraphPattern::Bgp { patterns } = pattern
            && let Some(refusal) = patterns.iter().find_map(|it| Matching::of(it)?.err())
        {
            checked = Err(refusal);
        }
    });
    walk::each_expression(pattern, &mut |expression| {
        if let Expression::FunctionCall(Function::Custom(name), arguments) = expression
            && let [_, Expression::Literal(words)] = &arguments[..]
            && *name == CONTAINS
            && let Err(refusal) = parse(words, Dialect::Virtuoso)
        {
            checked = Err(refusal);
        }
    });
    checked
}

/// Leaves in the place of each a pattern that reads its hits, before the patterns around it.
pub fn take_all(pattern: &mut GraphPattern) -> Vec<Matching> {
    let mut taken = Vec::new();
    walk::inside_out(pattern, &mut |pattern| {
        let GraphPattern::Bgp { patterns } = pattern else {
            return;
        };
        let mut readers = Vec::new();
        patterns.retain(|pattern| {
            let Some(Ok(matching)) = Matching::of(pattern) else {
                return true;
            };
            // The hit comes as an object, since the optimiser takes a subject to be no literal.
            let name = Placeholder::Hits(taken.len()).name();
            readers.push(TriplePattern {
                subject: name.clone().into(),
                predicate: name.into(),
                object: pattern.subject.clone(),
            });
            taken.push(matching);
            false
        });
        // Further searches only test what the first leads to.
        let mut readers = readers
            .into_iter()
            .map(|it| GraphPattern::Bgp { patterns: vec![it] });
        if let Some(first) = readers.next() {
            let rest = [mem::take(pattern)].into_iter().chain(readers);
            *pattern = rest.fold(first, |left, right| GraphPattern::Lateral {
                left: Box::new(left),
                right: Box::new(right),
            });
        }
    });
    taken
}

pub fn add_function(evaluator: QueryEvaluator) -> QueryEvaluator {
    evaluator.with_custom_function(CONTAINS.into_owned(), |terms| {
        let [Term::Literal(text), Term::Literal(words)] = terms else {
            return None;
        };
        let query = Query::parse(words.value(), Dialect::Virtuoso).ok()?;
        Some(Literal::from(query.matches(text.value())).into())
    })
}
