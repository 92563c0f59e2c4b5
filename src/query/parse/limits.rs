//! Rejects a query that would overflow the parser's stack or take too long to parse. The parser
//! cannot be interrupted, so the text is checked first.

use std::fmt::Write;

const MAX_NESTING: usize = 200;
/// The limit on a flat chain, such as of `UNION` or `+`. Each link adds a level to the parsed tree.
pub const MAX_CHAIN: usize = 2_000;
/// The parser reads the arguments of these twice, so nesting them doubles its work each time.
const READ_TWICE: [&str; 4] = ["SUBSTR", "REGEX", "REPLACE", "GROUP_CONCAT"];
const CHAIN_WORDS: [&str; 3] = ["BIND", "FILTER", "AS"];
const MAX_BYTES_READ: u64 = 1 << 26;

/// The state within one open bracket.
#[derive(Default)]
struct Level {
    is_parenthesis: bool,
    /// Whether this is the body of `INSERT DATA` or `DELETE DATA`, where graphs form a list and not
    /// a chain.
    is_data: bool,
    links: usize,
    /// The longest chain in any nested bracket.
    within: usize,
    doublings: u32,
}

/// Checks the limits, and returns equivalent text that is safe to parse.
pub fn guard(query: &str) -> Result<String, String> {
    let mut guarded = String::with_capacity(query.len());
    let (mut level, mut outer) = (Level::default(), Vec::new());
    let (mut rest, mut doublings, mut bytes_read) = (query, 0_u32, 0_u64);
    let (mut last_words, mut open_triples) = ([""; 2], 0_usize);
    while !rest.is_empty() {
        let token;
        (token, rest) = rest.split_at(token_length(rest));
        let is_one_of =
            |tokens: &[&str]| tokens.iter().any(|word| token.eq_ignore_ascii_case(word));
        match token {
            "(" | "[" | "{" | "{|" => {
                level.links += usize::from(token == "{" && !level.is_data);
                let doublings = level.doublings + std::mem::take(&mut doublings);
                let inner = Level {
                    is_parenthesis: token == "(",
                    is_data: outer.is_empty() && opens_data(last_words),
                    doublings,
                    ..Level::default()
                };
                outer.push(std::mem::replace(&mut level, inner));
            }
            ")" | "]" | "}" | "|}" => {
                let chain = level.links + level.within;
                level = outer.pop().unwrap_or_default();
                level.within = level.within.max(chain);
            }
            "<<" => open_triples += 1,
            ">>" => open_triples = open_triples.saturating_sub(1),
            "+" | "-" if level.is_parenthesis => level.links += 1,
            "*" | "/" | "||" | "|" | "&&" => (level.links, doublings) = (level.links + 1, 0),
            // Each operation of an update is a separate tree.
            ";" if outer.is_empty() => level = Level::default(),
            "!" => doublings += 1,
            _ if is_one_of(&READ_TWICE) => doublings += 1,
            _ if is_one_of(&CHAIN_WORDS) => level.links += 1,
            _ => {}
        }
        if !token.trim().is_empty() {
            last_words = [last_words[1], token];
        }
        let times_read = 1_u64 << (level.doublings + doublings).min(32);
        bytes_read += token.len() as u64 * times_read;
        if outer.len() + open_triples > MAX_NESTING {
            return Err(format!(
                "a query is limited to {MAX_NESTING} levels of nesting"
            ));
        } else if level.links + level.within > MAX_CHAIN {
            return Err(too_long_a_chain());
        } else if bytes_read > MAX_BYTES_READ {
            return Err(
                "the query exceeds the limit on nesting SUBSTR, REGEX, REPLACE, \
                        GROUP_CONCAT and !; split the expression with BIND"
                    .to_owned(),
            );
        }
        match token.starts_with('<') && level.is_parenthesis {
            true => push_iri(token, &mut guarded),
            false => guarded.push_str(token),
        }
    }
    Ok(guarded)
}

fn opens_data([verb, word]: [&str; 2]) -> bool {
    let is = str::eq_ignore_ascii_case;
    is(word, "DATA") && (is(verb, "INSERT") || is(verb, "DELETE"))
}

pub fn too_long_a_chain() -> String {
    format!(
        "a query is limited to {MAX_CHAIN} patterns or operators in a chain; put long lists in VALUES"
    )
}

/// Appends an IRI with its brackets and quotes escaped. The parser also tries `<` as "less than",
/// and would then meet brackets and quotes that were not counted here. Escaping them rules out that
/// reading, as does a `//` before them.
fn push_iri(iri: &str, guarded: &mut String) {
    let (start, end) = iri.split_at(iri.find("//").unwrap_or(iri.len()));
    for character in start.chars() {
        match character {
            '(' | ')' | '[' | ']' | '\'' | '#' | '!' => {
                write!(guarded, "\\u{:04X}", u32::from(character)).unwrap_or_default();
            }
            other => guarded.push(other),
        }
    }
    guarded.push_str(end);
}

pub fn token_length(text: &str) -> usize {
    let until = |stop: &dyn Fn(char) -> bool| text.find(stop).unwrap_or(text.len());
    match text.as_bytes() {
        [b'#', ..] => until(&|c| c == '\n' || c == '\r'),
        [b'"', b'"', b'"', ..] | [b'\'', b'\'', b'\'', ..] => string_length(text, &text[..3]),
        [b'"' | b'\'', ..] => string_length(text, &text[..1]),
        [b'<', b'<', ..] if iri_length(&text[1..]).is_none() => 2,
        [b'<', ..] => iri_length(text).unwrap_or(1),
        [b'>', b'>', ..] | [b'{', b'|', ..] | [b'|', b'}', ..] => 2,
        [b'|', b'|', ..] | [b'&', b'&', ..] | [b'!', b'=', ..] => 2,
        _ => word_length(text).max(1),
    }
}

fn iri_length(text: &str) -> Option<usize> {
    let end = 1 + text[1..].find(|c| c <= ' ' || "<>\"{}|^`".contains(c))?;
    text[end..].starts_with('>').then_some(end + 1)
}

fn string_length(text: &str, quotes: &str) -> usize {
    let mut at = quotes.len();
    while let Some(rest) = text.as_bytes().get(at..).filter(|rest| !rest.is_empty()) {
        if rest.starts_with(quotes.as_bytes()) {
            return at + quotes.len();
        }
        at += if rest[0] == b'\\' { 2 } else { 1 };
    }
    text.len()
}

/// Returns the length of a keyword, a number or a name, which may contain escapes.
fn word_length(text: &str) -> usize {
    let mut escaped = false;
    let ends = |c: char| {
        let in_word = escaped || !c.is_ascii() || c.is_ascii_alphanumeric() || "_\\".contains(c);
        escaped = !escaped && c == '\\';
        !in_word
    };
    text.find(ends).unwrap_or(text.len())
}
