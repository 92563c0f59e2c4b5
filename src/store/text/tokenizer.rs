//! Splits text into words, and folds away their case and accents.

use std::ops::Range;

use tantivy::tokenizer::{AsciiFoldingFilter, TextAnalyzer, Token, TokenStream, Tokenizer};
use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;

/// Longer words are truncated to this many bytes.
const MAX_WORD_BYTES: usize = 64;

pub struct Word {
    pub folded: String,
    /// The word's byte range in the text.
    pub range: Range<usize>,
}

pub fn analyzer() -> TextAnalyzer {
    TextAnalyzer::builder(WordTokenizer)
        .filter(AsciiFoldingFilter)
        .build()
}

/// Visits the words until `visit` returns false.
pub fn each_word(text: &str, mut visit: impl FnMut(Word) -> bool) {
    let mut analyzer = analyzer();
    let mut tokens = analyzer.token_stream(text);
    while let Some(token) = tokens.next() {
        let (folded, range) = (token.text.clone(), token.offset_from..token.offset_to);
        if !visit(Word { folded, range }) {
            break;
        }
    }
}

pub fn words(text: &str) -> Vec<Word> {
    let mut words = Vec::new();
    each_word(text, |word| {
        words.push(word);
        true
    });
    words
}

/// Folds a text that is one word.
pub fn fold_word(word: &str) -> String {
    match word.is_ascii() {
        true => word[..word.len().min(MAX_WORD_BYTES)].to_ascii_lowercase(),
        false => words(word).into_iter().map(|word| word.folded).collect(),
    }
}

/// Returns a text's words in a form that sorts without regard to case and accents.
pub fn sort_key(text: &str) -> String {
    Vec::from_iter(words(text).into_iter().map(|word| word.folded)).join(" ")
}

#[derive(Clone)]
struct WordTokenizer;

struct WordStream<'a> {
    text: &'a str,
    token: Token,
}

impl Tokenizer for WordTokenizer {
    type TokenStream<'a> = WordStream<'a>;

    fn token_stream<'a>(&'a mut self, text: &'a str) -> WordStream<'a> {
        let token = Token::default();
        WordStream { text, token }
    }
}

impl TokenStream for WordStream<'_> {
    fn advance(&mut self) -> bool {
        let token = &mut self.token;
        let mut rest = self.text[token.offset_to..].char_indices();
        let Some((start, first)) = rest.find(|(_, character)| character.is_alphanumeric()) else {
            return false;
        };
        let continues_word = |character: char| match character.is_ascii() {
            true => character.is_ascii_alphanumeric() && !is_single_character_word(first),
            false if is_combining_mark(character) || IGNORED.contains(&character) => true,
            false => {
                character.is_alphanumeric()
                    && !is_single_character_word(character)
                    && !is_single_character_word(first)
            }
        };
        let end = rest.find(|(_, character)| !continues_word(*character));
        token.offset_from = token.offset_to + start;
        token.offset_to = end.map_or(self.text.len(), |(end, _)| token.offset_to + end);
        token.position = token.position.wrapping_add(1);
        fold(
            &self.text[token.offset_from..token.offset_to],
            &mut token.text,
        );
        true
    }

    fn token(&self) -> &Token {
        &self.token
    }

    fn token_mut(&mut self) -> &mut Token {
        &mut self.token
    }
}

/// The soft hyphen, the Arabic stroke that stretches a word, and the marks that keep letters apart or join them.
const IGNORED: [char; 4] = ['\u{ad}', '\u{640}', NON_JOINER, '\u{200d}'];
pub const NON_JOINER: char = '\u{200c}';

/// Returns whether a character is a token by itself. Chinese, Japanese and Thai are written without
/// spaces, so a run of their characters is matched as a phrase.
fn is_single_character_word(character: char) -> bool {
    matches!(character,
        '\u{e00}'..='\u{eff}' | '\u{3040}'..='\u{30ff}' | '\u{3400}'..='\u{9fff}'
        | '\u{f900}'..='\u{faff}' | '\u{ff66}'..='\u{ff9d}' | '\u{20000}'..='\u{3ffff}')
}

fn fold(word: &str, folded: &mut String) {
    // Drop accents, and Hebrew and Arabic vowel points. Marks in other scripts act as letters.
    let is_accent = |character: char| {
        is_combining_mark(character) && ('\u{300}'..='\u{6ff}').contains(&character)
    };
    let is_kept = |character: &char| !IGNORED.contains(character) && !is_accent(*character);
    folded.clear();
    if word.is_ascii() {
        folded.push_str(word);
        folded.make_ascii_lowercase();
    } else {
        let letters = word.nfkd().flat_map(char::to_lowercase).filter(is_kept);
        folded.extend(letters.map(usual_form));
    }
    folded.truncate(folded.floor_char_boundary(MAX_WORD_BYTES));
}

/// Unites the forms of a letter or digit, which differ by position or between Arabic and Persian.
fn usual_form(letter: char) -> char {
    match letter {
        'ς' => 'σ',
        'ی' | 'ى' | 'ے' => 'ي',
        'ک' => 'ك',
        'ة' | 'ە' | 'ہ' => 'ه',
        'ٱ' => 'ا',
        '٠'..='٩' | '۰'..='۹' => char::from(b'0' + (letter as u8 & 0xF)),
        _ => letter,
    }
}
