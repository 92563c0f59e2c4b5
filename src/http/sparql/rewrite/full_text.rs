//! Full-text search in queries: `?literal bif:contains "words"` (also as a function) and `?file
//! valise:matches "words"`.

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

pub struct TextSearch {
    pub searches_files: bool,
    query: Query,
}

impl TextSearch {
    /// Returns `None` if the pattern is not a text search.
    fn of(pattern: &TriplePattern) -> Option<Result<Self>> {
        let NamedNodePattern::NamedNode(property) = &pattern.predicate else {
            return None;
        };
        let searches_files = *property == valise::MATCHES;
        Some(match &pattern.object {
            TermPattern::Literal(words) if searches_files || *property == CONTAINS => {
                let dialect = if searches_files {
                    Dialect::SearchBox
                } else {
                    Dialect::Virtuoso
                };
                parse(words, dialect).map(|query| Self {
                    searches_files,
                    query,
                })
            }
            _ if searches_files || *property == CONTAINS => Err(HttpError::bad_request(format!(
                "{} takes its words as a string",
                property.as_str()
            ))),
            // Treated as an ordinary property, it would silently match nothing.
            _ if property.as_str().starts_with("bif:") => {
                let message = format!("{} is not supported; use FILTER", property.as_str());
                Err(HttpError::new(StatusCode::NOT_IMPLEMENTED, message))
            }
            _ => return None,
        })
    }

    pub fn hits(&self, view: &View) -> Result<Hits> {
        Ok(match self.searches_files {
            true => Hits::Files(search::files(view, &self.query)?),
            false => Hits::Literals(search::literals(view, &self.query)?),
        })
    }
}

fn parse(words: &Literal, dialect: Dialect) -> Result<Query> {
    let error = |cause| HttpError::bad_request(format!("cannot search for {words}: {cause}"));
    Query::parse(words.value(), dialect).map_err(error)
}

/// Rejects any search that is malformed or unsupported.
pub fn check(pattern: &mut GraphPattern) -> Result<()> {
    let mut checked = Ok(());
    walk::each_pattern(pattern, &mut |pattern, _| {
        if let GraphPattern::Bgp { patterns } = pattern
            && let Some(error) = patterns
                .iter()
                .find_map(|triple| TextSearch::of(triple)?.err())
        {
            checked = Err(error);
        }
    });
    walk::each_expression(pattern, &mut |expression| {
        if let Expression::FunctionCall(Function::Custom(name), arguments) = expression
            && let [_, Expression::Literal(words)] = &arguments[..]
            && *name == CONTAINS
            && let Err(error) = parse(words, Dialect::Virtuoso)
        {
            checked = Err(error);
        }
    });
    checked
}

/// Replaces each search with a pattern that reads its hits and runs before the patterns around it.
pub fn take_all(pattern: &mut GraphPattern) -> Vec<TextSearch> {
    let mut taken = Vec::new();
    walk::inside_out(pattern, &mut |pattern| {
        let GraphPattern::Bgp { patterns } = pattern else {
            return;
        };
        let mut readers = Vec::new();
        patterns.retain(|pattern| {
            let Some(Ok(text_search)) = TextSearch::of(pattern) else {
                return true;
            };
            // The hit is the object, because the optimiser assumes that a subject is never a
            // literal.
            let name = Placeholder::Hits(taken.len()).name();
            readers.push(TriplePattern {
                subject: name.clone().into(),
                predicate: name.into(),
                object: pattern.subject.clone(),
            });
            taken.push(text_search);
            false
        });
        // Further searches only filter the rows that the first one produces.
        let mut readers = readers.into_iter().map(|reader| GraphPattern::Bgp {
            patterns: vec![reader],
        });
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
