//! Parses durations in flags and headers.

use std::time::Duration;

/// The cap on durations: long enough to mean "never", and short enough to add to any time.
const MAX_DURATION: Duration = Duration::from_secs(100 * 365 * 24 * 3600);

pub fn seconds(text: &str) -> Result<Duration, String> {
    let duration = text
        .parse()
        .ok()
        .and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    duration
        .map(|duration| duration.min(MAX_DURATION))
        .ok_or_else(|| "expected a number of seconds".to_owned())
}

pub fn days(text: &str) -> Result<Duration, String> {
    let days = seconds(text).map_err(|_| "expected a number of days")?;
    Ok((days * 24 * 3600).min(MAX_DURATION))
}

/// Parses a number with a unit, such as `90s`, `15m`, `1h` or `7d`.
pub fn with_unit(text: &str) -> Result<Duration, String> {
    let units = [('s', 1), ('m', 60), ('h', 3600), ('d', 24 * 3600)];
    let duration = units
        .iter()
        .find_map(|(unit, factor)| Some(seconds(text.strip_suffix(*unit)?).ok()? * *factor));
    let duration = duration.filter(|duration| duration.as_secs() > 0);
    duration
        .map(|duration| duration.min(MAX_DURATION))
        .ok_or_else(|| "expected a time such as 90s, 15m, 1h or 7d".to_owned())
}
