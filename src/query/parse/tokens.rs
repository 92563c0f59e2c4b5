//! A simple tokenizer, for preprocessing a query before it is parsed.

use std::collections::BTreeMap;
use std::ops::Range;

use oxiri::Iri;
use valise_rdf::vocab::{FUNCTION_PREFIXES, PREFIXES};

use super::limits::token_length;

/// An iterator over tokens: strings, IRIs, punctuation marks, and the words between them.
#[derive(Clone)]
pub struct Tokens<'a> {
    text: &'a str,
    /// The byte range of the last token.
    pub last: Range<usize>,
}

/// What `BASE` and `PREFIX` have declared so far.
pub struct Prologue {
    pub base: String,
    /// The declared IRIs, keyed by prefix including the colon.
    pub prefixes: BTreeMap<String, String>,
}

impl<'a> Tokens<'a> {
    pub fn of(text: &'a str) -> Self {
        Self { text, last: 0..0 }
    }

    /// Consumes the next token if it equals `wanted`, ignoring case.
    pub fn take_if(&mut self, wanted: &str) -> bool {
        let mut further = self.clone();
        let is_next = further
            .next()
            .is_some_and(|word| word.eq_ignore_ascii_case(wanted));
        if is_next {
            *self = further;
        }
        is_next
    }
}

impl<'a> Iterator for Tokens<'a> {
    type Item = &'a str;

    fn next(&mut self) -> Option<&'a str> {
        let mut at = self.last.end;
        loop {
            let rest = self.text[at..].trim_start();
            let mut escaped = false;
            let ends_word = |c: char| {
                let ends = c.is_whitespace() || (!escaped && "\"'<#,;{}()".contains(c));
                escaped = !escaped && c == '\\';
                ends
            };
            let length = match rest.find(ends_word).unwrap_or(rest.len()) {
                0 if rest.is_empty() => return None,
                0 if rest.starts_with('{') => 1,
                0 => token_length(rest),
                length => length,
            };
            let start = self.text.len() - rest.len();
            at = start + length;
            if !rest.starts_with('#') {
                self.last = start..at;
                return Some(&rest[..length]);
            }
        }
    }
}

impl Prologue {
    pub fn new(base: &str) -> Self {
        let usual = PREFIXES
            .iter()
            .chain(FUNCTION_PREFIXES)
            .filter(|(prefix, _)| *prefix != "bif");
        Self {
            base: base.to_owned(),
            prefixes: usual
                .map(|(prefix, iri)| (format!("{prefix}:"), (*iri).to_owned()))
                .collect(),
        }
    }

    /// Reads a declaration, and returns whether `keyword` started one. Malformed ones are left for
    /// the parser to report.
    pub fn declare(&mut self, keyword: &str, tokens: &mut Tokens<'_>) -> bool {
        let prefix = match keyword.to_ascii_uppercase().as_str() {
            "BASE" => None,
            "PREFIX" => tokens.next(),
            _ => return false,
        };
        let iri = tokens.next().unwrap_or_default().trim_matches(['<', '>']);
        let iri = resolved(&self.base, iri).unwrap_or_else(|| iri.to_owned());
        match prefix {
            Some(prefix) => drop(self.prefixes.insert(prefix.to_owned(), iri)),
            None => self.base = iri,
        }
        true
    }

    /// Returns the prefixes that a text may use, with their IRIs.
    pub fn used_in(&self, text: &str) -> BTreeMap<&str, &str> {
        let before_colons = Tokens::of(text).flat_map(|word| word.split_inclusive(':'));
        // In a path or a datatype, other punctuation comes directly before the prefix.
        let in_name = |c: char| c.is_alphanumeric() || !c.is_ascii() || "_-.:".contains(c);
        let used = before_colons.flat_map(|word| {
            let name = word.rsplit(|c| !in_name(c)).next().unwrap_or_default();
            [name, name.rsplit(['.', '-']).next().unwrap_or_default()]
        });
        let declared = used.filter_map(|prefix| self.prefixes.get_key_value(prefix));
        declared
            .map(|(prefix, iri)| (prefix.as_str(), iri.as_str()))
            .collect()
    }

    /// Expands a prefixed name, or returns `None` if its prefix is not declared.
    pub fn expand(&self, name: &str) -> Option<String> {
        let (prefix, local) = name.split_at(name.find(':')? + 1);
        Some(format!(
            "{}{}",
            self.prefixes.get(prefix)?,
            local.replace('\\', "")
        ))
    }
}

pub fn resolved(base: &str, iri: &str) -> Option<String> {
    Some(Iri::parse(base).ok()?.resolve(iri).ok()?.into_inner())
}
