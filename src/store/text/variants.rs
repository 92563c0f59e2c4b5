//! The other forms under which a word is found: its stem, its parts, and a phone number's digits.
//!
//! A stem is marked with its language. A text has the stems of its own language, and a search, whose
//! language is unknown, looks for those of each.

use std::ops::Range;

use rust_stemmers::{Algorithm, Stemmer};
use whatlang::Lang;

use super::tokenizer::{NON_JOINER, each_word, fold_word};

/// The languages in Latin script. In other scripts, the script tells the language.
const LANGUAGES: &[(Lang, Algorithm)] = &[
    (Lang::Eng, Algorithm::English),
    (Lang::Dan, Algorithm::Danish),
    (Lang::Deu, Algorithm::German),
    (Lang::Fin, Algorithm::Finnish),
    (Lang::Fra, Algorithm::French),
    (Lang::Hun, Algorithm::Hungarian),
    (Lang::Ita, Algorithm::Italian),
    (Lang::Nld, Algorithm::Dutch),
    (Lang::Nob, Algorithm::Norwegian),
    (Lang::Por, Algorithm::Portuguese),
    (Lang::Ron, Algorithm::Romanian),
    (Lang::Spa, Algorithm::Spanish),
    (Lang::Swe, Algorithm::Swedish),
    (Lang::Tur, Algorithm::Turkish),
];
/// The language is detected from the middle of a text, and only if that has several words.
const SAMPLE_BYTES: usize = 1_500;
const MIN_SAMPLE_BYTES: usize = 16;
const MAX_STEMMED_BYTES: usize = 48;
/// A word with more parts is a hash or a key.
const MAX_PARTS: usize = 8;
/// Korean particles and forms of the copula, which follow a noun without a space. The longest come first.
const PARTICLES: &str = "에서부터 으로부터 이었다 입니다 에서는 에서도 에서의 으로는 으로도 으로서 으로써 에게서 에게는 이라는 이라고 까지는 로부터 \
    에서 에게 한테 께서 으로 부터 까지 보다 처럼 마다 조차 밖에 이다 이며 이고 이나 이랑 하고 에는 에도 와의 과의 로는 로서 로써 라는 였다 \
    은 는 이 가 을 를 의 에 와 과 도 만 로 께 랑";
const PHONE_DIGITS: std::ops::RangeInclusive<usize> = 7..=15;
/// A number is compared by its last digits, so that it is found with or without its country's code.
const COMPARED_DIGITS: usize = 9;

pub type Language = (Lang, Algorithm);

/// Returns the languages by which a text is stemmed. English joins a doubtful one.
pub fn languages(text: &str) -> Vec<Language> {
    let start = text.floor_char_boundary(text.len().saturating_sub(SAMPLE_BYTES) / 2);
    let sample = &text[start..text.floor_char_boundary(start + SAMPLE_BYTES)];
    let has_words = sample.len() >= MIN_SAMPLE_BYTES && sample.contains([' ', '\n']);
    let detected = has_words.then(|| whatlang::detect(sample)).flatten();
    let is_sure = detected
        .as_ref()
        .is_some_and(|found| found.is_reliable() && found.script() == whatlang::Script::Latin);
    let is_used = |(language, _): &&Language| {
        detected
            .as_ref()
            .is_some_and(|found| found.lang() == *language)
            || (*language == Lang::Eng && !is_sure)
    };
    LANGUAGES.iter().filter(is_used).copied().collect()
}

/// Returns all the variants in a text, separated by spaces.
pub fn of_text(text: &str) -> String {
    let (languages, mut all) = (languages(text), String::new());
    let mut push = |variant: &str| all.extend([variant, " "]);
    each_word(text, |word| {
        of_word(&text[word.range], &languages, &mut push);
        true
    });
    phone_numbers(text).for_each(|(_, key)| push(&key));
    all
}

/// Visits the variants of a word in a text.
pub fn of_word(word: &str, languages: &[Language], visit: &mut dyn FnMut(&str)) {
    stems(word, languages, visit);
    for part in parts(word) {
        visit(&fold_word(part));
        stems(part, languages, visit);
    }
}

/// Returns the variants that a word in a search looks for.
pub fn of_search_word(word: &str) -> Vec<String> {
    let mut variants = vec![fold_word(word)];
    stems(word, LANGUAGES, &mut |stem| variants.push(stem.to_owned()));
    // The word may itself end like a particle.
    variants.extend(
        word.starts_with(is_hangul)
            .then(|| format!("kor:{}", fold_word(word))),
    );
    variants.dedup();
    variants
}

fn stems(word: &str, languages: &[Language], visit: &mut dyn FnMut(&str)) {
    if word.ends_with(is_hangul) {
        let nouns = PARTICLES
            .split(' ')
            .filter_map(|particle| word.strip_suffix(particle));
        let noun = { nouns }.find(|noun| !noun.is_empty()).unwrap_or(word);
        let noun = noun
            .strip_suffix('들')
            .filter(|singular| !singular.is_empty())
            .unwrap_or(noun);
        return visit(&format!("kor:{}", fold_word(noun)));
    } else if word.len() > MAX_STEMMED_BYTES
        || word.chars().nth(2).is_none()
        || word.contains(char::is_numeric)
    {
        return;
    }
    let (lower, languages) = match word.chars().next() {
        Some('\u{370}'..='\u{3ff}') => (word.to_lowercase(), &[(Lang::Ell, Algorithm::Greek)][..]),
        Some('\u{400}'..='\u{4ff}') => (
            word.to_lowercase().replace('ё', "е"),
            &[(Lang::Rus, Algorithm::Russian)][..],
        ),
        Some('\u{600}'..='\u{6ff}') => (
            word.replace('ی', "ي").replace('ک', "ك"),
            &[(Lang::Ara, Algorithm::Arabic)][..],
        ),
        Some('\u{b80}'..='\u{bff}') => (word.to_owned(), &[(Lang::Tam, Algorithm::Tamil)][..]),
        _ => (word.to_lowercase(), languages),
    };
    for (language, algorithm) in languages {
        visit(
            &[
                language.code(),
                ":",
                &fold_word(&Stemmer::create(*algorithm).stem(&lower)),
            ]
            .concat(),
        );
    }
}

fn is_hangul(character: char) -> bool {
    ('가'..='힣').contains(&character)
}

/// Splits `TaxReturn2025` into `TaxReturn` and `2025`, and into `Tax` and `Return`.
fn parts(word: &str) -> Vec<&str> {
    let is_plain = word.bytes().skip(1).all(|byte| byte.is_ascii_lowercase())
        && word.starts_with(char::is_alphabetic);
    if is_plain || (word.len() >= 8 && word.bytes().all(|byte| byte.is_ascii_hexdigit())) {
        return Vec::new();
    }
    let runs = split(word, |before, next, _| {
        before.is_numeric() != next.is_numeric() || next == NON_JOINER
    });
    let starts_name = |before: char, next: char, after: char| {
        next.is_uppercase()
            && (before.is_lowercase() || (before.is_uppercase() && after.is_lowercase()))
    };
    let names = Vec::from_iter(runs.iter().flat_map(|run| split(run, starts_name)));
    if names.len() == 1 || names.len() > MAX_PARTS {
        return Vec::new();
    }
    let joined = runs
        .iter()
        .filter(|run| runs.len() > 1 && !names.contains(run));
    joined
        .chain(&names)
        .copied()
        .filter(|part| part.len() > 1)
        .collect()
}

/// Splits before each character for which `is_start` holds. It also gets the characters on both sides.
fn split(word: &str, is_start: impl Fn(char, char, char) -> bool) -> Vec<&str> {
    let (mut pieces, mut start) = (Vec::new(), 0);
    let afters = word.chars().skip(2).chain([' ']);
    for ((before, (at, next)), after) in word.chars().zip(word.char_indices().skip(1)).zip(afters) {
        if is_start(before, next, after) {
            pieces.push(&word[std::mem::replace(&mut start, at)..at]);
        }
    }
    pieces.push(&word[start..]);
    pieces
}

/// Yields what may be phone numbers, each with its key. A key has the digits in reverse, so that a
/// search for the last digits is one for a prefix.
pub fn phone_numbers(text: &str) -> impl Iterator<Item = (Range<usize>, String)> {
    let is_inside =
        |character: char| character.is_ascii_digit() || " -./()\u{a0}‑–".contains(character);
    let runs = text
        .split(move |character| !is_inside(character))
        .filter(|run| run.len() >= *PHONE_DIGITS.start());
    runs.flat_map(|run| run.split("  ")).flat_map(move |run| {
        let groups = run
            .split(|character: char| !character.is_ascii_digit())
            .filter(|group| !group.is_empty());
        let places =
            groups.map(|group| (group.as_ptr().addr() - text.as_ptr().addr(), group.len()));
        numbers_among(
            text,
            &Vec::from_iter(places.map(|(start, length)| start..start + length)),
        )
    })
}

/// All the groups of digits may be one number. One that begins with `0` or `+` may also end sooner,
/// before opening hours or another number.
fn numbers_among(text: &str, groups: &[Range<usize>]) -> Vec<(Range<usize>, String)> {
    let mut numbers = Vec::new();
    for (index, first) in groups.iter().enumerate() {
        let (before, mut digits) = (&text[..first.start], String::new());
        let is_marked = before.ends_with('+')
            || (text[first.clone()].starts_with('0')
                && first.len() > 1
                && (index == 0 || !before.ends_with(['.', '-'])));
        for group in groups[index..]
            .iter()
            .filter(|_| is_marked || index == 0)
            .take(*PHONE_DIGITS.end())
        {
            // In `+44 (0)20`, the zero is dialled only without the country's code.
            if !text[..group.end].ends_with("(0") {
                digits.push_str(&text[group.clone()]);
            }
            let number = &text[first.start..group.end];
            let is_amount = number.contains('.') && number.len() == digits.len() + 1;
            if digits.len() > *PHONE_DIGITS.end() {
                break;
            } else if PHONE_DIGITS.contains(&digits.len())
                && !is_amount
                && (is_marked || Some(group) == groups.last())
            {
                numbers.push((
                    first.start..group.end,
                    ['#'].into_iter().chain(digits.chars().rev()).collect(),
                ));
            }
        }
    }
    numbers
}

/// Returns the start of the keys of the phone numbers that a search finds, if all of it is one.
pub fn phone_prefix(search: &str) -> Option<String> {
    let (_, key) = phone_numbers(search)
        .max_by_key(|(range, _)| range.len())
        .filter(|_| !search.contains(char::is_alphabetic))?;
    // A leading zero gives way to the country's code.
    let key = key.trim_end_matches('0');
    Some(key[..key.len().min(1 + COMPARED_DIGITS)].to_owned()).filter(|key| key.len() > 6)
}
