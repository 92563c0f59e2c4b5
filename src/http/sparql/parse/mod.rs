//! Parses SPARQL text into algebra that is safe to evaluate.

pub mod limits;
pub mod pragmas;
pub mod tokens;
pub mod walk;

use spargebra::algebra::GraphPattern;
use spargebra::{GraphUpdateOperation, Query, SparqlParser, SparqlSyntaxError, Update};
use valise_rdf::{syntax_error, vocab};

use super::federation;
use super::rewrite::{full_text, order, replace_limit, workarounds};
use crate::exchange::{HttpError, Result};

pub fn query(text: &str, base: &str) -> Result<Query> {
    let mut query = parse(text, base, SparqlParser::parse_query)?;
    prepare(walk::pattern_of(&mut query))?;
    Ok(query)
}

pub fn update(text: &str, base: &str) -> Result<Update> {
    let mut update = parse(text, base, SparqlParser::parse_update)?;
    for operation in &mut update.operations {
        if let GraphUpdateOperation::DeleteInsert { pattern, .. } = operation {
            prepare(pattern)?;
        }
    }
    Ok(update)
}

fn parse<T>(
    text: &str,
    base: &str,
    grammar: fn(SparqlParser, &str) -> Result<T, SparqlSyntaxError>,
) -> Result<T> {
    let text = limits::guard(text).map_err(HttpError::bad_request)?;
    let parser = vocab::query_parser(base).map_err(HttpError::internal)?;
    let parse = |text: &str| grammar(parser.clone(), text);
    let explained = |error| {
        HttpError::bad_request(syntax_error::explain(&error, &text, |text| {
            parse(text).err()
        }))
    };
    let parsed = parse(&text).map_err(explained)?;
    match federation::marked(&text, base) {
        Some(marked) => parse(&marked).map_err(|error| HttpError::bad_request(error.to_string())),
        None => Ok(parsed),
    }
}

fn prepare(pattern: &mut GraphPattern) -> Result<()> {
    let mut error = None;
    walk::each_pattern(pattern, &mut |pattern, _| {
        let GraphPattern::Bgp { patterns } = pattern else {
            return;
        };
        if patterns.len() > limits::MAX_CHAIN {
            error = Some(HttpError::bad_request(limits::too_long_a_chain()));
        }
    });
    full_text::check(pattern)?;
    replace_limit::bound(pattern);
    workarounds::apply(pattern);
    order::make_total(pattern);
    error.map_or(Ok(()), Err)
}
