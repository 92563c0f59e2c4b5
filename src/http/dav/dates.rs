//! Parses and formats the dates of HTTP and sync clients. Archived files may predate 1970.

use std::time::SystemTime;

use headers::Header;
use http::HeaderName;
use jiff::Timestamp;
use jiff::fmt::rfc2822::{DateTimeParser, DateTimePrinter};

use crate::exchange::{HttpError, RequestContext, Result};

/// The start of the year 1, the earliest time that an HTTP date can express.
const EARLIEST: i64 = -62_135_596_800;

pub fn timestamp(seconds: i64) -> Timestamp {
    Timestamp::from_second(seconds).unwrap_or_default()
}

pub fn to_http(seconds: i64) -> Option<String> {
    DateTimePrinter::new()
        .timestamp_to_rfc9110_string(&timestamp(seconds))
        .ok()
}

pub fn from_http(text: &str) -> Result<i64> {
    let parsed = DateTimeParser::new()
        .relaxed_weekday(true)
        .parse_timestamp(text);
    let time =
        parsed.map_err(|_| HttpError::bad_request(format!("{text:?} is not an HTTP date")))?;
    Ok(time.as_second())
}

/// Parses seconds since 1970, ignoring any fraction.
pub fn from_unix(text: &str) -> Result<i64> {
    let seconds = text
        .split('.')
        .next()
        .and_then(|whole| whole.parse::<i64>().ok());
    let seconds =
        seconds.filter(|seconds| *seconds >= EARLIEST && Timestamp::from_second(*seconds).is_ok());
    seconds.ok_or_else(|| {
        HttpError::bad_request(format!("{text:?} is not a time in seconds since 1970"))
    })
}

/// Returns the date in a header, or `None` if the header is missing or is not a date.
pub fn in_header(ctx: &RequestContext, name: &HeaderName) -> Option<i64> {
    let value = ctx.head.headers.get(name)?;
    // This parser also accepts HTTP's two obsolete date formats, but no year before 1970.
    match headers::Date::decode(&mut [value].into_iter()) {
        Ok(date) => Some(
            Timestamp::try_from(SystemTime::from(date))
                .ok()?
                .as_second(),
        ),
        Err(_) => from_http(value.to_str().ok()?).ok(),
    }
}
