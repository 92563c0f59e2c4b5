//! What spreadsheets do to the cells that no one has touched.

use jiff::civil::{Date, date};
use unicode_normalization::UnicodeNormalization;

use super::dates;

const MONTHS: [&str; 12] = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
];
/// The day that spreadsheets count from, for dates after February 1900.
const DAY_ZERO: Date = date(1899, 12, 30);

/// Returns whether `cell` is only another way to show the text `stored`.
pub fn is_same_value(stored: &str, cell: &str) -> bool {
    let plain = |text: &str| String::from_iter(text.replace('\u{a0}', " ").nfc());
    plain(stored) == plain(cell) || is_same_number(stored, cell) || is_same_date(stored, cell)
}

/// Returns whether the texts differ only in letters beyond ASCII that an old encoding may have lost.
pub fn has_lost_letters(stored: &str, cell: &str, is_unicode: bool) -> bool {
    let may_be_lost = |(was, is): (char, char)| {
        was == is || (!was.is_ascii() && (is == '?' || !(is_unicode || is.is_ascii())))
    };
    stored.chars().count() == cell.chars().count()
        && stored.chars().zip(cell.chars()).all(may_be_lost)
}

/// As when `007` becomes `7`, or `1.10` becomes `1,1`.
fn is_same_number(stored: &str, cell: &str) -> bool {
    let number = |text: &str| {
        text.parse::<f64>()
            .ok()
            .filter(|number| number.abs() < 1e15)
    };
    cell.len() < stored.len()
        && number(stored).is_some()
        && number(stored) == number(&cell.replace(',', "."))
}

fn is_same_date(stored: &str, cell: &str) -> bool {
    let serial = stored
        .parse::<Date>()
        .ok()
        .map(|day| (day - DAY_ZERO).get_days());
    // A serial number of four digits may be meant as a year.
    let is_serial = serial.is_some_and(|serial| serial > 2100 && cell == serial.to_string());
    is_serial
        || dates::readings(cell).iter().any(|day| day == stored)
        || has_month_named(stored, cell).unwrap_or_default()
}

/// As when `1923-05-06` becomes `6-May-23`, `1923-05` becomes `May-23`, or `1.10` becomes `01-Oct`.
fn has_month_named(stored: &str, cell: &str) -> Option<bool> {
    let parts = |text: &str| {
        Vec::from_iter(
            text.split(['-', '/', '.', ',', ' '])
                .filter(|part| !part.is_empty())
                .map(str::to_lowercase),
        )
    };
    let numbers = |parts: Vec<String>| {
        parts
            .iter()
            .map(|part| part.parse().ok())
            .collect::<Option<Vec<u32>>>()
    };
    let (words, shown): (Vec<_>, Vec<_>) = parts(cell)
        .into_iter()
        .partition(|part| part.parse::<u32>().is_err());
    let [word] = &words[..] else { return None };
    let month = (1..)
        .zip(MONTHS)
        .find(|(_, name)| word.len() >= 3 && name.starts_with(word.as_str()))?
        .0;
    let is_year = |year: u32, shown: u32| shown == year || shown == year % 100;
    Some(match (&numbers(parts(stored))?[..], &numbers(shown)?[..]) {
        (&[year, was, day], &[first, second]) => {
            was == month && first == day && is_year(year, second)
        }
        (&[first, second], &[other]) => {
            (second == month && is_year(first, other)) || (first == month && is_year(second, other))
        }
        _ => false,
    })
}
