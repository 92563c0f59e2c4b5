//! Puts the parser's errors into words for the author of the query.

use spargebra::SparqlSyntaxError;

const EXCERPT: usize = 30;

pub fn explain(error: &SparqlSyntaxError, query: &str) -> String {
    let error = error.to_string();
    let Some((line, column, expected)) = parts(&error) else {
        return format!("the query has an error: {error}");
    };
    let text = query
        .split('\n')
        .nth(line.saturating_sub(1))
        .unwrap_or_default();
    let before = text.chars().take(column.saturating_sub(1));
    let excerpt: String = before.skip(column.saturating_sub(EXCERPT + 1)).collect();
    let after = match excerpt.trim() {
        "" => String::new(),
        excerpt => format!(", after `{excerpt}`"),
    };
    format!(
        "the query has an error at line {line}, column {column}{after}: {}",
        cause(expected)
    )
}

/// The line and the column that [`explain`] has named.
pub fn place_in(message: &str) -> Option<(usize, usize)> {
    let (line, rest) = message
        .strip_prefix("the query has an error at line ")?
        .split_once(", column ")?;
    Some((
        line.parse().ok()?,
        rest.split([',', ':']).next()?.parse().ok()?,
    ))
}

/// The parser says `error at 1:8: expected …`.
fn parts(error: &str) -> Option<(usize, usize, &str)> {
    let (place, expected) = error.strip_prefix("error at ")?.split_once(": expected ")?;
    let (line, column) = place.split_once(':')?;
    let expected = expected.strip_prefix("one of ").unwrap_or(expected);
    Some((line.parse().ok()?, column.parse().ok()?, expected))
}

/// Among keywords, signs and classes of characters, the parser lists its remarks in words.
fn cause(expected: &str) -> String {
    let items = expected.split(", ").filter(|item| !item.starts_with('['));
    let (remarks, tokens): (Vec<_>, Vec<_>) = items.partition(|item| item.contains(' '));
    match remarks.first() {
        Some(&"Prefix not found") => "the prefix is not declared; add a PREFIX line".to_owned(),
        Some(remark) => (*remark).to_owned(),
        None if tokens.is_empty() => "it cannot go on like this".to_owned(),
        None => format!("expected {}", tokens.join(", ")),
    }
}
