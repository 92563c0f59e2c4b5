//! How long a copy stays fresh, and how to ask whether it still is.

use std::time::SystemTime;

use http::header::{
    AGE, CACHE_CONTROL, DATE, ETAG, EXPIRES, IF_MODIFIED_SINCE, IF_NONE_MATCH, LAST_MODIFIED,
    PRAGMA, VARY,
};
use http::{HeaderMap, HeaderName, Request, Response};
use http_cache_semantics::{CacheOptions, CachePolicy};
use valise_ingest::sink::FetchRecord;

/// These describe the content, and hold until the site says otherwise.
const LASTING: [HeaderName; 6] = [CACHE_CONTROL, ETAG, EXPIRES, LAST_MODIFIED, PRAGMA, VARY];

/// Takes in the headers of an answer that has just come, be it a 304.
pub fn renew(record: &mut FetchRecord, answered: &HeaderMap) {
    let mut response = Response::new(());
    let headers = response.headers_mut();
    *headers = stored(record);
    for name in LASTING.iter().chain([&DATE, &AGE]) {
        if answered.contains_key(name) {
            headers.remove(name);
            headers.extend(
                answered
                    .get_all(name)
                    .iter()
                    .map(|it| (name.clone(), it.clone())),
            );
        }
    }
    let lasting = headers.iter().filter(|it| LASTING.contains(it.0));
    record.headers = lasting
        .filter_map(|(name, value)| Some((name.to_string(), value.to_str().ok()?.to_owned())))
        .collect();
    // Each user has copies of their own.
    let options = CacheOptions {
        shared: false,
        ..CacheOptions::default()
    };
    let now = SystemTime::now();
    let life =
        CachePolicy::new_options(&Request::new(()), &response, now, options).time_to_live(now);
    record.fetched = jiff::Timestamp::now().as_second();
    record.expires = record.fetched.saturating_add_unsigned(life.as_secs());
}

pub fn conditions(record: &FetchRecord) -> HeaderMap {
    let stored = stored(record);
    let pairs = [(ETAG, IF_NONE_MATCH), (LAST_MODIFIED, IF_MODIFIED_SINCE)].into_iter();
    pairs
        .filter_map(|(told, asked)| Some((asked, stored.get(told)?.clone())))
        .collect()
}

fn stored(record: &FetchRecord) -> HeaderMap {
    let headers = record.headers.iter();
    headers
        .filter_map(|(name, value)| Some((name.parse().ok()?, value.parse().ok()?)))
        .collect()
}
