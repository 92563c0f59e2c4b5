//! Parses dates and times, and keeps the precision and the offset that the file gives.

use std::fmt;

use jiff::SignedDuration;
use jiff::civil::{Date, DateTime, Time};
use jiff::tz::Offset;
use oxrdf::vocab::xsd;
use oxrdf::{Literal, Term};

const MONTHS: [&str; 12] = [
    "jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum DateValue {
    Year(i16),
    Month(i16, i8),
    Day(Date),
    Time(DateTime, Option<Offset>),
}

impl DateValue {
    /// Reads a year, month, day, hour, minute, second and offset, as far as they go.
    ///
    /// Formats agree on that order and differ in punctuation, which real files get wrong:
    /// `2024-03-01T09:30:00+01:00`, `2024:03:01 09:30:00`, `20240301093000+01'00'`.
    pub fn parse(text: &str) -> Option<Self> {
        let mut fields = Fields(text.trim_matches([' ', '\0', '\t', '\r', '\n']));
        let year = fields.digits(4)?.parse().ok().filter(|year| *year > 0)?;
        let Some(month) = fields.next(&['-', ':', '/', '.']) else {
            return fields.0.is_empty().then_some(Self::Year(year));
        };
        let Some(day) = fields.next(&['-', ':', '/', '.']) else {
            let is_valid = fields.0.is_empty() && (1..=12).contains(&month);
            return is_valid.then_some(Self::Month(year, month));
        };
        let date = Date::new(year, month, day).ok()?;
        let Some(hour) = fields.next(&['T', 't', ' ']) else {
            return Some(Self::Day(date));
        };
        let minute = fields.next(&[':']).unwrap_or(0);
        let second = match fields.next(&[':']).unwrap_or(0) {
            60 => 59, // XSD has no leap seconds.
            second => second,
        };
        let time = Time::new(hour, minute, second, fields.nanoseconds()).ok()?;
        Some(Self::Time(date.to_datetime(time), parse_offset(fields.0)))
    }

    /// Like [`Self::parse`], but also reads the English forms of mail and feeds, such as
    /// `Fri, 1 Mar 2024 09:30:00 EST` and `March 1, 2024`, and Unix time.
    pub fn parse_lenient(text: &str) -> Option<Self> {
        let text = text.split('(').next()?.trim().to_ascii_lowercase();
        if matches!(text.len(), 9 | 10)
            && let Ok(unix_time) = text.parse()
        {
            return Self::from_epoch(1970, unix_time);
        }
        let words: Vec<_> = text
            .split(|character: char| character == ',' || character.is_whitespace())
            .filter(|word| !word.is_empty())
            .collect();
        let offset = words.iter().find_map(|word| zone_offset(word));
        let month_of = |word: &&str| MONTHS.iter().position(|month| word.starts_with(month));
        let Some(month) = words.iter().rev().find_map(month_of) else {
            let is_year_first = text.get(..4)?.bytes().all(|byte| byte.is_ascii_digit());
            let spaced = text.replace(char::is_whitespace, " ");
            let date_value = Self::parse(&spaced).filter(|_| is_year_first)?;
            return date_value.or_offset(offset).apply_am_pm(&words);
        };
        let mut numbers = words
            .iter()
            .filter(|word| word.starts_with(|c: char| c.is_ascii_digit()) && !word.contains(':'))
            .map(|word| {
                word.trim_end_matches(|c: char| !c.is_ascii_digit())
                    .parse::<u16>()
                    .ok()
            });
        let (day, year) = match (numbers.next()??, numbers.next()??) {
            (year @ 1000.., day) => (day, year),
            (day, year @ ..50) => (day, year + 2000),
            (day, year @ ..1000) => (day, year + 1900),
            both => both,
        };
        let clock = words
            .iter()
            .find(|word| word.contains(':') && word.starts_with(|c: char| c.is_ascii_digit()));
        let clock = clock.map(|clock| format!("T{clock}")).unwrap_or_default();
        if day > 31 || year > 9999 {
            return None;
        }
        let date_value = Self::parse(&format!("{year}-{:02}-{day:02}{clock}", month + 1))?;
        date_value.or_offset(offset).apply_am_pm(&words)
    }

    /// Applies an `am` or `pm` that is one of the words, or follows the digits in one.
    fn apply_am_pm(self, words: &[&str]) -> Option<Self> {
        let Self::Time(clock, offset) = self else {
            return Some(self);
        };
        let has = |half| {
            let mut letters = words.iter().flat_map(|word| word.split(char::is_numeric));
            letters.any(|suffix| suffix.replace('.', "").trim_end_matches(['+', '-']) == half)
        };
        let hour = match clock.hour() {
            hour @ ..12 if has("pm") => hour + 12,
            12 if has("am") => 0,
            hour => hour,
        };
        Some(Self::Time(clock.with().hour(hour).build().ok()?, offset))
    }

    /// Converts seconds since the start of `year` to a time in UTC. Zero means that it is not set.
    pub fn from_epoch(year: i16, seconds: i64) -> Option<Self> {
        let start = Date::new(year, 1, 1).ok()?.to_datetime(Time::midnight());
        let clock = start.checked_add(SignedDuration::from_secs(seconds)).ok()?;
        Some(Self::Time(clock, Some(Offset::UTC)))
            .filter(|date_value| seconds != 0 && date_value.is_in_common_era())
    }

    /// Returns the first value. If it lacks an offset, takes that of a later value with the same
    /// time.
    pub fn first_with_offset<const N: usize>(sources: [Option<Self>; N]) -> Option<Self> {
        sources
            .into_iter()
            .flatten()
            .reduce(|best, other| match (best, other) {
                (Self::Time(clock, _), Self::Time(other, offset))
                    if clock.duration_until(other).as_secs() == 0 =>
                {
                    best.or_offset(offset)
                }
                _ => best,
            })
    }

    /// Whether the year is 1 or later. Parsers disagree on how earlier years are written.
    pub fn is_in_common_era(&self) -> bool {
        match *self {
            Self::Year(year) | Self::Month(year, _) => year > 0,
            Self::Day(date) => date.year() > 0,
            Self::Time(clock, _) => clock.year() > 0,
        }
    }

    /// Sets the offset of a time that has none.
    pub fn or_offset(self, offset: Option<Offset>) -> Self {
        match self {
            Self::Time(clock, None) => Self::Time(clock, offset),
            _ => self,
        }
    }
}

/// Reads `Z`, `+01`, `+0100`, `+01:00` or `+01'00'`.
pub(crate) fn parse_offset(text: &str) -> Option<Offset> {
    let (sign, rest) = text.trim().split_at_checked(1)?;
    let sign = match sign {
        "Z" | "z" => return Some(Offset::UTC),
        "+" => 1,
        "-" => -1,
        _ => return None,
    };
    let mut fields = Fields(rest);
    let hours = i32::from(fields.next(&[])?);
    let minutes = i32::from(fields.next(&[':', '\'']).unwrap_or(0));
    Offset::from_seconds(sign * (hours * 3600 + minutes * 60)).ok()
}

/// An offset in digits, or a zone that RFC 5322 names. Other names are ambiguous.
fn zone_offset(word: &str) -> Option<Offset> {
    let hours = match word {
        "gmt" | "ut" | "utc" | "z" => 0,
        "edt" => -4,
        "est" | "cdt" => -5,
        "cst" | "mdt" => -6,
        "mst" | "pdt" => -7,
        "pst" => -8,
        _ => {
            return parse_offset(word.trim_start_matches("gmt").trim_start_matches("utc"))
                .filter(|_| !word.starts_with('z'));
        }
    };
    Offset::from_hours(hours).ok()
}

/// Writes `Z` or `+01:00`.
pub(crate) fn format_offset(offset: Offset) -> String {
    let minutes = offset.seconds().abs() / 60;
    let sign = if offset.is_negative() { '-' } else { '+' };
    match minutes {
        0 => "Z".to_owned(),
        _ => format!("{sign}{:02}:{:02}", minutes / 60, minutes % 60),
    }
}

impl fmt::Display for DateValue {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Year(year) => write!(out, "{year:04}"),
            Self::Month(year, month) => write!(out, "{year:04}-{month:02}"),
            Self::Day(date) => write!(out, "{date}"),
            Self::Time(clock, offset) => {
                write!(out, "{clock}")?;
                // XSD allows offsets of up to 14 hours.
                let offset = offset.filter(|offset| offset.seconds().abs() <= 14 * 3600);
                out.write_str(&offset.map(format_offset).unwrap_or_default())
            }
        }
    }
}

impl From<DateValue> for Term {
    fn from(date_value: DateValue) -> Self {
        let datatype = match date_value {
            DateValue::Year(..) => xsd::G_YEAR,
            DateValue::Month(..) => xsd::G_YEAR_MONTH,
            DateValue::Day(..) => xsd::DATE,
            DateValue::Time(..) => xsd::DATE_TIME,
        };
        Literal::new_typed_literal(date_value.to_string(), datatype).into()
    }
}

/// The part of a date that is still to be read.
struct Fields<'a>(&'a str);

impl<'a> Fields<'a> {
    /// One or two digits, with or without one of `separators` before them.
    fn next(&mut self, separators: &[char]) -> Option<i8> {
        let mut rest = Self(self.0.strip_prefix(separators).unwrap_or(self.0));
        let number = rest.digits(2).or_else(|| rest.digits(1))?.parse().ok()?;
        *self = rest;
        Some(number)
    }

    fn digits(&mut self, count: usize) -> Option<&'a str> {
        let (digits, rest) = self.0.split_at_checked(count)?;
        digits.bytes().all(|byte| byte.is_ascii_digit()).then(|| {
            self.0 = rest;
            digits
        })
    }

    fn nanoseconds(&mut self) -> i32 {
        let Some(fraction) = self.0.strip_prefix(['.', ',']) else {
            return 0;
        };
        self.0 = fraction.trim_start_matches(|character: char| character.is_ascii_digit());
        let digits = &fraction[..fraction.len() - self.0.len()];
        format!("{digits:0<9.9}").parse().unwrap_or(0)
    }
}

#[cfg(test)]
mod tests {
    use super::DateValue;

    #[test]
    fn every_punctuation_gives_the_xsd_form() {
        for (written, expected) in [
            ("2024", "2024"),
            ("2024-03", "2024-03"),
            ("20240301", "2024-03-01"),
            ("2024:03:01 09:30:00", "2024-03-01T09:30:00"),
            ("2024-3-1T9:30", "2024-03-01T09:30:00"),
            ("2024-03-01T09:30:00.250+00:00", "2024-03-01T09:30:00.25Z"),
            ("20240301093000-03'30'", "2024-03-01T09:30:00-03:30"),
            ("20240301093000Z00'00'", "2024-03-01T09:30:00Z"),
            ("20161231T235960Z", "2016-12-31T23:59:59Z"),
            ("2024-03-01T09:30:00+23:00", "2024-03-01T09:30:00"),
        ] {
            assert_eq!(DateValue::parse(written).unwrap().to_string(), expected);
        }
    }

    #[test]
    fn english_dates_keep_their_offset_or_lack_of_one() {
        for (written, expected) in [
            (
                "Fri, 1 Mar 2024 09:30:00 +0100 (CET)",
                "2024-03-01T09:30:00+01:00",
            ),
            ("01 Mar 99 09:30 EST", "1999-03-01T09:30:00-05:00"),
            ("Fri Mar  1 09:30:00 2024", "2024-03-01T09:30:00"),
            ("March 1st, 2024 9:30 PM GMT+2", "2024-03-01T21:30:00+02:00"),
            ("March\u{A0}1, 2024 9:30\u{202F}PM", "2024-03-01T21:30:00"),
            ("2024-03-01\u{A0}9:30 p.m. EST", "2024-03-01T21:30:00-05:00"),
            ("2024-03-01 9pm", "2024-03-01T21:00:00"),
            ("2024/03/01 12:15 AM", "2024-03-01T00:15:00"),
            ("1 March 2024", "2024-03-01"),
            ("1201011200", "2008-01-22T14:13:20Z"),
            ("2024-03-01 09:30:00 UTC", "2024-03-01T09:30:00Z"),
        ] {
            assert_eq!(
                DateValue::parse_lenient(written).unwrap().to_string(),
                expected
            );
        }
    }

    #[test]
    fn placeholders_and_impossible_dates_are_no_dates() {
        for written in [
            "",
            "0000:00:00 00:00:00",
            "    :  :  ",
            "2023-02-29",
            "01/02/2024",
            "1990s",
        ] {
            assert_eq!(DateValue::parse(written), None, "{written}");
        }
    }
}
