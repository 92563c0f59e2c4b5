//! `REGEX`, `REPLACE` and `LIKE`.

use std::ops::Range;

use valise_system::budget;

use super::regex_syntax::translate;
use crate::{QueryError, Result};

/// The limit on a compiled expression. A Unicode class such as `\w` takes about 50 KB.
const MAX_BYTES: usize = 32 << 20;
const MAX_PATTERN_BYTES: usize = 64 << 10;
/// A back-reference needs backtracking, which only this count can stop.
const MAX_BACKTRACKING: usize = 1_000_000;

pub struct Regex {
    engine: Engine,
    /// Whether the flag `q` is set, which also makes a replacement plain text.
    is_literal: bool,
}

enum Engine {
    Linear(regex::Regex),
    Backtracking(fancy_regex::Regex),
}

/// A parsed replacement: pieces of text, each perhaps followed by a group.
pub struct Replacement(Vec<(String, Option<usize>)>);

impl Regex {
    /// The error says what is wrong with the expression.
    pub fn new(pattern: &str, flags: &str) -> Result<Self, String> {
        let too_large =
            || "it is too large; use smaller counts, or classes such as [a-z] for \\w".to_owned();
        if pattern.len() > MAX_PATTERN_BYTES {
            return Err(too_large());
        }
        let translation = translate(pattern, flags)?;
        let engine = match translation.has_back_references {
            true => fancy_regex::RegexBuilder::new(&translation.pattern)
                .backtrack_limit(MAX_BACKTRACKING)
                .delegate_size_limit(MAX_BYTES)
                .build()
                .map(Engine::Backtracking)
                .map_err(|error| error.to_string())?,
            false => match regex::RegexBuilder::new(&translation.pattern)
                .size_limit(MAX_BYTES)
                .build()
            {
                Err(regex::Error::CompiledTooBig(_)) => return Err(too_large()),
                built => Engine::Linear(built.map_err(|error| error.to_string())?),
            },
        };
        Ok(Self {
            engine,
            is_literal: flags.contains('q'),
        })
    }

    /// Compiles a pattern of Virtuoso's `LIKE`.
    pub fn like(pattern: &str) -> Result<Self, String> {
        let (mut translated, mut rest) = (String::from("^"), pattern.chars().peekable());
        let escaped = |character: char| {
            let mark = if r"\|.?*+(){}-[]^$".contains(character) {
                "\\"
            } else {
                ""
            };
            format!("{mark}{character}")
        };
        while let Some(character) = rest.next() {
            translated += &match character {
                '%' | '*' => ".*".to_owned(),
                '_' | '?' => ".".to_owned(),
                '[' => format!(
                    "[{}]",
                    String::from_iter(rest.by_ref().take_while(|next| *next != ']'))
                ),
                '\\' => escaped(rest.next().unwrap_or('\\')),
                other => escaped(other),
            };
        }
        Self::new(&(translated + "$"), "s")
    }

    #[inline]
    pub fn is_match(&self, text: &str) -> Result<bool> {
        match &self.engine {
            Engine::Linear(regex) => Ok(regex.is_match(text)),
            Engine::Backtracking(regex) => regex.is_match(text).map_err(too_slow),
        }
    }

    /// Checks that the expression can replace, and parses the replacement.
    pub fn replacement(&self, text: &str) -> Result<Replacement, String> {
        if self.is_match("").unwrap_or(false) {
            return Err(
                "it matches the empty text, which REPLACE does not allow; write + for *".to_owned(),
            );
        }
        let groups = match &self.engine {
            Engine::Linear(regex) => regex.captures_len(),
            Engine::Backtracking(regex) => regex.captures_len(),
        };
        let (mut pieces, mut piece, mut rest) =
            (Vec::new(), String::new(), text.chars().peekable());
        while let Some(character) = rest.next() {
            match character {
                '\\' if !self.is_literal => {
                    let escaped = rest.next_if(|next| "\\$".contains(*next));
                    piece.push(escaped.ok_or(r"in its replacement, write \\ for a backslash")?);
                }
                '$' if !self.is_literal => {
                    let digit = rest.next().and_then(|digit| digit.to_digit(10));
                    let mut group =
                        digit.ok_or(r"in its replacement, write \$ for a dollar sign")? as usize;
                    while let Some(digit) = rest.peek().and_then(|digit| digit.to_digit(10))
                        && group * 10 + (digit as usize) < groups
                    {
                        group = group * 10 + digit as usize;
                        rest.next();
                    }
                    pieces.push((std::mem::take(&mut piece), Some(group)));
                }
                other => piece.push(other),
            }
        }
        pieces.push((piece, None));
        Ok(Replacement(pieces))
    }

    pub fn replace(&self, text: &str, Replacement(pieces): &Replacement) -> Result<String> {
        let (mut result, mut copied) = (String::new(), 0);
        let mut append = |group: &dyn Fn(usize) -> Option<Range<usize>>| -> Result<()> {
            let whole = group(0).unwrap_or_default();
            result.push_str(&text[std::mem::replace(&mut copied, whole.end)..whole.start]);
            for (piece, number) in pieces {
                budget::tick()?;
                result.push_str(piece);
                result.push_str(&text[number.and_then(group).unwrap_or_default()]);
            }
            Ok(())
        };
        match &self.engine {
            Engine::Linear(regex) if pieces.len() == 1 => regex
                .find_iter(text)
                .try_for_each(|found| append(&|_| Some(found.range())))?,
            Engine::Linear(regex) => (regex.captures_iter(text))
                .try_for_each(|found| append(&|group| Some(found.get(group)?.range())))?,
            Engine::Backtracking(regex) => regex.captures_iter(text).try_for_each(|found| {
                let found = found.map_err(too_slow)?;
                append(&|group| Some(found.get(group)?.range()))
            })?,
        }
        Ok(result + &text[copied..])
    }
}

fn too_slow(_: fancy_regex::Error) -> QueryError {
    QueryError::Invalid(format!(
        "a regular expression with a back-reference is limited to {MAX_BACKTRACKING} steps for each text"
    ))
}
