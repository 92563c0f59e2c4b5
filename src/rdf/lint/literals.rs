//! Detects ill-typed literals and invalid language tags.

use std::ops::RangeInclusive;
use std::str::FromStr;

use language_tags::LanguageTag;
use oxrdf::LiteralRef;
use oxsdatatypes::{
    Date, DateTime, DayTimeDuration, Duration, GDay, GMonth, GMonthDay, GYear, GYearMonth, Time,
    YearMonthDuration,
};

use super::truncate;
use crate::vocab::XSD_NAMESPACE;

pub fn check_language_tag(tag: &str) -> Option<String> {
    let cause = match LanguageTag::parse(tag) {
        Ok(parsed) => parsed.validate().err()?.to_string(),
        Err(error) => error.to_string(),
    };
    Some(format!(
        "@{} is not a valid language tag ({cause})",
        truncate(tag)
    ))
}

pub fn is_ill_typed(literal: LiteralRef<'_>) -> bool {
    fn parses<T: FromStr>(text: &str) -> bool {
        text.parse::<T>().is_ok()
    }
    let text = literal.value();
    let Some(datatype) = literal.datatype().as_str().strip_prefix(XSD_NAMESPACE) else {
        return false;
    };
    let fits = match datatype {
        "string" => true,
        "boolean" => matches!(text, "true" | "false" | "1" | "0"),
        "decimal" => is_decimal(text),
        "double" | "float" => is_floating(text),
        "date" => parses::<Date>(text),
        "dateTime" => parses::<DateTime>(text),
        "dateTimeStamp" => text
            .parse()
            .is_ok_and(|time: DateTime| time.timezone().is_some()),
        "time" => parses::<Time>(text),
        "gYear" => parses::<GYear>(text),
        "gYearMonth" => parses::<GYearMonth>(text),
        "gMonth" => parses::<GMonth>(text),
        "gMonthDay" => parses::<GMonthDay>(text),
        "gDay" => parses::<GDay>(text),
        "duration" => parses::<Duration>(text),
        "dayTimeDuration" => parses::<DayTimeDuration>(text),
        "yearMonthDuration" => parses::<YearMonthDuration>(text),
        "hexBinary" => hex::decode(text).is_ok(),
        other => range_of(other).is_none_or(|range| is_integer_in(text, range)),
    };
    !fits
}

/// Returns the value range of an XSD integer type, or `None` for any other datatype.
fn range_of(datatype: &str) -> Option<RangeInclusive<i128>> {
    let signed = |bits: u32| -(1 << (bits - 1))..=(1 << (bits - 1)) - 1;
    let unsigned = |bits: u32| 0..=(1 << bits) - 1;
    Some(match datatype {
        "integer" => i128::MIN..=i128::MAX,
        "nonNegativeInteger" => 0..=i128::MAX,
        "positiveInteger" => 1..=i128::MAX,
        "nonPositiveInteger" => i128::MIN..=0,
        "negativeInteger" => i128::MIN..=-1,
        "long" => signed(64),
        "int" => signed(32),
        "short" => signed(16),
        "byte" => signed(8),
        "unsignedLong" => unsigned(64),
        "unsignedInt" => unsigned(32),
        "unsignedShort" => unsigned(16),
        "unsignedByte" => unsigned(8),
        _ => return None,
    })
}

/// XSD integers are unbounded, so a value that overflows `i128` is clamped before the range check.
fn is_integer_in(text: &str, range: RangeInclusive<i128>) -> bool {
    let clamped = if text.starts_with('-') {
        i128::MIN
    } else {
        i128::MAX
    };
    is_digits(without_sign(text)) && range.contains(&text.parse().unwrap_or(clamped))
}

fn is_decimal(text: &str) -> bool {
    match without_sign(text).split_once('.') {
        Some(("", digits) | (digits, "")) => is_digits(digits),
        Some((whole, fraction)) => is_digits(whole) && is_digits(fraction),
        None => is_digits(without_sign(text)),
    }
}

fn is_floating(text: &str) -> bool {
    match text.split_once(['e', 'E']) {
        Some((mantissa, exponent)) => is_decimal(mantissa) && is_digits(without_sign(exponent)),
        None => is_decimal(text) || text == "NaN" || without_sign(text) == "INF",
    }
}

fn without_sign(text: &str) -> &str {
    text.strip_prefix(['+', '-']).unwrap_or(text)
}

fn is_digits(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}
