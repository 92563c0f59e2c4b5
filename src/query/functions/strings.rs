//! The functions on strings.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC};
use sha2::Digest;
use unicode_normalization::UnicodeNormalization;

use super::cast::{collapse_spaces, is_language};
use super::exact::Rounding;
use super::value::{Text, Value, slice};

const RESERVED_IN_URI: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'-')
    .remove(b'.')
    .remove(b'_')
    .remove(b'~');

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum StringFunction {
    Length,
    Substring,
    UpperCase,
    LowerCase,
    StartsWith,
    EndsWith,
    Contains,
    Before,
    After,
    EncodeForUri,
    LangMatches,
    WithLanguage,
    WithDirection,
    NormalizeSpace,
    NormalizeUnicode,
    Translate,
    Compare,
    Md5,
    Sha1,
    Sha256,
    Sha384,
    Sha512,
}

impl StringFunction {
    /// Applies the function to a string and the further arguments.
    #[inline]
    pub fn call<'a>(
        self,
        first: Value<'a>,
        [second, third]: [Option<Value<'a>>; 2],
    ) -> Option<Value<'a>> {
        let (text, tag) = first.into_text()?;
        let plain = || tag.is_none().then_some(&*text);
        // A second string may have no tag, or that of the first.
        let compatible = |other: Option<Value<'a>>| {
            let (other, other_tag) = other?.into_text()?;
            (other_tag.is_none() || other_tag == tag).then_some(other)
        };
        Some(match self {
            Self::Length if text.is_ascii() => (text.len() as i64).into(),
            Self::Length => (text.chars().count() as i64).into(),
            Self::Substring => Value::text(substring(text, second?, third)?, tag),
            Self::UpperCase => Value::text(text.to_uppercase(), tag),
            Self::LowerCase => Value::text(text.to_lowercase(), tag),
            Self::StartsWith => text.starts_with(&*compatible(second)?).into(),
            Self::EndsWith => text.ends_with(&*compatible(second)?).into(),
            Self::Contains => text.contains(&*compatible(second)?).into(),
            Self::Before | Self::After => {
                let (mark, length) = (compatible(second)?, text.len());
                match memchr::memmem::find(text.as_bytes(), mark.as_bytes()) {
                    Some(at) if self == Self::Before => Value::text(slice(text, 0..at), tag),
                    Some(at) => Value::text(slice(text, at + mark.len()..length), tag),
                    None => Value::String("".into()),
                }
            }
            Self::EncodeForUri => percent_encoding::utf8_percent_encode(&text, RESERVED_IN_URI)
                .to_string()
                .into(),
            Self::LangMatches => language_matches(plain()?, &second?.into_string()?).into(),
            Self::WithLanguage | Self::WithDirection => {
                plain()?;
                let mut language = second?
                    .into_string()
                    .filter(|tag| is_language(tag))?
                    .to_ascii_lowercase();
                if self == Self::WithDirection {
                    let direction = third?
                        .into_string()
                        .filter(|name| name == "ltr" || name == "rtl")?;
                    language = format!("{language}--{direction}");
                }
                Value::Tagged(text, language.into())
            }
            Self::NormalizeSpace => Value::text(collapse_spaces(&text), tag),
            Self::NormalizeUnicode => {
                let form = second.map_or(Some("NFC".into()), Value::into_string)?;
                let normalized: String = match form.trim().to_ascii_uppercase().as_str() {
                    "NFC" => text.nfc().collect(),
                    "NFD" => text.nfd().collect(),
                    "NFKC" => text.nfkc().collect(),
                    "NFKD" => text.nfkd().collect(),
                    "" => text.into_owned(),
                    _ => return None,
                };
                Value::text(normalized, tag)
            }
            Self::Translate => Value::text(
                translate(&text, &second?.into_text()?.0, &third?.into_text()?.0),
                tag,
            ),
            Self::Compare => (text.cmp(&compatible(second)?) as i64).into(),
            Self::Md5 => hex::encode(md5::Md5::digest(plain()?)).into(),
            Self::Sha1 => hex::encode(sha1::Sha1::digest(plain()?)).into(),
            Self::Sha256 => hex::encode(sha2::Sha256::digest(plain()?)).into(),
            Self::Sha384 => hex::encode(sha2::Sha384::digest(plain()?)).into(),
            Self::Sha512 => hex::encode(sha2::Sha512::digest(plain()?)).into(),
        })
    }
}

/// Returns the characters from position `start`, counted from 1, as `fn:substring` does.
fn substring<'a>(text: Text<'a>, start: Value<'_>, length: Option<Value<'_>>) -> Option<Text<'a>> {
    let rounded = |value: Value<'_>| Some(value.number()?.rounded(0, Rounding::HalfUp).to_double());
    let start = rounded(start)?;
    let end = length.map_or(Some(f64::INFINITY), |length| Some(start + rounded(length)?))?;
    let offset = |position: f64| {
        let found = text.char_indices().nth((position - 1.0) as usize);
        found.map_or(text.len(), |(offset, _)| offset)
    };
    let range = if start < end {
        offset(start)..offset(end)
    } else {
        0..0
    };
    Some(slice(text, range))
}

fn language_matches(tag: &str, range: &str) -> bool {
    match tag.split_at_checked(range.len()) {
        _ if range == "*" => !tag.is_empty(),
        Some((start, rest)) => {
            start.eq_ignore_ascii_case(range) && (rest.is_empty() || rest.starts_with('-'))
        }
        None => false,
    }
}

fn translate(text: &str, from: &str, to: &str) -> String {
    let (mut map, mut to) = (rustc_hash::FxHashMap::default(), to.chars());
    for character in from.chars() {
        map.entry(character).or_insert(to.next());
    }
    text.chars()
        .filter_map(|character| *map.get(&character).unwrap_or(&Some(character)))
        .collect()
}
