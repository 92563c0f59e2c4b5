//! The ways in which a cell of text can spell a number, a truth value, a date or a time.

use std::fmt::Write;
use std::net::Ipv4Addr;

use super::ColumnType;

/// A spreadsheet keeps this many digits, so a longer run of them is an identifier.
const MAX_INTEGER_DIGITS: usize = 15;
/// The marks that can only separate thousands.
const GROUP_MARKS: [char; 6] = [' ', '\u{A0}', '\u{202F}', '\u{2009}', '\'', '’'];
const SIGNS: [char; 8] = ['%', '$', '€', '£', '¥', '₹', '₩', '₽'];
const MONTHS: &str =
    "january february march april may june july august september october november december";

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Notation {
    /// `1,234.5`
    DecimalPoint,
    /// `1.234,5`
    DecimalComma,
    Boolean,
    YearFirst,
    DayFirst,
    MonthFirst,
    Clock,
}

impl Notation {
    pub const ALL: [Self; 7] = [
        Self::DecimalPoint,
        Self::DecimalComma,
        Self::Boolean,
        Self::YearFirst,
        Self::DayFirst,
        Self::MonthFirst,
        Self::Clock,
    ];

    /// Returns whether any notation might fit. It is much faster than trying them.
    pub fn may_fit(text: &str) -> bool {
        text.starts_with(|c| matches!(c, '0'..='9' | '-' | '−' | '.' | 't' | 'T' | 'f' | 'F'))
            || matches!(text.as_bytes(), [.., b' ', b'1' | b'2', _, _, _])
    }

    /// Reads a cell, and leaves its lexical form for XML Schema in `value`.
    pub fn read(self, text: &str, value: &mut String) -> Option<ColumnType> {
        value.clear();
        match self {
            Self::DecimalPoint => number(text, '.', ',', value),
            Self::DecimalComma => number(text, ',', '.', value),
            Self::Boolean => {
                value.push_str(
                    ["true", "false"]
                        .iter()
                        .find(|word| word.eq_ignore_ascii_case(text))?,
                );
                Some(ColumnType::Boolean)
            }
            Self::Clock => time(text, value).map(|()| ColumnType::Time),
            Self::YearFirst => self.date(text, value),
            _ => self
                .date(text, value)
                .or_else(|| self.named_date(text, value)),
        }
    }

    /// Says what a cell in this notation is, for messages.
    pub fn noun(self) -> &'static str {
        match self {
            Self::DecimalPoint | Self::DecimalComma => "a number",
            Self::Boolean => "true or false",
            Self::Clock => "a time",
            _ => "a date",
        }
    }

    fn date(self, text: &str, value: &mut String) -> Option<ColumnType> {
        let (first, rest) = split_digits(text);
        let mark = rest
            .chars()
            .next()
            .filter(|mark| matches!(mark, '-' | '/' | '.'))?;
        let (second, rest) = split_digits(&rest[1..]);
        let (third, rest) = split_digits(rest.strip_prefix(mark)?);
        let (year, month, day) = match self {
            Self::YearFirst => (first, second, third),
            Self::DayFirst => (third, second, first),
            // No country writes the month first with points.
            _ if mark == '.' => return None,
            _ => (third, first, second),
        };
        if year.len() != 4 || month.len() > 2 || day.len() > 2 {
            return None;
        }
        let date =
            jiff::civil::Date::new(year.parse().ok()?, month.parse().ok()?, day.parse().ok()?)
                .ok()?;
        write!(value, "{date}").ok()?;
        if rest.is_empty() {
            return Some(ColumnType::Date);
        }
        value.push('T');
        time(
            rest.strip_prefix(", ").or(rest.strip_prefix(['T', ' ']))?,
            value,
        )
        .map(|()| ColumnType::DateTime)
    }

    /// Reads `14 Mar 2022` or `March 14, 2022`.
    fn named_date(self, text: &str, value: &mut String) -> Option<ColumnType> {
        let (start, year) = text.rsplit_once([' ', '-'])?;
        let (first, second) = start.trim_end_matches(',').split_once([' ', '-'])?;
        let (day, name) = match self {
            Self::DayFirst => (first, second),
            _ => (second, first),
        };
        let (day, name) = (day.parse().ok()?, name.trim_end_matches('.'));
        let month = MONTHS.split(' ').position(|month| {
            let start = month.get(..name.len().max(3));
            start.is_some_and(|start| start.eq_ignore_ascii_case(name))
        })?;
        let year = year.parse().ok().filter(|_| year.len() == 4)?;
        let date = jiff::civil::Date::new(year, month as i8 + 1, day).ok()?;
        write!(value, "{date}").ok().map(|()| ColumnType::Date)
    }
}

/// Says what keeps a cell from being the number or the date that it looks like.
pub(super) fn near_miss(text: &str) -> Option<&'static str> {
    let fits = |text: &str, noun| {
        Notation::ALL.iter().any(|notation| {
            notation.noun() == noun && notation.read(text, &mut String::new()).is_some()
        })
    };
    if text.contains(SIGNS) && fits(text.replacen(SIGNS, "", 1).trim(), "a number") {
        return Some("has a currency or percent sign");
    }
    let (start, year) = text.split_at_checked(text.len().checked_sub(2)?)?;
    fits(&format!("{start}20{year}"), "a date").then_some("has a year of two digits")
}

/// Returns whether a cell that is no number consists of digits all the same, as a postcode does.
pub(super) fn is_code(text: &str) -> bool {
    matches!(split_digits(text.strip_prefix('+').unwrap_or(text)), (digits, "") if !digits.is_empty())
}

fn split_digits(text: &str) -> (&str, &str) {
    text.split_at(text.bytes().take_while(u8::is_ascii_digit).count())
}

fn number(text: &str, point: char, thousands: char, value: &mut String) -> Option<ColumnType> {
    let unsigned = text.strip_prefix(['-', '−']).inspect(|_| value.push('-'));
    let (first, mut rest) = split_digits(unsigned.unwrap_or(text));
    let mut digits = first.len();
    value.push_str(first);
    if let Some(mark) = rest
        .chars()
        .next()
        .filter(|mark| *mark == thousands || GROUP_MARKS.contains(mark))
    {
        while let Some((group, after)) = rest.strip_prefix(mark).map(split_digits) {
            if group.len() != 3 || !(1..=3).contains(&first.len()) {
                return None;
            }
            value.push_str(group);
            (digits, rest) = (digits + 3, after);
        }
    }
    if (first.starts_with('0') && digits > 1) || (digits > 9 && text.parse::<Ipv4Addr>().is_ok()) {
        return None;
    } else if rest.is_empty() {
        return (1..=MAX_INTEGER_DIGITS)
            .contains(&digits)
            .then_some(ColumnType::Integer);
    }
    if let Some((fraction, after)) = rest.strip_prefix(point).map(split_digits) {
        if fraction.is_empty() {
            return None;
        }
        value.extend([if digits == 0 { "0." } else { "." }, fraction]);
        (digits, rest) = (digits + fraction.len(), after);
    }
    if rest.is_empty() {
        return Some(ColumnType::Decimal);
    }
    let exponent = rest.strip_prefix(['e', 'E']).filter(|_| digits > 0)?;
    // `12E4` is more often a code than a number.
    if !exponent.starts_with(['+', '-']) && !value.contains('.') {
        return None;
    }
    let (power, after) = split_digits(exponent.strip_prefix(['+', '-']).unwrap_or(exponent));
    value.push_str(rest);
    (after.is_empty() && !power.is_empty() && value.parse().is_ok_and(f64::is_finite))
        .then_some(ColumnType::Double)
}

fn time(text: &str, value: &mut String) -> Option<()> {
    let is_sixtieths = |digits: &str| digits.len() == 2 && digits < "60";
    let (hour, rest) = split_digits(text);
    let (minute, rest) = split_digits(rest.strip_prefix(':')?);
    let (second, rest) = rest.strip_prefix(':').map_or(("00", rest), split_digits);
    let (fraction, rest) = rest
        .strip_prefix(['.', ','])
        .filter(|_| text.len() - rest.len() > 5)
        .map_or(("", rest), split_digits);
    let hour: u8 = hour
        .parse()
        .ok()
        .filter(|_| hour.len() <= 2 && is_sixtieths(minute) && is_sixtieths(second))?;
    let (hour, zone) = match rest.trim_start() {
        "AM" | "am" if (1..=12).contains(&hour) => (hour % 12, ""),
        "PM" | "pm" if (1..=12).contains(&hour) => (hour % 12 + 12, ""),
        zone if hour < 24 => (hour, zone),
        _ => return None,
    };
    let point = if fraction.is_empty() { "" } else { "." };
    write!(value, "{hour:02}:{minute}:{second}{point}{fraction}").ok()?;
    match zone {
        "" => Some(()),
        "Z" | "UTC" => value.write_char('Z').ok(),
        // Without seconds, `09:00-12:00` is a span.
        _ if text.len() - rest.len() <= 5 && !value.contains('T') => None,
        _ => {
            let (hours, minutes) = zone.strip_prefix(['+', '-'])?.split_at_checked(2)?;
            let minutes = if minutes.is_empty() {
                "00"
            } else {
                minutes.strip_prefix(':').unwrap_or(minutes)
            };
            let are_digits = [hours, minutes]
                .iter()
                .all(|part| split_digits(part).1.is_empty());
            (are_digits && is_sixtieths(minutes) && (hours, minutes) <= ("14", "00"))
                .then(|| value.extend([&zone[..1], hours, ":", minutes]))
        }
    }
}
