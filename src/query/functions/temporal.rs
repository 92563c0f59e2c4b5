//! Dates, times and durations. A value with no zone counts as UTC.

use std::cmp::Ordering;
use std::mem;

use oxrdf::vocab::xsd;
use oxsdatatypes::{
    Date, DateTime, DayTimeDuration, Decimal, Duration, GDay, GMonth, GMonthDay, GYear, GYearMonth,
    Time, TimezoneOffset, YearMonthDuration,
};
use valise_store::quads::ids::{Inline, Zone};

use super::exact::Exact;
use super::number::{Arithmetic, Number};
use super::value::Value;

/// Instants and durations are counted in attoseconds, as `oxsdatatypes` does. Instants count from
/// the year 1.
pub const MILLISECOND: i128 = 1_000_000_000_000_000;
pub const UNIX_EPOCH: i128 = 62_135_596_800_000 * MILLISECOND;

#[derive(Clone, Copy)]
pub enum Temporal {
    DateTime(DateTime),
    Date(Date),
    Time(Time),
    Year(GYear),
    YearMonth(GYearMonth),
    MonthDay(GMonthDay),
    Month(GMonth),
    Day(GDay),
    Duration(Duration),
    Months(YearMonthDuration),
    Seconds(DayTimeDuration),
}

/// The kinds of value that `<` compares among themselves, in the order of `ORDER BY`.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Scale {
    Instant,
    TimeOfDay,
    Seconds,
    Months,
    MonthDay,
    Month,
    Day,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Field {
    Year,
    Month,
    Day,
    Hours,
    Minutes,
    Seconds,
}

impl Temporal {
    /// Parses a literal whose datatype has this name in XML Schema.
    pub fn parse(text: &str, name: &str) -> Option<Self> {
        Some(match name {
            "dateTime" => Self::DateTime(text.parse().ok()?),
            "dateTimeStamp" => Self::DateTime(
                text.parse()
                    .ok()
                    .filter(|time: &DateTime| time.timezone().is_some())?,
            ),
            "date" => Self::Date(text.parse().ok()?),
            "time" => Self::Time(text.parse().ok()?),
            "gYear" => Self::Year(text.parse().ok()?),
            "gYearMonth" => Self::YearMonth(text.parse().ok()?),
            "gMonthDay" => Self::MonthDay(text.parse().ok()?),
            "gMonth" => Self::Month(text.parse().ok()?),
            "gDay" => Self::Day(text.parse().ok()?),
            "duration" => Self::Duration(text.parse().ok()?),
            "yearMonthDuration" => Self::Months(text.parse().ok()?),
            "dayTimeDuration" => Self::Seconds(text.parse().ok()?),
            _ => return None,
        })
    }

    #[inline]
    pub fn of_inline(inline: Inline) -> Option<Self> {
        // These are the bytes that `to_be_bytes` documents: the instant, and the zone's minutes.
        let mut bytes = [u8::MAX; 18];
        bytes[..16].copy_from_slice(
            &(i128::from(inline.instant()?) * MILLISECOND + UNIX_EPOCH).to_be_bytes(),
        );
        let Inline::DateTime { zone, .. } = inline else {
            return Some(Self::Date(Date::from_be_bytes(bytes)));
        };
        match zone {
            Zone::Absent => {}
            Zone::Z => bytes[16..].fill(0),
            Zone::QuarterHours(count) => {
                bytes[16..].copy_from_slice(&(i16::from(count) * 15).to_be_bytes())
            }
        }
        Some(Self::DateTime(DateTime::from_be_bytes(bytes)))
    }

    pub fn into_value(self) -> Value<'static> {
        match self {
            Self::DateTime(value) => Value::typed(value.to_string(), xsd::DATE_TIME),
            Self::Date(value) => Value::typed(value.to_string(), xsd::DATE),
            Self::Time(value) => Value::typed(value.to_string(), xsd::TIME),
            Self::Year(value) => Value::typed(value.to_string(), xsd::G_YEAR),
            Self::YearMonth(value) => Value::typed(value.to_string(), xsd::G_YEAR_MONTH),
            Self::MonthDay(value) => Value::typed(value.to_string(), xsd::G_MONTH_DAY),
            Self::Month(value) => Value::typed(value.to_string(), xsd::G_MONTH),
            Self::Day(value) => Value::typed(value.to_string(), xsd::G_DAY),
            Self::Duration(value) => Value::typed(value.to_string(), xsd::DURATION),
            Self::Months(value) => Value::typed(value.to_string(), xsd::YEAR_MONTH_DURATION),
            Self::Seconds(value) => Value::typed(value.to_string(), xsd::DAY_TIME_DURATION),
        }
    }

    /// Returns the value's place on its scale. A date, a month or a year is at its first instant. A
    /// duration of both months and seconds has no place.
    pub fn position(self) -> Option<(Scale, i128)> {
        let at = |scale, bytes: [u8; 18]| Some((scale, i128::from_be_bytes(*bytes.first_chunk()?)));
        match self {
            Self::DateTime(value) => at(Scale::Instant, value.to_be_bytes()),
            Self::Date(value) => at(Scale::Instant, value.to_be_bytes()),
            Self::Year(year) => self.first_day(year.year(), 1)?.position(),
            Self::YearMonth(month) => self.first_day(month.year(), month.month())?.position(),
            Self::Time(value) => at(Scale::TimeOfDay, value.to_be_bytes()),
            Self::MonthDay(value) => at(Scale::MonthDay, value.to_be_bytes()),
            Self::Month(value) => at(Scale::Month, value.to_be_bytes()),
            Self::Day(value) => at(Scale::Day, value.to_be_bytes()),
            Self::Months(value) => {
                Some((Scale::Months, (value.years() * 12 + value.months()).into()))
            }
            Self::Seconds(value) => Some((
                Scale::Seconds,
                i128::from_be_bytes(value.as_seconds().to_be_bytes()),
            )),
            Self::Duration(value) => {
                let seconds = DayTimeDuration::try_from(value).ok().map(Self::Seconds);
                seconds
                    .or_else(|| value.try_into().ok().map(Self::Months))?
                    .position()
            }
        }
    }

    pub fn compare(self, other: Self) -> Option<Ordering> {
        match (self.position(), other.position()) {
            (Some((scale, a)), Some((other_scale, b))) if scale == other_scale => Some(a.cmp(&b)),
            _ => self.duration()?.partial_cmp(&other.duration()?),
        }
    }

    /// Returns `None` if only one has a zone, and the answer depends on the other's.
    pub fn equals(self, other: Self) -> Option<bool> {
        const WIDEST_ZONE: u128 = 14 * 3_600_000 * MILLISECOND as u128;
        if let (Some(a), Some(b)) = (self.duration(), other.duration()) {
            return Some(a == b);
        } else if mem::discriminant(&self) != mem::discriminant(&other) {
            return Some(false);
        }
        let distance = self.position()?.1.abs_diff(other.position()?.1);
        let is_certain =
            self.zone()?.is_some() == other.zone()?.is_some() || distance > WIDEST_ZONE;
        is_certain.then_some(distance == 0)
    }

    pub fn duration(self) -> Option<Duration> {
        match self {
            Self::Duration(value) => Some(value),
            Self::Months(value) => Some(value.into()),
            Self::Seconds(value) => Some(value.into()),
            _ => None,
        }
    }

    /// Returns the zone, if any, or `None` for a duration.
    pub fn zone(self) -> Option<Option<TimezoneOffset>> {
        Some(match self {
            Self::DateTime(value) => value.timezone_offset(),
            Self::Date(value) => value.timezone_offset(),
            Self::Time(value) => value.timezone_offset(),
            Self::Year(value) => value.timezone_offset(),
            Self::YearMonth(value) => value.timezone_offset(),
            Self::MonthDay(value) => value.timezone_offset(),
            Self::Month(value) => value.timezone_offset(),
            Self::Day(value) => value.timezone_offset(),
            _ => return None,
        })
    }

    pub fn adjusted(self, zone: Option<TimezoneOffset>) -> Option<Self> {
        Some(match self {
            Self::DateTime(value) => Self::DateTime(value.adjust(zone)?),
            Self::Date(value) => Self::Date(value.adjust(zone)?),
            Self::Time(value) => Self::Time(value.adjust(zone)?),
            Self::Year(value) => Self::Year(value.adjust(zone)?),
            Self::YearMonth(value) => Self::YearMonth(value.adjust(zone)?),
            Self::MonthDay(value) => Self::MonthDay(value.adjust(zone)?),
            Self::Month(value) => Self::Month(value.adjust(zone)?),
            Self::Day(value) => Self::Day(value.adjust(zone)?),
            _ => return None,
        })
    }

    pub fn field(self, field: Field) -> Option<Number> {
        let value: i64 = match (field, self) {
            (Field::Hours | Field::Minutes | Field::Seconds, Self::DateTime(value)) => {
                return Self::Time(value.into()).field(field);
            }
            (Field::Year, Self::DateTime(value)) => value.year(),
            (Field::Year, Self::Date(value)) => value.year(),
            (Field::Year, Self::YearMonth(value)) => value.year(),
            (Field::Year, Self::Year(value)) => value.year(),
            (Field::Month, Self::DateTime(value)) => value.month().into(),
            (Field::Month, Self::Date(value)) => value.month().into(),
            (Field::Month, Self::YearMonth(value)) => value.month().into(),
            (Field::Month, Self::MonthDay(value)) => value.month().into(),
            (Field::Month, Self::Month(value)) => value.month().into(),
            (Field::Day, Self::DateTime(value)) => value.day().into(),
            (Field::Day, Self::Date(value)) => value.day().into(),
            (Field::Day, Self::MonthDay(value)) => value.day().into(),
            (Field::Day, Self::Day(value)) => value.day().into(),
            (Field::Hours, Self::Time(value)) => value.hour().into(),
            (Field::Minutes, Self::Time(value)) => value.minute().into(),
            (Field::Seconds, Self::Time(value)) => return Some(number_of(value.second())),
            _ => return None,
        };
        Some(value.into())
    }

    pub fn duration_field(self, field: Field) -> Option<Number> {
        let duration = self.duration()?;
        Some(match field {
            Field::Year => duration.years().into(),
            Field::Month => duration.months().into(),
            Field::Day => duration.days().into(),
            Field::Hours => duration.hours().into(),
            Field::Minutes => duration.minutes().into(),
            Field::Seconds => number_of(duration.seconds()),
        })
    }

    /// Adds or subtracts a duration, or subtracts a time from another.
    pub fn apply(self, operator: Arithmetic, other: Self) -> Option<Self> {
        let duration = match (operator, other.duration()) {
            (Arithmetic::Add, Some(duration)) => duration,
            (Arithmetic::Add, None) => {
                return self.duration().and_then(|_| other.apply(operator, self));
            }
            (Arithmetic::Subtract, Some(duration)) => duration.checked_neg()?,
            (Arithmetic::Subtract, None) => return self.since(other),
            _ => return None,
        };
        Some(match (self, other) {
            (Self::DateTime(value), _) => Self::DateTime(value.checked_add_duration(duration)?),
            (Self::Date(value), _) => Self::Date(value.checked_add_duration(duration)?),
            (Self::Time(_), Self::Months(_)) => return None,
            (Self::Time(value), _) => Self::Time(value.checked_add_duration(duration)?),
            _ => {
                let sum = self.duration()?.checked_add(duration)?;
                match (self, other) {
                    (Self::Months(_), Self::Months(_)) => Self::Months(sum.try_into().ok()?),
                    (Self::Seconds(_), Self::Seconds(_)) => Self::Seconds(sum.try_into().ok()?),
                    _ => Self::Duration(sum),
                }
            }
        })
    }

    /// Converts to the type with this name in XML Schema, as a cast does.
    pub fn converted(self, name: &str) -> Option<Self> {
        let date = || match self {
            Self::DateTime(value) => Date::try_from(value).ok(),
            Self::Date(value) => Some(value),
            _ => None,
        };
        Some(match (name, self) {
            ("dateTime", Self::Date(value)) => Self::DateTime(value.try_into().ok()?),
            ("date", _) => Self::Date(date()?),
            ("time", Self::DateTime(value)) => Self::Time(value.into()),
            ("gYear", Self::YearMonth(value)) => Self::Year(value.try_into().ok()?),
            ("gYear", Self::DateTime(_) | Self::Date(_)) => Self::Year(date()?.try_into().ok()?),
            ("gYearMonth", Self::DateTime(_) | Self::Date(_)) => Self::YearMonth(date()?.into()),
            ("gMonthDay", Self::DateTime(_) | Self::Date(_)) => Self::MonthDay(date()?.into()),
            ("gMonth", Self::DateTime(_) | Self::Date(_)) => Self::Month(date()?.into()),
            ("gDay", Self::DateTime(_) | Self::Date(_)) => Self::Day(date()?.into()),
            ("duration", _) => Self::Duration(self.duration()?),
            ("yearMonthDuration", _) => {
                let duration = self.duration()?;
                Self::Months(YearMonthDuration::new(
                    duration.years() * 12 + duration.months(),
                ))
            }
            ("dayTimeDuration", _) => {
                let months = self.converted("yearMonthDuration")?.duration()?;
                Self::Seconds(self.duration()?.checked_sub(months)?.try_into().ok()?)
            }
            _ => Self::parse(&self.into_value().into_lexical_form()?, name)?,
        })
    }

    fn since(self, earlier: Self) -> Option<Self> {
        let ((scale, end), (earlier_scale, start)) = (self.position()?, earlier.position()?);
        let seconds = Decimal::from_be_bytes(end.checked_sub(start)?.to_be_bytes());
        (scale == earlier_scale && scale <= Scale::TimeOfDay)
            .then(|| Self::Seconds(DayTimeDuration::new(seconds)))
    }

    fn first_day(self, year: i64, month: u8) -> Option<Self> {
        let zone = self
            .zone()?
            .map(|zone| zone.to_string())
            .unwrap_or_default();
        let sign = if year < 0 { "-" } else { "" };
        Self::parse(
            &format!("{sign}{:04}-{month:02}-01{zone}", year.unsigned_abs()),
            "date",
        )
    }
}

fn number_of(decimal: Decimal) -> Number {
    Number::Decimal(Exact::Small(i128::from_be_bytes(decimal.to_be_bytes()), 18))
}
