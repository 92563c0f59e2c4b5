//! Converts values from files to valid RDF terms. An invalid value gives `None`.

use oxrdf::vocab::xsd;
use oxrdf::{Literal, NamedNode};
use percent_encoding::{
    AsciiSet, CONTROLS, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode,
};

const ESCAPED_IN_ADDRESS: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'-')
    .remove(b'.')
    .remove(b'_')
    .remove(b'~')
    .remove(b'@')
    .remove(b'+')
    .remove(b'\'');
const ESCAPED_IN_IRI: &AsciiSet = &CONTROLS
    .add(b' ')
    .add(b'"')
    .add(b'<')
    .add(b'>')
    .add(b'\\')
    .add(b'^')
    .add(b'`')
    .add(b'{')
    .add(b'|')
    .add(b'}');

/// Trims the text, ends its lines with `\n`, and drops the characters that XML 1.0 forbids.
pub(crate) fn clean(text: &str) -> String {
    let allowed: String = text
        .replace("\r\n", "\n")
        .chars()
        .filter_map(|character| match character {
            '\r' | '\u{B}' | '\u{C}' => Some('\n'),
            '\t' | '\n' => Some(character),
            '\0'..='\u{1F}' | '\u{FEFF}' | '\u{FFFE}' | '\u{FFFF}' => None,
            _ => Some(character),
        })
        .collect();
    allowed.trim().to_owned()
}

pub(crate) fn text(text: &str) -> Option<Literal> {
    Some(clean(text))
        .filter(|text| !text.is_empty())
        .map(Literal::from)
}

/// The text with its language, or without if that is not a valid tag.
pub(crate) fn text_in(content: &str, language: Option<&str>) -> Option<Literal> {
    let plain = text(content)?;
    let tagged = language
        .and_then(language_tag)
        .and_then(|tag| Literal::new_language_tagged_literal(plain.value(), tag).ok());
    Some(tagged.unwrap_or(plain))
}

/// A BCP 47 tag in lower case. Those that stand for no language, like `x-default`, give `None`.
pub(crate) fn language_tag(tag: &str) -> Option<String> {
    let tag = clean(tag).replace('_', "-").to_ascii_lowercase();
    let is_valid = Literal::new_language_tagged_literal("", &tag).is_ok();
    (is_valid && !tag.starts_with("x-") && tag != "und").then_some(tag)
}

/// Splits a single string at commas and semicolons. The items of a longer list are not split.
pub(crate) fn keywords<'a>(items: impl IntoIterator<Item = &'a str>) -> Vec<&'a str> {
    let mut keywords = Vec::from_iter(items);
    if let [list] = keywords[..] {
        keywords = list
            .split([',', ';'])
            .map(|keyword| keyword.trim().trim_matches('"'))
            .collect();
    }
    keywords.retain(|keyword| {
        !keyword
            .chars()
            .all(|character| character.is_ascii_punctuation())
    });
    keywords
}

pub(crate) fn integer(digits: &str) -> Option<Literal> {
    digits.trim().parse::<i64>().ok().map(Literal::from)
}

/// Rounds to eight decimal places, which in degrees is about a millimetre.
pub(crate) fn decimal(number: f64) -> Option<Literal> {
    if !number.is_finite() || number.abs() >= 1e18 {
        return None;
    }
    let rounded = format!("{number:.8}");
    let digits = match rounded.trim_end_matches('0').trim_end_matches('.') {
        "-0" => "0",
        digits => digits,
    };
    Some(Literal::new_typed_literal(digits, xsd::DECIMAL))
}

pub(crate) fn duration(iso: &str) -> Option<Literal> {
    let duration: oxsdatatypes::Duration = iso.trim().parse().ok()?;
    Some(Literal::new_typed_literal(
        duration.to_string(),
        xsd::DURATION,
    ))
}

/// Parses an absolute IRI, and escapes the invalid characters that people often leave in.
pub(crate) fn iri(address: &str) -> Option<NamedNode> {
    let address = clean(address);
    NamedNode::new(&address)
        .or_else(|_| NamedNode::new(utf8_percent_encode(&address, ESCAPED_IN_IRI).to_string()))
        .ok()
}

/// Like [`iri`], but assumes `http://` if the scheme is missing.
pub(crate) fn web_address(written: &str) -> Option<NamedNode> {
    let written = Some(written.trim()).filter(|address| !address.is_empty())?;
    iri(written).or_else(|| iri(&format!("http://{written}")))
}

/// Normalises a bare address, a `mailto:` IRI or `Name <address>` to a `mailto:` IRI.
pub(crate) fn mailto(mailbox: &str) -> Option<NamedNode> {
    let mailbox = clean(mailbox).to_lowercase();
    let mailbox = mailbox.rsplit('<').next()?.trim_end_matches('>');
    let address = match mailbox.strip_prefix("mailto:") {
        Some(rest) => percent_decode_str(rest.split('?').next()?)
            .decode_utf8()
            .ok()?
            .to_lowercase(),
        None => mailbox.to_owned(),
    };
    let address = address.trim();
    let (local, domain) = address.rsplit_once('@')?;
    if local.is_empty() || domain.is_empty() || address.contains([':', ' ']) {
        return None;
    }
    NamedNode::new(format!(
        "mailto:{}",
        utf8_percent_encode(address, ESCAPED_IN_ADDRESS)
    ))
    .ok()
}

/// A length of time, to the millisecond. Zero means unknown.
pub(crate) fn seconds(seconds: f64) -> Option<Literal> {
    duration(&format!("PT{seconds:.3}S")).filter(|_| seconds > 0.0)
}
