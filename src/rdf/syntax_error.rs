//! Turns SPARQL parser errors into messages for the author of the query.

use spargebra::SparqlSyntaxError;

const EXCERPT_CHARS: usize = 30;
/// Replaces each space when a query is parsed again. It is longer than any keyword.
const PADDING: &str = "                    ";
/// A longer query is not parsed a second time.
const MAX_PADDED_BYTES: usize = 256 << 10;

pub fn explain(
    error: &SparqlSyntaxError,
    query: &str,
    parse: impl FnOnce(&str) -> Option<SparqlSyntaxError>,
) -> String {
    let error = error.to_string();
    let Some((line, column, expected)) = split_error(&error) else {
        return format!("the query has an error: {error}");
    };
    let (line, column, cause) = match prose_message(expected) {
        Some(prose_message) => (line, column, prose_message),
        None => {
            unexpected_word(query, parse).unwrap_or((line, column, "unexpected text".to_owned()))
        }
    };
    let text = query
        .split('\n')
        .nth(line.saturating_sub(1))
        .unwrap_or_default();
    let before = text.chars().take(column.saturating_sub(1));
    let excerpt: String = before
        .skip(column.saturating_sub(EXCERPT_CHARS + 1))
        .collect();
    let after = match excerpt.trim() {
        "" => String::new(),
        excerpt => format!(", after `{excerpt}`"),
    };
    format!("the query has an error at line {line}, column {column}{after}: {cause}")
}

/// Finds the word that caused a syntax error. The parser reads a keyword's length ahead before it
/// compares, so it reports a position some words too late. With the words padded far apart, the
/// position falls in the gap after the right word.
fn unexpected_word(
    query: &str,
    parse: impl FnOnce(&str) -> Option<SparqlSyntaxError>,
) -> Option<(usize, usize, String)> {
    let is_gap = |character: char| " \t\r".contains(character);
    let query = Some(query).filter(|query| query.len() <= MAX_PADDED_BYTES)?;
    let lines = query
        .split('\n')
        .map(|line| line.replace(is_gap, PADDING) + PADDING);
    let (line, column, is_in_string) =
        split_error(&parse(&Vec::from_iter(lines).join("\n"))?.to_string())
            .map(|(line, column, expected)| (line, column, expected.contains(r#""\\u""#)))?;
    let text = query.split('\n').nth(line.checked_sub(1)?)?;
    let (mut padded, mut start, mut found) = (1, 1, None);
    for word in text.split(is_gap) {
        if padded <= column && !word.is_empty() {
            found = Some((start, word));
        }
        padded += word.chars().count() + PADDING.len();
        start += word.chars().count() + 1;
    }
    Some(match found.filter(|_| column < padded) {
        Some((start, word)) => {
            let word = String::from_iter(word.chars().take(EXCERPT_CHARS));
            (line, start, format!("`{word}` is not expected here"))
        }
        None if is_in_string => (line, start - 1, "a string is not closed".to_owned()),
        None => (line, start - 1, "it ends too soon".to_owned()),
    })
}

/// Extracts the line and column from a message that [`explain`] produced.
pub fn position_in(message: &str) -> Option<(usize, usize)> {
    let (line, rest) = message
        .strip_prefix("the query has an error at line ")?
        .split_once(", column ")?;
    Some((
        line.parse().ok()?,
        rest.split([',', ':']).next()?.parse().ok()?,
    ))
}

/// Splits a parser error of the form `error at 1:8: expected …`.
fn split_error(error: &str) -> Option<(usize, usize, &str)> {
    let (place, expected) = error.strip_prefix("error at ")?.split_once(": expected ")?;
    let (line, column) = place.split_once(':')?;
    let expected = expected.strip_prefix("one of ").unwrap_or(expected);
    Some((line.parse().ok()?, column.parse().ok()?, expected))
}

/// Finds a prose message in the parser's list of expected keywords, symbols and character classes.
fn prose_message(expected: &str) -> Option<String> {
    let mut items = expected
        .split(", ")
        .filter(|item| !item.starts_with(['[', '"']));
    Some(match items.find(|item| item.contains(' '))? {
        "Prefix not found" => "the prefix is not declared; add a PREFIX line".to_owned(),
        prose_message => prose_message.to_owned(),
    })
}
