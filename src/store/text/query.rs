//! Full-text queries: words, "phrases" and prefixes*, combined with AND, OR and NOT.

use std::iter::Peekable;
use std::vec;

use roaring::RoaringTreemap;

use super::tokenizer::{Word, words};

const MAX_PHRASES: usize = 32;
const MAX_QUERY_BYTES: usize = 1_000;
/// A shorter prefix would match too many words.
const MIN_PREFIX_BYTES: usize = 2;

pub struct Query {
    pub phrases: Vec<Phrase>,
    tree: Expression,
}

/// One or more consecutive words.
#[derive(Clone)]
pub struct Phrase {
    pub words: Vec<String>,
    /// Whether the last word is a prefix.
    pub is_prefix: bool,
}

enum Expression {
    /// An index into `Query::phrases`.
    Phrase(usize),
    Any(Vec<Expression>),
    All {
        wanted: Vec<Expression>,
        unwanted: Vec<Expression>,
    },
}

#[derive(PartialEq)]
enum Token {
    Phrase(usize),
    And,
    Or,
    Not,
    Open,
    Close,
}

type Tokens = Peekable<vec::IntoIter<Token>>;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Dialect {
    /// The search box's syntax. People type "war and peace", so operators must be in capitals.
    SearchBox,
    /// Virtuoso's syntax, in which operators are case-insensitive.
    Virtuoso,
}

impl Query {
    /// Parses a query, or returns a message for the user. Unclosed quotes and brackets close at the
    /// end.
    pub fn parse(text: &str, dialect: Dialect) -> Result<Self, String> {
        if text.len() > MAX_QUERY_BYTES {
            return Err(format!("a search is limited to {MAX_QUERY_BYTES} bytes"));
        }
        let (tokens, phrases) = tokenize(text, dialect)?;
        if phrases.len() > MAX_PHRASES {
            return Err(format!(
                "a search is limited to {MAX_PHRASES} words and phrases"
            ));
        }
        let tree = parse_or(&mut tokens.into_iter().peekable())?;
        Ok(Self { phrases, tree })
    }

    /// Evaluates the query, given the matches of each of its phrases in order.
    pub fn combine(&self, matches: &[RoaringTreemap]) -> RoaringTreemap {
        self.tree.combine(matches)
    }

    pub fn matches(&self, text: &str) -> bool {
        let words = words(text);
        let found = |phrase: &Phrase| RoaringTreemap::from_iter(phrase.is_in(&words).then_some(0));
        !self
            .combine(&Vec::from_iter(self.phrases.iter().map(found)))
            .is_empty()
    }

    /// Renders the query as a SPARQL expression. `condition` renders the text of each phrase.
    pub fn as_filter(&self, condition: &dyn Fn(&str) -> String) -> String {
        self.tree.as_filter(&|number| {
            let Phrase { words, is_prefix } = &self.phrases[number];
            condition(&format!(
                "'{}{}'",
                words.join(" "),
                if *is_prefix { "*" } else { "" }
            ))
        })
    }
}

impl Phrase {
    pub fn is_in(&self, words: &[Word]) -> bool {
        words
            .windows(self.words.len())
            .any(|window| self.matches_exactly(window))
    }

    /// Returns whether `words`, which must be as many as the phrase has, match it.
    pub fn matches_exactly(&self, words: &[Word]) -> bool {
        let mut pairs = self.words.iter().zip(words).rev().enumerate();
        pairs.all(
            |(from_end, (wanted, word))| match from_end == 0 && self.is_prefix {
                true => word.folded.starts_with(wanted),
                false => word.folded == *wanted,
            },
        )
    }
}

impl Expression {
    fn combine(&self, matches: &[RoaringTreemap]) -> RoaringTreemap {
        let each = |trees: &[Self]| Vec::from_iter(trees.iter().map(|tree| tree.combine(matches)));
        let union = |trees| roaring::MultiOps::union(each(trees));
        match self {
            Self::Phrase(number) => matches[*number].clone(),
            Self::Any(trees) => union(trees),
            Self::All { wanted, unwanted } => {
                roaring::MultiOps::intersection(each(wanted)) - union(unwanted)
            }
        }
    }

    fn as_filter(&self, condition: &dyn Fn(usize) -> String) -> String {
        let each =
            |trees: &[Self]| Vec::from_iter(trees.iter().map(|tree| tree.as_filter(condition)));
        let (parts, separator) = match self {
            Self::Phrase(number) => return condition(*number),
            Self::Any(trees) => (each(trees), "\n    || "),
            Self::All { wanted, unwanted } => {
                let unwanted = each(unwanted)
                    .into_iter()
                    .map(|filter| format!("!{filter}"));
                (
                    each(wanted).into_iter().chain(unwanted).collect(),
                    "\n    && ",
                )
            }
        };
        match &parts[..] {
            [only] => only.clone(),
            _ => format!("({})", parts.join(separator)),
        }
    }
}

fn tokenize(text: &str, dialect: Dialect) -> Result<(Vec<Token>, Vec<Phrase>), String> {
    let (mut tokens, mut phrases, mut rest) = (Vec::new(), Vec::new(), text.trim_start());
    let mut depth = 0;
    while let Some(first) = rest.chars().next() {
        let after = &rest[first.len_utf8()..];
        let closing = match first {
            '"' | '“' | '„' | '”' => Some(&['"', '”', '“'][..]),
            '\'' => Some(&['\''][..]),
            _ => None,
        };
        let piece;
        (piece, rest) = match closing {
            Some(closing) => after.split_once(closing).unwrap_or((after, "")),
            None if "()-".contains(first) => rest.split_at(1),
            None => {
                let end = rest.find(|character: char| {
                    character.is_whitespace() || "()\"".contains(character)
                });
                rest.split_at(end.unwrap_or(rest.len()))
            }
        };
        let operator = match dialect {
            _ if closing.is_some() => String::new(),
            Dialect::SearchBox => piece.to_owned(),
            Dialect::Virtuoso => piece.to_uppercase(),
        };
        tokens.extend(match operator.as_str() {
            "AND" => Some(Token::And),
            "OR" => Some(Token::Or),
            "NOT" => Some(Token::Not),
            "-" => rest
                .starts_with(|next: char| !next.is_whitespace())
                .then_some(Token::Not),
            "(" if depth < MAX_PHRASES => {
                depth += 1;
                Some(Token::Open)
            }
            ")" if depth > 0 => {
                depth -= 1;
                Some(Token::Close)
            }
            _ => phrase(piece, piece.ends_with('*') || rest.starts_with('*'))?.map(|phrase| {
                phrases.push(phrase);
                Token::Phrase(phrases.len() - 1)
            }),
        });
        rest = rest.trim_start();
    }
    Ok((tokens, phrases))
}

fn phrase(text: &str, is_prefix: bool) -> Result<Option<Phrase>, String> {
    let words = Vec::from_iter(words(text).into_iter().map(|word| word.folded));
    match words.last() {
        Some(last) if is_prefix && last.len() < MIN_PREFIX_BYTES => Err(format!(
            "a * needs at least {MIN_PREFIX_BYTES} letters before it"
        )),
        Some(_) => Ok(Some(Phrase { words, is_prefix })),
        None => Ok(None),
    }
}

fn parse_or(tokens: &mut Tokens) -> Result<Expression, String> {
    let mut trees = vec![parse_and(tokens)?];
    while tokens.next_if_eq(&Token::Or).is_some() {
        trees.push(parse_and(tokens)?);
    }
    Ok(Expression::Any(trees))
}

fn parse_and(tokens: &mut Tokens) -> Result<Expression, String> {
    let (mut wanted, mut unwanted, mut is_negated) = (Vec::new(), Vec::new(), false);
    while let Some(token) = tokens.next_if(|token| !matches!(token, Token::Or | Token::Close)) {
        let tree = match token {
            Token::Phrase(number) => Expression::Phrase(number),
            Token::Open => {
                let inner = parse_or(tokens)?;
                tokens.next();
                inner
            }
            _ => {
                is_negated |= token == Token::Not;
                continue;
            }
        };
        match std::mem::take(&mut is_negated) {
            true => unwanted.push(tree),
            false => wanted.push(tree),
        }
    }
    match (wanted.is_empty(), unwanted.is_empty()) {
        (false, _) => Ok(Expression::All { wanted, unwanted }),
        (true, false) => {
            Err("NOT and - only exclude results, so add a word to search for".to_owned())
        }
        (true, true) => Err("a search term is missing".to_owned()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn finds(query: &str, text: &str) -> bool {
        Query::parse(query, Dialect::SearchBox)
            .unwrap()
            .matches(text)
    }

    #[test]
    fn case_and_accents_do_not_count() {
        for (query, text) in [
            ("ete", "L’ÉTÉ"),
            ("été", "e\u{301}te\u{301}"),
            ("strasse", "Straße"),
            ("lodz", "Łódź"),
            ("οδος", "ΟΔΌΣ"),
            ("istanbul", "İstanbul"),
            ("office", "oﬃce"),
            ("harbour", "har\u{ad}bour"),
            ("東京", "ここは東京都です"),
            ("2031", "IMG_2031.jpg"),
        ] {
            assert!(finds(query, text), "{query} in {text}");
        }
        assert!(!finds("京東", "東京"));
        assert!(!finds("कम", "काम"));
    }

    #[test]
    fn phrases_prefixes_and_operators_combine() {
        let text = "High water at the old harbour, and no wind";
        for (query, expected) in [
            ("harbour high", true),
            ("\"high water\"", true),
            ("“water high”", false),
            ("'old harb*'", true),
            ("\"old harb\"*", true),
            ("harb", false),
            ("harb* AND NOT wind", false),
            ("harbour -rain", true),
            ("harbour - wind", true),
            ("rain OR wind", true),
            ("rain or wind", false),
            ("(rain OR wind) water", true),
            ("water -(rain OR wind", false),
            ("old-harbour)", true),
        ] {
            assert_eq!(finds(query, text), expected, "{query}");
        }
        assert!(
            Query::parse("rain or wind", Dialect::Virtuoso)
                .unwrap()
                .matches(text)
        );
        for query in [
            "",
            "?!",
            "-wind",
            "a*",
            "wind OR",
            &"(".repeat(999),
            &"a ".repeat(33),
        ] {
            assert!(Query::parse(query, Dialect::SearchBox).is_err(), "{query}");
        }
    }
}
