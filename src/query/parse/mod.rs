//! Parses SPARQL text into algebra that is safe to plan.

mod habits;
mod limits;
mod parameters;
mod service_text;
pub mod tokens;
pub mod walk;

use rustc_hash::{FxHashMap, FxHashSet};
use spargebra::algebra::{AggregateExpression, Expression, GraphPattern};
use spargebra::{GraphUpdateOperation, Query, SparqlParser, SparqlSyntaxError, Update};
use valise_rdf::{syntax_error, vocab};

pub use service_text::ServiceText;

use crate::{QueryError, Result, TextSearch};
use tokens::{Prologue, Tokens};

type Grammar<T> = fn(SparqlParser, &str) -> Result<T, SparqlSyntaxError>;

pub fn query(text: &str, base: &str) -> Result<Query> {
    query_with_prefixes(text, base, &[])
}

/// Parses a query that may use `prefixes` beside the usual ones without declaring them.
pub fn query_with_prefixes(text: &str, base: &str, prefixes: &[(&str, &str)]) -> Result<Query> {
    parse_query(text, base, prefixes, &[])
}

/// Parses a query, and binds the variables with the given names to terms in SPARQL's syntax.
pub fn query_with_values(text: &str, base: &str, values: &[(String, String)]) -> Result<Query> {
    parse_query(text, base, &[], values)
}

fn parse_query(
    text: &str,
    base: &str,
    prefixes: &[(&str, &str)],
    values: &[(String, String)],
) -> Result<Query> {
    let parser = vocab::query_parser(base).map_err(invalid)?;
    let parser = with_prefixes(parser, prefixes.iter().copied())?;
    let mut query = parse(text, base, |text| {
        parse_part(&parser, SparqlParser::parse_query, "", text)
    })?;
    parameters::bind(&mut query, text, base, values)?;
    check(walk::pattern_of(&mut query))?;
    if let Query::Select { pattern, .. } = &mut query {
        order_star(pattern, text);
    }
    Ok(query)
}

pub fn update(text: &str, base: &str) -> Result<Update> {
    let mut update = parse(text, base, |text| parse_operations(text, base))?;
    for operation in &mut update.operations {
        if let GraphUpdateOperation::DeleteInsert { pattern, .. } = operation {
            check(pattern)?;
        }
    }
    Ok(update)
}

fn parse<T>(text: &str, base: &str, parse: impl Fn(&str) -> Result<T>) -> Result<T> {
    let mut text = limits::guard(text).map_err(QueryError::Invalid)?;
    // Standard SPARQL is tried first, so that no rewriting can change its meaning.
    let parsed = parse(&text).or_else(|error| {
        let standard = habits::standardize(&text).map_err(QueryError::Invalid)?;
        text = limits::guard(&standard.ok_or(error)?).map_err(QueryError::Invalid)?;
        parse(&text)
    })?;
    service_text::marked(&text, base).map_or(Ok(parsed), |marked| parse(&marked))
}

/// The parser takes declarations only at the start, so an update is split before later ones.
fn parse_operations(text: &str, base: &str) -> Result<Update> {
    let (mut tokens, mut prologue, mut start) = (Tokens::of(text), Prologue::new(base), 0);
    let mut parser = vocab::query_parser(base).map_err(invalid)?;
    let mut update = Update {
        base_iri: None,
        operations: Vec::new(),
    };
    loop {
        let declared_before = (start > 0).then(|| prologue.base.clone());
        let end = end_of_part(&mut tokens.clone(), text);
        let part = &text[start..end];
        if let Some(base) = declared_before {
            let used = prologue
                .used_in(part)
                .into_iter()
                .map(|(prefix, iri)| (prefix.trim_end_matches(':'), iri));
            parser = with_prefixes(
                SparqlParser::new().with_base_iri(base).map_err(invalid)?,
                used.chain([("bif", "bif:")]),
            )?;
        }
        let Update {
            base_iri,
            operations,
        } = parse_part(&parser, SparqlParser::parse_update, &text[..start], part)?;
        update.base_iri = update.base_iri.or(base_iri);
        update.operations.extend(operations);
        if end == text.len() {
            return Ok(update);
        }
        while tokens
            .next()
            .is_some_and(|keyword| prologue.declare(keyword, &mut tokens))
        {}
        (start, tokens.last) = (end, end..end);
    }
}

/// Returns the end of the next `;` that a declaration follows, or else the end of the text.
fn end_of_part(tokens: &mut Tokens<'_>, text: &str) -> usize {
    while let Some(token) = tokens.next() {
        let end = tokens.last.end;
        if token == ";" && (tokens.take_if("PREFIX") || tokens.take_if("BASE")) {
            return end;
        }
    }
    text.len()
}

/// An error's position also counts the text `before` this part.
fn parse_part<T>(
    parser: &SparqlParser,
    grammar: Grammar<T>,
    before: &str,
    part: &str,
) -> Result<T> {
    let error_in = |text: &str| grammar(parser.clone(), text).err();
    grammar(parser.clone(), part).map_err(|error| {
        let blanks = before
            .chars()
            .map(|character| if character == '\n' { '\n' } else { ' ' });
        let text = String::from_iter(blanks) + part;
        let error = if before.is_empty() {
            error
        } else {
            error_in(&text).unwrap_or(error)
        };
        QueryError::Invalid(syntax_error::explain(&error, &text, error_in))
    })
}

fn with_prefixes<'p>(
    parser: SparqlParser,
    mut prefixes: impl Iterator<Item = (&'p str, &'p str)>,
) -> Result<SparqlParser> {
    prefixes
        .try_fold(parser, |parser, (prefix, iri)| {
            parser.with_prefix(prefix, iri)
        })
        .map_err(invalid)
}

fn invalid(error: impl ToString) -> QueryError {
    QueryError::Invalid(error.to_string())
}

fn check(pattern: &mut GraphPattern) -> Result<()> {
    let mut problem = None;
    walk::each_pattern(pattern, &mut |pattern, _| match pattern {
        GraphPattern::Bgp { patterns } if patterns.len() > limits::MAX_CHAIN => {
            problem = Some(limits::too_long_a_chain())
        }
        GraphPattern::Group { aggregates, .. } => {
            let results = FxHashSet::from_iter(aggregates.iter().map(|(result, _)| result.clone()));
            for (_, aggregate) in aggregates {
                if let AggregateExpression::FunctionCall { expr, .. } = aggregate {
                    walk::each_operand(expr, &mut |operand| {
                        if matches!(operand, Expression::Variable(variable) if results.contains(variable))
                        {
                            problem =
                                Some("an aggregate cannot hold another; use a subquery".to_owned());
                        }
                    });
                }
            }
        }
        _ => {}
    });
    problem.map_or_else(
        || TextSearch::all_in(pattern).map(drop),
        |problem| Err(QueryError::Invalid(problem)),
    )
}

/// Puts the columns of `SELECT *` in the order of the text. The parser sorts them by name.
fn order_star(pattern: &mut GraphPattern, mut text: &str) {
    let variables = match pattern {
        GraphPattern::Slice { inner, .. }
        | GraphPattern::Distinct { inner }
        | GraphPattern::Reduced { inner } => return order_star(inner, text),
        GraphPattern::Project { variables, .. } => variables,
        _ => return,
    };
    let (mut places, mut has_star, mut last) = (FxHashMap::default(), false, "");
    while !text.is_empty() {
        let token;
        (token, text) = text.split_at(limits::token_length(text));
        match token {
            "*" => has_star = true,
            "(" | "?" | "$" if !has_star => return,
            name if matches!(last, "?" | "$") => {
                let next = places.len();
                places.entry(name).or_insert(next);
            }
            _ => {}
        }
        last = token;
    }
    variables.sort_by_key(|variable| places.get(variable.as_str()).copied());
}
