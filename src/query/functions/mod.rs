//! Values, and the functions on them. `None` stands for an error in SPARQL's sense.

mod cast;
mod compare;
mod exact;
pub mod geometry;
mod names;
mod number;
mod regex;
mod regex_syntax;
mod spatial;
mod strings;
mod temporal;
mod value;

use std::sync::Arc;

use oxiri::Iri;
use oxrdf::vocab::{rdf, xsd};
use oxsdatatypes::{DateTime, DayTimeDuration};
use valise_store::text::{Dialect, Query};

pub use self::regex::{Regex, Replacement};
pub use compare::{Comparison, SortKey, compare_terms, equality_hash, same_term};
pub use exact::{Exact, MAX_DIGITS};
pub use names::{FN, LIKE, MATH, resolve};
pub use number::{Arithmetic, Number};
pub use spatial::{SpatialCall, SpatialFunction};
pub use strings::StringFunction;
pub use temporal::{Field, MILLISECOND, Scale, UNIX_EPOCH};
pub use value::Value;

use exact::Rounding;
use temporal::Temporal;

/// A function of up to three values, each of which must be bound.
#[derive(Clone)]
pub enum Function {
    Str,
    Lang,
    Direction,
    HasLanguage,
    HasDirection,
    Datatype,
    /// `IRI`, with the base for relative ones.
    Iri(Option<Arc<Iri<String>>>),
    WithDatatype,
    IsIri,
    IsBlank,
    IsLiteral,
    IsNumeric,
    IsTriple,
    Triple,
    /// The subject, predicate or object of a triple term.
    TriplePart(usize),
    String(StringFunction),
    /// `bif:contains` as a function.
    ContainsWords,
    Cast(String),
    Plus,
    Negate,
    Abs,
    Round(Rounding),
    Math(fn(f64, f64) -> f64),
    Field(Field),
    DurationField(Field),
    Timezone,
    Tz,
    Adjust,
    /// `fn:dateTime`, which joins a date and a time.
    JoinDateTime,
    Truth,
    /// `bif:st_point`, of a longitude and a latitude.
    Point,
}

impl Function {
    #[inline]
    pub fn call<'a>(&self, first: Value<'a>, rest: [Option<Value<'a>>; 2]) -> Option<Value<'a>> {
        match self {
            Self::String(function) => function.call(first, rest),
            Self::Str => first.into_lexical_form().map(Value::String),
            Self::Lang | Self::Direction => {
                let Value::Tagged(_, tag) = first else {
                    return first.is_literal().then(|| Value::String("".into()));
                };
                let (length, split) = (
                    tag.len(),
                    tag.as_bytes()
                        .array_windows()
                        .position(|pair| pair == b"--"),
                );
                Some(Value::String(match self {
                    Self::Lang => value::slice(tag, 0..split.unwrap_or(length)),
                    _ => value::slice(tag, split.map_or(length, |at| at + 2)..length),
                }))
            }
            _ => self.call_other(first, rest),
        }
    }

    fn call_other<'a>(
        &self,
        first: Value<'a>,
        [second, third]: [Option<Value<'a>>; 2],
    ) -> Option<Value<'a>> {
        Some(match self {
            Self::String(_) | Self::Str | Self::Lang | Self::Direction => {
                return self.call(first, [second, third]);
            }
            Self::HasLanguage => matches!(first, Value::Tagged(..)).into(),
            Self::HasDirection => {
                matches!(first, Value::Tagged(_, tag) if tag.contains("--")).into()
            }
            Self::Datatype => Value::Iri(first.datatype()?.to_owned().into()),
            Self::Iri(base) => match (first, base) {
                (iri @ Value::Iri(_), _) => iri,
                (Value::String(text), Some(base)) => {
                    Value::Iri(base.resolve(&text).ok()?.into_inner().into())
                }
                (Value::String(text), None) => Value::Iri(Iri::parse(text).ok()?.into_inner()),
                _ => return None,
            },
            Self::WithDatatype => match (first.into_string()?, second?) {
                (text, Value::Iri(datatype)) if datatype == xsd::STRING.as_str() => {
                    Value::String(text)
                }
                (_, Value::Iri(datatype))
                    if [rdf::LANG_STRING, rdf::DIR_LANG_STRING]
                        .iter()
                        .any(|tagged| *tagged == *datatype) =>
                {
                    return None;
                }
                (text, Value::Iri(datatype)) => Value::Typed(text, datatype),
                _ => return None,
            },
            Self::IsIri => matches!(first, Value::Iri(_)).into(),
            Self::IsBlank => matches!(first, Value::Blank(_)).into(),
            Self::IsLiteral => first.is_literal().into(),
            Self::IsNumeric => first.number().is_some().into(),
            Self::IsTriple => matches!(first, Value::Triple(_)).into(),
            Self::Triple => match [first, second?, third?] {
                parts @ [Value::Iri(_) | Value::Blank(_), Value::Iri(_), _] => {
                    Value::Triple(Box::new(parts))
                }
                _ => return None,
            },
            Self::TriplePart(position) => match first {
                Value::Triple(parts) => (*parts).into_iter().nth(*position)?,
                _ => return None,
            },
            Self::ContainsWords => {
                let query = Query::parse(&second?.into_lexical_form()?, Dialect::Virtuoso).ok()?;
                query
                    .matches(&Some(first).filter(Value::is_literal)?.into_lexical_form()?)
                    .into()
            }
            Self::Cast(name) => cast::cast(first, name)?,
            Self::Plus => first
                .number()
                .map(Value::Number)
                .or_else(|| first.temporal()?.duration().map(|_| first))?,
            Self::Negate => match first.number() {
                Some(number) => Value::Number(number.negated()),
                None => {
                    let duration = first.temporal().filter(|time| time.duration().is_some())?;
                    let zero = duration.apply(Arithmetic::Subtract, duration)?;
                    zero.apply(Arithmetic::Subtract, duration)?.into_value()
                }
            },
            Self::Abs => Value::Number(first.number()?.abs()),
            Self::Round(rounding) => {
                let places =
                    second.map_or(Some(0.0), |places| Some(places.number()?.to_double()))?;
                Value::Number(first.number()?.rounded(places as i64, *rounding))
            }
            Self::Math(function) => {
                let second =
                    second.map_or(Some(0.0), |second| Some(second.number()?.to_double()))?;
                Value::Number(Number::Double(function(
                    first.number()?.to_double(),
                    second,
                )))
            }
            Self::Field(field) => Value::Number(first.temporal()?.field(*field)?),
            Self::DurationField(field) => Value::Number(first.temporal()?.duration_field(*field)?),
            Self::Timezone => Temporal::Seconds(first.temporal()?.zone()??.into()).into_value(),
            Self::Tz => first
                .temporal()?
                .zone()?
                .map(|zone| zone.to_string())
                .unwrap_or_default()
                .into(),
            Self::Adjust => {
                let zone = match second {
                    None => Some(DayTimeDuration::default().try_into().ok()?),
                    Some(Value::String(text)) if text.is_empty() => None,
                    Some(offset) => Some(offset.temporal()?.duration()?.try_into().ok()?),
                };
                first.temporal()?.adjusted(zone)?.into_value()
            }
            Self::JoinDateTime => join_date_time(first.temporal()?, second?.temporal()?)?,
            Self::Truth => first.truth()?.into(),
            Self::Point => {
                let [longitude, latitude] =
                    [first, second?].map(|degrees| Some(degrees.number()?.to_double()));
                geometry::wkt_literal(format!("POINT({} {})", longitude?, latitude?))
            }
        })
    }
}

#[inline]
pub fn arithmetic(operator: Arithmetic, a: &Value<'_>, b: &Value<'_>) -> Option<Value<'static>> {
    match a.number() {
        Some(a) => a.apply(operator, &b.number()?).map(Value::Number),
        None => Some(a.temporal()?.apply(operator, b.temporal()?)?.into_value()),
    }
}

pub fn now() -> Value<'static> {
    Temporal::DateTime(DateTime::now()).into_value()
}

fn join_date_time(date: Temporal, time: Temporal) -> Option<Value<'static>> {
    let zone = match (date.zone()?, time.zone()?) {
        (Some(a), Some(b)) if a != b => return None,
        (a, b) => a.or(b),
    };
    let [date, time] =
        [date, time].map(|part| part.adjusted(None)?.into_value().into_lexical_form());
    Some(
        Temporal::parse(&format!("{}T{}", date?, time?), "dateTime")?
            .adjusted(zone)?
            .into_value(),
    )
}
