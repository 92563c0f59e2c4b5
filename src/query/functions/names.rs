//! Finds the function that a keyword or an IRI stands for.

use std::ops::RangeInclusive;

use spargebra::algebra::Function as Keyword;

use super::exact::Rounding;
use super::value::XSD;
use super::{Field, Function, StringFunction, cast};
use crate::text_search::CONTAINS;
use crate::{QueryError, Result};

pub const FN: &str = "http://www.w3.org/2005/xpath-functions#";
pub const MATH: &str = "http://www.w3.org/2005/xpath-functions/math#";
/// The function that `LIKE` is read as.
pub const LIKE: &str = "bif:like";

/// Returns the function of one to three values that a call with `count` arguments names.
pub fn resolve(name: &Keyword, count: usize) -> Result<Function> {
    let (function, counts) = match name {
        Keyword::Custom(iri) => of_iri(iri.as_str()),
        keyword => of_keyword(keyword).map(|function| (function, 1..=3)),
    }
    .ok_or_else(|| QueryError::Invalid(format!("the function {name} is not supported")))?;
    match counts.contains(&count) {
        true => Ok(function),
        false => Err(QueryError::Invalid(format!(
            "the function {name} does not take {count} arguments"
        ))),
    }
}

fn of_keyword(keyword: &Keyword) -> Option<Function> {
    use StringFunction::*;
    Some(match keyword {
        Keyword::Str => Function::Str,
        Keyword::Lang => Function::Lang,
        Keyword::LangDir => Function::Direction,
        Keyword::HasLang => Function::HasLanguage,
        Keyword::HasLangDir => Function::HasDirection,
        Keyword::Datatype => Function::Datatype,
        Keyword::StrDt => Function::WithDatatype,
        Keyword::IsIri => Function::IsIri,
        Keyword::IsBlank => Function::IsBlank,
        Keyword::IsLiteral => Function::IsLiteral,
        Keyword::IsNumeric => Function::IsNumeric,
        Keyword::IsTriple => Function::IsTriple,
        Keyword::Triple => Function::Triple,
        Keyword::Subject => Function::TriplePart(0),
        Keyword::Predicate => Function::TriplePart(1),
        Keyword::Object => Function::TriplePart(2),
        Keyword::Abs => Function::Abs,
        Keyword::Ceil => Function::Round(Rounding::Up),
        Keyword::Floor => Function::Round(Rounding::Down),
        Keyword::Round => Function::Round(Rounding::HalfUp),
        Keyword::Year => Function::Field(Field::Year),
        Keyword::Month => Function::Field(Field::Month),
        Keyword::Day => Function::Field(Field::Day),
        Keyword::Hours => Function::Field(Field::Hours),
        Keyword::Minutes => Function::Field(Field::Minutes),
        Keyword::Seconds => Function::Field(Field::Seconds),
        Keyword::Timezone => Function::Timezone,
        Keyword::Tz => Function::Tz,
        Keyword::Adjust => Function::Adjust,
        Keyword::StrLen => Function::String(Length),
        Keyword::SubStr => Function::String(Substring),
        Keyword::UCase => Function::String(UpperCase),
        Keyword::LCase => Function::String(LowerCase),
        Keyword::StrStarts => Function::String(StartsWith),
        Keyword::StrEnds => Function::String(EndsWith),
        Keyword::Contains => Function::String(Contains),
        Keyword::StrBefore => Function::String(Before),
        Keyword::StrAfter => Function::String(After),
        Keyword::EncodeForUri => Function::String(EncodeForUri),
        Keyword::LangMatches => Function::String(LangMatches),
        Keyword::StrLang => Function::String(WithLanguage),
        Keyword::StrLangDir => Function::String(WithDirection),
        Keyword::Md5 => Function::String(Md5),
        Keyword::Sha1 => Function::String(Sha1),
        Keyword::Sha256 => Function::String(Sha256),
        Keyword::Sha384 => Function::String(Sha384),
        Keyword::Sha512 => Function::String(Sha512),
        _ => return None,
    })
}

/// Returns a function with the numbers of arguments that it takes.
fn of_iri(iri: &str) -> Option<(Function, RangeInclusive<usize>)> {
    if let Some(name) = iri.strip_prefix(XSD) {
        cast::is_target(name).then(|| (Function::Cast(name.to_owned()), 1..=1))
    } else if let Some(name) = iri.strip_prefix(MATH) {
        let count = if matches!(name, "pow" | "atan2") {
            2
        } else {
            1
        };
        Some((Function::Math(of_math(name)?), count..=count))
    } else if iri.eq_ignore_ascii_case("bif:st_point") {
        Some((Function::Point, 2..=2))
    } else if iri == CONTAINS {
        Some((Function::ContainsWords, 2..=2))
    } else {
        of_xpath(iri.strip_prefix(FN)?)
    }
}

fn of_math(name: &str) -> Option<fn(f64, f64) -> f64> {
    Some(match name {
        "exp" => |x, _| x.exp(),
        "exp10" => |x, _| 10_f64.powf(x),
        "log" => |x, _| x.ln(),
        "log10" => |x, _| x.log10(),
        "pow" => f64::powf,
        "sqrt" => |x, _| x.sqrt(),
        "sin" => |x, _| x.sin(),
        "cos" => |x, _| x.cos(),
        "tan" => |x, _| x.tan(),
        "asin" => |x, _| x.asin(),
        "acos" => |x, _| x.acos(),
        "atan" => |x, _| x.atan(),
        "atan2" => f64::atan2,
        _ => return None,
    })
}

fn of_xpath(name: &str) -> Option<(Function, RangeInclusive<usize>)> {
    use StringFunction::*;
    Some(match name {
        "string" => (Function::Cast("string".to_owned()), 1..=1),
        "number" => (Function::Cast("double".to_owned()), 1..=1),
        "boolean" => (Function::Truth, 1..=1),
        "abs" => (Function::Abs, 1..=1),
        "ceiling" => (Function::Round(Rounding::Up), 1..=1),
        "floor" => (Function::Round(Rounding::Down), 1..=1),
        "round" => (Function::Round(Rounding::HalfUp), 1..=2),
        "round-half-to-even" => (Function::Round(Rounding::HalfEven), 1..=2),
        "string-length" => (Function::String(Length), 1..=1),
        "substring" => (Function::String(Substring), 2..=3),
        "upper-case" => (Function::String(UpperCase), 1..=1),
        "lower-case" => (Function::String(LowerCase), 1..=1),
        "starts-with" => (Function::String(StartsWith), 2..=2),
        "ends-with" => (Function::String(EndsWith), 2..=2),
        "contains" => (Function::String(Contains), 2..=2),
        "substring-before" => (Function::String(Before), 2..=2),
        "substring-after" => (Function::String(After), 2..=2),
        "encode-for-uri" => (Function::String(EncodeForUri), 1..=1),
        "normalize-space" => (Function::String(NormalizeSpace), 1..=1),
        "normalize-unicode" => (Function::String(NormalizeUnicode), 1..=2),
        "translate" => (Function::String(Translate), 3..=3),
        "compare" => (Function::String(Compare), 2..=2),
        "dateTime" => (Function::JoinDateTime, 2..=2),
        "adjust-dateTime-to-timezone" | "adjust-date-to-timezone" | "adjust-time-to-timezone" => {
            (Function::Adjust, 1..=2)
        }
        _ => (of_accessor(name)?, 1..=1),
    })
}

/// Reads a name such as `year-from-date` or `days-from-duration`.
fn of_accessor(name: &str) -> Option<Function> {
    let (part, source) = name.split_once("-from-")?;
    let field = match part.strip_suffix('s').unwrap_or(part) {
        "year" => Some(Field::Year),
        "month" => Some(Field::Month),
        "day" => Some(Field::Day),
        "hour" => Some(Field::Hours),
        "minute" => Some(Field::Minutes),
        "second" => Some(Field::Seconds),
        _ => None,
    };
    match source {
        "duration" => field.map(Function::DurationField),
        "dateTime" | "date" | "time" if part == "timezone" => Some(Function::Timezone),
        "dateTime" | "date" | "time" => field.map(Function::Field),
        _ => None,
    }
}
