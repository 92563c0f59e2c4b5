//! Maps a card's dates from its own lines, since `calcard` reads `15.03.1980` as the year 15.

use jiff::civil::Date;
use oxrdf::vocab::xsd;
use oxrdf::{Literal, NamedNodeRef, Term};

use crate::date_value::DateValue;
use crate::facts::Node;
use crate::formats::content_lines::name_of;
use crate::value;
use crate::vocab::vcard;

const DATES: &[(&str, NamedNodeRef<'_>)] = &[
    ("BDAY", vcard::BDAY),
    ("ANNIVERSARY", vcard::ANNIVERSARY),
    ("X-ANNIVERSARY", vcard::ANNIVERSARY),
    ("REV", vcard::REV),
];

/// Placeholders for an unknown year. Apple writes 1604.
const NO_YEAR: &[&str] = &["--", "0000", "1604"];
const LEAP_YEAR: i16 = 2000;

pub(super) fn describe(card: &str, node: &mut Node<'_, '_>) {
    for &(name, predicate) in DATES {
        let mut lines = card
            .lines()
            .filter(|line| name_of(line).eq_ignore_ascii_case(name));
        node.add(
            predicate,
            lines.find_map(|line| date(line.split_once(':')?.1.trim())),
        );
    }
}

/// Parses a date. One that does not begin with its year stays text, as `03/04/1980` is ambiguous.
pub(crate) fn date(written: &str) -> Option<Term> {
    month_and_day(written)
        .map(Term::from)
        .or_else(|| DateValue::parse(written).map(Term::from))
        .or_else(|| value::text(&written.replace(r"\,", ",")).map(Term::from))
}

fn month_and_day(written: &str) -> Option<Literal> {
    let rest = NO_YEAR
        .iter()
        .find_map(|prefix| written.strip_prefix(prefix))?;
    let digits = rest.split('T').next()?.replace('-', "");
    let (month, day) = digits.split_at_checked(2)?;
    let (month, day) = (month.parse().ok()?, day.parse().ok()?);
    Date::new(LEAP_YEAR, month, day).ok()?;
    Some(Literal::new_typed_literal(
        format!("--{month:02}-{day:02}"),
        xsd::G_MONTH_DAY,
    ))
}
