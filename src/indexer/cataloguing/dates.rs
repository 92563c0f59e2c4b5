//! Dates as people type them, and as spreadsheets save them.

use jiff::civil::Date;

/// Returns a date in ISO 8601 if it is written in numbers. Words, such as "about 1920", stay as they are.
pub fn normalize(text: &str) -> Result<String, String> {
    let invalid = || format!("there is no date {text}");
    let iso = |year: i16, month: i16, day: i16| {
        Some(
            Date::new(year, month.try_into().ok()?, day.try_into().ok()?)
                .ok()?
                .to_string(),
        )
    };
    if text.len() > 4 && text.bytes().all(|byte| byte.is_ascii_digit()) {
        let day = Date::strptime("%Y%m%d", text)
            .ok()
            .filter(|_| text.len() == 8);
        return day.map(|day| day.to_string()).ok_or_else(invalid);
    }
    let (day, time) = text.split_once(' ').unwrap_or((text, ""));
    let Some(parts @ [first, second, third]) = parts_of(day) else {
        return Ok(text.to_owned());
    };
    let time = match time.parse::<jiff::civil::Time>() {
        Ok(time) => format!("T{time}"),
        Err(_) if time.is_empty() => String::new(),
        Err(_) => return Ok(text.to_owned()),
    };
    let [a, b, c] = parts.map(|part| part.parse().unwrap_or_default());
    let date = match (first.len(), second.len(), third.len()) {
        (4, ..) => iso(a, b, c).ok_or_else(invalid)?,
        (.., 4) if day.contains('.') => iso(c, b, a).ok_or_else(invalid)?,
        (.., 4) => match (iso(c, b, a), iso(c, a, b)) {
            (Some(one), Some(other)) if one != other => {
                return Err(format!(
                    "the date {text} could be {one} or {other}; write it in that form"
                ));
            }
            (one, other) => one.or(other).ok_or_else(invalid)?,
        },
        _ => {
            return Err(format!(
                "the date {text} needs a year of four digits, as in 2024-05-06"
            ));
        }
    };
    Ok(date + &time)
}

/// Returns the ISO dates that a spreadsheet may have shown as `text`.
pub fn readings(text: &str) -> Vec<String> {
    let Some([a, b, year]) = parts_of(text) else {
        return Vec::new();
    };
    let centuries: &[&str] = if year.len() == 2 {
        &["19", "20"]
    } else {
        &[""]
    };
    let in_century = |century| {
        // With dots, the day always comes first.
        let orders = [(b, a), (a, b)]
            .into_iter()
            .take(if text.contains('.') { 1 } else { 2 });
        orders.map(move |(month, day)| format!("{century}{year}-{month:0>2}-{day:0>2}"))
    };
    centuries.iter().flat_map(in_century).collect()
}

fn parts_of(text: &str) -> Option<[&str; 3]> {
    let parts: [&str; 3] = Vec::from_iter(text.split(['-', '/', '.']))
        .try_into()
        .ok()?;
    let is_number = |part: &&str| {
        (1..=4).contains(&part.len()) && part.bytes().all(|byte| byte.is_ascii_digit())
    };
    parts.iter().all(is_number).then_some(parts)
}
