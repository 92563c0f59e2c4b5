//! Joins a date, a time and an offset that are marked up separately.

use jiff::civil::Date;

use crate::date_value::DateValue;

/// The first day, time and offset among the parts, as `2024-03-01 19:30+0100`.
pub(super) fn join(parts: &[String]) -> Option<String> {
    let (mut day, mut time, mut offset) = (None, None, None);
    for part in parts.iter().map(|part| part.trim()) {
        if is_day(part) {
            day = day.or(Some(part));
        } else if is_offset(part) {
            offset = offset.or(Some(part));
        } else if let Some(found) = parse_time(part) {
            if time.is_none() {
                (time, offset) = (Some(found.0), offset.or(found.1));
            }
        } else if day.is_none()
            && time.is_none()
            && part.split(['T', ' ']).next().is_some_and(is_day)
        {
            return Some(part.to_owned());
        }
    }
    let offset = offset.unwrap_or_default().replace(':', "").to_uppercase();
    match (day, time) {
        (Some(day), Some(time)) => Some(format!("{day} {time}{offset}")),
        (None, Some(time)) => Some(format!("{time}{offset}")),
        (day, None) => day.map(str::to_owned),
    }
}

/// Completes an end that has only a time with the date of the start.
pub(super) fn on_day_of(start: &str, end: &str) -> Option<String> {
    parse_time(end)?;
    let day = start
        .split(['T', 't', ' '])
        .next()
        .filter(|day| is_day(day))?;
    join(&[day.to_owned(), end.to_owned()])
}

/// Parses a date, which may be an ordinal date such as `2024-061`.
pub(super) fn date_value(written: &str) -> Option<DateValue> {
    let (day, rest) = written.split_at(written.find(['T', ' ']).unwrap_or(written.len()));
    match ordinal(day) {
        Some(day) => DateValue::parse(&format!("{day}{rest}")),
        None => DateValue::parse_lenient(written),
    }
}

fn ordinal(text: &str) -> Option<Date> {
    let (year, day) = text
        .split_once('-')
        .filter(|parts| (parts.0.len(), parts.1.len()) == (4, 3))?;
    let first = Date::new(year.parse().ok()?, 1, 1).ok()?;
    first.with().day_of_year(day.parse().ok()?).build().ok()
}

fn is_day(text: &str) -> bool {
    ordinal(text).is_some()
        || (text.len() == 10 && matches!(DateValue::parse(text), Some(DateValue::Day(_))))
}

fn is_offset(text: &str) -> bool {
    let digits = text
        .strip_prefix(['+', '-'])
        .map(|digits| digits.replace(':', ""));
    text.eq_ignore_ascii_case("z")
        || digits.is_some_and(|digits| {
            matches!(digits.len(), 2 | 4) && digits.bytes().all(|byte| byte.is_ascii_digit())
        })
}

/// Reads `19:30:00+01:00` or `7pm`, and gives the time on the 24-hour clock and any offset.
fn parse_time(text: &str) -> Option<(String, Option<&str>)> {
    let (time, offset) = text.split_at(text.find(['+', '-', 'Z', 'z']).unwrap_or(text.len()));
    let offset = Some(offset).filter(|offset| !offset.is_empty());
    let (digits, half) = time.split_at(
        time.find(|character: char| !character.is_ascii_digit() && character != ':')
            .unwrap_or(time.len()),
    );
    let (hour, rest) = digits.split_once(':').unwrap_or((digits, "00"));
    let hour: u8 = hour.parse().ok().filter(|hour| *hour <= 24)?;
    let hour = match half.replace(['.', ' '], "").to_ascii_lowercase().as_str() {
        "am" => hour % 12,
        "pm" => hour % 12 + 12,
        "" if digits.contains(':') => hour,
        _ => return None,
    };
    let is_valid = offset.is_none_or(is_offset) && rest.split(':').all(|field| field.len() == 2);
    is_valid.then(|| (format!("{hour:02}:{rest}"), offset))
}
