//! Casts to the datatypes of XML Schema, by XPath's rules.

use super::exact::{Exact, Rounding};
use super::number::{self, Number};
use super::temporal::Temporal;
use super::value::{Value, XSD, parse_boolean};

const OTHER_TARGETS: &str = "string boolean decimal float double dateTime dateTimeStamp date time \
    gYear gYearMonth gMonthDay gMonth gDay duration yearMonthDuration dayTimeDuration anyURI \
    normalizedString token language";

pub fn is_target(name: &str) -> bool {
    number::integer_bounds(name).is_some() || OTHER_TARGETS.split(' ').any(|known| known == name)
}

/// Casts to the type with this name in XML Schema.
pub fn cast<'a>(value: Value<'a>, name: &str) -> Option<Value<'a>> {
    let typed = |text: String| Some(Value::Typed(text.into(), format!("{XSD}{name}").into()));
    let text = match &value {
        Value::String(text) => Some(text.trim_matches(is_xml_space)),
        _ => None,
    };
    match name {
        "string" => Some(Value::String(canonical(value).into_lexical_form()?)),
        "anyURI"
            if matches!(value, Value::Iri(_))
                || text.is_some()
                || value.datatype()?.ends_with("#anyURI") =>
        {
            typed(collapse_spaces(&value.into_lexical_form()?))
        }
        "normalizedString" => typed(
            canonical(value)
                .into_lexical_form()?
                .replace(is_xml_space, " "),
        ),
        "token" => typed(collapse_spaces(&canonical(value).into_lexical_form()?)),
        "language" => typed(
            Some(collapse_spaces(&value.into_lexical_form()?)).filter(|tag| is_language(tag))?,
        ),
        "boolean" => match text {
            Some(text) => parse_boolean(text),
            None => value.truth(),
        }
        .map(Value::from),
        "decimal" | "float" | "double" => to_number(&value, text, name).map(Value::Number),
        "integer" => to_number(&value, text, name).map(Value::Number),
        _ if number::integer_bounds(name).is_some() => {
            let integer = to_number(&value, text, "integer")?.to_string();
            Number::parse(&integer, name).and_then(|_| typed(integer))
        }
        _ => {
            let temporal = match text {
                Some(text) => Temporal::parse(text, name)?,
                None => value.temporal()?.converted(name)?,
            };
            typed(temporal.into_value().into_lexical_form()?.into_owned())
        }
    }
}

pub fn collapse_spaces(text: &str) -> String {
    Vec::from_iter(text.split(is_xml_space).filter(|word| !word.is_empty())).join(" ")
}

/// Returns whether a tag has the shape of a language tag.
pub fn is_language(tag: &str) -> bool {
    tag.split('-').enumerate().all(|(number, part)| {
        let fits = |byte: u8| byte.is_ascii_alphabetic() || (number > 0 && byte.is_ascii_digit());
        (1..=8).contains(&part.len()) && part.bytes().all(fits)
    })
}

fn is_xml_space(character: char) -> bool {
    matches!(character, ' ' | '\t' | '\n' | '\r')
}

fn canonical(value: Value<'_>) -> Value<'_> {
    let known = (value.number().map(Value::Number))
        .or_else(|| value.boolean().map(Value::from))
        .or_else(|| value.temporal().map(Temporal::into_value));
    known.unwrap_or(value)
}

fn to_number(value: &Value<'_>, text: Option<&str>, name: &str) -> Option<Number> {
    if let Some(text) = text {
        return Number::parse(text, name);
    }
    let number = value
        .number()
        .or_else(|| Some(i64::from(value.boolean()?).into()))?;
    // A floating number becomes the shortest decimal that stands for it.
    let exact = || {
        number
            .exact()
            .cloned()
            .or_else(|| Exact::parse(&number.to_string()))
    };
    Some(match name {
        "double" => Number::Double(number.to_double()),
        "float" => Number::Float(number.to_double() as f32),
        "decimal" => Number::Decimal(exact()?),
        _ => Number::Integer(exact()?.rounded(0, Rounding::TowardZero)),
    })
}
