//! Full-text queries: words, "phrases", prefixes* and *suffixes, combined with AND, OR and NOT.

use std::iter::Peekable;
use std::vec;

use roaring::RoaringTreemap;

use super::{Phrase, variants};

const MAX_PHRASES: usize = 32;
const MAX_QUERY_BYTES: usize = 1_000;

pub struct Query {
    pub phrases: Vec<Phrase>,
    tree: Expression,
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
    /// Virtuoso's syntax, in which operators are case-insensitive, and every word is exact.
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
        self.holds(|number| self.phrases[number].is_in(text))
    }

    /// Evaluates the query for one thing, given whether it has the phrase with each index.
    pub fn holds(&self, has_phrase: impl Fn(usize) -> bool) -> bool {
        self.tree.holds(&has_phrase)
    }

    /// Lets each word match as the start of a longer one too.
    pub fn with_prefixes(mut self) -> Self {
        self.phrases
            .iter_mut()
            .for_each(|phrase| phrase.is_prefix |= !phrase.variants.is_empty());
        self
    }

    /// Renders the query as a SPARQL expression. `condition` renders the text of each phrase.
    pub fn as_filter(&self, condition: &dyn Fn(&str) -> String) -> String {
        self.tree.as_filter(&|number| {
            let (phrase, star) = (
                &self.phrases[number],
                |is_open| if is_open { "*" } else { "" },
            );
            condition(&format!(
                "'{}{}{}'",
                star(phrase.is_suffix),
                phrase.words.join(" "),
                star(phrase.is_prefix)
            ))
        })
    }
}

impl Expression {
    fn holds(&self, has_phrase: &dyn Fn(usize) -> bool) -> bool {
        let holds = |tree: &Self| tree.holds(has_phrase);
        match self {
            Self::Phrase(number) => has_phrase(*number),
            Self::Any(trees) => trees.iter().any(holds),
            Self::All { wanted, unwanted } => {
                wanted.iter().all(holds) && !unwanted.iter().any(holds)
            }
        }
    }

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
            // In `'90s`, it is an apostrophe.
            '\'' if dialect == Dialect::Virtuoso || is_closed(after) => Some(&['\''][..]),
            _ => None,
        };
        let piece;
        (piece, rest) = match closing {
            Some(closing) => after.split_once(closing).unwrap_or((after, "")),
            None if dialect == Dialect::SearchBox
                && let Some(length) = spaced_phone_number(rest) =>
            {
                rest.split_at(length)
            }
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
            _ => Phrase::parse(
                piece,
                piece.ends_with('*') || rest.starts_with('*'),
                closing.is_some() || dialect == Dialect::Virtuoso,
            )?
            .map(|phrase| {
                phrases.push(phrase);
                Token::Phrase(phrases.len() - 1)
            }),
        });
        rest = rest.trim_start();
    }
    Ok((tokens, phrases))
}

/// Returns the length of a phone number at the start, if its `+`, `0` or bracket shows it to be one.
fn spaced_phone_number(rest: &str) -> Option<usize> {
    let digits = rest
        .strip_prefix(['+', '('])
        .or(rest.starts_with('0').then_some(rest))?;
    let at_start = variants::phone_numbers(digits).take_while(|(range, _)| range.start == 0);
    let (range, _) = at_start.last()?;
    let length = rest.len() - digits.len() + range.end;
    let is_balanced = rest[..length].matches('(').count() == rest[..length].matches(')').count();
    (is_balanced && !rest[length..].starts_with(|next: char| next.is_alphanumeric() || next == '*'))
        .then_some(length)
}

/// Returns whether a single quote follows that ends a word.
fn is_closed(after: &str) -> bool {
    after.split_once('\'').is_some_and(|(quoted, rest)| {
        !quoted.ends_with(' ') && !rest.starts_with(char::is_alphanumeric)
    })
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
    fn a_word_finds_its_variants_unless_it_is_quoted() {
        for (query, text) in [
            ("invoice", "These are the invoices that we paid"),
            (
                "rechnung",
                "Die Rechnungen für das Haus sind noch nicht bezahlt worden",
            ),
            ("счёт", "оплата счетов"),
            ("كتاب", "الكتاب"),
            ("کتاب", "كتاب‌ها"),
            ("부산", "우리는 부산에서 만났다"),
            ("고양이", "고양이가 잔다"),
            ("returns", "TaxReturn2025.pdf"),
            ("2025", "TaxReturn2025.pdf"),
            ("taxreturn", "TaxReturn2025.pdf"),
            ("parser", "XMLParser"),
            ("020 7946 0958", "Call +44 (0)20 7946-0958 today"),
            ("+442079460958", "020 7946 0958"),
            ("02079460444", "020 7946 0333 / 020 7946 0444 (9-17)"),
            ("02079460333", "020 7946 0333 / 020 7946 0444 (9-17)"),
        ] {
            assert!(finds(query, text), "{query} in {text}");
            assert!(
                !finds(&format!("\"{query}\""), text),
                "quoted {query} in {text}"
            );
        }
        assert!(!finds("2025", "e3b0c2025fc1c149"));
        assert!(finds("*rechnung", "Stromrechnung") && !finds("*rechnung", "Rechnungshof"));
        assert!(finds("'90s boiler", "a boiler from the '90s"));
        assert!(finds("2023 2024", "from 2024 back to 2023"));
    }

    #[test]
    fn a_snippet_shows_each_word() {
        let text = format!(
            "The boilers. {}A warranty. {}",
            "Other news. ".repeat(900),
            "More. ".repeat(90)
        );
        let snippet = Query::parse("warranty boiler", Dialect::SearchBox)
            .unwrap()
            .snippet(&text)
            .unwrap();
        let marked = snippet
            .iter()
            .filter(|piece| piece.1)
            .map(|piece| piece.0.as_str());
        assert_eq!(Vec::from_iter(marked), ["boilers", "warranty"]);
        assert!(snippet.iter().map(|piece| piece.0.len()).sum::<usize>() < 300);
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
