//! One word or phrase of a query, and how it matches a text that is not indexed.

use std::cell::OnceCell;
use std::ops::Range;

use super::tokenizer::{Word, words};
use super::variants::{self, Language};

/// A shorter prefix or suffix would match too many words.
const MIN_AFFIX_BYTES: usize = 2;
const HINT_CHARACTERS: usize = 4;

/// One or more consecutive words.
#[derive(Clone, Default)]
pub struct Phrase {
    pub words: Vec<String>,
    /// Whether more letters may follow the last word.
    pub is_prefix: bool,
    /// Whether more letters may precede the word, which is then the only one.
    pub is_suffix: bool,
    /// The [variants](super::variants) that match too.
    pub variants: Vec<String>,
    pub phone_prefix: Option<String>,
    /// A word that matches contains one of these, which is faster to check than its variants.
    hints: Vec<String>,
}

/// A text with its words.
pub struct Text<'a> {
    text: &'a str,
    words: Vec<Word>,
    /// The text that this one is an excerpt of, or itself.
    whole: &'a str,
    languages: &'a OnceCell<Vec<Language>>,
}

impl<'a> Text<'a> {
    pub fn new(text: &'a str, whole: &'a str, languages: &'a OnceCell<Vec<Language>>) -> Self {
        Self {
            text,
            words: words(text),
            whole,
            languages,
        }
    }
}

impl Phrase {
    /// Returns `None` if the text has no words. Unless it `is_exact`, a word also finds its variants.
    pub(super) fn parse(
        text: &str,
        is_prefix: bool,
        is_exact: bool,
    ) -> Result<Option<Self>, String> {
        let (found, is_suffix) = (words(text), text.starts_with('*'));
        let Some(last) = found.last() else {
            return Ok(None);
        };
        if (is_prefix || is_suffix) && last.folded.len() < MIN_AFFIX_BYTES {
            return Err(format!(
                "a * needs at least {MIN_AFFIX_BYTES} letters beside it"
            ));
        } else if is_suffix
            && found.len() > 1
            && found[0].folded.is_ascii()
            && text[1..].starts_with(char::is_alphanumeric)
        {
            return Err("a * at the start works only with a single word".to_owned());
        }
        let is_loose = !is_exact && !is_prefix && !is_suffix;
        let variants = match &found[..] {
            [word] if is_loose => variants::of_search_word(&text[word.range.clone()]),
            _ => Vec::new(),
        };
        // A stemmer may change the last letter that it keeps.
        let stems = variants
            .iter()
            .filter_map(|variant| Some(variant.split_once(':')?.1));
        let mut hints = Vec::from_iter(stems.map(|stem| {
            String::from_iter(
                stem.chars()
                    .take((stem.chars().count().max(2) - 1).min(HINT_CHARACTERS)),
            )
        }));
        hints.push(found[0].folded.clone());
        hints.sort();
        hints.dedup_by(|longer, shorter| longer.starts_with(&*shorter));
        Ok(Some(Self {
            is_prefix,
            is_suffix: is_suffix && found.len() == 1,
            variants,
            phone_prefix: variants::phone_prefix(text).filter(|_| is_loose),
            hints,
            words: found.into_iter().map(|word| word.folded).collect(),
        }))
    }

    pub fn is_in(&self, text: &str) -> bool {
        self.may_be_in(text)
            && self
                .find(&Text::new(text, text, &OnceCell::new()))
                .next()
                .is_some()
    }

    /// A quick test, which is false only if the phrase is surely not in the text.
    pub(super) fn may_be_in(&self, text: &str) -> bool {
        self.phone_prefix.is_some() || !text.is_ascii() || {
            let lower = text.to_ascii_lowercase();
            self.hints.iter().any(|hint| lower.contains(hint))
        }
    }

    /// Yields the byte range of each match.
    pub(super) fn find<'a>(&'a self, text: &'a Text<'_>) -> impl Iterator<Item = Range<usize>> {
        let windows = text.words.windows(self.words.len());
        let found = windows
            .filter(|window| self.has_words(window) || self.has_variant_of(&window[0], text));
        let numbers = self.phone_prefix.iter().flat_map(|prefix| {
            variants::phone_numbers(text.text).filter(move |(_, key)| key.starts_with(prefix))
        });
        found
            .map(|window| window[0].range.start..window[window.len() - 1].range.end)
            .chain(numbers.map(|(range, _)| range))
    }

    /// Returns whether a word fits the last one of the phrase.
    pub(super) fn ends_with(&self, word: &str) -> bool {
        let last = self.words.last().map_or("", String::as_str);
        match (self.is_prefix, self.is_suffix) {
            (true, true) => word.contains(last),
            (true, false) => word.starts_with(last),
            (false, true) => word.ends_with(last),
            (false, false) => word == last,
        }
    }

    fn has_words(&self, window: &[Word]) -> bool {
        window.split_last().is_some_and(|(last, before)| {
            self.ends_with(&last.folded)
                && before
                    .iter()
                    .zip(&self.words)
                    .all(|(word, wanted)| word.folded == *wanted)
        })
    }

    fn has_variant_of(&self, word: &Word, text: &Text<'_>) -> bool {
        let mut is_found = false;
        if !self.variants.is_empty() && self.hints.iter().any(|hint| word.folded.contains(hint)) {
            let languages = text
                .languages
                .get_or_init(|| variants::languages(text.whole));
            variants::of_word(&text.text[word.range.clone()], languages, &mut |variant| {
                is_found |= self.variants.iter().any(|wanted| wanted == variant)
            });
        }
        is_found
    }
}
